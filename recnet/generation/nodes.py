"""The nodes that a search has made. Hypotheses share those that they have in common."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet_dsl.declarations import Variable
from recnet_dsl.network.shifts import Shift
from recnet_dsl.types import Categorical, Real, resolve

Fields = dict[str, NDArray[Any]]
"""Arrays with a row for each of some nodes: their variables, and the fields below."""

OWNER, SCORE = "(owner)", "(score)"
"""The number of a hypothesis's source, and the log-probability of its draws so far."""
PARENT, ELDER, PREVIOUS, POSITION, DEPTH = "(parent)", "(elder)", "(previous)", "(position)", "(depth)"
_WAITING = "(waiting)"
"""The nearest of a node and its ancestors that is yet to get a younger sibling."""
_PLACES = (PARENT, ELDER, PREVIOUS, POSITION, DEPTH, _WAITING)
NIL = 0
"""The row that stands for no node. It holds the frontier."""


def take(fields: Fields, rows: NDArray[Any]) -> Fields:
    return {name: array[rows] for name, array in fields.items()}


def roots(owners: NDArray[np.int64]) -> Fields:
    """The place of a root for each of `owners`."""
    nowhere = np.zeros(len(owners), np.int64)
    places = dict.fromkeys((PARENT, ELDER, PREVIOUS, DEPTH), nowhere)
    return {OWNER: owners, SCORE: np.zeros(len(owners)), POSITION: nowhere + 1, **places}


def frontier_of(
    variable: Variable, params: Arrays, sizes: Mapping[str, int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    """A variable's value where a shift finds no node, as one row."""
    frontier, type = variable.frontier, variable.type
    if isinstance(type, Real):
        shape = (1, *(resolve(size, sizes) for size in type.shape))
        value = params[f"{variable.name}.frontier"] if frontier.kind == "learned" else frontier.value or 0
        return np.resize(np.asarray(value, dtype), shape)
    if frontier.label:
        return np.array([frontier.label.code(sizes)], np.int32)
    if isinstance(type, Categorical):
        return np.array(frontier.value or [-1], np.int32)
    return np.array(frontier.value or [0], np.int64)


def bytes_per_node(frontiers: Iterable[NDArray[Any]]) -> int:
    return 8 * len(_PLACES) + sum(row.nbytes for row in frontiers)


class Nodes:
    """A table that only grows. A hypothesis is its last node, from which `PREVIOUS` leads to the others."""

    def __init__(self, frontiers: Fields) -> None:
        self._fields = {name: np.zeros(1, np.int64) for name in _PLACES} | frontiers
        self._count = 1

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._fields[name]

    def follow(self, shift: Shift, new: Fields) -> NDArray[np.int64]:
        """The row that a shift of one step or more reaches from each of the `new` nodes."""
        rows = None
        for step in shift.steps:
            onward, position = (
                new[name] if rows is None else self[name][rows] for name in (f"({step.to})", POSITION)
            )
            rows = onward if step.position is None else np.where(position == step.position, onward, NIL)
        assert rows is not None
        return rows

    def add(self, new: Fields) -> tuple[NDArray[np.int64], NDArray[np.bool_], Fields]:
        """Enter nodes that have all their variables.

        Return their rows, whether each completes its tree, and the place of the node that comes after each.
        """
        rows, parents = np.arange(self._count, self._count + len(new[OWNER])), new[PARENT]
        if "outdegree" in self._fields:
            inner, followed = new["outdegree"] > 0, new[POSITION] < self["outdegree"][parents]
        else:
            inner, followed = (
                new["leaf"] == 0,
                new["last"] == 0 if "last" in new else np.zeros(len(rows), bool),
            )
        waiting = np.where(followed, rows, self[_WAITING][parents])
        self._append({**new, _WAITING: waiting}, len(rows))
        following = {
            OWNER: new[OWNER],
            SCORE: new[SCORE],
            PARENT: np.where(inner, rows, self[PARENT][waiting]),
            ELDER: np.where(inner, NIL, waiting),
            PREVIOUS: rows,
            POSITION: np.where(inner, 0, self[POSITION][waiting]) + 1,
            DEPTH: np.where(inner, new[DEPTH] + 1, self[DEPTH][waiting]),
        }
        return rows, ~inner & (waiting == NIL), following

    def _append(self, new: Fields, count: int) -> None:
        start, self._count = self._count, self._count + count
        for name, array in self._fields.items():
            if len(array) < self._count:
                grown = np.empty((math.ceil(1.5 * self._count), *array.shape[1:]), array.dtype)
                grown[:start] = array[:start]
                array = self._fields[name] = grown
            array[start : self._count] = new[name]

    def trees(self, lasts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows of the trees that end at `lasts` and have `sizes` nodes, tree by tree in preorder."""
        found, places = np.empty(sizes.sum(), np.int64), np.cumsum(sizes) - 1
        while len(lasts):
            found[places] = lasts
            going = (lasts := self[PREVIOUS][lasts]) != NIL
            lasts, places = lasts[going], places[going] - 1
        return found
