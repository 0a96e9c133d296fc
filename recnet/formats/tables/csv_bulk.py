"""This module cuts a long run of regular rows into columns, with no Python loop over the rows."""

import csv
import io
from array import array
from collections import defaultdict
from itertools import chain, count, islice

import numpy as np

from recnet.formats.tables.csv_rows import Row
from recnet.structures.columns import Text

_ROWS_AT_ONCE = 4096
_SPACES = " \t\N{NO-BREAK SPACE}"


def columns_below(utf8: bytes, rows: list[Row], delimiter: str, quoting: bool) -> list[Text] | None:
    """The columns of the consecutive `rows` and of all the lines below them, as `csv_rows` would cut those.

    The result is `None` unless each of the lines is a row of the same width, whose first cell is filled.
    """
    width, last = len(rows[0][1]), rows[-1][0]
    lines = io.TextIOWrapper(io.BytesIO(utf8.rstrip(b"\n")), "utf-8", newline="\n")
    reader = csv.reader(
        islice(lines, last, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
        strict=True,
    )
    tables = [defaultdict[str, int](count().__next__) for _ in range(width)]
    codes = [array("i") for _ in range(width)]
    records = chain((cells for _, cells in rows), reader)
    try:
        while some := list(islice(records, _ROWS_AT_ONCE)):
            if set(map(len, some)) != {width}:
                return None
            for cells, table, own in zip(zip(*some, strict=True), tables, codes, strict=True):
                own.extend(map(table.__getitem__, cells))
    except csv.Error:
        return None
    if len(codes[0]) != len(rows) + reader.line_num or "" in tables[0]:
        return None
    # Whether spaces around a cell are its own depends on its quotes.
    if any(cell != cell.strip(_SPACES) for table in tables for cell in table):
        return None
    return [Text(np.frombuffer(own, np.intc), list(table)) for own, table in zip(codes, tables, strict=True)]
