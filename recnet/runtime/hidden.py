"""Queries on hidden variables: each structure by messages where they suit it, else by its factors."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.slabs import joined, slabs
from recnet.backend import Method
from recnet.inference.filtering import filtered
from recnet.inference.mean_field import MeanField
from recnet.inference.result import Result
from recnet.runtime.executor import Call, Ids, Wanted
from recnet.runtime.factor_graphs import Unfolded, hidden_variables, size_of
from recnet.runtime.factor_runs import FactorBatch, factor_batches, unfold_factors
from recnet.runtime.manifest import Hidden
from recnet.structures import Structures
from recnet.structures.arrays import owners, take_runs
from recnet_dsl.declarations import Signature, Variable

Starts = dict[tuple[int, int], Any]
"""Where mean field last ended, by range of structures."""


def is_forest(structures: Structures) -> bool:
    """Whether no node is shared, and none lies on a cycle."""
    return structures.acyclic and not (structures.indegrees > 1).any()


def suits_messages(hidden: Hidden, signature: Signature, structures: Structures | None) -> NDArray[np.bool_]:
    """For each structure, whether inference uses messages and not factors. Only this function chooses.

    Without `structures` there is one answer: whether messages suit every structure that the model allows.
    """
    suited = np.full(1 if structures is None else len(structures), bool(hidden.messages))
    if hidden.messages and signature.structures.kind == "dags" and signature.structures.indegree != 1:
        if structures is None:
            return ~suited
        shared = np.flatnonzero(structures.indegrees > 1)
        suited[np.searchsorted(structures.offsets, shared, side="right") - 1] = False
    return suited


def message_method(hidden: Hidden, signature: Signature, sizes: Mapping[str, int]) -> Method:
    size = size_of(hidden_variables(hidden, signature)[0], sizes)
    return Method("inward-outward", hidden.clique, float(size) ** hidden.clique)


class Inference:
    """The inference of one call. It is by mean field if there are `starts`, and otherwise exact."""

    def __init__(self, call: Call, starts: Starts | None = None) -> None:
        self._call, self._starts, self._memo = call, starts, call.prepared.memo
        hidden = call.executor.manifest.hidden
        assert hidden
        self._hidden, self._signature = hidden, call.executor.library.signature
        self._structures, self._everything = call.data.structures, call.prepared.everything
        key = "exact" if starts is None else "by mean field"
        if key not in self._memo:
            self._memo[key] = self._routes(exact=starts is None)
        self.by_factors: NDArray[np.bool_]
        self.by_factors, self._only_messages = self._memo[key]

    def _routes(self, *, exact: bool) -> tuple[NDArray[np.bool_], bool]:
        by_factors = ~suits_messages(self._hidden, self._signature, self._structures) | (not exact)
        return by_factors, not by_factors.any()

    @cached_property
    def _variables(self) -> list[Variable]:
        return hidden_variables(self._hidden, self._signature)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {variable.name: size_of(variable, self._call.data.sizes) for variable in self._variables}

    def objective(self, wanted: int, ids: Ids) -> NDArray[np.float64]:
        """The log-likelihoods of the structures `ids`. What else is `wanted` adds to the call's sums."""
        call, gradient, parts = self._call, wanted & Wanted.GRADIENT, wanted & ~Wanted.PRIOR
        totals, rest = self._by_messages(parts, ids)
        for batch in self._factor_batches(ids[rest]) if len(rest) else ():
            plain = batch.fill(parts & ~Wanted.GRADIENT)
            sums, weights = batch.sum(self._solver, marginals=bool(gradient)), call.data.weights
            totals[rest[batch.where]] = plain + (sums if weights is None else sums * weights[batch.ids])
            if gradient:
                penalty = call.penalty
                batch.backpropagate(parts)
                call.penalty = penalty
        if (wanted & Wanted.PRIOR and call.executor.manifest.prior) or not len(ids):
            call.run(wanted & (Wanted.PRIOR | Wanted.GRADIENT), ids[:0])
        return totals

    def posteriors(self) -> dict[str, NDArray[Any]]:
        results = self._rows_by_node()
        self._call.results |= results
        wanted = Wanted.LIKELIHOOD | Wanted.GRADIENT | Wanted.POSTERIORS
        for batch in self._factor_batches(self._by_messages(wanted, self._everything)[1]):
            possible = batch.fill(Wanted.LIKELIHOOD) > -np.inf
            batch.sum(self._solver, marginals=True)
            self._scatter(results, batch, batch.marginals)
            self._blank(results, batch.ids[~possible], 0)
        return self._of_states(results)

    def outputs(self) -> None:
        """Fill the call's results."""
        wanted = Wanted.LIKELIHOOD | Wanted.GRADIENT | Wanted.OUTPUTS
        results = dict(self._call.results)
        for batch in self._factor_batches(self._by_messages(wanted, self._everything)[1]):
            self._blank(results, batch.ids, 0)
            possible = batch.fill(Wanted.LIKELIHOOD) + batch.sum(self._solver, marginals=True) != -np.inf
            batch.predict()
            self._blank(results, batch.ids[~possible], 0)

    def decode(self) -> dict[str, NDArray[Any]]:
        results = {name: np.zeros(self._structures.offsets[-1], np.int64) for name in self._sizes}
        rest, self.peaks = self._everything, np.zeros(len(self._everything))
        """The log-probability of each structure's evidence and decoded values, once `decode` has run."""
        if self._hidden.decodes and len(ids := rest[~self.by_factors]):
            self._call.results |= results
            best = self.peaks[ids] = self._call.run(Wanted.DECODE | Wanted.LIKELIHOOD, ids)
            self._blank(results, ids[best == -np.inf], -1)
            rest = np.union1d(rest[self.by_factors], ids[np.isnan(best)])
        for batch in self._factor_batches(rest):
            plain = batch.fill(Wanted.LIKELIHOOD)
            solver = self._unfolded.trees if self._starts is None else self._mean_field()
            values, weights = map(np.concatenate, zip(*batch.each_run(solver.best), strict=True))
            for result, column in zip(results.values(), values.reshape(-1, len(results)).T, strict=True):
                result[batch.nodes] = column
            self.peaks[batch.ids] = plain + weights
            self._blank(results, batch.ids[plain + weights == -np.inf], -1)
        return self._of_states(results)

    def filter(self) -> dict[str, NDArray[Any]]:
        results = self._rows_by_node()
        self._call.results |= results
        rest = self._by_messages(Wanted.LIKELIHOOD | Wanted.FILTER, self._everything)[1]
        for batch, solve in self._filtering(rest):
            batch.fill()
            self._scatter(results, batch, joined(batch.each_run(solve)))
        return self._of_states(results)

    def _filtering(self, rest: Ids) -> Iterator[tuple[FactorBatch, Callable[..., NDArray[np.float64]]]]:
        """The factors of the structures `rest`, a batch at a time, with `filtered` bound to their graph."""
        structures = self._structures
        if len(rest):
            unfolded, links = self._unfold(self._everything), structures.children >= 0
            parents = np.full(structures.offsets[-1], -1, np.int32)
            parents[structures.children[links]] = owners(structures.child_offsets)[links]
            solve = partial(
                filtered,
                unfolded.graph,
                parents=parents,
                node_offsets=structures.offsets,
                describe=unfolded.describe,
            )
            for batch in factor_batches(self._call, unfolded, rest):
                yield batch, solve

    def methods(self) -> list[Method]:
        by_messages = message_method(self._hidden, self._signature, self._call.data.sizes)
        methods = [by_messages] * len(self._everything)
        if len(ids := np.flatnonzero(self.by_factors)):
            unfolded = self._unfold(ids)
            for structure, part in zip(ids, np.searchsorted(unfolded.ids, ids), strict=True):
                methods[structure] = unfolded.method(int(part))
        sizes = np.diff(self._structures.offsets)
        return [method if size else Method("none") for method, size in zip(methods, sizes, strict=True)]

    def _by_messages(self, wanted: int, ids: Ids) -> tuple[NDArray[np.float64], Ids]:
        """Run those of `ids` that messages suit. Return log-likelihoods, and the others' indices in `ids`."""
        call, before = self._call, self._call.penalty
        if self._only_messages and len(ids):
            totals = call.run(wanted | Wanted.MESSAGES, ids)
            if not np.count_nonzero(rest := self._doubtful(ids, totals)):
                return totals, ids[:0]
            call.penalty = before
            call.runner.discard_gradients()
        else:
            rest, totals = self.by_factors[ids], np.empty(len(ids))
        while len(indices := np.flatnonzero(~rest)):
            totals[indices] = call.run(wanted | Wanted.MESSAGES, ids[indices])
            if not (doubtful := self._doubtful(ids[indices], totals[indices])).any():
                break
            rest[indices[doubtful]], call.penalty = True, before
            call.runner.discard_gradients()
        return totals, np.flatnonzero(rest)

    def _doubtful(self, ids: Ids, totals: NDArray[np.float64]) -> NDArray[np.bool_]:
        """The structures whose last run cannot be trusted, and which the junction tree must take."""
        call = self._call
        doubtful: NDArray[np.bool_] = totals == -np.inf
        if call.runner.underflowed:
            lost = np.zeros(len(ids), bool)
            if not call.runner.find_lost(call.prepared.dataset, ids, totals, call.noise, lost):
                call.raise_failure()
            doubtful |= lost
        return doubtful

    def _factor_batches(self, ids: Ids) -> Iterator[FactorBatch]:
        if len(ids):
            self._unfolded = self._unfold(ids)
            for batch in factor_batches(self._call, self._unfolded, ids):
                if self._starts is None:
                    batch.check_cliques()
                yield batch

    def _unfold(self, ids: Ids) -> Unfolded:
        """Factors that cover `ids`. Those of all structures, and of all with shared nodes, are cached."""
        if self.by_factors.all() or len(ids) == len(self._everything):
            key, covered = "factors of all", self._everything
        elif self.by_factors[ids].all():
            key, covered = "factors of shared", np.flatnonzero(self.by_factors)
        else:
            return unfold_factors(self._call, np.unique(ids))
        if key not in self._memo:
            self._memo[key] = unfold_factors(self._call, covered)
        unfolded: Unfolded = self._memo[key]
        return unfolded

    def _mean_field(self) -> MeanField:
        if "mean field" not in self._memo:
            self._memo["mean field"] = MeanField(self._unfolded.graph)
        solver: MeanField = self._memo["mean field"]
        return solver

    def _solver(self, first: int, last: int, logs: NDArray[np.float64], marginals: bool) -> Result:
        if self._starts is None:
            return self._unfolded.trees.sum(first, last, logs, marginals=marginals)
        start = self._starts.get((first, last))
        result = self._mean_field().sum(first, last, logs, marginals=marginals, start=start)
        self._starts[first, last] = result.state
        return result

    def _rows_by_node(self) -> dict[str, NDArray[Any]]:
        rows, dtype = self._structures.offsets[-1], self._call.executor.dtype
        return {name: np.zeros((rows, size), dtype) for name, size in self._sizes.items()}

    def _scatter(
        self, results: dict[str, NDArray[Any]], batch: FactorBatch, marginals: NDArray[np.float64]
    ) -> None:
        bounds = np.cumsum(list(self._sizes.values()))
        columns = np.split(marginals.reshape(-1, bounds[-1]), bounds[:-1], axis=1)
        for result, column in zip(results.values(), columns, strict=True):
            for slab in slabs(*column.shape):
                result[batch.nodes[slab]] = column[slab]

    def _blank(self, results: dict[str, NDArray[Any]], ids: Ids, value: int) -> None:
        nodes = take_runs(self._structures.offsets, ids)[1]
        for variable in self._signature.variables:
            if variable.name in results and (variable.random or variable.hidden):
                results[variable.name][ids if variable.by_structure else nodes] = value

    def _of_states(self, results: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {
            variable.name: results[variable.name] for variable in self._variables if variable.role == "state"
        }
