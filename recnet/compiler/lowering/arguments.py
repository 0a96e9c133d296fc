"""Checks on the arguments of distributions, and the probes that count how often each is used."""

from dataclasses import replace

from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import ONCE, STRUCTURES, Load
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e


def is_param(lowering: Lowering, context: Context, source: e.Expr, kind: str) -> bool:
    """Whether an argument is a part of a parameter of this kind, and so valid as it stands."""
    while isinstance(source := unnamed(source), e.Index):
        if source.nil == "zeros" and not _is_certain(lowering, unnamed(source.index), context):
            return False
        source = source.array
    return isinstance(source, e.Param) and lowering.network.parameters[source.name].kind == kind


def _is_certain(lowering: Lowering, index: e.Expr, context: Context) -> bool:
    """Whether an index is an input that is there at every node. One that is absent gives zeros."""
    if not isinstance(index, e.Read) or index.shift.steps or context.scope.root is STRUCTURES:
        return False
    return not lowering.network.variables[index.variable].optional


def check_probs(lowering: Lowering, context: Context, source: e.Expr, probs: Value, expr: e.Expr) -> None:
    if not (is_param(lowering, context, source, "simplex") or e.calls(unnamed(source), "softmax")):
        context.refuse(context.apply("lt", probs, 0), "a probability is negative", expr.span.line)
        excess = context.apply("abs", context.apply("sub", context.fold("sum", probs), 1))
        context.refuse(context.apply("gt", excess, 1e-5), "the probabilities do not sum to 1", expr.span.line)


def accumulator_of(lowering: Lowering, context: Context, argument: Value) -> Value:
    """Zeros: where the argument is part of a free parameter, the same part of its probe."""
    term = argument.term
    if isinstance(term, Load) and context.scope.root is not ONCE:
        buffer = term.ref.buffer
        if buffer.kind == "param" and not buffer.fixed:
            return Value(Load(replace(term.ref, buffer=lowering.slots.accumulator(buffer))), argument.size)
    return Value(ZERO, 1)
