"""Distribution functions, quantiles and randomised residuals, against SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from recnet.predictive.distribution_functions import TAILS, normal_score, tails
from recnet.predictive.mixture import Components, Mixture, mixed, normal_marginals
from recnet.predictive.quantiles import quantiles
from recnet.predictive.residuals import drawn_within, score_ranges
from recnet_dsl.network.families import FAMILIES

logit = special.logit
LAWS = {
    "Normal": ((1e6, 1e-3), stats.norm(1e6, 1e-3)),
    "StudentT": ((2.5, 1, 3), stats.t(2.5, 1, 3)),
    "Cauchy": ((-1, 2), stats.cauchy(-1, 2)),
    "Laplace": ((1, 0.5), stats.laplace(1, 0.5)),
    "VonMises": ((0, 3), stats.vonmises(3)),
    "Exponential": ((4,), stats.expon(scale=0.25)),
    "Gamma": ((0.3, 2), stats.gamma(0.3, scale=0.5)),
    "LogNormal": ((1, 2), stats.lognorm(2, scale=np.e)),
    "Weibull": ((1.5, 3), stats.weibull_min(1.5, scale=3)),
    "Beta": ((2, 0.7), stats.beta(2, 0.7)),
    "Bernoulli": ((logit(0.5),), stats.bernoulli(0.5)),
    "Binomial": ((20, logit(0.3)), stats.binom(20, 0.3)),
    "Poisson": ((1234.5,), stats.poisson(1234.5)),
    "NegativeBinomial": ((6, 2), stats.nbinom(2, 0.25)),
}
LEVELS = np.array([1e-6, 0.025, 0.31, 0.5, 0.975, 1 - 1e-6])


def part(family, *arguments, weight=1.0, zero=None, rows=1):
    def full(x):
        return np.full((1, rows, 1), float(x))

    inflation = None if zero is None else full(logit(zero))
    return Components(family, np.full((1, rows), np.log(weight)), tuple(map(full, arguments)), inflation)


def tails_at(y, *parts):
    return [float(tail[0, 0]) for tail in tails(Mixture(parts), np.full((1, 1), float(y)))]


def test_every_family_of_numbers_has_a_distribution_function():
    assert set(TAILS) == set(LAWS) == {name for name, family in FAMILIES.items() if family.entrywise}


@pytest.mark.parametrize("family", LAWS)
def test_quantiles_and_tails_are_scipys(family):
    arguments, law = LAWS[family]
    expected = law.ppf(LEVELS)
    found = quantiles(Mixture((part(family, *arguments),)), LEVELS)[0, 0]
    np.testing.assert_allclose(found, expected, rtol=0 if FAMILIES[family].discrete else 1e-9, atol=1e-12)
    for y in expected:
        found = np.exp(tails_at(y, part(family, *arguments)))
        np.testing.assert_allclose(found, [law.cdf(y), law.sf(y)], rtol=1e-8)
    assert tails_at(-1e300, part(family, *arguments))[0] < -600
    assert tails_at(1e300, part(family, *arguments))[1] < -600


def von_mises_mass(loc, concentration, start, stop):
    def mass(a, b):
        return mp.quad(lambda t: mp.exp(concentration * (mp.cos(t - loc) - 1)), mp.linspace(a, b, 16))

    top = max(concentration * (mp.cos(t - loc) - 1) for t in (start, stop))
    scaled = mp.quad(
        lambda t: mp.exp(concentration * (mp.cos(t - loc) - 1) - top), mp.linspace(start, stop, 30)
    )
    return scaled * mp.exp(top) / mass(-mp.pi, mp.pi)


def beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def poisson_above(y, rate):
    terms = np.arange(y + 1, y + 1e6)
    return mp.exp(special.logsumexp(terms * np.log(rate) - rate - special.gammaln(terms + 1)))


FAR = [
    ("Normal", (0, 1), 300, 1, lambda: mp.ncdf(-300)),
    ("StudentT", (2000, 0, 1), -70, 0, lambda: beta(1000, 0.5, mp.mpf(2000) / 6900) / 2),
    ("StudentT", (1e14, 0, 1), 30, 1, lambda: mp.ncdf(-30)),
    ("StudentT", (3, 0, 1), 1e200, 1, lambda: beta(1.5, 0.5, 3 / mp.mpf(1e200) ** 2) / 2),
    ("Cauchy", (0, 1), 1e250, 1, lambda: 1 / (mp.pi * 1e250)),
    ("Laplace", (0, 1), -2000, 0, lambda: mp.exp(-2000) / 2),
    ("VonMises", (0.5, 900), -1, 0, lambda: von_mises_mass(0.5, 900, -mp.pi, -1)),
    ("VonMises", (3, 5), -3, 0, lambda: von_mises_mass(3, 5, -mp.pi, -3)),
    ("Exponential", (1e-200,), 1e-200, 0, lambda: mp.mpf(10) ** -400),
    ("Gamma", (3, 2), 500, 1, lambda: mp.gammainc(3, 1000, regularized=True)),
    ("Gamma", (300, 1), 2, 0, lambda: mp.gammainc(300, 0, 2, regularized=True)),
    ("Weibull", (2, 1), 40, 1, lambda: mp.exp(-1600)),
    ("Beta", (5, 400), 0.95, 1, lambda: beta(400, 5, 1 - mp.mpf(0.95))),
    ("Bernoulli", (900,), 0, 0, lambda: mp.exp(-900)),
    ("Binomial", (30, 50), 3, 0, lambda: beta(27, 4, 1 / (1 + mp.exp(50)))),
    ("Poisson", (2,), 400, 1, lambda: mp.gammainc(401, 0, 2, regularized=True)),
    ("Poisson", (1000,), 3, 0, lambda: mp.gammainc(4, 1000, regularized=True)),
    ("Poisson", (1e8,), 1e8 + 5e4, 1, lambda: poisson_above(1e8 + 5e4, 1e8)),
    ("NegativeBinomial", (1, 3), 900, 1, lambda: beta(901, 3, 0.25)),
]


@pytest.mark.parametrize(("family", "arguments", "y", "side", "exact"), FAR)
def test_a_far_tail_keeps_its_digits(family, arguments, y, side, exact):
    found = tails_at(y, part(family, *arguments))
    assert found[side] == pytest.approx(float(mp.log(exact())), rel=1e-7)
    assert np.isfinite(score := normal_score(*map(np.array, found))) and (score > 0) == bool(side)


def test_a_mixture_of_families_with_atoms_is_inverted():
    parts = (
        part("Gamma", 2, 1, weight=0.5, zero=0.2),
        part("Poisson", 3, weight=0.3),
        part("Normal", -9, 1, weight=0.2),
    )

    def cdf(y):
        inflated = 0.2 * (y >= 0) + 0.8 * stats.gamma.cdf(y, 2)
        return 0.5 * inflated + 0.3 * stats.poisson.cdf(y, 3) + 0.2 * stats.norm.cdf(y, -9)

    levels = np.linspace(0.01, 0.99, 50)
    found = quantiles(Mixture(parts), levels)[0, 0]
    assert (cdf(found) >= levels - 1e-10).all() and (cdf(found - 1e-7) < levels).all()
    assert {0.0, 2.0, 3.0} <= set(found)


def test_a_normal_mixture_is_inverted_where_a_component_is_a_point():
    levels = np.array([0.05, 0.4, 0.95])
    found = quantiles(Mixture((part("Normal", 0, 1, weight=0.5), part("Normal", -1, 0, weight=0.5))), levels)
    np.testing.assert_allclose(found[0, 0], [stats.norm.ppf(0.1), -1, stats.norm.ppf(0.9)], rtol=1e-12)


def test_residuals_at_atoms_are_normal_over_many_short_data_sets_with_one_seed():
    random, mixture, found = np.random.default_rng(0), Mixture((part("Poisson", 2, zero=0.5, rows=40),)), []
    for _ in range(400):
        y = (random.poisson(2, (40, 1)) * (random.random((40, 1)) < 0.5)).astype(float)
        found.append(drawn_within(ranges := score_ranges(mixture, y), y, "y", 0))
    assert stats.kstest(np.ravel(found), "norm").pvalue > 0.01
    expected = [np.where(k < 0, 0, 0.5 + 0.5 * stats.poisson.cdf(k, 2)) for k in (y - 1, y)]
    np.testing.assert_allclose(stats.norm.cdf(ranges), np.stack(expected, axis=-1), rtol=1e-12)
    assert (drawn_within(ranges, y, "y", 0) == found[-1]).all()
    assert (drawn_within(ranges, y, "y", 1) != found[-1]).all()


def test_angles_count_from_the_cut_whichever_turn_they_are_given_in():
    angles = np.array([[-3], [-3 + 2 * np.pi], [3.141593]])
    scores = score_ranges(Mixture((part("VonMises", 2.5 - 4 * np.pi, 2, rows=3),)), angles)[:, 0, 0]
    expected = stats.norm.ppf(np.diff(stats.vonmises.cdf([-np.pi, -3], 2, 2.5)))[0]
    np.testing.assert_allclose(scores, [expected, expected, np.nan])


def test_classes_are_weighed_by_their_evidence():
    given = [
        Mixture((part("Normal", mean, 1),), np.log([chance]) - 1e5) for mean, chance in ((0, 0.1), (5, 0.3))
    ]
    mixture = mixed(given, np.log([[0.6], [0.4]]))
    np.testing.assert_allclose([np.exp(c.log_weights[0, 0]) for c in mixture.components], [1 / 3, 2 / 3])
    np.testing.assert_allclose(mixture.log_evidence + 1e5, np.log([0.18]))


def test_an_absent_entry_is_regressed_on_the_known_ones_in_any_units():
    units = np.array([1e-9, 1, 1e9])
    correlation = np.array([[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]])
    covariance = (correlation * np.outer(units, units))[None, None]
    mean, sd = normal_marginals(np.zeros((1, 1, 3)), covariance, np.array([[1e-9, np.nan, -2e9]]))
    slopes = np.linalg.solve(correlation[::2, ::2], correlation[1, ::2])
    np.testing.assert_allclose(mean[0, 0, 1], slopes @ [1, -2])
    np.testing.assert_allclose(sd[0, 0], units * [1, np.sqrt(1 - slopes @ correlation[1, ::2]), 1])
