"""Log densities keep their accuracy in float32, where the terms of their usual formulas cancel."""

import copy
import functools

import numpy as np
import pytest
import sympy
from scipy import special, stats

import recnet
from recnet import Structures

COUNTS = [0, 1, 2, 15, 16, 17, 10**3, 10**4, 10**6, 2**24 + 1, 10**8 + 3, 10**9 + 7, 10**12 + 1]

DENSITIES = """
model Densities over nodes
input x : real
input h : real[3]
output events : count
output several : real[2]
output level, wait, bit, logit_bit : real
output point : real[2]
output flag, logit_flag : categorical(2)
output class : categorical(3)
param a : real = 1
param spread : covariance[2, 2] = [[4, 1], [1, 2]]
param table : real[2000, 1000]
table ~ Normal(0, 0.7)
events ~ Poisson(a * x)
several ~ Poisson(a * x)
level ~ Normal(x, 2 * a)
wait ~ Exponential(a * x)
point ~ MultivariateNormal(h[0:2], spread)
bit ~ Bernoulli(a * x)
flag ~ Bernoulli(a * x)
logit_bit ~ Bernoulli(logits = a * x)
logit_flag ~ Bernoulli(logits = a * x)
class ~ Categorical(logits = a * h)
"""


@functools.cache
def densities(backend="compiled"):
    return recnet.compile_source(DENSITIES, dtype="float32", backend=backend)


def nodes(output, values, x=0.5, h=(0, 0, 0)):
    x, h = np.broadcast_to(x, len(values)), np.broadcast_to(h, (len(values), 3))
    return Structures.from_arrays(
        np.arange(len(values) + 1), nodes={"x": x, "h": h, output: np.array(values)}
    )


def rounded(values):
    return np.float32(values).astype(float)


def log_poisson(count, rate):
    """In 40 digits, since SciPy's own terms cancel from about 1e9 on."""
    count, rate = sympy.Integer(int(count)), sympy.Float(float(rate), 40)
    return float(count * sympy.log(rate) - rate - sympy.loggamma(sympy.Float(count + 1, 40)))


def test_large_counts_in_float32():
    text = """model Counts over sequences
input u : real
state h : real[8]
output c : count
edge u -> h
edge h -> c"""
    rng, model = np.random.default_rng(0), recnet.compile_source(text, dtype="float32")
    counts = rng.poisson(1e6, 4000)
    data = Structures.from_sequences(
        [{"u": rng.normal(size=10), "c": row} for row in counts.reshape(400, 10)]
    )
    model.prepare(data)
    model.params["c_w1"] = 0 * model.params["c_w1"]
    right = stats.poisson.logpmf(counts, model.predict(data)["c"].astype(float)).sum()
    found = model.log_likelihood(data).sum(), model.objective(data), model.score(data)["log_likelihood"]
    np.testing.assert_allclose(found, right, rtol=1e-6)


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_poisson_near_its_rate_and_far_from_it(backend):
    pairs = [
        (count, rate)
        for count in COUNTS
        for rate in (
            *(count + deviations * count**0.5 for deviations in (-0.5, 0, 3)),
            *(count * ratio for ratio in (0.4, 0.51, 0.9, 1.5, 1.99, 2.1)),
            *(1e-30, 0.3, 1e30),
        )
        if rate > 0
    ]
    counts, rates = np.array([count for count, _ in pairs]), rounded([rate for _, rate in pairs])
    model, data = densities(backend), nodes("events", counts, rates)
    right = [log_poisson(*pair) for pair in zip(counts, rates, strict=True)]
    np.testing.assert_allclose(model.log_likelihood(data), right, rtol=1e-6)
    for at in np.flatnonzero((abs(counts - rates) < 4 * counts**0.5) & (counts > 2**24)):
        assert model.gradient(data[[at]])["a"] == pytest.approx(counts[at] - rates[at], rel=1e-6)


def test_poisson_over_reals():
    counts, rates = np.array([[0, 3], [10**6, 10**6 + 999], [2**30, 2**30 + 2**15]]), [2.5, 1e6, 2**30]
    right = [sum(log_poisson(count, rate) for count in row) for row, rate in zip(counts, rates, strict=True)]
    np.testing.assert_allclose(densities().log_likelihood(nodes("several", 1.0 * counts, rates)), right, 1e-6)


@pytest.mark.parametrize("output", ["bit", "flag"])
def test_rare_events(output):
    chances = np.repeat(rounded([1e-30, 1e-9, 1e-7, 1e-4, 0.3, 0.9, 1 - 1e-7]), 2)
    events, logits = np.arange(len(chances)) % 2, rounded(special.logit(chances))
    found = densities().log_likelihood(nodes(output, events, chances))
    np.testing.assert_allclose(found, np.where(events, np.log(chances), np.log1p(-chances)), rtol=1e-6)
    found = densities().log_likelihood(nodes(f"logit_{output}", events, logits))
    np.testing.assert_allclose(found, special.log_expit(np.where(events, logits, -logits)), rtol=1e-6)


def test_extreme_logits():
    rows = [[0, -20, -25], [1e6, 1e6 - 1, 1e6 + 2], [-1e30, 0, 1e30], [5, 5, -30], [-300, -340, -350]]
    logits, classes = np.repeat(rounded(rows), 3, axis=0), np.tile([0, 1, 2], len(rows))
    differences = logits - logits[np.arange(len(logits)), classes, None]
    found = densities().log_likelihood(nodes("class", classes, h=logits))
    np.testing.assert_allclose(found, -np.logaddexp.reduce(differences, axis=1), rtol=1e-6)


def test_reals_far_from_one():
    model, means = densities(), rounded([1e4, 1e6, 1e7, -1e9])
    values = rounded(means + np.array([3, -1.5, 2, 64]))
    found = model.log_likelihood(nodes("level", values, means))
    np.testing.assert_allclose(found, stats.norm.logpdf(values, means, 2), rtol=1e-6)

    found = model.log_likelihood(nodes("point", np.c_[values, means], h=means[:, None]))
    offsets = np.c_[values - means, 0 * means]
    np.testing.assert_allclose(found, stats.multivariate_normal.logpdf(offsets, cov=[[4, 1], [1, 2]]), 1e-6)

    rates = rounded([1e-20, 1e-6, 1e9, 1e20])
    waits = rounded(3 / rates)
    found = model.log_likelihood(nodes("wait", waits, rates))
    np.testing.assert_allclose(found, stats.expon.logpdf(waits, scale=1 / rates), rtol=1e-6)


def test_a_prior_on_millions_of_entries():
    model = copy.deepcopy(densities())
    model.params["table"] = np.full((2000, 1000), 0.25)
    right = stats.norm.logpdf(0.25, 0, 0.7) * 2e6 + np.log(0.5)
    assert model.objective(nodes("bit", [1.0])) == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize(
    "shares", [[0.1, 0.2, 0.3, 0.4], [0.1002, 0.1999, 0.2999, 0.4], [0.4, 0.3, 0.2, 0.1]]
)
def test_a_strong_dirichlet_prior(shares):
    model, alpha = copy.deepcopy(regimes()), np.array([1e6, 2e6, 3e6, 4e6])
    model.params["shares"], nothing = shares, Structures.from_records([])
    assert model.objective(nothing) == pytest.approx(stats.dirichlet.logpdf(shares, alpha), rel=2e-5)
    np.testing.assert_allclose(model.gradient(nothing, objective=True)["shares"], (alpha - 1) / shares, 1e-6)


@pytest.mark.parametrize("rates", [(1e3, 1.03e3), (2.0**30, 2.0**30 + 2**15)])
def test_large_counts_from_hidden_states(rates):
    """On a chain, which takes the passes, and on a DAG, which takes the junction tree."""
    model = copy.deepcopy(regimes())
    model.params["rate"] = rates
    counts = np.random.default_rng(0).poisson(np.tile(rates, 4))
    emissions = np.array([[log_poisson(count, rate) for rate in rates] for count in counts])
    paths = np.array(list(np.ndindex((2,) * len(counts))))
    move = np.log([[0.8, 0.2], [0.3, 0.7]])
    joint = np.log(0.5) + move[paths[:, :-1], paths[:, 1:]].sum(1) + emissions[range(8), paths].sum(1)
    total = special.logsumexp(joint)
    second = np.exp(joint - total) @ paths
    slopes = (np.c_[1 - second, second] * (counts[:, None] - np.array(rates)) / rates).sum(0)
    for other in None, 0:
        children = [[None, None], [0, None]] + [[v - 1, other] for v in range(2, 8)]
        data = Structures.from_records([{"children": children, "nodes": {"c": counts.tolist()}}])
        assert model.log_likelihood(data)[0] == pytest.approx(total, rel=1e-6)
        np.testing.assert_allclose(model.posteriors(data)["X"][:, 1], second, atol=1e-5)
        np.testing.assert_allclose(model.gradient(data)["rate"], slopes, rtol=1e-4)


@functools.cache
def regimes():
    text = """model Regimes over dags(outdegree = 2)
state X : categorical(2)
output c : count
param move : simplex[X?, X] = [[0.8, 0.2], [0.3, 0.7], [0.5, 0.5]]
param rate : positive[X]
param shares : simplex[4]
shares ~ Dirichlet([1e6, 2e6, 3e6, 4e6])
X ~ Categorical(move[q1^-1 X])
c ~ Poisson(rate[X])"""
    return recnet.compile_source(text, dtype="float32")
