"""The distributions whose entries are independent counts. A count has no gradient."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.reference import operations as ops
from recnet.reference import special
from recnet.reference.distributions.density import (
    Density,
    Draw,
    check_probability,
    impossible_where,
    with_slopes,
)
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value, chain
from recnet.reference.undefined import Undefined, refuse

LARGEST_COUNT = 2.0**62


class _Counts(Density):
    has_mass_at_zero = True

    def outside(self, x: Array) -> NDArray[np.bool_]:
        return _not_counts(x)


class Binomial(_Counts):
    """The number of successes in some trials."""

    def __init__(self, trials: Value, argument: Value, *, logits: bool = False) -> None:
        refuse(_not_counts(trials.array), trials, "the number of trials of `Binomial` must be a count")
        self._trials, self._argument, self._logits = trials.array, argument, logits
        if logits:
            self._success, self._failure = (
                apply("sigmoid", argument),
                apply("sigmoid", apply("neg", argument)),
            )
        else:
            check_probability(argument, type(self).__name__)
            self._success, self._failure = argument, apply("sub", 1, argument)

    def log_densities(self, x: Value) -> Value:
        won, lost, p, q = x.array, self._trials - x.array, self._success.array, self._failure.array
        if self._logits:
            log_p, log_q = -np.logaddexp(0, -self._argument.array), -np.logaddexp(0, self._argument.array)
            slope = won * q - lost * p
        else:
            log_p, log_q, slope = np.log(p), np.log1p(-p), chain(won, 1 / p) - chain(lost, 1 / q)
        logs = chain(won, log_p) + chain(lost, log_q)
        if np.any(mixed := (won > 0) & (lost > 0)):
            kernel = special.log_beta_kernel(won, lost, p * lost - q * won, log_p, log_q)[0]
            logs = np.where(mixed, kernel + np.log(1 / won + 1 / lost), logs)
        return impossible_where(_not_counts(won) | (lost < 0), with_slopes(logs, (self._argument, slope)))

    def near_zero(self, x: Value) -> Value:
        one_won, one_lost = x.array == 1, x.array == self._trials - 1
        by_success = ops.select(one_won & (self._success.array == 0), self._success, 0)
        by_failure = ops.select(one_lost & (self._failure.array == 0), self._failure, 0)
        return apply("mul", self._trials, apply("add", by_success, by_failure))

    def check_observation(self, x: Array, present: NDArray[np.bool_], *, certain: bool) -> None:
        super().check_observation(x, present, certain=certain)
        refuse(
            certain & present & (x > self._trials),
            Value(x),
            "the value must not exceed the trials of `Binomial`",
        )

    def mean(self) -> Array:
        return self._trials * self._success.array

    def draw(self, draw: Draw) -> ArrayLike:
        if not (self._trials < LARGEST_COUNT).all():
            raise Undefined(f"{self._trials.max():.8g} trials are too many to draw from")
        return draw.random.binomial(self._trials.astype(np.int64), self._success.array, draw.shape)


class Bernoulli(Binomial):
    """Entries that are 0 or 1."""

    def __init__(self, argument: Value, *, logits: bool = False) -> None:
        super().__init__(Value(1), argument, logits=logits)

    def outside(self, x: Array) -> NDArray[np.bool_]:
        return np.asarray((x != 0) & (x != 1))

    def draw(self, draw: Draw) -> ArrayLike:
        return draw.random.random(draw.shape) < self._success.array


class Poisson(_Counts):
    """Counts whose variance is their mean."""

    def __init__(self, rate: Value) -> None:
        self._rate = self._not_negative(rate, "rate")

    def log_densities(self, x: Value) -> Value:
        k, rate = x.array, self._rate.array
        logs = np.where(k == 0, -rate, special.log_gamma_kernel(k, rate, np.log(rate))[0] - np.log(k))
        slope = np.where(k == 0, -1.0, (k - rate) / rate)
        return impossible_where(_not_counts(k), with_slopes(logs, (self._rate, slope)))

    def near_zero(self, x: Value) -> Value:
        return ops.select(x.array == 1, self._rate, 0)

    def mean(self) -> Array:
        return self._rate.array

    def draw(self, draw: Draw) -> ArrayLike:
        return _poisson(self._rate.array, draw)


class NegativeBinomial(_Counts):
    """Poisson counts whose rate has a gamma distribution, with the shape `dispersion`."""

    def __init__(self, mean: Value, dispersion: Value) -> None:
        self._mean = self._not_negative(mean, "mean")
        self._dispersion = self._positive(dispersion, "dispersion")

    def log_densities(self, x: Value) -> Value:
        k, m, r = x.array, self._mean.array, self._dispersion.array
        surplus, log_q = (k - m) / (m + r), -np.log1p(m / r)
        kernel = special.log_beta_kernel(k, r, -r * surplus, np.log(m) - np.log(m + r), log_q)[0]
        by_mean = np.where(k == 0, -r / (m + r), r * surplus / m)
        by_dispersion = special.log1p_minus(surplus, np.log((k + r) / (m + r))) + k / (2 * r * (k + r))
        by_dispersion += special.stirling_error_slope(k + r) - special.stirling_error_slope(r)
        logs = np.where(k == 0, r * log_q, kernel - np.log(k))
        terms = with_slopes(logs, (self._mean, by_mean), (self._dispersion, by_dispersion))
        return impossible_where(_not_counts(k), terms)

    def near_zero(self, x: Value) -> Value:
        return ops.select(x.array == 1, self._mean, 0)

    def mean(self) -> Array:
        return self._mean.array

    def draw(self, draw: Draw) -> ArrayLike:
        shape = self._dispersion.array
        return _poisson(self._mean.array * draw.random.standard_gamma(shape, draw.shape) / shape, draw)


def _not_counts(x: Array) -> NDArray[np.bool_]:
    return (x < 0) | (x > np.floor(x)) | np.isinf(x)


def _poisson(rate: Array, draw: Draw) -> Array:
    # Past what NumPy can count, the normal limit is right to the last bit of a double.
    limit = rate + np.sqrt(rate) * draw.random.standard_normal(draw.shape)
    countable = rate < LARGEST_COUNT
    return np.where(countable, draw.random.poisson(np.where(countable, rate, 0), draw.shape), limit)
