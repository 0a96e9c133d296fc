"""Over 400 simulated data sets, 95 % intervals cover the true parameters 92 to 98 % of the time."""

import numpy as np
import pytest

import recnet
from recnet import library
from tests.fitting.jobs import series

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("error")]

HMM = """\
model Regimes over sequences
state  S : categorical(2)
output y : real
param move : simplex[S, S]
param mean : ordered[S]
param sd   : positive[S]
S ~ Categorical(if leaf then stationary(move) else move[q^-1 S])
y ~ Normal(mean[S], sd[S])
"""
REGIMES = {"move": np.array([[0.9, 0.1], [0.2, 0.8]]), "mean": np.array([0.0, 3]), "sd": np.array([1, 1.5])}
LEVEL = {"drift": np.array(1.0), "noise": np.array(2.0)}


def regimes(random, steps=400):
    states = [int(random.random() < 1 / 3)]
    for draw in random.random(steps - 1):
        states.append(int(draw < REGIMES["move"][states[-1], 1]))
    return random.normal(REGIMES["mean"][states], REGIMES["sd"][states])


def level(random, steps=200):
    return random.normal(np.cumsum(random.normal(0, LEVEL["drift"], steps)), LEVEL["noise"])


@pytest.mark.parametrize(
    ("text", "truth", "draw"),
    [(HMM, REGIMES, regimes), (library.text("local_level"), LEVEL, level)],
    ids=["HMM", "level"],
)
def test_the_coverage_of_parameters(text, truth, draw):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        data, model = series(y=draw(random)), recnet.compile_source(text, threads=1)
        model.fit(data, restarts=1)
        ends = model.summary(data).intervals()
        inside = [(ends[name][..., 0] < true) & (true < ends[name][..., 1]) for name, true in truth.items()]
        covered.append(np.concatenate(inside, axis=None))
    shares = np.mean(covered, axis=0)
    assert ((shares >= 0.92) & (shares <= 0.98)).all(), shares
