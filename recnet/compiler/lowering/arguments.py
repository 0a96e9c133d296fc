"""The arguments of distributions: what is known of their ranges, and their count accumulators for EM."""

from dataclasses import replace

from recnet.compiler.ir.reals import ZERO, from_index, op
from recnet.compiler.ir.terms import ONCE, STRUCTURES, EntryNumber, Load
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e

_MOST_LANES = 16


def kind_of(lowering: Lowering, context: Context, source: e.Expr) -> str:
    """The kind of parameter whose constraint an argument is known to meet; `real` if there is none."""
    return (
        "simplex"
        if e.calls(unnamed(source), "softmax")
        else _kind_of_param(lowering, context, source) or "real"
    )


def is_param(lowering: Lowering, context: Context, source: e.Expr, kind: str) -> bool:
    """Whether an argument is a part of a parameter of this kind, and so valid as it stands."""
    return _kind_of_param(lowering, context, source) == kind


def _kind_of_param(lowering: Lowering, context: Context, source: e.Expr) -> str | None:
    while isinstance(source := unnamed(source), e.Index):
        if source.nil == "zeros" and not _is_certain(lowering, unnamed(source.index), context):
            return None
        source = source.array
    return lowering.network.parameters[source.name].kind if isinstance(source, e.Param) else None


def _is_certain(lowering: Lowering, index: e.Expr, context: Context) -> bool:
    """Whether an index is an input that is there at every node. One that is absent gives zeros."""
    if not isinstance(index, e.Read) or index.shift.steps or context.scope.root is STRUCTURES:
        return False
    return not lowering.network.variables[index.variable].optional


def accumulator_of(lowering: Lowering, context: Context, argument: Value) -> Value:
    """Zeros, read from the count accumulator if the argument is part of a free parameter."""
    term = argument.term
    if isinstance(term, Load) and context.scope.root is not ONCE:
        buffer = term.ref.buffer
        if buffer.kind == "param" and not buffer.fixed:
            return Value(Load(replace(term.ref, buffer=lowering.slots.accumulator(buffer))), argument.size)
    return Value(ZERO, 1)


def side_by_side(context: Context, scalar: Tensor) -> Tensor:
    """The vector of a scalar's values, along the axis that its context has beyond those of `context`."""
    table = arrays.tabulate(context, scalar.context, scalar.value)
    vector = Tensor(context, table, (table.size,))
    if isinstance(table.size, int) and (table.size == 1 or table.size % _MOST_LANES == 0):
        return vector
    # The lanes past its end repeat its first entry. Other numbers there could underflow, and after any
    # underflow the runtime runs the messages again to learn whether it mattered.
    is_inside = Tensor(
        context, Value(op("lt", EntryNumber(), from_index(table.size)), table.size), vector.shape
    )
    return is_inside.where(vector, vector[0].map("stop_gradient")).stored("table")
