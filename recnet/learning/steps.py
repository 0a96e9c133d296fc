"""The steps of `StepRule`, for gradients that come from elsewhere."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import ADAM_DECAYS, EPSILON, MOMENTS, Arrays, Diverged, StepRule
from recnet.learning.kinds import Array, free_gradient, moved
from recnet_dsl.declarations import Parameter

Ids = NDArray[np.int64]
Batch = Callable[[Ids, tuple[int, int]], tuple[float, Arrays]]
"""It takes structures and a seed for dropout to their share of the objective, and its gradient."""


class Steps:
    """A `Trainer`, which changes `params` in place. `mean_weight` is that of the data's structures."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        params: Arrays,
        rule: StepRule,
        batch: Batch,
        mean_weight: float,
    ) -> None:
        self._mean_weight = mean_weight
        self._free = rule.free(parameters, params)
        self._spans = rule.basis.spans(params) if rule.basis else {}
        self._params, self._rule, self._batch, self.steps = params, rule, batch, 0
        self.moments = {
            kind: {p.name: np.zeros(params[p.name].shape) for p in self._free}
            for kind in MOMENTS[rule.optimizer]
        }

    def run(self, order: Ids, total: float = 0.0, rates: Array | None = None) -> float:
        size = self._rule.batch_size
        for at, rate in enumerate(self._rule.learning_rate * self._rule.multipliers(len(order), rates)):
            batch = order[at * size : (at + 1) * size]
            objective, gradient = self._batch(batch, (self._rule.seed, self.steps))
            try:
                with np.errstate(all="ignore"):
                    taken = math.isfinite(objective) and self._step(
                        gradient, len(batch) * self._mean_weight, rate
                    )
            except np.linalg.LinAlgError:  # Rounding has left a covariance without a factor.
                taken = False
            if not taken:
                raise Diverged(batch)
            total += objective
        return total

    def _step(self, gradient: Arrays, count: float, rate: float) -> bool:
        rule, found = self._rule, []
        for parameter in self._free:
            slope = gradient[parameter.name]
            sparse = parameter.sparse and parameter.name not in self._spans
            rows = slope.any(axis=tuple(range(1, slope.ndim))) if sparse else ...
            unit = rule.unit(parameter.name)
            value = self._params[parameter.name][rows].astype(np.float64) / unit
            slope = free_gradient(parameter, value, slope[rows] / -count * unit)
            found.append((parameter, rows, value, slope))
        norm = math.sqrt(sum(float(np.square(slope).sum()) for *_, slope in found))
        if not math.isfinite(norm):
            return False
        self.steps += 1
        scale = rule.clip / norm if rule.clip is not None and norm > rule.clip else 1.0
        coupled, decoupled = (0, rule.weight_decay) if rule.optimizer == "adamw" else (rule.weight_decay, 0)
        slopes = {
            parameter.name: scale * slope + (coupled * value if parameter.kind == "real" else 0)
            for parameter, _, value, slope in found
        }
        if self._spans and rule.basis:
            self._multiply(slopes, rule.basis.columns, rule.basis.rows, rule.basis.values)
        moves = {
            p.name: -rate * self._direction(p.name, rows, slopes[p.name] * rule.gains.get(p.name, 1))
            for p, rows, *_ in found
        }
        if self._spans and rule.basis:
            self._multiply(moves, rule.basis.rows, rule.basis.columns, rule.basis.values)
        for parameter, rows, value, _ in found:
            value = value * (1 - rate * decoupled) if decoupled and parameter.kind == "real" else value
            value = moved(parameter, value, moves[parameter.name], self._params[parameter.name].dtype)
            self._params[parameter.name][rows] = value * rule.unit(parameter.name)
        return True

    def _multiply(self, arrays: dict[str, Array], rows: Ids, columns: Ids, values: Array) -> None:
        """Replace the arrays of the basis by a sparse matrix times them."""
        vector = np.concatenate([arrays[name] for name in self._spans], axis=None)
        vector = np.asarray(np.bincount(rows, values * vector[columns], len(vector)), np.float64)
        arrays |= {name: vector[span].reshape(arrays[name].shape) for name, span in self._spans.items()}

    def _direction(self, name: str, rows: Any, slope: Array) -> Array:
        if self._rule.optimizer == "sgd":
            return slope
        second = self.moments["square"][name]
        if self._rule.optimizer == "adagrad":
            second[rows] += slope**2
            return np.asarray(slope / (np.sqrt(second[rows]) + EPSILON))
        (b1, b2), steps, first = ADAM_DECAYS, self.steps, self.moments["mean"][name]
        first[rows] = b1 * first[rows] + (1 - b1) * slope
        second[rows] = b2 * second[rows] + (1 - b2) * slope**2
        correction = math.sqrt(1 - b2**steps) / (1 - b1**steps)
        return np.asarray(correction * first[rows] / (np.sqrt(second[rows]) + EPSILON))
