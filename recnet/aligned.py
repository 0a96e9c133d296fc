"""Arrays that start on a cache line, so that no vector load straddles two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 64


def aligned_copy(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A C-contiguous copy in `dtype`. An entry too large for that becomes infinite."""
    size = values.size * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + size].view(dtype).reshape(values.shape)
    with np.errstate(over="ignore", under="ignore"):
        copy[...] = values
    return copy
