"""When compiled code takes a state for stable, and when it refuses to."""

import numpy as np
import pytest

import recnet
from recnet import DataError, LimitError, Structures

# Each node follows the rule that its data names.
TEXT = """model M over graphs
input rule : categorical{linear, nearest, flip, blow, fade}
input u : real
state h : real until stable
output y : real
param a, b : real
start h = u
let heard = sum(k in neighbors: q[k] h)
h = if rule == linear then a * heard + b * u \\
    else if rule == nearest then max(h, max(k in neighbors: q[k] h) - 1) \\
    else if rule == flip then 1 - h else if rule == blow then 1 + 10 * h else h / 2
y ~ Normal(h, 1)
""".replace("\\\n", "")


@pytest.fixture(params=["float32", pytest.param("float64", marks=pytest.mark.full)])
def model(request):
    model = recnet.compile_source(TEXT, dtype=request.param, file="m.rn", threads=1)
    model.prepare(graph("fade", [1.0]))
    model.params.update({"a": 0.1, "b": 1.0})
    return model


def graph(rule, u, pairs=()):
    nodes = {"rule": [rule] * len(u), "u": np.array(u, float), "y": np.ones(len(u))}
    return Structures.from_edges(np.reshape(pairs, (-1, 2)).astype(int), count=len(u), nodes=nodes)


def ring(size):
    return [(node, (node + 1) % size) for node in range(size)]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_fixed_point_and_its_gradient_have_the_precision_of_the_dtype(model, scale):
    rng = np.random.default_rng(0)
    pairs, u = rng.integers(0, 40, (90, 2)), scale * rng.normal(size=40)
    links = np.zeros((40, 40))
    np.add.at(links, tuple(pairs.T), 1)
    links += links.T
    model.params["a"] = 0.9 / np.linalg.eigvalsh(links).max()
    inverse = np.linalg.inv(np.eye(40) - float(model.params["a"]) * links)
    h, data, tolerance = inverse @ u, graph("linear", u, pairs), 200 * np.finfo(model.dtype).eps
    assert np.abs(model.states(data)["h"] - h).max() < tolerance * np.abs(h).max()
    gradient, pull = model.gradient(data), (1 - h) @ inverse
    assert abs(gradient["a"] - pull @ links @ h) < tolerance * np.abs(pull) @ links @ np.abs(h)
    assert abs(gradient["b"] - pull @ u) < tolerance * np.abs(pull) @ np.abs(u)


def test_a_huge_entry_hides_no_change_of_the_others(model):
    path = [(node, node + 1) for node in range(29)]
    data = graph("nearest", [0, *-np.arange(100, 129), -1e30, -1e30], [*path, (30, 31)])
    assert model.states(data)["h"][:30].tolist() == list(range(0, -30, -1))


def test_a_large_structure_hides_no_change_of_a_small_one(model):
    small, large = graph("linear", [1e-9] * 3, ring(3)), graph("linear", [1e9])
    assert model.states(Structures.concat([large, small]))["h"][1:] == pytest.approx([1.25e-9] * 3, 1e-6, 0)


def test_a_state_may_die_away(model):
    assert abs(model.states(graph("fade", [1.0]))["h"][0]) < 1e-12


@pytest.mark.parametrize("rule", ["flip", "blow"])
def test_a_structure_that_does_not_settle_is_named(model, rule):
    data = Structures.concat([graph("fade", [1.0]), graph("fade", []), graph(rule, [1.0])])
    with pytest.raises(DataError, match=r"(?s)structure 2.*: `h` does not settle.*m\.rn, line 9"):
        model.states(data)
    assert model.states(graph("linear", [2.0]))["h"].tolist() == [2]


def test_the_limit_on_rounds_is_read_at_each_call(model, monkeypatch):
    data = graph("nearest", [0, -9, -9, -9], [(0, 1), (1, 2), (2, 3)])
    monkeypatch.setattr(recnet.limits, "rounds", 4)
    assert model.states(data)["h"].tolist() == [0, -1, -2, -3]
    monkeypatch.setattr(recnet.limits, "rounds", 3)
    with pytest.raises(DataError, match="does not settle"):
        model.states(data)


def test_a_fixed_point_that_repels_has_a_value_and_no_gradient(model):
    model.params["a"] = 0.6
    data = graph("linear", [0, 0, 0], ring(3))
    assert not model.states(data)["h"].any()
    with pytest.raises(DataError, match="the gradient of `h` does not settle"):
        model.gradient(data)


def test_the_workspace_does_not_depend_on_the_rounds(model, monkeypatch):
    """The bytes that a gradient of two rounds asks for are enough for one of hundreds."""
    data = graph("linear", np.ones(2000), ring(2000))
    model.params["a"] = 0.0
    model.log_likelihood(data)
    monkeypatch.setattr(recnet.limits, "memory", 100_000)
    with pytest.raises(LimitError):
        model.gradient(data)
    monkeypatch.setattr(recnet.limits, "memory", model._state.engine.backend._executor.runner.refused)
    model.params["a"] = 0.475
    assert model.gradient(data)["b"] == pytest.approx(2000 * (1 - 20) * 20, 1e-3)
