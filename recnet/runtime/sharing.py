"""Equal substructures, whose states a causal model need compute only once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.runtime._schedule import Dataset
from recnet.runtime._sharing import first_equals
from recnet.structures import Structures


def equal_substructures(
    dataset: Dataset,
    structures: Structures,
    of_nodes: Sequence[NDArray[Any]],
    of_links: Sequence[NDArray[Any]],
) -> tuple[NDArray[np.int32], int]:
    """For each node, the one that stands for all with equal labels on and below them; and how many do so."""
    heights = structures.heights
    # NumPy sorts 16-bit keys by counting.
    order = np.argsort(
        heights.astype(np.uint16) if heights.max(initial=0) < 2**16 else heights, kind="stable"
    )
    labels = _as_words(of_nodes, len(heights)), _as_words(of_links, len(structures.children))
    firsts = first_equals(dataset, order.astype(np.int64, copy=False), *labels)
    return firsts, int(np.count_nonzero(firsts == np.arange(len(firsts), dtype=np.int32)))


def _as_words(columns: Sequence[NDArray[Any]], rows: int) -> NDArray[np.int32]:
    wide = [np.ascontiguousarray(c, np.int32 if c.itemsize < 4 else None) for c in columns if rows]
    return np.hstack([np.empty((rows, 0), np.int32), *(c.reshape(rows, -1).view(np.int32) for c in wide)])
