"""Whole models against central differences."""

import numpy as np
import pytest

import recnet
from tests.reference.helpers import interpreted, structure
from tests.support import MODELS, random_structures, randomise

MIXED = """
model Mixed over dags(outdegree = 3)
input  v : real[2] optional
input  e : categorical{single, double} per link
state  up, down : real[2]
state  size : count
output z : real[2]
output n : count
output b : real[2] at supersource
output t, g : real
output c : categorical(3)
param A : real[position, 2, 2]
param E : real[e, 2]
param S : covariance[2, 2]
param w : positive[position]
param p : simplex[position, 3]
param r : positive
frontier up = learned per position
frontier down = learned
size = 1 + sum(k in children: q[k]^-1 size)
up = tanh(v + sum(k in positions: A[k] @ q[k]^-1 up + E[e[k]]) + max(k in children: q[k]^-1 up) / size)
down = sigmoid(up + prod(k in parents: q[k] down * E[e[k]]))
z ~ MultivariateNormal(up, S)
n ~ Poisson(r * sum(down))
b ~ Bernoulli(logits = up + down)
t ~ Exponential(r + down[1])
g ~ Normal(max(up), r)
c ~ if leaf then Categorical(softmax([up[0], down[1], r])) else Switch(k in children: w[k] * down[0], p[k])
p ~ Dirichlet(2)
A ~ Normal(0, r)
penalty sum(abs(up))
"""
NAMES = ["composed", "sentiment", "tree_lstm", "radial", "third_order", "by_outdegree", "lraam", "tagger"]


def build(name):
    if name == "mixed":
        return interpreted(MIXED)
    constants = {} if name == "composed" else {"n": 3}
    return recnet.compile(MODELS / f"{name}.rn", constants=constants, dtype="float64", backend="reference")


@pytest.mark.parametrize("name", [*NAMES, "mixed"])
def test_the_gradient_of_the_objective(name):
    model = build(name)
    data = random_structures(model.network.signature, 5, seed=3, max_nodes=7, empty=True, missing=0.1)
    model.prepare(data)
    gradient = randomise(model, seed=4).gradient(data, objective=True)
    assert list(gradient) == list(model.params)
    rng = np.random.default_rng(5)
    for parameter in model.network.parameters.values():
        value = model.params[parameter.name]
        direction = rng.normal(size=value.shape)
        if parameter.kind == "simplex":
            direction -= direction.mean(axis=-1, keepdims=True)
        if parameter.kind == "covariance":
            direction += direction.T
        ends = []
        for step in (1e-6, -1e-6, 0):
            model.params[parameter.name] = value + step * direction
            ends.append(model.objective(data))
        slope = np.sum(gradient[parameter.name] * direction)
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6, abs=1e-7), parameter.name


def test_a_branch_not_taken_and_a_fixed_parameter_have_no_gradient():
    model = interpreted(
        """
        model M over nodes
        input u : real
        param a : real = 2
        param b : real = 3 fixed
        penalty if u > 0 then a * log(u) else a * b
        """
    )
    assert model.gradient(structure([[]], u=[-1.0]), objective=True) == {"a": -3}
