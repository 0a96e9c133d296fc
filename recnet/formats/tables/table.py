"""A table as plain columns, to be joined to structures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recnet.formats.source import File, load
from recnet.formats.tables import csv_table
from recnet.structures.table import Table

_CELL = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')
_MARKS = ",;\t|"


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
    lines = source.utf8.decode().split("\n")
    width = len(csv_table.texts("columns", columns, source.name))
    if delimiter == " " or (delimiter is None and _is_spaced(lines, width)):
        text = "\n".join("\t".join(_CELL.findall(line)) for line in lines)
        source, delimiter = replace(source, content=text.encode(), encoding="utf-8"), "\t"
        quoting = quoting is not False
    table = csv_table.read_table(
        source,
        columns=columns,
        delimiter=delimiter,
        decimal=decimal,
        missing=missing,
        quoting=quoting,
        summaries=summaries,
    )
    return Table(table.columns, source.name, table.lines)


def _is_spaced(lines: list[str], width: int) -> bool:
    """Whether white space, and nothing else, cuts the first row and the last alike. A `width` of 0 is any."""
    rows = [line.strip() for line in lines if line.strip() and not line.startswith("#")] or [""]
    top, bottom = (len(_CELL.findall(row)) for row in (rows[0], rows[-1]))
    if width:
        return top == width > 1 and all(rows[0].count(mark) != width - 1 for mark in _MARKS)
    return top == bottom > 1 and not any(mark in rows[0] for mark in _MARKS) and ";" not in rows[-1]
