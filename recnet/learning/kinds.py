"""Each kind of parameter: the free coordinates in which no step can take it out of its constraint."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet_dsl.declarations import Parameter

Array = NDArray[np.float64]

LEAST_SHARE = 1e-12
"""A step leaves a probability at least this far from 0 and 1, if it was that far. A zero would stay."""
LEAST_GAP = 8
"""A step leaves the entries of an `ordered` so many roundings apart."""


def free_gradient(parameter: Parameter, value: Array, slope: Array) -> Array:
    """Turn a parameter's gradient on the natural scale into its gradient in free coordinates."""
    match parameter.kind:
        case "real":
            return slope
        case "positive":
            return np.asarray(value * slope)
        case "probability":
            return np.where((value > 0) & (value < 1), value * (1 - value) * slope, 0)
        case "simplex":
            counts = np.where(value > 0, value * slope, 0)
            return np.asarray(counts - value * counts.sum(axis=-1, keepdims=True))
        case "ordered":
            tails = np.cumsum(slope[..., ::-1], axis=-1)[..., ::-1]
            return np.concatenate([tails[..., :1], tails[..., 1:] * np.diff(value)], axis=-1)
        case "generator":
            return np.where(value > 0, value * (slope - np.diagonal(slope, 0, -2, -1)[..., None]), 0)
        case "covariance":
            factor = np.linalg.cholesky(value)
            slope = np.tril((slope + slope.swapaxes(-1, -2)) @ factor)
            return np.where(np.eye(value.shape[-1], dtype=bool), slope * factor, slope)


def moved(parameter: Parameter, value: Array, move: Array, dtype: np.dtype[Any]) -> Array:
    """Take a step in free coordinates. The result is still of its kind when it is rounded to `dtype`."""
    limits = np.finfo(dtype)
    match parameter.kind:
        case "real":
            return np.asarray(value + move)
        case "positive":
            return np.asarray(value * np.exp(move))
        case "probability":
            odds = value * np.exp(np.clip(move, -500, 500))
            least, most = LEAST_SHARE, 1 - max(LEAST_SHARE, float(limits.eps))
            return np.asarray(
                np.clip(odds / (odds + (1 - value)), np.fmin(value, least), np.fmax(value, most))
            )
        case "simplex":
            rows = value * np.exp(move - move.max(axis=-1, keepdims=True))
            rows = np.maximum(rows / rows.sum(axis=-1, keepdims=True), np.minimum(value, LEAST_SHARE))
            return np.asarray(rows / rows.sum(axis=-1, keepdims=True))
        case "ordered":
            steps = [value[..., :1] + move[..., :1], np.diff(value) * np.exp(move[..., 1:])]
            return increasing(np.cumsum(np.concatenate(steps, axis=-1), axis=-1), dtype)
        case "generator":
            return with_diagonal(np.where(value > 0, np.maximum(value * np.exp(move), limits.tiny), 0))
        case "covariance":
            factor, diagonal = np.linalg.cholesky(value), np.eye(value.shape[-1], dtype=bool)
            factor = np.where(diagonal, factor * np.exp(move * diagonal), factor + np.tril(move))
            return np.asarray(factor @ factor.swapaxes(-1, -2))


def with_diagonal(rates: NDArray[Any]) -> NDArray[Any]:
    """The generators that have these rates off their diagonals."""
    diagonal = np.eye(rates.shape[-1], dtype=bool)
    others = np.where(diagonal, 0, rates)
    return np.where(diagonal, 0 - others.sum(axis=-1, keepdims=True, dtype=np.float64), others)


def wrapped(angles: Array) -> Array:
    """The same angles, between -pi and pi."""
    return np.asarray(angles - 2 * np.pi * np.round(angles / (2 * np.pi)))


def increasing(values: Array, dtype: np.dtype[Any], gap: Array | float = 0.0) -> Array:
    """Raise each entry to `gap` above the one before it, and far enough for `dtype` to tell them apart."""
    limits, values = np.finfo(dtype), np.array(values, np.float64)
    for at in range(1, values.shape[-1]):
        before = values[..., at - 1]
        rounding = np.maximum(LEAST_GAP * float(limits.eps) * np.abs(before), float(limits.tiny) ** 0.5)
        values[..., at] = np.maximum(values[..., at], before + np.maximum(gap, rounding))
    return values
