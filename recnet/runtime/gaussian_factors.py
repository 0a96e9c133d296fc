"""The records of generated code become linear Gaussian factors here: Algorithm 1, for Gaussian states."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from recnet._support.slabs import stacked
from recnet.backend import Method
from recnet.inference.gaussian import Fronts, Integers, Moments, Places
from recnet.runtime.factor_graphs import KEY, KIND, NODE, VARIABLE
from recnet.runtime.manifest import Hidden
from recnet.structures import Structures
from recnet.structures.arrays import offsets_of, owners
from recnet_dsl.declarations import Signature, Variable
from recnet_dsl.limits import limits
from recnet_dsl.types import Real, resolve

# Each entry of a table is kept as filled and as a derivative, and generated code has a few rows for it.
_BYTES_PER_ENTRY = 64
_BYTES_PER_FACTOR = 500


class GaussianFactors:
    """The factors of a data set: one for each vertex of each Gaussian state and each output that reads one.

    `factors` and `arguments` are those of abi.h's `Graph`. A factor has an assignment for each column that it
    reads, and an argument's `stride` is the first of its own. fronts.h gives the rows of a table.
    """

    def __init__(
        self,
        hidden: Hidden,
        signature: Signature,
        sizes: Mapping[str, int],
        structures: Structures,
        records: Integers,
    ) -> None:
        named = {v.name: v for v in signature.variables}
        self.variables = [named[kind.variable] for kind in hidden.kinds]
        """The variable of each kind of factor."""
        self._shapes = {v.name: _shape(v, sizes) for v in self.variables}
        state_widths = np.array([math.prod(self._shapes[name]) for name in hidden.variables])
        starts = offsets_of(state_widths)
        self.width, self._states = int(starts[-1]), len(state_widths)
        own = [starts[hidden.variables.index(v.name)] if v.role == "state" else -1 for v in self.variables]
        widths = np.array([math.prod(self._shapes[v.name]) for v in self.variables])
        correlated = np.array([kind.correlated for kind in hidden.kinds])

        by_structure = np.array([v.by_structure for v in self.variables])
        self.places = places = Places(structures, bool(by_structure.any()))
        common = [at for at, name in enumerate(hidden.variables) if named[name].per_structure]
        records = self._with_reads_of(common, records)
        heads, reads, readers = _sorted(records, len(self.variables), self._states)
        self.kinds, at = heads[:, KIND].copy(), heads[:, NODE]
        read_widths, first_reads = state_widths[reads[:, VARIABLE]], _offsets(readers, len(heads))
        before = offsets_of(read_widths)
        slopes, width = np.diff(before[first_reads]), widths[self.kinds]
        tables = offsets_of((slopes + 2 + np.where(correlated, widths, 1)[self.kinds]) * width)
        self.node_factors = _offsets(at, places.offsets[-1])
        first_factors = self.node_factors[places.offsets]
        self.table_starts = tables[first_factors]
        self.assignment_counts = np.diff(offsets_of(slopes)[first_factors])
        needed = _BYTES_PER_ENTRY * np.diff(self.table_starts) + _BYTES_PER_FACTOR * np.diff(first_factors)
        limits.check("memory", needed.max(initial=0), "the Gaussian factors of one structure")

        zeros, spans = np.zeros(len(heads), np.int64), (first_reads[:-1], first_reads[1:])
        self.factors = stacked(
            (self.kinds, zeros, *spans, slopes, zeros + 1, width, owners(first_factors), tables[:-1])
        )
        first_assignments = before[:-1] - before[first_reads[readers]]
        self.arguments = stacked(
            (reads[:, VARIABLE], reads[:, KEY], read_widths, first_assignments, 0 * readers)
        )

        # Each variable has a block of results, with a row for each node or structure.
        self._rows = [len(structures) if own else structures.offsets[-1] for own in by_structure]
        spreads = np.where(np.array(own) < 0, widths, widths**2)
        self._means, self._spreads = offsets_of(self._rows * widths), offsets_of(self._rows * spreads)
        self.rows = places.rows(at, by_structure[self.kinds])
        """Each factor's row in its variable's data and results."""
        first_own = np.array(own)[self.kinds]
        fields = (
            at,
            width,
            correlated[self.kinds].astype(np.int64),
            np.where(first_own < 0, -1, at * self.width + first_own),
            *spans,
            slopes,
            tables[:-1],
            self._means[self.kinds] + self.rows * width,
            self._spreads[self.kinds] + self.rows * spreads[self.kinds],
        )
        columns = reads[:, KEY] * self.width + starts[reads[:, VARIABLE]]
        self.fronts = Fronts(
            places, stacked(fields), stacked((columns, read_widths)), self.width, common=bool(common)
        )

    def _with_reads_of(self, common: list[int], records: Integers) -> Integers:
        """Let every other factor read the states per structure, so that each front can tell of them."""
        if not common:
            return records
        others = np.array([v.role == "output" or not v.per_structure for v in self.variables])
        heads = records[(records[:, VARIABLE] < 0) & others[records[:, KIND]]]
        heads[:, KEY] = self.places.offsets[owners(self.places.offsets)[heads[:, NODE]]]
        reads = np.repeat(heads, len(common), axis=0)
        reads[:, VARIABLE] = np.tile(common, len(heads))
        return np.concatenate([records, reads])

    @property
    def entries(self) -> int:
        """The number of the entries of all the factors' variables."""
        return int(self._means[-1])

    def new_moments(self) -> Moments:
        return Moments(*map(np.zeros, (self._means[-1], self._spreads[-1], self.places.offsets[-1])))

    def moments_of(self, kind: int, moments: Moments) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A variable's means, and its variances; or its covariances, if it is a state."""
        variable = self.variables[kind]
        rows, shape = self._rows[kind], self._shapes[variable.name]
        means = moments.means[self._means[kind] : self._means[kind + 1]].reshape(rows, *shape)
        spreads = moments.spreads[self._spreads[kind] : self._spreads[kind + 1]]
        return means, spreads.reshape(rows, *shape, *(shape if variable.role == "state" else ()))

    def method(self, structure: int) -> Method:
        columns = int(self.fronts.widest[structure])
        return Method("Gaussian elimination", columns, float(columns) ** 2) if columns else Method("none")


def _shape(variable: Variable, sizes: Mapping[str, int]) -> tuple[int, ...]:
    assert isinstance(variable.type, Real)
    return tuple(resolve(size, sizes) for size in variable.type.shape)


def _offsets(groups: Integers, count: int) -> Integers:
    return offsets_of(np.bincount(groups, minlength=count))


def _sorted(records: Integers, kinds: int, states: int) -> tuple[Integers, Integers, Integers]:
    """The factors' records in order; their distinct reads, by state and node; and the factor of each read."""
    is_head = records[:, VARIABLE] < 0
    heads, reads = records[is_head], records[~is_head & (records[:, KEY] >= 0)]
    keys = heads[:, NODE] * kinds + heads[:, KIND]
    order = np.argsort(keys, kind="stable")
    readers = np.searchsorted(keys[order], reads[:, NODE] * kinds + reads[:, KIND])
    nodes = int(heads[:, NODE].max(initial=0)) + 1
    _, distinct = np.unique(
        (readers * states + reads[:, VARIABLE]) * nodes + reads[:, KEY], return_index=True
    )
    return heads[order], reads[distinct], readers[distinct]
