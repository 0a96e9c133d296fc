"""The programs that are compared. Each module has a subclass of `Base`, `Runner(workload, batch)`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass


class Base(ABC):
    @abstractmethod
    def loss(self) -> float:
        """Minus the log-likelihood of all the trees."""

    @abstractmethod
    def steps(self, count: int | None) -> None:
        """Take a step of plain SGD on each of the first `count` batches, or on all, in their order."""

    def train(self, passes: int) -> None:
        """What is timed."""
        for _ in range(passes):
            self.steps(None)


@dataclass(frozen=True)
class Contender:
    title: str
    module: str
    package: str | None
    """What has to be installed."""
    inference_batches: tuple[int, ...]
    """The sizes among which its best is sought."""
    models: tuple[str, ...] = ("sentiment", "tree_lstm")


CONTENDERS = {
    "recnet": Contender("recnet", "in_recnet", "recnet", (1,)),  # It batches inference by itself.
    "dynet": Contender("DyNet", "in_dynet", "dynet", (1, 32, 256)),
    "torch": Contender("PyTorch", "in_torch", "torch", (32, 256, 1024)),
    "c": Contender("C by hand", "in_c", None, (1, 8, 32, 256), ("sentiment",)),
}
