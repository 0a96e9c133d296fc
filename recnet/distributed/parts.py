"""This module makes a list of parts the data set of one call."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from recnet._support.arguments import ArgumentError
from recnet.distributed.executors import Local, PartitionExecutor
from recnet.distributed.sums import PartSize, SummedProblem
from recnet.distributed.worker import PartWorker, Reply, TaskContext
from recnet.encoding.alphabets import distinct_values
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Observations, Values
from recnet.encoding.per_node import NodeFacts
from recnet.engine.datasets import Dataset
from recnet.engine.engine import Engine
from recnet.engine.evidence import require_evidence, warn_of_idle_outputs
from recnet.engine.in_memory import coded_values
from recnet.engine.state import State, checked_structures
from recnet.engine.weighting import Weighting, Weights
from recnet.formats.pairing import require_own_targets
from recnet.learning.problem import Coded, Each, T
from recnet.structures import Structures
from recnet.structures.columns import Column
from recnet.structures.packing import concatenate
from recnet_dsl.declarations import Signature


def divide(data: object, client: Any, read_options: Mapping[str, Any] | None) -> "DataInParts":
    """Check the parts that a caller gave, and make a data set of them."""
    given = list(data) if isinstance(data, list | tuple) else [checked_structures(data)]
    parts = [os.fsdecode(part) if isinstance(part, os.PathLike) else part for part in given]
    if not parts:
        raise ArgumentError("the list of parts is empty")
    for at, part in enumerate(parts):
        if type(part).__module__.startswith("distributed.") and hasattr(part, "key"):
            if client is None:
                raise ArgumentError(f"part {at} is a future, so the call needs `client`")
        elif not isinstance(part, str | Structures):
            raise ArgumentError(
                "a part must be `Structures`, a file's name or a future, "
                f"but part {at} is {type(part).__name__}; see `recnet.Structures.from_records`"
            )
        elif part == "-":
            raise ArgumentError("a part may be read more than once, so it cannot be standard input")
    if not isinstance(options := {} if read_options is None else read_options, Mapping):
        raise ArgumentError(
            f"`read_options` must map the options of `recnet.read` to values, not {options!r}"
        )
    require_own_targets(options.get("targets"), len(parts))
    if client is None:
        return DataInParts(Local(parts, dict(options)))
    from recnet.distributed.cluster import Cluster

    return DataInParts(Cluster(parts, dict(options), client))


class DataInParts(Dataset):
    """This data set is a list of parts, which an executor keeps in this process or on a cluster."""

    in_memory = False

    def __init__(self, executor: PartitionExecutor) -> None:
        self._executor = executor
        self._last: tuple[Binder, PartWorker] | None = None

    def census(self, signature: Signature) -> tuple[Structures, Mapping[str, Column | None]]:
        found = list(self._executor.map(partial(_distinct, signature)))
        columns = {name: [part[name] for part in found if part[name] is not None] for name in found[0]}
        return self._outline, {name: concatenate(own) if own else None for name, own in columns.items()}

    def node_facts(self, signature: Signature) -> NodeFacts:
        return NodeFacts.joined(self._executor.map(partial(_node_facts, signature)))

    def values(self, engine: Engine, binder: Binder, weighting: Weighting | None = None) -> Each:
        part_worker = self._weighing(engine, binder, Weights.of_structures(engine, weighting))

        def each(function: Callable[[int, Coded], T], /) -> list[T]:
            return list(self._executor.map(partial(_on_values, function), part_worker))

        if part_worker.weights:
            part_worker.weights.require_some(sum(self._executor.map(_length, part_worker)), self._count())
        each(_presence)
        return each

    def problem(
        self, engine: Engine, binder: Binder, inference: str, purpose: str, weighting: Weighting | None = None
    ) -> SummedProblem:
        weights = Weights.of_structures(engine, weighting)
        if weighting and weighting.classes:
            weights = weights.with_classes(weighting, binder, self.values(engine, binder, weighting))
        part_worker = self._weighing(engine, binder, weights)
        found = list(self._executor.map(partial(_evidence, purpose), part_worker))
        sizes = [size for *_, size in found]
        weights.require_some(sum(size.structures for size in sizes), self._count())
        if all(refusal for refusal, *_ in found):
            raise found[int(np.argmax([size.structures for size in sizes]))][0]
        if purpose == "fit":
            present = {name: np.array([part[name] for _, part, _ in found]) for name in found[0][1]}
            values = {name: Values(flags, flags) for name, flags in present.items()}
            warn_of_idle_outputs(engine, Observations(self._outline, values, binder.sizes))
        return SummedProblem(self._executor, part_worker, engine, binder, inference, sizes)

    def ask(self, state: State, query: Callable[[State, Structures], T]) -> Iterator[T]:
        with state.lock:
            state.require_prepared()
            yield from self._executor.map(
                partial(_ask, query), self._part_worker(state.engine, state.binder), state.arrays
            )

    def objective(self, state: State, inference: str) -> float:
        return self.problem(state.engine, state.binder, inference, "score").objective(state.arrays)

    def _count(self) -> int:
        """Count the structures. The executor knows their number once a task has run on every part."""
        return sum(structures for structures, _ in self._executor.counts.values())

    @cached_property
    def _outline(self) -> Structures:
        """These structures are empty but have every attribute of the parts, for messages to list."""
        return Structures.concat(self._executor.map(_emptied))

    def _part_worker(self, engine: Engine, binder: Binder) -> PartWorker:
        if self._last is None or self._last[0] is not binder:
            self._last = binder, PartWorker(engine, binder.fitted)
        return self._last[1]

    def _weighing(self, engine: Engine, binder: Binder, weights: Weights) -> PartWorker:
        if weights.attribute is None and not weights.classes:
            return self._part_worker(engine, binder)
        return PartWorker(engine, binder.fitted, weights)


def _emptied(context: TaskContext) -> Structures:
    levels = {level: getattr(context.data, level) for level in ("nodes", "graph", "links")}
    empty: dict[str, Any] = {level: {name: [] for name in names} for level, names in levels.items()}
    return Structures.from_records([]).with_attributes(**empty)


def _length(context: TaskContext) -> int:
    return len(context.data)


def _distinct(signature: Signature, context: TaskContext) -> dict[str, Column | None]:
    return distinct_values(signature, context.data)


def _node_facts(signature: Signature, context: TaskContext) -> NodeFacts:
    return NodeFacts.of(signature, context.data)


def _on_values(function: Callable[[int, Coded], T], context: TaskContext) -> T:
    values = coded_values(context.state.engine.signature, context.state.binder, context.data)
    weights = context.part_worker.weights if context.part_worker else None
    return function(context.part, weights.on_values(context.data, values) if weights else values)


def _presence(_: int, values: Coded) -> dict[str, bool]:
    return {name: bool(own.present.any()) for name, own in values.items()}


def _evidence(purpose: str, context: TaskContext) -> tuple[Exception | None, dict[str, bool], PartSize]:
    """Return the error that the part alone would get, if any; which variables have values; and its size."""
    data = context.observations
    refusal = Reply.of(partial(require_evidence, context.state.engine, data, purpose)).error
    size = PartSize(len(context.data), int(context.data.offsets[-1]), data.weight, data.node_weight)
    return refusal, _presence(context.part, data.values), size


def _ask(query: Callable[[State, Structures], T], context: TaskContext) -> T:
    return query(context.state, context.data)
