import numpy as np
from numpy.typing import NDArray

def normalise(
    rows: NDArray[np.float64], present: NDArray[np.float64], slot: float, least: float, covered: bool
) -> None: ...
