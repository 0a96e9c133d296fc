"""A measure holds the sums behind one metric of one output. The measures of several parts add up."""

import math
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Measure(Protocol):
    def __add__(self, other: Self) -> Self: ...

    def value(self) -> float | None:
        """The metric, or `None` where the targets leave it undefined."""


@dataclass(frozen=True, slots=True)
class Mean:
    """A mean over rows, or its square `root`. For a vector it is the mean of those of its entries."""

    total: float | Floats
    rows: int | NDArray[np.int64]
    """How many rows have a value, by entry."""
    root: bool = False

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.total + other.total, self.rows + other.rows, self.root)

    def value(self) -> float | None:
        totals, rows = np.atleast_1d(self.total, self.rows)
        if not rows.any():
            return None
        mean = float(np.mean(totals[rows > 0] / rows[rows > 0]))
        return math.sqrt(mean) if self.root else mean


@dataclass(frozen=True, slots=True)
class MacroF1:
    """The mean F1 of the classes that occur or are predicted."""

    hits: NDArray[np.int64]
    cases: NDArray[np.int64]
    """How often each class is true, plus how often it is predicted."""
    rows: int

    def __add__(self, other: "MacroF1") -> "MacroF1":
        return MacroF1(self.hits + other.hits, self.cases + other.cases, self.rows + other.rows)

    def value(self) -> float | None:
        if not (met := self.cases > 0).any():
            return 0.0 if self.rows else None
        return float(np.mean(2 * self.hits[met] / self.cases[met]))


@dataclass(frozen=True, slots=True)
class AreaUnderCurve:
    """The chance that a positive row outscores a negative one, where a tie counts half."""

    parts: tuple[tuple[NDArray[Any], NDArray[Any]], ...]
    """Scores and truths, each of shape (rows, entries). No smaller summary gives the exact area.

    A truth is 0 or 1, or NaN where it is absent.
    """

    def __add__(self, other: "AreaUnderCurve") -> "AreaUnderCurve":
        return AreaUnderCurve(self.parts + other.parts)

    def value(self) -> float | None:
        scores, truths = (np.concatenate(arrays).T for arrays in zip(*self.parts, strict=True))
        areas = [
            _area(np.sort(own[positive]), np.sort(own[negative]))
            for own, positive, negative in zip(scores, truths == 1, truths == 0, strict=True)
            if positive.any() and negative.any()
        ]
        return float(np.mean(areas)) if areas else None


def _area(positive: NDArray[Any], negative: NDArray[Any]) -> float:
    if np.isnan(positive[-1]) or np.isnan(negative[-1]):
        return np.nan
    twice = int(
        negative.searchsorted(positive, "left").sum() + negative.searchsorted(positive, "right").sum()
    )
    return twice / (2 * len(positive) * len(negative))


@dataclass(frozen=True, slots=True)
class Determination:
    """R squared, by entry. The mean is kept as a distance from one of the values, so no offset rounds it."""

    rows: NDArray[np.int64]
    origin: Floats
    mean: Floats
    spread: Floats
    """The sum of squares about the mean."""
    errors: Floats
    """The sum of squared errors."""

    @classmethod
    def of(cls, truth: Floats, errors: Floats) -> "Determination":
        """The sums for targets of shape (rows, entries), in which an absent entry is NaN."""
        absent = np.isnan(truth)
        rows = len(truth) - np.count_nonzero(absent, axis=0)
        if not len(truth):
            return cls(rows, errors, errors, errors, errors)
        origin = np.nan_to_num(truth[absent.argmin(axis=0), np.arange(truth.shape[1])])
        moved = truth - origin
        moved[absent] = 0
        mean = moved.sum(axis=0) / np.maximum(rows, 1)
        moved -= mean
        moved[absent] = 0
        return cls(rows, origin, mean, np.einsum("ij,ij->j", moved, moved), errors)

    def __add__(self, other: "Determination") -> "Determination":
        rows, origin = self.rows + other.rows, np.where(self.rows, self.origin, other.origin)
        share = other.rows / np.maximum(rows, 1)
        with np.errstate(all="ignore"):
            apart = np.where(other.rows, (other.origin - origin) + (other.mean - self.mean), 0)
            spread = self.spread + other.spread + apart * (self.rows * share) * apart
            return Determination(rows, origin, self.mean + apart * share, spread, self.errors + other.errors)

    def value(self) -> float | None:
        if not (varies := self.spread > 0).any():
            return None
        with np.errstate(all="ignore"):
            return float(np.mean(1 - self.errors[varies] / self.spread[varies]))
