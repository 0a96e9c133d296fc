"""On data in parts, a `Problem` is a sum over the parts, taken in float64 and in a fixed order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics, StepRule, Trainer
from recnet.distributed.executors import PartitionExecutor
from recnet.distributed.worker import PartWorker, Task, TaskContext
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Observations
from recnet.engine.engine import Engine
from recnet.engine.metrics import Tally, tally
from recnet.learning.divergence import require_possible
from recnet.learning.problem import Coded, T, described, digest
from recnet.learning.steps import Steps
from recnet.structures import Structures

Ids = NDArray[np.int64]
Sums = dict[str, NDArray[Any]]


class PartSize(NamedTuple):
    """These are the sizes and weights of one part, which add up to those of the `Problem`."""

    structures: int
    nodes: int
    weight: float
    node_weight: float


class SummedProblem:
    """Each part's objective has the prior, so the sum subtracts the surplus, the objective of no data."""

    def __init__(
        self,
        executor: PartitionExecutor,
        part_worker: PartWorker,
        engine: Engine,
        binder: Binder,
        inference: str,
        sizes: Sequence[PartSize],
    ) -> None:
        self._executor, self._part_worker, self._engine, self._inference = (
            executor,
            part_worker,
            engine,
            inference,
        )
        self._starts = np.cumsum([0, *(size.structures for size in sizes)])
        self.structures, self.nodes, self.weight, self.node_weight = PartSize(
            *map(sum, zip(*sizes, strict=True))
        )
        self.sizes: Mapping[str, int] = binder.sizes
        self.attached: dict[object, Any] = {}
        empty = Structures.from_records([])
        values = {v.name: binder.coded(v, empty, None) for v in engine.signature.variables if v.attribute}
        self._nothing, self._surplus = Observations(empty, values, binder.sizes), len(sizes) - 1

    def each(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        return self._executor.map(partial(_on_values, function), self._part_worker)

    def renewed(self) -> Self:
        return self

    def beliefs(self) -> Arrays:
        return {}

    def set_state(self, beliefs: Arrays) -> None:
        """Do nothing, since each call on a part starts its mean field afresh."""

    def fingerprint(self) -> str:
        # The order of batches is another where parts are read one at a time.
        held = "" if self._executor.all_at_hand else ", read one at a time"
        whole = described(self, self._executor.map(_digest, self._part_worker))
        return f"{whole}, in parts{held}"

    def statistics(self, params: Arrays) -> Statistics:
        objective, logs, gradient, exposure = 0.0, [], Sums(), Sums()
        for found in self._map(_statistics, params):
            objective += found.objective
            logs.append(found.log_likelihood)
            _add(gradient, found.gradient)
            _add(exposure, found.exposure)
        if self._surplus:
            prior, slope = self._prior(params)
            objective -= self._surplus * prior
            _add(gradient, slope, -self._surplus)
        return Statistics(np.concatenate(logs), objective, gradient, exposure)

    def objective(self, params: Arrays) -> float:
        return self._total(_objective, params)

    def _total(self, objective: Callable[[str, TaskContext], float], params: Arrays) -> float:
        total = float(sum(self._map(objective, params)))
        prior = self._engine.backend.objective(params, self._nothing) if self._surplus else 0.0
        # Where the prior is -inf, so is the sum.
        return total - self._surplus * prior if np.isfinite(prior) else total

    def gradient(self, params: Arrays, *, objective: bool) -> Sums:
        total = Sums()
        for found in self._map(partial(_gradient, objective), params):
            _add(total, found)
        if objective and self._surplus:
            _add(total, self._prior(params)[1], -self._surplus)
        return total

    def trainer(self, params: Arrays, rule: StepRule) -> Trainer:
        batch, mean_weight = partial(self._batch, params), self.weight / self.structures
        return Steps(self._engine.signature.parameters, params, rule, batch, mean_weight)

    def shuffled(self, random: "np.random.Generator") -> Ids:
        order = random.permutation(self.structures)
        if self._executor.all_at_hand:
            return order
        ranks = random.permutation(len(self._starts) - 1)
        return order[np.argsort(ranks[self._parts_of(order)], kind="stable")]

    def require_possible(self, params: Arrays) -> None:
        list(self._map(_require_possible, params))

    def score(self, params: Arrays) -> dict[str, float]:
        total: Tally = reduce(Tally.__add__, self._map(_tally, params))
        return total.metrics(self._engine, partial(self._total, _plain_objective, params))

    def _batch(self, params: Arrays, batch: Ids, seed: tuple[int, int]) -> tuple[float, Sums]:
        owners = self._parts_of(batch)
        shares = {part: batch[owners == part] - self._starts[part] for part in dict.fromkeys(owners.tolist())}
        objective, gradient = 0.0, Sums()
        for value, found in self._map(partial(_batch_gradient, shares, seed), params, list(shares)):
            objective += value
            _add(gradient, found)
        (prior, slope), share = self._prior(params), len(batch) / self.structures
        _add(gradient, slope, share)
        return objective + share * prior, gradient

    def _parts_of(self, structures: Ids) -> NDArray[np.intp]:
        return np.searchsorted(self._starts, structures, side="right") - 1

    def _prior(self, params: Arrays) -> tuple[float, Arrays]:
        found = self._engine.backend.statistics(params, self._nothing)
        return found.objective, found.gradient

    def _map(
        self, task: Callable[[str, TaskContext], Any], params: Arrays, only: list[int] | None = None
    ) -> Iterator[Any]:
        bound: Task = partial(task, self._inference)
        return self._executor.map(bound, self._part_worker, params, only)


def _add(total: Sums, terms: Arrays, weight: float = 1.0) -> None:
    with np.errstate(all="ignore"):  # The learners look for what is not finite.
        for name, term in terms.items():
            if name not in total:
                total[name] = np.zeros(term.shape)
            total[name] += term if weight == 1 else weight * term.astype(np.float64)


def _on_values(function: Callable[[int, Coded], T], context: TaskContext) -> T:
    return function(context.part, context.observations.values)


def _digest(context: TaskContext) -> bytes:
    return digest(context.observations)


def _statistics(inference: str, context: TaskContext) -> Statistics:
    found = context.backend(inference).statistics(context.params, context.observations)
    logs = found.log_likelihood
    signed = np.array([logs[logs > 0].sum(), logs[~(logs > 0)].sum()])
    # A table's step reads only its gradient, so its exposure would double the traffic for nothing.
    read = {p.name for p in context.state.engine.signature.parameters if p.step and p.step.role != "table"}
    exposure = {name: array for name, array in found.exposure.items() if name in read}
    return replace(found, log_likelihood=signed, exposure=exposure)


def _objective(inference: str, context: TaskContext) -> float:
    return float(context.backend(inference).objective(context.params, context.observations))


def _plain_objective(inference: str, context: TaskContext) -> float:
    return float(
        context.state.engine.backend_for(inference).objective(
            context.params, context.state.bind(context.data)
        )
    )


def _gradient(objective: bool, inference: str, context: TaskContext) -> Sums:
    return context.backend(inference).gradient(context.params, context.observations, objective=objective)


def _batch_gradient(
    shares: Mapping[int, Ids], seed: tuple[int, int], inference: str, context: TaskContext
) -> tuple[float, Sums]:
    masks = int(np.random.SeedSequence([*seed, context.part]).generate_state(1, np.uint64)[0])
    return context.backend(inference).batch_gradient(
        context.params, context.observations, shares[context.part], masks
    )


def _require_possible(inference: str, context: TaskContext) -> None:
    require_possible(context.backend(inference), context.params, context.observations)


def _tally(inference: str, context: TaskContext) -> Tally:
    engine, data = context.state.engine, context.state.bind(context.data)
    shown = context.state.bind(context.data, ()) if engine.hidden else data
    return tally(engine, engine.backend_for(inference), context.params, data, shown, (), strict=False)
