"""The default fit of models that use array functions, declared distributions and absent entries."""

import warnings

import numpy as np
import pytest
from scipy import optimize, special, stats

import recnet
import recnet_dsl
from recnet_dsl.analysis.layers import cuts_gradient

pytestmark = pytest.mark.filterwarnings("error")

CHAIN = "state S : categorical(2); param move : simplex[S?, S]; S ~ Categorical(move[q^-1 S]); "
LINE = "input x : real; output y : real; param a, b : real; "
VECTORS = "input x : real[3]; output y : real; param W : real[3, 3]; "
PINBALL = "distribution Pinball(y | m) = -max(0.8 * (y - m), -0.2 * (y - m)); "


def text_of(lines):
    return "model Open over sequences\n" + "\n".join(map(str.strip, lines.split(";"))) + "\n"


def compiled(lines, **options):
    return recnet.compile_source(text_of(lines), threads=1, **options)


def series(**columns):
    return recnet.Structures.from_sequences([columns])


def converged(lines, **columns):
    model, data = compiled(lines), series(**columns)
    assert model.fit(data).stop_reason == "converged"
    return model.params, model.objective(data)


def quantile_loss(columns, y, level):
    """The least pinball loss of a regression, by linear programming."""
    rows, width = columns.shape
    costs = np.r_[np.zeros(width), np.full(rows, level), np.full(rows, 1 - level)]
    bounds = [(None, None)] * width + [(0, None)] * (2 * rows)
    return optimize.linprog(
        costs, A_eq=np.c_[columns, np.eye(rows), -np.eye(rows)], b_eq=y, bounds=bounds
    ).fun


@pytest.mark.parametrize(
    ("lines", "layered"),
    [
        *(
            (VECTORS + f"y ~ Normal(sum({f}(W @ x)), 1)", True)
            for f in ("gelu", "silu", "leaky_relu", "layer_norm")
        ),
        (LINE + "state h : real; h = attend(k in children: a * q[k]^-1 x, b); y ~ Normal(h, 1)", True),
        (VECTORS + "y ~ Normal(mean(cumsum(x @ W)), 1)", False),
        (VECTORS + "y ~ Beta(sigmoid(W @ x)[0], softplus(W @ x)[1])", False),
        (VECTORS + "state P : real[3, 3]; P = expm(W * x[0]); y ~ Normal(P[0, 1], 1)", False),
    ],
)
def test_what_makes_a_network(lines, layered):
    assert recnet_dsl.parse(text_of(lines)).signature.layered == layered


def test_arguments_that_share_a_layer_get_units_of_their_own():
    lines = VECTORS + "param u, v : real[3]; param a, b : real; let h = tanh(W @ x); "
    x, y = np.random.default_rng(0).normal(size=(50, 3)), np.random.default_rng(1).laplace(size=50) + 20
    gains = []
    for unit in 1e-6, 1e6:
        model = compiled(
            lines + "y ~ Laplace(u @ h + a, exp(v @ h + b))", backend="reference", dtype="float64"
        )
        model.prepare(data := series(x=x, y=y * unit))
        gains.append(model.objective(data) - stats.laplace.logpdf(y * unit, 20 * unit, unit).sum())
    assert gains[0] == pytest.approx(gains[1], abs=1e-3)
    assert gains[0] > -10  # The layer's weights are still random.


def test_a_cut_gradient_is_followed_without_a_line_search():
    assert not cuts_gradient(recnet_dsl.parse(text_of(VECTORS + "y ~ Normal(W[argmax(x), 0], 1)")))
    assert cuts_gradient(recnet_dsl.parse(text_of(VECTORS + "y ~ Normal(x[argmax(W @ x)], 1)")))
    # The gradient vanishes where 2 * a * x fits y, but each step changes the objective twice as much.
    model = compiled(LINE + "y ~ Normal(b + a * x + stop_gradient(a * x), 1)")
    x = np.linspace(-1, 1, 20)
    history = model.fit(recnet.Structures.from_sequences([{"x": x, "y": 3 * x}] * 200))
    assert len(history.restarts) == 1
    assert len(history.objective) > 10
    assert model.params["a"] == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize(
    "use",
    [
        "y ~ ZeroInflated(0.1, Normal(a, s))",
        "distribution Tempered(y | m, s) = log_density(Normal(m, s), y) / 2; y ~ Tempered(a, s)",
        "y ~ Normal(a, s); penalty -log_density(Normal(a, s), x)",
    ],
)
def test_a_distribution_inside_another_expression_has_no_closed_step(use):
    parameters = recnet_dsl.parse(text_of(LINE + "param s : positive; " + use)).parameters
    assert (parameters["a"].step, parameters["s"].step) == (None, None)


def test_beta_and_gamma_priors_keep_steps_closed():
    lines = "output y : real; output n : count; param p : probability; param r : positive; "
    model = compiled(
        lines + "p ~ Beta(3, 2); r ~ Gamma(4, 5); y ~ Bernoulli(p); n ~ Poisson(r)", backend="reference"
    )
    model.params.update({"p": 0.9, "r": 30})
    model.fit(series(y=[1.0, 0, 0, 0], n=[2, 0, 5, 1]), method="em", epochs=1)
    assert (model.params["p"], model.params["r"]) == pytest.approx((3 / 7, 11 / 9), rel=1e-12)


@pytest.mark.parametrize(
    "mean",
    ["x @ W + b", "transpose(W) @ x + b", "sum(transpose(W) * x, axis = 1) + b", "reshape(b, 2) + x @ W"],
)
def test_array_functions_pass_units_on(mean):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 3))
    y = x @ random.normal(size=(3, 2)) + random.normal(size=(40, 2))
    lines = (
        "input x : real[3]; output y : real[2]; param W : real[3, 2]; param b : real[2]; param s : positive; "
    )
    starts = []
    for unit in 1, 1e6:
        model = compiled(lines + f"y ~ Normal({mean}, s)", backend="reference")
        model.prepare(series(x=x / unit, y=y * unit))
        starts.append(np.r_[model.params["W"].ravel() / unit**2, model.params["b"] / unit])
    assert starts[1] == pytest.approx(starts[0], rel=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    "loss",
    [
        PINBALL + "y ~ Pinball(a + b * x)",
        pytest.param(PINBALL.replace("y - m", "y - a - m") + "y ~ Pinball(b * x)", marks=pytest.mark.full),
    ],
)
def test_a_loss_with_kinks_is_minimised_in_any_unit(loss, unit):
    random = np.random.default_rng(1)
    x = random.normal(size=200)
    y = 2 + x + random.standard_t(3, 200)
    _, objective = converged(LINE + loss, x=x + 30, y=y * unit)
    assert -objective / unit == pytest.approx(quantile_loss(np.c_[x, np.ones(200)], y, 0.8), abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(4))
def test_a_laplace_regression_is_that_of_least_deviations(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(300, 12))
    y = x @ random.normal(size=12) + random.laplace(size=300)
    lines = (
        "input x : real[12]; output y : real; param w : real[12]; param s : positive; y ~ Laplace(w @ x, s)"
    )
    scale = 2 * quantile_loss(x, y, 0.5) / 300
    assert converged(lines, x=x, y=y)[1] == pytest.approx(-300 * (1 + np.log(2 * scale)), abs=1e-4)


@pytest.mark.full
def test_a_laplace_prior_gives_the_lasso():
    x, y = np.eye(6), np.array([5, -4, 0.5, -1, 2.5, 0])
    lines = "input x : real[6]; output y : real; param w : real[6]; w ~ Laplace(0, 0.5); y ~ Normal(w @ x, 1)"
    assert converged(lines, x=x, y=y)[0]["w"] == pytest.approx([3, -2, 0, 0, 0.5, 0], abs=1e-3)


@pytest.mark.full
@pytest.mark.parametrize(
    "law",
    [
        "param m : real[S, 3]; param C : covariance[S, 3, 3]; y ~ MultivariateNormal(m[S], C[S])",
        "param m : real[S, 3]; param s : positive[S, 3]; y ~ Normal(m[S], s[S])",
        "param m : real[S, 3]; param s : positive[S, 3]; param n : positive; y ~ StudentT(n, m[S], s[S])",
    ],
)
def test_absent_entries_leave_em_at_a_maximum(law):
    random, units = np.random.default_rng(2), np.array([1e-6, 1, 1e6])
    path = np.repeat(np.arange(20) % 2, 20)
    y = (4 * path[:, None] + random.standard_t(6, (400, 3)) + random.normal(size=(400, 1)) / 2) * units
    y[random.random(y.shape) < 0.3] = np.nan
    params, objective = converged(CHAIN + "output y : real[3]; " + law, y=y)
    assert np.sort(params["m"] / units, axis=0) == pytest.approx(np.outer([0, 4], np.ones(3)), abs=0.3)
    plain = compiled(CHAIN + "output y : real[3]; " + law)
    assert plain.fit(series(y=y), method="em").stop_reason == "converged"
    assert plain.objective(series(y=y)) == pytest.approx(objective, abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize(
    "law",
    [
        "Gamma(u[S], v[S])",
        "Gamma(u[S]**2 / v[S]**2, u[S] / v[S]**2)",
        "Weibull(u[S], v[S])",
        "Cauchy(u[S], v[S])",
    ],
)
def test_a_state_on_one_value_is_held_at_a_floor(law):
    y = np.r_[np.random.default_rng(3).gamma(3, size=60), np.full(60, 2.5)] * 1e-5
    model = compiled(CHAIN + f"output y : real; param u, v : positive[S]; y ~ {law}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*has collapsed", recnet.FitWarning)
        starts = model.fit(series(y=y)).restarts
    assert max(starts, key=lambda start: start["objective"])["stop_reason"] == "degenerate"


@pytest.mark.full
def test_extreme_shapes_are_found():
    random, lines = (
        np.random.default_rng(4),
        "output y : real; param u : {}; param v : positive; y ~ {}(u, v)",
    )
    angles = random.vonmises(3.14, 1e5, 500)
    params, _ = converged(lines.format("real", "VonMises"), y=angles)
    assert (params["v"], params["u"]) == pytest.approx(stats.vonmises.fit(angles, fscale=1)[:2], rel=1e-4)
    for shape in 0.02, 1e5:
        y = random.gamma(shape, 1e3, 500)
        wanted, _, scale = stats.gamma.fit(y, floc=0)
        params, _ = converged(lines.format("positive", "Gamma"), y=y)
        assert (params["u"], params["v"]) == pytest.approx((wanted, 1 / scale), rel=1e-4)


@pytest.mark.full
def test_a_maximum_at_infinity_or_zero_is_reached_without_a_warning():
    random = np.random.default_rng(5)
    y, n = random.uniform(size=300), random.binomial(20, 0.5, 300)
    lines = "output y : real; param m : real; param s, df : positive; y ~ StudentT(df, m, s)"
    assert converged(lines, y=y)[1] == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std()).sum(), abs=1e-4)
    lines = "output n : count; param m, r : positive; param p : probability; "
    lines += "n ~ ZeroInflated(p, NegativeBinomial(m, r))"
    assert converged(lines, n=n)[1] == pytest.approx(stats.poisson.logpmf(n, n.mean()).sum(), abs=1e-4)


@pytest.mark.full
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_declared_mixture_finds_its_components(unit):
    random, means, deviations = np.random.default_rng(6), np.array([100, 106, 115]), np.array([1, 2, 0.5])
    y = random.normal(means, deviations, (200, 3)).ravel() * unit
    lines = "output y : real; param w : simplex[3]; param m : ordered[3]; param s : positive[3]; "
    lines += "distribution Mix(y) = logsumexp(log(w) + log_density(Normal(m, s), y)); y ~ Mix()"
    truth = special.logsumexp(stats.norm.logpdf(y[:, None], means * unit, deviations * unit), axis=1, b=1 / 3)
    assert 0 < converged(lines, y=y)[1] - truth.sum() < 15


@pytest.mark.full
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_censored_lifetimes(unit):
    random = np.random.default_rng(7)
    times, ends = random.weibull(1.7, 300), random.uniform(0, 2, 300)
    lines = "input died : real; output y : real; param k, s : positive; "
    lines += (
        "distribution Life(t) = if died == 1 then log_density(Weibull(k, s), t) else -(t / s)**k; y ~ Life()"
    )
    params, _ = converged(lines, died=(times < ends) * 1.0, y=np.minimum(times, ends) * unit)
    shape, _, scale = stats.weibull_min.fit(
        stats.CensoredData(times[times < ends], right=ends[times >= ends]), floc=0
    )
    assert (params["k"], params["s"] / unit) == pytest.approx((shape, scale), rel=1e-3)


@pytest.mark.full
def test_an_ordinal_regression_has_ordered_cuts():
    random = np.random.default_rng(8)
    x, cuts = random.normal(size=800), np.array([-1, 0.5, 2])
    y = (x + random.logistic(size=800) > cuts[:, None]).sum(axis=0)
    lines = "input x : real; output y : categorical(4); param c : ordered[3]; param b : real; "
    lines += "let below = sigmoid(c - b * x); y ~ Categorical(concat(below, [1]) - concat([0], below))"

    def loss(point):
        below = special.expit(np.r_[-np.inf, point[:3], np.inf][np.c_[y, y + 1]] - point[3] * x[:, None])
        return -np.log(np.diff(below)).sum()

    wanted = optimize.minimize(loss, np.r_[cuts, 1], method="Nelder-Mead", tol=1e-8).fun
    assert converged(lines, x=(x + 200) * 1e5, y=y)[1] == pytest.approx(-wanted, abs=1e-4)


@pytest.mark.full
def test_select_counts_the_new_kinds(tmp_path):
    random = np.random.default_rng(9)
    lines = (
        "const K = 2; input t : real; state S : categorical(K); output y : real; param Q : generator[S, S]; "
    )
    lines += "param m : ordered[S]; param p : probability; y ~ ZeroInflated(p, Normal(m[S], 1)); "
    (tmp_path / "chain.rn").write_text(
        text_of(lines + "S ~ Categorical(expm(Q * t)[if leaf then 0 else q^-1 S])")
    )
    y = (5 + 4 * np.repeat(np.arange(20) % 2, 15) + random.normal(size=300)) * (random.random(300) > 0.1)
    _, table = recnet.select(
        tmp_path / "chain.rn", series(t=random.exponential(1e4, 300), y=y), constants={"K": [2]}
    )
    assert table[0]["parameters"] == 5
