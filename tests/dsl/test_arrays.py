"""Broadcasting, `@` and the functions on arrays. NumPy and SciPy say what is right."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

from recnet_dsl import LimitError
from recnet_dsl.network import expressions as e
from recnet_dsl.network.elementwise import ELEMENTWISE
from recnet_dsl.types import Open
from tests.dsl.helpers import codes, edges, model, refusal, show, spelled

DECLARATIONS = """input a : real
input x : real[3]
input u : categorical(3)
input o : categorical(3) optional
input word : categorical(*)
param W : real[2, 3]
param S : real[3, 3]
param T : real[4, 3, 3]
param N : real[o?, o?]
param P : real[position, 3]
param E : real[word, 6]
"""
SHAPES = [(), (1,), (3,), (2,), (2, 3), (3, 2), (2, 1), (4, 2, 3), (1, 3, 2), (5, 3, 2), (5, 1, 2, 3)]


def checked(text, declarations=DECLARATIONS):
    return model(f"{declarations}let it = {text}\npenalty sum(it)").penalties[0].value


def named(text, declarations=DECLARATIONS):
    return next(expr for expr in e.walk(checked(text, declarations)) if isinstance(expr, e.Named)).value


def real(shape):
    return f"real{list(shape)}" if shape else "real"


@pytest.mark.parametrize(("sign", "function"), [("+", np.add), ("@", np.matmul)])
def test_shapes_fit_where_numpy_says(sign, function):
    for left, right in itertools.product(SHAPES, repeat=2):
        declarations = f"input l : {real(left)}\ninput r : {real(right)}\n"
        try:
            shape = function(np.ones(left), np.ones(right)).shape
        except ValueError:
            assert codes(f"{declarations}penalty sum(l {sign} r)") == ["RN004"]
            continue
        expr = named(f"l {sign} r", declarations)
        assert expr.type.shape == shape
        shapes = [part.type.shape for part in expr.operands()]
        if sign == "+":
            assert set(shapes) <= {(), shape}
        else:
            assert isinstance(expr, e.Contract) == (len(right) == 1)
            assert len({own[:-2] for own in shapes} - {()}) <= 1


@pytest.mark.parametrize(
    ("text", "term", "type"),
    [
        ("W * x", "mul(W, broadcast(x))", "real[2, 3]"),
        ("if leaf then x else W", "if(leaf, broadcast(x), W)", "real[2, 3]"),
        ("max(W, x, a)", "max(max(W, broadcast(x)), a)", "real[2, 3]"),
        ("x @ S", "matmul(x, S)", "real[3]"),
        ("pi * a", f"mul({math.pi}, a)", "real"),
        ("leaky_relu(x)", "leaky_relu(x, 0.01)", "real[3]"),
        ("leaky_relu(x, slope = a)", "leaky_relu(x, a)", "real[3]"),
        ("atan2(x = a, y = x)", "atan2(x, a)", "real[3]"),
        ("mean(W)", "mean(W)", "real"),
        ("mean(u)", "real(integer(u))", "real"),
        ("sum(T, axis = -2)", "sum(T, axis 1)", "real[4, 3]"),
        ("logsumexp(W, 0)", "logsumexp(W, axis 0)", "real[3]"),
        ("min(W, axis = 1)", "min(W, axis 1)", "real[2]"),
        ("min(x, 1)", "min(x, 1.0)", "real[3]"),
        ("max(x, axis = 0)", "max(x)", "real"),
        ("softmax(W, axis = -1)", "softmax(W)", "real[2, 3]"),
        ("cumsum(W, axis = 0)", "transpose(cumsum(transpose(W)))", "real[2, 3]"),
        ("argmin(x)", "argmin(x)", "integer"),
        ("S[argmax(x)]", "index(S, argmax(x))", "real[3]"),
        ("onehot(argmax(x))", "onehot(categorical(3)(argmax(x)))", "real[3]"),
        ("E[argmax(onehot(word))]", "index(E, categorical(word)(argmax(onehot(word))))", "real[6]"),
        ("transpose(E)", "transpose(E)", "real[6, word]"),
        ("reshape(T, -1, u)", "reshape(T)", "real[12, 3]"),
        ("reshape(E, word, 2, -1)", "reshape(E)", "real[word, 2, 3]"),
        ("reshape(E, -1, 3, 2)", "reshape(E)", "real[word, 3, 2]"),
        ("reshape(x, 3, -1)", "reshape(x)", "real[3, 1]"),
        ("eye(word)", "eye()", "real[word, word]"),
        ("diag(diag(S))", "diag(diag(S))", "real[3, 3]"),
        ("outer(W @ x, x)", "outer(contract(W, x), x)", "real[2, 3]"),
        ("solve(S, transpose(W))", "solve(S, transpose(W))", "real[3, 2]"),
        ("logdet(T)", "logdet(T)", "real[4]"),
        ("stationary(T)", "stationary(T)", "real[4, 3]"),
        ("expm(T)", "expm(T)", "real[4, 3, 3]"),
        ("gamma_rates(a, u)", "gamma_rates(a)", "real[3]"),
        ("attend(k in children: W @ x, W)", "attend(children, W, contract(W, x))", "real[2, 3]"),
        ("attend(k in positions: k, 1)", "attend(positions, 1.0, real(k))", "real"),
        # An axis keeps its kind.
        ("expm(N * a)[o]", "index(expm(mul(N, a)), o, last)", "real[4]"),
        ("log_softmax(diag(N))[o]", "index(log_softmax(diag(N)), o, last)", "real"),
        ("(P @ S)[2]", "index(matmul(P, S), 2, from 1)", "real[3]"),
        ("(x @ transpose(P))[2]", "index(matmul(x, transpose(P)), 2, from 1)", "real"),
        ("sum(P * x, axis = 1)[2]", "index(sum(mul(P, broadcast(x)), axis 1), 2, from 1)", "real"),
        ("reshape(P, 2, 1, 3)[2]", "index(reshape(P), 2, from 1)", "real[1, 3]"),
        ("sum(P, axis = 0)[0]", "index(sum(P, axis 0), 0)", "real"),
    ],
)
def test_what_a_call_becomes(text, term, type):
    expr = named(text)
    assert (show(expr), spelled(expr.type)) == (term, type)


@pytest.mark.parametrize(
    "text",
    [
        *("sum(a, axis = 0)", "sum(W, axis = -3)", "sum(W, axis = a)", "sum(axis = 0)", "min()", "cumsum(a)"),
        *("softmax(T, axis = 0)", "argmax(W)", "P[argmax(x)]", "atan2(x)", "leaky_relu(slope = 1)"),
        *("reshape(x)", "reshape(x, 0, -1)", "reshape(W, -1, -1)", "reshape(W, 4, -1)", "reshape(E, -1)"),
        *("reshape(W, word, -1)", "eye(0)", "eye(a)", "eye(1.5)", "diag(W)", "diag(T)", "diag(a)"),
        *("outer(W, x)", "solve(W, x)", "solve(T, x)", "solve(S, a)", "logdet(x)", "stationary(W)"),
        *("gamma_rates(x, 2)", "gamma_rates(0, 2)", "gamma_rates(a, word)", "lgamma(0)", "log1p(-2)"),
        *("attend(x)", "attend(k in children: x)", "attend(k in children: x, a)", "sqdist(W, S)"),
    ],
)
def test_what_does_not_fit(text):
    assert codes(f"{DECLARATIONS}penalty sum({text})") == ["RN004"]


REFERENCES = {
    "lgamma": special.gammaln,
    "erf": special.erf,
    "atan2": np.arctan2,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "gelu": lambda x: x * special.ndtr(x),
    "silu": lambda x: x * special.expit(x),
    "stop_gradient": lambda x: x,
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_constants_are_folded(name):
    for x in (0.3, 30.5) if name in ("sqrt", "log", "log1p") else (0.3, -0.7, -30.5):
        args = (x, 0.2)[: len(ELEMENTWISE[name].parameters)]
        constants = model(f"const c = {name}({', '.join(map(str, args))})").signature.constants
        expected = (REFERENCES.get(name) or getattr(np, name))(*args)
        assert constants[0][1] == pytest.approx(expected, rel=1e-12, abs=0)


BLOCK = np.arange(12.0).reshape(2, 2, 3)


@pytest.mark.parametrize(
    ("text", "array"),
    [
        ("0.5 * eye(u) + 1", 0.5 * np.eye(3) + 1),
        ("eye(3)", np.broadcast_to(np.eye(3), (2, 3, 3))),
        ("[[1], [2]] * [1, 2, 3]", np.outer([1, 2], [1, 2, 3])),
        ("diag([1, 2])", np.diag([1, 2])),
        ("diag([[1, 2], [3, 4]])", np.array([1, 4])),
        (f"transpose(reshape({BLOCK.ravel().tolist()}, 2, -1, 3))", BLOCK.swapaxes(1, 2)),
    ],
)
def test_a_start_may_be_laid_out(text, array):
    network = model(f"input u : categorical(3) | param p : {real(array.shape)} = {text}")
    assert network.parameters["p"].initial.values == tuple(array.ravel())


@pytest.mark.parametrize(
    "text", ["eye(10 ** 9)", "outer(big, big)", "reshape(big, -1, 1) * big", "gamma_rates(1, 10 ** 15)"]
)
def test_a_huge_array_is_refused(text):
    with pytest.raises(LimitError, match=r"computed at <model>:3:\d+.*`memory`"):
        model(f"input big : real[10 ** 9] | penalty sum({text})")


def test_a_huge_start_is_refused_before_it_is_written_out():
    with pytest.raises(LimitError, match="a constant array"):
        model("param W : real[5000, 5000] = eye(5000)")


def test_covariances_start_from_a_large_eye():
    assert sum(model("param C : covariance[2, 300, 300] = eye(300)").parameters["C"].initial.values) == 600
    assert codes("param C : covariance[2, 2, 2] = [eye(2), eye(2) - 1]") == ["RN004"]


def test_a_frontier_may_be_pi():
    network = model("state h : real | h = q1^-1 h | frontier h = pi")
    assert network.variables["h"].frontier.value == (math.pi,)


def test_a_size_is_no_read():
    assert edges(model("input u : categorical(3) | state h : real[u, u] | h = eye(u)")) == []


def test_a_definition_broadcasts_and_an_argmax_defines():
    network = model(
        "input x : real[2] | state h : real[3, 2] | state c : categorical{no, yes} | state n : count"
        " | h = x | c = argmax(x) | n = argmin(x)"
    )
    shown = [show(equation.value) for equation in network.equations.values()]
    assert shown == ["broadcast(x)", "categorical(2)(argmax(x))", "argmin(x)"]
    assert codes("input x : real[3] | state c : categorical{no, yes} | c = argmax(x)") == ["RN004"]


def test_the_models_own_names_hide_the_new_ones():
    network = model(
        "input axis, generator : real | param pi : simplex[2] | fn mean(a) = 2 * a | fn eye(a) = a"
        " | state distribution : real | state attend : categorical{pi, sin}"
        " | distribution = mean(pi[0]) + eye(axis) + mean(k in children: generator) | attend = sin"
    )
    assert show(network.equations["distribution"].value) == (
        "add(add(mul(2.0, index(pi, 0)), axis), mean(children, generator))"
    )
    assert "hides the built-in" in str(refusal("param outer : real | penalty outer(1, 2)"))


@pytest.mark.parametrize(
    ("shape", "text", "fan_in"),
    [
        ((3, 7), "x @ M", 3),
        ((3, 7), "transpose(M) @ x", 3),
        ((21,), "reshape(M, 7, 3) @ x", 3),
        ((7, 2), "M @ W", 2),
        ((7, 2), "M @ W @ x", 2),
        ((7, 3), "transpose(M) @ M @ x", 3),
        ((3, 7), "x @ M @ transpose(M)", 7),
        ((3, 3), "x @ M @ x", 9),
        ((4, 3, 7), "tanh(x @ (M[1] * 2))", 3),
        ((2,), "M @ W", 2),
        ((7, 3), "(M * x) @ x", 3),
        ((3,), "(W * M) @ x", None),
        ((3,), "tanh(x + M) @ S", None),
    ],
)
def test_a_matrix_is_seen_through_products(shape, text, fan_in):
    parameter = model(f"{DECLARATIONS}param M : {real(shape)}\npenalty sum({text})").parameters["M"]
    assert (parameter.fan_in(shape) if parameter.use == "matrix" else None) == fan_in


def test_the_fan_in_may_come_from_the_data():
    parameter = model(f"{DECLARATIONS}penalty sum(onehot(word) @ E)").parameters["E"]
    assert (parameter.summed, parameter.fan_in((50, 6))) == ((Open("word"),), 50)
