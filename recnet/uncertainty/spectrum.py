"""The observed information, split into directions that are flat and directions that are not."""

import math
from dataclasses import dataclass

import numpy as np

from recnet.learning.kinds import Array
from recnet.uncertainty.chart import Indices
from recnet.uncertainty.differences import WEAK, Function, Reading, fine_information

FLAT = 1e-10
"""An eigenvalue of the information, scaled to a unit diagonal, that is zero but for rounding."""
FLAT_IN_LOGARITHMS = 1e-6
"""The like eigenvalue in the logarithms of the parameters, where it is measured less finely."""
FIRM = 1e-5
"""Newton's steps to the maximum follow the eigenvectors of a larger curvature."""
CLOSE = 0.5
"""Those steps are taken only from this close to the maximum, in log-likelihood."""
SETTLED = 1e-2
"""A point from which no more than this is to be gained is as good as the maximum."""
SHARPEST = 1e4
"""A gradient is taken to add at most so many times its length to the curvature along a ridge."""
ROUNDS, CLIMBS, STEPS = 4, 2, 10
"""The most measurements, climbs between them, and steps in a climb."""


@dataclass(frozen=True, slots=True)
class Spectrum:
    """The information at `centre`. Directions are columns with an entry for each coordinate of the chart."""

    centre: Reading
    values: Array
    """The curvature along each of `directions`."""
    directions: Array
    flat: Array
    """The directions along which nothing changes, each as long as a standard error would be at the least."""
    least: float
    """The curvature that cannot be told from 0."""

    @property
    def slopes(self) -> Array:
        return np.asarray(self.centre.slope @ self.directions)

    @property
    def promise(self) -> float:
        """The rise from the estimates to the maximum, by Newton's method."""
        curvatures = np.maximum(np.abs(self.values), self.least)
        return self.centre.rise + float((np.square(self.slopes) / curvatures).sum()) / 2

    @property
    def residual(self) -> float:
        """The length of the gradient along the directions that are firm."""
        return float(np.linalg.norm(self.slopes[self.values > FIRM]))

    def climb(self, function: Function, start: Reading, least: float = FIRM) -> Reading:
        """Take Newton's steps with this curvature, where it is above `least`, while they lessen the slope."""
        firm = self.values > least
        axes = self.directions[:, firm] / np.sqrt(self.values[firm])
        for _ in range(STEPS):
            slope = start.slope @ axes
            reached = function.at(start.place + axes @ slope)
            if reached is None or np.linalg.norm(reached.slope @ axes) >= np.linalg.norm(slope):
                break
            start = reached
        return start


def spectrum(function: Function, chosen: Indices, rough: Array, *, climbing: bool) -> Spectrum:
    """Measure the information over the coordinates `chosen`, of which `rough` is a first measure.

    A ridge that bends is flat only at the very maximum: what a fit leaves of the gradient curves it. So
    with `climbing`, a curvature that this could explain is measured again from the maximum itself.
    """
    reach, centre = function.chart.reach[chosen], function.start
    matrix = rough[np.ix_(chosen, chosen)]
    sizes = np.abs(np.diagonal(matrix)), np.abs(centre.slope[chosen]) / reach, function.idle / reach / reach
    # Where the slope is far larger than the curvature, the curvature may be mere rounding.
    scales = np.sqrt(np.maximum.reduce([sizes[0], 1e-3 * sizes[1], sizes[2]]))
    matrix = (matrix + matrix.T) / 2 / np.outer(scales, scales)
    noise = 30 * float(np.finfo(np.float64).eps) * max(function.surface.coarseness, math.sqrt(function.nodes))
    climbs = CLIMBS if climbing else 0
    for _ in range(ROUNDS):
        before, (matrix, step) = matrix, fine_information(function, centre, chosen, scales, matrix)
        found = _split(function, centre, chosen, scales, matrix, max(FLAT, noise / step))
        magnitudes, explained = np.abs(found.values), min(10 * found.residual, WEAK)
        if climbs and found.promise < CLOSE and (magnitudes < min(SHARPEST * found.residual, WEAK)).any():
            reached = found.climb(function, centre, max(FIRM, explained))
            if reached is not centre:
                centre, climbs = reached, climbs - 1
                continue
        # A curvature that is far below its last measure was measured along a direction that was off.
        vectors = found.directions[chosen] * scales[:, None]
        if not (np.abs((vectors * (before @ vectors)).sum(axis=0)) > 100 * magnitudes).any():
            break
    # Where no climb could remove the last of the gradient, the curvature that it explains is taken for none.
    settled = climbing and found.promise < SETTLED and (found.values > -explained).all()
    if settled and (magnitudes < (least := min(explained, 1e-4))).any():
        return _split(function, found.centre, chosen, scales, matrix, max(found.least, least))
    return found


def _split(
    function: Function, centre: Reading, chosen: Indices, scales: Array, matrix: Array, least: float
) -> Spectrum:
    """Take out the ridges that are straight, and then those that are straight in logarithms.

    Neither needs a maximum. The second are products such as `b * c`, and scales that are divided out.
    """
    slope = centre.slope[chosen] / scales
    values, vectors = np.linalg.eigh(matrix)
    straight = _level(vectors[:, np.abs(values) < least], slope)

    rest = _complement(straight)
    sizes = np.array([function.chart.axes[axis].size for axis in chosen.tolist()])
    sizes = np.where(sizes != 0, (sizes + centre.place[chosen]) * scales, np.inf)
    bend = rest.T @ (rest * (slope / sizes)[:, None])
    values, vectors = np.linalg.eigh(rest.T @ matrix @ rest - bend)
    explained = np.linalg.norm(bend @ vectors, axis=0)
    bent = _level(rest @ vectors[:, np.abs(values) < np.minimum(FLAT_IN_LOGARITHMS, 1e-3 * explained)], slope)

    rest = _complement(np.hstack([straight, bent]))
    values, vectors = np.linalg.eigh(rest.T @ matrix @ rest)
    flat = np.hstack([straight / math.sqrt(least), bent / math.sqrt(max(least, 1e-8))])

    def embedded(columns: Array) -> Array:
        whole = np.zeros((len(centre.place), columns.shape[1]))
        whole[chosen] = columns / scales[:, None]
        return whole

    return Spectrum(centre, values, embedded(rest @ vectors), embedded(flat), least)


def _level(columns: Array, slope: Array) -> Array:
    """The directions among orthonormal `columns` that have no slope."""
    along = slope @ columns
    if (length := np.linalg.norm(along)) < 1e-4 * max(1.0, float(np.linalg.norm(slope))):
        return columns
    return np.asarray(columns @ _complement(along[:, None] / length))


def _complement(columns: Array) -> Array:
    """An orthonormal basis of the directions at right angles to `columns`."""
    if not columns.shape[1]:
        return np.eye(len(columns))
    return np.asarray(np.linalg.qr(columns, mode="complete")[0][:, columns.shape[1] :])
