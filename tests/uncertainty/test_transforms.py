"""The Jacobians of the constraints, against numerical determinants; and the density that the sampler gets."""

import numpy as np
import pytest

from recnet.engine.datasets import InMemoryData
from recnet.model.bayes import free_density
from recnet.model.estimation import Estimation
from recnet.uncertainty.posterior import Posterior
from recnet.uncertainty.transforms import TRANSFORMS
from tests.uncertainty.cases import columns, kinds, table

COVARIANCE = np.array([[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 3]])
# A value of each kind, and the entries that measure its volume.
VALUES = {
    "real": ([1.0, -2.0], [1, 1]),
    "positive": (3.0, 1),
    "probability": ([0.3, 0, 0.9, 1], [1, 0, 1, 0]),
    "simplex": (
        [[0.2, 0, 0.5, 0.3], [0, 1, 0, 0], [0.1, 0.2, 0.3, 0.4]],
        [[0, 0, 1, 1], [0] * 4, [1, 0, 1, 1]],
    ),
    "ordered": ([[-1, 0.5, 4], [2, 3, 3.5]], np.ones((2, 3))),
    "generator": ([[-3, 1, 2], [0, -0.5, 0.5], [0, 0, 0]], [[0, 1, 1], [0, 0, 1], [0, 0, 0]]),
    "covariance": ([COVARIANCE, np.eye(3)], np.tril(np.ones((2, 3, 3)))),
}


def jacobian(function, place, step=1e-6):
    moves = step * np.eye(len(place))
    return np.array([(function(place + move) - function(place - move)) / (2 * step) for move in moves])


@pytest.mark.parametrize("kind", VALUES)
def test_each_transform(kind):
    value, measured = np.array(VALUES[kind][0], float), np.array(VALUES[kind][1], bool)
    free = {"probability": measured, "simplex": value > 0, "generator": value != 0}.get(kind, value == value)
    transform, random = TRANSFORMS[kind](value, np.asarray(free)), np.random.default_rng(0)
    assert transform.constrain(transform.start())[0] == pytest.approx(value)

    gaps, weights = [], random.normal(size=value.shape)

    def tilted(place):
        found, log_determinant, _ = transform.constrain(place)
        return (weights * found).sum() + log_determinant

    for place in random.normal(size=(3, measured.sum())):
        found, log_determinant, pull = transform.constrain(place)
        assert (found[~free] == value[~free]).all()
        numerical = jacobian(lambda at: transform.constrain(at)[0][measured], place)
        gaps.append(np.linalg.slogdet(numerical)[1] - log_determinant)
        assert pull(weights) == pytest.approx(jacobian(tilted, place), abs=1e-6)
    assert gaps == pytest.approx([gaps[0]] * 3, abs=1e-6)


def test_the_gradient_of_the_posterior():
    data = table(**columns() | {"k": ["red", "blue"] * 30})
    state = kinds(data, method="em")._state
    density, idle = free_density(Estimation(state, InMemoryData(data), state.last_fit, "sample from"))
    posterior = Posterior(density)
    assert (idle, posterior.improper, posterior.size) == (["E"], ["L"], 24)
    assert state.arrays["share"][1] == 0 < 1e-3 < posterior.params(np.zeros(24))["share"][1]
    place = np.random.default_rng(0).normal(0, 0.01, 24)
    assert posterior(place)[1] == pytest.approx(jacobian(lambda at: posterior(at)[0], place, 1e-5), abs=1e-5)
