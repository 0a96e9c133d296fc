"""Which models with Gaussian states the checker accepts, and what it makes of them."""

import pytest

from recnet_dsl import expand, parse
from tests.dsl.helpers import codes, model, show

VECTOR = """input u : real[2] | input c : categorical(2) | state x : real[2] | output y : real[2]
param A : real[2, 2] | param w : real[2] | fn twice(a) = 2 * a
x ~ Normal(q x, 1) | state z : real[2] | y ~ Normal(z, 1) | z ~ Normal({}, 1)"""
AFFINE = [
    "-x + q x - u",
    "tanh(u) * x / exp(w)",
    "A @ x + x @ A + (w @ x) + (x @ w)",
    "[x[1], x[c]]",
    "concat(x[:1], q^2 x[1:])",
    "twice(x)",
    "if u[0] > 0 or q x == nil then x else 0",
    "sum(k in children: q[k]^-1 x) + mean(k in positions: q[k]^-1 x)",
    "attend(k in children: u @ q[k]^-1 u, q[k]^-1 x)",
    "sum(x) + mean(x) + cumsum(x)",
    "sum(transpose(A * x), axis = 0)",
    "diag(diag(x) @ A) + reshape(outer(w, x), 4)[1:3]",
    "solve(A, x)",
    "x * mean(v in nodes: u[v])",
]
BENT = [
    "x * x",
    "x @ q x",
    "w / x",
    "x ** 1",
    "x % 2",
    "abs(x)",
    "max(x, 0)",
    "max(x)",
    "softmax(x)",
    "layer_norm(x)",
    "logsumexp(x)",
    "stop_gradient(x)",
    "dropout(x, 0.5)",
    "w[argmax(x)]",
    "sqdist(A, x)",
    "solve(diag(x), w)",
    "diag(outer(x, x))",
    "diag(diag(x) @ diag(x))",
    "expm(diag(x)) @ w",
    "if x[0] > 0 then u else w",
    "log_density(Normal(0, 1), x)",
    "max(k in children: q[k]^-1 x)",
    "prod(k in children: q[k]^-1 x)",
    "attend(k in children: w @ q[k]^-1 x, u)",
]


@pytest.mark.parametrize("mean", AFFINE)
def test_an_affine_mean_is_accepted(mean):
    assert codes(VECTOR.format(mean)) == []


@pytest.mark.parametrize("mean", BENT)
def test_any_other_mean_is_refused_once(mean):
    assert codes(VECTOR.format(mean)) == ["RN109"]


def test_the_local_level_is_a_causal_statistical_model_with_no_closed_step():
    network = model(
        "state level : real | output volume : real | param drift, noise : positive\n"
        "level ~ if leaf then Normal(0, sqrt(1e7)) else Normal(q^-1 level, drift)\n"
        "volume ~ Normal(level, noise)",
        "sequences",
    )
    level, signature = network.variables["level"], network.signature
    assert level.gaussian and level.hidden and not network.variables["volume"].gaussian
    assert signature.causal and not signature.layered and not signature.conditional
    assert network.classification.family == "probabilistic"
    assert [parameter.step for parameter in signature.parameters] == [None, None]


def test_a_wide_gaussian_state_is_no_layer():
    text = (
        "state x : real[20] | output y : real | param A : real[20, 20] | x ~ Normal(A @ q x, 1) | edge x -> y"
    )
    assert not model(text).signature.layered


def test_only_an_activation_makes_a_layer_beside_a_gaussian_state():
    text = "input u : real | state F : real[3, 3] | state x : real[3] | param A : real[3, 3]"
    text += " | x ~ Normal(F @ q x, 1)"
    assert not model(f"{text} | F = eye(3) + A * u").signature.layered
    assert model(f"{text} | F = tanh(A * u)").signature.layered


def test_a_computed_state_that_reads_a_gaussian_one_is_gaussian_without_noise():
    network = model(
        "state level, slope, scale : real | input u : real | output y : real\n"
        "slope ~ Normal(q^-1 slope, scale) | scale = exp(u) | level = q^-1 level + slope | edge level -> y",
        "sequences",
    )
    assert [name for name, variable in network.variables.items() if variable.gaussian] == ["level", "slope"]
    assert show(network.equations["level"].value) == "Normal(add(q^-1 level, slope), 0.0)"
    assert "y_sd" in network.parameters
    assert network.classification.family == "hybrid"
    assert parse(expand(network)).signature == network.signature


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("y ~ Normal(x, 0)", []),
        ("y ~ Normal(x, [0, 1])", []),
        ("y ~ MultivariateNormal(x, 0 * eye(2))", []),
        ("y ~ Normal(x, -1)", ["RN004"]),
        ("y ~ Normal(1, 0)", ["RN004"]),
        ("y ~ Normal(x, 1) | param w : real | w ~ Normal(0, 0)", ["RN004"]),
        ("y ~ Normal(x + log_density(Normal(0, 0), 1), 1)", ["RN004"]),
        ("y ~ MultivariateNormal(x, diag(exp(x)))", ["RN109"]),
        ("y ~ ZeroInflated(0.5, Normal(x, 1))", ["RN109"]),
        ("distribution D(a) = -sum(abs(a - x)) | y ~ D()", ["RN109"]),
        ("y = x", ["RN108"]),
        ("y ~ Normal(x, 1) | penalty sum(x)", ["RN108"]),
        ("y ~ Normal(x + u, 1) | input u : categorical(2) | u ~ Bernoulli(0.5)", ["RN110"]),
        ("y ~ Normal(x * R, 1) | state R : categorical(2) per structure | R ~ Bernoulli(0.5)", []),
    ],
)
def test_what_may_stand_beside_a_gaussian_state(statement, expected):
    start = (
        "state x : real[2] | output y : real[2] | x ~ if supersource then Normal(0, 1) else Normal(q x, 0)"
    )
    assert codes(f"{start} | {statement}") == expected
