"""This module defines `Model`, the object that users hold."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, file_name, one_of, parameter_names, whole_number
from recnet.engine.datasets import Dataset, InMemoryData
from recnet.engine.engine import INFERENCES, Engine, open_engine
from recnet.engine.evidence import check_given
from recnet.engine.parameters import Parameters
from recnet.engine.state import State, checked_structures
from recnet.formats.shaping import LIKE
from recnet.model import answers, doubts, queries
from recnet.storage import Saved, damaged, write_saved
from recnet.structures import Structures
from recnet_dsl._host.display import Displayed

if TYPE_CHECKING:
    from recnet.learning.history import History
    from recnet.model.summary import Summary
    from recnet.model.transfer import Transfer
    from recnet_dsl import Network

FilePath = str | os.PathLike[str]
Data = Structures | Sequence[Any] | Dataset
"""Data is structures in memory, or a list of parts: files, `Structures`, or Dask futures of them.

Within recnet it may also be a data set that `open_data` has made.
"""
ReadOptions = Mapping[str, Any] | None


class Model(Displayed):
    """A compiled model with its parameters, made by `recnet.compile`, `compile_source` or `load`.

    Arrays have one row per node, structure after structure, in the order in which the nodes were given; or
    one row per structure for an output at the supersource. Threads may share a model: calls take turns.

    A method that takes `client` also takes a list of parts for its data. With a Dask client, workers keep the
    parts; without one, files are read one at a time. `read_options` are those of `recnet.read`;
    the model's own `read_options` fill in the rest.
    """

    _state: State

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError("a Model is made by `recnet.compile`, `recnet.compile_source` or `recnet.load`")

    @property
    def network(self) -> "Network":
        """The checked recursive network that the model's text describes."""
        return self._state.engine.written

    @property
    def dtype(self) -> np.dtype[Any]:
        """The precision of parameters and states."""
        return self._state.engine.dtype

    @property
    def params(self) -> Parameters:
        """The parameters, which map names to arrays. `model.params["A"] = array` checks and sets one."""
        return self._state.params

    @property
    def alphabets(self) -> dict[str, list[Any]]:
        """The values of each categorical variable, in the order of its axes, without the unknown token."""
        added = {variable.name for variable in self._state.engine.signature.variables if variable.synthetic}
        return {
            name: each.values() for name, each in self._state.binder.alphabets.items() if name not in added
        }

    @property
    def read_options(self) -> dict[str, Any]:
        """The options of `recnet.read` that shaped the training data, such as `hydrogens`."""
        return self._state.readings.chosen()

    def prepare(
        self,
        data: Data,
        *,
        alphabets: Mapping[str, Iterable[Any]] | None = None,
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> None:
        """Fix the `*` alphabets, as given or else from the data, and start the parameters that they size.

        Parameters that were given no value may start from the data, in its units.
        Alphabets are fixed once. A later call changes nothing, and refuses `alphabets` that differ.
        """
        state, source = self._state, self._opened(data, client, read_options)
        with state.lock:
            state.prepare(state.survey(source, alphabets))
            if not (state.readings or state.epochs):
                state.readings = state.readings.then(doubts.readings_of(state, source))

    def start_from(
        self,
        trained: "Model | FilePath",
        data: Data,
        *,
        fresh: Iterable[str] = (),
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> "Transfer":
        """Prepare for a new task on `data`, with the parameters of a `trained` model or of its saved file.

        Parameters are matched by name, and their rows by the values of alphabets. Those that do not fit, the
        head of another output, and those that `fresh` names start as usual. The result says which are which.
        """
        from recnet.model import transfer

        if not isinstance(trained, Model):
            from recnet.storage import load_saved

            if (saved := load_saved(file := file_name(trained))).tree is not None:
                raise ArgumentError(f"{file}: a neural tree is many models, and has no one set of parameters")
            trained = Model._open(saved, file, 1, "reference")  # Nothing is computed with it.
        with trained._state.lock:
            old = State.restored(trained._state.engine, trained._state.saved())
        if old.readings and isinstance(read_options, Mapping | None):
            read_options = {LIKE: transfer.shaping_readings(old.readings), **(read_options or {})}
        names, source = parameter_names("fresh", fresh), self._opened(data, client, read_options)
        with self._state.lock:
            return transfer.start_from(self._state, old, source, names)

    def fit(
        self,
        data: Data,
        *,
        validation: Data | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        method: str | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        schedule: str | Callable[[float], float] | None = None,
        weight_decay: float = 0.0,
        clip: float | None = None,
        patience: int | None = None,
        tolerance: float | None = None,
        watch: str | None = None,
        restarts: int | None = None,
        weights: str | None = None,
        class_weights: Literal["balanced"] | Mapping[str, Mapping[Any, float]] | None = None,
        freeze: Iterable[str] = (),
        callback: "Callable[[Self, History], object] | None" = None,
        seed: int | None = None,
        inference: str = "exact",
        exact_objective: bool = True,
        progress: bool | None = None,
        checkpoint: FilePath | None = None,
        resume: bool = False,
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> "History":
        """Maximise the objective on `data`, going on from the present parameters.

        `method` is "gradient", "lbfgs" or "em". By default a network is trained by gradient steps, a small
        statistical model by L-BFGS, and a model with hidden variables by EM, from several starts.

        `weights` names an attribute that multiplies each structure's log-likelihood. `freeze` names
        parameters to hold. `callback(model, history)` is called after each epoch, and `True` ends the fit.

        With `validation`, it stops once the metric `watch` has not improved for `patience` epochs, and keeps
        the best epoch. `exact_objective=False` saves a pass over the data in each epoch, by reporting the sum
        over the batches as they were met. Ctrl-C ends the fit and keeps the parameters.

        `checkpoint` is a file that follows the fit, and that `load` opens as a model. With `resume`, the fit
        goes on from it as if it had never stopped, up to `epochs` in all.
        """
        from recnet.engine.weighting import Weighting
        from recnet.learning.settings import Options
        from recnet.model import fitting
        from recnet.model.checkpoints import Checkpoint

        if resume and checkpoint is None:
            raise ArgumentError("`resume` needs `checkpoint`, the file to go on from")
        checkpointer = None if checkpoint is None else Checkpoint(file_name(checkpoint), resume=bool(resume))
        source = self._opened(data, client, read_options)
        if checkpointer is not None:
            checkpointer.keep_apart(self._state.engine.file, (data, validation), read_options or {})
        held_out = None if validation is None else self._opened(validation, client, read_options, keep=True)
        if not (callback is None or callable(callback)):
            raise ArgumentError(
                f"`callback` must be a function of the model and the history, not {callback!r}"
            )
        options = Options(
            method=method,
            epochs=epochs,
            batch_size=batch_size,
            optimizer=optimizer,
            learning_rate=learning_rate,
            schedule=schedule,
            weight_decay=weight_decay,
            clip=clip,
            patience=patience,
            tolerance=tolerance,
            restarts=restarts,
            exact_objective=exact_objective,
            seed=self._state.seed if seed is None else seed,
            freeze=parameter_names("freeze", freeze),
        )
        weighting = Weighting(weights, class_weights)
        state = self._state
        with state.lock, doubts.training(state, state.binder_for(source), source, held_out):
            return fitting.fit(
                state,
                source,
                options,
                validation=held_out,
                watch=watch,
                inference=inference,
                weighting=weighting,
                callback=None if callback is None else partial(callback, self),
                progress=progress,
                checkpoint=checkpointer,
            )

    def predict(
        self,
        data: Data,
        *,
        given: Iterable[str] = (),
        inference: str = "exact",
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[Any]]:
        """Return each output's most probable value, or its mean. Only what `given` names is evidence."""
        query = partial(answers.predict, self._given(given), self._inference(inference))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def predict_proba(
        self,
        data: Data,
        *,
        given: Iterable[str] = (),
        inference: str = "exact",
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[Any]]:
        """Return each categorical output's probabilities, with a column for each value in `alphabets`."""
        query = partial(answers.predict_proba, self._given(given), self._inference(inference))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def predict_quantiles(
        self,
        data: Data,
        levels: Iterable[float] | float,
        *,
        given: Iterable[str] = (),
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[np.float64]]:
        """Return each real or count output's quantiles, with a column for each of `levels`.

        As in `predict`, only what `given` names is evidence.
        """
        from recnet.model import forecasts

        query = partial(forecasts.predict_quantiles, forecasts.checked_levels(levels), self._given(given))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def predict_deviation(
        self, data: Data, *, given: Iterable[str] = (), client: Any = None, read_options: ReadOptions = None
    ) -> dict[str, NDArray[np.float64]]:
        """Return each real or count output's standard deviation around the mean that `predict` gives.

        It is that of the model's distribution, and takes the parameters as known.
        """
        from recnet.model import forecasts

        query = partial(forecasts.predict_deviation, self._given(given))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def states(self, data: Structures) -> dict[str, NDArray[Any]]:
        """Return the value of each computed state. One that reads a latent class gets its posterior mean.

        A state per link has a row for each entry of `data.children`, with its value at the parent's end and
        its value at the child's end.
        """
        with self._state.lock:
            return answers.states(self._state, data)

    def embed(
        self,
        data: Data,
        *,
        state: str | None = None,
        pool: str | None = None,
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[Any]]:
        """Return one vector for each structure: the model's readout, or else the `state` that is named.

        A state at the nodes is pooled by "mean", "sum", "max" or "supersource": by default as the model does.
        """
        from recnet.model import embeddings

        query = partial(embeddings.embed, embeddings.chosen_pools(self.network, state, pool))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def attributions(
        self, data: Data, *, steps: int = 64, client: Any = None, read_options: ReadOptions = None
    ) -> dict[str, NDArray[np.float64]]:
        """Return each node's share in each output of its structure, by integrated gradients in `steps` steps.

        A structure's shares and its `NAME.baseline` sum to what `predict` gives, or for a categorical output
        `predict_proba`. The first call takes one more build.
        """
        from recnet.model import attributions

        query = partial(attributions.attributions, whole_number("steps", steps, least=1))
        return answers.rows(self._state, self._opened(data, client, read_options), query)

    def posteriors(
        self,
        data: Data,
        *,
        given: Iterable[str] | None = None,
        inference: str = "exact",
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[Any]]:
        """Return each hidden state's marginals, with a column for each value in `alphabets`.

        The evidence is all that the data holds, or else what `given` names.
        """
        return self._hidden_states("posteriors", self._opened(data, client, read_options), given, inference)

    def decode(
        self,
        data: Data,
        *,
        given: Iterable[str] | None = None,
        inference: str = "exact",
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, NDArray[Any]]:
        """Return the jointly most probable hidden states, under the same evidence as in `posteriors`."""
        return self._hidden_states("decode", self._opened(data, client, read_options), given, inference)

    def filter(
        self, data: Structures, *, given: Iterable[str] | None = None, inference: str = "exact"
    ) -> dict[str, NDArray[Any]]:
        """Return each hidden state's marginals given the evidence at its node and below, which is its past.

        The model must be causal, and no node shared. It is always exact.
        """
        queries.require_filterable(self._state.engine, checked_structures(data))
        if inference == "mean-field" and self._state.engine.hidden:
            raise ArgumentError("`filter` has no mean-field form; leave `inference` out")
        return self._hidden_states("filter", InMemoryData(data), given, inference)

    def sample(self, data: Structures, *, seed: int, given: Iterable[str] = ()) -> Structures:
        """Draw each state and output. Return the same structures, with the draws as attributes.

        The values of what `given` names are kept, and all else is one draw from its posterior.
        """
        from recnet.model.posterior_draws import hidden_values
        from recnet.model.samples import with_draws

        state, seed, names = self._state, whole_number("seed", seed, least=0), self._given(given)
        with state.lock:
            shown, backend = answers.bound(state, data, names, "sample"), state.engine.backend_for("exact")
            hidden = hidden_values(state, backend, data, shown, seed) if names else None
            draws = backend.sample(state.arrays, shown, seed, hidden)
            return with_draws(state.engine.signature, state.binder, data, draws, shown.values)

    def generate(
        self,
        sources: Structures | None = None,
        *,
        count: int | None = None,
        beam: int = 1,
        seed: int | None = None,
    ) -> Structures:
        """Return the most probable target that a `beam` finds for each source or, with a `seed`, a drawn one.

        A model without a source draws `count` trees. Each tree has the attributes `log_probability` and
        `cut`, which is true if it reached `recnet.limits.generated_nodes` before it was whole.
        """
        from recnet.model import generating

        with self._state.lock:
            return generating.generate(self._state, sources, count, beam, seed)

    def residuals(
        self, data: Data, *, seed: int = 0, client: Any = None, read_options: ReadOptions = None
    ) -> dict[str, NDArray[np.float64]]:
        """Return the normal pseudo-residuals of each real or count output, which are NaN where it is absent.

        Each is given the evidence below its node: in a sequence, one step ahead. The residual of a count is
        drawn from the range that the count covers, and the same data and `seed` give the same draws.
        """
        from recnet.model import residuals

        seed, source = whole_number("seed", seed, least=0), self._opened(data, client, read_options)
        return residuals.drawn(answers.rows(self._state, source, residuals.ranges), seed)

    def log_likelihood(
        self, data: Data, *, inference: str = "exact", client: Any = None, read_options: ReadOptions = None
    ) -> NDArray[np.float64]:
        """Return `log P(observed outputs | inputs)` for each structure, or `-inf` if it is impossible."""
        query = partial(answers.log_likelihood, self._inference(inference))
        return answers.rows(self._state, self._opened(data, client, read_options), query)["log_likelihood"]

    def objective(self, data: Structures, *, inference: str = "exact") -> float:
        """Return what `fit` maximises: the summed log-likelihood, plus log prior, minus penalties."""
        state = self._state
        with state.lock:
            return queries.objective(
                state, state.engine.backend_for(inference), answers.observed(state, data, "objective")
            )

    def gradient(
        self, data: Structures, *, objective: bool = False, inference: str = "exact"
    ) -> dict[str, NDArray[Any]]:
        """Return the gradient of the summed log-likelihood, or of the objective, by free parameter."""
        state = self._state
        with state.lock:
            backend = state.engine.backend_for(inference)
            observations = answers.observed(state, data, "objective" if objective else "likelihood")
            return backend.gradient(state.arrays, observations, objective=bool(objective))

    def score(
        self,
        data: Data,
        *,
        given: Iterable[str] = (),
        inference: str = "exact",
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> dict[str, float]:
        """Return the summed `log_likelihood`, and the metrics of each output that is not `given`."""
        from recnet.model import scoring

        names, inference = self._given(given), self._inference(inference)
        source = self._opened(data, client, read_options)
        with self._state.lock:
            return scoring.score(self._state, source, names, inference)

    def summary(
        self,
        data: Data,
        *,
        weights: str | Literal[False] | None = None,
        freeze: Iterable[str] | None = None,
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> "Summary":
        """Return the estimates with their standard errors, from the observed information of `data`.

        `weights` and `freeze` are by default those of the last fit. It warns unless this is a maximum.
        """
        from recnet.model.estimation import as_fitted
        from recnet.model.summarising import summarise

        state, source = self._state, self._opened(data, client, read_options)
        with state.lock:
            return summarise(state, source, as_fitted(state, weights, freeze))

    def sample_parameters(
        self,
        data: Data,
        *,
        chains: int = 4,
        draws: int = 1000,
        seed: int = 0,
        warmup: int = 400,
        target_accept: float = 0.9,
        weights: str | Literal[False] | None = None,
        freeze: Iterable[str] | None = None,
        progress: bool | None = None,
        client: Any = None,
        read_options: ReadOptions = None,
    ) -> Any:
        """Draw the free parameters from their posterior, by nutpie's NUTS. Return the draws as ArviZ data.

        A parameter without a prior is flat on its natural scale. The chains start near the fitted values,
        and the model stays as it is. `weights` and `freeze` are by default those of the last fit.
        """
        from recnet.model.bayes import Sampling, sample_parameters
        from recnet.model.estimation import as_fitted

        options = Sampling(chains, draws, warmup, target_accept, seed)
        state, source = self._state, self._opened(data, client, read_options)
        with state.lock:
            return sample_parameters(state, source, as_fitted(state, weights, freeze), options, progress)

    def fitted_tree(self, data: Structures, *, lengths: str | None = None) -> Structures:
        """Return the first structure of `data`, with the parameters per node as attributes of its nodes.

        `lengths` names the one that becomes the branch `length`; by default that is the one declared
        `from length`. `recnet.write` then writes the fitted tree as Newick.
        """
        from recnet.model.fitted_tree import fitted_tree

        with self._state.lock:
            return fitted_tree(self._state, data, lengths)

    def save(self, path: FilePath) -> None:
        """Write one safetensors file, whole or not at all."""
        from recnet._support.files import atomic_write

        with atomic_write(file_name(path)) as stream:
            self._write(stream)

    def __repr__(self) -> str:
        state, engine = self._state, self._state.engine
        size = sum(array.size for array in state.arrays.values())
        summary = f"{size:,} parameters" if state.binder.ready else "not prepared"
        return f"<Model {engine.signature.name}: {summary}, {engine.dtype}, {engine.backend_name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = self._state
        with state.lock:
            engine = state.engine
            return type(self)._revive, (state.saved(), engine.threads, engine.backend_name, engine.share)

    def _opened(self, data: Data, client: Any, options: ReadOptions, keep: bool = False) -> Dataset:
        """Call `open_data`, with files read as the training data was, unless `options` say otherwise."""
        if not isinstance(data, Structures | Dataset) and isinstance(options, Mapping | None):
            like = (options or {}).get(LIKE, self._state.readings)
            options = {**(options or {}), LIKE: like.for_model(self._state.engine.signature)}
        return open_data(data, client, options, keep=keep)

    def _given(self, given: Iterable[str]) -> tuple[str, ...]:
        return check_given(self._state.engine.signature, given)

    def _inference(self, inference: str) -> str:
        """Check the argument here, before any part is read."""
        return inference if inference == "exact" else one_of("inference", inference, INFERENCES)

    def _hidden_states(
        self,
        query: Literal["posteriors", "decode", "filter"],
        data: Dataset,
        given: Iterable[str] | None,
        inference: str,
    ) -> dict[str, NDArray[Any]]:
        inference, names = self._inference(inference), None if given is None else self._given(given)
        return answers.rows(self._state, data, partial(answers.hidden_states, query, names, inference))

    def _write(self, stream: BinaryIO) -> None:
        with self._state.lock:
            self._state.require_prepared()
            write_saved(self._state.saved(), stream)

    @classmethod
    def _holding(cls, state: State) -> Self:
        model = cls.__new__(cls)
        model._state = state
        return model

    @classmethod
    def _engine_for(cls, saved: Saved, threads: int | None, backend: str, share: bool) -> Engine:
        return open_engine(
            saved.text,
            file=saved.file,
            constants=saved.overrides,
            dtype=saved.dtype,
            threads=threads,
            backend=backend,
            share=share,
        )

    @classmethod
    def _revive(cls, saved: Saved, threads: int | None, backend: str, share: bool) -> Self:
        return cls._holding(State.restored(cls._engine_for(saved, threads, backend, share), saved))

    @classmethod
    def _open(cls, saved: Saved, file: str, threads: int | None, backend: str) -> Self:
        """Make a model from what `file` held. If that does not fit its own text, the file is damaged."""
        try:
            model = cls._revive(saved, threads, backend, share=True)
            model._state.require_prepared()
        except ArgumentError as error:
            raise damaged(file, str(error)) from None
        return model


def open_data(data: Data, client: Any, read_options: ReadOptions, *, keep: bool = False) -> Dataset:
    """Make a data set of what a caller gave. No other code tells data in memory from data in parts.

    A cluster begins to read its parts at once. With `keep`, structures in memory are not sent to it.
    """
    if isinstance(data, Structures) and (client is None or keep):
        return InMemoryData(data)
    if isinstance(data, Dataset):
        return data
    from recnet.distributed import divide

    return divide(data, client, read_options)
