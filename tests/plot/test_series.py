"""The figures of one sequence hold the numbers that they should."""

import sys

import numpy as np
import pytest
from scipy import stats

from recnet import DataError, RecnetError, Structures, plot
from tests.plot.drawn import artist, edges, legend, model_of

pytestmark = pytest.mark.filterwarnings("error")

REGIMES = r"""model Regimes over sequences
state  S : categorical{"_low", "$\\high{$"}
output y : real
param move : simplex[S?, S] = [[0.5, 0.5], [0.5, 0.5], [0.5, 0.5]]
param mu   : real[S] = [0, 4]
S ~ Categorical(move[q^-1 S])
y ~ Normal(mu[S], 1)
"""
WALK = """model Walk over sequences
state  x : real[2]
output y : real
x ~ Normal(q^-1 x, [1, 2])
y ~ Normal(x[1], 3)
"""
AUTOREGRESSION = """model AR over sequences
input  past : real from y
state  lag  : real
output y    : real given first 1
lag = q^-1 past
y ~ Normal(0.8 * lag, 1)
"""
LABELS = ["_low", r"$\high{$"]
Y = np.array([0.5, 4.5, np.nan, 3.0, -1.0, 1.5])


def series(y=Y, **attributes):
    return Structures.from_sequences([{"y": y, **attributes}])


def walk_given_y(steps):
    """The mean and the variance of the walk at each step, by conditioning one multivariate normal."""
    prior, seen = 4.0 * np.minimum.outer(*[np.arange(1, steps + 1)] * 2), np.flatnonzero(~np.isnan(Y))
    gain = prior[:, seen] @ np.linalg.inv(prior[np.ix_(seen, seen)] + 9 * np.eye(len(seen)))
    return gain @ Y[seen], np.diag(prior - gain @ prior[seen])


def test_each_value_has_the_colour_of_its_state(pyplot):
    ax = pyplot.subplots()[1]
    assert plot.states(model_of(REGIMES), series(year=range(2001, 2007)), time="year", ax=ax) is ax
    low, high = (artist(ax, label) for label in LABELS)
    assert low.get_xydata().tolist() == [[2001, 0.5], [2005, -1], [2006, 1.5]]
    assert high.get_xydata().tolist() == [[2002, 4.5], [2004, 3]]
    assert low.get_color() != high.get_color() and low.get_marker() != high.get_marker()
    assert (ax.get_xlabel(), ax.get_ylabel(), legend(ax)) == ("year", "y", LABELS)


def test_text_is_not_read_as_mathematics():
    name, times = r"$\when{$", [rf"$\t{{{step}$" for step in range(6)]
    ax = plot.states(model_of(REGIMES), series(**{name: times}), time=name)
    ax.figure.canvas.draw()  # This would raise an error on any of them.
    assert [label.get_text() for label in ax.get_xticklabels()] == times


def test_steps_are_drawn_in_time_order_at_their_dates():
    days = [f"2024-02-{day}" for day in (29, 28, 20)]
    data = Structures.from_records([{"children": [[1], [2], []], "nodes": {"y": [1, 2, 3], "day": days}}])
    ax = plot.forecast(model_of(WALK), data, steps=1, time="day")
    assert artist(ax, "observed").get_ydata().tolist() == [3, 2, 1]
    assert artist(ax, "observed").get_xdata().astype(str).tolist() == days[::-1]
    assert artist(ax, "median forecast").get_xdata() > np.datetime64(days[0])


def test_smoothed_probabilities_are_stacked():
    ax = plot.smoothed(model_of(REGIMES), series())
    low = np.nan_to_num(1 / (1 + np.exp(4 * Y - 8)), nan=0.5)
    assert edges(artist(ax, LABELS[0]), range(6)) == pytest.approx(np.array([0 * low, low]))
    assert edges(artist(ax, LABELS[1]), range(6)) == pytest.approx(np.array([low, 1 + 0 * low]))


def test_a_smoothed_mean_has_its_band():
    ax = plot.smoothed(model_of(WALK), series(), entry=1, output="y", level=0.8)
    mean, variance = walk_given_y(6)
    assert artist(ax, "smoothed mean").get_ydata() == pytest.approx(mean)
    wanted = np.array(stats.norm.interval(0.8, mean, np.sqrt(variance)))
    assert edges(artist(ax, "80% interval"), range(6)) == pytest.approx(wanted)
    assert artist(ax, "y").get_ydata() == pytest.approx(Y, nan_ok=True)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("step", "x[1]")


def test_a_forecast_covers_the_empty_steps_and_those_asked_for():
    data = series([*Y, None], year=range(2000, 2035, 5))
    ax = plot.forecast(model_of(WALK), data, steps=2, time="year")
    mean, variance = (each[6:] for each in walk_given_y(9))
    assert artist(ax, "median forecast").get_xydata() == pytest.approx(np.c_[[2030, 2035, 2040], mean])
    wanted = np.array(stats.norm.interval(0.95, mean, np.sqrt(variance + 9)))
    assert edges(artist(ax, "95% interval"), [2030, 2035, 2040]) == pytest.approx(wanted)


def test_an_autoregression_is_forecast_from_its_own_draws():
    ax = plot.forecast(model_of(AUTOREGRESSION), series([1.0, 10.0]), steps=3, level=0.8, paths=500)
    mean, variance = 10 * 0.8 ** np.arange(1, 4), np.cumsum(0.64 ** np.arange(3))
    wanted = np.array(stats.norm.interval(0.8, mean, np.sqrt(variance)))
    assert edges(artist(ax, "80% interval"), [2, 3, 4]) == pytest.approx(wanted, abs=0.35)


@pytest.mark.parametrize(
    ("draw", "text", "options", "reason"),
    [
        (plot.states, WALK, {}, "hidden categorical state at the nodes, and the model has none"),
        (plot.states, REGIMES, {"output": "z"}, r"`output` must name .*\(`y`\), not 'z'"),
        (plot.states, REGIMES, {"time": "day"}, "no attribute `day`"),
        (plot.states, REGIMES, {"time": "y"}, "node 2: `y` has no value here"),
        (plot.states, REGIMES + "output z : real\nz ~ Normal(0, 1)", {}, "say which .* `y`, `z`"),
        (plot.smoothed, WALK, {}, "say which entry"),
        (plot.smoothed, WALK, {"entry": 2}, "no entry 2"),
        (plot.smoothed, REGIMES, {"level": 95}, "such as 0.95"),
        (plot.forecast, WALK, {}, "nothing to forecast"),
    ],
)
def test_a_bad_request_is_refused_before_a_figure_is_made(pyplot, draw, text, options, reason):
    with pytest.raises(RecnetError, match=reason):
        draw(model_of(text), series(), **options)
    assert not pyplot.get_fignums()


def test_the_data_must_be_one_sequence():
    with pytest.raises(RecnetError, match=r"has 2 structures: choose one, as in `data\[0\]`"):
        plot.states(model_of(REGIMES), series()[[0, 0]])
    with pytest.raises(DataError, match="the structure branches here"):
        plot.states(model_of(REGIMES), Structures.from_terms(["f(a, b)"]))


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ImportError, match=r"recnet\[plot\]"):
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        plot.states(model_of(REGIMES), series())
