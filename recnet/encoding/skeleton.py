"""A skeleton is one structure without its attributes. It follows shifts and gives structural facts."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, Self

from recnet.structures import Structures
from recnet.structures.pairs import SIDE
from recnet_dsl.declarations import Side, Signature
from recnet_dsl.network.shifts import Link, Shift, Step


class End(NamedTuple):
    """One end of a link, where a state per link has a value."""

    node: int
    entry: int
    """The link's index in `Structures.children`."""
    side: int
    """0 at the parent's end, and 1 at the child's. A loop has both at one node."""


class Slot(NamedTuple):
    """A position under a node: what the variable `k` of a reduction stands for.

    Under the range `nodes`, each node is the child of no parent. In a bag, a member has a place and no nodes.
    """

    parent: int | None
    position: int
    child: int | None = None
    entry: int | None = None
    """The link's index in `Structures.children`. An empty position has neither a child nor an entry."""
    side: int = 0
    """The end from which a reduction sees the link, as in `End`."""
    member: int | None = None
    """The code of a member of a bag."""

    @property
    def far(self) -> int | None:
        """The node at the other end."""
        return self.parent if self.side else self.child

    def end(self, *, far: bool = False) -> End | None:
        """The near end of the link, or the far one. An empty position has neither."""
        if self.parent is None or self.child is None or self.entry is None:
            return None
        side = self.side ^ far
        return End(self.child if side else self.parent, self.entry, side)


Slots = Mapping[Link, Slot]


class Skeleton:
    """Structure `index` of `structures`, with its nodes counted from 0. The node None is nil.

    Heights and depths are worked out again here, so that the interpreter checks those of `Structures`.
    No model reads them on a structure with cycles. There they serve drawings, and leave out the links that
    close a cycle in a depth-first search.
    """

    def __init__(
        self, structures: Structures, index: int, outdegree: int | None, *, paired: bool = False
    ) -> None:
        self.first = int(structures.offsets[index])
        self.nodes = range(int(structures.offsets[index + 1]) - self.first)
        self.entries = range(*structures.child_offsets[[self.first, self.first + len(self.nodes)]].tolist())
        """The structure's part of `Structures.children`."""
        self.given = self.nodes
        """The nodes that the range `nodes` runs over. In a pair, they are those of the source."""
        if paired and self.nodes:
            sides = structures.nodes.column(SIDE).take(slice(self.first, self.first + len(self.nodes)))
            self.given = range(sides.tolist().count("source"))
        self._outdegree, self._generated = outdegree, self.nodes[len(self.given) * paired :]
        self._below: list[dict[int, Slot]] = [{} for _ in self.nodes]
        self._above: list[list[Slot]] = [[] for _ in self.nodes]
        self._links: dict[int, Slot] = {}
        for node in self.nodes:
            start, stop = structures.child_offsets[self.first + node : self.first + node + 2].tolist()
            for position, entry in enumerate(range(start, stop), 1):
                if structures.children[entry] >= 0:
                    child = int(structures.children[entry]) - self.first
                    self._links[entry] = self._below[node][position] = Slot(node, position, child, entry)
                    self._above[child].append(self._links[entry])

    @classmethod
    def for_model(cls, signature: Signature, structures: Structures, index: int) -> Self:
        return cls(structures, index, signature.structures.outdegree, paired=signature.paired)

    def side(self, side: Side | None) -> range:
        """The nodes that have the variables of this side."""
        return self.given if side == "source" else self._generated if side else self.nodes

    def children(self, node: int | None) -> list[Slot]:
        """The links that leave `node`, by position."""
        return [] if node is None else list(self._below[node].values())

    def parents(self, node: int | None) -> list[Slot]:
        """The links that reach `node`. A parent that lists it twice gives two."""
        return [] if node is None else self._above[node]

    def neighbors(self, node: int | None) -> list[Slot]:
        """The links that leave `node`, and then those that reach it. A loop is among both."""
        return [*self.children(node), *self._from_below(node)]

    def ends(self, node: int) -> list[End]:
        """The ends of links that lie at `node`, in the order of `neighbors`."""
        return [end for slot in self.neighbors(node) if (end := slot.end())]

    def slot_at(self, end: End) -> Slot:
        """The link that has `end`, as it is seen from there."""
        return self._links[end.entry]._replace(side=end.side)

    def slots(self, link: Link, node: int | None) -> list[Slot]:
        """The positions that `link` runs over at `node`."""
        if link.range == "children":
            return self.children(node)
        if link.range == "parents":
            return self._from_below(node)
        if link.range == "neighbors":
            return self.neighbors(node)
        if link.range == "nodes":
            return [Slot(None, other + 1, other) for other in self.given]
        assert link.range == "positions", "the members of a bag are no part of the skeleton"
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
            elif step.sideways:
                node = self._earlier(node, whole=step.to == "previous")
            elif isinstance(step.position, Link) and step.position.range in ("parents", "neighbors"):
                node = slots[step.position].far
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
            case "degree":
                return len(self.neighbors(node))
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
        return _longest_paths(self._postorder, lambda node: [s.child for s in self._below[node].values()])

    @cached_property
    def depths(self) -> list[int]:
        """For each node, the longest path from a source."""
        return _longest_paths(self._postorder[::-1], lambda node: [s.parent for s in self._above[node]])

    @cached_property
    def _postorder(self) -> list[int]:
        """The nodes in the order in which a depth-first search from the sources leaves them."""
        order, seen = [], set()
        for root in sorted(range(len(self._below)), key=lambda node: bool(self._above[node])):
            stack = [(root, False)]
            while stack:
                node, expanded = stack.pop()
                if expanded:
                    order.append(node)
                elif node not in seen:
                    seen.add(node)
                    stack.append((node, True))
                    below = reversed(self._below[node].values())
                    stack += [(slot.child, False) for slot in below if slot.child is not None]
        return order

    def _earlier(self, node: int | None, *, whole: bool) -> int | None:
        """The elder sibling. With `whole`, the last node of the tree under that, or else the parent."""
        if node not in self._generated or not self.parents(node):
            return None
        link = self.parents(node)[0]
        found = self._slot(link.parent, link.position - 1).child
        if found is None:
            return link.parent if whole else None
        while whole and self.children(found):
            found = self.children(found)[-1].child
        return found

    def _from_below(self, node: int | None) -> list[Slot]:
        return [slot._replace(side=1) for slot in self.parents(node)]

    def _slot(self, node: int | None, position: int) -> Slot:
        empty = Slot(node, position)
        return empty if node is None else self._below[node].get(position, empty)


def position_of(step: Step, slots: Slots) -> int | None:
    """The position that `step` names once its link is given a slot. The step `q` names none."""
    return slots[step.position].position if isinstance(step.position, Link) else step.position


def _longest_paths(order: list[int], onward: Callable[[int], Iterable[int | None]]) -> list[int]:
    """For each node, the longest path that goes `onward` to ever earlier nodes of `order`."""
    lengths: dict[int | None, int] = {}
    for node in order:
        lengths[node] = max((lengths[other] + 1 for other in onward(node) if other in lengths), default=0)
    return [lengths[node] for node in range(len(order))]
