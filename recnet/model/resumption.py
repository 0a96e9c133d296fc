"""This module checks that a checkpoint belongs to this model, this data and these settings."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet._support.cores import usable_cores
from recnet._support.reporting import warn_of_fit
from recnet.engine.engine import Engine
from recnet.engine.state import State
from recnet.learning.problem import Problem
from recnet.learning.schedules import multipliers
from recnet.learning.settings import Options, Settings
from recnet.storage import Saved
from recnet.version import __version__
from recnet_dsl.types import NODES

Facts = Mapping[str, Any]
"""Facts are JSON values, under the names that messages give them. Checkpoints store these names."""


def facts_of(
    engine: Engine,
    settings: Settings,
    given: Options,
    train: Problem,
    held_out: Problem | None,
    *,
    watch: str | None,
    inference: str,
) -> Facts:
    """Collect all that decides the course of a fit, except the model and `epochs`."""
    rule = settings.rule
    options: dict[str, Any] = {"method": settings.method, "backend": engine.backend_name, "seed": rule.seed}
    options |= {"inference": inference, "watch": watch, "restarts": given.restarts}
    # Their defaults follow `epochs`, which may be raised.
    options |= {"patience": given.patience, "tolerance": given.tolerance}
    options["freeze"] = ", ".join(given.freeze) or None
    if settings.method == "gradient":
        stepping = ("optimizer", "learning_rate", "batch_size", "weight_decay", "clip")
        options |= {name: getattr(rule, name) for name in stepping}
        options["exact_objective"] = settings.exact_objective
        options["schedule"] = None if settings.plateaus else given.schedule or "constant"
        if callable(given.schedule):
            marks = ", ".join(f"{value:g}" for value in multipliers(given.schedule, 0, 1, 4))
            options["schedule"] = f"a function that goes {marks}"
    return {
        "the data": train.fingerprint(),
        "the validation data": None if held_out is None else held_out.fingerprint(),
    } | {f"`{name}`": value for name, value in options.items()}


def circumstances(engine: Engine) -> Facts:
    """Collect the facts that change a fit only by rounding."""
    threads = int(engine.threads or usable_cores()) if engine.backend_name == "compiled" else 1
    return {"`threads`": threads, "`share`": engine.share, "recnet's version": __version__}


def check_model(file: str, saved: Saved, state: State) -> None:
    """Refuse a checkpoint of another model."""
    if difference := next(_model_differences(saved, state), None):
        raise _refusal(file, f"it is of another model: {difference}")


def check_facts(file: str, stored: Facts, present: Facts) -> None:
    """Refuse a checkpoint of other data or settings."""
    if differences := _differences(stored, present):
        raise _refusal(file, differences)


def warn_of_move(file: str, stored: Facts, present: Facts) -> bool:
    """Warn if the circumstances have changed, and return whether they have."""
    if differences := _differences(stored, present):
        warn_of_fit(f"{file}: {differences}, so the fit may differ from an unbroken one by rounding")
    return bool(differences)


def _model_differences(saved: Saved, state: State) -> Iterator[str]:
    engine = state.engine
    for number, (was, now) in enumerate(zip_longest(saved.text.splitlines(), engine.text.splitlines()), 1):
        if was != now:
            yield f"the texts differ at line {number}"

    def described(constants: Mapping[str, float], dtype: str, seed: int) -> Facts:
        named = {f"the constant `{name}`": value for name, value in constants.items()}
        return named | {"`dtype`": dtype, "the model's `seed`": seed}

    present = described(dict(engine.signature.constants), engine.dtype.name, state.seed)
    if differences := _differences(described(saved.constants, saved.dtype, saved.seed), present):
        yield differences
    # A model that is not prepared takes the alphabets of the checkpoint, and the parameters that they size.
    for name, alphabet in state.binder.fitted.items():
        if name in saved.alphabets and not alphabet.lists(saved.alphabets[name].values()):
            what = "the skeleton" if name == NODES else f"the alphabet of `{name}`"
            yield f"{what} differs, as it would on other data"
    for name in (p.name for p in engine.signature.parameters if p.fixed and p.name in state.arrays):
        if name not in saved.params or not np.array_equal(saved.params[name], state.arrays[name]):
            yield f"the fixed parameter `{name}` has other values"


def _differences(stored: Facts, present: Facts) -> str:
    def shown(value: object) -> str:
        return "not given" if value is None else str(value)

    return "; ".join(
        f"{name} was {shown(stored[name])}, and is now {shown(value)}"
        for name, value in present.items()
        if stored.get(name, value) != value
    )


def _refusal(file: str, difference: str) -> ArgumentError:
    # It quotes the file, whose JSON can hold half a surrogate pair.
    difference = difference.encode(errors="backslashreplace").decode()
    return ArgumentError(
        f"{file}: cannot resume: {difference}\n"
        "help: repeat the call that wrote it; or start afresh, without `resume`; "
        "or `load` it as a model and `fit` that"
    )
