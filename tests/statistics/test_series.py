"""Autoregressions, and the library's models of time series, give the reference values of public data.

The values were computed with NumPy, and agree with those of statsmodels and msm.
"""

from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import library

pytestmark = pytest.mark.filterwarnings("error")


def own(file):
    return (Path(__file__).parent / file).read_text()


def series(name):
    return lambda data: recnet.read(data / name / f"{name}.csv")


def visits(data):
    read = recnet.read(data / "cav/cav.csv", by="PTNUM")
    return read.with_attributes(nodes={"time": read.nodes["years"], "stage": read.nodes["state"]})


def chain(p11, p21):
    return [[p11, 1 - p11], [p21, 1 - p21]]


GNP = {"move": chain(0.75, 0.1), "mu": [-0.4, 1.2], "sd": 0.6**0.5, "phi": [0, -0.05, -0.25, -0.2]}
MEAN = {"move": chain(0.95, 0.05), "mu": [4, 9], "sd": 2}
LAG = {"move": chain(0.6, 0.1), "intercept": [0.7, -0.1], "phi": [[0.8], [1.05]], "sd": 0.5**0.5}
CAV = {"Q": [[0, 0.25, 0, 0.25], [0.166, 0, 0.166, 0.166], [0, 0.25, 0, 0.25], [0, 0, 0, 0]]}
ELK = {"mean": [0.35, 3.4], "sd": [0.38, 4.3], "direction": [-3, 0.1], "concentration": [0.6, 0.2]}
ELK |= {
    "zero": [0.002, 0.001],
    "first": [0.25, 0.75],
    "move": chain(1 / (1 + np.exp(-2)), 1 / (1 + np.exp(0.7))),
}

# The model, its data, fixed parameters, the log-likelihood there, and the maximum.
JOBS = {
    "gnp": (own("gnp.rn"), series("gnp"), GNP, -181.498121, -181.263394),
    "mean": (own("fedfunds.rn"), series("fedfunds"), MEAN, -515.739209, -508.635918),
    "lag": (library.text("switching_autoregression"), series("fedfunds"), LAG, -268.356623, -264.710689),
    "cav": (library.text("multi_state"), visits, CAV, -4908.816768 / 2, -3968.797881 / 2),
    "elk": (
        library.text("movement"),
        lambda data: recnet.read(data / "elk/elk.csv", by="ID"),
        ELK,
        -1894.997952,
        -1892.974448,
    ),
}


def fitted(name, shared, seed=0):
    text, read, _, _, maximum = JOBS[name]
    model, data = recnet.compile_source(text, threads=1, seed=seed), read(shared / "data")
    assert model.fit(data).stop_reason == "converged"
    assert model.log_likelihood(data).sum() == pytest.approx(maximum, abs=1e-4)
    return model


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.full] * (n != "gnp")) for n in JOBS])
def test_the_log_likelihood_at_fixed_parameters(shared, name):
    text, read, params, wanted, _ = JOBS[name]
    model = recnet.compile_source(text, threads=1)
    model.params.update(params)
    assert model.log_likelihood(read(shared / "data")).sum() == pytest.approx(wanted, abs=1e-6)


def test_the_estimates_of_hamilton(shared):
    params = fitted("gnp", shared).params
    assert params["move"][:, 0] == pytest.approx([0.754671, 0.095915], abs=1e-4)
    assert params["mu"] == pytest.approx([-0.358813, 1.163517], abs=1e-4)
    assert params["phi"] == pytest.approx([0.013487, -0.057521, -0.246983, -0.212921], abs=1e-4)
    assert params["sd"] ** 2 == pytest.approx(0.591368, abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", JOBS)
def test_the_default_fit_reaches_the_maximum(shared, name, seed):
    fitted(name, shared, seed)
