"""Fits of a state `until stable`, which settles only while `a` times the spectral radius is below 1."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import recnet
from recnet import Structures

KATZ = """model Katz over graphs
input  x : real
state  h : real until stable
output y : real
param a, b : real
h = a * sum(k in neighbors: q[k] h) + b * x
y ~ Normal(h, 1)
"""
NODES = 30
RING = np.c_[np.arange(NODES), np.roll(np.arange(NODES), 1)]
LONG_STEPS = {"optimizer": "adam", "learning_rate": 0.3, "epochs": 150}


def settled(pairs, x, a):
    links = np.zeros((len(x), len(x)))
    np.add.at(links, tuple(pairs.T), 1)
    return np.linalg.solve(np.eye(len(x)) - a * (links + links.T), x)


def graph(pairs=RING, a=0.45):
    rng = np.random.default_rng(0)
    x = rng.normal(size=pairs.max() + 1)
    return Structures.from_edges(
        pairs, nodes={"x": x, "y": settled(pairs, x, a) + 0.05 * rng.normal(size=len(x))}
    )


def star(leaves):
    return np.c_[np.zeros(leaves, int), 1 + np.arange(leaves)]


def katz(text=KATZ, **options):
    return recnet.compile_source(text, threads=1, **options)


def best_a(data):
    x, y = data.nodes["x"], data.nodes["y"]

    def error(a):
        return np.linalg.lstsq(settled(RING, x, a)[:, None], y, rcond=None)[1][0]

    return minimize_scalar(error, bounds=(0, 0.499), options={"xatol": 1e-9}).x


def test_the_default_fit_finds_the_maximum_near_the_edge():
    data, model = graph(), katz()
    assert model.fit(data).stop_reason == "converged"
    assert model.params["a"] == pytest.approx(best_a(data), abs=1e-5)


@pytest.mark.parametrize("exact", [True, False])
def test_steps_over_the_edge_do_not_lose_the_fit(exact):
    data, model = graph(), katz()
    history = model.fit(data, exact_objective=exact, **LONG_STEPS)
    assert (history.stop_reason, len(history.objective)) == ("epochs", 150)
    assert model.params["a"] == pytest.approx(best_a(data), abs=0.01)


def test_a_fit_that_has_retreated_resumes_bit_for_bit(tmp_path):
    data, resumed, unbroken = graph(), katz(), katz()
    katz().fit(data, **LONG_STEPS | {"epochs": 20}, checkpoint=tmp_path / "c")
    history = resumed.fit(data, **LONG_STEPS, checkpoint=tmp_path / "c", resume=True)
    assert history == unbroken.fit(data, **LONG_STEPS)
    assert resumed.params["a"] == unbroken.params["a"]


@pytest.mark.parametrize("options", [{}, LONG_STEPS | {"learning_rate": 0.1}], ids=["lbfgs", "gradient"])
def test_an_epoch_at_which_the_validation_data_does_not_settle_is_not_kept(options):
    held_out, model = graph(star(9), 0.3), katz()
    history = model.fit(graph(), validation=held_out, **options)
    assert any(np.isnan(metrics["y.rmse"]) for metrics in history.validation)
    assert model.params["a"] < 1 / 3
    assert model.score(held_out)["y.rmse"] == min(m["y.rmse"] for m in history.validation if m["y.rmse"] >= 0)


def test_a_drawn_start_is_shrunk_until_a_hub_settles():
    hub = Structures.from_edges(star(40_000), nodes={"x": np.ones(40_001), "y": np.arange(40_001) % 2})
    model = katz()
    model.prepare(hub)
    drawn = model.params["a"]
    assert abs(drawn) > 1 / 200
    model.fit(hub, epochs=0)
    assert 1 / 400 < model.params["a"] * np.sign(drawn) < 1 / 200


@pytest.mark.parametrize("options", [{}, LONG_STEPS], ids=["lbfgs", "gradient"])
def test_a_start_that_was_given_is_never_changed(options):
    model = katz()
    model.params["a"] = 0.6
    with pytest.raises(recnet.DataError, match=r"structure 0.*`h` does not settle"):
        model.fit(graph(), **options)
    assert model.params["a"] == 0.6


def test_the_interpreter_retreats_too(monkeypatch):
    monkeypatch.setattr(recnet.limits, "rounds", 60)
    data, model = graph(np.array([[0, 1], [1, 2]]), 0.3), katz(backend="reference")
    assert len(model.fit(data, optimizer="adam", learning_rate=1, epochs=3).objective) == 3
    assert abs(model.params["a"]) < 2**-0.5


def test_a_fit_that_cannot_retreat_keeps_its_last_epoch(monkeypatch):
    """No weight multiplies the state, and each step of SGD takes `c` over the edge, however short it is."""
    monkeypatch.setattr(recnet.limits, "rounds", 5)
    text = "model M over graphs\nstate h : real until stable\noutput y : real\nparam c : real = 0\n"
    model = katz(text + "h = if c > 1 then h + 1 else c\ny ~ Normal(h, 1)", backend="reference")
    data = Structures.from_edges([], count=1, nodes={"y": [2.0]})
    with pytest.warns(recnet.FitWarning, match="stalled after 1 epochs.*`h` does not settle"):
        model.fit(data, optimizer="sgd", learning_rate=0.5, epochs=9)
    assert model.params["c"] == 1
