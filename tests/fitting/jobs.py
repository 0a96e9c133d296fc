"""Models, data and independent likelihoods for the tests of fits with no options."""

import inspect

import numpy as np

import recnet
from recnet import Structures

LINE = """model Line over nodes
input x : real
output y : real
param a, b : real
param sd : positive
y ~ Normal(a + b * x, sd)
"""
GAUSSIAN = """model Gaussian over sequences
const K = 2
state X : categorical(K)
output y : real
param move : simplex[X?, X]
param mean : real[X]
param sd : positive[X]
X ~ Categorical(move[q^-1 X])
y ~ Normal(mean[X], sd[X])
"""
SWITCHING = """model Switching over sequences
input x : real
state X : categorical(2)
output y : real
param move : simplex[X?, X]
param a, b : real[X]
param sd : positive[X]
X ~ Categorical(move[q^-1 X])
y ~ Normal(a[X] + b[X] * x, sd[X])
"""


def compiled(text, **options):
    return recnet.compile_source(inspect.cleandoc(text), **{"threads": 1} | options)


def series(**columns):
    return Structures.from_sequences([columns])


def table(**columns):
    """A structure of one node for each row."""
    return Structures.from_arrays(np.arange(len(next(iter(columns.values()))) + 1), nodes=columns)


def rows(**columns):
    """A sequence for each row of the columns, whose first two axes are the sequences and their steps."""
    count, length = next(iter(columns.values())).shape[:2]
    nodes = {name: column.reshape(-1, *column.shape[2:]) for name, column in columns.items()}
    return Structures.from_arrays(np.arange(count + 1) * length, nodes=nodes)


def column(shared, name, heading):
    return np.genfromtxt(shared / "data" / name / f"{name}.csv", delimiter=",", names=True)[heading]


def walk(random, moves, length):
    moves, states = np.broadcast_to(moves, (length, *np.shape(moves)[-2:])), [0]
    for move in moves[1:]:
        states.append(random.choice(len(move), p=move[states[-1]]))
    return np.array(states)


def forward(moves, log_emissions):
    """The log-likelihood of a chain that starts in state 0."""
    length, size = log_emissions.shape
    with np.errstate(divide="ignore"):
        moves, alpha = np.log(np.broadcast_to(moves, (length, size, size))), np.log(np.eye(size)[0])
    alpha = alpha + log_emissions[0]
    for move, emission in zip(moves[1:], log_emissions[1:], strict=True):
        alpha = np.logaddexp.reduce(alpha[:, None] + move, 0) + emission
    return np.logaddexp.reduce(alpha)


def sticky(size, stay):
    return np.eye(size) * stay + (1 - np.eye(size)) * (1 - stay) / (size - 1)


def regimes(length=300, gap=3.0, seed=0):
    random = np.random.default_rng(seed)
    return gap * walk(random, sticky(2, 0.9), length) + random.normal(size=length)


def assert_reaches(text, data, right, seeds=3):
    """Every seed ends at or above the log-likelihood `right`, and says that it converged."""
    for seed in range(seeds):
        model = compiled(text, seed=seed)
        assert model.fit(data).stop_reason == "converged"
        assert model.log_likelihood(data).sum() > right - 1e-3
    return model
