"""Algorithm 1 of Frasconi, Gori and Sperduti (1998): a recursive network unfolded over one structure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from itertools import product
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from recnet.encoding.binding import check_class
from recnet.encoding.skeleton import Skeleton, Slots, position_of
from recnet.errors import DataError, RecnetError
from recnet.structures import Structures
from recnet_dsl._host.display import Displayed
from recnet_dsl.limits import limits
from recnet_dsl.network.network import Edge, Network
from recnet_dsl.network.shifts import Link, Shift, Step

if TYPE_CHECKING:
    import networkx as nx

FRONTIER: Final = "frontier"
STRUCTURE: Final = "structure"
Place = int | Literal["frontier", "structure"]
Vertex = tuple[str, Place]
_BYTES_PER_ARC = 200


class Arc(NamedTuple):
    """An edge of the encoding network. All copies of one `edge` of the recursive network are tied."""

    source: Vertex
    target: Vertex
    shift: Shift
    """The shift of `edge`, with each link of a reduction replaced by its position."""
    edge: Edge


def unfold(network: Network, structure: Structures) -> EncodingNetwork:
    """The encoding network of `network` over `structure`, which holds one structure: `data[i]`."""
    skeleton = skeleton_of(network, structure)
    pairs = pairwise_edges(network) * len(skeleton.nodes) ** 2
    limits.check("memory", _BYTES_PER_ARC * pairs, "an edge through `nodes` for each pair of nodes")
    return replace(unfold_skeleton(network, skeleton), _structure=structure)


def pairwise_edges(network: Network) -> int:
    """The number of edges that have a copy for each pair of nodes."""
    return sum(e.shift.over_nodes and not network.variables[e.target].by_structure for e in network.edges)


def unfold_skeleton(network: Network, skeleton: Skeleton) -> EncodingNetwork:
    """Run Algorithm 1."""
    nodes: dict[str, Iterable[int | None]] = {
        name: [None] if v.per_structure else skeleton.sources if v.at_supersource else skeleton.nodes
        for name, v in network.variables.items()
    }

    def vertex(name: str, node: int | None) -> Vertex:
        if network.variables[name].per_structure:
            return name, STRUCTURE
        return name, FRONTIER if node is None else node

    vertices = [vertex(name, node) for name in nodes for node in nodes[name]]
    arcs = []
    for edge in network.edges:
        links = list(dict.fromkeys(s.position for s in edge.shift.steps if isinstance(s.position, Link)))
        for node in nodes[edge.target]:
            # An edge outside all reductions has one choice, the empty one.
            for choice in product(*[skeleton.slots(link, node) for link in links]):
                slots = dict(zip(links, choice, strict=True))
                reached, _ = skeleton.follow(edge.shift, node, slots)
                source, target = vertex(edge.source, reached), vertex(edge.target, node)
                arcs.append(Arc(source, target, _concrete(edge.shift, slots, network), edge))
    vertices += dict.fromkeys(arc.source for arc in arcs if arc.source[1] == FRONTIER)
    return EncodingNetwork(network, tuple(vertices), tuple(arcs))


@dataclass(frozen=True, eq=False)
class EncodingNetwork(Displayed):
    """A vertex `(variable, node)` for each variable and node, and `(variable, "frontier")` if it is read.

    A variable per structure has the one vertex `(variable, "structure")`.
    """

    network: Network
    vertices: tuple[Vertex, ...]
    arcs: tuple[Arc, ...]
    _structure: Structures | None = field(default=None, kw_only=True)
    """The data in which a picture finds its labels."""

    def __repr__(self) -> str:
        name = self.network.signature.name
        return f"<EncodingNetwork of {name}: {len(self.vertices)} vertices, {len(self.arcs)} edges>"

    def order(self) -> list[Vertex]:
        """The vertices, each after all that it reads."""
        sorter: TopologicalSorter[Vertex] = TopologicalSorter(dict.fromkeys(self.vertices, ()))
        for arc in self.arcs:
            sorter.add(arc.target, arc.source)
        return list(sorter.static_order())

    def to_networkx(self) -> nx.MultiDiGraph[Vertex]:
        """A new graph. Each vertex has its variable's `role`, and each edge its `shift` as text."""
        import networkx as nx

        graph: nx.MultiDiGraph[Vertex] = nx.MultiDiGraph()
        for vertex in self.vertices:
            graph.add_node(vertex, role=self.network.variables[vertex[0]].role)
        for arc in self.arcs:
            graph.add_edge(arc.source, arc.target, shift=str(arc.shift))
        return graph

    def independent(
        self,
        a: Vertex | Iterable[Vertex],
        b: Vertex | Iterable[Vertex],
        given: Vertex | Iterable[Vertex] = (),
    ) -> bool:
        """Whether `given` d-separates `a` from `b`. Each is a vertex `(variable, node)`, or several.

        No path leads through a frontier vertex, since each edge from it is a draw of its own.
        """
        import networkx as nx

        graph: nx.DiGraph[Vertex] = nx.DiGraph()
        graph.add_nodes_from(vertex for vertex in self.vertices if vertex[1] != FRONTIER)
        graph.add_edges_from((arc.source, arc.target) for arc in self.arcs if arc.source[1] != FRONTIER)
        first, second, known = (_random_variables(vertices, graph) for vertices in (a, b, given))
        first, second = first - known, second - known
        return first.isdisjoint(second) and bool(nx.is_d_separator(graph, first, second, known))


def skeleton_of(network: Network, structure: Structures) -> Skeleton:
    """The skeleton of `structure`, which must hold one structure of the network's class."""
    if not isinstance(network, Network):
        raise RecnetError(
            f"expected a recursive network, not a {type(network).__name__}: "
            "pass `model.network` or the result of `recnet_dsl.parse`"
        )
    if not isinstance(structure, Structures):
        raise DataError(f"expected `Structures`, not a {type(structure).__name__}")
    if len(structure) != 1:
        raise DataError(
            f"a network unfolds over one structure, but the data has {len(structure)}: pass `data[i]`"
        )
    signature = network.signature
    check_class(signature.structures, signature.needs_supersource, structure)
    return Skeleton(structure, 0, signature.structures.outdegree)


def _concrete(shift: Shift, slots: Slots, network: Network) -> Shift:
    if not slots or shift.over_nodes:
        return shift
    only = network.signature.structures.outdegree == 1
    return Shift(tuple(Step(step.to, position_of(step, slots), only) for step in shift.steps))


def _random_variables(vertices: object, graph: nx.DiGraph[Vertex]) -> set[Vertex]:
    single = isinstance(vertices, tuple) and len(vertices) == 2 and isinstance(vertices[0], str)
    if single or isinstance(vertices, str) or not isinstance(vertices, Iterable):
        vertices = [vertices]
    found = set()
    for vertex in vertices:
        if isinstance(vertex, tuple) and vertex[1:] == (FRONTIER,):
            raise RecnetError(f"{vertex!r} is a frontier vertex, which is no random variable")
        if not isinstance(vertex, tuple) or vertex not in graph:
            raise RecnetError(f"{vertex!r} is no vertex `(variable, node)` of this encoding network")
        found.add(vertex)
    return found
