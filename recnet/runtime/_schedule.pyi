from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.skeleton import Skeleton

PLAIN: int
NODES: int
KEYS: int
FIRST_ENDS: int
OTHER_NODES: int
OTHER_ENDS: int
END_NUMBERS: int

class Dataset:
    redundancy: float
    def __init__(
        self, structures: Skeleton, upward: bool, ends: bool = False, waves: NDArray[np.int32] | None = None
    ) -> None: ...
    def share(self, firsts: NDArray[np.int32], redundancy: float, frequent_from: int) -> None: ...
    def walk(self, steps: Sequence[Sequence[Any]], stopping: bool) -> NDArray[np.int32]: ...
    def positions(self) -> NDArray[np.int32]: ...
    def end_ranks(self) -> NDArray[np.int64]: ...
    def set_columns(self, columns: Sequence[tuple[NDArray[Any] | None, int, int]]) -> None: ...
