"""For an output at the supersource of an empty structure, each hidden state is its frontier."""

from recnet.compiler.ir.indices import NIL
from recnet.compiler.ir.terms import Axis, IndexExpr, LoopIndex
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.averaging import Averaging
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.observations import width_of
from recnet.compiler.lowering.reads import number
from recnet.compiler.methods import hidden_reads, is_drawn
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.network import expressions as e


def log_density(lowering: Lowering, expr: e.Expr, value: densities.Observed, context: Context) -> Value:
    inner, chance = frontier_values(lowering, expr, context)
    if inner.axes == context.axes:
        return densities.log_density(lowering, expr, value, inner)
    factor, logs = densities.factored(lowering, expr, value, inner)
    chances = arrays.tabulate(context, inner, inner.apply("mul", factor, chance))
    terms, maximum = arrays.rescaled(context, chances, arrays.tabulate(context, inner, logs))
    return context.apply("add", maximum, context.apply("log", context.fold("sum", terms)))


def mean(
    lowering: Lowering,
    expr: e.Expr,
    size: IndexExpr,
    context: Context,
    given: densities.Observed | None = None,
) -> Value:
    (inner, chance), average = frontier_values(lowering, expr, context), Averaging(lowering, expr, size)
    total = context.new(context.here, "mean", average.width)
    context.assign(context.here, total, Value(number(0).term, average.width))
    inner.assign(inner.here, total, inner.apply("mul", average.moments(inner, given), chance), "add")
    return average.mean(context, arrays.loaded(total))


def frontier_values(lowering: Lowering, expr: e.Expr, context: Context) -> tuple[Context, Value]:
    """A context with an axis for each learned frontier that `expr` reads, and each draw's probability."""
    values: dict[str, IndexExpr] = {}
    chance = number(1)
    for read in hidden_reads(lowering.network, expr):
        variable = lowering.network.variables[read.variable]
        values[variable.name] = lowering.reads.settled_frontier(variable)
        if is_drawn(variable):
            axis = Axis(variable.name, width_of(lowering, variable))
            context, values[variable.name] = context.under(axis), LoopIndex(axis)
            frontier = lowering.reads.frontier(variable, axis.count, NIL, 1)
            chance = context.apply("mul", chance, arrays.view(context, frontier, LoopIndex(axis), 1))
    return context.supposing(lambda read, _: values[read.variable]), chance
