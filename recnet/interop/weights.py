"""scikit-learn's `sample_weight`, as the attribute that `Model.fit` takes its weights from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet.engine.weighting import Weighting, Weights
from recnet.model import Model
from recnet.structures import Structures
from recnet.structures.arrays import first

ATTRIBUTE = "(sample_weight)"


def checked_weights(sample_weight: Any, count: int) -> NDArray[np.float64] | None:
    """A weight for each of `count` structures. One number serves for all."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"`sample_weight` must hold numbers: {error}") from None
    if weights.shape not in ((), (count,)):
        raise ArgumentError(
            f"`sample_weight` must have a number for each of {count} structures, not {weights.shape}"
        )
    weights = np.broadcast_to(weights, count)
    if (row := first(~(np.isfinite(weights) & (weights >= 0)))) is not None:
        raise ArgumentError(
            f"`sample_weight` must be finite and 0 or more, but row {row} is {weights[row]:g}"
        )
    if count and not weights.any():
        raise ArgumentError("`sample_weight` is zero for every structure")
    return weights


def weighted(
    model: Model, data: Structures, y: NDArray[Any], sample_weight: Any, options: dict[str, Any]
) -> tuple[Structures, NDArray[Any]]:
    """The structures that weigh something, and their `y`. It sets `weights` among the `options` of the fit.

    Weights that were named there are multiplied in.
    """
    if (weights := checked_weights(sample_weight, len(data))) is None:
        return data, y
    named = Weights.of_structures(model._state.engine, Weighting(options["weights"])).read(data)
    options["weights"], kept = ATTRIBUTE, weights > 0
    data = data.with_attributes(graph={ATTRIBUTE: weights * (1 if named is None else named)})
    return (data, y) if kept.all() else (data[kept], y[kept])
