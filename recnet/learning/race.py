"""Several starts, of which the poor ones are dropped early."""

import math
from functools import partial, reduce

from recnet.learning.ascent import Ascent, FullBatch
from recnet.learning.runs import HALTS, Outcome, StartingPoint, better, reported
from recnet.learning.settings import STARTS

FORESIGHT = 10
"""A start is judged by the sum of its gains at their present decay, up to so many times its last."""
ALIKE = 1e-4
"""Starts whose objectives differ by less have found the same maximum."""
SLOW, SECOND_HEAT = 60, 8
"""A winner that took more iterations than this gets so many new rivals."""


def race(fit: FullBatch, starting_point: StartingPoint) -> Outcome:
    """The best start. If all that went on collapse, those that were dropped go on in turn."""
    runs: list[Ascent] = []
    try:
        _heat(fit, starting_point, runs, fit.settings.restarts)
        if _is_doubtful(runs):
            _heat(fit, starting_point, runs, min(SECOND_HEAT, STARTS[1] - len(runs)))
    except KeyboardInterrupt:
        if not runs:
            raise
        runs[0].outcome.history.stop_reason = "interrupted"
    for run in runs:
        history = run.outcome.history
        if not run.ended and history.stop_reason == "epochs" and len(history.objective) < fit.settings.epochs:
            history.stop_reason = "dropped"
    outcomes = [run.outcome for run in runs]
    halted = any(outcome.history.stop_reason in HALTS for outcome in outcomes)
    entrants = [one for one in outcomes if halted or one.history.stop_reason != "dropped"]
    # Rounding does not choose between starts that found the same maximum.
    best = reduce(partial(better, margin=0 if fit.validation else ALIKE / 10), entrants)
    return reported(best, [outcome.summary() for outcome in outcomes])


def _is_doubtful(runs: list[Ascent]) -> bool:
    """Whether few starts ran, and the best was slow to arrive, as it is when a state is left idle."""
    if len(runs) >= STARTS[1] or any(run.outcome.history.stop_reason in HALTS for run in runs):
        return False
    best = reduce(better, (run.outcome for run in runs))
    return best.reason == "degenerate" or (best.reason == "converged" and len(best.history.objective) > SLOW)


def _heat(fit: FullBatch, starting_point: StartingPoint, tried: list[Ascent], count: int) -> None:
    """Race so many new starts among themselves."""

    def halted(run: Ascent, until: int | None) -> bool:
        return run.advance(until, racing=True).history.stop_reason in HALTS

    for restart in range(len(tried), len(tried) + count):
        tried.append(Ascent(fit, restart, starting_point(restart), optional=True))
        if halted(tried[-1], fit.settings.rounds[0][0]):
            return
    if not any(run.has_begun for run in tried):
        Ascent(fit, 0, starting_point(0)).advance()  # It raises the error that says why.
    leaders = runs = tried[-count:]
    reserves, reached = list[Ascent](), dict[Ascent, float]()
    for until, one_in in fit.settings.rounds:
        if any(halted(run, until) for run in leaders):
            return
        reached |= {run: max(_course(run, until), default=-math.inf) for run in leaders}
        ranked, kept = _ranked(leaders, until), math.ceil(len(runs) / one_in)
        leaders, reserves = ranked[:kept], ranked[kept:] + reserves
    wanted, ended = len(leaders), list[float]()
    for run in leaders + reserves:
        # One that was dropped goes on, if it had already come further than those that were not.
        if len(ended) < wanted or reached[run] > max(ended) + ALIKE:
            if halted(run, None):
                return
            if run.is_sound:
                ended.append(max(run.outcome.history.objective, default=-math.inf))
    if not any(run.is_sound for run in tried):
        max(tried, key=lambda run: (run.outcome.failure is None, run.outcome.merit)).advance()


def _course(run: Ascent, until: int) -> list[float]:
    """A run's objectives as they were known after `until` iterations, so that a resumed fit decides alike."""
    values = run.outcome.history.objective[: min(until, run.handed_over if run.handed_over > 0 else until)]
    return [] if 0 < run.collapsed <= len(values) else values


def _ranked(runs: list[Ascent], until: int) -> list[Ascent]:
    """The most promising first, and copies of those after all others."""

    def prospect(run: Ascent) -> float:
        if len(values := _course(run, until)) < 3:
            return values[-1] if values else -math.inf
        before, last = values[-2] - values[-3], values[-1] - values[-2]
        return values[-1] + last * (min(last / (before - last), FORESIGHT) if before > last else FORESIGHT)

    prospects = {run: prospect(run) for run in runs}
    distinct: list[Ascent] = []
    for run in runs:
        if prospects[run] > -math.inf and all(
            abs(prospects[run] - prospects[one]) > ALIKE for one in distinct
        ):
            distinct.append(run)
    return sorted(runs, key=lambda run: (run not in distinct, -prospects[run]))
