"""Embeddings, and each node's share in a prediction, against NumPy."""

import numpy as np
import pytest
from scipy import special

import recnet
from recnet import Structures
from recnet.model import answers

READOUT = """model Readout over dags
input  x      : real[2]
input  kind   : categorical(*)
state  h      : real[3]
state  pooled : real[6] per structure
output y      : real per structure
output linear : real per structure
output label  : categorical(*) per structure
output assays : real[2] per structure
param E : real[kind, 3] = normal(0, 1)
param A : real[3, 2] = normal(0, 1)
param W : real[4, 6] = normal(0, 0.5)
param w : real[4] = normal(0, 1)
param u : real[3] = normal(0, 1)
param C : real[label, 4] = normal(0, 1)
h = tanh(E[kind] + A @ x + sum(k in children: q[k]^-1 h))
pooled = concat(sum(v in nodes: h[v]), max(v in nodes: h[v]))
let top = tanh(W @ pooled + 0.3)
y ~ Normal(w @ top, 1)
linear = u @ mean(v in nodes: h[v]) + 5
label ~ Categorical(logits = C @ top)
assays ~ Bernoulli(logits = top[0:2])
"""
AT_THE_ROOT = """model Root over trees
input  x    : real[2] optional
input  kind : categorical(*)
state  h    : real[3]
output y    : real at supersource
param E : real[kind, 3] = normal(0, 1)
param A : real[3, 2] = normal(0, 1)
param w : real[3] = normal(0, 1)
h = tanh(E[kind] + A @ x + (if x == nil then 0.5 else 0) + sum(k in children: q[k]^-1 h))
y ~ Normal(w @ h, 1)
"""
BACKENDS = ["reference", pytest.param("compiled", marks=pytest.mark.full)]


def tree(children, kinds, label):
    x = np.random.default_rng(len(kinds)).normal(size=(len(kinds), 2)).tolist()
    return {"children": children, "nodes": {"x": x, "kind": list(kinds)}, "graph": {"label": label}}


DATA = Structures.from_records(
    [
        tree([[], [], [0, 1], [2]], "abca", "p"),
        {"children": []},
        tree([[]], "b", "q"),
        tree([[1], []], "cc", "r"),
    ]
)


def prepared(text, backend="reference"):
    model = recnet.compile_source(text, backend=backend, dtype="float64", threads=1)
    model.prepare(DATA)
    return model


def integrated(function, nodes, steps=400):
    """Integrated gradients of a function of the gates, by central differences and Gauss's quadrature."""
    points, weights = np.polynomial.legendre.leggauss(steps)
    moves = 1e-7 * np.eye(nodes)
    slopes = [[function(t + move) - function(t - move) for move in moves] for t in (points + 1) / 2]
    return np.tensordot(weights / 2, np.array(slopes) / 2e-7, 1)


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_shares_of_a_readout_are_its_integrated_gradients(backend):
    model = prepared(READOUT, backend)
    p, h, found = model.params, model.states(DATA[0])["h"], model.attributions(DATA[0], steps=48)

    def top(gates):
        terms = gates[:, None] * h
        return np.tanh(p["W"] @ np.r_[terms.sum(0), terms.max(0)] + 0.3)

    expected = {
        "y": lambda gates: p["w"] @ top(gates),
        "label": lambda gates: special.softmax(p["C"][:3] @ top(gates)),
        "assays": lambda gates: special.expit(top(gates)[:2]),
    }
    for name, function in expected.items():
        assert found[name] == pytest.approx(integrated(function, 4), abs=2e-3)
        assert found[f"{name}.baseline"][0] == pytest.approx(function(np.zeros(4)))
    assert found["linear"] == pytest.approx(h @ p["u"] / 4, abs=1e-12)
    assert found["linear.baseline"] == pytest.approx([5])


@pytest.mark.parametrize("backend", BACKENDS)
def test_without_a_readout_the_inputs_fade_in(backend):
    model = prepared(AT_THE_ROOT, backend)
    p, data = model.params, DATA[0].with_attributes(nodes={"x": [[1, 2], None, [0, -1], [0.5, 0.5]]})
    own = p["E"][[0, 1, 2, 0]] + np.nan_to_num(data.nodes["x"]) @ p["A"].T

    def y(gates):
        net = gates[:, None] * own
        return p["w"] @ np.tanh(net[3] + np.tanh(net[2] + np.tanh(net[0]) + np.tanh(net[1] + 0.5)))

    assert y(np.ones(4)) == pytest.approx(model.predict(data)["y"][0])
    assert model.attributions(data)["y"] == pytest.approx(integrated(y, 4), abs=2e-3)


@pytest.mark.full
def test_shares_sum_to_the_prediction_whatever_else_is_in_the_data(monkeypatch):
    model = prepared(READOUT)
    found, wanted = model.attributions(DATA, steps=12), model.predict(DATA) | model.predict_proba(DATA)
    for name, predicted in wanted.items():
        sums = [part.sum(axis=0) for part in np.split(found[name], DATA.offsets[1:-1])]
        assert found[f"{name}.baseline"] + sums == pytest.approx(predicted)
    monkeypatch.setattr(answers, "NODES_AT_ONCE", 2)
    for name, rows in model.attributions([DATA[:3], DATA[3:]], steps=12).items():
        assert rows == pytest.approx(found[name])


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        ("real", "StudentT(3, z, 1)"),
        ("real", "Gamma(2, exp(z))"),
        ("real", "Exponential(exp(z))"),
        ("real", "LogNormal(z, exp(z / 4))"),
        ("real", "Weibull(1 + exp(z), 2)"),
        ("real", "Beta(exp(z), 2)"),
        ("real[2]", "Normal(z, 1)"),
        ("count", "Binomial(5, sigmoid(z))"),
        ("count", "ZeroInflated(sigmoid(z), Poisson(exp(z)))"),
        ("count", "if z > -9 then NegativeBinomial(exp(z), 2) else Poisson(1)"),
        ("categorical{no, yes}", "Bernoulli(logits = z)"),
    ],
)
def test_each_family_divides_its_mean(kind, law):
    model = prepared(
        f"model M over dags\ninput x : real[2]\noutput y : {kind} per structure\n"
        f"let z = sum(v in nodes: x[v, 0]) / 3\ny ~ {law}\n"
    )
    found, predicted = (
        model.attributions(DATA[0], steps=12),
        model.predict(DATA[0]) | model.predict_proba(DATA[0]),
    )
    assert found["y.baseline"][0] + found["y"].sum(axis=0) == pytest.approx(predicted["y"][0])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("output y : real\ny ~ Normal(x[0], 1)", "`per structure` or `at supersource`"),
        ("output y : real per structure\ny = sum(v in nodes: 1)", "no shares"),
        ("output y : real per structure\ny = log(sum(v in nodes: x[v, 0] * x[v, 0]))", "not finite"),
        (
            "state S : categorical(2)\noutput y : real\n"
            "S ~ Categorical([0.5, 0.5])\ny ~ Normal([0, 1][S], 1)",
            "`S` is one",
        ),
    ],
)
def test_what_has_no_shares_is_refused(lines, message):
    with pytest.raises(recnet.RecnetError, match=message):
        prepared(f"model M over dags\ninput x : real[2]\n{lines}\n").attributions(DATA[0], steps=2)


def test_a_jump_is_warned_of():
    model = prepared(
        "model M over dags\ninput x : real[2]\noutput y : real per structure\n"
        "y = if sum(v in nodes: x[v] @ x[v]) > 0.5 then 1 else 0\n"
    )
    with pytest.warns(recnet.DataWarning, match="rough"):
        assert model.attributions(DATA[0], steps=4)["y"] == pytest.approx([0.25] * 4)


def test_the_embedding_is_the_readout(monkeypatch):
    model = prepared(READOUT)
    states = model.states(DATA)
    monkeypatch.setattr(answers, "NODES_AT_ONCE", 2)
    assert list(model.embed(DATA)) == ["pooled"]
    assert model.embed([DATA[:1], DATA[1:]])["pooled"] == pytest.approx(states["pooled"])
    assert model.embed(DATA, state="h")["h"] == pytest.approx(states["pooled"][:, :3])
    assert model.embed(DATA, pool="max")["h"] == pytest.approx(states["pooled"][:, 3:])
    sizes = np.array([[4], [1], [1], [2]])
    assert model.embed(DATA, state="h", pool="mean")["h"] == pytest.approx(states["pooled"][:, :3] / sizes)
    assert model.embed(DATA[:0])["pooled"].shape == (0, 6)
    assert model.embed(DATA[1], state="h")["h"].tolist() == [[0, 0, 0]]
    with pytest.raises(recnet.RecnetError, match="`h`, `pooled`"):
        model.embed(DATA, state="x")
    with pytest.raises(recnet.RecnetError, match="nothing to pool"):
        model.embed(DATA, state="pooled", pool="sum")


def test_the_embedding_of_a_recursive_network_is_its_root():
    model = prepared(AT_THE_ROOT)
    h = model.states(DATA)["h"]
    assert model.embed(DATA)["h"] == pytest.approx(np.stack([h[3], np.zeros(3), h[4], h[5]]))
