"""A measure of a fit to the training data whose changes mean the same in any units and on any data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recnet.backend import Arrays
from recnet.learning.problem import Coded, Problem

LEAST_LOSS = 1e-2
"""A classifier's loss says little if it is far below so many nats for each observation."""


@dataclass(frozen=True, slots=True)
class Merit:
    """A gain of 0.01 is a hundredth off the root mean square error, or its like in log-likelihood."""

    problem: Problem
    observations: float
    gain: float
    """See `Surface.gain`."""
    error: str | None
    """The metric that the objective only repeats, with fewer digits: an output's RMSE."""
    discrete: bool
    """Whether the objective is the logarithm of a probability."""
    decayed: Sequence[str]
    decay: float
    """Weight decay takes this off the objective for each square of the parameters `decayed`."""

    def __call__(self, params: Arrays, objective: float) -> float:
        if self.decay:
            objective -= self.decay * sum(float(np.vdot(params[n], params[n])) for n in self.decayed)
        elif self.error:
            error = self.problem.score(params).get(self.error, math.nan)
            return -math.log(max(error, 1e-300)) if error >= 0 else -math.inf
        if not math.isfinite(objective):
            return -math.inf
        mean = objective * self.gain / self.observations
        return -math.log(LEAST_LOSS + max(-mean, 0)) / 2 if self.discrete else mean


def count_present(names: Sequence[str], _: int, values: Coded) -> int:
    """How many values these variables have."""
    return sum(int(np.count_nonzero(values[name].present)) for name in names)
