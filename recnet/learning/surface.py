"""The objective on all the data, with its gradient, at the points that full-batch methods try."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.aligned import aligned_copy
from recnet.backend import Statistics
from recnet.errors import DataError
from recnet.learning.problem import Problem
from recnet_dsl.declarations import Parameter

Array = NDArray[np.float64]

ROUNDING = {"float32": 2e-6, "float64": 1e-12}
"""How far the objective can seem to fall by rounding alone, relative to the size of its terms."""


@dataclass(frozen=True, slots=True)
class Point:
    """Parameters, with the E-step at them."""

    params: dict[str, NDArray[Any]]
    found: Statistics
    problem: Problem
    """The problem as that E-step left it. Under mean field it holds the posterior to go on from."""

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.found.objective) and all(map(_all_finite, self.found.gradient.values()))


@dataclass(frozen=True, slots=True)
class Surface:
    """The objective as a function of the parameters `free`."""

    free: Sequence[Parameter]
    dtype: np.dtype[Any]
    gain: float = 1.0
    """The factor that makes a change of the objective comparable between data sets.

    That is 1 for a log-likelihood, but a sum of squares with a fixed deviation is in the output's unit.
    """
    coarseness: float = 1.0
    """How many times larger than their deviation the data's values are, which magnifies rounding."""
    kinked: bool = False
    """Whether the gradient may jump."""

    def at(self, point: Point, changes: Mapping[str, Array], *, last: bool = False) -> Point | None:
        """The point with some parameters changed; `None` if the model is not defined there.

        No step follows the `last` one, so the inward pass is all that it needs.
        """
        params = point.params | {name: aligned_copy(value, self.dtype) for name, value in changes.items()}
        if not all(_usable(p, params[p.name]) for p in self.free if p.name in changes):
            return None
        # A copy, so that a trial that is rejected leaves the mean field of `point` where it was.
        problem = copy(point.problem)
        try:
            if last:
                found = Statistics(np.empty(0), problem.objective(params), {}, {})
            else:
                found = problem.statistics(params)
        except DataError:
            # The data passed at the start, so these values have taken an argument out of its range.
            return None
        reached = Point(params, found, problem)
        return reached if reached.is_finite else None

    def rounding(self, point: Point) -> float:
        """The rounding error that the objective may have at `point`."""
        return self._share(self.coarseness / math.sqrt(max(point.problem.nodes, 1))) * _size(point)

    def fell(self, before: Point, after: Point) -> bool:
        """Whether the objective is lower by more than rounding, which a flat covariance magnifies."""
        if (loss := before.found.objective - after.found.objective) <= 0:
            return False
        flatness = [_flatness(after.params[p.name]) for p in self.free if p.kind == "covariance"]
        return loss > self._share(max([self.coarseness, *flatness])) * _size(before)

    def _share(self, magnified: float) -> float:
        return max(ROUNDING[self.dtype.name], float(np.finfo(self.dtype).eps) * magnified)


def _size(point: Point) -> float:
    """The size of the objective's terms. Log-densities have both signs, so their sum can hide it."""
    found, rows = point.found, max(point.problem.nodes, 1)
    return float(np.abs(found.log_likelihood).sum()) + abs(found.objective) + rows


def _all_finite(array: Array) -> bool:
    return int(np.count_nonzero(np.isfinite(array))) == array.size


def _flatness(covariances: Array) -> float:
    """The largest condition number among their correlation matrices."""
    return float(np.linalg.cond(_correlations(covariances)).max())


def _correlations(covariances: Array) -> Array:
    deviations = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1), dtype=np.float64)
    return np.asarray(covariances / deviations[..., None] / deviations[..., None, :])


def _usable(parameter: Parameter, value: Array) -> bool:
    """Whether a new value is still of its kind, after overflow and rounding."""
    if not _all_finite(value):
        return False
    if parameter.kind == "covariance":
        variances = np.diagonal(value, axis1=-2, axis2=-1)
        return bool((variances > 0).all() and (np.linalg.eigvalsh(_correlations(value)) > 0).all())
    if parameter.kind == "ordered":
        return bool((np.diff(value) > 0).all())
    return parameter.kind != "positive" or bool((value > 0).all())
