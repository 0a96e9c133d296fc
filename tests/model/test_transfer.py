"""A new task that starts from a trained model's parameters."""

import numpy as np
import pytest

import recnet
from recnet import Structures

ENCODER = """model M over sequences
input  atom : categorical{atoms}
state  h    : real[8]
param E : real[atom, 8]
param U : real[8, 8]
h = tanh(E[atom] + U @ q^-1 h)
let pooled = mean(v in nodes: h[v])
"""
NUMBER = """output y : real per structure
param w : real[8]
param d : real
param sd : positive
y ~ Normal(w @ pooled + d, sd)
"""
VECTOR = (
    "output y : real[2] per structure\nparam w : real[2, 8]\nparam d : real\ny ~ Normal(w @ pooled + d, 1)\n"
)
CLASS = (
    "output y : categorical(*) per structure\nparam w : real[y, 8]\ny ~ Categorical(logits = w @ pooled)\n"
)


def new(head=NUMBER, atoms="(*)", seed=1):
    return recnet.compile_source(ENCODER.format(atoms=atoms) + head, backend="reference", seed=seed)


def molecules(texts, y):
    return Structures.from_sequences([list(text) for text in texts], "atom", graph={"y": y})


OLD = molecules(["CCO", "NS", "OOC", "S"], [1.0, -1.0, 2.0, -2.0])


@pytest.fixture(scope="module")
def trained():
    model = new(seed=0)
    model.fit(OLD, epochs=40, learning_rate=0.03)
    return model


def row(model, value):
    return model.params["E"][model.alphabets["atom"].index(value)].tolist()


def test_rows_follow_their_values_and_predictions_stay(trained, tmp_path):
    data, model = molecules(["BOO", "S", "OO"], [1.5, -2.0, 2.0]), new()
    trained.save(tmp_path / "trained")
    report = model.start_from(tmp_path / "trained", [data[:1], data[1:]])
    assert (report.taken, report.fresh, report.new_values) == (
        ["E", "U", "w", "d", "sd"],
        {},
        {"atom": ["B"]},
    )
    assert str(report) == "took `E`, `U`, `w`, `d`, `sd`\n`atom` has 1 new value: 'B'"
    assert sorted(model.alphabets["atom"]) == list("BCNOS")
    for each in (data, OLD):
        assert model.predict(each)["y"].tolist() == trained.predict(each)["y"].tolist()


@pytest.mark.parametrize("atoms", ["(*)", "{S, B, O}"])
def test_an_alphabet_in_another_order(trained, atoms):
    data, model = molecules(["BOO", "S"], [1.5, -2.0]), new(atoms=atoms)
    model.prepare(data, alphabets={"atom": list("SBO")} if atoms == "(*)" else None)
    model.start_from(trained, data)
    assert model.alphabets["atom"] == list("SBO")
    assert [row(model, value) for value in "SOB"] == [row(trained, "S"), row(trained, "O"), [0] * 8]


@pytest.mark.parametrize("reloaded", [False, True])
def test_a_fit_starts_from_what_was_taken_and_a_new_head_from_the_data(trained, tmp_path, reloaded):
    data, model = molecules(["CO", "S", "NO"], [[500, 510], [480, 470], [505, 500]]), new(VECTOR)
    report = model.start_from(trained, data)
    assert (report.taken, list(report.fresh)) == (["E", "U"], ["w", "d"])
    assert "no output like `y`" in str(report)
    if reloaded:
        model.save(tmp_path / "started")
        model = recnet.load(tmp_path / "started", backend="reference")
    model.fit(data, epochs=1, optimizer="sgd", learning_rate=1e-12)
    for name in report.taken:
        assert model.params[name] == pytest.approx(trained.params[name], abs=1e-6)
    assert 450 < model.params["d"] < 550


def test_the_head_of_another_quantity_under_the_same_name_starts_afresh(trained):
    model = new()
    report = model.start_from(trained, molecules(["CO", "S", "NO"], [500.0, 480.0, 505.0]), fresh=["U"])
    assert report.taken == ["E"]
    assert "worse than by its mean" in report.fresh["d"]
    assert "you asked" in report.fresh["U"]
    assert 450 < model.params["d"] < 550


@pytest.mark.parametrize(("classes", "taken"), [(["b", "a"], True), (["a", "c"], False)])
def test_a_classifier_keeps_its_head_for_the_same_classes(classes, taken):
    old, model = new(CLASS, seed=0), new(CLASS)
    old.prepare(molecules(["C", "O"], ["a", "b"]))
    model.prepare(data := molecules(["C", "O"], classes), alphabets={"y": classes})
    assert ("w" in model.start_from(old, data).taken) == taken
    assert np.allclose(model.predict_proba(data)["y"], old.predict_proba(data)["y"][:, ::-1]) == taken


def test_an_unnamed_axis_over_reordered_values_is_not_taken_by_code():
    text = ENCODER.replace("real[atom, 8]", "real[2, 8]") + NUMBER
    old, model = (
        recnet.compile_source(text.format(atoms=a), backend="reference") for a in ("{C, O}", "{O, C}")
    )
    assert "`atom` lists other values" in model.start_from(old, molecules(["CO"], [None])).fresh["E"]


def test_a_refusal_leaves_the_model_unprepared(trained):
    model = recnet.compile_source(
        "model N over sequences\ninput atom : categorical(*)\noutput z : real\n"
        "param E : real[atom]\nz = E[atom]\n",
        backend="reference",
    )
    with pytest.raises(recnet.RecnetError, match=r"nothing to take.*`E`, the"):
        model.start_from(trained, OLD)
    with pytest.raises(recnet.RecnetError, match="no parameter `F`"):
        model.start_from(trained, OLD, fresh=["F"])
    assert model.alphabets == {}
