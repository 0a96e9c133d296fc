"""Arithmetic on constants."""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product

from recnet_dsl.limits import limits
from recnet_dsl.network.elementwise import ELEMENTWISE
from recnet_dsl.network.expressions import Apply, Call, Concat, Constant, Convert, Expr, Named, Slice, walk
from recnet_dsl.types import Real

LARGEST_INTEGER = 2**63 - 1


_OPERATIONS: dict[str, Callable[..., float]] = {
    **{name: row.evaluate for name, row in ELEMENTWISE.items()},
    "neg": operator.neg,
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
    """Apply `op` to numbers. Raise an `ArithmeticError` or a `ValueError` if it has no finite value."""
    result = _OPERATIONS[op](*numbers)
    if not math.isfinite(result):
        raise OverflowError
    return result


Entries = tuple[float, ...]
_LAYOUTS = ("eye", "diag", "reshape", "transpose", "broadcast")
"""The functions that only lay numbers out, and so may stand in a constant array."""


def entries(expr: Expr) -> Entries | None:
    """The entries, in row-major order, of an array that is written out in constants; else None."""
    parts = list(walk(expr))
    if not all(map(_is_foldable, parts)):
        return None
    made = sum(math.prod(_shape(part)) for part in parts if isinstance(part, Concat | Slice | Apply | Call))
    # More entries than any text could list come from a `fn` or a `let` that doubles them, or a huge `eye`.
    if made > 4 * limits.model_bytes:
        limits.check("operations", made, "a constant array, with each `fn` and `let` expanded")
    found: dict[Expr, Entries] = {}
    try:
        for part in parts:
            found[part] = _entries(part, [found[operand] for operand in part.operands()])
    except (ArithmeticError, ValueError):
        return None
    return found[expr]


def _is_foldable(expr: Expr) -> bool:
    if isinstance(expr.type, Real) and not all(isinstance(size, int) for size in expr.type.shape):
        return False
    if isinstance(expr, Call):
        return expr.function in _LAYOUTS
    if isinstance(expr, Convert):
        return expr.type == Real()
    return isinstance(expr, Constant | Named | Concat | Slice | Apply)


def _shape(expr: Expr) -> list[int]:
    return [size for size in expr.type.shape if isinstance(size, int)] if isinstance(expr.type, Real) else []


def _entries(expr: Expr, operands: list[Entries]) -> Entries:
    if isinstance(expr, Constant):
        return (float(expr.value),)
    if isinstance(expr, Concat):
        return tuple(number for piece in operands for number in piece)
    if isinstance(expr, Slice):
        return operands[0][expr.start : expr.stop]
    if isinstance(expr, Apply):
        size = max(map(len, operands))
        columns = [operand * (size // len(operand)) for operand in operands]
        return tuple(fold(expr.op, numbers) for numbers in zip(*columns, strict=True))
    if isinstance(expr, Call) and expr.function != "reshape":
        return _laid_out(expr, operands[0] if operands else None)
    return operands[0]


def _laid_out(call: Call, numbers: Entries | None) -> Entries:
    shape = _shape(call)
    if numbers is None or (call.function == "diag" and len(shape) == 2):
        matrix = [0.0] * math.prod(shape)
        matrix[:: shape[0] + 1] = numbers or [1.0] * shape[0]
        return tuple(matrix)
    own = _shape(call.args[0])
    strides = [math.prod(own[axis + 1 :]) * (size > 1) for axis, size in enumerate(own)]
    if call.function == "diag":
        strides = [sum(strides)]
    elif call.function == "transpose":
        strides[-2:] = strides[-1], strides[-2]
    else:
        strides = [0] * (len(shape) - len(own)) + strides
    offsets = [[i * stride for i in range(size)] for size, stride in zip(shape, strides, strict=True)]
    return tuple(numbers[sum(place)] for place in product(*offsets))
