import numpy as np
from numpy.typing import NDArray

def preorder(
    child_offsets: NDArray[np.int64], children: NDArray[np.int32], roots: NDArray[np.int64], count: int
) -> NDArray[np.int64]: ...
def chain_lengths(order: NDArray[np.int64], before: NDArray[np.int64]) -> NDArray[np.int64]: ...
