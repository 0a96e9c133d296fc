"""A table as plain columns, to be joined to structures."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from recnet.formats.source import File, Source, load
from recnet.formats.tables import csv_table
from recnet.structures.table import Table

_CELL = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')
_MARKS = ",;\t|"
_BYTES_SAMPLED = 1 << 17


def read_table(
    path: File,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    quoting: bool | None = None,
    summaries: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read a table's columns by name, for `Structures.with_table`. The options are those of the `csv` format.

    `columns` names the columns of a file that has no header. `delimiter=" "` is any run of white space.
    """
    source = load(path, encoding)
    table = read_source(
        source,
        columns=columns,
        delimiter=delimiter,
        decimal=decimal,
        missing=missing,
        quoting=quoting,
        summaries=summaries,
    )
    return Table(table.columns, source.name, table.lines)


def read_source(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    **options: Any,
) -> csv_table.Table:
    """Call `csv_table.read_table` on a table whose cells may also be separated by white space."""
    width = len(csv_table.texts("columns", columns, source.name))
    if delimiter == " " or (delimiter is None and _is_spaced(_outer_lines(source.utf8), width)):
        text = source.utf8.decode()
        if '"' in text:
            text = "\n".join("\t".join(_CELL.findall(line)) for line in text.split("\n"))
        else:
            text = "\n".join(map("\t".join, map(str.split, text.split("\n"))))
        source, delimiter = replace(source, content=text.encode(), encoding="utf-8"), "\t"
        quoting = quoting is not False
    return csv_table.read_table(source, columns=columns, delimiter=delimiter, quoting=quoting, **options)


def _outer_lines(utf8: bytes) -> list[str]:
    """The lines at the start and the end of a text, which are all of a short one."""
    if len(utf8) > 2 * _BYTES_SAMPLED:
        start, end = utf8.find(b"\n", _BYTES_SAMPLED), utf8.rfind(b"\n", 0, -_BYTES_SAMPLED)
        utf8 = utf8[:start] + utf8[end:] if 0 <= start < end else utf8
    return utf8.decode().split("\n")


def _is_spaced(lines: list[str], width: int) -> bool:
    """Whether white space, and nothing else, cuts the first row and the last alike. A `width` of 0 is any."""
    rows = [line.strip() for line in lines if line.strip() and not line.startswith("#")] or [""]
    top, bottom = (len(_CELL.findall(row)) for row in (rows[0], rows[-1]))
    if width:
        return top == width > 1 and all(rows[0].count(mark) != width - 1 for mark in _MARKS)
    return top == bottom > 1 and not any(mark in rows[0] for mark in _MARKS) and ";" not in rows[-1]
