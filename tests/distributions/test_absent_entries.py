"""Single entries of a vector output may be absent: they are summed out, and no metric counts them."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import recnet
from recnet import Structures
from recnet.encoding.binding import Binder
from recnet.engine.measures import Determination
from tests.compiler.agreement import assert_agree, twins

VECTORS = """model Vectors over nodes
input  u : real
output labels : real[12]
output point : real[3]
param  w, b : real[12]
param  centre : real[3] = [0.5, -1, 2]
param  spread : covariance[3, 3] = [[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 1.5]]
labels ~ Bernoulli(logits = w * u + b)
point ~ MultivariateNormal(centre * u, spread)
"""
SCALARS = "model Scalars over nodes\ninput u : real\nparam w, b : real[12]\n" + "".join(
    f"output y{i} : real\ny{i} ~ Bernoulli(logits = w[{i}] * u + b[{i}])\n" for i in range(12)
)
RNG = np.random.default_rng(0)
U, W, B = RNG.normal(size=40), RNG.normal(size=12), RNG.normal(size=12)
LABELS = np.where(RNG.random((40, 12)) < 0.3, np.nan, RNG.integers(0, 2, (40, 12)))
POINTS = np.where(RNG.random((40, 3)) < 0.4, np.nan, RNG.normal(size=(40, 3)))


def nodes(**attributes):
    return Structures.from_arrays(np.arange(len(U) + 1), nodes={"u": U, **attributes})


@functools.cache
def model(text=VECTORS, backend="compiled"):
    found = recnet.compile_source(text, dtype="float64", backend=backend, threads=1)
    found.params["w"], found.params["b"] = W, B
    return found


def test_a_vector_with_gaps_equals_twelve_scalar_outputs():
    vector, together = model(), nodes(labels=LABELS)
    scalars, apart = model(SCALARS, "reference"), nodes(**{f"y{i}": LABELS[:, i] for i in range(12)})
    np.testing.assert_allclose(vector.log_likelihood(together), scalars.log_likelihood(apart), 1e-12)
    for name, gradient in scalars.gradient(apart).items():
        np.testing.assert_allclose(vector.gradient(together)[name], gradient, 1e-12)
    found, each = vector.score(together), scalars.score(apart)
    for metric in "auc", "mae", "r2":
        assert found[f"labels.{metric}"] == pytest.approx(
            np.mean([each[f"y{i}.{metric}"] for i in range(12)])
        )
    squares = [each[f"y{i}.rmse"] ** 2 for i in range(12)]
    assert found["labels.rmse"] == pytest.approx(np.sqrt(np.mean(squares)))
    known = ~np.isnan(LABELS.T)
    areas = [metrics.roc_auc_score(y[k], (w * U)[k]) for y, k, w in zip(LABELS.T, known, W, strict=True)]
    assert found["labels.auc"] == pytest.approx(np.mean(areas))


def test_a_multivariate_normal_gives_the_marginal_of_what_is_present():
    centre, spread = model().params["centre"], model().params["spread"]
    expected = [
        stats.multivariate_normal.logpdf(y[k], u * centre[k], spread[np.ix_(k, k)]) if k.any() else 0
        for u, y, k in zip(U, POINTS, ~np.isnan(POINTS), strict=True)
    ]
    assert set(np.isnan(POINTS).sum(axis=1)) == {0, 1, 2, 3}
    np.testing.assert_allclose(model().log_likelihood(nodes(point=POINTS)), expected, 1e-12)


def test_a_prediction_keeps_the_given_entries_and_fills_the_others():
    data = nodes(labels=LABELS)
    means, filled = model().predict(data)["labels"], model().predict(data, given=["labels"])["labels"]
    np.testing.assert_array_equal(filled, np.where(np.isnan(LABELS), means, LABELS))


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_a_multivariate_normal_fills_gaps_by_regression_on_the_given_entries(backend):
    centre, precision = model().params["centre"], np.linalg.inv(model().params["spread"])
    filled = model(backend=backend).predict(nodes(point=POINTS), given=["point"])["point"]
    # The conditional mean is the point, among those that fit the evidence, at which the density is flat.
    slopes = (filled - U[:, None] * centre) @ precision
    np.testing.assert_allclose(slopes[np.isnan(POINTS)], 0, atol=1e-12)
    np.testing.assert_array_equal(filled[~np.isnan(POINTS)], POINTS[~np.isnan(POINTS)])


def test_the_sums_of_parts_give_the_r2_of_the_whole():
    truth = 1e8 + POINTS
    truth[:20, 0] = truth[20:, 1] = np.nan
    first, second = (Determination.of(part, np.ones(3)) for part in (truth[:20], truth[20:]))
    spreads = np.nanvar(truth - 1e8, axis=0) * (~np.isnan(truth)).sum(axis=0)
    assert (first + second).value() == pytest.approx(np.mean(1 - 2 / spreads), rel=1e-12)


def test_a_fit_says_which_entries_it_has_no_value_of():
    text = "model Pair over nodes\noutput y : real[3]\nparam m : real[3]\ny ~ Normal(m, 1)"
    fitted = recnet.compile_source(text, backend="reference")
    with pytest.warns(recnet.DataWarning, match=r"no value of `y\[1\]`"):
        fitted.fit(nodes(y=POINTS * [1, np.nan, 1]))
    np.testing.assert_allclose(fitted.params["m"][::2], np.nanmean(POINTS, axis=0)[::2], atol=1e-5)


def test_an_input_still_needs_all_its_entries():
    text = "model Strict over nodes\ninput x : real[3]\noutput u : real\nu ~ Normal(sum(x), 1)"
    with pytest.raises(recnet.DataError, match="only part of this vector is absent"):
        recnet.compile_source(text, backend="reference").log_likelihood(nodes(x=POINTS))


def test_a_package_of_the_release_still_refuses_gaps():
    signature = model().network.signature
    old = replace(signature, variables=tuple(replace(v, line=0) for v in signature.variables))
    with pytest.raises(recnet.DataError, match="only part of this vector is absent"):
        Binder(old, {}, np.dtype(np.float64)).bind(nodes(point=POINTS))


TOX21 = """model Toxicity over dags
const n = 64
input  element : categorical(*) optional
state  h : real[n]
output assays : real[12] at supersource
param  E : real[element, n]
param  W : real[n, n]
param  V : real[12, n]
param  b : real[n]
param  c : real[12]
h = tanh(E[element] + W @ sum(k in children: q[k]^-1 h) + b)
assays ~ Bernoulli(logits = V @ h + c)
"""


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:skipped .*cannot read the SMILES")
def test_one_output_learns_the_twelve_assays_of_tox21(shared):
    pytest.importorskip("rdkit")
    data = recnet.read(shared / "data/tox21/tox21.csv", vectors={"assays": ["NR-*", "SR-*"]}, skip_bad=True)
    data = data.with_supersource()
    order = np.random.default_rng(0).permutation(len(data))
    test, validation, train = (data[part] for part in np.split(order, [800, 1600]))
    assert np.isnan(train.graph["assays"]).mean() > 0.15
    fitted = recnet.compile_source(TOX21, threads=1)
    fitted.fit(train, validation=validation, epochs=30)
    assert fitted.score(test)["assays.auc"] > 0.72


def test_a_vector_with_gaps_at_the_supersource_counts_once():
    text = """model M over trees
state x : categorical(2)
output y : real[3] at supersource
param p : real[2]
param m : real[x, 3]
param C : covariance[3, 3]
x ~ Categorical(logits = p)
y ~ MultivariateNormal(m[x], C)
"""
    data = recnet.Structures.from_records([{"children": [[1, 2], [], []], "graph": {"y": [0.5, None, -1.0]}}])
    assert_agree(*twins(text, data), data)
