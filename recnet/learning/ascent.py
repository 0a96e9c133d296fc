"""One start of a fit on all the data at once: by EM, by L-BFGS, or by one and then the other."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Statistics
from recnet.errors import DataError
from recnet.learning.coordinates import Coordinates
from recnet.learning.divergence import DivergenceError, fault_at_start
from recnet.learning.extrapolation import extrapolated
from recnet.learning.floors import Floors
from recnet.learning.history import History, StopReason
from recnet.learning.m_steps import ClosedSteps
from recnet.learning.maximiser import Maximiser
from recnet.learning.problem import Problem
from recnet.learning.progress import Progress
from recnet.learning.quasi_newton import QuasiNewton
from recnet.learning.runs import Observer, Outcome, Validation
from recnet.learning.settings import Settings
from recnet.learning.slots import Slots
from recnet.learning.standard import Standard
from recnet.learning.surface import Point, Surface
from recnet.learning.training_state import Checkpointer, TrainingState, fitting_copies
from recnet.learning.verdicts import UNBOUNDED
from recnet_dsl.declarations import Parameter

GAIN_PER_NODE = 1e-10
"""EM has converged when it would gain less than this for each node, if it went on for ever at its rate."""
NO_ERROR = -1e-4
"""A log-likelihood of classes above this is a fit without any error."""
PLAIN_EM = 8
"""The iterations after which an EM that L-BFGS is to finish begins to leap."""
NEAR_PER_NODE, MOST_EM = 2e-5, 100
"""L-BFGS may take over from an EM that gains so little, and does after so many iterations."""


@dataclass(slots=True)
class FullBatch:
    """What the starts of one fit share."""

    problem: Problem
    validation: Validation | None
    settings: Settings
    progress: Progress
    observer: Observer
    surface: Surface
    floors: Floors
    standard: Standard
    bounded: bool
    """Whether the objective is the logarithm of a probability."""
    separable: bool
    """Whether it is a linear model of classes or counts, whose coefficients may run off to infinity."""
    epochs_run: int
    checkpointer: Checkpointer | None = None

    def coordinates(self, parameters: Sequence[Parameter]) -> Coordinates:
        return Coordinates(parameters, self.floors, self.standard)


class Ascent:
    """One start of a fit. It runs in instalments, so that several starts can be compared early."""

    def __init__(
        self, fit: FullBatch, restart: int, params: dict[str, NDArray[Any]], *, optional: bool = False
    ) -> None:
        """It is an error if the model is not defined at the first start, unless that is `optional`."""
        self._optional = optional or restart > 0
        self._fit, self.restart, self.outcome = fit, restart, Outcome(params, History())
        free, surface = fit.surface.free, fit.surface
        self._general = [p for p in free if p.step is None or fit.settings.method == "lbfgs"]
        groups = [[p for p in free if p.step and p.step.late == late] for late in (False, True)]
        self._phases = [ClosedSteps(group, fit.floors, surface.dtype) for group in groups if group]
        self._climber = QuasiNewton(fit.coordinates(self._general), surface)
        self._maximiser = Maximiser(
            fit.coordinates(free), surface, measure=fit.settings.measure, confirm=fit.settings.confirm
        )
        self._point: Point | None = None
        self._runaway: str | None = None
        self.ended = False
        self.handed_over = 0 if fit.settings.method == "lbfgs" else -1
        """The number of iterations after which L-BFGS took over; -1 while it has not."""
        self.collapsed = 0
        """The first iteration after which a spread was at its floor; 0 if none was."""

    @property
    def has_begun(self) -> bool:
        """Whether the model is defined at its start."""
        return self._point is not None

    @property
    def is_sound(self) -> bool:
        """Whether it has not failed, and has never collapsed."""
        return self.outcome.is_sound and not self.collapsed

    def advance(self, until: int | None = None, *, racing: bool = False) -> Outcome:
        """Go on to the end. In a race, pause at a collapse; and with `until`, there or where EM ends."""
        history, settings = self.outcome.history, self._fit.settings
        try:
            with np.errstate(all="ignore"):
                if self._point is None and not self.ended:
                    self._begin()
                while not self.ended and len(history.objective) < min(
                    until or settings.epochs, settings.epochs
                ):
                    if (racing and self.collapsed) or (until and self.handed_over > 0):
                        break
                    if reason := self._iterate():
                        history.stop_reason, self.ended = reason, True
        except KeyboardInterrupt:
            history.stop_reason, self.ended = "interrupted", True
        if history.objective and self._point is not None:
            final = self.ended and self._point.params is self.outcome.params
            exposure = self._point.found.exposure if final else {}
            self.outcome.degeneracy = self._fit.floors.collapse(self.outcome.params, exposure)
            if final and self._runaway:
                self.outcome.degeneracy = UNBOUNDED.format(self._runaway)
        return self.outcome

    def _begin(self) -> None:
        # No mean field starts from where another restart ended.
        outcome, problem = self.outcome, self._fit.problem.renewed()
        self._point = point = self._resume(problem) or self._first_point(problem)
        if point is None:
            outcome.failure = DivergenceError("a restart began where the model is not defined")
            self.ended = True
        elif self._fit.validation is None:
            outcome.merit = point.found.objective

    def _first_point(self, problem: Problem) -> Point | None:
        params = self.outcome.params
        with suppress(DataError) if self._optional else nullcontext():
            if self._fit.settings.epochs:
                Slots(self._general, problem, params).lower(params)
            if (point := Point(params, problem.statistics(params), problem)).is_finite:
                return point
        if self._optional:
            return None
        name = "EM" if self._fit.settings.method == "em" else "L-BFGS"
        cause = fault_at_start(problem, params) or "the gradient is not finite"
        raise DivergenceError(f"{name} cannot start: {cause}")

    def _iterate(self) -> StopReason | None:
        fit, outcome, before = self._fit, self.outcome, self._point
        assert before is not None
        if outcome.out_of_patience(fit.settings.patience):
            return "early_stopping"
        epoch, by_em = len(outcome.history.objective), self.handed_over < 0
        final = by_em and epoch + 1 == fit.settings.epochs and not self._general
        near = self.handed_over > 0
        point = self._em_step(before, final) if by_em else self._maximiser.step(before, near=near)
        if point == "converged" and fit.separable:
            self._runaway = self._maximiser.runaway(before)
        reason = point if isinstance(point, str) else None
        if reason and (epoch or by_em):
            return reason

        # A start that is the maximum already gets an epoch too, so that no history is empty.
        point = before if isinstance(point, str) else point
        self._point = point
        fit.epochs_run += 1
        if outcome.note(point.found.objective, point.params, fit.validation):
            outcome.params = point.params
        if not self.collapsed and fit.floors.collapse(point.params, {}):
            self.collapsed = epoch + 1
        converged = self._review(before, point)
        # The final iteration has no E-step to go on from, so a longer fit takes it again.
        if not final:
            self._checkpoint(point, converged)
        fit.progress.advance(self.restart, epoch, 1.0)
        fit.progress.finish_epoch(self.restart, outcome.history)
        if fit.observer(point.params, outcome.history, fit.epochs_run):
            return "callback"
        return "converged" if converged else reason

    def _em_step(self, point: Point, final: bool) -> Point | StopReason:
        fit, surface, first = self._fit, self._fit.surface, point.params
        for steps in self._phases:
            reached = surface.at(
                point, steps(point.params, point.found), last=final and steps is self._phases[-1]
            )
            if reached is None or surface.fell(point, reached):
                return "decreased"
            point = reached
        if self._general:
            return self._climber.climb(point, 1e-3 * self._least_gain())
        leaps = fit.settings.finish and fit.settings.tolerance is None and len(self._phases) == 1
        if not leaps or final or len(self.outcome.history.objective) < PLAIN_EM:
            return point
        path = first, point.params, self._phases[0](point.params, point.found)
        leap = surface.at(point, extrapolated(surface.free, path, fit.standard, fit.floors))
        return leap if leap and leap.found.objective > point.found.objective else point

    def _least_gain(self) -> float:
        return GAIN_PER_NODE * max(self._fit.problem.nodes, 100) / max(self._fit.surface.gain, 1)

    def _review(self, before: Point, after: Point) -> bool:
        """Whether an iteration's gain ends the fit. Where it ends EM only, L-BFGS takes over."""
        settings, values = self._fit.settings, self.outcome.history.objective
        gain = after.found.objective - before.found.objective
        if settings.tolerance is not None:
            return bool(
                settings.tolerance and gain <= settings.tolerance * max(abs(before.found.objective), 1)
            )
        if self._fit.bounded and after.found.objective > NO_ERROR:
            return True
        if self.handed_over >= 0:
            return False
        rate = gain / (values[-2] - values[-3]) if len(values) > 2 and values[-2] > values[-3] else 0.0
        arrived = gain <= self._least_gain() * max(1 - rate, 0.01)
        # It pays where EM would need more passes over the data than measuring the curvature does.
        passes = sum(after.params[p.name].size for p in self._fit.surface.free)
        creeping = 0 < rate < 1 and gain * rate ** (passes / 2) > self._least_gain()
        near = gain * self._fit.surface.gain <= NEAR_PER_NODE * max(self._fit.problem.nodes, 500)
        slow = len(values) >= MOST_EM or (near and creeping)
        # Steps of L-BFGS within EM can fail far from a maximum, so no gain is no proof.
        if not self.collapsed and ((arrived and self._general) or ((arrived or slow) and settings.finish)):
            self.handed_over = len(values)
            return False
        return arrived

    def _checkpoint(self, point: Point, converged: bool) -> None:
        if (checkpointer := self._fit.checkpointer) is None:
            return
        found, best = point.found, self.outcome.params
        totals = {"objective": np.array(found.objective), "log_likelihood": found.log_likelihood}
        groups = {
            "present": point.params,
            "best": best,
            "totals": totals | {"converged": np.array(converged)},
            "stage": {"handed_over": np.array(self.handed_over), "collapsed": np.array(self.collapsed)},
            "gradient": found.gradient,
            "exposure": found.exposure,
            "curvature": (self._climber if self.handed_over < 0 else self._maximiser).state(),
            "beliefs": point.problem.beliefs(),
        }
        checkpointer.note(
            self.restart, TrainingState.of(self.outcome, self._fit.epochs_run, groups), lambda: best
        )

    def _resume(self, problem: Problem) -> Point | None:
        """The point of the restart's saved state, if it has one."""
        fit, outcome = self._fit, self.outcome
        if (checkpointer := fit.checkpointer) is None or (
            saved := checkpointer.marks.get(self.restart)
        ) is None:
            return None
        groups, free = saved.groups, fit.surface.free
        exposed = [p for p in free if p.step and p.step.role != "table"]
        with checkpointer.reading():
            params, best = (fitting_copies(groups[name], outcome.params) for name in ("present", "best"))
            found = Statistics(
                groups["totals"]["log_likelihood"],
                float(groups["totals"]["objective"].item()),
                {p.name: groups["gradient"][p.name].reshape(params[p.name].shape) for p in free},
                {p.name: groups["exposure"][p.name].reshape(params[p.name].shape) for p in exposed},
            )
            if groups["totals"]["converged"].item():
                outcome.history.stop_reason, self.ended = "converged", True
            self.handed_over, self.collapsed = (
                int(groups["stage"][n].item()) for n in ("handed_over", "collapsed")
            )
            problem.set_state(groups["beliefs"])
            climber = self._climber if self.handed_over < 0 else self._maximiser
            climber.set_state(groups["curvature"], Point(params, found, problem))
        if checkpointer.moved:  # Or the next iteration could seem to fall.
            found = problem.statistics(params)
        outcome.params = params if fit.validation is None else best
        saved.rewind(outcome)
        checkpointer.note(self.restart, replace(saved, began=fit.epochs_run), lambda: best)
        fit.epochs_run += saved.epochs
        return Point(params, found, problem)
