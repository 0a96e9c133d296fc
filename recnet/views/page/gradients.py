"""What only the interpreter can tell of a vertex: the gradient in it, and its value before the last round."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from recnet.backend import Arrays
from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import Slots
from recnet.encoding.unfold import STRUCTURE, InRound, Vertex
from recnet.reference.evaluator import Round
from recnet.reference.exact import Exact
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.operations import apply
from recnet.reference.parameters import Parameters
from recnet.reference.queries import Queries
from recnet.reference.rounds import Values
from recnet.reference.tape import Value
from recnet_dsl import Network
from recnet_dsl.network.expressions import LinkRead, Read
from recnet_dsl.types import Real


class Traced(NamedTuple):
    """The results of one run of the interpreter over the first structure."""

    gradients: dict[Vertex, float]
    """The norm of the log-likelihood's gradient in each computed real state.

    It is the total derivative: it counts every path from the vertex to an observed value.
    """
    values: dict[Vertex, Any]
    """The value of each vertex in a round, unless it depends on a latent class. A categorical has a code."""


def trace_vertices(
    network: Network, params: Arrays, data: Observations, vertices: Sequence[Vertex]
) -> Traced:
    """The gradient sizes at `vertices`, and their values in each round."""
    parameters, states = Parameters(network, params, data.sizes), network.variables
    nudges = {
        (name, place): Value(np.zeros(parameters.shape(state.type)), parameters.tape)
        for name, place in vertices
        if (state := states[name]).role == "state" and isinstance(state.type, Real) and not state.hidden
    }
    wanted = {v for v in vertices if isinstance(v[1], InRound) and v[0] not in network.signature.conditional}
    values: dict[Vertex, Any] = {}
    if not (nudges or wanted):
        return Traced({}, {})

    class Nudged(Evaluation):
        """An evaluation that adds a nudge to every read of a vertex, which gathers its adjoint."""

        _round: Round | None = None

        @contextmanager
        def reading(self, present: Values, round: Round) -> Iterator[None]:
            self._round = round
            with super().reading(present, round):
                yield
            for (name, place), value in present.items():
                if (vertex := self._vertex(name, place)) in wanted:
                    values[vertex] = value.array if isinstance(value, Value) else value
            self._round = None

        def read(self, expr: Read | LinkRead, node: int | None, slots: Slots) -> tuple[Any, bool]:
            value, absent = super().read(expr, node, slots)
            # The way to a fixed point has no part in its gradient.
            if absent or (self._round and self._round.kind == "search"):
                return value, absent
            place = (
                slots[expr.link].end(far=expr.far)
                if isinstance(expr, LinkRead)
                else self.skeleton.follow(expr.shift, node, slots)[0]
            )
            nudge = nudges.get(self._vertex(expr.variable, place))
            return value if nudge is None else apply("add", value, nudge), absent

        def _vertex(self, name: str, place: Any) -> Vertex:
            """The vertex that the present round reads at `place`."""
            place, round = STRUCTURE if states[name].per_structure else place, self._round
            if (
                round
                and round.kind == "step"
                and round.number is not None
                and name in network.rounds_of[round.cycle].states
            ):
                return name, InRound(place, round.number)
            return name, place

    class NudgedFactors(Nudged, Factors):
        pass

    interpreter = Interpreter(network)
    with interpreting():
        if interpreter.hidden:
            total = Queries(
                interpreter, NudgedFactors(interpreter, parameters, data, 0), Exact()
            ).log_likelihood()
        else:
            total = Nudged(interpreter, parameters, data, 0).log_likelihood()
        parameters.accumulate(total)
        # `hypot` does not square, so a vanishing gradient does not underflow early.
        sizes = {
            vertex: 0.0 if nudge.adjoint is None else float(np.hypot.reduce(abs(nudge.adjoint).ravel()))
            for vertex, nudge in nudges.items()
        }
    return Traced(sizes, values)
