"""Starts and fits with no options, through neighbors, rounds, states per link and bags."""

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet._support.arguments import ArgumentError
from recnet.learning.settings import Options, Traits, choose_settings


def reference(text, **options):
    return recnet.compile_source(f"model M over graphs\n{text}", backend="reference", **options)


def random_graph(nodes, degree, **attributes):
    pairs = np.random.default_rng(0).integers(nodes, size=(nodes * degree // 2, 2))
    return Structures.from_edges(pairs, count=nodes, nodes=attributes), pairs


def adjacency(pairs, nodes):
    matrix = np.zeros((nodes, nodes))
    np.add.at(matrix, tuple(pairs.T), 1)
    return matrix + matrix.T


SUMMING = """input a : categorical(3)
state h : real[8] for 4 rounds
output label : categorical(2)
param E : real[a, 8]
param W : real[4, 8, 8]
param C : real[label, 8]
start h = E[a]
label ~ Categorical(logits = C @ h)
"""


@pytest.mark.parametrize(
    "heard", ["W[round] @ sum(k in neighbors: q[k] h)", "sum(k in neighbors: W[round] @ q[k] h)"]
)
def test_sums_over_many_neighbors_do_not_grow_from_round_to_round(heard):
    """Without the degree in the unit of `W`, the last round's states are in the thousands."""
    data, _ = random_graph(24, 40, a=np.arange(24) % 3, label=np.arange(24) % 2)
    model = reference(f"{SUMMING}h = relu(h + {heard})")
    model.prepare(data)
    assert 0.1 < np.abs(model.states(data)["h"]).max() < 10


@pytest.mark.parametrize(
    "heard", ["sum(k in neighbors: q[k] h) / degree", "(h + sum(k in neighbors: q[k] h)) / (degree + 1)"]
)
def test_a_sum_over_the_degree_starts_as_a_mean_does(heard):
    data, _ = random_graph(24, 40, a=np.arange(24) % 3, label=np.arange(24) % 2)
    summing, averaging = (
        reference(f"{SUMMING}h = relu(W[round] @ ({own}))") for own in (heard, "mean(k in neighbors: q[k] h)")
    )
    for model in summing, averaging:
        model.prepare(data)
    for name in "EWC":
        np.testing.assert_allclose(summing.params[name], averaging.params[name], rtol=0.2)


@pytest.mark.parametrize(
    "text",
    [
        "state h : real[8] for 2 rounds\nstart h = tanh(F @ x + b)\n"
        "h = tanh(W @ sum(k in neighbors: q[k] h))\ny ~ Normal(w @ h + d, 1)",
        "state m : real[8] per link for 2 rounds\nstart m[k] = tanh(F @ q[k] x + b)\n"
        "m[k] = tanh(W @ q[k] m[k])\nstate h : real[8]\nh = sum(k in neighbors: m[k])\n"
        "y ~ Normal(w @ h + d, 1)",
        "state m : real[2] per link\nm[k] = q[k] x\nstate h : real[8]\n"
        "h = W @ mean(k in neighbors: tanh(F @ m[k] + b))\ny ~ Normal(w @ h + d, 1)",
        "state h : real[8] for 3 rounds\nh = F @ x + b + W @ (h + sum(k in neighbors: q[k] h))\n"
        "y ~ Normal(h[0] + d + 0 * w[0], 1)",
        "state h : real for 3 rounds\nh = F[0] @ x + d + w[0] * mean(k in neighbors: q[k] h)\n"
        "y ~ Normal(h, 1)",
    ],
    ids=["start", "start per link", "state per link", "linear", "scalar"],
)
def test_a_start_does_not_depend_on_the_units_of_the_data(text):
    header = "input x : real[2]\noutput y : real\nparam F : real[8, 2]\nparam W : real[8, 8]\n"
    header += "param b, w : real[8]\nparam d : real\n"
    x, y = np.random.default_rng(0).normal(size=(12, 2)), np.random.default_rng(1).normal(size=12)
    found = []
    for scale, offset in (1, 0), (1e4, 3e5):
        data, _ = random_graph(12, 4, x=x * scale + offset, y=y / scale)
        model = reference(header + text, dtype="float64")
        model.prepare(data)
        found.append(model.predict(data)["y"] * scale)
    assert np.ptp(found[0]) > 0.01
    np.testing.assert_allclose(*found, atol=1e-8)


def test_a_regression_on_neighbors_degrees_and_bags_finds_least_squares():
    rng, nodes = np.random.default_rng(0), 20
    x, words = 1e3 + 50 * rng.normal(size=nodes), [["w"] * size for size in rng.integers(30, size=nodes)]
    data, pairs = random_graph(nodes, 4, x=x, words=words)
    links = adjacency(pairs, nodes)
    columns = np.c_[links @ x, links.sum(axis=1), list(map(len, words)), np.ones(nodes)]
    y = columns @ [0.01, -10, 0.1, 5] + rng.normal(size=nodes)
    model = reference(
        "input x : real\ninput words : categorical(*) many\nstate s : real\noutput y : real\n"
        "param a, b, c, d : real\ns = sum(k in neighbors: q[k] x)\n"
        "y ~ Normal(a * s + b * degree + c * len(words) + d, 1)"
    )
    history = model.fit(data.with_attributes(nodes={"y": y}))
    assert (history.stop_reason, len(history.restarts)) == ("converged", 1)
    expected = np.linalg.lstsq(columns, y, rcond=None)[0]
    np.testing.assert_allclose([model.params[name] for name in "abcd"], expected, rtol=1e-4)


BAG = """input words : categorical(*) many
output label : categorical(2)
param E : real[words, 8]
param C : real[label, 8]
label ~ Categorical(logits = C @ tanh(E[words]))
"""


def documents(words, **graph):
    nodes = {"words": words, "label": [at % 2 for at in range(len(words))]}
    return Structures.from_edges([], count=len(words), nodes=nodes, graph=graph)


def test_a_step_moves_only_the_rows_that_its_bags_read():
    model, first = reference(BAG), documents([["a"] * 9, ["b"] * 9])
    model.prepare(Structures.concat([first, documents([["c"] * 9])]))
    before = model.params["E"]
    model.fit(first, epochs=2, weight_decay=0.1)
    assert (model.params["E"] != before).any(axis=1).tolist() == [True, True, False, False]


def test_a_weight_on_bags_is_as_many_copies():
    one, other = documents([["a", "b", "b"], [], ["c"]], w=2), documents([["c", "a"], ["b"]], w=1)
    weighted, copied = (reference(BAG, dtype="float64") for _ in range(2))
    weighted.fit(Structures.concat([one, other]), weights="w", epochs=3)
    copied.fit(Structures.concat([one, one, other]), epochs=3)
    np.testing.assert_allclose(weighted.params["C"], copied.params["C"], atol=1e-9)


def test_a_checkpoint_tells_apart_bags_with_the_same_members_in_a_row(tmp_path):
    reference(BAG).fit(documents([["a", "b"], ["c"]]), epochs=1, checkpoint=tmp_path / "c")
    with pytest.raises(recnet.RecnetError, match="data"):
        reference(BAG).fit(documents([["a"], ["b", "c"]]), epochs=2, checkpoint=tmp_path / "c", resume=True)


def test_a_query_needs_an_input_that_only_a_start_reads():
    data, _ = random_graph(4, 2, label=[0, 1, 0, 1])
    with pytest.raises(recnet.DataError, match="`a`"):
        reference(f"{SUMMING}h = W[round] @ h").predict(data)


def test_lbfgs_refuses_dropout_in_a_start():
    data, _ = random_graph(4, 2, a=[0, 1, 2, 0], label=[0, 1, 0, 1])
    model = reference(SUMMING.replace("= E[a]", "= dropout(E[a], 0.5)") + "h = W[round] @ h")
    with pytest.raises(ArgumentError, match="dropout"):
        model.fit(data, method="lbfgs")


def test_a_graph_has_no_metrics_of_roots():
    data, _ = random_graph(6, 1, a=[0, 1, 2] * 2, label=[0, 1] * 3)
    metrics = reference(f"{SUMMING}h = W[round] @ h").score(data)
    assert "label.accuracy" in metrics
    assert "label.root_accuracy" not in metrics


@pytest.mark.parametrize(("graphs", "expected"), [(False, (50, True, None)), (True, (200, False, 0.0))])
def test_one_graph_under_dropout_runs_all_its_epochs(graphs, expected):
    traits = Traits(1, 3000, 10**5, hidden=False, layered=True, graphs=graphs, dropout=graphs)
    alone, validated = (choose_settings(Options(), traits, validated=given) for given in (False, True))
    assert (alone.patience, alone.plateaus, alone.tolerance) == expected
    assert (validated.epochs, validated.plateaus) == (1000, True)
