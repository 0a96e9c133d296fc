"""Structures too large for the interpreter, against the equations written out in NumPy."""

import math

import numpy as np
import pytest
from scipy.special import log_softmax

import recnet
from tests.compiler.agreement import assert_slopes
from tests.runtime.models import example

SIZE = 100_000


def test_a_ladder():
    # Each node has the two before it as children, so the paths from the top cannot be counted.
    children = [[below for below in (node - 1, node - 2) if below >= 0] for node in range(SIZE)]
    symbols = np.random.default_rng(0).integers(0, 4, SIZE).tolist()
    data = recnet.Structures.from_records(
        [{"children": children, "nodes": {"symbol": ["abfg"[symbol] for symbol in symbols]}}]
    )
    model = example("lraam", 1, data)[0]
    model.params["encode"] = [[0.6, -0.3, 0.5, -1.0, 0.2, 0.9]]
    left, right, *by_symbol = model.params["encode"][0].tolist()
    codes = [0.0, 0.0]
    for symbol in symbols:
        codes.append(math.tanh(left * codes[-1] + right * codes[-2] + by_symbol[symbol]))
    content = np.column_stack([codes[1:-1], codes[:-2], np.eye(4)[symbols]])
    errors = np.outer(codes[2:], model.params["decode"]) - content

    np.testing.assert_allclose(model.states(data)["code"][:, 0], codes[2:], atol=1e-12)
    assert model.objective(data) == pytest.approx(-np.sum(errors**2), rel=1e-9)
    assert_slopes(model, data)


def tagged(children):
    labels = np.random.default_rng(0).integers(0, 3, (3, SIZE))
    nodes = dict(zip(("form", "deprel", "upos"), labels.tolist(), strict=True))
    data = recnet.Structures.from_records([{"children": children, "nodes": nodes}])
    model = example("tagger", 7, data)[0]
    return model, data, model.params["E"][labels[0]] + model.params["R"][labels[1]], labels[2]


def assert_tagger(model, data, up, down, tags):
    states = model.states(data)
    np.testing.assert_allclose(states["up"], up, atol=1e-11)
    np.testing.assert_allclose(states["down"], down, atol=1e-11)
    scores = log_softmax(np.hstack([up, down]) @ model.params["C"].T, axis=1)
    assert model.objective(data) == pytest.approx(scores[np.arange(SIZE), tags].sum(), rel=1e-9)
    assert_slopes(model, data)


def test_a_star():
    model, data, own, tags = tagged([list(range(1, SIZE)), *[[]] * (SIZE - 1)])
    A, P, V = (model.params[name] for name in "APV")
    up = np.tanh(own)
    up[0] = np.tanh(own[0] + A @ up[1:].mean(axis=0))
    top = np.tanh(V @ up[0])
    assert_tagger(model, data, up, np.vstack([top, np.tanh(P @ top + up[1:] @ V.T)]), tags)


@pytest.mark.full
def test_a_chain_in_both_directions():
    model, data, own, tags = tagged([*([node] for node in range(1, SIZE)), []])
    A, P, V = (model.params[name] for name in "APV")
    up, down = np.zeros((2, SIZE + 1, 7))
    for node in reversed(range(SIZE)):
        up[node] = np.tanh(own[node] + A @ up[node + 1])
    for node in range(SIZE):
        down[node] = np.tanh(P @ down[node - 1] + V @ up[node])
    assert_tagger(model, data, up[:-1], down[:-1], tags)
