"""Constants and `let`s. Each is checked when it is first needed, since their order does not matter."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from typing import TYPE_CHECKING

from recnet_dsl.diagnostics.report import Mistake, Reported, counted
from recnet_dsl.elaboration.calls import cycle
from recnet_dsl.elaboration.context import Symbol
from recnet_dsl.elaboration.operators import number
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import INTEGER, SCALAR, Bag, Invalid, Several, Value, constant_number
from recnet_dsl.network.expressions import Constant, Expr, Named
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Random

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator


class Definitions:
    def __init__(self, elaborator: Elaborator, overrides: Mapping[str, float]) -> None:
        self.expanded: set[str] = set()
        """The functions whose body has been checked."""
        self._elaborator, self._context, self._overrides = elaborator, elaborator.context, overrides
        self._found: dict[str, Expr] = {}
        self._values: dict[syntax.Node, Value] = {}
        self._open: dict[syntax.Node, str] = {}

    def get(self, symbol: Symbol, use: Span) -> Expr:
        """The expression that a constant or a `let` stands for. It is the same object at every use."""
        if symbol.name not in self._found:
            statement = symbol.statement
            assert isinstance(statement, syntax.Const | syntax.Let)
            place = bisect_left(statement.names, symbol.span, key=lambda name: name.span)
            paired = len(statement.values) == len(statement.names)
            value = self._value(statement.values[place if paired else 0], symbol, use)
            self._found[symbol.name] = Invalid((value.expr,), type=SCALAR, span=symbol.span)
            with self._context.report.attempt():
                if not paired and len(statement.values) > 1:
                    names, values = (
                        counted(len(statement.names), "name"),
                        counted(len(statement.values), "value"),
                    )
                    raise Mistake("RN004", statement.span, f"there are {values} for {names}")
                if symbol.kind == "const":
                    self._found[symbol.name] = self._constant(symbol, value)
                else:
                    part = _part(value, place, 1 if paired else len(statement.names))
                    self._found[symbol.name] = _named(symbol, part)
        return self._found[symbol.name]

    def _value(self, node: syntax.Node, symbol: Symbol, use: Span) -> Value:
        if node in self._open:
            path = list(self._open.values())[list(self._open).index(node) + 1 :]
            help = "only a state can be recursive, and only through a shift" if symbol.kind == "let" else None
            raise cycle([symbol.name, *path, symbol.name], use, help)
        if node not in self._values:
            self._open[node] = symbol.name
            scope = Scope(constant="a `const`" if symbol.kind == "const" else None)
            self._values[node] = self._elaborator.value(node, scope)
            del self._open[node]
        return self._values[node]

    def _constant(self, symbol: Symbol, value: Value) -> Expr:
        declared = constant_number(value, "a `const`")
        given = self._overrides.get(symbol.name, declared)
        # 128.0 for a size is 128: a number that went through a file or an array may have lost its type.
        return number(int(given) if value.type == INTEGER and given % 1 == 0 else given, symbol.span)


def _part(value: Value, place: int, count: int) -> Expr:
    expr = value.expr
    if isinstance(expr, Invalid):
        raise Reported
    parts = expr.parts if isinstance(expr, Several) else (expr,)
    if len(parts) != count:
        message = f"{value.text} gives {counted(len(parts), 'value')}, but the `let` names {count}"
        help = (
            None if isinstance(expr, Several) else f"cut a vector into equal parts with `split(x, {count})`"
        )
        raise Mistake("RN004", value.span, message, help=help)
    return parts[place]


def _named(symbol: Symbol, expr: Expr) -> Expr:
    # A constant or a bag has to stay one, and a distribution is rebuilt for each variable that it serves.
    if isinstance(expr, Constant | Bag) or isinstance(expr.type, Random):
        return expr
    return Named(symbol.name, expr, type=expr.type, span=symbol.span)
