"""Rounds, states per link and cyclic data through the wrappers and the queries of statistical models."""

import copy
import importlib
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import recnet
from recnet.cli import main
from tests.model.graphs import DMPNN, FIXED_POINT, GIN, structures, with_random_weights

full = pytest.mark.full
AUTOREGRESSION = """model Spatial over graphs
input  x : real[3]
state  h : real until stable
output z : real
param b   : real[3]
param rho : probability
param sd  : positive
h = b @ x + rho * mean(k in neighbors: q[k] h)
z ~ Normal(h, sd)
"""
VIRTUAL_NODE = """model Virtual over graphs
input  x : real[3]
state  h : real for 2 rounds
state  g : real per structure for 2 rounds
output y : real per structure
start h = x[0]
h = x[1] + g + sum(k in neighbors: q[k] h)
g = sum(v in nodes: h[v])
y = g
"""


def test_a_state_per_link_as_a_data_frame():
    pytest.importorskip("pandas")
    from recnet.interop.pandas import to_frame

    model, data = with_random_weights(DMPNN, backend="reference"), structures()[:4]
    states = model.states(data)
    table = to_frame({"m": states["m"]}, data, model)
    assert (table.index.names, table.index[-1]) == (["structure", "node", "neighbor"], (3, 0, 0))
    totals = table.groupby(["structure", "node"]).sum().loc[0]
    assert totals.to_numpy() == pytest.approx(states["total"][:5])
    with pytest.raises(recnet.RecnetError, match="`m` is per link"):
        to_frame(states, data, model)
    shares = to_frame(model.attributions(data[2], steps=1), data[2], model)
    assert (list(shares), shares.index.names) == (["y", "y.baseline"], ["structure", "node"])


@full
@pytest.mark.parametrize("backend", ["compiled", "reference"])
@pytest.mark.parametrize("text", [DMPNN, FIXED_POINT], ids=["links", "stable"])
def test_the_pytorch_layer(text, backend):
    torch = pytest.importorskip("torch")
    from recnet.interop.torch import RecnetModule

    model, data = with_random_weights(text, backend=backend), structures()[:4]
    module, x = RecnetModule(model), torch.tensor(data.nodes["x"], requires_grad=True)
    for name, value in module(data).items():
        assert value.detach().numpy() == pytest.approx(model.states(data)[name])
    assert torch.autograd.gradcheck(lambda x: tuple(module(data, x=x).values()), x, fast_mode=True)


@full
@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_attributions_through_rounds_that_read_the_whole_graph(backend):
    data = structures()[0]
    found = recnet.compile_source(VIRTUAL_NODE, backend=backend, dtype="float64").attributions(data, steps=2)
    assert found["y"] == pytest.approx(data.degrees * data.nodes["x"][:, 0] + data.nodes["x"][:, 1])


@full
def test_scikit_learn():
    selection = pytest.importorskip("sklearn.model_selection")
    from recnet.interop.sklearn import RecnetClassifier, RecnetRegressor

    data, network = structures(), with_random_weights(DMPNN).network
    regressor = RecnetRegressor(network, epochs=2, dtype="float64")
    assert selection.cross_val_predict(regressor, data, data.graph["y"], cv=2).shape == (5,)
    mean, deviation = regressor.fit(data).predict(data, return_std=True)
    assert mean == pytest.approx(regressor.model_.predict(data)["y"])
    assert deviation == pytest.approx(np.full(5, regressor.model_.params["sd"]))
    with pytest.raises(recnet.DataError, match="split_nodes"):
        RecnetClassifier(with_random_weights(FIXED_POINT).network).fit(data)


@full
def test_a_statistical_model_on_a_cyclic_graph():
    rng, count = np.random.default_rng(0), 300
    pairs, x = rng.integers(count, size=(600, 2)), rng.normal(size=(count, 3))
    model = recnet.compile_source(AUTOREGRESSION)
    model.params.update({"b": [1, -2, 0.5], "rho": 0.6, "sd": 0.3})
    data = model.sample(recnet.Structures.from_edges(pairs, count=count, nodes={"x": x}), seed=0)
    model.fit(data)
    summary, p = model.summary(data), model.params
    assert abs(p["rho"] - 0.6) < 3 * summary.standard_errors["rho"] < 0.1
    links = np.zeros((count, count))
    np.add.at(links, (pairs.ravel(), pairs[:, ::-1].ravel()), 1)
    means = np.linalg.solve(
        np.eye(count) - p["rho"] * links / links.sum(1, keepdims=True).clip(1), x @ p["b"]
    )
    assert model.residuals(data)["z"] == pytest.approx((data.nodes["z"] - means) / p["sd"], abs=1e-8)
    assert model.predict_quantiles(data, 0.9)["z"][:, 0] == pytest.approx(stats.norm.ppf(0.9, means, p["sd"]))
    with pytest.raises(recnet.RecnetError, match=r"causal|cycle"):
        model.filter(data)


@full
@pytest.mark.parametrize("text", [DMPNN, GIN], ids=["links", "rounds"])
def test_packages_pickles_and_samples(text, tmp_path, monkeypatch):
    model, data, name = with_random_weights(text), structures(), text.split()[1].lower() + "_package"
    model.save(file := tmp_path / f"{name}.safetensors")
    assert CliRunner().invoke(main, ["compile", str(file), "-o", str(tmp_path / "out")]).exit_code == 0
    monkeypatch.syspath_prepend(tmp_path / "out")
    (package,) = (path.name for path in (tmp_path / "out").iterdir() if (path / "__init__.py").exists())
    states = model.states(data)
    for other in (
        importlib.import_module(package).Model(),
        pickle.loads(pickle.dumps(model)),
        copy.copy(model),
    ):
        for state, value in other.states(data).items():
            assert value == pytest.approx(states[state])
        assert other.embed(data)["h"] == pytest.approx(model.embed(data)["h"])
    drawn = model.sample(data, seed=0)
    assert (drawn.nodes["h"], list(drawn.links)) == (pytest.approx(states["h"]), ["bond"])
