"""Small operations on flat arrays that are cut into runs by offsets."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Rows = slice | NDArray[np.integer[Any]]
"""A choice of rows: a slice with both ends and no step, or row numbers."""


def frozen(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """A contiguous copy that nobody can change.

    The owner of an array can set its `writeable` flag again. That is refused when `bytes` hold the memory.
    """
    array = np.asarray(values, dtype)
    return np.ndarray(array.shape, array.dtype, array.tobytes())


def offsets_of(sizes: ArrayLike) -> NDArray[np.int64]:
    """The offsets at which runs of these sizes start, followed by the end of the last run."""
    counts = np.asarray(sizes, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The run that each row belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def owner(offsets: NDArray[np.int64], row: int) -> int:
    """The run that one row belongs to."""
    return int(np.searchsorted(offsets, row, side="right")) - 1


@overload
def take_runs(offsets: NDArray[np.int64], runs: slice) -> tuple[NDArray[np.int64], slice]: ...
@overload
def take_runs(
    offsets: NDArray[np.int64], runs: NDArray[np.integer[Any]]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def take_runs(offsets: NDArray[np.int64], runs: Rows) -> tuple[NDArray[np.int64], Rows]:
    """The offsets of the chosen runs when laid end to end, and the rows that they hold."""
    if isinstance(runs, slice):
        ends = offsets[runs.start : runs.stop + 1]
        return ends - ends[0], slice(int(ends[0]), int(ends[-1]))
    starts = offsets[runs]
    sizes = offsets[runs + 1] - starts
    taken = offsets_of(sizes)
    return taken, np.arange(taken[-1]) + np.repeat(starts - taken[:-1], sizes)


def first(mask: NDArray[np.bool_]) -> int | None:
    """The index of the first true row, or `None` if there is none."""
    return int(mask.argmax()) if mask.any() else None
