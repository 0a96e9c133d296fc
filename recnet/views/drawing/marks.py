"""How variables and tied edges look, and the legend that says so."""

from collections.abc import Callable, Sequence
from functools import partial

from recnet.views.drawing.svg import (
    TIES,
    Canvas,
    group,
    line,
    paint,
    scripted_width,
    shift_markup,
    text_width,
)
from recnet.views.spelling import edge_text, every_node
from recnet_dsl import Network
from recnet_dsl.declarations import Variable
from recnet_dsl.network.network import Edge

_DASHES = (None, "7 3", "7 3 2 3", "12 3")
_KINDS = ("input", "state", "hidden", "output")
_KEY_ROW = 24
_SMALL = 11.5

Key = tuple[float, Callable[[complex], str]]
"""An entry of a legend: its width, and a function that draws it from its left end."""


def kind_of(variable: Variable) -> str:
    return "hidden" if variable.hidden and variable.role == "state" else variable.role


def vertex_size(name: str, font: float, scripts: tuple[str, str] = ("", "")) -> complex:
    return complex(
        max(scripted_width(name, *scripts, font) + font * 1.5, font * 3.2),
        font * (2.7 if scripts[0] else 2.1),
    )


def shape(canvas: Canvas, kind: str, centre: complex, size: complex, *, hidden: bool = False) -> str:
    """A variable's outline: a box for an input, round for a state, a hexagon for an output; double
    if hidden.
    """
    hidden = hidden or kind == "hidden"
    look = paint(fill="hidden" if hidden else kind, stroke="ink")

    def outline(size: complex, **more: object) -> str:
        if kind != "output":
            return canvas.box(centre, size, 1.5 if kind == "input" else size.imag / 2, **look, **more)
        half, corner = size.real / 2, complex(size.real / 2 - size.imag * 0.3, size.imag / 2)
        right = [corner.conjugate(), half, corner]
        return canvas.polygon([centre + side * point for side in (1, -1) for point in right], **look, **more)

    inner = outline(size - 5 - 5j, stroke_width=0.7) if hidden else ""
    return outline(size, class_="rn-shape", stroke_width=1.1) + inner


def vertex(
    canvas: Canvas,
    variable: Variable,
    centre: complex,
    size: complex,
    font: float,
    scripts: tuple[str, str] = ("", ""),
) -> list[str]:
    outline = shape(canvas, kind_of(variable), centre, size, hidden=variable.hidden)
    if any(scripts):
        return [outline, canvas.scripted(centre, variable.name, *scripts, font)]
    return [outline, canvas.text(centre, variable.name, font)]


def frontier(canvas: Canvas, centre: complex) -> str:
    return canvas.box(centre, 6 + 6j, 0, class_="rn-shape", **paint(fill="ink"))


def ring(canvas: Canvas, centre: complex, colour: str = "ink") -> str:
    """The ring at which an edge that spans the structure breaks off, to go on at the others."""
    return canvas.box(centre, 7 + 7j, 3.5, stroke_width=1.4, **paint(fill="paper", stroke=colour))


def ties(network: Network) -> list[tuple[str, str | None]]:
    """Each edge's colour and dashes. Shifts get the clearest colours, and dashes extend the palette."""
    order = sorted(range(len(network.edges)), key=lambda number: not network.edges[number].shift.steps)
    places = {number: divmod(place, len(TIES)) for place, number in enumerate(order)}
    return [(f"tie-{places[n][1]}", _DASHES[places[n][0] % len(_DASHES)]) for n in range(len(order))]


def key(canvas: Canvas, words: str, mark: Callable[[complex], str]) -> Key:
    def draw(at: complex) -> str:
        return mark(at + 12) + canvas.text(at + 30, words, _SMALL, "faint", start=True)

    return 30 + text_width(words, _SMALL), draw


def shape_keys(canvas: Canvas, network: Network) -> list[Key]:
    present = set(map(kind_of, network.variables.values()))
    return [
        key(canvas, "hidden state" if kind == "hidden" else kind, partial(shape, canvas, kind, size=24 + 15j))
        for kind in _KINDS
        if kind in present
    ]


def edge_keys(canvas: Canvas, network: Network) -> list[Key]:
    """A legend entry for each edge: `source → target` in its colour, with its shift."""
    looks, every = ties(network), every_node(network)
    keys: list[Key] = []
    for number, edge in sorted(enumerate(network.edges), key=lambda pair: not pair[1].shift.steps):
        shift = 1.15 * shift_markup(edge.shift, 14, every)[1] + 5 if edge.shift.steps else 0
        source, target = (text_width(name, _SMALL) for name in (edge.source, _target(edge)))

        def draw(at: complex, number: int = number, shift: float = shift, source: float = source) -> str:
            edge, (colour, dashes), start = network.edges[number], looks[number], at + shift + source + 3
            parts = [
                canvas.shift(at + shift / 2 - 2, edge.shift, 14, "ink", every) if shift else "",
                canvas.text(at + shift, edge.source, _SMALL, start=True),
                canvas.curve(line(start, start + 24), colour, width=2.2, dashes=dashes),
                canvas.text(start + 28, _target(edge), _SMALL, start=True),
            ]
            return group("key", edge_text(edge), parts, edge=number)

        keys.append((shift + source + 31 + target, draw))
    return keys


def _target(edge: Edge) -> str:
    return f"start of {edge.target}" if edge.start else edge.target


def note(canvas: Canvas, words: str) -> Key:
    return text_width(words, _SMALL), lambda at: canvas.text(at, words, _SMALL, "faint", start=True)


def legend(canvas: Canvas, *paragraphs: Sequence[Key]) -> str:
    """The legend, placed under all that has been drawn and wrapped to its width."""
    if canvas.left > canvas.right:
        canvas.cover(0)
    left, room, y, parts = canvas.left, min(max(canvas.right - canvas.left, 300), 1100), canvas.bottom + 6, []
    for keys in paragraphs:
        x = room
        for width, draw in keys:
            if x + width > room:
                x, y = 0, y + _KEY_ROW
            parts.append(f"<g>{draw(complex(left + x, y))}</g>")
            x += width + 20
    return f'<g class="rn-legend">{"".join(parts)}</g>'
