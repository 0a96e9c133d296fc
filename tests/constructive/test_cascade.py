import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet.constructive import correlation, grown
from recnet.constructive.candidates import Pool, correlations
from recnet.constructive.cell import Cell
from recnet.constructive.task import read_task
from recnet.constructive.training import Training
from tests.constructive.cases import INPUTS, QUICK, mixed, terms


def grow(data, **options):
    settings = {"inputs": "symbol", "output": "label", "max_units": 3, "candidates": 2}
    return recnet.cascade(data, **settings | QUICK | options)


@pytest.fixture(scope="module")
def model():
    return grow(terms())


def test_units_are_the_cascade_that_the_theory_defines(model):
    """One unit after another, each from the inputs, earlier units here and below, and itself below."""
    data, p = terms(), model.params
    codes = [model.alphabets["symbol"].index(symbol) for symbol in data.nodes["symbol"]]
    h = np.zeros((len(codes), 3))
    for i in range(3):
        for v, code in enumerate(codes):
            kids = [h[c] for c in data.children[data.child_offsets[v] : data.child_offsets[v + 1]]]
            first, second = [*kids, np.zeros(3), np.zeros(3)][:2]
            net = p["bias"][i] + p["symbol_weight"][code, i] + p["W_here"][i, :i] @ h[v, :i]
            for view, x in {"sum": first + second, "child1": first, "child2": second}.items():
                own = p[f"own_{view}"][i] + p[f"own_{view}_by_symbol"][code, i]
                net += own * x[i] + p[f"W_{view}"][i, :i] @ x[:i]
            h[v, i] = np.tanh(net)
    np.testing.assert_allclose(model.states(data)["h"], h, atol=1e-5)
    assert np.count_nonzero(p["W_here"]) == 3


def test_a_frozen_unit_never_changes(model):
    smaller = grow(terms(), max_units=2)
    np.testing.assert_allclose(smaller.states(terms())["h"], model.states(terms())["h"][:, :2], atol=1e-6)
    assert not np.allclose(grow(terms(), max_units=2, seed=1).params["bias"], smaller.params["bias"])


def test_the_output_layer_is_at_its_optimum(model):
    data = terms()
    residual = (data.graph["label"][:, None] == ["no", "yes"]) - model.predict_proba(data)["label"]
    pull = residual.T @ model.states(data)["h"][data.supersources]
    np.testing.assert_allclose(pull, correlation.RIDGES[True][1] * model.params["out_units"][:-1], atol=1e-3)


def test_it_is_an_ordinary_model(model, tmp_path):
    model.save(tmp_path / "m")
    loaded = recnet.load(tmp_path / "m", backend="reference")
    assert type(loaded) is recnet.Model
    assert loaded.score(terms()) == model.score(terms())
    # Its text alone, with full random matrices, is still a cascade: no unit reads a later one.
    fresh = recnet.compile_source(model.network.text, backend="reference")
    fresh.prepare(terms())
    before = fresh.states(terms())["h"]
    fresh.params["bias"] = fresh.params["bias"] + [0, 1, 0]
    assert (fresh.states(terms())["h"] != before).any(axis=0).tolist() == [False, True, True]


def test_training_raises_the_correlation_of_the_candidates():
    data, residual = terms(), np.array([[1.0, -1], [-1, 1]])[[0, 1, 0, 1, 1, 0]]
    task, frozen = read_task(data, None, "symbol", "label", None, classifier=False), np.zeros((20, 0))
    pool = Pool(task, 3, Training(15, 0, 6, 0.1, 0, 0, 1, "reference"), data, frozen)
    before = pool.values(data, frozen)[data.supersources]
    pool.train(residual, np.arange(6))
    after = pool.values(data, frozen)[data.supersources]
    squares = [np.corrcoef(found.T, residual[:, 0])[-1, :-1] ** 2 for found in (before, after)]
    assert squares[1].max() > max(0.8, squares[0].max() + 0.2)
    np.testing.assert_allclose(correlations(after, residual, np.ones((6, 1))), squares[1], atol=0.01)


@pytest.mark.parametrize(
    ("output", "name", "shape"),
    [("sum", "sum", (6,)), ("my class", "my_class", (6,)), ("tag", "tag", (18,)), ("pair", "pair", (18, 2))],
)
def test_the_model_predicts_what_the_growth_measured(output, name, shape, monkeypatch):
    """Any input, name and output: the compiled whole must agree with the parts that were fitted."""
    fitted, refit = [], correlation._refit
    monkeypatch.setattr(correlation, "_refit", lambda *given: fitted.append(given) or refit(*given))
    data = mixed()
    model = grow(data, inputs=INPUTS, output=output, max_units=2, epochs=1)
    examples = fitted[-1][0]
    expected = examples.evaluate(refit(*fitted[-1]))[2]
    assert model.predict(data)[name].shape == shape
    if examples.classes:
        rows = [value is not None for value in {**data.nodes, **data.graph}[output]]
        np.testing.assert_allclose(model.predict_proba(data)[name][rows], expected, atol=1e-3)
    else:
        truth = {**data.nodes, **data.graph}[output]
        expected = expected.reshape(shape) * truth.std(axis=0) + truth.mean(axis=0)
        np.testing.assert_allclose(model.predict(data)[name], expected, rtol=1e-3, atol=1e-3)


def test_validation_keeps_the_best_size():
    # On the opposite labels each unit that helps training does harm.
    opposite = terms().with_attributes(graph={"label": ["no", "yes", "no", "yes", "yes", "no"]})
    options = {"epochs": 6, "learning_rate": 0.2}
    assert len(grow(terms(), **options).params["bias"]) == 3
    assert len(grow(terms(), validation=opposite, max_units=50, patience=2, **options).params["bias"]) == 1


def test_ctrl_c_keeps_the_units_so_far(monkeypatch):
    calls, fit = [], Training.fit

    def interrupted(*given):
        if len(calls) == 2:
            raise KeyboardInterrupt
        calls.append(fit(*given))

    monkeypatch.setattr(Training, "fit", interrupted)
    assert len(grow(terms(), max_units=9).params["bias"]) == 2


def test_empty_and_unlabelled_structures_are_no_obstacle():
    records = [*terms().to_records(), {"children": [], "nodes": {}, "graph": {"label": "no"}}]
    data = recnet.Structures.from_records([*records, {"nodes": {"symbol": ["a"]}}])
    assert grow(data, max_units=1).predict(data)["label"].shape == (8,)


def test_a_large_cascade_is_within_the_limits():
    task = read_task(mixed(), None, INPUTS, "sum", None, classifier=False)
    assert dict(recnet_dsl.parse(grown._text(Cell(task), 100)).signature.constants) == {"n": 100}


@pytest.mark.parametrize(
    ("values", "types", "as_input", "as_output"),
    [
        ([0, 1, 2] * 20, None, True, True),
        (list(range(60)), None, False, False),
        (list(range(40)) * 20, None, True, False),
        ([0.0, 1.0] * 30, None, False, False),
        (["1", "2"] * 30, None, True, True),
        ([0, 1, 2] * 20, {"u": "real", "y": "real"}, False, False),
        (list(range(60)), {"u": "categorical", "y": "categorical"}, True, True),
    ],
)
def test_which_columns_are_categories(values, types, as_input, as_output):
    data = recnet.Structures.from_records([{"nodes": {"u": values, "y": values}}])
    task = read_task(data, None, ["u"], "y", types, classifier=False)
    assert (task.inputs[0].values is not None, task.output.values is not None) == (as_input, as_output)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": ["symbl"]}, "no attribute `symbl`.*`symbol`"),
        ({"output": "class"}, "no attribute `class`.*`label`"),
        ({"inputs": ["symbol", "label"]}, "is the output"),
        ({"inputs": None}, "`inputs` must be"),
        ({"output": ["label"]}, "`output` must be"),
        ({"max_units": 0}, "max_units"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"types": {"word": "real"}}, "not 'word'"),
        ({"types": {"symbol": "real"}}, "'a' is not a number"),
        ({"validation": terms()[:0]}, "nothing to validate on"),
        ({"validation": recnet.Structures.from_terms(["maybe\ta"])}, "known class"),
        ({"data": terms()[:1]}, "always 'yes'"),
        ({"data": ["a"]}, "must be `Structures`"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        grow(**{"data": terms()} | options)


@pytest.mark.full
def test_it_learns_a_real_output_at_each_step_of_a_sequence():
    u = np.random.default_rng(0).normal(100, 20, (120, 30))
    y = u.copy()
    for t in range(1, 30):
        y[:, t] += 0.6 * y[:, t - 1]
    data = recnet.Structures.from_sequences({"u": u, "y": y})
    model = recnet.cascade(data[:100], inputs="u", output="y", max_units=4, threads=1)
    assert model.score(data[100:])["y.rmse"] < 0.1 * y.std()


@pytest.mark.parametrize(
    ("limit", "value", "units"),
    [("model_bytes", 1 << 20, 10**9), ("model_bytes", 3000, 20), ("operations", 400, 20)],
)
def test_too_many_units_are_refused_before_any_is_grown(monkeypatch, limit, value, units):
    monkeypatch.setattr(recnet.limits, limit, value)
    monkeypatch.setattr(correlation, "Pool", None)
    with pytest.raises(recnet.LimitError, match=f"`max_units` is too large.*`{limit}`"):
        grow(terms(), max_units=units)
