import numpy as np
from numpy.typing import NDArray

from recnet.inference._graph import CheckedGraph

def run(
    view: CheckedGraph,
    first: int,
    last: int,
    log_tables: NDArray[np.float64],
    parents: NDArray[np.int32],
    node_offsets: NDArray[np.int64],
    limit: float,
    weights: NDArray[np.float64] | None = None,
    totals: NDArray[np.float64] | None = None,
) -> tuple[NDArray[np.float64], tuple[int, float] | None]: ...
