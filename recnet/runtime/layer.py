"""`recnet.backend.LayerBackend`, on a library that was generated for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet.backend import Arrays, real_variables
from recnet.encoding.attributes import row_count
from recnet.encoding.observations import Observations
from recnet.runtime.executor import Call, Executor, Wanted
from recnet.runtime.library import Library
from recnet_dsl.declarations import Parameter, Variable
from recnet_dsl.types import Open, Real, Shape, resolve

_ROWS = Open("(rows)")


class CompiledLayer(Executor):
    """The executor of a layer. Each real input has a sparse parameter, with a row for each node or link.

    So each thread gathers an input's gradient for itself, and the parts are summed in a fixed order.
    """

    def __init__(self, library: Library, threads: int, share: bool) -> None:
        super().__init__(library, threads, share)
        self._states = real_variables(library.signature, "state")
        self._declared, self._rows = range(len(self.slots)), 1
        inputs = real_variables(library.signature, "input")
        self._slot_of = {variable.name: slot for slot, variable in enumerate(inputs, len(self.slots))}
        self.slots += [Parameter(v.name, "real", (_ROWS, *_shape(v)), sparse=True) for v in inputs]

    def states(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...]
    ) -> dict[str, NDArray[Any]]:
        call = self._call(params, data, noise, tracked)
        call.results = {state.name: np.zeros(_all_rows(state, data), self.dtype) for state in self._states}
        call.run(Wanted.STATES)
        return call.results

    def pull_back(
        self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...], seeds: Arrays
    ) -> dict[str, NDArray[Any]]:
        call = self._call(params, data, noise, tracked)
        for state in self._states:
            seed = call.results[state.name] = np.require(seeds[state.name], self.dtype, ("C", "A"))
            if seed.shape != (shape := _all_rows(state, data)):
                raise ArgumentError(
                    f"the gradient of `{state.name}` must have shape {shape}, not {seed.shape}"
                )
        call.run(Wanted.LIKELIHOOD | Wanted.GRADIENT)
        gradients = call.take_gradients(self._declared)
        for name in tracked:
            gradients[name] = np.zeros(data.values[name].data.shape, self.dtype)
            self.runner.take_gradient(self._slot_of[name], gradients[name])
        return gradients

    def _call(self, params: Arrays, data: Observations, noise: int, tracked: tuple[str, ...]) -> Call:
        rows = max((len(data.values[name].data) for name in self._slot_of), default=0)
        if rows > self._rows:
            self._rows, self._sizes = 2 * rows, None
        # Equal rows of an input have equal states, but each has a gradient of its own.
        self.prepared(data, share=not tracked)
        call = self.call(params, data)
        call.noise = noise
        return call

    def _make_runner(self, sizes: dict[str, int]) -> None:
        super()._make_runner(sizes | {_ROWS.alphabet: self._rows})
        self._sizes = sizes


def _all_rows(state: Variable, data: Observations) -> tuple[int, ...]:
    ends = (2,) if state.per_link else ()
    return row_count(state, data.structures), *ends, *(resolve(size, data.sizes) for size in _shape(state))


def _shape(variable: Variable) -> Shape:
    assert isinstance(variable.type, Real)
    return variable.type.shape
