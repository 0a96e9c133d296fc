"""The interpreter's ways of inference against each other, finite differences, and other libraries."""

import itertools

import numpy as np
import pytest

import recnet
from recnet.backend import StepRule
from recnet.reference import exact, mean_field
from tests.compiler.agreement import assert_slopes
from tests.hidden.corpus import CASES, assert_close, each_case, possible, results, set_up
from tests.reference.helpers import interpreted, structure
from tests.support import MODELS, Bound, random_records, randomise


def case(name):
    return next(path for path in CASES if path.stem == name)


def example(name, seed=0, **constants):
    return randomise(recnet.compile(MODELS / f"{name}.rn", backend="reference", constants=constants), seed)


@each_case
@pytest.mark.parametrize(
    ("count", "shared"),
    [(3, True), *[pytest.param(15, shared, marks=pytest.mark.full) for shared in (True, False)]],
)
def test_elimination_equals_enumeration(path, count, shared, monkeypatch):
    model, data = set_up(path, count, seed=count, max_nodes=6, enumerable=True, shared=shared)
    bound = Bound(model, data)
    assert {method.name for method in bound.backend.methods(bound.data)} == {"enumeration", "none"}
    expected = results(model, data, model)
    assert expected["decoded assignment"] == pytest.approx(bound.log_weights({}), rel=1e-12)
    monkeypatch.setattr(exact, "MOST_ENUMERATED", 1)
    assert {method.name for method in bound.backend.methods(bound.data)} == {"junction tree", "none"}
    assert_close(results(model, data, model), expected, 1e-11)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(p, marks=() if p.stem == "switch_positions" else pytest.mark.full, id=p.stem)
        for p in CASES
    ],
)
def test_the_gradient_equals_finite_differences(path):
    model, data = set_up(path, 4, seed=1, max_nodes=4)
    assert_slopes(model, possible(model, data))


@pytest.mark.parametrize("name", ["switch_parents", "composed", "reductions", "hidden_inputs"])
def test_outputs_are_ratios_of_likelihoods(name):
    model, data = set_up(case(name), 1, seed=4, max_nodes=5, missing=0.5)
    record = data.to_records()[0]
    record["nodes"]["y"][2] = None
    blank = recnet.Structures.from_records([record])
    expected = []
    for value in model.alphabets["y"]:
        record["nodes"]["y"][2] = value
        expected.append(model.log_likelihood(recnet.Structures.from_records([record]))[0])
    assert Bound(model, blank).outputs()["y"][2] == pytest.approx(
        np.exp(expected - model.log_likelihood(blank))
    )


def test_a_long_chain_agrees_with_hmmlearn():
    hmm = pytest.importorskip("hmmlearn.hmm")
    model, symbols = example("hmm", K=3, M=5), np.random.default_rng(0).integers(0, 5, (1000, 1))
    peer = hmm.CategoricalHMM(3, init_params="", n_iter=1)
    move, emit = model.params["move"], model.params["emit"]
    peer.startprob_, peer.transmat_, peer.emissionprob_ = move[3], move[:3], emit
    bound = Bound(model, recnet.Structures.from_records([{"nodes": {"Y": symbols.ravel().tolist()}}]))

    statistics = bound.statistics()
    assert statistics.objective == pytest.approx(peer.score(symbols), rel=1e-12)
    assert bound.posteriors()["X"] == pytest.approx(peer.predict_proba(symbols), abs=1e-9)
    assert bound.log_weights(bound.decode()) == pytest.approx(peer.decode(symbols)[0], rel=1e-12)
    steps = [0, 1, 500, 999]
    pasts = np.array([peer.predict_proba(symbols[: step + 1])[-1] for step in steps])
    assert bound.filter()["X"][steps] == pytest.approx(pasts, abs=1e-9)
    peer.fit(symbols)
    counts = emit * statistics.gradient["emit"]
    assert counts / counts.sum(1, keepdims=True) == pytest.approx(peer.emissionprob_, abs=1e-9)


@pytest.mark.parametrize("nodes", [7, 30])
def test_a_dag_agrees_with_pyagrum(nodes):
    gum = pytest.importorskip("pyagrum")
    model = example("binary_hrm", K=3)
    record = random_records(model.network.signature, 1, seed=3, max_nodes=nodes, sets=0)[0]
    data, move, emit = recnet.Structures.from_records([record]), model.params["move"], model.params["emit"]
    assert data.indegrees.max() > 1

    net = gum.BayesNet()
    for node in range(nodes):
        net.add(f"X{node}", 3)
        net.add(f"Y{node}", 5)
        net.addArc(f"X{node}", f"Y{node}")
        net.cpt(f"Y{node}")[:] = emit
    for node, below in enumerate(record["children"]):
        children = list(dict.fromkeys(child for child in below if child is not None))
        for child in children:
            net.addArc(f"X{child}", f"X{node}")
        for codes in itertools.product(range(3), repeat=len(children)):
            values = dict(zip(children, codes, strict=True))
            left, right = (values.get(child, 3) for child in [*below, None, None][:2])
            where = {f"X{child}": code for child, code in values.items()}
            net.cpt(f"X{node}")[where] = move[record["nodes"]["U"][node], left, right]
    peer = gum.LazyPropagation(net)
    peer.setEvidence({f"Y{node}": y for node, y in enumerate(record["nodes"]["Y"]) if y is not None})

    bound = Bound(model, data)
    assert bound.log_likelihood() == pytest.approx(np.log(peer.evidenceProbability()), rel=1e-10)
    expected = np.array([peer.posterior(f"X{node}").toarray() for node in range(nodes)])
    assert bound.posteriors()["X"] == pytest.approx(expected, abs=1e-10)


def test_a_wide_tree_of_hundreds_of_nodes():
    model, data = set_up(case("switch_children"), 1, seed=0, max_nodes=200, shared=False)
    bound = Bound(model, data)
    posteriors, filtered = bound.posteriors()["X"], bound.filter()["X"]
    assert posteriors.sum(1) == pytest.approx(np.ones(200))
    assert filtered[data.indegrees == 0] == pytest.approx(posteriors[data.indegrees == 0])


@pytest.mark.parametrize("name", ["factorial", "switch_positions", "composed"])
def test_each_sweep_of_mean_field_raises_a_lower_bound(name, monkeypatch):
    monkeypatch.setattr(mean_field, "MOST_SWEEPS", 1)
    model, data = set_up(case(name), 1, seed=0, max_nodes=4)
    field = Bound(model, data, mean_field=True)
    bounds = [field.log_likelihood()[0] for _ in range(5)]
    assert np.isfinite(bounds[0])
    assert np.diff(bounds).min() > -1e-12
    assert bounds[0] < bounds[-1] < model.log_likelihood(data)[0]


def test_mean_field_is_exact_where_no_two_variables_share_a_factor():
    text = """
    model M over sequences
    state  X : categorical(3)
    output y : real
    param p : simplex[X] = [0.3, 0, 0.7]
    param mean : real[X]
    X ~ Categorical(p)
    y ~ Normal(mean[X], 1)
    """
    model, data = randomise(interpreted(text), 0), structure([[], [0], [1]], y=[0.3, None, -1.0])
    field, whole = Bound(model, data, mean_field=True), Bound(model, data)
    assert field.log_likelihood() == pytest.approx(whole.log_likelihood())
    exact, mean = whole.gradient(objective=True), model.params["mean"]
    densities = np.exp(-((np.array([[0.3], [-1.0]]) - mean) ** 2) / 2)
    assert exact["p"][1] == pytest.approx(1 + (densities[:, 1] / (densities @ model.params["p"])).sum())
    # The bound's gradient is taken at its posterior, which gives a value of probability zero no weight.
    assert_close(field.gradient(objective=True), exact | {"p": exact["p"] * [1, 0, 1]})
    for query in "posteriors", "outputs", "decode", "filter":
        assert_close(getattr(field, query)(), getattr(whole, query)())


def test_mean_field_trains_where_elimination_is_refused(monkeypatch):
    pairs = [[a, b] for a in range(14) for b in range(a)]
    size = 14 + len(pairs)
    data = structure([*[[]] * 14, *pairs], U=[0] * size, Y=[0] * size)
    model = example("binary_hrm", K=2)
    monkeypatch.setattr(recnet.limits, "memory", 100_000)
    with pytest.raises(recnet.LimitError):
        model.log_likelihood(data)
    field = Bound(model, data, mean_field=True)
    before = field.objective()
    field.trainer(StepRule("adam", 0.1, 1)).run(np.zeros(2, np.int64))
    assert field.objective() > before + 1
