"""What the data asks of an expression, and the sums of parameters that can be fitted to it directly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recnet.learning.cells import Cells
from recnet.learning.marginals import Marginal
from recnet.learning.sample import Array, deviation, magnitude, mean, positive
from recnet_dsl.network import expressions as e

Link = Callable[[Array], Array]
Shape = tuple[int, ...]
LEAST_SHARE, LEAST_RATE = 0.01, 1e-12
"""The start of a probability, and that of a rate, keep at least these shares of their overall mean."""
SPREAD_OF_SIZES = 0.2
"""The unit of a rate or a spread, over its value. No draw of a real that stands for one is below 0."""


@dataclass(frozen=True, slots=True)
class Response:
    """What a sum explains: a variable's `mean`, `spread` or `class`, or an `unknown` of its distribution."""

    variable: str
    kind: Literal["mean", "spread", "class", "unknown"]
    link: Link | None = None
    """The function from a mean or an unknown to the sum; `None` for the identity."""
    marginal: Marginal | None = None
    """The numerical fit of the distribution, if it has one."""
    place: int = 0
    """The number of the unknown in `marginal`."""


@dataclass(frozen=True, slots=True)
class Slope:
    """Coefficients times a regressor. Its arrays have the sum's shape, and then an axis that is summed."""

    cells: Cells
    rows: Array
    contracted: bool
    offset: Array | float = 0.0
    """The standard coordinates take this off the regressor."""
    transposed: bool = False
    """Whether the coefficients stand on the right of `@`."""

    def entries(self) -> NDArray[np.intp]:
        if self.transposed:
            return self.cells.entries().swapaxes(-1, -2)
        return (
            self.cells.entries() if self.contracted else self.cells.entries(self.rows.shape[1:-1])[..., None]
        )


@dataclass(frozen=True, slots=True)
class Predictor:
    """A sum that explains a variable directly."""

    response: Response
    shape: Shape
    known: Array
    """The terms without parameters."""
    intercepts: list[Cells]
    slopes: list[Slope]

    @property
    def terms(self) -> list[Cells | Slope]:
        return [*self.intercepts, *self.slopes]


@dataclass(frozen=True, slots=True)
class Goal:
    """Where an expression should lie, and how far it varies. Entries with a NaN `unit` are not concerned."""

    centre: Array = field(default_factory=lambda: np.zeros(()))
    unit: Array = field(default_factory=lambda: np.ones(()))
    gain: float = 1.0
    """The factor that brings the gradient of the log-likelihood to about 1."""
    measured: bool = False
    """Whether it comes from an output's values. If not, the model's own constants are left to act."""
    size: bool = False
    """Whether it is a spread or a rate, of which each term takes a share."""
    centred: bool = True
    """Whether an intercept can make up for an offset: not where links are summed."""
    response: Response | None = None

    def shaped(self, shape: Shape) -> "Goal":
        centre, unit = self.centre, self.unit
        if np.broadcast_shapes(centre.shape, unit.shape) not in ((), shape):
            return replace(self, centre=mean(centre.ravel()), unit=mean(unit.ravel()), response=None)
        return replace(self, centre=np.broadcast_to(centre, shape), unit=np.broadcast_to(unit, shape))

    def through(self, inverse: Link, unit: Array) -> "Goal":
        """The goal of a function's argument."""
        response = self.response
        if response is not None:
            outer = response.link or np.asarray
            response = replace(response, link=lambda means: inverse(outer(means)))
        centre = np.nan_to_num(inverse(self.centre), nan=0, posinf=0, neginf=0)
        return replace(self, centre=centre, unit=positive(unit) + 0 * self.unit, response=response)

    def times(self, factor: float) -> "Goal":
        return replace(self, centre=self.centre * factor, unit=self.unit * factor)

    def inner(self) -> "Goal":
        """The goal of an activation's argument."""
        return Goal(gain=self.gain)


def unknown_goal(name: str, marginal: Marginal, place: int, rows: Array) -> Goal:
    """The goal of an unknown in the distribution of the variable `name`, whose values are `rows`."""
    unknown, shape = marginal.unknowns[place], rows.shape[1:]
    if unknown.idle:
        return Goal()
    value, width = (found[:, place].reshape(shape) for found in (marginal.pooled, marginal.widths))
    response = Response(name, "unknown", None, marginal, place) if unknown.shape in ((), shape) else None
    if unknown.meaning == "location":
        # Heavy tails would make the deviation far larger than any effect.
        unit = np.fmin(positive(deviation(rows), magnitude(rows)), 3 * marginal.spread.reshape(shape))
        response = replace(response, kind="mean") if response and place == marginal.shifted else None
        return Goal(value, unit, marginal.gain() or 1.0, measured=True, response=response)
    if unknown.domain == "real":
        unit = np.fmin(positive(width), np.fmax(np.abs(value), 1))
        unitless = unknown.meaning in ("angle", "log location", "probability")
        return Goal(value, np.ones(shape) if unitless else unit, measured=True, response=response)
    goal = size_goal(value, response)
    return replace(goal, unit=goal.unit * (1 - value)) if unknown.domain == "probability" else goal


def size_goal(size: Array, response: Response | None) -> Goal:
    """The goal of a spread or a rate."""
    return Goal(size, SPREAD_OF_SIZES * size, measured=True, size=True, response=response)


def rate_goal(name: str, role: str, centre: Array) -> Goal:
    """The goal of a rate or a probability, from the mean of the values."""
    least = (LEAST_SHARE if role == "probability" else LEAST_RATE) * float(positive(centre).min())

    def link(means: Array) -> Array:
        means = np.clip(means, least, 1 - LEAST_SHARE if role == "probability" else np.inf)
        return 1 / means if role == "exponential rate" else means

    goal = size_goal(link(centre), Response(name, "mean", link))
    return replace(goal, unit=goal.unit * (1 - goal.centre)) if role == "probability" else goal


def logit(shares: Array) -> Array:
    """The logits of shares that are first kept off 0 and 1."""
    shares = np.clip(shares, LEAST_SHARE, 1 - LEAST_SHARE)
    return np.log(shares / (1 - shares))


def inverse_softplus(values: Array) -> Array:
    return np.asarray(values + np.log(-np.expm1(-values)))


def goal_before(call: e.Call, goal: Goal, shape: Shape) -> Goal:
    """The goal of the array of this shape that a reduction or a rearrangement takes."""

    def back(array: Array) -> Array:
        match call.function:
            case "transpose":
                return array.swapaxes(-1, -2)
            case "reshape":
                return array.reshape(shape)
            case "cumsum":
                return array
            case "diag":
                return np.diagonal(array) if len(shape) == 1 else np.where(np.eye(len(array)), array, np.nan)
            case "broadcast":
                places = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), array.shape).ravel()
                return mean(
                    array.ravel()[np.argsort(places, kind="stable")].reshape(math.prod(shape), -1).T
                ).reshape(shape)
        return np.broadcast_to(array if call.axis is None else np.expand_dims(array, call.axis), shape)

    centre = back(goal.centre)
    if call.function == "sum":
        centre = centre * goal.centre.size / math.prod(shape)
    elif call.function == "cumsum":
        centre = np.diff(centre, prepend=0)
    return replace(goal, centre=centre, unit=back(goal.unit), response=None)
