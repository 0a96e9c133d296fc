"""Choosing a model's constants, such as its number of states."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import recnet_dsl
from recnet.api import compile_source
from recnet.arguments import ArgumentError, file_name, one_of
from recnet.evidence import observable
from recnet.model import Data, FilePath, Model, ReadOptions, open_data
from recnet.state import State
from recnet.structures import Structures
from recnet_dsl.declarations import Parameter
from recnet_dsl.types import Open

CRITERIA = ("bic", "aic", "validation")
_COLUMNS = ("log_likelihood", "parameters", "bic", "aic", "validation", "stop_reason")


def select(
    path: FilePath,
    data: Data,
    *,
    constants: Mapping[str, Iterable[float] | float],
    criterion: str = "bic",
    validation: Data | None = None,
    restarts: int = 3,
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
    Further options go to `Model.fit`. Parts are taken as it takes them, and a cluster reads them only once.
    """
    column = one_of("criterion", criterion, CRITERIA)
    if column == "validation" and validation is None:
        raise ArgumentError(f"the criterion {criterion!r} needs held-out data: pass `validation`")
    if options.get("checkpoint") is not None:
        raise ArgumentError("one `checkpoint` cannot hold a model for each point of the grid")
    train: Any = open_data(data, client, read_options)
    held_out: Any = validation
    if not (validation is None or isinstance(validation, Structures)):
        held_out = open_data(validation, client, read_options)
    file, grid, inference = file_name(path), _grid(constants), options.get("inference", "exact")
    text = recnet_dsl.read_model(file)
    # All are compiled first, so that a bad constant does not cost the fits before it.
    models = [
        compile_source(
            text, file=file, constants=point, dtype=dtype, seed=seed, threads=threads, backend=backend
        )
        for point in grid
    ]
    table = []
    for point, model in zip(grid, models, strict=True):
        model.prepare(train)
        if validation is not None:
            _total(_observations, model, held_out)  # Bad data is refused before the fit.
        # Counted before the fit: a zero that it learns was free.
        count = sum(free_entries(p, model.params[p.name]) for p in model._state.engine.signature.parameters)
        history = model.fit(train, restarts=restarts, **options)
        likelihood = float(model.log_likelihood(train, inference=inference).sum())
        row: dict[str, Any] = {f"const {name}" if name in _COLUMNS else name: v for name, v in point.items()}
        row |= {"log_likelihood": likelihood, "parameters": count}
        row["bic"] = count * math.log(max(_total(_observations, model, train), 1)) - 2 * likelihood
        row["aic"] = 2 * count - 2 * likelihood
        if validation is not None:
            row["validation"] = float(model.log_likelihood(held_out, inference=inference).sum())
        table.append(row | {"stop_reason": history.stop_reason})
        if history.stop_reason == "interrupted":
            break
    losses = np.array([row[column] for row in table]) * (-1 if column == "validation" else 1)
    if not np.isfinite(losses).any():
        raise ArgumentError(
            "no model of the grid gives the held-out data a finite log-likelihood\n"
            "help: a prior such as `Dirichlet(1.1)` keeps a table's entries above zero"
        )
    return models[int(np.nanargmin(losses))], table


def free_entries(parameter: Parameter, value: NDArray[Any]) -> int:
    """A parameter's degrees of freedom. Given zeros have none, nor has the slot for unseen values."""
    if parameter.fixed:
        return 0
    for axis, size in enumerate(parameter.shape):
        if isinstance(size, Open):
            value = np.delete(value, -1 - size.extra, axis)
    if parameter.kind == "simplex":
        return int(np.maximum(np.count_nonzero(value, axis=-1) - 1, 0).sum())
    if parameter.kind == "covariance":
        return math.prod(value.shape[:-1]) * (int(value.shape[-1]) + 1) // 2
    return value.size


def _total(count: Callable[[State, Structures], int], model: Model, data: Any) -> int:
    return count(model._state, data) if isinstance(data, Structures) else sum(data.ask(model._state, count))


def _observations(state: State, data: Structures) -> int:
    """The nodes with any evidence, and the structures with evidence at the supersource."""
    values, total = state.bind(data).values, 0
    for whole in (False, True):
        variables = [v for v in observable(state.engine.signature) if v.at_supersource == whole]
        total += int(np.count_nonzero(np.any([values[v.name].present for v in variables], axis=0)))
    return total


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
