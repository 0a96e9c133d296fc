"""The files of one TU Dortmund data set. Each has a row of numbers per graph, node or edge."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.source import Source, load, report
from recnet.structures.arrays import first
from recnet.structures.columns import Column
from recnet.structures.numerals import ABSENT_WORDS
from recnet.structures.packing import pack
from recnet.structures.scalars import as_number, is_plain_integer, quote

_FILE = re.compile(
    r"(.+)_(A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt(?:\.gz)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Numbers:
    file: str
    lines: list[int]
    values: NDArray[Any]

    def error(self, reason: str, row: int) -> DataError:
        return DataError(reason, file=self.file, line=self.lines[row])


class Files:
    def __init__(self, source: Source, name: str | None) -> None:
        if source.path is None or not source.path.is_dir():
            raise DataError("`tu` is a folder of files; give the folder's path", file=source.name)
        found = {path: _FILE.fullmatch(path.name) for path in sorted(source.path.iterdir())}
        parts = {path: part.groups() for path, part in found.items() if part and path.name[0] != "."}
        names = list(dict.fromkeys(prefix for prefix, _ in parts.values()))
        if name is None and (named := _FILE.fullmatch(PurePath(source.name).name)):
            name = named[1]
        if name is None and len(names) > 1:
            reason = f"this folder holds the data sets {listing(names)}; choose one with the option `name`"
            raise DataError(reason, file=source.name)
        self._source, self._name = source, name or next(iter(names), "DS")
        self._paths = {kind.lower(): path for path, (prefix, kind) in parts.items() if prefix == self._name}

    def identifiers(self, kind: str, width: int) -> Numbers:
        """Read a file that must exist, with `width` numbers of nodes or graphs in each row."""
        if kind.lower() not in self._paths:
            raise DataError(f"this folder has no `{self._name}_{kind}.txt`", file=self._source.name)
        numbers = _read(self._load(kind.lower()), width)
        values = numbers.values
        if (
            row := first(~((values >= 1) & (values < 2**31) & (values == values.round())).all(axis=1))
        ) is not None:
            found = ", ".join(map(str, values[row].tolist()))
            raise numbers.error(
                f"nodes and graphs are numbered 1, 2, 3 and so on, but this row is {found}", row
            )
        return replace(numbers, values=values.astype(np.int64))

    def optional(
        self, attributes: Mapping[str, str], count: int, counted: str, *, or_more: bool = False
    ) -> dict[str, Column]:
        """Read the optional files that exist, as columns of `count` rows. `attributes` maps kinds to names.

        With `or_more` the longest file says how many there are, since the last graphs may have no nodes.
        """
        found = {name: self._load(kind) for kind, name in attributes.items() if kind in self._paths}
        columns: dict[str, Column] = {}
        for name, source in found.items():
            try:
                values = _read(source).values
                columns[name] = pack(values[:, 0] if values.shape[1] == 1 else values)
            except DataError as error:
                if (irregular := _irregular(source, count, error)) is not None:
                    columns[name] = irregular
                else:
                    self._source.reject(error)
        longest = max(map(len, columns.values()), default=0)
        if or_more and (
            longest >= count or all(_irregular(each, count, None) is None for each in found.values())
        ):
            count = longest
        for name, column in list(columns.items()):
            if len(column) == count:
                continue
            if (irregular := _irregular(found[name], count, None)) is not None:
                columns[name] = irregular
            else:
                reason = f"there are {len(columns.pop(name))} rows here, for {count} {counted}"
                self._source.reject(DataError(reason, file=found[name].name))
        return columns

    def _load(self, kind: str) -> Source:
        return load(self._paths[kind], self._source.encoding)


def _read(source: Source, width: int | None = None) -> Numbers:
    texts = source.utf8.decode().split("\n")
    lines = [line for line, text in enumerate(texts, 1) if text.strip()]
    if not lines:
        return Numbers(source.name, [], np.empty((0, width or 1), np.int64))
    width = width or texts[lines[0] - 1].count(",") + 1
    # Asked for integers, older versions of NumPy would cut the fractions off.
    dtype = np.float64 if re.search(rb"[.a-zA-Z]|\d{19}", source.utf8) else np.int64
    if (values := _numbers(texts, dtype, width)) is not None:
        return Numbers(source.name, lines, values)
    line = next(line for line in lines if _numbers([texts[line - 1]], dtype, width) is None)
    reason = f"expected {width} number{'s' * (width > 1)} in each row, but found {quote(texts[line - 1])}"
    raise DataError(reason, file=source.name, line=line)


def _irregular(source: Source, count: int, fault: DataError | None) -> Column | None:
    """A column of `count` rows of any content, or `None` if the file has another number of rows.

    Blank lines are dropped or count as missing values, whichever gives that number.
    """
    texts = source.utf8.decode().removesuffix("\n").split("\n")
    filled = [text for text in texts if text.strip()]
    if count not in (len(texts), len(filled)):
        return None
    rows = [list(map(_cell, text.split(","))) for text in (texts if len(texts) == count else filled)]
    values = [None if set(row) == {None} else row if len(row) > 1 else row[0] for row in rows]
    widths = {len(row) for row, value in zip(rows, values, strict=True) if value is not None}
    has_words = any(isinstance(cell, str) for row in rows for cell in row)
    if fault and (
        has_words or len(widths) > 1 or any(None in row for row in values if isinstance(row, list))
    ):
        report(f"{fault}; such rows are kept as they are")
    return pack(values)


def _cell(text: str) -> str | float | None:
    if not (text := text.strip()) or text.lower() in ABSENT_WORDS:
        return None
    return int(text) if is_plain_integer(text) else text if (number := as_number(text)) is None else number


def _numbers(texts: list[str], dtype: type, width: int) -> NDArray[Any] | None:
    try:
        values: NDArray[Any] = np.loadtxt(
            filter(str.strip, texts), dtype, comments=None, delimiter=",", ndmin=2
        )
    except ValueError:
        return None
    return values if values.shape[1] == width else None
