"""Shifting or scaling the data changes a fit only as the mathematics says."""

import numpy as np
import pytest
from scipy import optimize, stats

import recnet
from tests.fitting.jobs import (
    LINE,
    SWITCHING,
    assert_reaches,
    column,
    compiled,
    forward,
    rows,
    series,
    sticky,
    table,
    walk,
)
from tests.model.cases import same, snapshot

pytestmark = pytest.mark.filterwarnings("error")
ELMAN = recnet.__path__[0] + "/library/elman.rn"
TREND = SWITCHING.replace("param a, b : real[X]", "param a : real[X]\nparam b : real").replace("b[X]", "b")
TREND = TREND.replace("positive[X]", "positive").replace("sd[X]", "sd")
MIXED = """model Mixed over sequences
input  u : real[3]
state  h : real[12]
output y : real[2]
param W : real[12, 3]
param C : real[2, 12]
param b : real[12]
param d : real[2]
param S : covariance[2, 2]
h = tanh(W @ u + b)
y ~ MultivariateNormal(C @ h + d, S)
"""


def test_a_regression_on_calendar_years(shared):
    data = table(x=column(shared, "nile", "year"), y=column(shared, "nile", "volume"))
    model = assert_reaches(LINE, data, -642.314684)
    assert model.params["b"] == pytest.approx(-2.714305, rel=1e-6)


@pytest.mark.parametrize(("scale", "offset", "size"), [(1e-6, 1e-2, 1e9), (1e3, 1.7e9, 1e-6), (1, -1e9, 1)])
def test_a_line_is_that_of_least_squares(scale, offset, size):
    random = np.random.default_rng(0)
    z = random.normal(size=50)
    x, y = offset + scale * z, size * (40 + 2 * z + random.normal(size=50))
    model, line = compiled(LINE), stats.linregress(x - offset, y)
    assert model.fit(table(x=x, y=y)).stop_reason == "converged"
    assert model.params["b"] == pytest.approx(line.slope, rel=1e-4)
    assert model.params["sd"] == pytest.approx(np.std(y - line.slope * (x - offset)), rel=1e-4)


def test_counts_on_a_price_in_cents_are_a_poisson_regression():
    text = "model Sales over nodes\ninput x : real[2]\noutput n : count\nedge x -> n"
    random = np.random.default_rng(1)
    z = np.c_[np.ones(700), random.normal(size=(700, 2))]
    n = random.poisson(np.exp(z @ [6, -0.3, 0.1]))
    best = optimize.root(lambda w: z.T @ (n - np.exp(z @ w)), [6, 0, 0]).x
    data = table(x=z[:, 1:] * [250, 1e-5] + [19_900, 3e-3], n=n)
    model = assert_reaches(text, data, stats.poisson.logpmf(n, np.exp(z @ best)).sum(), seeds=1)
    assert model.params["n_w1"] == pytest.approx(best[1:] / [250, 1e-5], rel=1e-5)


def test_a_trend_in_unix_time(shared):
    seconds = (column(shared, "nile", "year") - 1970) * 31_557_600
    assert_reaches(TREND, series(x=seconds, y=column(shared, "nile", "volume")), -635.991, seeds=5)


@pytest.mark.full
def test_three_levels_on_a_steep_trend_in_nanoseconds():
    random, move = np.random.default_rng(2), sticky(3, 0.95)
    z, t = walk(random, move, 900), np.arange(900)
    means = 1e-6 * (np.array([0, 3, 7]) + 0.5 * t[:, None])
    y = means[t, z] + 1e-6 * random.normal(size=900)
    right = forward(move, stats.norm.logpdf(y[:, None], means, 1e-6))
    assert_reaches(TREND.replace("categorical(2)", "categorical(3)"), series(x=1.7e18 + 6e10 * t, y=y), right)


def test_a_switching_regression_on_log_prices():
    random, move = np.random.default_rng(5), np.array([[0.98, 0.02], [0.03, 0.97]])
    x, z = 8.3 + np.cumsum(random.normal(0, 0.01, 600)), walk(random, move, 600)
    means, sd = 6.1 + np.array([0, 0.06]) + np.outer(x - 8.3, [0.9, 1.3]), np.array([0.008, 0.015])
    y = means[np.arange(600), z] + sd[z] * random.normal(size=600)
    assert_reaches(
        SWITCHING, series(x=x, y=y), forward(move, stats.norm.logpdf(y[:, None], means, sd)), seeds=5
    )


@pytest.mark.full
def test_regimes_that_differ_only_in_their_slopes():
    text = SWITCHING.replace("x : real", "x : real[2]").replace("b[X] * x", "b[X] @ x")
    text = text.replace("param a, b : real[X]", "param a : real[X]\nparam b : real[X, 2]")
    random, move = np.random.default_rng(3), sticky(2, 0.96)
    u, z = random.normal(size=(1500, 2)), walk(random, move, 1500)
    means = 3e9 + 1e6 * u @ [[1, -1], [0.5, 0.5]]
    y = means[np.arange(1500), z] + 1e6 * random.normal(size=1500)
    data = series(x=u * [1e-3, 1e4] + [5, 1e8], y=y)
    assert_reaches(text, data, forward(move, stats.norm.logpdf(y[:, None], means, 1e6)))


@pytest.mark.full
def test_transitions_from_metres_and_hours():
    random = np.random.default_rng(6)
    metres, hours = random.uniform(0, 9000, 1200), random.uniform(0, 2500, 1200)
    logits = np.outer((metres - 4500) / 2600, [1.2, -1]) + np.outer((hours - 1250) / 720, [0.6, 0.5])
    leave, scale = 1 / (1 + np.exp(2 - logits)), np.array([20.0, 400.0])
    moves = np.stack([1 - leave[:, 0], leave[:, 0], leave[:, 1], 1 - leave[:, 1]], 1).reshape(-1, 2, 2)
    step = random.exponential(scale[walk(random, moves, 1200)])
    text = """model Deer over sequences
    input metres, hours : real
    state X : categorical(2)
    output step : real
    param first : simplex[X]
    param a, b, c : real[X, X]
    param rate : positive[X]
    X ~ if leaf then Categorical(first) else Categorical(
        logits = a[q^-1 X] + b[q^-1 X] * metres + c[q^-1 X] * hours)
    step ~ Exponential(rate[X])
    """
    right = forward(moves, stats.expon.logpdf(step[:, None], scale=scale))
    assert_reaches(text, series(metres=metres, hours=hours, step=step), right, seeds=5)


def test_default_transitions_from_pascals():
    text = "model Storms over sequences\ninput p : real\nstate X : categorical(2)\noutput n : count\n"
    text += "edge X -> X : q^-1\nedge p -> X\nedge X -> n"
    random = np.random.default_rng(7)
    u, rates = random.normal(size=800), np.array([900, 1000])
    leave = 1 / (1 + np.exp(2 - np.outer(u, [-1.5, 1])))
    moves = np.stack([1 - leave[:, 0], leave[:, 0], leave[:, 1], 1 - leave[:, 1]], 1).reshape(-1, 2, 2)
    n = random.poisson(rates[walk(random, moves, 800)])
    right = forward(moves, stats.poisson.logpmf(n[:, None], rates))
    assert_reaches(text, series(p=101_325 + 900 * u, n=n), right, seeds=2)


def test_a_network_in_other_units():
    u = np.random.default_rng(0).normal(size=(400, 20))
    y, errors = u + 0.5 * np.c_[np.zeros(400), u[:, :-1]], []
    for inputs, targets in [(u, y), (288 + 10 * u, y), (1e-4 * u, y), (u, 5e5 + 1e5 * y), (u, 1e-6 * y)]:
        data, model = rows(u=inputs, y=targets), recnet.compile(ELMAN, threads=1)
        model.fit(data[:300], validation=data[300:350])
        errors.append(model.score(data[350:])["y.rmse"] / targets.std())
    assert max(errors) < min(0.03, 1.5 * min(errors))


def test_a_network_with_a_covariance_takes_the_same_steps_in_any_units():
    random = np.random.default_rng(0)
    u = random.normal(size=(60, 5, 3))
    y = np.sin(u[..., :2]) + 0.1 * random.normal(size=(60, 5, 2)) @ [[1, 1], [0, 1]]
    scale, offset, found = np.array([1e-6, 1e8]), np.array([1e-4, -3e9]), []
    for inputs, size, shift in [(u, 1, 0), (u * [1e9, 1e-5, 3] + [0, 1e-2, 2000], scale, offset)]:
        data, model = rows(u=inputs, y=y * size + shift), compiled(MIXED, dtype="float64")
        model.fit(data, epochs=40)
        found.append([(model.predict(data)["y"] - shift) / size, model.params["S"] / np.outer(size, size)])
    for plain, scaled in zip(*found, strict=True):
        np.testing.assert_allclose(scaled, plain, atol=1e-4)


@pytest.mark.full
def test_a_network_goes_over_to_float64_where_float32_would_lose_the_data():
    u = np.random.default_rng(0).normal(size=(200, 10))
    data, model, told = (
        rows(u=1.7e9 + 30 * u, y=u),
        recnet.compile(ELMAN),
        recnet.compile(ELMAN, dtype="float32"),
    )
    assert model.dtype == np.float32
    model.fit(data, epochs=40)
    told.prepare(data)
    assert (model.dtype, told.dtype) == (np.float64, np.float32)
    assert model.score(data)["y.rmse"] < 0.05


def test_a_prior_keeps_its_meaning_in_the_parameter_s_own_unit():
    text = LINE.replace("param sd : positive", "b ~ Normal(0, 0.001)").replace(", sd)", ", 50)")
    random = np.random.default_rng(0)
    x = 5e4 + 1e4 * random.normal(size=40)
    y, model = 0.01 * x + 50 * random.normal(size=40), compiled(text, backend="reference")
    model.fit(table(x=x, y=y))
    ridge = (x - x.mean()) @ y / (np.square(x - x.mean()).sum() + (50 / 0.001) ** 2)
    assert model.params["b"] == pytest.approx(ridge, rel=1e-5)


def test_values_that_were_given_are_where_a_fit_starts():
    model = compiled(LINE.replace("sd : positive", "sd : positive = 7"), backend="reference")
    model.params["b"] = 0.5
    data = table(x=1e3 * np.arange(9.0), y=1e6 + 1e3 * np.arange(9.0) ** 2)
    model.prepare(data)
    assert (model.params["b"], model.params["sd"]) == (0.5, 7)
    before = snapshot(model)
    model.fit(data, epochs=0)
    assert same(before, snapshot(model))


def test_a_covariance_may_mix_units():
    text = "model M over nodes\noutput y : real[3]\nparam m : real[3]\nparam S : covariance[3, 3]\n"
    model, random = (
        compiled(text + "y ~ MultivariateNormal(m, S)", backend="reference"),
        np.random.default_rng(0),
    )
    for _ in range(40):
        y = random.normal(size=(20, 3)) @ random.normal(size=(3, 3)) * 10 ** random.uniform(-6, 9, 3)
        model.params["S"] = np.cov(y.T)
    assert model.fit(table(y=y), method="em").stop_reason == "converged"
    assert model.params["S"] / np.cov(y.T, ddof=0) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("mean", "x"),
    [
        ("a * exp(b * x)", np.linspace(1950, 2020, 200)),
        pytest.param("a * x ** b", np.linspace(1e-3, 1e-2, 200), marks=pytest.mark.full),
    ],
)
def test_an_amplitude_makes_up_for_the_unit_of_its_exponent(mean, x):
    means = -10 * np.exp(0.03 * (x - 1950)) if "exp" in mean else 3 * (1e3 * x) ** 2.5
    y = means + np.random.default_rng(0).normal(size=200)
    assert_reaches(
        LINE.replace("a + b * x", mean), table(x=x, y=y), stats.norm.logpdf(y, means).sum(), seeds=2
    )


def test_a_hierarchical_prior_is_in_the_unit_of_its_parameter():
    text = """model Groups over nodes
    input g : categorical(12)
    output y : real
    param a : real[g]
    param m : real
    param tau, sd : positive
    a ~ Normal(m, tau)
    y ~ Normal(a[g], sd)
    """
    random, g, found = np.random.default_rng(0), np.arange(120) % 12, []
    z = 2 * random.normal(size=12)[g] + random.normal(size=120)
    for scale, offset in [(1, 0), (1e4, -3e7)]:
        model = compiled(text)
        assert model.fit(table(g=g, y=offset + scale * z)).stop_reason == "converged"
        found.append([(model.params["m"] - offset) / scale, model.params["tau"] / scale])
    assert found[1] == pytest.approx(found[0], rel=1e-3)


@pytest.mark.parametrize("name", ["gamma", pytest.param("neural_emission", marks=pytest.mark.full)])
def test_library_models_in_other_units(name):
    u = np.random.default_rng(0).normal(size=(250, 20))
    y = (
        np.tanh(u)
        + 0.5 * np.c_[np.zeros(250), u[:, :-1]]
        + 0.05 * np.random.default_rng(1).normal(size=u.shape)
    )
    for inputs in (1e-6 * u, 1e4 * u) if name == "gamma" else (288 + 10 * u,):
        data, model = rows(u=inputs, y=y), recnet.compile(ELMAN.replace("elman", name), threads=1)
        model.fit(data[:200], validation=data[200:225])
        assert model.score(data[225:])["y.r2"] > 0.98
