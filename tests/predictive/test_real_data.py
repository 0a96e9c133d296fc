"""Residuals and forecasts of published models on their data, against statsmodels and NumPy."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import recnet

pytestmark = pytest.mark.full

MODELS = Path(__file__).parents[1] / "statistics"


def test_hamiltons_model_has_the_one_step_probabilities_of_statsmodels(shared):
    switching = pytest.importorskip("statsmodels.tsa.regime_switching.markov_autoregression")
    data, model = recnet.read(shared / "data/gnp/gnp.csv"), recnet.compile(MODELS / "gnp.rn")
    y, mu, phi = np.array(data.nodes["y"]), np.array([-0.4, 1.2]), np.array([0, -0.05, -0.25, -0.2])
    model.params.update({"move": [[0.75, 0.25], [0.1, 0.9]], "mu": mu, "phi": phi, "sd": 0.6**0.5})
    theirs, values = switching.MarkovAutoregression(y, 2, 4, switching_ar=False), [0.75, 0.1, *mu, 0.6, *phi]
    ahead = theirs.filter(values).predicted_joint_probabilities
    chances = ahead * stats.norm.cdf(y[4:], theirs.predict_conditional(values), 0.6**0.5)
    expected = stats.norm.ppf(chances.reshape(32, -1).sum(axis=0))
    np.testing.assert_allclose(model.residuals(data)["y"], [np.nan] * 4 + [*expected], rtol=1e-8)

    bounds = model.predict_quantiles(data.extended(1), [0.1, 0.9], given="y")["y"][-1]
    paths = model.sample(data.extended(3)[[0] * 2000], seed=0, given="y").nodes["y"].reshape(2000, -1)
    assert (paths[:, :-3] == y).all()
    np.testing.assert_allclose((paths[:, -3, None] < bounds).mean(axis=0), [0.1, 0.9], atol=0.025)


def test_the_elks_residuals_follow_from_the_forward_algorithm(shared):
    data = recnet.read(shared / "data/elk/elk.csv", by="ID")
    model = recnet.compile(Path(recnet.__file__).parent / "library" / "movement.rn")
    mean, sd, zero = np.array([[0.35, 3.4], [0.38, 4.3], [0.002, 0.001]])
    move, turns = np.array([[0.88, 0.12], [0.33, 0.67]]), stats.vonmises([0.6, 0.2], [-3, 0.1])
    model.params.update({"first": [0.25, 0.75], "move": move, "mean": mean, "sd": sd, "zero": zero})
    model.params.update({"direction": [-3, 0.1], "concentration": [0.6, 0.2]})
    found, steps = model.residuals(data), stats.gamma((mean / sd) ** 2, scale=sd**2 / mean)
    columns = (np.array(data.nodes[name], float) for name in ("step", "angle"))
    for row, (step, angle) in enumerate(zip(*columns, strict=True)):
        if row in data.offsets:
            ahead = np.array([0.25, 0.75])
        score = stats.norm.ppf(ahead @ (zero + (1 - zero) * steps.cdf(step)))
        assert (
            found["step"][row] < score
            if step == 0
            else found["step"][row] == pytest.approx(score, nan_ok=True)
        )
        if not abs(angle) > np.pi - 1e-6:
            score = stats.norm.ppf(ahead @ (turns.cdf(angle) - turns.cdf(-np.pi)))
            assert found["angle"][row] == pytest.approx(score, nan_ok=True)
        for density in zero if step == 0 else (1 - zero) * steps.pdf(step), turns.pdf(angle):
            ahead = ahead * np.nan_to_num(density, nan=1)
        ahead = ahead / ahead.sum() @ move
    assert np.nanmax(np.abs(found["angle"])) < 4
