"""Every format takes these options, which add a joined table and vectors of columns to what a file holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from recnet.errors import DataError
from recnet.formats.shaping import Readings
from recnet.structures.scalars import quote
from recnet.structures.stacking import matching, with_vector
from recnet.structures.store import Store

_OF_TABLE = {
    "table_key": "key",
    "table_level": "level",
    "table_missing": "missing",
    "table_unused": "unused",
}
"""Each of these options is an argument of `Structures.with_table`."""


def with_additions(store: Store, options: Mapping[str, Any], like: Readings, file: str) -> Store:
    """Join the table, and then make the vectors: those of `options`, or else those that `like` remembers."""
    return _with_vectors(_with_table(store, options, file), options, like, file)


def _with_table(store: Store, options: Mapping[str, Any], file: str) -> Store:
    given = {argument: options[name] for name, argument in _OF_TABLE.items() if name in options}
    if options.get("table") is None:
        if given:
            raise DataError(f"`table_{next(iter(given))}` needs `table`, the file to join", file=file)
        return store
    from recnet.formats.tables.table import read_table
    from recnet.structures import Structures
    from recnet.structures.structures import store_of

    table = read_table(options["table"])
    if isinstance(key := given.get("key"), str) and key not in table and "," in key:
        given["key"] = tuple(name.strip() for name in key.split(",", 1))
    return store_of(Structures(store).with_table(table, **given))


def _with_vectors(store: Store, options: Mapping[str, Any], like: Readings, file: str) -> Store:
    origins = store.skeleton.origins
    if "vectors" in options:
        vectors = {
            name: matching(store, name, patterns)
            for name, patterns in _parsed(options["vectors"], file).items()
        }
    else:
        remembered = (like.chosen(reading.family).get("vectors") for reading in origins.readings())
        vectors = _parsed(next(remembered, None), file)
    for name, columns in vectors.items():
        store = with_vector(store, name, columns)
    if vectors:
        # A model remembers the columns themselves, since a later file may have them in another order.
        entries = tuple(f"{name}:{column}" for name, columns in vectors.items() for column in columns)
        origins.note_option("vectors", entries)
    return store


def _parsed(value: object, file: str) -> dict[str, list[str]]:
    """Each vector's columns, from a mapping or from texts such as `assays:NR-*,SR-*`."""
    pairs: list[tuple[Any, Any]] = []
    if isinstance(value, Mapping):
        pairs = [(name, each) for name, columns in value.items() for each in _listed(columns) or [None]]
    elif value is not None:
        pairs = [
            text.partition(":")[::2] if isinstance(text, str) else (None, None) for text in _listed(value)
        ]
    vectors: dict[str, list[str]] = {}
    for name, column in pairs:
        if not (isinstance(name, str) and isinstance(column, str) and name and column) or ":" in name:
            raise DataError(
                f"`vectors` must name each vector and its columns, as `y:a,b*` does, not {quote(value)}",
                file=file,
            )
        vectors.setdefault(name, []).append(column)
    return vectors


def _listed(value: Any) -> Sequence[Any]:
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
