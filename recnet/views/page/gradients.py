"""The gradient of the log-likelihood in each real state at each node, from the interpreter's tape."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recnet.backend import Arrays
from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import Slots
from recnet.reference.exact import Exact
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.operations import apply
from recnet.reference.parameters import Parameters
from recnet.reference.queries import Queries
from recnet.reference.tape import Value
from recnet_dsl import Network
from recnet_dsl.network.expressions import LinkRead, Read
from recnet_dsl.types import Real


def gradient_sizes(network: Network, params: Arrays, data: Observations) -> dict[str, list[float]]:
    """The norm of the log-likelihood's gradient in each computed state at each node of the first structure.

    It is the total derivative: it counts every path from the vertex to an observed value.
    """
    parameters, count = Parameters(network, params, data.sizes), int(data.structures.offsets[1])
    nudges = {
        name: [
            Value(np.zeros(parameters.shape(variable.type)), parameters.tape)
            for _ in range(1 if variable.per_structure else count)
        ]
        for name, variable in network.variables.items()
        if variable.role == "state" and isinstance(variable.type, Real) and not variable.hidden
    }
    if not nudges:
        return {}
    with interpreting():
        parameters.accumulate(_log_likelihood(Interpreter(network), parameters, data, nudges))
        # `hypot` does not square, so a vanishing gradient does not underflow early.
        return {
            name: [0.0 if v.adjoint is None else float(np.hypot.reduce(abs(v.adjoint).ravel())) for v in rows]
            for name, rows in nudges.items()
        }


def _log_likelihood(
    interpreter: Interpreter, parameters: Parameters, data: Observations, nudges: Mapping[str, list[Value]]
) -> Value:
    """The log-likelihood with a nudge added to every read of a vertex, so that it gathers the adjoint."""

    class Nudged(Evaluation):
        def read(self, expr: Read | LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
            value, absent = super().read(expr, node, slots)
            if isinstance(expr, Read) and expr.variable in nudges:
                reached, _ = self.skeleton.follow(expr.shift, node, slots)
                if interpreter.network.variables[expr.variable].per_structure:
                    reached = 0
                if reached is not None:
                    value = apply("add", value, nudges[expr.variable][reached])
            return value, absent

    class NudgedFactors(Nudged, Factors):
        pass

    if interpreter.hidden:
        return Queries(interpreter, NudgedFactors(interpreter, parameters, data, 0), Exact()).log_likelihood()
    return Nudged(interpreter, parameters, data, 0).log_likelihood()
