"""The last steps to a maximum that lies on kinks, as that of a Laplace likelihood or of an L1 penalty does.

A measured curvature says nothing there. BFGS with a line search that crosses the kinks learns their
directions, and converges all the same (Lewis and Overton 2013).
"""

import math

import numpy as np

from recnet.learning.coordinates import Coordinates
from recnet.learning.kinds import Array
from recnet.learning.surface import Point, Surface

STEPS, STEPS_PER_ENTRY, MOST_STEPS = 100, 60, 3000
TRIALS = 40
"""The most points that one line search tries."""
SUFFICIENT_GAIN, FLATTENED = 1e-4, 0.5
"""The weak form of Wolfe's conditions."""


def over_kinks(surface: Surface, coordinates: Coordinates, start: Point, negligible: float) -> Point:
    """Climb from near `start` until a step promises a `negligible` gain. The result may be no better."""
    size = len(coordinates.gradient(start.params, start.found.gradient))
    axes = np.eye(size) / math.sqrt(max(start.problem.nodes, 1))
    # From a point on a kink, no gradient need lead uphill.
    aside = 0.1 * axes @ np.random.default_rng(0).normal(size=size)
    aside *= coordinates.movable(start.params, start.found.gradient)
    point = surface.at(start, coordinates.moved(start.params, aside)) or start
    slope, axes = coordinates.gradient(point.params, point.found.gradient), axes * math.sqrt(surface.gain)
    for _ in range(min(STEPS + STEPS_PER_ENTRY * size, MOST_STEPS)):
        along = slope @ axes
        if along @ along <= negligible or not (
            found := _search(surface, coordinates, point, slope, axes @ along)
        ):
            break
        point, step, ahead = found
        if (product := float(step @ (change := slope - ahead))) > 0:
            # The update of BFGS, for the factor `axes` of the inverse curvature.
            axes += np.outer(step, along / math.sqrt(product * (along @ along)) - change @ axes / product)
        slope = ahead
    return point


def _search(
    surface: Surface, coordinates: Coordinates, point: Point, slope: Array, direction: Array
) -> tuple[Point, Array, Array] | None:
    """Bisect for a better point past which the slope has flattened. Give it, the step and its gradient."""
    rise, low, high, best = float(slope @ direction), 0.0, math.inf, None
    length = min(1.0, 1 / float(np.abs(direction).max()))
    for _ in range(TRIALS):
        tried = surface.at(point, coordinates.moved(point.params, length * direction))
        if tried is None or tried.found.objective - point.found.objective <= SUFFICIENT_GAIN * length * rise:
            high = length
        else:
            low, best = (
                length,
                (tried, length * direction, coordinates.gradient(tried.params, tried.found.gradient)),
            )
            if best[2] @ direction <= FLATTENED * rise:
                break
        length = (low + high) / 2 if high < math.inf else 2 * length
    return best
