"""The settings of a gradient fit, checked and with their defaults filled in."""

import math
from dataclasses import dataclass
from typing import Literal

from recnet.arguments import ArgumentError, finite_number, one_of, whole_number
from recnet.backend import StepRule

Optimizer = Literal["adam", "adagrad", "sgd"]

LEARNING_RATES: dict[Optimizer, float] = {"adam": 0.01, "adagrad": 0.05, "sgd": 0.01}
# Adagrad does as well on a treebank, but its steps shrink too soon to reach outputs that are far from zero.
DEFAULT_OPTIMIZER: Optimizer = "adam"
# Large data can afford larger batches, whose steps leave less noise in the parameters that are kept.
STEPS_PER_EPOCH, BATCH_SIZES = 128, (32, 128)

# Learning takes a number of examples, however few of them make an epoch.
EXAMPLES, EPOCHS = 128_000, (10, 1_000)
STEPS_OF_PATIENCE, PATIENCE = 500, (3, 50)
TOLERANCE = 1e-5


@dataclass(frozen=True, slots=True)
class Settings:
    """How to step, and when to stop."""

    rule: StepRule
    epochs: int
    patience: int
    tolerance: float | None
    """The relative change of the objective, over `patience` epochs, that counts as none."""
    restarts: int
    exact_objective: bool


def check_method(method: str | None, *, checkpoint: object, resume: bool) -> None:
    """Refuse, by name, the ways of fitting that do not exist."""
    if method is not None and one_of("method", method, ("gradient", "em")) == "em":
        raise ArgumentError('`method="em"` is not available yet; use `method="gradient"`')
    if checkpoint is not None or resume:
        raise ArgumentError("checkpoints are not available yet; `save` between calls of `fit` instead")


def choose_settings(
    structures: int,
    *,
    epochs: int | None,
    batch_size: int | None,
    optimizer: str | None,
    learning_rate: float | None,
    weight_decay: float,
    clip: float | None,
    patience: int | None,
    restarts: int,
    exact_objective: bool,
    seed: int,
) -> Settings:
    """Settings for a training set of so many structures. `None` asks for the default."""
    name = one_of("optimizer", DEFAULT_OPTIMIZER if optimizer is None else optimizer, LEARNING_RATES)
    rate = LEARNING_RATES[name] if learning_rate is None else learning_rate
    size = _within(structures / STEPS_PER_EPOCH, BATCH_SIZES) if batch_size is None else batch_size
    rule = StepRule(
        optimizer=name,
        learning_rate=finite_number("learning_rate", rate, zero=True),
        batch_size=min(whole_number("batch_size", size, least=1), max(structures, 1)),
        weight_decay=finite_number("weight_decay", weight_decay, zero=True),
        clip=None if clip is None else finite_number("clip", clip, zero=False),
        seed=whole_number("seed", seed, least=0),
    )
    steps = max(1, math.ceil(structures / rule.batch_size))
    most = _within(EXAMPLES / max(structures, 1), EPOCHS) if epochs is None else epochs
    most = whole_number("epochs", most, least=0)
    if patience is None:
        patience = _within(min(STEPS_OF_PATIENCE / steps, most / 4), PATIENCE)
    return Settings(
        rule=rule,
        epochs=most,
        patience=whole_number("patience", patience, least=1),
        tolerance=TOLERANCE if epochs is None else None,
        restarts=whole_number("restarts", restarts, least=1),
        exact_objective=bool(exact_objective),
    )


def _within(value: float, bounds: tuple[int, int]) -> int:
    return min(max(math.ceil(value), bounds[0]), bounds[1])
