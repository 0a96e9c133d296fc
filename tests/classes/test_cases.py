"""Each model in `cases`, compiled, against the interpreter's enumeration of its classes and states."""

from pathlib import Path

import numpy as np
import pytest

from tests.hidden.corpus import set_up
from tests.hidden.test_cases import assert_agree

CASES = sorted((Path(__file__).parent / "cases").glob("*.rn"))
each_case = pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.full] * (p.stem != "chains")) for p in CASES]
)


@each_case
@pytest.mark.parametrize("shared", [True, False], ids=["any", "unshared"])
def test_small_structures_equal_enumeration(path, shared):
    assert_agree(path, *set_up(path, 8, seed=int(shared), max_nodes=5, shared=shared))


@each_case
def test_equal_structures_count_as_often_as_they_occur(path):
    reference, data = set_up(path, 8, seed=3, max_nodes=4)
    assert_agree(path, reference, data[[0, 0, 0]])


@pytest.mark.full
@each_case
@pytest.mark.parametrize("seed", range(3))
def test_tables_with_many_zeros(path, seed):
    reference, data = set_up(path, 12, seed=30 + seed, max_nodes=5, missing=0.5)
    rng = np.random.default_rng(seed)
    for name, parameter in reference.network.parameters.items():
        if parameter.kind == "simplex":
            table = reference.params[name]
            table = table * ((rng.random(table.shape) < 0.6) | (table == table.max(-1, keepdims=True)))
            reference.params[name] = table / table.sum(-1, keepdims=True)
    assert_agree(path, reference, data)


@pytest.mark.full
@each_case
def test_single_precision(path):
    assert_agree(path, *set_up(path, 6, seed=0, max_nodes=5), dtype="float32")
