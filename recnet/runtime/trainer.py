"""Gradient steps on a compiled model."""

import math

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_zeros
from recnet.backend import ADAM_DECAYS, EPSILON, MOMENTS, Arrays, Basis, Diverged, StepRule
from recnet.encoding.observations import Observations
from recnet.runtime._steps import Stepper
from recnet.runtime.executor import Call, Executor, Ids, Wanted
from recnet.runtime.hidden import Inference
from recnet.runtime.inferences import inference_for

_OPTIMIZERS = {"sgd": 0, "adagrad": 1, "adam": 2, "adamw": 2}
"""The optimisers have the numbers that abi.h gives them."""
_WANTED = Wanted.OBJECTIVE | Wanted.GRADIENT


class CompiledTrainer:
    """The runner takes whole runs of steps. Python takes those that sum over classes, or need factors.

    A junction tree is also needed where messages underflow, which shows only in the step.
    """

    def __init__(
        self, executor: Executor, params: Arrays, data: Observations, rule: StepRule, mean_field: bool
    ) -> None:
        self._executor, self._params, self._data, self._rule = executor, params, data, rule
        self._mean_field, self.steps = mean_field, 0
        self._mean_weight = data.weight / max(len(data.structures), 1)
        self._seed = rule.seed * 0x9E3779B97F4A7C15 % 2**64

        declared = executor.library.signature.parameters
        free = [param.name for param in rule.free(declared, params)]
        self.moments = {
            kind: {name: aligned_zeros(params[name].shape, executor.dtype) for name in free}
            for kind in MOMENTS[rule.optimizer]
        }
        mean, square = (self.moments.get(kind, {}) for kind in ("mean", "square"))
        self._moments = [
            (mean.get(param.name), square.get(param.name))
            if slot < len(declared) and param.name in free
            else None
            for slot, param in enumerate(executor.slots)
        ]
        self._stepper = _stepper(executor, params, rule)

    def run(self, order: Ids, total: float = 0.0, rates: NDArray[np.float64] | None = None) -> float:
        order = np.array(order, np.int64)
        if len(order) and not 0 <= order.min() <= order.max() < len(self._data.structures):
            raise IndexError("the order names a structure that is not in the data")
        try:
            self._executor.busy = True
            return self._run(order, total, self._rule.multipliers(len(order), rates))
        finally:
            self._executor.busy = False

    def _run(self, order: Ids, total: float, rates: NDArray[np.float64]) -> float:
        size = max(1, min(self._rule.batch_size, len(order)))
        hidden, classes = self._executor.manifest.hidden, self._executor.manifest.classes
        compiled = not (
            classes
            or (hidden and (hidden.gaussian or self._mean_field or Inference(self._call()).by_factors.any()))
        )
        while len(order):
            if compiled:
                call, wanted = self._call(), _WANTED | (Wanted.MESSAGES if hidden else 0)
                call.point(wanted)
                steps, total = call.runner.train(
                    call.prepared.dataset, order, rates, wanted, size, self._seed, total
                )
                self._executor.holds_gradients = False
                self.steps, order, rates = self.steps + steps, order[steps * size :], rates[steps:]
                call.raise_failure()
                if len(order) and not hidden:
                    raise Diverged(order[:size])
            if len(order):
                total, order, rates = total + self._step(order[:size], rates[0]), order[size:], rates[1:]
        return total

    def _step(self, batch: Ids, multiplier: float) -> float:
        call = self._call()
        call.noise = ((self._seed + self.steps) << 1 | 1) % 2**64
        call.prior_weight = len(batch) / len(self._data.structures)
        log_likelihood = inference_for(call, {} if self._mean_field else None).objective(_WANTED, batch)
        objective = float(log_likelihood.sum()) - call.penalty + call.log_prior * call.prior_weight
        if not (math.isfinite(objective) and call.runner.step(len(batch), multiplier)):
            raise Diverged(batch)
        self._executor.holds_gradients = False
        self.steps += 1
        return objective

    def _call(self) -> Call:
        call, rule = self._executor.call(self._params, self._data), self._rule
        settings = {
            "optimizer": _OPTIMIZERS[rule.optimizer],
            "rate": rule.learning_rate,
            "step": self.steps,
            "mean weight": self._mean_weight,
            "decay": rule.weight_decay,
            "clip": rule.clip or 0.0,
            "epsilon": EPSILON,
            "adam": ADAM_DECAYS,
        }
        call.runner.set_rule(settings, self._moments, self._stepper)
        return call


def _stepper(executor: Executor, params: Arrays, rule: StepRule) -> Stepper | None:
    """Make the stepper that the rule needs; `None` if the library can take the whole step."""
    decoupled = rule.optimizer == "adamw" and rule.weight_decay != 0
    names = [param.name for param in executor.library.signature.parameters]
    gains, starts = np.ones(len(executor.slots)), np.full(len(executor.slots), -1)
    gains[: len(names)] = [rule.gains.get(name, 1) for name in names]
    basis = rule.basis or Basis((), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    if not (decoupled or basis.names or rule.scales or rule.units or (gains != 1).any()):
        return None
    for name, span in basis.spans(params).items():
        starts[names.index(name)] = span.start
    on, size = basis.rows == basis.columns, sum(params[name].size for name in basis.names)
    diagonal = np.bincount(basis.rows[on], basis.values[on], size).astype(np.float64)
    off = np.flatnonzero(~on)[np.lexsort((basis.columns[~on], basis.rows[~on]))]
    others = basis.rows[off], basis.columns[off], basis.values[off]
    largest = max((params[p.name].size for p in executor.slots if p.kind != "real"), default=0)
    units = {names.index(name): rule.unit(name) for name in (*rule.scales, *rule.units)}
    return Stepper(executor.dtype, decoupled, gains, starts, diagonal, others, units, largest)
