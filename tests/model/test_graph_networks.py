"""Compiled graph networks against NumPy, finite differences, and the same graphs in another order."""

import numpy as np
import pytest
from scipy import stats

from tests.model.graphs import (
    DMPNN,
    FIXED_POINT,
    GAT,
    GCN,
    GIN,
    differences,
    graphs,
    structures,
    with_random_weights,
)

full = pytest.mark.full


def chemprop(p, graph):
    """The messages along each link and against it, and the prediction. Arcs 2k and 2k + 1 are link k."""
    x, pairs = graph["nodes"]["x"], graph["pairs"]
    sources, targets, arcs = pairs.ravel(), pairs[:, ::-1].ravel(), np.arange(2 * len(pairs))
    first = x[sources] @ p["A"].T + p["B"][graph["links"]["bond"].repeat(2)]
    leads_to = (targets == sources[:, None]) & (arcs != arcs[:, None] ^ 1)
    m = np.maximum(first, 0)
    for _ in range(2):
        m = np.maximum(first + leads_to @ m @ p["W"].T, 0)
    h = np.maximum(x @ p["F"].T + (targets == np.arange(len(x))[:, None]) @ m @ p["O"].T, 0)
    return m.reshape(-1, 2, 4), p["w"] @ h.sum(axis=0) / max(len(x), 1)


def assert_alike(found, expected, tolerance=1e-10):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, rel=tolerance, abs=tolerance), name


@pytest.mark.parametrize("backend", ["reference", pytest.param("compiled", marks=full)])
def test_the_directed_network_equals_numpy(backend):
    model, data, some = with_random_weights(DMPNN, backend=backend), structures(), graphs()
    model.params["sd"] = 10  # Differences of a large log-likelihood would lose their digits.
    messages, means = zip(*(chemprop(model.params, graph) for graph in some), strict=True)
    assert model.predict(data)["y"] == pytest.approx(means, abs=1e-12)
    # Links are stored by parent, and the message that arrives at the parent goes against the link.
    stored = [
        m[np.argsort(g["pairs"][:, 0], kind="stable"), ::-1] for m, g in zip(messages, some, strict=True)
    ]
    assert model.states(data)["m"] == pytest.approx(np.concatenate(stored), abs=1e-12)

    def log_likelihood(p):
        return stats.norm.logpdf(
            [g["graph"]["y"] for g in some], [chemprop(p, g)[1] for g in some], p["sd"]
        ).sum()

    assert_alike(model.gradient(data), differences(log_likelihood, dict(model.params)), 1e-6)


@full
@pytest.mark.parametrize("text", [GCN, GAT, GIN, DMPNN, FIXED_POINT], ids=lambda text: text.split()[1])
def test_renumbering_nodes_and_links_and_turning_links_changes_nothing(text):
    model, rng, shuffled, places = with_random_weights(text), np.random.default_rng(3), [], []
    for graph in graphs():
        new, order = rng.permutation(graph["count"]), rng.permutation(len(graph["pairs"]))
        nodes = {name: values[np.argsort(new)] for name, values in graph["nodes"].items()}
        pairs, links = (
            rng.permuted(new[graph["pairs"][order]], axis=1),
            {"bond": graph["links"]["bond"][order]},
        )
        shuffled.append(graph | {"pairs": pairs, "nodes": nodes, "links": links})
        places += (new + len(places)).tolist()
    data, other = structures(), structures(shuffled)
    assert not np.array_equal(data.children, other.children)
    assert model.states(other)["h"][places] == pytest.approx(model.states(data)["h"], abs=1e-10)
    assert model.log_likelihood(other) == pytest.approx(model.log_likelihood(data), abs=1e-10)
    assert_alike(model.gradient(other), model.gradient(data), 1e-9)


@full
def test_the_implicit_gradient_agrees_with_differences_of_a_fixed_point_in_numpy():
    model = with_random_weights(FIXED_POINT)

    def settled(p, graph):
        x, pairs, h = graph["nodes"]["x"], graph["pairs"], np.zeros((graph["count"], 3))
        arriving = pairs[:, ::-1].ravel() == np.arange(len(x))[:, None]
        means = arriving / np.maximum(arriving.sum(axis=1, keepdims=True), 1)
        for _ in range(100):
            heard = h[pairs.ravel()] @ p["U"].T + p["B"][graph["links"]["bond"].repeat(2)]
            h = np.tanh(x @ p["A"].T + 0.4 * means @ heard)
        return h

    def log_likelihood(p):
        total = 0.0
        for graph in graphs():
            logits = (h := settled(p, graph)) @ p["C"].T
            total += (
                logits[range(len(h)), graph["nodes"]["label"]] - np.logaddexp.reduce(logits, axis=1)
            ).sum()
            total += stats.norm.logpdf(graph["graph"]["y"], p["w"] @ h.sum(axis=0))
        return total

    expected = np.concatenate([settled(model.params, graph) for graph in graphs()])
    assert model.states(structures())["h"] == pytest.approx(expected, abs=1e-12)
    assert_alike(model.gradient(structures()), differences(log_likelihood, dict(model.params)), 1e-6)
