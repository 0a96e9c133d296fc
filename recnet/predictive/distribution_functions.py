"""The distribution function of each built-in family, and of a mixture of them, as the logs of both tails.

To add a family, write a function here of the value and of its arguments, in the order of its row in
`recnet_dsl.network.families`. A probability arrives as its logit, and a count's value as a whole number.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from recnet.predictive.mixture import Components, Mixture, Reals, log_sum
from recnet.predictive.special import Tails, beta_tails, complement, gamma_tails, von_mises_arc
from recnet_dsl.network.families import FAMILIES

_HALF = np.log(0.5)
_MOST_COUNTED = 2.0**63


def _normal(y: Reals, mean: Reals, sd: Reals) -> Tails:
    z = np.where((sd == 0) & (y == mean), np.inf, (y - mean) / sd)
    return _symmetric(z, special.log_ndtr(-np.abs(z)))


def _student(y: Reals, df: Reals, loc: Reals, scale: Reals) -> Tails:
    logit = np.log(df) - 2 * (np.log(np.abs(y - loc)) - np.log(scale))
    return _symmetric(y - loc, _HALF + beta_tails(df / 2, np.array(0.5), logit)[0])


def _cauchy(y: Reals, loc: Reals, scale: Reals) -> Tails:
    return _symmetric(y - loc, np.log(np.arctan2(scale, np.abs(y - loc)) / np.pi))


def _laplace(y: Reals, loc: Reals, scale: Reals) -> Tails:
    return _symmetric(y - loc, _HALF - np.abs(y - loc) / scale)


def _von_mises(y: Reals, loc: Reals, concentration: Reals) -> Tails:
    """Angles are counted from -pi."""
    start, here, stop = (angle - wrapped(loc) for angle in (-np.pi, y.clip(-np.pi, np.pi), np.pi))
    lower, upper = von_mises_arc(concentration, start, here), von_mises_arc(concentration, here, stop)
    total = np.logaddexp(lower, upper)
    return lower - total, upper - total


def _gamma(y: Reals, shape: Reals, rate: Reals) -> Tails:
    y = np.maximum(y, 0)
    return gamma_tails(shape, y * rate, np.log(y) + np.log(rate))


def _log_normal(y: Reals, mu: Reals, sigma: Reals) -> Tails:
    return _normal(np.log(np.maximum(y, 0)), mu, sigma)


def _weibull(y: Reals, shape: Reals, scale: Reals) -> Tails:
    return _of_hazard(shape * (np.log(np.maximum(y, 0)) - np.log(scale)))


def _exponential(y: Reals, rate: Reals) -> Tails:
    return _of_hazard(np.log(np.maximum(y, 0)) + np.log(rate))


def _beta(y: Reals, a: Reals, b: Reals) -> Tails:
    return beta_tails(a, b, special.logit(y.clip(0, 1)))


def _bernoulli(y: Reals, logit: Reals) -> Tails:
    return _within((special.log_expit(-logit), special.log_expit(logit)), y < 0, y >= 1)


def _binomial(y: Reals, trials: Reals, logit: Reals) -> Tails:
    tails = beta_tails(np.maximum(trials - y, 1), np.maximum(y + 1, 1), -logit)
    return _within(tails, y < 0, y >= trials)


def _poisson(y: Reals, rate: Reals) -> Tails:
    upper, lower = gamma_tails(np.maximum(y + 1, 1), rate, np.log(rate))
    return _within((lower, upper), y < 0, y >= _MOST_COUNTED)


def _negative_binomial(y: Reals, mean: Reals, dispersion: Reals) -> Tails:
    tails = beta_tails(dispersion, np.maximum(y + 1, 1), np.log(dispersion) - np.log(mean))
    return _within(tails, y < 0, y >= _MOST_COUNTED)


TAILS: dict[str, Callable[..., Tails]] = {
    "Normal": _normal,
    "StudentT": _student,
    "Cauchy": _cauchy,
    "Laplace": _laplace,
    "VonMises": _von_mises,
    "Exponential": _exponential,
    "Gamma": _gamma,
    "LogNormal": _log_normal,
    "Weibull": _weibull,
    "Beta": _beta,
    "Bernoulli": _bernoulli,
    "Binomial": _binomial,
    "Poisson": _poisson,
    "NegativeBinomial": _negative_binomial,
}


def tails(mixture: Mixture, y: Reals) -> Tails:
    """The tails of a mixture at `y`, which has the shape (rows, entries)."""
    with np.errstate(all="ignore"):
        lower, upper = zip(*(_weighted(components, y) for components in mixture.components), strict=True)
        return log_sum(np.concatenate(lower)), log_sum(np.concatenate(upper))


def normal_score(lower: Reals, upper: Reals) -> Reals:
    """The point at which a standard normal has these tails. The smaller tail has the digits."""
    score: Reals = special.ndtri_exp(np.minimum(lower, upper))
    return np.where(lower <= upper, score, -score)


def has_atoms(mixture: Mixture) -> bool:
    """Whether single values may have a probability above zero."""
    return any(each.zero is not None or FAMILIES[each.family].discrete for each in mixture.components)


def is_circular(mixture: Mixture) -> bool:
    """Whether the values are angles."""
    return all(FAMILIES[each.family].arguments[0].meaning == "angle" for each in mixture.components)


def wrapped(angle: Reals) -> Reals:
    """The same angle, from -pi to pi."""
    return np.where(np.abs(angle) <= np.pi, angle, np.pi - (np.pi - angle) % (2 * np.pi))


def _weighted(components: Components, y: Reals) -> Tails:
    value = np.floor(np.minimum(y, _MOST_COUNTED)) if FAMILIES[components.family].discrete else y
    lower, upper = TAILS[components.family](value, *components.arguments)
    if components.zero is not None:
        atom, rest = special.log_expit(components.zero), special.log_expit(-components.zero)
        lower = np.logaddexp(np.where(y >= 0, atom, -np.inf), rest + lower)
        upper = np.logaddexp(np.where(y < 0, atom, -np.inf), rest + upper)
    weights = components.log_weights[..., None]
    unused = weights == -np.inf
    return np.where(unused, weights, weights + lower), np.where(unused, weights, weights + upper)


def _symmetric(offset: Reals, outer: Reals) -> Tails:
    inner = np.log1p(-np.exp(outer))
    return np.where(offset < 0, outer, inner), np.where(offset < 0, inner, outer)


def _of_hazard(log_hazard: Reals) -> Tails:
    """The tails where the cumulative hazard has this log."""
    upper = -np.exp(log_hazard)
    return np.where(log_hazard < -40, log_hazard, complement(upper)), upper


def _within(inside: Tails, below: NDArray[np.bool_], above: NDArray[np.bool_]) -> Tails:
    lower = np.where(below, -np.inf, np.where(above, 0, inside[0]))
    return lower, np.where(below, 0, np.where(above, -np.inf, inside[1]))
