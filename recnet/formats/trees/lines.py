"""The readers of one structure a line share these functions, which parse texts and name the bad ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from recnet.errors import DataError
from recnet.formats.source import Source
from recnet.structures.origins import Origins
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Store

Parse = Callable[[Sequence[str]], Store]
"""A function that makes a structure of each text, or raises a `DataError`."""
Rows = Mapping[int, Sequence[str]]
"""The cells of each line, by the line's number."""


def numbered(source: Source) -> dict[int, str]:
    """The lines that are not blank, by their numbers."""
    return {at: line for at, line in enumerate(source.utf8.decode().split("\n"), 1) if line.strip()}


def parse_columns(source: Source, rows: Rows, parsers: Sequence[Parse]) -> list[Store]:
    """The structures of each column. A row with a bad cell is rejected whole."""

    def columns(chosen: Rows) -> list[Store]:
        return [parse([row[at] for row in chosen.values()]) for at, parse in enumerate(parsers)]

    with suppress(DataError):
        return _placed(columns(rows), source, rows)
    good: dict[int, Sequence[str]] = {}
    for line, row in rows.items():
        try:
            columns({line: row})
        except DataError as error:
            source.reject(DataError(error.reason, file=source.name, line=line, structure=len(good)))
        else:
            good[line] = row
    return _placed(columns(good), source, good)


def _placed(stores: Sequence[Store], source: Source, rows: Rows) -> list[Store]:
    def placed(old: Skeleton) -> Skeleton:
        origins = Origins.of(len(rows), source.name, list(rows))
        return Skeleton(old.offsets, old.child_offsets, old.children, origins)

    return [replace(store, skeleton=placed(store.skeleton)) for store in stores]
