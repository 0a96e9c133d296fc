"""Gradient training: restarts of epochs of shuffled batches."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recnet.arguments import whole_number
from recnet.backend import Arrays, Diverged, Trainer
from recnet.learning.divergence import divergence
from recnet.learning.history import History, StopReason
from recnet.learning.marks import Journal, Mark, fitting_copies
from recnet.learning.problem import Problem
from recnet.learning.progress import Progress
from recnet.learning.runs import Outcome, StartingPoint, Validation, best_of
from recnet.learning.settings import Settings
from recnet.learning.slots import Slots
from recnet.learning.snapshots import Snapshots
from recnet_dsl.declarations import Parameter

SECONDS_PER_CALL = 0.15
"""How long compiled code runs before Python sees to progress and Ctrl-C."""


@dataclass(slots=True)
class Descent:
    """One call of `fit`."""

    problem: Problem
    validation: Validation | None
    settings: Settings
    progress: Progress
    epochs_run: int
    """By this model, earlier fits included. It seeds each epoch, so no order or mask is repeated."""
    free: Sequence[Parameter]
    snapshots: Snapshots
    journal: Journal | None = None
    _batches_per_call: int = 1
    _last_good: Arrays | None = None
    """A snapshot after the last epoch of this restart that ended well."""
    _best: Arrays | None = None
    """One after its best epoch, which without validation is the last."""

    def run(self, starting_point: StartingPoint) -> Outcome:
        """The best of the restarts."""
        return best_of(self.settings.restarts, partial(self._descend, starting_point))

    def _descend(self, starting_point: StartingPoint, restart: int) -> Outcome:
        outcome = Outcome(starting_point(restart), History())
        self._last_good = self._best = None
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
            self._go_back(outcome, self._best, starting_point, restart)
            kept = history.best_epoch or epoch
            outcome.failure = divergence(self.problem, starting_point(restart), rule, epoch, kept)
        return outcome

    def _go_back(self, outcome: Outcome, to: Arrays | None, start: StartingPoint, restart: int) -> None:
        outcome.params = start(restart) if to is None else self.snapshots.restored(outcome.params, to)

    def _run_epochs(self, outcome: Outcome, slots: Slots, restart: int) -> None:
        params, history, settings = outcome.params, outcome.history, self.settings
        mask_seed = int(self._random(stream=0).integers(2**63))
        trainer = self.problem.trainer(params, replace(settings.rule, seed=mask_seed))
        self._best = self._resume(restart, outcome, trainer, slots)
        for epoch in range(len(history.objective), settings.epochs):
            if epoch and (reason := self._reason_to_stop(outcome)):
                history.stop_reason = reason
                break
            order = self.problem.shuffled(self._random(stream=1))
            self.epochs_run += 1
            slots.recount(params, epoch)
            objective = self._take_steps(trainer, order, restart, epoch)
            slots.restore(params)
            if settings.exact_objective:
                objective = self.problem.objective(params)
            snapshot = self.snapshots.take(params)
            if not (math.isfinite(objective) and _finite(snapshot)):
                raise Diverged(order)
            self._last_good = snapshot

            if outcome.note(objective, params, self.validation):
                self._best = snapshot
            self._mark(restart, outcome, trainer, slots, snapshot, self._best or snapshot)
            self.progress.finish_epoch(restart, history)
        if self._best is not None and self._best is not self._last_good:
            outcome.params = self.snapshots.restored(params, self._best)

    def _mark(
        self, restart: int, outcome: Outcome, trainer: Trainer, slots: Slots, present: Arrays, best: Arrays
    ) -> None:
        if self.journal is None:
            return
        groups = {kind: self.snapshots.take(moments) for kind, moments in trainer.moments.items()}
        groups |= {"present": present, "best": best, "count": {"steps": np.array(trainer.steps, np.int64)}}
        groups |= {"slots": dict(slots.least), "beliefs": self.problem.beliefs()}
        kept = partial(self.snapshots.restored, outcome.params, best)
        self.journal.note(restart, Mark.of(outcome, self.epochs_run, groups), kept)

    def _resume(self, restart: int, outcome: Outcome, trainer: Trainer, slots: Slots) -> Arrays | None:
        """Go to the restart's mark, if it has one, and give the snapshot of its best epoch."""
        journal, snapshots = self.journal, self.snapshots
        mark = journal.marks.get(restart) if journal else None
        # Once an earlier restart has run for longer, this one has other shuffles, and begins again.
        if journal is None or mark is None or mark.began != self.epochs_run:
            return None
        with journal.reading():
            like, groups = snapshots.take(outcome.params), mark.groups
            present, best = fitting_copies(groups["present"], like), fitting_copies(groups["best"], like)
            for kind, moments in trainer.moments.items():
                snapshots.put(moments, fitting_copies(groups[kind], snapshots.take(moments)))
            trainer.steps = whole_number("steps", int(groups["count"]["steps"].item()), least=0)
            slots.recall(groups["slots"])
            self.problem.believe(groups["beliefs"])
        snapshots.put(outcome.params, present)
        mark.rewind(outcome)
        self._last_good, self.epochs_run = present, self.epochs_run + mark.epochs
        journal.note(restart, mark, partial(snapshots.restored, outcome.params, best))
        return best

    def _take_steps(self, trainer: Trainer, order: NDArray[np.int64], restart: int, epoch: int) -> float:
        """One epoch, in calls of whole batches. How it is cut depends on the clock, and the steps do not."""
        total, done = 0.0, 0
        while done < len(order):
            asked = self._batches_per_call * self.settings.rule.batch_size
            part = order[done : done + asked]
            began = time.perf_counter()
            total = trainer.run(part, total)
            elapsed = max(time.perf_counter() - began, 1e-6)
            if len(part) == asked:
                growth = min(SECONDS_PER_CALL / elapsed, 8.0)
                self._batches_per_call = max(1, round(self._batches_per_call * growth))
            done += len(part)
            self.progress.advance(restart, epoch, done / len(order))
        return total

    def _reason_to_stop(self, outcome: Outcome) -> StopReason | None:
        history, patience, tolerance = outcome.history, self.settings.patience, self.settings.tolerance
        if outcome.out_of_patience(patience):
            return "early_stopping"
        if tolerance and len(history.objective) > patience:
            # The range, not the gain: an objective that falls has not converged.
            recent = history.objective[-patience - 1 :]
            if max(recent) - min(recent) <= tolerance * abs(recent[-1]):
                return "converged"
        return None

    def _random(self, stream: int) -> "np.random.Generator":
        key = (self.epochs_run, stream)
        return np.random.default_rng(np.random.SeedSequence(self.settings.rule.seed, spawn_key=key))


def still_climbing(history: History) -> bool:
    """Whether the epochs ran out with each of their last two tenths gaining about as much as any."""
    values, span = history.objective, max(len(history.objective) // 10, 1)
    if history.stop_reason != "epochs" or len(values) < 10:
        return False
    if history.best_epoch is not None and history.best_epoch <= len(values) - span:
        return False
    gain = min(values[-1] - values[-1 - span], values[-1 - span] - values[-1 - 2 * span])
    return gain > max(0.05 * (values[-1] - values[0]), 1e-3 * abs(values[-1]))


def has_fallen(history: History) -> tuple[float, float] | None:
    """The highest objective and that of the epoch that was kept, if no noise explains the gap."""
    if not (values := history.objective[: history.best_epoch]):
        return None
    highest, kept = max(values), values[-1]
    return (highest, kept) if highest - kept > 10 * max(abs(values[0]), abs(highest), 1) else None


def _finite(params: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in params.values())
