"""The picture of a junction tree."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

from recnet.views.cliques import Member, passes_messages
from recnet.views.drawing import marks, nodes
from recnet.views.drawing.layers import Layers, Pair
from recnet.views.drawing.svg import Canvas, group, line, paint, text_width
from recnet.views.unfolded import DRAW_A_PART, Unfolded
from recnet_dsl import limits

if TYPE_CHECKING:
    import networkx as nx

_FONT, _SMALL = 13, 11


def draw(unfolded: Unfolded, tree: nx.Graph[int]) -> str:
    """The cliques that hold a vertex of the nodes shown, hung from the one nearest the supersource."""
    canvas, signature = Canvas(), unfolded.graph.network.signature
    frame, inside = (
        nodes.Frame(sideways=signature.structures.kind == "sequences"),
        set(unfolded.skeleton.nodes),
    )
    members: dict[int, frozenset[Member]] = {clique: tree.nodes[clique]["members"] for clique in tree}
    members = {clique: held for clique, held in members.items() if any(m.node in inside for m in held)}
    limits.check("drawing_vertices", len(members), "the junction tree", hint=DRAW_A_PART)
    rows, links = _hang(tree, members, unfolded.skeleton.depths)
    shared = {link: members[link[0]] & members[link[1]] for link in links}
    sizes = {clique: frame.size(_size(held, _FONT) + 14 + 10j) for clique, held in members.items()}
    room = [frame.size(_size(held, _SMALL)).imag for held in shared.values()]
    layers = Layers(sizes, rows, links, {}, complex(30, max(room, default=0) + 44))

    parts, largest = [], max(map(len, members.values()), default=0)
    for (parent, child), held in shared.items():
        start = layers.centres[parent] + 0.5j * sizes[parent].imag
        end = layers.centres[child] - 0.5j * sizes[child].imag
        # A separator stands straight over its child, so that those of one parent keep apart.
        middle = end - 1j * (frame.size(_size(held, _SMALL)).imag / 2 + 13)
        top = 2 * middle - end + 13j
        drawn = [
            canvas.curve(
                frame.points(line(start, top) + line(top, end)[1:]), "faint", arrow=False, width=1.2
            ),
            _separator(canvas, frame.point(middle), _size(held, _SMALL)),
            *_words(canvas, frame.point(middle), held, _SMALL, "faint"),
        ]
        parts.append(
            group("separator", _names(held), drawn, parent=parent, child=child, members=_names(held))
        )
    for clique, held in members.items():
        at, size = frame.point(layers.centres[clique]), frame.size(sizes[clique])
        if any(other not in members for other in tree[clique]):
            corner = at + size / 2 - 4 - 4j
            stub = canvas.curve(
                line(corner, corner + 18 + 18j), "faint", arrow=False, dashes=nodes.CUT_DASHES
            )
            parts.append(group("cut", "the tree goes on", [stub]))
        drawn = [_clique(canvas, at, size), *_words(canvas, at, held, _FONT, "ink")]
        parts.append(
            group("clique", _names(held), drawn, clique=clique, members=_names(held), x=at.real, y=at.imag)
        )

    keys = [
        marks.key(canvas, "clique", partial(_clique, canvas, size=24 + 15j)),
        marks.key(canvas, "separator", partial(_separator, canvas, size=24 + 13j)),
        *[nodes.cut_key(canvas, "cut")] * (len(members) < len(tree)),
    ]
    shown = " shown" * (len(members) < len(tree))
    notes = [f"The largest clique{shown} has {largest} variable{'s' * (largest != 1)}."]
    if gate := min((m for held in members.values() for m in held if m.gate), default=None):
        notes.append(f"{gate} is a yes or no in the choice that the Switch of {gate._replace(gate=0)} makes.")
    if passes_messages(unfolded):
        notes.append("On this structure it serves to decode; sums go by messages.")
    if not members:
        keys, notes = [], ["There is no junction tree: its tables would have more than 2^50 entries."]
    parts.append(marks.legend(canvas, keys, [marks.note(canvas, words) for words in notes]))
    return canvas.finish("junction", f"The junction tree of {signature.name}", parts)


def _hang(
    tree: nx.Graph[int], members: dict[int, frozenset[Member]], depths: list[int]
) -> tuple[dict[int, int], list[Pair]]:
    """Each clique's row, and the links from the top down."""
    rows: dict[int, int] = {}
    links = []
    for root in sorted(members, key=lambda clique: sorted(depths[m.node] for m in members[clique])):
        queue = [root] * (root not in rows)
        rows.setdefault(root, 0)
        for parent in queue:
            below = [clique for clique in tree[parent] if clique in members and clique not in rows]
            for child in sorted(below, key=lambda clique: sorted(members[clique])):
                rows[child] = rows[parent] + 1
                links.append((parent, child))
                queue.append(child)
    return rows, links


def _names(members: Collection[Member]) -> str:
    return " ".join(map(str, sorted(members)))


def _lines(members: Collection[Member]) -> list[str]:
    names = list(map(str, sorted(members)))
    length = len(names) if len(names) < 4 else math.ceil(math.sqrt(len(names)))
    return ["  ".join(names[start : start + length]) for start in range(0, len(names), length)]


def _size(members: Collection[Member], font: float) -> complex:
    lines = _lines(members)
    return complex(max(text_width(text, font) for text in lines) + 8, (font + 4) * len(lines) + 4)


def _words(
    canvas: Canvas, centre: complex, members: Collection[Member], font: float, colour: str
) -> list[str]:
    lines = _lines(members)
    first = centre - 0.5j * (font + 4) * (len(lines) - 1)
    return [canvas.text(first + 1j * (font + 4) * at, text, font, colour) for at, text in enumerate(lines)]


def _clique(canvas: Canvas, centre: complex, size: complex) -> str:
    look = paint(fill="hidden", stroke="ink")
    return canvas.box(centre, size, min(size.imag / 2, 15), class_="rn-shape", stroke_width=1.1, **look)


def _separator(canvas: Canvas, centre: complex, size: complex) -> str:
    return canvas.box(centre, size, 0, **paint(fill="paper", stroke="line"))
