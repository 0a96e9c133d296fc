"""What a fit reports."""

from dataclasses import dataclass, field
from typing import Literal

StopReason = Literal["converged", "epochs", "early_stopping", "decreased", "interrupted"]


@dataclass(slots=True)
class History:
    """The course of a fit, or of its best restart. The lists have an entry for each finished epoch."""

    stop_reason: StopReason = "epochs"
    objective: list[float] = field(default_factory=list)
    """The summed log-likelihood of the training data, plus log prior, minus penalties."""
    validation: list[dict[str, float]] = field(default_factory=list)
    """`Model.score` of the validation data, if there is any."""
    best_epoch: int | None = None
    """The epoch, counted from 1, whose parameters early stopping kept."""
