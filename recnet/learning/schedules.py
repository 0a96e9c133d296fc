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

NAMED: dict[str, Schedule] = {
    "constant": lambda _: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


def tail(done: float) -> float:
    """The schedule of the default epochs, so that they end without the noise of large steps."""
    return min(1.0, (1 - done) / TAIL)


def multipliers(schedule: Schedule, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
    """The factor on the learning rate for each of an epoch's steps."""
    shares = ((epoch * steps + step) / (epochs * steps) for step in range(steps))
    return np.array([finite_number(f"schedule({done:.3g})", schedule(done), zero=True) for done in shares])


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
