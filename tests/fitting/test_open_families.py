"""Starts and fits of the distributions that are fitted numerically, in odd units."""

import pytest

import recnet
from tests.fitting.open_families import FAMILIES, simulated

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", FAMILIES)
def test_the_start_is_near_the_maximum_in_any_unit(name):
    gains = []
    for unit in 1e-6, 1e6:
        text, data, truth = simulated(name, "alone", unit, rows=100)
        model = recnet.compile_source(text, backend="reference")
        model.prepare(data)
        gains.append(model.log_likelihood(data).sum() - truth)
    assert min(gains) > -1
    assert gains[0] == pytest.approx(gains[1], abs=0.5)


def test_it_does_not_matter_where_a_state_indexes_the_arguments():
    text, data, _ = simulated("gamma by moments", 2, 1e6, rows=100)
    vectors = text.replace("u[S]**2 / v[S]**2, u[S] / v[S]**2", "((u / v)**2)[S], (u / v**2)[S]")
    models = [recnet.compile_source(own, backend="reference") for own in (text, vectors)]
    for model in models:
        model.prepare(data)
    assert vectors != text
    for name in "uv":
        assert models[1].params[name] == pytest.approx(models[0].params[name], rel=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("form", ["alone", "regression", 2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_fit_beats_the_truth_alike_in_any_unit(name, form):
    for seed in range(2):
        gains = []
        for unit in 1e-6, 1e6:
            text, data, truth = simulated(name, form, unit, seed)
            model = recnet.compile_source(text, threads=1, seed=seed)
            assert model.fit(data).stop_reason == "converged"
            gains.append(model.log_likelihood(data).sum() - truth)
        assert 0 < min(gains) < 25
        assert gains[0] == pytest.approx(gains[1], abs=1e-3)
