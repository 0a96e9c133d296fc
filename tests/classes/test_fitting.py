"""A fit finds the classes with no options, and every way of fitting takes them."""

import numpy as np
import pytest

import recnet
from tests.classes.mixtures import LINES, MIXTURES

pytestmark = pytest.mark.filterwarnings("error")


def fresh(text=LINES, **options):
    return recnet.compile_source(text, **{"threads": 1} | options)


def best_near(true, data):
    true.fit(data)
    return true.log_likelihood(data).sum()


def lines(seed=0):
    """Sixty short series on three lines, drawn without the model's own sampler."""
    rng = np.random.default_rng(seed)
    x, classes = rng.normal(5, 2, (60, 5)), rng.integers(3, size=(60, 1))
    y = np.array([-10, 0, 10])[classes] + np.array([2, 0, -2])[classes] * x + rng.normal(size=x.shape)
    return recnet.Structures.from_sequences({"x": list(x), "y": list(y)}), classes[:, 0]


def test_a_fit_with_no_options_finds_lines_that_cross():
    (data, classes), model = lines(), fresh()
    assert model.fit(data).stop_reason == "converged"
    order = np.argsort(-model.params["b"])
    assert model.params["b"][order] == pytest.approx([2, 0, -2], abs=0.15)
    assert np.mean(model.decode(data)["R"] == order[classes]) > 0.95


def test_a_step_of_em_gives_the_weighted_estimates():
    (data, _), model = lines(), fresh()
    model.params.update({"share": [0.2, 0.3, 0.5], "a": [-8, 1, 9], "b": [1, 0, -1], "sd": [3, 4, 5]})
    x, y = (data.nodes[name].reshape(60, 5, 1) for name in "xy")
    errors = y - model.params["a"] - model.params["b"] * x
    joint = (
        model.params["share"] * np.exp(-((errors / [3, 4, 5]) ** 2) / 2).prod(axis=1) / np.power([3, 4, 5], 5)
    )
    shares = joint / joint.sum(axis=1, keepdims=True)
    model.fit(data, method="em", epochs=1, freeze=["a", "b"])
    assert model.params["share"] == pytest.approx(shares.mean(axis=0), rel=1e-10)
    squares = (shares * (errors**2).mean(axis=1)).sum(axis=0) / shares.sum(axis=0)
    assert model.params["sd"] == pytest.approx(np.sqrt(squares), rel=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "em"},
        {"method": "lbfgs"},
        pytest.param({"method": "gradient", "batch_size": 10_000}, marks=pytest.mark.full),
    ],
    ids=lambda options: options["method"],
)
def test_a_weight_of_three_equals_three_copies(options):
    data, copies = lines()[0], np.arange(60) % 4
    weighted, repeated = fresh(), fresh()
    for model in weighted, repeated:
        model.params.update({"share": [0.2, 0.3, 0.5], "a": [-8, 1, 9], "b": [1, 0, -1], "sd": [3, 4, 5]})
    options = options | {"epochs": 30, "tolerance": 0}
    first = weighted.fit(data.with_attributes(graph={"w": copies}), weights="w", **options)
    second = repeated.fit(data[np.repeat(np.arange(60), copies)], **options)
    assert first.objective[-1] == pytest.approx(second.objective[-1], rel=1e-3)
    assert first.objective[-1] > first.objective[0]
    assert not weighted._state.engine.backend.library._loaded.keys() & {recnet.runtime.units.WEIGHTED}


@pytest.mark.full
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MIXTURES)
def test_a_fit_with_no_options_is_as_good_as_one_from_the_truth(name, seed):
    true, data = MIXTURES[name].drawn(seed)
    model = fresh(MIXTURES[name].text, seed=seed)
    assert model.fit(data).stop_reason == "converged"
    assert model.log_likelihood(data).sum() > best_near(true, data) - 1e-3


@pytest.mark.full
@pytest.mark.parametrize("name", MIXTURES)
def test_one_of_the_first_four_starts_finds_the_classes(name):
    """Large data gets no more than four."""
    true, data = MIXTURES[name].drawn(2)
    model = fresh(MIXTURES[name].text, seed=2)
    model.fit(data, restarts=4, epochs=150)
    assert model.log_likelihood(data).sum() > best_near(true, data) - 2


@pytest.mark.full
def test_gradient_steps_equal_the_interpreters():
    data, models = lines()[0][:12], [fresh(), fresh(backend="reference")]
    for model in models:
        model.fit(data, method="gradient", epochs=3, batch_size=5)
    for name, value in models[1].params.items():
        assert models[0].params[name] == pytest.approx(value, rel=1e-7)
