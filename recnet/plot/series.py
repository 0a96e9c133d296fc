"""Figures of one sequence: its decoded states, a smoothed state, and a forecast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, whole_number
from recnet.engine.evidence import observable
from recnet.model import Model
from recnet.plot import style
from recnet.plot.style import Axes
from recnet.plot.subjects import (
    Array,
    Subject,
    a_state,
    an_output,
    gaussian_moments,
    half_width,
    require_one,
    value_labels,
)
from recnet.plot.timeline import Timeline
from recnet.structures import Structures

NODES_AT_ONCE = 1 << 16


def states(
    model: Model,
    data: Structures,
    output: str | None = None,
    *,
    state: str | None = None,
    entry: int | None = None,
    time: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw an output's values, each in the colour of its step's state on the most probable path.

    `time` names the attribute for the horizontal axis, and `entry` chooses an entry of a vector.
    """
    shown, hidden = an_output(model, output, entry), a_state(model, state, None, categorical=True)
    line = Timeline(data, time)
    values, decoded = shown.observed(model, data)[line.order], model.decode(data)[hidden.name][line.order]
    ax = line.axes(ax, shown.label)
    ax.plot(line.places, values, color=style.FAINT, linewidth=0.7, zorder=1)
    alphabet, labels, handles = model.alphabets[hidden.name], value_labels(model, hidden), []
    for code, colour in enumerate(style.colours(len(alphabet))):
        steps = (decoded == alphabet[code]) & ~np.isnan(values)
        marks = {"marker": style.MARKERS[code % len(style.MARKERS)], "markersize": _marker_size(values)}
        handles += ax.plot(
            line.places[steps], values[steps], linestyle="", color=colour, label=labels[code], **marks
        )
    style.legend(ax, handles, labels)
    return ax


def smoothed(
    model: Model,
    data: Structures,
    state: str | None = None,
    *,
    entry: int | None = None,
    output: str | None = None,
    level: float = 0.95,
    time: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a hidden state given all the data: its mean and a band, or its probabilities, stacked.

    The band of a Gaussian state holds it with the probability `level` at each step. `output` names a scalar
    output whose values are drawn with it.
    """
    hidden, line, width = a_state(model, state, entry), Timeline(data, time), half_width(level)
    if not hidden.variable.gaussian:
        if output is not None:
            raise ArgumentError(
                f"`{hidden.name}` is categorical, so no `output` shares its axis; see `states`"
            )
        return _probabilities(model, data, hidden, line, ax)
    shown = None if output is None else an_output(model, output, None)
    mean, variance = (rows[line.order] for rows in gaussian_moments(model, data, hidden))
    ax = line.axes(ax, hidden.label)
    drawn = {} if shown is None else {shown.label: _points(ax, line, shown.observed(model, data)[line.order])}
    spread = width * np.sqrt(variance)
    drawn["smoothed mean"] = ax.plot(line.places, mean, color=style.PALETTE[0], linewidth=1.5)[0]
    band = ax.fill_between(line.places, mean - spread, mean + spread, **style.BAND)
    _name(ax, drawn | {f"{style.percent(level)} interval": band})
    return ax


def _probabilities(model: Model, data: Structures, hidden: Subject, line: Timeline, ax: Axes | None) -> Axes:
    chances, labels = model.posteriors(data)[hidden.name][line.order], value_labels(model, hidden)
    ax = line.axes(ax, "smoothed probability")
    areas = ax.stackplot(line.places, chances.T, colors=style.colours(len(labels)), linewidth=0)
    ax.set(ylim=(0, 1), xmargin=0)
    _name(ax, dict(zip(labels, areas, strict=True)))
    return ax


def forecast(
    model: Model,
    data: Structures,
    output: str | None = None,
    *,
    steps: int = 0,
    entry: int | None = None,
    level: float = 0.95,
    time: str | None = None,
    paths: int = 2000,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw an output's values, and after the last of them the median and the band of its forecast.

    The forecast covers the steps without a value at the end of the data, and `steps` more. A model that reads
    its own history is forecast beyond the first of them by drawing so many `paths`, from the `seed`.
    """
    shown = an_output(model, output, entry)
    half_width(level)
    require_one(data, "sequence")
    data = data.extended(steps)
    line = Timeline(data, time)
    values = shown.observed(model, data)[line.order]
    start = int(np.flatnonzero(~np.isnan(values)).max(initial=-1)) + 1
    if start == len(values):
        raise ArgumentError(
            f"`{shown.label}` has a value at the last step, so there is nothing to forecast\n"
            "help: `steps=10` looks ten steps ahead"
        )
    signature, future = model._state.engine.signature, line.order[start:]
    given, levels = [v.name for v in observable(signature)], [(1 - level) / 2, 0.5, (1 + level) / 2]
    if len(future) > 1 and any(variable.history for variable in signature.variables):
        drawn = _paths(model, data, shown, future, given, whole_number("paths", paths, least=1), seed)
        low, median, high = np.quantile(drawn, levels, axis=0)
    else:
        low, median, high = shown.of(model.predict_quantiles(data, levels, given=given)[shown.name])[future].T
    ax, ahead = line.axes(ax, shown.label), line.places[start:]
    dots = {"marker": ".", "markersize": _marker_size(values)}
    past = ax.plot(line.places[:start], values[:start], color=style.INK, linewidth=0.8, **dots)[0]
    middle = ax.plot(ahead, median, color=style.PALETTE[0], linewidth=1.5, **dots)[0]
    if len(ahead) == 1:  # A band of one step has no width.
        band = ax.vlines(ahead, low, high, **style.BAND | {"linewidth": 5})
    else:
        band = ax.fill_between(ahead, low, high, **style.BAND)
    _name(ax, {"observed": past, "median forecast": middle, f"{style.percent(level)} interval": band})
    return ax


def _paths(
    model: Model,
    data: Structures,
    shown: Subject,
    nodes: NDArray[Any],
    given: list[str],
    count: int,
    seed: int,
) -> Array:
    """Draw the values at some nodes of one sequence, with a row for each of `count` draws."""
    at_once = max(NODES_AT_ONCE // len(data.heights), 1)
    random, found = np.random.default_rng(whole_number("seed", seed, least=0)), []
    for done in range(0, count, at_once):
        copies = data[np.zeros(min(at_once, count - done), np.intp)]
        drawn = model.sample(copies, seed=int(random.integers(2**63)), given=given)
        found.append(shown.observed(model, drawn).reshape(len(copies), -1)[:, nodes])
    return np.concatenate(found)


def _points(ax: Axes, line: Timeline, values: Array) -> Any:
    return ax.plot(line.places, values, ".", color=style.INK, markersize=_marker_size(values))[0]


def _marker_size(values: Array) -> float:
    return float(np.clip(45 / np.sqrt(len(values)), 1.5, 4.5))


def _name(ax: Axes, drawn: dict[str, Any]) -> None:
    """Label what was drawn, and list it in a legend."""
    for label, artist in drawn.items():
        artist.set_label(label)
    style.legend(ax, list(drawn.values()), list(drawn))
