"""The observed information, from differences of exact gradients."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recnet.learning.coordinates import Coordinates
from recnet.learning.kinds import Array
from recnet.learning.surface import Point, Surface

PROBES = {"float32": 1e-1, "float64": 3e-3}
"""The length of a difference, in standard errors."""
LONGEST_PROBE = 1e-2
"""The longest difference in any one coordinate."""
WEAK = 1e-3
"""An eigenvalue of a matrix with a unit diagonal that is below this is measured a second time."""
FLAT = 1e-10


@dataclass(frozen=True, slots=True)
class Information:
    """Minus the Hessian of the objective times its gain, over some of the coordinates."""

    chosen: NDArray[np.intp]
    scales: Array
    """The square roots of the diagonal's sizes."""
    matrix: Array
    """The information, divided by `scales` on both sides."""

    def spectrum(self, size: int) -> tuple[Array, Array]:
        """The eigenvalues, and for each a column of `size` coordinates along which the curvature is that."""
        values, vectors = np.linalg.eigh(self.matrix)
        columns = np.zeros((size, len(values)))
        columns[self.chosen] = vectors / self.scales[:, None]
        return values, columns

    def saddles(self, size: int) -> Array:
        """Rows along which the objective curves upward, the steepest first. Each has a largest entry of 1."""
        # An idle coordinate's rounding, scaled up to 1, would hide them.
        scales = np.maximum(self.scales, 1)
        shares = self.scales / scales
        values, columns = Information(self.chosen, scales, self.matrix * np.outer(shares, shares)).spectrum(
            size
        )
        return np.asarray((columns / np.abs(columns).max(axis=0, initial=0)).T[values < -1e-4])

    def nullity(self, least: float, among: NDArray[np.intp] | None = None) -> int:
        """Count the directions that are flatter than `least`, if only the coordinates `among` move."""
        kept = np.isin(self.chosen, self.chosen if among is None else among)
        return int((np.abs(np.linalg.eigvalsh(self.matrix[np.ix_(kept, kept)])) < least).sum())


def information(surface: Surface, coordinates: Coordinates, point: Point) -> Information:
    """Measure the information over the coordinates that are on no boundary, at one pass for each."""
    slope = coordinates.gradient(point.params, point.found.gradient)
    chosen = np.flatnonzero(coordinates.movable(point.params, point.found.gradient))
    probe = max(PROBES[surface.dtype.name], min(1e6 * np.finfo(surface.dtype).eps * surface.coarseness, 0.1))

    def bend(step: Array) -> Array | None:
        whole = np.zeros(len(slope))
        whole[chosen] = step
        if (tried := surface.at(point, coordinates.moved(point.params, whole))) is None:
            return None
        return surface.gain * (slope - coordinates.gradient(tried.params, tried.found.gradient))[chosen]

    matrix = np.zeros((len(chosen), len(chosen)))
    for at, axis in enumerate(np.eye(len(chosen))):
        length = probe / math.sqrt(max(point.problem.nodes, 100))
        for _ in range(6):
            if (change := bend(length * axis)) is None:
                length *= -0.1
                continue
            matrix[at] = change / length
            if (errors := math.sqrt(abs(change[at] * length))) < 10 * probe:
                break
            length *= max(probe / errors, 1e-3)
    scales = np.sqrt(np.maximum(np.abs(np.diagonal(matrix)), FLAT))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(scales, scales))

    # Where large terms cancel, their errors are all that is left. Along such a direction nothing cancels.
    rotated, weak = np.diag(values), np.flatnonzero(np.abs(values) < WEAK)
    for at in weak.tolist():
        direction = vectors[:, at] / scales
        length = min(3 * probe, LONGEST_PROBE / np.abs(direction).max())
        ahead, behind = bend(length * direction), bend(-length * direction)
        if ahead is not None and behind is not None:
            rotated[at] = rotated[:, at] = (ahead - behind) / (2 * length * scales) @ vectors
    return Information(chosen, scales, vectors @ rotated @ vectors.T)
