"""How the learning rate changes as gradient training goes on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import finite_number

Schedule = Callable[[float], float]
"""A schedule takes the share of training that is done to a factor on the learning rate."""

CUT, CUTS = 0.25, 3
"""A plateau leaves this share of the rate, at most so many times."""
TAIL = 0.3
"""The share of the default epochs, at their end, over which the rate falls to nothing."""


@dataclass(frozen=True, slots=True)
class _BuiltIn:
    """A schedule that also takes a whole array, since a call from Python can cost more than a small step."""

    of_all: Callable[[NDArray[np.float64]], NDArray[np.float64]]

    def __call__(self, done: float) -> float:
        return float(self.of_all(np.array(done, np.float64)))


NAMED: dict[str, Schedule] = {
    "constant": _BuiltIn(np.ones_like),
    "cosine": _BuiltIn(lambda done: (1 + np.cos(np.pi * done)) / 2),
}
tail = _BuiltIn(lambda done: np.minimum(1.0, (1 - done) / TAIL))
"""The schedule of the default epochs, so that they end without the noise of large steps."""


def multipliers(schedule: Schedule, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
    """The factor on the learning rate for each of an epoch's steps."""
    shares = (float(epoch * steps) + np.arange(steps)) / float(epochs * steps)
    if isinstance(schedule, _BuiltIn):
        return schedule.of_all(shares)
    return np.array([finite_number(f"schedule({x:.3g})", schedule(x), zero=True) for x in shares.tolist()])


@dataclass(slots=True)
class Plateaus:
    """Counts the times that `wait` epochs in a row brought nothing better. It follows from `merits` alone."""

    wait: int
    merits: list[float] = field(default_factory=list)
    """The merit at the start, and after each epoch."""
    best: int = 0
    count: int = 0
    _since: int = 0

    def note(self, merit: float) -> None:
        self.merits.append(merit)
        self._since += 1
        if merit > self.merits[self.best] or self.merits[self.best] == -math.inf:
            self.best, self._since = len(self.merits) - 1, 0
        elif self._since >= self.wait:
            self.count, self._since = self.count + 1, 0

    @property
    def just_cut(self) -> bool:
        """Whether the last epoch completed a plateau that lowers the rate."""
        return self._since == 0 and self.best < len(self.merits) - 1 and self.count <= CUTS

    @property
    def exhausted(self) -> bool:
        """Whether the lowest rate has had its plateau too."""
        return self.count > CUTS

    @property
    def multiplier(self) -> float:
        return CUT ** min(self.count, CUTS)
