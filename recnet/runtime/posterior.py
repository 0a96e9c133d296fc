"""Draws of hidden categorical variables, and their distributions where an output reads them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.inference.forecasting import Forecasts
from recnet.predictive.mixture import Reals, normalised
from recnet.runtime.class_averages import subtree_sums
from recnet.runtime.executor import Ids, Wanted
from recnet.runtime.factor_graphs import Unfolded
from recnet.runtime.factor_runs import factor_batches
from recnet.runtime.hidden import Inference, is_forest
from recnet.runtime.manifest import Emission
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet_dsl.types import Categorical, Open

LogWeights = dict[str, Reals]
"""By output, the log-probability of each joint value of its hidden parents, with a row for each node."""


def sums_below(structures: Structures, values: Reals) -> Reals:
    """The sum of `values` over the nodes strictly below each node. No node may be shared."""
    links = structures.children >= 0
    parents, children = owners(structures.child_offsets)[links], structures.children[links]
    return np.bincount(parents, subtree_sums(structures, values)[children], len(values)).astype(np.float64)


class Posterior(Inference):
    """Exact inference that draws, and that gives the weights of predictive mixtures."""

    def draw(self, seed: int, ids: Ids) -> dict[str, NDArray[Any]]:
        """The codes of one joint draw in each of the structures `ids`."""
        results = {name: np.zeros(self._structures.offsets[-1], np.int64) for name in self._sizes}
        # The first word is the key of the sampler, whose draws must be independent of these.
        words = np.random.SeedSequence(seed).generate_state(3, np.uint64)
        by_messages = ~self.by_factors[ids] & self._hidden.decodes
        if by_messages.any():
            results |= self._log_messages(ids[by_messages], words[1:2])[0]
        keys = np.random.default_rng(words[2]).integers(2**64, size=len(self._everything), dtype=np.uint64)
        for batch in self._factor_batches(ids[~by_messages]):
            batch.fill()
            values = np.concatenate(batch.each_run(partial(self._draw_run, keys)))
            for result, column in zip(results.values(), values.reshape(-1, len(results)).T, strict=True):
                result[batch.nodes] = column
        return results

    def smoothed(self, emissions: Sequence[Emission], inference: Inference) -> LogWeights:
        """The weights given all the evidence. Where messages suit, they are the posteriors of `inference`."""
        if self._hidden.messages:
            (marginals,) = inference.posteriors().values()
            with np.errstate(divide="ignore"):
                return dict.fromkeys(
                    (each.variable for each in emissions), np.log(marginals, dtype=np.float64)
                )
        weights = self._blank_weights(emissions)

        def solve(first: int, last: int, logs: Reals) -> None:
            entries = self._unfolded.trees.sum(first, last, logs, marginals=True).weights
            self._read_weights(weights, self._unfolded, first, last, entries)

        for batch in self._factor_batches(self._everything):
            batch.fill()
            batch.each_run(solve)
        return weights

    def ahead(self, emissions: Sequence[Emission], *, weigh: bool) -> tuple[LogWeights, Reals | None] | None:
        """The weights given the evidence strictly below each node, unless no single pass gives them.

        If it is to `weigh`, the log-probability of that evidence comes with them.
        """
        predictions = self._call.executor.manifest.predictions
        assert predictions
        if not is_forest(self._structures) or not (self._hidden.decodes or predictions.bottom_up):
            return None
        if not self._hidden.decodes:
            weights, scores = self._filter_ahead(emissions)
            return weights, sums_below(self._structures, scores) if weigh else None
        _, forecast, scores = self._log_messages(self._everything, np.zeros(1, np.uint64))
        with np.errstate(invalid="ignore"):
            logs, totals = normalised(forecast.T)
        weights = dict.fromkeys((each.variable for each in emissions), logs.T)
        return weights, sums_below(self._structures, scores) + totals if weigh else None

    def _log_messages(self, ids: Ids, key: NDArray[Any]) -> tuple[dict[str, NDArray[Any]], Reals, Reals]:
        """The draw, the forecast and the normalisers of `recnet.compiler.lowering.hidden.log_messages`."""
        call, nodes, ((name, size),) = self._call, self._structures.offsets[-1], self._sizes.items()
        codes = {name: np.zeros(nodes, np.int64)}
        forecast, normalisers = (np.zeros(shape, call.executor.dtype) for shape in ((nodes, size), nodes))
        call.results = codes | {"(seed)": key, "(forecast)": forecast, "(normalisers)": normalisers}
        call.run(Wanted.LOG_MESSAGES, ids)
        call.results = {}
        return codes, np.asarray(forecast, np.float64), np.asarray(normalisers, np.float64)

    def _filter_ahead(self, emissions: Sequence[Emission]) -> tuple[LogWeights, Reals]:
        structures, weights = self._structures, self._blank_weights(emissions)
        unfolded, links = self._unfold(self._everything), structures.children >= 0
        parents = np.full(structures.offsets[-1], -1, np.int32)
        parents[structures.children[links]] = owners(structures.child_offsets)[links]
        # The likelihood conditions on an input, so its value counts at its own node already.
        states = [v.name for v in self._variables if v.role == "state"]
        evidence = [kind for name, kind in unfolded.evidence_kinds.items() if name in states]
        evidence += [i for i, kind in enumerate(self._hidden.kinds) if kind.variable not in self._sizes]
        held, asked = (np.isin(unfolded.kinds, kinds) for kinds in (evidence, list(map(self._kind, weights))))
        forecasts = Forecasts(unfolded.graph, held, asked, parents, structures.offsets, unfolded.describe)

        def solve(first: int, last: int, logs: Reals) -> None:
            self._read_weights(weights, unfolded, first, last, forecasts.weights(first, last, logs))

        for batch in factor_batches(self._call, unfolded, self._everything):
            batch.fill()
            batch.each_run(solve)
        return weights, forecasts.totals()

    def _draw_run(self, keys: NDArray[np.uint64], first: int, last: int, logs: Reals) -> NDArray[np.int32]:
        unfolded = self._unfolded
        for variable in self._variables:
            if (
                variable.role == "input"
                and isinstance(variable.type, Categorical)
                and isinstance(variable.type.size, Open)
            ):
                nodes, starts = _tables(unfolded, first, last, unfolded.evidence_kinds[variable.name])
                absent = ~self._call.data.values[variable.name].present[nodes]
                logs[starts[absent] + self._sizes[variable.name] - 1] = -np.inf
        return unfolded.trees.draw(first, last, logs, keys[unfolded.ids[first:last]])[0]

    def _blank_weights(self, emissions: Sequence[Emission]) -> LogWeights:
        nodes = self._structures.offsets[-1]
        sizes = {each.variable: np.prod([self._sizes[name] for name in each.parents]) for each in emissions}
        return {name: np.full((nodes, size), -np.inf) for name, size in sizes.items()}

    def _read_weights(
        self, weights: LogWeights, unfolded: Unfolded, first: int, last: int, entries: Reals
    ) -> None:
        """An output's table has an entry for each joint value of its parents, even where it is absent."""
        for name, rows in weights.items():
            nodes, starts = _tables(unfolded, first, last, self._kind(name))
            with np.errstate(divide="ignore"):
                rows[nodes] = np.log(entries[starts[:, None] + np.arange(rows.shape[1])])

    def _kind(self, output: str) -> int:
        return [kind.variable for kind in self._hidden.kinds].index(output)


def _tables(unfolded: Unfolded, first: int, last: int, kind: int) -> tuple[Ids, Ids]:
    """The nodes of a run's factors of one kind, and where their tables start among the run's."""
    graph = unfolded.graph
    start, stop = graph.factor_offsets[[first, last]]
    factors = start + np.flatnonzero(unfolded.kinds[start:stop] == kind)
    return unfolded.factor_nodes[factors], graph.table_offsets[factors] - graph.table_offsets[start]
