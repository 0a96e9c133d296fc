"""Free coordinates: one vector for several parameters, along which each keeps its kind."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.floors import Floors
from recnet_dsl.declarations import Parameter

Array = NDArray[np.float64]

LEAST_SHARE = 1e-12
"""What an entry of a simplex keeps, if it has that much: a zero is for ever."""


class Coordinates:
    """The logarithm of a `positive`, the logits of a simplex, and of a covariance its Cholesky factor, with
    a logarithmic diagonal."""

    def __init__(self, parameters: Sequence[Parameter], floors: Floors) -> None:
        self._parameters, self._floors = parameters, floors

    def gradient(self, params: Arrays, gradient: Arrays) -> Array:
        """A gradient on the natural scale, in these coordinates. It does not point through a floor."""
        parts = []
        for parameter in self._parameters:
            name = parameter.name
            value, slope = np.asarray(params[name], np.float64), np.asarray(gradient[name], np.float64)
            if parameter.kind in ("real", "positive"):
                nudged = value + np.sign(slope) * np.abs(value) * 1e-3
                blocked = self._floors.apply(name, nudged, value) == value
                slope = np.where(blocked & self._floors.reached(name, value), 0, slope)
            parts.append(free_gradient(parameter, value, slope).ravel())
        return np.concatenate(parts)

    def moved(self, params: Arrays, step: Array) -> dict[str, Array]:
        """The parameters after `step`."""
        result, start = {}, 0
        for parameter in self._parameters:
            value = np.asarray(params[parameter.name], np.float64)
            move = step[start : start + value.size].reshape(value.shape)
            start += value.size
            result[parameter.name] = self._floors.apply(parameter.name, moved(parameter, value, move), value)
        return result


def free_gradient(parameter: Parameter, value: Array, slope: Array) -> Array:
    """One parameter's gradient on the natural scale, in free coordinates."""
    if parameter.kind == "simplex":
        counts = np.where(value > 0, value * slope, 0)
        return np.asarray(counts - value * counts.sum(axis=-1, keepdims=True))
    if parameter.kind == "covariance":
        factor = np.linalg.cholesky(value)
        slope = np.tril((slope + slope.swapaxes(-1, -2)) @ factor)
        return np.where(np.eye(value.shape[-1], dtype=bool), slope * factor, slope)
    return np.asarray(value * slope) if parameter.kind == "positive" else slope


def moved(parameter: Parameter, value: Array, move: Array) -> Array:
    """One parameter after a step in free coordinates."""
    if parameter.kind == "real":
        return np.asarray(value + move)
    if parameter.kind == "positive":
        return np.asarray(value * np.exp(move))
    if parameter.kind == "simplex":
        rows = value * np.exp(move - move.max(axis=-1, keepdims=True))
        rows = np.maximum(rows / rows.sum(axis=-1, keepdims=True), np.minimum(value, LEAST_SHARE))
        return np.asarray(rows / rows.sum(axis=-1, keepdims=True))
    factor, diagonal = np.linalg.cholesky(value), np.eye(value.shape[-1], dtype=bool)
    factor = np.where(diagonal, factor * np.exp(move * diagonal), factor + np.tril(move))
    return np.asarray(factor @ factor.swapaxes(-1, -2))
