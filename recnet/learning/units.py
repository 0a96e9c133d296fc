"""The unit and the typical value of each parameter, by dimensional analysis of a model on its data.

An output's values say where each argument of its distribution should lie, and how far it varies. That goal is
passed down through the equations to the parameters. An activation asks for about 0 and 1, and a coefficient's
unit is that of its sum over that of its regressor.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.cells import Cells, cells_of, factors_of, plain, selector_key, shape_of, terms_of
from recnet.learning.regressors import HOMOGENEOUS, Regressors
from recnet.learning.sample import Array, Sample, deviation, magnitude, mean, positive, standardised
from recnet.learning.standard import Standard
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import arguments, laws
from recnet_dsl.network.network import Network
from recnet_dsl.network.types import resolve

Link = Callable[[Array], Array]
Shape = tuple[int, ...]
LEAST_SHARE, LEAST_RATE = 0.01, 1e-12
"""Of its overall mean, what the start of a probability keeps, and that of a rate."""
SPREAD_OF_SIZES = 0.2
"""The unit of a rate or a spread, over its value. No draw of a real that stands for one is below 0."""


@dataclass(frozen=True, slots=True)
class Response:
    """What a sum explains of a variable: its `mean`, the `spread` of its residuals, or its `class`."""

    variable: str
    kind: Literal["mean", "spread", "class"]
    link: Link | None = None
    """From a mean of the values, or of the squared residuals, to the sum. `None` is the identity."""


@dataclass(frozen=True, slots=True)
class Slope:
    """Coefficients times a regressor. Its arrays have the sum's shape, and then an axis that is summed."""

    cells: Cells
    rows: Array
    contracted: bool
    offset: Array | float = 0.0
    """What the standard coordinates take off the regressor."""

    def entries(self) -> NDArray[np.intp]:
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
    """What brings the gradient of the log-likelihood to about 1."""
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

    def inner(self) -> "Goal":
        """That of an activation's argument."""
        return Goal(gain=self.gain)


class Units:
    """The analysis of one model on one sample. The parameters `held` count as constants."""

    def __init__(self, network: Network, sample: Sample, sizes: Mapping[str, int], held: Arrays) -> None:
        self.network, self.sample, self.sizes = network, sample, sizes
        self.standard = Standard()
        self.predictors: list[Predictor] = []
        self.linear = True
        """Whether each argument is a function of one sum of parameters times data: there is one maximum."""
        self.squared_errors: dict[str, float] = {}
        """The real outputs whose deviation is not learned, with their gains."""
        self.regressed: set[str] = set()
        """The outputs whose mean varies with inputs or computed states."""
        self._states: dict[str, Goal] = {}
        self._seen: dict[object, NDArray[np.bool_]] = {}
        self._queue: deque[tuple[e.Expr, Goal]] = deque()
        with np.errstate(all="ignore"):
            self._known = Regressors(network, sample, sizes, held)
            roots = [root for name in network.equations for root in self._arguments(name)]
            # A parameter that serves several outputs takes the gain of the one that weighs most.
            self._queue += sorted(roots, key=lambda root: root[1].gain)
            self._queue += [(penalty.value, Goal()) for penalty in network.penalties]
            self._drain()
            for name, prior in network.priors.items():
                self._queue += self._of_prior(name, prior.value)
                self._drain()

    def _drain(self) -> None:
        # The first goal to reach an entry stands, so those that were measured go first.
        later: deque[tuple[e.Expr, Goal]] = deque()
        while self._queue or later:
            if not self._queue:
                self._descend(*later.popleft())
            elif self._queue[0][1].measured:
                self._descend(*self._queue.popleft())
            else:
                later.append(self._queue.popleft())

    def _of_prior(self, name: str, prior: e.Expr) -> list[tuple[e.Expr, Goal]]:
        """The goals of a hierarchical prior's arguments, which are in the unit of its parameter."""
        if name not in self.standard.gains:
            return []
        centre, unit = (np.mean(each(name)) for each in (self.standard.centre, self.standard.unit))
        goals = {
            "mean": Goal(np.array(centre), np.array(unit), measured=True),
            "deviation": _size(np.array(unit), None),
        }
        return [(expr, goals[role]) for law in laws(prior) for role, expr in arguments(law) if role in goals]

    def _arguments(self, name: str) -> list[tuple[e.Expr, Goal]]:
        """The goal of each argument of a variable's distributions."""
        found: list[tuple[e.Expr, Goal]] = []
        value = self.network.equations[name].value
        rows = self.sample.values.get(name, np.full(1, np.nan))
        observed = bool(np.isfinite(rows).any())
        for law in laws(value):
            for role, argument in arguments(law):
                centre, unit = np.nan_to_num(mean(rows)), positive(deviation(rows), magnitude(rows))
                if not shape_of(plain(argument), self.sizes):  # It serves all the entries of a vector.
                    centre, unit = np.asarray(centre.mean()), magnitude(unit.ravel())
                goal = Goal()
                if role in ("mean", "vector mean") and observed:
                    gain = self._gain(name, law.operands()[1], unit)
                    goal = Goal(centre, unit, gain, measured=True, response=Response(name, "mean"))
                    self._note_regression(name, argument)
                elif role == "deviation" and observed:
                    goal = _size(unit, Response(name, "spread", np.sqrt))
                elif role == "covariance" and observed:
                    variances = np.diag(np.square(unit))
                    goal = replace(_size(variances, Response(name, "spread")), unit=np.outer(unit, unit))
                elif role in ("poisson rate", "exponential rate", "probability") and observed:
                    goal = _rate(name, role, centre)
                elif isinstance(law, e.Distribution) and law.family == "Categorical":
                    goal = Goal(response=Response(name, "class", np.log if law.logits else None))
                elif isinstance(law, e.Distribution) and law.logits:
                    goal = Goal(response=Response(name, "mean", _logit))
                found.append((argument, goal))
        conditions = (expr.condition for expr in e.walk(value) if isinstance(expr, e.If))
        return found + [(condition, Goal()) for condition in conditions]

    def _gain(self, name: str, spread: e.Expr, unit: Array) -> float:
        if spread in self._known.learned:
            return 1.0
        given = float(magnitude(self._known.values.get(spread, np.ones(1))).max())
        matrix = len(shape_of(spread, self.sizes)) > self.sample.values[name].ndim - 1
        gain = (given if matrix else given**2) / float(np.square(unit).max())
        return self.squared_errors.setdefault(name, gain)

    def _note_regression(self, name: str, argument: e.Expr) -> None:
        reads = (expr for expr in e.walk(argument) if isinstance(expr, e.Read | e.LinkRead))
        if any(not self.network.variables[read.variable].hidden for read in reads):
            self.regressed.add(name)

    def _descend(self, expr: e.Expr, goal: Goal) -> None:
        expr = plain(expr)
        if expr not in self._known.learned:
            return
        shape = shape_of(expr, self.sizes)
        goal = goal.shaped(shape)
        visit = expr, goal.response and goal.response.variable
        seen = self._seen.get(visit, np.zeros(shape, bool))
        if not (np.isfinite(goal.unit) & ~seen).any():
            return
        self._seen[visit] = seen | np.isfinite(goal.unit)
        intercepts, slopes, others, known = self._sorted(terms_of(expr), shape, goal)
        goal = self._less(goal, known)
        if goal.size:
            share = (
                len(intercepts) + sum(self._shares(slope, bool(intercepts)) for slope in slopes) + len(others)
            )
            goal = replace(goal, centre=goal.centre / max(share, 1), unit=goal.unit / max(share, 1))
        rest = goal if goal.size else replace(goal, centre=0 * goal.centre)
        if not (intercepts or goal.size or len(others) == 1):
            rest = replace(rest, unit=np.hypot(goal.centre, goal.unit))
        for at, (sign, cells) in enumerate(intercepts):
            own = rest if at else goal
            self._assign(cells, cells.entries(shape), sign * own.centre, own.unit, goal.gain)
        added = [cells for sign, cells in intercepts if sign > 0]
        slopes = [self._slope(slope, added, rest) for slope in slopes]
        if goal.response is not None and (intercepts or slopes) and not (goal.size and others):
            self.predictors.append(Predictor(goal.response, shape, known, added, slopes))
        for at, (sign, term) in enumerate(others):
            own = rest if at or intercepts else goal
            alone = len(others) == 1 and not (intercepts or slopes or known.any()) and sign > 0
            own = replace(own, centre=sign * own.centre, response=own.response if alone else None)
            self._term(term, own.shaped(shape_of(term, self.sizes)))

    def _sorted(
        self, terms: list[tuple[int, e.Expr]], shape: Shape, goal: Goal
    ) -> tuple[list[tuple[int, Cells]], list[Slope], list[tuple[int, e.Expr]], Array]:
        """The intercepts, the slopes, the other learned terms, and the sum of those with known values."""
        known, intercepts, slopes, others = self._known, [], [], []
        total = np.zeros((1, *shape))
        for sign, term in terms:
            if term in known.values and (len(terms) > 1 or term not in known.learned):
                if goal.measured or not known.is_constant(term):
                    total = total + sign * known.rows(term, shape)
                self._follow(term, goal)
            elif term not in known.learned:
                continue
            elif cells := cells_of(term, self.sizes):
                intercepts.append((sign, cells))
            elif slope := self._as_slope(term, sign, shape, goal):
                slopes.append(slope)
            else:
                others.append((sign, term))
        return sorted(intercepts, key=lambda pair: len(pair[1].selectors)), slopes, others, total

    def _less(self, goal: Goal, known: Array) -> Goal:
        """What is left of a goal for the learned terms."""
        unit, response = goal.unit, goal.response
        if response and response.kind == "mean" and response.link is None and known.any():
            values = response_values(self.sample, response.variable, known.shape[1:])
            unit = positive(deviation(values - known), unit) + 0 * unit
        centre = goal.centre - np.nan_to_num(mean(known))
        return replace(goal, centre=positive(centre, goal.centre) if goal.size else centre, unit=unit)

    def _follow(self, expr: e.Expr, goal: Goal) -> None:
        """Go on into a factor or a term that keeps the unit which it has."""
        if expr in self._known.learned:
            self.linear = False
            own, rows = goal.inner(), self._known.values.get(expr)
            if rows is not None:
                unit = positive(deviation(rows), magnitude(rows))
                own = replace(own, centre=np.nan_to_num(mean(rows)), unit=unit, measured=True)
            self._queue.append((expr, own))

    def _as_slope(self, term: e.Expr, sign: int, shape: Shape, goal: Goal) -> Slope | None:
        known = self._known
        if isinstance(term, e.Contract):
            left, right = term.left, term.right
            if left in known.values and not shape_of(term, self.sizes):
                left, right = right, left
            cells = cells_of(left, self.sizes) if known.is_free(left) else None
            if cells is None or right not in known.values or shape_of(term, self.sizes) != shape:
                return None
            self._follow(right, goal)
            rows = sign * known.values[right]
            return Slope(cells, np.expand_dims(rows, tuple(range(1, 1 + len(shape)))), contracted=True)
        factors = factors_of(term)
        rest = [(power, factor) for power, factor in factors if factor not in known.values]
        varying = any(factor in known.values and not known.is_constant(factor) for _, factor in factors)
        if not varying or len(rest) != 1 or rest[0][0] < 0:
            return None
        coefficient, flip = rest[0][1], 1
        if len(parts := terms_of(coefficient)) == 1:
            flip, coefficient = parts[0]
        if (cells := cells_of(coefficient, self.sizes)) is None:
            return None
        rows = np.full((1, *shape), float(sign * flip))
        for power, factor in factors:
            if factor in known.values:
                rows = rows * known.rows(factor, shape) ** power
                self._follow(factor, goal)
        return Slope(cells, rows[..., None], contracted=False)

    def _slope(self, slope: Slope, intercepts: list[Cells], goal: Goal) -> Slope:
        cells, shape = slope.cells, goal.unit.shape
        entries, centred = slope.entries(), False
        offset, scale = standardised(slope.rows)
        if goal.centred and self._kind(cells) == "real":
            for intercept in intercepts:
                if self._kind(intercept) == "real" and (pair := _paired(intercept, cells, entries, shape)):
                    self.standard.couple(intercept, cells, *pair, -offset)
                    centred = True
                    break
        scale = scale if centred else magnitude(slope.rows)
        shares = goal.size and self._shares(slope, bool(intercepts))
        centre = shares * goal.centre[..., None] / scale / entries.shape[-1]
        self._assign(cells, entries, centre, goal.unit[..., None] / scale, goal.gain)
        return replace(slope, offset=offset * centred)

    def _shares(self, slope: Slope, beside_intercept: bool) -> bool:
        """Whether it takes a share of a size. One that may be negative starts near zero, if it can."""
        return self._kind(slope.cells) == "positive" or not beside_intercept

    def _term(self, term: e.Expr, goal: Goal) -> None:
        """Pass a goal through a term that is no sum."""
        operands, queue = term.operands(), self._queue
        match term:
            case e.Read():
                self._state(term.variable, goal)
            case e.Apply(op="mul" | "div"):
                self._product(term, goal)
            case e.Apply():
                self._function(term, goal)
            case e.If():
                queue += [(term.then, goal), (term.otherwise, goal), (term.condition, goal.inner())]
            case e.Reduce():
                centred = goal.centred and term.op != "sum"
                queue.append((term.body, replace(goal, centred=centred, response=None)))
            case e.Contract():
                self.linear = False
                scale = magnitude(self._known.values.get(term.right, np.ones(1))) * self._size(term.right)
                unit = np.hypot(goal.centre, goal.unit)[..., None] / scale
                unit = np.broadcast_to(unit, shape_of(term.left, self.sizes))
                queue.append((term.left, replace(goal.inner(), unit=unit, measured=goal.measured)))
                self._follow(term.right, goal)
            case e.Call("sqdist", (rows, point)) if point in self._known.values:
                self.linear = False
                shape = shape_of(rows, self.sizes)
                centre, unit = (np.broadcast_to(a, shape) for a in standardised(self._known.values[point]))
                queue.append((rows, Goal(centre, unit, goal.gain, measured=True)))
                self._follow(point, goal)
            case e.Concat():
                self._parts(term, goal)
            case e.Index() | e.Slice():
                self._whole(term, goal)
            case e.Call("sum" | "min" | "max" as function, (array,)):
                count = math.prod(shape_of(array, self.sizes)) if function == "sum" else 1
                queue.append((array, replace(goal, centre=goal.centre / count, response=None)))
            case _:
                for operand in operands:
                    self._follow(operand, goal)

    def _state(self, name: str, goal: Goal) -> None:
        variable = self.network.variables[name]
        if variable.hidden or variable.random:
            return
        recursive = any(name in c.states and c.direction != "flat" for c in self.network.components)
        self.linear &= not recursive
        if recursive and goal.response and self.network.variables[goal.response.variable].at_supersource:
            # Every node of a structure adds to it.
            nodes = self.sample.nodes / max(self.sample.counts[goal.response.variable], 1)
            goal = replace(goal, centre=goal.centre / nodes, unit=goal.unit / math.sqrt(nodes))
        goal = replace(goal, response=None if recursive else goal.response)
        self._states.setdefault(name, goal)
        self._queue.append((self.network.equations[name].value, goal))
        if (frontier := self.network.parameters.get(f"{name}.frontier")) and not frontier.fixed:
            cells = Cells(frontier.name, tuple(resolve(size, self.sizes) for size in frontier.shape), ())
            self._assign(cells, cells.entries(), goal.centre, goal.unit, goal.gain)

    def _product(self, term: e.Expr, goal: Goal) -> None:
        """One factor takes the unit that the others leave: a free one, or else an exponential."""
        known, shape = self._known, goal.unit.shape
        factors = factors_of(term)
        learned = [(power, f) for power, f in factors if f in known.learned and f not in known.values]
        self.linear &= len(learned) < 2
        takers = [pair for pair in learned if known.is_free(pair[1])]
        takers = takers or [pair for pair in learned if getattr(pair[1], "op", None) == "exp"]
        # A factor that has its unit already keeps it.
        taker = min(takers, key=lambda pair: (self._has_unit(pair[1]), pair[0] < 0), default=None)
        scale = np.ones(shape)
        for power, factor in factors:
            if taker and factor is taker[1]:
                continue
            if factor in known.values and (goal.measured or not known.is_constant(factor)):
                rows = known.rows(factor, shape)
                scale = scale * (np.where(mean(rows) < 0, -1, 1) * magnitude(rows)) ** power
            scale = scale * self._size(factor) ** power
            self._follow(factor, goal)
        if taker is None:
            return
        growing = any(_grows(factor, known) for _, factor in learned)
        if growing and (cells := cells_of(taker[1], self.sizes)) and self._kind(cells) == "real":
            self.standard.amplitudes.add(cells.name)
        measured = goal.measured or bool((scale != 1).any())
        if taker[0] > 0:
            own = goal.through(lambda values: values / scale, goal.unit / np.abs(scale))
            self._queue.append((taker[1], replace(own, measured=measured)))
        else:
            size = np.abs(scale) / np.fmax(np.abs(goal.centre), goal.unit) + 0 * goal.unit
            self._queue.append(
                (taker[1], replace(_size(size, None), gain=goal.gain) if measured else goal.inner())
            )

    def _has_unit(self, expr: e.Expr) -> bool:
        if isinstance(expr, e.Read):
            return expr.variable in self._states
        return (cells := cells_of(expr, self.sizes)) is not None and cells.name in self.standard.gains

    def _size(self, expr: e.Expr) -> float:
        """How large a free factor has been asked to be."""
        expr = plain(expr)
        if not (self._known.is_free(expr) and self._has_unit(expr)):
            return 1.0
        if isinstance(expr, e.Read):
            centre, unit = self._states[expr.variable].centre, self._states[expr.variable].unit
        else:
            cells = cells_of(expr, self.sizes)
            assert cells
            centre, unit = self.standard.centre(cells.name), self.standard.unit(cells.name)
        return float(positive(mean(np.ravel(np.fmax(np.abs(centre), unit)))))

    def _function(self, term: e.Apply, goal: Goal) -> None:
        op, (argument, *others) = term.op, term.args
        self.linear &= op in ("exp", "sigmoid", "sqrt") and goal.response is not None
        size = positive(goal.centre, goal.unit)
        if op == "exp" and (goal.measured or goal.response):
            own = replace(goal, centre=size).through(np.log, np.ones(()))
            self._queue.append((argument, replace(own, size=False)))
        elif op == "softplus" and goal.measured:
            own = replace(goal, centre=size).through(_inverse_softplus, np.fmax(goal.unit, 1))
            self._queue.append((argument, replace(own, size=False)))
        elif op == "sigmoid" and goal.response:
            self._queue.append(
                (argument, replace(goal.inner(), response=goal.through(_logit, size).response))
            )
        elif goal.measured and (op == "sqrt" or (op == "pow" and self._known.is_constant(others[0]))):
            power = 2.0 if op == "sqrt" else float(1 / self._known.values[others[0]].flat[0])
            if argument in self._known.values:
                self._follow(argument, goal)
            else:
                own = replace(goal, centre=size).through(
                    lambda values: values**power, SPREAD_OF_SIZES * size**power
                )
                self._queue.append((argument, replace(own, size=True)))
        elif op in HOMOGENEOUS and op != "softplus":
            self._queue += [(arg, replace(goal, response=None)) for arg in term.args]
        elif op in ("lt", "le", "gt", "ge"):
            for one, other in (term.args, term.args[::-1]):
                if other in self._known.values and not self._known.is_constant(other):
                    self._queue.append((one, Goal(*standardised(self._known.values[other]), measured=True)))
                self._follow(one, goal)
        elif op in ("tanh", "sigmoid", "softplus", "exp"):
            self._queue.append((argument, goal.inner()))
        else:
            for operand in term.args:
                self._follow(operand, goal)

    def _parts(self, term: e.Concat, goal: Goal) -> None:
        start = 0
        for part in term.parts:
            shape = shape_of(part, self.sizes)
            span, start = slice(start, start + math.prod(shape)), start + math.prod(shape)
            centre, unit = (array.ravel()[span].reshape(shape) for array in (goal.centre, goal.unit))
            self._queue.append((part, replace(goal, centre=centre, unit=unit, response=None)))

    def _whole(self, term: e.Index | e.Slice, goal: Goal) -> None:
        whole = term.operands()[0]
        centre, unit = np.full((2, *shape_of(whole, self.sizes)), np.nan)
        if isinstance(term, e.Slice):
            place = slice(term.start, term.stop)
        elif isinstance(index := plain(term.index), e.Constant):
            place = slice(int(index.value) - term.origin, int(index.value) - term.origin + 1)
        else:
            place = slice(None)
        centre[place], unit[place] = goal.centre, goal.unit
        self._queue.append((whole, replace(goal, centre=centre, unit=unit, response=None)))

    def _assign(
        self, cells: Cells, entries: NDArray[np.intp], centre: Array, unit: Array, gain: float
    ) -> None:
        parameter = self.network.parameters[cells.name]
        # A table can be huge, and has nothing to record unless it is in an output's unit.
        if parameter.kind == "simplex" or (parameter.sparse and not centre.any() and (unit == 1).all()):
            return
        if parameter.kind == "positive":
            centre = positive(centre, unit)
        self.standard.assign(cells, entries, centre, unit, gain)

    def _kind(self, cells: Cells) -> str:
        return self.network.parameters[cells.name].kind


def response_values(sample: Sample, name: str, shape: Shape) -> Array:
    """A variable's values; or for a scalar that serves all their entries, the mean of those."""
    values = sample.values[name]
    return values if values.shape[1:] == shape else mean(values.reshape(len(values), -1).T)


def _grows(factor: e.Expr, known: Regressors) -> bool:
    """Whether it is an exponential or a power with a learned exponent."""
    return isinstance(factor, e.Apply) and factor.op in ("exp", "pow") and factor.args[-1] in known.learned


def _size(size: Array, response: Response | None) -> Goal:
    return Goal(size, SPREAD_OF_SIZES * size, measured=True, size=True, response=response)


def _rate(name: str, role: str, centre: Array) -> Goal:
    least = (LEAST_SHARE if role == "probability" else LEAST_RATE) * float(positive(centre).min())

    def link(means: Array) -> Array:
        means = np.clip(means, least, 1 - LEAST_SHARE if role == "probability" else np.inf)
        return 1 / means if role == "exponential rate" else means

    goal = _size(link(centre), Response(name, "mean", link))
    return replace(goal, unit=goal.unit * (1 - goal.centre)) if role == "probability" else goal


def _logit(shares: Array) -> Array:
    shares = np.clip(shares, LEAST_SHARE, 1 - LEAST_SHARE)
    return np.log(shares / (1 - shares))


def _inverse_softplus(values: Array) -> Array:
    return np.asarray(values + np.log(-np.expm1(-values)))


def _paired(
    intercept: Cells, cells: Cells, entries: NDArray[np.intp], shape: Shape
) -> tuple[NDArray[np.intp], NDArray[np.intp]] | None:
    """The intercept's entries beside the slope's, if each of those meets just one row of these."""
    own, keys = intercept.entries(), [selector_key(selector) for selector in intercept.selectors]
    wanted = [selector_key(selector) for selector in cells.selectors]
    if own.shape[len(keys) :] != shape or len(set(wanted)) < len(wanted) or not set(wanted) <= set(keys):
        return None
    axes = [keys.index(key) for key in wanted]
    if any(own.shape[axis] != size for axis, size in zip(axes, entries.shape, strict=False)):
        return None
    padded = np.expand_dims(entries, tuple(range(len(axes), len(keys))))
    rows, columns = np.broadcast_arrays(own[..., None], np.moveaxis(padded, range(len(axes)), axes))
    return rows, columns
