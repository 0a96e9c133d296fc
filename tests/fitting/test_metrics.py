"""The metrics of `score`, against scikit-learn's."""

import warnings

import numpy as np
import pytest

from recnet import Structures
from recnet.engine.metrics import lower_is_better
from tests.model.cases import interpreted

metrics = pytest.importorskip("sklearn.metrics")

MODEL = """\
model Several over nodes
input  x     : real[2]
input  level : real
output sign  : categorical(*)
output grade : categorical(4)
output y     : real[2]
output tags  : real[2]
param  S     : real[sign, 2]
param  G     : real[4, 2] = [[2, 0], [0, 2], [-2, 0], [0, 0]]
sign ~ Categorical(logits = S @ x)
grade ~ Categorical(logits = G @ x)
y ~ Normal(level + x, 1)
tags ~ Bernoulli(logits = x)
"""


def rows(**columns):
    return Structures.from_arrays(np.arange(len(columns["x"]) + 1), nodes=columns)


def sample(count, offset):
    random = np.random.default_rng(0)
    x = random.integers(-2, 3, (count, 2)) / 2  # Few values, so that scores tie.
    noisy = x + random.normal(size=(count, 2)) * [1, 3]
    return rows(
        x=x,
        level=np.full(count, offset),
        sign=np.where(noisy[:, 0] > 0, "up", "down"),
        grade=[None if at % 7 == 0 else int(grade) for at, grade in enumerate(random.integers(0, 3, count))],
        y=offset + noisy,
        tags=(noisy > 0) * 1.0,
    )


@pytest.fixture(scope="module")
def model():
    found = interpreted(MODEL)
    found.prepare(sample(20, 0.0))
    found.params["S"] = [[-1, 0], [1, 0.5], [0.3, 0.3]]
    return found


@pytest.mark.parametrize("offset", [0.0, 1e12])
def test_metrics_are_those_of_scikit_learn_in_any_parts(model, offset):
    data = sample(60, offset)
    truth, predicted, chances = data.nodes, model.predict(data), model.predict_proba(data)
    graded = truth["grade"] != None  # noqa: E711
    expected = {
        "sign.auc": metrics.roc_auc_score(truth["sign"] == "up", chances["sign"][:, 1]),
        "sign.macro_f1": metrics.f1_score(truth["sign"], predicted["sign"], average="macro"),
        "grade.macro_f1": metrics.f1_score(
            truth["grade"][graded].astype(int), predicted["grade"][graded], average="macro"
        ),
        "y.mae": metrics.mean_absolute_error(truth["y"], predicted["y"]),
        "y.r2": metrics.r2_score(truth["y"] - offset, predicted["y"] - offset),
        "tags.auc": metrics.roc_auc_score(truth["tags"], predicted["tags"]),
    }
    whole = model.score(data)
    assert {name: whole[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    assert "grade.auc" not in whole
    assert model.score([data[:1], data[:0], data[1:25], data[25:]]) == pytest.approx(whole, rel=1e-12)


def test_undefined_metrics_are_left_out(model):
    data = rows(x=[[0, 1], [1, 0], [1, 1]], level=[0] * 3, sign=["up"] * 3, y=[[0.1, 0.7]] * 3)
    with warnings.catch_warnings(action="error"):
        for found in (model.score(data), model.score([data[:1], data[1:]])):
            assert {"sign.macro_f1", "y.mae"} <= found.keys()
            assert not {"sign.auc", "y.r2", "grade.macro_f1", "tags.auc"} & found.keys()


def test_a_list_is_true_where_it_is_met(model):
    data = rows(x=[[1, 0], [0, 1], [-1, 0]], level=[0] * 3, grade=[[0, 3], 1, [0, 1]])
    assert model.predict(data)["grade"].tolist() == [0, 1, 2]
    assert model.score(data)["grade.macro_f1"] == pytest.approx(2 / 3)


def test_only_errors_are_better_low(model):
    falling = {name for name in model.score(sample(20, 0.0)) if lower_is_better(name)}
    assert falling == {
        f"{name}.{metric}" for name in ("y", "tags") for metric in ("rmse", "root_rmse", "mae")
    }
