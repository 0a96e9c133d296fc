import numpy as np
from numpy.typing import NDArray

def order(
    factors: NDArray[np.int64],
    spans: NDArray[np.int64],
    node_factors: NDArray[np.int64],
    offsets: NDArray[np.int64],
    ids: NDArray[np.int64],
    width: int,
    ranks: NDArray[np.int64],
    parents: NDArray[np.int64],
) -> int | None: ...

class Plan:
    too_wide: int
    column_offsets: NDArray[np.int64]
    pivots: NDArray[np.int64]
    def __init__(
        self,
        factors: NDArray[np.int64],
        spans: NDArray[np.int64],
        child_offsets: NDArray[np.int64],
        children: NDArray[np.int64],
        factor_offsets: NDArray[np.int64],
        members: NDArray[np.int64],
        width: int,
        widest: int,
    ) -> None: ...
    def solve(
        self,
        query: int,
        structures: NDArray[np.int64],
        widest_factor: int,
        has_common_states: bool,
        rounding: float,
        tables: NDArray[np.float64],
        derivatives: NDArray[np.float64] | None,
        means: NDArray[np.float64] | None,
        spreads: NDArray[np.float64] | None,
        log_evidence: NDArray[np.float64] | None,
        noise: NDArray[np.float64] | None,
    ) -> tuple[NDArray[np.float64], tuple[int, bool] | None]: ...
