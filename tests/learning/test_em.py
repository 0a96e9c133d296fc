"""Whole fits by EM: how they start and stop, and what they find."""

import itertools
import pickle

import numpy as np
import pytest

import recnet
from recnet.learning.m_steps import ClosedSteps
from tests.learning.mixtures import CHAIN, GAUSSIAN, SYMBOLS, assert_rises, chain, regimes, sequences
from tests.model.cases import LINE, MODELS, interpreted, line_data, points, records, same, snapshot

VECTORS = CHAIN + (
    "output v : real[2]\nparam mu : real[X, 2]\nparam C : covariance[X, 2, 2]\n"
    "v ~ MultivariateNormal(mu[X], C[X])\n"
)


def test_the_history_has_the_objective_after_each_step():
    data, whole, stepwise = regimes((40,)), recnet.compile_source(GAUSSIAN), recnet.compile_source(GAUSSIAN)
    history = whole.fit(data, epochs=3)
    assert (history.stop_reason, len(history.objective)) == ("epochs", 3)
    for objective in history.objective:
        stepwise.fit(data, epochs=1)
        assert stepwise.objective(data) == pytest.approx(objective, abs=1e-10)


def test_an_iteration_is_one_pass_over_the_data(monkeypatch):
    model, calls = recnet.compile_source(GAUSSIAN), []
    backend = model._state.engine.backend
    for name in ("statistics", "objective", "log_likelihood", "gradient"):
        real = getattr(backend, name)
        monkeypatch.setattr(backend, name, lambda *a, real=real, name=name: calls.append(name) or real(*a))
    model.fit(regimes(), epochs=5)
    assert calls == ["statistics"] * 5 + ["objective"]


def test_tolerance():
    data = regimes((60,))
    loose, tight = (recnet.compile_source(GAUSSIAN).fit(data, tolerance=t) for t in (1e-3, None))
    assert loose.stop_reason == tight.stop_reason == "converged"
    assert len(loose.objective) < len(tight.objective) < 300
    endless = recnet.compile_source(GAUSSIAN).fit(data, epochs=300, tolerance=0)
    assert (endless.stop_reason, len(endless.objective)) == ("epochs", 300)
    assert tight.objective[-1] == pytest.approx(endless.objective[-1], abs=1e-6)


def test_a_step_that_would_lower_the_objective_is_reported_and_not_taken(monkeypatch):
    model, data, real, count = (
        recnet.compile_source(GAUSSIAN),
        regimes(),
        ClosedSteps.__call__,
        itertools.count(),
    )
    monkeypatch.setattr(
        ClosedSteps, "__call__", lambda *a: real(*a) | ({"mu": np.full(2, 50.0)} if next(count) == 2 else {})
    )
    with pytest.warns(UserWarning, match="iteration 3 of EM would have lowered"):
        history = model.fit(data, restarts=1)
    assert (history.stop_reason, len(history.objective)) == ("decreased", 2)
    assert model.objective(data) == pytest.approx(history.objective[-1])


def test_ctrl_c_keeps_the_last_iteration(monkeypatch):
    model, data, real, count = (
        recnet.compile_source(GAUSSIAN),
        regimes(),
        ClosedSteps.__call__,
        itertools.count(),
    )

    def interrupted(*arguments):
        if next(count) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(ClosedSteps, "__call__", interrupted)
    history = model.fit(data, restarts=3)
    assert (history.stop_reason, len(history.objective)) == ("interrupted", 2)
    assert model.objective(data) == pytest.approx(history.objective[-1])


def test_early_stopping_keeps_the_best_iteration():
    model, held_out = recnet.compile_source(GAUSSIAN), regimes((60,), seed=1)
    history = model.fit(regimes((14,), seed=2), validation=held_out, patience=3, tolerance=0)
    scores = [metrics["log_likelihood"] for metrics in history.validation]
    assert history.stop_reason == "early_stopping"
    assert history.best_epoch == np.argmax(scores) + 1 == len(scores) - 3
    assert model.score(held_out) == pytest.approx(history.validation[history.best_epoch - 1])


def test_held_out_data_that_training_rules_out_does_not_stop_the_fit():
    model = recnet.compile_source(SYMBOLS)
    with pytest.warns(UserWarning, match="never finite"):
        history = model.fit(sequences(c=[0, 0, 1, 1, 0]), validation=sequences(c=[2]), epochs=6, patience=2)
    assert (history.stop_reason, history.best_epoch) == ("epochs", 6)


def test_options_of_gradient_training_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="EM has no use for `learning_rate`"):
        recnet.compile_source(GAUSSIAN).fit(regimes(), epochs=1, learning_rate=0.1)


@pytest.mark.parametrize("method", ["em", "gradient"])
@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_impossible_data_is_named(method, backend):
    model = recnet.compile_source(SYMBOLS, backend=backend)
    model.params["emit"] = [[0.5, 0.5, 0], [0.1, 0.9, 0]]
    before = snapshot(model)
    with pytest.raises(recnet.DataError, match="impossible") as caught:
        model.fit(records({"nodes": {"c": [0, 1]}}, {"nodes": {"c": [1, 2]}}), method=method)
    assert caught.value.structure == 1
    assert same(before, model.params)


def test_a_state_that_collapses_stops_at_the_floor():
    y = [*np.random.default_rng(0).normal(size=30), 8.0, 8.0]
    model = recnet.compile_source(GAUSSIAN)
    with pytest.warns(recnet.FitWarning, match="has collapsed.*floor") as caught:
        history = model.fit(sequences(y=y))
    state = model.params["mu"].argmax()
    assert [str(note.message).split()[0] for note in caught] == [f"`sd[{state}]`"]
    assert history.stop_reason == "degenerate"
    assert model.params["sd"][state] == pytest.approx(1e-4 * np.std(y))


def test_a_covariance_that_collapses_stops_at_the_floor():
    random = np.random.default_rng(0)
    v = np.vstack([random.normal(size=(30, 2)), 9 + random.normal(size=(10, 1)) * [1, 1]])
    model, data = recnet.compile_source(VECTORS), sequences(v=v)
    with pytest.warns(recnet.FitWarning, match="has collapsed") as caught:
        history = model.fit(data)
    state = model.params["mu"][:, 0].argmax()
    assert [str(note.message).split()[0] for note in caught] == [f"`C[{state}]`"]
    assert history.stop_reason == "degenerate"
    scaled = model.params["C"][state] / np.outer(v.std(axis=0), v.std(axis=0))
    assert np.linalg.eigvalsh(scaled)[0] == pytest.approx(1e-8, rel=1e-3)


def test_lengths_do_not_affect_each_other():
    model, random = recnet.compile_source(SYMBOLS), np.random.default_rng(0)
    data = recnet.Structures.from_sequences([random.integers(3, size=n) for n in (0, 1, 100_000, 2)], "c")
    assert_rises(model.objective(data), model.fit(data, epochs=2))
    alone = [model.log_likelihood(one)[0] for one in data]
    np.testing.assert_allclose(model.log_likelihood(data), alone, rtol=1e-12)
    assert alone[0] == 0


def test_a_step_without_a_value_is_summed_out():
    model = recnet.compile_source(SYMBOLS)
    model.fit(regimes(), epochs=3)
    filled = [model.log_likelihood(sequences(c=[2, c, 0]))[0] for c in range(3)]
    assert model.log_likelihood(sequences(c=[2, None, 0]))[0] == pytest.approx(np.logaddexp.reduce(filled))


def test_a_symbol_that_training_never_saw():
    model = recnet.compile_source(SYMBOLS.replace("categorical(3)", "categorical(*)"))
    model.prepare(data := regimes((200,)))
    assert_rises(model.objective(data), model.fit(data, epochs=200))
    assert -20 < model.log_likelihood(sequences(c=[0, 7]))[0] < -8
    with pytest.raises(recnet.DataError, match="7 is out of range"):
        recnet.compile_source(SYMBOLS).log_likelihood(sequences(c=[0, 7]))


def test_observed_states_are_counted():
    model = interpreted(SYMBOLS.replace("categorical(K)", "categorical(K) from x"))
    model.fit(sequences(x=[0, 0, 1, 1, 1, 0], c=[0, 1, 2, 2, 1, 0]))
    np.testing.assert_allclose(model.params["move"], [[1 / 2, 1 / 2], [1 / 3, 2 / 3], [1, 0]])
    np.testing.assert_allclose(model.params["emit"], [[2 / 3, 1 / 3, 0], [0, 1 / 3, 2 / 3]])


def test_a_few_labels_name_the_states():
    data = regimes((60,))
    labels = np.where(np.arange(60) % 10, None, 1 - data.nodes["x"])
    model = interpreted(GAUSSIAN.replace("categorical(K)", "categorical(K) from label"))
    model.prepare(data.with_attributes(nodes={"label": labels}))
    np.testing.assert_allclose(model.params["mu"], [3, 0], atol=1)


@pytest.mark.parametrize("method", ["em", "gradient"])
@pytest.mark.parametrize(
    ("declaration", "law", "read"),
    [
        ("simplex[u]", "Categorical(p)", lambda p: p[1]),
        ("real[u]", "Categorical(logits = p)", lambda p: np.exp(p[1]) / np.exp(p).sum()),
        ("real = 0.5", "Bernoulli(p)", lambda p: p),
    ],
)
def test_a_hidden_input_learns_from_its_observed_values(method, declaration, law, read):
    model = interpreted(
        "model M over nodes\ninput u : categorical(2)\noutput y : categorical(2)\nparam T : simplex[u, y]\n"
        f"param p : {declaration}\nu ~ {law}\ny ~ Categorical(T[u])"
    )
    data = points(u=[0, 1, 1, 1, None, None], y=[0, 1, 1, 0, 0, 0])
    model.fit(data, method=method, epochs=3)
    assert read(model.params["p"]) == pytest.approx(0.75)
    table = model.params["T"]
    np.testing.assert_allclose(
        np.exp(model.log_likelihood(data))[[0, 4]], [table[0, 0], [0.25, 0.75] @ table[:, 0]]
    )


def test_em_without_hidden_variables_finds_least_squares():
    model, data = interpreted(LINE), line_data(slope=300.0)
    assert model.fit(data, method="em").stop_reason == "converged"
    expected = np.polyfit(data.nodes["x"], data.nodes["y"], 1)
    np.testing.assert_allclose([model.params["w"], model.params["b"]], expected, atol=1e-5)


def test_starts_come_from_the_data_once():
    y = np.random.default_rng(0).normal([5000, 7000], 100, (50, 2)).ravel()
    model = interpreted(GAUSSIAN)
    copy = pickle.loads(pickle.dumps(model))
    model.prepare(sequences(y=[None, None]))
    model.prepare(sequences(y=y))
    np.testing.assert_allclose(model.params["mu"], [5000, 7000], atol=200)
    np.testing.assert_allclose(model.params["sd"], [y[::2].std(), y[1::2].std()], rtol=0.2)
    copy.prepare(sequences(y=y))
    model.prepare(sequences(y=-y))
    assert same(model.params, copy.params)


def test_starts_leave_what_was_given(tmp_path):
    assigned, edited = interpreted(GAUSSIAN), interpreted(GAUSSIAN.replace("positive[X]", "positive[X] = 1"))
    assigned.params.update({"sd": [1, 1], "mu": [4, 5]})
    assigned.save(tmp_path / "saved")
    edited.params["mu"][:] = [4, 5]
    for model in (assigned, edited, recnet.load(tmp_path / "saved", backend="reference")):
        model.prepare(regimes())
        assert (model.params["mu"].tolist(), model.params["sd"].tolist()) == ([4, 5], [1, 1])


def test_states_start_apart_on_constant_data():
    model = chain("output n : count", "param r : positive[X]", "n ~ Poisson(r[X])", constants={"K": 4})
    model.prepare(sequences(n=[0] * 5))
    assert len(set(model.params["r"].tolist())) == 4


def test_restarts_are_seeded_and_keep_the_best():
    def fitted(restarts):
        model = recnet.compile_source(GAUSSIAN)
        model.params.update({"mu": [1, 1], "sd": [2, 2], "move": np.full((3, 2), 0.5)})  # A saddle.
        return model, model.fit(data, method="em", restarts=restarts).objective[-1]

    data = regimes((80,))
    (_, stuck), (model, best), (again, _) = fitted(1), fitted(3), fitted(3)
    assert best > stuck + 10
    assert model.objective(data) == pytest.approx(best)
    assert same(model.params, again.params)


def test_gradient_training_reaches_the_optimum_of_em():
    data = regimes((50,) * 8)
    by_em = recnet.compile_source(GAUSSIAN).fit(data)
    by_gradient = recnet.compile_source(GAUSSIAN).fit(data, method="gradient", learning_rate=0.05)
    assert by_gradient.objective[-1] == pytest.approx(by_em.objective[-1], abs=0.05)


HYBRID = """\
model Hybrid over sequences
input  u : real
state  h : real[2]
state  X : categorical(2)
output y : real
param A  : real[2, 2]
param B  : real[2]
param W  : real[X, 2]
param mu : real[X]
param sd : positive[X]
h = tanh(A @ q^-1 h + B * u)
X ~ Categorical(logits = W @ h)
y ~ Normal(mu[X], sd[X])
"""


@pytest.mark.parametrize(
    "options", [{"epochs": 40}, {"method": "gradient", "learning_rate": 0.05, "epochs": 150}]
)
def test_a_hybrid_learns_end_to_end(options):
    # The regime follows the input of the step before, which only the real state can carry.
    random = np.random.default_rng(0)
    u = random.choice([-1.0, 1.0], (20, 15))
    y = 2 * np.roll(u, 1, axis=1) + random.normal(0, 0.3, u.shape)
    y[:, 0] = np.nan
    model, data = recnet.compile_source(HYBRID), recnet.Structures.from_sequences({"u": u, "y": y})
    model.fit(data, **options)
    assert model.score(data)["y.rmse"] < 0.5


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        (SYMBOLS, {"emit": [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]]}),
        (GAUSSIAN, {"mu": [-1, 1], "sd": [0.5, 1]}),
        (VECTORS, {"mu": [[0, 1], [1, -1]], "C": [[[1, 0.6], [0.6, 1]], [[0.5, -0.2], [-0.2, 0.4]]]}),
    ],
    ids=["symbols", "gaussian", "vectors"],
)
def test_parameters_are_recovered_from_samples(text, truth):
    source, model = recnet.compile_source(text), recnet.compile_source(text, seed=1)
    source.params.update(truth | {"move": [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]})
    data = source.sample(recnet.Structures.from_arrays(np.arange(0, 20_001, 100)), seed=0)
    assert model.fit(data, restarts=2).objective[-1] > source.objective(data)
    agree = (model.decode(data)["X"] == data.nodes["X"]).mean()
    order = [0, 1] if agree > 0.5 else [1, 0]
    for name, value in truth.items():
        np.testing.assert_allclose(model.params[name][order], value, atol=0.05)
    np.testing.assert_allclose(model.params["move"][order][:, order], source.params["move"][:2], atol=0.03)


def grid(side):
    """A DAG in which each node has the one to its left and the one above as its children."""
    cells = list(itertools.product(range(side), repeat=2))
    children = [[side * (i - 1) + j if i else None, side * i + j - 1 if j else None] for i, j in cells]
    symbols = [2 * (i < side // 2) + (i + j) % 2 for i, j in cells]
    return records({"children": children, "nodes": {"U": [0] * len(cells), "Y": symbols}})


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_mean_field_is_a_lower_bound_that_em_raises(backend):
    model, data = recnet.compile(MODELS / "binary_hrm.rn", backend=backend), grid(2)
    bound = model.log_likelihood(data, inference="mean-field")[0]
    assert -np.inf < bound < model.log_likelihood(data)[0]
    assert model.log_likelihood(data, inference="mean-field")[0] == bound
    history = model.fit(data, inference="mean-field", epochs=4)
    assert_rises(bound, history)
    assert history.objective[-1] <= model.objective(data) + 1e-9


def test_mean_field_is_exact_where_no_hidden_variables_share_a_factor():
    model = recnet.compile(MODELS / "binary_hrm.rn")
    data = records({"children": [[], [], []], "nodes": {"U": [0, 1, 2], "Y": [4, None, 1]}})
    for query in (model.posteriors, model.decode, model.predict_proba, model.score):
        exact, approximate = query(data), query(data, inference="mean-field")
        for name, value in exact.items():
            np.testing.assert_allclose(approximate[name], value, atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"epochs": 30}, {"method": "gradient", "learning_rate": 0.1, "epochs": 30}]
)
def test_mean_field_trains_where_exact_inference_is_refused(options):
    model, data = recnet.compile(MODELS / "binary_hrm.rn"), grid(24)
    with pytest.raises(recnet.LimitError, match="mean-field"):
        model.fit(data, **options)
    start = model.objective(data, inference="mean-field")
    history = model.fit(data, inference="mean-field", **options)
    assert history.objective[-1] > start + 100
    if "method" not in options:
        assert_rises(start, history)
    np.testing.assert_allclose(model.posteriors(data, inference="mean-field")["X"].sum(axis=1), 1)
