"""This module reads a table with a header, as spreadsheets and people save it, into typed columns."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.cells import name_odd_cells, text_column, typed, unsigned
from recnet.formats.source import Source, report
from recnet.formats.tables import csv_bulk, csv_rows, csv_summaries
from recnet.formats.tables.csv_rows import Row, is_number
from recnet.structures.arrays import first
from recnet.structures.columns import ABSENT, Column, Text, recode
from recnet.structures.numerals import ABSENT_WORDS, INFINITY, NO_BREAK, NUMBER, PLAIN, TYPESET_NUMBER
from recnet.structures.scalars import quote, uncommented

_MISSING = ("NA", "N/A", "#N/A")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    (group, point): re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?")
    for group in f",.' {NO_BREAK}"
    for point in ".,"
    if group != point
}
_ROW_NAMES = "row"
_ROWS_NAMED = 5
_ROWS_BEFORE_BULK = 1000
_YEAR = re.compile(r"(?:19|20)\d\d")


class Table(NamedTuple):
    """A table's columns as integers, reals or text; their cells before typing; and the line of each row."""

    columns: dict[str, Column]
    cells: dict[str, Text]
    lines: Sequence[int]


def read_table(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    quoting: bool | None = None,
    summaries: bool = False,
    empty_rows: bool = False,
    keys: Collection[str] = (),
    identifiers: Callable[[list[str]], Sequence[int]] | None = None,
) -> Table:
    """Read a table. Rows of empty cells are kept only under `empty_rows`. A bad row goes to `source.reject`.

    The columns `keys` hold names, so a word among their numbers is nothing odd. So do those at the places
    that `identifiers` finds in the header. They are the first `cells`, as written, and no `columns`.
    """
    file = source.name
    if delimiter is not None and (
        not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\n'
    ):
        raise DataError(f"`delimiter` must be one character and no quote, not {quote(delimiter)}", file=file)
    if decimal not in (None, ".", ","):
        raise DataError(f"`decimal` must be '.' or ',', not {quote(decimal)}", file=file)
    given = texts("columns", columns, file)
    marks = None if missing is None else texts("missing", missing, file)

    text = source.utf8.decode()
    if not given:
        text, title = csv_rows.without_title(text, delimiter)
        if title:
            report(f"{file}, line {title[0]}: took {quote(title[1])} for a title above the header")
    delimiter, quoting, found = csv_rows.split(text, file, delimiter, quoting, source.reject)
    head = list(islice(found, _ROWS_BEFORE_BULK))
    rows: list[Row] = []
    lines: Sequence[int]
    if identifiers and (long := _in_bulk(head, given, source, delimiter, quoting)):
        names, places, written, lines = long
    else:
        names, rows = _table([*head, *found], given, source)
        if not empty_rows or names[:1] == [""]:
            rows = [row for row in rows if any(row[1])]
        places, lines = _places(names, rows, file), [line for line, _ in rows]
        written = {name: text_column([row[place] for _, row in rows]) for name, place in places.items()}
    chosen = identifiers(names) if identifiers else ()
    own = [name for wanted in chosen for name, place in places.items() if place == wanted]
    listed = {name: without_marks(column, [] if name in own else marks) for name, column in written.items()}
    if not summaries:
        listed, lines = _without_summaries(listed, rows, lines, file)
    exact = {name: listed.pop(name) for name in own}
    signed = listed if marks is not None else {name: without_absent_words(listed[name]) for name in listed}
    spelled = {name: _without_signs(column) for name, column in signed.items()}
    cells = {name: _without_typesetting(column, decimal) for name, column in spelled.items()}
    with_commas = [
        name
        for name, column in cells.items()
        if "," in "".join(map(str, column.vocabulary)) and _numbers_with_either_mark(column)
    ]
    if decimal == "," or (decimal is None and with_commas and _has_decimal_commas(cells.values(), delimiter)):
        cells = {name: _with_points(name, column, lines, file) for name, column in cells.items()}
        if decimal is None and delimiter != ";":
            report(
                f"{file}: took the commas in {listing(with_commas)} for decimal marks; "
                'say so with `decimal=","`, or keep them as text with `decimal="."`'
            )
    else:
        cells |= {name: spelled[name] for name in with_commas}
    cells |= {name: _with_signs(cells[name], own) for name, own in signed.items() if own is not spelled[name]}
    values = {name: typed(column, listed[name]) for name, column in cells.items()}
    name_odd_cells({name: values[name] for name in values if name not in keys}, lines, file)
    return Table(values, exact | cells, lines)


def _in_bulk(
    head: list[Row], given: list[str], source: Source, delimiter: str, quoting: bool
) -> tuple[list[str], dict[str, int], dict[str, Text], range] | None:
    """The header, places, columns and lines of a long table that starts with `head`, if it is regular."""
    if len(head) < _ROWS_BEFORE_BULK:
        return None
    try:
        names, rows = _table(head, given, replace(source, skip_bad=False))
    except DataError:
        return None
    if not rows or not all(names[1:]):
        return None
    columns = csv_bulk.columns_from(source.utf8, rows[0][0], len(names), delimiter, quoting)
    if columns is None or names[-1] in columns[-1].vocabulary:  # A row may repeat the header.
        return None
    lines = range(rows[0][0], rows[0][0] + len(columns[0]))
    places = _places(names, rows, source.name)
    return names, places, {name: columns[place] for name, place in places.items()}, lines


def _without_summaries(
    table: dict[str, Text], rows: list[Row], lines: Sequence[int], file: str
) -> tuple[dict[str, Text], Sequence[int]]:
    found = csv_summaries.doubts(table)
    found = sorted([*found, *csv_summaries.padding(rows, found)])
    if unsure := [doubt for doubt in found if not doubt.sure]:
        report(f"{file}, {_named(unsure, lines, 'read this row as data, but it may be')}")
    if not (sure := [doubt for doubt in found if doubt.sure]):
        return table, lines
    report(f"{file}, {_named(sure, lines, 'left out')}\nhelp: `summaries=True` reads such rows as data")
    data = np.delete(np.arange(len(lines)), [doubt.row for doubt in sure])
    kept = {name: Text(*column.take(data).used()) for name, column in table.items()}
    return kept, [lines[row] for row in data.tolist()]


def _named(doubts: list[csv_summaries.Doubt], lines: Sequence[int], verb: str) -> str:
    named = "; ".join(f"line {lines[doubt.row]}: {verb} {doubt.what}" for doubt in doubts[:_ROWS_NAMED])
    return named + f"; and {len(doubts) - _ROWS_NAMED:,} more such rows" * (len(doubts) > _ROWS_NAMED)


def texts(option: str, value: object, file: str) -> list[str]:
    values = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(each, str) for each in values):
        raise DataError(f"`{option}` must be text or a list of texts, not {quote(value)}", file=file)
    return list(values)


def _table(rows: list[Row], given: list[str], source: Source) -> tuple[list[str], list[Row]]:
    """The names of the columns, and the rows of data, each with a cell per name."""
    file, filled = source.name, [row for row in rows if row[1]]
    names, header, header_line = given, given, 0
    if not given:
        start = next((at for at, (_, cells) in enumerate(filled) if any(cells)), None)
        if start is None:
            return [], []
        (header_line, header), filled = filled[start], filled[start + 1 :]
        header = [name.strip() for name in header]
        names = _without_comment_mark(header, next((cells for _, cells in filled), []))
        if _lacks_row_names(names, filled, source):
            names = header = ["", *names]
        _check_header(names, [cells for _, cells in filled], file, header_line)
    if len(names) > 1:
        filled = [row for row in filled if len(row[1]) == len(names) or not csv_rows.is_comment(row[1])]
    # Some programs end every row of data with a delimiter.
    if filled and all(len(cells) == len(names) + 1 and not cells[-1] for _, cells in filled):
        filled = [(line, cells[:-1]) for line, cells in filled]
    header_name = "`columns`" if given else f"the header on line {header_line}"
    filled = list(_fitting(filled, names, header, header_name, source))
    if len(names) == 1 and filled:
        for line, cells in rows:
            if not cells and filled[0][0] < line < filled[-1][0]:
                reason = "in one column, a blank line may be a missing step or none; write NA, or remove it"
                raise DataError(reason, file=file, line=line)
    return names, filled


def _without_comment_mark(names: list[str], below: list[str]) -> list[str]:
    """The names without the mark that makes NumPy's header a comment.

    In `#rooms,#beds` it says "number of".
    """
    first, *others = names
    if set(first) == {"#"} and others and len(below) == len(others):
        return others
    name = uncommented(first)
    return names if name in others or any(other.startswith("#") for other in others) else [name, *others]


def _lacks_row_names(names: list[str], rows: list[Row], source: Source) -> bool:
    """Whether the rows are numbered in quotes with no cell in the header, as R's `write.table`
    writes them.
    """
    numbered = (
        len(cells) == len(names) + 1 and cells[0] == str(number) for number, (_, cells) in enumerate(rows, 1)
    )
    return all(numbered) and any(cells[-1] for _, cells in rows) and b'"\n"1"' in source.utf8


def _fitting(
    rows: list[Row], names: list[str], spelled: list[str], header: str, source: Source
) -> Iterator[Row]:
    width = len(names)
    for row in rows:
        line, cells = row
        if len(cells) != width:
            reason = (
                f"this row has {len(cells)} cell{'s' * (len(cells) != 1)}, but {header} has {width}; "
                "a cell that holds the delimiter needs quotes, and a title needs a blank line below it"
            )
        elif cells[-1] == names[-1] and cells in (names, spelled) and width > 1:
            reason = "this row repeats the header"
        else:
            yield row
            continue
        source.reject(DataError(reason, file=source.name, line=line))


def _check_header(names: list[str], below: list[list[str]], file: str, line: int) -> None:
    if names == ["", *map(str, range(len(names) - 1))]:  # as pandas writes an array
        return
    numbers = [name for name in names if is_number(name)]
    # Years and counts may name columns, but a lone number in front may also be the label of a row of data.
    doubt = numbers == names[:1] and not _YEAR.fullmatch(names[0]) and _is_like_labelled_rows(names, below)
    no_names = doubt and not all(re.fullmatch(r"[\w.-]*", name) for name in names)
    if len(numbers) == sum(map(bool, names)) or not all(map(str.isdigit, numbers)) or no_names:
        reason = (
            f"the first row must name the columns, but holds the number {numbers[0]}; "
            "add a header, or give the names as `columns`"
        )
        raise DataError(reason, file=file, line=line)
    if doubt:
        report(f"{file}, line {line}: took this row for the header; if it is data, give names as `columns`")


def _is_like_labelled_rows(names: list[str], below: list[list[str]]) -> bool:
    """Whether the next row too is a count and then no number."""
    cells = next((cells for cells in below if len(cells) == len(names)), [""])
    return cells[0].isdigit() and not any(map(is_number, cells[1:]))


def _places(names: list[str], rows: list[Row], file: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if name in places:
            raise DataError(f"columns {places[name] + 1} and {place + 1} are both called `{name}`", file=file)
        if not name:
            if (line := next((line for line, cells in rows if cells[place]), None)) is None:
                continue
            if place:
                reason = f"column {place + 1} has a value here, but no name in the header (the first row)"
                raise DataError(reason, file=file, line=line)
            name = _ROW_NAMES
            while name in names:
                name += "_"
        places[name] = place
    return places


def without_marks(column: Text, marks: list[str] | None) -> Text:
    absent = {"", *(_MISSING if marks is None else marks)}
    return _only(column, [word for word in map(str, column.vocabulary) if word not in absent])


def without_absent_words(column: Text) -> Text:
    """The column with words such as `None` made absent, if all the other words are numbers."""
    others = [word for word in map(str, column.vocabulary) if word.lower() not in ABSENT_WORDS]
    if len(others) == len(column.vocabulary) or _plain_numbers(unsigned(others) or others, None) is None:
        return column
    return _only(column, others)


def _without_signs(column: Text) -> Text:
    """The column without brackets and infinities, so that its decimal and thousands marks can be judged."""
    words = [str(word) for word in column.vocabulary]
    plain = None if all(map(NUMBER.fullmatch, words)) else unsigned(words)
    return column if plain is None else _respelled(column, plain)


def _with_signs(plain: Text, signed: Text) -> Text:
    """Restore the brackets and infinities of `signed` in `plain`, which may have been respelled since."""
    codes = np.zeros(len(signed.vocabulary), np.int32)
    codes[signed.codes[signed.present]] = plain.codes[signed.present]
    pairs = zip(map(str, signed.vocabulary), (str(plain.vocabulary[code]) for code in codes), strict=True)
    words = [old if INFINITY.fullmatch(old) else f"({new})" if old[0] == "(" else new for old, new in pairs]
    return _respelled(signed, words)


def _only(column: Text, words: list[str]) -> Text:
    if len(words) == len(column.vocabulary):
        return column
    codes = {word: code for code, word in enumerate(words)}
    return Text(recode(column.codes, [codes.get(str(word), ABSENT) for word in column.vocabulary]), words)


def _numbers_with_either_mark(column: Text) -> list[str]:
    words = [str(word) for word in column.vocabulary]
    return words if all(map(is_number, words)) else []


def _without_typesetting(column: Text, decimal: str | None) -> Text:
    words: list[str] | None = [str(word) for word in column.vocabulary]
    words = None if not words or all(map(NUMBER.fullmatch, words)) else _plain_numbers(words, decimal)
    return column if words is None else _respelled(column, words)


def _plain_numbers(words: list[str], decimal: str | None) -> list[str] | None:
    """The words with plain signs and digits and no clear thousands marks, or `None` unless all are
    numbers.
    """
    if not all(map(TYPESET_NUMBER.fullmatch, words)):
        return None
    words = [word.translate(PLAIN) for word in words]
    for (group, point), number in _GROUPED.items():
        clear = (group in word and (point in word or group == NO_BREAK) for word in words)
        if decimal in (None, point) and any(clear) and all(map(number.fullmatch, words)):
            words = [word.replace(group, "") for word in words]
    return words if all(map(is_number, words)) else None


def _respelled(column: Text, words: list[str]) -> Text:
    distinct = text_column(words)
    return Text(recode(column.codes, distinct.codes.tolist()), distinct.vocabulary)


def _has_decimal_commas(columns: Iterable[Text], delimiter: str) -> bool:
    """Whether commas are decimal marks.

    They go with semicolons; beside a decimal point, `1,2` may be a list.
    """
    numbers = [word for column in columns for word in _numbers_with_either_mark(column)]
    commas = any("," in word and not _COULD_BE_THOUSANDS.fullmatch(word) for word in numbers)
    return commas and (delimiter == ";" or not any("." in word for word in numbers))


def _with_points(name: str, column: Text, lines: Sequence[int], file: str) -> Text:
    words = _numbers_with_either_mark(column)
    for code, word in enumerate(words):
        if "." in word and _COULD_BE_THOUSANDS.fullmatch(word):
            reason = f"in `{name}`, {word} may count thousands, since decimals follow a comma in this file"
            raise DataError(
                f"{reason}; remove the point", file=file, line=lines[first(column.codes == code) or 0]
            )
    return _respelled(column, [word.replace(",", ".") for word in words]) if words else column
