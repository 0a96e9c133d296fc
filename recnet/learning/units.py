"""The unit and the typical value of each parameter, by dimensional analysis of a model on its data.

An output's values say where each argument of its distribution should lie, and how far it varies. That goal is
passed down through the equations to the parameters. An activation asks for about 0 and 1, and a coefficient's
unit is that of its sum over that of its regressor.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recnet.backend import Arrays
from recnet.learning.cells import Cells, cells_of, factors_of, paired, plain, shape_of, terms_of
from recnet.learning.extents import pools, slack_of_tables, summed_terms
from recnet.learning.first_goals import FirstGoals, prior_goals
from recnet.learning.gaussian_states import argument_goals
from recnet.learning.goals import (
    SPREAD_OF_SIZES,
    Goal,
    Predictor,
    Shape,
    Slope,
    goal_before,
    inverse_softplus,
    logit,
    size_goal,
)
from recnet.learning.regressors import HOMOGENEOUS, PRODUCTS, READS, REARRANGEMENTS, REDUCTIONS, Regressors
from recnet.learning.sample import Array, Sample, deviation, magnitude, mean, positive, standardised
from recnet.learning.standard import Standard
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Network
from recnet_dsl.types import resolve


class Units:
    """The analysis of one model on one sample. The parameters `held` count as constants."""

    def __init__(self, network: Network, sample: Sample, sizes: Mapping[str, int], held: Arrays) -> None:
        self.network, self.sample, self.sizes = network, sample, sizes
        self.standard = Standard()
        self.predictors: list[Predictor] = []
        self.linear = True
        """Whether each argument is a function of one sum of parameters times data: there is one maximum."""
        self._slack = slack_of_tables(network, sample)
        self._cyclic = {name for own in network.components if own.rounds for name in own.states}
        self._states: dict[str, Goal] = {}
        self._seen: dict[object, NDArray[np.bool_]] = {}
        self._queue: deque[tuple[e.Expr, Goal]] = deque()
        self._waiting: deque[tuple[e.Expr, Goal]] = deque()
        """Products with a Gaussian state, which may yet get its unit from another reader."""
        with np.errstate(all="ignore"):
            self._known = Regressors(network, sample, sizes, held)
            self.outputs = FirstGoals(network, sample, sizes, self._known)
            roots = [root for name in network.equations for root in self.outputs.of_variable(name)]
            self.linear &= self.outputs.linear
            for name, goal in self.outputs.states.items():
                self._state(name, goal)
            # A parameter that serves several outputs takes the gain of the one that weighs most.
            self._queue += self.outputs.anywhere()
            self._queue += sorted(roots, key=lambda root: root[1].gain)
            self._queue += [(penalty.value, Goal()) for penalty in network.penalties]
            self._drain()
            for name, prior in network.priors.items():
                self._queue += prior_goals(self.standard, name, prior.value)
                self._drain()

    def _drain(self) -> None:
        # The first goal to reach an entry stands, so those that were measured go first.
        later: deque[tuple[e.Expr, Goal]] = deque()
        while self._queue or self._waiting or later:
            if not self._queue and self._waiting:
                self._term(*self._waiting.popleft(), waited=True)
            elif not self._queue:
                self._descend(*later.popleft())
            elif self._queue[0][1].measured:
                self._descend(*self._queue.popleft())
            else:
                later.append(self._queue.popleft())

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
            own = own.times(self._beside_sums(term, [other for _, other in others]))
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
        """Take the known terms off a goal, which leaves that of the learned terms."""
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
            own, rows = replace(goal.inner(), unit=self._extent(expr)), self._known.values.get(expr)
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
        if e.calls(term, "matmul") and shape_of(term, self.sizes) == shape and len(shape) == 1:
            left, right = term.operands()
            if left in known.values and known.is_free(right) and (cells := cells_of(right, self.sizes)):
                self._follow(left, goal)
                return Slope(cells, sign * known.values[left][:, None], contracted=True, transposed=True)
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
                if self._kind(intercept) == "real" and (pair := paired(intercept, cells, entries, shape)):
                    self.standard.couple(intercept, cells, *pair, -offset)
                    centred = True
                    break
        scale = scale if centred else magnitude(slope.rows)
        if goal.size and not slope.contracted:  # The zeros of a pattern of rates say nothing of its factor.
            scale = np.where(
                np.nan_to_num(slope.rows).any(axis=0) & (goal.centre[..., None] >= 0), scale, np.nan
            )
        shares = goal.size and self._shares(slope, bool(intercepts))
        centre = shares * goal.centre[..., None] / scale / entries.shape[-1]
        self._assign(cells, entries, centre, goal.unit[..., None] / scale, goal.gain)
        return replace(slope, offset=offset * centred)

    def _shares(self, slope: Slope, beside_intercept: bool) -> bool:
        """Whether it takes a share of a size. One that may be negative starts near zero, if it can."""
        return self._kind(slope.cells) == "positive" or not beside_intercept

    def _term(self, term: e.Expr, goal: Goal, *, waited: bool = False) -> None:
        """Pass a goal through a term that is no sum."""
        operands, queue = term.operands(), self._queue
        is_product = isinstance(term, e.Contract) or getattr(term, "op", None) == "mul"
        match term:
            case _ if is_product and goal.measured and not waited and any(map(self._is_gaussian, operands)):
                self._waiting.append((term, goal))
            case e.Read() | e.LinkRead():
                self._state(term.variable, goal)
            case e.Apply(op="mul" | "div"):
                self._product(term, goal)
            case e.Apply():
                self._function(term, goal)
            case e.If():
                queue += [(term.then, goal), (term.otherwise, goal), (term.condition, goal.inner())]
            case e.Reduce():
                centred = goal.centred and (term.op != "sum" or pools(term))
                self.linear &= term.op != "max" or not pools(term)
                if summed := summed_terms(term, self.sample):
                    terms, extent = summed
                    unit = goal.unit / (terms if goal.size else extent)
                    goal = replace(goal, centre=goal.centre / terms, unit=unit)
                queue.append((term.body, replace(goal, centred=centred, response=None)))
                if term.score is not None:
                    self._follow(term.score, goal)
            case e.Contract() if term.left not in self._known.learned:
                self._factors(term, goal)
            case e.Call(function) if function in PRODUCTS:
                self._factors(term, goal)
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
            case e.Call(function, (array,)) if function in (*REDUCTIONS, *REARRANGEMENTS):
                self.linear &= function != "logsumexp"
                queue.append((array, goal_before(term, goal, shape_of(array, self.sizes))))
            case _:
                for operand in operands:
                    self._follow(operand, goal)

    def _factors(self, term: e.Expr, goal: Goal) -> None:
        """In a product of two arrays, a free one takes the unit that the other leaves."""
        known, (left, right) = self._known, term.operands()
        taker, other = (right, left) if known.is_free(right) else (left, right)
        if not known.is_free(taker):
            self._follow(taker, goal)
        else:
            self.linear &= other not in known.learned and not e.calls(term, "solve")
            sizes = np.ravel(magnitude(known.values.get(other, np.ones(1))) * self._size(other))
            scale, unit = magnitude(sizes), mean(np.hypot(goal.centre, goal.unit).ravel())
            if e.calls(term, "solve"):
                unit = unit * scale if taker is right else scale / unit
            else:
                unit = unit / scale
            self._queue.append((taker, replace(goal.inner(), unit=np.asarray(unit), measured=goal.measured)))
        self._follow(other, goal)

    def _state(self, name: str, goal: Goal) -> None:
        variable = self.network.variables[name]
        if variable.gaussian and goal.measured:
            self._states.setdefault(name, goal)
            self._queue += argument_goals(name, self.network.equations[name].value, goal)
            self._frontier(name, goal)
        if variable.hidden or variable.random:
            return
        component = next(c for c in self.network.components if name in c.states)
        recursive, iterated = component.direction != "flat", component.rounds is not None
        self.linear &= not (recursive or iterated)
        if recursive and goal.response and self.network.variables[goal.response.variable].at_supersource:
            # Every node of a structure adds to it.
            nodes = self.sample.nodes / max(self.sample.counts[goal.response.variable], 1)
            goal = replace(goal, centre=goal.centre / nodes, unit=goal.unit / math.sqrt(nodes))
        goal = replace(goal, response=None if recursive or iterated else goal.response)
        self._states.setdefault(name, goal)
        value = self.network.equations[name].value
        self._queue.append((value, goal))
        self._frontier(name, goal)
        if start := self.network.starts.get(name):
            # Sums over neighbors may have made the state larger than its start.
            growth = self._known.extent(value).max() / self._known.extent(start.value).max()
            self._queue.append((start.value, goal.times(1 / growth)))

    def _frontier(self, name: str, goal: Goal) -> None:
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
        # A Gaussian state comes before its coefficient, since other states may share its spread.
        takers.sort(
            key=lambda pair: not (self._is_gaussian(pair[1]) and shape_of(pair[1], self.sizes) == shape)
        )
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
        if any(self._fed_back(factor) for _, factor in learned if factor is not taker[1]):
            goal = replace(goal, centre=0 * goal.centre)  # Feedback starts weak, so that it dies away.
        growing = any(_grows(factor, known) for _, factor in learned)
        if growing and (cells := cells_of(taker[1], self.sizes)) and self._kind(cells) == "real":
            self.standard.amplitudes.add(cells.name)
        measured = goal.measured or bool((scale != 1).any())
        if taker[0] > 0:
            own = goal.through(lambda values: values / scale, goal.unit / np.abs(scale))
            self._queue.append((taker[1], replace(own, measured=measured)))
        else:
            size = np.abs(scale) / np.fmax(np.abs(goal.centre), goal.unit) + 0 * goal.unit
            response = (
                goal.through(lambda values: np.abs(scale) / values, size).response if goal.size else None
            )
            own = replace(size_goal(size, response), gain=goal.gain)
            self._queue.append((taker[1], own if measured else goal.inner()))

    def _is_gaussian(self, expr: e.Expr) -> bool:
        return isinstance(expr := plain(expr), e.Read) and self.network.variables[expr.variable].gaussian

    def _has_unit(self, expr: e.Expr) -> bool:
        if isinstance(expr, READS):
            return expr.variable in self._states
        return (cells := cells_of(expr, self.sizes)) is not None and cells.name in self.standard.gains

    def _size(self, expr: e.Expr) -> Array | float:
        """How large a free factor has been asked to be, or a long sum makes one."""
        expr = plain(expr)
        if not (self._known.is_free(expr) and self._has_unit(expr)):
            return self._extent(expr)
        if isinstance(expr, READS):
            centre, unit = self._states[expr.variable].centre, self._states[expr.variable].unit
        else:
            cells = cells_of(expr, self.sizes)
            assert cells
            centre, unit = self.standard.centre(cells.name), self.standard.unit(cells.name)
        return float(positive(mean(np.ravel(np.fmax(np.abs(centre), unit)))))

    def _extent(self, expr: e.Expr) -> Array:
        """The extent of an expression, times the size of any state of a cycle whose unit it carries."""
        sizes = (self._size(read) / self._known.extent(read).max() for read in self._fed_back(expr))
        return np.asarray(self._known.extent(expr) * max(sizes, default=1.0))

    def _fed_back(self, expr: e.Expr) -> list[e.Expr]:
        """The reads of states of cycles that have a unit, and pass it on to `expr`."""
        reads = self._known.carried(expr) if self._cyclic else []
        return [read for read in reads if read.variable in self._cyclic and self._has_unit(read)]

    def _beside_sums(self, term: e.Expr, terms: list[e.Expr]) -> float:
        """The share of a goal that is left for `x` in `x + sum(k in neighbors: q[k] x)`, or else 1."""
        known = self._known
        if self._slack == 1 or len(terms) == 1:
            return 1.0
        states = {read.variable for read in known.carried(term)}
        alike = [own for own in terms if any(read.variable in states for read in known.carried(own))]
        return min((float(known.extent(term).max() / known.extent(own).max()) for own in alike), default=1.0)

    def _function(self, term: e.Apply, goal: Goal) -> None:
        op, (argument, *others) = term.op, term.args
        self.linear &= op in ("exp", "sigmoid", "sqrt") and goal.response is not None
        size = positive(goal.centre, goal.unit)
        if op == "exp" and (goal.measured or goal.response):
            own = replace(goal, centre=size).through(np.log, np.ones(()))
            self._queue.append((argument, replace(own, size=False)))
        elif op == "softplus" and goal.measured:
            own = replace(goal, centre=size).through(inverse_softplus, np.fmax(goal.unit, 1))
            self._queue.append((argument, replace(own, size=False)))
        elif op == "sigmoid" and goal.response:
            self._queue.append((argument, replace(goal.inner(), response=goal.through(logit, size).response)))
        elif goal.measured and (op == "sqrt" or (op == "pow" and self._known.is_constant(others[0]))):
            power = 2.0 if op == "sqrt" else float(1 / self._known.values[others[0]].flat[0])
            if argument in self._known.values:
                self._follow(argument, goal)
            else:
                own = replace(goal, centre=size).through(
                    lambda values: values**power, SPREAD_OF_SIZES * size**power
                )
                self._queue.append((argument, replace(own, size=True)))
        elif op == "leaky_relu":
            self._queue += [(argument, replace(goal, response=None)), (others[0], goal.inner())]
        elif op in HOMOGENEOUS and op != "softplus":
            self._queue += [(arg, replace(goal, response=None)) for arg in term.args]
        elif op in ("lt", "le", "gt", "ge"):
            for one, other in (term.args, term.args[::-1]):
                if other in self._known.values and not self._known.is_constant(other):
                    self._queue.append((one, Goal(*standardised(self._known.values[other]), measured=True)))
                self._follow(one, goal)
        elif op in ("tanh", "sigmoid", "softplus", "exp", "expm1", "erf"):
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
        near = ((unit >= 1 / self._slack) & (unit <= self._slack)).all()
        if parameter.kind == "simplex" or (parameter.sparse and not centre.any() and near):
            return
        if parameter.kind in ("positive", "generator"):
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
