"""The pool of candidate units.

Frozen units reach it as an input, so one build serves a whole growth, and no step computes them again.
Each candidate fits the residual by least squares through a gain of its own. What that leaves unexplained is
1 - r**2 of the variance, so lowering it raises the candidate's correlation r with the residual.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.constructive.cell import Cell, Word, added, quoted
from recnet.constructive.readout import Array
from recnet.constructive.task import Task
from recnet.constructive.training import Training
from recnet.model import Model
from recnet.structures import Structures

CAPACITY = 16
"""The pool has room for this many frozen units. The room doubles when they fill it, which costs a build."""
COMPONENTS = 4
"""The most principal components of the residual that are fitted. A unit can follow only one direction."""


@dataclass(frozen=True, slots=True)
class Unit:
    """A frozen unit's weights."""

    own: dict[Word, NDArray[Any]]
    """The weights on the inputs and on the unit itself, by parameter."""
    earlier: dict[str, NDArray[Any]]
    """The weights on the earlier units: at the node ("here"), and by each view of the children."""


class Pool:
    """Candidates for the next unit after those in `frozen`, which has a row per node."""

    def __init__(self, task: Task, size: int, training: Training, data: Structures, frozen: Array) -> None:
        self._cell, self._size, self._training, self._units = Cell(task), size, training, frozen.shape[1]
        self._capacity = CAPACITY
        while self._capacity < self._units:
            self._capacity *= 2
        target = task.output
        self._components = min(target.size - (target.values is not None), COMPONENTS)
        longest = max(len(one.name) for one in (target, *task.inputs))
        self._attributes = {word: f"({word})" for word in ("frozen", "residual")}
        if any(one.name in self._attributes.values() for one in task.inputs):
            self._attributes = {word: word + "_" * longest for word in self._attributes}
        self._data = self._with_frozen(data, frozen)
        self._model: Model = self._cell.build(
            self._text(), self._data, file="candidates.rn", **training.options(self._units)
        )

    def train(self, residual: Array, rows: NDArray[np.intp]) -> None:
        """Raise each candidate's correlation with `residual`, which belongs to these `rows` of the output."""
        residual = residual - residual.mean(axis=0)
        axes = np.linalg.eigh(residual.T @ residual)[1][:, -self._components :]
        # Rounding decides which way an axis points, and must not decide which units are grown.
        residual = residual @ (axes * np.copysign(1, np.sqrt(np.arange(1, len(axes) + 1)) @ axes))
        residual /= np.sqrt(np.square(residual).sum(axis=1).mean()) or 1
        whole, data = self._cell.task.output.per_structure, self._data
        column = np.full((len(data) if whole else data.offsets[-1], self._components * self._size), np.nan)
        column[rows] = np.repeat(residual, self._size, axis=1)
        data = data.with_attributes(**{"graph" if whole else "nodes": {self._attributes["residual"]: column}})
        self._training.fit(self._model, data)

    def values(self, data: Structures, frozen: Array) -> Array:
        """The value of each candidate at every node."""
        return self._model.states(self._with_frozen(data, frozen))[self._cell["h"]].astype(np.float64)

    def unit(self, index: int) -> Unit:
        """One candidate's weights."""
        cell, params = self._cell, self._model.params
        return Unit(
            own={word: params[cell[word]].take(index, axis) for word, axis in cell.unit_axes.items()},
            earlier={v: params[cell[f"W_{v}"]][index, : self._units] for v in ("here", *cell.views)},
        )

    def _with_frozen(self, data: Structures, frozen: Array) -> Structures:
        padded = np.pad(frozen, ((0, 0), (0, self._capacity - self._units)))
        return data.with_attributes(nodes={self._attributes["frozen"]: padded})

    def _text(self) -> str:
        cell, width = self._cell, self._components * self._size
        n, h, terms = cell["n"], cell["h"], cell.drive(own=0.5)
        frozen, residual = cell["frozen"], cell["residual"]
        for view, read in ({"here": "{}"} | cell.views).items():
            weights = cell.param(f"W_{view}", n, self._capacity, start="normal(0, 0.1)")
            terms.append(f"{weights} @ ({read.format(frozen)})")
        gain = cell.param("gain", width, start="normal(0, 0.1)")
        offset = cell.param("offset", width, start="0")
        known = cell.param("known", width, self._capacity, start="0")
        where = " at supersource" * cell.task.output.per_structure
        copies = ", ".join([h] * self._components)
        return cell.text(
            "Candidates",
            "Candidates for the next unit of a cascade. None reads another.",
            self._size,
            [
                f"input  {frozen} : real[{self._capacity}] from {quoted(self._attributes['frozen'])}",
                f"output {residual} : real[{width}] from {quoted(self._attributes['residual'])}{where}",
            ],
            [
                f"{h} = tanh({added(terms)})",
                f"{residual} ~ Normal({gain} * concat({copies}) + {known} @ {frozen} + {offset}, 1)",
            ],
        )


def correlations(candidates: Array, residual: Array, features: Array) -> Array:
    """For each candidate, the share of the residual's variance that it explains, and `features` do not."""
    both = np.hstack([candidates, residual])
    both -= features @ np.linalg.lstsq(features, both, rcond=1e-6)[0]
    new, rest = both[:, : candidates.shape[1]], both[:, candidates.shape[1] :]
    # A candidate that hardly varies would need a weight that the output layer does not give.
    variances = np.square(new).sum(axis=0) + 1e-5 * len(new)
    shares: Array = np.square(new.T @ rest).sum(axis=1) / variances / (np.square(rest).sum() or 1)
    return shares
