"""The curvature of a function in the coordinates of a chart, from differences of its exact gradient."""

import math
from dataclasses import dataclass

import numpy as np

from recnet.learning.kinds import Array
from recnet.learning.surface import Point, Surface
from recnet.uncertainty.chart import Chart, Indices

ROUGH_STEP, FINE_STEP = 1e-4, 1e-3
"""The longest one-sided and central differences, as shares of a coordinate's reach."""
STEP_IN_ERRORS = 0.03
"""The longest difference, in the standard errors that the coordinates have when all others are held."""
WEAK = 1e-2
"""Along an eigenvector of a smaller curvature, differences are of the fourth order."""
TRUNCATION = 4e-6
"""Such a difference is shortened, once, if doubling its length changes it by more."""
TRIES = 6


@dataclass(frozen=True, slots=True)
class Reading:
    """The function at one place: its rise from the estimates, and its gradient."""

    place: Array
    rise: float
    slope: Array


class Function:
    """The objective, or the log-likelihood, times `gain`. That makes a change of 1 one that matters."""

    def __init__(self, surface: Surface, chart: Chart, point: Point) -> None:
        self.surface, self.chart, self._point = surface, chart, point
        self.gain = max(surface.gain, 1.0)
        self.start = self._reading(np.zeros(len(chart.axes)), point)
        self.rounding = self.gain * surface.rounding(point)
        """The error that a rise may have."""
        self.nodes = max(point.problem.nodes, point.problem.node_weight, 1)
        self.idle = max(1e-6, 1e-10 * self.nodes / min(surface.gain, 1))
        """The information over a coordinate's reach that rounding alone could give."""

    def at(self, place: Array) -> Reading | None:
        """Evaluate it. The result is `None` where the model is not defined."""
        params = self.chart.at(place)
        point = None if params is None else self.surface.at(self._point, params)
        return None if point is None else self._reading(place, point)

    def along(self, axis: int, distance: float) -> Reading | None:
        """Evaluate it with one coordinate moved."""
        place = np.zeros(len(self.chart.axes))
        place[axis] = distance
        return self.at(place)

    def _reading(self, place: Array, point: Point) -> Reading:
        rise = point.found.objective - self._point.found.objective
        return Reading(place, self.gain * rise, self.gain * self.chart.slope(point.found.gradient))


def rough_information(function: Function, chosen: Indices) -> Array:
    """Minus the Hessian, to about four digits, at a pass for each coordinate of `chosen`. The rest is 0."""
    reach, start = function.chart.reach, function.start
    rows = np.zeros((len(reach), len(reach)))
    for axis in chosen[reach[chosen] > 1e-100].tolist():
        step = ROUGH_STEP * reach[axis]
        for _ in range(TRIES):
            if (reading := function.along(axis, step)) is None:
                step *= -0.1
                continue
            rows[axis] = (start.slope - reading.slope) / step
            if (errors := abs(step) * math.sqrt(abs(rows[axis, axis]))) < STEP_IN_ERRORS:
                break
            step *= max(STEP_IN_ERRORS / 3 / errors, 1e-3)
    return rows


def fine_information(
    function: Function, centre: Reading, chosen: Indices, scales: Array, rough: Array
) -> tuple[Array, float]:
    """Minus the Hessian over `chosen`, divided by `scales` on both sides; and the shortest weak step.

    The differences follow the eigenvectors of `rough`, which is in the same terms. Along the axes, a small
    eigenvalue would be what is left when large terms cancel, and their errors would swamp it.
    """
    values, vectors = np.linalg.eigh(rough)
    weak, rotated, shortest = np.abs(values) < WEAK, np.diag(values), STEP_IN_ERRORS
    limits = FINE_STEP * function.chart.reach[chosen] * scales

    def central(direction: Array, step: float) -> Array | None:
        ahead, behind = (function.at(centre.place + length * direction) for length in (step, -step))
        return None if ahead is None or behind is None else (behind.slope - ahead.slope) / (2 * step)

    for at, vector in enumerate(vectors.T):
        direction = np.zeros(len(centre.place))
        direction[chosen] = vector / scales
        step = min(STEP_IN_ERRORS, 1 / float((np.abs(vector) / limits).max()))
        shortened = False
        for _ in range(TRIES):
            near = central(direction, step)
            far = central(direction, 2 * step) if weak[at] else near
            if near is None or far is None:
                step /= 10
                continue
            rotated[at] = (near + (near - far) / 3)[chosen] / scales @ vectors
            shortest = min(shortest, step) if weak[at] else shortest
            # What extrapolation leaves is about the square of what it takes away.
            if (error := abs(float((near - far) @ direction))) < TRUNCATION or shortened:
                break
            step, shortened = step * max(math.sqrt(TRUNCATION / error) / 2, 1e-3), True
    better = np.greater.outer(weak, weak)
    rotated = np.where(better, rotated, np.where(better.T, rotated.T, (rotated + rotated.T) / 2))
    return vectors @ rotated @ vectors.T, shortest
