"""This module binds a model to structures in memory, for the starts and for the learners."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics, StepRule, Trainer
from recnet.encoding.attributes import column_of
from recnet.encoding.binding import Binder
from recnet.encoding.observations import Values
from recnet.engine.engine import Engine
from recnet.engine.evidence import require_evidence, warn_of_idle_outputs
from recnet.engine.metrics import score
from recnet.engine.weighting import Weighting, Weights, weighted_engine
from recnet.errors import DataError
from recnet.learning.divergence import require_possible
from recnet.learning.problem import DEGREES, LEAF, SIZES, Coded, Each, Problem, T, described, digest
from recnet.structures import Structures
from recnet_dsl.declarations import Signature
from recnet_dsl.types import Categorical


def values_of(data: Structures, engine: Engine, binder: Binder, weighting: Weighting | None) -> Each:
    """Carry out `Dataset.values`."""
    weights, data = _weighed(data, engine, weighting)
    return _each(weights.on_values(data, coded_values(engine.signature, binder, data)))


def problem_of(
    data: Structures,
    engine: Engine,
    binder: Binder,
    inference: str,
    purpose: str,
    weighting: Weighting | None,
) -> Problem:
    """Carry out `Dataset.problem`."""
    weights, data = _weighed(data, engine, weighting)
    weights = weights.with_classes(weighting, binder, _each(weights.on(binder.bind(data)).values))
    problem = InMemoryProblem(engine, binder, data, inference, weights)
    require_evidence(engine, problem.data, purpose)
    if purpose == "fit":
        warn_of_idle_outputs(engine, problem.data)
    return problem


def _weighed(data: Structures, engine: Engine, weighting: Weighting | None) -> tuple[Weights, Structures]:
    """Return the weights of structures, and the structures whose weight is not 0."""
    weights = Weights.of_structures(engine, weighting)
    kept = weights.kept(data)
    weights.require_some(len(kept), len(data))
    return weights, kept


def _each(values: Coded) -> Each:
    return lambda function: [function(0, values)]


def coded_values(signature: Signature, binder: Binder, data: Structures) -> Coded:
    """Return the values that starts are taken from, with those under `LEAF`, `SIZES` and `DEGREES`.

    Inputs that cannot be read count as absent, since `prepare` does not ask for them. A bag gives its sizes.
    """
    leaves = np.diff(data.child_offsets) == 0
    values, hidden = {LEAF: Values(leaves, np.ones_like(leaves))}, any(v.hidden for v in signature.variables)
    values[SIZES] = Values(np.diff(data.offsets), np.ones(len(data), bool))
    values[DEGREES] = Values(data.degrees, np.ones_like(leaves))
    for variable in signature.variables:
        idle = variable.role == "input" and isinstance(variable.type, Categorical) and not hidden
        if not variable.attribute or (idle and not variable.many):
            continue
        try:
            values[variable.name] = binder.coded(variable, data, column_of(variable, data))
        except DataError:
            if variable.role != "input":
                raise
            values[variable.name] = binder.coded(variable, data, None)
        if (offsets := values[variable.name].offsets) is not None:
            values[variable.name] = Values(np.diff(offsets), np.ones(len(offsets) - 1, bool))
    return values


class InMemoryProblem:
    """This `Problem` is one back end on one set of observations."""

    def __init__(
        self, engine: Engine, binder: Binder, data: Structures, inference: str, weights: Weights
    ) -> None:
        self._engine, self._binder, self._structures, self._inference = engine, binder, data, inference
        self._plain = binder.bind(data)
        self.data = weights.on(self._plain)
        self._weighing = weighted_engine(engine) if self.data.weighted else engine
        self._backend = self._weighing.backend_for(inference)
        self.weight, self.node_weight = self.data.weight, self.data.node_weight
        self.structures, self.nodes = len(data), int(data.offsets[-1])
        self.sizes, self.attached = self.data.sizes, self.data.attached

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _backend=copy(self._backend))
        return other

    def each(self, function: Callable[[int, Coded], T], /) -> Iterable[T]:
        return [function(0, self.data.values)]

    def renewed(self) -> Self:
        other = copy(self)
        other._backend = self._weighing.backend_for(self._inference)
        return other

    def beliefs(self) -> Arrays:
        return self._backend.beliefs(self.data)

    def set_state(self, beliefs: Arrays) -> None:
        self._backend.set_state(self.data, beliefs)

    def fingerprint(self) -> str:
        return described(self, [digest(self.data)])

    def statistics(self, params: Arrays) -> Statistics:
        return self._backend.statistics(params, self.data)

    def objective(self, params: Arrays) -> float:
        return float(self._backend.objective(params, self.data))

    def gradient(self, params: Arrays, *, objective: bool) -> dict[str, NDArray[Any]]:
        return self._backend.gradient(params, self.data, objective=objective)

    def trainer(self, params: Arrays, rule: StepRule) -> Trainer:
        return self._backend.trainer(params, self.data, rule)

    def shuffled(self, random: "np.random.Generator") -> NDArray[np.int64]:
        return random.permutation(self.structures)

    def require_possible(self, params: Arrays) -> None:
        require_possible(self._backend, params, self.data)

    def score(self, params: Arrays) -> dict[str, float]:
        shown = self._binder.bind(self._structures, ()) if self._engine.hidden else self._plain
        # As in `Model.score`, no mean field goes on from an earlier call.
        return score(self._engine, self._engine.backend_for(self._inference), params, self._plain, shown)
