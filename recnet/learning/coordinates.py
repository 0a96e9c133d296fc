"""Free coordinates: one vector for several parameters, along which each keeps its kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.floors import Floors
from recnet.learning.kinds import LEAST_SHARE, Array, free_gradient, moved, with_diagonal, wrapped
from recnet.learning.simplices import has_slot
from recnet.learning.standard import Standard
from recnet_dsl.declarations import Parameter

LEAST_COUNT = 1e-9
"""An entry of a simplex that serves fewer observations is on its boundary."""


class Coordinates:
    """Free coordinates that do not depend on the data's units.

    They are those of `kinds`, with three exceptions. A `real`, and the first entry of an `ordered`, move in
    standard coordinates. A covariance has a triangular matrix that multiplies its Cholesky factor. An
    amplitude moves as a `positive`.
    """

    def __init__(self, parameters: Sequence[Parameter], floors: Floors, standard: Standard) -> None:
        self._parameters = [
            replace(p, kind="positive") if p.name in standard.amplitudes else p for p in parameters
        ]
        self._floors, self._standard = floors, standard

    def gradient(self, params: Arrays, gradient: Arrays) -> Array:
        """A gradient on the natural scale, in these coordinates. It does not point through a bound."""
        parts = {}
        for parameter in self._parameters:
            name = parameter.name
            value, slope = np.asarray(params[name], np.float64), np.asarray(gradient[name], np.float64)
            if parameter.kind == "covariance":
                factor = np.linalg.cholesky(value)
                parts[name] = np.tril(factor.swapaxes(-1, -2) @ (slope + slope.swapaxes(-1, -2)) @ factor)
            elif parameter.kind == "simplex":
                rest = np.where(_pinned(parameter, slope), 0, value)
                mass = rest.sum(axis=-1, keepdims=True)
                parts[name] = free_gradient(parameter, rest / mass, slope * mass)
            else:
                free = free_gradient(parameter, value, slope) * self._unit(parameter, value)
                parts[name] = np.where(self._blocked(parameter, value, slope), 0, free)
        parts |= self._standard.gradients(
            {p.name: parts[p.name] for p in self._parameters if p.kind == "real"}
        )
        return np.concatenate(list(parts.values()), axis=None)

    def moved(self, params: Arrays, step: Array) -> dict[str, Array]:
        """The parameters after `step`."""
        moves, result = self._parts(params, step), {}
        moves |= self._standard.moves({p.name: moves[p.name] for p in self._parameters if p.kind == "real"})
        for parameter in self._parameters:
            name = parameter.name
            value, move = np.asarray(params[name], np.float64), moves[name]
            if not move.any():
                continue
            if parameter.kind == "covariance":
                diagonal = np.eye(value.shape[-1], dtype=bool)
                factor = np.linalg.cholesky(value) @ np.where(
                    diagonal, np.exp(move * diagonal), np.tril(move)
                )
                new = factor @ factor.swapaxes(-1, -2)
            else:
                new = moved(parameter, value, move * self._unit(parameter, value), params[name].dtype)
            if parameter.kind == "simplex" and has_slot(parameter):
                slot = np.where(move[..., -1:] == 0, value[..., -1:], new[..., -1:])
                rest = new[..., :-1] * (1 - slot) / new[..., :-1].sum(axis=-1, keepdims=True)
                new = np.concatenate([rest, slot], axis=-1)
            if parameter.anchor and parameter.anchor.kind == "angle":
                new = wrapped(new)
            result[name] = self._floors.apply(name, new, value)
        return result

    def real_part(self, params: Arrays, step: Array) -> dict[str, Array]:
        """`step` by parameter, with zeros for those that are not `real`."""
        parts = self._parts(params, step)
        return {p.name: parts[p.name] * (p.kind == "real") for p in self._parameters}

    def _parts(self, params: Arrays, step: Array) -> dict[str, Array]:
        parts, start = {}, 0
        for parameter in self._parameters:
            like = params[parameter.name]
            parts[parameter.name] = step[start : (start := start + like.size)].reshape(like.shape)
        return parts

    def movable(self, params: Arrays, gradient: Arrays) -> NDArray[np.bool_]:
        """The coordinates that are on no boundary, less one in each row of a simplex."""
        parts = []
        for parameter in self._parameters:
            value, slope = params[parameter.name], gradient[parameter.name]
            if parameter.kind == "covariance":
                parts.append(np.tril(np.ones(value.shape, bool)))
            elif parameter.kind == "simplex":
                rest = np.where(_pinned(parameter, slope), 0, value)
                served = np.abs(np.where(rest > 0, rest * slope, 0)).sum(axis=-1, keepdims=True)
                largest = np.arange(value.shape[-1]) == rest.argmax(axis=-1, keepdims=True)
                parts.append((rest * served > LEAST_COUNT) & ~largest)
            else:
                parts.append(~self._blocked(parameter, value, slope))
        return np.concatenate(parts, axis=None)

    def lifted(self, params: Arrays, gradient: Arrays, share: float) -> dict[str, Array]:
        """Move each entry that is within `share` of its range from a bound, and should leave it, that far.

        So near to the bound, its free coordinate has no slope to show that it should.
        """
        result = {}
        for parameter in self._parameters:
            name = parameter.name
            value, slope = np.asarray(params[name], np.float64), gradient[name]
            if parameter.kind == "simplex":
                typical = np.where(value > 0, value * slope, 0).sum(axis=-1, keepdims=True)
                if (low := (value > 0) & (value < share) & (slope > typical + 1e-3 * np.abs(typical))).any():
                    rows = np.where(low, share, value)
                    result[name] = rows / rows.sum(axis=-1, keepdims=True)
            elif parameter.kind == "positive":
                least = share * self._standard.unit(name)
                sign = np.sign(slope) if name in self._standard.amplitudes else slope > 0
                if (low := (np.abs(value) < least) & (sign != 0)).any():
                    result[name] = np.where(low, sign * least, value)
            elif parameter.kind == "probability":
                inside = np.clip(value, share, 1 - share)
                if (low := (value > 0) & (value < 1) & ((inside - value) * slope > 0)).any():
                    result[name] = np.where(low, inside, value)
            elif parameter.kind == "generator":
                least = share * value.max(axis=(-2, -1), keepdims=True)
                if (low := (value < least) & (free_gradient(parameter, value, slope) > 0)).any():
                    result[name] = with_diagonal(np.where(low, least, value))
            elif parameter.kind == "ordered":
                short = np.maximum(share * self._standard.row_unit(name, value.shape) - np.diff(value), 0)
                if (short := short * (free_gradient(parameter, value, slope)[..., 1:] > 0)).any():
                    result[name] = value + np.insert(np.cumsum(short, axis=-1), 0, 0, axis=-1)
        return result

    def _unit(self, parameter: Parameter, value: Array) -> Array | float:
        """The unit of each free coordinate. Only the first of an `ordered` row has one here."""
        if parameter.kind != "ordered":
            return 1.0
        first = np.arange(value.shape[-1]) == 0
        return np.where(first, self._standard.row_unit(parameter.name, value.shape), 1)

    def _blocked(self, parameter: Parameter, value: Array, slope: Array) -> NDArray[np.bool_]:
        """The coordinates that are fixed, or at a bound which the gradient points through."""
        name = parameter.name
        if parameter.kind == "generator":
            return value <= 0
        if parameter.kind == "probability":
            room = np.where(slope > 0, 1 - value, value)
            return np.asarray((value <= 0) | (value >= 1) | (room < 2 * LEAST_SHARE))
        if not (reached := self._floors.reached(name, value)).any():
            return reached
        nudged = value + np.sign(slope) * np.abs(value) * 1e-3
        return np.asarray(reached & (self._floors.apply(name, nudged, value) == value))


def _pinned(parameter: Parameter, slope: Array) -> NDArray[np.bool_]:
    """The slots for unseen values that nothing speaks for. They keep what they have."""
    last = np.arange(slope.shape[-1]) == slope.shape[-1] - 1
    return np.asarray(last & (slope <= 0) & has_slot(parameter))
