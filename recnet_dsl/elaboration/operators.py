"""The types that operators take and give."""

from recnet_dsl.diagnostics.report import Mistake, Note
from recnet_dsl.elaboration.axes import (
    Axis,
    array_call,
    as_shape,
    axes_of,
    broadcast,
    common_shape,
    filled,
    merged,
)
from recnet_dsl.elaboration.nil import nil_sources
from recnet_dsl.elaboration.values import (
    BOOLEAN,
    INTEGER,
    SCALAR,
    Bag,
    Value,
    as_code,
    as_condition,
    as_integer,
    as_real,
    chosen_among,
    convert,
    describe,
    describe_size,
    is_numbered,
    is_whole,
    labels_help,
    shape_of,
    unnamed,
)
from recnet_dsl.network.expressions import (
    Apply,
    Constant,
    Contract,
    Expr,
    If,
    IsNil,
    LinkRead,
    Read,
)
from recnet_dsl.network.folding import LARGEST_INTEGER, fold
from recnet_dsl.span import Span
from recnet_dsl.types import Boolean, Categorical, Integer, Random, Real, Shape, Type, VariableType

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_KEEP_INTEGERS = {"neg", "abs", "add", "sub", "mul", "floordiv", "mod", "min", "max"}


def apply(op: str, args: list[Expr], type: Type, span: Span, live: bool = True) -> Expr:
    """Apply `op` to operands of the right types, and fold it if they are constants.

    A constant without a value is a mistake only where it is `live`, not in a branch that is ruled out.
    """
    numbers = [arg.value for arg in args if isinstance(arg, Constant)]
    divisor = args[-1]
    if live and op in ("div", "floordiv", "mod") and isinstance(divisor, Constant) and divisor.value == 0:
        raise Mistake("RN004", span, "division by zero")
    # The logarithm of 0 has a use, as a logit that rules a value out.
    if len(numbers) == len(args) and (op, numbers) != ("log", [0]):
        try:
            result = fold(op, numbers)
        except (ArithmeticError, ValueError) as error:
            if live:
                problem = (
                    "is too large for a number" if isinstance(error, OverflowError) else "has no real value"
                )
                raise Mistake("RN004", span, f"this constant {problem}") from None
        else:
            return number(result, span) if type == INTEGER else Constant(result, type=type, span=span)
    return Apply(op, tuple(args), type=type, span=span)


def number(value: float, span: Span) -> Constant:
    """A constant. A whole number that no machine word holds is a real."""
    if isinstance(value, int) and abs(value) <= LARGEST_INTEGER:
        return Constant(value, type=INTEGER, span=span)
    return Constant(float(value), type=SCALAR, span=span)


def elementwise(op: str, values: list[Value], span: Span, live: bool, written: str = "") -> Expr:
    whole = all(is_whole(value.type) for value in values)
    if whole and op in _KEEP_INTEGERS:
        return apply(op, [as_integer(value) for value in values], INTEGER, span, live)
    args = [as_real(value) for value in values]
    first, last = shape_of(args[0]), shape_of(args[-1])
    shape = first if first == last else common_shape(first, last)
    if shape is None:
        raise Mistake(
            "RN004",
            span,
            f"`{written or op}` cannot broadcast {describe(Real(first))} and {describe(Real(last))} "
            "to one shape",
            notes=[value.note for value in values],
            help=_broadcast_help(op, first, last),
        )
    result = apply(op, [broadcast(arg, shape, values[0].context) for arg in args], Real(shape), span, live)
    if op == "pow" and whole and isinstance(result, Constant):
        base, exponent = (int(arg.value) for arg in args if isinstance(arg, Constant))
        if exponent >= 0 and abs(result.value) < 2**53:
            return number(base**exponent, span)
    return result


def _broadcast_help(op: str, first: Shape, last: Shape) -> str | None:
    short, long = sorted((first, last), key=len)
    if op == "mul" and len(first) == len(last) == 2 and first[1] == last[0]:
        return "the product of two matrices is written `@`"
    if long[: len(short)] == short:
        sizes = ", ".join([*map(describe_size, short), *"1" * (len(long) - len(short))])
        return f"axes are matched from the last; to match the first, write `reshape(x, {sizes})`"
    return None


def product(left: Value, right: Value, span: Span) -> Expr:
    """Check `left @ right`, which follows NumPy's rules."""
    first, second, context = as_real(left), as_real(right), left.context
    if not shape_of(first) or len(shape_of(second)) < 2:
        return contract(left, right, span, "@")
    shapes = [shape_of(first), shape_of(second)]
    leading = common_shape(shapes[0][:-2], shapes[1][:-2])
    if leading is None or shapes[0][-1] != shapes[1][-2]:
        if shapes[0][-1] == shapes[1][-2]:
            problem, help = "needs leading axes that broadcast", None
        else:
            problem = f"needs a matrix of {describe_size(shapes[0][-1])} rows on its right"
            help = "`transpose` swaps the last two axes" if shapes[0][-1] == shapes[1][-1] else None
        message = f"`@` {problem}, but has {describe(first.type)} and {describe(second.type)}"
        raise Mistake("RN004", span, message, notes=[left.note, right.note], help=help)
    if len(shapes[0]) > 2 and len(shapes[1]) > 2:
        first, second = (broadcast(arg, leading + shape_of(arg)[-2:], context) for arg in (first, second))
    rows, columns = axes_of(first, context), axes_of(second, context)
    batch: tuple[Axis, ...] = tuple(map(merged, rows[:-2], columns[:-2])) or rows[:-2] or columns[:-2]
    axes = (*batch, *rows[-2:-1], columns[-1])
    return array_call("matmul", [first, second], axes, left.span.through(right.span), context)


def contract(left: Value, right: Value, span: Span, written: str) -> Expr:
    """Check `left @ right` for a vector `right`, or `sqdist(left, right)`."""
    rows, vector = as_real(left), as_real(right)
    shape, length = shape_of(rows), shape_of(vector)
    if not shape or shape[-1:] != length:
        if not shape or not length:
            problem, help = "takes no scalar", "multiply by a scalar with `*`" if written == "@" else None
        else:
            problem = f"needs a vector of size {describe_size(shape[-1])} on its right"
            help = "the vector meets the last axis; swap the axes" if shape[:1] == length else None
        message = f"`{written}` {problem}, but has {describe(rows.type)} and {describe(vector.type)}"
        raise Mistake("RN004", span, message, notes=[left.note, right.note], help=help)
    span = left.span.through(right.span)
    if written == "@":
        return Contract(rows, vector, type=Real(shape[:-1]), span=span)
    return array_call(written, [rows, vector], axes_of(rows, left.context)[:-1], span, left.context)


def compare(op: str, left: Value, right: Value, span: Span) -> Expr:
    values = [left, right]
    if op in ("eq", "ne") and (codes := _as_codes(left, right, span)):
        return apply(op, codes, BOOLEAN, span)
    if all(is_whole(value.type) for value in values):
        return apply(op, [as_integer(value) for value in values], BOOLEAN, span)
    for value in values:
        if shape_of(as_real(value)):
            raise value.misfit("a scalar to compare", "compare one entry, or its `sum`, `min` or `max`")
    return apply(op, [as_real(value) for value in values], BOOLEAN, span)


def _as_codes(left: Value, right: Value, span: Span) -> list[Expr] | None:
    """The operands of `==`, where they are compared as categoricals and not as numbers."""
    first, second = left.type, right.type
    if not isinstance(first, Categorical):
        swapped = _as_codes(right, left, span) if isinstance(second, Categorical) else None
        return swapped and swapped[::-1]
    if isinstance(second, Categorical):
        if _alike(first, second):
            return [left.expr, right.expr]
        if is_numbered(first) and is_numbered(second):
            return None
        message = f"cannot compare {describe(first)} with {describe(second)}"
        raise Mistake("RN004", span, message, notes=[left.note, right.note])
    if isinstance(right.expr, Constant) and second == INTEGER:
        return [left.expr, as_code(right, first)]
    if second == BOOLEAN and first.size == 2:
        return [left.expr, as_code(right, first)]
    return None


def _alike(first: Categorical, second: Categorical) -> bool:
    """Whether equal codes of the two types mean the same."""
    return first == second or (first.size == second.size and None in (first.labels, second.labels))


def is_nil(value: Value, span: Span) -> Expr:
    if isinstance(value.expr, Bag):
        return IsNil(value.expr.read, type=BOOLEAN, span=span)
    if isinstance(value.type, Categorical):
        return IsNil(value.expr, type=BOOLEAN, span=span)
    if isinstance(read := unnamed(value.expr), Read | LinkRead):
        return IsNil(read, type=BOOLEAN, span=span)
    raise value.misfit("a variable to compare with `nil`")


def choose(condition: Value, then: Value, otherwise: Value, span: Span) -> Expr:
    """Check an `if`, and bring both of its branches to one type."""
    test = as_condition(condition)
    first, second = _unify(then, otherwise)
    if isinstance(test, Constant) and isinstance(first, Constant) and isinstance(second, Constant):
        return first if test.value else second
    return If(test, first, second, type=first.type, span=span)


def _unify(then: Value, otherwise: Value) -> list[Expr]:
    values = [then, otherwise]
    types = [value.type for value in values]
    if types[0] == types[1]:
        return [then.expr, otherwise.expr]
    for type, other in ((types[0], otherwise.expr), (types[1], then.expr)):
        # Beside a categorical, one of its values stays one, so that the result is still an index of its size.
        if isinstance(type, Categorical) and _is_value_of(other, type):
            return [convert(value.expr, type) for value in values]
    if all(map(is_whole, types)):
        return [as_integer(value) for value in values]
    if all(isinstance(type, Real) or is_whole(type) for type in types):
        reals = [as_real(value) for value in values]
        if (shape := common_shape(*map(shape_of, reals))) is not None:
            return [filled(expr, shape, then.context) for expr in reals]
    message = f"the branches of this `if` differ: {describe(types[0])} and {describe(types[1])}"
    raise Mistake("RN004", otherwise.span, message, describe(types[1]), notes=[then.note])


def _is_value_of(expr: Expr, type: Categorical) -> bool:
    if type.labels or not isinstance(type.size, int):
        return False
    return isinstance(expr, Constant) and expr.type == INTEGER and 0 <= expr.value < type.size


def define(value: Value, type: VariableType, name: str = "", notes: tuple[Note, ...] = ()) -> Expr:
    """Convert `value` to `type`, which is that of the variable that it defines."""
    why = f"for `{name}`" if name else "here"
    if isinstance(value.type, Random):
        message = f"{value.text} is a distribution, but `=` takes a value"
        raise Mistake("RN004", value.span, message, help=f"write `{name or 'x'} ~ ...`")
    if isinstance(type, Real):
        return convert(as_shape(value, type.shape, why, notes), type)
    if isinstance(type, Integer):
        return as_integer(value, f"an integer {why}")
    own = value.type
    if chosen_among(value.expr) == type.size:
        return convert(value.expr, type)
    if own == type and not (is_numbered(type) and nil_sources(value.expr, value.context)):
        return value.expr
    if isinstance(own, Categorical) and _alike(own, type):
        return convert(convert(value.expr, INTEGER), type)
    if (is_numbered(type) and (is_whole(own) or isinstance(value.expr, Constant))) or (
        isinstance(own, Boolean) and type.size == 2
    ):
        return as_code(value, type)
    raise value.misfit(f"{describe(type)} {why}", labels_help(type), notes)
