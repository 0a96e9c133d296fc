"""Operations on real arrays that mix their entries."""

from collections.abc import Callable, Sequence

from recnet.compiler.ir.indices import calc, part_of, product, row_of
from recnet.compiler.ir.reals import ZERO, load
from recnet.compiler.ir.terms import ONCE, IndexExpr, Load, MemRef
from recnet.compiler.tensors.context import Context, Value


def view(context: Context, array: Value, offset: IndexExpr, size: IndexExpr, *guards: IndexExpr) -> Value:
    """Part of an array, which is zeros where a guard is nil."""
    if array.term == ZERO:
        return Value(ZERO, size)
    return Value(load(part_of(context.store(array), offset, size, *guards)), size)


def concatenate(context: Context, parts: Sequence[Value], size: IndexExpr) -> Value:
    if all(part.term == ZERO for part in parts):
        return Value(ZERO, size)
    domain = context.domain(*(part.term for part in parts))
    parts = [part if context.domain(part.term) == domain else context.stored(part) for part in parts]
    result = context.new(domain, "concat", size)
    offset: IndexExpr = 0
    for part in parts:
        context.assign(domain, part_of(result, offset, part.size), part)
        offset = calc("add", offset, part.size)
    return Value(Load(result), size)


def tabulate(context: Context, inner: Context, value: Value, into: MemRef | None = None) -> Value:
    """Lay a value end to end, for each iteration of the axes that `inner` has and `context` lacks."""
    axes = inner.axes[len(context.axes) :]
    if not axes and not into:
        return value
    if into is None:
        scope = inner.domain(value.term).scope
        size = product(*(axis.count for axis in axes), value.size)
        into = context.new(context.domain_in(scope, value.term), "table", size)
    else:
        scope = context.scope
    entry = part_of(into, calc("mul", row_of(ONCE, axes), value.size), value.size)
    inner.assign(inner.domain_in(scope, entry, value.term), entry, value)
    return loaded(into)


def log_sum_exp(context: Context, logits: Value, less: Value | float = 0) -> Value:
    """`log(sum(exp(logits))) - less`. Some logit must be finite."""
    shifted, maximum = below_maximum(context, logits)
    logarithm = log_total(context, shifted)
    return context.apply("add", context.apply("sub", maximum, less), logarithm)


def log_total(context: Context, shifted: Value) -> Value:
    """The logarithm of the sum of the exponentials of logits whose maximum is 0."""
    apply = context.apply
    weights = context.stored(apply("exp", shifted))
    total = context.fold("sum", weights)
    # Beside the greatest weight, 1, the others may be rounded away, and the logarithm is then just their sum.
    others = context.fold("sum", apply("stop_gradient", apply("where", shifted, weights, 0)))
    lost = apply("where", apply("lt", total, 2), apply("sub", others, apply("sub", total, 1)), 0)
    return apply("add", apply("log", total), apply("stop_gradient", lost))


def below_maximum(context: Context, logits: Value) -> tuple[Value, Value]:
    """`logits` less their maximum, so that their exponentials cannot overflow; and that maximum."""
    logits = context.stored(logits)
    maximum = context.fold("detached_max", logits)
    return context.apply("sub", logits, maximum), maximum


def rescaled(
    context: Context, chances: Value, logs: Value, keep: Callable[[Value], Value] = lambda maximum: maximum
) -> tuple[Value, Value]:
    """`chances * exp(logs - maximum)`, and the maximum of `logs`, which `keep` may store.

    An entry that is impossible anyway must not set the maximum, or all the others could underflow.
    """
    apply, chances, logs = context.apply, context.stored(chances), context.stored(logs)
    # A finite lower bound keeps -inf from being subtracted from itself.
    lowest = -1e30
    maximum = keep(context.fold("detached_max", apply("where", chances, apply("max", logs, lowest), lowest)))
    weights = context.stored(apply("capped_exp", apply("sub", logs, maximum)))
    return apply("mul", apply("chance", chances), weights), maximum


def softmax(context: Context, logits: Value) -> Value:
    weights = context.stored(context.apply("exp", below_maximum(context, logits)[0]))
    return context.apply("div", weights, context.fold("sum", weights))


def loaded(ref: MemRef) -> Value:
    return Value(load(ref), ref.size)
