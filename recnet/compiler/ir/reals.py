"""Constructors of elementwise terms, which fold constants and apply algebraic identities."""

import math
import operator
from collections.abc import Callable

from recnet.compiler.ir.terms import FromIndex, IndexExpr, Load, MemRef, Number, Op, Term

ZERO, ONE = Number(0.0), Number(1.0)

_FOLDED: dict[str, Callable[..., float]] = {
    "neg": operator.neg,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "scale": operator.mul,
    "div": operator.truediv,
    "log": math.log,
    "chance": operator.pos,
    "stop_gradient": operator.pos,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": operator.eq,
    "ne": operator.ne,
}


def op(name: str, *operands: Term | float) -> Term:
    """The primitive `name`, as simple as its operands allow."""
    args = tuple(Number(float(arg)) if isinstance(arg, int | float) else arg for arg in operands)
    if name in _FOLDED and all(isinstance(arg, Number) for arg in args):
        try:
            return Number(float(_FOLDED[name](*(arg.value for arg in args if isinstance(arg, Number)))))
        except (ArithmeticError, ValueError):
            pass  # The generated code gives the infinity or the NaN.
    match name, args:
        case ("add", (Number(0), x)) | ("add" | "sub", (x, Number(0))) | ("neg", (Op("neg", (x,)),)):
            return x
        case ("mul" | "scale", (Number(1), x)) | ("mul" | "scale" | "div" | "pow", (x, Number(1))):
            return x
        case ("mul" | "scale", (Number(0), _) | (_, Number(0))):
            return ZERO
        case ("sub", (Number(0), x)) | ("mul" | "scale", (Number(-1), x) | (x, Number(-1))):
            return op("neg", x)
        case ("add", (x, Op("neg", (y,))) | (Op("neg", (y,)), x)):
            return op("sub", x, y)
        case ("where", (Number(condition), yes, no)):
            return yes if condition else no
        case ("pow", (x, Number(0.5))):
            return op("sqrt", x)
        case ("pow", (x, Number(power))) if power.is_integer() and abs(power) <= 8:
            return _integer_power(x, int(power))
    return Op(name, args)


def _integer_power(x: Term, power: int) -> Term:
    if power < 0:
        return op("div", 1, _integer_power(x, -power))
    if power < 2:
        return x if power else ONE
    square = op("square", _integer_power(x, power // 2))
    return op("mul", square, x) if power % 2 else square


def load(ref: MemRef) -> Term:
    """The entries of a memory reference, which are zeros if a guard is known to be nil."""
    return ZERO if any(isinstance(guard, int) and guard < 0 for guard in ref.guards) else Load(ref)


def from_index(value: IndexExpr) -> Term:
    return Number(float(value)) if isinstance(value, int) else FromIndex(value)
