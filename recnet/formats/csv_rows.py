"""Delimited text to rows of cells, as in RFC 4180.

Python's `csv` cannot serve: when strict it refuses a space after a closing quote, and otherwise a quote that
is never closed swallows the rest of the file.
"""

import re
from collections.abc import Iterator
from itertools import islice

from recnet.errors import DataError

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells. A blank line has none."""

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"? *(?:\n|\Z)')  # Excel's first line
_ROWS_SAMPLED = 20


def split(text: str, file: str, delimiter: str | None) -> tuple[str, Iterator[Row]]:
    """The delimiter, found if none is given, and the rows."""
    if declared := _DECLARED.match(text):
        text, delimiter = "\n" + text[declared.end() :], delimiter or declared[1]
    delimiter = delimiter or _find_delimiter(text, file)
    return delimiter, _rows(text, file, delimiter)


def _rows(text: str, file: str, delimiter: str) -> Iterator[Row]:
    spaces, end = " \t\u00a0".replace(delimiter, ""), re.escape(delimiter)
    cell = re.compile(rf'[{spaces}]*+(?:"((?:[^"]++|"")*+)"[{spaces}]*+|(?!")([^{end}\n]*+))({end}|\n|\Z)')
    at, line = 0, 1
    while at < len(text):
        stop = text.find("\n", at)
        plain = text[at:] if stop < 0 else text[at:stop]
        if '"' not in plain:
            yield line, [part.strip(spaces) for part in plain.split(delimiter)] if plain.strip(spaces) else []
            at, line = at + len(plain) + 1, line + 1
            continue
        start, after = at, delimiter
        cells: list[str] = []
        while after == delimiter:
            if not (found := cell.match(text, at)):
                reason = (
                    f"the quote that opens cell {len(cells) + 1} is not closed where the cell ends; "
                    'a quote inside quotes is written twice, as ""'
                )
                raise DataError(reason, file=file, line=line)
            quoted, bare, after = found.groups()
            cells.append(bare.rstrip(spaces) if quoted is None else quoted.replace('""', '"'))
            at = found.end()
        yield line, cells
        line += text.count("\n", start, at)


def _find_delimiter(text: str, file: str) -> str:
    widths = {delimiter: _widths(text, delimiter) for delimiter in _DELIMITERS}
    in_header = [delimiter for delimiter, found in widths.items() if found and found[0] > 1]
    if not in_header:
        # One column, unless the rows say that their header is broken or under a title.
        in_rows = (each for each in ";\t" if min(widths[each][-2:] or [1]) > 1)
        return next(in_rows, ",")
    even = [delimiter for delimiter in in_header if len(set(widths[delimiter])) == 1]
    if len(even) > 1:
        reason = f"both {even[0]!r} and {even[1]!r} could separate these cells; name one as the `delimiter`"
        raise DataError(reason, file=file, line=text.count("\n", 0, len(text) - len(text.lstrip())) + 1)
    return max(even or in_header, key=lambda delimiter: widths[delimiter][0])


def _widths(text: str, delimiter: str) -> list[int]:
    """The number of cells in each of the first rows; 0 for one that cannot be split."""
    widths = []
    try:
        for cells in islice((cells for _, cells in _rows(text, "", delimiter) if cells), _ROWS_SAMPLED):
            widths.append(len(cells))
    except DataError:
        widths.append(0)
    return widths


def is_table(text: str) -> bool:
    """Whether a text starts with rows that have the same number of cells, and more than one."""
    samples = (_widths(text, delimiter) for delimiter in _DELIMITERS)
    return bool(_DECLARED.match(text)) or any(
        len(widths) > 1 and widths[0] == widths[1] > 1 for widths in samples
    )
