"""From values that a file gives as bare text, to a column of the type that they all have."""

import re
from collections.abc import Sequence

import numpy as np

from recnet.structures.columns import Column, Reals, Text
from recnet.structures.packing import integers_if_plain

# Not `007` nor twenty digits: those are names, and as floats two of them could become one.
NUMBER = re.compile(r"(?![+-]?(?:0\d+|\d{16,})\Z)[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


def typed(column: Text) -> Column:
    """Integers if every value is a plain integer, reals if every one is a number, and else the text."""
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    integers = integers_if_plain(column)
    if integers is not column or not words or not all(map(NUMBER.fullmatch, words)):
        return integers
    return Reals(np.array([*map(float, words), np.nan])[column.codes])


def text_column(cells: Sequence[str]) -> Text:
    """The cells as codes into their distinct values, in the order in which those first occur."""
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Text(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))
