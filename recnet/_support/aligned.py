"""These arrays start on a cache line, so that no vector load straddles two."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 64


def aligned_copy(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return a C-contiguous copy in `dtype`. An entry too large for that becomes infinite."""
    copy = _aligned(np.empty, values.shape, dtype)
    if values.dtype == dtype:
        copy[...] = values
    else:
        with np.errstate(over="ignore", under="ignore"):
            copy[...] = values
    return copy


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return zeros, whose pages take neither memory nor time until they are written."""
    return _aligned(np.zeros, shape, dtype)


def _aligned(
    allocate: Callable[..., NDArray[Any]], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    memory = allocate(math.prod(shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % ALIGNMENT)
