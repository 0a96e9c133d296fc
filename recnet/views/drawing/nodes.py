"""The picture of a structure, and what that of an encoding network shares with it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from recnet.encoding.skeleton import Skeleton, Slot
from recnet.views.drawing import marks
from recnet.views.drawing.layers import Layers, Pair
from recnet.views.drawing.svg import Canvas, bezier, group, line, paint, text_width
from recnet.views.parts import ends
from recnet.views.unfolded import wrapped

CUT_DASHES = "1.5 3"
_FONT, _LINE, _LOOP = 14, 17, 16
_BOLD = 1.2
"""How much wider a bold label may be. Without Helvetica, most systems take the broad DejaVu."""


class Frame:
    """The map from the frame of `Layers` to the canvas. A sequence runs from left to right, in time order."""

    def __init__(self, *, sideways: bool) -> None:
        self.sideways = sideways

    def point(self, at: complex) -> complex:
        return complex(-at.imag, -at.real) if self.sideways else at

    def points(self, points: Sequence[complex]) -> list[complex]:
        return list(map(self.point, points))

    def size(self, size: complex) -> complex:
        """Convert a size between the two frames, in either direction."""
        return complex(size.imag, size.real) if self.sideways else size


def links_of(skeleton: Skeleton, rows: Mapping[int, int]) -> list[Pair]:
    """The ends of each link that is no loop, the upper one first."""
    links = [ends(slot) for node in skeleton.nodes for slot in skeleton.children(node)]
    return [(a, b) if rows[a] <= rows[b] else (b, a) for a, b in links if a != b]


def rows_of(skeleton: Skeleton) -> dict[int, int]:
    """The row of each node. A node lies below all its parents, and a source just above its highest child.

    A structure with a cycle has no such order, and is laid out by distance.
    """
    parents = {node: [ends(slot)[0] for slot in skeleton.parents(node)] for node in skeleton.nodes}
    rows: dict[int, int] = {}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError:
        return _rows_by_distance(skeleton)
    for node in order:
        rows[node] = max((rows[parent] + 1 for parent in parents[node]), default=0)
    for node in skeleton.sources:
        rows[node] = min((rows[ends(slot)[1]] - 1 for slot in skeleton.children(node)), default=0)
    return rows


def _rows_by_distance(skeleton: Skeleton) -> dict[int, int]:
    """The number of links, whichever way they point, from the first node of each connected piece."""
    rows: dict[int, int] = {}
    for root in (*skeleton.sources, *skeleton.nodes):
        reached = [] if root in rows else [root]
        rows.setdefault(root, 0)
        for node in reached:
            for other in (end for slot in skeleton.neighbors(node) for end in ends(slot)):
                if other not in rows:
                    rows[other] = rows[node] + 1
                    reached.append(other)
    return rows


def caption_size(node: int, label: str) -> complex:
    lines = wrapped(label)
    width = max(
        [text_width(str(node), 10 if label else 12), *(text_width(text, _FONT) * _BOLD for text in lines)]
    )
    return complex(width, _LINE * len(lines) + 11)


def caption(canvas: Canvas, centre: complex, node: int, label: str) -> list[str]:
    """A node's label, over its number."""
    if not label:
        return [canvas.text(centre, str(node), 12)]
    lines, top = wrapped(label), centre - 0.5j * caption_size(node, label).imag
    texts = [
        canvas.text(top + 1j * _LINE * (at + 0.5), text, _FONT, bold=True) for at, text in enumerate(lines)
    ]
    return [*texts, canvas.text(top + 1j * (_LINE * len(lines) + 6), str(node), 10, "faint")]


def beyond(nodes: Sequence[object]) -> str:
    """A label for the nodes outside a part that a cut link leads to: one's number, or their count."""
    distinct = list(dict.fromkeys(nodes))
    return str(distinct[0]) if len(distinct) == 1 else f"{len(distinct):,} nodes"


def cut_key(canvas: Canvas, words: str = "cut: goes on to the node named") -> marks.Key:
    def mark(at: complex) -> str:
        return canvas.curve(line(at - 11, at + 11), "faint", arrow=False, dashes=CUT_DASHES)

    return marks.key(canvas, words, mark)


def draw(skeleton: Skeleton, labels: Sequence[str], cut: Sequence[Slot], *, sequence: bool) -> str:
    """The picture of a structure. Links point from parent to child, and carry their positions."""
    canvas, frame, rows = Canvas(), Frame(sideways=sequence), rows_of(skeleton)
    links = links_of(skeleton, rows)
    sizes = {node: caption_size(node, labels[node]) + 20 + 10j for node in skeleton.nodes}
    sizes = {node: frame.size(complex(max(s.real, 38), max(s.imag, 28))) for node, s in sizes.items()}
    loops = Counter(s.parent for node in skeleton.nodes for s in skeleton.children(node) if s.child == node)
    spacing = complex(
        max(44 if cut else 18, 28 + _LOOP * max(loops.values()) if loops else 0), 30 if sequence else 52
    )
    layers = Layers(sizes, rows, links, Counter(links), spacing)
    outside: dict[tuple[int, int], list[Slot]] = defaultdict(list)
    for slot in cut:
        parent, child = ends(slot)
        outside[(parent, 1) if parent in sizes else (child, -1)].append(slot)

    parts = []
    for node, centre in layers.centres.items():
        # The cut links of a node share one stub, which stands where the first of them would.
        below = sorted(
            skeleton.children(node) + outside.get((node, 1), [])[:1], key=lambda slot: slot.position
        )
        for place, slot in enumerate(below):
            across = (place + 0.5) / len(below) - 0.5
            start, child = (
                centre + complex(across * sizes[node].real * 0.6, sizes[node].imag / 2),
                ends(slot)[1],
            )
            if child not in sizes:
                parts.append(
                    _stub(canvas, frame, start, start + complex(across * 60, 22), outside[node, 1], 1)
                )
                continue
            if child == node:
                loops[node] -= 1
                points = _loop(centre + sizes[node].real / 2, loops[node])
            else:
                # A link that closes a cycle leaves by the top, and off the middle, where others arrive.
                if rows[child] <= rows[node]:
                    start = centre + complex((0.22 + across / 5) * sizes[node].real, -sizes[node].imag / 2)
                end = layers.centres[child] - 0.5j * sizes[child].imag
                if rows[child] < rows[node]:
                    end += complex(0.38 * sizes[child].real, sizes[child].imag)
                route = layers.route(node, start, child, end)
                points = line(route[0], route[-1]) if len(route) == 10 else route
            drawn = [canvas.curve(frame.points(points), "faint", width=1.2)]
            if not sequence:
                at = bezier(
                    points if len(points) == 4 else points[3:7],
                    0.45 + across * 0.6 * (rows[child] == rows[node] and child != node),
                )
                drawn += [
                    canvas.box(at, 13 + 13j, 6.5, **paint(fill="paper")),
                    canvas.text(at, str(slot.position), 10, "faint"),
                ]
            title = f"node {child} is child {slot.position} of node {node}"
            parts.append(group("link", title, drawn, parent=node, child=child, position=slot.position))
        if above := outside.get((node, -1)):
            start = centre - 0.5j * sizes[node].imag
            parts.append(
                _stub(canvas, frame, start, start - 22j + 20 * bool(skeleton.parents(node)), above, 0)
            )
    for node in skeleton.nodes:
        centre, look = frame.point(layers.centres[node]), paint(fill="card", stroke="ink")
        box = canvas.box(centre, frame.size(sizes[node]), 12, class_="rn-shape", stroke_width=1.1, **look)
        drawn = [box, *caption(canvas, centre, node, labels[node])]
        parts.append(
            group("node", f"[{node}] {labels[node]}", drawn, node=node, x=centre.real, y=centre.imag)
        )
    if cut or not sizes:
        parts.append(
            marks.legend(canvas, [cut_key(canvas) if cut else marks.note(canvas, "The structure is empty.")])
        )
    return canvas.finish("structure", "The structure", parts)


def _loop(side: complex, inner: int) -> list[complex]:
    """A link from a node to itself, at the middle of its right `side`, around so many `inner` ones."""
    reach = (22 + _LOOP * inner) / 0.75
    return [side - 6j, side + complex(reach, -22), side + complex(reach, 22), side + 6j]


def _stub(canvas: Canvas, frame: Frame, start: complex, end: complex, slots: Sequence[Slot], far: int) -> str:
    name = beyond([ends(slot)[far] for slot in slots])
    past = (end - start) / abs(end - start) * (4 + (text_width(name, 10) / 2 if frame.sideways else 4))
    drawn = [
        canvas.curve(frame.points(line(start, end)), "faint", arrow=False, dashes=CUT_DASHES),
        canvas.text(frame.point(end + past), name, 10, "faint"),
    ]
    return group("cut", f"goes on to {name}", drawn, links=len(slots))
