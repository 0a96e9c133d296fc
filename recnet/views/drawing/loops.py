"""The loops of a state, as petals. Graphviz would nest them over each other's labels."""

import cmath
import math
from collections.abc import Sequence

from recnet.views.drawing.svg import bezier

_CLEAR = 20

Petal = tuple[list[complex], complex]
"""A spline, and the centre of its label."""


def room(widths: Sequence[float]) -> complex:
    """The room that loops with labels of these widths take up beside their state."""
    reach = _reach(len(widths))
    return complex(reach + max(widths), 2 * (reach + 26) * math.sin(_fan(len(widths))) + 17)


def petals(centre: complex, size: complex, widths: Sequence[float], others: Sequence[complex]) -> list[Petal]:
    """The loops of a state: on the right, where `room` was kept, or on the left if that is clearer of
    `others`.
    """
    near = [other for other in others if abs(other - centre) < size.real + abs(room(widths))]

    def clearance(fan: list[Petal]) -> float:
        own = [at for points, label in fan for at in (label, *(bezier(points, s) for s in (0.25, 0.5, 0.75)))]
        return min([_CLEAR, *(abs(point - other) for point in own for other in near)])

    return max((_petals(centre, size, widths, side) for side in (1, -1)), key=clearance)


def _petals(centre: complex, size: complex, widths: Sequence[float], side: int) -> list[Petal]:
    count, radius = len(widths), size.imag / 2
    apart = 2 * _fan(count) / (count - 1) if count > 1 else 1
    turn, far = cmath.rect(1, min(apart * 0.3, 0.3)), radius + _reach(count) * 1.45
    outline = [radius * turn, far * turn**1.5, far / turn**1.5, radius / turn]

    def placed(point: complex) -> complex:
        return centre + complex(side * (point.real + size.real / 2 - radius), point.imag)

    ways = [cmath.rect(1, place * apart - _fan(count)) for place in range(count)]
    return [
        ([placed(way * p) for p in outline], placed(way * (radius + _reach(count) + 5) + 3 + width / 2))
        for way, width in zip(ways, widths, strict=True)
    ]


def _fan(count: int) -> float:
    """The angle from the middle of `count` loops to the outermost."""
    return min(0.4 * (count - 1), 0.95)


def _reach(count: int) -> float:
    return max(32, 11 * count - 10)
