"""This module gives each tree another root, by reversing the links on the path from the old root."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures import branches
from recnet.structures.arrays import first, owners
from recnet.structures.columns import BadValue, Column
from recnet.structures.rewiring import Indices, node_attributes, relinked
from recnet.structures.scalars import canonical, quote
from recnet.structures.skeleton import SEVERAL_SOURCES, Skeleton
from recnet.structures.store import Attributes, Store


def rerooted(store: Store, at: Any, branch: Any) -> Store:
    old = store.skeleton
    old.require_acyclic("`rerooted` moves the root")
    if (node := first(old.indegrees > 1)) is not None:
        raise old.error("only trees can be re-rooted, and this node has several parents", node=node)
    if (structure := first(old.supersources == SEVERAL_SOURCES)) is not None:
        reason = "only trees can be re-rooted, and this structure has several sources"
        raise old.error(f"{reason}\nhelp: `data.with_supersource()` joins them", structure)
    moving = branches.branch_attributes(store) if branch is None else node_attributes(store, "branch", branch)
    labels = None
    if branches.is_phylogeny(store) and (branch is None or "name" in moving):
        labels = (
            branches.supports(store)
            if branch is None
            else branches.inner_nodes(store) & store.nodes["name"].present
        )
        moving = [name for name in moving if name != "name"]

    parents, filled = owners(old.child_offsets), old.children >= 0
    above = np.arange(old.node_count)
    above[old.children[filled]] = parents[filled]
    if isinstance(at, str) and at == "center":
        roots = _centers(old, above)
    else:
        roots = _matching(store, at) if isinstance(at, Mapping) else _numbered(old, at)

    turns = filled & _ancestors(above, roots)[old.children]
    kept, turned = np.flatnonzero(~turns), np.flatnonzero(turns)
    result = relinked(
        store,
        np.concatenate([parents[kept], old.children[turned]]),
        np.concatenate([old.children[kept], parents[turned]]),
        np.concatenate([kept, turned]),
    )
    # A branch's value sits at its lower end, which is now the other one. The root's own stays with the root.
    rows = np.arange(old.node_count)
    rows[parents[turned]] = old.children[turned]
    rows[roots] = old.supersources[old.supersources >= 0]
    nodes = {**store.nodes, **{name: store.nodes[name].take(rows) for name in moving}}
    return replace(result, nodes=nodes if labels is None else branches.with_labels_moved(nodes, labels, rows))


def _ancestors(above: Indices, nodes: Indices) -> NDArray[np.bool_]:
    """A mask of `nodes` and all their ancestors.

    Each round doubles the step, so deep trees need few rounds.
    """
    marked = np.zeros(len(above), bool)
    marked[nodes] = True
    while not marked[reached := above[marked]].all():
        marked[reached] = True
        above = above[above]
    return marked


def _centers(skeleton: Skeleton, above: Indices) -> Indices:
    """The middle node of a longest path in each tree.

    Of two middle nodes, the one nearer the root is chosen.
    """
    heights, depths, trees = skeleton.heights, skeleton.depths, owners(skeleton.offsets)
    lower = np.flatnonzero(depths > 0)
    tallest = lower[heights[lower] + 1 == heights[above[lower]]]
    heirs = np.full(len(above), -1)
    heirs[above[tallest]] = tallest
    others = lower[heirs[above[lower]] != lower]
    longest = heights.copy()
    np.maximum.at(longest, above[others], heights[above[others]] + heights[others] + 1)
    diameters = np.zeros(len(skeleton), longest.dtype)
    np.maximum.at(diameters, trees, longest)

    # Any deepest node ends a longest path, whose middle is then one of its ancestors.
    deepest = np.flatnonzero(depths == heights[skeleton.supersources[trees]])
    ends = deepest[np.diff(trees[deepest], prepend=-1) > 0]
    return np.flatnonzero(_ancestors(above, ends) & (heights == (diameters[trees] + 1) // 2))


def _matching(store: Store, wanted: Mapping[Any, Any]) -> Indices:
    skeleton = store.skeleton
    attributes = Attributes(skeleton, "nodes", store.nodes)
    matches = np.ones(skeleton.node_count, bool)
    for name, given in wanted.items():
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(value, str | int | float):
            raise DataError(f"`at` must give `{name}` one value, text or a number, not {quote(value)}")
        try:
            categories = _spelled_like(value, attributes.column(name)).categories()
        except BadValue as bad:
            raise attributes.error(f"in `{name}`, {bad.reason}", bad.row) from None
        text = canonical(value)
        matches &= text in categories.vocabulary and categories.codes == categories.vocabulary.index(text)
    counts = np.bincount(owners(skeleton.offsets)[matches], minlength=len(skeleton))
    if (structure := first((counts != 1) & (skeleton.supersources >= 0))) is not None:
        reason = (
            f"the new root must be the one node with {quote(dict(wanted))}, but {counts[structure]} match"
        )
        raise skeleton.error(reason, structure)
    return np.flatnonzero(matches)


def _spelled_like(value: object, column: Column) -> Column:
    """The column to match `value` against.

    A number matches a cell by its value, however the file wrote it.
    """
    return column if isinstance(value, str) else column.with_cells(None)


def _numbered(skeleton: Skeleton, at: Any) -> Indices:
    try:
        numbers = np.asarray(at)
    except ValueError:
        numbers = np.asarray(None)
    if (numbers.size and numbers.dtype.kind not in "iu") or numbers.shape not in ((), (len(skeleton),)):
        raise DataError(
            f'`at` must be "center", a node\'s number, one for each of the {len(skeleton):,} structures, '
            f'or a value such as {{"name": "gorilla"}}, not {quote(at)}'
        )
    sizes = np.diff(skeleton.offsets)
    numbers = np.broadcast_to(numbers, sizes.shape)
    if (structure := first(((numbers < 0) | (numbers >= sizes)) & (sizes > 0))) is not None:
        reason = f"there is no node {numbers[structure]}: the nodes are numbered 0 to {sizes[structure] - 1}"
        raise skeleton.error(reason, structure)
    roots: Indices = (skeleton.offsets[:-1] + numbers.astype(np.int64))[sizes > 0]
    return roots
