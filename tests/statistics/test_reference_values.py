"""Short models give the reference log-likelihoods of public data, at fixed values and when fitted."""

import pytest

import recnet
from tests.statistics.jobs import JOBS

pytestmark = pytest.mark.filterwarnings("error")

ELK = {"m": [0.35, 3.4], "s": [0.38, 4.3], "mu": [-3, 0.1], "kappa": [0.6, 0.2], "z": [0.002, 0.001]}
ELK |= {"first": [0.25, 0.75], "a": [-2, -0.7]}
FIXED = [
    ("elk", ELK | {"b": [-0.4, 1]}, -1885.283376),
    ("elk", ELK | {"b": [0, 0]}, -1894.997952),
    ("cav", {}, -4908.816768 / 2),
    ("hidden cav", {}, -4165.847118 / 2),
    ("earthquakes", {"rate": [15, 26], "move": [[0.93, 0.07], [0.12, 0.88]]}, -342.594993),
    ("sunfish", {"Q": [[0, 3], [5, 0]]}, -13.437436),
]


def fitted(name, shared, seed=0):
    job = JOBS[name]
    model, data = recnet.compile_source(job.text, threads=1, seed=seed), job.read(shared / "data")
    assert model.fit(data).stop_reason == "converged"
    assert model.log_likelihood(data).sum() == pytest.approx(job.maximum, abs=1e-4)
    return model


@pytest.mark.parametrize(("name", "params", "wanted"), FIXED)
def test_the_log_likelihood_at_fixed_parameters(shared, name, params, wanted):
    job = JOBS[name]
    model = recnet.compile_source(job.text, threads=1)
    model.params.update(params)
    assert model.log_likelihood(job.read(shared / "data")).sum() == pytest.approx(wanted, abs=1e-6)


def test_the_estimates_of_elk(shared):
    params = fitted("elk", shared).params
    order = params["m"].argsort()
    assert params["mu"][order] == pytest.approx([-2.991420, 0.136330], abs=1e-3)
    assert params["b"][order] == pytest.approx([-0.366408, 1.058773], abs=1e-3)
    assert params["z"][order] == pytest.approx([0.001989, 0], abs=1e-5)


def test_the_estimates_of_cav(shared):
    rates = fitted("cav", shared).params["Q"]
    wanted = [0.127874, 0.042485, 0.225101, 0.342594, 0.040268, 0.130624, 0.306458]
    assert rates[rates > 0] == pytest.approx(wanted, rel=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", JOBS)
def test_every_spelling_reaches_the_maximum(shared, name, seed):
    fitted(name, shared, seed)
