"""Residuals, quantiles and posterior draws of the models in `cases`: compiled, against the interpreter."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet.engine.evidence import observable
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Interpreter, interpreting
from recnet.reference.parameters import Parameters
from recnet.reference.tables import Product, joined, log_sum, marginal
from tests.hidden import corpus
from tests.support import Bound, random_structures, randomise

CASES = {path.stem: path for path in sorted((Path(__file__).parent / "cases").glob("*.rn"))}
QUICK = ("two_states",)
LEVELS = [0.025, 0.5, 0.9]


def cases(paths):
    marks = {path: [pytest.mark.full] * (path not in map(CASES.get, QUICK)) for path in paths}
    return pytest.mark.parametrize("path", [pytest.param(p, id=p.stem, marks=marks[p]) for p in paths])


def both(path, count, seed, dtype="float64", max_nodes=6, **options):
    """The compiled and the interpreted model at the same random parameters, and data that they allow."""
    reference = recnet.compile(path, backend="reference", dtype="float64")
    data = random_structures(reference.network.signature, count, seed, max_nodes, empty=True, **options)
    reference.prepare(data)
    randomise(reference, seed)
    compiled = recnet.compile(path, dtype=dtype)
    compiled.prepare(
        data, alphabets={name: reference.alphabets[name] for name in reference._state.binder.fitted}
    )
    compiled.params.update(reference.params)
    return compiled, reference, corpus.possible(reference, data)


def evidence_of(model):
    return [variable.name for variable in observable(model.network.signature)]


def assert_same(found, expected, tolerance=1e-8):
    assert list(found) == list(expected) != []
    for name, wanted in expected.items():
        assert np.isfinite(wanted).any()
        np.testing.assert_allclose(found[name], wanted, rtol=tolerance, atol=tolerance, err_msg=name)


@cases(list(CASES.values()))
@pytest.mark.parametrize("shared", [False, True], ids=["unshared", "any"])
def test_residuals_and_quantiles_are_the_interpreters(path, shared):
    compiled, reference, data = both(path, 6, seed=3 + shared, shared=shared)
    assert_same(compiled.residuals(data), reference.residuals(data))
    for given in (), evidence_of(compiled):
        assert_same(*(model.predict_quantiles(data, LEVELS, given=given) for model in (compiled, reference)))


@pytest.mark.full
@pytest.mark.parametrize("name", ["chain", "top_down"])
def test_float32_residuals_are_close(name):
    compiled, reference, data = both(CASES[name], 6, seed=1, dtype="float32")
    assert_same(compiled.residuals(data), reference.residuals(data), 1e-4)


def enumerated(reference, structure):
    """The vertices of one structure that the evidence leaves open, and their joint posterior."""
    bound = Bound(reference, structure)
    network = reference.network
    with interpreting():
        factors = Factors(
            Interpreter(network), Parameters(network, bound.params, bound.data.sizes), bound.data, 0
        )
        every = [*factors.factors, *([factors.normal_factor(factors.normals)] if factors.normals else [])]
        sizes, tables = Product(factors.sizes, [factor.tables for factor in every]).with_choices()
        logs = joined(tables, tuple(sizes), sizes)
        return list(factors.numbers), marginal(
            np.exp(logs - log_sum(logs)), tuple(sizes), tuple(factors.sizes)
        )


def assert_frequencies(counts, chances):
    """Pearson's test, with the rare outcomes taken together."""
    observed, expected = np.zeros(chances.shape), chances * sum(counts.values())
    for outcome, count in counts.items():
        observed[outcome] = count
    assert not observed[chances == 0].any()
    rare = expected < 5
    observed, expected = (
        np.append(x[~rare], [x[rare].sum()] * bool(expected[rare].any())) for x in (observed, expected)
    )
    assert len(observed) == 1 or stats.chisquare(observed, expected).pvalue > 1e-4


@cases([CASES[name] for name in CASES if name not in ("network", "brownian", "random_effect")] + corpus.CASES)
def test_posterior_draws_have_the_joint_frequencies_of_enumeration(path):
    compiled, reference, data = both(path, 5, seed=5, max_nodes=4, missing=0.5)
    for index in np.argsort(np.diff(data.offsets))[-2:].tolist():
        sites, chances = enumerated(reference, data[index])
        for model, copies in (compiled, 20_000), (reference, 60 if path == CASES[QUICK[0]] else 300):
            drawn = Bound(model, data[[index] * copies]).draw(seed=index)
            columns = [drawn[name].reshape(copies, -1)[:, node or 0].tolist() for name, node in sites]
            assert_frequencies(Counter(zip(*columns, strict=True)), chances)


@cases(list(CASES.values()))
def test_a_conditioned_sample_keeps_the_evidence_and_has_the_predictive_quantiles(path):
    compiled, reference, data = both(path, 5, seed=7, max_nodes=4, missing=0.4)
    given, levels = evidence_of(compiled), np.array([0.2, 0.7])
    quantiles, chances = (
        reference.predict_quantiles(data, levels, given=given),
        reference.predict_proba(data, given=given),
    )
    for model, copies in (compiled, 4000), (reference, 12 if path == CASES[QUICK[0]] else 150):
        many = data[list(range(len(data))) * copies]
        drawn = Bound(model, sample := model.sample(many, seed=0, given=given)).data.values
        for name, known in Bound(model, many).data.values.items():
            whole = known.present & (known.data >= 0 if known.data.dtype == np.int32 else True)
            kept = np.where(np.isnan(known.data), drawn[name].data, known.data)
            assert drawn[name].present.all() or name not in given
            assert (drawn[name].data[whole] == kept[whole]).all()
        slack = 4.5 * 0.5 / np.sqrt(copies)
        for name, bounds in quantiles.items():
            values = drawn[name].data.reshape(copies, *bounds.shape[:-1], 1)
            assert ((values <= bounds).mean(axis=0) > levels - slack).all()
            assert ((values < bounds).mean(axis=0) < levels + slack).all()
        for name, expected in chances.items():
            found = (drawn[name].data.reshape(copies, -1, 1) == np.arange(expected.shape[1])).mean(axis=0)
            assert np.abs(found - expected).max() < slack and not found[expected == 0].any()
    again, other = (compiled.sample(sample[:20], seed=seed, given=given[:1]).to_records() for seed in (1, 2))
    assert again == compiled.sample(sample[:20], seed=1, given=given[:1]).to_records() != other
