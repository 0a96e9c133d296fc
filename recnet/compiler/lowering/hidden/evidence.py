"""The evidence at a node is the likelihood of what is observed there, for each hidden value."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Literal

from recnet.compiler.ir.indices import NIL, calc, exists, part_of
from recnet.compiler.ir.reals import ONE, ZERO, from_index
from recnet.compiler.ir.terms import Axis, IndexExpr, LoopIndex, MemRef, Truth
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.control import choose, write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.laws import branches
from recnet.compiler.lowering.observations import allowed, exists_here, observation, width_of
from recnet.compiler.lowering.outputs import with_shared_lets
from recnet.compiler.lowering.reads import number
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import NEUTRAL

# The list of each value's evidence is made anew in every pass, so a longer one would not pay for itself.
_LONGEST_LIST = 256


class Evidence:
    """The evidence is a product of probabilities, times densities, kept as logs lest they underflow."""

    def __init__(self, lowering: Lowering, state: Variable, *, in_logs: bool = False) -> None:
        """With `in_logs`, all evidence is kept as logs. None underflows, but a zero has no derivative."""
        self._in_logs = in_logs
        self._lowering, self._state, self._size = lowering, state, width_of(lowering, state)
        network = lowering.network
        self.outputs = [
            (variable, network.equations[name])
            for name, variable in network.variables.items()
            if variable.role == "output" and lowering.analysis.hidden[network.equations[name].value]
        ]
        self._plain = [pair for pair in self.outputs if densities.gives_probabilities(pair[1].value)]
        self._logged = [pair for pair in self.outputs if pair not in self._plain]
        self.has_logs = bool(self._logged)
        self._lists: dict[str, tuple[MemRef, Axis]] = {}

    def for_each_value(
        self, context: Context, body: Callable[[Context], Value], into: MemRef | None = None
    ) -> Value:
        inner = self._each_value(context)[0]
        return arrays.tabulate(context, inner, body(inner), into)

    def _each_value(self, context: Context) -> tuple[Context, LoopIndex]:
        iteration = LoopIndex(Axis(self._state.name, self._size))
        return context.under(iteration.axis).supposing(lambda *_: iteration), iteration

    def parts(self, context: Context) -> tuple[Value | None, Value | None]:
        """The evidence at a node in two parts: probabilities, and log densities.

        A density of zero goes with the probabilities, where it has a derivative.
        """
        chances = [allowed(self._lowering, self._state, context)] if self._state.attribute else []
        logs = []
        if self._in_logs:
            chances, logs = [], [context.apply("log", part) for part in chances]
        contexts = with_shared_lets(self._lowering, [variable for variable, _ in self.outputs], context)
        for variable, equation in *self._plain, *self._logged:
            with context.builder.about(variable.name, equation.span.line):
                each = self._lowering.for_each_like(variable, contexts[variable.name])
                factors, part = self._of_output(each, variable, equation.value)
                chances += [self._over_members(context, each, factors, "mul")] if factors else []
                logs += [self._over_members(context, each, part, "add")] if part else []
        return self._combined(context, "mul", chances), self._combined(context, "add", logs)

    def _of_output(
        self, context: Context, variable: Variable, expr: e.Expr
    ) -> tuple[Value | None, Value | None]:
        if densities.gives_probabilities(expr):
            part = self._chances(context, variable, expr)
            return (None, part) if self._in_logs else (part, None)
        factors, logs = self._densities(context, variable, expr)
        if factors and self._in_logs:
            return None, context.apply("add", context.apply("log", factors), logs)
        return factors, logs

    def _over_members(
        self, context: Context, each: Context, part: Value, mode: Literal["add", "mul"]
    ) -> Value:
        """The sum or the product of `part` over a group of like outputs, whose loop `each` is in."""
        if each.axes == context.axes:
            return part
        total = context.new(context.here, "evidence", self._size)
        write(context, context.here, total, number(mode == "mul"))
        write(each, each.here, total, part, mode)
        return arrays.loaded(total)

    def _densities(self, context: Context, variable: Variable, expr: e.Expr) -> tuple[Value | None, Value]:
        logs = context.new(context.here, "evidence", self._size)
        context.assign(context.here, logs, Value(ZERO, self._size))
        present, value = observation(self._lowering, variable, context)
        if densities.can_tabulate(self._lowering, expr, value):
            return self._side_by_side(context, context.branch(present, "observed"), expr, value, logs)
        for observed, own in densities.by_completeness(expr, value, present, context):
            self.for_each_value(observed, partial(densities.log_density, self._lowering, expr, own), logs)
        part = arrays.loaded(logs)
        if not densities.can_vanish(expr):
            return None, part
        is_zero = context.store(context.apply("eq", part, -math.inf), "is_zero")
        factors, finite = (context.new(context.here, name, self._size) for name in ("factors", "finite"))
        context.assign(context.here, factors, context.apply("sub", 1, arrays.loaded(is_zero)))
        context.assign(context.here, finite, context.apply("where", arrays.loaded(is_zero), 0, part))
        each, iteration = self._each_value(context.branch(Truth(is_zero), "zeros"))
        log = arrays.view(each, part, iteration, 1)
        for inner, zero, rest in densities.at_zeros(self._lowering, expr, value, log, each):
            inner.assign(inner.here, part_of(factors, iteration, 1), zero, "add")
            inner.assign(inner.here, part_of(finite, iteration, 1), rest, "add")
        return arrays.loaded(factors), arrays.loaded(finite)

    def _side_by_side(
        self, context: Context, observed: Context, expr: e.Expr, value: densities.Observed, logs: MemRef
    ) -> tuple[Value | None, Value]:
        """The result of `_densities` for a scalar output, with the state's values in a vector's lanes."""
        factors = context.new(context.here, "factors", self._size) if densities.can_vanish(expr) else None
        if factors:
            context.assign(context.here, factors, Value(ONE, self._size))
        for inner, leaf in branches(self._lowering, expr, observed):
            factor, log = densities.tabulated(self._lowering, leaf, value, inner, self._each_value(inner)[0])
            write(inner, inner.here, logs, log)
            if factors and factor:
                write(inner, inner.here, factors, factor)
        return arrays.loaded(factors) if factors else None, arrays.loaded(logs)

    @staticmethod
    def _combined(context: Context, op: str, parts: list[Value]) -> Value | None:
        return context.stored(reduce(partial(context.apply, op), parts), "evidence") if parts else None

    def _chances(self, context: Context, variable: Variable, expr: e.Expr) -> Value:
        present, value = observation(self._lowering, variable, context)
        assert isinstance(value, densities.Category)
        part, start = (
            context.new(context.here, "evidence", self._size),
            Value(ZERO if self._in_logs else ONE, self._size),
        )
        listed = calc("le", value.members.size, _LONGEST_LIST) if self._reads_only_state(expr) else 0
        if listed != 0:
            here = calc("and", listed, exists_here(self._lowering, variable, context))
            code = calc("select", here, value.code, NIL)
            rows, axis = self._list(context, variable, expr, value, listed)
            row = replace(rows, row=calc("add", calc("sub", rows.row, LoopIndex(axis)), code))
            found = arrays.loaded(part_of(row, 0, self._size, code))
            self._lowering.reads.note(self._state.name, NEUTRAL, found)
            absent = Value(from_index(calc("lt", code, 0)), 1)
            start = found if self._in_logs else context.apply("add", found, absent)
        context.assign(context.here, part, start)
        unlisted = calc("and", calc("not", listed), exists(value.code))
        for name, holds in ("observed", unlisted), ("one_of", calc("lt", value.code, 0)):
            if holds != 0:
                chance = partial(self._chance, expr, value, name == "observed")
                self.for_each_value(context.branch(calc("and", present, holds), name), chance, part)
        return arrays.loaded(part)

    def _reads_only_state(self, expr: e.Expr) -> bool:
        """Whether a distribution is a row of a parameter, picked by the state alone."""
        match unnamed(expr):
            case e.Distribution(args=(probs,)) if isinstance(row := unnamed(probs), e.Index):
                table, index = unnamed(row.array), unnamed(row.index)
                return (
                    isinstance(table, e.Param)
                    and isinstance(index, e.Read)
                    and self._lowering.analysis.hidden[index]
                )
        return False

    def _list(
        self, context: Context, variable: Variable, expr: e.Expr, value: densities.Category, listed: IndexExpr
    ) -> tuple[MemRef, Axis]:
        """A row of evidence for each value that could be observed: the parameter's columns, side by side."""
        if variable.name not in self._lists:
            axis = Axis("value", calc("select", listed, value.members.size, 0))
            each = context.under(axis)
            chance = partial(self._chance, expr, replace(value, code=LoopIndex(axis)), True)
            self._lists[variable.name] = each.store(self.for_each_value(each, chance)), axis
        return self._lists[variable.name]

    def _chance(self, expr: e.Expr, value: densities.Category, single: bool, context: Context) -> Value:
        if isinstance(expr := unnamed(expr), e.If):
            yes, no = (partial(self._chance, branch, value, single) for branch in (expr.then, expr.otherwise))
            chosen = choose(context, self._lowering.condition(expr, context), yes, no, 1)
            assert isinstance(chosen, Value)
            return chosen
        size: IndexExpr = value.members.size
        probs = densities.mean(self._lowering, expr, size, context)
        if single:
            chance = arrays.view(context, probs, value.code, 1)
        else:
            chance = context.fold("sum", context.apply("mul", probs, value.members))
        return context.apply("log", chance) if self._in_logs else chance
