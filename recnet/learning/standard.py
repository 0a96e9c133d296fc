"""Standard coordinates: those in which the parameters would be, if all data had mean 0 and deviation 1."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Basis
from recnet.learning.cells import Cells, Entries
from recnet.learning.sample import positive

Array = NDArray[np.float64]

NEAR = 10.0
"""Data within this factor of deviation 1, and within so many deviations of 0, needs no scaling."""


@dataclass(frozen=True, slots=True)
class Coupling:
    """When the entries `columns` of `slope` move, the entries `rows` of `intercept` follow by `factors`."""

    intercept: str
    slope: str
    rows: Entries
    columns: Entries
    factors: Array


@dataclass(slots=True)
class Standard:
    """A real parameter is its centre, plus its unit times its coordinate, plus what couplings add.

    An entry of which nothing is known has the centre 0 and the unit 1. The centre of a positive parameter or
    a covariance is its typical value.
    """

    gains: dict[str, float] = field(default_factory=dict)
    """The factor that brings a parameter's gradient to about 1, if anything is known of that parameter."""
    couplings: dict[tuple[str, str], Coupling] = field(default_factory=dict)
    amplitudes: set[str] = field(default_factory=set)
    """Real factors such as `a` in `a * exp(b * x)`. Their logarithm makes up for an offset of x."""
    _centres: dict[str, Array] = field(default_factory=dict)
    _units: dict[str, Array] = field(default_factory=dict)

    def assign(self, cells: Cells, entries: Entries, centre: Array, unit: Array, gain: float) -> None:
        """Give a centre and a unit to those of the entries that have none yet."""
        name = cells.name
        if name not in self.gains:
            self.gains[name] = gain
            self._centres[name], self._units[name] = (np.full(cells.shape, np.nan) for _ in range(2))
        entries, centre, unit = np.broadcast_arrays(entries, centre, unit)
        centres, units = self._centres[name].reshape(-1), self._units[name].reshape(-1)
        new = np.isnan(units[entries]) & (unit > 0) & (unit < np.inf) & np.isfinite(centre)
        centres[entries[new]], units[entries[new]] = centre[new], unit[new]

    def couple(self, intercept: Cells, slope: Cells, rows: Entries, columns: Entries, factors: Array) -> None:
        """Add pairs of entries. One that is there already stays as it is."""
        arrays = [np.ravel(array) for array in np.broadcast_arrays(rows, columns, factors)]
        if known := self.couplings.get(key := (intercept.name, slope.name)):
            before = known.rows, known.columns, known.factors
            arrays = [np.concatenate(pair) for pair in zip(before, arrays, strict=True)]
        _, kept = np.unique(arrays[0] * (arrays[1].max(initial=0) + 1) + arrays[1], return_index=True)
        if len(kept := kept[arrays[2][kept] != 0]):
            self.couplings[key] = Coupling(*key, *(array[kept] for array in arrays))

    def centre(self, name: str) -> Array:
        return np.nan_to_num(self._centres.get(name, np.zeros(())), nan=0)

    def unit(self, name: str) -> Array:
        return np.nan_to_num(self._units.get(name, np.ones(())), nan=1)

    def row_unit(self, name: str, shape: tuple[int, ...]) -> Array:
        """One unit for each row of a parameter of this shape, on a last axis of length 1."""
        return np.asarray(np.broadcast_to(self.unit(name), shape).mean(axis=-1, keepdims=True))

    def scales(self, name: str) -> Array:
        """The typical deviation of each row of a covariance of which something is known."""
        return np.sqrt(positive(np.diagonal(self.centre(name), axis1=-2, axis2=-1)))

    def moves(self, steps: Mapping[str, Array]) -> dict[str, Array]:
        """How real parameters change with steps in their coordinates. All others stay where they are."""
        return self.followed({name: step * self.unit(name) for name, step in steps.items()})

    def followed(self, moves: Mapping[str, Array]) -> dict[str, Array]:
        """Add to the changes of real parameters those that their intercepts make in turn."""
        found = dict(moves)
        for c in self._among(moves):
            shape, terms = moves[c.intercept].shape, c.factors * moves[c.slope].ravel()[c.columns]
            added = np.bincount(c.rows, terms, moves[c.intercept].size)
            found[c.intercept] = found[c.intercept] + added.reshape(shape)
        return found

    def gradients(self, slopes: Mapping[str, Array]) -> dict[str, Array]:
        """The gradient of real parameters, in their coordinates: the transpose of `moves`."""
        found = dict(slopes)
        for c in self._among(slopes):
            shape, terms = slopes[c.slope].shape, c.factors * slopes[c.intercept].ravel()[c.rows]
            found[c.slope] = found[c.slope] + np.bincount(c.columns, terms, slopes[c.slope].size).reshape(
                shape
            )
        return {name: slope * self.unit(name) for name, slope in found.items()}

    def is_near(self, names: Collection[str]) -> bool:
        """Whether these real parameters are nearly in standard coordinates as they are."""
        scaled = any((np.abs(np.log(self.unit(name))) > np.log(NEAR)).any() for name in names)
        return not scaled and all(
            np.abs(c.factors * self._units_of(c) / self.unit(c.intercept).ravel()[c.rows]).max() <= NEAR
            for c in self._among(names)
        )

    def basis(self, params: Arrays, paces: Mapping[str, float]) -> Basis | None:
        """`moves` of these real parameters, each at its pace, as a matrix over those that it changes."""
        couplings = list(self._among(paces))
        coupled = {name for c in couplings for name in (c.intercept, c.slope)}
        units = {name: pace * self.unit(name) for name, pace in paces.items()}
        if not (chosen := tuple(name for name in paces if name in coupled or (units[name] != 1).any())):
            return None
        sizes = [params[name].size for name in chosen]
        starts, diagonal = dict(zip(chosen, np.cumsum([0, *sizes]), strict=False)), np.arange(sum(sizes))
        values = [np.broadcast_to(units[name], params[name].shape) for name in chosen]
        values += [paces[c.slope] * c.factors * self._units_of(c) for c in couplings]
        return Basis(
            chosen,
            np.concatenate([diagonal, *(starts[c.intercept] + c.rows for c in couplings)], dtype=np.int64),
            np.concatenate([diagonal, *(starts[c.slope] + c.columns for c in couplings)], dtype=np.int64),
            np.concatenate(values, axis=None),
        )

    def _among(self, names: Collection[str]) -> Iterator[Coupling]:
        return (c for c in self.couplings.values() if c.intercept in names and c.slope in names)

    def _units_of(self, coupling: Coupling) -> Array:
        return self.unit(coupling.slope).ravel()[coupling.columns]
