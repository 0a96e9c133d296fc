import numpy as np
from numpy.typing import NDArray

def hash_cons(
    offsets: NDArray[np.int64],
    child_offsets: NDArray[np.int64],
    children: NDArray[np.int32],
    node_keys: NDArray[np.int64],
    link_keys: NDArray[np.int64],
) -> NDArray[np.int32]: ...
