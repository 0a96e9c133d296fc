"""The nodes and links of many structures, without their attributes.

Generated code follows these arrays without bounds checks, so `Skeleton.checked` is the only way in for
arrays from outside.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.errors import DataError, LimitError
from recnet.structures._skeleton import cut, depths, survey
from recnet.structures.arrays import Rows, first, frozen, offsets_of, owner, owners, take_runs
from recnet.structures.origins import Origins

NO_CHILD = -1
"""The entry of `children` for an empty position."""
NO_SOURCE = -1
"""The entry of `supersources` for an empty structure."""
SEVERAL_SOURCES = -2
"""The entry of `supersources` for a structure that has several sources, or a cycle that none reaches."""

_MOST_NODES = 2**31 - 1
_LONGEST_CYCLE_SHOWN = 12


class Survey(NamedTuple):
    """The facts that one pass over a skeleton finds."""

    heights: NDArray[np.int32]
    """The height of each node, which is -1 on a cycle and below one, and means nothing above one."""
    supersources: NDArray[np.int32]
    last_position: int
    """The highest position at which any node has a child."""
    most_parents: int
    rooted: bool
    """Whether each structure that has nodes has a supersource."""
    acyclic: bool


class Skeleton:
    """Structures in flat arrays, and where each came from. The constructor trusts its caller.

    They may have cycles. Whatever follows links to their end must first call `require_acyclic`.
    """

    def __init__(
        self, offsets: ArrayLike, child_offsets: ArrayLike, children: ArrayLike, origins: Origins
    ) -> None:
        self.offsets: NDArray[np.int64] = frozen(offsets, np.int64)
        _check_size(self.offsets)
        self.child_offsets: NDArray[np.int64] = frozen(child_offsets, np.int64)
        if np.size(children) > _MOST_NODES:
            raise LimitError(f"one set holds at most {_MOST_NODES:,} links; keep this data in several parts")
        self.children: NDArray[np.int32] = frozen(children, np.int32)
        self.origins = origins

    @classmethod
    def checked(
        cls, offsets: NDArray[Any], child_offsets: NDArray[Any], children: NDArray[Any], origins: Origins
    ) -> Self:
        """Make a skeleton from one-dimensional integer arrays. Invalid arrays raise a `DataError`."""
        # Narrowing would wrap a huge index around into range, so it is pinned outside the range first.
        narrow = children if children.dtype == np.int32 else children.clip(NO_CHILD - 1, _MOST_NODES)
        skeleton = cls(offsets, child_offsets, narrow, origins)
        _check_offsets("child_offsets", skeleton.child_offsets, len(skeleton.children), "children")
        _check_offsets("offsets", skeleton.offsets, skeleton.node_count, "nodes")
        skeleton._check_children(children)
        return skeleton

    @classmethod
    def chains(cls, offsets: NDArray[np.int64], origins: Origins) -> Self:
        """Make a skeleton of sequences, in which the child of each step is the step before it."""
        _check_offsets("offsets", offsets, int(offsets[-1]), "nodes")
        _check_size(offsets)
        has_child = np.ones(offsets[-1] + 1, bool)
        has_child[offsets] = False
        return cls(offsets, offsets_of(has_child[:-1]), np.flatnonzero(has_child) - 1, origins)

    @classmethod
    def concat(cls, parts: Sequence["Skeleton"]) -> Self:
        starts = offsets_of([part.node_count for part in parts])
        children = [moved(part.children, start) for part, start in zip(parts, starts, strict=False)]
        return cls(
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            offsets_of(np.concatenate([np.diff(part.child_offsets) for part in parts])),
            np.concatenate(children),
            Origins.concat([part.origins for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Skeleton.checked, (self.offsets, self.child_offsets, self.children, self.origins)

    @property
    def node_count(self) -> int:
        return len(self.child_offsets) - 1

    @property
    def entry_offsets(self) -> NDArray[np.int64]:
        """The offset in `children` at which each structure's entries start."""
        return self.child_offsets[self.offsets]

    @property
    def local_children(self) -> NDArray[np.int64]:
        """The array `children`, with each node counted within its structure."""
        return moved(self.children, -np.repeat(self.offsets[:-1], np.diff(self.entry_offsets)))

    @cached_property
    def survey(self) -> Survey:
        found = Survey(*survey(self.offsets, self.child_offsets, self.children))
        if found.acyclic:
            return found
        lacking = (found.supersources == NO_SOURCE) & (np.diff(self.offsets) > 0)
        if (found.supersources >= 0).any():
            lacking |= np.diff(offsets_of(self._cyclic_tops)[self.offsets]) > 1
        supersources = frozen(np.where(lacking, SEVERAL_SOURCES, found.supersources), np.int32)
        return found._replace(supersources=supersources, rooted=found.rooted and not lacking.any())

    @property
    def tops(self) -> NDArray[np.bool_]:
        """Mark the fewest nodes that reach all: the sources, and the first of each cycle no link enters."""
        return np.asarray(self.indegrees == 0) if self.survey.acyclic else self._cyclic_tops

    @property
    def _cyclic_tops(self) -> NDArray[np.bool_]:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        filled, size = self.children >= 0, self.node_count
        tails, heads = owners(self.child_offsets)[filled].astype(np.int32), self.children[filled]
        graph = coo_array((np.ones(len(heads)), (tails, heads)), shape=(size, size))
        count, parts = connected_components(graph, connection="strong")
        entered = np.zeros(count, bool)
        entered[parts[heads][parts[heads] != parts[tails]]] = True
        tops = np.zeros(size, bool)
        tops[np.unique(parts, return_index=True)[1][~entered]] = True
        return tops

    @property
    def heights(self) -> NDArray[np.int32]:
        self.require_acyclic("nodes have heights")
        return self.survey.heights

    @property
    def supersources(self) -> NDArray[np.int32]:
        return self.survey.supersources

    @cached_property
    def depths(self) -> NDArray[np.int32]:
        self.require_acyclic("nodes have depths")
        return depths(self.offsets, self.child_offsets, self.children)

    @cached_property
    def outdegrees(self) -> NDArray[np.int32]:
        return frozen(np.diff(offsets_of(self.children >= 0)[self.child_offsets]), np.int32)

    @cached_property
    def indegrees(self) -> NDArray[np.int32]:
        return frozen(np.bincount(self.children[self.children >= 0], minlength=self.node_count), np.int32)

    @cached_property
    def degrees(self) -> NDArray[np.int32]:
        return frozen(self.outdegrees + self.indegrees, np.int32)

    def take(self, structures: Rows) -> tuple[Self, Rows, Rows]:
        """A skeleton of the chosen structures, and the nodes and entries of `children` that they
        came from.
        """
        if isinstance(structures, slice):
            part = object.__new__(type(self))
            part.offsets, part.child_offsets, part.children, *runs = cut(
                self.offsets, self.child_offsets, self.children, structures.start, structures.stop
            )
            part.origins = self.origins.take(structures)
            return part, runs[0], runs[1]
        offsets, nodes = take_runs(self.offsets, structures)
        child_offsets, entries = take_runs(self.child_offsets, nodes)
        shifts = np.repeat(offsets[:-1] - self.offsets[structures], np.diff(child_offsets[offsets]))
        children = moved(self.children[entries], shifts)
        return type(self)(offsets, child_offsets, children, self.origins.take(structures)), nodes, entries

    def error(self, reason: str, structure: int | None = None, node: int | None = None) -> DataError:
        """An error that says where a structure came from. `node` is counted over the whole set."""
        if node is None:
            return self.origins.error(reason, structure)
        structure = owner(self.offsets, node)
        return self.origins.error(reason, structure, int(node - self.offsets[structure]))

    def _check_children(self, given: NDArray[Any]) -> None:
        entries = np.diff(self.entry_offsets)
        bounds = self.offsets.astype(np.int32)
        outside = self.children < np.repeat(bounds[:-1], entries)
        outside |= self.children >= np.repeat(bounds[1:], entries)
        if (entry := first(outside & (self.children != NO_CHILD))) is not None:
            node = owner(self.child_offsets, entry)
            start, end = self.offsets[owner(self.offsets, node) :][:2]
            raise self.error(out_of_range(given[entry], start, end), node=node)

    def cycle(self) -> list[int]:
        """The nodes of some cycle, from parent to child and starting at the lowest, or `[]` if
        there is none.
        """
        if self.survey.acyclic:
            return []
        unsorted = self.survey.heights < 0
        node = int(unsorted.argmax())
        # Every node that the sort left has a parent that it left, so climbing must come round.
        parents = owners(self.child_offsets)
        kept = (self.children >= 0) & unsorted[parents]
        above = np.empty(self.node_count, np.int64)
        above[self.children[kept]] = parents[kept]
        path: dict[int, int] = {}
        while node not in path:
            path[node] = len(path)
            node = int(above[node])
        cycle = list(path)[path[node] :][::-1]
        lowest = cycle.index(min(cycle))
        return cycle[lowest:] + cycle[:lowest]

    def describe_cycle(self, cycle: Sequence[int]) -> str:
        """Say that these nodes form a cycle, with their numbers within their structure."""
        start = int(self.offsets[owner(self.offsets, cycle[0])])
        steps = spell_cycle([str(member - start) for member in cycle])
        return f"the links form a cycle, from parent to child: {steps}"

    def require_acyclic(self, what: str) -> None:
        """Raise a `DataError` that names a cycle, if there is one. `what` holds only without cycles."""
        if not self.survey.acyclic:
            cycle = self.cycle()
            reason = f"{what} only in structures without cycles, but {self.describe_cycle(cycle)}"
            raise self.error(reason, node=cycle[0])


def spell_cycle(members: Sequence[str]) -> str:
    steps = [*members, members[0]]
    if len(steps) > _LONGEST_CYCLE_SHOWN:
        steps[6:-3] = [f"... ({len(steps) - 9:,} more)"]
    return " -> ".join(steps)


def moved(children: NDArray[np.integer[Any]], shifts: ArrayLike) -> NDArray[np.int64]:
    """Children with their numbers shifted, and the empty positions still empty."""
    return np.where(children < 0, NO_CHILD, children + np.asarray(shifts, np.int64))


def out_of_range(child: object, start: int, end: int) -> str:
    return f"child {child} is out of range: this structure's nodes are numbered {start} to {end - 1}"


def _check_size(offsets: NDArray[np.int64]) -> None:
    if offsets[-1] > _MOST_NODES:
        raise LimitError(f"one set holds at most {_MOST_NODES:,} nodes; keep this data in several parts")


def _check_offsets(name: str, offsets: NDArray[np.int64], total: int, counted: str) -> None:
    if not len(offsets) or offsets[0] != 0:
        raise DataError(f"`{name}` must start with 0")
    if (at := first(offsets[1:] < offsets[:-1])) is not None:
        raise DataError(f"`{name}` must not fall, but {offsets[at]} is followed by {offsets[at + 1]}")
    if offsets[-1] != total:
        raise DataError(f"`{name}` ends with {offsets[-1]}, but there are {total} {counted}")
