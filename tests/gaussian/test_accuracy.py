"""Gaussian states at extremes, against Kalman's textbook recursions in 80 digits."""

import mpmath
import numpy as np
import pytest

import recnet
from recnet import Structures
from tests.hidden.corpus import assert_close
from tests.support import random_structures

TREND = """model Trend over sequences
state  level : real from known
state  slope : real
output y     : real
param first, drift, turn, noise, decay : real
slope ~ Normal(decay * q^-1 slope, if leaf then first else turn)
level ~ Normal(q^-1 level + q^-1 slope, if leaf then first else drift)
y     ~ Normal(level, noise)
"""
USUAL = {"first": 1e7**0.5, "drift": 0.5, "turn": 0.1, "noise": 1.0, "decay": 1.0}
EXTREMES = {
    "a noise of variance 1e-6": {"noise": 1e-3},
    "a noise of deviation 1e-6": {"noise": 1e-6},
    "no noise": {"noise": 0},
    "a nearly constant slope": {"turn": 1e-9},
    "a straight line": {"turn": 0, "drift": 0},
    "a slope that dies out": {"turn": 0, "decay": 0.01},
    "no memory": {"decay": 0},
    "a very vague start": {"first": 1e15, "noise": 1e-6},
}


def trend(**params):
    model = recnet.compile_source(TREND, threads=1)
    model.params.update(USUAL | params)
    return model


def series(values):
    return Structures.from_sequences([{"y": np.asarray(values, float)}])


def kalman(values, first, drift, turn, noise, decay):
    """The log-likelihood, and the filtered and the predicted moments at each step."""
    move = mpmath.matrix([[1, 1], [0, decay]])
    mean, spread, total, steps = mpmath.zeros(2, 1), mpmath.eye(2) * first**2, 0, []
    for value in values:
        predicted = mean, spread
        if not np.isnan(value):
            error, variance = value - mean[0], spread[0, 0] + noise**2
            total -= (mpmath.log(2 * mpmath.pi * variance) + error**2 / variance) / 2
            mean, spread = (
                mean + spread[:, 0] * error / variance,
                spread - spread[:, 0] * spread[0, :] / variance,
            )
        steps.append(((mean, spread), predicted))
        mean, spread = move * mean, move * spread * move.T + mpmath.diag([drift**2, turn**2])
    return total, steps, move


def smoothed(steps, move):
    """Rauch, Tung and Striebel's smoother. A jitter far below double precision keeps it regular."""
    found = [steps[-1][0]]
    for ((mean, spread), _), (_, (ahead, wider)) in zip(steps[-2::-1], steps[:0:-1], strict=True):
        gain = spread * move.T * mpmath.inverse(wider + mpmath.eye(2) * 1e-45)
        found.append((mean + gain * (found[-1][0] - ahead), spread + gain * (found[-1][1] - wider) * gain.T))
    return found[::-1]


@pytest.mark.parametrize("params", EXTREMES.values(), ids=EXTREMES)
def test_extreme_variances(params):
    values = 1000 + np.random.default_rng(0).normal(size=25).cumsum()
    values[[0, 7, 8, 24]] = np.nan
    model, data = trend(**params), series(values)
    with mpmath.workdps(120):
        exact = {name: mpmath.mpf(value) for name, value in (USUAL | params).items()}
        total, steps, move = kalman(values, **exact)
        assert model.log_likelihood(data)[0] == pytest.approx(float(total), rel=1e-11)
        for name, slope in model.gradient(data).items():
            step = mpmath.mpf("1e-30") * (exact[name] or 1)
            ahead, behind = (kalman(values, **exact | {name: exact[name] + h})[0] for h in (step, -step))
            assert slope == pytest.approx(float((ahead - behind) / (2 * step)), rel=1e-7, abs=1e-30), name
        queries = (model.filter, [step[0] for step in steps]), (model.posteriors, smoothed(steps, move))
    for query, moments in queries:
        found = query(data)
        for at, name in enumerate(["level", "slope"]):
            assert found[name] == pytest.approx([float(m[at]) for m, _ in moments], rel=1e-9, abs=1e-10)
            variances = [float(spread[at, at]) for _, spread in moments]
            assert found[f"{name}.variance"] == pytest.approx(variances, rel=1e-8, abs=1e-35)


def test_an_observed_state_is_an_output_without_noise():
    values = np.random.default_rng(1).normal(size=30).cumsum()
    values[5:9] = np.nan
    known = Structures.from_sequences([{"known": values}])
    assert trend().log_likelihood(known) == pytest.approx(trend(noise=0).log_likelihood(series(values)))
    found, seen = trend().posteriors(known), ~np.isnan(values)
    assert (found["level"][seen] == values[seen]).all()
    assert not found["level.variance"][seen].any()
    assert found["level.variance"][~seen].all()


@pytest.mark.parametrize("decay", [0.5, 0.999])
def test_a_state_without_noise_stays_in_range_over_a_long_chain(decay):
    values = np.random.default_rng(2).normal(size=3000).cumsum()
    with mpmath.workdps(30):
        wanted = kalman(values, **USUAL | {"turn": 0, "decay": decay})[0]
    model = trend(turn=0, decay=decay)
    assert model.log_likelihood(series(values))[0] == pytest.approx(float(wanted), rel=1e-11)
    assert all(np.isfinite(found).all() for found in model.posteriors(series(values)).values())
    assert all(map(np.isfinite, model.gradient(series(values)).values()))


@pytest.mark.full
def test_a_million_steps():
    """With a slope that forgets at once, the differences are a first-order moving average."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    random, count, noise = np.random.default_rng(3), 10**6, 1e-3
    values = random.normal(size=count).cumsum() + noise * random.normal(size=count)
    model = trend(noise=noise, drift=0.6, turn=0.8, decay=0)
    # The first two values have vague priors, so the rest is judged given them.
    found = model.log_likelihood(series(values))[0] - model.log_likelihood(series(values[:2]))[0]
    bands = np.array([np.full(count - 2, -(noise**2)), np.full(count - 2, 1 + 2 * noise**2)])
    factor, steps = cholesky_banded(bands), np.diff(values[1:])
    wanted = (
        -np.log(factor[1] * np.sqrt(2 * np.pi)).sum() - steps @ cho_solve_banded((factor, False), steps) / 2
    )
    assert found == pytest.approx(wanted, abs=1e-5)
    variances = model.posteriors(series(values))["level.variance"]
    assert variances[10:-10] == pytest.approx(noise**2 / np.sqrt(1 + 4 * noise**2), rel=1e-12)


def test_a_value_with_no_variance_is_refused_with_its_place():
    model = trend(noise=0, drift=0, turn=0)
    with pytest.raises(recnet.DataError, match=r"structure 0, node 2: `y` has no density here.*line 8"):
        model.log_likelihood(series([1, 2, 4]))


def test_a_negative_deviation_is_refused_with_its_place():
    with pytest.raises(recnet.DataError, match=r"node 1: in `Normal`, the deviation is negative.*line 7"):
        trend(drift=-1).log_likelihood(series([1, 2]))


ARMA = """model Arma over sequences
state  x : real[3]
output y : real
param phi, theta : real[3]
param first : real[3, 3]
let shocks = if leaf then first else outer(theta, theta)
x ~ MultivariateNormal(phi * (q^-1 x)[0] + concat((q^-1 x)[1:], [0]), shocks)
y ~ Normal(x[0], 0)
"""


@pytest.mark.parametrize(
    ("phi", "theta"),
    [
        ([0, 0, 0], [1, -0.6, 0]),
        ([0.5, -0.3, 0], [1, 0.4, 0.2]),
        ([0.9, 0, 0.05], [1, 0, 0]),
        ([0.3, 1e-6, 0], [1, 1e-5, 0.3]),
        ([1, 0, 0], [1, 2.5, 1]),
    ],
)
def test_exact_equations_do_not_amplify_rounding_along_a_chain(phi, theta):
    """An ARMA model has noise of rank 1 and exact observations. The peer is statsmodels' smoother."""
    smoothers = pytest.importorskip("statsmodels.tsa.statespace.kalman_smoother")
    values = np.random.default_rng(4).normal(size=600)
    values[[3, 300, 301]] = np.nan

    def peer(phi, theta):
        space = smoothers.KalmanSmoother(1, 3, 1, tolerance=0)
        space.bind(values[:, None].copy())
        space["design"], space["selection"], space["state_cov"] = [[1, 0, 0]], np.c_[theta], [[1]]
        space["transition"] = np.c_[phi, np.eye(3, 2)]
        space.initialize_known(np.zeros(3), np.eye(3))
        return space.smooth()

    model, data, wanted = recnet.compile_source(ARMA, threads=1), series(values), peer(phi, theta)
    model.params.update({"phi": phi, "theta": theta, "first": np.eye(3)})
    assert model.log_likelihood(data)[0] == pytest.approx(wanted.llf, rel=1e-11)
    found = model.posteriors(data)
    assert found["x"] == pytest.approx(wanted.smoothed_state.T, abs=1e-9)
    assert found["x.variance"] == pytest.approx(wanted.smoothed_state_cov.T, abs=1e-9)
    point, slopes = np.r_[phi, theta], model.gradient(data)
    ends = [[peer(*np.split(point + step * axis, 2)).llf for step in (1e-6, -1e-6)] for axis in np.eye(6)]
    assert np.r_[slopes["phi"], slopes["theta"]] == pytest.approx(
        -np.diff(ends)[:, 0] / 2e-6, rel=1e-6, abs=1e-5
    )
    drawn = np.array(model.sample(data, seed=0, given=["y"]).nodes["x"])
    deviations = np.sqrt(np.diagonal(found["x.variance"], axis1=1, axis2=2))
    assert (np.abs(drawn - found["x"]) <= 5 * deviations + 1e-8).all()


@pytest.mark.full
def test_noise_of_rank_one_on_dags():
    """Rounding must not be taken for a coefficient of an exact equation."""
    text = """model M over dags(outdegree = 2)
state  x : real[5]
output y : real[2]
param W : real[5, 5]
param H : real[2, 5]
param g : real[5]
x ~ MultivariateNormal(W @ (q1^-1 x) + (q2^-1 x) / 2, outer(g, g))
y ~ Normal(H @ x, 0.5)
"""
    models = [recnet.compile_source(text, backend=backend) for backend in ("compiled", "reference")]
    for seed in range(60):
        random = np.random.default_rng(seed)
        data = random_structures(models[0].network.signature, 3, seed, 10, missing=seed % 3 / 2.2)
        params = {name: random.normal(0, 0.4, value.shape) for name, value in models[0].params.items()}
        results = []
        for model in models:
            model.params.update(params)
            results.append(model.posteriors(data) | model.gradient(data) | {"": model.log_likelihood(data)})
        assert_close(*results, 1e-7)
