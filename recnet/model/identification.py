"""How many of a model's parameters its data can identify."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics
from recnet.engine.training import Training
from recnet.learning.curvature import Information, information
from recnet.learning.problem import Problem
from recnet.learning.settings import SMALL
from recnet.learning.surface import Point
from recnet_dsl.declarations import Parameter
from recnet_dsl.types import Open

SINGULAR = {"float32": 1e-3, "float64": 1e-9}
"""An eigenvalue of the information, scaled to a unit diagonal, that is zero but for rounding."""
RIDGE = {"float32": 1e-3, "float64": 1e-5}
"""The like eigenvalue along a ridge that bends, where what is left of the gradient adds to it."""
IDLE = {"float32": 1e-4, "float64": 1e-8}
"""The information for each node, in a standard coordinate, that is none."""


def identified(training: Training, start: Arrays) -> int:
    """The rank of the observed information; or for a model that is not small, its free entries.

    A probability that the fit took to zero was free, so the rank is taken at a point near `start`. There,
    parameters of which only a product counts seem distinct. That shows at the maximum, and is taken off.
    """
    entries = sum(free_entries(parameter, start[parameter.name]) for parameter in training.free)
    if training.signature.layered or entries > SMALL:
        return entries
    surface, coordinates, dtype = training.surface(), training.coordinates(), training.state.engine.dtype.name
    problem = cast(Problem, _Likelihood(training.problem, training.problem.nodes))
    with np.errstate(all="ignore"):
        fitted, first = (
            Point(dict(at), problem.statistics(at), problem) for at in (training.state.arrays, start)
        )
        movable = coordinates.movable(start, first.found.gradient)
        step = 0.3 * np.random.default_rng(0).normal(size=len(movable)) * movable
        anywhere = information(
            surface, coordinates, surface.at(first, coordinates.moved(start, step)) or first
        )
        at_maximum = information(surface, coordinates, fitted)

    def informed(found: Information, least: float) -> NDArray[np.intp]:
        return found.chosen[np.square(found.scales) > least]

    read = informed(anywhere, IDLE[dtype] * problem.nodes)
    # What has run off to a boundary has no curvature left, though it was free.
    firm = np.intersect1d(read, informed(at_maximum, 0.1))
    bent = at_maximum.nullity(RIDGE[dtype], firm) - anywhere.nullity(RIDGE[dtype], firm)
    return len(read) - anywhere.nullity(SINGULAR[dtype], read) - max(bent, 0)


def free_entries(parameter: Parameter, value: NDArray[Any]) -> int:
    """A parameter's degrees of freedom. Given zeros have none, nor has the slot for unseen values."""
    for axis, size in enumerate(parameter.shape):
        if isinstance(size, Open):
            value = np.delete(value, -1 - size.extra, axis)
    if parameter.kind == "simplex":
        return int(np.maximum(np.count_nonzero(value, axis=-1) - 1, 0).sum())
    if parameter.kind == "generator":
        return int(np.count_nonzero(value > 0))
    if parameter.kind == "probability":
        return int(np.count_nonzero((value > 0) & (value < 1)))
    if parameter.kind == "covariance":
        return math.prod(value.shape[:-1]) * (int(value.shape[-1]) + 1) // 2
    return value.size


@dataclass(frozen=True, slots=True)
class _Likelihood:
    """The part of a `Problem` that its curvature needs. Priors and penalties would identify anything."""

    problem: Problem
    nodes: int

    def statistics(self, params: Arrays) -> Statistics:
        return Statistics(np.zeros(0), 0.0, self.problem.gradient(params, objective=False), {})
