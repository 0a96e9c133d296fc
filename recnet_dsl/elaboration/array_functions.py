"""The functions along an axis and on matrices. Each has its shape rule here, and a row at the end."""

import math
from collections import Counter
from functools import partial

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.axes import Axes, Axis, array_call, axes_of, merged
from recnet_dsl.elaboration.calls import Builtin, Invocation
from recnet_dsl.elaboration.operators import contract, elementwise
from recnet_dsl.elaboration.values import (
    INTEGER,
    Bag,
    Value,
    as_integer,
    as_real,
    constant_integer,
    convert,
    describe,
    describe_size,
    is_whole,
    shape_of,
    unnamed,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.network.arguments import part_of
from recnet_dsl.types import Categorical, Open, Real, Shape, Size


def _axes(value: Value) -> Axes:
    return axes_of(as_real(value), value.context)


def _result(call: Invocation, operands: list[Value], axes: Axes, axis: int | None = None) -> e.Expr:
    return array_call(call.name, [as_real(value) for value in operands], axes, call.span, call.context, axis)


def _vector(call: Invocation, value: Value, help: str | None = None) -> Axis:
    axes = _axes(value)
    if len(axes) != 1:
        raise value.misfit(f"a vector for `{call.name}`", help)
    return axes[0]


def _square(call: Invocation, value: Value, *, batched: bool) -> Axes:
    axes = _axes(value)
    if len(axes) < 2 or axes[-1].size != axes[-2].size or (len(axes) > 2 and not batched):
        has_nil = len(axes) > 1 and "nil" in (axes[-1].kind, axes[-2].kind)
        help = "a `?` axis has one more entry, for nil" if has_nil else None
        raise value.misfit(f"a square matrix for `{call.name}`", help)
    return axes


def _axis_number(array: Value, axis: Value) -> int:
    """The axis that `axis` names, counted from 0. A negative one counts from the end."""
    rank, number = len(shape_of(as_real(array))), constant_integer(axis, "an `axis`")
    if not -rank <= number < rank:
        message = f"{array.text} is {describe(array.type)}, and has no axis {number}"
        help = f"its axes are 0 to {rank - 1}, or -{rank} to -1 from the end" if rank > 1 else None
        raise Mistake("RN004", axis.span, message, "no such axis", help=help, notes=[array.note])
    return number % rank


def _size(value: Value, what: str, least: int = 1) -> Size:
    """A constant, or the number of values of the categorical variable that `value` names."""
    if isinstance(value.expr, Bag):
        value = value.holding(value.expr.read)
    if isinstance(value.type, Categorical) and isinstance(unnamed(value.expr), e.Read | e.Observed):
        return value.type.size
    return constant_integer(value, what, least)


def _reduce(call: Invocation) -> e.Expr:
    array, *named = call.values
    axis = _axis_number(array, named[0]) if named else None
    if is_whole(array.type) and call.name in ("sum", "min", "max"):
        return as_integer(array)
    rank = len(shape_of(as_real(array)))
    if rank == 0:
        return as_real(array)
    if axis is None or rank == 1:
        return _result(call, [array], ())
    axes = _axes(array)
    return _result(call, [array], axes[:axis] + axes[axis + 1 :], axis)


def _extreme(call: Invocation) -> e.Expr:
    best, *others = call.values
    for value in others:
        expr = elementwise(call.name, [best, value], call.span, call.live)
        best = Value(expr, best.span.through(value.span), call.context)
    return best.expr if others else _reduce(call)


def _along_last(help: str | None, call: Invocation) -> e.Expr:
    array, *named = call.values
    axes = _axes(array)
    if not axes:
        raise array.misfit(f"a vector for `{call.name}`", help)
    axis = _axis_number(array, named[0]) if named else len(axes) - 1
    if axis == len(axes) - 1:
        return _result(call, [array], axes)
    if axis < len(axes) - 2:
        message = f"`{call.name}` works along one of the last two axes, and {array.text} has {len(axes)}"
        raise Mistake("RN004", named[0].span, message, notes=[array.note])
    swapped = array.holding(_transposed(array.expr, call))
    return _transposed(_result(call, [swapped], _axes(swapped)), call)


def _arg_extreme(call: Invocation) -> e.Expr:
    _vector(call, call.values[0])
    return e.Call(call.name, (call.values[0].expr,), type=INTEGER, span=call.span)


def _transposed(matrix: e.Expr, call: Invocation) -> e.Expr:
    *leading, rows, columns = axes_of(matrix, call.context)
    return array_call("transpose", [matrix], (*leading, columns, rows), call.span, call.context)


def _transpose(call: Invocation) -> e.Expr:
    (matrix,) = call.values
    if len(_axes(matrix)) < 2:
        help = "a vector is neither a row nor a column: write `v @ A`, or `outer(u, v)`"
        raise matrix.misfit("a matrix for `transpose`", help)
    return _transposed(matrix.expr, call)


def _reshape(call: Invocation) -> e.Expr:
    array, *written = call.values
    old, sizes = _axes(array), [_size(value, "a size", -1) for value in written]
    for place, (value, size) in enumerate(zip(written, sizes, strict=True)):
        if size == 0 or (size == -1 and -1 in sizes[:place]):
            message = "a size cannot be 0" if size == 0 else "only one size can be -1"
            raise Mistake("RN004", value.span, message)
    shape = _completed(shape_of(array.expr), tuple(sizes))
    if shape is None:
        wanted = f"[{', '.join(map(describe_size, sizes))}]"
        message = f"cannot reshape {describe(array.type)} to {wanted}: the numbers of entries differ"
        raise Mistake("RN004", written[0].span.through(written[-1].span), message, notes=[array.note])
    if not old or shape == shape_of(array.expr):
        return convert(as_real(array), Real(shape))
    # The axes at either end that keep their size are still the same axes.
    axes = list(map(Axis, shape))
    for places in (range(min(len(old), len(axes))), range(-1, -1 - min(len(old), len(axes)), -1)):
        for place in places:
            if old[place].size != shape[place]:
                break
            axes[place] = merged(axes[place], old[place])
    return _result(call, [array], tuple(axes))


def _completed(old: Shape, new: Shape) -> Shape | None:
    """`new` with its -1 worked out, if it has as many entries as `old` whatever the data."""
    have, want = (math.prod(abs(size) for size in shape if isinstance(size, int)) for shape in (old, new))
    opens = Counter(size for size in old if isinstance(size, Open))
    opens.subtract(size for size in new if isinstance(size, Open))
    if have % want or -opens:
        return None
    spare: list[Size] = [*opens.elements(), *([have // want] if have != want else [])]
    if len(spare) > new.count(-1):
        return None
    return tuple((spare or [1])[0] if size == -1 else size for size in new)


def _eye(call: Invocation) -> e.Expr:
    return _result(call, [], (Axis(_size(call.values[0], "the size of `eye`")),) * 2)


def _diag(call: Invocation) -> e.Expr:
    axes = _axes(call.values[0])
    if len(axes) not in (1, 2) or axes[0].size != axes[-1].size:
        raise call.values[0].misfit("a vector or a square matrix for `diag`")
    return _result(call, call.values, axes * 2 if len(axes) == 1 else (merged(*axes),))


def _outer(call: Invocation) -> e.Expr:
    return _result(call, call.values, tuple(_vector(call, value) for value in call.values))


def _solve(call: Invocation) -> e.Expr:
    matrix, right = call.values
    (rows, columns), given = _square(call, matrix, batched=False), _axes(right)
    if len(given) not in (1, 2) or given[0].size != rows.size:
        size = describe_size(rows.size)
        message = (
            f"`solve` needs a vector of size {size} or a matrix of {size} rows, "
            f"but has {describe(matrix.type)} and {describe(right.type)}"
        )
        raise Mistake("RN004", right.span, message, describe(right.type), notes=[matrix.note])
    return _result(call, call.values, (columns, *given[1:]))


def _of_matrices(kept: int, call: Invocation) -> e.Expr:
    """A function of each square matrix on the last two axes, whose result has `kept` of those two."""
    axes = _square(call, call.values[0], batched=True)
    return _result(call, call.values, axes[:-2] + axes[len(axes) - kept :])


def _stationary(call: Invocation) -> e.Expr:
    matrix, result = call.values[0], _of_matrices(1, call)
    if (part := part_of(matrix.expr)) and call.context.parameters[part.name].kind == "generator":
        message = f"`stationary` takes a matrix whose rows sum to 1, but {matrix.text} is a `generator`"
        help = "`stationary(expm(...))` of a generator is its stationary distribution"
        raise Mistake("RN004", matrix.span, message, "its rows sum to 0", help=help)
    return result


def _gamma_rates(call: Invocation) -> e.Expr:
    alpha, slices = call.values
    if shape_of(shape := as_real(alpha)):
        raise alpha.misfit("a scalar as the `alpha` of `gamma_rates`")
    if call.live and isinstance(shape, e.Constant) and shape.value <= 0:
        message = f"the `alpha` of `gamma_rates` must be positive, not {shape.value:g}"
        raise Mistake("RN004", alpha.span, message)
    size = _size(slices, "the number of slices")
    if isinstance(size, Open):
        message = f"the number of slices cannot come from the data, as the size of `{size.alphabet}` does"
        raise Mistake("RN004", slices.span, message)
    return _result(call, [alpha], (Axis(size),))


def _sqdist(call: Invocation) -> e.Expr:
    return contract(call.values[0], call.values[1], call.span, "sqdist")


_REDUCTION = Builtin(("x", "axis"), _reduce, optional=1)
_EXTREME = Builtin(("a", "b"), _extreme, optional=1, variadic=True, with_axis=_REDUCTION)
_ALONG_LAST = Builtin(("x", "axis"), partial(_along_last, None), optional=1)

ARRAY_FUNCTIONS = {
    "sum": _REDUCTION,
    "mean": _REDUCTION,
    "logsumexp": _REDUCTION,
    "min": _EXTREME,
    "max": _EXTREME,
    "softmax": Builtin(
        ("x", "axis"), partial(_along_last, "`sigmoid` makes a probability of a scalar"), optional=1
    ),
    "log_softmax": _ALONG_LAST,
    "cumsum": _ALONG_LAST,
    "layer_norm": _ALONG_LAST,
    "argmin": Builtin(("x",), _arg_extreme),
    "argmax": Builtin(("x",), _arg_extreme),
    "sqdist": Builtin(("M", "v"), _sqdist),
    "transpose": Builtin(("A",), _transpose),
    "reshape": Builtin(("x", "size"), _reshape, variadic=True, takes_sizes=True),
    "eye": Builtin(("n",), _eye, takes_sizes=True),
    "diag": Builtin(("x",), _diag),
    "outer": Builtin(("u", "v"), _outer),
    "solve": Builtin(("A", "b"), _solve),
    "logdet": Builtin(("A",), partial(_of_matrices, 0)),
    "stationary": Builtin(("P",), _stationary),
    "expm": Builtin(("A",), partial(_of_matrices, 2)),
    "gamma_rates": Builtin(("alpha", "K"), _gamma_rates, takes_sizes=True),
}
