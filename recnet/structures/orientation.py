"""This module orients undirected graphs: every edge is kept, and all but loops lead away from a root.

An edge runs from the end that is nearer to the root, and between equally distant ends from the one that ranks
first. Children stand tallest first, and then by rank. So nothing depends on how the nodes were numbered.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.errors import DataError
from recnet.structures._ranking import ranked
from recnet.structures._rooting import away_from, centre, connected, renumbered
from recnet.structures.arrays import offsets_of, owners
from recnet.structures.columns import Column, Integers, Text
from recnet.structures.origins import Origins
from recnet.structures.packing import concatenate
from recnet.structures.scalars import canonical, quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store, take_all
from recnet_dsl import limits

_ADDED = -1  # The row of a supersource and of its links.
_BYTES_PER_COPY = 160  # The bytes that a node or a link takes while the copies are made.

_Links = list[tuple[int, int]]
"""A node's children, each with the row of its edge."""
_Neighbours = list[list[tuple[int, int, int]]]
"""For each node, an entry per edge: the node at its other end, its colour and its row."""


class _Part(NamedTuple):
    """A connected part of a graph, with its nodes numbered by rank. `rows` has their numbers in the set."""

    rows: list[int]
    neighbours: _Neighbours


def check_roots(roots: object, file: str | None = None) -> None:
    if not isinstance(roots, str) or roots not in ("center", "all"):
        raise DataError(f"`roots` must be 'center' or 'all', not {quote(roots)}", file=file)


def undirected(offsets: ArrayLike, edges: ArrayLike, origins: Origins) -> tuple[Skeleton, NDArray[np.intp]]:
    """A skeleton for `orient`, and the index in `edges` of each link.

    Nodes are counted over the whole set.
    """
    pairs, starts = np.asarray(edges, np.int64).reshape(-1, 2), np.asarray(offsets, np.int64)
    order = np.argsort(pairs[:, 0], kind="stable")
    child_offsets = offsets_of(np.bincount(pairs[:, 0], minlength=starts[-1]))
    return Skeleton(starts, child_offsets, pairs[order, 1], origins), order


def orient(
    store: Store, roots: str = "center", *, by: Collection[str] | None = None, then: Collection[str] = ()
) -> Store:
    """Orient a store that lists each edge once, as a child of either end. A node's loops come last.

    `"center"` roots each connected part at its centre, and keeps the nodes and their order. `"all"` makes,
    for each node in turn, a copy of its part that is rooted there; then a supersource without attributes.
    `by` names the attributes that rank the nodes, by default all. Those in `then` only choose among
    nodes that stay alike.
    """
    check_roots(roots)
    old = store.skeleton
    ends = owners(old.child_offsets)
    if roots == "all":
        copies = _copy_count(old.node_count, ends, old.children)
        limits.check("memory", copies * _BYTES_PER_COPY, 'the copies that `roots="all"` makes')
    colours, marks = _colours(store.nodes, by) or [0] * old.node_count, _marks(store, then)
    around: _Neighbours = [[] for _ in colours]
    edges = zip(ends.tolist(), old.children.tolist(), _colours(store.links, by) or repeat(0), strict=False)
    loops: dict[int, list[tuple[int, int]]] = {}
    for row, (a, b, colour) in enumerate(edges):
        if a == b:
            loops.setdefault(a, []).append((colour, row))
            continue
        around[a].append((b, colour, row))
        around[b].append((a, colour, row))
    if loops:
        colours = _with_loops(colours, loops)
    rows: list[int] = []
    sizes, widths, links = [], [], []
    for nodes in pairwise(old.offsets.tolist()):
        parts = [_part(each, around, colours, marks) for each in connected(around, *nodes)]
        start = len(rows)
        for row, children in _copies(parts, colours, marks, start) if roots == "all" else _centred(parts):
            if row in loops:
                children = children + [(len(rows), edge) for _, edge in sorted(loops[row])]
            rows.append(row)
            widths.append(len(children))
            links += children
        sizes.append(len(rows) - start)
    targets, edge_rows = np.fromiter(chain.from_iterable(links), np.int64).reshape(-1, 2).T
    skeleton = Skeleton(offsets_of(sizes), offsets_of(widths), targets, old.origins)
    return Store(skeleton, _take(store.nodes, rows), store.graph, _take(store.links, edge_rows))


def orient_some(store: Store, undirected: NDArray[np.bool_], roots: str) -> Store:
    """Orient the `undirected` structures, and leave the others as they are."""
    if not undirected.any():
        return store
    if undirected.all():
        return orient(store, roots)
    kept, turned = np.flatnonzero(~undirected), np.flatnonzero(undirected)
    both = Store.concat([store.take(kept), orient(store.take(turned), roots)])
    return both.take(np.argsort(np.concatenate([kept, turned])))


def _with_loops(colours: list[int], loops: Mapping[int, list[tuple[int, int]]]) -> list[int]:
    """The nodes' colours, refined by the colours of their loops."""
    kinds = [(own, *sorted(colour for colour, _ in loops.get(node, ()))) for node, own in enumerate(colours)]
    places = {kind: place for place, kind in enumerate(sorted(set(kinds)))}
    return [places[kind] for kind in kinds]


def _copy_count(nodes: int, tails: NDArray[Any], heads: NDArray[Any]) -> float:
    """The number of nodes and edge ends in the copies for `roots="all"`, where each node brings a copy of its
    part.
    """
    leaders = list(range(nodes))

    def leader(node: int) -> int:
        while leaders[node] != node:
            leaders[node] = node = leaders[leaders[node]]
        return node

    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        leaders[leader(tail)] = leader(head)
    parts = np.fromiter(map(leader, range(nodes)), np.int64, nodes)
    sizes = np.bincount(parts, minlength=nodes).astype(np.float64)
    return float(sizes @ (sizes + 2 * np.bincount(parts[tails], minlength=nodes)))


def _take(columns: Columns, rows: ArrayLike) -> Columns:
    chosen = np.asarray(rows, np.int64)
    if (chosen == _ADDED).any():
        columns = {name: concatenate([Text.absent(1), column]) for name, column in columns.items()}
        chosen = chosen + 1
    return take_all(columns, chosen)


def _colours(columns: Columns, names: Collection[str] | None) -> list[int]:
    """The rank of each row among the distinct rows of these columns, sorted as text.

    The list is empty if all rows are alike.
    """
    coded = [_coded(columns[name]) for name in sorted(columns) if names is None or name in names]
    rows = list(zip(*(codes for codes, _ in coded), strict=True))
    if len(distinct := set(rows)) < 2:
        return []
    texts = {
        row: tuple([_text(value(code)) for code, (_, value) in zip(row, coded, strict=True)])
        for row in distinct
    }
    places = {text: place for place, text in enumerate(sorted(set(texts.values())))}
    return list(map({row: places[text] for row, text in texts.items()}.__getitem__, rows))


def _coded(column: Column) -> tuple[Sequence[Any], Callable[[Any], Any]]:
    """A key for each row, and a function from a key to its value."""
    if isinstance(column, Text):
        return column.codes.tolist(), [*column.vocabulary, None].__getitem__
    if isinstance(column, Integers):
        return column.tolist(), lambda value: value
    return list(map(_text, column.tolist())), str


def _text(value: Any) -> str:
    return "" if value is None else repr(value) if isinstance(value, list) else canonical(value)


def _marks(store: Store, names: Collection[str]) -> list[int]:
    """A colour for each node from these attributes of it and of its edges, or `[]` if all are alike."""
    own, skeleton = _colours(store.nodes, names), store.skeleton
    if not (tints := np.array(_colours(store.links, names))).size:
        return own
    ends = np.array([owners(skeleton.child_offsets), skeleton.children])
    counts = [
        np.bincount(ends[:, tints == tint].ravel(), minlength=skeleton.node_count)
        for tint in np.unique(tints)
    ]
    table = np.array([*counts[::-1], *[own] * bool(own)])
    marks, order = np.zeros(skeleton.node_count, np.int64), np.lexsort(table)
    marks[order[1:]] = np.diff(table[:, order]).any(axis=0).cumsum()
    return list(marks.tolist())


def _part(rows: list[int], around: _Neighbours, colours: list[int], marks: list[int]) -> _Part:
    order = ranked(
        renumbered(around, rows), [colours[row] for row in rows], marks and [marks[row] for row in rows]
    )
    rows = [rows[node] for node in order]
    return _Part(rows, renumbered(around, rows))


def _centred(parts: Sequence[_Part]) -> list[tuple[int, _Links]]:
    return sorted(
        node
        for rows, neighbours in parts
        for node in zip(rows, away_from(centre(neighbours), neighbours, rows), strict=True)
    )


def _copies(
    parts: Sequence[_Part], colours: Sequence[int], marks: Sequence[int], start: int
) -> Iterator[tuple[int, _Links]]:
    def form(part: _Part) -> tuple[object, ...]:
        edges = [[edge[:2] for edge in each] for each in part.neighbours]
        return (
            -len(part.rows),
            [colours[row] for row in part.rows],
            edges,
            marks and [marks[row] for row in part.rows],
        )

    roots = {row: (part, node) for part in sorted(parts, key=form) for node, row in enumerate(part.rows)}
    tops = {}
    for row in sorted(roots):
        part, root = roots[row]
        order = np.argsort(part.rows)
        numbers = (start + np.argsort(order)).tolist()
        links = away_from(root, part.neighbours, numbers)
        yield from ((part.rows[node], links[node]) for node in order.tolist())
        tops[row] = numbers[root]
        start += len(numbers)
    if roots:
        yield _ADDED, [(tops[row], _ADDED) for row in roots]
