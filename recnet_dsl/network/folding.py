"""Arithmetic on constants."""

import math
import operator
from collections.abc import Callable, Sequence

from recnet_dsl.limits import limits
from recnet_dsl.network.expressions import Apply, Concat, Constant, Convert, Expr, Named, Slice, walk
from recnet_dsl.network.types import Real

LARGEST_INTEGER = 2**63 - 1


def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


_OPERATIONS: dict[str, Callable[..., float]] = {
    "neg": operator.neg,
    "abs": abs,
    "tanh": math.tanh,
    "sigmoid": lambda x: math.exp(min(x, 0.0)) / (1 + math.exp(-abs(x))),
    "relu": lambda x: max(x, 0.0),
    "softplus": _softplus,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": math.pow,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
    "not": lambda x: int(not x),
    "and": lambda x, y: int(x and y),
    "or": lambda x, y: int(x or y),
    "lt": lambda x, y: int(x < y),
    "le": lambda x, y: int(x <= y),
    "gt": lambda x, y: int(x > y),
    "ge": lambda x, y: int(x >= y),
    "eq": lambda x, y: int(x == y),
    "ne": lambda x, y: int(x != y),
}


def fold(op: str, numbers: Sequence[float]) -> float:
    """`op` on numbers. Raises `OverflowError`, `ZeroDivisionError` or `ValueError` where it has no value."""
    result = _OPERATIONS[op](*numbers)
    if not math.isfinite(result):
        raise OverflowError
    return result


def entries(expr: Expr) -> tuple[float, ...] | None:
    """The entries, in row-major order, of an array that is written out in constants; else None."""
    found: dict[Expr, tuple[float, ...]] = {}
    made = 0
    for part in walk(expr):
        if isinstance(part, Concat | Slice | Apply) and isinstance(part.type, Real):
            made += math.prod(size for size in part.type.shape if isinstance(size, int))
            # More entries than any text could list come from a `fn` or a `let` that doubles them.
            if made > 4 * limits.model_bytes:
                limits.check("operations", made, "a constant array, with each `fn` and `let` expanded")
        if isinstance(part, Constant):
            found[part] = (float(part.value),)
        elif isinstance(part, Named) or (isinstance(part, Convert) and part.type == Real()):
            found[part] = found[part.value]
        elif isinstance(part, Concat):
            found[part] = tuple(number for piece in part.parts for number in found[piece])
        elif isinstance(part, Slice):
            found[part] = found[part.vector][part.start : part.stop]
        elif isinstance(part, Apply):
            size = max(len(found[arg]) for arg in part.args)
            columns = [found[arg] * (size // len(found[arg])) for arg in part.args]
            try:
                found[part] = tuple(fold(part.op, numbers) for numbers in zip(*columns, strict=True))
            except (ArithmeticError, ValueError):
                return None
        else:
            return None
    return found[expr]
