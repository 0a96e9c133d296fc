"""The linear Gaussian factors of a model, for the runtime's filter and smoother.

A mean is affine in the Gaussian states, so it is known from its value where they are all 0 and from its slope
in each entry that it reads. One stage writes those and the variances into each factor's table. Run backwards
from the derivatives of the tables' entries, the same stage gives the gradient.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, exists
from recnet.compiler.ir.reals import ZERO, from_index
from recnet.compiler.ir.statements import Record, Stage
from recnet.compiler.ir.terms import STRUCTURES, Axis, Entry, EntryNumber, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering.control import spread
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.laws import branches
from recnet.compiler.lowering.observations import observation
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import EVERYWHERE, routines, score
from recnet.compiler.lowering.slots import ID, STRUCTURE_ID, structure_of
from recnet.compiler.methods import FactorKind, factor_kinds
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.shapes import diag
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Real


def gaussian_stages(lowering: Lowering) -> Iterator[Stage]:
    kinds, places = factor_kinds(lowering.network), _Places(lowering)

    def each_kind(visit: Callable[[_Table], None], context: Context) -> None:
        for kind in kinds:
            if kind.variable.by_structure == (context.scope is STRUCTURES):
                line = lowering.network.equations[kind.variable.name].span.line
                with context.builder.about(kind.variable.name, line):
                    visit(_Table(lowering, kind, places, context))

    record, fill = partial(each_kind, _Table.record), partial(each_kind, _Table.fill)
    yield Stage("result", ("ARGUMENTS",), routines(lowering.slots, "arguments", EVERYWHERE, record))
    yield Stage("score", ("FACTORS",), routines(lowering.slots, "gaussian_factors", EVERYWHERE, fill))


class _Places:
    """The numbers of the places of a data set, as `GaussianFactors` defines them."""

    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        self._has_structures = any(kind.variable.by_structure for kind in factor_kinds(lowering.network))

    def of_node(self, node: IndexExpr, context: Context) -> IndexExpr:
        before = calc("add", Entry(STRUCTURE_ID, structure_of(context)), 1) if self._has_structures else 0
        return calc("select", exists(node), calc("add", Entry(ID, node), before), NIL)

    def of_structure(self, context: Context) -> IndexExpr:
        places = self._lowering.slots.array("first_places", 1, (0, MOST_ROWS), what="first places")
        return Entry(places, Entry(STRUCTURE_ID, structure_of(context)))

    def of_factor(self, variable: Variable, context: Context) -> IndexExpr:
        if not variable.by_structure:
            return self.of_node(context.node, context)
        at_root = exists(context.node) if variable.role == "output" else 0
        return calc("select", at_root, self.of_node(context.node, context), self.of_structure(context))

    def of_read(self, read: e.Read, context: Context) -> IndexExpr:
        if self._lowering.network.variables[read.variable].per_structure:
            return self.of_structure(context)
        return self.of_node(self._lowering.reads.walk(read.shift, context)[0], context)


class _Table:
    """The table of one kind of factor, whose rows fronts.h lists."""

    def __init__(self, lowering: Lowering, kind: FactorKind, places: _Places, context: Context) -> None:
        self._lowering, self._kind, self._places, self._context = lowering, kind, places, context
        self._variable, self._place = kind.variable, places.of_factor(kind.variable, context)
        self._width = lowering.slots.size_of(kind.variable.type)
        self._states = [name for name, variable in lowering.network.variables.items() if variable.hidden]

    def record(self) -> None:
        """Record a row for the factor, and one for each vertex that it reads."""
        context, head = self._context, (self._kind.number, self._place, 0)
        context.emit(Record(context.here, (*head, NIL, NIL, 1), line=context.builder.line))
        for read, links in self._kind.reads:
            inner: Context | None = context
            for link in links:
                inner = inner and self._lowering.reductions.each(link, inner)
            if inner:
                fields = *head, self._states.index(read.variable), self._places.of_read(read, inner), 1
                inner.emit(Record(inner.here, fields, line=context.builder.line))

    def fill(self) -> None:
        lowering, context, variable = self._lowering, self._context, self._variable
        found = calc("factor_of", self._place, self._kind.number, 0)
        self._factor = context.store_index(found, "factor", context.here)
        self._slopes, values = calc("assignment_count", self._factor), number(math.nan)
        if variable.attribute:
            present, value = observation(lowering, variable, context)
            assert isinstance(value, Value)
            values = context.apply(
                "where", Value(from_index(present), 1), Value(value.term, value.size), values
            )
            if variable.role == "output":
                # Only a prediction needs the table of an output that has no value.
                asked = Entry(lowering.slots.array("predicting", 1, (0, 1), what="predicting"), 0)
                context = context.branch(calc("or", present, asked), "observed")
        here = self._context
        here.assign(here.here, self._in("tables", self._after_slopes(here, 1)), self._widened(here, values))
        for inner, leaf in branches(lowering, lowering.network.equations[variable.name].value, context):
            assert isinstance(leaf, e.Distribution)
            with inner.builder.blaming(leaf.span.line):
                self._mean(inner, leaf.args[0])
                self._write(inner, self._after_slopes(inner, 2), self._spread(inner, leaf))

    def _mean(self, context: Context, mean: e.Expr) -> None:
        lowering = self._lowering
        at_zero = context.supposing(self._at_zero)
        offset = self._widened(at_zero, lowering.real(mean, at_zero))
        self._write(at_zero, self._after_slopes(context, 0), offset)
        if not lowering.analysis.hidden[mean]:
            return
        linear = _linear_part(lowering, mean, {})
        lowering.analysis.add(linear)
        axis = Axis("column", self._slopes)
        rows = context.ragged("column", "assignments", axis, 1)
        column = rows.store_index(LoopIndex(axis), "column", rows.here)
        rows = rows.supposing(partial(self._unit_vector, column))
        row = rows.store_index(calc("table_row", self._factor, column), "row", rows.here)
        self._write(rows, row, self._widened(rows, lowering.real(linear, rows)))

    def _at_zero(self, read: e.Read, context: Context) -> Value:
        """A read of a Gaussian state, if all its vertices were 0: the frontier where it finds no node."""
        reads, size = self._lowering.reads, self._lowering.slots.size_of(read.type)
        if (variable := self._lowering.network.variables[read.variable]).frontier.kind == "default":
            return Value(ZERO, size)
        node, stop = reads.walk(read.shift, context, stops=variable.frontier.kind == "per position")
        return Value(ZERO, size) if exists(node) == 1 else reads.frontier(variable, size, node, stop)

    def _unit_vector(self, column: IndexExpr, read: e.Read, context: Context) -> Value:
        """A read of a Gaussian state, if one of the factor's columns were 1 and all others 0."""
        place = self._places.of_read(read, context)
        found = calc("entry_at", self._factor, column, self._states.index(read.variable), place)
        entry = Value(from_index(context.store_index(found, "entry")), 1)
        return context.apply("eq", Value(EntryNumber(), self._lowering.slots.size_of(read.type)), entry)

    def _spread(self, context: Context, leaf: e.Distribution) -> Value:
        """The variances; or the covariance, if any of the variable's distributions has one."""
        given = self._lowering.real(leaf.args[1], context)
        if leaf.family == "MultivariateNormal":
            return given
        context.refuse(context.apply("lt", given, 0), "in `Normal`, the deviation is negative")
        variances = self._widened(context, context.apply("mul", given, given))
        return diag(Tensor(context, variances, (self._width,))).value if self._kind.correlated else variances

    def _widened(self, context: Context, value: Value) -> Value:
        return value if value.size == self._width else spread(context, value, self._width)

    def _after_slopes(self, context: Context, rows: int) -> IndexExpr:
        row = calc("table_row", self._factor, calc("add", self._slopes, rows))
        return context.store_index(row, "row", context.here)

    def _write(self, context: Context, row: IndexExpr, value: Value) -> None:
        if value.term == ZERO:
            return
        value = context.stored(value)
        context.assign(context.here, self._in("tables", row, value.size), value)
        seeds = arrays.loaded(self._in("seeds", row, value.size))
        score(context, None, context.fold("sum", context.apply("mul", value, seeds)))

    def _in(self, what: str, row: IndexExpr, size: IndexExpr | None = None) -> MemRef:
        return MemRef(self._lowering.slots.array(what, 1, what=what), 0, row, size or self._width)


def _linear_part(lowering: Lowering, expr: e.Expr, done: dict[e.Expr, e.Expr]) -> e.Expr:
    """An affine expression without its constant terms, which would cost the slopes their digits."""
    if expr in done or isinstance(expr, e.Read):
        return done.get(expr, expr)
    adds = isinstance(expr, e.Concat | e.If) or (isinstance(expr, e.Apply) and expr.op in ("add", "sub"))

    def part(operand: object) -> object:
        if isinstance(operand, tuple):
            return tuple(map(part, operand))
        if not (isinstance(operand, e.Expr) and isinstance(operand.type, Real)):
            return operand
        if lowering.analysis.hidden[operand]:
            return _linear_part(lowering, operand, done)
        if not adds:
            return operand
        zero = e.Constant(0.0, type=Real(()), span=operand.span)
        return e.Convert(zero, type=operand.type, span=operand.span) if operand.type.shape else zero

    names: tuple[str, ...] = expr.__match_args__
    done[expr] = replace(expr, **{name: part(getattr(expr, name)) for name in names})  # type: ignore[arg-type]
    return done[expr]
