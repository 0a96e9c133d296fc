"""The interpreter as a `recnet.backend.LayerBackend`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recnet.backend import Arrays, real_variables
from recnet.encoding.attributes import row_count
from recnet.encoding.observations import Observations
from recnet.encoding.skeleton import End
from recnet.reference import operations as ops
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting, sum_of
from recnet.reference.parameters import Parameters
from recnet.reference.tape import Value
from recnet_dsl.declarations import Variable
from recnet_dsl.network.network import Network


class ReferenceLayer:
    """This layer computes in float64, one structure at a time, and rounds its results to `dtype`."""

    def __init__(self, network: Network, dtype: DTypeLike) -> None:
        self._network, self._dtype, self._interpreter = network, np.dtype(dtype), Interpreter(network, dtype)
        self._states = real_variables(network.signature, "state")

    def states(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...]
    ) -> dict[str, NDArray[Any]]:
        """The value of each real state at each node, at both ends of each link, or for each structure."""
        parameters = Parameters(self._network, params, data.sizes)
        states = {
            v.name: np.zeros(
                (row_count(v, data.structures), *[2] * v.per_link, *parameters.shape(v.type)), self._dtype
            )
            for v in self._states
        }
        with interpreting():
            for vertices in self._evaluate(parameters, data, noise, {}):
                for name, row, value in vertices:
                    states[name][row] = value.array
        return states

    def pull_back(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...], seeds: Arrays
    ) -> dict[str, NDArray[Any]]:
        """The gradient of the sum of all states times their `seeds`."""
        parameters = Parameters(self._network, params, data.sizes, differentiate=True)
        inputs = {name: Value(data.values[name].data, parameters.tape) for name in tracked}
        with interpreting():
            for vertices in self._evaluate(parameters, data, noise, inputs):
                terms = [ops.total(ops.apply("mul", x, Value(seeds[name][row]))) for name, row, x in vertices]
                parameters.accumulate(sum_of(terms))
            gradients = parameters.gradient() | {
                name: np.zeros(x.array.shape) if x.adjoint is None else x.adjoint
                for name, x in inputs.items()
            }
            return {name: gradient.astype(self._dtype) for name, gradient in gradients.items()}

    def _evaluate(
        self, parameters: Parameters, data: Observations, noise: int, inputs: Mapping[str, Value]
    ) -> Iterator[list[tuple[str, tuple[int, ...], Value]]]:
        """For each structure, the name, row and value of each vertex of a real state."""
        masks = np.random.default_rng(noise) if noise else None
        for index in range(len(data.structures)):
            found = Evaluation(self._interpreter, parameters, data, index, masks, inputs=inputs)
            yield [
                (state.name, row, found.state(state.name, place))
                for state in self._states
                for place, row in _rows(found, state)
            ]


def _rows(found: Evaluation, state: Variable) -> list[tuple[int | End | None, tuple[int, ...]]]:
    if state.per_link:
        return [(end, (end.entry, end.side)) for end in found.places(state) if isinstance(end, End)]
    return [(node, (row,)) for node, row in found.sites(state)]
