"""The targets of a generator in its data: the order in which their nodes are made, and their shape."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures import Structures
from recnet.structures._preorder import chain_lengths, preorder
from recnet.structures.arrays import owners
from recnet.structures.columns import Integers
from recnet.structures.pairs import in_target, side_of
from recnet.structures.structures import store_of
from recnet_dsl.declarations import Generator

Nodes = NDArray[np.int64]


class Targets:
    """Each array has an entry for every node of the data, which is -1 where it leads to no node of a target.

    Only `marked`, `parents` and `positions` serve before the targets are known to be trees.
    """

    def __init__(self, data: Structures, *, paired: bool) -> None:
        self._data = data
        self.marked = in_target(store_of(data)) if paired else np.ones(data.offsets[-1], bool)
        owner, children = owners(data.child_offsets), data.children
        entries = np.flatnonzero(self.marked[owner] & (children >= 0))
        self.parents: Nodes = np.full(len(self.marked), -1)
        self.parents[children[entries]] = owner[entries]
        self.positions: Nodes = np.ones(len(self.marked), np.int64)
        self.positions[children[entries]] = entries - data.child_offsets[owner[entries]] + 1

    @cached_property
    def order(self) -> Nodes:
        """The nodes of the targets, as they are generated."""
        roots = np.flatnonzero(self.marked & (self.parents < 0))
        return preorder(self._data.child_offsets, self._data.children, roots, int(self.marked.sum()))

    @cached_property
    def elder(self) -> Nodes:
        found, nodes = np.full(len(self.marked), -1), np.flatnonzero(self.positions > 1)
        found[nodes] = self._data.children[
            self._data.child_offsets[self.parents[nodes]] + self.positions[nodes] - 2
        ]
        return found

    @cached_property
    def previous(self) -> Nodes:
        found = np.full(len(self.marked), -1)
        found[self.order[1:]] = self.order[:-1]
        return np.where(self.parents < 0, -1, found)

    def fact(self, name: str) -> Integers:
        """One of `FACTS`. A root is the last of its kind."""
        outdegrees, values = self._data.outdegrees, self.marked
        if name == "(in target)":
            return Integers(values.astype(np.int64), np.ones_like(values))
        found: NDArray[Any]
        if name == "(last)":
            found = (self.parents < 0) | (self.positions == outdegrees[self.parents])
        elif name == "(depth)":
            found = chain_lengths(self.order, self.parents)
        else:
            found = outdegrees if name == "(outdegree)" else outdegrees == 0
        return Integers(np.where(values, found, 0).astype(np.int64), values)

    def waves(self, generator: Generator) -> tuple[NDArray[np.int32], int]:
        """A wave for each node, and the number of those that hold the sources, which come first.

        The waves of a source are its heights. Those of a target are taken downwards, from its root.
        """
        data, waves = self._data, np.zeros(len(self.marked), np.int32)
        if generator.sources and generator.sources.kind != "graphs":
            waves[~self.marked] = side_of(store_of(data), "source").skeleton.heights
        first = int(waves.max(initial=0)) + 1 if generator.sources else 0
        waited_for = self.previous if generator.order == "previous" else self.parents
        if generator.order == "elder":
            waited_for = np.where(self.elder < 0, self.parents, self.elder)
        steps, longest, pair = (
            chain_lengths(self.order, waited_for),
            np.zeros(len(data), np.int64),
            owners(data.offsets),
        )
        np.maximum.at(longest, pair, steps)
        waves[self.marked] = (first + longest[pair] - steps)[self.marked]
        return waves, first
