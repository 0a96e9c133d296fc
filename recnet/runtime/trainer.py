"""Gradient steps on a compiled model."""

import math

import numpy as np

from recnet.aligned import aligned_zeros
from recnet.backend import ADAM_DECAYS, EPSILON, MOMENTS, Arrays, Diverged, StepRule
from recnet.encoding.observations import Observations
from recnet.runtime.executor import Call, Executor, Ids, Wanted
from recnet.runtime.hidden import Inference

_OPTIMIZERS = ("sgd", "adagrad", "adam")
_WANTED = Wanted.OBJECTIVE | Wanted.GRADIENT


class CompiledTrainer:
    """The runner takes whole runs of steps. Python takes those that need a junction tree or mean field."""

    def __init__(
        self, executor: Executor, params: Arrays, data: Observations, rule: StepRule, mean_field: bool
    ) -> None:
        self._executor, self._params, self._data, self._rule = executor, params, data, rule
        self._mean_field, self.steps = mean_field, 0
        self._seed = rule.seed * 0x9E3779B97F4A7C15 % 2**64

        declared = executor.library.signature.parameters
        free = [param.name for param in declared if not (param.fixed or param.name in rule.frozen)]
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

    def run(self, order: Ids, total: float = 0.0) -> float:
        order = np.array(order, np.int64)
        if len(order) and not 0 <= order.min() <= order.max() < len(self._data.structures):
            raise IndexError("the order names a structure that is not in the data")
        try:
            self._executor.busy = True
            return self._run(order, total)
        finally:
            self._executor.busy = False

    def _run(self, order: Ids, total: float) -> float:
        size = max(1, min(self._rule.batch_size, len(order)))
        hidden = self._executor.manifest["hidden"]
        compiled = not hidden or not (self._mean_field or Inference(self._call()).by_factors.any())
        while len(order):
            if compiled:
                call, wanted = self._call(), _WANTED | (Wanted.MESSAGES if hidden else 0)
                call.point(wanted)
                steps, total = call.runner.train(
                    call.prepared.dataset, order, wanted, size, self._seed, total
                )
                self._executor.holds_gradients = False
                self.steps, order = self.steps + steps, order[steps * size :]
                call.raise_failure()
                if len(order) and not hidden:
                    raise Diverged(order[:size])
            if len(order):
                total, order = total + self._step(order[:size]), order[size:]
        return total

    def _step(self, batch: Ids) -> float:
        call = self._call()
        call.noise = ((self._seed + self.steps) << 1 | 1) % 2**64
        call.prior_weight = len(batch) / len(self._data.structures)
        log_likelihood = Inference(call, {} if self._mean_field else None).objective(_WANTED, batch)
        objective = float(log_likelihood.sum()) - call.penalty + call.log_prior * call.prior_weight
        if not (math.isfinite(objective) and call.runner.step(len(batch))):
            raise Diverged(batch)
        self._executor.holds_gradients = False
        self.steps += 1
        return objective

    def _call(self) -> Call:
        call, rule = self._executor.call(self._params, self._data), self._rule
        settings = {
            "optimizer": _OPTIMIZERS.index(rule.optimizer),
            "rate": rule.learning_rate,
            "step": self.steps,
            "decay": rule.weight_decay,
            "clip": rule.clip or 0.0,
            "epsilon": EPSILON,
            "adam": ADAM_DECAYS,
        }
        call.runner.set_rule(settings, self._moments)
        return call
