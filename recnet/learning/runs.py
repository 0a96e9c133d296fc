"""What every way of fitting shares: held-out data, the end of a run, and the best of several."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.divergence import DivergenceError
from recnet.learning.history import History, StopReason

StartingPoint = Callable[[int], dict[str, NDArray[Any]]]
"""New arrays for each restart, counted from 0."""
Observer = Callable[[Arrays, History, int], bool]
"""Told of the parameters, the history and the model's count of epochs after each. `True` ends the fit."""
HALTS = ("interrupted", "callback")
"""The reasons that end all restarts."""


@dataclass(frozen=True, slots=True)
class Validation:
    """Held-out metrics, and the one of them that early stopping watches."""

    score: Callable[[Arrays], dict[str, float]]
    watch: str
    falls: bool
    """Whether it falls as the model improves."""
    start: dict[str, float]
    """The metrics before the fit."""
    slack: float
    """How much worse than that a fit may end."""

    def has_lost(self, outcome: "Outcome") -> bool:
        """Whether its best epoch is much worse than its start."""
        return bool(outcome.history.best_epoch) and outcome.merit < self.merit(self.start) - self.slack

    def merit(self, metrics: dict[str, float]) -> float:
        """The watched metric, with its sign such that more is better."""
        value = -metrics[self.watch] if self.falls else metrics[self.watch]
        return -math.inf if math.isnan(value) else value


@dataclass(slots=True)
class Outcome:
    """Where one restart ended."""

    params: dict[str, NDArray[Any]]
    history: History
    merit: float = -math.inf
    """Restarts are compared by this: the watched metric, or without validation the objective."""
    failure: DivergenceError | None = None
    degeneracy: str | None = None
    """Why its likelihood has no maximum to speak of, if it has none."""
    obstacle: str | None = None
    """The error that every further step met, if that is why it stalled."""

    def note(self, objective: float, params: Arrays, validation: Validation | None) -> bool:
        """Record an epoch that ended at `params`, and say whether it is the one to keep so far."""
        history = self.history
        if validation is None:
            self.merit, best = objective, True
        else:
            history.validation.append(validation.score(params))
            merit = validation.merit(history.validation[-1])
            # While the metric has no finite value it cannot tell epochs apart, and the latest is kept.
            if best := merit > self.merit or self.merit == -math.inf:
                self.merit, history.best_epoch = merit, len(history.objective) + 1
        history.objective.append(objective)
        return best

    def out_of_patience(self, patience: int) -> bool:
        """Whether the watched metric has gone so many epochs without a gain."""
        best = self.history.best_epoch
        return best is not None and len(self.history.objective) - best >= patience

    @property
    def is_sound(self) -> bool:
        return self.failure is None and self.degeneracy is None

    def summary(self) -> dict[str, Any]:
        """An entry of `History.restarts`."""
        values = self.history.objective[: self.history.best_epoch]
        return {
            "objective": values[-1] if values else None,
            "stop_reason": self.reason,
            "degenerate": self.degeneracy is not None,
        }

    @property
    def reason(self) -> StopReason:
        reason = self.history.stop_reason
        if self.failure is not None:
            return "diverged"
        return "degenerate" if self.degeneracy and reason not in HALTS else reason


def better(best: Outcome, other: Outcome, margin: float = 0.0) -> Outcome:
    """`other`, if it wins by more than `margin`. A failure loses to a collapse, and that to any sound fit."""
    ranks = [(one.failure is None, one.is_sound, one.merit + margin * (one is best)) for one in (best, other)]
    return other if ranks[1] > ranks[0] else best


def reported(best: Outcome, summaries: list[dict[str, Any]]) -> Outcome:
    """The chosen restart, with what became of all."""
    halts = [summary["stop_reason"] for summary in summaries if summary["stop_reason"] in HALTS]
    best.history.stop_reason, best.history.restarts = halts[0] if halts else best.reason, summaries
    return best


def best_of(restarts: int, run: Callable[[int], Outcome]) -> Outcome:
    """The best of the restarts, each run to its end."""
    best = run(0)
    summaries = [best.summary()]
    try:
        for restart in range(1, restarts):
            if summaries[-1]["stop_reason"] in HALTS:
                break
            outcome = run(restart)
            summaries.append(outcome.summary())
            best = better(best, outcome)
    except KeyboardInterrupt:
        summaries.append(Outcome({}, History("interrupted")).summary())
    return reported(best, summaries)
