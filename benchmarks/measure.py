"""One row: check that the contenders do the same work, then time them in turn."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from contenders import CONTENDERS, Contender
from rows import Row
from worker import Worker
from workload import Treebank, Workload

CHECKED_STEPS = 32
LOSS_TOLERANCE = 1e-4
FALL_TOLERANCE = 1e-3
"""Training is compared by how far the loss falls, since a wrong step would hide in the loss itself."""


class Disagreement(Exception):
    """Contenders that do not compute the same thing, and so cannot be compared."""


@dataclass(frozen=True)
class Result:
    """Each list has one number per round, so numbers at the same place were taken moments apart."""

    row: Row
    trees: int
    operations: int
    seconds: Mapping[str, list[float]]
    roof: list[float]
    """Operations a second."""
    losses: Mapping[str, list[float]]
    """At the first weights and, for training, after the first `CHECKED_STEPS` steps."""


def measure(row: Row, treebank: Treebank, names: Sequence[str], *, rounds: int, seconds: float) -> Result:
    training = row.batch is not None
    batch = min(row.batch or 1, len(treebank))
    # recnet steps along a batch's mean loss and the others along its sum, so all batches must be full.
    workload = Workload(row.model, row.n, treebank.first(len(treebank) // batch * batch))
    with ExitStack() as stack:
        workers, losses, passes = {}, {}, {}
        for name in names:
            contender = CONTENDERS[name]
            if row.model not in contender.models:
                continue
            size = batch if training else _best_batch(contender, workload)
            worker = workers[name] = stack.enter_context(closing(Worker(contender, workload, size)))
            losses[name] = [worker.loss()]
            if training:
                worker.steps(CHECKED_STEPS)
                losses[name].append(worker.loss())
            passes[name] = max(1, math.ceil(seconds / worker.seconds(1, training=training)))
        check_agreement(losses)

        times: dict[str, list[float]] = {name: [] for name in workers}
        roof = []
        for number in range(rounds):
            for name in reversed(workers) if number % 2 else workers:
                times[name].append(workers[name].seconds(passes[name], training=training))
            roof.append(_roof())
    return Result(row, len(workload.trees), workload.operations(training=training), times, roof, losses)


def check_agreement(
    losses: Mapping[str, list[float]], tolerances: tuple[float, float] = (LOSS_TOLERANCE, FALL_TOLERANCE)
) -> None:
    (first, expected), *others = losses.items()
    for name, found in others:
        if not math.isclose(found[0], expected[0], rel_tol=tolerances[0]):
            raise Disagreement(f"the loss is {expected[0]:.3f} in {first}, but {found[0]:.3f} in {name}")
        falls = expected[0] - expected[-1], found[0] - found[-1]
        if not math.isclose(*falls, rel_tol=tolerances[1]):
            raise Disagreement(
                f"training lowers the loss by {falls[0]:.3f} in {first}, but {falls[1]:.3f} in {name}"
            )


def _best_batch(contender: Contender, workload: Workload) -> int:
    def fastest_pass(size: int) -> float:
        with closing(Worker(contender, workload, size)) as worker:
            return min(worker.seconds(1, training=False) for _ in range(3))

    sizes = sorted({min(size, len(workload.trees)) for size in contender.inference_batches})
    return sizes[0] if len(sizes) == 1 else min(sizes, key=fastest_pass)


def _roof(size: int = 1536) -> float:
    """The rate at which NumPy multiplies large float32 matrices."""
    a, b, product = (np.ones((size, size), np.float32) for _ in range(3))
    times = []
    for _ in range(3):
        began = time.perf_counter()
        np.matmul(a, b, out=product)
        times.append(time.perf_counter() - began)
    return 2 * size**3 / min(times)
