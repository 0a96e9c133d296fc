"""A table with a header, as spreadsheets and people save it, to typed columns."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from recnet.arguments import listing
from recnet.errors import DataError
from recnet.formats import csv_rows
from recnet.formats.cells import text_column, typed
from recnet.formats.csv_rows import Row, is_number
from recnet.formats.source import Source, report
from recnet.structures.arrays import first
from recnet.structures.columns import ABSENT, Column, Text, recode
from recnet.structures.numerals import GAP_WORDS, NO_BREAK, PLAIN, TYPESET_NUMBER
from recnet.structures.scalars import quote

_MISSING = ("NA", "N/A", "#N/A")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    (group, point): re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?")
    for group in f",.' {NO_BREAK}"
    for point in ".,"
    if group != point
}
_ROW_NAMES = "row"
_YEAR = re.compile(r"(?:19|20)\d\d")


class Table(NamedTuple):
    """Each column as integers, reals or text; the same before it was typed; and the line of each row."""

    columns: dict[str, Column]
    cells: dict[str, Text]
    lines: list[int]


def read_table(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    empty_rows: bool = False,
) -> Table:
    """Rows of empty cells are kept only under `empty_rows`. A bad row goes to `source.reject`."""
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
    delimiter, found = csv_rows.split(text, file, delimiter, source.reject)
    names, rows = _table(list(found), given, source)
    if not empty_rows or names[:1] == [""]:
        rows = [row for row in rows if any(row[1])]
    lines = [line for line, _ in rows]
    places = _places(names, rows, file).items()
    listed = {
        name: without_marks(text_column([row[place] for _, row in rows]), marks) for name, place in places
    }
    spelled = listed if marks is not None else {name: without_gap_words(listed[name]) for name in listed}
    cells = {name: _without_typesetting(column, decimal) for name, column in spelled.items()}
    with_commas = [
        name for name in cells if any("," in word for word in _numbers_with_either_mark(cells[name]))
    ]
    if decimal == "," or (decimal is None and _has_decimal_commas(cells.values(), delimiter)):
        cells = {name: _with_points(name, column, lines, file) for name, column in cells.items()}
        if decimal is None and delimiter != ";":
            report(
                f"{file}: took the commas in {listing(with_commas)} for decimal marks; "
                'say so with `decimal=","`, or keep them as text with `decimal="."`'
            )
    else:
        cells |= {name: spelled[name] for name in with_commas}
    return Table({name: typed(column, listed[name]) for name, column in cells.items()}, cells, lines)


def texts(option: str, value: object, file: str) -> list[str]:
    values = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(each, str) for each in values):
        raise DataError(f"`{option}` must be text or a list of texts, not {quote(value)}", file=file)
    return list(values)


def _table(rows: list[Row], given: list[str], source: Source) -> tuple[list[str], list[Row]]:
    """The names of the columns, and the rows of data, each with a cell per name."""
    file, filled = source.name, [row for row in rows if row[1]]
    names, header_line = given, 0
    if not given:
        start = next((at for at, (_, cells) in enumerate(filled) if any(cells)), None)
        if start is None:
            return [], []
        (header_line, header), filled = filled[start], filled[start + 1 :]
        names = [name.strip() for name in header]
        _check_header(names, [cells for _, cells in filled], file, header_line)
    if len(names) > 1:
        filled = [row for row in filled if len(row[1]) == len(names) or not csv_rows.is_comment(row[1])]
    # Some programs end every row of data with a delimiter.
    if filled and all(len(cells) == len(names) + 1 and not cells[-1] for _, cells in filled):
        filled = [(line, cells[:-1]) for line, cells in filled]
    header_name = "`columns`" if given else f"the header on line {header_line}"
    filled = [row for row in filled if _fits(row, names, header_name, source)]
    if len(names) == 1 and filled:
        for line, cells in rows:
            if not cells and filled[0][0] < line < filled[-1][0]:
                reason = "in one column, a blank line may be a missing step or none; write NA, or remove it"
                raise DataError(reason, file=file, line=line)
    return names, filled


def _fits(row: Row, names: list[str], header: str, source: Source) -> bool:
    line, cells = row
    if len(cells) != len(names):
        reason = (
            f"this row has {len(cells)} cell{'s' * (len(cells) != 1)}, but {header} has {len(names)}; "
            "a cell that holds the delimiter needs quotes, and a title needs a blank line below it"
        )
    elif cells == names and len(names) > 1:
        reason = "this row repeats the header"
    else:
        return True
    source.reject(DataError(reason, file=source.name, line=line))
    return False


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


def without_gap_words(column: Text) -> Text:
    """Without words such as `None`, if all the others are numbers."""
    others = [word for word in map(str, column.vocabulary) if word.lower() not in GAP_WORDS]
    among_numbers = len(others) < len(column.vocabulary) and _plain_numbers(others, None) is not None
    return _only(column, others) if among_numbers else column


def _only(column: Text, words: list[str]) -> Text:
    if len(words) == len(column.vocabulary):
        return column
    codes = {word: code for code, word in enumerate(words)}
    return Text(recode(column.codes, [codes.get(str(word), ABSENT) for word in column.vocabulary]), words)


def _numbers_with_either_mark(column: Text) -> list[str]:
    words = [str(word) for word in column.vocabulary]
    return words if all(map(is_number, words)) else []


def _without_typesetting(column: Text, decimal: str | None) -> Text:
    words = _plain_numbers([str(word) for word in column.vocabulary], decimal)
    return column if words is None else _respelled(column, words)


def _plain_numbers(words: list[str], decimal: str | None) -> list[str] | None:
    """With plain signs and digits, and without clear marks of thousands; `None` unless all are numbers."""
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
    """Semicolons go with decimal commas. Otherwise `1,2` may be a list, as it is beside a decimal point."""
    numbers = [word for column in columns for word in _numbers_with_either_mark(column)]
    commas = any("," in word and not _COULD_BE_THOUSANDS.fullmatch(word) for word in numbers)
    return commas and (delimiter == ";" or not any("." in word for word in numbers))


def _with_points(name: str, column: Text, lines: list[int], file: str) -> Text:
    words = _numbers_with_either_mark(column)
    for code, word in enumerate(words):
        if "." in word and _COULD_BE_THOUSANDS.fullmatch(word):
            reason = f"in `{name}`, {word} may count thousands, since decimals follow a comma in this file"
            raise DataError(
                f"{reason}; remove the point", file=file, line=lines[first(column.codes == code) or 0]
            )
    return _respelled(column, [word.replace(",", ".") for word in words]) if words else column
