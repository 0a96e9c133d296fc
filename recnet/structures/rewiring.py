"""What the reshapings have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.columns import Column, Text
from recnet.structures.packing import concatenate


def take_or_absent(column: Column, rows: NDArray[np.integer[Any]]) -> Column:
    """The chosen rows, and no value where the row is -1."""
    if (rows >= 0).all():
        return column.take(rows)
    return concatenate([column, Text.absent(1)]).take(np.where(rows < 0, len(column), rows))
