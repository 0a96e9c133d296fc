"""This module reads cells that spell numbers. As a category such a cell is its text: `1.10` is not `1.1`."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures.scalars import Scalar, canonical, is_plain_integer

# `007` and integers of 16 digits or more do not match: they are names, and as floats two could become one.
NUMBER = re.compile(r"(?![+-]?(?:0\d+|\d{16,})\Z)[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
ABSENT_WORDS = frozenset({"na", "n/a", "nan", "null", "none"})
"""The words that mark a missing value in a column of numbers. In other columns they may be plain words."""
NO_BREAK = "\N{NO-BREAK SPACE}"
PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NARROW NO-BREAK SPACE}": NO_BREAK}
    | {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-."}  # full width
)
TYPESET_NUMBER = re.compile(rf"(?=\D*\d)[0-9eE+.,' {NO_BREAK}{''.join(map(chr, PLAIN))}-]++")
INFINITY = re.compile(r"[-+\N{MINUS SIGN}]?(?:inf(?:inity)?|\N{INFINITY})", re.IGNORECASE | re.ASCII)
BRACKETED = re.compile(r"\((?=[0-9.])([^()]++)\)")
"""A negative number as accountants write it, in round brackets."""

_GROUPS = re.compile(rf"(?<=\d)(?:{NO_BREAK}|[ ']|\.(?=.*,)|,(?=.*\.))(?=\d{{3}}(?!\d))")
_LONGEST_INLINE = 32

Cells = NDArray[Any]
"""For each row, the UTF-8 of a cell that may be a number or a missing value. Other rows are empty."""


def cells_of(words: Sequence[str], codes: NDArray[np.int32]) -> Cells:
    """The `Cells` that hold the word of each code. The code -1 gives an empty cell."""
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
    if not NUMBER.fullmatch(plain):
        return None
    digits = plain.removeprefix("+").removesuffix(".0")
    return digits + "0" if digits in ("", "-") else digits  # `.0` has no other digit.


def value_of(cell: str) -> float | None:
    """The number that a cell spells in any column, or `None`. A comma without a point is ambiguous."""
    if INFINITY.fullmatch(cell):
        return -math.inf if cell[0] in "-\N{MINUS SIGN}" else math.inf
    digits = None if "," in cell and "." not in cell else bare(cell)
    return None if digits is None else float(digits)


def is_spelled_by(text: str, number: Scalar) -> bool:
    """Whether `text` is what `number` gives when written out, apart from the marks of a locale."""
    return bare(text) == canonical(number) and not text.startswith("(")


class Lookalikes:
    """An index that finds a value's category when one of `labels` is the same number in another spelling.

    `written` holds the indices of the labels that were cells, and `numbers` of those that name a number.
    """

    def __init__(self, labels: Sequence[str], written: Collection[int], numbers: Iterable[int]) -> None:
        self._labels, self._written, self._numbers = labels, written, set(numbers)

    def of_cell(self, text: str) -> int | None:
        if (digits := bare(text)) is None:
            return None
        return self._by_digits.get(digits, self._by_value.get(float(digits)))

    def of_value(self, number: Scalar) -> int | None:
        """The index of the label that matches a value which is not a cell, or `None`.

        A float has lost its spelling, so it matches a cell by its value.
        """
        if isinstance(number, str | bool) or not self._written:
            return None
        found = self._by_digits.get(canonical(number))
        if found in self._written:
            return found
        return self._cells_by_value.get(number) if isinstance(number, float) else None

    @cached_property
    def _digits(self) -> list[tuple[str, int]]:
        """The digits and index of each numeric label, in reverse, so that the first label wins in a dict."""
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
