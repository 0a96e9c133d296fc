"""A caller gets views through which it cannot reshape or free an array that compiled code reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Opaque:
    __slots__ = ("__array_interface__", "_array")

    def __init__(self, array: NDArray[Any]) -> None:
        self.__array_interface__, self._array = array.__array_interface__, array


def read_only_view(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view whose memory's owner cannot be reached. Its entries are writable if those of `array` are.

    A view would not do. Its `base` is the array itself or the owner of its memory, and a caller could give
    that another shape, type or size.
    """
    memory: object = array.base
    if isinstance(memory, bytes) and len(memory) == array.nbytes and array.flags.c_contiguous:
        return np.ndarray(array.shape, array.dtype, memory)
    return np.asarray(_Opaque(array))
