import numpy as np
from numpy.typing import NDArray

def levels(
    child_offsets: NDArray[np.int64], children: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
