"""The options of a fit, and the rule that chooses those which are left out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from recnet._support.arguments import ArgumentError, finite_number, one_of, whole_number
from recnet.backend import StepRule
from recnet.learning.schedules import NAMED, Schedule, tail

Optimizer = Literal["adam", "adamw", "adagrad", "sgd"]
Method = Literal["gradient", "em", "lbfgs"]
METHODS: tuple[Method, ...] = ("gradient", "em", "lbfgs")
STEPPING = ("batch_size", "optimizer", "learning_rate", "schedule", "weight_decay", "clip")
"""The options that only gradient training has."""

SMALL = 500
"""The most free entries of a model whose curvature is measured, at one pass over the data for each."""
LARGE, NODES_PER_ENTRY = 20_000, 2
"""The most free entries that are maximised, if the data has so many nodes for each. More would overfit."""
CHECK = 5e8
"""The most work, in nodes times entries squared, to confirm a maximum where nothing is hidden."""

LEARNING_RATES: dict[Optimizer, float] = {"adam": 0.01, "adamw": 0.01, "adagrad": 0.05, "sgd": 0.01}
# Adagrad does as well on a treebank, but its steps shrink too soon for most regressions.
DEFAULT_OPTIMIZER: Optimizer = "adam"
# Large data can afford larger batches, whose steps leave less noise in the parameters that are kept.
STEPS_PER_EPOCH, BATCH_SIZES = 128, (32, 128)

# Learning takes a number of examples, however few of them make an epoch.
EXAMPLES, EPOCHS = 128_000, (10, 1_000)
STEPS_OF_PATIENCE, PATIENCE = 500, (3, 50)
GRAPH_STEPS_OF_PATIENCE, GRAPH_PATIENCE = 2_000, (3, 200)
"""Graph models often have few labels, whose curves are noisy. A short patience takes that for a plateau."""

FULL_BATCH_EPOCHS, FULL_BATCH_PATIENCE = 1_000, 20
WORK, STARTS, FEWEST_EPOCHS = 1e7, (4, 24), 100
"""The starts share so much work, in nodes times entries. A fit of fewer epochs has just one."""
ROUNDS, SHORT_ROUNDS = ((10, 3), (40, 8)), ((4, 2), (8, 4))
"""After so many iterations, one start in so many goes on. Much data tells them apart sooner."""


@dataclass(frozen=True, slots=True)
class Options:
    """The checked options of `Model.fit`. `None` leaves one to the rule."""

    method: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    schedule: str | Schedule | None = None
    weight_decay: float = 0.0
    clip: float | None = None
    patience: int | None = None
    tolerance: float | None = None
    restarts: int | None = None
    exact_objective: bool = True
    seed: int = 0
    freeze: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("optimizer", LEARNING_RATES)):
            if (value := getattr(self, name)) is not None:
                one_of(name, value, choices)
        for name, least in (("epochs", 0), ("batch_size", 1), ("patience", 1), ("restarts", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, least=least))
        for name in ("learning_rate", "weight_decay", "clip", "tolerance"):
            if (value := getattr(self, name)) is not None or name == "weight_decay":
                object.__setattr__(self, name, finite_number(name, value, zero=name != "clip"))
        schedule = self.schedule
        if not (schedule is None or callable(schedule) or (isinstance(schedule, str) and schedule in NAMED)):
            raise ArgumentError(
                f"`schedule` must be {' or '.join(map(repr, NAMED))} or a function of the share of training "
                f"that is done, not {schedule!r}"
            )

    def among(self, names: Iterable[str]) -> list[str]:
        """List the options among `names` that were given."""
        return [
            n for n in names if getattr(self, n) is not None and (n != "weight_decay" or self.weight_decay)
        ]


@dataclass(frozen=True, slots=True)
class Traits:
    """What the rule knows of the model and the data."""

    structures: int
    nodes: int
    entries: int
    """The number of entries of the free parameters."""
    hidden: bool
    layered: bool
    exact: bool = True
    """Whether inference is."""
    local_maxima: bool = False
    """Whether there may be several, and the model has values that wait for a start."""
    smooth: bool = True
    """Whether the gradient is that of the objective, as a line search needs."""
    gaussian: bool = False
    """Whether some state is Gaussian. No parameter then has a closed-form M-step."""
    graphs: bool = False
    """Whether the model is over graphs, or has rounds or bags."""
    dropout: bool = False
    """Whether such a model has dropout."""

    @property
    def small(self) -> bool:
        return not self.layered and self.entries <= SMALL


@dataclass(frozen=True, slots=True)
class Settings:
    """How to step, and when to stop."""

    method: Method
    rule: StepRule
    """EM and L-BFGS read only its `seed` and what is `frozen`."""
    epochs: int
    patience: int
    tolerance: float | None
    """The relative change of the objective that counts as none; `None` for tests that no unit changes."""
    restarts: int
    rounds: tuple[tuple[int, int], ...]
    """The rounds of a race among the restarts; see `ROUNDS`."""
    exact_objective: bool
    given: frozenset[str]
    """The options that are no defaults."""
    schedule: Schedule
    plateaus: bool
    """Whether the rate is also cut after each `wait` epochs without a gain."""
    wait: int
    finish: bool
    """Whether L-BFGS finishes what EM begins."""
    measure: bool
    """Whether L-BFGS measures the curvature."""
    confirm: bool
    """Whether it does so at the end, even if its own estimate has brought it there."""
    dropout: bool
    """See `Traits.dropout`."""


def choose_method(options: Options, traits: Traits) -> Method:
    """The way of fitting."""
    if options.method is not None:
        return one_of("method", options.method, METHODS)
    if not traits.smooth:
        return "gradient"
    if traits.hidden:
        return "lbfgs" if traits.gaussian else "em"
    stepped = options.among(("epochs", *STEPPING)) or not options.exact_objective
    determined = not traits.layered and traits.entries <= min(LARGE, traits.nodes / NODES_PER_ENTRY)
    return "lbfgs" if (traits.small or determined) and not stepped else "gradient"


def choose_settings(options: Options, traits: Traits, *, validated: bool = False) -> Settings:
    """Fill in the defaults."""
    method, structures = choose_method(options, traits), max(traits.structures, 1)
    rule, stepped = _step_rule(options, traits), method == "gradient"
    steps = math.ceil(structures / rule.batch_size)
    epochs, patience, tolerance = options.epochs, options.patience, options.tolerance
    if epochs is None:
        epochs = _within(EXAMPLES / structures, EPOCHS) if stepped else FULL_BATCH_EPOCHS
    if traits.graphs:
        span, share, bounds = GRAPH_STEPS_OF_PATIENCE / steps, 1 / 2, GRAPH_PATIENCE
    else:
        span, share, bounds = STEPS_OF_PATIENCE / steps, 1 / 4, PATIENCE
    if patience is None:
        patience = _within(min(span, epochs * share), bounds) if stepped else FULL_BATCH_PATIENCE
    # The objective is measured without dropout, so a fall in it need not mean that the steps are too long.
    blind = stepped and traits.dropout and not validated
    plateaus = options.schedule is None and options.learning_rate is None
    schedule = NAMED[options.schedule] if isinstance(options.schedule, str) else options.schedule
    # A schedule that was asked for is followed to its end.
    if (
        stepped
        and tolerance is None
        and (blind or options.epochs is not None or schedule not in (None, NAMED["constant"]))
    ):
        tolerance = 0.0
    restarts = options.restarts
    if restarts is None:
        several = traits.local_maxima and not (stepped or traits.layered) and epochs >= FEWEST_EPOCHS
        restarts = _within(WORK / max(traits.nodes * traits.entries, 1), STARTS) if several else 1
    measure = traits.entries <= SMALL and traits.exact and traits.smooth
    return Settings(
        method=method,
        rule=rule,
        epochs=epochs,
        patience=patience,
        tolerance=tolerance,
        restarts=restarts,
        rounds=SHORT_ROUNDS if restarts == STARTS[0] and traits.small else ROUNDS,
        exact_objective=bool(options.exact_objective),
        given=frozenset(options.among(("method", "epochs", "patience", "tolerance", "restarts", *STEPPING))),
        schedule=schedule or (tail if plateaus and options.epochs is None else NAMED["constant"]),
        plateaus=plateaus and not blind,
        # It does not follow `epochs`, which a fit that is resumed may raise.
        wait=math.ceil((options.patience or _within(span, bounds)) / 2),
        finish=traits.small and measure and options.method is None and options.epochs is None,
        measure=measure,
        confirm=measure and (traits.hidden or traits.nodes * traits.entries**2 <= CHECK),
        dropout=traits.dropout,
    )


def _step_rule(options: Options, traits: Traits) -> StepRule:
    name = one_of("optimizer", options.optimizer or DEFAULT_OPTIMIZER, LEARNING_RATES)
    size = options.batch_size or _within(traits.structures / STEPS_PER_EPOCH, BATCH_SIZES)
    return StepRule(
        optimizer=name,
        learning_rate=LEARNING_RATES[name] if options.learning_rate is None else options.learning_rate,
        batch_size=min(size, max(traits.structures, 1)),
        weight_decay=options.weight_decay,
        clip=options.clip,
        seed=options.seed,
        frozen=frozenset(options.freeze),
    )


def _within(value: float, bounds: tuple[int, int]) -> int:
    return min(max(math.ceil(value), bounds[0]), bounds[1])
