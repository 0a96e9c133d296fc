"""This module adds a node above others: a supersource over a structure's sources, or a root over a pair."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owners, take_runs
from recnet.structures.columns import Column, Lists, Text, Vectors
from recnet.structures.components import in_order
from recnet.structures.packing import concatenate, is_series, pack, shape_of
from recnet.structures.scalars import BadValue, canonical
from recnet.structures.skeleton import NO_CHILD, SEVERAL_SOURCES, Skeleton
from recnet.structures.store import Columns, Store


def with_supersource(store: Store, attributes: Mapping[str, Any]) -> Store:
    skeleton = store.skeleton
    lacking = skeleton.supersources == SEVERAL_SOURCES
    structures = owners(skeleton.offsets)
    sources = np.flatnonzero(skeleton.tops & lacking[structures])
    widths = np.bincount(structures[sources], minlength=len(skeleton))[lacking]
    return _add_last_nodes(store, np.flatnonzero(lacking), widths, in_order(store, sources), attributes)


def join(left: Store, right: Store, attributes: Mapping[str, Any]) -> Store:
    count = len(left.skeleton)
    if len(right.skeleton) != count:
        raise DataError(f"`join` pairs structures one to one, but got {count} and {len(right.skeleton)}")
    for side in (left.skeleton, right.skeleton):
        if (structure := first(side.supersources == SEVERAL_SOURCES)) is not None:
            has = "several sources" + ", or a cycle that no source reaches," * (not side.survey.acyclic)
            reason = f"this structure has {has} and so no root to join; use `with_supersource` first"
            raise side.error(reason, structure)
    sides = [replace(left, graph={}), replace(right, graph={})]
    halves = Store.concat(sides).take(np.arange(2 * count).reshape(2, count).T.ravel())
    apart = halves.skeleton
    paired = Skeleton(apart.offsets[::2], apart.child_offsets, apart.children, left.skeleton.origins)
    store = Store(paired, halves.nodes, _graph_of_pairs(left.graph, right.graph), halves.links)
    return _add_last_nodes(store, np.arange(count), np.full(count, 2), apart.supersources, attributes)


def _graph_of_pairs(left: Columns, right: Columns) -> Columns:
    """The attributes of both sides. Where they disagree, each keeps its values under a numbered name."""
    merged = {**left, **right}
    for name in [name for name in left if name in right]:
        both, count = concatenate([left[name], right[name]]), len(left[name])
        values = both.tolist() if both.cells is None else _texts(both)
        if all(map(_agree, values[:count], values[count:])):
            merged[name] = both.take(np.arange(count) + count * ~left[name].present)
            continue
        del merged[name]
        for number, side in enumerate((left, right), 1):
            numbered = f"{name}_{number}"
            while numbered in merged:
                numbered += f"_{number}"
            merged[numbered] = side[name]
    return merged


def _texts(column: Column) -> list[str | None]:
    categories = column.categories()
    return [None if code < 0 else categories.vocabulary[code] for code in categories.codes.tolist()]


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, list) or isinstance(b, list):
        return a is None or b is None or bool(a == b)
    return a is None or b is None or canonical(a) == canonical(b)


def _add_last_nodes(
    store: Store,
    structures: NDArray[np.int64],
    widths: NDArray[np.int64],
    children: NDArray[np.integer[Any]],
    attributes: Mapping[str, Any],
) -> Store:
    """Give each of `structures` a new last node, whose children are the next `widths[i]` of `children`."""
    old = store.skeleton
    # The new nodes are laid after all the old ones, and then every row is moved to its place.
    order = np.insert(
        np.arange(old.node_count), old.offsets[structures + 1], old.node_count + np.arange(len(structures))
    )
    places = np.full(len(order) + 1, NO_CHILD)
    places[order] = np.arange(len(order))
    child_offsets, entries = take_runs(
        offsets_of(np.concatenate([np.diff(old.child_offsets), widths])), order
    )
    sizes = np.diff(old.offsets)
    sizes[structures] += 1
    moved = places[np.concatenate([old.children, children])[entries]]
    nodes = {}
    for name in {**store.nodes, **attributes}:
        column = store.column_or_absent("nodes", name)
        added = _per_structure(store, name, attributes.get(name), column).take(structures)
        nodes[name] = concatenate([column, added]).take(order)
    links = {
        name: concatenate([column, Text.absent(len(children))]).take(entries)
        for name, column in store.links.items()
    }
    return Store(Skeleton(offsets_of(sizes), child_offsets, moved, old.origins), nodes, store.graph, links)


def _per_structure(store: Store, name: str, value: Any, beside: Column) -> Column:
    """A column with a row per structure. One value is repeated, and a list gives a value for each structure.

    Where the attribute's own values are lists, a flat list is one value.
    """
    count = len(store.skeleton)
    several = is_series(value) and (not isinstance(beside, Vectors | Lists) or any(map(is_series, value)))
    several = several and not (isinstance(beside, Vectors) and shape_of(value) == beside.shape)
    if several and len(value) != count:
        raise DataError(f"`{name}` has {len(value)} values for {count} structures; give one, or one each")
    try:
        return pack(value) if several else pack([value]).take(np.zeros(count, np.int64))
    except BadValue as bad:
        raise store.skeleton.error(
            f"in `{name}`, {bad.reason}", bad.row if several and count else None
        ) from None
