"""The logs of both tails of the gamma, beta and von Mises distributions, however small they are.

SciPy gives the incomplete gamma and beta functions. Where those underflow or lose digits, their continued
fractions take over, which converge fastest just there.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from recnet.predictive.mixture import Reals

Tails = tuple[Reals, Reals]
"""The logs of P(Y <= y) and of P(Y > y)."""

_LEAST = 1e-280
_DEPTH = 120
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def complement(log: Reals) -> Reals:
    """The log of 1 - exp(log)."""
    return np.where(log > -0.7, np.log(-np.expm1(np.minimum(log, 0))), np.log1p(-np.exp(log)))


def gamma_tails(shape: Reals, x: Reals, log_x: Reals) -> Tails:
    """The tails of a gamma distribution of rate 1 at `x`, whose log counts where `x` has underflowed."""
    return _both(_gamma_below, _gamma_above, shape, x, log_x)


def beta_tails(a: Reals, b: Reals, logit: Reals) -> Tails:
    """The tails of a beta distribution at the point that has this logit."""
    return _both(_beta_below, lambda a, b, logit: _beta_below(b, a, -logit), a, b, logit)


def von_mises_arc(concentration: Reals, start: Reals, stop: Reals) -> Reals:
    """The log of the unscaled mass between two angles from the mode, each within a turn of it."""
    total = np.full(np.broadcast(concentration, start, stop).shape, -np.inf)
    for mode in -2 * np.pi, 0, 2 * np.pi:
        for near, far in (start - mode, stop - mode), (mode - stop, mode - start):
            ends = np.broadcast_arrays(concentration, near.clip(0, np.pi), far.clip(0, np.pi))
            some = ends[1] < ends[2]
            total[some] = np.logaddexp(total[some], _falling_arc(*(each[some] for each in ends)))
    return total


def _falling_arc(concentration: Reals, near: Reals, far: Reals) -> Reals:
    """Gauss-Legendre quadrature between 0 and pi, up to where the density has fallen by exp(-40)."""
    height = np.sin(near / 2) ** 2
    width = np.minimum(far, 2 * np.arcsin(np.sqrt(np.minimum(height + 20 / concentration, 1)))) - near
    total = np.zeros(len(near))
    for node, weight in zip((_NODES + 1) / 4, _WEIGHTS / 2, strict=True):
        total += weight * np.exp(-2 * concentration * np.sin(near + node * width) * np.sin(node * width))
    return np.asarray(np.log(total * np.maximum(width, 0)) - 2 * concentration * height)


def _both(below: Callable[..., Reals], above: Callable[..., Reals], *arguments: Reals) -> Tails:
    """Each tail is computed where it is small, and is elsewhere what the other leaves."""
    spread = np.broadcast_arrays(*arguments)
    lower = below(*spread)
    upper, high = complement(lower), lower > -0.1
    upper[high] = above(*(argument[high] for argument in spread))
    lower[high] = complement(upper[high])
    return lower, upper


def _fraction(term: Callable[[int], tuple[Reals | float, Reals | float]]) -> Reals:
    """The log of a1 / (b1 + a2 / (b2 + ...)), where `term(n)` gives the n-th a and b."""
    rest: Reals | float = 0.0
    for n in range(_DEPTH, 0, -1):
        numerator, denominator = term(n)
        rest = numerator / (denominator + rest)
    return np.asarray(np.log(rest))


def _gamma_front(a: Reals, x: Reals, log_x: Reals) -> Reals:
    """The log of x^a exp(-x) / Gamma(a). For a large shape, its terms cancel on paper."""
    excess = (x - a) / a
    log_ratio = np.where(np.abs(excess) < 0.5, np.log1p(excess), log_x - np.log(a))
    stirling = a * (log_ratio - excess) + np.log(a / (2 * np.pi)) / 2 - 1 / (12 * a)
    return np.where(a > 1e4, stirling, a * log_x - x - special.gammaln(a))


def _gamma_below(a: Reals, x: Reals, log_x: Reals) -> Reals:
    chance = special.gammainc(a, x)
    logs: Reals = np.log(chance)
    # For a large shape, SciPy's series stops too soon beyond 4.5 deviations.
    far = ((chance < _LEAST) | (x < _LEAST) | ((a > 1e4) & (x < a - 4.4 * np.sqrt(a)))) & (log_x > -np.inf)
    if far.any():
        a, x = a[far], x[far]

        def term(n: int) -> tuple[Reals | float, Reals]:
            return 1.0 if n == 1 else (n // 2) * x if n % 2 else -(a + n // 2 - 1) * x, a + n - 1

        logs[far] = _gamma_front(a, x, log_x[far]) + _fraction(term)
    return logs


def _gamma_above(a: Reals, x: Reals, log_x: Reals) -> Reals:
    chance = special.gammaincc(a, x)
    logs: Reals = np.log(chance)
    if (far := (chance < _LEAST) & (x < np.inf)).any():
        a, x = a[far], x[far]
        fraction = _fraction(lambda n: (1.0 if n == 1 else (n - 1) * (a - n + 1), x - a + 2 * n - 1))
        logs[far] = _gamma_front(a, x, log_x[far]) + fraction
    return logs


def _beta_below(a: Reals, b: Reals, logit: Reals) -> Reals:
    x = special.expit(logit)
    chance = special.betainc(a, b, x)
    # Near 1, it is 1 - x that has the digits.
    high = logit > 7
    chance[high] = special.betaincc(b[high], a[high], special.expit(-logit[high]))
    logs: Reals = np.log(chance)
    if (far := ((chance < _LEAST) | (x < _LEAST)) & (logit > -np.inf)).any():
        a, b, x, logit = a[far], b[far], x[far], logit[far]

        def term(n: int) -> tuple[Reals | float, float]:
            m = (n - 1) // 2
            factor = m * (b - m) if n % 2 else -(a + m) * (a + b + m)
            return 1.0 if n == 1 else factor * x / ((a + n - 2) * (a + n - 1)), 1.0

        front = a * special.log_expit(logit) + b * special.log_expit(-logit) - special.betaln(a, b)
        logs[far] = front - np.log(a) + _fraction(term)
    return logs
