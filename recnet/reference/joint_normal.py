"""Gaussian states by their definition: one dense multivariate normal over all the vertices of a structure.

The entries u of those vertices satisfy u = A u + b + F z, where z is standard normal and A is strictly lower
triangular. So u = T b + T F z, with T the inverse of I - A. Evidence fixes some directions of z and leaves
the others as they were. No covariance is inverted or subtracted, so a deviation may be huge, tiny or zero.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet.reference.sites import Site
from recnet.reference.special import LOG_ROOT_TWO_PI
from recnet.reference.tape import Array, Pull, Value, chain, derived
from recnet_dsl import limits

ROUNDING = 1e-13
"""A sum that is no more than this share of its largest term counts as zero."""

Wide = NDArray[np.longdouble]
"""The widest floats that the machine has."""


class Noise(NamedTuple):
    """A semidefinite `covariance`, which is `factor` times its transpose."""

    covariance: Value
    factor: Array


class LinearEquation(NamedTuple):
    """The vector at `site` is `offset`, plus each matrix of `slopes` times its vector, plus `noise`."""

    site: Site
    offset: Value
    slopes: Mapping[Site, Value]
    noise: Noise
    observed: Array
    """The data's value, with NaN for the entries that it lacks."""


class Determined(Exception):
    """An observed entry at `site` follows exactly from those before it, so the evidence has no density."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.site = site


class JointNormal:
    """The joint distribution of `equations`, each after those that it reads, given what they observe."""

    def __init__(self, equations: Sequence[LinearEquation]) -> None:
        self.equations = equations
        self.spans: dict[Site, slice] = {}
        """Where each vertex lies among the entries."""
        size = 0
        for equation in equations:
            self.spans[equation.site] = slice(size, size := size + len(equation.observed))
        limits.check("memory", 10 * 16 * size**2, "the interpreter's dense normal for one structure")

        b, observed = np.zeros(size), np.zeros(size)
        t, factor = np.eye(size, dtype=np.longdouble), np.zeros((size, size), np.longdouble)
        for equation in equations:
            own = self.spans[equation.site]
            b[own], observed[own] = equation.offset.array, equation.observed
            factor[own, own] = equation.noise.factor
            for site, slope in equation.slopes.items():
                t[own] += slope.array @ t[self.spans[site]]
                factor[own] += slope.array @ factor[self.spans[site]]
        self._t, self._prior_mean = t, t @ b
        self._observed, self._seen = observed, ~np.isnan(observed)

        # In the new directions of z, the k-th observed entry reads only the first k, and so fixes the k-th.
        if (entry := _triangulate(factor, np.flatnonzero(self._seen).tolist())) is not None:
            raise Determined(next(site for site, span in self.spans.items() if entry < span.stop))
        self._fixed, self._free = np.hsplit(factor, [np.count_nonzero(self._seen)])
        self._lower = self._fixed[self._seen]
        self._innovations = _solve_lower(self._lower, (observed - self._prior_mean)[self._seen])

    def log_likelihood(self) -> Value:
        """The log density of the observed entries."""
        logs = -(self._innovations**2) / 2 - np.log(np.abs(np.diag(self._lower))) - LOG_ROOT_TWO_PI
        operands: list[tuple[Value, Pull]] = []
        for equation in self.equations:
            own = self.spans[equation.site]
            operands.append((equation.offset, partial(self._pull, "offset", (own,))))
            operands.append((equation.noise.covariance, partial(self._pull, "covariance", (own, own))))
            for site, slope in equation.slopes.items():
                operands.append((slope, partial(self._pull, "slope", (own, self.spans[site]))))
        return derived(logs.sum(), *operands)

    @cached_property
    def means(self) -> Array:
        """The posterior mean of every entry."""
        means = self._prior_mean + self._fixed @ self._innovations
        return np.where(self._seen, self._observed, means).astype(np.float64)

    @cached_property
    def factor(self) -> Array:
        """The posterior of all the entries is `means`, plus this matrix times a standard normal vector."""
        return np.where(self._seen[:, None], 0.0, self._free).astype(np.float64)

    def moments(self, site: Site) -> tuple[Array, Array]:
        """The posterior mean and covariance of one vertex."""
        rows = self.factor[self.spans[site]]
        return self.means[self.spans[site]], rows @ rows.T

    def signal(self, equation: LinearEquation) -> tuple[Array, Array]:
        """The posterior mean and covariance of an equation without its noise. It need not be one of ours."""
        mean, rows = equation.offset.array, np.zeros((len(equation.observed), self.factor.shape[1]))
        for site, slope in equation.slopes.items():
            mean = mean + slope.array @ self.means[self.spans[site]]
            rows = rows + slope.array @ self.factor[self.spans[site]]
        return mean, rows @ rows.T

    def _pull(self, part: str, where: tuple[slice, ...], adjoint: Array) -> Array:
        return chain(adjoint, self._derivatives[part][where].astype(np.float64))

    @cached_property
    def _derivatives(self) -> dict[str, Wide]:
        """The derivatives of the log-likelihood in b, in the covariance of F z, and in A."""
        whitened = _solve_lower(self._lower, self._t[self._seen])
        score = whitened.T @ self._innovations
        return {
            "offset": score,
            "covariance": (np.outer(score, score) - whitened.T @ whitened) / 2,
            "slope": np.outer(score, self.means) - whitened.T @ self._fixed.T,
        }


def _triangulate(factor: Wide, entries: list[int]) -> int | None:
    """Reflect the columns of `factor` until its rows `entries` are lower triangular, as QR does.

    It stops at an entry of which only rounding is left, and gives that. The largest column is always the
    pivot, so a vague prior leaves its rounding in no other.
    """
    # The rounding of each element is a share of the largest term that has gone into it.
    sizes = np.abs(factor).astype(np.float64)
    for turn, entry in enumerate(entries):
        rest, bounds = factor[:, turn:], sizes[:, turn:]
        if (np.abs(rest[entry]) <= ROUNDING * bounds[entry]).all() and np.isfinite(rest[entry]).all():
            return entry
        swap = [0, int(np.abs(rest[entry]).argmax())]
        rest[:, swap], bounds[:, swap] = rest[:, swap[::-1]], bounds[:, swap[::-1]]
        (moved,) = np.nonzero(rest[entry])
        mirror = rest[entry, moved] / np.abs(rest[entry, 0])
        mirror[0] += np.copysign(np.sqrt(mirror @ mirror), mirror[0])
        mirror /= np.sqrt(mirror @ mirror)
        rest[:, moved] -= 2 * np.outer(rest[:, moved] @ mirror, mirror)
        rest[entry, 1:] = 0
        weights = np.abs(mirror).astype(np.float64)
        bounds[:, moved] = np.maximum(
            bounds[:, moved], np.outer((bounds[:, moved] * weights).max(1), weights)
        )
    return None


def _solve_lower(lower: Wide, right: Wide) -> Wide:
    """Forward substitution."""
    result = np.zeros_like(right)
    for row in range(len(lower)):
        result[row] = (right[row] - lower[row, :row] @ result[:row]) / lower[row, row]
    return result
