"""A model's real states as a differentiable function of arrays, for a framework to wrap."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing
from recnet.backend import Arrays, LayerBackend, real_variables
from recnet.encoding.attributes import error_at, row_count
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Observations, Values
from recnet.engine.state import checked_structures
from recnet.model.subnetworks import layer_backend, subnetwork
from recnet.structures import Structures
from recnet.structures.arrays import first
from recnet_dsl._host.forks import tell_of_forks
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import Real, resolve

if TYPE_CHECKING:
    from recnet.model import Model


@dataclass(frozen=True, slots=True)
class Batch:
    """The data of one forward call, which the backward call takes too."""

    data: Observations
    noise: int
    given: tuple[str, ...]
    """The inputs that came as arrays, and that some state reads."""


class Layer:
    """The part of a prepared model that computes real states, in any precision. Calls take turns."""

    def __init__(self, model: "Model") -> None:
        if model._state.engine.signature.generator:
            raise ArgumentError(
                f"{model.network.signature.name} generates trees, and cannot be a layer\n"
                "help: train it with its own `fit`; a layer's model has no `generates` in its header"
            )
        self.model, self._engine, self._alphabets = model, model._state.engine, model._state.binder.fitted
        self.network = real_states_of(model.network)
        self.states = [state.name for state in real_variables(self.network.signature, "state")]
        if not self.states:
            raise ArgumentError(_no_real_state(model.network))
        roots = (
            equation.value for equation in (*self.network.equations.values(), *self.network.starts.values())
        )
        self.has_dropout = any(isinstance(expr, e.Dropout) for expr in e.walk(*roots))
        self._inputs = {v.name: v for v in real_variables(self._engine.signature, "input")}
        self._backends: dict[str, LayerBackend] = {}
        self._binders: dict[tuple[str, frozenset[str]], Binder] = {}
        self._lock = threading.Lock()
        tell_of_forks(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def after_fork(self) -> None:
        """Forget a thread that was inside a call."""
        self._lock = threading.Lock()

    def backend(self, dtype: str) -> LayerBackend:
        """The code for one precision, built when first needed."""
        if dtype not in self._backends:
            self._backends[dtype] = layer_backend(self._engine, self.network, dtype)
        return self._backends[dtype]

    def check_name(self, name: str) -> None:
        """Refuse what is no real input."""
        if name not in self._inputs:
            declared = self.model.network.variables.get(name)
            note = "; it is read from the data" if declared and declared.role == "input" else ""
            raise ArgumentError(
                f"`{name}` is not a real input of the model, which has "
                f"{listing(self._inputs) if self._inputs else 'none'}{note}"
            )

    def bind(self, data: Structures, inputs: Arrays, dtype: str, noise: int) -> Batch:
        """`data`, with `inputs` in the place of their attributes."""
        with self._lock:
            binder = self._binder(dtype, frozenset(inputs))
            bound = binder.bind(checked_structures(data))
        values = {name: _values(self._inputs[name], x, data, binder.sizes) for name, x in inputs.items()}
        if given := tuple(name for name in values if name in self.network.variables):
            bound = replace(bound, values={**bound.values, **values})
        return Batch(bound, noise, given)

    def forward(self, params: Arrays, batch: Batch, dtype: str) -> dict[str, NDArray[Any]]:
        """Compute each real state."""
        for name, array in params.items():
            if array.shape != (shape := self.model.params[name].shape):
                raise ArgumentError(f"the parameter `{name}` must have shape {shape}, not {array.shape}")
        with self._lock:
            return self.backend(dtype).states(params, batch.data, batch.noise, batch.given)

    def backward(self, params: Arrays, batch: Batch, dtype: str, seeds: Arrays) -> dict[str, NDArray[Any]]:
        """Take the gradient in each state back to the free parameters and the given inputs."""
        with self._lock:
            gradients = self.backend(dtype).pull_back(params, batch.data, batch.noise, batch.given, seeds)
        for name in batch.given:
            gradients[name][~batch.data.values[name].present] = 0
        return gradients

    def _binder(self, dtype: str, given: frozenset[str]) -> Binder:
        """A binder that reads only the inputs which states need and which are not `given`."""
        if (dtype, given) not in self._binders:
            signature, read = self._engine.signature, self.network.variables.keys() - given
            variables = tuple(
                v if v.role == "input" and v.name in read else replace(v, attribute=None)
                for v in signature.variables
            )
            binder = Binder(replace(signature, variables=variables), self._alphabets, np.dtype(dtype))
            self._binders[dtype, given] = binder
        return self._binders[dtype, given]


def real_states_of(network: Network) -> Network:
    """The real states that depend on nothing hidden, and all that they read."""
    states, conditional = real_variables(network.signature, "state"), network.signature.conditional
    return subnetwork(network, (v.name for v in states if not v.hidden and v.name not in conditional))


def _no_real_state(network: Network) -> str:
    which = " that depends on nothing hidden" * bool(real_variables(network.signature, "state"))
    reason = f"the model {network.signature.name} has no real state{which}, so a layer would give nothing"
    if hidden := [name for name, v in network.variables.items() if v.hidden and v.role == "state"]:
        reason += f"\nhelp: `{hidden[0]}` is hidden; `model.posteriors(data)` gives its distribution"
    return reason


def _values(variable: Variable, array: NDArray[Any], data: Structures, sizes: Mapping[str, int]) -> Values:
    """A row of NaN is absent, and so is whatever stands at an empty position."""
    assert isinstance(variable.type, Real)
    name, rows = variable.name, row_count(variable, data)
    shape = (rows, *(resolve(size, sizes) for size in variable.type.shape))
    if array.shape != shape:
        each = "entry of `data.children`" if variable.per_link else "node"
        raise ArgumentError(
            f"`{name}` must have shape {shape}, with a row for each {each}, not {array.shape}"
        )
    # A tensor's memory can be moved before the backward call, as `share_memory_` does.
    array = array.copy()
    present = data.children >= 0 if variable.per_link else np.ones(rows, bool)
    if not (finite := np.isfinite(array)).all():
        entries = tuple(range(1, array.ndim))
        if variable.optional:
            present &= ~np.isnan(array).all(entries)
        if (row := first(present & ~finite.all(entries))) is not None:
            advice = "a row that is all NaN counts as absent, if the input is declared `optional`"
            raise error_at(variable, data, f"the value given for `{name}` is not finite\nhelp: {advice}", row)
    array[~present] = 0
    return Values(array, present)
