"""A step follows the gradient, also where scaled messages lose the path that wins."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import norm, poisson

import recnet
from recnet.backend import StepRule
from recnet.distributed.parts import divide
from recnet.engine.datasets import InMemoryData
from recnet.runtime.trainer import CompiledTrainer

CHANGE = """
model Change over sequences
state  X : categorical(2)
output y : real
param move : simplex[X?, X] = [[0.99, 0.01], [0, 1], [1, 0]]
param mean : real[X] = [0, 10]
param sd   : positive[X] = [1, 1]
X ~ Categorical(move[q^-1 X])
y ~ Normal(mean[X], sd[X])
"""
LINEAGES = """
model Lineages over trees
state  X : categorical(3)
output c : count
param move : simplex[X?, X] = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.2, 0.3, 0.5]] fixed
param rate : positive[X] = [1000, 2000, 4000]
X ~ Categorical(move[q X])
c ~ Poisson(rate[X])
"""


@cache
def change(dtype):
    return recnet.compile_source(CHANGE, dtype=dtype)


def series(burst, seed=0):
    """One change of level. Before it comes a burst at the later level."""
    y = np.random.default_rng(seed).normal(np.repeat([0, 10], 200))
    y[50 : 50 + burst] += 10
    return y


def slope(y):
    """Of the log-likelihood in `mean`, by a sum over the time of the change."""
    later = np.arange(len(y)) >= np.arange(1, len(y) + 1)[:, None]
    logs = norm.logpdf(y, 10 * later).sum(1) + np.log(0.99) * ((~later).sum(1) - 1)
    chance = softmax(logs + np.log(0.01) * later.any(1)) @ later
    return np.array([(1 - chance) @ y, chance @ (y - 10)])


def steps(model, source, rule, order):
    """How the parameters move."""
    state = model._state
    params = {name: value.copy() for name, value in state.arrays.items()}
    source.problem(state.engine, state.binder, "exact", "fit").trainer(params, rule).run(np.array(order))
    return {name: value - model.params[name] for name, value in params.items()}


def test_a_step_follows_the_gradient():
    model, y = recnet.compile_source(CHANGE), series(20)
    data = recnet.Structures.from_sequences([y], "y")
    model.fit(data, method="gradient", optimizer="sgd", learning_rate=1e-7, epochs=1)
    assert_allclose((model.params["mean"] - [0, 10]) / 1e-7, slope(y), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "burst"), [("float64", 20), ("float32", 3)])
@pytest.mark.parametrize("parts", [False, True])
def test_only_the_batches_that_lose_a_path_leave_the_messages(dtype, burst, parts, monkeypatch):
    taken, step = [], CompiledTrainer._step
    monkeypatch.setattr(CompiledTrainer, "_step", lambda *a: (taken.append(a[1].tolist()), step(*a))[1])
    ys = [series(burst * (seed == 2), seed) for seed in range(6)]
    ys[0][-1] = 90  # This underflows, and loses nothing.
    data, order = recnet.Structures.from_sequences(ys, "y"), [5, 0, 2, 1, 4, 3]
    source = divide([data[:2], data[2:]], None, None) if parts else InMemoryData(data)
    moved = steps(change(dtype), source, StepRule("sgd", 1e-4, 2, frozen=frozenset({"move", "sd"})), order)
    # The slope falls by about 200 for each unit that a mean moves.
    expected = np.zeros(2)
    for first, second in np.reshape(order, (3, 2)):
        expected += 1e-4 * ((slope(ys[first]) + slope(ys[second])) / 2 - 200 * expected)
    assert_allclose(moved["mean"], expected, rtol=2e-3)
    assert taken == ([] if parts else [[2, 1]])


def test_counts_on_a_tree_whose_state_is_inherited():
    model, counts = recnet.compile_source(LINEAGES), [1000, 1020, 4100, 3900, 990, 4000, 2100]
    children = [[1, 2], [3, 4], [5, 6], [], [], [], []]
    data = recnet.Structures.from_records([{"children": children, "nodes": {"c": counts}}])
    rates = model.params["rate"]
    chance = softmax(np.log([0.2, 0.3, 0.5]) + poisson.logpmf(np.c_[counts], rates).sum(0))
    moved = steps(model, InMemoryData(data), StepRule("sgd", 1e-6, 1), [0])
    assert_allclose(np.log1p(moved["rate"] / rates) / 1e-6, chance * (sum(counts) - 7 * rates), atol=1e-5)
