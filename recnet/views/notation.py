"""The sympy objects that a model's equations need beyond sympy's own.

sympy would reorder a product, cancel `x / x` and read `a_b` as a subscript. These stay as they were built.
"""

from typing import Any, Literal

import sympy
from sympy.core.symbol import Str

Style = Literal["name", "builtin", "label", "number", "words"]

SIGNS = {
    "=": ("=", "="),
    "~": (r"\sim", "\N{TILDE OPERATOR}"),
    "+=": (r"\mathrel{{+}{=}}", "+="),
    ",": (r",\allowbreak", ","),
    ":": (r"{:}", ":"),
    "|": (r"\mid", "\N{DIVIDES}"),
    "+": ("+", "+"),
    "-": ("-", "\N{MINUS SIGN}"),
    "*": (r"\cdot", "\N{DOT OPERATOR}"),
    "entrywise": (r"\odot", "\N{CIRCLED DOT OPERATOR}"),
    "@": (r"\,", "\N{INVISIBLE TIMES}"),
    "/": (r"\mathbin{/}", "/"),
    "//": (r"\mathbin{/\!/}", "//"),
    "%": (r"\bmod", "mod"),
    "and": (r"\land", "\N{LOGICAL AND}"),
    "or": (r"\lor", "\N{LOGICAL OR}"),
    "not": (r"\lnot", "\N{NOT SIGN}"),
    "in": (r"\in", "\N{ELEMENT OF}"),
    "sum": (r"\sum", "\N{N-ARY SUMMATION}"),
    "prod": (r"\prod", "\N{N-ARY PRODUCT}"),
    "transposed": (r"\top", "\N{DOWN TACK}"),
}
"""Each sign in LaTeX and in Unicode."""


class Notation(sympy.Expr):  # type: ignore[misc]
    """An expression that commutes with nothing, and that sympy knows no rule for."""

    is_commutative = False

    def __new__(cls, *parts: Any) -> Any:
        # As a `Str`, a text is never parsed.
        return sympy.Basic.__new__(cls, *[Str(part) if isinstance(part, str) else part for part in parts])


class Word(Notation):
    """A text, and its `Style`."""


class Sign(Notation):
    """A key of `SIGNS`."""


class Row(Notation):
    """A row of parts, which are set side by side."""


class Fenced(Notation):
    """A pair of brackets, `"()"` or `"[]"`, and what stands inside them."""


class Fraction(Notation):
    """A numerator over a denominator."""


class Subscript(Notation):
    """A base, and what stands at its foot."""


class Superscript(Notation):
    """A base, and a mark at its head that is no power."""


class Ranging(Notation):
    """An operator, and the range under it."""


class Cases(Notation):
    """A table whose rows each hold a value and its condition. The first row that fits wins."""


class Grid(Notation):
    """The rows of a matrix."""


class Negated(Notation):
    """The negative of its one part. In a sum, sympy prints it as a difference."""

    def could_extract_minus_sign(self) -> bool:
        return True

    def __neg__(self) -> Any:
        return self.args[0]
