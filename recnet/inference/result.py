"""What a sum over the hidden variables of some structures gives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Result:
    """An impossible structure has -inf and zeros. One with NaN or +inf among its logs has NaN throughout."""

    exact: ClassVar[bool] = True

    log_partition: NDArray[np.float64]
    """By structure: the log of the total weight of its assignments."""
    weights: NDArray[np.float64]
    """By table entry: the probability that its factor is its group's choice and its scope has these values,
    which is the derivative of `log_partition` by the entry's log. Empty unless marginals were asked for."""
    marginals: NDArray[np.float64]
    """Each vertex's distribution, end to end. Empty unless marginals were asked for."""
