"""Gradient training: restarts of epochs of shuffled batches."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import whole_number
from recnet.backend import Arrays, Diverged, Trainer
from recnet.errors import DataError
from recnet.learning.divergence import divergence
from recnet.learning.fixed_points import MOST_RETREATS, RETREAT, Feedback, is_unsettled
from recnet.learning.history import History, StopReason
from recnet.learning.merits import Merit
from recnet.learning.problem import Problem
from recnet.learning.progress import Progress
from recnet.learning.runs import Observer, Outcome, StartingPoint, Validation, best_of
from recnet.learning.schedules import Plateaus, multipliers
from recnet.learning.settings import Settings
from recnet.learning.slots import Slots
from recnet.learning.snapshots import Snapshots
from recnet.learning.training_state import Checkpointer, TrainingState, fitting_copies
from recnet_dsl.declarations import Parameter

SECONDS_PER_CALL = 0.15
"""How long compiled code runs before Python sees to progress and Ctrl-C."""
MUCH_WORSE, FLAT = 0.05, 1e-5
"""The fall in `Merit` after which the best epoch is kept, and the change that counts as none."""


@dataclass(slots=True)
class Descent:
    """One call of `fit`."""

    problem: Problem
    validation: Validation | None
    settings: Settings
    progress: Progress
    epochs_run: int
    """The model's epochs, earlier fits included. They seed each epoch, so no order or mask is repeated."""
    free: Sequence[Parameter]
    snapshots: Snapshots
    merit: Merit
    observer: Observer
    good_start: bool
    """Whether the start may be better than any epoch: it is of an earlier fit, or of least squares."""
    checkpointer: Checkpointer | None = None
    feedback: Feedback | None = None
    """The weights to retreat with, if the model has states that are computed `until stable`."""
    _retreats: int = 0
    """How many epochs of this restart met values that did not settle, and were begun again."""
    _batches_per_call: int = 1
    _last_good: Arrays | None = None
    """A snapshot after the last epoch of this restart that ended well."""
    _best: Arrays | None = None
    """One after its best epoch: by the validation data, or else by `merit`."""

    def run(self, starting_point: StartingPoint) -> Outcome:
        """The best of the restarts."""
        return best_of(self.settings.restarts, partial(self._descend, starting_point))

    def _descend(self, starting_point: StartingPoint, restart: int) -> Outcome:
        outcome = Outcome(starting_point(restart), History())
        self._last_good, self._best, self._retreats = None, None, 0
        slots, history = Slots(self.free, self.problem, outcome.params), outcome.history
        try:
            self._run_epochs(outcome, slots, restart)
        except KeyboardInterrupt:
            slots.restore(outcome.params)
            history.stop_reason = "interrupted"
            if restart and self.validation and self._best is not None:
                # It competes with the earlier restarts by the merit of its best epoch.
                self._go_back(outcome, self._best, starting_point, restart)
            else:
                history.best_epoch = None
                if not _finite(outcome.params):
                    self._go_back(outcome, self._last_good, starting_point, restart)
        except Diverged:
            epoch, rule = len(history.objective), self.settings.rule
            self._go_back(
                outcome, self._best if self.validation else self._last_good, starting_point, restart
            )
            kept = history.best_epoch or epoch
            outcome.failure = divergence(self.problem, starting_point(restart), rule, epoch, kept)
        return outcome

    def _go_back(self, outcome: Outcome, to: Arrays | None, start: StartingPoint, restart: int) -> None:
        outcome.params = start(restart) if to is None else self.snapshots.restored(outcome.params, to)

    def _run_epochs(self, outcome: Outcome, slots: Slots, restart: int) -> None:
        params, history, settings = outcome.params, outcome.history, self.settings
        mask_seed = int(self._random(stream=0).integers(2**63))
        new_trainer, plateaus = partial(self._trainer, params, mask_seed), Plateaus(settings.wait)
        if (trainer := self._resume(restart, outcome, new_trainer, slots, plateaus)) is None:
            trainer = new_trainer()
            # A good start is not to be spoilt. A rate that the user chose is left to take its course.
            guarded = settings.plateaus and settings.epochs and self.good_start and not self.validation
            plateaus.note(self.merit(params, self.problem.objective(params)) if guarded else -math.inf)
            self._best = self.snapshots.take(params) if guarded else None
        for epoch in range(len(history.objective), settings.epochs):
            if epoch and (reason := self._reason_to_stop(outcome, plateaus)):
                history.stop_reason = reason
                break
            if settings.plateaus and plateaus.just_cut and self._best is not None:
                self.snapshots.put(params, self._best)
            order = self.problem.shuffled(self._random(stream=1))
            self.epochs_run += 1
            slots.recount(params, epoch)
            rates = multipliers(
                settings.schedule, epoch, settings.epochs, -(-len(order) // settings.rule.batch_size)
            )
            rates *= plateaus.multiplier if settings.plateaus else 1
            attempt = partial(self._epoch, params, slots, order, rates, restart, epoch)
            try:
                trainer, objective = self._retrying(attempt, params, trainer, new_trainer)
            except DataError as error:
                if not (epoch and is_unsettled(error)):
                    raise
                self.epochs_run -= 1
                self._go_back(outcome, self._last_good, lambda _: params, restart)
                history.stop_reason, outcome.obstacle = "stalled", error.reason.partition("\n")[0]
                break
            snapshot = self.snapshots.take(params)
            if not (math.isfinite(objective) and _finite(snapshot)):
                raise Diverged(order)
            self._last_good = snapshot

            outcome.note(objective, params, self.validation)
            plateaus.note(
                self.validation.merit(history.validation[-1])
                if self.validation
                else self.merit(params, objective)
            )
            if plateaus.best == epoch + 1:
                self._best = snapshot
            self._checkpoint(restart, outcome, trainer, slots, plateaus)
            self.progress.finish_epoch(restart, history)
            if self.observer(params, history, self.epochs_run):
                history.stop_reason = "callback"
                break
        if (kept := self._kept(plateaus)) is not None and kept is not self._last_good:
            outcome.params = self.snapshots.restored(params, kept)
            if not self.validation:
                history.best_epoch = plateaus.best
                outcome.merit = self.problem.objective(outcome.params)
        if self.merit.error and not self.validation and history.objective:
            outcome.merit = plateaus.merits[-1 if kept is self._last_good else plateaus.best]

    def _trainer(self, params: Arrays, mask_seed: int) -> Trainer:
        rule = replace(self.settings.rule, seed=mask_seed)
        if self.feedback is not None:
            rule = self.feedback.slowed(rule, params, self._retreats)
        return self.problem.trainer(params, rule)

    def _epoch(
        self,
        params: Arrays,
        slots: Slots,
        order: NDArray[np.int64],
        rates: NDArray[np.float64],
        restart: int,
        epoch: int,
        trainer: Trainer,
    ) -> float:
        """Take an epoch's steps, and return its objective."""
        objective = self._take_steps(trainer, order, rates, restart, epoch)
        slots.restore(params)
        if self.settings.exact_objective:
            return self.problem.objective(params)
        if self.feedback is not None:  # No epoch may end at values that do not settle.
            self.problem.objective(params)
        return objective

    def _retrying(
        self,
        attempt: Callable[[Trainer], float],
        params: Arrays,
        trainer: Trainer,
        new_trainer: Callable[[], Trainer],
    ) -> tuple[Trainer, float]:
        """Run an epoch. While a fixed point fails in it, begin again with less feedback and shorter steps."""
        if self.feedback is None:
            return trainer, attempt(trainer)
        before = dict(self.snapshots.take(params))
        for _ in range(MOST_RETREATS):
            try:
                return trainer, attempt(trainer)
            except DataError as error:
                if not is_unsettled(error):
                    raise
            before |= self.feedback.scaled(before, RETREAT)
            self.snapshots.put(params, before)
            self._retreats += 1
            trainer = new_trainer()
        return trainer, attempt(trainer)

    def _kept(self, plateaus: Plateaus) -> Arrays | None:
        """What the restart would end with now: its last epoch, unless another is better to keep."""
        fell = plateaus.merits[-1] < plateaus.merits[plateaus.best] - MUCH_WORSE
        return self._best if self.validation or fell else self._last_good

    def _checkpoint(
        self, restart: int, outcome: Outcome, trainer: Trainer, slots: Slots, plateaus: Plateaus
    ) -> None:
        present, best, kept = self._last_good, self._best, self._kept(plateaus)
        if self.checkpointer is None or present is None or best is None or kept is None:
            return
        groups = {kind: self.snapshots.take(moments) for kind, moments in trainer.moments.items()}
        groups |= {"present": present, "best": best, "count": {"steps": np.array(trainer.steps, np.int64)}}
        groups |= {"slots": dict(slots.least), "beliefs": self.problem.beliefs()}
        groups["stage"] = {"merits": np.array(plateaus.merits)}
        if self.feedback is not None:
            groups["retreats"] = {"count": np.array(self._retreats, np.int64)}
        restored = partial(self.snapshots.restored, outcome.params, kept)
        self.checkpointer.note(restart, TrainingState.of(outcome, self.epochs_run, groups), restored)

    def _resume(
        self,
        restart: int,
        outcome: Outcome,
        new_trainer: Callable[[], Trainer],
        slots: Slots,
        plateaus: Plateaus,
    ) -> Trainer | None:
        """Go to the restart's saved state, if it has one, and return the trainer as it was then."""
        checkpointer, snapshots = self.checkpointer, self.snapshots
        saved = checkpointer.marks.get(restart) if checkpointer else None
        # Once an earlier restart has run for longer, this one has other shuffles, and begins again.
        if checkpointer is None or saved is None or saved.began != self.epochs_run:
            return None
        with checkpointer.reading():
            like, groups = snapshots.take(outcome.params), saved.groups
            present, best = fitting_copies(groups["present"], like), fitting_copies(groups["best"], like)
            if self.feedback is not None:
                self._retreats = whole_number("retreats", int(groups["retreats"]["count"].item()), least=0)
            trainer = new_trainer()
            for kind, moments in trainer.moments.items():
                snapshots.put(moments, fitting_copies(groups[kind], snapshots.take(moments)))
            trainer.steps = whole_number("steps", int(groups["count"]["steps"].item()), least=0)
            slots.set_state(groups["slots"])
            self.problem.set_state(groups["beliefs"])
            for merit in groups["stage"]["merits"].reshape(saved.epochs + 1):
                plateaus.note(float(merit))
        snapshots.put(outcome.params, present)
        saved.rewind(outcome)
        self._last_good, self._best, self.epochs_run = present, best, self.epochs_run + saved.epochs
        checkpointer.note(
            restart, saved, partial(snapshots.restored, outcome.params, self._kept(plateaus) or best)
        )
        return trainer

    def _take_steps(
        self, trainer: Trainer, order: NDArray[np.int64], rates: NDArray[np.float64], restart: int, epoch: int
    ) -> float:
        """One epoch, in calls of whole batches. How it is cut depends on the clock, and the steps do not."""
        total, done, size = 0.0, 0, self.settings.rule.batch_size
        while done < len(order):
            asked = self._batches_per_call * size
            part = order[done : done + asked]
            began = time.perf_counter()
            total = trainer.run(part, total, rates[done // size :][: self._batches_per_call])
            elapsed = max(time.perf_counter() - began, 1e-6)
            if len(part) == asked:
                growth = min(SECONDS_PER_CALL / elapsed, 8.0)
                self._batches_per_call = max(1, round(self._batches_per_call * growth))
            done += len(part)
            self.progress.advance(restart, epoch, done / len(order))
        return total

    def _reason_to_stop(self, outcome: Outcome, plateaus: Plateaus) -> StopReason | None:
        settings, history, patience = self.settings, outcome.history, self.settings.patience
        if outcome.out_of_patience(patience):
            return "early_stopping"
        if settings.plateaus and plateaus.exhausted:
            if self.validation and "patience" not in settings.given:
                return "early_stopping"
            if not self.validation and settings.tolerance is None:
                return "converged"
        if len(history.objective) <= patience:
            return None
        # The range, not the gain: an objective that falls has not converged.
        if settings.tolerance is None:
            flat = not self.validation and np.ptp(plateaus.merits[-patience - 1 :]) <= FLAT
        else:
            recent = history.objective[-patience - 1 :]
            flat = settings.tolerance > 0 and max(recent) - min(recent) <= settings.tolerance * abs(
                recent[-1]
            )
        return "converged" if flat else None

    def _random(self, stream: int) -> "np.random.Generator":
        key = (self.epochs_run, stream)
        return np.random.default_rng(np.random.SeedSequence(self.settings.rule.seed, spawn_key=key))


def _finite(params: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in params.values())
