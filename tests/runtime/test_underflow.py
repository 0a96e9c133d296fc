"""A value that scaled messages lose, because it is 1e-308 times as likely as another, may yet win."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import recnet

STUCK = """
model Stuck over sequences
state  X : categorical(2)
output Y : categorical(2)
output Z : real
param move : simplex[X?, X] = [[1, 0], [0, 1], [0.5, 0.5]] fixed
param emit : simplex[X, Y] = [[0.9, 0.1], [0.1, 0.9]]
param mean : real[X] = [0, 60]
X ~ Categorical(move[SHIFT X])
Y ~ Categorical(emit[X])
Z ~ Normal(mean[X], 1)
"""


@pytest.mark.parametrize("shift", ["q^-1", "q"])
def test_a_state_that_underflows_can_come_back(shift):
    model = recnet.compile_source(STUCK.replace("SHIFT", shift))
    symbols, readings = [0] * 400 + [1] * 900, [0.0, 60.0, 60.0]
    data = recnet.Structures.from_records(
        [
            {"nodes": {"Y": symbols}},
            {"nodes": {"Z": readings}},
            {"nodes": {"Y": [0, 1, 1], "Z": [0.0, None, 1.0]}},
        ]
    )
    emit = np.log(model.params["emit"])
    joint = np.log(0.5) + np.array(
        [
            emit[:, symbols].sum(axis=1),
            [norm.logpdf(readings, mean).sum() for mean in (0, 60)],
            emit[:, [0, 1, 1]].sum(axis=1) + [norm.logpdf([0, 1], mean).sum() for mean in (0, 60)],
        ]
    )
    totals = logsumexp(joint, axis=1)
    np.testing.assert_allclose(model.log_likelihood(data), totals, rtol=1e-12)
    posteriors = np.repeat(np.exp(joint - totals[:, None]), np.diff(data.offsets), axis=0)
    np.testing.assert_allclose(model.posteriors(data)["X"], posteriors, atol=1e-9)
    np.testing.assert_allclose(model.gradient(data)["mean"], [1, -60], atol=1e-9)
