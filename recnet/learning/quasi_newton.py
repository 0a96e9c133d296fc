"""Limited-memory BFGS on the objective.

SciPy's cannot be stopped and resumed to the same bits, take turns with EM's closed-form M-steps, start from a
measured curvature, or go by slopes alone where the objective has no digits left.
"""

from collections import deque

import numpy as np

from recnet.backend import Arrays
from recnet.learning.coordinates import Coordinates
from recnet.learning.kinds import Array
from recnet.learning.surface import Point, Surface

STEPS = 4
"""The most steps in one iteration of EM."""
MEMORY = 20
TRIALS = 24
"""The most points that one line search tries."""
LONGEST_MOVE = 1.0
"""A search's first trial moves no coordinate further. Logits that leap saturate, and do not come back."""
SUFFICIENT_GAIN, FLATTENED = 1e-4, 0.9
"""Wolfe's conditions."""


class QuasiNewton:
    """L-BFGS that keeps its curvature between steps, also where closed-form M-steps come between."""

    def __init__(self, coordinates: Coordinates, surface: Surface) -> None:
        self._coordinates, self._surface = coordinates, surface
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
        self._reach = LONGEST_MOVE
        self.axes: Array | None = None
        """Columns along which the curvature was measured as 1, if it was measured."""

    def state(self) -> Arrays:
        """The stored steps and gradient differences, and the measured axes."""
        steps, changes, products = (np.array([pair[at] for pair in self._pairs]) for at in range(3))
        found = {"steps": steps, "changes": changes, "products": products, "reach": np.array(self._reach)}
        return found if self.axes is None else found | {"axes": self.axes}

    def set_state(self, state: Arrays, point: Point) -> None:
        """Go on at `point` from what `state` gave."""
        for step, change, product in zip(state["steps"], state["changes"], state["products"], strict=True):
            if not step.shape == change.shape == self.slope(point).shape:
                raise ValueError("the curvature has the wrong shape")
            self._pairs.append((step.copy(), change.copy(), float(product.item())))
        self._reach = float(state["reach"].item())
        if "axes" in state:
            self.axes = state["axes"].reshape(len(self.slope(point)), state["axes"].shape[-1]).copy()

    def forget(self, axes: Array | None = None) -> bool:
        """Start afresh, from these axes. Says whether there was anything to forget."""
        recalled, self.axes = bool(self._pairs), axes
        self._pairs.clear()
        return recalled

    def climb(self, point: Point, negligible: float) -> Point:
        """A few steps up from `point`. They end sooner once they promise a `negligible` gain."""
        for taken in range(STEPS):
            reached, _ = self.step(point, negligible)
            # The curvature that it recalls may be of another place.
            if reached is None and not taken and self.forget():
                reached, _ = self.step(point, negligible)
            if reached is None:
                break
            point = reached
        return point

    def step(self, point: Point, negligible: float) -> tuple[Point | None, float]:
        """A better point, if one is found; and the gain that the curvature promised."""
        slope = self.slope(point)
        direction = self._direction(slope)
        promise = float(slope @ direction) / 2
        return self._search(point, slope, direction, negligible), promise

    def heading(self, point: Point) -> Array:
        """The step that it would try."""
        return self._direction(self.slope(point))

    def slope(self, point: Point) -> Array:
        return self._coordinates.gradient(point.params, point.found.gradient)

    def _direction(self, slope: Array) -> Array:
        if not self._pairs and self.axes is None:
            return np.asarray(slope / (np.linalg.norm(slope) or 1))
        direction, shares = slope.copy(), []
        for step, change, product in reversed(self._pairs):
            shares.append(step @ direction / product)
            direction -= shares[-1] * change
        if self.axes is None:
            _, change, product = self._pairs[-1]
            direction *= product / (change @ change)
        else:
            direction = self.axes @ (direction @ self.axes)
        for step, change, product in self._pairs:
            direction += (shares.pop() - change @ direction / product) * step
        return direction

    def _search(self, point: Point, slope: Array, direction: Array, negligible: float) -> Point | None:
        """The best point found along `direction`, if any is better than `point`."""
        rise, longest = float(slope @ direction), float(np.abs(direction).max(initial=0))
        if not 0 < rise < np.inf:
            return None
        best: tuple[Point, Array, Array, float] | None = None
        length, shortened = min(1.0, self._reach / longest), False
        rounding = self._surface.rounding(point)
        for _ in range(TRIALS):
            if length * rise <= negligible:
                break
            tried = self._surface.at(point, self._coordinates.moved(point.params, length * direction))
            gain = -np.inf if tried is None else tried.found.objective - point.found.objective
            ahead = slope if tried is None else self.slope(tried)
            if abs(gain) <= rounding:
                # The objective cannot tell, but the slopes at both ends can, unless the step was lost too.
                gain = length * float((slope + ahead) @ direction) / 2 if (ahead != slope).any() else 0.0
            if best and gain <= best[3]:
                break
            if tried is None or gain < SUFFICIENT_GAIN * length * rise:
                # To the top of the parabola with this slope and this gain, within reason.
                length *= min(max(length * rise / (2 * (length * rise - gain)), 0.1), 0.5)
                shortened = True
                continue
            best = tried, length * direction, ahead, gain
            if shortened or ahead @ direction <= FLATTENED * rise:
                break
            length *= 4
        if best is None:
            return None
        reached, step, change = best[0], best[1], slope - best[2]
        self._reach = max(LONGEST_MOVE, 2 * float(np.abs(step).max()))
        if (product := float(step @ change)) > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            self._pairs.append((step, change, product))
        return reached
