"""Inference by way of factors: generated code fills the tables, and the runtime sums them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.slabs import converted, filled, joined, repeated, slabs
from recnet.encoding.observations import ABSENT, FIRST_SET, Values
from recnet.inference.result import Result
from recnet.runtime.executor import MOST_DRAWS, Call, Ids, Wanted
from recnet.runtime.factor_graphs import Unfolded
from recnet.structures.arrays import offsets_of, take_runs

# Tables are filled and summed for about this many assignments and entries at a time.
_LOT = 1 << 18

Solver = Callable[[int, int, NDArray[np.float64], bool], Result]
"""A function that sums the log tables of a range of parts, with marginals or without."""


def recorded(call: Call, ids: Ids) -> NDArray[np.int64]:
    """The records of the factors of the structures `ids`, and of what each factor reads."""
    records = np.empty((4 * int(np.diff(call.data.structures.offsets)[ids].sum()), 6), np.int64)
    while True:
        call.runner.point_records(records)
        call.run(Wanted.ARGUMENTS, ids)
        if (count := call.runner.record_count) <= len(records):
            return records[:count]
        records = np.empty((count, 6), np.int64)


def unfold_factors(call: Call, ids: Ids) -> Unfolded:
    library, data = call.executor.library, call.data
    assert library.manifest.hidden
    return Unfolded(
        library.manifest.hidden, library.signature, data.sizes, data.structures, ids, recorded(call, ids)
    )


def factor_batches(call: Call, unfolded: Unfolded, ids: Ids) -> Iterator["FactorBatch"]:
    """The structures `ids`, which `unfolded` has, a few at a time."""
    parts = np.searchsorted(unfolded.ids, ids)
    entries = unfolded.table_starts[parts + 1] - unfolded.table_starts[parts]
    batch_of = offsets_of(entries + unfolded.assignment_counts[parts])[:-1] // _LOT
    bounds = np.flatnonzero(np.diff(batch_of, prepend=-1, append=-1)).tolist()
    for first, last in pairwise(bounds):
        yield FactorBatch(call, unfolded, parts[first:last], slice(first, last))


@dataclass(frozen=True, slots=True)
class _Run:
    """Parts that follow one another, and their entries among the batch's tables."""

    first: int
    last: int
    entries: slice


class FactorBatch:
    """A batch of structures whose tables lie end to end. `where` is their slice of those asked for."""

    def __init__(self, call: Call, unfolded: Unfolded, parts: Ids, where: slice) -> None:
        self._call, self._unfolded, self.where, self.ids = call, unfolded, where, unfolded.ids[parts]
        graph, starts = unfolded.graph, unfolded.table_starts
        offsets = offsets_of(starts[parts + 1] - starts[parts])
        self._shifts = np.empty(len(unfolded.ids), np.int64)
        self._shifts[parts] = offsets[:-1] - starts[parts]
        self._assignments = int(unfolded.assignment_counts[parts].sum())
        bounds = np.flatnonzero(np.diff(parts, prepend=-2, append=-2) != 1).tolist()
        self._runs = [
            _Run(int(parts[i]), int(parts[j - 1]) + 1, slice(offsets[i], offsets[j]))
            for i, j in pairwise(bounds)
        ]
        self._factors = take_runs(graph.factor_offsets, parts)[1]
        self._lengths = graph.table_offsets[self._factors + 1] - graph.table_offsets[self._factors]
        self._linear = repeated(~unfolded.logarithmic[unfolded.kinds[self._factors]], self._lengths)
        self.nodes = unfolded.nodes[take_runs(unfolded.node_offsets, parts)[1]]

    def check_cliques(self) -> None:
        """Refuse exact inference now, if it will not fit in memory."""
        for run in self._runs:
            self._unfolded.trees.check(run.first, run.last)

    def fill(self, wanted: int = 0) -> NDArray[np.float64]:
        """Fill the tables. If `wanted`, return the log-likelihood of what no hidden variable touches."""
        call, unfolded = self._call, self._unfolded
        # Adding even a zero to -0 clears its sign, which so marks the entries that nothing fills.
        self._tables = filled(len(self._linear), -0.0, call.executor.dtype)
        rest = self._run(
            wanted | Wanted.FACTORS, self._tables, np.zeros(len(self._tables), self._tables.dtype)
        )
        starts = offsets_of(self._lengths)
        for variable, size in zip(unfolded.variables, unfolded.sizes, strict=True):
            if variable.name in unfolded.evidence_kinds:
                own = np.flatnonzero(unfolded.kinds[self._factors] == unfolded.evidence_kinds[variable.name])
                nodes = unfolded.factor_nodes[self._factors[own]]
                self._tables[starts[own, None] + np.arange(size)] = allowed_values(
                    call.data.values[variable.name], nodes, size
                )
        self._logs = logs = converted(self._tables, np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            for slab in slabs(len(logs)):
                np.log(logs[slab], out=logs[slab], where=self._linear[slab])
        return rest

    def each_run(self, solve: Callable[[int, int, NDArray[np.float64]], Any]) -> list[Any]:
        return [solve(run.first, run.last, self._logs[run.entries]) for run in self._runs]

    def sum(self, solver: Solver, *, marginals: bool) -> NDArray[np.float64]:
        """The log of each structure's sum over its hidden variables."""
        results = self.each_run(lambda first, last, logs: solver(first, last, logs, marginals))
        if marginals:
            self._exact = all(result.exact for result in results)
            self._weights = joined([result.weights for result in results])
            self.marginals = joined([result.marginals for result in results])
        return np.concatenate([result.log_partition for result in results])

    def backpropagate(self, wanted: int) -> None:
        """Add the gradient of the sums, and of what else is `wanted`."""
        seeds, tables = self._weights, self._tables
        for slab in slabs(len(seeds)):
            own = seeds[slab]
            np.divide(own, tables[slab], out=own, where=self._linear[slab] & (own != 0))
        if self._exact and (zeros := self._zeros()).any():
            all_slopes = self._log_slopes(zeros)
            # `STEEPEST` in functions.h.
            steepest = (960 if tables.dtype == np.float64 else 96) * np.log(2)
            for slab in slabs(len(seeds)):
                at = np.flatnonzero(zeros[slab]) + slab.start
                slopes, linear = all_slopes[at], self._linear[at]
                seeds[at[linear]] = np.exp(np.minimum(slopes[linear], steepest))
                # A log of -inf has no derivative, so generated code finds the density's log slope here.
                tables[at[~linear]] = slopes[~linear]
        self._run(wanted | Wanted.FACTORS | Wanted.GRADIENT, tables, converted(seeds, tables.dtype))

    def _zeros(self) -> NDArray[np.bool_]:
        """The entries that are zero and may have derivatives. Their weights, being zero, tell nothing."""
        zeros = np.empty(len(self._logs), bool)
        for slab in slabs(len(zeros)):
            zeros[slab] = self._logs[slab] == -np.inf
        if zeros.any():
            smooth = repeated(self._unfolded.smooth[self._unfolded.kinds[self._factors]], self._lengths)
            for slab in slabs(len(zeros)):
                zeros[slab] &= smooth[slab] & ~(self._linear[slab] & np.signbit(self._tables[slab]))
        return zeros

    def _log_slopes(self, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
        trees = self._unfolded.trees
        runs = [
            trees.log_slopes(r.first, r.last, self._logs[r.entries], wanted[r.entries]) for r in self._runs
        ]
        return joined(runs)

    def predict(self) -> None:
        weights = converted(self._weights, self._tables.dtype)
        self._run(Wanted.OUTPUTS | Wanted.MARGINAL_OUTPUTS, self._tables, weights)

    def _run(self, wanted: int, tables: NDArray[Any], seeds: NDArray[Any]) -> NDArray[np.float64]:
        call, unfolded, extents = self._call, self._unfolded, self._call.executor.manifest.extents
        if MOST_DRAWS in extents:
            call.executor.extents[extents.index(MOST_DRAWS)] = unfolded.most_draws
        call.results |= {"(tables)": tables, "(seeds)": seeds}
        call.runner.point_graph(
            unfolded.node_factors, unfolded.factors, unfolded.arguments, self._shifts, self._assignments
        )
        try:
            return call.run(wanted, self.ids)
        finally:
            del call.results["(tables)"], call.results["(seeds)"]


def allowed_values(values: Values, rows: Ids, size: int) -> NDArray[np.bool_]:
    """For some rows of a categorical, which of its values the data allows."""
    codes = values.data[rows]
    allowed: NDArray[np.bool_] = (codes[:, None] == np.arange(size)) | (codes[:, None] == ABSENT)
    if values.sets is not None:
        allowed[codes <= FIRST_SET] = values.sets[FIRST_SET - codes[codes <= FIRST_SET]]
    return allowed
