import math

import numpy as np
import pytest

import recnet
from recnet.model.estimation import free_entries
from tests.learning.mixtures import GAUSSIAN, regimes
from tests.model.cases import LINE, interpreted, line_data, points


@pytest.fixture
def path(tmp_path):
    (tmp_path / "chain.rn").write_text(GAUSSIAN)
    return tmp_path / "chain.rn"


def test_bic_finds_the_two_regimes(path):
    data = regimes((150, 150))
    model, table = recnet.select(path, data, constants={"K": [1, 2, 3]}, epochs=60)
    assert model.params["mu"].shape == (2,)
    assert [(row["K"], row["parameters"]) for row in table] == [(1, 2), (2, 7), (3, 14)]
    y = data.nodes["y"][~np.isnan(data.nodes["y"])]
    alone = -len(y) / 2 * (math.log(2 * math.pi * y.var()) + 1)
    assert table[0]["log_likelihood"] == pytest.approx(alone)
    assert table[0]["bic"] == pytest.approx(2 * math.log(298) - 2 * alone)
    assert table[0]["aic"] == pytest.approx(4 - 2 * alone)
    assert table[1]["log_likelihood"] == pytest.approx(model.log_likelihood(data).sum())


def test_held_out_likelihood(path):
    held_out = regimes((100,), seed=1)
    model, table = recnet.select(
        path, regimes((100,)), constants={"K": np.array([2, 1])}, criterion="validation", validation=held_out
    )
    assert table[0]["validation"] == pytest.approx(model.log_likelihood(held_out).sum())
    assert table[0]["validation"] > table[1]["validation"]


def test_only_free_entries_count():
    model = interpreted("""model M over nodes
input g : categorical(*) optional
output c : categorical(*)
output d : categorical(3)
output v : real[3]
param T : simplex[g?, c]
param Z : simplex[2, d] = [[0.5, 0.5, 0], [0, 1, 0]]
param m : real[3] fixed
param C : covariance[2, 3, 3]
c ~ Categorical(T[g])
d ~ Categorical(Z[0])
v ~ MultivariateNormal(m, C[0])""")
    model.prepare(points(g=["a", "b", None], c=["x", "y", "z"]))
    counts = {name: free_entries(model.network.parameters[name], model.params[name]) for name in "TZC"}
    assert counts == {"T": 3 * 2, "Z": 1, "C": 12}


def test_a_fixed_parameter_does_not_count(tmp_path):
    (path := tmp_path / "line.rn").write_text(
        LINE.replace("w, b : real", "w : real\nparam b : real = 1 fixed")
    )
    _, table = recnet.select(path, line_data(), constants={}, backend="reference")
    assert [row["parameters"] for row in table] == [1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"constants": {"K": []}}, "no value to try"),
        ({"constants": [2, 3]}, "must map names"),
        ({"constants": {"L": [2]}}, "`L`"),
        ({"constants": {"K": [2]}, "criterion": "mdl"}, "'bic' or 'aic'"),
        ({"constants": {"K": [2]}, "criterion": "validation"}, "needs held-out data"),
    ],
)
def test_bad_arguments(path, options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        recnet.select(path, regimes(), **options)
