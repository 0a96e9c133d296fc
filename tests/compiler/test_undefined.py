"""A value that is undefined where nothing uses it leaves the gradient alone."""

import numpy as np
import pytest

from tests.compiler.agreement import assert_close, structures_for, twins

TEXT = """model Undefined over nodes
input  u : real[3]
state  r : real[3]
output y, z : real
param  in_state : real[3, 3]
param  in_entry : real[3]

r = tanh(in_state @ log(u))
let entries = log(u) * in_entry
y ~ Normal(if min(u) > 0 then sum(r) else 0, 1)
z ~ Normal(if u[0] > 0 then entries[0] else 1, 1)
"""


@pytest.mark.parametrize("name", ["in_state", "in_entry"])
def test_a_nan_that_no_taken_branch_reads(name):
    data = structures_for(TEXT, count=40)
    compiled, reference = twins(TEXT, data)
    assert np.isnan(compiled.states(data)["r"]).any()
    assert compiled.objective(data) == pytest.approx(reference.objective(data), rel=1e-9)
    found, expected = ({name: model.gradient(data)[name]} for model in (compiled, reference))
    assert expected[name].any()
    assert_close(found, expected, 1e-9)
