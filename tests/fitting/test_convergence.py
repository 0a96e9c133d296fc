"""The default method arrives, and a fit that does not says so."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.signal import lfilter

import recnet
from recnet.learning import maximiser, settings
from tests.fitting.jobs import GAUSSIAN, LINE, assert_reaches, column, compiled, regimes, rows, series, table
from tests.fitting.test_units import ELMAN
from tests.model.cases import TAGGER, interpreted, same, snapshot, trees

pytestmark = pytest.mark.filterwarnings("error")

LEVEL = """model Level over sequences
input seen : real
state level, spread, expected, variance : real
output y : real
param noise, drift : positive
expected = q^-1 level
variance = q^-1 spread + drift + noise
level = if leaf then seen else expected + (1 - noise / variance) * (seen - expected)
spread = if leaf then noise else (1 - noise / variance) * noise
y ~ Normal(expected, sqrt(variance))
"""
STATIONARY = """state X : categorical(2)
output y : real
param move : simplex[X, X]
param sd : positive
let first = [move[1, 0], move[0, 1]] / (move[1, 0] + move[0, 1])
X ~ if leaf then Categorical(first) else Categorical(move[q^-1 X])
"""
LOGISTIC = "model Logistic over nodes\ninput x : real\noutput y : categorical(2)\nedge x -> y"


def test_two_variances_by_a_recursion(shared):
    volume = column(shared, "nile", "volume")
    assert_reaches(LEVEL, series(seen=volume, y=np.r_[np.nan, volume[1:]]), -632.545625, seeds=2)


def test_a_garch_recursion_on_daily_returns():
    text = """model Garch over sequences
    input past : real from y
    state v : real
    output y : real
    param w, a, b : positive
    v = if leaf then 0.0001 else w + a * (q^-1 past) ** 2 + b * q^-1 v
    y ~ Normal(0, sqrt(v))
    """
    random, y, v = np.random.default_rng(0), [], 1e-4
    for noise in random.normal(size=1500):
        y.append(noise * v**0.5)
        v = 5e-6 + 0.1 * y[-1] ** 2 + 0.85 * v

    def loss(logs):
        w, a, b = np.exp(logs)
        return -stats.norm.logpdf(
            y, 0, lfilter([1], [1, -b], np.r_[1e-4, w + a * np.square(y[:-1])]) ** 0.5
        ).sum()

    best = optimize.minimize(loss, np.log([5e-6, 0.1, 0.85]), method="Nelder-Mead", options={"xatol": 1e-6})
    model = assert_reaches(text, series(y=y), -best.fun, seeds=2)
    assert [model.params[name] for name in "wab"] == pytest.approx(np.exp(best.x), rel=1e-2)


@pytest.mark.full
def test_the_published_maxima_of_the_federal_funds_rate(shared):
    y, head = column(shared, "fedfunds", "y"), "model Funds over sequences\n" + STATIONARY
    assert_reaches(head + "param mu : real[X]\ny ~ Normal(mu[X], sd)", series(y=y), -508.635918, seeds=10)
    lagged = head + "input last : real\nparam c, phi : real[X]\ny ~ Normal(c[X] + phi[X] * last, sd)"
    assert_reaches(lagged, series(y=y[1:], last=y[:-1]), -264.710689, seeds=10)


@pytest.mark.full
def test_the_published_maximum_of_hamilton_s_model(shared):
    y = column(shared, "gnp", "y")
    text = "model Hamilton over sequences\ninput y1, y2, y3, y4 : real\n"
    text += "param mu : real[X]\nparam phi : real[4]\n"
    text += STATIONARY + "state A, B, C, D : categorical(2)\n"
    text += "".join(f"{now} = if leaf then X else q^-1 {was}\n" for now, was in ("AX", "BA", "CB", "DC"))
    terms = (f"phi[{lag}] * (y{lag + 1} - mu[{state}])" for lag, state in enumerate("ABCD"))
    lags = {f"y{lag}": np.roll(y, lag) for lag in (1, 2, 3, 4)}
    data = series(y=np.r_[[np.nan] * 4, y[4:]], **lags)
    assert_reaches(text + f"y ~ Normal(mu[X] + {' + '.join(terms)}, sd)", data, -181.263394, seeds=10)


@pytest.mark.full
def test_the_end_of_a_fit_is_its_best():
    u = np.random.default_rng(0).normal(size=(200, 100))
    data = rows(u=u, y=lfilter([0.3], [1, -0.95], u, axis=1))
    for seed in range(3):
        model = recnet.compile(ELMAN, seed=seed, threads=1)
        model.fit(data)
        assert model.score(data)["y.rmse"] < 0.07


def test_an_epoch_that_spoils_a_fit_is_not_kept():
    x = np.linspace(-1, 1, 20)
    model, kept = interpreted(LOGISTIC), []
    history = model.fit(
        table(x=x, y=(x + np.sin(9 * x) > 0) * 1),
        epochs=12,
        schedule=lambda done: 5 if done < 0.9 else 2000,
        callback=lambda model, _: kept.append(snapshot(model)),
    )
    assert history.objective[-1] < 2 * max(history.objective)
    assert history.best_epoch == np.argmax(history.objective) + 1
    assert same(snapshot(model), kept[history.best_epoch - 1])


def test_training_on_with_steps_does_not_spoil_a_maximum():
    x = np.linspace(0, 1e4, 40)
    data, model = table(x=x, y=3 * x + np.sin(x)), compiled(LINE)
    best = model.fit(data).objective[-1]
    model.fit(data, epochs=3)
    assert model.objective(data) > best - 0.05 * 40


def test_steps_too_small_to_gain_anything_have_stalled():
    model, x = compiled(LINE), np.linspace(-1, 1, 30)
    model.params.update({"a": 0, "b": 0, "sd": 1})
    with pytest.warns(recnet.FitWarning, match="stalled") as caught:
        history = model.fit(table(x=x, y=3 + x + np.sin(9 * x)), optimizer="sgd", learning_rate=1e-12)
    assert (history.stop_reason, history.restarts[0]["stop_reason"], len(caught)) == ("stalled", "stalled", 1)


def test_a_search_that_fails_on_a_slope_has_stalled(monkeypatch):
    monkeypatch.setattr(maximiser.QuasiNewton, "_search", lambda *_: None)
    model, x = compiled(LINE), np.linspace(-1, 1, 30)
    model.params["b"] = 0.5
    with pytest.warns(recnet.FitWarning, match="stalled"):
        assert model.fit(table(x=x, y=x + np.sin(9 * x))).stop_reason == "stalled"


def test_running_out_of_iterations_is_said_once(monkeypatch):
    data = series(y=regimes(gap=1))
    with pytest.warns(recnet.FitWarning, match="not converged after 2 iterations") as caught:
        assert compiled(GAUSSIAN).fit(data, method="lbfgs", epochs=2).stop_reason == "epochs"
    assert [warning.filename for warning in caught] == [__file__]
    monkeypatch.setattr(settings, "FULL_BATCH_EPOCHS", 3)
    with pytest.warns(recnet.FitWarning, match="not converged after 3 iterations"):
        compiled(GAUSSIAN).fit(data)
    assert compiled(GAUSSIAN).fit(data, epochs=3).stop_reason == "epochs"


@pytest.mark.parametrize(
    "start",
    [
        {"mean": [1.5, 1.5], "sd": [2, 2], "move": [[0.8, 0.2], [0.2, 0.8], [0.5, 0.5]]},
        {"mean": [0, 3], "sd": [1, 1], "move": [[1, 1e-200], [0.1, 0.9], [0.5, 0.5]]},
    ],
    ids=["a saddle", "a boundary"],
)
def test_a_point_without_a_slope_is_left_if_it_is_no_maximum(start):
    data, model, free = series(y=regimes()), compiled(GAUSSIAN), compiled(GAUSSIAN)
    model.params.update(start)
    history = model.fit(data)
    assert len(history.restarts) == 1
    assert history.objective[-1] == pytest.approx(free.fit(data).objective[-1], abs=1e-4)


def test_all_methods_agree_on_the_maximum():
    data = series(y=1e5 + 1e3 * regimes())
    found = [compiled(GAUSSIAN).fit(data, method=method).objective[-1] for method in (None, "em", "lbfgs")]
    assert found == pytest.approx([found[0]] * 3, abs=1e-5, rel=0)


def test_classes_that_are_separated_are_degenerate():
    x = np.linspace(-1, 1, 20)
    with pytest.warns(recnet.FitWarning, match="no finite best values"):
        history = interpreted(LOGISTIC).fit(table(x=x, y=(x > 0) * 1))
    assert (history.stop_reason, history.restarts[0]["degenerate"]) == ("degenerate", True)


def test_lbfgs_fits_a_network_and_refuses_dropout():
    model = interpreted(TAGGER + "".join(f"{name} ~ Normal(0, 3)\n" for name in ("A1", "A2", "E", "C")))
    assert model.fit(trees(), method="lbfgs").stop_reason == "converged"
    assert max(np.abs(slope).max() for slope in model.gradient(trees(), objective=True).values()) < 1e-4
    with pytest.raises(recnet.RecnetError, match="dropout"):
        interpreted(TAGGER.replace("C @ h", "C @ dropout(h, 0.5)")).fit(trees(), method="lbfgs")


def test_a_dummy_whose_rows_are_all_alike_is_degenerate():
    x, y = np.r_[np.zeros(30), np.ones(8)], np.r_[np.arange(30) % 2, np.ones(8, int)]
    with pytest.warns(recnet.FitWarning, match="`y_w1` have no finite best values"):
        assert interpreted(LOGISTIC).fit(table(x=x, y=y)).stop_reason == "degenerate"
    assert interpreted(LOGISTIC).fit(table(x=x, y=np.r_[y[:-1], 0])).stop_reason == "converged"


def test_observed_groups_may_have_any_spreads():
    text = "model G over nodes\ninput g : categorical(*)\noutput y : real\nparam a : real[g]\n"
    model = interpreted(text + "param sd : positive[g]\ny ~ Normal(a[g], sd[g])")
    y = np.random.default_rng(0).normal([[1], [100]], [[0.2], [20]], (2, 5))
    assert model.fit(table(g=np.repeat([0, 1], 5), y=y.ravel())).stop_reason == "converged"
    assert model.params["sd"][:2] == pytest.approx(y.std(axis=1), rel=1e-3)


def test_a_large_regression_is_maximised():
    random = np.random.default_rng(0)
    g = np.arange(6000) % 600
    n = random.poisson(np.exp(4 + random.normal(size=600))[g])
    right = stats.poisson.logpmf(n, (np.bincount(g, n) / 10)[g]).sum()
    text = "model Shops over nodes\ninput g : categorical(600)\noutput n : count\nedge g -> n"
    assert_reaches(text, table(g=g, n=n), right, seeds=1)


def test_training_on_keeps_a_start_that_is_much_better_on_validation():
    x = np.linspace(0, 1, 20)
    data, model = table(x=x, y=3 * x + 0.01 * np.sin(40 * x)), compiled(LINE)
    model.fit(data)
    before = snapshot(model)
    history = model.fit(data, validation=data, epochs=2, batch_size=2, learning_rate=0.5)
    assert history.best_epoch == 0
    assert same(snapshot(model), before)


def test_decay_of_a_table_s_rows_does_not_count_against_an_epoch():
    model = interpreted(TAGGER)
    model.prepare(trees())
    model.params["E"] = model.params["E"] / 100
    history = model.fit(trees(), epochs=30, learning_rate=0.05, weight_decay=0.01)
    assert history.best_epoch is None


def test_a_hidden_model_that_makes_no_error_has_converged():
    text = "model Turns over sequences\nstate X : categorical(2)\noutput y : categorical(2)\n"
    history = compiled(text + "edge X -> X : q^-1\nedge X -> y").fit(series(y=[0, 1] * 50))
    assert history.stop_reason == "converged"
    assert history.objective[-1] > -1e-4
