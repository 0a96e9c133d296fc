"""A checked expression at the place where it is used, and the conversions between types."""

from dataclasses import dataclass

from recnet_dsl.diagnostics.report import Mistake, Note, Reported, listed
from recnet_dsl.elaboration.context import Context
from recnet_dsl.network.expressions import Constant, Convert, Expr, LinkRead, Named, Read, calls
from recnet_dsl.span import Span
from recnet_dsl.types import Boolean, Categorical, Integer, Open, Random, Real, Shape, Size, Type

SCALAR, INTEGER, BOOLEAN = Real(), Integer(), Boolean()


@dataclass(frozen=True, eq=False)
class Invalid(Expr):
    """A stand-in for an expression with a mistake. It keeps its `parts`, so their edges can be checked."""

    parts: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Several(Expr):
    """The result of `split`, until a `let` names each of its parts."""

    parts: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Bag(Expr):
    """The read of an input that is `many`, until a reduction takes its members. It has a member's type."""

    read: Read | LinkRead


@dataclass(frozen=True, slots=True)
class Value:
    """An expression and the `span` of its use. A `let` or a `fn` argument is written somewhere else."""

    expr: Expr
    span: Span
    context: Context

    @property
    def type(self) -> Type:
        if isinstance(self.expr, Invalid):
            raise Reported
        if isinstance(self.expr, Several):
            message = "`split` gives several values, and only a `let` can take them"
            raise Mistake("RN004", self.span, message, help="name each part, as in `let a, b = split(x, 2)`")
        if isinstance(self.expr, Bag):
            name = self.context.report.text_at(self.span) or self.expr.read.variable
            help = (
                f"add up their rows with `E[{name}]`, count them with `len({name})`, "
                f"or reduce over them: `sum(w in {name}: ...)`"
            )
            message = f"{self.text} is a bag of values, not one value"
            notes = [(self.context.symbols[self.expr.read.variable].span, "declared `many`")]
            raise Mistake("RN004", self.span, message, "a bag", help=help, notes=notes)
        return self.expr.type

    @property
    def text(self) -> str:
        return self.context.report.quote(self.span, "this expression")

    @property
    def note(self) -> Note:
        return self.span, describe(self.type)

    def holding(self, expr: Expr) -> "Value":
        return Value(expr, self.span, self.context)

    def misfit(self, wanted: str, help: str | None = None, notes: tuple[Note, ...] = ()) -> Mistake:
        """The mistake of standing where `wanted` must."""
        found = describe(self.type)
        if isinstance(self.type, Random):
            help = "a distribution stands only after `~`, or first in `log_density`"
        return Mistake(
            "RN004",
            self.span,
            f"expected {wanted}, but {self.text} is {found}",
            found,
            help=help,
            notes=notes,
        )


def describe_size(size: Size) -> str:
    return size.alphabet + "?" * size.extra if isinstance(size, Open) else str(size)


def describe(type: Type) -> str:
    """A type, as a declaration would spell it."""
    if isinstance(type, Real):
        return f"real[{', '.join(map(describe_size, type.shape))}]" if type.shape else "a real scalar"
    if isinstance(type, Categorical):
        if isinstance(type.size, Open):
            return f"categorical(*) over the values of `{type.size.alphabet}`"
        if type.labels is None:
            return f"categorical({type.size})"
        shown = type.labels if type.size <= 6 else (*type.labels[:5], "...")
        return f"categorical{{{', '.join(shown)}}}"
    return {Integer: "an integer", Boolean: "a condition", Random: "a distribution"}[type.__class__]


def unnamed(expr: Expr) -> Expr:
    """The expression under any names that `let` gave to `expr`."""
    while isinstance(expr, Named):
        expr = expr.value
    return expr


def shape_of(expr: Expr) -> Shape:
    return expr.type.shape if isinstance(expr.type, Real) else ()


def is_numbered(type: Type) -> bool:
    """Whether this is a `categorical(K)`, whose values are integers."""
    return isinstance(type, Categorical) and type.labels is None and isinstance(type.size, int)


def is_whole(type: Type) -> bool:
    """Whether a value of this type reads as an integer."""
    return isinstance(type, Integer | Boolean) or is_numbered(type)


def convert(expr: Expr, type: Real | Integer | Boolean | Categorical) -> Expr:
    """Convert `expr` to `type`, which must be at most one conversion away."""
    if expr.type == type:
        return expr
    if isinstance(expr, Constant) and not (isinstance(type, Real) and type.shape):
        number = (
            float(expr.value) if type == SCALAR else int(expr.value != 0) if type == BOOLEAN else expr.value
        )
        return Constant(number, type=type, span=expr.span)
    return Convert(expr, type=type, span=expr.span)


def as_integer(value: Value, wanted: str = "an integer") -> Expr:
    if is_whole(value.type):
        return convert(value.expr, INTEGER)
    expr = value.expr
    if isinstance(expr, Constant) and expr.type == SCALAR and expr.value % 1 == 0 and abs(expr.value) < 2**63:
        return Constant(int(expr.value), type=INTEGER, span=expr.span)
    raise value.misfit(wanted)


def as_real(value: Value) -> Expr:
    if isinstance(value.type, Real):
        return value.expr
    if is_whole(value.type):
        return convert(convert(value.expr, INTEGER), SCALAR)
    raise value.misfit("a number", "its values are no numbers: use it as an index, in `onehot`, or with `==`")


def as_condition(value: Value) -> Expr:
    type = value.type
    if isinstance(type, Boolean):
        return value.expr
    if is_whole(type) or (isinstance(type, Categorical) and type.size == 2):
        return convert(convert(value.expr, INTEGER), BOOLEAN)
    if isinstance(type, Categorical):
        raise value.misfit("a condition", "compare it with one of its values, or with `nil`")
    raise value.misfit("a condition", "compare it with a number" if type == SCALAR else None)


def chosen_among(expr: Expr) -> Size | None:
    """The size of the vector, if `expr` is its `argmin` or `argmax`."""
    expr = unnamed(expr)
    return shape_of(expr.operands()[0])[0] if calls(expr, "argmin", "argmax") else None


def as_choice(value: Value, wanted: str) -> tuple[Expr, Categorical]:
    """A categorical and its type. A condition is one of two values, and an `argmax` one of its vector's."""
    if size := chosen_among(value.expr):
        return convert(value.expr, Categorical(size)), Categorical(size)
    if isinstance(value.type, Boolean):
        return convert(convert(value.expr, INTEGER), Categorical(2)), Categorical(2)
    if not isinstance(value.type, Categorical):
        raise value.misfit(wanted)
    return value.expr, value.type


def as_code(value: Value, type: Categorical) -> Expr:
    """An integer as a value of `type`. A constant must be one."""
    expr = as_integer(value, f"a value of {describe(type)}")
    if isinstance(type.size, Open):
        message = f"the values of `{type.size.alphabet}` come from the data, so no integer stands for one"
        raise Mistake("RN004", value.span, message, help='name the value in quotes, as in `"3"`')
    if isinstance(expr, Constant) and not 0 <= expr.value < type.size:
        message = f"{expr.value} is no value of {describe(type)}, whose values are 0 to {type.size - 1}"
        raise Mistake("RN004", value.span, message, "out of range")
    return convert(expr, type)


def labels_help(type: Categorical) -> str | None:
    return f"its values are {listed(type.labels, 'and')}" if type.labels else None


def constant_number(value: Value, what: str) -> float:
    expr = value.expr
    if isinstance(value.type, Categorical | Random) or shape_of(expr):
        raise value.misfit(f"a number for {what}")
    if not isinstance(expr, Constant):
        message = f"{what} must be a finite constant, and {value.text} is none"
        raise Mistake("RN004", value.span, message, "not constant")
    return expr.value


def constant_integer(value: Value, what: str, least: int | None = None) -> int:
    number = constant_number(value, what)
    if number % 1 or (least is not None and number < least):
        bound = "" if least is None else f", {least} or more"
        help = "`//` divides to a whole number" if number % 1 and "/" in value.text else None
        raise Mistake("RN004", value.span, f"{what} must be a whole number{bound}, not {number}", help=help)
    return int(number)
