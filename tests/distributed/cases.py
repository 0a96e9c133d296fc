"""Models, and data in parts, that the tests of parts share."""

import numpy as np
import pytest

import recnet
from tests.learning.mixtures import CHAIN, regimes
from tests.model.graphs import graphs, structures

# Closed and general steps, a prior, a `*` alphabet, and starts from the data.
HIDDEN = CHAIN + (
    "input u : real\noutput y : real\noutput w : categorical(*)\noutput b : categorical(2)\n"
    "param mu : real[X]\nparam sd : positive[X]\nparam emit : simplex[X, w]\nemit ~ Dirichlet(1.5)\n"
    "param slope : real[X]\nslope ~ Normal(0, 2)\n"
    "y ~ Normal(mu[X], sd[X])\nw ~ Categorical(emit[X])\nb ~ Bernoulli(sigmoid(slope[X] * u))\n"
)
NETWORK = """\
model Net over sequences
input w : categorical(*)
state h : real[3]
output y : real
param E : real[w, 3]
param A : real[3, 3]
A ~ Normal(0, 1)
param v : real[3]
param sd : positive
h = tanh(E[w] + A @ (q^-1 h))
y ~ Normal(v @ h, sd)
penalty 0.01 * sum(h * h)
"""


def pieces(lengths=((9, 7, 4), (6,), (), (8, 5)), seed=0):
    """Parts of unequal sizes, one of them empty. Each has words of its own."""
    parts = []
    for at, own in enumerate(lengths):
        records = regimes(own, seed + at).to_records()
        for nodes in (record["nodes"] for record in records):
            nodes["w"] = [
                f"{'abc'[(x + at) % 3]}{at * g}" for x, g in zip(nodes["x"], nodes["g"], strict=True)
            ]
        parts.append(recnet.Structures.from_records(records))
    return parts


def graph_pieces():
    """Parts with cycles, one without structures and one without links. Each has words of its own."""
    found = graphs()
    for at, graph in enumerate(found):
        graph["nodes"]["words"] = [["all", f"own{at}"][: node % 3] for node in range(graph["count"])]
    whole = structures(found)
    return [whole[:1], whole[:0], whole[1:3], whole[3:]]


def written(parts, folder, stem="part"):
    paths = [folder / f"{stem}{at}.jsonl" for at in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        recnet.write(part, path)
    return paths


def made(text, **options):
    return recnet.compile_source(text, **{"dtype": "float64", "threads": 1, **options})


def assert_same_fit(text, parts, whole, *, where=None, model=None, **settings):
    """Fit on the parts and on the whole, and compare everything."""
    one, many = made(text, **(model or {})), made(text, **(model or {}))
    expected, found = one.fit(whole, **settings), many.fit(parts, **settings | (where or {}))
    assert (found.stop_reason, found.best_epoch) == (expected.stop_reason, expected.best_epoch)
    assert len(expected.objective) > 1
    np.testing.assert_allclose(found.objective, expected.objective, rtol=0, atol=1e-9)
    assert found.validation == [pytest.approx(metrics, abs=1e-9) for metrics in expected.validation]
    assert many.alphabets == one.alphabets
    for name, value in one.params.items():
        np.testing.assert_allclose(many.params[name], value, rtol=0, atol=1e-9, err_msg=name)
    return many
