"""Expectation-maximisation: closed steps where there are any, and quasi-Newton steps for the rest."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from recnet.aligned import aligned_copy
from recnet.backend import Statistics
from recnet.errors import DataError
from recnet.learning.closed import ClosedSteps
from recnet.learning.coordinates import Array, Coordinates
from recnet.learning.divergence import DivergenceError, fault_at_start
from recnet.learning.floors import Floors
from recnet.learning.history import History, StopReason
from recnet.learning.marks import Journal, Mark, fitting_copies
from recnet.learning.problem import Problem
from recnet.learning.progress import Progress
from recnet.learning.quasi_newton import Point, QuasiNewton
from recnet.learning.runs import Outcome, StartingPoint, Validation, best_of
from recnet.learning.settings import Settings
from recnet_dsl.declarations import Parameter

ROUNDING = {"float32": 2e-6, "float64": 1e-12}
"""How far the objective can seem to fall by rounding alone, relative to the size of its terms."""


@dataclass(slots=True)
class EM:
    """One call of `fit`."""

    problem: Problem
    validation: Validation | None
    settings: Settings
    progress: Progress
    free: Sequence[Parameter]
    floors: Floors
    dtype: np.dtype[Any]
    epochs_run: int
    journal: Journal | None = None

    def run(self, starting_point: StartingPoint) -> Outcome:
        """The best of the restarts."""
        return best_of(self.settings.restarts, partial(self._restart, starting_point))

    def _restart(self, starting_point: StartingPoint, restart: int) -> Outcome:
        # No mean field starts from where another restart ended.
        outcome, problem = Outcome(starting_point(restart), History()), self.problem.renewed()
        general = [parameter for parameter in self.free if parameter.step is None]
        climber = QuasiNewton(Coordinates(general, self.floors), self._trial)
        try:
            resumed, converged = self._resume(restart, outcome, problem, climber)
            point = resumed or Point(outcome.params, problem.statistics(outcome.params), problem)
            if not _finite(point.found):
                if restart:
                    outcome.failure = DivergenceError("a restart began where the model is not defined")
                    return outcome
                cause = fault_at_start(problem, point.params)
                raise DivergenceError(f"EM cannot start: {cause or 'the E-step is not finite'}")
            if self.validation is None:
                outcome.merit = point.found.objective
            reason = "converged" if converged else self._iterate(point, outcome, restart, climber)
            outcome.history.stop_reason = reason
        except KeyboardInterrupt:
            outcome.history.stop_reason = "interrupted"
        return outcome

    def _iterate(self, point: Point, outcome: Outcome, restart: int, climber: QuasiNewton) -> StopReason:
        settings, trial = self.settings, self._trial
        groups = [[p for p in self.free if p.step and p.step.late == late] for late in (False, True)]
        phases = [ClosedSteps(group, self.floors, self.dtype) for group in groups if group]
        general = any(parameter.step is None for parameter in self.free)
        for epoch in range(len(outcome.history.objective), settings.epochs):
            if outcome.out_of_patience(settings.patience):
                return "early_stopping"
            final = epoch + 1 == settings.epochs and not general
            before, size = point.found.objective, self._size(point.found) if general else 0.0
            for steps in phases:
                reached = trial(point, steps(point.params, point.found), last=final and steps is phases[-1])
                if reached is None or self._fell(point, reached):
                    return "decreased"
                point = reached
            if general:
                point = climber.climb(point, negligible=float(np.finfo(self.dtype).eps) * size)

            self.epochs_run += 1
            if outcome.note(point.found.objective, point.params, self.validation):
                outcome.params = point.params
            gain = point.found.objective - before
            converged = bool(settings.tolerance and gain <= settings.tolerance * max(abs(before), 1))
            # The final iteration has no E-step to go on from, so a longer fit takes it again.
            if not final:
                self._mark(restart, outcome, point, climber, converged)
            self.progress.advance(restart, epoch, 1.0)
            self.progress.finish_epoch(restart, outcome.history)
            if converged:
                return "converged"
        return "epochs"

    def _mark(
        self, restart: int, outcome: Outcome, point: Point, climber: QuasiNewton, converged: bool
    ) -> None:
        if self.journal is None:
            return
        found, best = point.found, outcome.params
        totals = {"objective": np.array(found.objective), "log_likelihood": found.log_likelihood}
        groups = {
            "present": point.params,
            "best": best,
            "totals": totals | {"converged": np.array(converged)},
            "gradient": found.gradient,
            "exposure": found.exposure,
            "curvature": climber.memory(),
            "beliefs": point.problem.beliefs(),
        }
        self.journal.note(restart, Mark.of(outcome, self.epochs_run, groups), lambda: best)

    def _resume(
        self, restart: int, outcome: Outcome, problem: Problem, climber: QuasiNewton
    ) -> tuple[Point | None, bool]:
        """The point of the restart's mark, if it has one; and whether it had converged there."""
        if self.journal is None or (mark := self.journal.marks.get(restart)) is None:
            return None, False
        groups = mark.groups
        exposed = [p for p in self.free if p.step and p.step.role != "table"]
        with self.journal.reading():
            params, best = (fitting_copies(groups[name], outcome.params) for name in ("present", "best"))
            found = Statistics(
                groups["totals"]["log_likelihood"],
                float(groups["totals"]["objective"].item()),
                {p.name: groups["gradient"][p.name].reshape(params[p.name].shape) for p in self.free},
                {p.name: groups["exposure"][p.name].reshape(params[p.name].shape) for p in exposed},
            )
            converged = bool(groups["totals"]["converged"].item())
            problem.believe(groups["beliefs"])
            climber.recall(groups["curvature"], Point(params, found, problem))
        if self.journal.moved:  # Or the next iteration could seem to fall.
            found = problem.statistics(params)
        outcome.params = best
        mark.rewind(outcome)
        self.journal.note(restart, replace(mark, began=self.epochs_run), lambda: best)
        self.epochs_run += mark.epochs
        return Point(params, found, problem), converged

    def _trial(self, point: Point, changes: Mapping[str, Array], *, last: bool = False) -> Point | None:
        """No step follows the `last` one, so the inward pass is all that it needs."""
        params = point.params | {name: aligned_copy(value, self.dtype) for name, value in changes.items()}
        if not all(_usable(p, params[p.name]) for p in self.free if p.name in changes):
            return None
        # A copy, so that a trial that is rejected leaves the mean field of `point` where it was.
        problem = copy(point.problem)
        try:
            if last:
                found = Statistics(np.empty(0), problem.objective(params), {}, {})
            else:
                found = problem.statistics(params)
        except DataError:
            # The data passed at the start, so these values have taken an argument out of its range.
            return None
        return Point(params, found, problem) if _finite(found) else None

    def _fell(self, before: Point, after: Point) -> bool:
        """Whether the objective is lower by more than rounding, which a flat covariance magnifies."""
        if (loss := before.found.objective - after.found.objective) <= 0:
            return False
        flatness = [_flatness(after.params[p.name]) for p in self.free if p.kind == "covariance"]
        rounding = max(ROUNDING[self.dtype.name], float(np.finfo(self.dtype).eps) * max(flatness, default=0))
        return loss > rounding * self._size(before.found)

    def _size(self, found: Statistics) -> float:
        """Of the objective's terms. Log-densities have both signs, so their sum can hide it."""
        rows = max(self.problem.nodes, 1)
        return float(np.abs(found.log_likelihood).sum()) + abs(found.objective) + rows


def _finite(found: Statistics) -> bool:
    return math.isfinite(found.objective) and all(map(_all_finite, found.gradient.values()))


def _all_finite(array: Array) -> bool:
    return int(np.count_nonzero(np.isfinite(array))) == array.size


def _flatness(covariances: Array) -> float:
    """The largest condition number among their correlation matrices."""
    deviations = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    return float(np.linalg.cond(covariances / deviations[..., None] / deviations[..., None, :]).max())


def _usable(parameter: Parameter, value: Array) -> bool:
    """Whether a new value is still of its kind, after overflow and rounding."""
    if not _all_finite(value):
        return False
    if parameter.kind == "covariance":
        return bool((np.linalg.eigvalsh(value.astype(np.float64)) > 0).all())
    return parameter.kind != "positive" or bool((value > 0).all())
