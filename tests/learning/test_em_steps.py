"""Single iterations of EM: against the textbook's formulas, and never downhill."""

import numpy as np
import pytest

import recnet
from tests.hidden.corpus import each_case, set_up
from tests.learning.mixtures import assert_rises, chain, regimes
from tests.model.cases import MODELS, interpreted, points, records, snapshot

Y, V, N = "output y : real", "output v : real[2]", "output n : count"
MU, SD = "param mu : real[X]", "param sd : positive[X]"


def observed(model, data, name):
    """The posteriors and the values, at the nodes that have one."""
    values = [value for record in data.to_records() for value in record["nodes"][name]]
    known = [value is not None for value in values]
    return model.posteriors(data)["X"][known], np.array([v for v in values if v is not None], float)


def one_step(name, *lines):
    model, data = chain(*lines), regimes()
    model.prepare(data)
    weights, values = observed(model, data, name)
    before = snapshot(model)
    model.fit(data, epochs=1)
    return model.params, before, weights, values


def averages(weights, values):
    return np.tensordot(weights / weights.sum(axis=0), values, (0, 0))


@pytest.mark.parametrize("tied", [False, True])
def test_normal(tied):
    spread = ("param sd : positive", "y ~ Normal(mu[X], sd)") if tied else (SD, "y ~ Normal(mu[X], sd[X])")
    params, _, w, y = one_step("y", Y, MU, *spread)
    squares = w * (y[:, None] - averages(w, y)) ** 2
    variance = squares.sum() / len(y) if tied else squares.sum(axis=0) / w.sum(axis=0)
    np.testing.assert_allclose(params["mu"], averages(w, y))
    np.testing.assert_allclose(params["sd"], np.sqrt(variance))


@pytest.mark.parametrize(
    ("shape", "read", "pooled"), [("[X, 2]", "[X]", ()), ("[X]", "[X]", (1,)), ("[2]", "", (0,))]
)
def test_normal_vectors(shape, read, pooled):
    law = f"v ~ Normal(mu[X], sd{read})"
    params, _, w, v = one_step("v", V, "param mu : real[X, 2]", f"param sd : positive{shape}", law)
    squares = (w[:, :, None] * (v[:, None] - averages(w, v)) ** 2).sum(axis=0)
    counts = w.sum(axis=0)[:, None] * np.ones(2)
    np.testing.assert_allclose(params["sd"] ** 2, squares.sum(axis=pooled) / counts.sum(axis=pooled))


@pytest.mark.parametrize("tied", [False, True])
def test_multivariate_normal(tied):
    spread = f"param C : covariance[{'' if tied else 'X, '}2, 2]"
    law = f"v ~ MultivariateNormal(mu[X], C{'' if tied else '[X]'})"
    params, _, w, v = one_step("v", V, "param mu : real[X, 2]", spread, law)
    gaps = v[:, None] - averages(w, v)
    squares = np.einsum("nk,nki,nkj->kij", w, gaps, gaps)
    expected = squares.sum(axis=0) / len(v) if tied else squares / w.sum(axis=0)[:, None, None]
    np.testing.assert_allclose(params["mu"], averages(w, v))
    np.testing.assert_allclose(params["C"], expected)


def test_indices_in_another_order():
    lines = ["input g : categorical(2)", Y, "param mu : real[g, X]", "param sd : positive[X, g]"]
    model, data = chain(*lines, "y ~ Normal(mu[g, X], sd[X, g])"), regimes((30,))
    model.prepare(data)
    w, y = observed(model, data, "y")
    g = data.nodes["g"][~np.isnan(data.nodes["y"])]
    model.fit(data, epochs=1)
    for value in range(2):
        own, values = w[g == value], y[g == value]
        np.testing.assert_allclose(model.params["mu"][value], averages(own, values))
        variance = averages(own, values**2) - averages(own, values) ** 2
        np.testing.assert_allclose(model.params["sd"][:, value] ** 2, variance)


@pytest.mark.parametrize(
    ("name", "type", "family", "prior", "expected"),
    [
        ("n", "count", "Poisson", "", lambda total, count: total / count),
        ("n", "count", "Poisson", "r ~ Exponential(2)", lambda total, count: total / (count + 2)),
        ("t", "real", "Exponential", "", lambda total, count: count / total),
        ("t", "real", "Exponential", "r ~ Exponential(2)", lambda total, count: count / (total + 2)),
        ("b", "categorical(2)", "Bernoulli", "", lambda total, count: total / count),
    ],
)
def test_rates(name, type, family, prior, expected):
    lines = f"output {name} : {type}", "param r : positive[X]", f"{name} ~ {family}(r[X])", prior
    params, _, w, values = one_step(name, *lines)
    np.testing.assert_allclose(params["r"], expected(values @ w, w.sum(axis=0)))


def test_a_normal_prior_on_a_mean():
    params, _, w, y = one_step("y", Y, MU, "y ~ Normal(mu[X], 2)", "mu ~ Normal(1, 0.5)")
    np.testing.assert_allclose(params["mu"], (y @ w / 4 + 4) / (w.sum(axis=0) / 4 + 4))


@pytest.mark.parametrize("alpha", [[1.5, 3], [[1.5, 3], [9, 1]]], ids=["one row", "each row"])
def test_a_table_used_twice_pools_its_counts_with_its_prior(alpha):
    lines = "output b, g : categorical(2)", "param T : simplex[X, b]", f"T ~ Dirichlet({alpha})"
    model, data = chain(*lines, "b ~ Categorical(T[X])", "g ~ Categorical(T[X])"), regimes()
    w = model.posteriors(data)["X"]
    counts = w.T @ (np.eye(2)[data.nodes["b"]] + np.eye(2)[data.nodes["g"]]) + np.array(alpha) - 1
    model.fit(data, epochs=1)
    np.testing.assert_allclose(model.params["T"], counts / counts.sum(axis=1, keepdims=True))


def test_zeros_fixed_parameters_and_idle_rows_stay():
    text = """model M over nodes
input g : categorical(3)
output c, d : categorical(3)
param T : simplex[g, c] = [[0.5, 0, 0.5], [0.2, 0.3, 0.5], [0.1, 0.2, 0.7]]
param F : simplex[d] = [0.2, 0.3, 0.5] fixed
T ~ Dirichlet([1, 1, 1])
c ~ Categorical(T[g])
d ~ Categorical(F)"""
    model = interpreted(text)
    history = model.fit(points(g=[0, 0, 0, 1, 1], c=[0, 0, 2, 1, 2], d=[0] * 5), method="em", restarts=2)
    assert (history.stop_reason, len(history.objective)) == ("converged", 2)
    np.testing.assert_allclose(
        model.params["T"], [[2 / 3, 0, 1 / 3], [0, 0.5, 0.5], [0.1, 0.2, 0.7]], atol=1e-15
    )
    assert model.params["T"][0, 1] == 0
    assert model.params["F"].tolist() == [0.2, 0.3, 0.5]


MODELS_THAT_RISE = {
    "a tied mean": [Y, "param mu : real", SD, "y ~ Normal(mu, sd[X])"],
    "one deviation for two means": [
        *(Y, "output t : real", "param mu, nu : real[X]", SD),
        *("y ~ Normal(mu[X], sd[X])", "t ~ Normal(nu[X], sd[X])"),
    ],
    "one mean for two deviations": [
        *(Y, "output t : real", MU, "param sd, se : positive[X]"),
        *("y ~ Normal(mu[X], sd[X])", "t ~ Normal(mu[X], se[X])"),
    ],
    "priors on both": [Y, MU, SD, "y ~ Normal(mu[X], sd[X])", "mu ~ Normal(0, 1)", "sd ~ Exponential(3)"],
    "a learned prior": [Y, MU, SD, "param m : real", "y ~ Normal(mu[X], sd[X])", "mu ~ Normal(m, 1)"],
    "a penalty": [Y, MU, SD, "y ~ Normal(mu[X], sd[X])", "penalty sum(mu ** 2)"],
    "two roles": [Y, N, "param r : positive[X]", "y ~ Normal(1, r[X])", "n ~ Poisson(r[X])"],
    "a regression": ["input u : real", Y, "edge X -> y", "edge u -> y"],
    "a log rate": [N, "edge X -> n"],
    "a bare probability": ["output bits : real[2]", "param p : real[X]", "bits ~ Bernoulli(p[X])"],
    "a smoothed table": [
        "output c : categorical(3)",
        "param T : simplex[X, c]",
        "c ~ Categorical(T[X] * 0.7 + 0.1)",
    ],
    "a scaled covariance": [
        *(V, "param mu : real[X, 2]", "param C : covariance[X, 2, 2]"),
        "v ~ MultivariateNormal(mu[X], 2 * C[X])",
    ],
    "a tied vector mean": [
        *(V, "param mu : real[2]", "param C : covariance[X, 2, 2]"),
        "v ~ MultivariateNormal(mu, C[X])",
    ],
}


@pytest.mark.parametrize("name", MODELS_THAT_RISE)
def test_no_iteration_lowers_the_objective(name):
    # The rarer regime of seed 0 has so few values that a line goes through them.
    model, data = chain(*MODELS_THAT_RISE[name]), regimes(seed=int(name == "a regression"))
    model.prepare(data)
    start = model.objective(data)
    history = model.fit(data, epochs=4)
    assert_rises(start, history)
    assert history.objective[-1] == pytest.approx(model.objective(data), abs=1e-9)


def free_gradient(model, data):
    """The largest derivative along which the parameters can move."""
    largest = 0
    for name, slope in model.gradient(data, objective=True).items():
        value = model.params[name]
        if model.network.parameters[name].kind == "simplex":
            slope = value * (slope - (value * slope).sum(axis=-1, keepdims=True))
        largest = max(largest, np.abs(slope).max())
    return largest


@pytest.mark.full
@pytest.mark.parametrize("name", MODELS_THAT_RISE)
def test_em_ends_where_the_gradient_vanishes(name):
    model, data = chain(*MODELS_THAT_RISE[name], backend="compiled"), regimes((150, 100))
    # Under a tied mean the states hardly differ on this data, and EM creeps.
    assert model.fit(data, epochs=10_000).stop_reason == "converged"
    assert free_gradient(model, data) < 0.01


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:.*has collapsed")
@pytest.mark.parametrize("inference", ["exact", "mean-field"])
@each_case
def test_em_rises_on_every_kind_of_hidden_model(path, inference):
    source, data = set_up(path, 30, seed=0)
    model = recnet.compile(path)
    model.prepare(data)
    model.params.update(source.params)
    possible = data[np.flatnonzero(model.log_likelihood(data, inference=inference) > -np.inf)]
    model.fit(possible, epochs=0)  # This sets the distributions of inputs, which is no step of EM.
    start = model.objective(possible, inference=inference)
    assert_rises(start, model.fit(possible, epochs=40, inference=inference))


def wide_trees(seed=0):
    random, found = np.random.default_rng(seed), []
    for width in (1, 2, 3, 3, 2, 3):
        symbols = random.choice(list("abc"), width).tolist()
        symbols.append(symbols[0] if random.random() < 0.6 else symbols[-1])
        found.append({"children": [[]] * width + [list(range(width))], "nodes": {"symbol": symbols}})
    return records(*found)


@pytest.mark.parametrize(
    "change",
    [
        ("", ""),
        ("choice : simplex", "choice : positive"),
        ("start ~ Dirichlet(1.01)", "choice ~ Dirichlet(2)"),
        ("emit  ~ Dirichlet(1.01)", ""),
    ],
)
def test_switch_weights_rise(change):
    model = interpreted((MODELS / "switching.rn").read_text().replace(*change), constants={"K": 2, "o": 4})
    assert model.network.parameters["choice"].step.role == "weight"
    model.prepare(data := wide_trees())
    assert_rises(model.objective(data), model.fit(data, epochs=6))
    assert (model.params["choice"] > 0).all()


def test_switch_weights_reach_their_optimum():
    # The root repeats its first child in 3 of 4 pairs; in triples, the first two share 1 of 2 alike.
    text = """model Copy over trees(outdegree = 3)
state X : categorical(3) from x
param w : simplex[position]
X ~ if leaf then Categorical([0.2, 0.3, 0.5]) else Switch(k in children: w[k], onehot(q[k]^-1 X))"""
    pairs = [{"children": [[], [], [0, 1]], "nodes": {"x": [0, 1, x]}} for x in (0, 0, 0, 1)]
    triples = [{"children": [[], [], [], [0, 1, 2]], "nodes": {"x": [0, 0, 2, x]}} for x in (0, 2)]
    model = recnet.compile_source(text, backend="reference")
    assert model.fit(records(*pairs, *triples)).stop_reason == "converged"
    np.testing.assert_allclose(model.params["w"], [3 / 8, 1 / 8, 1 / 2], atol=1e-4)


def one_step_on(values, *lines, backend):
    model = recnet.compile_source(
        "\n".join(["model M over sequences", "state X : categorical(2)", "param T : simplex[X?, X]", *lines])
        + "\nX ~ Categorical(T[q^-1 X])",
        backend=backend,
    )
    data = recnet.Structures.from_sequences([values])
    model.prepare(data)
    weights = model.posteriors(data)["X"]
    model.fit(data, epochs=1)
    return model.params, weights


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_binomial_and_log_normal(backend):
    rng = np.random.default_rng(0)
    state, trials = np.repeat([0, 1, 0], 12), rng.integers(1, 30, 36)
    n, y = rng.binomial(trials, 0.2 + 0.5 * state), 1e6 * rng.lognormal(state, 0.7)
    params, w = one_step_on(
        {"trials": trials, "n": n, "y": y},
        *("input trials : count", N, "param p : probability[X]", "n ~ Binomial(trials, p[X])"),
        *(Y, MU, SD, "y ~ LogNormal(mu[X], sd[X])"),
        backend=backend,
    )
    np.testing.assert_allclose(params["p"], (n @ w) / (trials @ w))
    np.testing.assert_allclose(params["mu"], averages(w, np.log(y)))
    squares = w * (np.log(y)[:, None] - params["mu"]) ** 2
    np.testing.assert_allclose(params["sd"], np.sqrt(squares.sum(axis=0) / w.sum(axis=0)))
