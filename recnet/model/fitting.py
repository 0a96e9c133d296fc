"""One call of `fit`: from checking the data to putting the trained parameters in place."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from recnet._support.aligned import aligned_copy
from recnet._support.arguments import ArgumentError, UnknownNameError, listing, one_of
from recnet._support.reporting import warn_of_fit
from recnet.backend import Arrays
from recnet.encoding.binding import Binder
from recnet.engine.datasets import Dataset
from recnet.engine.engine import INFERENCES, Engine
from recnet.engine.metrics import lower_is_better
from recnet.engine.state import State
from recnet.engine.training import Training, has_dropout
from recnet.engine.weighting import Weighting
from recnet.errors import ModelError
from recnet.learning.ascent import NO_ERROR, Ascent, FullBatch
from recnet.learning.descent import MUCH_WORSE, Descent
from recnet.learning.fixed_points import lenient
from recnet.learning.history import History, StopReason
from recnet.learning.maximiser import Maximiser
from recnet.learning.problem import Problem
from recnet.learning.progress import Progress, show_progress
from recnet.learning.race import race
from recnet.learning.runs import Observer, Outcome, Validation, best_of
from recnet.learning.settings import STEPPING, Options, Settings, choose_settings
from recnet.learning.snapshots import Snapshots
from recnet.learning.surface import Point
from recnet.learning.verdicts import SEPARATED, doubt
from recnet.model.checkpoints import Checkpoint
from recnet.model.resumption import facts_of
from recnet.storage import LastFit
from recnet.uncertainty.entries import pattern

Callback = Callable[[History], object]

NEAR_MAXIMUM = 0.5
"""The log-likelihood that gradient steps may leave ungained: estimates within a standard error."""


def fit(
    state: State,
    data: Dataset,
    options: Options,
    *,
    validation: Dataset | None,
    watch: str | None,
    inference: str,
    weighting: Weighting,
    callback: Callback | None,
    progress: bool | None,
    checkpoint: Checkpoint | None,
) -> History:
    """Train copies of the parameters, which then take the place of the model's."""
    _check(state.engine, data, options, inference)
    if watch is not None and validation is None:
        raise ArgumentError("`watch` names a metric of the validation data, so it needs `validation`")

    origin = state if checkpoint is None else checkpoint.origin(state)
    # Both sets are checked before the alphabets are adopted, since that cannot be undone.
    survey = origin.survey(data, weighting=weighting)
    engine, binder = survey.engine, survey.binder
    train = data.problem(engine, binder, inference, "fit", weighting)
    held_out = None if validation is None else validation.problem(engine, binder, inference, "validate on")
    origin.prepare(survey, options.freeze)
    origin.params._provisional = [name for name in origin.params._provisional if name in options.freeze]
    training = Training(origin, train, survey, options.freeze)
    if checkpoint is not None:
        options = checkpoint.recall(options, training)
    settings = choose_settings(options, training.traits(options, inference), validated=held_out is not None)
    if settings.method != "gradient" and (idle := options.among(STEPPING)):
        name = "EM" if settings.method == "em" else "L-BFGS"
        warn_of_fit(f'{name} has no use for {listing(idle)}; see `method="gradient"`')
    origin.last_fit = replace(origin.last_fit, weights=weighting.attribute, frozen=options.freeze)
    if checkpoint is not None:
        facts = facts_of(engine, settings, options, train, held_out, watch=watch, inference=inference)
        checkpoint.begin(training, facts, settings.epochs)

    training.settle_start(held_out)
    stopping = None if held_out is None else _validation(training, held_out, watch)
    observer = partial(_observe, state, binder, callback)
    with checkpoint or nullcontext(), show_progress(progress, settings) as display:
        if settings.method == "gradient":
            weighted = weighting != Weighting()
            outcome, epochs = _descend(training, settings, stopping, display, observer, checkpoint, weighted)
        else:
            outcome, epochs = _ascend(training, settings, stopping, display, observer, checkpoint)
        if stopping is not None and origin.epochs and stopping.has_lost(outcome):
            outcome.params, outcome.history.best_epoch = training.starting_point(settings, 0), 0
        state.last_fit = _last_fit(origin, outcome.params)
        state.adopt(binder)
        state.params._arrays, state.params._provisional, state.epochs = outcome.params, [], epochs
        if checkpoint is not None:
            best_is_elsewhere = stopping is not None and outcome.history.best_epoch is None
            checkpoint.finish(state.arrays, state.epochs, best=best_is_elsewhere)
    if outcome.failure is not None:
        raise outcome.failure
    if message := doubt(outcome, settings, stopping, engine.dtype.name):
        warn_of_fit(message)
    return outcome.history


def _check(engine: Engine, data: Dataset, options: Options, inference: str) -> None:
    """Refuse options that do not suit the model."""
    one_of("inference", inference, INFERENCES)
    parameters = {parameter.name: parameter for parameter in engine.signature.parameters}
    if unknown := [name for name in options.freeze if name not in parameters]:
        raise UnknownNameError(
            f"there is no parameter `{unknown[0]}` to freeze; the model has {listing(parameters)}"
        )
    if all(parameter.fixed for parameter in parameters.values()):
        raise ModelError(f"{engine.file}: there is nothing to fit: the model has no free parameter")
    if all(parameter.fixed or name in options.freeze for name, parameter in parameters.items()):
        raise ArgumentError("there is nothing to fit: `freeze` names every free parameter")
    if options.method == "lbfgs" and engine.signature.layered and has_dropout(engine.network):
        raise ArgumentError(
            "L-BFGS cannot fit a model with `dropout`, whose objective changes from step to step\n"
            'help: use `method="gradient"`, or take the dropout out'
        )
    if engine.hidden and inference == "mean-field" and options.method != "gradient" and not data.in_memory:
        raise ArgumentError(
            f"{'L-BFGS' if options.method == 'lbfgs' else 'EM'} under mean field needs all the data in one "
            "process, where it keeps each posterior\n"
            'help: use `method="gradient"`, or `Structures.concat` the parts'
        )


def _last_fit(origin: State, fitted: Arrays) -> LastFit:
    """Note the zeros that the fit has made. Where a caller gave some, all of them count as given."""
    before, zeros = origin.last_fit, {}
    for parameter in origin.engine.signature.parameters:
        if (made := pattern(parameter, fitted[parameter.name])) is not None:
            given = pattern(parameter, origin.arrays[parameter.name])
            if given in (None, before.learned_zeros.get(parameter.name)):
                zeros[parameter.name] = made
    return replace(before, learned_zeros=zeros)


def _descend(
    training: Training,
    settings: Settings,
    validation: Validation | None,
    progress: Progress,
    observer: Observer,
    checkpoint: Checkpoint | None,
    weighted: bool,
) -> tuple[Outcome, int]:
    problem, free, merit = training.problem, training.free, training.merit(settings, weighted=weighted)
    settings = replace(settings, rule=training.step_rule(settings))
    snapshots = Snapshots(training.signature, free, problem)
    learner = Descent(
        problem,
        validation,
        settings,
        progress,
        training.state.epochs,
        free,
        snapshots,
        merit,
        observer,
        training.state.epochs > 0 or not training.signature.layered,
        checkpoint,
        training.feedback,
    )
    outcome = learner.run(partial(training.starting_point, settings))
    # Steps that are too small, or too noisy, gain nothing either. A small model can tell.
    checked = (
        settings.measure
        and not training.signature.layered
        and settings.tolerance is None
        and not settings.rule.weight_decay
    )
    if checked and outcome.history.stop_reason == "converged":
        surface, point = (
            training.surface(),
            Point(outcome.params, problem.statistics(outcome.params), problem),
        )
        with np.errstate(all="ignore"):
            promise = Maximiser(training.coordinates(), surface, measure=True).promise(point)
        if promise * surface.gain > NEAR_MAXIMUM * len(free):
            _amend(outcome, "stalled")
    return outcome, learner.epochs_run


def _ascend(
    training: Training,
    settings: Settings,
    validation: Validation | None,
    progress: Progress,
    observer: Observer,
    checkpoint: Checkpoint | None,
) -> tuple[Outcome, int]:
    shared = FullBatch(
        training.problem,
        validation,
        settings,
        progress,
        observer,
        training.surface(),
        training.floors(),
        training.standard,
        training.bounded,
        training.separable,
        training.state.epochs,
        checkpoint,
    )
    start = partial(training.starting_point, settings)
    if settings.restarts > 1 and "restarts" not in settings.given:
        outcome = race(shared, start)
    else:
        outcome = best_of(
            settings.restarts, lambda restart: Ascent(shared, restart, start(restart)).advance()
        )
    history, unbounded = outcome.history, any(p.kind == "real" and p.step is None for p in training.free)
    exact = history.stop_reason == "converged" and history.objective and NO_ERROR < history.objective[-1] <= 0
    if exact and unbounded and training.bounded:
        outcome.degeneracy = SEPARATED
        _amend(outcome, "degenerate")
    return outcome, shared.epochs_run


def _amend(outcome: Outcome, reason: StopReason) -> None:
    """Give the chosen restart another reason than "converged"."""
    history, summary = outcome.history, outcome.summary()
    place = [entry["objective"] for entry in history.restarts].index(summary["objective"])
    history.stop_reason, history.restarts[place] = reason, summary | {"stop_reason": reason}


def _observe(
    state: State, binder: Binder, callback: Callback | None, params: Arrays, history: History, epochs: int
) -> bool:
    """Lend the model an epoch's parameters while the callback runs. After an error, it keeps them."""
    if callback is None:
        return False
    state.adopt(binder)
    before, held = (state.arrays, state.epochs), state.params
    held._arrays = {name: aligned_copy(array, array.dtype) for name, array in params.items()}
    state.epochs = epochs
    answer = callback(history)
    held._arrays, state.epochs = dict(before[0]), before[1]
    return isinstance(answer, bool | np.bool_) and bool(answer)


def _validation(training: Training, held_out: Problem, watch: str | None) -> Validation:
    params = training.state.arrays
    metrics = held_out.score(params)
    default = "objective" if "objective" in metrics else "log_likelihood"
    if training.error in metrics and training.error:
        default = training.error
    watch = one_of("watch", default if watch is None else watch, metrics)
    if not math.isfinite(metrics[watch]):
        held_out.require_possible(params)
    summed = watch in ("objective", "log_likelihood")
    size = training.observations(held_out) / training.gain if summed else abs(metrics[watch])
    score = partial(lenient, held_out.score, list(metrics))
    return Validation(score, watch, lower_is_better(watch), metrics, MUCH_WORSE * size)
