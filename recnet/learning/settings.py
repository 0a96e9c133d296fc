"""The settings of a fit, checked and with their defaults filled in."""

import math
import warnings
from dataclasses import dataclass
from typing import Literal

from recnet.arguments import finite_number, listing, one_of, whole_number
from recnet.backend import StepRule

Optimizer = Literal["adam", "adagrad", "sgd"]
Method = Literal["gradient", "em"]
METHODS: tuple[Method, ...] = ("gradient", "em")

LEARNING_RATES: dict[Optimizer, float] = {"adam": 0.01, "adagrad": 0.05, "sgd": 0.01}
# Adagrad does as well on a treebank, but its steps shrink too soon to reach outputs that are far from zero.
DEFAULT_OPTIMIZER: Optimizer = "adam"
# Large data can afford larger batches, whose steps leave less noise in the parameters that are kept.
STEPS_PER_EPOCH, BATCH_SIZES = 128, (32, 128)

# Learning takes a number of examples, however few of them make an epoch.
EXAMPLES, EPOCHS = 128_000, (10, 1_000)
STEPS_OF_PATIENCE, PATIENCE = 500, (3, 50)
TOLERANCE = 1e-5

# EM closes in by a constant factor, so what is left to gain is many times its last gain.
EM_TOLERANCE, EM_EPOCHS, EM_PATIENCE = 1e-10, 1_000, 20


@dataclass(frozen=True, slots=True)
class Settings:
    """How to step, and when to stop."""

    method: Method
    rule: StepRule
    """EM reads only its `seed` and what is `frozen`."""
    epochs: int
    patience: int
    tolerance: float
    """The relative change of the objective that counts as none: over `patience` epochs, or one of EM."""
    restarts: int
    exact_objective: bool
    given: frozenset[str] = frozenset()
    """Those of "epochs", "patience" and "tolerance" that are no defaults."""


def choose_method(method: str | None, *, hidden: bool) -> Method:
    """The way of fitting. Those that do not exist are refused by name."""
    if method is None:
        return "em" if hidden else "gradient"
    return one_of("method", method, METHODS)


def choose_settings(
    structures: int,
    *,
    method: Method = "gradient",
    tolerance: float | None = None,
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
    stopping = {"epochs": epochs, "patience": patience, "tolerance": tolerance}
    if method == "em":
        given = {"batch_size": batch_size, "optimizer": optimizer, "learning_rate": learning_rate}
        given |= {"weight_decay": weight_decay or None, "clip": clip}
        if idle := [option for option, value in given.items() if value is not None]:
            warnings.warn(f'EM has no use for {listing(idle)}; see `method="gradient"`', stacklevel=3)
        epochs = EM_EPOCHS if epochs is None else epochs
        patience = EM_PATIENCE if patience is None else patience
    if tolerance is None:
        tolerance = EM_TOLERANCE if method == "em" else TOLERANCE if epochs is None else 0
    steps = max(1, math.ceil(structures / rule.batch_size))
    most = _within(EXAMPLES / max(structures, 1), EPOCHS) if epochs is None else epochs
    most = whole_number("epochs", most, least=0)
    if patience is None:
        patience = _within(min(STEPS_OF_PATIENCE / steps, most / 4), PATIENCE)
    return Settings(
        method=method,
        rule=rule,
        epochs=most,
        patience=whole_number("patience", patience, least=1),
        tolerance=finite_number("tolerance", tolerance, zero=True),
        restarts=whole_number("restarts", restarts, least=1),
        exact_objective=bool(exact_objective),
        given=frozenset(option for option, value in stopping.items() if value is not None),
    )


def _within(value: float, bounds: tuple[int, int]) -> int:
    return min(max(math.ceil(value), bounds[0]), bounds[1])
