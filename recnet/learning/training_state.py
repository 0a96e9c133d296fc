"""Where a restart stands after an epoch, with all that it takes to go on from there to the same bits."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.backend import Arrays
from recnet.learning.history import History
from recnet.learning.runs import Outcome

Groups = Mapping[str, Arrays]


@dataclass(frozen=True, slots=True)
class TrainingState:
    """Nothing that it holds is changed afterwards, except that `history` may grow past its `epochs`."""

    began: int
    """The model's count of epochs when the restart began, from which its shuffles and masks follow."""
    epochs: int
    best_epoch: int | None
    merit: float
    history: History
    groups: Groups
    """The learner's own arrays."""

    @classmethod
    def of(cls, outcome: Outcome, epochs_run: int, groups: Groups) -> Self:
        history, epochs = outcome.history, len(outcome.history.objective)
        return cls(epochs_run - epochs, epochs, history.best_epoch, outcome.merit, history, groups)

    @property
    def rank(self) -> tuple[bool, float]:
        """Among restarts. One that has collapsed comes last."""
        return not self.groups["stage"].get("collapsed", np.zeros(())).any(), self.merit

    def rewind(self, outcome: Outcome) -> None:
        """Give a new outcome the course so far."""
        history, outcome.merit = outcome.history, self.merit
        history.objective = self.history.objective[: self.epochs]
        history.validation = self.history.validation[: self.epochs]
        history.best_epoch = self.best_epoch

    def packed(self) -> Groups:
        """All of it as arrays."""
        scores = self.history.validation[: self.epochs]
        course = {
            "began": np.array(self.began, np.uint64),
            "best_epoch": np.array(self.best_epoch or 0, np.int64),
            "merit": np.array(self.merit, np.float64),
            "objective": np.array(self.history.objective[: self.epochs], np.float64),
        }
        metrics = {name: np.array([row[name] for row in scores]) for name in (scores[0] if scores else ())}
        return {**self.groups, "course": course, "validation": metrics}

    @classmethod
    def unpacked(cls, groups: Groups) -> Self:
        course, metrics = groups["course"], groups["validation"]
        rows = zip(*(_numbers(column) for column in metrics.values()), strict=True)
        history = History(
            objective=_numbers(course["objective"]),
            validation=[dict(zip(metrics, row, strict=True)) for row in rows],
        )
        began, best = int(course["began"].item()), int(course["best_epoch"].item()) or None
        return cls(began, len(history.objective), best, float(course["merit"].item()), history, groups)


class Checkpointer(Protocol):
    """Keeps the latest mark of each restart. One that has ended needs it too, if `epochs` is raised."""

    marks: dict[int, TrainingState]
    moved: bool
    """Whether the marks are from a run that rounded differently."""

    def note(self, restart: int, mark: TrainingState, kept: Callable[[], Arrays]) -> None:
        """`kept` gives the parameters that the restart would end with here."""

    def reading(self) -> AbstractContextManager[None]:
        """Within this, arrays that are missing or do not fit are the fault of their file."""


def _numbers(array: NDArray[Any]) -> list[float]:
    return [float(entry.item()) for entry in array]


def fitting_copies(stored: Arrays, like: Arrays) -> dict[str, NDArray[Any]]:
    """Copies of the arrays that `like` names. They go to kernels, so they must have its shapes and dtypes."""
    for name, array in like.items():
        if (stored[name].shape, stored[name].dtype) != (array.shape, array.dtype):
            raise ValueError(f"an array for `{name}` has the wrong shape or dtype")
    return {name: aligned_copy(stored[name], array.dtype) for name, array in like.items()}
