"""Gradient steps that follow `StepRule` to the letter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import ADAM_DECAYS, EPSILON, MOMENTS, Arrays, Diverged, StepRule
from recnet.encoding.observations import Observations
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.operations import apply, softmax
from recnet.reference.parameters import Parameters
from recnet.reference.queries import Queries
from recnet.reference.tape import Array, Value, chain

Evaluate = Callable[[Parameters, Observations, int, np.random.Generator], Evaluation | Queries]
"""Structure `index` of the data, with dropout."""


class ReferenceTrainer:
    """A trainer that changes `params` in place, and takes free coordinates afresh from them at each step."""

    def __init__(
        self, interpreter: Interpreter, evaluate: Evaluate, params: Arrays, data: Observations, rule: StepRule
    ) -> None:
        self._interpreter, self._params, self._data, self._rule = interpreter, params, data, rule
        self._evaluate = evaluate
        declared = interpreter.network.signature.parameters
        self._kinds = {p.name: p.kind for p in rule.free(declared, params)}
        self._first = {name: np.zeros(params[name].shape) for name in self._kinds}
        self._second = {name: np.zeros(params[name].shape) for name in self._kinds}
        self.steps = 0

    @property
    def moments(self) -> dict[str, Arrays]:
        """The moments that the optimiser uses."""
        both = {"mean": self._first, "square": self._second}
        return {kind: both[kind] for kind in MOMENTS[self._rule.optimizer]}

    def run(self, order: NDArray[np.int64], total: float = 0.0, rates: Array | None = None) -> float:
        """Take a step for each batch of `order`, and add to `total` the objective of each before its step."""
        size = self._rule.batch_size
        with interpreting():
            for at, multiplier in enumerate(self._rule.multipliers(len(order), rates)):
                total += self._step(order[at * size : (at + 1) * size], self._rule.learning_rate * multiplier)
        return float(total)

    def _step(self, batch: NDArray[np.int64], rate: float) -> float:
        interpreter, data, rule = self._interpreter, self._data, self._rule
        parameters = Parameters(
            interpreter.network, self._params, data.sizes, differentiate=True, frozen=rule.frozen
        )
        noise = np.random.default_rng([rule.seed % 2**64, self.steps])

        share = len(batch) / len(data.structures)
        log_prior = parameters.accumulate(interpreter.log_prior(parameters), -1 / data.weight)
        objective = log_prior * share
        for index in batch.tolist():
            evaluation = self._evaluate(parameters, data, index, noise)
            term = apply("sub", evaluation.log_likelihood(), evaluation.penalty())
            objective += parameters.accumulate(term, -1 / (share * data.weight))

        natural = {name: parameters.values[name].array / rule.unit(name) for name in self._kinds}
        gradient = {
            name: _free_gradient(self._kinds[name], natural[name], g * rule.unit(name))
            for name, g in parameters.gradient().items()
        }
        norm = np.sqrt(sum(np.sum(g**2) for g in gradient.values()))
        if not (np.isfinite(objective) and np.isfinite(norm)):
            raise Diverged(batch)

        self.steps += 1
        turned, decoupled = rule.basis.names if rule.basis else (), rule.optimizer == "adamw"
        rows: dict[str, Any] = {}
        for name, g in gradient.items():
            sparse = interpreter.network.parameters[name].sparse and name not in turned
            rows[name] = g.reshape(len(g), -1).any(1) if sparse else ...
            if rule.clip is not None and norm > rule.clip:
                g = g * (rule.clip / norm)
            if self._kinds[name] == "real" and not decoupled:
                g = g + rule.weight_decay * natural[name]
            gradient[name] = np.asarray(g)[rows[name]]
        steps = {
            name: self._change(name, rows[name], g * rule.gains.get(name, 1), rate)
            for name, g in self._by_basis(gradient, transposed=True).items()
        }
        for name, step in self._by_basis(steps, transposed=False).items():
            value = natural[name][rows[name]]
            if self._kinds[name] == "real" and decoupled:
                value = value * (1 - rate * rule.weight_decay)
            self._params[name][rows[name]] = _moved(self._kinds[name], value, step) * rule.unit(name)
        return objective

    def _by_basis(self, arrays: dict[str, Array], *, transposed: bool) -> dict[str, Array]:
        """`arrays`, with those of the basis multiplied by it."""
        if (basis := self._rule.basis) is None or not basis.names:
            return arrays
        rows, columns = (basis.columns, basis.rows) if transposed else (basis.rows, basis.columns)
        joined = np.concatenate([np.ravel(arrays[name]) for name in basis.names])
        product = np.zeros(len(joined))
        np.add.at(product, rows, basis.values * joined[columns])
        spans = basis.spans(self._params)
        return arrays | {
            name: product[span].reshape(self._params[name].shape) for name, span in spans.items()
        }

    def _change(self, name: str, rows: Any, g: Array, rate: float) -> Array:
        """The step in free coordinates for `rows` of a parameter, whose moments it updates."""
        first, second = self._first[name], self._second[name]
        if self._rule.optimizer == "sgd":
            return -rate * g
        if self._rule.optimizer == "adagrad":
            second[rows] += g**2
            return np.asarray(-rate * g / (np.sqrt(second[rows]) + EPSILON))
        (b1, b2), t = ADAM_DECAYS, self.steps
        first[rows] = b1 * first[rows] + (1 - b1) * g
        second[rows] = b2 * second[rows] + (1 - b2) * g**2
        return np.asarray(
            -rate * np.sqrt(1 - b2**t) / (1 - b1**t) * first[rows] / (np.sqrt(second[rows]) + EPSILON)
        )


def _free_gradient(kind: str, value: Array, g: Array) -> Array:
    """The gradient in free coordinates, from that in the entries of `value`."""
    if kind == "positive":
        return g * value
    if kind == "probability":
        return chain(value * (1 - value), g)
    if kind == "ordered":
        slopes = np.diff(value, prepend=np.nan)
        slopes[..., 0] = 1
        return np.asarray(g @ np.tri(value.shape[-1]) * slopes)
    if kind == "generator":
        return chain(np.where(_diagonal(value), 0, value), g - np.einsum("...ii->...i", g)[..., None])
    if kind == "simplex":
        scaled = chain(value, g)
        return np.asarray(scaled - value * scaled.sum(-1, keepdims=True))
    if kind == "covariance":
        factor = _cholesky(value)
        return np.tril((g + _transposed(g)) @ factor) * np.where(_diagonal(value), factor, 1.0)
    return g


def _moved(kind: str, value: Array, step: Array) -> Array:
    """`value` after a step in free coordinates."""
    if kind == "positive":
        return value * np.exp(step)
    if kind == "probability":
        return np.asarray(1 / (1 + np.exp(np.log1p(-value) - np.log(value) - step)))
    if kind == "ordered":
        gaps = np.diff(value, prepend=0) * np.exp(step)
        gaps[..., 0] = value[..., 0] + step[..., 0]
        return np.cumsum(gaps, -1)
    if kind == "generator":
        rates = np.where(_diagonal(value), 0, value * np.exp(step))
        return np.asarray(rates - _diagonal(value) * rates.sum(-1, keepdims=True))
    if kind == "simplex":
        return softmax(Value(np.log(value) + step)).array
    if kind == "covariance":
        factor = _cholesky(value)
        factor = np.where(_diagonal(value), factor * np.exp(step), factor + step)
        return factor @ _transposed(factor)
    return value + step


def _cholesky(matrices: Array) -> Array:
    """NaN where rounding has left a matrix without a factor, so that the step is reported as diverged."""
    try:
        return np.asarray(np.linalg.cholesky((matrices + _transposed(matrices)) / 2), dtype=np.float64)
    except np.linalg.LinAlgError:
        return np.full(matrices.shape, np.nan)


def _transposed(matrices: Array) -> Array:
    return np.swapaxes(matrices, -1, -2)


def _diagonal(matrices: Array) -> NDArray[np.bool_]:
    return np.eye(matrices.shape[-1], dtype=bool)
