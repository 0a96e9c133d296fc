"""The programs that are compared. Each is a `Runner`, made in a worker from a workload and options."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from workload import CHECKED_STEPS, Workload


class Runner(ABC):
    @abstractmethod
    def check(self) -> list[float]:
        """What must agree among contenders: the loss and, for one that learns, the loss after some steps."""

    @abstractmethod
    def seconds(self, passes: float) -> float:
        """The time of a pass over the data, from about this many passes; from the least it can do, at 0."""

    def warm(self) -> None:  # noqa: B027
        """Do what only a first pass has to."""


class InPasses(Runner):
    """One that is timed on whole passes."""

    fewest = 1

    @abstractmethod
    def run(self, passes: int) -> None: ...

    def ready(self, passes: int) -> None:
        """What comes before `run`, untimed."""

    def seconds(self, passes: float) -> float:
        whole = max(self.fewest, round(passes))
        self.ready(whole)
        began = time.perf_counter()
        self.run(whole)
        return (time.perf_counter() - began) / whole


class InParts(Runner):
    """One that may be too slow for whole passes. It goes on where it stopped; time counts by nodes."""

    sizes: Sequence[int]
    """The nodes in each part."""
    _next = 0

    @abstractmethod
    def run_part(self, index: int) -> None: ...

    def seconds(self, passes: float) -> float:
        parts = len(self.sizes)
        count = parts * round(passes) if passes >= 1 else max(1, round(parts * passes))
        indices = [(self._next + number) % parts for number in range(count)]
        self._next += count
        began = time.perf_counter()
        for index in indices:
            self.run_part(index)
        return (time.perf_counter() - began) * sum(self.sizes) / sum(self.sizes[index] for index in indices)


class InBatches(InParts):
    """A library that takes a neural model's batches one by one."""

    def __init__(self, workload: Workload, *, batch: int, training: bool) -> None:
        self.batches, self.training = workload.batches(batch), training
        self.sizes = [len(nodes) for nodes in self.batches]

    @abstractmethod
    def loss(self, index: int) -> float:
        """Minus the log-likelihood of a batch."""

    @abstractmethod
    def step(self, index: int) -> None:
        """Plain SGD on a batch."""

    def run_part(self, index: int) -> None:
        (self.step if self.training else self.loss)(index)

    def check(self) -> list[float]:
        if not self.training:
            return [sum(map(self.loss, range(len(self.batches))))]
        indices = range(len(self.batches))[:CHECKED_STEPS]
        before = sum(map(self.loss, indices))
        for index in indices:
            self.step(index)
        return [before, sum(map(self.loss, indices))]
