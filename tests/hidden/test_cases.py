"""Each model in `cases`, compiled, against the interpreter. Adding a case is adding a file."""

import numpy as np
import pytest

import recnet
from tests.hidden.corpus import CASES, assert_close, each_case, results, set_up
from tests.support import Bound

TOLERANCES = {"float64": 1e-9, "float32": 1e-3}
# Each case costs a build, and these mostly vary what the others already cover.
RESERVED = (
    "autoregressive",
    "composed",
    "mixture",
    "pooled",
    "reductions",
    "second_order",
    "switch_positions",
    "switch_weights",
)
most_cases = pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.full] * (p.stem in RESERVED)) for p in CASES]
)


def assert_agree(path, reference, data, dtype="float64"):
    compiled = recnet.compile(path, dtype=dtype)
    compiled.prepare(
        data, alphabets={name: reference.alphabets[name] for name in reference._state.binder.fitted}
    )
    for name in list(reference.params):
        compiled.params[name] = reference.params[name]
        reference.params[name] = compiled.params[name]
    assert_close(results(compiled, data, reference), results(reference, data, reference), TOLERANCES[dtype])


def assert_equal_to_enumeration(path, count, seed, **options):
    reference, data = set_up(path, count, seed, enumerable=True, **options)
    bound = Bound(reference, data)
    assert {method.name for method in bound.backend.methods(bound.data)} <= {"enumeration", "none"}
    assert_agree(path, reference, data)


@most_cases
@pytest.mark.parametrize("shared", [True, False], ids=["any", "unshared"])
def test_small_structures_equal_enumeration(path, shared):
    assert_equal_to_enumeration(path, 5, seed=int(shared), max_nodes=6, shared=shared)


@most_cases
def test_sets_without_nodes_or_without_links(path):
    reference, data = set_up(path, 8, seed=2)
    for chosen in [2, 1, 2], [2]:
        assert_agree(path, reference, data[chosen])


@pytest.mark.full
@each_case
@pytest.mark.parametrize("shared", [True, False], ids=["any", "unshared"])
@pytest.mark.parametrize("missing", [0.1, 0.6])
def test_many_structures_equal_enumeration(path, shared, missing):
    assert_equal_to_enumeration(path, 12, seed=int(10 * missing) + shared + 2, shared=shared, missing=missing)


@pytest.mark.full
@each_case
@pytest.mark.parametrize("shared", [True, False], ids=["any", "unshared"])
def test_larger_structures_equal_elimination(path, shared):
    assert_agree(path, *set_up(path, 4, seed=20 + shared, max_nodes=20, shared=shared))


@pytest.mark.full
@each_case
def test_tables_with_many_zeros(path):
    reference, data = set_up(path, 12, seed=30, enumerable=True, missing=0.5)
    rng = np.random.default_rng(0)
    for name, parameter in reference.network.parameters.items():
        # The weights of a `Switch` must not all be zero at a node.
        if parameter.kind == "simplex" and name != "choice":
            table = reference.params[name]
            table = table * ((rng.random(table.shape) < 0.6) | (table == table.max(-1, keepdims=True)))
            reference.params[name] = table / table.sum(-1, keepdims=True)
    assert_agree(path, reference, data)


@pytest.mark.full
@each_case
def test_single_precision(path):
    assert_agree(path, *set_up(path, 6, seed=0, enumerable=True), dtype="float32")
