"""The axes of arrays: how each was declared, and how NumPy's broadcasting lines them up."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from recnet_dsl.diagnostics.report import Note
from recnet_dsl.elaboration.context import AxisKind, Context
from recnet_dsl.elaboration.values import Value, as_real, convert, describe, shape_of
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.span import Span
from recnet_dsl.types import Real, Shape, Size

_BYTES_PER_ENTRY = 8


class Axis(NamedTuple):
    """An axis of an array. A shape rule that moves these about keeps their kinds with no further work."""

    size: Size
    kind: AxisKind = "plain"


Axes = tuple[Axis, ...]


def axes_of(expr: e.Expr, context: Context) -> Axes:
    return tuple([Axis(size, axis_kind(expr, axis, context)) for axis, size in enumerate(shape_of(expr))])


def axis_kind(expr: e.Expr, axis: int, context: Context) -> AxisKind:
    """The declared kind of an axis of `expr`. Elementwise work keeps an axis, as in `exp(w)[k]`."""
    if axis >= len(shape_of(expr)):
        return "plain"
    if isinstance(expr, e.Param | e.Read | e.LinkRead | e.Observed):
        return context.axes[expr.name if isinstance(expr, e.Param) else expr.variable][axis]
    if (expr, axis) not in context.derived_axes:
        kinds = []
        if isinstance(expr, e.Index):
            kinds = [axis_kind(expr.array, axis + 1, context)]
        elif isinstance(expr, e.Contract):
            kinds = [axis_kind(expr.left, axis, context)]
        elif isinstance(expr, e.Named | e.Apply | e.Dropout | e.Reduce | e.If | e.LogDensity):
            kinds = [axis_kind(operand, axis, context) for operand in expr.operands()]
        context.derived_axes[expr, axis] = next((kind for kind in kinds if kind != "plain"), "plain")
    return context.derived_axes[expr, axis]


def merged(first: Axis, second: Axis) -> Axis:
    """The one axis that two of the same size make."""
    return second if first.kind == "plain" else first


def array_call(
    function: str, args: Sequence[e.Expr], axes: Axes, span: Span, context: Context, axis: int | None = None
) -> e.Call:
    """A call whose result has `axes`. One that makes more entries than memory holds is refused here."""
    call = e.Call(function, tuple(args), axis, type=Real(tuple([size for size, _ in axes])), span=span)
    if _entries(call) > max(map(_entries, args), default=1):
        what = f"the {describe(call.type)} that is computed at {context.report.place(span)}"
        limits.check("memory", _BYTES_PER_ENTRY * _entries(call), what)
    for place, (_, kind) in enumerate(axes):
        context.derived_axes[call, place] = kind
    return call


def _entries(expr: e.Expr) -> int:
    return math.prod(size for size in shape_of(expr) if isinstance(size, int))


def common_shape(*shapes: Shape) -> Shape | None:
    """The shape that NumPy broadcasts `shapes` to, or None if they do not fit."""
    sizes: list[Size] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        distinct = set(column) - {1}
        if len(distinct) > 1:
            return None
        sizes.append(distinct.pop() if distinct else 1)
    return tuple(reversed(sizes))


def broadcast(expr: e.Expr, shape: Shape, context: Context) -> e.Expr:
    """The Real `expr`, repeated to `shape`, which it must fit. A scalar stays one."""
    if shape_of(expr) in ((), shape):
        return expr
    added = len(shape) - len(shape_of(expr))
    own = (*map(Axis, shape[:added]), *axes_of(expr, context))
    axes = tuple(axis if axis.size == size else Axis(size) for axis, size in zip(own, shape, strict=True))
    return array_call("broadcast", [expr], axes, expr.span, context)


def filled(expr: e.Expr, shape: Shape, context: Context) -> e.Expr:
    """The Real `expr`, repeated to `shape` even if it is a scalar."""
    return convert(broadcast(expr, shape, context), Real(shape))


def as_shape(value: Value, shape: Shape, why: str, notes: tuple[Note, ...] = ()) -> e.Expr:
    """`value` as a scalar or a real of `shape`, broadcast if need be. `why` says what has the shape."""
    expr = as_real(value)
    if common_shape(shape_of(expr), shape) != shape:
        raise value.misfit(f"{describe(Real(shape))} {why}", notes=notes)
    return broadcast(expr, shape, value.context)
