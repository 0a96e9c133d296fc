"""This module spells terms and addresses as Cython expressions."""

import math
from collections.abc import Callable

from recnet.compiler.codegen.names import field_names, variable_names
from recnet.compiler.ir.indices import FACTOR_QUESTIONS, FREQUENT_COUNT, LINK_QUESTIONS, bounds, calc, exists
from recnet.compiler.ir.statements import Kernel
from recnet.compiler.ir.terms import (
    Axis,
    Buffer,
    Calc,
    Entry,
    EntryNumber,
    Extent,
    FromIndex,
    IndexExpr,
    Load,
    LoopIndex,
    Mask,
    MemRef,
    Number,
    Op,
    Round,
    Row,
    Scope,
    Setting,
    Term,
    Touched,
    Truth,
    subterms,
)

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(9)
_ARITHMETIC = {"add": ("+", _SUM), "sub": ("-", _SUM), "mul": ("*", _PRODUCT), "div": ("/", _PRODUCT)}
OPERATORS = (*_ARITHMETIC, "neg")
"""The elementwise primitives that C has a sign for."""
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_INFIX = _ARITHMETIC | {
    "or": ("or", _OR),
    "and": ("and", _AND),
    **{op: (sign, _COMPARISON) for op, sign in _COMPARISONS.items()},
}
_FUNCTIONS = {"min": "least", "max": "most", "mod": "modulo"}
_LONG_ROW = 128

Text = tuple[str, int]


def _bound(text: Text, level: int) -> str:
    return text[0] if text[1] >= level else f"({text[0]})"


def _infix(op: str, left: Text, right: Text) -> Text:
    sign, level = _INFIX[op]
    return f"{_bound(left, level + (level == _COMPARISON))} {sign} {_bound(right, level + 1)}", level


def real_literal(value: float) -> str:
    return repr(value).removesuffix(".0") if abs(value) < 2**31 else _extreme(value)


def _extreme(value: float) -> str:
    return (
        repr(value) if math.isfinite(value) else repr(value).replace("inf", "INFINITY").replace("nan", "NAN")
    )


class Spelling:
    """The names of a program's buffers, scopes and axes, and expressions in them."""

    def __init__(self) -> None:
        self.fields, self.variables = field_names(), variable_names()
        self.on_stack: dict[Buffer, str] = {}
        """The buffers of which only the present row exists, and where it starts."""

    def row(self, scope: Scope) -> str:
        return (
            "0" if scope.kind == "once" else self.variables(scope if scope.opened else scope.name, scope.name)
        )

    def iteration(self, axis: Axis) -> str:
        return self.variables(axis, axis.name)

    def buffer(self, buffer: Buffer) -> str:
        if buffer.primal:
            return self.fields(buffer, f"d_{self.buffer(buffer.primal)}")
        return self.fields(buffer, buffer.name)

    def start(self, buffer: Buffer) -> str:
        """The pointer to a buffer's first row."""
        return f"b.{self.buffer(buffer)}" if isinstance(buffer.slot, int) else f"({self.given(buffer, 'b.')})"

    def given(self, buffer: Buffer, prefix: str = "") -> str:
        """Where the task holds a buffer that is not in the arena. `prefix` leads to the task."""
        slot = self.integer(buffer.slot)
        match buffer.kind:
            case "param" | "gradient":
                return (
                    f"<real*>{prefix}task.params[{slot}].{'value' if buffer.kind == 'param' else 'gradient'}"
                )
            case "array":
                return f"<{'integer' if buffer.bounds else 'real'}*>{prefix}task.arrays[{slot}]"
            case "column":
                return f"{prefix}s.columns[{slot}]"
        return f"{prefix}s.{buffer.name}"

    def rows(self, scope: Scope) -> str:
        return self.fields(scope, f"{self.row(scope)}_rows")

    def captured(self, scope: Scope, axis: Axis) -> str:
        return self.fields((scope, axis), f"{self.row(scope)}_{self.iteration(axis)}")

    def kernel(self, statement: Kernel) -> str:
        return self.variables(("kernel", statement.function.name), statement.function.name)

    def extent(self, extent: Extent) -> str:
        return self.fields(extent, f"{extent.name.replace(' ', '_')}_count")

    def integer(self, term: IndexExpr) -> str:
        return self._integer(term)[0]

    def factor(self, term: IndexExpr) -> str:
        return _bound(self._integer(term), _PRODUCT + 1)

    def _integer(self, term: IndexExpr) -> Text:
        match term:
            case int():
                return f"{term}{'LL' if abs(term) >= 2**31 else ''}", _SIGN if term < 0 else _ATOM
            case Extent():
                return f"b.{self.extent(term)}", _ATOM
            case Round():
                return "b.round", _ATOM
            case Row(scope):
                return self.row(scope), _ATOM
            case LoopIndex(axis):
                return self.iteration(axis), _ATOM
            case Entry(buffer, row):
                return f"{self.start(buffer)}[{self.integer(row)}]", _ATOM
            case Truth(ref) if ref.size != 1:
                return f"any_nonzero({self.pointer(ref)}, {self.integer(ref.size)})", _ATOM
            case Truth(ref):
                return f"{self.scalar(ref)} != 0", _COMPARISON
            case Touched(gradient, row):
                return f"touch(b.task.params + {gradient.slot}, {self.integer(row)})", _ATOM
            case Calc("select", args):
                # Cython makes a Python object of a choice between a truth value and a number.
                condition = _bound(self._integer(args[0]), _OR)
                yes, no = (
                    f"<integer>({self.integer(arg)})" if _is_truth(arg) else _bound(self._integer(arg), _OR)
                    for arg in args[1:]
                )
                return f"{yes} if {condition} else {no}", _CHOICE
            case Calc("and" | "or" as op, args):
                truths = (arg if _is_truth(arg) else Calc("ne", (arg, 0)) for arg in args)
                return _infix(op, *map(self._integer, truths))
            case Calc("not", (value,)):
                return f"not {_bound(self._integer(value), _NOT)}", _NOT
            case Calc(op, (left, right)) if op in _INFIX:
                first = self._integer(left)
                if (
                    op in _ARITHMETIC
                    and _is_narrow(left)
                    and _is_narrow(right)
                    and max(map(abs, bounds(term))) > 1e9
                ):
                    first = f"<integer>{_bound(first, _ATOM)}", _SIGN
                return _infix(op, first, self._integer(right))
        assert isinstance(term, Calc)
        arguments = (
            ["b.s"] * (term.op in LINK_QUESTIONS)
            + ["&b.task.graph"] * (term.op in FACTOR_QUESTIONS)
            + [self.integer(arg) for arg in term.args]
        )
        return f"{_FUNCTIONS.get(term.op, term.op)}({', '.join(arguments)})", _ATOM

    def stride(self, buffer: Buffer) -> str:
        if not is_padded(buffer):
            return self.factor(buffer.size)
        short = isinstance(buffer.size, int) and buffer.size < _LONG_ROW
        return f"{'padded' if short else 'spaced'}({self.integer(buffer.size)})"

    def address(self, ref: MemRef) -> str:
        """The address at which a memory reference starts, whatever its guards say."""
        parts = [self.on_stack.get(ref.buffer) or self.start(ref.buffer)]
        if ref.row != 0 and ref.buffer not in self.on_stack:
            scaled = "" if ref.buffer.size == 1 else f" * {self.stride(ref.buffer)}"
            parts.append(self.factor(ref.row) + scaled)
        if ref.offset != 0:
            parts.append(_bound(self._integer(ref.offset), _PRODUCT))
        return " + ".join(parts)

    def guard(self, *refs: MemRef) -> str:
        """The condition under which all of `refs` exist, or nothing if they always do."""
        condition: IndexExpr = 1
        for guard in dict.fromkeys(guard for ref in refs for guard in ref.guards):
            condition = calc("and", condition, exists(guard))
        return "" if condition == 1 else _bound(self._integer(condition), _OR)

    def pointer(self, ref: MemRef, otherwise: str = "zeros") -> str:
        guard = self.guard(ref)
        if is_erratic(ref):
            tests = " & ".join(f"({self.integer(exists(guard))})" for guard in ref.guards)
            return f"either({tests}, {self.address(ref)}, b.{otherwise})"
        return f"{self.address(ref)} if {guard} else b.{otherwise}" if guard else self.address(ref)

    def scalar(self, ref: MemRef) -> str:
        if ref.guards or ref.offset != 0 or ref.buffer.size != 1 or ref.buffer in self.on_stack:
            return f"({self.pointer(ref)})[0]"
        return f"{self.start(ref.buffer)}[{self.integer(ref.row)}]"

    def vector(self, term: Term, j: str, load: Callable[[MemRef], str], named: dict[Term, str]) -> str:
        """Vector `j` of an elementwise term."""

        def text(part: Term) -> Text:
            if part in named:
                return named[part], _ATOM
            match part:
                case Number(value):
                    return f"splat({real_literal(value)})", _ATOM
                case Load(ref):
                    return load(ref), _ATOM
                case FromIndex(value):
                    return f"splat({self.integer(value)})", _ATOM
                case EntryNumber():
                    return f"entry_numbers({j})", _ATOM
                case Setting(name):
                    return f"splat(b.task.{name})", _ATOM
                case Mask(key, rate, True):
                    return f"splat(dropout_factor(b.task, {self.integer(key)}, {rate!r}))", _ATOM
                case Mask(key, rate):
                    return f"dropout_mask(b.task, {self.integer(key)}, {j}, {rate!r})", _ATOM
                case Op("neg", (value,)):
                    return f"-{_bound(text(value), _ATOM)}", _SIGN
                case Op(op, (left, right)) if op in _ARITHMETIC:
                    return _infix(op, text(left), text(right))
            assert isinstance(part, Op)
            return f"v{part.op}({', '.join(text(arg)[0] for arg in part.args)})", _ATOM

        return text(term)[0]


def is_padded(buffer: Buffer) -> bool:
    return buffer.owned and buffer.size != 1 and not buffer.bounds


def is_padded_row(ref: MemRef) -> bool:
    """Whether `ref` is a whole padded row, so that all of its last vector is its own."""
    return is_padded(ref.buffer) and ref.size == ref.buffer.size


def is_erratic(*refs: MemRef) -> bool:
    """Whether a guard is unpredictable from row to row, and the addresses are safe to compute if it fails."""
    parts = subterms(*refs)
    safe = not any(
        isinstance(part, Touched | Truth) or (isinstance(part, Entry) and not isinstance(part.row, Row))
        for part in parts
    )
    return safe and FREQUENT_COUNT in parts


def _is_truth(term: IndexExpr) -> bool:
    """Whether Cython takes `term` for a `bint`."""
    truths = (*_COMPARISONS, "and", "or", "not", "overflowed")
    return isinstance(term, Truth) or (isinstance(term, Calc) and term.op in truths)


def _is_narrow(term: IndexExpr) -> bool:
    """Whether C may compute `term` in 32 bits."""
    if isinstance(term, Calc) and term.op in ("add", "sub", "mul", "select"):
        return all(map(_is_narrow, term.args[-2:]))
    return isinstance(term, int | Truth) or (
        isinstance(term, Calc) and (term.op in _INFIX or term.op == "not")
    )
