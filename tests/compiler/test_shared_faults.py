"""A fault in a value that is computed once for many is reported only where, and as, the model meets it."""

import numpy as np
import pytest

import recnet
from recnet import DataError, Structures

TEXT = """model M over sequences
input  way : categorical{plain, once, by_input}
input  t   : real
output y   : real
output a, b, c : real
param A : real[2, 2] = [[1, 1], [1, 1]]
param sa, sb, sc : real = 1
let fixed_answer = solve(A, [1, 2])
y ~ Normal(
    if way == plain then t
    else if way == once then fixed_answer[0]
    else solve(A + t * eye(2), [1, 2])[0], 1)
a ~ Normal(0, sa)
b ~ Normal(0, sb)
c ~ Normal(0, sc)
"""


def data(ways, times):
    columns = {"way": ways, "t": times, **{name: [0.5] * len(ways) for name in "yabc"}}
    return Structures.from_sequences([{**columns, "way": ["plain"] * len(ways)}, columns])


@pytest.fixture(params=["compiled", "reference"])
def model(request):
    model = recnet.compile_source(TEXT, dtype="float64", backend=request.param)
    model.prepare(data(["plain", "by_input"], [1.0, 2.0]))
    return model


def test_a_singular_matrix_in_a_branch_that_is_not_taken_does_no_harm(model):
    taken = data(["plain", "by_input", "by_input", "plain"], [0.0, 3.0, 3.0, 0.0])
    solution = np.linalg.solve([[4, 1], [1, 4]], [1, 2])[0]
    np.testing.assert_allclose(model.predict(taken)["y"][4:], [0, solution, solution, 0])
    assert all(np.isfinite(gradient).all() for gradient in model.gradient(taken).values())


@pytest.mark.parametrize(("way", "line"), [("once", 8), ("by_input", 12)])
def test_a_singular_matrix_is_reported_at_the_node_that_needs_it(model, way, line):
    with pytest.raises(DataError, match=rf"structure 1, node 2: .*singular.*line {line}\b"):
        model.log_likelihood(data(["plain", "plain", way], [0.0, 0.0, 0.0]))


def test_each_of_like_outputs_is_blamed_by_its_own_line(model):
    model.params["sb"] = -1.0
    with pytest.raises(DataError, match=r"line 14\b"):
        model.log_likelihood(data(["plain"], [0.0]))
