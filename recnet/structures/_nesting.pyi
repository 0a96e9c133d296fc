import numpy as np
from numpy.typing import NDArray

class ScanError(Exception):
    reason: str
    offset: int
    line: int
    def __init__(self, reason: str, offset: int, line: int) -> None: ...

class Ints:
    def __len__(self) -> int: ...
    def array(self) -> NDArray[np.int64]: ...

class Tokens:
    codes: Ints
    def texts(self) -> list[str]: ...

class Forest:
    offsets: Ints
    child_offsets: Ints
    children: Ints
    lines: Ints
