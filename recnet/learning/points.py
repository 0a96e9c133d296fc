"""The observed values of some variables as points, known by their moments and by chosen rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import Values
from recnet.learning.problem import Coded, Each

Array = NDArray[np.float64]
Rows = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Moments:
    """The moments of some points, entry by entry. An entry that is NaN is absent."""

    count: int
    present: Rows
    """The number of points that have each entry."""
    mean: Array
    squares: Array
    """The summed squares of the distances from the mean."""
    least: Array
    most: Array

    @classmethod
    def of(cls, points: Array) -> "Moments":
        known = ~np.isnan(points)
        mean = points.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        squares = np.square(points - mean).sum(axis=0, where=known)
        extremes = (
            points.min(axis=0, initial=np.inf, where=known),
            points.max(axis=0, initial=-np.inf, where=known),
        )
        return cls(len(points), known.sum(axis=0), mean, squares, *extremes)

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.squares / np.maximum(self.present, 1))

    def __add__(self, other: "Moments") -> "Moments":
        present = self.present + other.present
        gap, share = other.mean - self.mean, other.present / np.maximum(present, 1)
        return Moments(
            self.count + other.count,
            present,
            self.mean + share * gap,
            self.squares + other.squares + np.square(gap) * self.present * share,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
        )


class Points:
    """One variable's values after another's, in rows of `width` numbers; by default a row for each value."""

    def __init__(self, each: Each, variables: Sequence[str], width: int | None = None) -> None:
        self._each, self._width = each, width
        found = {name: list(each(partial(_moments, name, width))) for name in variables}
        self._counts = {name: [moments.count for moments in parts] for name, parts in found.items()}
        self.moments = reduce(Moments.__add__, (moments for parts in found.values() for moments in parts))

    def __len__(self) -> int:
        return self.moments.count

    def take(self, rows: Rows) -> Array:
        """The points with these numbers."""
        order, start, taken = np.argsort(rows), 0, list[Array]()
        ascending = rows[order]
        for name, counts in self._counts.items():
            wanted = []
            for count in counts:
                low, high = np.searchsorted(ascending, [start, start + count])
                wanted.append(ascending[low:high] - start)
                start += count
            taken += self._each(partial(_rows, name, self._width, wanted))
        return np.concatenate(taken)[np.argsort(order)]


def _points(values: Values, width: int | None) -> Array:
    known = values.data[values.present].astype(np.float64)
    if values.data.dtype == np.int32:  # A `categorical(2)`, where "one of these" says nothing.
        known = known[known >= 0]
    return known.reshape(-1, width or math.prod(values.data.shape[1:]))


def _moments(name: str, width: int | None, _: int, values: Coded) -> Moments:
    return Moments.of(_points(values[name], width))


def _rows(name: str, width: int | None, wanted: Sequence[Rows], part: int, values: Coded) -> Array:
    return _points(values[name], width)[wanted[part]]
