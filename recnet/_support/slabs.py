"""These functions work on huge arrays a slab at a time, as Python handles Ctrl-C only between NumPy calls."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SLAB = 1 << 22
"""A slab has this many entries, which take some hundredths of a second."""


def slabs(count: int, width: int = 1) -> Iterator[slice]:
    """Yield slices that cover `count` rows, each of `width` entries."""
    rows = max(1, SLAB // max(width, 1))
    return (slice(start, start + rows) for start in range(0, count, rows))


def filled(count: int, value: float, dtype: DTypeLike) -> NDArray[Any]:
    """Do as `np.full` does, a slab at a time."""
    array = np.empty(count, dtype)
    for slab in slabs(count):
        array[slab] = value
    return array


def converted(vector: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Do as `vector.astype` does, a slab at a time."""
    array = np.empty(len(vector), dtype)
    for slab in slabs(len(vector)):
        array[slab] = vector[slab]
    return array


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate parts of one dtype, a slab at a time. A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    if sum(part.size for part in parts) <= SLAB:
        return np.concatenate(parts)
    rest = array = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    for part in parts:
        own, rest = rest[: len(part)], rest[len(part) :]
        for slab in slabs(len(part), array[0].size):
            own[slab] = part[slab]
    return array


def stacked(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Do as `np.column_stack` does for columns of one dtype, a slab at a time."""
    array = np.empty((len(columns[0]), len(columns)), columns[0].dtype)
    for slab in slabs(*array.shape):
        np.stack([column[slab] for column in columns], axis=1, out=array[slab])
    return array


def repeated(values: NDArray[Any], counts: NDArray[np.int64]) -> NDArray[Any]:
    """Do as `np.repeat` does, a slab at a time."""
    if counts.sum() <= SLAB:
        return np.repeat(values, counts)
    starts = np.append(0, np.cumsum(counts))
    array = np.empty(starts[-1], values.dtype)
    bounds = np.searchsorted(starts, np.arange(0, starts[-1], SLAB)).tolist()
    for first, last in pairwise([*bounds, len(values)]):
        array[starts[first] : starts[last]] = np.repeat(values[first:last], counts[first:last])
    return array
