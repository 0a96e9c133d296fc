"""The rows of a table that are no data: units under the header, totals, and empty rows at the end."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recnet.formats.cells import is_code
from recnet.formats.tables.csv_rows import Row
from recnet.structures.columns import Text
from recnet.structures.numerals import ABSENT_WORDS, INFINITY, NUMBER, bare
from recnet.structures.scalars import quote

_TOTAL = re.compile(r"(?i)\b(?:sub-?)?totals?\b")
_SUMMARY = re.compile(
    r"(?i)(?:(?:grand|overall|sub)[ -]?)?(?:totals?|totale|totaal|sums?|summe?|somme|suma|gesamt\w*)\W*"
    r"|(?:means?|averages?|avg|median|min(?:imum)?|max(?:imum)?|count|s\.?d|st\.? ?dev|std|all|overall)\W*"
)
_SUM = re.compile(r"(?i)tota|sum|somme|gesamt|all")
_MEAN = re.compile(r"(?i)mean|av|all|overall")
_SYMBOL = (
    r"(?:[pnu\u00b5\u03bcmcdhkMG]?(?:m|g|s|l|L|Pa|Hz|V|A|Wh?|J|N|mol|bar|B)|%|\u00b0[CFK]?|deg ?[CF]?|K|h|min"
    r"|sec(?:ond)?s?|hours?|days?|years?|yr|ft|lbs?|mph|bpm|rpm|pp[mb]|mmHg|dB|kcal|USD|EUR|GBP|[$\u20ac\u00a3])"
    r"(?:\^?-?[123]|[\u00b2\u00b3])?"
)
_UNIT = re.compile(rf"\[.+\]|\(.+\)|(?:1/)?{_SYMBOL}(?:[/* \u00b7]{_SYMBOL})*")
_FIGURE = re.compile(r"\W{0,3}\d[\d\W]*+")
_LAST_ROWS = 10


class Doubt(NamedTuple):
    """A row that looks like `what`. Unless `sure` is true, it may be data all the same."""

    row: int
    what: str
    sure: bool = True


class _Figures:
    """A column's cells as numbers, which are worked out only if some row is in doubt."""

    def __init__(self, column: Text) -> None:
        self._column, self.codes = column, column.codes
        self._numbers: NDArray[np.float64] | None = None

    def word(self, row: int) -> str:
        code = self._column.codes[row]
        word = "" if code < 0 else str(self._column.vocabulary[code])
        return "" if word.lower() in ABSENT_WORDS else word

    @property
    def numbers(self) -> NDArray[np.float64]:
        """The number in each row, with NaN for a missing value and infinity for a word."""
        if self._numbers is None:
            numbers = [*(_number(str(word)) for word in self._column.vocabulary), math.nan]
            self._numbers = np.array(numbers)[self._column.codes]
        return self._numbers

    def holds_numbers(self, rows: slice | NDArray[np.bool_]) -> bool:
        codes = self.codes[rows]
        if any(_is_word(str(self._column.vocabulary[code])) for code in codes[codes >= 0][:3]):
            return False  # which spares a column of words the work
        numbers = self.numbers[rows]
        return bool(np.isfinite(numbers).any() and not np.isinf(numbers).any())

    def adds_up(self, row: int, rows: slice | NDArray[np.bool_], fewest: int = 2) -> bool:
        """Whether a cell is the sum of these rows, as far as its digits tell."""
        total, parts = self.numbers[row], self.numbers[rows]
        parts = parts[np.isfinite(parts) & (parts != 0)]
        if not np.isfinite(total) or len(parts) < fewest:
            return False
        decimals = len((bare(self.word(row)) or "").partition(".")[2])
        whole = not decimals and (parts == parts.round()).all()
        rounding = 0 if whole else min(0.5 * 10.0**-decimals * len(parts) ** 0.5, 0.02 * abs(total))
        return math.isclose(parts.sum(), total, rel_tol=1e-9, abs_tol=rounding)


def _number(word: str) -> float:
    if (digits := word if NUMBER.fullmatch(word) else bare(word)) is not None:
        return float(digits)
    return math.nan if word.lower() in ABSENT_WORDS or INFINITY.fullmatch(word) else math.inf


def _is_word(cell: str) -> bool:
    return bool(cell) and _number(cell) == math.inf


def doubts(table: Mapping[str, Text]) -> list[Doubt]:
    columns, count = [*map(_Figures, table.values())], max(map(len, table.values()), default=0)
    if count < 2:
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        labelled = _labelled(table, columns, count)
        data = np.ones(count, bool)
        data[list(labelled)] = False
        found = [] if 0 in labelled else [*_units(columns, data)]
        data[[doubt.row for doubt in found]] = False
        if labelled:
            return [*found, *_totals(columns, labelled, data)]
        return [*found, *_unlabelled_total(columns, data)]


def padding(rows: Sequence[Row], found: Sequence[Doubt]) -> Iterator[Doubt]:
    """The rows of bare delimiters below the data, which a spreadsheet saves of cells that were once used."""
    gone = {doubt.row for doubt in found if doubt.sure}
    for row in reversed(range(len(rows))):
        if (cells := rows[row][1])[1:] and not any(cells):
            yield Doubt(row, "an empty row below the data")
        elif row not in gone:
            return


def _units(columns: list[_Figures], data: NDArray[np.bool_]) -> Iterator[Doubt]:
    first = [column.word(0) for column in columns]
    # Most tables are ruled out by their first two rows.
    if any(cell and not _is_word(cell) and cell != "1" for cell in first):
        return
    below = data & (np.arange(len(data)) > 0)
    dashes = [column for cell, column in zip(first, columns, strict=True) if cell and not cell.strip("-")]
    if len(dashes) == sum(map(bool, first)) > 1 and all(column.holds_numbers(below) for column in dashes):
        yield Doubt(0, "a row of dashes")
        return
    over_numbers = [
        cell
        for cell, column in zip(first, columns, strict=True)
        if cell not in ("", "-", "1") and not _is_word(column.word(1)) and column.holds_numbers(below)
    ]
    known = sum(_UNIT.fullmatch(cell) is not None for cell in over_numbers)
    if len(columns) == 1:
        sure = known > 0 and first[0][0] in "[("
    elif "1" in first:  # the unit of a ratio, or else a value
        sure = known > 1
    else:
        sure = (
            known > 0 or len({cell for cell in over_numbers if cell[0].isalpha() and not is_code(cell)}) > 1
        )
    if sure:
        yield Doubt(0, f"a row of units, such as {quote(over_numbers[0])}")


def _labelled(table: Mapping[str, Text], columns: list[_Figures], count: int) -> dict[int, int]:
    """The rows that call themselves a total, or at the end any summary; each with the column that says so."""
    found: dict[int, int] = {}
    for place, column in enumerate(table.values()):
        words: tuple[str, ...] = column.vocabulary  # type: ignore[assignment]
        if "total" in "\n".join(words).lower():
            codes = [code for code, word in enumerate(words) if len(word) < 50 and _TOTAL.search(word)]
            rows = np.flatnonzero(np.isin(column.codes, codes))
            found = dict.fromkeys(rows.tolist(), place) | found
    for row in range(count - 1, max(count - _LAST_ROWS, 0), -1):
        cells = [column.word(row) for column in columns]
        if places := [place for place, cell in enumerate(cells) if _SUMMARY.fullmatch(cell)]:
            found.setdefault(row, places[0])
        elif any(cells) and row not in found:
            break
    return dict(sorted(found.items()))


def _totals(columns: list[_Figures], labelled: dict[int, int], data: NDArray[np.bool_]) -> Iterator[Doubt]:
    """Yield the labelled rows that may be summaries.

    Rows of one label are left out together or not at all, since it may be a category beside its parts.
    """
    verdicts = dict(_verdicts(columns, labelled, data))
    labels = {row: columns[place].word(row) for row, place in labelled.items()}
    unsure = {label for row, label in labels.items() if not verdicts.get(row)}
    for row in verdicts:
        yield Doubt(row, f"a summary of the others, called {quote(labels[row])}", labels[row] not in unsure)


def _verdicts(
    columns: list[_Figures], labelled: dict[int, int], data: NDArray[np.bool_]
) -> Iterator[tuple[int, bool]]:
    """Each labelled row that may be a summary, and whether it surely is."""
    filled = data & np.any([column.codes >= 0 for column in columns], axis=0)
    last = int(np.flatnonzero(filled).max(initial=0))
    numeric = cache(lambda column: column.holds_numbers(data))
    closed = False
    for before, row in pairwise([-1, *labelled]):
        own, beside = columns[labelled[row]], row - 1 if row else 1
        label, others = own.word(row), [c for c in columns if c is not own and c.word(row)]
        if _recurs(own, row, data):
            continue
        near_end, plain = last < row <= last + _LAST_ROWS, _SUMMARY.fullmatch(label) is not None
        says_total = plain and _TOTAL.search(label) is not None
        capital = label[:1].isupper()  # In running text, the word is in lower case.
        # A total repeats the name of its group, and has no other words.
        news = {column for column in others if column.word(row) != column.word(beside)}
        if not all(map(numeric, news)) or not (figures := list(filter(numeric, others))):
            # Sums of money or percentages, or a sum beside a remark, cannot be checked.
            if (
                near_end
                and says_total
                and capital
                and any(_FIGURE.fullmatch(column.word(row)) for column in others)
            ):
                yield row, False
            continue
        spans: list[slice | NDArray[np.bool_]] = []
        if _SUM.search(label):
            spans = [slice(before + 1, row), data] if near_end or not row else [slice(before + 1, row)]
        fewest = 1 if label.lower().startswith(("sub", f"{own.word(beside).lower()} total")) else 2
        sums = {column for column in figures if any(column.adds_up(row, span, fewest) for span in spans)}
        of_group = _TOTAL.sub("", label).strip(" :") in {column.word(beside) for column in columns} - {""}
        # The third word of a sentence has the number 1 + 2.
        counts = all(column.numbers[row] == column.numbers[beside] + 1 for column in sums)
        adds_up = bool(sums) and (not counts or of_group or (plain and capital and row > last))
        if row > last:
            is_mean = near_end and _MEAN.match(label) is not None and _is_mean(figures, row, data)
            sure = closed = closed or adds_up or is_mean or numeric(own)
            likely = near_end and (says_total or (capital and bool(sums)))
        else:
            # `Total protein` is a measurement of its own, though it is the sum of the two above it.
            likely = adds_up and news <= sums
            sure = (likely and (plain or of_group or label.lower().startswith("sub"))) or numeric(own)
        if sure or likely:
            yield row, sure


def _recurs(column: _Figures, row: int, data: NDArray[np.bool_]) -> bool:
    """Whether a word such as `max` is a value in the rows of data too."""
    return not _TOTAL.search(column.word(row)) and column.codes[row] in column.codes[data]


def _is_mean(figures: list[_Figures], row: int, data: NDArray[np.bool_]) -> bool:
    def holds(column: _Figures) -> bool:
        parts = column.numbers[data]
        parts = parts[np.isfinite(parts)]
        decimals = len((bare(column.word(row)) or "").partition(".")[2])
        rounding = min(0.5 * 10.0**-decimals, 0.02 * float(np.ptp(parts)))
        return bool(np.ptp(parts)) and math.isclose(parts.mean(), column.numbers[row], abs_tol=rounding)

    return all(map(holds, figures))


def _unlabelled_total(columns: list[_Figures], data: NDArray[np.bool_]) -> Iterator[Doubt]:
    """The last row, if its first cell is empty or the one word among numbers, and the others are sums."""
    row, (front, *others) = len(data) - 1, columns
    label, figures = front.word(row), [column for column in others if column.word(row)]
    if (
        not figures
        or not front.word(row - 1)
        or (label and (not _is_word(label) or _is_word(front.word(row - 1))))
    ):
        return
    above = data & (np.arange(len(data)) < row)
    alone = front.holds_numbers(above) if label else not np.isnan(front.numbers[above]).any()
    if alone and all(column.adds_up(row, above, 2 if label else 3) for column in figures):
        yield Doubt(row, "the sum of the others")
