"""This module relinks the nodes of structures, and holds the helpers that all reshapings share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import offsets_of, owners
from recnet.structures.columns import Column, Text
from recnet.structures.packing import concatenate, is_series
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Attributes, Store, take_all

Indices = NDArray[np.integer[Any]]


def reversed_links(store: Store) -> Store:
    old = store.skeleton
    entries = np.flatnonzero(old.children >= 0)
    return relinked(store, old.children[entries], owners(old.child_offsets)[entries], entries)


def relinked(store: Store, parents: Indices, children: Indices, entries: Indices) -> Store:
    """A store of the same nodes with the links from `parents` to `children`, in this order under each parent.

    Each link takes the attributes of its old entry in `entries`.
    """
    old = store.skeleton
    order = np.argsort(parents, kind="stable")
    child_offsets = offsets_of(np.bincount(parents, minlength=old.node_count))
    skeleton = Skeleton(old.offsets, child_offsets, children[order], old.origins)
    return Store(skeleton, store.nodes, store.graph, take_all(store.links, entries[order]))


def node_attributes(store: Store, argument: str, names: Any) -> list[str]:
    """The attributes of nodes that an argument names: one, or a list."""
    names = [names] if isinstance(names, str) else names
    if not is_series(names) or not all(isinstance(name, str) for name in names):
        raise DataError(f"`{argument}` must be an attribute's name or a list of names, not {quote(names)}")
    for name in names:
        Attributes(store.skeleton, "nodes", store.nodes).column(name)
    return list(names)


def take_or_absent(column: Column, rows: Indices) -> Column:
    """A column of the chosen rows. The row -1 gives an absent value."""
    if (rows >= 0).all():
        return column.take(rows)
    return concatenate([column, Text.absent(1)]).take(np.where(rows < 0, len(column), rows))
