"""The card of a node: its caption, and then its vertices in a line, each after those that it reads."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from recnet.encoding.unfold import Vertex
from recnet.views.drawing.nodes import Frame
from recnet.views.unfolded import computed_in_order
from recnet_dsl import Network

FONT = 13
_PAD, _PORT, _MOST_PORTS = 9, 10, 12


def line_up(network: Network) -> list[str]:
    """Inputs, states and outputs, in an order in which edges without a link point forwards."""
    if network.starts:
        # Those of a cycle with rounds cannot all do so.
        return computed_in_order(network)
    reads: dict[str, list[str]] = {name: [] for name in network.variables}
    for edge in network.edges:
        if not edge.shift.steps or edge.shift.over_nodes:
            reads[edge.target].append(edge.source)
    roles = ("input", "state", "output")
    order = TopologicalSorter(reads).static_order()
    return sorted(order, key=lambda name: roles.index(network.variables[name].role))


class Card:
    """The layout of a node's card, in the frame of `Layers` and measured from the card's centre.

    `vertices` gives the least size of each vertex and the number of arcs on its busier side. `arch` is the
    room for arcs over the line.
    """

    def __init__(
        self, frame: Frame, caption: complex, vertices: Mapping[Vertex, tuple[complex, int]], arch: float
    ) -> None:
        self.places = {vertex: place for place, vertex in enumerate(vertices)}
        self.sizes, self.offsets = {}, {}
        caption = frame.size(caption)
        # Where vertices stand one over another, a page writes its numbers between them.
        x, between = _PAD + caption.real + _PAD, 30 if frame.sideways else 20
        for vertex, (least, count) in vertices.items():
            size = frame.size(least)
            size = complex(max(size.real, _PORT * min(count, _MOST_PORTS) + 12), size.imag)
            self.sizes[vertex], self.offsets[vertex] = size, x + size.real / 2
            x += size.real + between
        width = x - between + _PAD if vertices else x
        height = max([caption.imag, *(size.imag + 2 * arch for size in self.sizes.values())]) + 14
        self.size = complex(width, height)
        self.offsets = {vertex: x - width / 2 for vertex, x in self.offsets.items()}
        self.caption = _PAD + caption.real / 2 - width / 2
