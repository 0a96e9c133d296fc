"""What the data says of a random variable."""

from collections.abc import Callable, Iterator
from functools import partial

from recnet.compiler.ir.indices import NIL, calc
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.terms import STRUCTURES, EntryNumber, IndexExpr
from recnet.compiler.lowering.averaging import Averaging
from recnet.compiler.lowering.control import always, choose
from recnet.compiler.lowering.densities import Category, Datum, Observed
from recnet.compiler.lowering.expressions import RULES, Lowering
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import data_row
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Categorical


def exists_here(lowering: Lowering, variable: Variable, context: Context) -> IndexExpr:
    """Whether the variable has a vertex at this node."""
    only_at_root = variable.at_supersource and context.scope.root is not STRUCTURES
    return lowering.reads.fact("supersource", context) if only_at_root else 1


def observation(lowering: Lowering, variable: Variable, context: Context) -> tuple[IndexExpr, Observed]:
    """Whether the data has a value for the variable here, and that value."""
    reads, row, data = lowering.reads, data_row(variable, context), data_of(lowering, variable, context)
    value: Observed
    if isinstance(variable.type, Categorical):
        assert not isinstance(data, Value)
        present, value = calc("ne", data, NIL), Category(data, reads.set_of(variable, data))
    else:
        if variable.by_structure:
            present = reads.present_at_row(variable, row)
        else:
            present = reads.present_at_node(variable, context.node)
        numbers = data if isinstance(data, Value) else Value(from_index(data), 1)
        value = Datum(numbers.term, numbers.size, variable)
    return calc("and", exists_here(lowering, variable, context), present), value


def data_of(lowering: Lowering, variable: Variable, context: Context) -> Value | IndexExpr:
    if variable.by_structure:
        row = data_row(variable, context)
        return lowering.reads.at_row(variable, row, row)
    return lowering.reads.at_node(variable, context.node)


def _observed(lowering: Lowering, expr: e.Observed, context: Context) -> Value | IndexExpr:
    """An output's value, as its own declared density reads it. What is absent, or a set, reads as 0."""
    data = data_of(lowering, lowering.network.variables[expr.variable], context)
    if not isinstance(data, Value):
        return calc("max", data, 0) if isinstance(expr.type, Categorical) else data
    return data if data.size == 1 else context.apply("where", context.apply("eq", data, data), data, 0)


RULES[e.Observed] = _observed


def allowed(lowering: Lowering, variable: Variable, context: Context) -> Value:
    """A vector that is 1 at each value of a categorical that the data allows, and 0 at the others."""
    value = observation(lowering, variable, context)[1]
    assert isinstance(value, Category)
    size = value.members.size
    single = context.apply("eq", Value(EntryNumber(), size), Value(from_index(value.code), 1))
    plain = context.apply("where", Value(from_index(calc("eq", value.code, NIL)), 1), number(1), single)
    chosen = choose(context, calc("lt", value.code, NIL), always(value.members), always(plain), size)
    assert isinstance(chosen, Value)
    return chosen


def predictions(
    lowering: Lowering, variable: Variable, context: Context
) -> Iterator[tuple[Context, Callable[[Context], Value]]]:
    """Sets of rows, each with a function that gives `Averaging.moments` there, given the hidden parents.

    Where the data says "one of these", the other values are ruled out first, as they are in the posterior.
    """
    here, value = exists_here(lowering, variable, context), observation(lowering, variable, context)[1]
    mean = partial(averaging(lowering, variable).moments, given=value)
    if not isinstance(value, Category):
        yield context.branch(here, "supersource"), mean
        return

    def restricted(inner: Context) -> Value:
        chances = inner.stored(inner.apply("mul", mean(inner), value.members))
        total = inner.fold("sum", chances)
        return inner.apply("div", chances, inner.apply("where", total, total, 1))

    yield context.branch(calc("and", here, calc("ge", value.code, NIL)), "plain"), mean
    yield context.branch(calc("and", here, calc("lt", value.code, NIL)), "one_of"), restricted


def averaging(lowering: Lowering, variable: Variable) -> Averaging:
    return Averaging(lowering, lowering.network.equations[variable.name].value, width_of(lowering, variable))


def width_of(lowering: Lowering, variable: Variable) -> IndexExpr:
    """The size of a random variable's mean: for a categorical, a probability per value."""
    type = variable.type
    return lowering.slots.size(type.size) if isinstance(type, Categorical) else lowering.slots.size_of(type)
