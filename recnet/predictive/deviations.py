"""The standard deviation of a mixture, from the first two moments of each built-in family."""

from collections.abc import Callable

import numpy as np
from scipy import special

from recnet.predictive.distribution_functions import is_circular
from recnet.predictive.mixture import Components, Mixture, Reals, in_slabs

Moments = tuple[Reals, Reals]
"""A mean and a variance."""


def _student(df: Reals, loc: Reals, scale: Reals) -> Moments:
    return loc, np.where(df <= 2, np.inf, scale**2 * df / (df - 2))


def _log_normal(mu: Reals, sigma: Reals) -> Moments:
    mean = np.exp(mu + sigma**2 / 2)
    return mean, mean**2 * np.expm1(sigma**2)


def _weibull(shape: Reals, scale: Reals) -> Moments:
    first, second = special.gammaln(1 + 1 / shape), special.gammaln(1 + 2 / shape)
    mean = scale * np.exp(first)
    return mean, mean**2 * np.expm1(second - 2 * first)


def _binomial(trials: Reals, logit: Reals) -> Moments:
    mean = trials * special.expit(logit)
    return mean, mean * special.expit(-logit)


MOMENTS: dict[str, Callable[..., Moments]] = {
    "Normal": lambda mean, sd: (mean, sd**2),
    "StudentT": _student,
    "Cauchy": lambda loc, scale: (loc, scale * np.inf),
    "Laplace": lambda loc, scale: (loc, 2 * scale**2),
    "VonMises": lambda loc, concentration: (loc, -2 * np.log(_resultant(concentration))),
    "Exponential": lambda rate: (1 / rate, 1 / rate**2),
    "Gamma": lambda shape, rate: (shape / rate, shape / rate**2),
    "LogNormal": _log_normal,
    "Weibull": _weibull,
    "Beta": lambda a, b: (a / (a + b), a * b / (a + b) ** 2 / (a + b + 1)),
    "Bernoulli": lambda logit: _binomial(np.ones(()), logit),
    "Binomial": _binomial,
    "Poisson": lambda rate: (rate, rate),
    "NegativeBinomial": lambda mean, dispersion: (mean, mean + mean**2 / dispersion),
}
"""The moments of each family, as a function of the arguments that `Components` holds."""


def deviations(mixture: Mixture) -> Reals:
    """The standard deviation in each row and entry. For angles it is the circular one."""
    result = np.empty(mixture.components[0].arguments[0].shape[1:])
    for slab, part in in_slabs(mixture):
        with np.errstate(all="ignore"):
            result[slab] = _deviations(part)
    return result


def _deviations(mixture: Mixture) -> Reals:
    parts = [part for components in mixture.components for part in _parts(components)]
    weights, means, variances = (np.concatenate(each) for each in zip(*parts, strict=True))

    def average(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(weights == 0, 0, weights * values).sum(axis=0))

    if is_circular(mixture):
        resultant = np.abs(average(np.exp(1j * means - variances / 2)))
        return np.asarray(np.sqrt(np.maximum(-2 * np.log(resultant), 0)))
    return np.asarray(np.sqrt(average(variances + (means - average(means)) ** 2)))


def _parts(components: Components) -> list[tuple[Reals, Reals, Reals]]:
    """The weights, means and variances of the components, and of their extra probability at 0."""
    means, variances = MOMENTS[components.family](*components.arguments)
    weights = np.broadcast_to(np.exp(components.log_weights)[..., None], means.shape)
    if components.zero is None:
        return [(weights, means, variances)]
    zeros = np.zeros(means.shape)
    return [
        (weights * special.expit(-components.zero), means, variances),
        (weights * special.expit(components.zero), zeros, zeros),
    ]


def _resultant(concentration: Reals) -> Reals:
    """The length of the mean of a von Mises distribution's unit vectors."""
    return np.asarray(special.i1e(concentration) / special.i0e(concentration))
