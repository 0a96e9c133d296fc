"""Check that contenders do the same work, then time them in turn."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from worker import Worker

FLOAT32, FLOAT64 = (1e-4, 1e-3), (1e-9, 1e-6)
"""The tolerances of the loss and of its fall. A wrong step would hide in the loss itself."""
_ROOF_SIZE = 1024

Ask = Callable[..., Any]
"""Calls a method of a runner, by its name, in the runner's process."""


class Disagreement(Exception):
    """Contenders that do not compute the same thing, and so cannot be compared."""


@dataclass(frozen=True)
class Form:
    """One way to run a contender: the name of its process, its class in `contenders`, and its options."""

    process: str
    runner: str
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """Each array has one number per round, so numbers at the same place were taken moments apart."""

    seconds: dict[str, np.ndarray]
    """For one pass."""
    roof: np.ndarray
    """Operations a second."""
    notes: dict[str, str]
    """Each contender's form and losses."""


@dataclass
class Bench:
    """The settings of a run, and the processes that last through it."""

    folder: Path
    peers: Sequence[str]
    rounds: int
    seconds: float
    scale: float
    _workers: dict[str, Worker] = field(default_factory=dict)

    def scaled(self, count: int, *, multiple: int = 1) -> int:
        return max(1, round(count * self.scale / multiple)) * multiple

    def race(
        self,
        workload: object,
        contenders: Mapping[str, Sequence[Form]],
        *,
        tolerances: tuple[float, float] = FLOAT32,
        roof: str | None = None,
    ) -> Outcome:
        """Each contender runs in its fastest form. `roof` is the dtype of one to measure in each round."""
        for worker in self._workers.values():
            worker.clear()
        chosen, asks, losses = {}, {}, {}
        for name, forms in contenders.items():
            chosen[name], asks[name] = self._fastest(name, forms, workload)
            losses[name] = asks[name]("check")
        check_agreement(losses, tolerances)
        passes = {name: self.seconds / self._estimate(ask) for name, ask in asks.items()}

        times, roofs = {name: [] for name in asks}, []
        for number in range(self.rounds):
            for name in in_turn(list(asks), number):
                times[name].append(asks[name]("seconds", passes[name]))
            if roof:
                roofs.append(self._worker("numpy").call(_roof, roof))
        notes = {name: _note(chosen[name], losses[name]) for name in asks}
        return Outcome({name: np.array(found) for name, found in times.items()}, np.array(roofs), notes)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _worker(self, process: str) -> Worker:
        if process not in self._workers:
            # recnet gets no help that its users would not have.
            self._workers[process] = Worker(pinned=process != "threads", hoarding=process in ("torch", "jax"))
        return self._workers[process]

    def _start(self, key: str, form: Form, workload: object) -> Ask:
        worker = self._worker(form.process)
        worker.start(key, form.runner, workload, form.options)
        return partial(worker.ask, key)

    def _fastest(self, name: str, forms: Sequence[Form], workload: object) -> tuple[Form, Ask]:
        started = [(form, self._start(f"{name} {at}", form, workload)) for at, form in enumerate(forms)]
        if len(started) == 1:
            return started[0]
        form, ask = min(started, key=lambda pair: self._trial(pair[1]))
        # One that has learned in its trial must start again from the first weights.
        return form, self._start(name, form, workload) if form.options.get("training") else ask

    def _trial(self, ask: Ask) -> float:
        ask("warm")
        passes = self.seconds / 2 / self._estimate(ask)
        return min(ask("seconds", passes) for _ in range(2))

    def _estimate(self, ask: Ask) -> float:
        """The time of a pass: from the least work, and again from more, since the first call is slow."""
        return ask("seconds", self.seconds / 4 / ask("seconds", 0))


def in_turn(names: list[str], number: int) -> list[str]:
    """The order of a round. Every other one runs backwards, so that a drift favours nobody."""
    return names[::-1] if number % 2 else names


def check_agreement(losses: Mapping[str, list[float]], tolerances: tuple[float, float] = FLOAT32) -> None:
    (first, expected), *others = losses.items()
    for name, found in others:
        if not math.isclose(found[0], expected[0], rel_tol=tolerances[0]):
            raise Disagreement(f"the loss is {expected[0]:.6f} in {first}, but {found[0]:.6f} in {name}")
        falls = expected[0] - expected[-1], found[0] - found[-1]
        if len(found) > 1 and not math.isclose(*falls, rel_tol=tolerances[1]):
            raise Disagreement(
                f"training lowers the loss by {falls[0]:.6f} in {first}, but {falls[1]:.6f} in {name}"
            )


def _note(form: Form, losses: list[float]) -> str:
    options = "".join(f"{name}={value}, " for name, value in form.options.items())
    return f"{options}checked by {', then '.join(f'{loss:.9g}' for loss in losses)}"


@cache
def _matrices(dtype: str) -> np.ndarray:
    return np.ones((3, _ROOF_SIZE, _ROOF_SIZE), dtype)


def _roof(dtype: str) -> float:
    """The rate at which NumPy multiplies large matrices."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        np.matmul(*_matrices(dtype))
        times.append(time.perf_counter() - began)
    return 2 * _ROOF_SIZE**3 / min(times)
