"""What is asked of the Bayesian network of one structure. Results are by variable, with a row per site."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from recnet.reference.elimination import log_slopes
from recnet.reference.exact import Exact, enumerable
from recnet.reference.factors import Case, Factors
from recnet.reference.filtering import filter_by_definition, filter_by_elimination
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
        self._states, self._outputs = interpreter.hidden_states, interpreter.outputs
        self._product = Product(factors.sizes, [factor.tables for factor in factors.factors])

    def log_likelihood(self) -> Value:
        """The log-likelihood, whose derivative in the logarithm of a case is that case's posterior.

        That says nothing of a probability that is zero, whose derivative is found apart.
        """
        seeds = [(case.logs, partial(chain, weights)) for case, weights in self._cases() if weights.any()]
        factors = self._factors.factors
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
        """Each hidden state's marginals."""
        possible = self._solution.log_total != -np.inf
        return self._marginals(self._solution.marginals, [possible] * len(self._nodes))

    def filter(self) -> Rows:
        """Each hidden state's marginals, given the node's descendants and itself."""
        if not isinstance(self._solver, Exact):
            return self._marginals(*filter_by_definition(self._factors, MeanField))
        if enumerable(self._product.sizes.values()) and len(self._nodes) <= 64:
            return self._marginals(*filter_by_definition(self._factors, Exact))
        return self._marginals(*filter_by_elimination(self._factors))

    def decode(self) -> Rows:
        """Each hidden state's codes in the best assignment."""
        factors, (log_weight, values) = self._factors, self._solver.maximise(self._product)
        codes = factors.known | {vertex: values[number] for vertex, number in factors.numbers.items()}
        if log_weight == -np.inf:
            codes = dict.fromkeys(codes, -1)
        return {state: [codes[state.name, node] for node in self._nodes] for state in self._states}

    def log_weight(self, codes: Mapping[str, Any]) -> float:
        """The log weight of the best assignment in which the states named in `codes` have those values."""
        factors, held = self._factors, []
        for state in self._states:
            for node, code in enumerate(codes.get(state.name, ())):
                if (state.name, node) in factors.known:
                    held.append(Table((), indicator(code == factors.known[state.name, node])))
                else:
                    number = factors.numbers[state.name, node]
                    held.append(Table((number,), indicator(np.arange(factors.sizes[number]) == code)))
        mixtures = [*self._product.mixtures, *[[table] for table in held]]
        return self._solver.maximise(Product(factors.sizes, mixtures)).log_weight

    def outputs(self) -> Rows:
        """Each random output's mean or probabilities, averaged over the posterior of its hidden parents."""
        factors = self._factors
        means = [
            (output, factors.mean_factor(output, node))
            for output in self._outputs
            if output.random and not output.declared
            for node, _ in factors.sites(output)
        ]
        mixtures = [*[factor.tables for _, factor in means], *self._product.mixtures]
        beliefs = self._solver.solve(Product(factors.sizes, mixtures)).tables
        rows: Rows = {y: [] if y.random and not y.declared else factors.rows(y) for y in self._outputs}
        for (output, factor), belief in zip(means, beliefs, strict=False):
            mean: Any = sum(chain(weight, case.result) for case, weight in factor.weighted(belief))
            if factors.mixes_angles(output) and np.ndim(mean):
                mean = np.where((angle := np.arctan2(*mean)) == -np.pi, np.pi, angle)
            rows[output].append(mean)
        return rows

    @cached_property
    def _solution(self) -> Solution:
        return self._solver.solve(self._product)

    def _cases(self) -> list[tuple[Case, Array]]:
        pairs = zip(self._factors.factors, self._solution.tables, strict=True)
        return [pair for factor, beliefs in pairs for pair in factor.weighted(beliefs)]

    def _marginals(self, marginals: Mapping[int, Array], possible: list[bool]) -> Rows:
        factors, rows = self._factors, Rows()
        for state in self._states:
            size = factors.size(state)
            rows[state] = [
                (np.arange(size) == factors.known[state.name, node]) * float(possible[node])
                if (state.name, node) in factors.known
                else marginals[factors.numbers[state.name, node]]
                for node in self._nodes
            ]
        return rows
