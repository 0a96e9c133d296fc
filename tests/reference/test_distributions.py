"""Likelihoods, means and priors against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import recnet
from tests.reference.helpers import interpreted, structure


def emitting(type, law, **params):
    """`y ~ law` is on line 4. A real scalar parameter is declared for each of `params`."""
    declared = "".join(f"param {name} : real\n" for name in params)
    return interpreted(
        f"model M over nodes\ninput u : real\noutput y : {type}\ny ~ {law}\n{declared}", **params
    )


def observed(y, u=0.5):
    return structure([[]], u=[u], y=[y])


COVARIANCE = [[2, 0.5], [0.5, 1]]
SOFT = special.softmax([0.5, 0, -1])
CASES = [
    ("categorical(3)", "Categorical([u, 0.3, 0.2])", 1, np.log(0.3), [0.5, 0.3, 0.2]),
    ("categorical(3)", "Categorical([u, 0.3, 0.2])", [0, 2], np.log(0.7), [0.5, 0.3, 0.2]),
    ("categorical(3)", "Categorical(logits = [u, 0, -1])", 2, np.log(SOFT[2]), SOFT),
    ("categorical(3)", "Categorical(logits = [u, 0, -1])", [1, 2], np.log(1 - SOFT[0]), SOFT),
    ("categorical(2)", "Categorical(logits = [2000 * u, 0])", 1, -1000, [1, 0]),
    ("categorical(2)", "Categorical([2 * u, 0])", 1, -np.inf, [1, 0]),
    ("categorical(2)", "Categorical(logits = log([2 * u, 0]))", 1, -np.inf, [1, 0]),
    ("categorical(2)", "Bernoulli(u / 2)", 1, np.log(0.25), [0.75, 0.25]),
    ("categorical(2)", "Bernoulli(u / 2)", [0, 1], 0, [0.75, 0.25]),
    ("categorical(2)", "Bernoulli(logits = u)", 0, special.log_expit(-0.5), special.expit([-0.5, 0.5])),
    ("real[2]", "Bernoulli([u, 0.1])", [1, 0], np.log(0.45), [0.5, 0.1]),
    ("real[2]", "Bernoulli([2 * u, 0])", [1, 0], 0, [1, 0]),
    ("real[2]", "Bernoulli([2 * u, 0])", [1, 1], -np.inf, [1, 0]),
    ("real[2]", "Bernoulli(logits = [2000 * u, 0])", [0, 1], -1000 - np.log(2), [1, 0.5]),
    ("real", "Normal(u, 2)", 1.5, stats.norm(0.5, 2).logpdf(1.5), 0.5),
    ("real[2]", "Normal(u, [1, 3])", [1, 2], stats.norm(0.5, [1, 3]).logpdf([1, 2]).sum(), [0.5, 0.5]),
    (
        "real[2]",
        "MultivariateNormal([u, 1], [[2, 0.25 + u], [0.25, 1]])",
        [1, -1],
        stats.multivariate_normal([0.5, 1], COVARIANCE).logpdf([1, -1]),
        [0.5, 1],
    ),
    ("count", "Poisson(5 * u)", 4, stats.poisson(2.5).logpmf(4), 2.5),
    ("count", "Poisson(u - 0.5)", 0, 0, 0),
    ("count", "Poisson(u - 0.5)", 1, -np.inf, 0),
    ("real", "Exponential(8 * u)", 0.7, stats.expon(scale=0.25).logpdf(0.7), 0.25),
    ("real", "if u > 1 then Normal(0, -u) else Exponential(u)", 2.0, stats.expon(scale=2).logpdf(2), 2),
]


@pytest.mark.parametrize(("type", "law", "y", "log_likelihood", "mean"), CASES)
def test_densities_and_means(type, law, y, log_likelihood, mean):
    model, data = emitting(type, law), observed(y)
    assert_allclose(model.log_likelihood(data), [log_likelihood], rtol=1e-13)
    predict = model.predict_proba if type.startswith("categorical") else model.predict
    assert_allclose(predict(data)["y"], [mean], rtol=1e-13)


@pytest.mark.parametrize(
    ("type", "law", "y", "expected"),
    [
        ("count", "Poisson(a)", 0, -1),
        ("real[1]", "Bernoulli([a])", [0], -1),
        ("real[1]", "Bernoulli([1 + a])", [1], 1),
    ],
)
def test_the_gradient_is_finite_at_the_edge_of_a_range(type, law, y, expected):
    assert emitting(type, law, a=0).gradient(observed(y))["a"] == expected


@pytest.mark.parametrize(
    ("type", "law", "y", "message"),
    [
        ("categorical(2)", "Categorical([u, 0.4])", 0, "sum to 0.9"),
        ("categorical(2)", "Categorical([-u, 1.5])", 1, "negative, but is -0.5"),
        ("categorical(2)", "Bernoulli(3 * u)", 0, "between 0 and 1"),
        ("real[2]", "Bernoulli([u, -u])", [0, 1], "between 0 and 1"),
        ("real", "Normal(0, u - 0.5)", 0.0, "deviation"),
        ("real[2]", "MultivariateNormal([0, 0], [[u, 1], [1, u]])", [0, 0], "positive definite"),
        ("count", "Poisson(-u)", 0, "rate"),
        ("real", "Exponential(u - 0.5)", 1.0, "rate"),
    ],
)
def test_a_bad_argument_is_an_error_only_where_it_is_evaluated(type, law, y, message):
    model = emitting(type, law)
    data = recnet.Structures.from_records([{"nodes": {"u": [0.5], "y": [value]}} for value in (None, y)])
    with pytest.raises(recnet.DataError, match=rf"structure 1, node 0: .*{message}.*line 4 of m\.rn"):
        model.log_likelihood(data)
    assert_array_equal(model.log_likelihood(data[0]), [0])
    with pytest.raises(recnet.DataError, match="structure 0"):
        model.predict(data)


def test_switch_normalises_its_weights_over_the_links():
    model = interpreted(
        """
        model M over trees(outdegree = 3)
        output y : categorical(2) at supersource
        param w : positive[position] = [1, 5, 3]
        param p : simplex[position, 2] = [[0.2, 0.8], [0.5, 0.5], [0.6, 0.4]]
        y ~ Switch(k in children: w[k], p[k])
        """
    )
    data = structure([[1, None, 2], [], []], graph={"y": 0})
    assert_allclose(model.log_likelihood(data), [np.log(0.2 / 4 + 0.6 * 3 / 4)])
    with pytest.raises(recnet.DataError, match=r"range of `Switch` is empty.*line 5"):
        model.log_likelihood(structure([[]], graph={"y": 0}))


def test_the_objective_has_priors_with_their_constants_and_penalties_at_every_node():
    model = interpreted(
        """
        model M over sequences
        output y : real
        param m : real[2] = [0.3, -1]
        param s : positive = 2
        param T : simplex[2, 3] = [[0.2, 0.3, 0.5], [0.4, 0, 0.6]]
        y ~ Normal(m[0], s)
        m ~ Normal(1, s)
        s ~ Exponential(3)
        T ~ Dirichlet([1.5, 2, 3])
        penalty T[0, 0]
        """
    )
    data = structure([[], [0], [1]], y=[1.0, None, 2.0])
    likelihood = stats.norm(0.3, 2).logpdf([1, 2]).sum()
    prior = stats.norm(1, 2).logpdf([0.3, -1]).sum() + stats.expon(scale=1 / 3).logpdf(2)
    prior += stats.dirichlet([1.5, 2, 3]).logpdf([0.2, 0.3, 0.5]) + stats.dirichlet([1.5, 3]).logpdf(
        [0.4, 0.6]
    )
    assert_allclose(model.log_likelihood(data), [likelihood])
    assert_allclose(model.objective(data), likelihood + prior - 3 * 0.2)
    assert_allclose(
        model.gradient(data, objective=True)["T"], [[0.5 / 0.2 - 3, 1 / 0.3, 4], [1.25, 0, 2 / 0.6]]
    )
    assert_array_equal(model.gradient(data)["T"], np.zeros((2, 3)))
