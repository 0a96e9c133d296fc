"""This module reduces each structure to its minimal DAG, in which equal substructures share one node."""

from collections.abc import Hashable, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recnet.structures._hash_consing import hash_cons
from recnet.structures.arrays import offsets_of, take_runs
from recnet.structures.columns import Column, Integers, Lists, Reals, Text, Vectors, canonical, recode
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Level, Store, take_all


def minimal_dags(store: Store) -> Store:
    old = store.skeleton
    old.require_acyclic("`shared` finds equal substructures")
    found = hash_cons(
        old.offsets, old.child_offsets, old.children, _rows(store, "nodes"), _rows(store, "links")
    )
    # The first of equal nodes stays, whichever the search met first.
    nodes = np.arange(old.node_count)
    earliest = nodes.copy()
    np.minimum.at(earliest, found, nodes)
    stays = earliest[found] == nodes
    places, kept = offsets_of(stays), np.flatnonzero(stays)
    child_offsets, entries = take_runs(old.child_offsets, kept)
    children = recode(old.children[entries], places[earliest[found]])
    skeleton = Skeleton(places[old.offsets], child_offsets, children, old.origins)
    return Store(skeleton, take_all(store.nodes, kept), store.graph, take_all(store.links, entries))


def _rows(store: Store, level: Level) -> NDArray[np.int64]:
    nothing = np.empty((store.rows(level), 0), np.int64)
    return np.ascontiguousarray(np.hstack([nothing, *map(keys_of, store.columns(level).values())]))


def keys_of(column: Column) -> NDArray[np.int64]:
    """A row of integers for each value. Two rows are equal where the values are."""
    if column.cells is not None:
        return column.categories().codes.astype(np.int64)[:, None]
    if isinstance(column, Text):
        codes, values = column.used()
        return recode(codes, _numbered(map(canonical, values))).astype(np.int64)[:, None]
    if isinstance(column, Integers):
        return np.column_stack([column.data, column.present])
    if isinstance(column, Reals):
        # One bit pattern for both zeros, and one for every NaN.
        return np.where(column.present, column.data + 0.0, np.nan).view(np.int64)[:, None]
    if isinstance(column, Vectors):
        items = keys_of(column.items)
        return items.reshape(len(column), column.width * items.shape[1])
    assert isinstance(column, Lists)
    items = keys_of(column.items)
    lists = _numbered(items[start:end].tobytes() for start, end in pairwise(column.offsets.tolist()))
    return np.column_stack([lists, column.is_list])


def _numbered(values: Iterable[Hashable]) -> NDArray[np.int64]:
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int64)
