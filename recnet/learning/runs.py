"""What every way of fitting shares: held-out data, the end of a run, and the best of several."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.divergence import DivergenceError
from recnet.learning.history import History

StartingPoint = Callable[[int], dict[str, NDArray[Any]]]
"""New arrays for each restart, counted from 0."""


@dataclass(frozen=True, slots=True)
class Validation:
    """Held-out metrics, and the one of them that early stopping watches."""

    score: Callable[[Arrays], dict[str, float]]
    watch: str

    def merit(self, metrics: dict[str, float]) -> float:
        """The watched metric, with its sign such that more is better."""
        value = -metrics[self.watch] if self.watch.endswith((".rmse", ".root_rmse")) else metrics[self.watch]
        return -math.inf if math.isnan(value) else value


@dataclass(slots=True)
class Outcome:
    """Where one restart ended."""

    params: dict[str, NDArray[Any]]
    history: History
    merit: float = -math.inf
    """What restarts are compared by: the watched metric, or without validation the objective."""
    failure: DivergenceError | None = None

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


def best_of(restarts: int, run: Callable[[int], Outcome]) -> Outcome:
    """The best of the restarts. One that fails is chosen only if all do."""
    best = run(0)
    try:
        for restart in range(1, restarts):
            if best.history.stop_reason == "interrupted":
                break
            outcome = run(restart)
            interrupted = outcome.history.stop_reason == "interrupted"
            best = max(best, outcome, key=lambda one: (one.failure is None, one.merit))
            if interrupted:
                best.history.stop_reason = "interrupted"
    except KeyboardInterrupt:
        best.history.stop_reason = "interrupted"
    return best
