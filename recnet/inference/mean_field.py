"""A lower bound on the likelihood, from a posterior whose vertices and mixture choices are independent.

`field.h` climbs the bound, `search.h` finds where it is finite, and `mean_field.h` chooses where to start.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from recnet.inference._graph import CheckedGraph
from recnet.inference._mean_field import fit
from recnet.inference.graph import FactorGraph
from recnet.inference.result import Result

SWEEPS = 100
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Bound(Result):
    """A mean-field result. A bound of -inf means that a limited search found no possible assignment.

    A hard graph may yet have one.
    """

    exact: ClassVar[bool] = False

    state: NDArray[np.float64]
    """The posterior, laid out as marginals are. As `start`, it gives a bound no lower than its own."""


class MeanField:
    """Mean-field inference on a factor graph.

    Ranges and `log_tables` are as for `JunctionTrees`. A structure's result does not depend on its range.

    A structure is swept `sweeps` times, or until a sweep moves none of its probabilities by more than
    `tolerance`. Where `start` has no finite bound, the structure starts afresh.
    """

    def __init__(self, graph: FactorGraph) -> None:
        self._graph = CheckedGraph(graph)

    def sum(
        self,
        first: int,
        last: int,
        log_tables: NDArray[np.float64],
        *,
        marginals: bool,
        start: NDArray[np.float64] | None = None,
        sweeps: int = SWEEPS,
        tolerance: float = TOLERANCE,
    ) -> Bound:
        """The bound as `log_partition`, with weights and marginals under the factored posterior."""
        bounds, state, weights, _ = fit(
            self._graph, first, last, log_tables, start, sweeps, tolerance, with_weights=marginals
        )
        return Bound(bounds, weights, state.copy() if marginals else np.empty(0), state)

    def best(
        self,
        first: int,
        last: int,
        log_tables: NDArray[np.float64],
        *,
        start: NDArray[np.float64] | None = None,
        sweeps: int = SWEEPS,
        tolerance: float = TOLERANCE,
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Each vertex's mode, and the true log weight of that assignment under the best choices."""
        totals, _, _, modes = fit(
            self._graph, first, last, log_tables, start, sweeps, tolerance, with_modes=True
        )
        return modes, totals
