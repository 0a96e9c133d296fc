"""Special functions, from `math` and plain NumPy."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from recnet.reference.tape import Array

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_BERNOULLI_NUMBERS = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_ASYMPTOTIC = 10
"""From here on, Stirling's series with the numbers above is exact to rounding."""
_NEARLY_NORMAL = 1e7
"""From this shape on, three terms of the Cornish-Fisher expansion give a gamma's quantiles to rounding."""


def _entrywise(function: Callable[[float], float]) -> Callable[[ArrayLike], Array]:
    def each(x: ArrayLike) -> Array:
        x = np.asarray(x, np.float64)
        return np.array([function(entry) for entry in x.ravel().tolist()]).reshape(x.shape)

    return each


erf, erfc = _entrywise(math.erf), _entrywise(math.erfc)


@_entrywise
def log_gamma(x: float) -> float:
    """The logarithm of the absolute gamma function, which is infinite at its poles."""
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def digamma(x: Array) -> Array:
    """The derivative of `log_gamma`, which is NaN at its poles."""
    positive, turn = np.where(x > 0, x, 1 - x), x - np.round(x)
    reflected = np.where(turn == 0, np.nan, np.pi / np.tan(np.pi * turn))
    return np.log(positive) - log_minus_digamma(positive) - np.where(x > 0, 0.0, reflected)


def stirling_error(x: ArrayLike) -> Array:
    """What `log_gamma(x)` has beyond (x - 1/2) log x - x + log sqrt(2 pi), for a positive x."""
    x = np.asarray(x, np.float64)
    far = np.where(near := x < _ASYMPTOTIC, x + _ASYMPTOTIC, x)
    series = _series([number / (n * (n - 1)) for n, number in _BERNOULLI_NUMBERS.items()], far) / far
    if not near.any():
        return series
    # Gamma(x + 1) = x Gamma(x) leads back from where the series holds.
    steps = math.prod((x + i) / far for i in range(1, _ASYMPTOTIC))
    back = (x + 0.5) * (np.log(far) - np.log(x)) - np.log(steps) - _ASYMPTOTIC
    return np.where(near, series + back, series)


def stirling_error_slope(x: ArrayLike) -> Array:
    """The derivative of `stirling_error`."""
    x = np.asarray(x, np.float64)
    far = np.where(near := x < _ASYMPTOTIC, x + _ASYMPTOTIC, x)
    series = -_series([number / n for n, number in _BERNOULLI_NUMBERS.items()], far) / far / far
    if not near.any():
        return series
    steps = sum(1 / (x + i) for i in range(_ASYMPTOTIC - 1, 0, -1))
    return np.where(near, series + np.log(far) - np.log(x) - 0.5 / far - steps - 0.5 / x, series)


def _series(coefficients: list[float], x: Array) -> Array:
    """The polynomial in 1 / x**2."""
    return np.asarray(np.polyval(coefficients[::-1], 1 / x / x))


def log_minus_digamma(x: ArrayLike) -> Array:
    """The difference log x - digamma(x), without cancellation."""
    return np.asarray(np.divide(0.5, x) - stirling_error_slope(x))


def log_ratio(surplus: ArrayLike, far: ArrayLike) -> Array:
    """The logarithm of 1 + `surplus`. The caller's own value `far` serves where the ratio is far from 1."""
    return np.where(np.abs(surplus) < 0.5, np.log1p(surplus), far)


def log1p_minus(surplus: ArrayLike, far: ArrayLike) -> Array:
    """The difference `log_ratio(surplus, far) - surplus`, without cancellation."""
    s: Array = np.asarray(surplus)
    series = -s * s * np.polyval([1 / n for n in range(10, 1, -1)], -s)
    return np.where(np.abs(s) < 0.01, series, log_ratio(s, far) - s)


def log_beta_kernel(a: Array, b: Array, gap: Array, log_x: Array, log_y: Array) -> tuple[Array, Array, Array]:
    """The logarithm of x**a * y**b / Beta(a, b), where x + y = 1, and its derivatives in a and b.

    `gap` is x * b - y * a. Stirling's formula takes out the large terms, which would cancel.
    """
    n = a + b
    by_a = log_ratio(gap / a, log_x + np.log1p(b / a))
    by_b = log_ratio(-gap / b, log_y + np.log1p(a / b))
    errors = stirling_error(n) - stirling_error(a) - stirling_error(b)
    logs = a * by_a + b * by_b + (np.log(a) - np.log1p(a / b)) / 2 - LOG_ROOT_TWO_PI + errors
    shared = log_minus_digamma(n)
    return logs, by_a + log_minus_digamma(a) - shared, by_b + log_minus_digamma(b) - shared


def log_gamma_kernel(a: Array, y: Array, log_y: Array) -> tuple[Array, Array]:
    """The logarithm of y**a * exp(-y) / Gamma(a), and its derivative in a."""
    by_a = log_ratio((y - a) / a, log_y - np.log(a))
    logs = a * by_a - (y - a) + np.log(a) / 2 - LOG_ROOT_TWO_PI - stirling_error(a)
    return logs, by_a + log_minus_digamma(a)


def circular_integral(concentration: Array) -> tuple[Array, Array]:
    """The log of the integral of exp(concentration * (cos t - 1)) over a circle, and its derivative.

    The midpoint rule converges geometrically, both on a whole period and on 20 deviations of a narrow peak.
    """
    points = 64
    step = np.minimum(np.pi, 20 / np.sqrt(concentration)) / points
    drops = 2 * np.sin(np.multiply.outer(step, np.arange(points) + 0.5) / 2) ** 2
    heights = np.exp(-concentration[..., None] * drops)
    return np.log(2 * step * heights.sum(-1)), -(drops * heights).sum(-1) / heights.sum(-1)


@lru_cache(maxsize=64)
def gamma_slices(shape: float, count: int) -> tuple[Array, Array]:
    """The means of `count` equally likely slices of Gamma(shape, shape), and their derivatives in `shape`."""
    if math.isnan(shape):
        return np.full(count, np.nan), np.full(count, np.nan)
    below = _mean_below if shape < _NEARLY_NORMAL else _mean_below_by_expansion
    cuts = [(0.0, 0.0), *(below(shape, k / count) for k in range(1, count)), (1.0, 0.0)]
    means, slopes = count * np.diff(cuts, axis=0).T
    return means, slopes


def _mean_below(a: float, level: float) -> tuple[float, float]:
    """The part of the mean of Gamma(a, a) that lies below its quantile `level`, and the derivative in `a`.

    At the point exp(u), with x = a exp(u), the distribution function is `front` times 1 plus the sum of
    x**n / ((a + 1) ... (a + n)), and the part of the mean is `front` times that sum alone. The logarithm of
    the distribution function is concave in u, so Newton's method needs no safeguard.
    """
    u, settled = 0.0, False
    constant = -math.log(a) / 2 - LOG_ROOT_TWO_PI - float(stirling_error(a))
    for _ in range(200):
        x = float(np.exp(math.log(a) + u)) if u > 1 else a * math.exp(u)
        n = np.arange(1, max(x - a, 0) + 10 * math.sqrt(x) + 50)
        terms = np.cumprod(x / (a + n))
        series = float(terms.sum())
        log_front = constant + (a * u - (x - a) if u > 1 else a * (u - math.expm1(u)))
        if settled:
            break
        miss = log_front + math.log1p(series) - math.log(level)
        u, settled = u - miss * (1 + series) / a, abs(miss) < 1e-11
    front, by_u, by_a = math.exp(log_front), terms @ n, -terms @ np.cumsum(1 / (a + n))
    if series == 0:
        return 0.0, 0.0
    # The quantile's logarithm moves with `a` so that the distribution function stays at `level`.
    moves = -((u + float(log_minus_digamma(a)) - 1 / a) * (1 + series) + by_a) / a
    return front * series, front * float(by_a + by_u * moves) / (1 + series)


def _mean_below_by_expansion(a: float, level: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf(level)
    terms = {0.5: 1.0, 1.0: z / 3, 1.5: (z * z - 5) / 36}
    parts = {power: NormalDist().pdf(z) * factor * a**-power for power, factor in terms.items()}
    return level - sum(parts.values()), sum(power * part for power, part in parts.items()) / a
