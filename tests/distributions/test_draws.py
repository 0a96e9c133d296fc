"""Compiled draws fit their distributions and stay inside their supports. Predictions are their means."""

import functools

import numpy as np
import pytest
from scipy import special, stats

import recnet
from recnet import Structures

TEXT = """model Draws over nodes
input n : count
param shape, spread : positive
param loc : real
param p : probability
output student, cauchy, laplace, angle, gamma, lognormal, weibull, beta, dry : real
output binomial, negative, empty : count
output several : real[2]
student ~ StudentT(shape, loc, spread)
cauchy ~ Cauchy(loc, spread)
laplace ~ Laplace(loc, spread)
angle ~ VonMises(loc, shape)
gamma ~ Gamma(shape, spread)
lognormal ~ LogNormal(loc, spread)
weibull ~ Weibull(shape, spread)
beta ~ Beta(shape, spread)
dry ~ ZeroInflated(p, Gamma(shape, spread))
binomial ~ Binomial(n, p)
negative ~ NegativeBinomial(spread, shape)
empty ~ ZeroInflated(p, NegativeBinomial(spread, shape))
several ~ Binomial([3, 70], logits = loc)
"""
COUNT = 20_000
# The seeds are fixed, and about 150 tests share this level.
LEVEL = 1e-4
PRECISIONS = pytest.mark.parametrize("dtype", ["float64", pytest.param("float32", marks=pytest.mark.full)])


@functools.cache
def compiled(dtype):
    return recnet.compile_source(TEXT, dtype=dtype, threads=1)


def at(dtype, count=COUNT, n=40, **params):
    model = compiled(dtype)
    for name, value in ({"shape": 2, "spread": 1.5, "loc": 0.5, "p": 0.25} | params).items():
        model.params[name] = value
    return model, Structures.from_arrays(np.arange(count + 1), nodes={"n": np.full(count, n)})


def draws(dtype, **params):
    model, data = at(dtype, **params)
    return model.sample(data, seed=1).nodes


def assert_fits(values, cdf):
    assert stats.kstest(values, cdf).pvalue > LEVEL


def assert_counts_fit(counts, cdf):
    """A count is spread at random over its step of the distribution function, which makes it uniform."""
    below, share = cdf(counts - 1), np.random.default_rng(0).random(len(counts))
    assert_fits(below + share * (cdf(counts) - below), "uniform")


@PRECISIONS
@pytest.mark.parametrize(("shape", "spread"), [(0.6, 0.75), (1, 1), (3.5, 2), (60, 7)])
def test_draws_fit_their_distributions(shape, spread, dtype):
    drawn = draws(dtype, shape=shape, spread=spread)
    gamma, negative = stats.gamma(shape, scale=1 / spread), stats.nbinom(shape, shape / (shape + spread))
    for name, law in {
        "student": stats.t(shape, 0.5, spread),
        "cauchy": stats.cauchy(0.5, spread),
        "laplace": stats.laplace(0.5, spread),
        "gamma": gamma,
        "lognormal": stats.lognorm(spread, scale=np.exp(0.5)),
        "weibull": stats.weibull_min(shape, scale=spread),
        "beta": stats.beta(shape, spread),
    }.items():
        assert_fits(drawn[name], law.cdf)
    assert_fits(np.angle(np.exp(1j * (drawn["angle"] - 0.5))), stats.vonmises(shape).cdf)
    assert stats.binomtest(int((drawn["dry"] == 0).sum()), COUNT, 0.25).pvalue > LEVEL
    assert_fits(drawn["dry"][drawn["dry"] > 0], gamma.cdf)
    assert_counts_fit(drawn["negative"], negative.cdf)
    assert_counts_fit(drawn["empty"], lambda k: 0.25 * (k >= 0) + 0.75 * negative.cdf(k))
    for entry, trials in enumerate([3, 70]):
        assert_counts_fit(drawn["several"][:, entry], stats.binom(trials, special.expit(0.5)).cdf)


@PRECISIONS
@pytest.mark.parametrize(
    ("n", "p"), [(0, 0.5), (5, 0), (33, 1), (33, 0.25), (1000, 0.875), (10**9 + 7, 2**-29), (10**9 + 7, 0.25)]
)
def test_binomial_draws_at_any_number_of_trials(n, p, dtype):
    assert_counts_fit(draws(dtype, count=5000, n=n, p=p)["binomial"], stats.binom(n, p).cdf)


@PRECISIONS
def test_draws_at_a_large_shape(dtype):
    drawn = draws(dtype, shape=1e6, spread=2e6, loc=0)
    assert_fits(drawn["gamma"], stats.gamma(1e6, scale=1 / 2e6).cdf)
    assert_fits(drawn["beta"], stats.beta(1e6, 2e6).cdf)
    assert_fits(drawn["student"], stats.t(1e6, 0, 2e6).cdf)
    assert_fits(drawn["angle"], stats.vonmises(1e6).cdf)
    assert_counts_fit(drawn["negative"], stats.nbinom(1e6, 1 / 3).cdf)


@PRECISIONS
def test_draws_that_would_round_to_an_edge_stay_inside(dtype):
    model, data = at(dtype, shape=2**-10, spread=2**-10, loc=np.pi)
    sample = model.sample(data, seed=2)
    drawn, tiny = sample.nodes, np.finfo(dtype).tiny
    assert min(drawn[name].min() for name in ("gamma", "weibull", "beta")) == tiny
    assert drawn["beta"].max() < 1
    assert np.isfinite(model.log_likelihood(sample)).all()
    for bound in 2 * tiny, 1e-20, 1:
        below = int((drawn["gamma"] < bound).sum())
        assert stats.binomtest(below, COUNT, special.gammainc(2**-10, 2**-10 * float(bound))).pvalue > LEVEL
    assert ((drawn["angle"] > -np.pi) & (drawn["angle"] <= np.pi)).all()


@PRECISIONS
def test_predictions_are_means_or_centres(dtype):
    model, data = at(dtype, count=1, shape=0.75, loc=4)
    expected = {
        **dict.fromkeys(["student", "cauchy", "laplace"], 4),
        "angle": 4 - 2 * np.pi,
        "gamma": 0.5,
        "lognormal": stats.lognorm(1.5, scale=np.exp(4)).mean(),
        "weibull": stats.weibull_min(0.75, scale=1.5).mean(),
        "beta": 1 / 3,
        "dry": 0.375,
        "binomial": 10,
        "negative": 1.5,
        "empty": 1.125,
        "several": special.expit(4) * np.array([3, 70]),
    }
    predicted = model.predict(data)
    for name, mean in expected.items():
        np.testing.assert_allclose(predicted[name][0], mean, 30 * np.finfo(dtype).eps, err_msg=name)
    assert at(dtype, loc=-np.pi)[0].predict(data)["angle"][0] == pytest.approx(np.pi)
