"""Each kind of distribution under a hidden state, by messages and by factors, against the interpreter."""

import functools

import numpy as np
import pytest
from scipy import special

import recnet
from recnet import Structures
from tests.compiler.agreement import assert_close, assert_slopes, twins
from tests.support import Bound

TEXT = """model Regimes over dags(outdegree = 2)
input  u : real
input  n : count
state  X : categorical(3)
output step, turn, either, loss : real
output hits, misses : count
output point : real[3]
output waits, terms : real[2]
output grade : categorical(3)

param move : simplex[X?, X]
param a, b : positive[X]
param loc, slope : real[X]
param p, share : probability[X]
param centre : real[X, 3]
param spread : covariance[X, 3, 3]
param rates : positive[X, 2]
param scores : real[X, 3]
param jumps : generator[3, 3] = [[0, 1, 0], [2, 0, 3], [0, 0, 0]]
param weight : real

distribution Gumbel(y | loc, scale) = -log(scale) - (y - loc) / scale - exp(-(y - loc) / scale)
distribution Scored(y | scores) = scores[y] - 1

a ~ Gamma(2, b)
p ~ Beta(2, 3)
loc ~ StudentT(4, weight, 2)
slope ~ Gumbel(0, 2)
jumps ~ LogNormal(weight, 1)

X ~ Categorical(move[q1^-1 X])
step ~ ZeroInflated(p[X], if u > 0 then Gamma(a[X], b[X]) else Exponential(b[X]))
turn ~ VonMises(loc[X] + slope[X] * u, a[X])
either ~ if X == 0 then Weibull(a[X], 2) else Laplace(loc[X], b[X])
loss ~ ZeroInflated(p[X], Gumbel(loc[X], b[X]))
hits ~ Binomial(n + X, share[X])
misses ~ ZeroInflated(share[X], NegativeBinomial(a[X], 2))
point ~ MultivariateNormal(centre[X], spread[X])
waits ~ Exponential(rates[X])
terms ~ Gumbel(loc[X], rates[X])
grade ~ Scored(scores[X])
"""


def structures(seed=0):
    """Chains, which messages take, and DAGs, which factors do."""
    rng = np.random.default_rng(seed)

    def gaps(values):
        return np.where(rng.random(values.shape) < 0.25, None, values).tolist()

    def record(size, shared):
        trials = rng.integers(0, 5, size)
        nodes = {
            "u": rng.normal(size=size).tolist(),
            "n": trials.tolist(),
            "step": gaps(rng.gamma(2, size=size) * (rng.random(size) < 0.7)),
            "turn": gaps(rng.uniform(-3, 3, size)),
            "either": gaps(rng.normal(size=size)),
            "loss": gaps(rng.normal(size=size) * (rng.random(size) < 0.7)),
            "hits": gaps(rng.binomial(trials + 2, 0.6)),
            "misses": gaps(rng.poisson(1, size)),
            "point": gaps(rng.normal(size=(size, 3))),
            "waits": gaps(rng.exponential(size=(size, 2))),
            "terms": gaps(rng.normal(size=(size, 2))),
            "grade": [[0, 1, 2, [0, 2], [1, 2], None][i] for i in rng.integers(0, 6, size)],
        }
        children = [[v - 1 if v else None, 0 if shared and v > 1 else None] for v in range(size)]
        return {"children": children, "nodes": nodes}

    return Structures.from_records(
        [record(size, shared) for size in (1, 4, 5, 5) for shared in (False, True)]
    )


@functools.cache
def models(dtype):
    return twins(TEXT, structures(), dtype=dtype, threads=1)


def results(model, data):
    found = {"log-likelihood": model.log_likelihood(data), "objective": np.array(model.objective(data))}
    found |= {f"gradient {name}": g for name, g in model.gradient(data, objective=True).items()}
    return found | model.posteriors(data) | {f"mean {k}": x for k, x in Bound(model, data).outputs().items()}


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-10), pytest.param("float32", 1e-4, marks=pytest.mark.full)]
)
def test_it_agrees_with_the_interpreter(dtype, tolerance):
    (compiled, reference), data = models(dtype), structures()
    bound = Bound(compiled, data)
    assert {method.name for method in bound.backend.methods(bound.data)} == {
        "inward-outward",
        "junction tree",
    }
    assert_close(results(compiled, data), results(reference, data), tolerance)
    assert (compiled.decode(data)["X"] == reference.decode(data)["X"]).all()


def test_gradients_are_slopes():
    assert_slopes(models("float64")[0], structures())


def test_angles_are_mixed_as_directions():
    model, data = models("float64")[0], structures()
    angles = model.params["loc"] + model.params["slope"] * data.nodes["u"][:, None]
    lengths = special.i1(model.params["a"]) / special.i0(model.params["a"])
    expected = np.angle((model.posteriors(data)["X"] * lengths * np.exp(1j * angles)).sum(axis=1))
    np.testing.assert_allclose(Bound(model, data).outputs()["turn"], expected, 1e-10)


def test_expected_counts_take_only_what_is_present():
    model, data = models("float64")[0], structures()
    counts, posteriors = Bound(model, data).statistics().exposure, model.posteriors(data)["X"]
    waits = np.array([row or [None] * 2 for row in data.nodes.column("waits").tolist()], float)
    np.testing.assert_allclose(counts["rates"], posteriors.T @ ~np.isnan(waits), rtol=1e-10)


def test_probabilities_of_exactly_zero_and_one_keep_their_derivatives():
    data = structures()
    compiled, reference = twins(TEXT, data, threads=1)
    for model in compiled, reference:
        model.params["p"], model.params["share"] = [0, 0.3, 1], [0, 0.4, 1]
    data = data[np.flatnonzero(np.isfinite(reference.log_likelihood(data)))]
    assert len(data) > 3
    assert_close(compiled.gradient(data), reference.gradient(data), 1e-9)


def test_a_query_says_what_a_declared_distribution_lacks():
    (model, _), data = models("float64"), structures()
    with pytest.warns(recnet.DataWarning) as told:
        predicted = model.predict(data, given=["grade"])
    assert list(predicted) == ["step", "turn", "either", "hits", "misses", "point", "waits"]
    assert [str(warning.message).split("`")[1:4:2] for warning in told] == [
        ["loss", "Gumbel"],
        ["terms", "Gumbel"],
    ]
    with pytest.raises(recnet.RecnetError, match=r"`grade`.*`Scored`.*no probabilities"):
        model.predict_proba(data)
    with pytest.raises(recnet.RecnetError, match=r"cannot be sampled.*`Gumbel`.*no draw"):
        model.sample(data, seed=0)
    metrics = model.score(data)
    assert metrics["log_likelihood"] == pytest.approx(model.log_likelihood(data).sum())
    assert {name.partition(".")[0] for name in metrics} == {"log_likelihood", *predicted}
