import numpy as np
from numpy.typing import NDArray

from recnet.inference._graph import CheckedGraph

def fit(
    view: CheckedGraph,
    first: int,
    last: int,
    log_tables: NDArray[np.float64],
    start: NDArray[np.float64] | None,
    sweeps: int,
    tolerance: float,
    *,
    with_weights: bool = False,
    with_modes: bool = False,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]: ...
