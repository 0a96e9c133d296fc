"""What is asked of the Bayesian network of one structure. Results are by variable, with a row per site."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from recnet.backend import variance_of
from recnet.reference.elimination import log_slopes
from recnet.reference.exact import Exact, enumerable
from recnet.reference.factors import Case, Factor, Factors
from recnet.reference.filtering import Mixture, filter_by_definition, filter_by_elimination
from recnet.reference.gaussian import mixed_moments
from recnet.reference.interpreter import Interpreter
from recnet.reference.mean_field import MeanField
from recnet.reference.tables import Product, Solution, Solver, Table, indicator
from recnet.reference.tape import Array, Value, chain, derived
from recnet_dsl.declarations import Variable

Rows = dict[Variable, list[Any]]


class Queries:
    """The answers of `solver` on one structure."""

    def __init__(self, interpreter: Interpreter, factors: Factors, solver: Solver) -> None:
        self._factors, self._solver, self._nodes = factors, solver, factors.skeleton.nodes
        self._interpreter, self._outputs = interpreter, interpreter.outputs
        self._states = [state for state in interpreter.hidden_states if not state.gaussian]
        self._all = [*factors.factors, *([factors.normal_factor(factors.normals)] if factors.normals else [])]
        self._product = Product(factors.sizes, [factor.tables for factor in self._all])

    def log_likelihood(self) -> Value:
        """The log-likelihood, whose derivative in the logarithm of a case is that case's posterior.

        That says nothing of a probability that is zero, whose derivative is found apart.
        """
        seeds = [(case.logs, partial(chain, weights)) for case, weights in self._cases() if weights.any()]
        factors = self._all
        exact = isinstance(self._solver, Exact) and np.isfinite(self._solution.log_total)
        if exact and any(case.has_zeros() for factor in factors for cases in factor.cases for case in cases):
            for factor, slopes in zip(factors, log_slopes(self._product), strict=True):
                seeds += [(chance, partial(chain, slope)) for chance, slope in factor.at_zeros(slopes)]
        return self._factors.weighted(derived(self._solution.log_total, *seeds))

    def penalty(self) -> Value:
        """The sum of all penalties. An impossible structure has no gradient, in them as in the rest."""
        penalty = self._factors.penalty()
        return Value(penalty.array) if self._solution.log_total == -np.inf else penalty

    def add_counts(self, counts: Mapping[str, Array]) -> None:
        """Add this structure's share to the expected `counts`."""
        for case, weights in self._cases():
            for name, index, amount in case.result:
                if name in counts:
                    counts[name][index] += chain(weights.sum() * self._factors.weight, amount)

    def posteriors(self) -> Rows:
        """Each hidden state's marginals: its probabilities, or its means and variances."""
        possible, count = self._solution.log_total != -np.inf, len(self._nodes)
        rows = self._marginals(self._states, self._solution.marginals, [possible] * max(count, 1))
        return rows | self._moments(dict.fromkeys([None, *self._nodes], self.mixture()))

    def mixture(self) -> Mixture:
        """The posterior of the Gaussian states. It is empty in a model without them."""
        if not (normals := self._factors.normals):
            return []
        weights = [float(weight) for _, weight in self._all[-1].weighted(self._solution.tables[-1])]
        return list(zip(weights, normals.values(), strict=True))

    def filter(self) -> Rows:
        """Each hidden state's marginals, given the node's descendants and itself.

        A state per structure is given all the evidence.
        """
        if not isinstance(self._solver, Exact):
            found = filter_by_definition(self._factors, MeanField)
        elif self._factors.normals or (enumerable(self._product.sizes.values()) and len(self._nodes) <= 64):
            found = filter_by_definition(self._factors, Exact)
        else:
            found = filter_by_elimination(self._factors)
        at_nodes = [state for state in self._states if not state.per_structure]
        rows = self._marginals(at_nodes, found.marginals, found.possible)
        rows |= self._moments({None: self.mixture(), **dict(enumerate(found.mixtures))})
        return rows if len(at_nodes) == len(self._states) else self.posteriors() | rows

    def decode(self) -> Rows:
        """Each hidden state's codes in the best assignment, and the means of the Gaussian states given it."""
        factors, (log_weight, values) = self._factors, self._solver.maximise(self._product)
        codes = factors.known | {vertex: values[number] for vertex, number in factors.numbers.items()}
        rows, possible = Rows(), log_weight != -np.inf
        for state in self._states:
            rows[state] = [codes[state.name, node] if possible else -1 for node, _ in factors.sites(state)]
        return rows | self.gaussian_means([rows[v][0] for v in self._interpreter.classes])

    def gaussian_means(self, classes: Sequence[int]) -> Rows:
        """The posterior means of the Gaussian states, given these values of the latent classes.

        They are zeros if the structure is impossible.
        """
        normal, rows = self._factors.normals.get(tuple(classes)), Rows()
        for state in self._interpreter.gaussians:
            nodes = [node for node, _ in self._factors.sites(state)]
            if normal is None or self._solution.log_total == -np.inf:
                rows[state] = [np.zeros(self._factors.shape(state)).ravel() for _ in nodes]
            else:
                rows[state] = [normal.moments((state.name, node))[0] for node in nodes]
        return rows

    def log_weight(self, codes: Mapping[str, Any]) -> float:
        """The log weight of the best assignment in which the states named in `codes` have those values."""
        factors, held = self._factors, []
        for state in self._states:
            for (node, _), code in zip(factors.sites(state), codes.get(state.name, ()), strict=False):
                if (state.name, node) in factors.known:
                    held.append(Table((), indicator(code == factors.known[state.name, node])))
                else:
                    number = factors.numbers[state.name, node]
                    held.append(Table((number,), indicator(np.arange(factors.sizes[number]) == code)))
        mixtures = [*self._product.mixtures, *[[table] for table in held]]
        return self._solver.maximise(Product(factors.sizes, mixtures)).log_weight

    def outputs(self) -> Rows:
        """Each output's mean or probabilities, averaged over the posterior of its hidden parents."""
        return self.means(self._outputs)

    def means(self, variables: Sequence[Variable]) -> Rows:
        """The same for any outputs, and for states that are not hidden."""
        factors, rows = self._factors, Rows()
        means: list[tuple[Variable, Factor]] = []
        for variable in variables:
            rows[variable] = []
            if variable.random and not variable.declared:
                means += [(variable, factors.mean_factor(variable, v)) for v, _ in factors.sites(variable)]
            elif variable.name in self._interpreter.classes_of:
                means += [(variable, factors.value_factor(variable, at)) for at in factors.places(variable)]
            else:
                rows[variable] = factors.rows(variable)
        mixtures = [*[factor.tables for _, factor in means], *self._product.mixtures]
        beliefs = self._solver.solve(Product(factors.sizes, mixtures)).tables
        for (variable, factor), belief in zip(means, beliefs, strict=False):
            mean: Any = sum(chain(weight, case.result) for case, weight in factor.weighted(belief))
            if variable.random and factors.mixes_angles(variable) and np.ndim(mean):
                mean = np.where((angle := np.arctan2(*mean)) == -np.pi, np.pi, angle)
            rows[variable].append(mean)
        return rows

    @cached_property
    def _solution(self) -> Solution:
        return self._solver.solve(self._product)

    def _cases(self) -> list[tuple[Case, Array]]:
        pairs = zip(self._all, self._solution.tables, strict=True)
        return [pair for factor, beliefs in pairs for pair in factor.weighted(beliefs)]

    def _moments(self, mixtures: Mapping[int | None, Mixture]) -> Rows:
        """The means and variances of each Gaussian state, from the mixture that holds at each node."""
        rows = Rows()
        for state in self._interpreter.gaussians:
            moments = [
                mixed_moments(
                    (weight, *normal.moments((state.name, node))) for weight, normal in mixtures[node]
                )
                for node, _ in self._factors.sites(state)
            ]
            rows[state], rows[variance_of(state)] = [mean for mean, _ in moments], [c for _, c in moments]
        return rows

    def _marginals(
        self, states: list[Variable], marginals: Mapping[int, Array], possible: list[bool]
    ) -> Rows:
        factors, rows = self._factors, Rows()
        for state in states:
            size = factors.size(state)
            rows[state] = [
                (np.arange(size) == factors.known[state.name, node]) * float(possible[node or 0])
                if (state.name, node) in factors.known
                else marginals[factors.numbers[state.name, node]]
                for node, _ in factors.sites(state)
            ]
        return rows
