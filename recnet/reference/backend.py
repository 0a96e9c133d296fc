"""The interpreter as a `Backend`."""

import math
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recnet.backend import Arrays, Method, Statistics, StepRule, with_variances
from recnet.encoding.observations import Observations
from recnet.encoding.reads import on_links
from recnet.predictive.mixture import Mixture
from recnet.reference.exact import Exact
from recnet.reference.expected_counts import exposed
from recnet.reference.factors import Factors
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.mean_field import MeanField
from recnet.reference.methods import method
from recnet.reference.operations import apply
from recnet.reference.parameters import Parameters
from recnet.reference.posterior_draws import draw_hidden
from recnet.reference.predictive import predictive
from recnet.reference.queries import Queries, Rows
from recnet.reference.sampling import sample
from recnet.reference.tape import Array
from recnet.reference.trainer import ReferenceTrainer
from recnet_dsl import limits
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.first_steps import sparing_first_steps
from recnet_dsl.network.network import Network
from recnet_dsl.types import Categorical, Real, resolve


class ReferenceBackend:
    """This back end computes in float64, one structure at a time, and rounds its results to `dtype`."""

    def __init__(self, network: Network, dtype: DTypeLike) -> None:
        network = sparing_first_steps(network.on_data)
        self._network, self._dtype = network, np.dtype(dtype)
        _check_sizes(network)
        self._interpreter = Interpreter(network, dtype)
        self._marginals = with_variances(self._interpreter.hidden_states)
        self._fields: WeakKeyDictionary[Observations, list[MeanField]] | None = None

    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        """The log-likelihood of each structure."""
        parameters = Parameters(self._network, params, data.sizes)
        with interpreting():
            terms = [evaluation.log_likelihood().array for evaluation in self._evaluate(parameters, data)]
        return np.array(terms, dtype=np.float64)

    def objective(self, params: Arrays, data: Observations) -> float:
        """The summed log-likelihood, plus log prior, minus penalties."""
        with interpreting():
            return self._total(Parameters(self._network, params, data.sizes), data, objective=True)

    def held_objective(self, params: Arrays, data: Observations, held: dict[Hashable, Array]) -> float:
        """The objective, with each `stop_gradient` held at its value in the first call with this `held`."""
        with interpreting():
            return self._total(Parameters(self._network, params, data.sizes, held=held), data, objective=True)

    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> dict[str, NDArray[Any]]:
        """The gradient of the summed log-likelihood or of the objective, in each free parameter."""
        parameters = Parameters(self._network, params, data.sizes, differentiate=True)
        with interpreting():
            self._total(parameters, data, objective=objective)
            return self._rounded(parameters.gradient())

    def states(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each deterministic state: reals in their shape, counts, or the codes of a categorical.

        One that a latent class decides gets its posterior mean.
        """
        states = [v for v in self._network.variables.values() if v.role == "state" and not v.hidden]
        if any(state.name in self._interpreter.classes_of for state in states):
            return self._answers(partial(Queries.means, variables=states), states, params, data)
        return self._values(states, params, data)

    def outputs(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each output's probabilities, mean or value, whether or not the data has one."""
        if self._interpreter.hidden:
            return self._answers(Queries.outputs, self._interpreter.outputs, params, data)
        return self._values(self._interpreter.outputs, params, data)

    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> ReferenceTrainer:
        """A trainer with fresh moments."""
        return ReferenceTrainer(self._interpreter, self._evaluation, params, data, rule)

    def batch_gradient(
        self, params: Arrays, data: Observations, batch: NDArray[np.int64], seed: int
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """The log-likelihood minus penalties of some structures, with dropout, and its gradient."""
        parameters = Parameters(self._network, params, data.sizes, differentiate=True)
        noise, total = np.random.default_rng(seed), 0.0
        with interpreting():
            for index in batch.tolist():
                evaluation = self._evaluation(parameters, data, index, noise)
                total += parameters.accumulate(
                    apply("sub", evaluation.log_likelihood(), evaluation.penalty())
                )
            return total, self._rounded(parameters.gradient())

    def statistics(self, params: Arrays, data: Observations) -> Statistics:
        """Run one E-step."""
        parameters = Parameters(self._network, params, data.sizes, differentiate=True)
        counts = {name: np.zeros(params[name].shape) for name in exposed(self._network)}
        logs = np.zeros(len(data.structures))
        with interpreting():
            objective = parameters.accumulate(self._interpreter.log_prior(parameters))
            for index in range(len(logs)):
                queries = self._queries(parameters, data, index, counts=True)
                queries.add_counts(counts)
                term = queries.log_likelihood()
                logs[index] = term.array
                objective += parameters.accumulate(apply("sub", term, queries.penalty()))
            return Statistics(logs, objective, self._rounded(parameters.gradient()), self._rounded(counts))

    def posteriors(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """The marginals of each hidden state, given all evidence."""
        return self._answers(Queries.posteriors, self._marginals, params, data)

    def decode(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """The codes of the jointly most probable values."""
        return self._answers(Queries.decode, self._interpreter.hidden_states, params, data, codes=True)

    def filter(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Marginals given a node's descendants and itself. The model must be causal, and no node shared."""
        return self._answers(Queries.filter, self._marginals, params, data)

    def predictive(
        self, params: Arrays, data: Observations, rows: Arrays, *, below: bool
    ) -> dict[str, Mixture]:
        """The distribution of each output in some of its rows, given all the evidence or that below."""
        parameters = Parameters(self._network, params, data.sizes)
        with interpreting():
            return predictive(self._interpreter, parameters, data, rows, below=below)

    def draw(self, params: Arrays, data: Observations, seed: int) -> dict[str, NDArray[Any]]:
        """One joint draw of the hidden variables from their posterior."""
        parameters, random = Parameters(self._network, params, data.sizes), np.random.default_rng([seed, 1])
        rows: Rows = {variable: [] for variable in self._network.variables.values() if variable.hidden}
        with interpreting():
            for index in range(len(data.structures)):
                factors = Factors(self._interpreter, parameters, data, index)
                for variable, found in draw_hidden(self._interpreter, factors, random).items():
                    rows[variable] += found
        return {v.name: self._column(v, found, parameters, codes=True) for v, found in rows.items()}

    def sample(
        self, params: Arrays, data: Observations, seed: int, hidden: Arrays | None = None
    ) -> dict[str, NDArray[Any]]:
        """One draw of every state and output, and of each input that has a distribution."""
        parameters = Parameters(self._network, params, data.sizes)
        rows = sample(self._interpreter, parameters, data, seed, self._dtype, hidden or {})
        return {v.name: self._column(v, found, parameters, codes=True) for v, found in rows.items()}

    def log_weights(self, params: Arrays, data: Observations, codes: Arrays) -> NDArray[np.float64]:
        """By structure, the log-probability of the evidence and the best assignment that agrees with `codes`.

        So the result of any right `decode` gets what `{}` gets, however it breaks ties.
        """
        parameters, logs = Parameters(self._network, params, data.sizes), []
        variables = self._network.variables
        with interpreting():
            for index, (start, stop) in enumerate(pairwise(data.structures.offsets)):
                own = {
                    name: rows[index : index + 1] if variables[name].per_structure else rows[start:stop]
                    for name, rows in codes.items()
                }
                logs.append(self._queries(parameters, data, index).log_weight(own))
        return np.array(logs, dtype=np.float64)

    def gaussian_means(self, params: Arrays, data: Observations, codes: Arrays) -> dict[str, NDArray[Any]]:
        """The posterior means of the Gaussian states, given the latent classes in `codes`."""
        parameters, interpreter = Parameters(self._network, params, data.sizes), self._interpreter
        rows: Rows = {state: [] for state in interpreter.gaussians}
        with interpreting():
            for index in range(len(data.structures)):
                classes = [int(codes[v.name][index]) for v in interpreter.classes]
                for state, found in self._queries(parameters, data, index).gaussian_means(classes).items():
                    rows[state] += found
            return {v.name: self._column(v, found, parameters, codes=False) for v, found in rows.items()}

    def narrowest_leads(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        """By structure, the least relative lead of the winner of any `argmin` or `argmax`."""
        leads = []
        with interpreting():
            for index in range(len(data.structures)):
                parameters = Parameters(self._network, params, data.sizes)
                self._interpreter.log_prior(parameters)
                evaluation = self._evaluation(parameters, data, index)
                evaluation.log_likelihood()
                evaluation.penalty()
                evaluation.outputs()
                leads.append(parameters.narrowest_lead)
        return np.array(leads, dtype=np.float64)

    def methods(self, data: Observations) -> list[Method]:
        """The method of exact inference for each structure."""
        return [method(self._interpreter, data, index) for index in range(len(data.structures))]

    def __copy__(self) -> "ReferenceBackend":
        other = ReferenceBackend(self._network, self._dtype)
        if self._fields is not None:
            other._fields = WeakKeyDictionary(
                {data: list(map(copy, ends)) for data, ends in self._fields.items()}
            )
        return other

    def beliefs(self, data: Observations) -> Arrays:
        """Where mean field last ended, by structure and variable."""
        fields = [] if self._fields is None else self._fields.get(data, [])
        return {f"{at}:{v}": q for at, field in enumerate(fields) for v, q in field.last.items()}

    def set_state(self, data: Observations, beliefs: Arrays) -> None:
        """Start the next call on `data` from what `beliefs` gave."""
        if self._fields is not None:
            fields = self._fields[data] = [MeanField() for _ in range(len(data.structures))]
            for key, q in beliefs.items():
                at, variable = map(int, key.split(":"))
                fields[at].last[variable] = q

    def mean_field(self) -> "ReferenceBackend":
        """The same model under a factored posterior: its bound stands for the log-likelihood."""
        backend = ReferenceBackend(self._network, self._dtype)
        if self._interpreter.discrete:
            backend._fields = WeakKeyDictionary()
        return backend

    def _queries(
        self,
        parameters: Parameters,
        data: Observations,
        index: int,
        noise: np.random.Generator | None = None,
        *,
        counts: bool = False,
    ) -> Queries:
        factors = Factors(self._interpreter, parameters, data, index, noise, counts=counts)
        if self._fields is None:
            return Queries(self._interpreter, factors, Exact())
        if data not in self._fields:
            self._fields[data] = [MeanField() for _ in range(len(data.structures))]
        return Queries(self._interpreter, factors, self._fields[data][index])

    def _evaluation(
        self, parameters: Parameters, data: Observations, index: int, noise: np.random.Generator | None = None
    ) -> Evaluation | Queries:
        if self._interpreter.hidden:
            return self._queries(parameters, data, index, noise)
        return Evaluation(self._interpreter, parameters, data, index, noise)

    def _evaluate(self, parameters: Parameters, data: Observations) -> Iterator[Evaluation | Queries]:
        for index in range(len(data.structures)):
            yield self._evaluation(parameters, data, index)

    def _total(self, parameters: Parameters, data: Observations, *, objective: bool) -> float:
        total = parameters.accumulate(self._interpreter.log_prior(parameters)) if objective else 0.0
        for evaluation in self._evaluate(parameters, data):
            term = evaluation.log_likelihood()
            total += parameters.accumulate(apply("sub", term, evaluation.penalty()) if objective else term)
        return total

    def _values(
        self, variables: list[Variable], params: Arrays, data: Observations
    ) -> dict[str, NDArray[Any]]:
        """The rows of variables that depend on no hidden one."""
        parameters = Parameters(self._network, params, data.sizes)
        rows: Rows = {variable: [] for variable in variables}
        with interpreting():
            for index in range(len(data.structures)):
                evaluation = Evaluation(self._interpreter, parameters, data, index)
                for variable, found in rows.items():
                    found += evaluation.rows(variable)
            return {
                v.name: self._column(v, found, parameters, codes=not v.random) for v, found in rows.items()
            }

    def _answers(
        self,
        ask: Callable[[Queries], Rows],
        variables: list[Variable],
        params: Arrays,
        data: Observations,
        *,
        codes: bool = False,
    ) -> dict[str, NDArray[Any]]:
        parameters = Parameters(self._network, params, data.sizes)
        rows: Rows = {variable: [] for variable in variables}
        with interpreting():
            for index in range(len(data.structures)):
                for variable, found in ask(self._queries(parameters, data, index)).items():
                    rows[variable] += found
            varying = self._interpreter.varying
            return {
                v.name: self._column(v, found, parameters, codes=codes or not (v.random or v.name in varying))
                for v, found in rows.items()
            }

    def _rounded(self, arrays: Arrays) -> dict[str, NDArray[Any]]:
        """Round to the model's dtype, and clip what would overflow it, as the derivative in a zero may."""
        most = float(np.finfo(self._dtype.name).max)
        return {
            name: np.where(np.isinf(array), array, array.clip(-most, most)).astype(self._dtype)
            for name, array in arrays.items()
        }

    def _column(
        self, variable: Variable, rows: list[Any], parameters: Parameters, *, codes: bool
    ) -> NDArray[Any]:
        count = (len(rows) // 2, 2) if on_links(variable) else (len(rows),)
        if codes and not isinstance(variable.type, Real):
            whole = np.int32 if isinstance(variable.type, Categorical) else np.int64
            return np.array(rows, dtype=whole).reshape(count)
        shape = parameters.shape(variable.type)
        if isinstance(variable.type, Categorical):
            shape = (resolve(variable.type.size, parameters.sizes),)
        return np.array(rows, dtype=self._dtype).reshape(*count, *shape)


def _check_sizes(network: Network) -> None:
    """Refuse a value past the memory limit. Parameters are checked together, where they are made."""
    for expr in e.walk(*(equation.value for equation in network.computations)):
        if isinstance(expr.type, Real) and not isinstance(expr, e.Param):
            entries = math.prod(size for size in expr.type.shape if isinstance(size, int))
            limits.check("memory", 8 * entries, f"one value on line {expr.span.line} of {network.file}")
