"""The built-in functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.indexing import fixed_length
from recnet_dsl.elaboration.operators import contract, elementwise
from recnet_dsl.elaboration.values import (
    SCALAR,
    Several,
    Value,
    as_choice,
    as_integer,
    as_real,
    constant_integer,
    constant_number,
    describe,
    is_whole,
    shape_of,
)
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.types import Real
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Builtin:
    """`check` takes the arguments, the call's place, and whether it is live. No `parameters`: any number."""

    parameters: tuple[str, ...]
    check: Callable[[list[Value], Span, bool], e.Expr]


def _fold(op: str, value: Value, span: Span) -> e.Expr:
    if is_whole(value.type):
        return as_integer(value)
    array = as_real(value)
    if not shape_of(array):
        return array
    return e.Call(op, (array,), type=SCALAR, span=span)


def _extreme(op: str, values: list[Value], span: Span, live: bool) -> e.Expr:
    if len(values) == 1:
        return _fold(op, values[0], span)
    best = values[0]
    for value in values[1:]:
        best = Value(elementwise(op, [best, value], span, live), best.span.through(value.span), best.context)
    return best.expr


def _softmax(values: list[Value], span: Span, _: bool) -> e.Expr:
    array = as_real(values[0])
    if not shape_of(array):
        raise values[0].misfit("a vector for `softmax`", "`sigmoid` makes a probability of a scalar")
    return e.Call("softmax", (array,), type=array.type, span=span)


def _concat(values: list[Value], span: Span, _: bool) -> e.Expr:
    parts = [as_real(value) for value in values]
    sizes = [fixed_length(value, "concat") if shape_of(value.expr) else 1 for value in values]
    return e.Concat(tuple(parts), type=Real((sum(sizes),)), span=span)


def _split(values: list[Value], span: Span, _: bool) -> e.Expr:
    vector = values[0]
    size, count = fixed_length(vector, "split"), constant_integer(values[1], "the number of parts", 1)
    if size % count:
        message = f"{describe(vector.type)} does not split into {count} equal parts"
        raise Mistake("RN004", values[1].span, message, notes=[vector.note], help="slice it: `x[a:b]`")
    limits.check("operations", count, f"the split at {vector.context.report.place(span)}")
    step = size // count
    parts = [
        e.Slice(vector.expr, i * step, (i + 1) * step, type=Real((step,)), span=span) for i in range(count)
    ]
    return Several(tuple(parts), type=vector.type, span=span) if count > 1 else parts[0]


def _onehot(values: list[Value], span: Span, _: bool) -> e.Expr:
    choice, type = as_choice(values[0], "a categorical for `onehot`")
    return e.OneHot(choice, type.size, type=Real((type.size,)), span=span)


def _dropout(values: list[Value], span: Span, _: bool) -> e.Expr:
    array, rate = as_real(values[0]), constant_number(values[1], "the rate of `dropout`")
    if not 0 <= rate < 1:
        raise Mistake(
            "RN004", values[1].span, f"the rate of `dropout` must be 0 or more and below 1, not {rate}"
        )
    return e.Dropout(array, float(rate), type=array.type, span=span)


_ELEMENTWISE = ("tanh", "sigmoid", "relu", "softplus", "exp", "log", "sqrt", "abs")

FUNCTIONS = {name: Builtin(("x",), partial(elementwise, name)) for name in _ELEMENTWISE} | {
    "min": Builtin((), partial(_extreme, "min")),
    "max": Builtin((), partial(_extreme, "max")),
    "sum": Builtin(("x",), lambda values, span, _: _fold("sum", values[0], span)),
    "softmax": Builtin(("x",), _softmax),
    "concat": Builtin((), _concat),
    "split": Builtin(("x", "parts"), _split),
    "onehot": Builtin(("x",), _onehot),
    "dropout": Builtin(("x", "rate"), _dropout),
    "sqdist": Builtin(("M", "v"), lambda values, span, _: contract(values[0], values[1], span, "sqdist")),
}
