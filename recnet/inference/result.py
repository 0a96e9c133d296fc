"""The result of summing over the hidden variables of a range of structures."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Result:
    """The sums and posteriors of a range of structures.

    An impossible structure has -inf and zeros. One with NaN or +inf among its logs has NaN throughout.
    """

    exact: ClassVar[bool] = True

    log_partition: NDArray[np.float64]
    """The log of the total weight of each structure's assignments."""
    weights: NDArray[np.float64]
    """For each table entry, the probability that its factor is chosen and its scope has these values.

    That is the derivative of `log_partition` by the entry's log. It is empty unless marginals were asked for.
    """
    marginals: NDArray[np.float64]
    """The vertices' distributions, end to end. The array is empty unless marginals were asked for."""
