"""A canvas of SVG. A point is a complex number, whose imaginary part grows downwards."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from recnet.views.unfolded import printable
from recnet_dsl.network.shifts import Link, Shift

COLOURS = {
    "paper": "#ffffff",
    "ink": "#1c2430",
    "faint": "#5f6b7a",
    "line": "#c3cad4",
    "card": "#f5f7fa",
    "input": "#dcebfa",
    "state": "#ffffff",
    "hidden": "#ddd6f3",
    "output": "#fdebc4",
}
# Okabe and Ito's colours but for yellow, then three of Paul Tol's: both sets suit colour-blind readers.
TIES = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
    "#882255",
    "#999933",
    "#332288",
)
_DEFAULTS = COLOURS | {f"tie-{number}": colour for number, colour in enumerate(TIES)}
_SERIF = "'STIX Two Text', 'Times New Roman', 'Liberation Serif', serif"
_SANS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_MARGIN = 18
_ARROW = 7
_SCRIPT = 0.78


def element(tag: str, content: str = "", /, **attributes: object) -> str:
    """An SVG element around the markup `content`.

    In an attribute's name, `_` stands for `-`. An attribute that is `None` is left out.
    """
    spelled = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_number(v) if isinstance(v, float) else plain(str(v))}"'
        for name, v in attributes.items()
        if v is not None
    )
    return f"<{tag}{spelled}>{content}</{tag}>" if content else f"<{tag}{spelled}/>"


def group(kind: str, title: str, parts: Iterable[str], **data: object) -> str:
    """A group of the class `rn-KIND` with a tooltip, which a page can point at."""
    named = {f"data_{name}": value for name, value in data.items()}
    return element("g", element("title", plain(title)) + "".join(parts), class_=f"rn-{kind}", **named)


def plain(text: str) -> str:
    """A user's text as markup."""
    return escape(printable(text))


def paint(**colours: str) -> dict[str, str]:
    """Attributes that any viewer understands, overridden by variables that a page may set."""
    style = ";".join(f"{what}:var(--rn-{name},{_DEFAULTS[name]})" for what, name in colours.items())
    return {what: _DEFAULTS[name] for what, name in colours.items()} | {"style": style}


def text_width(text: str, size: float) -> float:
    """An estimate of the text's width in Helvetica, which errs on the wide side."""
    return size * sum(map(_advance, text))


def scripted_width(text: str, below: str, above: str, size: float) -> float:
    """The width of a name with smaller words at its foot and at its head."""
    scripts = max(text_width(below, size * _SCRIPT), text_width(above, size * _SCRIPT))
    return text_width(text, size) + scripts + bool(scripts)


def _advance(letter: str) -> float:
    if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in "fijlrtI.,:;!|'()[] /\\":
        return 0.33
    return 0.58 if letter.isascii() and not letter.isupper() else 0.74


def shift_markup(shift: Shift, size: float, every: str = "all nodes") -> tuple[str, float]:
    """The markup of a shift, each `q` with its position below and its power above, and its width.

    `every` stands for the range `nodes`.
    """
    if shift.over_nodes:
        return element("tspan", every, font_style="italic", font_size=size * 0.85), size * 3.9 * len(
            every
        ) / 9
    if shift.over_neighbors and len(shift.steps) == 1:
        return element("tspan", "neighbors", font_style="italic", font_size=size * 0.85), size * 4.4
    small, pieces, width, level, back = size * 0.72, [], 0.0, 0.0, 0.0
    for step, run in groupby(reversed(shift.steps)):
        times = len(list(run))
        below = step.position.name if isinstance(step.position, Link) else "" if step.only else step.position
        above = f"\N{MINUS SIGN}{times}" if step.to == "child" else times if times > 1 else ""
        word, font = (step.to, size * 0.85) if step.sideways else ("q", None)
        pieces.append(element("tspan", word, font_style="italic", font_size=font, dx=back, dy=-level))
        level, low, high = 0.0, small * 0.5 * len(str(below or "")), small * 0.53 * len(str(above))
        if below:
            level = size * 0.28
            pieces.append(element("tspan", plain(str(below)), font_size=small, dy=level))
        if above:
            pieces.append(element("tspan", str(above), font_size=small, dx=0.8 - low, dy=-size * 0.4 - level))
            level = -size * 0.4
        back = 2.0 + (max(low - high, 0) if above else 0)
        width += (size * 0.42 * len(word) if step.sideways else size * 0.5) + max(low, high) + 2
    return ("".join(pieces), width) if pieces else ("1", size * 0.5)


class Canvas:
    """A canvas whose methods return markup, and whose bounds grow to hold what is drawn."""

    def __init__(self) -> None:
        self.left = self.top = math.inf
        self.right = self.bottom = -math.inf

    def cover(self, centre: complex, size: complex = 0) -> None:
        low, high = centre - size / 2, centre + size / 2
        self.left, self.top = min(self.left, low.real), min(self.top, low.imag)
        self.right, self.bottom = max(self.right, high.real), max(self.bottom, high.imag)

    def text(
        self,
        at: complex,
        text: str,
        size: float = 13,
        colour: str = "ink",
        *,
        start: bool = False,
        bold: bool = False,
    ) -> str:
        """One line of text, with its middle at the point `at`, or with `start` its left end."""
        width = text_width(text, size) * (1.07 if bold else 1)
        self.cover(at + start * width / 2, complex(width, size))
        return element(
            "text",
            plain(text),
            x=at.real,
            y=at.imag + size * 0.35,
            font_size=size,
            font_weight="bold" if bold else None,
            text_anchor=None if start else "middle",
            **paint(fill=colour),
        )

    def scripted(self, centre: complex, text: str, below: str, above: str, size: float) -> str:
        """A name, with smaller words at its foot and at its head."""
        width, small = scripted_width(text, below, above, size), size * _SCRIPT
        left = centre - width / 2
        parts = [self.text(left, text, size, start=True)]
        for words, rise in ((below, -0.36), (above, 0.4)):
            if words:
                at = left + text_width(text, size) + 1 - 1j * rise * size
                parts.append(f"<g>{self.text(at, words, small, 'faint', start=True)}</g>")
        return "".join(parts)

    def shift(self, centre: complex, shift: Shift, size: float, colour: str, every: str = "all nodes") -> str:
        """A typeset shift, on a patch of paper."""
        markup, width = shift_markup(shift, size, every)
        patch = self.box(centre, complex(width + 2, size + 3), 4, **paint(fill="paper"), opacity="0.92")
        x, y = centre.real - width / 2, centre.imag + size * 0.25
        return patch + element(
            "text", markup, x=x, y=y, font_size=size, font_family=_SERIF, **paint(fill=colour)
        )

    def box(self, centre: complex, size: complex, radius: float, **look: object) -> str:
        self.cover(centre, size)
        corner = centre - size / 2
        return element(
            "rect", x=corner.real, y=corner.imag, width=size.real, height=size.imag, rx=radius, **look
        )

    def polygon(self, points: Sequence[complex], **look: object) -> str:
        for point in points:
            self.cover(point)
        return element("polygon", "", points=_points(points), **look)

    def curve(
        self,
        points: Sequence[complex],
        colour: str,
        *,
        arrow: bool = True,
        width: float = 1.6,
        dashes: str | None = None,
    ) -> str:
        """A cubic Bézier spline: its start, and three points for each piece. An arrow's tip is its end."""
        for start in range(0, len(points) - 1, 3):
            for share in 0, 0.5, 1:
                self.cover(bezier(points[start : start + 4], share))
        head, tip = "", points[-1]
        if arrow:
            behind = next((p for p in reversed(points) if abs(p - tip) > 1), tip - 1)
            back = (behind - tip) / abs(behind - tip) * _ARROW * min(1, 0.3 + width / 2.2)
            head = self.polygon(
                [tip, tip + back * (1 + 0.42j), tip + back * (1 - 0.42j)], **paint(fill=colour)
            )
            points = [
                *points[:-2],
                *(tip + back * 0.8 if abs(p - tip) < abs(back) else p for p in points[-2:]),
            ]
        path = f"M{_points(points[:1])}C{_points(points[1:])}"
        look = paint(stroke=colour)
        return (
            element("path", d=path, fill="none", stroke_width=width, stroke_dasharray=dashes, **look) + head
        )

    def finish(self, kind: str, title: str, parts: Sequence[str]) -> str:
        """The `<svg>` element, on opaque paper."""
        left, top = math.floor(self.left) - _MARGIN, math.floor(self.top) - _MARGIN
        width, height = math.ceil(self.right) + _MARGIN - left, math.ceil(self.bottom) + _MARGIN - top
        paper = element(
            "rect", class_="rn-paper", x=left, y=top, width=width, height=height, **paint(fill="paper")
        )
        picture = element(
            "svg",
            "\n".join(["", paper, *parts, ""]),
            xmlns="http://www.w3.org/2000/svg",
            class_=f"rn-picture rn-{kind}",
            role="group",
            aria_label=title,
            width=width,
            height=height,
            viewBox=f"{left} {top} {width} {height}",
            font_family=_SANS,
        )
        # Spaces in a label stay as typed.
        return picture.replace("<text ", '<text xml:space="preserve" ') + "\n"


def bezier(piece: Sequence[complex], share: float) -> complex:
    """The point at a `share` of one piece of a spline."""
    rest = 1 - share
    return rest**3 * piece[0] + 3 * rest * share * (rest * piece[1] + share * piece[2]) + share**3 * piece[3]


def line(start: complex, end: complex) -> list[complex]:
    """A straight spline."""
    return [start + (end - start) * third / 3 for third in range(4)]


def _points(points: Sequence[complex]) -> str:
    return " ".join(f"{_number(point.real)},{_number(point.imag)}" for point in points)


def _number(value: float) -> str:
    return f"{value:z.1f}".removesuffix(".0")
