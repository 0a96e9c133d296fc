"""A query has no answer at the steps that a model conditions on, or where a lag is missing."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.reporting import warn_of_data
from recnet.encoding.lags import unmodelled
from recnet.encoding.observations import ABSENT, Observations
from recnet_dsl.declarations import Variable

Results = dict[str, NDArray[Any]]


def modelled_only(results: Results, data: Observations) -> Results:
    """The results with 0 in the rows that have no answer, so that a check of the others passes over them."""
    if not (found := unmodelled(data)):
        return results
    return {
        name: _filled(rows, found[name].rows, 0) if name in found else rows for name, rows in results.items()
    }


def blanked(
    variables: Collection[Variable], results: Results, data: Observations, given: Collection[str] = ()
) -> Results:
    """The results with NaN, or -1 for whole numbers, in the rows that have no answer.

    A value that is `given` is its own answer there too, along any last axis that a result has of its own.
    """
    if not (found := unmodelled(data)):
        return results
    results = dict(results)
    for variable in (v for v in variables if v.name in found and v.name in results):
        name, outside = variable.name, found[variable.name]
        result = _filled(results[name], outside.rows, np.nan if results[name].dtype.kind == "f" else ABSENT)
        if name in given and (own := outside.values) is not None:
            if own.data.dtype == np.int32:
                rows = outside.rows & (own.data >= 0)
                result[rows] = own.data[rows, None] == np.arange(result.shape[1])
            else:
                rows = outside.rows & own.present
                result[rows] = own.data[rows][(..., *[None] * (result.ndim - own.data.ndim))]
        if outside.ahead and variable.role == "output":
            warn_of_data(
                f"`{name}` is forecast only as far as the data holds its lags, and is NaN after that\n"
                "help: `sample` with `given` draws paths that go further, each from its own earlier values"
            )
        results[name] = result
    return results


def _filled(result: NDArray[Any], rows: NDArray[np.bool_], value: float) -> NDArray[Any]:
    result = result.copy()
    result[rows] = value
    return result
