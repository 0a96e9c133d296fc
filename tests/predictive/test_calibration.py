"""On data that NumPy simulates from the model, forecasts cover as they claim and residuals are normal."""

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import Structures
from tests.predictive.test_by_hand import HMM, MEAN, MOVE, SD

pytestmark = pytest.mark.full

SETS, STEPS, AHEAD = 2000, 60, 5
LEVEL = """
model Level over sequences
state  level : real
output y     : real
param drift : positive = 0.5
param noise : positive = 2
level ~ if leaf then Normal(0, 10) else Normal(q^-1 level, drift)
y ~ Normal(level, noise)
"""
COUNTS = HMM.replace("y : real", "y : count").replace(
    "Normal(mean[S], sd[S])", "ZeroInflated(0.3, Poisson(1 + 2 * mean[S]))"
)


def regimes(random):
    states = np.full((STEPS + 1, SETS), 2)
    for t in range(STEPS):
        states[t + 1] = random.random(SETS) < MOVE[states[t], 1]
    return states[1:].T


def simulate(text, random):
    if text is LEVEL:
        moves = random.normal(0, [10] + [0.5] * (STEPS - 1), (SETS, STEPS))
        return random.normal(moves.cumsum(axis=1), 2)
    states = regimes(random)
    if text is HMM:
        return random.normal(MEAN[states], SD[states])
    return random.poisson(1 + 2 * MEAN[states]) * (random.random(states.shape) > 0.3)


@pytest.mark.parametrize("text", [HMM, LEVEL], ids=["hmm", "level"])
def test_forecast_intervals_and_drawn_paths_cover(text):
    model, y = recnet.compile_source(text), simulate(text, np.random.default_rng(0))
    data = Structures.from_sequences(y[:, :-AHEAD].tolist(), "y").extended(AHEAD)
    bounds = model.predict_quantiles(data, [0.025, 0.975], given=["y"])["y"].reshape(SETS, STEPS, 2)
    drawn = np.array(model.sample(data, seed=0, given=["y"]).nodes["y"]).reshape(SETS, STEPS)
    for future in y, drawn:
        covered = ((bounds[..., 0] <= future) & (future <= bounds[..., 1]))[:, -AHEAD:].mean(axis=0)
        assert ((covered > 0.92) & (covered < 0.98)).all()


@pytest.mark.parametrize("text", [HMM, LEVEL, COUNTS], ids=["hmm", "level", "counts"])
def test_residuals_of_the_true_model_are_independent_normals_and_those_of_a_wrong_one_are_not(text):
    model, y = recnet.compile_source(text), simulate(text, np.random.default_rng(1))
    data = Structures.from_sequences(y.tolist(), "y")
    residuals = model.residuals(data)["y"].reshape(SETS, STEPS)
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 0.01
    assert 0.03 < np.mean([stats.shapiro(own).pvalue < 0.05 for own in residuals]) < 0.07
    assert abs(np.mean(residuals[:, 1:] * residuals[:, :-1])) < 4 / np.sqrt(residuals.size)
    name = "noise" if text is LEVEL else "mean"
    model.params[name] = model.params[name] * 1.3
    assert stats.kstest(model.residuals(data)["y"], "norm").pvalue < 1e-6


def test_a_local_level_has_the_residuals_and_forecasts_of_statsmodels():
    structural = pytest.importorskip("statsmodels.tsa.statespace.structural")
    y = simulate(LEVEL, np.random.default_rng(2))[0]
    y[20:25] = np.nan
    theirs = structural.UnobservedComponents(y, "local level", loglikelihood_burn=0)
    theirs.initialize_known([0], [[100]])
    fit, model = theirs.smooth([4, 0.25]), recnet.compile_source(LEVEL)
    data = Structures.from_sequences([[None if np.isnan(value) else value for value in y]], "y")
    expected = np.where(np.isnan(y), np.nan, fit.standardized_forecasts_error[0])
    np.testing.assert_allclose(model.residuals(data)["y"], expected, rtol=1e-7)
    bounds = model.predict_quantiles(data.extended(AHEAD), [0.025, 0.975], given=["y"])["y"][-AHEAD:]
    np.testing.assert_allclose(bounds, fit.get_forecast(AHEAD).conf_int(), rtol=1e-7)


def test_an_hmm_has_the_one_step_probabilities_of_statsmodels():
    switching = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    y, model = simulate(HMM, np.random.default_rng(3))[0], recnet.compile_source(HMM)
    model.params["move"] = [*MOVE[:2], [0.75, 0.25]]  # The chain starts as it is in the long run.
    fit = switching.MarkovRegression(y, 2, switching_variance=True).filter([0.9, 0.3, *MEAN, *SD**2])
    chances = (fit.predicted_marginal_probabilities * stats.norm.cdf(y[:, None], MEAN, SD)).sum(axis=1)
    residuals = model.residuals(Structures.from_sequences([y.tolist()], "y"))["y"]
    np.testing.assert_allclose(residuals, stats.norm.ppf(chances), rtol=1e-8)
