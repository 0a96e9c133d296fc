"""This module reads a column as bags of values. A bag is a list, or text that white space separates."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from recnet.structures.arrays import first, frozen, offsets_of, owners, take_runs
from recnet.structures.columns import BadValue, Column, Lists, Text, Vectors
from recnet.structures.packing import concatenate


class Bags(NamedTuple):
    """The bags of a column's rows. Row `i` has the members from `offsets[i]` up to `offsets[i + 1]`."""

    members: Column
    """A column of single values, none of them absent."""
    offsets: NDArray[np.int64]
    present: NDArray[np.bool_]


_found: WeakKeyDictionary[Column, Bags] = WeakKeyDictionary()


def bags_of(column: Column) -> Bags:
    """The column as bags. A single number is a bag of one, and a null within a list is no member."""
    if (bags := _found.get(column)) is None:
        members, offsets = _members(column)
        bags = _found[column] = Bags(members, frozen(offsets, np.int64), frozen(column.present, bool))
    return bags


def _members(column: Column) -> tuple[Column, NDArray[np.int64]]:
    if isinstance(column, Vectors):
        if column.shape[1:] and (row := first(column.present)) is not None:
            raise BadValue("a bag is a list of values, so it cannot hold other lists", row)
        return _without_gaps(column.items, np.arange(len(column) + 1) * column.width)
    if isinstance(column, Lists):
        return _of_lists(column)
    return _words(column) or _without_gaps(column, np.arange(len(column) + 1))


def _without_gaps(items: Column, offsets: NDArray[np.int64]) -> tuple[Column, NDArray[np.int64]]:
    return items.take(np.flatnonzero(items.present)), offsets_of(items.present)[offsets]


def _of_lists(column: Lists) -> tuple[Column, NDArray[np.int64]]:
    """A list's items are its members, spaces and all. Text among the lists is split."""
    rows = owners(column.offsets)
    listed = column.is_list[rows]
    if listed.all() or (split := _words(column.items.take(np.flatnonzero(~listed)))) is None:
        return _without_gaps(column.items, column.offsets)
    kept = np.flatnonzero(listed & column.items.present)
    rows = np.concatenate([rows[kept], np.repeat(rows[~listed], np.diff(split[1]))])
    members = concatenate([column.items.take(kept), split[0]]).take(np.argsort(rows, kind="stable"))
    return members, offsets_of(np.bincount(rows, minlength=len(column)))


def _words(column: Column) -> tuple[Column, NDArray[np.int64]] | None:
    """Split each row's text into words, or return `None` if every value is one word as it stands."""
    if not isinstance(column, Text) and column.cells is None:
        return None
    rows, texts = _texts(column)
    table: defaultdict[str, int] = defaultdict(count().__next__)
    codes, ends, plain = array("i"), array("q", [0]), True
    for text in texts:
        words = text.split()
        plain = plain and words == [text]
        codes.extend(map(table.__getitem__, words))
        ends.append(len(codes))
    if plain:
        return None
    ends.append(len(codes))  # An absent row takes this last run, which is empty.
    offsets, members = take_runs(np.array(ends, np.int64), np.where(rows < 0, len(texts), rows))
    return Text(np.array(codes, np.int32)[members], list(table)), offsets


def _texts(column: Column) -> tuple[NDArray[np.int32], Sequence[Any]]:
    """Each row's code, and the distinct texts. A number that a table held has the text of its cell."""
    if isinstance(column, Text):
        codes, values = column.used()
        if set(map(type, values)) <= {str}:
            return codes, values
    found = column.categories()
    return found.codes, found.vocabulary
