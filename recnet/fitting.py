"""One call of `fit`: from checking the data to putting the trained parameters in place."""

import math
import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.aligned import aligned_copy
from recnet.arguments import ArgumentError, one_of
from recnet.backend import Arrays
from recnet.checkpoints import Checkpoint
from recnet.engine import INFERENCES
from recnet.errors import ModelError
from recnet.learning.descent import Descent, has_fallen, still_climbing
from recnet.learning.divergence import smaller_steps
from recnet.learning.em import EM
from recnet.learning.floors import Floors
from recnet.learning.history import History
from recnet.learning.problem import Problem
from recnet.learning.progress import show_progress
from recnet.learning.runs import Outcome, Validation
from recnet.learning.settings import Settings
from recnet.learning.snapshots import Snapshots
from recnet.learning.starts import input_frequencies, start_of, started_from_data
from recnet.resumption import facts_of
from recnet.sources import Source
from recnet.state import State


def fit(
    state: State,
    data: Source,
    settings: Settings,
    *,
    validation: Source | None,
    watch: str | None,
    inference: str,
    progress: bool | None,
    checkpoint: Checkpoint | None,
) -> History:
    """Train copies of the parameters, which then take the place of the model's."""
    engine = state.engine
    one_of("inference", inference, INFERENCES)
    if watch is not None and validation is None:
        raise ArgumentError("`watch` names a metric of the validation data, so it needs `validation`")
    if all(parameter.fixed for parameter in engine.signature.parameters):
        raise ModelError(f"{engine.file}: there is nothing to fit: the model has no free parameter")

    origin = state if checkpoint is None else checkpoint.origin(state)
    # Both sets are checked before the alphabets are adopted, since that cannot be undone.
    binder = origin.binder_for(data)
    train = data.problem(engine, binder, inference, "fit")
    held_out = None if validation is None else validation.problem(engine, binder, inference, "validate on")
    origin.prepare(binder, data)
    if checkpoint is not None:
        facts = facts_of(engine, settings, train, held_out, watch=watch, inference=inference)
        checkpoint.begin(origin, facts, settings.epochs)

    # The likelihood conditions on an input's observed values, so no step would learn from them.
    held = input_frequencies(engine.signature, origin.arrays, train.each)
    if held:
        settings = replace(settings, rule=replace(settings.rule, frozen=frozenset(held)))
    start = partial(_starting_point, origin, train, held, settings.rule.seed)
    free = [p for p in engine.signature.parameters if not p.fixed and p.name not in held]
    stopping = None if held_out is None else _validation(origin, held_out, watch)
    with checkpoint or nullcontext(), show_progress(progress, settings) as display:
        learner: EM | Descent
        if settings.method == "em":
            floors = Floors(engine.signature, train, engine.dtype)
            learner = EM(
                train, stopping, settings, display, free, floors, engine.dtype, origin.epochs, checkpoint
            )
        else:
            snapshots = Snapshots(engine.signature, free, train)
            learner = Descent(train, stopping, settings, display, origin.epochs, free, snapshots, checkpoint)
        outcome = learner.run(start)
        state.adopt(binder)
        state.params._arrays, state.params._provisional = outcome.params, []
        state.epochs = learner.epochs_run
        if checkpoint is not None:
            best_is_elsewhere = stopping is not None and outcome.history.best_epoch is None
            checkpoint.finish(state.arrays, state.epochs, best=best_is_elsewhere)
    if outcome.failure is not None:
        raise outcome.failure
    if isinstance(learner, EM) and outcome.history.objective:
        learner.floors.warn(outcome.params)
    if isinstance(learner, Descent) and "epochs" not in settings.given and still_climbing(outcome.history):
        warnings.warn(
            f"the default {settings.epochs} epochs ended while the objective was still rising fast\n"
            "help: fit for more epochs, raise the learning rate, or scale inputs and outputs to about 1",
            stacklevel=3,
        )
    if isinstance(learner, Descent) and (fall := has_fallen(outcome.history)):
        warnings.warn(
            f"the objective fell from {fall[0]:.4g} to {fall[1]:.4g}, so training is diverging\n"
            f"help: {smaller_steps(settings.rule)}",
            stacklevel=3,
        )
    _warn_of_outcome(outcome, stopping, engine.dtype)
    return outcome.history


def _warn_of_outcome(outcome: Outcome, stopping: Validation | None, dtype: np.dtype[Any]) -> None:
    epochs = len(outcome.history.objective)
    if stopping is not None and epochs and outcome.merit == -math.inf:
        warnings.warn(
            f"`{stopping.watch}` was never finite on the validation data, so the last epoch is kept\n"
            "help: a prior such as `Dirichlet(1.1)` keeps values possible that the training data lacks",
            stacklevel=4,
        )
    if outcome.history.stop_reason == "decreased":
        hint = 'use dtype="float64"' if dtype == np.float32 else "try other starting values, or a prior"
        warnings.warn(
            f"iteration {epochs + 1} of EM would have lowered the objective, and was not taken\nhelp: {hint}",
            stacklevel=4,
        )


def _starting_point(
    state: State, data: Problem, held: Arrays, seed: int, restart: int
) -> dict[str, NDArray[Any]]:
    arrays, given = state.params._starting_point(restart, seed=seed), dict(held)
    for parameter in started_from_data(state.engine.signature) if restart else ():
        value = start_of(
            state.engine.signature,
            parameter,
            arrays[parameter.name].shape,
            data.each,
            seed=seed,
            restart=restart,
        )
        if value is not None:
            given[parameter.name] = value
    return arrays | {name: aligned_copy(value, state.engine.dtype) for name, value in given.items()}


def _validation(state: State, held_out: Problem, watch: str | None) -> Validation:
    metrics = held_out.score(state.arrays)
    default = "objective" if "objective" in metrics else "log_likelihood"
    watch = one_of("watch", default if watch is None else watch, metrics)
    if not math.isfinite(metrics[watch]):
        held_out.require_possible(state.arrays)
    return Validation(held_out.score, watch)
