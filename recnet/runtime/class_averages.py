"""The arithmetic by which results given each value of the latent classes become one result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.runtime.executor import Call
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet_dsl.declarations import Variable

Reals = NDArray[np.float64]
_VARIANCE = ".variance"


class Average:
    """A running mixture of results. The weights of each row sum to 1 in the end, or are all zeros."""

    def __init__(self, call: Call, variables: Mapping[str, Variable]) -> None:
        self._variables, self._dtype = variables, call.executor.dtype
        self._sizes = np.diff(call.data.structures.offsets)
        self._links = np.diff(call.data.structures.child_offsets[call.data.structures.offsets])
        self._sums: dict[str, Reals] = {}
        self._weights: dict[str, Reals] = {}

    def add(self, results: Mapping[str, NDArray[Any]], shares: Reals, by_node: Reals | None = None) -> None:
        """Add one component, whose weight in each structure is in `shares`. Nodes may have their own.

        Where its weight is zero, a result may hold anything.
        """
        by_node = np.repeat(shares, self._sizes) if by_node is None else by_node
        for name, value in results.items():
            if name.endswith(_VARIANCE):
                continue
            weights = shares if self._variables[name].by_structure else by_node
            if self._variables[name].per_link:
                weights = np.repeat(shares, self._links)
            if (variance := results.get(name + _VARIANCE)) is not None:
                self._add_spread(name, value, variance, weights)
            self._sums[name] = self._sums.get(name, 0) + _weighted(value, weights)

    def _add_spread(self, name: str, mean: NDArray[Any], variance: NDArray[Any], weights: Reals) -> None:
        """Add a component's variance, and what its distance from the earlier ones adds. No squares cancel."""
        before = self._weights.get(name, np.zeros(len(weights)))
        self._weights[name] = after = before + weights
        with np.errstate(all="ignore"):
            gap = mean - self._sums.get(name, 0) / _along(before, mean)
            squares = gap[:, :, None] * gap[:, None, :] if variance.ndim > mean.ndim else np.square(gap)
            between = _weighted(squares, np.where(after > 0, before * weights / after, 0))
        key = name + _VARIANCE
        self._sums[key] = self._sums.get(key, 0) + _weighted(variance, weights) + between

    def results(self) -> dict[str, NDArray[Any]]:
        """The mixtures, in the model's dtype."""
        return {name: total.astype(self._dtype, copy=False) for name, total in self._sums.items()}


def _along(weights: Reals, value: NDArray[Any]) -> Reals:
    return weights.reshape(-1, *(1,) * (value.ndim - 1))


def _weighted(value: NDArray[Any], weights: Reals) -> Reals:
    factors = _along(weights, value)
    return np.asarray(np.multiply(value, factors, out=np.zeros(value.shape), where=factors != 0))


def restricted(chances: NDArray[Any], rows: NDArray[np.intp], members: NDArray[np.bool_]) -> NDArray[Any]:
    """Rule out, in place, the values of some rows that are not `members`."""
    kept = chances[rows] * members
    totals = kept.sum(axis=1, keepdims=True)
    chances[rows] = kept / np.where(totals > 0, totals, 1)
    return chances


def subtree_sums(structures: Structures, values: Reals) -> Reals:
    """The sum of `values` over each node and its descendants. No node may be shared.

    Each round doubles the depth that the sums reach, so a chain of a million nodes takes twenty.
    """
    links = structures.children >= 0
    above = np.full(len(values), -1)
    above[structures.children[links]] = owners(structures.child_offsets)[links]
    while len(nodes := np.flatnonzero(above >= 0)):
        with np.errstate(invalid="ignore"):
            values = values + np.bincount(above[nodes], values[nodes], len(values))
        above[nodes] = above[above[nodes]]
    return values
