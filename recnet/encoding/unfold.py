"""Algorithm 1 of Frasconi, Gori and Sperduti (1998): a recursive network unfolded over one structure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from recnet.encoding.reads import on_links, reads_along
from recnet.encoding.sides import check_data
from recnet.encoding.skeleton import End, Skeleton
from recnet.errors import DataError, RecnetError
from recnet.structures import Structures
from recnet_dsl._host.display import Displayed
from recnet_dsl.declarations import Variable
from recnet_dsl.limits import limits
from recnet_dsl.network.network import Edge, Network
from recnet_dsl.network.shifts import Shift

if TYPE_CHECKING:
    import networkx as nx

FRONTIER: Final = "frontier"
STRUCTURE: Final = "structure"
_BYTES_PER_ARC = 200


class InRound(NamedTuple):
    """The place of a value as round `round` reads it. After the last round, a value has the plain `place`."""

    place: int | End | Literal["structure"]
    round: int


Place = int | End | InRound | Literal["frontier", "structure"]
Vertex = tuple[str, Place]


class Arc(NamedTuple):
    """An edge of the encoding network. All copies of one `edge` of the recursive network are tied."""

    source: Vertex
    target: Vertex
    shift: Shift
    """The shift of `edge`, with each link of a reduction replaced by its position."""
    edge: Edge
    feedback: bool = False
    """Whether it reads the round before, and all rounds share their vertices. Such arcs may form cycles."""

    @property
    def start(self) -> bool:
        """Whether it is a read of the `start` of its target."""
        return self.edge.start


def unfold(network: Network, structure: Structures) -> EncodingNetwork:
    """The encoding network of `network` over `structure`, which holds one structure: `data[i]`."""
    skeleton = skeleton_of(network, structure)
    pairs = pairwise_edges(network) * len(skeleton.nodes) ** 2
    limits.check("memory", _BYTES_PER_ARC * pairs, "an edge through `nodes` for each pair of nodes")
    repeated = sum(copies(network, edge.target) - 1 for edge in network.edges)
    if repeated:
        size = len(skeleton.nodes) + 2 * len(structure.children)
        limits.check("memory", _BYTES_PER_ARC * repeated * size, "the edges of every round")
    return replace(unfold_skeleton(network, skeleton), _structure=structure)


def pairwise_edges(network: Network) -> int:
    """The number of edges that have a copy for each pair of nodes."""
    pooled = (edge.target for edge in network.edges if edge.shift.over_nodes)
    return sum(copies(network, name) for name in pooled if not network.variables[name].by_structure)


def copies(network: Network, name: str) -> int:
    """How many vertices a variable has in one place: one before each of its rounds, and one after all."""
    cycle = network.rounds_of.get(name)
    return cycle.rounds + 1 if cycle and isinstance(cycle.rounds, int) else 1


def node_of(place: Place) -> int | Literal["frontier", "structure"]:
    """The node that a place belongs to, whatever its link and its round."""
    place = place.place if isinstance(place, InRound) else place
    return place.node if isinstance(place, End) else place


def unfold_skeleton(network: Network, skeleton: Skeleton, *, folded: bool = False) -> EncodingNetwork:
    """Run Algorithm 1. With `folded`, all rounds share their vertices, as they do under `until stable`."""
    variables, cycles = network.variables, network.rounds_of
    rounds = {name: 0 if folded else copies(network, name) - 1 for name in cycles}
    places = {name: _places(variable, skeleton) for name, variable in variables.items()}

    def vertex(name: str, place: int | End | None, round: int | None = None) -> Vertex:
        if place is None and not variables[name].per_structure:
            return name, FRONTIER
        own: int | End | Literal["structure"] = (
            STRUCTURE if place is None or variables[name].per_structure else place
        )
        return name, own if round is None or round == rounds.get(name, 0) else InRound(own, round)

    vertices = [
        vertex(name, place, round)
        for name in variables
        for round in range(rounds.get(name, 0) + 1)
        for place in places[name]
    ]
    arcs = []
    for edge in network.edges:
        inner = edge.source in cycles and cycles[edge.source] is cycles.get(edge.target)
        count = rounds.get(edge.target, 0)
        feedback = inner and not count and variables[edge.source].rounds is not None
        # An iterated state's next value reads the present round, and a plain state reads its own.
        later = int(count > 0 and variables[edge.target].rounds is not None)
        for place, read in reads_along(edge, network, skeleton, places[edge.target]):
            for round in [0] if edge.start else range(later, count + 1):
                source = vertex(edge.source, read.place, round - later if inner else None)
                target = vertex(edge.target, place, round)
                arcs.append(Arc(source, target, read.shift, edge, feedback))
    vertices += dict.fromkeys(arc.source for arc in arcs if arc.source[1] == FRONTIER)
    return EncodingNetwork(network, tuple(vertices), tuple(arcs))


def _places(variable: Variable, skeleton: Skeleton) -> Sequence[int | End | None]:
    if variable.per_structure:
        return [None]
    if on_links(variable):
        return [end for node in skeleton.side(variable.side) for end in skeleton.ends(node)]
    return skeleton.sources if variable.at_supersource else skeleton.side(variable.side)


@dataclass(frozen=True, eq=False)
class EncodingNetwork(Displayed):
    """A vertex `(variable, node)` for each variable and node, and `(variable, "frontier")` if it is read.

    A variable per structure has the one vertex `(variable, "structure")`, and a state per link has one for
    each `End`. The states of a cycle `for R rounds` have R more in each place, each `InRound`.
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
        """The vertices, each after all that it reads, except through `feedback`."""
        sorter: TopologicalSorter[Vertex] = TopologicalSorter(dict.fromkeys(self.vertices, ()))
        for arc in self.arcs:
            if not arc.feedback:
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
        if not nx.is_directed_acyclic_graph(graph):
            raise RecnetError(
                "this encoding network has a cycle, through a state `until stable`, and d-separation "
                "is defined only without cycles"
            )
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
    check_data(network.signature, structure)
    return Skeleton.for_model(network.signature, structure, 0)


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
