"""This module makes one vector attribute of several attributes of numbers."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from recnet._support.arguments import listing
from recnet.structures.columns import BadValue, Reals, Vectors
from recnet.structures.store import LEVELS, Attributes, Level, Store


def matching(store: Store, vector: str, patterns: Sequence[str]) -> list[str]:
    """The attributes that these names and patterns, such as `NR-*`, stand for.

    They follow the order of the patterns, and within one pattern that of the data.
    """
    names = list(dict.fromkeys(name for level in LEVELS for name in store.columns(level)))
    found: list[str] = []
    for text in patterns:
        for pattern in [text] if text in names else map(str.strip, text.split(",")):
            own = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
            if not own:
                raise store.skeleton.error(
                    f"no attribute matches `{pattern}`, for the vector `{vector}`; "
                    f"there is {listing(names, most=30)}"
                )
            found += own
    return list(dict.fromkeys(found))


def with_vector(store: Store, vector: str, names: Sequence[str]) -> Store:
    """Add the attribute `vector`, with an entry for each of `names`. Those that the data lacks are absent."""
    known = [name for name in names if any(name in store.columns(level) for level in LEVELS)]
    if not known:
        return store
    level = next((level for level in LEVELS if all(name in store.columns(level) for name in known)), None)
    if level is None:
        raise store.skeleton.error(
            f"the entries of the vector `{vector}` must all be of nodes, of structures or of links, "
            f"but {listing(known)} are not"
        )
    if vector in store.columns(level):
        raise store.skeleton.error(f"there is already an attribute `{vector}`; give the vector another name")
    entries = np.stack([_entry(store, level, name, vector) for name in names], axis=1)
    return store.with_values(level, {vector: Vectors(Reals(entries.ravel()), len(names))})


def _entry(store: Store, level: Level, name: str, vector: str) -> np.ndarray:
    try:
        numbers = store.column_or_absent(level, name).numbers()
        if numbers.ndim > 1:
            raise BadValue("the value is no single number")
    except BadValue as bad:
        attributes = Attributes(store.skeleton, level, store.columns(level))
        raise attributes.error(f"in `{name}`, an entry of `{vector}`, {bad.reason}", bad.row) from None
    return numbers
