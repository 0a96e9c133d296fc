"""The best rows of a simplex for given expected counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.learning._tables import normalise
from recnet_dsl.declarations import Parameter
from recnet_dsl.types import Open

Array = NDArray[np.float64]

PSEUDO_COUNT = 0.01
"""The slot for unseen values keeps the weight of so many observations."""
LEAST_WEIGHT = 1e-12
"""A weight of `Switch` keeps this share of its row. At zero, some structures would have no choice."""
_LEAST = {np.dtype(real).itemsize: float(np.finfo(real).tiny ** 0.5) for real in (np.float32, np.float64)}


def has_slot(parameter: Parameter) -> bool:
    """Whether the last entry of each row stands for unseen values."""
    return isinstance(last := parameter.shape[-1], Open) and not last.extra


def table_rows(parameter: Parameter, counts: Array, present: Array, dtype: np.dtype[Any]) -> Array:
    """Each row's counts, normalised. A row without counts stays as it is.

    The slot's pseudo-count is a lower bound and no term of the objective. It never asks for more than the
    slot has, so the present row is among those allowed, and the best of them is no worse.
    """
    rows, width = np.array(counts, np.float64, order="C"), present.shape[-1]
    # What only underflow would make zero stays above it: a zero is for ever, and subnormals are slow.
    # Under a prior no zero is made at all, since the prior's constant depends on which entries it covers.
    least, covered = _LEAST[dtype.itemsize], bool(parameter.step and parameter.step.prior)
    slot = PSEUDO_COUNT if has_slot(parameter) else 0
    normalise(rows.reshape(-1, width), present.reshape(-1, width), slot, least, covered)
    return rows


def weight_rows(counts: Array, exposure: Array, present: Array) -> Array:
    """The rows that maximise `sum(counts * log(w) - exposure * w)`, which minorises a `Switch`'s share.

    They are `counts / (exposure + t)`, with the `t` that gives each its sum. An entry that served nowhere
    stays as it is.
    """
    moving = (present > 0) & ((exposure > 0) | (counts > 0))
    counts = np.where(moving, counts, 0)
    totals = counts.sum(axis=-1, keepdims=True)
    moving &= totals > 1e-200
    idle = ~moving.any(axis=-1, keepdims=True)
    counts = np.where(moving, np.maximum(counts, LEAST_WEIGHT * totals), idle)
    mass = np.where(moving, present, idle).sum(axis=-1, keepdims=True)
    lowest = np.where(moving, exposure, np.inf).min(axis=-1, keepdims=True)
    excess = np.where(moving, exposure - np.where(idle, 0, lowest), 0)
    shift = (counts / mass - excess).max(axis=-1, keepdims=True)
    # One over the sum is concave in the shift, and Newton's steps on it rise to the root from here.
    for _ in range(100):
        rows = counts / (excess + shift)
        sums = rows.sum(axis=-1, keepdims=True)
        if (sums <= mass * (1 + 1e-13)).all():
            break
        shift = shift + sums * (sums / mass - 1) / (rows / (excess + shift)).sum(axis=-1, keepdims=True)
    return np.where(moving, rows * (mass / sums), present)
