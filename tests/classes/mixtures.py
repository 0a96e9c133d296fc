"""Mixtures with known parameters, whose classes differ in one way each, and data drawn from them."""

from dataclasses import dataclass

import numpy as np

import recnet
from recnet import Structures

SYMBOLS = """
model Symbols over sequences
state  R : categorical(2) per structure
state  X : categorical(2)
output y : categorical(4)
param share : simplex[R]
param move  : simplex[R, X?, X]
param emit  : simplex[R, X, y]
R ~ Categorical(share)
X ~ Categorical(move[R, q^-1 X])
y ~ Categorical(emit[R, X])
"""
REGIMES = """
model Regimes over sequences
state  R : categorical(3) per structure
state  X : categorical(2)
output y : real
param share : simplex[R]
param move  : simplex[R, X?, X]
param mu    : real[R, X]
param sd    : positive[R, X]
R ~ Categorical(share)
X ~ Categorical(move[R, q^-1 X])
y ~ Normal(mu[R, X], sd[R, X])
"""
LINES = """
model Lines over sequences
input  x : real
state  R : categorical(3) per structure
output y : real
param share : simplex[R]
param a, b  : real[R]
param sd    : positive[R]
R ~ Categorical(share)
y ~ Normal(a[R] + b[R] * x, sd[R])
"""
LEVELS = """
model Levels over sequences
state  R     : categorical(2) per structure
state  level : real
output y     : real
param share : simplex[R]
param drift : positive[R]
param noise : positive
R ~ Categorical(share)
level ~ if leaf then Normal(0, 10) else Normal(q^-1 level, drift[R])
y ~ Normal(level, noise)
"""


def chain(stay):
    return [[stay, 1 - stay], [1 - stay, stay], [0.5, 0.5]]


@dataclass(frozen=True)
class Mixture:
    text: str
    params: dict
    structures: int
    steps: int

    def drawn(self, seed):
        """The true model, and data from it."""
        x = np.random.default_rng(seed).normal(5, 2, (self.structures, self.steps))
        model = recnet.compile_source(self.text, threads=1)
        model.params.update(self.params)
        return model, model.sample(Structures.from_sequences(list(x), "x"), seed=seed)


_EMIT = [[0.6, 0.3, 0.05, 0.05], [0.05, 0.05, 0.3, 0.6]]
_OTHER = [[0.6, 0.05, 0.3, 0.05], [0.05, 0.3, 0.05, 0.6]]
_THIRDS = {"share": [0.5, 0.3, 0.2]}
_STICKY = [chain(0.9)] * 3
MIXTURES = {
    "paces": Mixture(
        SYMBOLS, {"share": [0.6, 0.4], "move": [chain(0.95), chain(0.2)], "emit": [_EMIT] * 2}, 60, 40
    ),
    "symbols": Mixture(SYMBOLS, {"share": [0.7, 0.3], "move": _STICKY[:2], "emit": [_EMIT, _OTHER]}, 60, 40),
    "regimes": Mixture(
        REGIMES,
        _THIRDS | {"move": _STICKY, "mu": [[100, 140], [110, 130], [120, 180]], "sd": np.full((3, 2), 6)},
        60,
        30,
    ),
    "paces of regimes": Mixture(
        REGIMES,
        _THIRDS | {"move": [chain(0.97), chain(0.6), chain(0.05)], "mu": [[0, 3]] * 3, "sd": np.ones((3, 2))},
        60,
        30,
    ),
    "crossing lines": Mixture(LINES, _THIRDS | {"a": [-10, 0, 10], "b": [2, 0, -2], "sd": [1, 1, 1]}, 100, 5),
    "single points": Mixture(LINES, _THIRDS | {"a": [-10, 0, 10], "b": [2, 0, -2], "sd": [0.5] * 3}, 400, 1),
    "spreads": Mixture(LINES, _THIRDS | {"a": [1e4] * 3, "b": [30] * 3, "sd": [10, 40, 200]}, 100, 10),
    "drifts": Mixture(LEVELS, {"share": [0.6, 0.4], "drift": [0.1, 2], "noise": 1}, 30, 30),
}
