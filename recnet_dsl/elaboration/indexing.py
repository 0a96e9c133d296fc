"""Indices, slices and vector literals."""

from recnet_dsl.diagnostics.report import Mistake, Note
from recnet_dsl.elaboration.axes import axis_kind
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.values import (
    Value,
    as_choice,
    as_integer,
    as_real,
    chosen_among,
    constant_integer,
    describe,
    describe_size,
    shape_of,
    unnamed,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Open, Real, Size


def index(array: Value, subscript: Value, span: Span, live: bool) -> e.Expr:
    """Check `array[subscript]`, which indexes the leading axis."""
    context, type = array.context, subscript.type
    if not isinstance(array.type, Real) or not array.type.shape:
        message = f"{array.text} is {describe(array.type)}, and has no axis for this index"
        if isinstance(array.expr, e.Index):
            message = "there are more indices than axes"
        raise Mistake("RN004", subscript.span, message, "no such axis", notes=_declaration(array))
    size, result = array.type.shape[0], Real(array.type.shape[1:])
    kind = axis_kind(array.expr, 0, context)

    if isinstance(type, Categorical):
        if kind == "nil" and size == with_nil(type.size):
            return e.Index(array.expr, subscript.expr, 0, "last", type=result, span=span)
        if size != type.size:
            raise _wrong_size(array, subscript, size, type)
        zeros = _reads_input(subscript.expr, context)
        return e.Index(array.expr, subscript.expr, 0, "zeros" if zeros else "error", type=result, span=span)

    if isinstance(size, Open) and chosen_among(subscript.expr) == size:
        choice, _ = as_choice(subscript, "an index")
        return e.Index(array.expr, choice, 0, "error", type=result, span=span)
    if isinstance(size, Open):
        raise subscript.misfit(
            f"a variable with the alphabet of `{size.alphabet}`", notes=_declaration(array)
        )
    position = as_integer(subscript, "an integer or a categorical as an index")
    if isinstance(unnamed(position), e.LinkPosition) and kind != "position":
        message = f"the link {subscript.text} indexes only `position` axes and `per link` inputs"
        help = "declare this axis as `position`"
        raise Mistake("RN004", subscript.span, message, "a link", help=help, notes=_declaration(array))
    if kind == "position" and chosen_among(position):
        message = f"{subscript.text} counts from 0, but a `position` axis counts from 1"
        raise Mistake("RN004", subscript.span, message, help="add 1 to it", notes=_declaration(array))
    origin = 1 if kind == "position" else 0
    if live and isinstance(position, e.Constant) and not 0 <= position.value - origin < size:
        last = size + origin - 1
        message = f"the index {position.value} is outside this axis, which runs from {origin} to {last}"
        raise Mistake("RN004", subscript.span, message, "out of range", notes=_declaration(array))
    return e.Index(array.expr, position, origin, "error", type=result, span=span)


def with_nil(size: Size) -> Size:
    """The size of a `?` axis."""
    return Open(size.alphabet, 1) if isinstance(size, Open) else size + 1


def _wrong_size(array: Value, subscript: Value, size: Size, type: Categorical) -> Mistake:
    if isinstance(size, Open):
        message = f"this axis takes only variables with the alphabet of `{size.alphabet}`"
    else:
        message = f"this axis has {size} entries"
    read = unnamed(subscript.expr)
    help = f"declare the axis as `{read.variable}`" if isinstance(read, e.Read | e.LinkRead) else None
    message += f", but {subscript.text} is {describe(type)}"
    return Mistake("RN004", subscript.span, message, describe(type), help=help, notes=_declaration(array))


def _declaration(array: Value) -> tuple[Note, ...]:
    expr = unnamed(array.expr)
    while isinstance(expr, e.Index):
        expr = unnamed(expr.array)
    if isinstance(expr, e.Param):
        return (
            ((array.context.symbols[expr.name].span, f"its shape is {describe(expr.type)[4:]}"),)
            if shape_of(expr)
            else ()
        )
    return ()


def _reads_input(subscript: e.Expr, context: Context) -> bool:
    """Whether the categorical `subscript` can be a value of the data, which is zeros where it is absent."""
    pending, seen = [subscript], set()
    while pending:
        if (expr := pending.pop()) in seen:
            continue
        seen.add(expr)
        if isinstance(expr, e.Read | e.LinkRead) and context.variables[expr.variable].role != "state":
            return True
        if isinstance(expr, e.Member):
            return True
        if isinstance(expr, e.Named):
            pending.append(expr.value)
        elif isinstance(expr, e.If):
            pending += [expr.then, expr.otherwise]
        elif isinstance(expr, e.Match):
            pending += expr.results
    return False


def fixed_length(value: Value, verb: str) -> int:
    """The size of a vector, which must be known when the model is compiled."""
    shape = shape_of(as_real(value))
    if len(shape) != 1:
        raise value.misfit(f"a vector to {verb}")
    if isinstance(shape[0], Open):
        message = (
            f"cannot {verb} {value.text}: its size, that of `{describe_size(shape[0])}`, comes from the data"
        )
        help = (
            "give it a matrix of its own: `A @ concat(x, y)` is `A1 @ x + A2 @ y`"
            if verb == "concat"
            else None
        )
        raise Mistake("RN004", value.span, message, describe(value.type), help=help)
    return shape[0]


def slice_of(vector: Value, first: Value | None, last: Value | None, place: Span, span: Span) -> e.Expr:
    """Check `vector[first:last]`, whose bounds are written at `place`."""
    size = fixed_length(vector, "slice")
    start = constant_integer(first, "the start of a slice", 0) if first else 0
    stop = constant_integer(last, "the end of a slice", 0) if last else size
    if not start < stop <= size:
        problem = (
            f"goes past the end of {describe(vector.type)}" if max(stop, start + 1) > size else "is empty"
        )
        raise Mistake("RN004", place, f"the slice {start}:{stop} {problem}", notes=[vector.note])
    return e.Slice(vector.expr, start, stop, type=Real((stop - start,)), span=span)


def stack(items: list[Value], span: Span) -> e.Expr:
    """Check `[a, b]`, which stacks items of one shape along a new leading axis."""
    parts = [as_real(item) for item in items]
    shape = shape_of(parts[0])
    for item, part in zip(items, parts, strict=True):
        if shape_of(part) != shape:
            help = "`concat` joins vectors of any sizes"
            raise item.misfit(f"{describe(Real(shape))} like the first entry", help, (items[0].note,))
    if any(isinstance(size, Open) for size in shape):
        message = f"cannot list {items[0].text}: its size comes from the data"
        raise Mistake("RN004", items[0].span, message, describe(items[0].type))
    return e.Concat(tuple(parts), type=Real((len(parts), *shape)), span=span)
