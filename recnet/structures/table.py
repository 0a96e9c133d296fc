"""This module joins the rows of a table to structures, or to their nodes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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
from recnet.structures.store import Attributes, Level, Store, UnknownAttribute

_JOINED: dict[Level, str] = {"graph": "structure", "nodes": "node"}
_NAME = "name"
"""Newick, DOT, GraphML and networkx keep the name of a node in this attribute."""
_SHOWN = 3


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


def with_table(store: Store, given: Any, key: Any, level: str, missing: str | None, unused: str) -> Store:
    chosen = one_of("level", level, tuple(_JOINED))
    if missing is None:
        missing = "absent" if chosen == "nodes" else "error"
    one_of("missing", missing, ("error", "absent"))
    one_of("unused", unused, ("warn", "error", "ignore"))
    count, unit = store.rows(chosen), _JOINED[chosen]
    rows: NDArray[np.int32]
    if key is None:
        table = _table(given)
        if (length := next(map(len, table._columns.values()), 0)) != count:
            reason = f"the table has {length:,} rows for {count:,} {unit}s; match them by a `key`"
            raise DataError(reason, file=table._file)
        rows, in_table = np.arange(count, dtype=np.int32), None
    else:
        in_data, in_table = _key_names(key)
        table = _table(given, index=in_table)
        if chosen == "nodes" and isinstance(key, str) and key not in store.nodes and _NAME in store.nodes:
            in_data = _NAME
        _check_key(store, chosen, in_data, table, in_table)
        attributes = Attributes(store.skeleton, chosen, store.columns(chosen))
        rows = _rows_by_key(attributes, in_data, table, in_table, missing, unused)
    added = {name: take_or_absent(table.column(name), rows) for name in table if name != in_table}
    if taken := [name for name in added if name in store.columns(chosen)]:
        raise DataError(
            f"the {unit}s already have {listing(taken)}; "
            f"rename the column, or drop theirs first: `with_attributes({chosen}={{{taken[0]!r}: None}})`",
            file=table._file,
        )
    return store.with_values(chosen, added)


def _check_key(store: Store, level: Level, in_data: str, table: Table, in_table: str) -> None:
    """Raise an error for the two mistakes in a key that another `level` or `key` would fix."""
    if level == "graph" and in_data not in store.graph and in_data in store.nodes:
        raise UnknownAttribute(
            f"the structures have no attribute `{in_data}`, but their nodes do\n"
            'help: `level="nodes"` joins the rows to nodes'
        )
    if in_table not in table and in_data == in_table and in_data in store.columns(level):
        raise UnknownAttribute(
            f"the table has no column `{in_table}`; it has {listing(table)}\n"
            "help: a key of two names gives the attribute, and then the column",
            file=table._file,
        )


def _key_names(key: Any) -> tuple[str, str]:
    names = (key, key) if isinstance(key, str) else key
    if not isinstance(names, tuple) or len(names) != 2 or not all(isinstance(name, str) for name in names):
        raise DataError(f"`key` must be a name, or a tuple (attribute, column), not {quote(key)}")
    return names


def _table(given: Any, index: str | None = None) -> Table:
    """The user's table as a `Table`. A data frame's index becomes a column if its name is that in `index`."""
    if isinstance(given, Table):
        return given
    if not hasattr(given, "items"):
        raise DataError(
            f"a table maps names to columns, but this is {quote(given)}; `recnet.read_table` reads a file"
        )
    if index and index in getattr(getattr(given, "index", None), "names", ()) and index not in given:
        given = given.reset_index(index)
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
    attributes: Attributes, in_data: str, table: Table, in_table: str, missing: str, unused: str
) -> NDArray[np.int32]:
    """The row of the table for each structure or node, or `ABSENT`."""
    at_nodes, unit = attributes._level == "nodes", _JOINED[attributes._level]
    wanted, offered = _keys(attributes, in_data), _keys(table, in_table)
    row_of: dict[str, int] = {}
    for row, code in enumerate(offered.codes.tolist()):
        if code == ABSENT:
            raise table.error(f"the key `{in_table}` has no value", row)
        if (earlier := row_of.setdefault(text := offered.vocabulary[code], row)) != row:
            raise table.error(f"the key {quote(text)} repeats that of {table._place(earlier)}", row)
    keys = _respelled(wanted.among(offered), row_of) if at_nodes else wanted.among(offered)
    rows = recode(wanted.codes, [row_of.get(text, ABSENT) for text in keys])
    # The inner nodes of a tree often have no name, and so can have no row.
    lacking = (rows == ABSENT) & (wanted.codes != ABSENT) if at_nodes else rows == ABSENT
    if missing == "error" and (at := first(lacking)) is not None:
        code, others = wanted.codes[at], np.count_nonzero(lacking) - 1
        own = f"with no `{in_data}`" if code == ABSENT else quote(wanted.vocabulary[code])
        raise attributes.error(
            f"{table._file or 'the table'} has no row for this {unit}, {own}"
            + f", nor for {others:,} more" * bool(others)
            + f'; its keys are {_some(row_of)}\nhelp: `missing="absent"` leaves them without values',
            at,
        )
    if unused != "ignore" and (spare := _without(row_of, keys)):
        none_matches = at_nodes and len(spare) == len(row_of) and len(rows) > 0
        error = DataError(
            f"no {unit} has the `{in_data}` of {len(spare):,} row{'s' * (len(spare) > 1)} of the table: "
            f'{_some(spare)}; `unused="ignore"` allows that{_hint(spare, _without(keys, row_of))}',
            file=table._file,
        )
        if unused == "error" or none_matches:
            raise error
        warn_of_data(str(error))
    return rows


def _respelled(names: Sequence[str], keys: Collection[str]) -> list[str]:
    """Replace each name by the one key that equals it when underscores count as spaces, as in Newick."""
    alike: dict[str, list[str]] = {}
    for key in keys:
        alike.setdefault(key.replace("_", " "), []).append(key)
    found = (alike.get(name.replace("_", " "), ()) for name in names)
    return [matches[0] if len(matches) == 1 else name for name, matches in zip(names, found, strict=True)]


def _hint(spare: Sequence[str], unmatched: Sequence[str]) -> str:
    """A help line with the data's keys that the first unused rows resemble, if there are any."""
    from difflib import get_close_matches

    folded = {key.casefold().replace("_", " "): key for key in unmatched[:10_000]}
    pairs = [
        f"`{folded[near]}` for `{key}`"
        for key in spare[:_SHOWN]
        for near in get_close_matches(key.casefold().replace("_", " ")[:100], folded, n=1, cutoff=0.8)
    ]
    return f"\nhelp: did you mean {', '.join(pairs)}?" if pairs else ""


def _without(keys: Iterable[str], used: Iterable[str]) -> list[str]:
    taken = set(used)
    return [key for key in keys if key not in taken]


def _some(keys: Iterable[str]) -> str:
    return listing(list(keys), most=_SHOWN)
