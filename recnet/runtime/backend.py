"""The compiled back end: `recnet.backend.Backend`, on a generated library."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet.aligned import aligned_copy
from recnet.backend import ADAM_DECAYS, EPSILON, Arrays, Diverged, StepRule
from recnet.encoding.observations import Observations
from recnet.runtime._runner import Runner
from recnet.runtime.library import Library
from recnet.runtime.prepared import Prepared
from recnet.runtime.tuning import tuning
from recnet_dsl.declarations import Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import Categorical, Real, resolve

# These follow the enumerations of abi.h.
_LIKELIHOOD, _PENALTY, _PRIOR, _GRADIENT, _STATES, _OUTPUTS = (1 << bit for bit in range(6))
_OBJECTIVE = _LIKELIHOOD | _PENALTY | _PRIOR
_KINDS = ("real", "positive", "simplex", "covariance")
_OPTIMIZERS = ("sgd", "adagrad", "adam")


class CompiledBackend:
    """Generated code checks no bounds, so shapes and types are checked here. Calls must take turns."""

    def __init__(self, library: Library, threads: int) -> None:
        self._library, self._threads = library, threads
        self._manifest, self._signature = library.manifest, library.signature
        self._dtype = np.dtype(library.dtype)
        self._variables = {variable.name: variable for variable in self._signature.variables}
        self._prepared: WeakKeyDictionary[Observations, Prepared] = WeakKeyDictionary()
        self._tables = {
            slot: np.array(request["values"], np.int64 if request["whole"] else self._dtype)
            for slot, request in enumerate(self._manifest["arrays"])
            if request["what"] == "table"
        }
        self._workspace: tuple[dict[str, int], list[tuple[int, ...]], Runner] | None = None

    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        return self._evaluate(params, data, _LIKELIHOOD)[1]

    def objective(self, params: Arrays, data: Observations) -> float:
        runner, log_likelihood = self._evaluate(params, data, _OBJECTIVE)
        return float(log_likelihood.sum()) + runner.log_prior - runner.penalty

    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> dict[str, NDArray[Any]]:
        declared = self._signature.parameters
        gradients = {p.name: np.zeros_like(params[p.name]) for p in declared if not p.fixed}
        try:
            runner = self._evaluate(params, data, _GRADIENT | (_OBJECTIVE if objective else _LIKELIHOOD))[0]
            for slot, param in enumerate(declared):
                if not param.fixed:
                    runner.take_gradient(slot, gradients[param.name])
        except KeyboardInterrupt:
            self._workspace = None  # What is left in it would be added to the next gradient.
            raise
        return gradients

    def states(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        return self._results(params, data, "state", _STATES)

    def outputs(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        return self._results(params, data, "output", _OUTPUTS)

    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> "_Trainer":
        return _Trainer(self, params, data, rule)

    def _results(self, params: Arrays, data: Observations, role: str, wanted: int) -> dict[str, NDArray[Any]]:
        results = {v.name: self._result(v, data) for v in self._signature.variables if v.role == role}
        self._evaluate(params, data, wanted, results)
        return results

    def _result(self, variable: Variable, data: Observations) -> NDArray[Any]:
        structures, type = data.structures, variable.type
        rows = len(structures) if variable.at_supersource else int(structures.offsets[-1])
        if not (variable.random or isinstance(type, Real)):
            return np.zeros(rows, np.int64)
        shape = (
            type.shape if isinstance(type, Real) else (type.size,) if isinstance(type, Categorical) else ()
        )
        return np.zeros((rows, *(resolve(size, data.sizes) for size in shape)), self._dtype)

    def _evaluate(
        self, params: Arrays, data: Observations, wanted: int, results: Arrays | None = None
    ) -> tuple[Runner, NDArray[np.float64]]:
        runner, prepared = self._aim(params, data, results or {})
        log_likelihood = np.empty(len(prepared.everything))
        if not runner.evaluate(prepared.dataset, prepared.everything, wanted, log_likelihood):
            self._raise_failure(runner, data)
        return runner, log_likelihood

    def _aim(self, params: Arrays, data: Observations, results: Arrays) -> tuple[Runner, Prepared]:
        """The runner, pointed at these arrays."""
        if self._workspace is None or self._workspace[0] != data.sizes:
            self._workspace = self._new_workspace(dict(data.sizes))
        _, shapes, runner = self._workspace
        if (prepared := self._prepared.get(data)) is None:
            prepared = self._prepared[data] = Prepared(self._manifest, data, self._dtype)
        values = [params[param.name] for param in self._signature.parameters]
        for param, value, shape in zip(self._signature.parameters, values, shapes, strict=True):
            if value.shape != shape or value.dtype != self._dtype or not value.flags.carray:
                raise data.structures.error(
                    f"the parameter `{param.name}` is no longer {self._dtype}{list(shape)}"
                )
        arrays = [
            results.get(request["variable"]) if request["what"] == "result" else self._tables.get(slot, array)
            for slot, (request, array) in enumerate(
                zip(self._manifest["arrays"], prepared.arrays, strict=True)
            )
        ]
        runner.memory = limits.memory
        runner.point(values, arrays)
        return runner, prepared

    def _new_workspace(self, sizes: dict[str, int]) -> tuple[dict[str, int], list[tuple[int, ...]], Runner]:
        shapes, layouts = [], []
        for param in self._signature.parameters:
            shapes.append(shape := tuple(resolve(size, sizes) for size in param.shape))
            split = 1 if param.sparse else 0 if param.kind in ("real", "positive") else -1
            rows, width = math.prod(shape[:split]), math.prod(shape[split:])
            layouts.append((_KINDS.index(param.kind), param.sparse, param.fixed, rows, width))
        runner = Runner(
            self._library.module.CELL,
            self._threads,
            np.array([sizes[name] for name in self._manifest["alphabets"]], np.int64),
            layouts,
            self._dtype.itemsize,
            self._manifest["prior"],
            tuning(self._manifest, self._dtype.itemsize),
        )
        return sizes, shapes, runner

    def _raise_failure(self, runner: Runner, data: Observations) -> None:
        """Raise what stopped the runner, if it was a fault or a lack of memory."""
        if runner.refused:
            limits.check("memory", runner.refused, "the workspace of one structure or batch")
            raise MemoryError(f"no room for a workspace of {int(runner.refused):,} bytes")
        if runner.fault:
            fault = self._manifest["faults"][runner.fault - 1]
            place = {} if fault["at"] == "model" else {fault["at"]: runner.fault_place}
            raise data.structures.error(
                f"{fault['reason']} ({self._library.file}, line {fault['line']})", **place
            )


class _Trainer:
    def __init__(self, backend: CompiledBackend, params: Arrays, data: Observations, rule: StepRule) -> None:
        self._backend, self._params, self._data, self._rule = backend, params, data, rule
        self._steps = 0

        def moment(name: str, needed: bool) -> NDArray[Any] | None:
            return aligned_copy(np.zeros_like(params[name]), params[name].dtype) if needed else None

        self._moments = [
            (
                moment(p.name, rule.optimizer == "adam" and not p.fixed),
                moment(p.name, rule.optimizer != "sgd" and not p.fixed),
            )
            for p in backend._signature.parameters
        ]

    def run(self, order: NDArray[np.int64]) -> float:
        rule, order = self._rule, np.array(order, np.int64)
        if len(order) and not 0 <= order.min() <= order.max() < len(self._data.structures):
            raise IndexError("the order names a structure that is not in the data")
        runner, prepared = self._backend._aim(self._params, self._data, {})
        settings = {
            "optimizer": _OPTIMIZERS.index(rule.optimizer),
            "rate": rule.learning_rate,
            "step": self._steps,
            "decay": rule.weight_decay,
            "clip": rule.clip or 0.0,
            "epsilon": EPSILON,
            "adam": ADAM_DECAYS,
        }
        size = max(1, min(rule.batch_size, len(order)))
        seed = rule.seed * 0x9E3779B97F4A7C15 % 2**64
        steps, objective = runner.train(prepared.dataset, order, size, settings, self._moments, seed)
        self._steps += steps
        if steps * size < len(order):
            self._backend._raise_failure(runner, self._data)
            raise Diverged(order[steps * size : (steps + 1) * size])
        return objective
