"""With copied weights, graph networks equal PyTorch Geometric's layers in outputs and gradients.

A link is two opposite edges there, and so a loop is two edges too.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.model.graphs import GAT, GCN, GIN, graphs, structures, with_random_weights

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def layers():
    return pytest.importorskip("torch_geometric.nn")


@pytest.fixture(scope="module")
def batch(torch):
    some = graphs()
    counts = [graph["count"] for graph in some]
    pairs = np.concatenate([graph["pairs"] + sum(counts[:at]) for at, graph in enumerate(some)])
    arrays = {
        "edges": np.concatenate([pairs, pairs[:, ::-1]]).T,
        "bond": np.concatenate([graph["links"]["bond"] for graph in some] * 2),
        "owners": np.repeat(range(len(some)), counts),
        "y": np.array([graph["graph"]["y"] for graph in some]),
        **{name: np.concatenate([graph["nodes"][name] for graph in some]) for name in ("x", "label")},
    }
    return SimpleNamespace(**{name: torch.tensor(array) for name, array in arrays.items()})


@pytest.fixture
def call(torch):
    """Run a layer with these tensors for its parameters."""
    return lambda layer, weights, *arguments: torch.func.functional_call(
        layer, weights, arguments, strict=True
    )


def copied(torch, text):
    model = with_random_weights(text)
    return model, {name: torch.tensor(value, requires_grad=True) for name, value in model.params.items()}


def assert_same_gradient(model, p, log_likelihood):
    log_likelihood.backward()
    assert model.log_likelihood(structures()).sum() == pytest.approx(log_likelihood.item(), rel=1e-12)
    for name, slopes in model.gradient(structures()).items():
        assert np.abs(slopes).max() > 1e-6, name
        assert slopes == pytest.approx(p[name].grad.numpy(), rel=1e-9, abs=1e-10), name


def assert_same_classifier(torch, model, p, logits, batch):
    found = model.predict_proba(structures())["label"]
    assert found == pytest.approx(logits.softmax(1).detach().numpy(), abs=1e-12)
    assert_same_gradient(model, p, -torch.nn.functional.cross_entropy(logits, batch.label, reduction="sum"))


def test_gcn(torch, layers, batch, call):
    model, p = copied(torch, GCN)
    # PyG's own `add_self_loops` would drop the loops that the data has. A + I keeps them.
    edges = torch.cat([batch.edges, torch.arange(len(batch.x)).repeat(2, 1)], 1)
    first, second = (layers.GCNConv(*sizes, add_self_loops=False) for sizes in ((3, 4), (4, 3)))
    h = call(first, {"lin.weight": p["W"], "bias": p["b"]}, batch.x, edges).relu()
    assert_same_classifier(
        torch, model, p, call(second, {"lin.weight": p["C"], "bias": p["d"]}, h, edges), batch
    )


def test_gat(torch, layers, batch, call):
    model, p = copied(torch, GAT)
    first, second = (
        layers.GATConv(3, 3, heads=2, add_self_loops=False),
        layers.GATConv(6, 3, add_self_loops=False),
    )
    weights = {"lin.weight": p["W"], "att_src": p["a"], "att_dst": p["c"], "bias": p["b"]}
    h = call(first, weights, batch.x, batch.edges).tanh()
    weights = {"lin.weight": p["C"], "att_src": p["a2"], "att_dst": p["c2"], "bias": p["d"]}
    assert_same_classifier(torch, model, p, call(second, weights, h, batch.edges), batch)


def test_gin(torch, layers, batch, call):
    (model, p), h, nn = copied(torch, GIN), batch.x, torch.nn
    layer = layers.GINEConv(nn.Sequential(nn.Linear(3, 3), nn.ReLU(), nn.Linear(3, 3)), train_eps=True)
    names = {"nn.0.weight": "U", "nn.0.bias": "a", "nn.2.weight": "V", "nn.2.bias": "b", "eps": "eps"}
    for at in range(3):
        weights = {theirs: p[ours][at] for theirs, ours in names.items()}
        h = nn.functional.layer_norm(call(layer, weights, h, batch.edges, p["B"][at][batch.bond]), [3])
    mean = layers.global_add_pool(h, batch.owners, len(batch.y)) @ p["w"]
    assert model.states(structures())["h"] == pytest.approx(h.detach().numpy(), abs=1e-10)
    assert model.predict(structures())["y"] == pytest.approx(mean.detach().numpy(), abs=1e-10)
    assert_same_gradient(model, p, torch.distributions.Normal(mean, 1).log_prob(batch.y).sum())
