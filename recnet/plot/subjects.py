"""This module settles what a figure shows: which variable, which of its entries, and on which structure."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real as Number
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing, whole_number
from recnet.encoding.attributes import column_of
from recnet.engine.state import checked_structures
from recnet.model import Model
from recnet.structures import Structures
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Real

Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Subject:
    """A variable, or one entry of a vector."""

    variable: Variable
    entry: int | None = None

    @property
    def name(self) -> str:
        """The variable's name, which is its key in a model's results."""
        return self.variable.name

    @property
    def label(self) -> str:
        """The text that names it on an axis."""
        return self.name if self.entry is None else f"{self.name}[{self.entry}]"

    def of(self, rows: NDArray[Any]) -> Array:
        """Take its entry from each row of a result."""
        return np.asarray(rows if self.entry is None else rows[:, self.entry], np.float64)

    def observed(self, model: Model, data: Structures) -> Array:
        """Its values in the data, with NaN where there is none."""
        column = column_of(self.variable, data) if self.variable.attribute else None
        values = model._state.binder.coded(self.variable, data, column)
        return np.where(values.present, self.of(values.data), np.nan)


def require_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise ArgumentError(f"a plot takes a model and then its data, not {type(model).__name__}")


def variables_of(model: Model, wanted: Callable[[Variable], bool]) -> dict[str, Variable]:
    """The model's `wanted` variables that have a value at each node."""
    require_model(model)
    return {v.name: v for v in model._state.engine.signature.variables if wanted(v) and not v.by_structure}


def is_numeric_output(variable: Variable) -> bool:
    return variable.role == "output" and variable.random and not isinstance(variable.type, Categorical)


def an_output(model: Model, name: str | None, entry: int | None) -> Subject:
    """The real or count output that the caller names, or else the only one."""
    return _entry(
        _chosen(variables_of(model, is_numeric_output), name, "output", "real or count output"), entry
    )


def a_state(model: Model, name: str | None, entry: int | None, *, categorical: bool = False) -> Subject:
    """The hidden state that the caller names, or else the only one that has a distribution."""
    found = variables_of(model, lambda v: v.role == "state" and v.hidden and not (categorical and v.gaussian))
    if name is None:
        found = {v.name: v for v in found.values() if v.random} or found
    kind = "hidden categorical state" if categorical else "hidden state"
    return _entry(_chosen(found, name, "state", kind), entry)


def _chosen(found: dict[str, Variable], name: str | None, argument: str, kind: str) -> Variable:
    if not found:
        raise ArgumentError(f"this plot shows a {kind} at the nodes, and the model has none")
    if name is None and len(found) > 1:
        raise ArgumentError(f"say which {kind} to draw, with `{argument}=`: the model has {listing(found)}")
    if name is None:
        return next(iter(found.values()))
    if not isinstance(name, str) or name not in found:
        raise ArgumentError(f"`{argument}` must name a {kind} at the nodes ({listing(found)}), not {name!r}")
    return found[name]


def _entry(variable: Variable, entry: int | None) -> Subject:
    shape = variable.type.shape if isinstance(variable.type, Real) else ()
    if not shape:
        if entry is not None:
            raise ArgumentError(f"`entry` is for a vector, and `{variable.name}` is none")
        return Subject(variable)
    if entry is None and shape != (1,):
        raise ArgumentError(f"`{variable.name}` is a vector: say which entry to draw, as in `entry=0`")
    entry = whole_number("entry", entry or 0, least=0)
    if isinstance(shape[0], int) and entry >= shape[0]:
        raise ArgumentError(f"`{variable.name}` has the entries 0 to {shape[0] - 1}, and so no entry {entry}")
    return Subject(variable, entry)


def require_one(data: Structures, noun: str) -> None:
    """Refuse data that is not one structure with some nodes."""
    if len(checked_structures(data)) != 1:
        hint = ": choose one, as in `data[0]`" if len(data) else ""
        raise ArgumentError(f"this plot shows one {noun}, and the data has {len(data):,} structures{hint}")
    if not data.offsets[-1]:
        raise data._error(f"this {noun} is empty, so there is nothing to draw", 0)


def require_sequences(data: Structures) -> None:
    """Refuse data in which a node has several children or several parents, or in which links form a cycle."""
    store_of(checked_structures(data)).skeleton.require_acyclic("this plot follows a sequence")
    if (branching := (data.outdegrees > 1) | (data.indegrees > 1)).any():
        raise data._error(
            "this plot takes sequences, but the structure branches here", node=int(branching.argmax())
        )


def half_width(level: float) -> float:
    """The deviations on each side of the mean that hold the share `level` of a normal distribution."""
    if isinstance(level, bool) or not isinstance(level, Number) or not 0 < level < 1:
        raise ArgumentError(f"`level` must be a probability between 0 and 1, such as 0.95, not {level!r}")
    return NormalDist().inv_cdf((1 + level) / 2)


def gaussian_moments(model: Model, data: Structures, state: Subject) -> tuple[Array, Array]:
    """The posterior mean and variance of a Gaussian state at each node."""
    found = model.posteriors(data)
    variances = found[f"{state.name}.variance"]
    if state.entry is not None:
        variances = np.diagonal(variances, 0, 1, 2)
    return state.of(found[state.name]), state.of(variances)


def value_labels(model: Model, state: Subject) -> list[str]:
    """The text of each value of a categorical state."""
    values = model.alphabets[state.name]
    return [value if isinstance(value, str) else f"{state.name} = {value}" for value in values]
