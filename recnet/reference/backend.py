"""The interpreter as a `Backend`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recnet.backend import Arrays, StepRule
from recnet.encoding.observations import Observations
from recnet.errors import RecnetError
from recnet.reference.interpreter import Evaluation, Interpreter, interpreting
from recnet.reference.operations import apply
from recnet.reference.parameters import Parameters
from recnet.reference.trainer import ReferenceTrainer
from recnet_dsl.declarations import Variable
from recnet_dsl.network import Network
from recnet_dsl.types import Categorical, Real, resolve


class ReferenceBackend:
    """Computes in float64, one structure at a time. `dtype` is only that of the reals that it returns."""

    def __init__(self, network: Network, dtype: DTypeLike) -> None:
        if hidden := [f"`{variable.name}`" for variable in network.variables.values() if variable.hidden]:
            raise RecnetError(
                f"the interpreter cannot run models with hidden variables yet, and {network.signature.name} "
                f"has {', '.join(hidden)}"
            )
        self._network, self._dtype = network, np.dtype(dtype)
        self._interpreter = Interpreter(network)

    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        """One number per structure."""
        parameters = Parameters(self._network, params, data.sizes)
        with interpreting():
            terms = [evaluation.log_likelihood().array for evaluation in self._evaluate(parameters, data)]
        return np.array(terms, dtype=np.float64)

    def objective(self, params: Arrays, data: Observations) -> float:
        """The summed log-likelihood, plus log prior, minus penalties."""
        with interpreting():
            return self._total(Parameters(self._network, params, data.sizes), data, objective=True)

    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> dict[str, NDArray[Any]]:
        """Of the summed log-likelihood or of the objective, for each parameter that is not fixed."""
        parameters = Parameters(self._network, params, data.sizes, differentiate=True)
        with interpreting():
            self._total(parameters, data, objective=objective)
            return {name: array.astype(self._dtype) for name, array in parameters.gradient().items()}

    def states(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each deterministic state: reals in their shape, counts, or the codes of a categorical."""
        return self._columns("state", params, data)

    def outputs(self, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        """Each output's probabilities, mean or value, whether or not the data has one."""
        return self._columns("output", params, data)

    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> ReferenceTrainer:
        """A trainer with fresh moments."""
        return ReferenceTrainer(self._interpreter, params, data, rule)

    def _evaluate(self, parameters: Parameters, data: Observations) -> Iterator[Evaluation]:
        for index in range(len(data.structures)):
            yield Evaluation(self._interpreter, parameters, data, index)

    def _total(self, parameters: Parameters, data: Observations, *, objective: bool) -> float:
        total = parameters.accumulate(self._interpreter.log_prior(parameters)) if objective else 0.0
        for evaluation in self._evaluate(parameters, data):
            term = evaluation.log_likelihood()
            total += parameters.accumulate(apply("sub", term, evaluation.penalty()) if objective else term)
        return total

    def _columns(self, role: str, params: Arrays, data: Observations) -> dict[str, NDArray[Any]]:
        parameters = Parameters(self._network, params, data.sizes)
        rows: dict[Variable, list[Any]] = {v: [] for v in self._network.variables.values() if v.role == role}
        with interpreting():
            for evaluation in self._evaluate(parameters, data):
                for variable, found in rows.items():
                    found += evaluation.rows(variable)
            return {
                variable.name: self._column(variable, found, parameters) for variable, found in rows.items()
            }

    def _column(self, variable: Variable, rows: list[Any], parameters: Parameters) -> NDArray[Any]:
        if not (variable.random or isinstance(variable.type, Real)):
            return np.array(rows, dtype=np.int32 if isinstance(variable.type, Categorical) else np.int64)
        shape = parameters.shape(variable.type)
        if isinstance(variable.type, Categorical):
            shape = (resolve(variable.type.size, parameters.sizes),)
        return np.array(rows, dtype=self._dtype).reshape(len(rows), *shape)
