"""The distributions of the language: what each refuses, its density and its mean."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from recnet.reference import operations as ops
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value, chain, derived

SUM_TOLERANCE = 1e-5
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


@partial(np.vectorize, otypes=[np.float64])
def _log_poisson(count: float, rate: float) -> float:
    if count == 0:
        return -rate
    if rate == 0:
        return -math.inf
    if count < 1000 or not 0.5 < rate / count < 2:
        return count * math.log(rate) - rate - math.lgamma(count + 1)
    # The terms above would cancel. Stirling's series takes the large parts out of them.
    surplus, series = (rate - count) / count, 1 / (12 * count) - 1 / (360 * count**3)
    return count * (math.log1p(surplus) - surplus) - math.log(count) / 2 - _LOG_ROOT_TWO_PI - series


class Undefined(Exception):
    """An operation that has no value for its arguments. The evaluator adds the node and the line."""


class Categorical:
    """Over the codes of a categorical. An observation is a mask of the values that it allows."""

    def __init__(self, argument: Value, *, logits: bool = False) -> None:
        self._argument, self._logits = argument, logits
        if not logits:
            check_probabilities(argument)

    def log_probability(self, allowed: NDArray[np.bool_]) -> Value:
        """That the value is one of those allowed."""
        chosen = ops.part(self._argument, allowed)
        if self._logits:
            return apply("sub", ops.log_sum_exp(chosen), ops.log_sum_exp(self._argument))
        return apply("log", ops.total(chosen))

    def log_probabilities(self) -> Value:
        """Of each value."""
        if self._logits:
            return apply("sub", self._argument, ops.log_sum_exp(self._argument))
        return apply("log", self._argument)

    def probabilities(self) -> Value | None:
        """Of each value, if they were given as such, and so may be zero."""
        return None if self._logits else self._argument

    def mean(self) -> Array:
        """The probability of each value."""
        return (ops.softmax(self._argument) if self._logits else self._argument).array


def two_valued(argument: Value, *, logits: bool) -> Categorical:
    """`Bernoulli` over a `categorical(2)`, whose second value it is about."""
    if logits:
        return Categorical(ops.concat([Value(0), argument], (2,)), logits=True)
    _check_probability(argument)
    return Categorical(ops.concat([apply("sub", 1, argument), argument], (2,)))


def switch(weights: Sequence[Value], probs: Sequence[Value]) -> Categorical:
    """The mixture of the distributions `probs`, with `weights` normalised."""
    shares = switch_weights(weights)
    for component in probs:
        check_probabilities(component)
    terms = [apply("mul", weight, component) for weight, component in zip(weights, probs, strict=True)]
    return Categorical(apply("div", ops.total(ops.stack(terms), 0), ops.total(shares)))


def switch_weights(weights: Sequence[Value]) -> Value:
    """The weights of a `Switch` as a vector, if they can be normalised."""
    if not weights:
        raise Undefined("the range of `Switch` is empty")
    vector = ops.stack(weights)
    _refuse(vector.array < 0, vector, "a weight of `Switch` must not be negative")
    if not vector.array.any():
        raise Undefined("the weights of `Switch` are all zero")
    return vector


class Density(Protocol):
    """A distribution over real arrays or counts."""

    def log_densities(self, x: Value) -> Value:
        """One for each independent part of `x`: an entry, or a row."""

    def mean(self) -> Array:
        """A scalar stands for every entry."""


class Bernoulli:
    """Entries that are 0 or 1."""

    def __init__(self, argument: Value, *, logits: bool = False) -> None:
        self._argument, self._logits = argument, logits
        if not logits:
            _check_probability(argument)

    def log_densities(self, x: Value) -> Value:
        if self._logits:
            log_one = apply("neg", apply("softplus", apply("neg", self._argument)))
            log_zero = apply("neg", apply("softplus", self._argument))
        else:
            log_one, log_zero = apply("log", self._argument), apply("log1p", apply("neg", self._argument))
        return apply("add", ops.weighted(x, log_one), ops.weighted(apply("sub", 1, x), log_zero))

    def near_zero(self, x: Value) -> Value:
        """The density of each entry, for those where it is zero."""
        return apply(
            "add",
            ops.weighted(x, self._argument),
            ops.weighted(apply("sub", 1, x), apply("sub", 1, self._argument)),
        )

    def mean(self) -> Array:
        return (apply("sigmoid", self._argument) if self._logits else self._argument).array


class Normal:
    """Independent entries."""

    def __init__(self, mean: Value, sd: Value) -> None:
        _refuse(sd.array <= 0, sd, "the deviation of `Normal` must be positive")
        self._mean, self._sd = mean, sd

    def log_densities(self, x: Value) -> Value:
        z = apply("div", apply("sub", x, self._mean), self._sd)
        log_scale = apply("add", apply("log", self._sd), _LOG_ROOT_TWO_PI)
        return apply("sub", apply("mul", -0.5, apply("mul", z, z)), log_scale)

    def mean(self) -> Array:
        return self._mean.array


class MultivariateNormal:
    """Independent rows. The covariance is read as (C + C^T) / 2."""

    def __init__(self, mean: Value, covariance: Value) -> None:
        self._mean, self._covariance = mean, covariance
        symmetric = (covariance.array + covariance.array.T) / 2
        try:
            factor = np.linalg.cholesky(symmetric)
        except np.linalg.LinAlgError:
            raise Undefined("the covariance of `MultivariateNormal` is not positive definite") from None
        inverse = np.linalg.inv(factor)
        self._precision = inverse.T @ inverse
        self._log_scale = np.log(np.diag(factor)).sum() + len(factor) * _LOG_ROOT_TWO_PI

    def log_densities(self, x: Value) -> Value:
        error = apply("sub", x, self._mean)
        scaled = error.array @ self._precision
        by_covariance = (scaled[..., :, None] * scaled[..., None, :] - self._precision) / 2
        return derived(
            -(error.array * scaled).sum(-1) / 2 - self._log_scale,
            (error, lambda g: chain(g[..., None], -scaled)),
            (self._covariance, lambda g: chain(g[..., None, None], by_covariance)),
        )

    def mean(self) -> Array:
        return self._mean.array


class Poisson:
    """Entries that are counts."""

    def __init__(self, rate: Value) -> None:
        _refuse(rate.array < 0, rate, "the rate of `Poisson` must not be negative")
        self._rate = rate

    def log_densities(self, x: Value) -> Value:
        counts, rate = np.broadcast_arrays(x.array, self._rate.array)
        slope = np.where(counts == 0, -1.0, (counts - rate) / rate)
        return derived(_log_poisson(counts, rate), (self._rate, lambda g: chain(g, slope)))

    def near_zero(self, x: Value) -> Value:
        """The density of each entry to the first order in the rate, for those where it is zero."""
        return ops.weighted(Value(x.array == 1), self._rate)

    def mean(self) -> Array:
        return self._rate.array


class Exponential:
    """Entries that are not negative."""

    def __init__(self, rate: Value) -> None:
        _refuse(rate.array <= 0, rate, "the rate of `Exponential` must be positive")
        self._rate = rate

    def log_densities(self, x: Value) -> Value:
        inside = apply("sub", apply("log", self._rate), apply("mul", self._rate, x))
        return apply("add", inside, np.where(x.array < 0, -np.inf, 0.0))

    def mean(self) -> Array:
        return 1 / self._rate.array


class Dirichlet:
    """Independent rows, each over its entries that are not zero. The concentration is a constant."""

    def __init__(self, concentration: Value) -> None:
        self._concentration = concentration.array

    def log_densities(self, x: Value) -> Value:
        covered = x.array != 0
        alpha = np.where(covered, self._concentration, 1.0)
        log_scale = _log_gamma(alpha).sum(-1) - _log_gamma((alpha * covered).sum(-1))
        return apply("sub", ops.total(ops.weighted(Value(alpha - 1), apply("log", x)), -1), log_scale)

    def mean(self) -> Array:
        raise AssertionError("the rules allow `Dirichlet` only as a prior")


def build(family: str, args: Sequence[Value], *, logits: bool, categorical: bool) -> Categorical | Density:
    """The distribution that a `Distribution` names, over a categorical or over numbers."""
    match family:
        case "Categorical":
            return Categorical(args[0], logits=logits)
        case "Bernoulli":
            return two_valued(args[0], logits=logits) if categorical else Bernoulli(args[0], logits=logits)
        case "Normal":
            return Normal(*args)
        case "MultivariateNormal":
            return MultivariateNormal(*args)
        case "Poisson":
            return Poisson(*args)
        case "Exponential":
            return Exponential(*args)
        case "Dirichlet":
            return Dirichlet(*args)
    raise AssertionError(f"unknown distribution {family}")


def check_probabilities(probs: Value) -> None:
    """Refuse a vector that is no distribution. NaN passes, so that training can report it as divergence."""
    _refuse(probs.array < 0, probs, "a probability must not be negative")
    if abs(probs.array.sum() - 1) > SUM_TOLERANCE:
        raise Undefined(f"the probabilities must sum to 1, but sum to {probs.array.sum():.8g}")


def _check_probability(p: Value) -> None:
    _refuse((p.array < 0) | (p.array > 1), p, "the probability of `Bernoulli` must lie between 0 and 1")


def _refuse(wrong: NDArray[np.bool_], argument: Value, rule: str) -> None:
    if wrong.any():
        raise Undefined(f"{rule}, but is {argument.array[wrong].flat[0]:.8g}")
