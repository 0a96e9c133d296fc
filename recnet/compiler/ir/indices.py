"""Constructors of index expressions, which fold constants and use known ranges."""

import math
import operator
from collections.abc import Callable

from recnet.compiler.ir.terms import (
    ANY,
    ONCE,
    Axis,
    Bounds,
    Buffer,
    Calc,
    Entry,
    Extent,
    IndexExpr,
    LoopIndex,
    MemRef,
    Round,
    Row,
    Scope,
    Truth,
)

NIL = -1
MOST_ROWS = 2.0**31
LONGEST_RUN = 1024
"""The most nodes in a row of a `runs` scope."""
FREQUENT_COUNT = Calc("frequent_count", ())

# Each is monotone in each argument, given the other's sign, so its range is that of its corners.
_MONOTONE: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
OPERATIONS: dict[str, Callable[..., float]] = _MONOTONE | {
    "eq": operator.eq,
    "ne": operator.ne,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
}
_CONDITIONS = ("eq", "ne", "and", "or", "not", "overflowed")
LINK_QUESTIONS: dict[str, Bounds] = {
    "frequent_count": (0, MOST_ROWS),
    "position_count": (0, MOST_ROWS),
    "child_entry": (NIL, MOST_ROWS),
    "child_at": (NIL, MOST_ROWS),
    "parent_count": (0, MOST_ROWS),
    "parent_entry": (0, MOST_ROWS),
    "parent_at": (0, MOST_ROWS),
    "parent_position": (1, MOST_ROWS),
    "end_position": (1, MOST_ROWS),
}
FACTOR_QUESTIONS: dict[str, Bounds] = {
    "factor_of": (NIL, MOST_ROWS**2),
    "assignment_count": (0, MOST_ROWS**2),
    "table_row": (0, MOST_ROWS**2),
    "argument": (0, MOST_ROWS),
    "draw_entry": (NIL, MOST_ROWS),
    "entry_at": (NIL, MOST_ROWS),
}


def bounds(term: IndexExpr) -> Bounds:
    """The least and the greatest value that a term can have."""
    match term:
        case int():
            return term, term
        case Extent():
            return 1, MOST_ROWS
        case Round(count):
            return 0, count - 1
        case Row():
            return 0, MOST_ROWS
        case LoopIndex(axis):
            return 0, bounds(axis.count)[1] - 1
        case Entry(buffer, row):
            low, high = buffer.bounds or ANY
            return (min(low, NIL) if buffer.kind in ("column", "field") and bounds(row)[0] < 0 else low), high
        case Truth():
            return 0, 1
        case Calc(op, args):
            return _bounds_of(op, [bounds(arg) for arg in args])
    return ANY


def _bounds_of(op: str, ranges: list[Bounds]) -> Bounds:
    if op in _MONOTONE:
        corners = [int(_MONOTONE[op](a, b)) for a in ranges[0] for b in ranges[1]]
        return min(corners), max(corners)
    if op == "select":
        return min(ranges[1][0], ranges[2][0]), max(ranges[1][1], ranges[2][1])
    if op == "mod" and ranges[1][0] > 0:
        return 0, ranges[1][1] - 1
    if op == "floordiv":
        size = max(map(abs, ranges[0]))
        return (0 if min(ranges[0][0], ranges[1][0]) >= 0 else -size), size
    if op in ("eq", "ne") and (ranges[0][1] < ranges[1][0] or ranges[1][1] < ranges[0][0]):
        return int(op == "ne"), int(op == "ne")
    return (0, 1) if op in _CONDITIONS else (LINK_QUESTIONS | FACTOR_QUESTIONS).get(op, ANY)


def calc(op: str, *args: IndexExpr) -> IndexExpr:
    """The operation `op`, as simple as its arguments allow."""
    if op in OPERATIONS and all(isinstance(arg, int) for arg in args):
        return int(OPERATIONS[op](*args))
    match op, args:
        case ("add" | "or", (0, x)) | ("add" | "sub" | "or", (x, 0)) | ("mul" | "and", (1, x) | (x, 1)):
            return x
        case ("sub", (a, b)) if a == b:
            return 0
        case ("and", (0, _) | (_, 0)):
            return 0
        case ("or", (1, _) | (_, 1)):
            return 1
        case ("sub", (Calc("add", (x, a)), b)) if a == b:
            return x
        case ("select", (int(condition), yes, no)):
            return yes if condition else no
        case ("select", (_, yes, no)) if yes == no:
            return yes
        case ("max" | "min", (a, b)) if bounds(a)[0] >= bounds(b)[1]:
            return a if op == "max" else b
    low, high = bounds(Calc(op, args))
    return int(low) if low == high else Calc(op, args)


def product(*factors: IndexExpr) -> IndexExpr:
    """The product of `factors`, in a normal form that ignores their order and grouping."""
    found = [each for factor in factors for each in _factors(factor)]
    result: IndexExpr = 1
    for factor in sorted((each for each in found if not isinstance(each, int)), key=_order):
        result = calc("mul", result, factor)
    return calc("mul", result, math.prod(each for each in found if isinstance(each, int)))


def _factors(term: IndexExpr) -> list[IndexExpr]:
    if isinstance(term, Calc) and term.op == "mul":
        return [each for arg in term.args for each in _factors(arg)]
    return [term]


def _order(term: IndexExpr) -> tuple[object, ...]:
    """A key to sort sizes by. Terms that are not sizes keep their order."""
    if isinstance(term, Calc):
        return 2, term.op, *map(_order, term.args)
    return (0, term) if isinstance(term, int) else (1, term.slot) if isinstance(term, Extent) else (3,)


def is_multiple(term: IndexExpr, size: IndexExpr) -> bool:
    """Whether `term` is known to be a multiple of `size`."""
    if isinstance(term, int):
        return term == 0 or (isinstance(size, int) and term % size == 0)
    if term == size or not isinstance(term, Calc) or term.op not in ("add", "mul"):
        return term == size
    return (all if term.op == "add" else any)(is_multiple(arg, size) for arg in term.args)


def exists(term: IndexExpr) -> IndexExpr:
    """Whether a node, a link or a code is not nil."""
    if isinstance(term, Calc) and term.op == "sub" and isinstance(term.args[0], Truth) and term.args[1] == 1:
        return term.args[0]
    return calc("ge", term, 0)


def row_of(scope: Scope, axes: tuple[Axis, ...]) -> IndexExpr:
    """The present row of a buffer that has one for each row of `scope` and each iteration of `axes`."""
    row: IndexExpr = 0 if scope is ONCE else Row(scope)
    for axis in axes:
        row = calc("add", calc("mul", row, axis.count), LoopIndex(axis))
    return row


def own_ref(buffer: Buffer) -> MemRef:
    """The whole of a buffer's present row."""
    return MemRef(buffer, row_of(buffer.scope, buffer.axes), 0, buffer.size)


def part_of(ref: MemRef, offset: IndexExpr, size: IndexExpr, *guards: IndexExpr) -> MemRef:
    """A view into `ref`. Guards that cannot be negative are left out."""
    needed = tuple(dict.fromkeys(guard for guard in (*ref.guards, *guards) if exists(guard) != 1))
    return MemRef(ref.buffer, ref.row, calc("add", ref.offset, offset), size, needed)
