"""This module defines `Summary`, the table of estimates and standard errors that a paper reports."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, finite_number
from recnet._support.extras import require
from recnet.model.labels import LabelledAxis
from recnet.uncertainty.entries import Status
from recnet_dsl._host.display import Displayed

Array = NDArray[np.float64]

NOTES = {
    Status.ESTIMATED: "",
    Status.FIXED: "fixed",
    Status.BOUNDARY: "on a boundary",
    Status.UNIDENTIFIED: "not identified",
    Status.KINK: "at a kink",
    Status.NO_MAXIMUM: "not at a maximum",
}
MOST_FIXED = 100
"""A fixed parameter with more entries, such as a table of word vectors, has a single row."""


class Row(NamedTuple):
    """One entry of a parameter. The note says why it has no standard error, if it has none."""

    parameter: str
    estimate: float
    standard_error: float
    lower: float
    upper: float
    note: str


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Displayed):
    """A fitted model's estimates, with standard errors from the observed information. It prints itself."""

    estimates: dict[str, NDArray[Any]]
    """The parameters, as in `Model.params`."""
    standard_errors: dict[str, Array]
    """The standard errors on the natural scale, with NaN where the data supports none."""
    log_likelihood: float
    parameters: int
    """The number of parameters that the data identifies."""
    observations: float
    """The number of observations, by which BIC goes."""
    _model: str = field(kw_only=True)
    _kinds: Mapping[str, str] = field(kw_only=True)
    _status: Mapping[str, NDArray[np.int8]] = field(kw_only=True)
    _axes: Mapping[str, Sequence[LabelledAxis]] = field(kw_only=True)
    _remarks: Sequence[str] = field(kw_only=True)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return aic(self.log_likelihood, self.parameters)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return bic(self.log_likelihood, self.parameters, self.observations)

    def intervals(self, level: float = 0.95) -> dict[str, Array]:
        """Return confidence intervals, with the lower and the upper end on a last axis.

        They are symmetric in the logarithm of a rate or a variance, and in the logit of a probability.
        """
        if finite_number("level", level, zero=False) >= 1:
            raise ArgumentError(f"`level` must be below 1, as 0.95 is, not {level!r}")
        reach = -NormalDist().inv_cdf((1 - float(level)) / 2) * np.array([-1.0, 1.0])
        return {
            name: _interval(self._kinds[name], value.astype(np.float64), self.standard_errors[name], reach)
            for name, value in self.estimates.items()
        }

    def to_pandas(self, level: float = 0.95) -> Any:
        """Return the table as a `DataFrame`, with a row for each entry, indexed by its label."""
        pandas = require("pandas", extra="pandas", purpose="`to_pandas`")
        return pandas.DataFrame(list(self._rows(level)), columns=Row._fields).set_index("parameter")

    def __repr__(self) -> str:
        return self._text(0.95)

    def _rows(self, level: float) -> Iterator[Row]:
        intervals = self.intervals(level)
        for name, value in self.estimates.items():
            if value.size > MOST_FIXED and (self._status[name] == Status.FIXED).all():
                yield Row(name, math.nan, math.nan, math.nan, math.nan, NOTES[Status.FIXED])
                continue
            places = itertools.product(*(axis.labels for axis in self._axes[name]))
            for at, labels in zip(np.ndindex(value.shape), places, strict=True):
                label = f"{name}[{', '.join(map(str, labels))}]" if labels else name
                numbers = value[at], self.standard_errors[name][at], *intervals[name][at]
                estimate, error, lower, upper = map(float, numbers)
                yield Row(label, estimate, error, lower, upper, NOTES[Status(self._status[name].item(at))])

    def _heading(self) -> tuple[str, str]:
        """The sizes, and the measures of fit."""
        counts = {"observation": self.observations, "identified parameter": self.parameters}
        sizes = ", ".join(f"{count:,.12g} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return sizes, f"log-likelihood {self.log_likelihood:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}"

    def _cells(self, level: float) -> list[tuple[str, ...]]:
        """The header and the rows, as they are shown."""
        rows = [
            (row.parameter, *("" if math.isnan(x) else f"{x:.6g}" for x in row[1:-1]), row.note)
            for row in self._rows(level)
        ]
        ends = (f"{50 + 50 * side * level:.6g} %" for side in (-1, 1))
        return [("parameter", "estimate", "std. error", *ends, ""), *rows]

    def _text(self, level: float) -> str:
        cells = [(_one_line(label), *rest) for label, *rest in self._cells(level)]
        first, *widths, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
        table = (
            "  ".join([label.ljust(first), *map(str.rjust, numbers, widths), note]).rstrip()
            for label, *numbers, note in cells
        )
        sizes, measures = self._heading()
        remarks = ["", *self._remarks] if self._remarks else []
        return "\n".join([f"{self._model}: {sizes}", measures, "", *table, *remarks])


def aic(log_likelihood: float, parameters: int) -> float:
    return 2 * parameters - 2 * log_likelihood


def bic(log_likelihood: float, parameters: int, observations: float) -> float:
    return parameters * math.log(max(observations, 1)) - 2 * log_likelihood


def _interval(kind: str, value: Array, error: Array, reach: Array) -> Array:
    """Wald's interval on a scale that has no bounds, by the delta method, and brought back."""
    value, steps = value[..., None], error[..., None] * reach
    if kind in ("real", "ordered"):
        return value + steps
    with np.errstate(all="ignore"):
        if kind in ("probability", "simplex"):
            odds = value * np.exp(np.clip(steps / (value * (1 - value)), -600, 600))
            return np.asarray(odds / (odds + (1 - value)))
        scaled = value * np.exp(np.clip(steps / value, -600, 600))
    if kind == "covariance":
        return np.where(np.eye(value.shape[-2], dtype=bool)[..., None], scaled, value + steps)
    return np.asarray(scaled)


def _one_line(label: str) -> str:
    """A label's line breaks and control characters are written as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in label)
