"""The data that every view of an encoding network shows."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from recnet.backend import Method
from recnet.encoding.skeleton import Skeleton, Slot
from recnet.encoding.unfold import EncodingNetwork, pairwise_edges, skeleton_of, unfold_skeleton
from recnet.structures import Structures
from recnet.views.parts import RADIUS, Part, nearest, unfold_part
from recnet_dsl import Network, limits
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Open

DRAW_A_PART = "draw a part with --around NODE"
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
        return method_of(self.graph.network, self.structure, sizes)

    def unsized(self, alphabets: Mapping[str, int | None]) -> list[str]:
        """The hidden variables whose sizes `alphabets` leaves open. A clique counts two values for each."""
        hidden = {v.name: v.type for v in self.graph.network.variables.values() if v.hidden}
        return [
            name
            for name, t in hidden.items()
            if isinstance(t, Categorical) and isinstance(t.size, Open) and not alphabets[t.size.alphabet]
        ]

    def waves(self) -> list[list[int]]:
        """The nodes grouped by height, from the lowest."""
        height = self.skeleton.heights.__getitem__
        return [list(wave) for _, wave in groupby(sorted(self.skeleton.nodes, key=height), height)]

    def caption(self, node: int) -> str:
        """A node's number and label, on one short line."""
        label = printable(self.labels[node])
        if len(label) > _LONGEST_LABEL:
            cut = _LONGEST_LABEL - 3
            straddling = (n.start() for n in _NUMBER.finditer(label) if n.start() < cut < n.end())
            label = label[: next(straddling, cut)] + "..."
        return f"[{node}] {label}".rstrip()


def vertex_count(network: Network, structure: Structures) -> int:
    nodes = int(structure.offsets[-1])
    return sum(_copies(variable, nodes) for variable in network.variables.values())


def drawn_size(network: Network, nodes: int) -> int:
    """The vertices over so many nodes, and the arcs that join every pair of those: what a drawing limits."""
    pairs = pairwise_edges(network) * nodes * nodes
    return sum(_copies(variable, nodes) for variable in network.variables.values()) + pairs


def _copies(variable: Variable, nodes: int) -> int:
    return 1 if variable.per_structure else min(nodes, 1) if variable.at_supersource else nodes


def unfold_for_view(
    network: Network, structure: Structures, around: int | None = None, radius: int = RADIUS
) -> Unfolded:
    """Unfold `network` over `structure`. A result that would be too large to draw raises a `LimitError`.

    With `around`, only the nodes within `radius` links of that node are unfolded, or as many of them as may
    be drawn.
    """
    if len(structure) == 1 and around is None:
        what, size = "the encoding network", drawn_size(network, int(structure.offsets[-1]))
        if size > vertex_count(network, structure):
            what += ", with each edge through `nodes` counted as a vertex,"
        limits.check("drawing_vertices", size, what, hint=DRAW_A_PART)
    skeleton = skeleton_of(network, structure)
    labels = labels_of(structure, [v.attribute for v in network.variables.values() if v.role == "input"])
    if around is None:
        return Unfolded(unfold_skeleton(network, skeleton), skeleton, labels, structure)
    limits.check("drawing_vertices", len(network.variables), "the encoding network of one node")
    most = limits.drawing_vertices // max(len(network.variables), 1)
    while most > 1 and drawn_size(network, most) > limits.drawing_vertices:
        most = most * 9 // 10
    part = Part(skeleton, nearest(skeleton, around, radius, most))
    return Unfolded(unfold_part(network, skeleton, part), part, labels, structure)


def printable(text: str) -> str:
    """`text` with line breaks and other control characters written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def wrapped(text: str, length: int = 24) -> list[str]:
    """Lines that join to the whole of `text`, made printable. A very long text gets longer lines."""
    text = printable(text)
    length = max(length, math.isqrt(6 * len(text)))
    return textwrap.wrap(text, length, drop_whitespace=False)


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
