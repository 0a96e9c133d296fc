"""Predicted standard deviations, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import Structures
from recnet.predictive.deviations import MOMENTS
from recnet.predictive.distribution_functions import TAILS

X = np.array([0.4, 1.7])
DATA = Structures.from_sequences([{"x": X}])
LAWS = {
    "Normal(1e9, x)": X,
    "StudentT(3 + x, 1, x)": stats.t(3 + X, 1, X).std(),
    "StudentT(1.5, 1, x)": [np.inf] * 2,
    "Cauchy(0, x)": [np.inf] * 2,
    "Laplace(2, x)": stats.laplace(2, X).std(),
    "VonMises(3, x)": [np.sqrt(-2 * np.log(stats.vonmises(x).expect(np.cos))) for x in X],
    "Exponential(x)": stats.expon(scale=1 / X).std(),
    "Gamma(x, 3)": stats.gamma(X, scale=1 / 3).std(),
    "LogNormal(1, x)": stats.lognorm(X, scale=np.e).std(),
    "Weibull(x, 2)": stats.weibull_min(X, scale=2).std(),
    "Beta(x, 2)": stats.beta(X, 2).std(),
    "Bernoulli(x / 2)": stats.bernoulli(X / 2).std(),
}
COUNTS = {
    "Binomial(7, x / 2)": stats.binom(7, X / 2).std(),
    "Poisson(x)": stats.poisson(X).std(),
    "NegativeBinomial(x, 3)": stats.nbinom(3, 3 / (3 + X)).std(),
    "ZeroInflated(0.25, Poisson(x))": np.sqrt(0.75 * X * (1 + 0.25 * X)),
}


def model_of(text):
    return recnet.compile_source(f"model M over sequences\n{text}", backend="reference")


def test_each_family():
    assert MOMENTS.keys() == TAILS.keys()
    laws = LAWS | COUNTS
    lines = (
        f"output y{at} : {'count' if law in COUNTS else 'real'}\ny{at} ~ {law}\n"
        for at, law in enumerate(laws)
    )
    found = model_of("input x : real\n" + "".join(lines)).predict_deviation(DATA)
    for (law, expected), deviation in zip(laws.items(), found.values(), strict=True):
        assert deviation == pytest.approx(expected), law


def test_a_hidden_state_adds_its_spread_and_a_given_value_has_none():
    model = model_of(
        "state S : categorical(2)\noutput y : real\nS ~ Categorical([0.25, 0.75])\n"
        "y ~ Normal([0, 4][S], [1, 2][S])\n"
    )
    data = Structures.from_sequences([{"y": [3.0, None]}])
    spread = np.sqrt(0.25 * 1 + 0.75 * 4 + 0.25 * 0.75 * 16)
    assert model.predict_deviation(data)["y"] == pytest.approx([spread] * 2)
    assert model.predict_deviation(data, given=["y"])["y"] == pytest.approx([0, spread])


def test_a_network_that_has_not_learned_its_deviation_says_so():
    model = model_of(
        "input x : real\nstate h : real[8]\noutput y : real\nedge x -> h\n"
        "param w : real[8]\ny ~ Normal(w @ h, 1)\n"
    )
    with pytest.warns(recnet.DataWarning, match="was not learned"):
        assert model.predict_deviation(DATA)["y"].tolist() == [1, 1]
