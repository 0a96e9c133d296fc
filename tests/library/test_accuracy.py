"""The library's graph networks on public data, with no options. `-s` prints the figures of the manual."""

import numpy as np
import pytest

import recnet
from recnet import library

pytestmark = [
    pytest.mark.full,
    pytest.mark.filterwarnings("ignore::recnet.DataWarning", "error::recnet.FitWarning"),
]
either_way = pytest.mark.parametrize("validated", [True, False], ids=["validated", "alone"])

MISSED = pytest.mark.xfail(raises=AssertionError, reason="this target is not met: see docs/library.md")
SEEDS = range(5)
BINARY = {"y ~ Normal(w @ z + d, 1)": "y ~ Bernoulli(logits = w @ z + d)"}
TASKS = {
    ": real per structure": ": real[12] per structure",
    "param w    : real[n]": "param w    : real[12, n]",
    "param d    : real": "param d    : real[12]",
}


def mean_score(name, parts, metric, validated, edits=None):
    """The mean over the seeds, on the last of the three parts that `parts` gives for each."""
    text, scores = library.text(name), []
    for old, new in (edits or {}).items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    for seed in SEEDS:
        train, valid, test = parts(seed)
        model = recnet.compile_source(text, seed=seed, threads=1)
        model.fit(train, validation=valid if validated else None)
        scores.append(model.score(test)[metric])
    print(f"\n{name}, validated={validated}: {metric} {np.mean(scores):.4f} ± {np.std(scores, ddof=1):.4f}")
    return np.mean(scores)


def at_random(data):
    return lambda seed: data.split([0.8, 0.1, 0.1], seed=seed)


def molecules(path, column=None, **options):
    pytest.importorskip("rdkit")
    data = recnet.read(path, skip_bad=True, **options)
    return at_random(data.with_attributes(graph={"y": data.graph[column]}) if column else data)


@either_way
@pytest.mark.parametrize(("name", "target"), [("gcn", 0.815), pytest.param("gat", 0.825, marks=MISSED)])
def test_cora(shared, name, target, validated):
    graph = recnet.read(shared / "data/cora/edges.csv", nodes=shared / "data/cora/nodes.csv")
    parts = graph.split_nodes("label", ["train", "val", "test"], by="split")
    assert mean_score(name, lambda _: parts, "label.accuracy", validated) >= target


@MISSED
@either_way
@pytest.mark.parametrize("name", ["gin", "dmpnn"])
def test_esol(shared, name, validated):
    parts = molecules(shared / "data/esol/delaney-processed.csv", "measured log solubility in mols per litre")
    assert mean_score(name, parts, "y.rmse", validated) <= 0.6


@either_way
@pytest.mark.parametrize("name", ["gin", "dmpnn"])
def test_tox21(shared, name, validated):
    parts = molecules(shared / "data/tox21/tox21.csv", vectors={"y": ["NR-*", "SR-*"]})
    assert mean_score(name, parts, "y.auc", validated, BINARY | TASKS) >= 0.83


@either_way
@pytest.mark.parametrize("name", ["gin", "dmpnn"])
def test_bbbp(shared, name, validated):
    parts = molecules(shared / "data/bbbp/BBBP.csv", "p_np")
    assert mean_score(name, parts, "y.auc", validated, BINARY) >= 0.85


@either_way
@pytest.mark.parametrize("name", ["gated_graph", "fixed_point"])
def test_mutag(shared, name, validated):
    """The larger class has 66.5 %."""
    assert (
        mean_score(name, at_random(recnet.read(shared / "data/mutag")), "label.accuracy", validated) >= 0.75
    )
