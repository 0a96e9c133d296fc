"""The least probability that gradient steps leave to values that the data does not have."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.problem import Problem
from recnet.learning.simplices import PSEUDO_COUNT, has_slot
from recnet_dsl.declarations import Parameter


class Slots:
    """Keeps each simplex's slot for unseen values at EM's bound: its pseudo-count, or where it started."""

    def __init__(self, free: Iterable[Parameter], problem: Problem, start: Arrays) -> None:
        self._simplices = [p for p in free if p.kind == "simplex" and has_slot(p)]
        self._problem = problem
        self._started = {p.name: start[p.name][..., -1:].copy() for p in self._simplices}
        self.least: dict[str, NDArray[Any]] = {}

    def recount(self, params: Arrays, epoch: int) -> None:
        """Find how many observations each row serves, before an epoch counted from 0.

        That takes a pass over the data and soon settles, so it is done at ever longer intervals.
        """
        if not self._simplices or epoch & (epoch - 1):
            return
        tables = [p.name for p in self._simplices if p.step and p.step.role == "table"]
        gradient = self._problem.gradient(params, objective=False) if tables else {}
        for name, started in self._started.items():
            # In any other use a row's counts are not known, and the nodes bound them.
            counts: Any = self._problem.nodes
            if name in tables:
                with np.errstate(invalid="ignore"):
                    served = (params[name] * gradient[name]).sum(axis=-1, keepdims=True, dtype=np.float64)
                counts = np.where(served >= 0, served, counts)
            self.least[name] = np.minimum(started, PSEUDO_COUNT / (counts + PSEUDO_COUNT))

    def lower(self, params: Arrays) -> None:
        """Bring each slot that the data does not speak for down to its bound at once, in place."""
        self.recount(params, 0)
        gradient = self._problem.gradient(params, objective=True) if self.least else {}
        for name, least in self.least.items():
            slot, others = params[name][..., -1:], params[name][..., :-1]
            idle = (gradient[name][..., -1:] <= 0) & (slot < 1)
            others *= np.where(idle, (1 - least) / np.where(idle, 1 - slot, 1), 1)
            np.copyto(slot, least, where=idle, casting="same_kind")

    def set_state(self, least: Arrays) -> None:
        """Take the bounds that an earlier run found."""
        self.least = {name: least[name].reshape(started.shape) for name, started in self._started.items()}

    def restore(self, params: Arrays) -> None:
        """Lift, in place, each slot that steps have taken below its bound."""
        for name, least in self.least.items():
            slot, others = params[name][..., -1:], params[name][..., :-1]
            if (low := slot < least).any():
                others *= np.where(low, (1 - least) / np.where(low, 1 - slot, 1), 1)
                np.copyto(slot, least, where=low, casting="same_kind")
