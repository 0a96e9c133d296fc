"""Each model in `cases`, on random structures of its class. Adding a case is adding a file."""

import numpy as np
import pytest

import recnet_dsl
from recnet.compiler.pipeline import generate
from recnet.runtime.units import CHECKING, MAIN, SAMPLING
from tests.compiler.agreement import CASES, assert_agree, assert_slopes, structures_for, twins

each_case = pytest.mark.parametrize("path", sorted(CASES.glob("*.rn")), ids=lambda path: path.stem)


def set_up(path, seed, dtype="float64", count=10, max_nodes=10):
    text = path.read_text(encoding="utf-8")
    data = structures_for(text, count, seed, max_nodes, empty=True)
    return *twins(text, data, dtype=dtype, seed=seed, file=path.name), data


@each_case
def test_values_equal_the_interpreters(path):
    assert_agree(*set_up(path, seed=0))


@each_case
def test_the_gradient_equals_finite_differences(path):
    compiled, _, data = set_up(path, seed=1, count=30)
    idle = [name for name, g in compiled.gradient(data, objective=True).items() if not np.any(g)]
    assert not idle, "the case does not exercise these parameters"
    assert_slopes(compiled, data)


@each_case
def test_sets_without_nodes_or_without_links(path):
    compiled, reference, data = set_up(path, seed=2)
    for chosen in [2, 1, 2], [2]:
        assert_agree(compiled, reference, data[chosen])


@pytest.mark.full
@each_case
@pytest.mark.parametrize("seed", range(3, 6))
def test_more_and_larger_structures(path, seed):
    assert_agree(*set_up(path, seed, count=40, max_nodes=20))


@pytest.mark.full
@each_case
def test_single_precision(path):
    assert_agree(*set_up(path, seed=0, dtype="float32"))


def test_a_long_constant_frontier_is_not_written_out():
    text = """model M over trees(outdegree = 2)
const n = 5000
input x : real
state g : real[n]
frontier g = 0.5
param A : real[2, n]
g = tanh(x + q1^-1 g * q2^-1 g)
state h : real[2]
h = A @ q2^-1 g
output y : real[2]
y ~ Normal(h + A @ g, 1)
"""
    huge = recnet_dsl.parse(text, constants={"n": 10**9})
    for unit in MAIN, SAMPLING, CHECKING:
        assert len(generate(huge, "float64", unit=unit).source) < 20_000
    data = structures_for(text, 4, max_nodes=5)
    assert_agree(*twins(text, data), data)
