"""Figures of a model's residuals, which are independent and standard normal if the model is right."""

from statistics import NormalDist

import numpy as np

from recnet._support.arguments import whole_number
from recnet._support.reporting import warn_of_data
from recnet.model import Model
from recnet.plot import style
from recnet.plot.style import Axes
from recnet.plot.subjects import Array, Subject, an_output, half_width, require_sequences
from recnet.structures import Structures


def quantiles(
    model: Model,
    data: Structures,
    output: str | None = None,
    *,
    entry: int | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the sorted residuals of all the structures against the standard normal's quantiles.

    Under the model, each point lies in the band with about the probability `level`.
    """
    shown, width = an_output(model, output, entry), half_width(level)
    residuals = _residuals(model, data, shown)
    ordered = np.sort(residuals[~np.isnan(residuals)])
    shares = (np.arange(len(ordered)) + 0.5) / len(ordered)
    expected = np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
    # The standard error of an order statistic, in a large sample.
    spread = width * np.sqrt(2 * np.pi * shares * (1 - shares) / len(ordered)) * np.exp(expected**2 / 2)
    ax = style.axes(ax, style.SQUARE, x="normal quantile", y=f"residual of {shown.label}")
    ax.fill_between(expected, expected - spread, expected + spread, **style.BAND)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=style.PALETTE[0], linewidth=1)
    ax.plot(expected, ordered, ".", color=style.INK, markersize=3.5, label="residuals")
    return ax


def autocorrelation(
    model: Model,
    data: Structures,
    output: str | None = None,
    *,
    entry: int | None = None,
    lags: int = 20,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the autocorrelation of the residuals within sequences, from the lag 1 to `lags`.

    Under the model, each lies in the band with about the probability `level`.
    """
    shown, width = an_output(model, output, entry), half_width(level)
    require_sequences(data)
    most = min(whole_number("lags", lags, least=1), int(data.heights.max(initial=0)))
    residuals = _residuals(model, data, shown)
    if not most:
        raise data._error("no sequence has two steps, so there is no autocorrelation")
    correlations, errors = _correlations(residuals - np.nanmean(residuals), data, most)
    places = np.arange(1, most + 1)
    ax = style.axes(ax, style.SQUARE, x=f"lag in residuals of {shown.label}", y="autocorrelation")
    edges, spread = np.arange(most + 1) + 0.5, width * np.append(errors, errors[-1])
    ax.fill_between(edges, -spread, spread, step="post", **style.BAND)
    ax.axhline(0, color=style.PALETTE[0], linewidth=1)
    ax.vlines(places, 0, correlations, color=style.INK, linewidth=1)
    ax.plot(places, correlations, "o", color=style.INK, markersize=3, label="autocorrelation")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=5, steps=[1, 2, 5, 10])
    return ax


def _correlations(centred: Array, data: Structures, most: int) -> tuple[Array, Array]:
    """The sample autocorrelation at each lag, and its standard error if the values are independent."""
    # Each array has one more entry, which stands for the steps before the first.
    before = np.full(len(centred) + 1, -1)
    before[np.flatnonzero(data.outdegrees)] = data.children[data.children >= 0]
    values, earlier = np.append(centred, np.nan), np.arange(len(before))
    sums, pairs = np.zeros(most), np.zeros(most)
    for lag in range(most):
        earlier = before[earlier]
        products = values * values[earlier]
        sums[lag], pairs[lag] = np.nansum(products), np.isfinite(products).sum()
    with np.errstate(invalid="ignore"):
        correlations = np.where(pairs > 0, sums, np.nan) / np.nansum(centred**2)
    return correlations, np.sqrt(pairs) / np.isfinite(centred).sum()


def _residuals(model: Model, data: Structures, shown: Subject) -> Array:
    """The residuals, with NaN where there is none to draw."""
    residuals = shown.of(model.residuals(data)[shown.name])
    if count := int(np.isinf(residuals).sum()):
        warn_of_data(
            f"`{shown.label}` has {count:,} infinite residual{'s' * (count > 1)}, which the plot leaves out: "
            "the model all but rules out such values"
        )
    if not np.isfinite(residuals).any():
        raise data._error(f"`{shown.label}` has no residuals in this data, so there is nothing to draw")
    return np.where(np.isfinite(residuals), residuals, np.nan)
