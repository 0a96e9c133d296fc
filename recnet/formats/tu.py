"""A folder of the TU Dortmund collection: `DS_A.txt`, `DS_graph_indicator.txt` and their optional files."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from recnet.formats.source import Source
from recnet.formats.tu_files import Files, Numbers
from recnet.structures.arrays import first, offsets_of
from recnet.structures.orientation import check_roots, orient, undirected
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.store import Store, take_all

_NODES = {"node_labels": "symbol", "node_attributes": "attributes"}
_LINKS = {"edge_labels": "link", "edge_attributes": "link_attributes"}
_GRAPH = {"graph_labels": "label", "graph_attributes": "target"}


def read(source: Source, *, roots: str = "center", name: str | None = None) -> Store:
    check_roots(roots, source.name)
    files = Files(source, name)
    indicator, edges = files.identifiers("graph_indicator", 1), files.identifiers("A", 2)
    graph_of, pairs = indicator.values[:, 0] - 1, edges.values - 1
    per_graph = files.optional(_GRAPH)
    count = max([len(each.values) for each in per_graph.values()], default=len(graph_of))
    if (row := first(graph_of >= count)) is not None:
        raise indicator.error(f"there is no graph {graph_of[row] + 1}, among at most {count}", row)
    if not per_graph:
        count = int(graph_of.max(initial=-1)) + 1
    if (row := first(pairs.max(axis=1) >= len(graph_of))) is not None:
        raise edges.error(f"there is no node {pairs[row].max() + 1}: the nodes are 1 to {len(graph_of)}", row)
    per_node, per_edge = files.optional(_NODES), files.optional(_LINKS)
    graph = {name: each.column(count, "graphs") for name, each in per_graph.items()}
    nodes = {name: each.column(len(graph_of), "nodes") for name, each in per_node.items()}
    links = {name: each.column(len(pairs), "edges") for name, each in per_edge.items()}

    good = np.ones(count, bool)
    crossing = graph_of[pairs[:, 0]] != graph_of[pairs[:, 1]]
    for edge in np.flatnonzero(crossing).tolist():
        a, b = ends = graph_of[pairs[edge]]
        source.reject(edges.error(f"this edge joins two graphs, {a + 1} and {b + 1}", edge))
        good[ends] = False
    loops = pairs[:, 0] == pairs[:, 1]
    if loops.any():
        nodes["loops"] = pack(np.bincount(pairs[loops, 0], minlength=len(graph_of)))
    kept = _once(pairs, np.flatnonzero(~crossing & ~loops), list(per_edge.values()))

    order = np.argsort(graph_of, kind="stable")
    offsets = offsets_of(np.bincount(graph_of, minlength=count))
    skeleton, rows = undirected(offsets, np.argsort(order)[pairs[kept]], Origins.of(count, source.name))
    store = Store(skeleton, take_all(nodes, order), graph, take_all(links, kept[rows]))
    return orient(store if good.all() else store.take(np.flatnonzero(good)), roots)


def _once(pairs: NDArray[np.int64], rows: NDArray[np.intp], values: list[Numbers]) -> NDArray[np.intp]:
    """The rows without their mirror images. Two directions that differ in their values are two edges."""
    unmatched: dict[tuple[object, ...], int] = defaultdict(int)
    kept = []
    for row in rows.tolist():
        a, b = pairs[row].tolist()
        value = b"".join([each.values[row].tobytes() for each in values])
        if unmatched.get((b, a, value)):
            unmatched[b, a, value] -= 1
        else:
            unmatched[a, b, value] += 1
            kept.append(row)
    return np.array(kept, np.intp)
