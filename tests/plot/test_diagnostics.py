"""The figures of residuals, under a model whose residuals are its values."""

import numpy as np
import pytest
from scipy import stats

from recnet import DataError, Structures, plot
from tests.plot.drawn import artist, edges, model_of

pytestmark = pytest.mark.filterwarnings("error")

NOISE = "model Noise over sequences\noutput y : real[2]\ny ~ Normal([0, 10], [1, 2])"
Z = np.random.default_rng(0).normal(size=(2, 50))


def series(*rows):
    return Structures.from_sequences([np.c_[0 * np.nan_to_num(z), 10 + 2 * z] for z in rows], "y")


def test_the_sorted_residuals_stand_against_normal_quantiles():
    ax = plot.quantiles(model_of(NOISE), series(np.r_[Z[0], np.nan], Z[1]), entry=1)
    expected = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    assert artist(ax, "residuals").get_xydata() == pytest.approx(np.c_[expected, np.sort(Z.ravel())])
    ranks = np.array([[20, 50, 90]]).T
    exact = stats.norm.ppf(stats.beta.ppf([0.025, 0.975], ranks + 1, 100 - ranks))
    assert edges(ax.collections[0], expected[ranks.ravel()]) == pytest.approx(exact.T, abs=0.03)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("normal quantile", "residual of y[1]")


def test_the_autocorrelation_pairs_only_steps_of_one_sequence():
    gapped = np.where(np.arange(50) == 7, np.nan, Z[0])
    ax = plot.autocorrelation(model_of(NOISE), series(gapped, Z[1]), entry=1, lags=3)
    centred = np.nan_to_num(np.array([gapped, Z[1]]) - np.nanmean([gapped, Z[1]]))
    sums = sum(np.correlate(row, row, "full")[49:53] for row in centred)
    assert artist(ax, "autocorrelation").get_xydata() == pytest.approx(np.c_[[1, 2, 3], sums[1:] / sums[0]])
    assert edges(ax.collections[0], [0.5])[1] == pytest.approx(1.959964 * np.sqrt(96) / 99)


def test_the_lags_end_with_the_longest_sequence():
    ax = plot.autocorrelation(model_of(NOISE), series(Z[0, :4]), entry=1)
    assert artist(ax, "autocorrelation").get_xdata().tolist() == [1, 2, 3]
    with pytest.raises(DataError, match="no sequence has two steps"):
        plot.autocorrelation(model_of(NOISE), series(Z[0, :1]), entry=1)
    with pytest.raises(DataError, match="no residuals"):
        plot.quantiles(model_of(NOISE), series(Z[0] * np.nan), entry=1)
