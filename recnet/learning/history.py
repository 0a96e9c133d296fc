"""What a fit reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from recnet_dsl._host.display import Displayed

StopReason = Literal[
    "converged",
    "epochs",
    "early_stopping",
    "stalled",
    "degenerate",
    "decreased",
    "callback",
    "interrupted",
    "dropped",
    "diverged",
]
"""The last two are of restarts that were not chosen."""


@dataclass(slots=True)
class History(Displayed):
    """The course of a fit, or of its best restart. The lists have an entry for each finished epoch."""

    stop_reason: StopReason = "epochs"
    objective: list[float] = field(default_factory=list)
    """The summed log-likelihood of the training data, plus log prior, minus penalties."""
    validation: list[dict[str, float]] = field(default_factory=list)
    """`Model.score` of the validation data, if there is any."""
    best_epoch: int | None = None
    """The epoch, counted from 1, whose parameters were kept: the best on the validation data, or else the
    best before a fall."""
    restarts: list[dict[str, Any]] = field(default_factory=list)
    """A dict for each start, with its `objective`, its `stop_reason`, and whether it is `degenerate`."""

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A pickle of recnet 0.2.0 has no `restarts`."""
        self.restarts = []
        for name, value in state[1].items():
            setattr(self, name, value)

    def to_pandas(self) -> Any:
        """A data frame with a row per epoch: the `objective`, and each metric as `validation.NAME`."""
        from recnet._support.extras import require

        pandas = require("pandas", extra="pandas", purpose="`to_pandas`")
        frame = pandas.DataFrame({"objective": self.objective}, dtype=float)
        frame = frame.join(pandas.DataFrame(self.validation).add_prefix("validation."))
        return frame.set_axis(pandas.RangeIndex(1, len(frame) + 1, name="epoch"))

    def plot(self) -> Any:
        """The learning curves, as a matplotlib figure with a panel for the objective and for each metric."""
        from recnet.learning.curves import learning_curves

        return learning_curves(self.objective, self.validation, self.best_epoch)
