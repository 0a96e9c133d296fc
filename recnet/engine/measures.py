"""The sums behind each metric of one output. Those of several parts add up to those of the whole."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Measure(Protocol):
    def __add__(self, other: Self) -> Self: ...

    def value(self) -> float | None:
        """`None` where the targets leave it undefined."""


@dataclass(frozen=True, slots=True)
class Mean:
    """A mean over rows, or its square `root`."""

    total: float
    rows: int
    root: bool = False

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.total + other.total, self.rows + other.rows, self.root)

    def value(self) -> float | None:
        if not self.rows:
            return None
        return float((self.total / self.rows) ** 0.5) if self.root else self.total / self.rows


@dataclass(frozen=True, slots=True)
class MacroF1:
    """The mean F1 of the classes that occur or are predicted."""

    hits: NDArray[np.int64]
    cases: NDArray[np.int64]
    """By class, how often it is true plus how often it is predicted."""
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

    parts: tuple[tuple[NDArray[Any], NDArray[np.bool_]], ...]
    """Scores and truths, each of shape (rows, entries). No smaller summary gives the exact area."""

    def __add__(self, other: "AreaUnderCurve") -> "AreaUnderCurve":
        return AreaUnderCurve(self.parts + other.parts)

    def value(self) -> float | None:
        scores, truths = (np.concatenate(arrays).T for arrays in zip(*self.parts, strict=True))
        areas = [
            _area(np.sort(own[truth]), np.sort(own[~truth]))
            for own, truth in zip(scores, truths, strict=True)
            if truth.any() and not truth.all()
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

    rows: int
    origin: Floats
    mean: Floats
    spread: Floats
    """The sum of squares about the mean."""
    errors: Floats
    """The sum of squared errors."""

    @classmethod
    def of(cls, truth: Floats, errors: Floats) -> "Determination":
        """From targets of shape (rows, entries)."""
        if not len(truth):
            return cls(0, errors, errors, errors, errors)
        moved = truth - truth[0]
        mean = moved.mean(axis=0)
        moved -= mean
        return cls(len(truth), truth[0].copy(), mean, np.einsum("ij,ij->j", moved, moved), errors)

    def __add__(self, other: "Determination") -> "Determination":
        if not (self.rows and other.rows):
            return self if self.rows else other
        rows = self.rows + other.rows
        with np.errstate(all="ignore"):
            apart = (other.origin - self.origin) + (other.mean - self.mean)
            spread = self.spread + other.spread + apart**2 * (self.rows * other.rows / rows)
            mean = self.mean + apart * (other.rows / rows)
            return Determination(rows, self.origin, mean, spread, self.errors + other.errors)

    def value(self) -> float | None:
        if not (varies := self.spread > 0).any():
            return None
        with np.errstate(all="ignore"):
            return float(np.mean(1 - self.errors[varies] / self.spread[varies]))
