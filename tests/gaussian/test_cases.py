"""Each model in `cases`, compiled, against the interpreter's one dense normal distribution."""

from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet.verify.comparison import comparable
from tests.hidden.corpus import assert_close, can_filter, set_up
from tests.support import Bound

CASES = Path(__file__).parent / "cases"
each_case = pytest.mark.parametrize(
    "name", ["chain", "dag", *(pytest.param(n, marks=pytest.mark.full) for n in ("tree", "effects"))]
)


def results(model, data):
    bound = Bound(model, data)
    groups = {
        "posterior": bound.posteriors(),
        "decoded": bound.decode(),
        "output": bound.outputs(),
        "gradient": comparable(model, bound.gradient(objective=True)),
        "filtered": bound.filter() if can_filter(model, data) else {},
    }
    found = {"log-likelihood": bound.log_likelihood(), "objective": np.array(bound.objective())}
    return found | {f"{group} {name}": x for group, arrays in groups.items() for name, x in arrays.items()}


def pair(name, seed, dtype="float64", count=6, threads=1, **options):
    reference, data = set_up(CASES / f"{name}.rn", count, seed, absent_entries=True, **options)
    compiled = recnet.compile(CASES / f"{name}.rn", dtype=dtype, threads=threads)
    for parameter in list(reference.params):
        compiled.params[parameter] = reference.params[parameter]
        reference.params[parameter] = compiled.params[parameter]
    return compiled, reference, data


@each_case
@pytest.mark.parametrize(("seed", "shared", "missing"), [(0, True, 0.3), (1, False, 0.6), (2, True, 0.9)])
def test_every_query_agrees(name, seed, shared, missing):
    compiled, reference, data = pair(name, seed, shared=shared, missing=missing)
    found, expected = results(compiled, data), results(reference, data)
    assert_close(found, expected, 1e-9)
    assert [key for key in found if "posterior" in key] == [key for key in expected if "posterior" in key]


@each_case
def test_sets_without_nodes_or_without_links(name):
    compiled, reference, data = pair(name, 3)
    for chosen in [2, 1, 2], [2]:
        assert_close(results(compiled, data[chosen]), results(reference, data[chosen]), 1e-9)


@pytest.mark.full
@each_case
@pytest.mark.parametrize("seed", range(10, 20))
def test_larger_structures_on_two_threads(name, seed):
    compiled, reference, data = pair(name, seed, count=5, threads=2, max_nodes=30, shared=seed % 2 == 0)
    assert_close(results(compiled, data), results(reference, data), 1e-8)


@pytest.mark.full
@each_case
def test_single_precision(name):
    compiled, reference, data = pair(name, 4, "float32")
    assert_close(results(compiled, data), results(reference, data), 1e-3)


@each_case
def test_posterior_draws_have_the_posterior_moments(name):
    compiled, _, data = pair(name, 5, missing=0.5)
    one, copies = data[[int(np.diff(data.offsets).argmax())]], 4000
    evidence = [v.name for v in compiled.network.variables.values() if v.random and v.attribute]
    drawn = compiled.sample(one[[0] * copies], seed=0, given=evidence)
    posterior = compiled.posteriors(one)
    for state in (v for v in compiled.network.variables.values() if v.gaussian):
        means = posterior[state.name]
        variances = posterior[f"{state.name}.variance"]
        variances = np.diagonal(variances, axis1=1, axis2=2) if means.ndim > 1 else variances
        columns = drawn.graph if state.per_structure else drawn.nodes
        draws = np.asarray(columns[state.attribute or state.name], float).reshape(copies, *means.shape)
        assert (np.abs(draws.mean(axis=0) - means) <= 4.5 * np.sqrt(variances / copies) + 1e-9).all()
        assert draws.var(axis=0) == pytest.approx(variances, rel=4.5 * np.sqrt(2 / copies), abs=1e-12)


@each_case
@pytest.mark.parametrize("shared", [True, False])
def test_residuals_and_quantiles_agree(name, shared):
    compiled, reference, data = pair(name, 6, shared=shared, missing=0.4)
    outputs = [v.name for v in compiled.network.variables.values() if v.role == "output"]
    for query in (lambda m: m.residuals(data)), (lambda m: m.predict_quantiles(data, [0.1], given=outputs)):
        found, wanted = query(compiled), query(reference)
        assert found.keys() == wanted.keys()
        for output in wanted:
            assert found[output] == pytest.approx(wanted[output], rel=1e-7, abs=1e-9, nan_ok=True), output
