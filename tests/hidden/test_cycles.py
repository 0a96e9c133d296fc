"""Hidden variables on rings, where each node has one parent and yet lies below itself."""

import pytest

from recnet.structures import Structures
from recnet.verify.comparison import forecasts
from tests.compiler.agreement import twins
from tests.random_models.results import called, differences, results

HEADER = """model M over graphs
input u : real
state h : real for 2 rounds
output y : real
param a : real
h = tanh(u + a * sum(k in neighbors: q[k] h))
"""
CLASS = "state c : categorical(2) per structure\nparam m : real[c]\nc ~ Categorical([0.4, 0.6])\n"
HIDDEN = {
    "categorical": "state x : categorical(2)\nx ~ Bernoulli(sigmoid(h))\ny ~ Normal(x + a, 1)",
    "class": CLASS + "y ~ Normal(m[c] + h, 1)",
    "Gaussian": "state x : real\nx ~ Normal(h, 2)\ny ~ Normal(x, 1)",
    "Gaussian per structure and class": CLASS
    + "state s : real per structure\ns ~ Normal(m[c], 1)\n"
    + "state x : real\nx ~ Normal(s + h, 2)\ny ~ Normal(x, 1)",
}
RINGS = [
    {"children": [[1], [2], [0, 3], []], "nodes": {"u": [0.1, -1, 2, 0.5], "y": [1, -2, 0.5, 3]}},
    {"children": [[0]], "nodes": {"u": [0.3], "y": [2]}},
    {"children": [[1], []], "nodes": {"u": [0.3, 1], "y": [2, -1]}},
]


@pytest.mark.full
@pytest.mark.parametrize("kind", HIDDEN)
def test_results_and_residuals_equal_the_interpreters(kind):
    data = Structures.from_records(RINGS)
    found, expected = (
        results(m, data) | called(forecasts(m, data)) for m in twins(HEADER + HIDDEN[kind], data)
    )
    assert "residuals y" in expected
    assert differences(found, expected, 1e-8) == {}
