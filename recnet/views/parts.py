"""The nodes around one node of a structure that is too large to show whole."""

from dataclasses import replace
from typing import cast

from recnet.encoding.skeleton import Skeleton, Slot
from recnet.encoding.unfold import FRONTIER, STRUCTURE, EncodingNetwork, node_of, unfold_skeleton
from recnet.errors import DataError
from recnet_dsl import Network
from recnet_dsl.declarations import Side
from recnet_dsl.network.network import Edge

RADIUS = 3


class Part(Skeleton):
    """Some nodes of `whole` and the links among them. Numbers, heights and depths are those of the whole."""

    def __init__(self, whole: Skeleton, nodes: list[int]) -> None:
        vars(self).update(vars(whole), nodes=nodes, heights=whole.heights, depths=whole.depths)
        self._inside = frozenset(nodes)
        self.sources = [node for node in nodes if not self.parents(node)]
        links = (slot for node in nodes for slot in whole.parents(node) + whole.children(node))
        self.cut = [slot for slot in links if not {slot.parent, slot.child} <= self._inside]

    def children(self, node: int | None) -> list[Slot]:
        return [slot for slot in super().children(node) if slot.child in self._inside]

    def parents(self, node: int | None) -> list[Slot]:
        return [slot for slot in super().parents(node) if slot.parent in self._inside]


class _Readers(Skeleton):
    """All of `whole`, with variables at `nodes` alone. The range `nodes` keeps to those too."""

    def __init__(self, whole: Skeleton, nodes: list[int]) -> None:
        self._whole, inside = whole, sorted(nodes)
        vars(self).update(vars(whole), nodes=inside, given=[node for node in inside if node in whole.given])
        self.sources = [node for node in inside if not whole.parents(node)]

    def side(self, side: Side | None) -> range:
        return cast("range", [node for node in self.nodes if node in self._whole.side(side)])


def ends(slot: Slot) -> tuple[int, int]:
    """The parent and the child of a link that exists."""
    assert slot.parent is not None and slot.child is not None
    return slot.parent, slot.child


def nearest(skeleton: Skeleton, centre: int, radius: int, most: int) -> list[int]:
    """The nodes within `radius` links of `centre`, up or down: at most `most` of them, nearest first.

    A negative `centre` counts from the last node. Any node of a target may read any of its source, so those
    come next.
    """
    count = len(skeleton.nodes)
    if not -count <= centre < count:
        known = f"its nodes are numbered from 0 to {count - 1}" if count else "it is empty"
        raise DataError(f"the structure has no node {centre}: {known}")
    source = () if centre % count in skeleton.given else skeleton.given
    return [*_widened(skeleton, [centre % count], radius), *source][:most]


def spans_structure(edge: Edge, network: Network) -> bool:
    """Whether `edge` follows no link, and yet leaves its node: through `nodes`, or from the structure."""
    source, target = network.variables[edge.source], network.variables[edge.target]
    return edge.shift.over_nodes or source.per_structure != target.per_structure


def unfold_part(network: Network, whole: Skeleton, part: Part, *, folded: bool) -> EncodingNetwork:
    """The vertices of the nodes of `part`, and each arc of the whole that has an end at one of them.

    The variables per structure are always there. An edge that spans the structure is copied only within
    the part.
    """

    def unfolded(nodes: list[int], *, spanning: bool) -> EncodingNetwork:
        edges = tuple(edge for edge in network.edges if spans_structure(edge, network) == spanning)
        return unfold_skeleton(replace(network, edges=edges), _Readers(whole, nodes), folded=folded)

    reach = max((len(edge.shift.steps) for edge in network.edges), default=0)
    # The node after one of the part may be any number of links away.
    is_far = any(step.sideways for edge in network.edges for step in edge.shift.steps)
    readers = list(whole.nodes) if is_far else _widened(whole, list(part.nodes), reach)
    near = unfolded(readers, spanning=False)
    own, inside = unfolded(list(part.nodes), spanning=True), {*part.nodes, STRUCTURE}
    arcs = [arc for arc in near.arcs if node_of(arc.source[1]) in inside or node_of(arc.target[1]) in inside]
    frontier = dict.fromkeys(arc.source for arc in arcs if arc.source[1] == FRONTIER)
    return EncodingNetwork(network, (*own.vertices, *frontier), (*arcs, *own.arcs))


def _widened(skeleton: Skeleton, nodes: list[int], radius: int) -> list[int]:
    """`nodes` and all within `radius` links of them, nearest first."""
    found, ring = dict.fromkeys(nodes), nodes
    while ring and radius > 0:
        links = (slot for node in ring for slot in skeleton.parents(node) + skeleton.children(node))
        ring = list(dict.fromkeys(end for slot in links for end in ends(slot) if end not in found))
        found |= dict.fromkeys(ring)
        radius -= 1
    return list(found)
