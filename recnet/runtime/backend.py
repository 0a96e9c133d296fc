"""The compiled back end: `recnet.backend.Backend`, on a generated library."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Method, Statistics, StepRule, Trainer
from recnet.encoding.observations import Observations, Values
from recnet.errors import RecnetError
from recnet.runtime.executor import Call, Executor, Wanted
from recnet.runtime.library import Library
from recnet_dsl.types import resolve

if TYPE_CHECKING:
    from recnet.predictive.mixture import Mixture
    from recnet.runtime.classes import Mixed
    from recnet.runtime.gaussian import GaussianInference
    from recnet.runtime.hidden import Inference, Starts

Results = dict[str, NDArray[Any]]


class CompiledBackend:
    """A back end that runs a library. Threads must take turns in it."""

    def __init__(self, library: Library, threads: int, share: bool = True) -> None:
        self._executor, self._signature = Executor(library, threads, share), library.signature
        self._call = self._executor.exclusive_call
        self._classes = library.manifest.classes
        self._hidden = bool(library.manifest.hidden or self._classes)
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
        if self._classes and self._executor.manifest.hidden:
            raise RecnetError(
                f"mean field cannot sum over the latent class `{self._classes.variables[0]}`\n"
                "help: leave `inference` out, or read the class as an `input`"
            )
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

    def log_likelihood(self, params: Arrays, data: Observations) -> NDArray[np.float64]:
        with self._call(params, data) as call:
            return self._objective(call, Wanted.LIKELIHOOD)

    def objective(self, params: Arrays, data: Observations) -> float:
        with self._call(params, data) as call:
            return float(self._objective(call, Wanted.OBJECTIVE).sum()) + call.log_prior - call.penalty

    def gradient(self, params: Arrays, data: Observations, *, objective: bool) -> Results:
        with self._call(params, data) as call:
            self._objective(call, Wanted.GRADIENT | (Wanted.OBJECTIVE if objective else Wanted.LIKELIHOOD))
            return self._gradient(call)

    def batch_gradient(
        self, params: Arrays, data: Observations, batch: NDArray[np.int64], seed: int
    ) -> tuple[float, Results]:
        wanted = Wanted.LIKELIHOOD | Wanted.PENALTY | Wanted.GRADIENT
        with self._call(params, data) as call:
            call.noise = (seed << 1 | 1) % 2**64
            logs = self._inference(call).objective(wanted, batch) if self._hidden else call.run(wanted, batch)
            return float(logs.sum()) - call.penalty, call.take_gradients(self._declared)

    def statistics(self, params: Arrays, data: Observations) -> Statistics:
        accumulators = range(len(self._declared), len(self._executor.slots))
        with self._call(params, data) as call:
            log_likelihood = self._objective(call, Wanted.OBJECTIVE | Wanted.GRADIENT)
            objective = float(log_likelihood.sum()) + call.log_prior - call.penalty
            counts, gradients = call.take_gradients(accumulators), self._gradient(call)
            return Statistics(log_likelihood, objective, gradients, counts)

    def states(self, params: Arrays, data: Observations) -> Results:
        variables = (v for v in self._signature.variables if v.role == "state" and not v.hidden)
        with self._call(params, data) as call:
            if self._classes:
                return self._mixed(call).states()
            call.results = {variable.name: call.zeros(variable) for variable in variables}
            call.run(Wanted.STATES)
            return call.results

    def outputs(self, params: Arrays, data: Observations) -> Results:
        with self._call(params, data) as call:
            call.results = {v.name: call.zeros(v, mean=v.random) for v in self._outputs}
            if self._hidden:
                self._inference(call).outputs()
            else:
                call.run(Wanted.OUTPUTS)
            return call.results

    def posteriors(self, params: Arrays, data: Observations) -> Results:
        with self._call(params, data) as call:
            return self._inference(call).posteriors() if self._hidden else {}

    def decode(self, params: Arrays, data: Observations) -> Results:
        with self._call(params, data) as call:
            return self._inference(call).decode() if self._hidden else {}

    def filter(self, params: Arrays, data: Observations) -> Results:
        with self._call(params, data) as call:
            return self._inference(call, exact=True).filter() if self._hidden else {}

    def predictive(
        self, params: Arrays, data: Observations, rows: Arrays, *, below: bool
    ) -> "dict[str, Mixture] | None":
        from recnet.runtime.predictive import predictive

        self._require_predictions()
        with self._call(params, data) as call:
            return predictive(
                call, self._inference(call, exact=True) if self._hidden else None, rows, below=below
            )

    def draw(self, params: Arrays, data: Observations, seed: int) -> Results:
        from recnet.runtime.predictive import draw

        self._require_predictions()
        with self._call(params, data) as call:
            inference = self._inference(call, exact=True) if self._hidden else None
            return draw(call, inference, seed, call.prepared.everything)

    def sample(self, params: Arrays, data: Observations, seed: int, hidden: Arrays | None = None) -> Results:
        if refusal := self._executor.manifest.unsampled:
            raise RecnetError(refusal)
        variables = (
            v for v in self._signature.variables if (v.role != "input" or v.random) and not v.per_link
        )
        hidden = hidden or {}
        # A class that is drawn already is as one that is observed.
        for name in (name for name in self._classes.variables if name in hidden) if self._classes else ():
            observed = Values(hidden[name].astype(np.int32), hidden[name] >= 0)
            data = replace(data, values={**data.values, name: observed})
        with self._call(params, data, drawing=True) as call:
            results = {variable.name: call.zeros(variable) for variable in variables}
            for variable in (variable for variable in self._signature.variables if variable.hidden):
                results[variable.name][...] = hidden.get(variable.name, np.nan if variable.gaussian else -1)
            # Hashed, since a key begins as the exclusive or of this and a variable's number.
            call.results = results | {"(seed)": np.random.SeedSequence(seed).generate_state(1, np.uint64)}
            if self._classes:
                self._mixed(call).sample(seed)
            else:
                call.run(Wanted.SAMPLE)
            return results

    def methods(self, data: Observations) -> list[Method]:
        if not self._hidden:
            return [Method("none")] * len(data.structures)
        # No value of a parameter can change which factors there are.
        shapes = {p.name: [resolve(size, data.sizes) for size in p.shape] for p in self._signature.parameters}
        params = {name: np.zeros(shape, self._executor.dtype) for name, shape in shapes.items()}
        with self._call(params, data) as call:
            return self._inference(call, exact=True).methods()

    def trainer(self, params: Arrays, data: Observations, rule: StepRule) -> Trainer:
        from recnet.runtime.trainer import CompiledTrainer

        executor = self._executor.available()
        executor.load_optimizer()
        return CompiledTrainer(executor, params, data, rule, self._starts is not None)

    @property
    def library(self) -> Library:
        return self._executor.library

    def _require_predictions(self) -> None:
        if self._executor.manifest.predictions is None:
            raise RecnetError(
                "this package was compiled before recnet had residuals, quantiles and posterior draws\n"
                "help: run `recnet compile` on its model again"
            )

    def _inference(self, call: Call, *, exact: bool = False) -> "Inference | GaussianInference | Mixed":
        from recnet.runtime.inferences import inference_for

        starts = None if exact or self._starts is None else self._starts.setdefault(call.data, {})
        return inference_for(call, starts)

    def _mixed(self, call: Call) -> "Mixed":
        from recnet.runtime.inferences import mixed

        return mixed(call)

    def _gradient(self, call: Call) -> Results:
        """Take the gradient that `_objective` has left."""
        gradient = call.take_gradients(self._declared)
        if call.ruled_out:
            self._mixed(call).add_slopes_at_zeros(gradient)
        return gradient

    def _objective(self, call: Call, wanted: int) -> NDArray[np.float64]:
        """The log-likelihoods. Whatever else is `wanted` adds to the call's sums."""
        if not self._hidden:
            return call.run(wanted)
        log_likelihood = self._inference(call).objective(wanted, call.prepared.everything)
        if wanted & Wanted.GRADIENT and (impossible := log_likelihood == -np.inf).any():
            # The gradient leaves out the impossible structures, and the sums do not.
            sums = call.penalty, call.log_prior
            call.runner.discard_gradients()
            self._inference(call).objective(wanted, np.flatnonzero(~impossible))
            call.penalty, call.log_prior = sums
        return log_likelihood
