"""Standard errors on the natural scale, and the number of parameters that the data identifies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays, Statistics
from recnet.learning.floors import Floors
from recnet.learning.kinds import Array
from recnet.learning.problem import Problem
from recnet.learning.simplices import has_slot
from recnet.learning.standard import Standard
from recnet.learning.surface import Point, Surface
from recnet.uncertainty.boundaries import Verdict, examine
from recnet.uncertainty.chart import Chart, Indices
from recnet.uncertainty.differences import Function, Reading, rough_information
from recnet.uncertainty.entries import Flags, Status
from recnet.uncertainty.spectrum import Spectrum, spectrum

WIDE = 10.0
"""A direction whose standard error is so many reaches long may lead to a maximum at infinity."""
UPWARD = 1e-6
"""A scaled curvature below minus this shows a saddle."""


@dataclass(frozen=True, slots=True)
class Errors:
    """What the curvature at the estimates says. Arrays are by free parameter."""

    errors: dict[str, NDArray[Any]]
    status: dict[str, NDArray[Any]]
    identified: int
    promise: float
    """How much the objective could still rise near the estimates, as far as could be seen."""
    saddle: bool
    """Whether it curves upward in some direction."""


def standard_errors(
    surface: Surface,
    point: Point,
    structural: Mapping[str, Flags],
    standard: Standard,
    floors: Floors,
    *,
    penalised: bool,
) -> Errors:
    """Invert the curvature of the objective, with the entries `structural` and those on a boundary held.

    If the objective is `penalised`, by priors or penalties, the likelihood alone says what is identified.
    """
    plain = point
    if penalised:
        likelihood = _Likelihood(point.problem, point.problem.nodes, point.problem.node_weight)
        plain = Point(point.params, likelihood.statistics(point.params), cast(Problem, likelihood))
    slots = _idle_slots(surface, plain)
    held = {name: flags | slots[name] for name, flags in structural.items()}
    chart = Chart(surface.free, point.params, held, standard)
    objective = Function(surface, chart, point)

    rough = rough_information(objective, np.arange(len(chart.axes)))
    verdicts = _verdicts(objective, rough, chart.flattened(_at_floors(surface, point, floors)) > 0)
    chosen = np.array([axis for axis in range(len(chart.axes)) if axis not in verdicts], np.intp)
    found = spectrum(objective, chosen, rough, climbing=True)
    infinite = _toward_infinity(objective, found)
    upward = (found.values <= found.least) & ~infinite
    good = ~(infinite | upward)

    def spread(directions: Array) -> Array:
        return np.asarray(np.square(chart.jacobian @ directions).sum(axis=1))

    lengths = 1 / np.sqrt(np.maximum(np.abs(found.values), found.least))
    variances = spread((found.directions * lengths)[:, good])
    flat = found.flat
    if penalised:
        flat = np.hstack([flat, unread := _flat_in(Function(surface, chart, plain), chosen)])
    rank = len(chosen) - (unread if penalised else flat).shape[1]
    ridges = _ridges_from_boundaries(objective, found, verdicts)

    status = np.where(variances > 0, Status.ESTIMATED, Status.FIXED).astype(np.int8)
    status[spread((found.directions * lengths)[:, upward]) > 1e-3 * variances] = Status.NO_MAXIMUM
    status[spread(flat) > variances] = Status.UNIDENTIFIED
    status[spread((found.directions * lengths)[:, infinite]) > variances] = Status.BOUNDARY
    for axis, verdict in sorted(verdicts.items(), key=lambda item: item[1].status != Status.UNIDENTIFIED):
        _mark(status, chart, axis, verdict)
    for ridge in ridges:
        status[np.square(chart.jacobian @ ridge) > np.maximum(1e-4 * variances, 0)] = Status.UNIDENTIFIED
    status[chart.flattened(slots) > 0] = Status.UNIDENTIFIED

    errors = np.where(status == Status.ESTIMATED, np.sqrt(variances * objective.gain), np.nan)
    counted = sum(verdict.status != Status.UNIDENTIFIED for verdict in verdicts.values()) - len(ridges)
    promise = found.promise + sum(verdict.gain for verdict in verdicts.values())
    return Errors(
        chart.shaped(errors),
        chart.shaped(status),
        rank + counted,
        max(promise - objective.rounding, 0.0) / objective.gain,
        bool((found.values[upward] < -max(UPWARD, found.least)).any()),
    )


@dataclass(frozen=True, slots=True)
class _Likelihood:
    """The part of a `Problem` that its curvature needs, without the priors and the penalties."""

    problem: Problem
    nodes: int
    node_weight: float

    def statistics(self, params: Arrays) -> Statistics:
        return Statistics(np.zeros(0), 0.0, self.problem.gradient(params, objective=False), {})


def _idle_slots(surface: Surface, point: Point) -> dict[str, Flags]:
    """The probabilities of unseen values, where the data has none. A fit only keeps them above zero."""
    slots = {p.name: np.zeros(point.params[p.name].shape, bool) for p in surface.free}
    for parameter in surface.free:
        if parameter.kind == "simplex" and has_slot(parameter):
            slots[parameter.name][..., -1] = point.found.gradient[parameter.name][..., -1] <= 0
    return slots


def _at_floors(surface: Surface, point: Point, floors: Floors) -> dict[str, Flags]:
    """The spreads that would shrink further, if a fit allowed it."""
    found = {}
    for parameter in surface.free:
        name = parameter.name
        value, slope = point.params[name], point.found.gradient[name]
        reached = floors.reached(name, value)
        if parameter.kind == "covariance" and reached.shape != value.shape:
            found[name] = np.broadcast_to(reached[..., None, None], value.shape)
        else:
            stuck = floors.apply(name, value + 1e-2 * np.sign(slope) * np.abs(value), value)
            found[name] = (
                reached & (np.abs(stuck - value) < 2e-3 * np.abs(value)) & (np.abs(value * slope) > 1e-3)
            )
    return found


def _verdicts(function: Function, rough: Array, at_floor: Flags) -> dict[int, Verdict]:
    """Find the coordinates to hold. With one of a covariance on the boundary, its whole matrix is held."""
    axes, verdicts = function.chart.axes, dict[int, Verdict]()
    for number, axis in enumerate(axes):
        if at_floor[axis.entries[0]]:
            verdicts[number] = Verdict(Status.BOUNDARY)
        elif verdict := examine(function, number, float(rough[number, number])):
            verdicts[number] = verdict
    singular = {axes[at].tied for at, verdict in verdicts.items() if verdict.status == Status.BOUNDARY}
    for number, axis in enumerate(axes):
        if len(axis.tied) > 1 and axis.tied in singular:
            verdicts[number] = Verdict(Status.BOUNDARY, verdicts[number].gain if number in verdicts else 0)
    return verdicts


def _mark(status: NDArray[np.int8], chart: Chart, number: int, verdict: Verdict) -> None:
    """Give the entries of a coordinate that is held its status, unless they are estimated without it."""
    axis = chart.axes[number]
    moved = axis.entries[axis.moves != 0]
    if verdict.status != Status.UNIDENTIFIED and verdict.at_bound:
        moved = np.array([axis.entries[0], *axis.tied, *moved[status[moved] == Status.FIXED]])
    status[moved] = verdict.status


def _toward_infinity(function: Function, found: Spectrum) -> Flags:
    """Find the directions along which several coordinates run off together, as when classes are separated.

    There the curvature fades with the slope, so Newton's step is long, and leaves much of the slope.
    """
    curvatures = np.maximum(found.values, found.least)
    reaches = np.abs(found.directions / np.maximum(function.chart.reach, 1e-300)[:, None]).max(
        axis=0, initial=0
    )
    steps = found.slopes / curvatures
    wide = (found.values > 0) & (reaches > WIDE * np.sqrt(curvatures)) & (np.abs(steps) * reaches > 0.05)
    wide &= steps * found.slopes < 0.1
    if not wide.any():
        return np.asarray(wide)
    reached = function.at(found.centre.place + found.directions[:, wide] @ steps[wide])
    left = np.inf if reached is None else np.abs(reached.slope @ found.directions)
    return np.asarray(wide & (left > 0.1 * np.abs(found.slopes)))


def _ridges_from_boundaries(
    function: Function, found: Spectrum, verdicts: Mapping[int, Verdict]
) -> list[Array]:
    """Find the moves off a boundary that the other coordinates can make up for in full.

    One of two branches of which only the sum counts may be at 0, and is then no better known than the other.
    """
    firm, ridges = found.values > found.least, []
    for verdict in verdicts.values():
        if (inside := verdict.inside) is None or inside.rise > 0:
            continue
        regained = float((np.square(inside.slope @ found.directions[:, firm]) / found.values[firm]).sum()) / 2
        if regained > -inside.rise / 2:
            reached: Reading = found.climb(function, inside, found.least)
            if reached.rise > found.promise - max(1e-6, function.rounding):
                ridges.append(reached.place - found.climb(function, found.centre).place)
    return ridges


def _flat_in(likelihood: Function, chosen: Indices) -> Array:
    """The directions among `chosen` along which the likelihood is flat, at a point that is not its maximum.

    A coordinate that only a prior keeps from its bound has none: the data says that it is small.
    """
    rough, chart = rough_information(likelihood, chosen), likelihood.chart
    reach = chart.reach[chosen]
    slopes, information = (
        likelihood.start.slope[chosen] * reach,
        np.abs(np.diagonal(rough)[chosen]) * reach**2,
    )
    idle = np.maximum(np.abs(slopes), information) < likelihood.idle
    pushed = chart.bounded[chosen] & (-slopes > information / 2)
    unread = np.zeros((len(chart.axes), np.count_nonzero(idle)))
    unread[chosen[idle], np.arange(unread.shape[1])] = reach[idle] * 1e6
    return np.hstack([unread, spectrum(likelihood, chosen[~(idle | pushed)], rough, climbing=False).flat])
