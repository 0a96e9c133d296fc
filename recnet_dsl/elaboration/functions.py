"""The table of built-in functions, and the rules of those that join, cut and mask vectors."""

import math
from functools import partial

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.array_functions import ARRAY_FUNCTIONS
from recnet_dsl.elaboration.calls import Builtin, Invocation
from recnet_dsl.elaboration.indexing import fixed_length
from recnet_dsl.elaboration.operators import elementwise, number
from recnet_dsl.elaboration.values import (
    Several,
    as_choice,
    as_real,
    constant_integer,
    constant_number,
    describe,
    shape_of,
)
from recnet_dsl.limits import limits
from recnet_dsl.network import expressions as e
from recnet_dsl.network.elementwise import ELEMENTWISE, Elementwise
from recnet_dsl.types import Real


def _elementwise(row: Elementwise, call: Invocation) -> e.Expr:
    values = call.values
    if row.default is not None and len(values) < len(row.parameters):
        values = [*values, values[0].holding(number(row.default, call.span))]
    return elementwise(call.name, values, call.span, call.live)


def _concat(call: Invocation) -> e.Expr:
    parts = [as_real(value) for value in call.values]
    sizes = [fixed_length(value, "concat") if shape_of(value.expr) else 1 for value in call.values]
    return e.Concat(tuple(parts), type=Real((sum(sizes),)), span=call.span)


def _split(call: Invocation) -> e.Expr:
    (vector, written), span = call.values, call.span
    size, count = fixed_length(vector, "split"), constant_integer(written, "the number of parts", 1)
    if size % count:
        message = f"{describe(vector.type)} does not split into {count} equal parts"
        raise Mistake("RN004", written.span, message, notes=[vector.note], help="slice it: `x[a:b]`")
    limits.check("operations", count, f"the split at {call.context.report.place(span)}")
    step = size // count
    parts = [
        e.Slice(vector.expr, i * step, (i + 1) * step, type=Real((step,)), span=span) for i in range(count)
    ]
    return Several(tuple(parts), type=vector.type, span=span) if count > 1 else parts[0]


def _onehot(call: Invocation) -> e.Expr:
    choice, type = as_choice(call.values[0], "a categorical for `onehot`")
    return e.OneHot(choice, type.size, type=Real((type.size,)), span=call.span)


def _dropout(call: Invocation) -> e.Expr:
    array, rate = as_real(call.values[0]), constant_number(call.values[1], "the rate of `dropout`")
    if not 0 <= rate < 1:
        message = f"the rate of `dropout` must be 0 or more and below 1, not {rate}"
        raise Mistake("RN004", call.values[1].span, message)
    return e.Dropout(array, float(rate), type=array.type, span=call.span)


FUNCTIONS = {
    **{
        name: Builtin(row.parameters, partial(_elementwise, row), optional=int(row.default is not None))
        for name, row in ELEMENTWISE.items()
    },
    **ARRAY_FUNCTIONS,
    "concat": Builtin(("a", "b"), _concat, optional=1, variadic=True),
    "split": Builtin(("x", "parts"), _split),
    "onehot": Builtin(("x",), _onehot),
    "dropout": Builtin(("x", "rate"), _dropout),
}
CONSTANTS = {"pi": math.pi}
