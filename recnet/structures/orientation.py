"""Undirected graphs as DAGs: every edge is kept, and leads away from a root.

An edge runs from the end that is nearer to the root, and between equally distant ends from the one that ranks
first. Children stand tallest first, and then by rank. So nothing depends on how the nodes were numbered.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owners
from recnet.structures.columns import Text
from recnet.structures.origins import Origins
from recnet.structures.packing import concatenate
from recnet.structures.ranking import Neighbours, ranked
from recnet.structures.scalars import canonical, quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store, take_all
from recnet_dsl import limits

_ADDED = -1  # The row of a supersource and of its links.
_EXACT_CENTRE = 1000
_SEARCHES = 16
_BYTES_PER_COPY = 160  # Of a node or a link, while the copies are made.

_Links = list[tuple[int, int]]
"""A node's children, each with the row of its edge."""


class _Part(NamedTuple):
    """A connected part of a graph, with its nodes numbered by rank. `rows` has their numbers in the set."""

    rows: list[int]
    neighbours: Neighbours


def check_roots(roots: object, file: str | None = None) -> None:
    if not isinstance(roots, str) or roots not in ("center", "all"):
        raise DataError(f"`roots` must be 'center' or 'all', not {quote(roots)}", file=file)


def undirected(offsets: ArrayLike, edges: ArrayLike, origins: Origins) -> tuple[Skeleton, NDArray[np.intp]]:
    """A skeleton for `orient` from pairs of nodes, counted over the whole set; and the pair of each link."""
    pairs, starts = np.asarray(edges, np.int64).reshape(-1, 2), np.asarray(offsets, np.int64)
    order = np.argsort(pairs[:, 0], kind="stable")
    child_offsets = offsets_of(np.bincount(pairs[:, 0], minlength=starts[-1]))
    return Skeleton(starts, child_offsets, pairs[order, 1], origins), order


def orient(store: Store, roots: str = "center") -> Store:
    """DAGs from a store that lists each edge once, as a child of either end, and so may have cycles.

    `"center"` roots each connected part at its centre, and keeps the nodes and their order. `"all"` makes,
    for each node in turn, a copy of its part that is rooted there; then a supersource without attributes.
    """
    check_roots(roots)
    old = store.skeleton
    ends = owners(old.child_offsets)
    if (loop := first(ends == old.children)) is not None:
        raise old.error("an edge joins this node to itself, which no DAG can hold", node=int(ends[loop]))
    if roots == "all":
        copies = _copy_count(old.node_count, ends, old.children)
        limits.check("memory", copies * _BYTES_PER_COPY, 'the copies that `roots="all"` makes')
    colours = _colours(store.nodes, old.node_count)
    edges = list(zip(ends.tolist(), old.children.tolist(), _colours(store.links, len(ends)), strict=True))
    rows: list[int] = []
    sizes, widths, links = [], [], []
    for nodes, entries in zip(pairwise(old.offsets.tolist()), pairwise(old.entry_offsets), strict=True):
        around: dict[int, list[tuple[int, int, int]]] = {node: [] for node in range(*nodes)}
        for row in range(*entries):
            a, b, colour = edges[row]
            around[a].append((b, colour, row))
            around[b].append((a, colour, row))
        parts = list(_parts(around, colours))
        start = len(rows)
        for row, children in _copies(parts, colours, start) if roots == "all" else _centred(parts):
            rows.append(row)
            widths.append(len(children))
            links += children
        sizes.append(len(rows) - start)
    targets, edge_rows = np.array(links, np.int64).reshape(-1, 2).T
    skeleton = Skeleton(offsets_of(sizes), offsets_of(widths), targets, old.origins)
    return Store(skeleton, _take(store.nodes, rows), store.graph, _take(store.links, edge_rows))


def _copy_count(nodes: int, tails: NDArray[Any], heads: NDArray[Any]) -> float:
    """Each node of a connected part brings a copy of the part's nodes, and of both ends of its edges."""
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


def _colours(columns: Columns, count: int) -> list[int]:
    """Each row's place among the distinct rows, sorted as text."""
    texts = [
        [
            "" if value is None else repr(value) if isinstance(value, list) else canonical(value)
            for value in columns[name].tolist()
        ]
        for name in sorted(columns)
    ]
    keys = list(zip(*texts, strict=True)) if texts else [()] * count
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return [places[key] for key in keys]


def _parts(around: dict[int, list[tuple[int, int, int]]], colours: Sequence[int]) -> Iterator[_Part]:
    def renumbered(rows: list[int]) -> Neighbours:
        places = {row: place for place, row in enumerate(rows)}
        return [
            sorted([(places[other], colour, edge) for other, colour, edge in around[row]]) for row in rows
        ]

    seen: set[int] = set()
    for start in around:
        if start in seen:
            continue
        seen.add(start)
        rows = [start]
        for row in rows:
            for other, _, _ in around[row]:
                if other not in seen:
                    seen.add(other)
                    rows.append(other)
        rows = [rows[node] for node in ranked(renumbered(rows), [colours[row] for row in rows])]
        yield _Part(rows, renumbered(rows))


def _distances(neighbours: Neighbours, root: int) -> list[int]:
    distances = [-1] * len(neighbours)
    distances[root] = 0
    queue = [root]
    for node in queue:
        for other, _, _ in neighbours[node]:
            if distances[other] < 0:
                distances[other] = distances[node] + 1
                queue.append(other)
    return distances


def _centre(neighbours: Neighbours) -> int:
    """The first node whose greatest distance to another is least.

    Each search bounds that distance from below at every node, so a few searches settle it for a tree. A long
    ring may need one per node; a large graph therefore gets the best of a fixed number.
    """
    count = len(neighbours)
    bounds, found = [0] * count, dict[int, int]()
    for _ in range(count if count <= _EXACT_CENTRE else _SEARCHES):
        if (node := bounds.index(min(bounds))) in found:
            break
        for _ in range(2):  # From the likeliest node, and from the one farthest from it.
            distances = _distances(neighbours, node)
            reach = found[node] = max(distances)
            bounds = [max(bound, far, reach - far) for bound, far in zip(bounds, distances, strict=True)]
            node = distances.index(reach)
    return min(found, key=lambda node: (found[node], node))


def _away_from(root: int, neighbours: Neighbours, numbers: Sequence[int]) -> list[_Links]:
    """Each node's links, to children that are called by their `numbers`."""
    distances = _distances(neighbours, root)
    heights = [-1] * len(neighbours)
    links: list[_Links] = [[]] * len(neighbours)
    for node in sorted(range(len(neighbours)), key=distances.__getitem__)[::-1]:
        below = [edge for edge in neighbours[node] if heights[edge[0]] >= 0]
        if len(below) > 1:
            below.sort(key=lambda edge: -heights[edge[0]])
        heights[node] = heights[below[0][0]] + 1 if below else 0
        links[node] = [(numbers[child], row) for child, _, row in below]
    return links


def _centred(parts: Sequence[_Part]) -> list[tuple[int, _Links]]:
    return sorted(
        node
        for rows, neighbours in parts
        for node in zip(rows, _away_from(_centre(neighbours), neighbours, rows), strict=True)
    )


def _copies(parts: Sequence[_Part], colours: Sequence[int], start: int) -> Iterator[tuple[int, _Links]]:
    def form(part: _Part) -> tuple[object, ...]:
        edges = [[edge[:2] for edge in each] for each in part.neighbours]
        return -len(part.rows), [colours[row] for row in part.rows], edges

    roots = {row: (part, node) for part in sorted(parts, key=form) for node, row in enumerate(part.rows)}
    tops = {}
    for row in sorted(roots):
        part, root = roots[row]
        order = np.argsort(part.rows)
        numbers = (start + np.argsort(order)).tolist()
        links = _away_from(root, part.neighbours, numbers)
        yield from ((part.rows[node], links[node]) for node in order.tolist())
        tops[row] = numbers[root]
        start += len(numbers)
    if roots:
        yield _ADDED, [(tops[row], _ADDED) for row in roots]
