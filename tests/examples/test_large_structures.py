"""A very long chain and very wide stars, against the textbook recursions in NumPy."""

import math

import numpy as np
import pytest

import recnet

STAR = """model Star over trees
state  X : categorical(4)
output Y : categorical(32)
param start : simplex[X]
param move  : simplex[X, X]
param emit  : simplex[X, Y]
Y ~ Categorical(emit[X])
X ~ """
WIDTHS = [2_000, pytest.param(100_000, marks=pytest.mark.full)]


def with_random_tables(model):
    rng = np.random.default_rng(0)
    for name in list(model.params):
        *rows, size = model.params[name].shape
        model.params[name] = rng.dirichlet(np.ones(size), rows)
    return model


def normalised(rows):
    return rows / rows.sum(axis=-1, keepdims=True)


def star(width):
    """The centre is the last node."""
    symbols = np.random.default_rng(1).integers(32, size=width + 1)
    child_offsets = [0] * (width + 1) + [width]
    return recnet.Structures.from_arrays(
        [0, width + 1], child_offsets, np.arange(width), nodes={"Y": symbols}
    )


def check(model, data, log_likelihood, marginals):
    assert math.isfinite(log_likelihood)
    assert model.log_likelihood(data)[0] == pytest.approx(log_likelihood, rel=1e-10)
    np.testing.assert_allclose(model.posteriors(data)["X"], marginals, atol=1e-9)
    assert model.fit(data, epochs=1, progress=False).objective[0] > log_likelihood


@pytest.mark.parametrize("steps", [5_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_a_chain(examples, steps):
    model = with_random_tables(recnet.compile(examples / "models/hmm.rn"))
    symbols = np.random.default_rng(1).integers(32, size=steps)
    move, belief, seen = model.params["move"][:-1], model.params["move"][-1], model.params["emit"].T[symbols]
    forward, backward, scales = np.empty((steps, 4)), np.ones((steps, 4)), np.empty(steps)
    for step in range(steps):
        scales[step] = belief @ seen[step]
        forward[step] = belief * seen[step] / scales[step]
        belief = forward[step] @ move
    for step in range(steps - 1, 0, -1):
        backward[step - 1] = move @ (seen[step] * backward[step]) / scales[step]
    data = recnet.Structures.from_sequences([symbols], "Y")
    np.testing.assert_allclose(model.filter(data)["X"], forward, atol=1e-9)
    check(model, data, math.fsum(np.log(scales)), normalised(forward * backward))


@pytest.mark.parametrize("width", WIDTHS)
def test_a_star_bottom_up(width):
    rule = "if leaf then Categorical(start) else Switch(k in children: 1, move[q[k]^-1 X])"
    model, data = with_random_tables(recnet.compile_source(STAR + rule)), star(width)
    start, move, emit = (model.params[name] for name in ("start", "move", "emit"))
    seen = emit.T[data.nodes["Y"]]
    own, centre = normalised(start * seen[:-1]), seen[-1]
    above = move @ centre  # The chance of the centre's symbol, by the state of the child that it follows.
    chances = own @ above
    leaves = normalised(own * (above + (chances.sum() - chances)[:, None]))
    log_likelihood = math.fsum(np.log(seen[:-1] @ start)) + math.log(chances.mean())
    check(model, data, log_likelihood, [*leaves, normalised(own.mean(axis=0) @ move * centre)])


@pytest.mark.parametrize("width", WIDTHS)
def test_a_star_top_down(width):
    rule = "if supersource then Categorical(start) else Categorical(move[q X])"
    model, data = with_random_tables(recnet.compile_source(STAR + rule)), star(width)
    start, move, emit = (model.params[name] for name in ("start", "move", "emit"))
    seen = emit.T[data.nodes["Y"]]
    messages = seen[:-1] @ move.T
    joint = np.log(start * seen[-1]) + [math.fsum(column) for column in np.log(messages).T]
    log_likelihood = np.logaddexp.reduce(joint)
    centre = np.exp(joint - log_likelihood)
    check(model, data, log_likelihood, [*((centre / messages) @ move * seen[:-1]), centre])
