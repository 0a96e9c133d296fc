"""Queries on Gaussian states: generated code fills the tables, and the runtime eliminates the states."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Method
from recnet.encoding.attributes import error_at
from recnet.inference.gaussian import Moments, Places, Query, Reals, Refused
from recnet.predictive.mixture import Components, Mixture
from recnet.runtime.executor import Call, Ids, Wanted
from recnet.runtime.factor_runs import recorded
from recnet.runtime.gaussian_factors import GaussianFactors
from recnet.runtime.hidden import is_forest
from recnet.structures.arrays import offsets_of, owners

Results = dict[str, NDArray[Any]]

# Tables are filled and solved for about this many entries at a time.
_LOT = 1 << 18


class GaussianInference:
    """The inference of one call. It is always exact."""

    def __init__(self, call: Call) -> None:
        self._call, self._everything, memo = call, call.prepared.everything, call.prepared.memo
        hidden, library = call.executor.manifest.hidden, call.executor.library
        assert hidden
        if "Gaussian factors" not in memo:
            call.results["(first places)"] = Places(call.data.structures, own=True).offsets
            records = recorded(call, self._everything)
            del call.results["(first places)"]
            memo["Gaussian factors"] = GaussianFactors(
                hidden, library.signature, call.data.sizes, call.data.structures, records
            )
        self._factors: GaussianFactors = memo["Gaussian factors"]

    def objective(self, wanted: int, ids: Ids) -> Reals:
        """The log-likelihoods of the structures `ids`. What else is `wanted` adds to the call's sums."""
        call, parts, totals = self._call, wanted & ~Wanted.PRIOR, np.empty(len(ids))
        for where, batch in self._batches(ids):
            plain = batch.fill(parts & ~Wanted.GRADIENT)
            sums = batch.differentiate(parts) if wanted & Wanted.GRADIENT else batch.solve(Query.LIKELIHOOD)
            totals[where] = plain + (
                sums if call.data.weights is None else sums * call.data.weights[batch.ids]
            )
        if (wanted & Wanted.PRIOR and call.executor.manifest.prior) or not len(ids):
            call.run(wanted & (Wanted.PRIOR | Wanted.GRADIENT), ids[:0])
        return totals

    def posteriors(self) -> Results:
        return self._of_states(self._moments(Query.SMOOTHED))

    def filter(self) -> Results:
        return self._of_states(self._moments(Query.FILTERED))

    def decode(self) -> Results:
        """The most probable values, which are the posterior means."""
        return _means(self.posteriors())

    def draw(self, seed: int) -> Results:
        """One joint draw from the posterior."""
        noise = np.random.default_rng(seed).standard_normal(self._factors.entries)
        return _means(self._of_states(self._moments(Query.DRAWN, noise=noise)))

    def outputs(self) -> None:
        """Fill the call's results."""
        call, moments = self._call, self._moments(Query.SMOOTHED, predicting=True)
        call.run(Wanted.OUTPUTS)
        for name, (means, _) in self._of_outputs(moments).items():
            call.results[name][...] = means

    def predictive(self, rows: Mapping[str, NDArray[np.bool_]], *, below: bool) -> dict[str, Mixture] | None:
        """Each output's distribution at some rows, given all the evidence or that below the node."""
        if below and not self._can_filter:
            return None
        moments, found = self._moments(Query.ONE_STEP_AHEAD if below else Query.SMOOTHED, predicting=True), {}
        for name, wanted in rows.items():
            means, variances = (
                array.reshape(1, len(wanted), -1)[:, wanted] for array in self._of_outputs(moments)[name]
            )
            normal = Components("Normal", np.zeros(means.shape[:2]), (means, np.sqrt(variances)))
            found[name] = Mixture((normal,))
        return found

    def node_scores(self) -> Reals:
        """The log density of the Gaussian evidence at each node, given that below it. See `_can_filter`."""
        structures, totals = self._call.data.structures, self._log_evidence(Query.FILTERED)
        links = structures.children >= 0
        parents = owners(structures.child_offsets)[links]
        return totals - np.bincount(parents, totals[structures.children[links]], len(totals))

    def evidence_below(self) -> Reals:
        """The log density of the Gaussian evidence strictly below each node. See `_can_filter`."""
        return self._log_evidence(Query.ONE_STEP_AHEAD)

    def methods(self) -> list[Method]:
        return [self._factors.method(structure) for structure in range(len(self._everything))]

    @property
    def _can_filter(self) -> bool:
        """Whether each front has just the evidence below its node, and determines all its columns."""
        predictions = self._call.executor.manifest.predictions
        assert predictions
        return predictions.bottom_up and is_forest(self._call.data.structures)

    def _moments(self, query: Query, *, predicting: bool = False, noise: Reals | None = None) -> Moments:
        moments = self._factors.new_moments()
        for _, batch in self._batches(self._everything):
            batch.fill(predicting=predicting)
            batch.solve(query, moments=moments, noise=noise)
        return moments

    def _log_evidence(self, query: Query) -> Reals:
        return self._moments(query).log_evidence[self._factors.fronts.front_of[self._factors.places.of_nodes]]

    def _of_states(self, moments: Moments) -> Results:
        results, dtype = {}, self._call.executor.dtype
        for kind, variable in enumerate(self._factors.variables):
            if variable.role == "state":
                means, variances = self._factors.moments_of(kind, moments)
                results[variable.name] = means.astype(dtype)
                results[f"{variable.name}.variance"] = variances.astype(dtype)
        return results

    def _of_outputs(self, moments: Moments) -> dict[str, tuple[Reals, Reals]]:
        kinds = enumerate(self._factors.variables)
        return {v.name: self._factors.moments_of(kind, moments) for kind, v in kinds if v.role == "output"}

    def _batches(self, ids: Ids) -> Iterator[tuple[slice, "_Batch"]]:
        starts = self._factors.table_starts
        batch_of = offsets_of(starts[ids + 1] - starts[ids])[:-1] // _LOT
        for first, last in pairwise(np.flatnonzero(np.diff(batch_of, prepend=-1, append=-1)).tolist()):
            yield slice(first, last), _Batch(self._call, self._factors, ids[first:last])


def _means(results: Results) -> Results:
    return {name: means for name, means in results.items() if not name.endswith(".variance")}


class _Batch:
    """A batch of structures whose tables lie end to end."""

    def __init__(self, call: Call, factors: GaussianFactors, ids: Ids) -> None:
        self._call, self._factors, self.ids, starts = call, factors, ids, factors.table_starts
        offsets = offsets_of(starts[ids + 1] - starts[ids])
        self._shifts = np.empty(len(starts), np.int64)
        self._shifts[ids] = offsets[:-1] - starts[ids]
        self._tables = np.zeros(offsets[-1], call.executor.dtype)

    def fill(self, wanted: int = 0, *, predicting: bool = False) -> Reals:
        """Fill the tables. If `wanted`, return the log-likelihood of what no Gaussian state touches."""
        return self._run(wanted, np.zeros(len(self._tables), self._tables.dtype), predicting)

    def solve(self, query: Query, **arrays: Any) -> Reals:
        """The log density of each structure's Gaussian evidence. `arrays` are those of `Fronts.solve`."""
        factors = self._factors
        try:
            return factors.fronts.solve(query, self.ids, self._shifts[self.ids], self._tables, **arrays)
        except Refused as refused:
            variable = factors.variables[factors.kinds[refused.factor]]
            reason = (
                f"`{variable.name}` has no density here: the model gives an observed value no variance, "
                "given the others"
                if refused.no_density
                else f"the covariance of `{variable.name}` is not positive semidefinite"
            )
            place = f"({self._call.executor.library.file}, line {variable.line})"
            row = int(factors.rows[refused.factor])
            raise error_at(variable, self._call.data.structures, f"{reason} {place}", row) from None

    def differentiate(self, wanted: int) -> Reals:
        """Solve, and add the gradient of the log densities and of what else is `wanted`."""
        derivatives, penalty = np.zeros(len(self._tables)), self._call.penalty
        sums = self.solve(Query.DERIVATIVES, derivatives=derivatives)
        self._run(wanted, derivatives.astype(self._tables.dtype, copy=False), False)
        self._call.penalty = penalty
        return sums

    def _run(self, wanted: int, seeds: NDArray[Any], predicting: bool) -> Reals:
        call, factors = self._call, self._factors
        arrays = {
            "(first places)": factors.places.offsets,
            "(tables)": self._tables,
            "(seeds)": seeds,
            "(predicting)": np.array([predicting], np.int64),
        }
        call.results |= arrays
        assignments = int(factors.assignment_counts[self.ids].sum())
        call.runner.point_graph(
            factors.node_factors, factors.factors, factors.arguments, self._shifts, assignments
        )
        try:
            return call.run(wanted | Wanted.FACTORS, self.ids)
        finally:
            for name in arrays:
                del call.results[name]
