"""This module turns the bare text of a file's values into a column of the type that they all have."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_letters

import numpy as np

from recnet.formats.source import report
from recnet.structures.columns import Column, Reals, Text
from recnet.structures.numerals import (
    ABSENT_WORDS,
    BRACKETED,
    INFINITY,
    NUMBER,
    TYPESET_NUMBER,
    bare,
    cells_of,
    value_of,
)
from recnet.structures.packing import integers_if_plain
from recnet.structures.scalars import as_number, quote

_LETTERS = frozenset(ascii_letters) - set("nN")
_CODE = re.compile(r"[A-Z]{1,4}[-_]?[0-9]{2,}(?:\.[0-9]+)?|[A-Z]{1,4}[0-9]")
_BAG = re.compile(r"[0-9]++(?: ++[0-9]++)*+")
_SHOWN = 5


def typed(column: Text, spelled: Text | None = None) -> Column:
    """A column of integers if every value is a plain integer, of reals if all are numbers, and else of text.

    That is how users see it. A model goes by each cell's own text, so the column keeps its `cells`. A table
    gives `spelled`, the column before words such as `None` were taken for missing values. Only there does
    `(1.5)` show as a number.
    """
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    found = integers_if_plain(column)
    if found is column and words and (numbers := _numbers(words, brackets=spelled is not None)):
        found = Reals(np.array([*numbers, np.nan])[column.codes])
        found = found.with_cells(cells_of(words, column.codes))
    elif found is column:
        found = with_numerals(column)
    if spelled is None or column.present.all():
        return found
    gaps = [word if word.lower() in ABSENT_WORDS else "" for word in map(str, spelled.vocabulary)]
    if not any(gaps):
        return found
    others = b"" if found.cells is None else found.cells
    return found.with_cells(np.where(column.present, others, cells_of(gaps, spelled.codes)))


def _numbers(words: Sequence[str], *, brackets: bool) -> list[float | None] | None:
    if all(map(NUMBER.fullmatch, words)):
        return [*map(float, words)]
    if not brackets and any(word.startswith("(") for word in words):
        return None
    plain = unsigned(words)
    return [*map(value_of, words)] if plain and all(map(NUMBER.fullmatch, plain)) else None


def unsigned(words: Sequence[str]) -> list[str] | None:
    """The words with `(1.5)` as `1.5` and infinity as `0`, or `None` if none changes or some is no number.

    Without other numbers, `Inf` may be a word, `(1)` a label and `(1,2)` a pair.
    """
    plain, sure = [], False
    for word in words:
        if TYPESET_NUMBER.fullmatch(word):
            sure = True
        elif INFINITY.fullmatch(word):
            word, sure = "0", sure or not word.isalpha()
        elif (inside := BRACKETED.fullmatch(word)) and TYPESET_NUMBER.fullmatch(inside[1]):
            word, sure = inside[1], sure or ("." in word and bare(word) is not None)
        else:
            return None
        plain.append(word)
    return plain if sure and plain != list(words) else None


def with_numerals(column: Text) -> Text:
    """The text column, with `cells` for the words that could be numbers or missing values in
    another column.
    """
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    # Most words are ruled out by their first letter, which is cheaper than a pattern.
    likely = (word for word in words if word[:1] not in _LETTERS)
    kept = {
        word
        for word in likely
        if word.lower() in ABSENT_WORDS or TYPESET_NUMBER.fullmatch(word) or (word[:1] == "(" and bare(word))
    }
    if not kept:
        return column
    return column.with_cells(cells_of([word if word in kept else "" for word in words], column.codes))


def is_code(word: str) -> bool:
    """Whether a word is a code such as `V70.0`, which stands among the numbers of a classification."""
    return _CODE.fullmatch(word) is not None


def name_odd_cells(columns: Mapping[str, Column], lines: Sequence[int], file: str) -> None:
    """Report the cells that make text of a column which is mostly numbers. `lines` has each row's line."""
    found = [
        f"line {lines[rows[0]]}: `{name}` is read as text, since among its numbers it has "
        + ", ".join(
            f"{quote(column.vocabulary[column.codes[row]])} on line {lines[row]}" for row in rows[:_SHOWN]
        )
        + f" and {len(rows) - _SHOWN:,} more" * (len(rows) > _SHOWN)
        for name, column in columns.items()
        if isinstance(column, Text) and (rows := _odd_rows(column))
    ]
    if found:
        report(
            f"{file}, {'; '.join(found)}\n"
            "help: correct a slip, remove a row that is no data, or name marks of absence as `missing`"
        )


def _odd_rows(column: Text) -> list[int]:
    """The first row of each cell that is no number, if numbers are the rule and those cells are no codes.

    A column of whole numbers, with several in some cells, holds bags.
    """
    if column.cells is None:
        return []
    words: Sequence[str] = column.vocabulary  # type: ignore[assignment]
    if all(map(_BAG.fullmatch, words)):
        return []
    counts = np.bincount(column.codes[column.present], minlength=len(words))
    numerals = np.flatnonzero(np.bincount(column.codes[column.present & (column.cells != b"")])).tolist()
    if 3 * len(numerals) < len(words) and 3 * counts[numerals].sum() < counts.sum():
        return []
    gaps = [code for code in numerals if words[code].lower() in ABSENT_WORDS]
    clear = [
        code for code in numerals if as_number(words[code]) is not None or value_of(words[code]) is not None
    ]
    odd = set(range(len(words))).difference(clear, gaps)
    odd = {code for code in odd if not INFINITY.fullmatch(words[code])}
    # Numbers with a comma are not what is odd, if anything else is.
    if len(commas := [code for code in numerals if code in odd and bare(words[code])]) < len(odd):
        clear, odd = clear + commas, odd.difference(commas)
    are_rule = len(clear) > len(odd) or counts[clear].sum() > counts[list(odd)].sum()
    if not odd or not are_rule or all(is_code(words[code]) for code in odd):
        return []
    rows = np.flatnonzero(np.isin(column.codes, list(odd)))
    return sorted(rows[np.unique(column.codes[rows], return_index=True)[1]].tolist())


def told_apart(column: Column) -> Column:
    """The column as text if two cells would be one number, as `1.1` and `1.10` would. A `real` reads both."""
    if not isinstance(column, Reals) or column.cells is None:
        return column
    present = column.present & (column.cells != b"")
    cells, firsts = np.unique(column.cells[present], return_index=True)
    _, values, counts = np.unique(column.data[present][firsts], return_inverse=True, return_counts=True)
    spellings = {
        (value, bare(cell.decode())) for value, cell in zip(values, cells, strict=True) if counts[value] > 1
    }
    if len(spellings) == np.count_nonzero(counts > 1):
        return column
    found = column.categories()
    return Text(found.codes, found.vocabulary)


def text_column(cells: Sequence[str]) -> Text:
    """The cells as codes into their distinct values, in the order in which those first occur."""
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Text(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))
