"""The coordinates about which the curvature says nothing, and what the objective says further away.

A coordinate is on a boundary if it can go all the way to its bound, or to infinity, at no cost, while going
the other way does cost. If neither way costs anything, the data does not identify it.
"""

import math
from dataclasses import dataclass

from recnet.uncertainty.differences import Function, Reading
from recnet.uncertainty.entries import Status

FAINT = 0.05
"""A coordinate with less information over its reach, and less slope, is examined here."""
NO_COST = 1e-4
"""A fall of the objective that is none. An estimate within 0.014 standard errors of its bound is on it."""
FELT = (1e-2, 1e-1)
"""The least and the most change of the objective that a step off a boundary aims at."""
FURTHER = (1.0, 1e4, 1e12)
"""A positive number goes so many times further, in turn, while nothing changes. Its unit may be wrong."""
BISECTIONS = 16
KINK_RATIO = 3.0


@dataclass(frozen=True, slots=True)
class Verdict:
    """Why one coordinate is held."""

    status: Status
    gain: float = 0.0
    """How much the objective was seen to rise when the coordinate moved."""
    at_bound: bool = True
    """Whether a coordinate on a boundary is at its own bound, and not at infinity."""
    inside: Reading | None = None
    """The objective a little way off the boundary."""


def examine(function: Function, axis: int, curvature: float) -> Verdict | None:
    """Say why a coordinate must be held, or give `None` if its curvature tells its standard error."""
    own = function.chart.axes[axis]
    if function.surface.kinked and (kink := _kink(function, axis)):
        return kink
    information, slope = abs(curvature) * own.reach**2, abs(function.start.slope[axis]) * own.reach
    if max(information, slope) > FAINT:
        return None
    if not (curvature or function.start.slope[axis] or function.surface.kinked):
        return Verdict(Status.UNIDENTIFIED)
    for further in FURTHER:
        ends = (
            -own.reach * (1 - max(1e-6 / further, 1e-15)) if own.bounded else -own.far,
            own.far * further if own.endless else own.far,
        )
        low, high = (_rise(function.along(axis, end)) if end else 0.0 for end in ends)
        if own.bounded and low == -math.inf and further == 1 and slope + information < NO_COST:
            low = 0.0  # It is so near to its bound that rounding has put it there.
        if max(abs(low), abs(high)) >= FELT[0]:
            break
    else:
        return Verdict(Status.UNIDENTIFIED)
    slack = max(NO_COST, function.rounding)
    downward, upward = (-slack < rise < FAINT for rise in (low, high))
    if downward or upward:
        downward = downward and (not upward or abs(low) < abs(high))
        inside = _step_inside(function, axis, ends[downward])
        gain = max(low if downward else high, _rise(inside), 0.0)
        return Verdict(Status.BOUNDARY, gain, downward and own.bounded, inside)
    if information > function.idle:
        return None
    status = Status.KINK if function.surface.kinked else Status.UNIDENTIFIED
    return Verdict(status, max(low, high, 0.0))


def _rise(reading: Reading | None) -> float:
    return -math.inf if reading is None else reading.rise


def _step_inside(function: Function, axis: int, end: float) -> Reading | None:
    """Bisect for the place, on the way to `end`, where the objective begins to change."""
    own, slope = function.chart.axes[axis], abs(function.start.slope[axis])
    near = max(own.reach, 1e-30 * own.far)

    def distance(share: float) -> float:
        return near * math.expm1(share * math.log1p(end / near)) if own.bounded else share * end

    low, high, found = 0.0, 1.0, None
    share = 0.5
    if own.bounded and slope * end > FELT[1]:
        share = math.log1p(3 * FELT[0] / slope / near) / math.log1p(end / near)
    for _ in range(BISECTIONS):
        reading = function.along(axis, distance(share))
        if (change := abs(_rise(reading))) < FELT[0]:
            low = share
        else:
            high, found = share, reading or found
            if change < FELT[1]:
                break
        share = (low + high) / 2
    return found


def _kink(function: Function, axis: int) -> Verdict | None:
    """Find a coordinate whose curvature depends on the length of the difference, as it does beside a jump."""
    reach, curvatures, gain = function.chart.reach[axis], list[float](), 0.0
    if reach < 1e-100:
        return None
    for share in (1e-6, 1e-4, 3e-2):
        if share > 1e-3 and curvatures[0]:  # A smooth curvature may change within a few standard errors.
            share = min(share, max(1e-3, 1 / math.sqrt(curvatures[0])))
        ahead, behind = (function.along(axis, sign * share * reach) for sign in (1, -1))
        if ahead is None or behind is None:
            return None
        curvatures.append(abs(behind.slope[axis] - ahead.slope[axis]) * reach / (2 * share))
        gain = max(gain, ahead.rise, behind.rise)
    smooth = max(curvatures) < max(FAINT, KINK_RATIO * min(curvatures))
    return None if smooth else Verdict(Status.KINK, gain)
