"""Whole models on the interpreter: attention, declared distributions, priors and absent entries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import recnet
from tests.reference.helpers import interpreted, structure


def on_nodes(text, **params):
    return interpreted("model M over nodes\n" + text.replace("; ", "\n"), **params)


def node(**values):
    return structure([[]], **{name: [value] for name, value in values.items()})


def slope(model, data, name, index=(), step=1e-6):
    """The derivative of the objective by a difference on one side, so that it serves at a boundary."""
    before, moved = model.objective(data), model.params[name].copy()
    moved[index] += step
    model.params[name] = moved
    return (model.objective(data) - before) / step


def test_attention_takes_the_links_of_its_range():
    model = interpreted(
        """
        model M over trees(outdegree = 3)
        input u : real
        state linked, placed : real
        linked = attend(k in children: q[k]^-1 u, 2 * q[k]^-1 u)
        placed = attend(k in positions: q[k]^-1 u, k)
        """
    )
    states = model.states(structure([[1, None, 2], [], []], u=[0.0, 1.0, 3.0]))
    assert_allclose(states["linked"], [special.softmax([1, 3]) @ [2, 6], 0, 0])
    assert_allclose(states["placed"], [special.softmax([1, 0, 3]) @ [1, 2, 3], 2, 2])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("solve([[1, 2], [2, 4 + u]], [1, 1])", "singular"),
        ("stationary([[1 - u, u], [0, 1]])", "no single stationary law"),
        ("stationary([[0.5, 0.25 + u / 2], [0, 1]])", "must be 1, but is 0.75"),
        ("gamma_rates(u, 2)", "must be positive"),
    ],
)
def test_an_error_names_the_structure_the_node_and_the_line(expression, message):
    model = interpreted(f"model M over sequences\ninput u : real\nstate h : real[2]\nh = {expression}")
    data = recnet.Structures.from_records([{"nodes": {"u": u}} for u in ([0.5], [0.5, 0.0])])
    with pytest.raises(recnet.DataError, match=rf"structure 1, node 1: .*{message}.*line 4 of m\.rn"):
        model.states(data)


COVARIANCE = np.array([[2, 0.5, 0.3], [0.5, 1, 0.2], [0.3, 0.2, 3]])
GUMBEL = "distribution Gumbel(y | loc) = loc - y - exp(loc - y)"


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("Normal(m, 2)", stats.norm([1, 3], 2).logpdf([4, 0]).sum()),
        ("Gumbel(m)", stats.gumbel_r([1, 3]).logpdf([4, 0]).sum()),
        ("ZeroInflated(0.25, Gumbel(m))", np.log(0.75 * 0.25) + stats.gumbel_r(1).logpdf(4)),
        ("ZeroInflated(0.25, Poisson(m))", np.log(0.75 * stats.poisson(1).pmf(4) * (0.25 + 0.75 / np.e**3))),
        (
            f"MultivariateNormal(m, {COVARIANCE.tolist()})",
            stats.multivariate_normal([1, 3], COVARIANCE[::2, ::2]).logpdf([4, 0]),
        ),
    ],
)
def test_absent_entries_are_summed_out(law, expected):
    model = on_nodes(f"output y : real[3]; param m : real[3] = [1, 2, 3]; {GUMBEL}; y ~ {law}")
    data = node(y=[4, None, 0])
    assert_allclose(model.log_likelihood(data), [expected], rtol=1e-13)
    gradient = model.gradient(data)["m"]
    assert gradient[1] == 0
    assert_allclose(gradient, [slope(model, data, "m", entry) for entry in range(3)], rtol=1e-4)


def test_one_density_for_a_whole_vector_needs_all_its_entries():
    model = on_nodes("output y : real[2]; distribution Ball(y | r) = -r * sum(y ** 2); y ~ Ball(2)")
    assert model.log_likelihood(node(y=[1, 2])) == -10
    with pytest.raises(recnet.DataError, match=r"structure 0, node 0: .*absent.*line 4"):
        model.log_likelihood(node(y=[1, None]))


def test_expected_counts_leave_out_absent_entries():
    model = on_nodes("output y : real[3]; param m : real[3]; param s : positive = 2; y ~ Normal(m, s)")
    state = model._state
    counts = state.engine.backend.statistics(state.arrays, state.bind(node(y=[1, None, 2]))).exposure
    assert_array_equal(counts["m"], [0.25, 0, 0.25])
    assert counts["s"] == 2


def test_a_declared_density_sums_over_one_of_these():
    model = on_nodes("output c : categorical(3); param w : real[3]; distribution D(c | w) = w[c]; c ~ D(w)")
    model.params["w"], data = [0.5, 1, -2], node(c=[0, 2])
    assert_allclose(model.log_likelihood(data), [np.logaddexp(0.5, -2)])
    assert_allclose(model.gradient(data)["w"], special.softmax([0.5, -np.inf, -2]))


def test_a_declared_distribution_of_a_count_adds_its_own_zeros():
    model = on_nodes(
        "output n : count; distribution D(n | r) = log(1 - r) + n * log(r); n ~ ZeroInflated(0.2, D(0.25))"
    )
    assert_allclose(model.log_likelihood(node(n=0)), [np.log(0.2 + 0.8 * 0.75)])


MIXTURE = "state X : categorical(2); X ~ Categorical([0.3, 0.7]); "


def test_a_declared_density_may_read_a_hidden_variable():
    model = on_nodes(f"{MIXTURE}output y : real; param m : real[X]; {GUMBEL}; y ~ Gumbel(m[X])", m=[0, 2])
    joint, data, state = [0.3, 0.7] * stats.gumbel_r([0, 2]).pdf(1.5), node(y=1.5), model._state
    assert_allclose(model.log_likelihood(data), [np.log(joint.sum())])
    assert_allclose(model.posteriors(data)["X"], [joint / joint.sum()])
    assert_array_equal(state.engine.backend.outputs(state.arrays, state.bind(data))["y"], [0])


@pytest.mark.parametrize(
    "law", ["Binomial(2 + 3 * X, 0.4)", "if X then Binomial(5, 0.4) else Binomial(2, 0.4)"]
)
def test_too_many_successes_rule_out_a_hidden_value(law):
    model = on_nodes(f"{MIXTURE}output n : count; n ~ {law}")
    assert_allclose(model.log_likelihood(node(n=3)), [np.log(0.7 * stats.binom(5, 0.4).pmf(3))])


@pytest.mark.parametrize("law", ["Binomial(t, 0.4 + X / 2)", "ZeroInflated(0.1, Binomial(t, 0.4))"])
def test_too_many_successes_are_otherwise_an_error(law):
    model = on_nodes(f"{MIXTURE}input t : count; output n : count; n ~ {law}")
    with pytest.raises(
        recnet.DataError, match=r"node 0: .*exceed the trials of `Binomial`, but is 3.*line 6"
    ):
        model.log_likelihood(node(t=2, n=3))


@pytest.mark.parametrize(
    ("law", "y"),
    [
        ("Gamma(2, 1)", 0),
        ("Beta(2, 2)", 1),
        ("Poisson(2)", 0.5),
        ("Bernoulli(0.5)", 2),
        ("ZeroInflated(0.2, Weibull(2, 1))", -1),
    ],
)
def test_a_value_outside_the_support_of_its_branch_is_an_error_unless_the_choice_is_hidden(law, y):
    text, data = (
        f"{MIXTURE}input u : count; output y : real; y ~ if $ then Normal(0, 1) else {law}",
        node(u=0, y=y),
    )
    assert_allclose(on_nodes(text.replace("$", "X")).log_likelihood(data), np.log(0.7 * stats.norm.pdf(y)))
    with pytest.raises(recnet.DataError, match=rf"node 0: .*support of .*, but is {y} .*line 6"):
        on_nodes(text.replace("$", "u")).log_likelihood(data)


@pytest.mark.parametrize(
    ("law", "n"),
    [
        ("Binomial(3, p[X])", 1),
        ("Binomial(3, 1 - p[X])", 2),
        ("NegativeBinomial(p[X], 2)", 1),
        ("ZeroInflated(1 - p[X], Poisson(2))", 2),
        ("ZeroInflated(0.3, Poisson(p[X]))", 1),
    ],
)
def test_an_argument_that_makes_a_hidden_value_impossible_has_a_gradient(law, n):
    model, data = on_nodes(f"{MIXTURE}output n : count; param p : real[X]; n ~ {law}", p=[0, 0.5]), node(n=n)
    assert model.gradient(data)["p"][0] == pytest.approx(slope(model, data, "p", 0), rel=1e-4)


def test_log_density_is_an_expression():
    model = on_nodes(
        "input u : real[2]; input c : categorical(2); state whole, chosen : real; state each : real[2]; "
        "whole = log_density(Gamma(2, 3), u); each = log_density(Laplace(u, 2), 1); "
        "chosen = log_density(Categorical([0.2, 0.8]), c)"
    )
    states = model.states(node(u=[0.5, 2], c=1))
    assert_allclose(states["whole"], [stats.gamma(2, scale=1 / 3).logpdf([0.5, 2]).sum()])
    assert_allclose(states["each"], [stats.laplace([0.5, 2], 2).logpdf(1)])
    assert_allclose(states["chosen"], [np.log(0.8)])


def test_a_prior_covers_the_free_entries_and_is_not_renormalised():
    model = on_nodes(
        "output y : real; y ~ Normal(0, 1); param Q : generator[2, 2] = [[0, 0.5], [0, 0]]; Q ~ Gamma(2, 3); "
        f"param s : positive = 2; s ~ Cauchy(0, 5); param w : real[2] = [1, -1]; {GUMBEL}; w ~ Gumbel(s)"
    )
    expected = stats.gamma(2, scale=1 / 3).logpdf(0.5) + stats.cauchy(0, 5).logpdf(2)
    assert_allclose(model.objective(node(y=None)), expected + stats.gumbel_r(2).logpdf([1, -1]).sum())
    assert_allclose(model.gradient(node(y=None), objective=True)["Q"], [[0, -1], [0, 0]])


def test_outputs_of_a_hidden_state_are_drawn_from_their_mixture():
    model = on_nodes(f"{MIXTURE}output y : real; y ~ if X then Gamma(2, 3) else Weibull(1.5, 4)")
    state, data = model._state, recnet.Structures.concat([node(y=None)] * 1500)
    drawn = state.engine.backend.sample(state.arrays, state.bind(data), 0)["y"]
    gamma, weibull = stats.gamma(2, scale=1 / 3), stats.weibull_min(1.5, scale=4)
    assert stats.kstest(drawn, lambda x: 0.7 * gamma.cdf(x) + 0.3 * weibull.cdf(x)).pvalue > 1e-3
    assert_allclose(model.predict(data[0])["y"], [0.7 * gamma.mean() + 0.3 * weibull.mean()])
