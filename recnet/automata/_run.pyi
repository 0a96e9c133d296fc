import numpy as np
from numpy.typing import NDArray

class Runner:
    def __init__(
        self,
        symbol_labels: NDArray[np.int64],
        ranks: NDArray[np.int64],
        starts: NDArray[np.int64],
        cells: NDArray[np.int32],
        final: NDArray[np.uint8],
        deterministic: bool,
    ) -> None: ...
    @property
    def words(self) -> int: ...
    def accepts(
        self,
        offsets: NDArray[np.int64],
        roots: NDArray[np.int32],
        child_offsets: NDArray[np.int64],
        children: NDArray[np.int32],
        symbols: NDArray[np.int32],
        largest: int,
    ) -> NDArray[np.bool_]: ...
