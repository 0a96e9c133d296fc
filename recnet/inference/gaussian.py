"""Linear Gaussian factors on many structures, and the order in which their columns are eliminated.

A *column* is one entry of one state at one place. `fronts.h` and `gaussian.h` describe the method.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.slabs import converted
from recnet.errors import LimitError
from recnet.inference._gaussian import Plan, order
from recnet.structures import Structures
from recnet.structures.arrays import offsets_of, owner, owners
from recnet_dsl.limits import limits

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

NODE, WIDTH, CORRELATED, OWN, FIRST_SPAN, LAST_SPAN, SLOPES, TABLE, MEAN, SPREAD = range(10)
"""The fields of a factor, as in `Gaussian` of fronts.h."""
WIDEST_FRONT = 2000
"""The most columns that are held jointly. The time for a front grows with the cube of their number."""


class Query(IntEnum):
    """What to compute beside the log-likelihood, as in gaussian.h."""

    LIKELIHOOD = 0
    DERIVATIVES = 1
    SMOOTHED = 2
    FILTERED = 3
    ONE_STEP_AHEAD = 4
    DRAWN = 5


@dataclass(frozen=True, slots=True)
class Moments:
    """The arrays that a query fills in, where the factors' fields `MEAN` and `SPREAD` say."""

    means: Reals
    spreads: Reals
    log_evidence: Reals
    """By front, the log density of the evidence that a filtered or a one-step query used there."""


class Refused(Exception):
    """A factor has an observed value with no density, or else a matrix that is no covariance."""

    def __init__(self, factor: int, no_density: bool) -> None:
        self.factor, self.no_density = factor, no_density


class Places:
    """The places of factors and of vertices: the nodes, and `own` more before those of each structure.

    A structure's own place has its states, and those of its outputs that have no supersource to stand at.
    """

    def __init__(self, structures: Structures, own: bool) -> None:
        self.structures, self._own = structures, own
        self.offsets = structures.offsets + np.arange(len(structures) + 1) * own

    @property
    def of_nodes(self) -> Integers:
        offsets = self.structures.offsets
        return np.arange(offsets[-1], dtype=np.int64) + (owners(offsets) + 1) * self._own

    def rows(self, places: Integers, by_structure: NDArray[np.bool_]) -> Integers:
        """The node at each of `places`, or else its structure."""
        structures = owners(self.offsets)[places]
        return np.where(by_structure, structures, places - (structures + 1) * self._own)

    def tree(self) -> tuple[Integers, Integers]:
        """A rank that is higher than the children's, and a parent or -1. A structure is its roots' parent.

        Where there are cycles, no Gaussian state is read along a link, and so every node is a root.
        """
        structures, of_nodes, links = self.structures, self.of_nodes, self.structures.children >= 0
        ranks, parents = np.full(self.offsets[-1], self.offsets[-1]), np.full(self.offsets[-1], -1)
        ranks[of_nodes] = structures.heights if structures.acyclic else 0
        if self._own:
            parents[of_nodes] = self.offsets[owners(structures.offsets)]
        if structures.acyclic:
            parents[of_nodes[structures.children[links]]] = of_nodes[owners(structures.child_offsets)[links]]
        return ranks, parents


class Fronts:
    """The plan for `factors`, which are sorted by place. `spans` has the first column and size of each read.

    On a tree the fronts follow the tree, so that each has just the evidence below its node. Where nodes are
    shared, they follow an order of least fill. If there are `common` states, all factors must read them.
    """

    def __init__(
        self, places: Places, factors: Integers, spans: Integers, width: int, *, common: bool
    ) -> None:
        self._structures, self._offsets, self._common = places.structures, places.offsets, common
        structures, self._widest_factor = places.structures, int(factors[:, WIDTH].max(initial=1))
        if factors[:, SLOPES].max(initial=0) > WIDEST_FRONT:
            raise self._too_wide(int(factors[factors[:, SLOPES].argmax(), NODE]))
        ranks, parents, homes = self._forest(places, factors, spans, width)
        nodes = np.lexsort((ranks, owners(self._offsets)))
        front_of = np.empty_like(nodes)
        front_of[nodes] = np.arange(len(nodes))
        self.front_of = front_of
        """The front of each place."""
        below = np.flatnonzero(parents[nodes] >= 0)
        child_offsets, children = _grouped(front_of[parents[nodes[below]]], len(nodes))
        factor_offsets, members = _grouped(front_of[homes], len(nodes))
        self._plan = plan = Plan(
            factors, spans, child_offsets, below[children], factor_offsets, members, width, WIDEST_FRONT
        )
        if plan.too_wide >= 0:
            raise self._too_wide(int(nodes[plan.too_wide]))
        sizes, filled = np.diff(plan.column_offsets), np.flatnonzero(np.diff(self._offsets))
        self.widest = np.zeros(len(structures), np.int64)
        """The columns in each structure's largest front."""
        self.widest[filled] = np.maximum.reduceat(sizes, self._offsets[filled])
        # The smoother keeps the triangle that each front passes up, in a block of up to twice its size.
        passed, self._bytes = sizes - plan.pivots, np.zeros(len(structures))
        self._bytes[filled] = np.add.reduceat(8.0 * passed * (passed + 7) + 64, self._offsets[filled])

    def _forest(
        self, places: Places, factors: Integers, spans: Integers, width: int
    ) -> tuple[Integers, Integers, Integers]:
        """Each place's rank and the parent of its front; and the place whose front has each factor."""
        structures, (ranks, parents), homes = self._structures, places.tree(), factors[:, NODE].copy()
        shared = np.unique(owners(structures.offsets)[structures.indegrees > 1])
        if not (len(shared) and structures.acyclic):
            return ranks, parents, homes
        node_factors = offsets_of(np.bincount(homes, minlength=len(ranks)))
        wide = order(factors, spans, node_factors, self._offsets, shared, width, ranks, parents)
        if wide is not None:
            raise self._too_wide(int(self._offsets[wide]))
        readers = np.repeat(np.arange(len(factors)), factors[:, LAST_SPAN] - factors[:, FIRST_SPAN])
        earliest = ranks[homes] * len(ranks) + homes
        np.minimum.at(earliest, readers, ranks[spans[:, 0] // width] * len(ranks) + spans[:, 0] // width)
        reordered = np.isin(owners(self._offsets)[homes], shared)
        return ranks, parents, np.where(reordered, earliest % len(ranks), homes)

    def _too_wide(self, node: int) -> LimitError:
        reason = (
            "exact inference would have to hold too many Gaussian states jointly: "
            f"the most is {WIDEST_FRONT:,} entries, at up to 700 nodes of a DAG\n"
            "help: a state that reads its parent, and not all its children, has no such limit on a tree"
        )
        return LimitError(str(self._structures._error(reason, structure=owner(self._offsets, node))))

    def solve(
        self,
        query: Query,
        ids: Integers,
        shifts: Integers,
        tables: NDArray[Any],
        *,
        derivatives: Reals | None = None,
        moments: Moments | None = None,
        noise: Reals | None = None,
    ) -> Reals:
        """The log-likelihoods of the structures `ids`, whose tables lie `shifts` from where `TABLE` says."""
        if query in (Query.DERIVATIVES, Query.SMOOTHED, Query.DRAWN) and len(ids):
            limits.check("memory", self._bytes[ids].max(), "the smoother's arrays for one structure")
        rows = np.column_stack((self._offsets[ids], self._offsets[ids + 1], self.widest[ids], shifts))
        results: tuple[Reals | None, Reals | None, Reals | None] = None, None, None
        if moments:
            results = moments.means, moments.spreads, moments.log_evidence
        rounding = float(np.finfo(tables.dtype).eps)
        numbers = tables if tables.dtype == np.float64 else converted(tables, np.float64)
        log_likelihoods, failure = self._plan.solve(
            query, rows, self._widest_factor, self._common, rounding, numbers, derivatives, *results, noise
        )
        if failure:
            raise Refused(*failure)
        return log_likelihoods


def _grouped(groups: Integers, count: int) -> tuple[Integers, Integers]:
    """The offsets of `count` groups, and their members in order."""
    return offsets_of(np.bincount(groups, minlength=count)), np.argsort(groups, kind="stable")
