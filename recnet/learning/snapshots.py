"""Copies of the parameters to go back to. Most rows of a large embedding cannot change, and are left out."""

from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.backend import Arrays
from recnet.encoding.alphabets import owner_of
from recnet.learning.problem import Coded, Problem
from recnet_dsl.declarations import Parameter, Signature
from recnet_dsl.types import Open

Rows = NDArray[np.intp]


class Snapshots:
    """Takes and restores all that steps on `data` can change of the parameters `free`."""

    def __init__(self, signature: Signature, free: Iterable[Parameter], data: Problem) -> None:
        self._rows = {parameter.name: _rows_read(signature, parameter, data) for parameter in free}

    def take(self, params: Arrays) -> Arrays:
        return {
            name: params[name].copy() if rows is None else params[name].take(rows, axis=0)
            for name, rows in self._rows.items()
        }

    def put(self, arrays: Arrays, snapshot: Arrays) -> None:
        """Undo `take`, in place."""
        for name, rows in self._rows.items():
            arrays[name][... if rows is None else rows] = snapshot[name]

    def restored(self, params: Arrays, snapshot: Arrays) -> dict[str, NDArray[Any]]:
        """`params` as they were. They are not changed, so Ctrl-C cannot leave a mix of two epochs."""
        arrays = dict(params)
        for name, rows in self._rows.items():
            arrays[name] = aligned_copy((snapshot if rows is None else params)[name], params[name].dtype)
            if rows is not None:
                arrays[name][rows] = snapshot[name]
        return arrays


def _rows_read(signature: Signature, parameter: Parameter, data: Problem) -> Rows | None:
    """The rows of a sparse parameter that the data can select; `None` if that is most, or is not known."""
    if not (parameter.sparse and isinstance(axis := parameter.shape[0], Open)):
        return None
    inputs = [v for v in signature.variables if v.role == "input" and owner_of(v) == axis.alphabet]
    if not inputs or any(variable.hidden for variable in inputs):
        return None
    size = data.sizes[axis.alphabet] + axis.extra
    rows = np.flatnonzero(reduce(np.logical_or, data.each(partial(_read, [v.name for v in inputs], size))))
    return rows if 2 * len(rows) < size else None


def _read(inputs: Iterable[str], size: int, _: int, values: Coded) -> NDArray[np.bool_]:
    # Nil has the last row where it has any, and the code of an absent value marks just that one.
    read = np.zeros(size, bool)
    read[-1] = True
    for name in inputs:
        read[values[name].data] = True
    return read
