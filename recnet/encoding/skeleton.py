"""A skeleton is one structure without its attributes. It follows shifts and gives structural facts."""

from collections.abc import Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from recnet.structures import Structures
from recnet_dsl.network.shifts import Link, Shift, Step


class Slot(NamedTuple):
    """A position under a node: what the variable `k` of a reduction stands for.

    Under the range `nodes`, each node is the child of no parent.
    """

    parent: int | None
    position: int
    child: int | None = None
    entry: int | None = None
    """The link's index in `Structures.children`. An empty position has neither a child nor an entry."""


Slots = Mapping[Link, Slot]


class Skeleton:
    """Structure `index` of `structures`, with its nodes counted from 0. The node None is nil.

    Heights and depths are worked out again here, so that the interpreter checks those of `Structures`.
    """

    def __init__(self, structures: Structures, index: int, outdegree: int | None) -> None:
        self.first = int(structures.offsets[index])
        self.nodes = range(int(structures.offsets[index + 1]) - self.first)
        self._outdegree = outdegree
        self._below: list[dict[int, Slot]] = [{} for _ in self.nodes]
        self._above: list[list[Slot]] = [[] for _ in self.nodes]
        for node in self.nodes:
            start, stop = structures.child_offsets[self.first + node : self.first + node + 2].tolist()
            for position, entry in enumerate(range(start, stop), 1):
                if structures.children[entry] >= 0:
                    child = int(structures.children[entry]) - self.first
                    self._below[node][position] = Slot(node, position, child, entry)
                    self._above[child].append(self._below[node][position])

    def children(self, node: int | None) -> list[Slot]:
        """The links that leave `node`, by position."""
        return [] if node is None else list(self._below[node].values())

    def parents(self, node: int | None) -> list[Slot]:
        """The links that reach `node`. A parent that lists it twice gives two."""
        return [] if node is None else self._above[node]

    def slots(self, link: Link, node: int | None) -> list[Slot]:
        """The positions that `link` runs over at `node`."""
        if link.range == "children":
            return self.children(node)
        if link.range == "parents":
            return self.parents(node)
        if link.range == "nodes":
            return [Slot(None, other + 1, other) for other in self.nodes]
        assert self._outdegree is not None, "the rules allow `positions` only under a bound"
        return [self._slot(node, position) for position in range(1, self._outdegree + 1)]

    def follow(self, shift: Shift, node: int | None, slots: Slots) -> tuple[int | None, int]:
        """The node that `shift` reaches from `node`, or nil; and the position of the last step tried."""
        position = 1
        for step in shift.steps:
            position = position_of(step, slots) or 1
            if step.to == "child":
                node = self._slot(node, position).child
            elif step.to == "node":
                node = position - 1
            elif isinstance(step.position, Link) and step.position.range == "parents":
                node = slots[step.position].parent
            else:
                fitting = [
                    up for up in self.parents(node) if step.position is None or up.position == position
                ]
                node = fitting[0].parent if fitting else None
            if node is None:
                break
        return node, position

    def fact(self, name: str, node: int | None) -> int:
        """A structural fact. Nil, where the empty structure has its output, has those of a lone leaf."""
        match name:
            case "leaf":
                return node is None or not self._below[node]
            case "supersource":
                return not self.parents(node)
            case "outdegree":
                return 0 if node is None else len(self._below[node])
            case "indegree":
                return len(self.parents(node))
            case "position":
                return self.parents(node)[0].position if self.parents(node) else 1
            case "height":
                return 0 if node is None else self.heights[node]
            case "depth":
                return 0 if node is None else self.depths[node]
            case "node":
                return node or 0
        raise AssertionError(f"unknown fact {name}")

    @cached_property
    def sources(self) -> list[int]:
        """The nodes without a parent."""
        return [node for node in self.nodes if not self._above[node]]

    @cached_property
    def heights(self) -> list[int]:
        """For each node, the longest path to a leaf."""
        return _longest_paths([[slot.child for slot in below.values()] for below in self._below])

    @cached_property
    def depths(self) -> list[int]:
        """For each node, the longest path from a source."""
        return _longest_paths([[slot.parent for slot in above] for above in self._above])

    def _slot(self, node: int | None, position: int) -> Slot:
        empty = Slot(node, position)
        return empty if node is None else self._below[node].get(position, empty)


def position_of(step: Step, slots: Slots) -> int | None:
    """The position that `step` names once its link is given a slot. The step `q` names none."""
    return slots[step.position].position if isinstance(step.position, Link) else step.position


def _longest_paths(neighbours: list[list[int | None]]) -> list[int]:
    graph = {node: [other for other in others if other is not None] for node, others in enumerate(neighbours)}
    lengths = [0] * len(graph)
    for node in TopologicalSorter(graph).static_order():
        lengths[node] = max((lengths[other] + 1 for other in graph[node]), default=0)
    return lengths
