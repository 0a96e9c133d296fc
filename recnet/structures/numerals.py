"""Cells that spell numbers. As a category such a cell is its text: `1.10` is not `1.1`."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.scalars import Scalar, canonical, is_plain_integer

# Not `007` nor twenty digits: those are names, and as floats two of them could become one.
NUMBER = re.compile(r"(?![+-]?(?:0\d+|\d{16,})\Z)[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
GAP_WORDS = frozenset({"na", "n/a", "nan", "null", "none"})
"""Among numbers they mean that there is no value. Elsewhere they may be words."""
NO_BREAK = "\N{NO-BREAK SPACE}"
PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NARROW NO-BREAK SPACE}": NO_BREAK}
    | {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-."}  # full width
)
TYPESET_NUMBER = re.compile(rf"(?=\D*\d)[0-9eE+.,' {NO_BREAK}{''.join(map(chr, PLAIN))}-]++")
INFINITY = re.compile(r"[-+\N{MINUS SIGN}]?(?:inf(?:inity)?|\N{INFINITY})", re.IGNORECASE | re.ASCII)
BRACKETED = re.compile(r"\((?=[0-9.])([^()]++)\)")
"""As accounts write a negative number."""

_GROUPS = re.compile(rf"(?<=\d)(?:{NO_BREAK}|[ ']|\.(?=.*,)|,(?=.*\.))(?=\d{{3}}(?!\d))")
_LONGEST_INLINE = 32

Cells = NDArray[Any]
"""Per row, the UTF-8 of a cell that may be a number or a gap; empty for any other value."""


def cells_of(words: Sequence[str], codes: NDArray[np.int32]) -> Cells:
    """The word of each code, where -1 has none."""
    # Every row is as wide as the longest word, so a very long one must not be laid out.
    if max(map(len, words), default=0) <= _LONGEST_INLINE and all(map(str.isascii, words)):
        return np.array([*words, ""], "S")[codes]
    return np.array([*map(str.encode, words), b""], object)[codes]


def bare(text: str) -> str | None:
    """A number's digits, without what locales and programs add: `+1.288,0` gives `1288`, a word `None`."""
    if not TYPESET_NUMBER.fullmatch(text):
        inside = BRACKETED.fullmatch(text)
        return bare("-" + inside[1]) if inside else None
    plain = _GROUPS.sub("", text.translate(PLAIN)).replace(",", ".")
    return plain.removeprefix("+").removesuffix(".0") if NUMBER.fullmatch(plain) else None


def value_of(cell: str) -> float | None:
    """The number that a cell spells, whatever its neighbours. A comma without a point may mean two things."""
    if INFINITY.fullmatch(cell):
        return -math.inf if cell[0] in "-\N{MINUS SIGN}" else math.inf
    digits = None if "," in cell and "." not in cell else bare(cell)
    return None if digits is None else float(digits)


def is_spelled_by(text: str, number: Scalar) -> bool:
    """Whether the number, written out again, is that cell."""
    return bare(text) == canonical(number) and not text.startswith("(")


class Lookalikes:
    """Finds the category of a value that is none of the `labels` to the letter, but is one all the same.

    `written` holds the places of the labels that were cells, and `numbers` of those that name a number.
    """

    def __init__(self, labels: Sequence[str], written: Collection[int], numbers: Iterable[int]) -> None:
        self._labels, self._written, self._numbers = labels, written, set(numbers)

    def of_cell(self, text: str) -> int | None:
        if (digits := bare(text)) is None:
            return None
        return self._by_digits.get(digits, self._by_value.get(float(digits)))

    def of_value(self, number: Scalar) -> int | None:
        """For a value that is no cell. A float has lost its spelling, so it matches a cell by its value."""
        if isinstance(number, str | bool) or not self._written:
            return None
        found = self._by_digits.get(canonical(number))
        if found in self._written:
            return found
        return self._cells_by_value.get(number) if isinstance(number, float) else None

    @cached_property
    def _digits(self) -> list[tuple[str, int]]:
        """The last first, so that in a dict the first stays."""
        found = ((bare(label), place) for place, label in enumerate(self._labels))
        return [(digits, place) for digits, place in found if digits is not None][::-1]

    @cached_property
    def _by_digits(self) -> dict[str, int]:
        return dict(self._digits)

    @cached_property
    def _by_value(self) -> dict[float, int]:
        return {
            float(digits): place
            for digits, place in self._digits
            if (place in self._numbers and place not in self._written)
            or is_plain_integer(self._labels[place])
        }

    @cached_property
    def _cells_by_value(self) -> dict[float, int]:
        return {float(digits): place for digits, place in self._digits if place in self._written}
