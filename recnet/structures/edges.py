"""This module makes structures from lists of edges, with no Python loop over them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of
from recnet.structures.columns import BadValue, Column
from recnet.structures.minimal import keys_of
from recnet.structures.origins import Origins
from recnet.structures.packing import is_series, pack
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store, take_all
from recnet_dsl import limits

Nodes = NDArray[np.integer[Any]]

_BYTES_PER_NODE = 32


def linked(
    offsets: NDArray[np.int64], parents: Nodes, children: Nodes, links: Columns, origins: Origins
) -> Store:
    """A store with a link for each edge. The nodes count over the whole set, and the caller has checked them.

    A node's children keep the order of the edges, and `links` has a row for each edge.
    """
    # With the edge's number in the low bits, a plain sort is stable, and several times as fast.
    order = parents.astype(np.int64) << 32
    order |= np.arange(len(order))
    order.sort()
    order &= 2**32 - 1
    child_offsets = offsets_of(np.bincount(parents, minlength=offsets[-1]))
    return Store(Skeleton(offsets, child_offsets, children[order], origins), links=take_all(links, order))


def without_opposites(tails: Nodes, heads: Nodes, links: Columns) -> NDArray[np.intp]:
    """The edges that remain when each two opposite ones with equal values count once, as the first of them.

    A loop is opposite to another loop at its node.
    """
    count = len(tails)
    keys = [np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads)]
    for values in (np.ascontiguousarray(keys_of(column)) for column in links.values() if count):
        rows = values.view(f"V{values.itemsize * values.shape[1]}") if values.shape[1] > 1 else values
        keys.append(np.unique(rows.ravel(), return_inverse=True)[1])
    backward = tails > heads
    order = np.lexsort([backward, *keys])
    places, opens = np.arange(count), np.arange(count) == 0
    for key in keys:
        opens[1:] |= np.diff(key[order]) != 0
    groups = np.maximum.accumulate(places * opens)
    opens[1:] |= np.diff(backward[order])
    # The n-th edge of a group that runs one way is paired with the n-th that runs the other way.
    ranks = places - np.maximum.accumulate(places * opens)
    ranks >>= (tails == heads)[order]
    firsts = np.full(count, count)
    np.minimum.at(firsts, groups + ranks, order)
    return np.sort(firsts[firsts < count])


def from_edges(pairs: Any, count: Any, nodes: Any, links: Any, graph: Any) -> Store:
    ends = _pairs(pairs)
    size = _size(ends, count, nodes)
    if (edge := first(((ends < 0) | (ends >= size)).ravel())) is not None:
        known = f"the nodes are numbered 0 to {size - 1}" if size else "there are no nodes"
        raise DataError(
            f"edge {edge // 2}, {tuple(ends[edge // 2].tolist())}, names the unknown node "
            f"{ends.flat[edge]}: {known}"
        )
    limits.check("memory", size * _BYTES_PER_NODE, f"a graph of {size:,} nodes")
    parents, children = ends.astype(np.int64, copy=False).T
    store = linked(np.array([0, size]), parents, children, _of_edges(links, len(ends)), Origins.of(1))
    if isinstance(graph, Mapping):
        graph = {name: [value] for name, value in graph.items()}
    return store.with_values("nodes", nodes).with_values("graph", graph)


def _pairs(pairs: Any) -> NDArray[np.integer[Any]]:
    try:
        plain = is_series(pairs) or isinstance(pairs, str | bytes)
        ends = np.asarray(pairs if plain else list(pairs))
    except (TypeError, ValueError):
        ends = np.asarray(None)
    if ends.shape in ((0,), (0, 2)):
        return np.zeros((0, 2), np.int64)
    if ends.shape[1:] != (2,) or ends.dtype.kind not in "iu":
        found, hint = quote(pairs), ""
        if ends.ndim == 2 and ends.shape[1] != 2:
            found = f"an array of the shape {list(ends.shape)}"
            hint = "; transpose it" * (len(ends) == 2)
        elif ends.dtype.kind == "U" and ends.ndim == 2:
            hint = '; for nodes with names, use `from_networkx` or `recnet.read(..., format="edges")`'
        raise DataError(f"the edges must be pairs (parent, child) of node numbers, not {found}{hint}")
    return ends


def _size(ends: NDArray[np.integer[Any]], count: Any, nodes: Any) -> int:
    """The number of nodes: as it is given, or as the attributes have it, or as the edges need it."""
    if count is not None:
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
            raise DataError(f"`count` must be the number of nodes, not {quote(count)}")
        return int(count)
    columns = (values for _, values in nodes.items()) if hasattr(nodes, "items") else ()
    sizes = (len(values) for values in columns if isinstance(values, Column) or is_series(values))
    return next(sizes, max(int(ends.max()) + 1, 0) if len(ends) else 0)


def _of_edges(links: Any, count: int) -> Columns:
    """A user's attributes with a value per edge, as columns."""
    if links is not None and not hasattr(links, "items"):
        raise DataError(f"`links` must map attribute names to values, but is {quote(links)}")
    columns = {}
    for name, values in () if links is None else links.items():
        if not isinstance(name, str):
            raise DataError(f"an attribute's name must be text, but one is {quote(name)}")
        if not is_series(values):
            raise DataError(f"`{name}` must be a list with a value per edge, but is {quote(values)}")
        if len(values) != count:
            raise DataError(f"`{name}` has {len(values)} values for {count} edges")
        try:
            columns[name] = pack(values)
        except BadValue as bad:
            raise DataError(f"edge {bad.row}: in `{name}`, {bad.reason}") from None
    return columns
