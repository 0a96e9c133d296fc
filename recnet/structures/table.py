"""Giving each structure a row of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing, one_of
from recnet._support.reporting import warn_of_data
from recnet.errors import DataError
from recnet.structures.arrays import first
from recnet.structures.columns import ABSENT, BadValue, Categories, Column, recode
from recnet.structures.origins import Origins
from recnet.structures.packing import is_series, pack
from recnet.structures.rewiring import take_or_absent
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Attributes, Store, UnknownAttribute


class Table(Attributes):
    """The columns of a file, by name."""

    __slots__ = ("_file", "_lines")

    def __init__(
        self, columns: Mapping[str, Column], file: str | None = None, lines: Sequence[int] = ()
    ) -> None:
        super().__init__(Skeleton.chains(np.zeros(1, np.int64), Origins.of(0, file)), "graph", columns)
        self._file, self._lines = file, lines

    def column(self, name: str) -> Column:
        if name not in self:
            raise UnknownAttribute(
                f"the table has no column `{name}`; it has {listing(self)}", file=self._file
            )
        return self._columns[name]

    def error(self, reason: str, row: int) -> DataError:
        if self._lines:
            return DataError(reason, file=self._file, line=self._lines[row])
        return DataError(f"in {self._place(row)} of the table, {reason}")

    def _place(self, row: int) -> str:
        """A row, as a message names it."""
        return f"line {self._lines[row]}" if self._lines else f"row {row + 1}"


def with_table(store: Store, given: Any, key: Any, missing: str, unused: str) -> Store:
    one_of("missing", missing, ("error", "absent"))
    one_of("unused", unused, ("warn", "error", "ignore"))
    table, count = _table(given), len(store.skeleton)
    rows: NDArray[np.int32]
    if key is None:
        if (length := next(map(len, table._columns.values()), 0)) != count:
            reason = f"the table has {length:,} rows for {count:,} structures; match them by a `key`"
            raise DataError(reason, file=table._file)
        rows, in_table = np.arange(count, dtype=np.int32), None
    else:
        in_data, in_table = _key_names(key)
        rows = _rows_by_key(store, in_data, table, in_table, missing, unused)
    added = {name: take_or_absent(table.column(name), rows) for name in table if name != in_table}
    if taken := [name for name in added if name in store.graph]:
        raise DataError(
            f"the structures already have {listing(taken)}; "
            f"rename the column, or drop theirs first: `with_attributes(graph={{{taken[0]!r}: None}})`",
            file=table._file,
        )
    return replace(store, graph={**store.graph, **added})


def _key_names(key: Any) -> tuple[str, str]:
    names = (key, key) if isinstance(key, str) else key
    if not isinstance(names, tuple) or len(names) != 2 or not all(isinstance(name, str) for name in names):
        raise DataError(f"`key` must be a name, or a tuple (attribute, column), not {quote(key)}")
    return names


def _table(given: Any) -> Table:
    if isinstance(given, Table):
        return given
    if not hasattr(given, "items"):
        raise DataError(
            f"a table maps names to columns, but this is {quote(given)}; `recnet.read_table` reads a file"
        )
    columns = {}
    for name, values in given.items():
        if not isinstance(name, str) or not is_series(values):
            raise DataError(f"a table maps text to lists of values, not {quote(name)} to {quote(values)}")
        try:
            columns[name] = pack(values)
        except BadValue as bad:
            raise DataError(f"in row {bad.row + 1} of the table's `{name}`, {bad.reason}") from None
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        found = ", ".join(f"`{name}` has {length:,}" for length, name in lengths.items())
        raise DataError(f"the table's columns differ in length: {found}")
    return Table(columns)


def _keys(attributes: Attributes, name: str) -> Categories:
    try:
        keys = attributes.column(name).categories()
    except BadValue as bad:
        raise attributes.error(f"the key `{name}` is no single value", bad.row) from None
    if (row := first(keys.codes < ABSENT)) is not None:
        raise attributes.error(f"the key `{name}` is no single value", row)
    return keys


def _rows_by_key(
    store: Store, in_data: str, table: Table, in_table: str, missing: str, unused: str
) -> NDArray[np.int32]:
    """Each structure's row of the table, or `ABSENT`."""
    structures = Attributes(store.skeleton, "graph", store.graph)
    wanted, offered = _keys(structures, in_data), _keys(table, in_table)
    row_of: dict[str, int] = {}
    for row, code in enumerate(offered.codes.tolist()):
        if code == ABSENT:
            raise table.error(f"the key `{in_table}` has no value", row)
        if (earlier := row_of.setdefault(text := offered.vocabulary[code], row)) != row:
            raise table.error(f"the key {quote(text)} repeats that of {table._place(earlier)}", row)
    keys = wanted.among(offered)
    rows = recode(wanted.codes, [row_of.get(text, ABSENT) for text in keys])
    if missing == "error" and (at := first(rows == ABSENT)) is not None:
        code, others = wanted.codes[at], np.count_nonzero(rows == ABSENT) - 1
        own = f"with no `{in_data}`" if code == ABSENT else quote(wanted.vocabulary[code])
        raise structures.error(
            f"{table._file or 'the table'} has no row for this structure, {own}"
            + f", nor for {others:,} more" * bool(others)
            + f'; its keys are {_some(row_of)}\nhelp: `missing="absent"` leaves them without values',
            at,
        )
    if unused != "ignore" and (spare := _without(row_of, keys)):
        error = DataError(
            f"no structure has the `{in_data}` of {len(spare):,} row{'s' * (len(spare) > 1)} of the table: "
            f'{_some(spare)}; `unused="ignore"` allows that',
            file=table._file,
        )
        if unused == "error":
            raise error
        warn_of_data(str(error))
    return rows


def _without(keys: Iterable[str], used: Iterable[str]) -> list[str]:
    taken = set(used)
    return [key for key in keys if key not in taken]


def _some(keys: Iterable[str]) -> str:
    return listing(list(keys), most=3)
