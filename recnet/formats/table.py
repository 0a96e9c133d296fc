"""A table as plain columns, to be joined to structures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recnet.formats import csv
from recnet.formats.source import File, load
from recnet.structures.table import Table

_CELL = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')


def read_table(
    path: File,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    encoding: str | None = None,
) -> Table:
    """A table's columns by name, for `Structures.with_table`. The options are those of the `csv` format.

    `columns` names the columns of a file with no header. `delimiter=" "` is any run of white space, and is
    found by itself where `columns` names several and the file has no other delimiter.
    """
    source = load(path, encoding)
    text = source.utf8.decode()
    several = isinstance(columns, list | tuple) and len(columns) > 1
    if delimiter == " " or (delimiter is None and several and _spaced(text, len(columns or ()))):
        lines = ("\t".join(_CELL.findall(line)) for line in text.split("\n"))
        source, delimiter = replace(source, content="\n".join(lines).encode(), encoding="utf-8"), "\t"
    store = csv.read(source, columns=columns, delimiter=delimiter, decimal=decimal, missing=missing)
    return Table(store.nodes, source.name)


def _spaced(text: str, width: int) -> bool:
    """Whether white space, and no other delimiter, cuts the first row into `width` cells."""
    row = text.lstrip().partition("\n")[0]
    return len(_CELL.findall(row)) == width and all(row.count(mark) != width - 1 for mark in ",;\t|")
