"""Arrays for a caller, through which the one that compiled code reads cannot be reached."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Loan:
    __slots__ = ("__array_interface__", "_array")

    def __init__(self, array: NDArray[Any]) -> None:
        self.__array_interface__, self._array = array.__array_interface__, array


def read_only_view(array: NDArray[Any]) -> NDArray[Any]:
    """A new array on the same entries, which can be written to if `array` can.

    A view would not do. Its `base` is the array itself or the owner of its memory, and a caller could give
    that another shape, type or size.
    """
    memory: object = array.base
    if isinstance(memory, bytes) and len(memory) == array.nbytes and array.flags.c_contiguous:
        return np.ndarray(array.shape, array.dtype, memory)
    return np.asarray(_Loan(array))
