import numpy as np
from numpy.typing import NDArray

from recnet.runtime._schedule import Dataset

def first_equals(
    dataset: Dataset, order: NDArray[np.int64], node_labels: NDArray[np.int32], link_labels: NDArray[np.int32]
) -> NDArray[np.int32]: ...
