"""One joint value of a model's latent classes, and the ordinary inference that runs given it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Method
from recnet.runtime.executor import Call, Ids, Wanted
from recnet.runtime.hidden import Inference
from recnet.runtime.manifest import Classes

Reals = NDArray[np.float64]
Results = dict[str, NDArray[Any]]


class GivenCall(Call):
    """A call in which the latent classes have the values `codes`.

    Its gradients add to those of the call that it is made from. Each structure weighs 1, unless `weigh` says
    otherwise.
    """

    def __init__(self, call: Call, codes: Mapping[str, int]) -> None:
        super().__init__(call.executor, call._values, replace(call.data, weights=None), copy(call.prepared))
        self.codes, self.noise, self.prepared.arrays = codes, call.noise, list(call.prepared.arrays)
        # An extent is at least 1.
        self._extents = {Classes.label(name).key: code + 1 for name, code in codes.items()}
        self._extents[Classes.NODE_SCORES] = 1
        self._slot = next(slot for slot, output, _ in call.executor.needs.weights if not output)
        self.prepared.arrays[self._slot] = self._kept("ones", call.executor.dtype)

    def _kept(self, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        """An array by structure that lasts as long as the data, so that a batch costs only its own size."""
        memo, key = self.prepared.memo, f"{name} in {dtype}"
        if key not in memo:
            memo[key] = np.ones(len(self.data.structures), dtype)
        kept: NDArray[Any] = memo[key]
        return kept

    def weigh(self, ids: Ids, weights: Reals) -> None:
        """Give these structures these weights. They hold until another call on the same data sets its own."""
        exact, rounded = (self._kept("weights", dtype) for dtype in (weights.dtype, self.executor.dtype))
        exact[ids] = rounded[ids] = weights
        self.data, self.prepared.arrays[self._slot] = replace(self.data, weights=exact), rounded

    def point(self, wanted: int) -> None:
        super().point(wanted)
        for slot, name in enumerate(self.executor.manifest.extents):
            if name in self._extents:
                self.executor.extents[slot] = self._extents[name]

    @contextmanager
    def scoring_nodes(self) -> Iterator[NDArray[Any]]:
        """Within the block, runs add each node's terms of the log-likelihood to the array that it yields."""
        name = f"({Classes.NODE_SCORES})"
        scores = self.results[name] = np.zeros(self.data.structures.offsets[-1], self.executor.dtype)
        self._extents[Classes.NODE_SCORES] = 2
        try:
            yield scores
        finally:
            self._extents[Classes.NODE_SCORES] = 1
            del self.results[name]


class NoInference:
    """The inference of a model in which nothing but the classes is hidden."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def objective(self, wanted: int, ids: Ids) -> Reals:
        return self._call.run(wanted, ids)

    def outputs(self) -> None:
        self._call.run(Wanted.OUTPUTS)

    def posteriors(self) -> Results:
        return {}

    decode = filter = posteriors

    def methods(self) -> list[Method]:
        return [Method("none")] * len(self._call.data.structures)


class GivenInference(Inference):
    """Inference over categorical states, given the classes.

    Under a class that does not suit it, a structure often has a likelihood of zero, or one that underflows.
    That seldom matters to the sum over the classes. So while it is `trusting`, it believes the messages of
    every structure that `settle` has not found wanting.
    """

    def __init__(self, call: GivenCall, *, trusting: bool) -> None:
        super().__init__(call)
        self._given, self._trusting, self._underflowed = call, trusting, False
        self._distrusted: Ids = np.zeros(0, np.int64)

    def settle(self, ids: Ids, totals: Reals, negligible: Reals) -> Reals:
        """Check the log-likelihoods that `objective` gave, wherever the truth may be above `negligible`."""
        if not self._underflowed:
            return totals
        call, by_messages = self._call, np.flatnonzero(~self.by_factors[ids])
        lost, least = np.zeros(len(by_messages), bool), np.maximum(totals, negligible)[by_messages]
        call.point(Wanted.LIKELIHOOD | Wanted.MESSAGES)
        if not call.runner.find_lost(call.prepared.dataset, ids[by_messages], least, call.noise, lost):
            call.raise_failure()
        if lost.any():
            totals, self._distrusted = totals.copy(), ids[by_messages[lost]]
            totals[by_messages[lost]] = self.objective(Wanted.LIKELIHOOD, self._distrusted)
        return totals

    def distrust(self, firsts: Ids) -> None:
        """Extend what `settle` found to all structures, each of which is equal to its entry in `firsts`."""
        if len(self._distrusted):
            self._distrusted = np.flatnonzero(np.isin(firsts, self._distrusted))

    def node_scores(self) -> NDArray[Any]:
        """The log-probability of the evidence at each node, given that below it. The model must be causal."""
        rest = self._by_messages(Wanted.LIKELIHOOD, self._everything)[1]
        with self._given.scoring_nodes() as scores:
            if len(ids := np.setdiff1d(self._everything, rest)):
                self._call.run(Wanted.LIKELIHOOD | Wanted.MESSAGES, ids)
            totals = np.zeros(len(scores))
            for batch, solve in self._filtering(rest):
                batch.fill(Wanted.LIKELIHOOD)
                batch.each_run(partial(solve, totals=totals))
        return np.asarray(scores + totals)

    def _by_messages(self, wanted: int, ids: Ids) -> tuple[Reals, Ids]:
        if not self._trusting:
            return super()._by_messages(wanted, ids)
        rest, totals = self.by_factors[ids], np.empty(len(ids))
        if len(self._distrusted):
            rest |= np.isin(ids, self._distrusted)
        if not rest.all():
            totals[~rest] = self._call.run(wanted | Wanted.MESSAGES, ids[~rest])
            self._underflowed = self._call.runner.underflowed
        return totals, np.flatnonzero(rest)
