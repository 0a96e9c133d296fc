from typing import Any

import numpy as np
from numpy.typing import NDArray

_Wholes = NDArray[np.int64]
_Reals = NDArray[np.float64]

class Stepper:
    def __init__(
        self,
        dtype: np.dtype[Any],
        decoupled: bool,
        gains: _Reals,
        starts: _Wholes,
        diagonal: _Reals,
        others: tuple[_Wholes, _Wholes, _Reals],
        units: dict[int, NDArray[np.float64]],
        largest: int,
    ) -> None: ...
