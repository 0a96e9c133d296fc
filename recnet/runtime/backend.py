"""The compiled back end: `recnet.backend.Backend`, on a generated library."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Method, Statistics, StepRule, Trainer
from recnet.encoding.observations import Observations
from recnet.errors import RecnetError
from recnet.runtime.executor import Call, Executor, Wanted
from recnet.runtime.library import Library
from recnet_dsl.network.declarations import Variable
from recnet_dsl.network.types import Categorical, Real, resolve

if TYPE_CHECKING:
    from recnet.runtime.hidden import Inference, Starts

Results = dict[str, NDArray[Any]]
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _alone(method: _Method) -> _Method:
    """Keep a call's workspace from one that interrupts it on its own thread, which no lock keeps out."""

    @wraps(method)
    def guarded(self: "CompiledBackend", *args: Any, **options: Any) -> Any:
        if self._executor.busy:
            self = copy(self)
            self._executor = self._executor.spare()
        try:
            self._executor.busy = True
            return method(self, *args, **options)
        finally:
            self._executor.busy = False

    return cast(_Method, guarded)


class CompiledBackend:
    """Threads must take turns."""

    def __init__(self, library: Library, threads: int, share: bool = True) -> None:
        self._executor, self._signature = Executor(library, threads, share), library.signature
        self._hidden = bool(library.manifest.hidden)
        self._outputs = [variable for variable in self._signature.variables if variable.role == "output"]
        self._declared = range(len(self._signature.parameters))
        self._starts: WeakKeyDictionary[Observations, Starts] | None = None

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        if self._starts is not None:
            other._starts = WeakKeyDictionary({data: dict(starts) for data, starts in self._starts.items()})
        return other

    def mean_field(self) -> Self:
        other = copy(self)
        other._starts = WeakKeyDictionary()
        return other

    def beliefs(self, data: Observations) -> Arrays:
        starts = {} if self._starts is None else self._starts.get(data, {})
        return {f"{first}:{last}": state for (first, last), state in starts.items()}

    def set_state(self, data: Observations, beliefs: Arrays) -> None:
        if self._starts is not None:
            ranges = ((key.partition(":"), state) for key, state in beliefs.items())
            self._starts[data] = {(int(first), int(last)): state for (first, _, last), state in ranges}

    @_alone
    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        return self._objective(params, data, Wanted.LIKELIHOOD)[1]

    @_alone
    def objective(self, params: Arrays, data: Observations) -> float:
        call, log_likelihood = self._objective(params, data, Wanted.OBJECTIVE)
        return float(log_likelihood.sum()) + call.log_prior - call.penalty

    @_alone
    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> Results:
        wanted = Wanted.GRADIENT | (Wanted.OBJECTIVE if objective else Wanted.LIKELIHOOD)
        return self._objective(params, data, wanted)[0].take_gradients(self._declared)

    @_alone
    def batch_gradient(
        self, params: Arrays, data: Observations, batch: NDArray[np.int64], seed: int
    ) -> tuple[float, Results]:
        call, wanted = self._executor.call(params, data), Wanted.LIKELIHOOD | Wanted.PENALTY | Wanted.GRADIENT
        call.noise = (seed << 1 | 1) % 2**64
        logs = self._inference(call).objective(wanted, batch) if self._hidden else call.run(wanted, batch)
        return float(logs.sum()) - call.penalty, call.take_gradients(self._declared)

    @_alone
    def statistics(self, params: Arrays, data: Observations) -> Statistics:
        call, log_likelihood = self._objective(params, data, Wanted.OBJECTIVE | Wanted.GRADIENT)
        objective = float(log_likelihood.sum()) + call.log_prior - call.penalty
        probes = range(len(self._declared), len(self._executor.slots))
        return Statistics(
            log_likelihood, objective, call.take_gradients(self._declared), call.take_gradients(probes)
        )

    @_alone
    def states(self, params: Arrays, data: Observations) -> Results:
        call = self._executor.call(params, data)
        variables = (v for v in self._signature.variables if v.role == "state" and not v.hidden)
        call.results = {variable.name: self._result(variable, data, mean=False) for variable in variables}
        call.run(Wanted.STATES)
        return call.results

    @_alone
    def outputs(self, params: Arrays, data: Observations) -> Results:
        call = self._executor.call(params, data)
        call.results = {v.name: self._result(v, data, mean=v.random) for v in self._outputs}
        if self._hidden:
            self._inference(call).outputs()
        else:
            call.run(Wanted.OUTPUTS)
        return call.results

    @_alone
    def posteriors(self, params: Arrays, data: Observations) -> Results:
        return self._inference(self._executor.call(params, data)).posteriors() if self._hidden else {}

    @_alone
    def decode(self, params: Arrays, data: Observations) -> Results:
        return self._inference(self._executor.call(params, data)).decode() if self._hidden else {}

    @_alone
    def filter(self, params: Arrays, data: Observations) -> Results:
        return self._inference(self._executor.call(params, data), exact=True).filter() if self._hidden else {}

    @_alone
    def sample(self, params: Arrays, data: Observations, seed: int) -> Results:
        if refusal := self._executor.manifest.unsampled:
            raise RecnetError(refusal)
        call = self._executor.call(params, data, drawing=True)
        variables = (v for v in self._signature.variables if v.role != "input" or v.random)
        results = {variable.name: self._result(variable, data, mean=False) for variable in variables}
        # Hashed, since a key begins as the exclusive or of this and a variable's number.
        call.results = results | {"(seed)": np.random.SeedSequence(seed).generate_state(1, np.uint64)}
        call.run(Wanted.SAMPLE)
        return results

    @_alone
    def methods(self, data: Observations) -> list[Method]:
        if not self._hidden:
            return [Method("none")] * len(data.structures)
        # No value of a parameter can change which factors there are.
        shapes = {p.name: [resolve(size, data.sizes) for size in p.shape] for p in self._signature.parameters}
        params = {name: np.zeros(shape, self._executor.dtype) for name, shape in shapes.items()}
        return self._inference(self._executor.call(params, data), exact=True).methods()

    @_alone
    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> Trainer:
        from recnet.runtime.trainer import CompiledTrainer

        return CompiledTrainer(self._executor, params, data, rule, self._starts is not None)

    def _inference(self, call: Call, *, exact: bool = False) -> "Inference":
        from recnet.runtime.hidden import Inference

        starts = None if exact or self._starts is None else self._starts.setdefault(call.data, {})
        return Inference(call, starts)

    def _objective(self, params: Arrays, data: Observations, wanted: int) -> tuple[Call, NDArray[np.float64]]:
        call = self._executor.call(params, data)
        if not self._hidden:
            return call, call.run(wanted)
        log_likelihood = self._inference(call).objective(wanted, call.prepared.everything)
        if wanted & Wanted.GRADIENT and (impossible := log_likelihood == -np.inf).any():
            call.runner.discard_gradients()
            self._inference(self._executor.call(params, data)).objective(wanted, np.flatnonzero(~impossible))
        return call, log_likelihood

    def _result(self, variable: Variable, data: Observations, *, mean: bool) -> NDArray[Any]:
        """Zeros, for a variable's values; or for its means, which for a categorical are its probabilities."""
        structures, type = data.structures, variable.type
        rows = len(structures) if variable.at_supersource else structures.offsets.item(-1)
        if not (mean or isinstance(type, Real)):
            return np.zeros(rows, np.int64)
        shape = (
            type.shape if isinstance(type, Real) else (type.size,) if isinstance(type, Categorical) else ()
        )
        return np.zeros([rows] + [resolve(size, data.sizes) for size in shape], self._executor.dtype)
