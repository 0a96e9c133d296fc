"""A result that is no number is refused."""

import numpy as np
import pytest

import recnet
from recnet.engine.metrics import score
from tests.model.cases import interpreted, points, records

LOGITS = """\
model M over sequences
input x : real
output k : categorical(3)
param w : real[3]
k ~ Categorical(logits = w * log(x))
"""


@pytest.mark.parametrize("backend", ["reference", pytest.param("compiled", marks=pytest.mark.full)])
@pytest.mark.parametrize("query", ["predict", "predict_proba", "score", "log_likelihood", "objective"])
def test_the_node_and_the_likely_cause_are_named(query, backend):
    data = records({"nodes": {"x": [2], "k": [0]}}, {"nodes": {"x": [2, 3, -1], "k": [0, 0, 0]}})
    with pytest.raises(recnet.DataError, match=r"`k` is not a number here\nhelp: .*`log`") as caught:
        getattr(interpreted(LOGITS, backend=backend), query)(data)
    assert (caught.value.structure, caught.value.node) == (1, 2)


def test_a_row_without_a_value_does_not_spoil_a_score():
    data = records({"nodes": {"x": [1, -1], "k": [0, None]}})
    assert interpreted(LOGITS).score(data)["log_likelihood"] == pytest.approx(-np.log(3))


def test_a_spoiled_parameter_is_named():
    model = interpreted(LOGITS)
    model.params["w"][1] = np.nan
    with pytest.raises(recnet.DataError, match="parameter `w` is not finite"):
        model.predict(points(x=[2]))


def test_within_a_fit_a_nan_is_a_miss():
    state = interpreted(LOGITS)._state
    data = state.bind(points(x=[-1], k=[0]))
    assert score(state.engine, state.engine.backend, state.arrays, data, data)["k.accuracy"] == 0
