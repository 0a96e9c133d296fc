"""Fits with no options, where the target is a sum over nodes in odd units."""

import numpy as np
import pytest

import recnet

HEADER = """model M over dags
input x : real[2]
input a : categorical(4)
output y : real per structure
param d : real
param sd : positive
"""
LINEAR = f"{HEADER}param w : real[2]\ny ~ Normal(w @ sum(v in nodes: x[v]) + d, sd)\n"
NETWORK = f"""{HEADER}param W : real[16, 2]
param E : real[a, 16]
param w : real[16]
state h : real[16]
h = relu(W @ x + E[a])
y ~ Normal(w @ sum(v in nodes: h[v]) + d, sd)
"""


def bags(count, sizes, term):
    """Structures without links, whose target sums `term` over the nodes. Noise is 0.25 % of its variance."""
    rng = np.random.default_rng(0)
    offsets = np.r_[0, np.cumsum(rng.integers(*sizes, count))]
    z, a = rng.normal(size=(offsets[-1], 2)), rng.integers(4, size=offsets[-1])
    total = np.add.reduceat(term(z, a), offsets[:-1])
    return recnet.Structures.from_arrays(
        offsets,
        np.zeros(offsets[-1] + 1, int),
        np.zeros(0, int),
        nodes={"x": z * [300, 1e-3] + [5000, 0], "a": a},
        graph={"y": 7e4 + 2e3 * (total + 0.05 * total.std() * rng.normal(size=count))},
    )


def test_a_regression_on_sums_starts_at_least_squares():
    data = bags(200, (3, 30), lambda z, _: z[:, 0] - z[:, 1] + 10)
    sums = np.add.reduceat(data.nodes["x"], data.offsets[:-1])
    expected = np.linalg.lstsq(np.c_[sums, np.ones(len(data))], data.graph["y"], rcond=None)[0]
    for parts in data, [data[:70], data[70:]]:
        model = recnet.compile_source(LINEAR, backend="reference")
        model.prepare(parts)
        np.testing.assert_allclose([*model.params["w"], model.params["d"]], expected, rtol=1e-6)


def test_an_embedding_makes_up_for_the_offset_of_an_input():
    data = bags(20, (3, 30), lambda z, _: z[:, 0])
    x, states = data.nodes["x"], []
    for each in data, data.with_attributes(nodes={"x": (x - x.mean(axis=0)) / x.std(axis=0)}):
        model = recnet.compile_source(NETWORK, backend="reference", dtype="float64")
        model.prepare(each)
        states.append(model.states(each)["h"])
    assert states[0].any()
    np.testing.assert_allclose(*states, atol=1e-9)


@pytest.mark.full
@pytest.mark.parametrize(("count", "sizes"), [(800, (3, 30)), (400, (100, 200)), (300, (1000, 2000))])
def test_a_network_learns_a_sum(count, sizes):
    data = bags(count + 200, sizes, lambda z, a: np.sin(z[:, 0]) + z[:, 1] ** 2 * (a % 2) + 1)
    model = recnet.compile_source(NETWORK, threads=1)
    model.fit(data[:count])
    assert model.score(data[count:])["y.r2"] > 0.99
