"""The subjects of a `match`, and the patterns that fit them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.labels import open_label
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    BOOLEAN,
    INTEGER,
    Value,
    as_choice,
    as_code,
    constant_integer,
    is_numbered,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.network.folding import LARGEST_INTEGER
from recnet_dsl.parsing import syntax
from recnet_dsl.types import Categorical, Open, OpenLabel

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator


@dataclass(frozen=True, slots=True)
class Subject:
    """A value that a `match` looks at, converted to a categorical."""

    expr: e.Expr
    type: Categorical
    labels: dict[OpenLabel, int] = field(default_factory=dict)
    """The labels of a `categorical(*)` that the rules name, numbered in the order that they appear."""
    integers: dict[int, int] | None = None
    """The code of each integer that the rules name, if the subject is an integer."""


def check_subject(elaborator: Elaborator, value: Value, node: syntax.Match, column: int) -> Subject:
    """An integer is matched as a categorical, whose value 0 stands for all that no rule names."""
    if value.type != INTEGER:
        return Subject(*as_choice(value, "a categorical or an integer to match"))
    written = [rule.patterns[column] for rule in node.rules if len(rule.patterns) == len(node.subjects)]
    # Where no rule names a value, the integer is still read, and so still has its edges.
    named = sorted({number for part in written if (number := _integer(elaborator, part)) is not None}) or [0]
    type, span = Categorical(len(named) + 1, ("_", *map(str, named))), value.span

    def among(first: int, last: int) -> e.Expr:
        if first == last:
            return e.Constant(0, type=type, span=span)
        middle, single = (first + last) // 2, last - first == 1
        bound = e.Constant(named[middle], type=INTEGER, span=span)
        test = e.Apply("eq" if single else "lt", (value.expr, bound), type=BOOLEAN, span=span)
        then = e.Constant(first + 1, type=type, span=span) if single else among(first, middle)
        return e.If(test, then, among(middle + single, last), type=type, span=span)

    codes = {number: code for code, number in enumerate(named, 1)}
    return Subject(among(0, len(named)), type, integers=codes)


def _integer(elaborator: Elaborator, pattern: syntax.Node) -> int | None:
    """The integer that a pattern spells or names; None for `_`."""
    if isinstance(pattern, syntax.Name) and pattern.text == "_":
        return None
    if isinstance(pattern, syntax.Nil | syntax.String):
        help = "for an absent count, add the subject `x == nil`" if isinstance(pattern, syntax.Nil) else None
        raise Mistake("RN004", pattern.span, "an integer fits only a whole number or `_`", help=help)
    value = elaborator.value(pattern, Scope(constant="a pattern"))
    number = constant_integer(value, "a pattern")
    if abs(number) > LARGEST_INTEGER:
        raise Mistake("RN004", pattern.span, "this pattern is too large for an integer")
    return number


def check_pattern(elaborator: Elaborator, node: syntax.Node, subject: Subject) -> int | None:
    """The code that a pattern fits, as `Match.patterns` holds it."""
    type, named = subject.type, subject.labels
    if subject.integers is not None:
        number = _integer(elaborator, node)
        return None if number is None else subject.integers[number]
    if isinstance(node, syntax.Nil):
        return e.NIL
    assert isinstance(node, syntax.Name | syntax.Number | syntax.String)
    if isinstance(node, syntax.Name):
        if node.text == "_":
            return None
        symbol = elaborator.context.symbols.get(node.text)
        if is_numbered(type) and symbol and symbol.kind == "const":
            code = as_code(elaborator.value(node, Scope()), type)
            assert isinstance(code, e.Constant)
            return int(code.value)
    if isinstance(type.size, Open):
        return named.setdefault(open_label(node, type.size, assigned=False), len(named))
    return elaborator.labels.code(node, type)
