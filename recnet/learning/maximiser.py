"""L-BFGS from a measured curvature, and the check that it has arrived."""

from typing import Literal

import numpy as np

from recnet.backend import Arrays
from recnet.learning.coordinates import Coordinates
from recnet.learning.curvature import FLAT, information
from recnet.learning.kinds import Array
from recnet.learning.kinks import over_kinks
from recnet.learning.quasi_newton import QuasiNewton
from recnet.learning.surface import Point, Surface

WANTED = 1e-9
"""The gain in log-likelihood that a Newton step must promise, to be taken."""
ACCEPTED = {"float32": 1e-2, "float64": 1e-4}
"""The most that one may still promise at a maximum, where rounding lets no step be taken."""
NEARBY = 1e-3
"""A curvature that was measured less than this gain for each node ago still serves for the check."""
LONGEST_AXIS = 4.0
"""The most that a Newton step moves any coordinate along one direction. A flat one would swamp the rest."""
FAR = 10.0
"""The length of the step, in standard coordinates, that tests for a maximum at infinity."""
AT_ONCE = 50
"""With more coordinates than this, cheap steps go first."""
BLOCKED = 0.01
"""A step that gains less than this share of its promise may have run into a kink."""


class Maximiser:
    """L-BFGS to a maximum. Unless it is to `measure` the curvature, its own estimate stands in for that."""

    def __init__(
        self, coordinates: Coordinates, surface: Surface, *, measure: bool, confirm: bool = True
    ) -> None:
        self._coordinates, self._surface = coordinates, surface
        self._measure, self._confirm = measure, measure and confirm
        self._climber = QuasiNewton(coordinates, surface)
        self._age, self._measured_at = 0, -np.inf
        self._saddles = np.zeros((0, 0))
        """Rows along which the objective curves upward."""
        self._heading: Array | None = None
        self._polished = -np.inf
        """The objective after the last climb over kinks."""

    def state(self) -> Arrays:
        own = {
            "age": np.array(self._age),
            "measured_at": np.array(self._measured_at),
            "saddles": self._saddles,
            "polished": np.array(self._polished),
        }
        return {**self._climber.state(), **own}

    def set_state(self, state: Arrays, point: Point) -> None:
        self._climber.set_state(state, point)
        self._age, self._measured_at = int(state["age"].item()), float(state["measured_at"].item())
        self._polished = float(state["polished"].item()) if "polished" in state else -np.inf
        self._saddles = state["saddles"].reshape(-1, len(self._climber.slope(point))).copy()

    def step(self, point: Point, *, near: bool) -> Point | Literal["converged", "stalled"]:
        """A better point, or why there is none. `near` says that `point` is known to be near a maximum."""
        climber, gain = self._climber, self._surface.gain
        size, wanted = len(climber.slope(point)), WANTED / max(gain, 1)
        nearby = NEARBY * point.problem.nodes
        first = self._confirm and climber.axes is None and (near or size <= AT_ONCE)
        if fresh := self._measure and (first or self._age >= max(size, 10)):
            self._take_curvature(point)
        reached, promise = climber.step(point, wanted)
        self._heading = climber.heading(point) if reached is None else None
        if reached is None and not fresh:
            if not self._confirm and climber.axes is None:
                reached = climber.step(point, wanted)[0] if climber.forget() else None
            elif promise > wanted or (point.found.objective - self._measured_at) * gain > nearby:
                self._take_curvature(point)
                reached, promise = climber.step(point, wanted)
                self._heading = climber.heading(point)
        if (
            self._surface.kinked
            and self._measure
            and promise > wanted
            and self._is_blocked(point, reached, promise)
        ):
            reached, promise = self._polish(reached or point, point), 0.0
        if reached := reached or self._escape(point):
            self._age += 1
            return reached
        return "converged" if promise <= self.accepted(point) else "stalled"

    def runaway(self, point: Point) -> str | None:
        """Name a real parameter whose best value is infinite, if any, once `step` has converged."""
        if self._heading is None:
            return None
        moves = self._coordinates.real_part(point.params, self._heading)
        if not (longest := max(float(np.abs(move).max(initial=0)) for move in moves.values())):
            return None
        step = np.concatenate(list(moves.values()), axis=None) / longest

        def loss(length: float) -> float:
            tried = self._surface.at(point, self._coordinates.moved(point.params, length * step))
            return np.inf if tried is None else point.found.objective - tried.found.objective

        # Most of the step may lie along a direction that changes nothing.
        if loss(FAR) < self.accepted(point) and loss(-40 * FAR) > 1:
            return max(moves, key=lambda name: np.abs(moves[name]).max(initial=0))
        return None

    def promise(self, point: Point) -> float:
        """The gain that a Newton step promises at `point`."""
        self._take_curvature(point)
        assert self._climber.axes is not None
        return float(np.square(self._climber.slope(point) @ self._climber.axes).sum()) / 2

    def accepted(self, point: Point) -> float:
        """The largest gain that counts as none."""
        surface = self._surface
        nats = ACCEPTED[surface.dtype.name]
        # A sum of squares of large outputs has too few digits to be held to nats.
        return nats / surface.gain if surface.gain >= 1 else max(nats, surface.rounding(point))

    def _is_blocked(self, point: Point, reached: Point | None, promise: float) -> bool:
        """Whether a step gained next to nothing, though more was promised."""
        gain = 0.0 if reached is None else reached.found.objective - point.found.objective
        return gain < min(self.accepted(point), BLOCKED * promise)

    def _polish(self, point: Point, before: Point) -> Point | None:
        """Climb over kinks, unless that has just been done. Give the result if it is better than `before`."""
        if point.found.objective <= self._polished + self.accepted(point):
            return None
        reached = over_kinks(self._surface, self._coordinates, point, WANTED / max(self._surface.gain, 1))
        reached = max(point, reached, key=lambda one: one.found.objective)
        self._polished = reached.found.objective
        return reached if reached.found.objective > before.found.objective else None

    def _take_curvature(self, point: Point) -> None:
        slope = self._climber.slope(point)
        found = information(self._surface, self._coordinates, point)
        values, columns = found.spectrum(len(slope))
        # Rounding would move a coordinate that nothing reads, such as the length of a root's branch.
        columns[found.chosen[(slope[found.chosen] == 0) & (np.square(found.scales) <= 2 * FLAT)]] = 0
        lengths = np.abs(columns).max(axis=0, initial=0)
        curvatures = np.maximum(np.abs(values), FLAT) / self._surface.gain
        curvatures = np.maximum(curvatures, np.abs(slope @ columns) * lengths / LONGEST_AXIS)
        self._climber.forget(columns / np.sqrt(curvatures))
        self._saddles = found.saddles(len(slope))[:2]
        self._age, self._measured_at = 0, point.found.objective

    def _escape(self, point: Point) -> Point | None:
        """A better point near one that has no slope: off a boundary, or off a saddle."""
        params, coordinates = point.params, self._coordinates
        trials: list[dict[str, Array]] = [
            coordinates.lifted(params, point.found.gradient, share) for share in (1e-2, 1e-4, 1e-6)
        ]
        trials += [
            coordinates.moved(params, far * row) for row in self._saddles for far in (1, -1, 0.1, -0.1)
        ]
        least = max(self.accepted(point), self._surface.rounding(point))
        for changes in filter(None, trials):
            tried = self._surface.at(point, changes)
            if tried is not None and tried.found.objective - point.found.objective > least:
                self._climber.forget()
                self._measured_at = -np.inf
                return tried
        return None
