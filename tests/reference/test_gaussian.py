"""Gaussian states on the interpreter, against Kalman's recursions, known covariances and differences."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet.verify.differences import direction, slope_error
from tests.reference.helpers import interpreted, structure
from tests.support import Bound, random_structures, randomise

LEVEL = """
    model Level over sequences
    state level : real
    output y : real
    param drift, noise : positive
    level ~ if leaf then Normal(0, 1e12) else Normal(q^-1 level, drift)
    y ~ Normal(level, noise)
"""
RICH = """
    model Rich over dags(outdegree = 3)
    input u : real[2]
    state h : real[2]
    state x : real[2] from seen
    state s : real
    state lag : real
    output y : real[3]
    output z : real at supersource
    output n : count
    param A, U : real[2, 2]
    param C : real[3, 2]
    param Q : covariance[2, 2]
    param R : covariance[3, 3]
    param sd, rate : positive
    frontier x = learned
    frontier s = 0.5
    h = tanh(U @ u + q1^-1 h)
    x ~ MultivariateNormal(mean(k in children: A @ (q[k]^-1 x) * h) + q2^-1 q1^-1 x / 2 + h, Q)
    s ~ Normal(sum(k in parents: q[k] s * u[0]) / 2 + x[1], sd * exp(h[0]))
    lag = q1^-1 s - x[0]
    y ~ MultivariateNormal(C @ x + lag, R)
    z ~ Normal(s + sum(x), sd)
    n ~ Poisson(rate * exp(h[1]))
"""


def series(values):
    return recnet.Structures.from_sequences([values], "y")


def kalman(values, drift, noise):
    """The log-likelihood, and the filtered and the smoothed moments, in exact arithmetic."""
    q, r, total = Fraction(drift) ** 2, Fraction(noise) ** 2, 0.0
    mean, variance, filtered = Fraction(0), 10**24 - q, []
    for value in values:
        variance += q
        if value is not None:
            error, spread = Fraction(value) - mean, variance + r
            total -= (math.log(2 * math.pi * spread) + error**2 / spread) / 2
            mean, variance = mean + variance / spread * error, variance * r / spread
        filtered.append((mean, variance))
    smoothed = filtered[-1:]
    for mean, variance in filtered[-2::-1]:
        gain, (after, spread) = variance / (variance + q), smoothed[0]
        smoothed.insert(0, (mean + gain * (after - mean), variance + gain**2 * (spread - variance - q)))
    return total, np.array(filtered, float).T, np.array(smoothed, float).T


@pytest.mark.parametrize(("drift", "noise"), [(0.7, 1.3), (1e-6, 1e-6), (1.0, 1e-6), (1e-6, 1.0)])
def test_a_chain_follows_kalmans_recursions_under_a_vague_prior(drift, noise):
    values = (5 + np.random.default_rng(0).normal(0, max(drift, noise), 12)).tolist()
    values[0] = values[6] = values[-1] = None
    bound = Bound(interpreted(LEVEL, drift=drift, noise=noise), series(values))
    total, filtered, smoothed = kalman(values, drift, noise)
    assert bound.log_likelihood() == pytest.approx([total], rel=1e-8)
    for found, (means, variances) in (bound.filter(), filtered), (bound.posteriors(), smoothed):
        assert found["level"] == pytest.approx(means, rel=1e-12)
        assert found["level.variance"] == pytest.approx(variances, rel=1e-8, abs=0)
    assert bound.decode()["level"] == pytest.approx(smoothed[0], rel=1e-12)
    assert bound.outputs()["y"] == pytest.approx(smoothed[0], rel=1e-12)
    assert bound.backend.methods(bound.data)[0].name == "dense normal"


def test_two_vague_states_leave_the_least_squares_line():
    model = interpreted("""
        model Line over sequences
        state level, slope : real
        output y : real
        level ~ if leaf then Normal(0, 1e12) else Normal(q^-1 level + q^-1 slope, 0)
        slope ~ if leaf then Normal(0, 1e12) else Normal(q^-1 slope, 0)
        y ~ Normal(level, 0.01)
    """)
    bound = Bound(model, series([None, 1.0, 1.52, None, 2.49, 3.01]))
    (slope, first), covariance = np.polyfit([1, 2, 4, 5], [1.0, 1.52, 2.49, 3.01], 1, cov="unscaled")
    assert bound.posteriors()["level"] == pytest.approx(first + slope * np.arange(6), rel=1e-10)
    assert bound.posteriors()["slope.variance"] == pytest.approx([1e-4 * covariance[0, 0]] * 6, rel=1e-8)


BROWNIAN = """
    model Brownian over trees
    input t : real
    state x : real from trait
    param root : real = 2
    x ~ if supersource then Normal(root, 0) else Normal(q x, sqrt(t))
"""


def test_exact_tips_have_the_covariance_of_their_shared_branches():
    tree = structure([[1, 2], [], [3, 4], [], []], t=[0, 3, 1, 2, 0], trait=[None, 1.0, None, 4.0, 2.5])
    bound = Bound(interpreted(BROWNIAN), tree)
    expected = stats.multivariate_normal([2] * 3, [[3, 0, 0], [0, 3, 1], [0, 1, 1]]).logpdf([1, 4, 2.5])
    assert bound.log_likelihood() == pytest.approx([expected])
    assert bound.posteriors()["x"] == pytest.approx([2, 1, 2.5, 4, 2.5])
    assert bound.posteriors()["x.variance"] == pytest.approx(np.zeros(5))


def test_a_value_that_the_others_fix_has_no_density():
    tree = structure([[1], [2, 3], [], []], t=[0, 1, 0, 0], trait=[None, None, 1.0, 1.0])
    with pytest.raises(recnet.DataError, match=r"node [23].*`x` has no density"):
        interpreted(BROWNIAN).log_likelihood(tree)


def test_nor_has_one_that_they_fix_up_to_rounding():
    model = interpreted("""
        model Twice over nodes
        state x : real[2]
        output y : real[2]
        x ~ Normal(0, [1, 1])
        y ~ Normal([[0.1, 0.7], [0.3, 2.1]] @ x, 0)
    """)
    with pytest.raises(recnet.DataError, match="`y` has no density"):
        model.log_likelihood(structure([[]], y=[[1, 3]]))


PLANE = """
    model Plane over nodes
    input S : real[4]
    state x : real[2] from seen
    output y : real[2]
    x ~ MultivariateNormal([1, -1], reshape(S, 2, 2))
    y ~ MultivariateNormal(x, [[1, 0.5], [0.5, 1]])
"""


def test_absent_entries_are_conditioned_on_the_present_ones():
    bound = Bound(interpreted(PLANE), structure([[]], S=[[4, 2, 2, 1]], seen=[[3, None]], y=[[None, 2]]))
    # The covariance has rank 1, so the first entry fixes the second.
    assert bound.posteriors()["x"] == pytest.approx(np.array([[3, 0]]))
    assert bound.posteriors()["x.variance"] == pytest.approx(np.zeros((1, 2, 2)))
    assert bound.log_likelihood() == pytest.approx([stats.norm(1, 2).logpdf(3) + stats.norm.logpdf(2)])
    assert bound.outputs()["y"] == pytest.approx(np.array([[3 + 0.5 * 2, 0]]))


def test_an_indefinite_covariance_is_refused():
    with pytest.raises(recnet.DataError, match=r"not positive semidefinite \(line 5"):
        interpreted(PLANE).log_likelihood(structure([[]], S=[[1, 2, 2, 1]], y=[[0, 0]]))


def test_the_gradient_agrees_with_differences():
    model, rng = randomise(interpreted(RICH), 0), np.random.default_rng(0)
    data = random_structures(model.network.signature, 3, 0, 5, absent_entries=0.3, empty=True)
    for name, gradient in model.gradient(data).items():
        along = direction(model.network.parameters[name], model.params[name], rng)
        assert slope_error(model, data, name, along, gradient) < 1e-6, name


def test_draws_have_the_moments_of_the_prior():
    model = interpreted(BROWNIAN)
    tree = structure([[1], [2, 3], [], []], t=[0, 4, 0, 1])
    draws = Bound(model, recnet.Structures.concat([tree] * 400)).sample(0)["x"].reshape(400, 4)
    assert (draws[:, 0] == 2).all()
    assert (draws[:, 1] == draws[:, 2]).all()
    assert stats.kstest((draws[:, 1] - 2) / 2, "norm").pvalue > 0.01
    assert stats.kstest(draws[:, 3] - draws[:, 1], "norm").pvalue > 0.01
