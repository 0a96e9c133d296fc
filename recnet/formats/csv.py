"""Tables with a header. A row is a step of a sequence, and a column is an attribute."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from recnet.arguments import listing
from recnet.errors import DataError
from recnet.formats import csv_rows
from recnet.formats.cells import NUMBER, text_column, typed
from recnet.formats.csv_rows import Row
from recnet.formats.source import Source
from recnet.structures.arrays import first, offsets_of
from recnet.structures.columns import ABSENT, Text, recode
from recnet.structures.origins import Origins
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store, take_all

_MISSING = ("NA", "N/A", "#N/A")
_MISSING_AMONG_NUMBERS = frozenset({"na", "n/a", "nan", "null", "none"})  # Elsewhere they may be words.
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ROW_NAMES = "row"


def read(
    source: Source,
    *,
    by: str | Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
) -> Store:
    file = source.name
    if delimiter is not None and (
        not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\n'
    ):
        raise DataError(f"`delimiter` must be one character and no quote, not {quote(delimiter)}", file=file)
    if decimal not in (None, ".", ","):
        raise DataError(f"`decimal` must be '.' or ',', not {quote(decimal)}", file=file)
    keys, given = _texts("by", by, file), _texts("columns", columns, file)
    marks = None if missing is None else _texts("missing", missing, file)

    delimiter, found = csv_rows.split(source.utf8.decode(), file, delimiter)
    names, rows = _table(list(found), given, file)
    if keys or names[:1] == [""]:
        # A spreadsheet's empty rows. With neither a key nor row names, such a row is a step without values.
        rows = [row for row in rows if any(row[1])]
    lines = [line for line, _ in rows]
    cells = {
        name: _without_marks(text_column([row[place] for _, row in rows]), marks)
        for name, place in _places(names, rows, file).items()
    }
    if decimal == "," or (decimal is None and delimiter == ";" and _has_decimal_commas(cells.values())):
        cells = {name: _with_points(name, column, lines, file) for name, column in cells.items()}

    order, offsets = _sequences(cells, keys, lines, file)
    starts = order[offsets[:-1]]
    values = {name: typed(column) for name, column in cells.items()}
    skeleton = Skeleton.chains(offsets, Origins.of(len(starts), file, np.array(lines, np.int64)[starts]))
    return Store(skeleton, take_all(values, order), {key: values[key].take(starts) for key in keys})


def _texts(option: str, value: object, file: str) -> list[str]:
    values = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(each, str) for each in values):
        raise DataError(f"`{option}` must be text or a list of texts, not {quote(value)}", file=file)
    return list(values)


def _table(rows: list[Row], given: list[str], file: str) -> tuple[list[str], list[Row]]:
    """The names of the columns, and the rows of data, each with a cell per name."""
    filled = [row for row in rows if row[1]]
    names, header_line = given, 0
    if not given:
        start = next((at for at, (_, cells) in enumerate(filled) if any(cells)), None)
        if start is None:
            return [], []
        (header_line, header), filled = filled[start], filled[start + 1 :]
        names = [name.strip() for name in header]
        _check_header(names, file, header_line)
    # Some programs end every row of data with a delimiter.
    if filled and all(len(cells) == len(names) + 1 and not cells[-1] for _, cells in filled):
        filled = [(line, cells[:-1]) for line, cells in filled]
    for line, cells in filled:
        if len(cells) != len(names):
            where = "`columns`" if given else f"the header on line {header_line}"
            reason = (
                f"this row has {len(cells)} cell{'s' * (len(cells) != 1)}, but {where} has {len(names)}; "
                "a cell that holds the delimiter needs quotes, and nothing may stand above the header"
            )
            raise DataError(reason, file=file, line=line)
        if cells == names and len(names) > 1:
            raise DataError("this row repeats the header", file=file, line=line)
    if len(names) == 1 and filled:
        for line, cells in rows:
            if not cells and filled[0][0] < line < filled[-1][0]:
                reason = "in one column, a blank line may be a missing step or none; write NA, or remove it"
                raise DataError(reason, file=file, line=line)
    return names, filled


def _check_header(names: list[str], file: str, line: int) -> None:
    if names == ["", *map(str, range(len(names) - 1))]:  # as pandas writes an array
        return
    numbers = [name for name in names if NUMBER.fullmatch(name.replace(",", "."))]
    if len(numbers) == sum(map(bool, names)) or not all(map(str.isdigit, numbers)):
        reason = (
            f"the first row must name the columns, but holds the number {numbers[0]}; "
            "add a header, or give the names as `columns`"
        )
        raise DataError(reason, file=file, line=line)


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


def _without_marks(column: Text, marks: list[str] | None) -> Text:
    absent = {"", *(_MISSING if marks is None else marks)}
    words = [word for word in map(str, column.vocabulary) if word not in absent]
    if marks is None:
        others = [word for word in words if word.lower() not in _MISSING_AMONG_NUMBERS]
        if len(others) < len(words) and all(NUMBER.fullmatch(word.replace(",", ".")) for word in others):
            words = others
    if len(words) == len(column.vocabulary):
        return column
    codes = {word: code for code, word in enumerate(words)}
    return Text(recode(column.codes, [codes.get(str(word), ABSENT) for word in column.vocabulary]), words)


def _numbers_with_either_mark(column: Text) -> list[str]:
    words = [str(word) for word in column.vocabulary]
    return words if all(NUMBER.fullmatch(word.replace(",", ".")) for word in words) else []


def _has_decimal_commas(columns: Iterable[Text]) -> bool:
    return any(
        "," in word and not _COULD_BE_THOUSANDS.fullmatch(word)
        for column in columns
        for word in _numbers_with_either_mark(column)
    )


def _with_points(name: str, column: Text, lines: list[int], file: str) -> Text:
    words = _numbers_with_either_mark(column)
    for code, word in enumerate(words):
        if "." in word and _COULD_BE_THOUSANDS.fullmatch(word):
            reason = f"in `{name}`, {word} may count thousands, since decimals follow a comma in this file"
            raise DataError(
                f"{reason}; remove the point", file=file, line=lines[first(column.codes == code) or 0]
            )
    return Text(column.codes, [word.replace(",", ".") for word in words]) if words else column


def _sequences(
    cells: Mapping[str, Text], keys: list[str], lines: list[int], file: str
) -> tuple[np.ndarray, np.ndarray]:
    """The rows, sequence after sequence, and where each sequence starts among them."""
    groups = np.zeros(len(lines), np.int64)
    for key in keys:
        if key not in cells:
            raise DataError(
                f"`by` names no column: there is {listing(cells, most=30)}, but no `{key}`", file=file
            )
        if (row := first(~cells[key].present)) is not None:
            raise DataError(f"this row has no `{key}`, so it is in no sequence", file=file, line=lines[row])
        pairs = groups * len(cells[key].vocabulary) + cells[key].codes
        _, firsts, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        groups = np.argsort(np.argsort(firsts))[inverse]
    return np.argsort(groups, kind="stable"), offsets_of(np.bincount(groups))
