"""An output that is `given first n`, against likelihoods that are summed by hand."""

import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import recnet
from recnet import DataError, DataWarning, Structures
from recnet.verify.comparison import verify

pytestmark = pytest.mark.filterwarnings("error")

HAMILTON = (Path(__file__).parents[1] / "statistics" / "gnp.rn").read_text()
SEASONAL = """model Seasonal over sequences
input  past : real from y
state  lags : real[2]
output y    : real given first 3
param phi : real[2] = [0.5, 0.25]
param sd  : positive = 2
lags = [q^-1 past, q^-3 past]
y ~ Normal(phi @ lags, sd * sqrt(lags[0]))    # A lag of 0 would be refused.
"""
SMOOTHER = """model Smoother over sequences
input  past  : real from y
state  level : real
output y     : real given first 1
param share : probability = 0.5
level = share * q^-1 past + (1 - share) * q^-1 level
y ~ Normal(level, 1)
"""
WORDS = """model Words over sequences
input  past : categorical{a, b} from y
state  last : categorical{a, b}
output y    : categorical{a, b} given first 1
param move : simplex[last, y] = [[0.1, 0.9], [0.7, 0.3]]
last = if leaf then a else q^-1 past
y ~ Categorical(move[last])
"""
Y = np.array([3.0, 1.5, 2.5, 4.0, 2.0, 1.0, 3.5, 2.25, 0.5, 1.25])
BACKENDS = ["reference", pytest.param("compiled", marks=pytest.mark.full)]


def model_of(text, backend="reference"):
    return recnet.compile_source(text, backend=backend, threads=1)


def series(*sequences):
    return Structures.from_sequences([list(values) for values in sequences], "y")


def without(values, *steps):
    return np.where(np.isin(np.arange(len(values)), steps), np.nan, values)


def seasonal(y):
    """The mean and the log density at each step, with NaN where a lag or the value is missing."""
    last, third = (np.r_[[np.nan] * lag, y[:-lag]] for lag in (1, 3))
    means = 0.5 * last + 0.25 * third
    return means, stats.norm.logpdf(y, means, 2 * np.sqrt(last))


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_sequence_is_conditioned_on_its_own_first_values(backend):
    model, data = model_of(SEASONAL, backend), series(Y, Y[:3], [], Y[4:])
    wanted = [np.nansum(seasonal(Y)[1]), 0, 0, np.nansum(seasonal(Y[4:])[1])]
    assert model.log_likelihood(data) == pytest.approx(wanted)
    assert pickle.loads(pickle.dumps(model)).log_likelihood(data) == pytest.approx(wanted)
    means = np.r_[seasonal(Y)[0], [np.nan] * 3, seasonal(Y[4:])[0]]
    assert model.predict(data)["y"] == pytest.approx(means, nan_ok=True)
    assert model.predict(data, given=["y"])["y"] == pytest.approx(data.nodes["y"])
    assert model.score(data)["y.mae"] == pytest.approx(np.nanmean(np.abs(means - data.nodes["y"])))


def test_the_steps_may_be_listed_in_any_order():
    backwards = {"children": [[v + 1] for v in range(9)] + [[]], "nodes": {"y": without(Y, 4)[::-1]}}
    found = model_of(SEASONAL).predict(Structures.from_records([backwards]))["y"]
    assert found[::-1] == pytest.approx(seasonal(without(Y, 4))[0], nan_ok=True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_value_whose_lag_is_in_a_gap_is_conditioned_on(backend):
    model, y = model_of(SEASONAL, backend), without(Y, 4)
    means, terms = seasonal(y)
    assert np.flatnonzero(np.isfinite(terms)).tolist() == [3, 6, 8, 9]
    with pytest.warns(DataWarning, match="node 5: a lag of the output `y` .* 2 values are conditioned on"):
        assert model.log_likelihood(series(y)) == pytest.approx([np.nansum(terms)])
    assert model.predict(series(y))["y"] == pytest.approx(means, nan_ok=True)
    assert np.array_equal(np.isnan(model.states(series(y))["lags"][:, 0]), np.isnan(means))


def test_a_forecast_stops_where_its_lags_do():
    model = model_of(SEASONAL)
    assert model.predict(series(Y).extended(1))["y"][-1] == pytest.approx(0.5 * Y[-1] + 0.25 * Y[-3])
    with pytest.warns(DataWarning, match="forecast only as far as the data holds its lags"):
        found = model.predict(series(Y).extended(3), given=["y"])["y"]
    assert found == pytest.approx([*Y, 0.5 * Y[-1] + 0.25 * Y[-3], np.nan, np.nan], nan_ok=True)


def test_a_recursion_refuses_a_gap_unless_it_is_at_the_end():
    model = model_of(SMOOTHER)
    with pytest.raises(DataError, match=r"structure 1, node 4: .* a recursion carries it"):
        model.log_likelihood(series(Y, without(Y, 4, 6)))
    levels = list(itertools.accumulate(Y[:6], lambda level, y: (level + y) / 2, initial=0))[1:]
    assert model.log_likelihood(series(Y[:7]).extended(3)) == pytest.approx(
        stats.norm.logpdf(Y[1:7], levels).sum()
    )
    assert np.isnan(model.predict(series(without(Y, 4)))["y"]).tolist() == [True] + 4 * [False] + 5 * [True]


def test_an_optional_history_leaves_gaps_to_the_model():
    text = SMOOTHER.replace("from y", "from y optional").replace(
        "share * q^-1 past + (1 - share) * q^-1 level",
        "if q^-1 past == nil then q^-1 level else share * q^-1 past",
    )
    assert model_of(text).predict(series(without(Y[:5], 2)))["y"][1:] == pytest.approx(Y[[0, 1, 1, 3]] / 2)


def test_a_history_that_a_hidden_state_reads_may_have_no_gap():
    text = HAMILTON.replace("Categorical(move[q^-1 S])", "Categorical(logits = mu * q^-1 past)")
    with pytest.raises(DataError, match=r"node 4: .*\nhelp: the model has no case for a gap"):
        model_of(text).log_likelihood(series(without(Y, 4)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_categorical_chain_is_conditioned_on_its_first_value(backend):
    model, data = model_of(WORDS, backend), series(["b", "a", None, "a", "b"])
    with pytest.warns(DataWarning, match="1 value is conditioned on"):
        assert model.log_likelihood(data) == pytest.approx(np.log([0.7 * 0.9]))
        assert model.predict(data, given=["y"])["y"].tolist() == ["b", "a", "b", "a", "b"]
    assert model.predict(data)["y"].tolist() == [None, "a", "b", None, "b"]
    assert np.isnan(model.predict_proba(data)["y"][[0, 3]]).all()


def test_a_vector_is_a_lag_only_if_it_is_whole():
    text = "model V over sequences\ninput past : real[2] from y\nstate lag : real[2]\n"
    model = model_of(text + "output y : real[2] given first 1\nlag = q^-1 past\ny ~ Normal(lag, 1)")
    with pytest.raises(DataError, match=r"node 1: .* only part of this vector"):
        model.log_likelihood(series([[1.0, 2.0], [2.0, None], [5.0, 5.0]]))
    data = series([[1.0, 2.0], None, [5.0, 5.0], [5.0, 7.0]])
    with pytest.warns(DataWarning, match="1 value is conditioned on"):
        assert model.log_likelihood(data) == pytest.approx([stats.norm.logpdf([0, 2]).sum()])


def test_hamilton_agrees_with_a_sum_over_all_paths():
    model, y = model_of(HAMILTON, "compiled"), Y[:8]
    move, mu, phi = (
        np.array([[0.75, 0.25], [0.1, 0.9]]),
        np.array([1.0, 3.0]),
        np.array([0.3, -0.2, 0.1, 0.4]),
    )
    model.params.update({"move": move, "mu": mu, "phi": phi, "sd": 0.8})
    total = 0
    for path in map(np.array, itertools.product(range(2), repeat=len(y))):
        errors = np.convolve(y - mu[path], np.r_[1, -phi], "valid")
        chance = [2 / 7, 5 / 7][path[0]] * move[path[:-1], path[1:]].prod()
        total += chance * stats.norm.pdf(errors, 0, 0.8).prod()
    assert model.log_likelihood(series(y)) == pytest.approx([np.log(total)])


def test_the_criteria_count_only_the_values_that_are_modelled(tmp_path):
    (path := tmp_path / "model.rn").write_text(SMOOTHER.replace("first 1", "first n") + "const n = 1")
    _, table = recnet.select(path, series(Y), constants={"n": [1, 4]}, backend="reference")
    penalties = [row["bic"] + 2 * row["log_likelihood"] for row in table]
    assert penalties == pytest.approx(np.log([9, 6]))


@pytest.mark.full
@pytest.mark.parametrize("text", [HAMILTON, SEASONAL], ids=["hidden", "plain"])
def test_the_compiler_agrees_with_the_interpreter(text):
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        report = verify(text, series(Y, Y[:2], without(np.r_[Y, Y], 7)))
    assert report.ok, report


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_draw_goes_on_from_the_first_values(backend):
    model = model_of(SEASONAL, backend)
    model.params["sd"] = 1e-9
    wanted = list(Y[:3])
    for _ in range(7):
        wanted.append(0.5 * wanted[-1] + 0.25 * wanted[-3])
    assert model.sample(series(Y), seed=0).nodes["y"] == pytest.approx(wanted)
    with pytest.raises(DataError, match=r"node 1: .* a draw goes on from its first 3 values"):
        model.sample(series(without(Y, 1)), seed=0)


def test_residuals_begin_after_the_first_values():
    wanted = (Y - seasonal(Y)[0]) / (2 * np.sqrt(np.roll(Y, 1)))
    assert model_of(SEASONAL).residuals(series(Y))["y"] == pytest.approx(wanted, nan_ok=True)


def test_sequences_that_are_all_given_are_nothing_to_fit():
    with pytest.raises(DataError, match="`y` is `given first 3`, so only a later value"):
        model_of(SEASONAL).fit(series(Y[:3], Y[:2]))
