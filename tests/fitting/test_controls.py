"""The options of `fit` that steer it, alone and with checkpoints and parts."""

import math

import numpy as np
import pytest

import recnet
from tests.fitting.jobs import GAUSSIAN, LINE, SWITCHING, compiled, regimes, rows, table
from tests.model.cases import TAGGER, interpreted, same, snapshot, trees

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(1e3, 2e3, 24)
OFF_LINE = LINE.replace("a, b : real", "a : real\nparam b : real = -2")
POINTS = table(x=X, y=5e4 - 3 * X + 100 * np.sin(X)).with_attributes(graph={"w": [1, 3, 0, 2] * 6})
CHAINS = rows(y=1e3 * regimes(240, gap=2).reshape(6, 40), x=regimes(240, seed=1).reshape(6, 40))
CHAINS = CHAINS.with_attributes(graph={"w": [1, 3, 0, 2, 1, 1]})
WEIGHED_TREES = trees().with_attributes(graph={"w": [1, 3, 2]})
JOBS = {
    "a race": (lambda: compiled(GAUSSIAN), CHAINS, {"weights": "w"}),
    "a race with steps of L-BFGS": (lambda: compiled(SWITCHING), CHAINS, {"freeze": ["move"]}),
    "L-BFGS": (lambda: compiled(GAUSSIAN), CHAINS, {"method": "lbfgs", "restarts": 2}),
    "plateaus": (
        lambda: interpreted(TAGGER),
        WEIGHED_TREES,
        {"validation": trees()[::-1][:1], "patience": 6, "epochs": 40},
    ),
    "a schedule": (
        lambda: interpreted(TAGGER),
        WEIGHED_TREES,
        {"epochs": 20, "schedule": "cosine", "optimizer": "adamw", "weight_decay": 0.1, "freeze": "A1"}
        | {"weights": "w", "class_weights": "balanced"},
    ),
}


@pytest.mark.parametrize("share", [0.1, 0.6, 0.97])
@pytest.mark.parametrize("job", JOBS)
def test_a_fit_that_a_callback_stopped_resumes_to_the_same_bits(job, share, tmp_path):
    new, data, options = JOBS[job]
    whole, halted, resumed, calls = new(), new(), new(), []
    expected = whole.fit(data, callback=lambda *_: calls.append(1), **options)
    left = iter(range(math.ceil(share * len(calls)) - 1, -1, -1))
    stopped = halted.fit(data, checkpoint=tmp_path / "c", callback=lambda *_: next(left) == 0, **options)
    assert stopped.stop_reason == "callback"
    assert resumed.fit(data, checkpoint=tmp_path / "c", resume=True, **options) == expected
    assert same(snapshot(resumed), snapshot(whole))


@pytest.mark.parametrize("job", JOBS)
def test_parts_give_the_same_fit(job):
    new, data, options = JOBS[job]
    whole, divided = new(), new()
    whole.fit(data, **options)
    divided.fit([data[:2], data[2:]], **options)
    assert divided.log_likelihood(data) == pytest.approx(whole.log_likelihood(data), abs=1e-3)


@pytest.mark.parametrize(
    ("new", "data", "options"),
    [
        (lambda: interpreted(LINE), POINTS, {}),
        (lambda: compiled(GAUSSIAN), CHAINS, {}),
        (lambda: compiled(GAUSSIAN), CHAINS, {"method": "lbfgs"}),
        (lambda: interpreted(TAGGER), WEIGHED_TREES, {"epochs": 5}),
        (lambda: interpreted(OFF_LINE), POINTS, {"epochs": 5, "batch_size": 99, "learning_rate": 0.1}),
    ],
)
def test_a_weight_of_three_is_three_copies(new, data, options):
    weighed, copied, copies = new(), new(), data[np.repeat(np.arange(len(data)), data.graph["w"])]
    history = weighed.fit(data, weights="w", **options)
    assert history.objective[-1] == pytest.approx(copied.fit(copies, **options).objective[-1], abs=1e-6)
    assert weighed.log_likelihood(copies) == pytest.approx(copied.log_likelihood(copies), abs=1e-3)


def test_balanced_classes_move_a_logistic_regression_as_scikit_learn_s():
    linear_model = pytest.importorskip("sklearn.linear_model")
    random = np.random.default_rng(0)
    x = random.normal(size=80)
    y = (x + random.normal(size=80) > 1.3) * 1
    model = interpreted("model M over nodes\ninput x : real\noutput y : categorical(2)\nedge x -> y")
    model.fit(table(x=x, y=y), class_weights="balanced")
    peer = linear_model.LogisticRegression(C=1e12, class_weight="balanced", tol=1e-9).fit(x[:, None], y)
    assert model.predict_proba(table(x=x))["y"] == pytest.approx(peer.predict_proba(x[:, None]), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "em"}, {"epochs": 3}, {"restarts": 3}])
def test_frozen_parameters_are_held_for_one_call(options):
    model = compiled(LINE)
    held = model.params["b"].copy()
    model.fit(POINTS, freeze=["b"], **options)
    assert model.params["b"] == held
    assert model.params["a"] == pytest.approx(np.mean(POINTS.nodes["y"] - held * X), rel=1e-3)
    model.fit(POINTS)
    assert model.params["b"] == pytest.approx(np.polyfit(X, POINTS.nodes["y"], 1)[0])


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("constant", [1] * 4),
        ("cosine", [1, 0.5 + 0.125**0.5, 0.5, 0.5 - 0.125**0.5]),
        (abs, [0, 0.25, 0.5, 0.75]),
    ],
)
def test_a_schedule_multiplies_the_rate_of_each_step(schedule, factors):
    model = interpreted("model M over nodes\ninput x : real\nparam w : real = 0\npenalty -w * x")
    model.fit(
        table(x=[1.0, 1.0]), epochs=2, batch_size=1, optimizer="sgd", learning_rate=0.1, schedule=schedule
    )
    assert model.params["w"] == pytest.approx(0.1 * sum(factors))


def test_adamw_takes_the_steps_of_pytorch():
    torch = pytest.importorskip("torch")
    model, x = interpreted(LINE.replace("sd : positive", "sd : positive = 1 fixed")), np.linspace(-1, 2, 7)
    model.params.update({"a": 0.5, "b": -1})
    model.fit(table(x=x, y=x**2), optimizer="adamw", learning_rate=0.05, weight_decay=0.3, epochs=6)
    weights = torch.tensor([0.5, -1], dtype=torch.float64, requires_grad=True)
    optimizer, inputs = torch.optim.AdamW([weights], lr=0.05, weight_decay=0.3), torch.tensor(x)
    for _ in range(6):
        optimizer.zero_grad()
        ((weights[0] + weights[1] * inputs - inputs**2) ** 2 / 2).mean().backward()
        optimizer.step()
    assert [model.params["a"], model.params["b"]] == pytest.approx(weights.tolist(), abs=1e-6)


@pytest.mark.parametrize("job", JOBS)
def test_a_callback_finds_the_model_at_that_epoch(job):
    new, data, options = JOBS[job]
    options, seen = {k: v for k, v in options.items() if "weights" not in k}, []

    def look(model, history):
        seen.append((model.objective(data), history.objective[-1]))
        return len(seen) == 3 or "not True"

    model = new()
    assert model.fit(data, callback=look, **options).stop_reason == "callback"
    assert len(seen) == 3
    np.testing.assert_allclose(*zip(*seen, strict=True))


def test_an_error_in_a_callback_leaves_the_model_at_that_epoch():
    model, expected = interpreted(TAGGER), interpreted(TAGGER)
    with pytest.raises(ZeroDivisionError):
        model.fit(trees(), epochs=5, callback=lambda _, history: 1 / (2 - len(history.objective)))
    expected.fit(trees(), epochs=2)
    assert same(snapshot(model), snapshot(expected))


def test_a_watched_error_is_best_where_it_is_least():
    model = interpreted(LINE)
    model.params["b"] = 0
    history = model.fit(POINTS, validation=POINTS, watch="y.mae", epochs=8)
    assert history.best_epoch == np.argmin([row["y.mae"] for row in history.validation]) + 1 > 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"freeze": ["c"]}, "no parameter `c` to freeze"),
        ({"freeze": ["a", "b", "sd"]}, "nothing to fit"),
        ({"freeze": [1]}, "list of parameters' names"),
        ({"schedule": "linear"}, "'constant' or 'cosine' or a function"),
        ({"schedule": lambda _: -1}, r"schedule\(0\)` must be a finite number, 0 or more"),
        ({"callback": 3}, "`callback` must be a function"),
    ],
)
def test_bad_controls_are_refused(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(LINE).fit(POINTS, **options)
