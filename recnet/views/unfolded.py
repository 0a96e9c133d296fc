"""What every view of an encoding network shows."""

from dataclasses import dataclass
from typing import Any

from recnet.backend import Method
from recnet.encoding.skeleton import Skeleton
from recnet.encoding.unfold import EncodingNetwork, skeleton_of, unfold_skeleton
from recnet.structures import Structures
from recnet_dsl import Network, limits
from recnet_dsl.types import Categorical, Open

_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Unfolded:
    """An encoding network, with the structure under it."""

    graph: EncodingNetwork
    skeleton: Skeleton
    labels: list[str]
    """By node, as the data spells them. A node may have none."""
    structure: Structures
    data_set: Structures | None = None
    """The structures that it is one of, where their sharing is to be shown too."""

    def method(self) -> Method | None:
        """How the compiled model sums out its hidden variables here, if it has any."""
        if not any(variable.hidden for variable in self.graph.network.variables.values()):
            return None
        from recnet.compiler.methods import method_of

        return method_of(self.graph.network, self.structure)

    def unsized(self) -> list[str]:
        """The hidden variables whose sizes only data can fix. A clique counts two values for each."""
        hidden = [variable for variable in self.graph.network.variables.values() if variable.hidden]
        return [v.name for v in hidden if isinstance(v.type, Categorical) and isinstance(v.type.size, Open)]

    def waves(self) -> list[list[int]]:
        """The nodes of each height."""
        waves: list[list[int]] = [[] for _ in range(max(self.skeleton.heights, default=-1) + 1)]
        for node, height in enumerate(self.skeleton.heights):
            waves[height].append(node)
        return waves

    def caption(self, node: int) -> str:
        """A node's number and label, on one short line."""
        label = printable(self.labels[node])
        if len(label) > _LONGEST_LABEL:
            label = label[: _LONGEST_LABEL - 3] + "..."
        return f"[{node}] {label}".rstrip()


def vertex_count(network: Network, structure: Structures) -> int:
    nodes = int(structure.offsets[-1])
    return sum(min(nodes, 1) if v.at_supersource else nodes for v in network.variables.values())


def unfold_for_view(network: Network, structure: Structures) -> Unfolded:
    """Unfold, unless the result would be too large to draw."""
    if len(structure) == 1:
        vertices = vertex_count(network, structure)
        limits.check("drawing_vertices", vertices, "the encoding network", hint="draw a part with --top")
    skeleton = skeleton_of(network, structure)
    return Unfolded(unfold_skeleton(network, skeleton), skeleton, _labels(network, structure), structure)


def printable(text: str) -> str:
    """`text` with line breaks and other control characters written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _labels(network: Network, structure: Structures) -> list[str]:
    """The attributes that the model's inputs read; where the structure has none of them, all that it has."""
    columns = structure.to_records()[0].get("nodes", {})
    inputs = [variable.attribute for variable in network.variables.values() if variable.role == "input"]
    shown = [columns[name] for name in dict.fromkeys(inputs) if name in columns] or list(columns.values())
    nodes = range(int(structure.offsets[-1]))
    return [" ".join(_spelled(rows[node]) for rows in shown if rows[node] is not None) for node in nodes]


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_spelled, value))})"
    return f"{value:.3g}" if isinstance(value, float) and not value.is_integer() else str(value)
