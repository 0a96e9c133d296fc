"""This module refuses results that are not numbers, which an argmax or a mean would pass off as answers."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Backend
from recnet.encoding.attributes import error_at
from recnet.encoding.observations import Observations
from recnet.engine.engine import Engine
from recnet.errors import DataError
from recnet_dsl.declarations import Variable


def undefined_rows(result: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Mark the rows that hold a NaN. If none does, return `None` after one pass and no allocation."""
    if result.dtype.kind != "f" or not result.size or not math.isnan(result.item(result.argmax())):
        return None
    return np.asarray(np.isnan(result).reshape(len(result), -1).any(axis=1))


def require_outputs(
    outputs: Iterable[Variable],
    results: Arrays,
    params: Arrays,
    data: Observations,
    *,
    observed: bool = False,
) -> None:
    """Refuse a NaN in any entry of the outputs, or only in those that are `observed`."""
    for output in outputs:
        result = results[output.name]
        if observed and undefined_rows(result) is not None:
            truth = data.values[output.name]
            result = result.copy()
            result[~truth.present] = 0
            if truth.data.shape == result.shape:
                result[np.isnan(truth.data)] = 0
        if (rows := undefined_rows(result)) is not None:
            raise _output_error(output, params, data, int(rows.argmax()))


def require_likelihoods(
    engine: Engine, backend: Backend, params: Arrays, data: Observations, likelihoods: NDArray[Any]
) -> None:
    """Refuse a log-likelihood that is NaN, at the node that makes it so if one can be told."""
    if (structures := undefined_rows(likelihoods)) is None:
        return
    # Inference spreads a NaN over the whole structure.
    if not engine.hidden:
        random = [v for v in engine.signature.variables if v.role == "output" and v.random]
        require_outputs(random, backend.outputs(params, data), params, data, observed=True)
    reason = f"the log-likelihood of this structure is not a number\nhelp: {_likely_cause(params)}"
    raise data.structures._error(reason, structure=int(structures.argmax()))


def _output_error(output: Variable, params: Arrays, data: Observations, row: int) -> DataError:
    reason = f"the output `{output.name}` is not a number here\nhelp: {_likely_cause(params)}"
    return error_at(output, data.structures, reason, row)


def _likely_cause(params: Arrays) -> str:
    for name, array in params.items():
        if not np.isfinite(array).all():
            return f"the parameter `{name}` is not finite"
    return "look for a `log`, `sqrt`, `**` or division that leaves its domain, or for an overflow"
