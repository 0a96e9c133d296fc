"""Coordinates around the estimates, in which every constraint is a bound on one coordinate.

They are linear in the parameters. So the inverse information carries over to the natural scale exactly, and
the slope at a bound is not lost, as it is in logarithms.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from recnet.backend import Arrays
from recnet.learning.kinds import Array
from recnet.learning.standard import Standard
from recnet.uncertainty.entries import Flags
from recnet_dsl.declarations import Parameter

Indices = NDArray[np.intp]

FAR = 1e3
"""A bounded coordinate is far away at this multiple of its distance from the bound, or of its unit."""
FAR_REACHES = 30.0
"""An unbounded one is far away at so many times its reach, beyond the way back to its centre."""


@dataclass(frozen=True, slots=True)
class Axis:
    """One coordinate, which is 0 at the estimates. Entries are numbered through all the free parameters."""

    entries: Indices
    moves: Array
    """How much each of `entries` changes for a step of 1. The first is the coordinate's own."""
    reach: float
    """The distance over which the curvature may change: to the bound, or else a unit of the data."""
    far: float
    """A distance at which the coordinate has left its estimate behind, and is still allowed."""
    bounded: bool = False
    """Whether it has a bound, which is `reach` below it."""
    endless: bool = False
    """Whether it may go on past `far`, to any size."""
    size: float = 0.0
    """The coordinate's distance from the point where its entry is 0, if the entry may be a factor."""
    tied: tuple[int, ...] = ()
    """The entries that are on the boundary with its own, when it is at its bound."""


class Chart:
    """The free parameters as their estimates plus `jacobian` times the coordinates."""

    def __init__(
        self, parameters: Sequence[Parameter], params: Arrays, held: Mapping[str, Flags], standard: Standard
    ) -> None:
        self.parameters, self._params = parameters, params
        self.spans, start = dict[str, slice](), 0
        for parameter in parameters:
            self.spans[parameter.name] = slice(start, start := start + params[parameter.name].size)
        self.origin = self.flattened(params)
        self.axes = [axis for p in parameters for axis in self._axes(p, ~held[p.name], standard)]
        self.reach = np.array([axis.reach for axis in self.axes])
        self.bounded = np.array([axis.bounded for axis in self.axes], bool)
        ends = np.cumsum([0, *(len(axis.entries) for axis in self.axes)])
        moves = np.concatenate([np.zeros(0), *(axis.moves for axis in self.axes)])
        entries = np.concatenate([np.zeros(0, np.intp), *(axis.entries for axis in self.axes)])
        self.jacobian = csc_array((moves, entries, ends), shape=(start, len(self.axes)))
        self._transposed = self.jacobian.T

    def flattened(self, arrays: Arrays) -> Array:
        """The entries of the free parameters, end to end."""
        return np.concatenate([np.zeros(0), *(arrays[name] for name in self.spans)], axis=None)

    def shaped(self, entries: NDArray[np.generic]) -> dict[str, NDArray[np.generic]]:
        """The inverse of `flattened`."""
        return {name: entries[span].reshape(self._params[name].shape) for name, span in self.spans.items()}

    def at(self, place: Array) -> dict[str, Array] | None:
        """The parameters at these coordinates, or `None` if that is past a bound."""
        if (place < -self.reach)[self.bounded].any():
            return None
        entries = self.origin + self.jacobian @ place
        found = {name: entries[span].reshape(self._params[name].shape) for name, span in self.spans.items()}
        shares = (found[p.name] for p in self.parameters if p.kind in ("simplex", "probability"))
        return None if any(((own < 0) | (own > 1 + 1e-5)).any() for own in shares) else found

    def slope(self, gradient: Arrays) -> Array:
        """A gradient on the natural scale, in these coordinates."""
        return np.asarray(self._transposed @ self.flattened(gradient))

    def _numbers(self, name: str) -> Indices:
        span = self.spans[name]
        return np.arange(span.start, span.stop).reshape(self._params[name].shape)

    def _axes(self, parameter: Parameter, free: Flags, standard: Standard) -> Iterator[Axis]:
        name = parameter.name
        value, numbers = np.asarray(self._params[name], np.float64), self._numbers(name)
        units = np.broadcast_to(standard.unit(name), value.shape)
        match parameter.kind:
            case "real":
                return self._real_axes(name, standard)
            case "positive":
                return map(_rate_axis, numbers.reshape(-1, 1), value.flat, units.flat)
            case "probability":
                return map(_probability_axis, numbers[free], value[free])
            case "simplex":
                return _simplex_axes(numbers, value, free)
            case "generator":
                return _generator_axes(numbers, value, free)
            case "ordered":
                return _ordered_axes(numbers, value, standard.row_unit(name, value.shape))
            case "covariance":
                scales = standard.scales(name) if name in standard.gains else None
                return _covariance_axes(numbers, value, scales)

    def _real_axes(self, name: str, standard: Standard) -> Iterator[Axis]:
        """An intercept follows its slope, so that the mean of an input does not make them collinear."""
        value, numbers = self._params[name], self._numbers(name).ravel()
        units, centres = (
            np.broadcast_to(own, value.shape).ravel() for own in (standard.unit(name), standard.centre(name))
        )
        reals = {p.name for p in self.parameters if p.kind == "real"} - standard.amplitudes
        couplings = [
            c for c in standard.couplings.values() if c.slope == name and {name, c.intercept} <= reals
        ]
        for at, entry in enumerate(map(float, value.flat)):
            entries, moves = [numbers[at : at + 1]], [np.ones(1)]
            for coupling in couplings:
                entries.append(self.spans[coupling.intercept].start + coupling.rows[coupling.columns == at])
                moves.append(coupling.factors[coupling.columns == at])
            unit = float(units[at])
            if name in standard.amplitudes:
                unit = abs(entry) or unit
            elif name not in standard.gains:
                unit = max(unit, abs(entry))
            far = FAR_REACHES * unit + 2 * abs(entry - centres[at])
            size = entry if abs(entry) > 1e-6 * unit else 0.0
            yield Axis(np.concatenate(entries), np.concatenate(moves), unit, far, size=size)


def _rate_axis(entries: Indices, value: float, unit: float) -> Axis:
    """The axis of a positive number. A second entry is the diagonal of a generator, which falls."""
    moves = np.array([1.0, -1.0][: len(entries)])
    return Axis(entries, moves, value, FAR * max(value, unit), bounded=True, endless=True, size=value)


def _probability_axis(entry: np.intp, value: float) -> Axis:
    """It points away from the nearer bound."""
    room = max(value, 1 - value)
    moves = np.array([1.0 if value <= 0.5 else -1.0])
    return Axis(np.array([entry]), moves, min(value, 1 - value), room * (1 - 1 / FAR), bounded=True)


def _simplex_axes(numbers: Indices, value: Array, free: Flags) -> Iterator[Axis]:
    """Each entry takes from the largest of its row."""
    for row in np.ndindex(value.shape[:-1]):
        entries, shares = numbers[row][free[row]], value[row][free[row]]
        for at in range(len(shares)):
            if at != (largest := shares.argmax()):
                room = float(shares[largest]) * (1 - 1 / FAR)
                yield Axis(entries[[at, int(largest)]], np.array([1.0, -1.0]), shares[at], room, bounded=True)


def _generator_axes(numbers: Indices, value: Array, free: Flags) -> Iterator[Axis]:
    for *matrix, row, column in np.argwhere(free & ~np.eye(value.shape[-1], dtype=bool)).tolist():
        own, rates = numbers[(*matrix, row)], value[tuple(matrix)]
        yield _rate_axis(own[[column, row]], rates[row, column], rates.max())


def _ordered_axes(numbers: Indices, value: Array, units: Array) -> Iterator[Axis]:
    """One axis shifts a row, and each of the others widens a gap."""
    for row in np.ndindex(value.shape[:-1]):
        entries, unit = numbers[row], units[row].item()
        yield Axis(entries, np.ones(len(entries)), unit, FAR_REACHES * unit + 2 * abs(value[row][0]))
        for at, gap in enumerate(np.diff(value[row]).tolist(), 1):
            far, tied = FAR_REACHES * max(gap, unit), (int(entries[at - 1]),)
            yield Axis(entries[at:], np.ones(len(entries) - at), gap, far, bounded=True, tied=tied)


def _covariance_axes(numbers: Indices, value: Array, scales: Array | None) -> Iterator[Axis]:
    """The variances of the principal components have the bounds. A matrix is on the boundary as a whole."""
    scales = np.sqrt(np.diagonal(value, 0, -2, -1)) if scales is None else scales
    for matrix in np.ndindex(value.shape[:-2]):
        own, entries = scales[matrix], numbers[matrix].ravel()
        variances, vectors = np.linalg.eigh(value[matrix] / np.outer(own, own))
        variances = np.maximum(variances, np.finfo(np.float64).eps * variances.max())
        components, tied = (vectors * own[:, None]).T, tuple(entries.tolist())
        for first, second in zip(*np.tril_indices(len(own)), strict=True):
            moves = np.outer(components[first], components[second])
            reach = math.sqrt(variances[first] * variances[second])
            if first == second:
                yield Axis(entries, moves.ravel(), reach, FAR * max(reach, 1), bounded=True, tied=tied)
            else:
                yield Axis(entries, (moves + moves.T).ravel(), reach, reach * (1 - 1 / FAR), tied=tied)
