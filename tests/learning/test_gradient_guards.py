"""What surrounds gradient steps: starts from the data, the slot for unseen values, and a fit cut short."""

import numpy as np
import pytest

import recnet
from recnet.learning import settings
from recnet.learning.history import History
from recnet.learning.runs import Outcome
from recnet.learning.verdicts import _still_climbing, doubt
from tests.model.cases import LINE, interpreted, points, same, snapshot

TABLE = "model T over nodes\ninput a : categorical(*)\noutput y : categorical(*)\nedge a -> y\n"
EDGE = "model R over sequences\ninput x : real\noutput y : real\nedge x -> y\n"


@pytest.mark.parametrize("backend", ["reference", pytest.param("compiled", marks=pytest.mark.full)])
def test_the_unseen_slot_keeps_the_pseudo_count_of_em(backend):
    data = points(a=list("pqqq"), y=list("uvvu"))
    steps, em = interpreted(TABLE, backend=backend), interpreted(TABLE)
    for _ in range(2):
        steps.fit(data, epochs=80, learning_rate=0.2)
    em.fit(data, method="em")
    table = steps.params["y_table"]
    assert table[:2, -1] == pytest.approx([0.01 / 1.01, 0.01 / 3.01])
    assert table == pytest.approx(em.params["y_table"], abs=0.02)
    assert table.sum(axis=1) == pytest.approx(1)
    assert table[-1] == pytest.approx(1 / 3)


def far(**more):
    x = np.linspace(-1, 1, 9)
    return points(x=x.tolist(), y=(100 + 10 * x).tolist(), **more)


def test_a_bias_and_a_deviation_start_from_far_data():
    model = interpreted(LINE.replace(", 1)", ", s)") + "param s : positive\n")
    model.prepare(points(x=[0, 0], y=[80, 120]))
    assert model.params["b"] == pytest.approx(100, abs=4)
    assert model.params["s"] == pytest.approx(20, rel=0.2)


def test_one_of_several_terms_takes_the_whole_mean():
    model = interpreted(
        "model M over nodes\ninput g : categorical(*)\noutput y : real\n"
        "param E : real[g]\nparam b : real\ny ~ Normal(E[g] + b, 1)\n"
    )
    model.prepare(data := far(g=list("abcabcabc")))
    assert model.params["b"] == pytest.approx(100, abs=2)
    assert np.abs(model.params["E"]).max() < 2 * data.nodes["y"].std()


def test_a_line_starts_at_least_squares_beside_a_term_without_parameters():
    model = interpreted(LINE.replace("w * x + b", "w * x + x + b"))
    model.prepare(far())
    assert [model.params["w"], model.params["b"]] == pytest.approx([9, 100])


def test_a_bias_starts_at_the_mean_of_data_near_zero_too():
    model = interpreted(LINE)
    model.prepare(data := points(x=[0, 1], y=[0.5, 1.5]))
    assert model.predict(data)["y"].mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (LINE.replace("w, b : real", "w, b : real = 1"), far()),
        (LINE.replace("w, b : real", "w, b : real = normal(0, 1)"), far()),
        (EDGE.replace("y : real", "y : categorical(2)"), points(x=[0] * 99, y=[1] * 99)),
    ],
)
def test_other_starts_stay(text, data):
    model = interpreted(text)
    before = snapshot(model)
    model.prepare(data)
    assert same(before, snapshot(model))


def test_a_bias_that_was_set_stays():
    model = interpreted(LINE)
    model.params["b"] = 3
    model.prepare(far())
    assert model.params["b"] == 3


@pytest.mark.filterwarnings("error")
def test_the_defaults_fit_a_line_far_from_zero():
    x = np.random.default_rng(0).normal(size=(200, 5))
    data, model = recnet.Structures.from_sequences({"x": x, "y": 100 + 10 * x}), recnet.compile_source(EDGE)
    model.fit(data)
    assert model.score(data)["y.rmse"] < 0.1


def test_default_epochs_that_end_too_soon_warn(monkeypatch, recwarn):
    monkeypatch.setattr(settings, "EPOCHS", (10, 20))
    astray = LINE.replace("w, b : real", "w, b : real = 0")
    interpreted(astray).fit(far(), method="gradient", epochs=20)
    assert not recwarn
    with pytest.warns(recnet.FitWarning, match="default 20 epochs.*still rising"):
        interpreted(astray).fit(far(), method="gradient")


def test_an_objective_that_has_levelled_off_is_not_climbing():
    assert _still_climbing(History(objective=list(range(-100, -50))))
    assert not _still_climbing(History(objective=[-1 - 100 / epoch for epoch in range(1, 50)]))
    assert not _still_climbing(History(objective=list(range(-100, -50)), best_epoch=20))


@pytest.mark.parametrize(
    ("dropout", "power", "warns"), [(True, 0.6, False), (True, 1, True), (False, 0.6, True)]
)
def test_a_graph_network_with_dropout_may_end_on_a_slope(dropout, power, warns):
    traits = settings.Traits(6400, 10**5, 10**4, hidden=False, layered=True, graphs=True, dropout=dropout)
    chosen = settings.choose_settings(settings.Options(), traits)
    history = History(objective=(np.arange(chosen.epochs) ** power - 100).tolist(), stop_reason="epochs")
    assert bool(doubt(Outcome({}, history), chosen, None, "float32")) == warns


def test_the_way_out_of_a_dip_is_not_climbing():
    level = [-100.0, *[-10.0] * 29]
    assert not _still_climbing(History(objective=[*level, *np.linspace(-50, -10, 20)]))
    assert _still_climbing(History(objective=[*level, *np.linspace(-10, 30, 20)]))
