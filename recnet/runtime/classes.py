"""Latent classes are summed out by conditioning.

The ordinary inference runs once for each joint value of the classes. The likelihood is the sum of the runs.
A gradient is that of the runs, with each structure weighted by the posterior of the value. Queries mix them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Method, with_variances
from recnet.encoding.observations import FIRST_SET
from recnet.predictive.mixture import normalised
from recnet.runtime.class_averages import Average, restricted, subtree_sums
from recnet.runtime.equal_structures import first_equals
from recnet.runtime.executor import Call, Ids, Wanted
from recnet.runtime.factor_graphs import size_of
from recnet.runtime.factor_runs import allowed_values
from recnet.runtime.gaussian import GaussianInference
from recnet.runtime.given import GivenCall, GivenInference, Reals, Results
from recnet_dsl.limits import limits
from recnet_dsl.types import Categorical, Open

Inner = Callable[[GivenCall, bool], Any]
"""It makes the inference of a call given the classes, and is told whether that may be `trusting`."""


@dataclass(slots=True)
class Case:
    """A joint value of the classes, with the call and the inference that suppose it."""

    call: GivenCall
    inference: Any


class Mixed:
    """The inference of one call of a model with latent classes. It has the methods of `Inference`."""

    def __init__(self, call: Call, inner: Inner) -> None:
        classes, signature = call.executor.manifest.classes, call.executor.library.signature
        assert classes
        self._call, self._inner, self._classes, self._everything = (
            call,
            inner,
            classes,
            call.prepared.everything,
        )
        self._variables = {variable.name: variable for variable in signature.variables}
        self._sizes = {
            name: size_of(self._variables[name], call.data.sizes)
            for name in (*classes.variables, *classes.computed)
        }
        sizes = [self._sizes[name] for name in classes.variables]
        what = f"the latent classes of {signature.name}"
        limits.check("classes", math.prod(sizes), what, hint="use fewer classes or fewer values")
        self._codes = [
            dict(zip(classes.variables, codes, strict=True))
            for codes in itertools.product(*map(range, sizes))
        ]
        self._precision = np.finfo(call.executor.dtype)

    @cached_property
    def cases(self) -> list[Case]:
        """Each joint value, in the order of the rows of `log_priors`."""
        calls = (GivenCall(self._call, codes) for codes in self._codes)
        return [Case(call, self._inner(call, True)) for call in calls]

    def wary_cases(self) -> Iterator[Case]:
        """The cases for a query on part of the evidence, where a value that the rest rules out may matter."""
        return (Case(case.call, self._inner(case.call, False)) for case in self.cases)

    def objective(self, wanted: int, ids: Ids) -> Reals:
        """The log-likelihoods of the structures `ids`. What else is `wanted` adds to the call's sums."""
        call, (distinct, kinds) = self._call, self._distinct(ids)
        weights = None if call.data.weights is None else call.data.weights[ids]
        shares, totals = self._posterior(distinct)
        if wanted & Wanted.GRADIENT:
            self._backpropagate(distinct, shares, np.bincount(kinds, weights, len(distinct)))
        if wanted & Wanted.PENALTY and self._classes.penalised:
            call.run(wanted & (Wanted.PENALTY | Wanted.GRADIENT), ids)
        if (wanted & Wanted.PRIOR and call.executor.manifest.prior) or not len(ids):
            call.run(wanted & (Wanted.PRIOR | Wanted.GRADIENT), ids[:0])
        return totals[kinds] if weights is None else totals[kinds] * weights

    def add_slopes_at_zeros(self, gradient: Results) -> None:
        """Add to a gradient what it owes to the classes that a probability or a rate of 0 rules out.

        Such a class has no weight, and yet the likelihood would rise with that entry. So the entries move off
        their bounds by next to nothing, and the class is weighed there.
        """
        call, values, bounded = self._call, list(self._call._values), {}
        for slot, parameter in enumerate(call.executor.library.signature.parameters):
            value = values[slot]
            if parameter.kind in ("simplex", "probability", "generator") and not parameter.fixed:
                ones = (value == 1) & (parameter.kind == "probability")
                if (at_bounds := (value == 0) | ones).any():
                    least = np.where(ones, 1 - 4 * self._precision.eps, self._precision.tiny**0.25)
                    values[slot], bounded[slot] = (
                        np.where(at_bounds, least, value).astype(value.dtype),
                        at_bounds,
                    )
        if not bounded:
            return
        logs = self._joint(self._everything)
        totals = _normalised(logs)[1]
        if not (ruled_out := (logs == -np.inf) & np.isfinite(totals)).any():
            return
        moved = Mixed(Call(call.executor, values, call.data, call.prepared), self._inner)
        with np.errstate(invalid="ignore"):
            gains = np.minimum(moved._joint(self._everything) - totals, math.log(self._precision.max) / 2)
        weights = np.ones(len(totals)) if call.data.weights is None else call.data.weights
        moved._backpropagate(self._everything, np.exp(np.where(ruled_out, gains, -np.inf)), weights)
        for at_bounds, (name, slopes) in zip(
            bounded.values(), call.take_gradients(bounded).items(), strict=True
        ):
            gradient[name][at_bounds] += slopes[at_bounds]

    def posteriors(self) -> Results:
        shares, average = self._shares(), Average(self._call, self._variables)
        for case, share in self._weighty(shares):
            average.add(case.inference.posteriors() | self._indicators(case), share)
        return self._ordered(average.results())

    def filter(self) -> Results:
        shares, structures = self._shares(), self._call.data.structures
        self._require_room(int(structures.offsets[-1]))
        cases, sizes = list(self.wary_cases()), np.diff(structures.offsets)
        logs = np.repeat(self.log_priors(self._everything), sizes, axis=1)
        for case, row in zip(cases, logs, strict=True):
            below = subtree_sums(structures, self._node_scores(case))
            np.add(row, below, out=row, where=row != -np.inf)
        at_nodes, rooted = np.exp(_normalised(logs)[0]), structures.supersources >= 0
        # The evidence that belongs to no node counts at the supersource.
        at_nodes[:, structures.supersources[rooted]] = shares[:, rooted]
        average = Average(self._call, self._variables)
        for case, share, by_node in zip(cases, shares, at_nodes, strict=True):
            average.add(case.inference.filter() | self._indicators(case), share, by_node)
        return self._ordered(average.results())

    def decode(self) -> Results:
        """The jointly most probable values. Gaussian states are integrated out to choose the classes."""
        ids, results = self._everything, Results()
        best, sizes = np.full(len(ids), -np.inf), np.diff(self._call.data.structures.offsets)
        for case, prior in zip(self.cases, self._log_weights(ids), strict=True):
            if results and not (prior > -np.inf).any():
                continue
            found = case.inference.decode() | self._known(case)
            by_states = isinstance(case.inference, GivenInference)
            peak = case.inference.peaks if by_states else case.inference.objective(Wanted.LIKELIHOOD, ids)
            with np.errstate(invalid="ignore"):
                peak = np.where(prior == -np.inf, prior, prior + peak)
            better, best = peak > best, np.maximum(best, peak)
            for name, value in found.items():
                rows = better if self._variables[name].by_structure else np.repeat(better, sizes)
                results.setdefault(name, np.zeros_like(value))[rows] = value[rows]
        for name, value in results.items():
            rows = (
                ~(best > -np.inf)
                if self._variables[name].by_structure
                else np.repeat(~(best > -np.inf), sizes)
            )
            value[rows] = -1 if value.dtype.kind == "i" else np.nan
        return self._ordered(results)

    def outputs(self) -> None:
        """Fill the call's results."""
        call, shares, angles = self._call, self._shares(), self._classes.angles
        average, blank = Average(call, self._variables), dict(call.results)
        # Generated code gives an angle as the means of its sine and its cosine.
        blank |= {
            name: np.zeros((len(blank[name]), 2, *blank[name].shape[1:]), blank[name].dtype)
            for name in angles
        }
        for case, share in self._weighty(shares):
            case.call.results = found = {name: np.zeros_like(array) for name, array in blank.items()}
            case.inference.outputs()
            readers = {name: found[name] for name in blank if name in self._classes.readers}
            average.add({name: self._restricted(name, value) for name, value in readers.items()}, share)
            # An output that reads no class may still read a hidden state, whose posterior depends on one.
            others = [name for name in blank if name not in readers]
            average.add({name: found[name] for name in others if self._variables[name].random}, share)
            call.results |= {name: found[name] for name in others if not self._variables[name].random}
            case.call.results = {}
        call.results |= average.results()
        call.results |= {name: np.arctan2(*np.moveaxis(call.results[name], 1, 0)) for name in angles}

    def states(self) -> Results:
        """The computed states. One that depends on a class is averaged over the posterior."""
        conditional = self._call.executor.library.signature.conditional
        results = self._states(self.cases[0])
        if conditional:
            average = Average(self._call, self._variables)
            for case, share in self._weighty(self._shares()):
                found = self._states(case)
                average.add({name: found[name] for name in conditional}, share)
            results |= average.results()
        return {name: value for name, value in results.items() if name not in self._classes.computed}

    def methods(self) -> list[Method]:
        methods: list[Method] = self.cases[0].inference.methods()
        return methods

    def sample(self, seed: int) -> None:
        """Fill the call's results: draw each structure's classes, and then all else given them."""
        logs = self.log_priors(self._everything)
        for name in self._classes.variables:
            if isinstance(kind := self._variables[name].type, Categorical) and isinstance(kind.size, Open):
                logs[[codes[name] == self._sizes[name] - 1 for codes in self._codes]] = -np.inf
        chosen = self._drawn(np.exp(_normalised(logs)[0]), seed)
        if (chosen < 0).any():
            reason = f"no known value of `{self._classes.variables[0]}` has a probability above zero"
            raise self._call.data.structures._error(reason, structure=int(chosen.argmin()))
        for number in np.unique(chosen).tolist():
            call, ids = self.cases[number].call, np.flatnonzero(chosen == number)
            call.results = self._call.results
            call.run(Wanted.SAMPLE, ids)
            for name, code in call.codes.items():
                call.results[name][ids] = code

    def log_priors(self, ids: Ids) -> Reals:
        """The log-probability of each joint value in each structure, or -inf where the data gives another."""
        self._require_room(len(ids))
        logs, values = np.zeros((len(self._codes), len(ids))), self._call.data.values
        for name in self._classes.variables:
            if name in values:
                allowed = allowed_values(values[name], ids, self._sizes[name])
                logs[~allowed[:, [codes[name] for codes in self._codes]].T] = -np.inf
        for case, row in zip(self.cases, logs, strict=True):
            if len(rows := np.flatnonzero(row == 0)):
                row[rows] = case.call.run(Wanted.CLASSES, ids[rows[:1] if self._classes.uniform else rows])
        return logs

    def _log_weights(self, ids: Ids) -> Reals:
        """The log priors, with the evidence on the states that are computed from the classes."""
        logs, offsets = self.log_priors(ids), self._call.data.structures.offsets
        for case, row in zip(self.cases, logs, strict=True):
            for name, wrong in self._contradictions(case).items():
                if not self._variables[name].by_structure:
                    wrong = np.diff(np.concatenate([[0], np.cumsum(wrong)])[offsets]) > 0
                row[wrong[ids]] = -np.inf
        return logs

    def _joint(self, ids: Ids) -> Reals:
        """The log-probability of each joint value together with the evidence of each structure."""
        priors = self._log_weights(ids)
        logs, possible = priors.copy(), [np.flatnonzero(row > -np.inf) for row in priors]
        given = [
            case.inference.objective(Wanted.LIKELIHOOD, ids[rows]) if len(rows) else np.zeros(0)
            for case, rows in zip(self.cases, possible, strict=True)
        ]
        for row, rows, own in zip(logs, possible, given, strict=True):
            row[rows] += own
        if isinstance(self.cases[0].inference, GivenInference):
            negligible = logs.max(axis=0) + math.log(self._precision.eps / 100)
            for case, row, prior, rows, own in zip(self.cases, logs, priors, possible, given, strict=True):
                if len(rows):
                    row[rows] = prior[rows] + case.inference.settle(
                        ids[rows], own, negligible[rows] - prior[rows]
                    )
        return logs

    def _posterior(self, ids: Ids) -> tuple[Reals, Reals]:
        """The posterior of each joint value in each structure, and the structures' log-likelihoods."""
        shares, totals = _normalised(self._joint(ids))
        self._call.ruled_out |= bool((shares == -np.inf).any())
        return np.exp(shares), totals

    def _shares(self) -> Reals:
        """The posterior in all the structures. It is zeros in one that is impossible."""
        distinct, kinds = self._distinct(self._everything)
        shares = self._posterior(distinct)[0]
        for case in self.cases:
            if isinstance(case.inference, GivenInference):
                case.inference.distrust(distinct[kinds])
        return shares[:, kinds]

    def _weighty(self, shares: Reals) -> list[tuple[Case, Reals]]:
        """The cases that have some posterior, each with it; or else the first."""
        pairs = list(zip(self.cases, shares, strict=True))
        return [(case, share) for case, share in pairs if share.any()] or pairs[:1]

    def _backpropagate(self, ids: Ids, shares: Reals, weights: NDArray[Any]) -> None:
        # Below this a share changes nothing, and its products would underflow.
        least = float(self._precision.tiny) ** 0.5
        for case, share in zip(self.cases, shares, strict=True):
            if len(rows := np.flatnonzero(share > least)):
                case.call.weigh(ids[rows], share[rows] * weights[rows])
                case.inference.objective(Wanted.LIKELIHOOD | Wanted.CLASSES | Wanted.GRADIENT, ids[rows])

    def _distinct(self, ids: Ids) -> tuple[Ids, NDArray[np.intp]]:
        """The structures that stand for `ids`, and each one's place among those. Dropout tells all apart."""
        call, memo = self._call, self._call.prepared.memo
        if "first equals" not in memo:
            memo["first equals"] = firsts = first_equals(call.data) if call.executor.share else None
            memo["distinct"] = None if firsts is None else np.unique(firsts, return_inverse=True)
        if memo["first equals"] is None or call.noise:
            return ids, np.arange(len(ids))
        found: tuple[Ids, NDArray[np.intp]] = (
            memo["distinct"]
            if ids is self._everything
            else np.unique(memo["first equals"][ids], return_inverse=True)
        )
        return found

    def _states(self, case: Case) -> Results:
        """All the states that are computed, given a joint value."""
        call = case.call
        states = (v for v in self._variables.values() if v.role == "state")
        found = {v.name: call.zeros(v) for v in states if not v.hidden or v.name in self._classes.computed}
        call.results |= found
        call.run(Wanted.STATES)
        return found

    def _known(self, case: Case) -> Results:
        """The codes of the classes, and of the hidden states that are computed from them alone."""
        states = self._states(case) if self._classes.computed else {}
        codes = {name: np.full(len(self._everything), code) for name, code in case.call.codes.items()}
        return codes | {name: states[name] for name in self._classes.computed}

    def _indicators(self, case: Case) -> Results:
        return {
            name: codes[:, None] == np.arange(self._sizes[name]) for name, codes in self._known(case).items()
        }

    def _contradictions(self, case: Case) -> dict[str, NDArray[np.bool_]]:
        """The rows at which a computed state with `from` has another value than the data allows."""
        values = self._call.data.values
        observed = [name for name in self._classes.computed if name in values and values[name].present.any()]
        states, found = self._states(case) if observed else {}, {}
        for name in observed:
            rows = np.arange(len(states[name]))
            found[name] = ~allowed_values(values[name], rows, self._sizes[name])[rows, states[name]]
        return found

    def _node_scores(self, case: Case) -> Reals:
        """The log-probability of the evidence at each node, given a joint value and the evidence below."""
        if isinstance(case.inference, GivenInference):
            scores = case.inference.node_scores()
        else:
            with case.call.scoring_nodes() as scores:
                case.inference.objective(Wanted.LIKELIHOOD, self._everything)
            if isinstance(case.inference, GaussianInference):
                scores = scores + case.inference.node_scores()
        for name, wrong in self._contradictions(case).items():
            if not self._variables[name].by_structure:
                scores[wrong] = -np.inf
        return scores.astype(np.float64)

    def _restricted(self, name: str, chances: NDArray[Any]) -> NDArray[Any]:
        values = self._call.data.values.get(name)
        if values is None or values.sets is None or not self._variables[name].random:
            return chances
        rows = np.flatnonzero(values.data <= FIRST_SET)
        return restricted(chances, rows, values.sets[FIRST_SET - values.data[rows]])

    def _drawn(self, shares: Reals, seed: int) -> Ids:
        """The number of a joint value for each structure, or -1 where none has a share."""
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"classes")))
        sums = np.cumsum(shares, axis=0)
        chosen = np.count_nonzero(sums <= random.random(sums.shape[1]) * sums[-1], axis=0)
        return np.where(sums[-1] > 0, chosen, -1)

    def _require_room(self, rows: int) -> None:
        what = (
            f"the probabilities of {len(self._codes):,} joint values of the latent classes in {rows:,} rows"
        )
        limits.check("memory", 32 * len(self._codes) * rows, what)

    def _ordered(self, results: Mapping[str, NDArray[Any]]) -> Results:
        names = (variable.name for variable in with_variances(self._variables.values()))
        return {name: results[name] for name in names if name in results}


def _normalised(logs: Reals) -> tuple[Reals, Reals]:
    with np.errstate(invalid="ignore", over="ignore"):
        return normalised(logs)
