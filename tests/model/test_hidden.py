"""Queries on models with hidden states, against sums over every path."""

import itertools

import numpy as np
import pytest

import recnet
from tests.model.cases import MODELS, interpreted, records

BACKENDS = ["reference", "compiled"]
MOVE = np.array([[0.7, 0.3], [0.2, 0.8], [0.6, 0.4]])
EMIT = np.array([[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]])

WEATHER = """\
model Weather over sequences
state  X : categorical{dry, wet} from sky
output Y : categorical(3)
param move : simplex[X?, X] = [[0.7, 0.3], [0.2, 0.8], [0.6, 0.4]]
param emit : simplex[X, Y] = [[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]]
X ~ Categorical(move[q^-1 X])
Y ~ Categorical(emit[X])
"""

HISTORY = """\
model History over sequences
input  last : categorical(*) from y
state  X    : categorical(2)
output y    : categorical(*)
param move : simplex[last?, X]
param emit : simplex[X, y]
X ~ Categorical(move[q^-1 last])
y ~ Categorical(emit[X])
"""


def sequences(*values, name="Y"):
    return records(*({"nodes": {name: list(one)}} for one in values))


def weather(backend="reference"):
    return recnet.compile_source(WEATHER, backend=backend)


def paths(symbols, skies=None):
    """Each path of the weather that `skies` allows, with its joint probability."""
    found = {}
    for path in itertools.product(range(2), repeat=len(symbols)):
        if all(sky in (None, x) for sky, x in zip(skies or path, path, strict=True)):
            found[path] = np.prod(
                [
                    MOVE[before, x] * (1 if y is None else EMIT[x, y])
                    for before, x, y in zip((2, *path), path, symbols, strict=False)
                ]
            )
    return found


def marginals(weights):
    return sum(weight * np.eye(2)[list(path)] for path, weight in weights.items()) / sum(weights.values())


@pytest.mark.parametrize("backend", BACKENDS)
def test_queries_equal_the_network_unrolled_by_hand(backend):
    symbols = [0, 2, None, 2, 1]
    model, data, weights = weather(backend), sequences(symbols), paths(symbols)
    np.testing.assert_allclose(model.log_likelihood(data), np.log(sum(weights.values())))
    np.testing.assert_allclose(model.posteriors(data)["X"], marginals(weights))
    assert model.decode(data)["X"].tolist() == [("dry", "wet")[x] for x in max(weights, key=weights.get)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_filter_knows_only_the_past(backend):
    symbols = [0, 2, 2, 1]
    model, data = weather(backend), sequences(symbols)
    filtered, smoothed = model.filter(data)["X"], model.posteriors(data)["X"]
    np.testing.assert_allclose(filtered, [marginals(paths(symbols[: t + 1]))[-1] for t in range(4)])
    np.testing.assert_allclose(filtered[-1], smoothed[-1])
    assert (np.abs(filtered - smoothed)[:-1] > 1e-3).all()


def test_filter_refuses_upward_looks_and_shared_nodes():
    top_down = interpreted((MODELS / "jukes_cantor.rn").read_text())
    with pytest.raises(recnet.RecnetError, match="needs a causal model"):
        top_down.filter(records({"children": [[]], "nodes": {"base": ["A"], "length": [1.0]}}))
    model = interpreted((MODELS / "binary_hrm.rn").read_text())
    tree, dag = ({"children": children, "nodes": {"U": [0, 1]}} for children in ([[], [0]], [[], [0, 0]]))
    assert model.filter(records(tree))["X"].shape == (2, 4)
    with pytest.raises(recnet.DataError, match="several parents") as caught:
        model.filter(records(tree, dag))
    assert (caught.value.structure, caught.value.node) == (1, 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_only_what_is_given_is_evidence(backend):
    model = weather(backend)
    data = records({"nodes": {"Y": [2, None, 0], "sky": [None, None, "wet"]}})
    blank, symbols, skies = [None] * 3, [2, None, 0], [None, None, 1]
    for given, weights in [
        ((), paths(blank)),
        (["Y"], paths(symbols)),
        (["X"], paths(blank, skies)),
        (["X", "Y"], paths(symbols, skies)),
    ]:
        np.testing.assert_allclose(model.posteriors(data, given=given)["X"], marginals(weights))
        np.testing.assert_allclose(
            model.predict_proba(data, given=given)["Y"][1], marginals(weights)[1] @ EMIT
        )
    np.testing.assert_allclose(model.posteriors(data)["X"], marginals(paths(symbols, skies)))
    np.testing.assert_allclose(model.log_likelihood(data), np.log(sum(paths(symbols, skies).values())))
    assert model.predict(data, given=["Y"])["Y"][[0, 2]].tolist() == [2, 0]


def test_score_measures_what_predict_gives():
    model = weather()
    data = records({"nodes": {"Y": [2, 2, 0, 0], "sky": ["wet", "wet", "dry", "dry"]}})
    blind = (model.predict(data)["Y"] == data.nodes["Y"]).mean()
    assert model.score(data)["Y.accuracy"] == blind < 1
    assert model.score(data, given=["X"])["Y.accuracy"] == 1
    assert model.score(data, given=["Y"]) == {"log_likelihood": model.log_likelihood(data).sum()}


@pytest.mark.parametrize("backend", BACKENDS)
def test_impossible_data_has_no_posterior(backend):
    model, data = weather(backend), sequences([0, 1], [0, 2, 1])
    model.params["emit"] = [[0.5, 0.5, 0], [0.2, 0.8, 0]]
    assert np.isfinite(model.log_likelihood(data)).tolist() == [True, False]
    assert model.score(data)["log_likelihood"] == -np.inf
    assert all(np.isfinite(array).all() for array in model.gradient(data).values())
    for call in (model.posteriors, model.decode, model.filter, model.predict):
        with pytest.raises(recnet.DataError, match="impossible") as caught:
            call(data, given=["Y"])
        assert caught.value.structure == 1


def test_the_slot_for_unseen_values_is_never_decoded():
    model = interpreted(
        WEATHER.replace("{dry, wet}", "(*)").replace(" = [[0.7", " # ").replace(" = [[0.5", " # ")
    )
    model.prepare(records({"nodes": {"sky": ["dry", "wet"]}}))
    model.params.update({"move": [[0.02, 0.08, 0.9]] * 4, "emit": [[0.5, 0.4, 0.1]] * 3})
    data = records({"nodes": {"Y": [0, 1, 1], "sky": [None, "fog", "dry"]}})
    assert model.decode(data)["X"].tolist() == ["wet", "wet", "dry"]
    np.testing.assert_allclose(model.posteriors(data)["X"], [[0.2, 0.8], [0.2, 0.8], [1, 0]])


def test_a_step_to_be_forecast_may_lack_its_history():
    model = interpreted(HISTORY)
    model.prepare(sequences("ab", name="y"))
    assert model.alphabets["last"] == model.alphabets["y"] == ["a", "b"]
    forecast = model.predict_proba(sequences(["a", "b", None], name="y"))["y"][-1]
    expected = (model.params["move"][1] @ model.params["emit"])[:2]
    np.testing.assert_allclose(forecast, expected / expected.sum())
    gapped = model.predict_proba(sequences(["a", None, "b"], name="y"))["y"]
    np.testing.assert_allclose(gapped[2], gapped[0])
