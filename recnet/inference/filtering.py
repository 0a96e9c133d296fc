"""Marginals given the past only, for causal models on trees and sequences. `filter.h` has the method."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet.inference._filtering import run
from recnet.inference._graph import CheckedGraph
from recnet.inference.graph import FactorGraph
from recnet_dsl.limits import limits

# A set is filtered range by range, and checking all of it for each would take quadratic time.
_checked: WeakKeyDictionary[FactorGraph, CheckedGraph] = WeakKeyDictionary()


def filtered(
    graph: FactorGraph,
    first: int,
    last: int,
    log_tables: NDArray[np.float64],
    parents: NDArray[np.int32],
    node_offsets: NDArray[np.int64],
    *,
    describe: Callable[[int], str] = "structure {}".format,
    totals: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Each vertex's marginal given the factors of its node and of that node's descendants, end to end.

    `parents` (by node, -1 for a root) and `node_offsets` (by structure, and one more) cover the whole set. A
    factor may read only vertices of its node and its descendants. Where those factors are impossible, the
    marginals are zeros. To `totals`, by node, it adds the log-probability of each node's evidence given that
    below it.
    """
    if graph not in _checked:
        _checked[graph] = CheckedGraph(graph)
    parents = np.ascontiguousarray(parents, np.int32)
    node_offsets = np.ascontiguousarray(node_offsets, np.int64)
    more = () if totals is None else (None, totals)
    marginals, refusal = run(
        _checked[graph], first, last, log_tables, parents, node_offsets, limits.memory, *more
    )
    if refusal:
        structure, size = refusal
        limits.check("memory", size, f"filtering {describe(structure)}")
    return marginals
