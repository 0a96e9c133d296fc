"""The nodes that lie strictly above or below some nodes, found in linear time."""

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import owners
from recnet.structures.structures import Structures


def below(data: Structures, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the nodes that are descendants of a marked node."""
    links = data.children >= 0
    return _reached(owners(data.child_offsets)[links], data.children[links], marked)


def above(data: Structures, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the nodes that are ancestors of a marked node."""
    links = data.children >= 0
    return _reached(data.children[links], owners(data.child_offsets)[links], marked)


def _reached(
    tails: NDArray[np.integer], heads: NDArray[np.integer], marked: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    # The links that leave a marked node leave one new node instead, from which the search starts.
    start = len(marked)
    ends = np.where(marked[tails], start, tails).astype(np.int32), heads.astype(np.int32)
    graph = coo_array((np.ones(len(heads)), ends), shape=(start + 1, start + 1))
    reached = np.zeros(start + 1, bool)
    reached[breadth_first_order(graph.tocsr(), start, return_predecessors=False)] = True
    return reached[:-1]
