"""EM's step for parameters without a closed one: limited-memory BFGS on the objective itself."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics
from recnet.learning.coordinates import Array, Coordinates
from recnet.learning.problem import Problem

STEPS = 4
"""In one iteration of EM."""
MEMORY = 20
TRIALS = 24
"""In one line search."""
LONGEST_MOVE = 1.0
"""Of any coordinate, at a search's first trial. Logits that leap saturate, and do not come back."""
SUFFICIENT_GAIN, FLATTENED = 1e-4, 0.9
"""Wolfe's conditions."""


@dataclass(frozen=True, slots=True)
class Point:
    """Parameters, with the E-step at them."""

    params: dict[str, NDArray[Any]]
    found: Statistics
    problem: Problem
    """As that E-step left it. Under mean field it holds the posterior, from which the next one goes on."""


Trial = Callable[[Point, Mapping[str, Array]], Point | None]
"""The point with some parameters changed; `None` if the model is not defined there."""


class QuasiNewton:
    """It recalls the curvature from one iteration to the next, though closed steps come between."""

    def __init__(self, coordinates: Coordinates, trial: Trial) -> None:
        self._coordinates, self._trial = coordinates, trial
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
        self._reach = LONGEST_MOVE

    def memory(self) -> Arrays:
        """All that it recalls."""
        steps, changes, products = (np.array([pair[at] for pair in self._pairs]) for at in range(3))
        return {"steps": steps, "changes": changes, "products": products, "reach": np.array(self._reach)}

    def recall(self, memory: Arrays, point: Point) -> None:
        """Go on at `point` from what `memory` gave."""
        for step, change, product in zip(memory["steps"], memory["changes"], memory["products"], strict=True):
            if not step.shape == change.shape == self._slope(point).shape:
                raise ValueError("the curvature has the wrong shape")
            self._pairs.append((step.copy(), change.copy(), float(product.item())))
        self._reach = float(memory["reach"].item())

    def climb(self, point: Point, negligible: float) -> Point:
        """A few steps up from `point`. They end sooner once they promise a `negligible` gain."""
        with np.errstate(all="ignore"):
            for taken in range(STEPS):
                slope = self._slope(point)
                reached = self._search(point, slope, self._direction(slope), negligible)
                if reached is None and self._pairs and not taken:
                    # The curvature that it recalls may be of another place.
                    self._pairs.clear()
                    reached = self._search(point, slope, self._direction(slope), negligible)
                if reached is None:
                    break
                point = reached
        return point

    def _slope(self, point: Point) -> Array:
        return self._coordinates.gradient(point.params, point.found.gradient)

    def _direction(self, slope: Array) -> Array:
        if not self._pairs:
            return np.asarray(slope / (np.linalg.norm(slope) or 1))
        direction, shares = slope.copy(), []
        for step, change, product in reversed(self._pairs):
            shares.append(step @ direction / product)
            direction -= shares[-1] * change
        _, change, product = self._pairs[-1]
        direction *= product / (change @ change)
        for step, change, product in self._pairs:
            direction += (shares.pop() - change @ direction / product) * step
        return direction

    def _search(self, point: Point, slope: Array, direction: Array, negligible: float) -> Point | None:
        """The best point found along `direction`, if any is better than `point`."""
        rise, longest = float(slope @ direction), float(np.abs(direction).max(initial=0))
        if not 0 < rise < np.inf:
            return None
        best: tuple[Point, Array, Array] | None = None
        length, shortened = min(1.0, self._reach / longest), False
        for _ in range(TRIALS):
            if length * rise <= negligible:
                break
            tried = self._trial(point, self._coordinates.moved(point.params, length * direction))
            gain = -np.inf if tried is None else tried.found.objective - point.found.objective
            if best and (tried is None or tried.found.objective <= best[0].found.objective):
                break
            if tried is None or gain < SUFFICIENT_GAIN * length * rise:
                # To the top of the parabola with this slope and this gain, within reason.
                length *= min(max(length * rise / (2 * (length * rise - gain)), 0.1), 0.5)
                shortened = True
                continue
            best = tried, length * direction, self._slope(tried)
            if shortened or best[2] @ direction <= FLATTENED * rise:
                break
            length *= 4
        if best is None:
            return None
        reached, step, change = best[0], best[1], slope - best[2]
        self._reach = max(LONGEST_MOVE, 2 * float(np.abs(step).max()))
        if (product := float(step @ change)) > 1e-10 * np.linalg.norm(step) * np.linalg.norm(change):
            self._pairs.append((step, change, product))
        return reached
