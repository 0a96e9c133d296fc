"""The card of a node: its caption, and then its vertices in a line, each after those that it reads."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from recnet.views.drawing import marks
from recnet.views.drawing.nodes import Frame
from recnet_dsl import Network

FONT = 13
_PAD, _PORT, _MOST_PORTS = 9, 10, 12


def line_up(network: Network) -> list[str]:
    """Inputs, states and outputs, in an order in which edges without a link point forwards."""
    reads: dict[str, list[str]] = {name: [] for name in network.variables}
    for edge in network.edges:
        if not edge.shift.steps or edge.shift.over_nodes:
            reads[edge.target].append(edge.source)
    roles = ("input", "state", "output")
    order = TopologicalSorter(reads).static_order()
    return sorted(order, key=lambda name: roles.index(network.variables[name].role))


class Card:
    """The layout of a node's card, in the frame of `Layers` and measured from the card's centre.

    `ports` counts the arcs on the busier side of each vertex, and `arch` is the room for arcs over the line.
    """

    def __init__(self, frame: Frame, caption: complex, ports: Mapping[str, int], arch: float) -> None:
        self.names: Sequence[str] = list(ports)
        self.sizes, self.offsets = {}, {}
        caption = frame.size(caption)
        # Where vertices stand one over another, a page writes its numbers between them.
        x, between = _PAD + caption.real + _PAD, 30 if frame.sideways else 20
        for name, count in ports.items():
            size = frame.size(marks.vertex_size(name, FONT))
            size = complex(max(size.real, _PORT * min(count, _MOST_PORTS) + 12), size.imag)
            self.sizes[name], self.offsets[name] = size, x + size.real / 2
            x += size.real + between
        width = x - between + _PAD if ports else x
        height = max([caption.imag, *(size.imag + 2 * arch for size in self.sizes.values())]) + 14
        self.size = complex(width, height)
        self.offsets = {name: x - width / 2 for name, x in self.offsets.items()}
        self.caption = _PAD + caption.real / 2 - width / 2
