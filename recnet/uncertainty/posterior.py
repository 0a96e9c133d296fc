"""The posterior density of the parameters, in coordinates that suit a Hamiltonian sampler."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from scipy.linalg import qr

from recnet.learning.kinds import Array
from recnet.learning.settings import SMALL
from recnet.learning.standard import Standard
from recnet.learning.surface import Point, Surface
from recnet.uncertainty.entries import Flags
from recnet.uncertainty.transforms import TRANSFORMS

UNBOUNDED = ("real", "positive", "generator")
"""The kinds of which a single entry has no posterior, if its prior is flat and nothing reads it."""
STEP = 1e-5
"""The length of a difference, in a coordinate's unit."""
LONGEST_WALK = 400
"""The most steps off a boundary. Each multiplies the distance from it by e squared."""


class Density:
    """The objective plus the log-determinants of the constraints, as a function of numbers without any."""

    def __init__(self, surface: Surface, point: Point, held: Mapping[str, Flags], standard: Standard) -> None:
        self._surface, self._point = surface, point
        values = {p.name: np.asarray(point.params[p.name], np.float64) for p in surface.free}
        transforms = {p.name: TRANSFORMS[p.kind](values[p.name], ~held[p.name]) for p in surface.free}
        starts = [transform.start() for transform in transforms.values()]
        ends = np.cumsum([0, *map(len, starts)]).tolist()
        self._parts = list(zip(transforms, transforms.values(), map(slice, ends, ends[1:]), strict=True))
        self.start = np.concatenate(starts)
        """The coordinates of the model's parameters."""
        units = (np.broadcast_to(standard.unit(name), value.shape) for name, value in values.items())
        self.units = np.concatenate(
            [t.units(unit) for t, unit in zip(transforms.values(), units, strict=True)]
        )
        self.real = np.repeat([p.kind == "real" for p in surface.free], np.diff(ends))
        self.names = np.repeat(list(transforms), np.diff(ends))
        self.nodes = max(point.problem.nodes, 1)

    def params(self, place: Array) -> dict[str, Array]:
        """The free parameters, on the natural scale."""
        return {name: transform.constrain(place[span])[0] for name, transform, span in self._parts}

    def __call__(self, place: Array) -> tuple[float, Array]:
        """The log density and its gradient. Where the model is not defined, the density is 0."""
        with np.errstate(all="ignore"):
            found = {name: transform.constrain(place[span]) for name, transform, span in self._parts}
            point = self._surface.at(self._point, {name: own[0] for name, own in found.items()})
            if point is None:
                return -math.inf, np.zeros(len(place))
            slope = np.concatenate([own[2](point.found.gradient[name]) for name, own in found.items()])
        return point.found.objective + sum(own[1] for own in found.values()), slope


def unread(surface: Surface, point: Point, density: Density, flat: Collection[str]) -> dict[str, Flags]:
    """The unbounded entries of the parameters `flat` that have no gradient, here or at a point nearby."""
    step = np.random.default_rng(0).normal(size=len(density.start)) * density.units / math.sqrt(density.nodes)
    with np.errstate(all="ignore"):
        nearby = surface.at(point, density.params(density.start + 0.1 * step))
    return {
        p.name: np.asarray((point.found.gradient[p.name] == 0) & (nearby.found.gradient[p.name] == 0))
        for p in surface.free
        if nearby is not None and p.kind in UNBOUNDED and p.name in flat
    }


class Posterior:
    """A `Density` in coordinates that are 0 near the estimates, and in which it is about a standard normal.

    The sampler adapts a scale for each coordinate. What it cannot adapt to is a correlation, such as that
    of an intercept with the slope of a calendar year.
    """

    def __init__(self, density: Density) -> None:
        self._density, self.size = density, len(density.start)
        self._centre, self._axes = density.start, density.units / math.sqrt(density.nodes)
        self.improper: list[str] = []
        """The parameters that could drift off together, as logits can. One entry is held for each drift."""
        if self.size <= SMALL:
            self._centre = self._off_boundaries()
            curvature, moving = self._curvature(), np.ones(self.size, bool)
            if len(lines := self._endless(curvature)):
                moving[qr(lines, mode="r", pivoting=True)[1][: len(lines)]] = False
                self.improper = list(dict.fromkeys(density.names[np.abs(lines).max(axis=0) > 1e-4].tolist()))
            self._axes, self.size = self._whitening(curvature, moving), int(moving.sum())

    def __call__(self, place: Array) -> tuple[float, Array]:
        """The log density and its gradient."""
        value, slope = self._density(self._unwhitened(place))
        return value, slope @ self._axes if self._axes.ndim == 2 else slope * self._axes

    def params(self, place: Array) -> dict[str, Array]:
        """The free parameters, on the natural scale."""
        return self._density.params(self._unwhitened(place))

    def scattered(self, seed: int) -> Array:
        """A chain's start: about a posterior deviation from the centre, or less if that is too far down."""
        place, top = np.random.default_rng(seed).normal(size=self.size), self(np.zeros(self.size))[0]
        for _ in range(30):
            if self(place)[0] > top - self.size - 5:
                break
            place /= 2
        return place

    def _unwhitened(self, place: Array) -> Array:
        return self._centre + (self._axes @ place if self._axes.ndim == 2 else self._axes * place)

    def _off_boundaries(self) -> Array:
        """An estimate on a boundary is far out in a tail, where only the Jacobian has a slope. Walk in."""
        density, place = self._density, self._density.start
        value, slope = density(place)
        for axis in np.flatnonzero(~density.real & (np.abs(slope) > 0.5)).tolist():
            # Away from the bound at 0, or from that at 1. A walk to infinity would not end.
            step, walked, best = 2 * np.sign(slope[axis]) * (np.arange(self.size) == axis), place, value
            for _ in range(LONGEST_WALK):
                if not (tried := density(walked + step)[0]) > best + 1:
                    place, value = (walked, best) if tried > -math.inf else (place, value)
                    break
                walked, best = walked + step, tried
        return place

    def _curvature(self) -> Array:
        """Minus the Hessian at the centre, in the coordinates' units."""
        density, units = self._density, self._density.units
        rows = np.zeros((len(units), len(units)))
        for axis, step in enumerate(np.diag(STEP * units)):
            ahead, behind = density(self._centre + step), density(self._centre - step)
            if math.isfinite(ahead[0] + behind[0]):
                rows[axis] = (behind[1] - ahead[1]) * units / (2 * STEP)
        return (rows + rows.T) / 2

    def _endless(self, curvature: Array) -> Array:
        """Find the lines through `real` parameters along which the density never changes, as rows."""
        density, found = self._density, []
        real = np.flatnonzero(density.real & (np.diagonal(curvature) > 0))
        scales, top = np.sqrt(np.diagonal(curvature)[real]), density(self._centre)[0]
        values, vectors = np.linalg.eigh(curvature[np.ix_(real, real)] / np.outer(scales, scales))
        for vector in vectors.T[np.abs(values) < 1e-7] / scales:
            line = np.zeros(len(curvature))
            line[real] = vector / np.abs(vector).max()
            ends = (density(self._centre + far * line * density.units)[0] for far in (1e3, -1e3))
            found += [line] * all(abs(end - top) < 1e-4 for end in ends)
        return np.reshape(found, (len(found), len(curvature)))

    def _whitening(self, curvature: Array, moving: Flags) -> Array:
        """A square root of the inverse curvature. No logarithm is given a deviation above 1."""
        curvature, least = curvature[np.ix_(moving, moving)], np.where(self._density.real[moving], 1e-6, 1)
        scales = np.sqrt(np.abs(np.diagonal(curvature)) + least)
        values, vectors = np.linalg.eigh(curvature / np.outer(scales, scales))
        values, vectors = np.linalg.eigh((vectors * np.abs(values)) @ vectors.T + np.diag(least / scales**2))
        root = (vectors / np.sqrt(np.maximum(values, 1e-12))) @ vectors.T
        axes = np.zeros((len(moving), len(root)))
        axes[moving] = (self._density.units[moving] / scales)[:, None] * root
        return axes
