"""Binarisation: a node with more than two positions becomes a chain of nodes with two each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import one_of
from recnet.errors import DataError
from recnet.structures.arrays import offsets_of, owners
from recnet.structures.columns import BadValue, Column
from recnet.structures.packing import concatenate, pack
from recnet.structures.rewiring import node_attributes
from recnet.structures.scalars import quote
from recnet.structures.skeleton import NO_CHILD, Skeleton
from recnet.structures.store import Level, Store

_NEW = -1


def binarized(store: Store, side: str, inherit: Any, nodes: Any, links: Any) -> Store:
    leftwards = one_of("side", side, ("left", "right")) == "left"
    old = store.skeleton
    widths = _widths(old)
    # Each node becomes a run of nodes: the new ones from the bottom up, and last the node itself.
    runs = offsets_of(np.maximum(widths - 1, 1))
    origin = owners(runs)
    step = np.arange(len(origin)) - runs[origin]
    places = np.append(runs[1:] - 1, NO_CHILD)

    child_offsets = offsets_of(np.minimum(widths, 2)[origin])
    parent = owners(child_offsets)
    branch = np.arange(len(parent)) - child_offsets[parent]
    width, level = widths[origin[parent]], step[parent]
    position = level + branch if leftwards else np.maximum(width - 2, 0) - level + branch
    in_chain = (level > 0) & (branch == (0 if leftwards else 1))
    entries = old.child_offsets[origin[parent]] + position
    children = np.where(in_chain, parent - 1, places[old.children[entries]])

    own = np.where(places[origin] == np.arange(len(origin)), origin, _NEW)
    columns = _filled(store, "nodes", nodes, own)
    for name in node_attributes(store, "inherit", inherit):
        if name in (nodes or ()):
            raise DataError(f"`{name}` is both inherited and given a value in `nodes`")
        columns[name] = store.nodes[name].take(origin)
    skeleton = Skeleton(runs[old.offsets], child_offsets, children, old.origins)
    return Store(
        skeleton, columns, store.graph, _filled(store, "links", links, np.where(in_chain, _NEW, entries))
    )


def _widths(skeleton: Skeleton) -> NDArray[np.int64]:
    """The number of each node's positions, without the trailing empty ones after the second."""
    starts = skeleton.child_offsets
    filled = np.flatnonzero(skeleton.children >= 0)
    parents = owners(starts)[filled]
    widths = np.minimum(np.diff(starts), 2)
    np.maximum.at(widths, parents, filled - starts[parents] + 1)
    return widths


def _filled(store: Store, level: Level, values: Any, rows: NDArray[np.int64]) -> dict[str, Column]:
    """The columns of `level` at these rows. A new row gets the column's entry of `values`, or is absent."""
    values = {} if values is None else values
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise DataError(f"`{level}` must map attribute names to one value each, but is {quote(values)}")
    rows = np.where(rows == _NEW, store.rows(level), rows)
    columns = {}
    for name in {**store.columns(level), **values}:
        try:
            added = pack([values.get(name)])
        except BadValue as bad:
            raise DataError(f"in `{name}`, {bad.reason}") from None
        columns[name] = concatenate([store.column_or_absent(level, name), added]).take(rows)
    return columns
