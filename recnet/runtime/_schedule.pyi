from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures import Structures

PLAIN: int
NODES: int
KEYS: int

class Dataset:
    redundancy: float
    def __init__(self, structures: Structures, upward: bool) -> None: ...
    def share(self, firsts: NDArray[np.int32], redundancy: float, frequent_from: int) -> None: ...
    def walk(self, steps: Sequence[Sequence[Any]], stopping: bool) -> NDArray[np.int32]: ...
    def positions(self) -> NDArray[np.int32]: ...
    def set_columns(self, columns: Sequence[tuple[NDArray[Any], int, int]]) -> None: ...
