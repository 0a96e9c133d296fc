"""The gradient at a probability of exactly zero is the one-sided derivative, on every exact route."""

import copy
import functools
from textwrap import dedent

import numpy as np
import pytest
from scipy.special import expit

import recnet
from recnet import Structures
from tests.hidden.corpus import each_case, possible, set_up
from tests.support import Bound, random_structures

OUTPUTS = """
output symbol : categorical(3)
output events : count
param emit : simplex[X, symbol] = [[0.5, 0.5, 0], [0, 0.4, 0.6], [0.3, 0, 0.7]]
param rate : real[X] = [1.5, 0, 0.5]
symbol ~ Categorical(emit[X])
events ~ Poisson(rate[X])
"""
MORE_OUTPUTS = """
output flag : categorical(2)
output bits, counts : real[2]
output kind : categorical(2) at supersource
param coin  : real[X] = [0, 0.4, 1]
param heads : real[X, 2] = [[0.5, 0.3], [0, 1], [1, 0.6]]
param rates : real[X, 2] = [[0, 2], [1, 3], [0, 0]]
param judge : simplex[X, kind] = [[1, 0], [0.5, 0.5], [0.2, 0.8]]
flag   ~ Bernoulli(coin[X])
bits   ~ if leaf then Bernoulli(logits = 0.3) else Bernoulli(heads[X])
counts ~ Poisson(rates[X])
kind   ~ Categorical(judge[X])
"""
MOVE = "[[0.6, 0.4, 0], [0, 0.7, 0.3], [0, 0, 1]]"
MODELS = {
    "bottom-up": f"""
        model Up over dags(outdegree = 3)
        state X : categorical(3)
        frontier X = learned
        param move : simplex[X, X] = {MOVE}
        param pair : simplex[X, X, X] = [{MOVE}, {MOVE}, [[0, 1, 0], [0.5, 0, 0.5], [0.2, 0.3, 0.5]]]
        param pull : real[position] = [0, 1, 2]
        X ~ if outdegree < 2 then Categorical(pair[q1^-1 X, q2^-1 X])
            else Switch(k in children: pull[k], move[q[k]^-1 X])
        """,
    "top-down": f"""
        model Down over trees(outdegree = 3)
        state X : categorical(3)
        frontier X = learned
        param move : simplex[X, X] = {MOVE}
        X ~ Categorical(move[q X])
        """,
}
BACKENDS = ("compiled", "reference")


@functools.cache
def built(name, backend):
    outputs = OUTPUTS + MORE_OUTPUTS * (name == "bottom-up")
    return recnet.compile_source(dedent(MODELS[name]) + outputs, backend=backend)


def fresh(name, backend):
    model = copy.deepcopy(built(name, backend))
    model.params["X.frontier"] = [0.7, 0, 0.3]
    return model


def directions(model):
    """Each way to leave a bound and stay valid, and one from an ordinary value of each parameter."""
    for name, parameter in model.network.parameters.items():
        value = model.params[name]
        if parameter.fixed or parameter.kind not in ("simplex", "real"):
            continue
        for number, at in enumerate(np.ndindex(value.shape)):
            direction = np.zeros(value.shape)
            if parameter.kind == "simplex" and (value[at] == 0 or number == 0):
                direction[at] = 1
                direction[at[:-1]] -= value[at[:-1]]
            elif parameter.kind == "real" and (value[at] in (0, 1) or number == 0):
                direction[at] = -1 if value[at] == 1 else 1
            if direction.any():
                yield name, direction


def one_sided(model, data, name, direction, step=1e-7):
    """The likelihood is a polynomial in a probability, so it is differenced, and not its logarithm."""
    bound, start = Bound(model, data), model.params[name]

    def logs(distance):
        params = {**bound.params, name: np.asarray(start + distance * direction)}
        return bound.backend.log_likelihood(params, bound.data)

    here = logs(0)
    return (4 * np.expm1(logs(step) - here) - np.expm1(logs(2 * step) - here)).sum() / (2 * step)


def assert_one_sided(judge, data, *gradients):
    moved = set()
    for name, direction in directions(judge):
        expected = one_sided(judge, data, name, direction)
        moved |= {name} if abs(expected) > 1e-3 else set()
        for gradient in gradients:
            assert (gradient[name] * direction).sum() == pytest.approx(expected, rel=1e-5, abs=1e-5), name
    return moved


def data_for(model, seed, **options):
    data = random_structures(model.network.signature, 60, seed, 6, empty=True, missing=0.7, **options)
    return possible(model, data)


@pytest.mark.parametrize(
    ("name", "shared"),
    [
        pytest.param("bottom-up", False, marks=pytest.mark.full),
        pytest.param("bottom-up", True, marks=pytest.mark.full),
        ("top-down", False),
    ],
)
def test_gradients_are_the_one_sided_derivatives(name, shared):
    model, reference = (fresh(name, backend) for backend in BACKENDS)
    data = data_for(model, 0, shared=shared)
    bound = Bound(model, data)
    assert ("junction tree" in {method.name for method in bound.backend.methods(bound.data)}) == shared
    gradients = model.gradient(data), reference.gradient(data), bound.statistics().gradient
    assert assert_one_sided(model, data, *gradients) == set(model.params)


CHAIN = """
model Stuck over sequences
state  X : categorical(2)
output Y : categorical(2)
output Z : real
param move : simplex[X?, X] = [[1, 0], [0, 1], [0.5, 0.5]]
param emit : simplex[X, Y] = [[0.9, 0.1], [0.1, 0.9]]
param mean : real[X] = [0, 3]
X ~ Categorical(move[SHIFT X])
Y ~ Categorical(emit[X])
Z ~ Normal(mean[X], 1)
"""


@functools.cache
def chain(shift, backend, dtype):
    return recnet.compile_source(CHAIN.replace("SHIFT", shift), backend=backend, dtype=dtype)


each_chain = pytest.mark.parametrize(
    ("shift", "backend", "dtype"),
    [
        ("q^-1", "compiled", "float64"),
        ("q^-1", "reference", "float32"),
        pytest.param("q", "compiled", "float64", marks=pytest.mark.full),
        pytest.param("q^-1", "compiled", "float32", marks=pytest.mark.full),
        pytest.param("q", "compiled", "float32", marks=pytest.mark.full),
    ],
)


@each_chain
def test_zeros_have_their_derivatives_after_an_underflow(shift, backend, dtype):
    """Each state in turn is lost. The derivative in a zero sums the paths that change state once."""
    model, symbols = chain(shift, backend, dtype), np.array([0] * 340 + [1] * 350 + [0] * 680)
    logs = np.log(model.params["emit"].astype(float))[:, symbols]
    total = np.logaddexp.reduce(logs.sum(axis=1))
    before, after = logs.cumsum(axis=1)[:, :-1], logs[:, ::-1].cumsum(axis=1)[:, -2::-1]
    expected = [np.exp(np.logaddexp.reduce(before[i] + after[1 - i]) - total) for i in (0, 1)]
    data = Structures.from_sequences([symbols[:: 1 if shift == "q^-1" else -1].tolist()], "Y")
    found = model.gradient(data)["move"]
    tolerance = 1e-9 if dtype == "float64" else 1e-3
    assert expected[0] > 0.1 and expected[1] > 1e8
    np.testing.assert_allclose([found[0, 1], found[1, 0]], expected, rtol=tolerance)


@each_chain
def test_a_derivative_that_passes_all_bounds_can_come_back(shift, backend, dtype):
    """Both states explain the whole equally well, but differ on each half by nearly the range of a float."""
    model = copy.deepcopy(chain(shift, backend, dtype))
    model.params["move"] = [[1, 0], [0, 1], [1, 0]]
    half = 315 if dtype == "float64" else 35
    for first in 0, 1:
        data = Structures.from_sequences([[first] * half + [1 - first] * half], "Y")
        np.testing.assert_allclose(model.gradient(data)["move"][2], [1, 1], rtol=1e-3)


def test_filtering_follows_a_state_that_is_lost_twice():
    symbols = np.array([0] * 340 + [1] * 350 + [0] * 680)
    found = chain("q^-1", "compiled", "float64").filter(Structures.from_sequences([symbols.tolist()], "Y"))[
        "X"
    ]
    np.testing.assert_allclose(found[:, 1], expit(np.log(9) * (2 * symbols - 1).cumsum()), atol=1e-9)


@each_chain
@pytest.mark.filterwarnings("ignore:the output .* is not fitted")
@pytest.mark.parametrize("method", ["em", "gradient"])
@pytest.mark.parametrize("output", ["Y", "Z"])
def test_a_derivative_past_all_bounds_spoils_no_other(shift, backend, dtype, method, output):
    """The state that cannot be reached would explain the data 1e380 times as well, or better."""
    model = copy.deepcopy(chain(shift, backend, dtype))
    model.params["move"] = [[1, 0], [0, 1], [1, 0]]
    values = [1] * 400 if output == "Y" else [100.0, 102.0] * 2
    data = Structures.from_sequences([values], output)
    gradient = model.gradient(data)
    assert all(np.isfinite(part).all() for part in gradient.values())
    assert gradient["move"][0, 1] > 1e28 and gradient["move"][1, 0] == 0
    np.testing.assert_allclose(gradient["move"][[0, 2], 0], [len(values) - 1, 1], rtol=1e-3)
    np.testing.assert_allclose(gradient["emit"][:, 1], [4000 * (output == "Y"), 0], rtol=1e-3)
    np.testing.assert_allclose(gradient["mean"], [404 * (output == "Z"), 0], rtol=1e-3)

    before = model.log_likelihood(data)
    history = model.fit(data, method=method, epochs=1, restarts=1)
    assert model.params["move"].tolist() == [[1, 0], [0, 1], [1, 0]]
    assert np.isfinite(history.objective).all() and model.log_likelihood(data) > before


@pytest.mark.full
@each_case
@pytest.mark.parametrize("shared", [True, False], ids=["any", "unshared"])
def test_every_case_with_many_zeros(path, shared):
    reference, data = set_up(path, 12, seed=31, enumerable=True, missing=0.6, shared=shared)
    compiled, rng = recnet.compile(path), np.random.default_rng(1)
    compiled.prepare(data, alphabets={n: reference.alphabets[n] for n in reference._state.binder.fitted})
    for name, parameter in reference.network.parameters.items():
        table = reference.params[name]
        # The weights of a `Switch` must not all be zero at a node.
        if parameter.kind == "simplex" and name != "choice":
            table = table * ((rng.random(table.shape) < 0.7) | (table == table.max(-1, keepdims=True)))
            table = table / table.sum(-1, keepdims=True)
        compiled.params[name] = reference.params[name] = table
    data = possible(compiled, data)
    assert_one_sided(compiled, data, compiled.gradient(data), reference.gradient(data))
