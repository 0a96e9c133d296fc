"""The data that every view of an encoding network shows."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from recnet.backend import Method
from recnet.encoding.reads import on_links
from recnet.encoding.skeleton import Skeleton, Slot
from recnet.encoding.targets import Targets
from recnet.encoding.unfold import (
    EncodingNetwork,
    InRound,
    Vertex,
    copies,
    node_of,
    skeleton_of,
    unfold_skeleton,
)
from recnet.structures import Structures
from recnet.views.copies import Copies
from recnet.views.parts import RADIUS, Part, nearest, unfold_part
from recnet_dsl import Network, limits
from recnet_dsl.declarations import StructureClass, Variable
from recnet_dsl.types import Categorical, Open

DRAW_A_PART = "draw a part with --around NODE"
MOST_ROUNDS = 8
"""With more rounds than this, all share their vertices."""
_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?([eE][-+]?\d+)?")
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Unfolded:
    """An encoding network, with the structure under it."""

    graph: EncodingNetwork
    skeleton: Skeleton
    """The skeleton of the nodes that are shown. They keep their numbers in `structure`."""
    labels: list[str]
    """The label of each node, as the data spells it. A label may be empty."""
    structure: Structures
    """The whole structure, even where only a part is shown."""
    data_set: Structures | None = None
    """The data set that `structure` is from, if its sharing is to be shown too."""
    folded: bool = False
    """Whether the rounds share their vertices even where their number is known."""

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.skeleton)

    @property
    def is_pair(self) -> bool:
        return takes_pairs(self.graph.network)

    @property
    def kind(self) -> str | None:
        """The class of the nodes that are `given`."""
        given = given_class(self.graph.network)
        return given.kind if given else None

    @property
    def over_graphs(self) -> bool:
        return self.kind == "graphs"

    @cached_property
    def turns(self) -> dict[int, int]:
        """The nodes of a generator's whole target in the order of generation, each with its place, from 1."""
        if self.graph.network.signature.generator is None:
            return {}
        order = Targets(self.structure, paired=self.is_pair).order.tolist()
        return {node: turn for turn, node in enumerate(order, 1)}

    @cached_property
    def given(self) -> list[int]:
        """The nodes shown that the model does not generate."""
        return [node for node in self.skeleton.nodes if node not in self.turns]

    @cached_property
    def generated(self) -> list[int]:
        """The other nodes shown, in the order of generation."""
        return sorted(self.turns.keys() & self.skeleton.nodes, key=self.turns.__getitem__)

    @cached_property
    def heights(self) -> Sequence[int]:
        """The height of each node. On graphs no node waits for another, so all have the height 0."""
        return [0] * len(self.labels) if self.over_graphs else self.skeleton.heights

    def rounds(self, name: str) -> int:
        """The number of rounds for which the variable `name` has vertices of their own."""
        return 0 if self.folded else copies(self.graph.network, name) - 1

    def by_node(self) -> dict[int | str, list[Vertex]]:
        """The vertices of each node and of the structure, each cycle's in the order of its rounds."""
        network = self.graph.network
        order = {name: at for at, name in enumerate(computed_in_order(network))}

        def turn(vertex: Vertex) -> tuple[int, float, bool, int]:
            name, place = vertex
            cycle = network.rounds_of.get(name)
            round = place.round if isinstance(place, InRound) else math.inf
            is_plain = not network.variables[name].rounds
            return order[cycle.states[0] if cycle else name], round, is_plain, order[name]

        found: dict[int | str, list[Vertex]] = {}
        for vertex in sorted(self.graph.vertices, key=turn):
            found.setdefault(node_of(vertex[1]), []).append(vertex)
        return found

    @property
    def cut(self) -> list[Slot]:
        """The links with one end outside the part that is shown.

        An arc of `graph` may have such an end too.
        """
        return self.skeleton.cut if isinstance(self.skeleton, Part) else []

    def method(self, alphabets: Mapping[str, int | None] | None = None) -> Method | None:
        """How the compiled model sums out its hidden variables here, if it has any."""
        if not any(variable.hidden for variable in self.graph.network.variables.values()):
            return None
        from recnet.compiler.methods import method_of

        sizes = {name: size for name, size in (alphabets or {}).items() if size}
        return method_of(self.graph.network.on_data, self.structure, sizes)

    def unsized(self, alphabets: Mapping[str, int | None]) -> list[str]:
        """The hidden variables whose sizes `alphabets` leaves open. A clique counts two values for each."""
        hidden = {v.name: v.type for v in self.graph.network.variables.values() if v.hidden}
        return [
            name
            for name, t in hidden.items()
            if isinstance(t, Categorical) and isinstance(t.size, Open) and not alphabets[t.size.alphabet]
        ]

    def waves(self) -> list[list[int]]:
        """The nodes that are `given`, grouped by height, from the lowest."""
        height = self.heights.__getitem__
        return [list(wave) for _, wave in groupby(sorted(self.given, key=height), height)]

    def caption(self, node: int) -> str:
        """A node's number and label, on one short line."""
        return f"[{node}] {shortened(self.labels[node], _LONGEST_LABEL)}".rstrip()


def computed_in_order(network: Network) -> list[str]:
    """The inputs, the states in the order of their components, and the outputs."""
    inputs, outputs = (
        [v.name for v in network.variables.values() if v.role == r] for r in ("input", "output")
    )
    return [*inputs, *(name for component in network.components for name in component.states), *outputs]


def given_class(network: Network) -> StructureClass | None:
    """The class that the header names after `over`."""
    generator = network.signature.generator
    return generator.sources if generator else network.signature.structures


def takes_pairs(network: Network) -> bool:
    return bool(network.signature.generator and given_class(network))


class Size(NamedTuple):
    """The number of the nodes that are given, of the ends of their links, and of the generated nodes."""

    nodes: int
    ends: int
    generated: int = 0


def size_of(network: Network, structure: Structures) -> Size:
    count = int(structure.offsets[-1])
    if given_class(network) is None:
        return Size(0, 0, count)
    given = structure.sources if takes_pairs(network) else structure
    nodes = int(given.offsets[-1])
    return Size(nodes, 2 * int((given.children >= 0).sum()), count - nodes)


def vertex_count(network: Network, structure: Structures) -> int:
    """The number of vertices, if all rounds share theirs."""
    size = size_of(network, structure)
    return sum(_places(variable, size) for variable in network.variables.values())


def drawn_size(network: Network, size: Size, *, folded: bool = True) -> int:
    """What a drawing limits: the vertices on a structure of this size, and the arcs between all pairs."""
    variables = network.variables
    counts = {name: 1 if folded else copies(network, name) for name in variables}
    pooled = [e.target for e in network.edges if e.shift.over_nodes and not variables[e.target].by_structure]
    vertices = {name: counts[name] * _places(variable, size) for name, variable in variables.items()}
    return sum(vertices.values()) + size.nodes * sum(vertices[name] for name in pooled)


def _folds(network: Network, size: Size) -> bool:
    """Whether the rounds are too many, or the structure too large, for each round to have its vertices."""
    most = max((each.rounds for each in network.components if isinstance(each.rounds, int)), default=0)
    return most > MOST_ROUNDS or (
        most > 0 and drawn_size(network, size, folded=False) > limits.drawing_vertices
    )


def _places(variable: Variable, size: Size) -> int:
    if on_links(variable):
        return size.ends
    nodes = size.generated if variable.side == "target" else size.nodes
    return 1 if variable.per_structure else min(nodes, 1) if variable.at_supersource else nodes


def unfold_for_view(
    network: Network, structure: Structures, around: int | None = None, radius: int = RADIUS
) -> Unfolded:
    """Unfold `network` over `structure`. A result that would be too large to draw raises a `LimitError`.

    With `around`, only the nodes within `radius` links of that node are unfolded, or as many of them as may
    be drawn.
    """
    if len(structure) == 1 and around is None:
        what, size = "the encoding network", drawn_size(network, size_of(network, structure))
        if size > vertex_count(network, structure):
            what += ", with each edge through `nodes` counted as a vertex,"
        limits.check("drawing_vertices", size, what, hint=DRAW_A_PART)
    skeleton = skeleton_of(network, structure)
    labels = _labels(network, structure)
    if around is None:
        folded = _folds(network, size_of(network, structure))
        graph = unfold_skeleton(network, skeleton, folded=folded)
        return Unfolded(graph, skeleton, labels, structure, folded=folded)
    limits.check("drawing_vertices", len(network.variables), "the encoding network of one node")
    most = limits.drawing_vertices // max(len(network.variables), 1)
    near = nearest(skeleton, around, radius, most)
    made = skeleton.side("target") if network.signature.generator else ()
    ends = [0, *accumulate(len(skeleton.neighbors(node)) * (node not in made) for node in near)]
    generated = [0, *accumulate(node in made for node in near)]

    def size_with(count: int) -> Size:
        return Size(count - generated[count], ends[count], generated[count])

    while most > 1 and drawn_size(network, size_with(min(most, len(near)))) > limits.drawing_vertices:
        most = most * 9 // 10
    part = Part(skeleton, sorted(near[:most]))
    shown = size_with(len(part.nodes))
    if any(map(on_links, network.variables.values())):
        limits.check("drawing_vertices", drawn_size(network, shown), "the encoding network of one node")
    folded = _folds(network, shown)
    graph = unfold_part(network, skeleton, part, folded=folded)
    return Unfolded(graph, part, labels, structure, folded=folded)


def printable(text: str) -> str:
    """`text` with line breaks and other control characters written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, length: int) -> str:
    """`text` made printable, and cut to `length` letters, though never within a number."""
    if len(text := printable(text)) <= length:
        return text
    cut = length - 3
    straddling = (n.start() for n in _NUMBER.finditer(text) if n.start() < cut < n.end())
    return text[: next(straddling, cut)] + "..."


def wrapped(text: str, length: int = 24) -> list[str]:
    """Lines that join to the whole of `text`, made printable. A very long text gets longer lines."""
    text = printable(text)
    length = max(length, math.isqrt(6 * len(text)))
    return textwrap.wrap(text, length, drop_whitespace=False)


def _labels(network: Network, structure: Structures) -> list[str]:
    """The inputs of each node that is given, and the outputs of each that is generated."""
    variables = network.variables.values()
    inputs = [v.attribute for v in variables if v.role == "input"]
    outputs = [v.attribute for v in variables if v.role == "output" and not v.of_shape]
    if takes_pairs(network):
        return labels_of_pair(structure, inputs, outputs)
    return labels_of(structure, outputs if network.signature.generator else inputs)


def labels_of_pair(
    pair: Structures, inputs: Sequence[str | None] = (), outputs: Sequence[str | None] = ()
) -> list[str]:
    return labels_of(pair.sources, inputs) + labels_of(pair.targets, outputs)


def labels_of(structure: Structures, inputs: Sequence[str | None] = ()) -> list[str]:
    """Each node's label: its values of the attributes `inputs`, or of all if the structure has none
    of those.
    """
    columns = structure.to_records()[0].get("nodes", {})
    shown = [columns[name] for name in dict.fromkeys(inputs) if name in columns] or list(columns.values())
    nodes = range(int(structure.offsets[-1]))
    return [" ".join(_spelled(rows[node]) for rows in shown if rows[node] is not None) for node in nodes]


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_spelled, value))})"
    return f"{value:.3g}" if isinstance(value, float) and not value.is_integer() else str(value)
