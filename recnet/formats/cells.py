"""From values that a file gives as bare text, to a column of the type that they all have."""

from collections.abc import Sequence
from string import ascii_letters

import numpy as np

from recnet.structures.columns import Column, Reals, Text
from recnet.structures.numerals import GAP_WORDS, NUMBER, TYPESET_NUMBER, bare, cells_of
from recnet.structures.packing import integers_if_plain

_LETTERS = frozenset(ascii_letters) - set("nN")


def typed(column: Text, spelled: Text | None = None) -> Column:
    """Integers if every value is a plain integer, reals if every one is a number, and else the text.

    That is how users see it. A model goes by each cell's own text, so the column keeps its `cells`.
    `spelled` is the column before words such as `None` were taken for gaps.
    """
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    found = integers_if_plain(column)
    if found is column and words and all(map(NUMBER.fullmatch, words)):
        found = Reals(np.array([*map(float, words), np.nan])[column.codes])
        found = found.with_cells(cells_of(words, column.codes))
    elif found is column:
        found = with_numerals(column)
    if spelled is None or column.present.all():
        return found
    gaps = [word if word.lower() in GAP_WORDS else "" for word in map(str, spelled.vocabulary)]
    if not any(gaps):
        return found
    others = b"" if found.cells is None else found.cells
    return found.with_cells(np.where(column.present, others, cells_of(gaps, spelled.codes)))


def with_numerals(column: Text) -> Text:
    """Text, with the cells that other neighbours would have made numbers or gaps."""
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    # Most words are ruled out by their first letter, which is cheaper than a pattern.
    likely = (word for word in words if word[:1] not in _LETTERS)
    if not (kept := {word for word in likely if word.lower() in GAP_WORDS or TYPESET_NUMBER.fullmatch(word)}):
        return column
    return column.with_cells(cells_of([word if word in kept else "" for word in words], column.codes))


def told_apart(column: Column) -> Column:
    """As text, if two cells would be one number, as `1.1` and `1.10` would. A `real` reads both forms."""
    if not isinstance(column, Reals) or column.cells is None:
        return column
    present = column.present & (column.cells != b"")
    cells, firsts = np.unique(column.cells[present], return_index=True)
    _, values, counts = np.unique(column.data[present][firsts], return_inverse=True, return_counts=True)
    twins = {(value, bare(cell.decode())) for value, cell in zip(values, cells, strict=True) if counts[value] > 1}
    if len(twins) == np.count_nonzero(counts > 1):
        return column
    found = column.categories()
    return Text(found.codes, found.vocabulary)


def text_column(cells: Sequence[str]) -> Text:
    """The cells as codes into their distinct values, in the order in which those first occur."""
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Text(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))
