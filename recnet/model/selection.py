"""Choosing a model's constants, such as its number of states."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import recnet_dsl
from recnet._support.arguments import ArgumentError, file_name, one_of, parameter_names
from recnet._support.reporting import held_fit_warnings, warn_of_fit
from recnet.engine.datasets import Dataset
from recnet.engine.state import State
from recnet.engine.weighting import Weighting
from recnet.learning.history import History
from recnet.learning.settings import SMALL
from recnet.model import Data, FilePath, Model, ReadOptions, open_data
from recnet.model.compiling import compile_source
from recnet.model.estimation import Estimation, in_float64
from recnet.model.summary import aic, bic
from recnet.structures import Structures

CRITERIA = ("bic", "aic", "validation")
_COLUMNS = ("log_likelihood", "parameters", "bic", "aic", "validation", "stop_reason")


def select(
    path: FilePath,
    data: Data,
    *,
    constants: Mapping[str, Iterable[float] | float],
    criterion: str = "bic",
    validation: Data | None = None,
    restarts: int | None = None,
    dtype: DTypeLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "compiled",
    client: Any = None,
    read_options: ReadOptions = None,
    **options: Any,
) -> tuple[Model, list[dict[str, Any]]]:
    """Fit a model at each point of a grid of constants. Gives the best, and a row for each that was tried.

    The best has the lowest "bic" or "aic", or for "validation" the highest log-likelihood of that data.
    A degenerate fit is chosen only if all are.
    Further options go to `Model.fit`. Parts are taken as it takes them, and a cluster reads them only once.
    """
    column = one_of("criterion", criterion, CRITERIA)
    if column == "validation" and validation is None:
        raise ArgumentError(f"the criterion {criterion!r} needs held-out data: pass `validation`")
    if options.get("checkpoint") is not None:
        raise ArgumentError("one `checkpoint` cannot hold a model for each point of the grid")
    train = open_data(data, client, read_options)
    held_out = None if validation is None else open_data(validation, client, read_options, keep=True)
    file, grid, inference = file_name(path), _grid(constants), options.get("inference", "exact")
    text = recnet_dsl.read_model(file)
    # All are compiled first, so that a bad constant does not cost the fits before it.
    models = [
        compile_source(
            text, file=file, constants=point, dtype=dtype, seed=seed, threads=threads, backend=backend
        )
        for point in grid
    ]
    table, fits = [], []
    for point, model in zip(grid, models, strict=True):
        state = model._state
        survey = state.survey(train, weighting=Weighting(options.get("weights")))
        state.prepare(survey, parameter_names("freeze", options.get("freeze")))
        if held_out is not None:  # Bad data is refused before the fit.
            list(held_out.ask(state, _check))
        fits.append(found := _fitted(model, train, options | {"restarts": restarts}))
        row: dict[str, Any] = {f"const {name}" if name in _COLUMNS else name: v for name, v in point.items()}
        row |= {"log_likelihood": found.log_likelihood, "parameters": found.parameters}
        row["bic"] = bic(found.log_likelihood, found.parameters, found.observations)
        row["aic"] = aic(found.log_likelihood, found.parameters)
        if held_out is not None:
            row["validation"] = float(model.log_likelihood(held_out, inference=inference).sum())
        table.append(row | {"stop_reason": found.history.stop_reason})
        if found.history.stop_reason == "interrupted":
            break
    losses = np.array([row[column] for row in table]) * (-1 if column == "validation" else 1)
    if not np.isfinite(losses).any():
        raise ArgumentError(
            "no model of the grid gives the held-out data a finite log-likelihood\n"
            "help: a prior such as `Dirichlet(1.1)` keeps a table's entries above zero"
        )
    finite = np.flatnonzero(np.isfinite(losses)).tolist()
    best = min(finite, key=lambda at: (fits[at].history.stop_reason == "degenerate", losses[at]))
    for message in fits[best].doubts:
        warn_of_fit(message)
    return models[best], table


@dataclass(frozen=True, slots=True)
class Fitted:
    """What the criteria need of one fit."""

    history: History
    doubts: list[str]
    log_likelihood: float
    parameters: int
    observations: float


def _fitted(model: Model, data: Dataset, options: Mapping[str, Any]) -> Fitted:
    # Only the fit that is chosen is worth a warning. The table says how each of the others ended.
    with held_fit_warnings() as doubts:
        history = model.fit(data, **options)
    state, inference = model._state, options.get("inference", "exact")
    found = Estimation(state, data, state.last_fit, "select on", inference)
    likelihood, observations, count = found.log_likelihood, found.observations(), found.free_entries()
    if count <= SMALL and not state.engine.signature.layered:
        count = (
            Estimation(in_float64(state), data, state.last_fit, "select on", inference).errors().identified
        )
    return Fitted(history, doubts, likelihood, count, observations)


def _check(state: State, data: Structures) -> None:
    state.bind(data)


def _grid(constants: Mapping[str, Iterable[float] | float]) -> list[dict[str, float]]:
    if not isinstance(constants, Mapping):
        raise ArgumentError(
            f"`constants` must map names to the values to try, as {{'K': [2, 3]}} does, not {constants!r}"
        )
    axes = []
    for name, given in constants.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not values:
            raise ArgumentError(f"there is no value to try for the constant `{name}`")
        axes.append([value.item() if isinstance(value, np.generic) else value for value in values])
    return [dict(zip(constants, point, strict=True)) for point in itertools.product(*axes)]
