"""A folder of the TU Dortmund collection: `DS_A.txt`, `DS_graph_indicator.txt` and their optional files."""

import numpy as np
from numpy.typing import NDArray

from recnet.formats.cells import text_column
from recnet.formats.graphs.tu_files import Files
from recnet.formats.source import Source, report
from recnet.structures.arrays import first, offsets_of
from recnet.structures.columns import Column, Integers, Reals, Vectors
from recnet.structures.orientation import check_roots, orient, undirected
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.rewiring import take_or_absent
from recnet.structures.store import Store, take_all

_NODES = {"node_labels": "symbol", "node_attributes": "attributes"}
_LINKS = {"edge_labels": "link", "edge_attributes": "link_attributes"}
_GRAPH = {"graph_labels": "label", "graph_attributes": "target"}


def read(
    source: Source, *, roots: str = "center", name: str | None = None, break_cycles: bool = True
) -> Store:
    check_roots(roots, source.name)
    files = Files(source, name)
    indicator, edges = files.identifiers("graph_indicator", 1), files.identifiers("A", 2)
    graph_of, pairs = indicator.values[:, 0] - 1, edges.values - 1
    graph = files.optional(_GRAPH, int(graph_of.max(initial=-1)) + 1, "graphs", or_more=True)
    count = max(map(len, graph.values()), default=len(graph_of))
    if (row := first(graph_of >= count)) is not None:
        raise indicator.error(f"there is no graph {graph_of[row] + 1}, among at most {count}", row)
    if not graph:
        count = int(graph_of.max(initial=-1)) + 1
    if (row := first(pairs.max(axis=1) >= len(graph_of))) is not None:
        raise edges.error(f"there is no node {pairs[row].max() + 1}: the nodes are 1 to {len(graph_of)}", row)
    nodes, links = files.optional(_NODES, len(graph_of), "nodes"), files.optional(_LINKS, len(pairs), "edges")

    good = np.ones(count, bool)
    crossing = graph_of[pairs[:, 0]] != graph_of[pairs[:, 1]]
    for edge in np.flatnonzero(crossing).tolist():
        a, b = ends = graph_of[pairs[edge]]
        source.reject(edges.error(f"this edge joins two graphs, {a + 1} and {b + 1}", edge))
        good[ends] = False
    kept = _once(pairs, np.flatnonzero(~crossing), list(links.values()))
    if break_cycles and (loops := pairs[kept, 0] == pairs[kept, 1]).any():
        nodes |= _loops(kept[loops], pairs[kept[loops], 0], len(graph_of), links, source.name)
        kept = kept[~loops]

    order = np.argsort(graph_of, kind="stable")
    offsets = offsets_of(np.bincount(graph_of, minlength=count))
    skeleton, rows = undirected(offsets, np.argsort(order)[pairs[kept]], Origins.of(count, source.name))
    store = Store(skeleton, take_all(nodes, order), graph, take_all(links, kept[rows]))
    return orient(store if good.all() else store.take(np.flatnonzero(good)), roots)


def _once(pairs: NDArray[np.int64], rows: NDArray[np.intp], values: list[Column]) -> NDArray[np.intp]:
    """The first row of each edge, in whichever direction. Rows that differ in their values are two edges."""
    keys = [*np.sort(pairs[rows], axis=1).T, *(key[rows] for column in values for key in _keys(column))]
    order = np.lexsort(keys)
    is_new = np.arange(len(rows)) == 0
    for key in keys:
        is_new[1:] |= key[order[1:]] != key[order[:-1]]
    kept: NDArray[np.intp] = rows[np.sort(order[is_new])]
    return kept


def _keys(column: Column) -> NDArray[np.int64]:
    """Integer keys for the column, with an entry per row.

    Two rows have equal keys where their values agree.
    """
    items = column.items if isinstance(column, Vectors) else column
    if isinstance(items, Reals) or (isinstance(items, Integers) and items.present.all()):
        numbers: NDArray[np.int64] = (items.data + 0).view(np.int64)  # The sum makes -0.0 into 0.0.
        return numbers.reshape(len(column), column.width if isinstance(column, Vectors) else 1).T
    return text_column(list(map(repr, column.tolist()))).codes.astype(np.int64)[None]


def _loops(
    rows: NDArray[np.intp], at: NDArray[np.int64], count: int, links: dict[str, Column], file: str
) -> dict[str, Column]:
    """The node columns that hold the count and values of self-loops, which a DAG cannot hold as links."""
    loops, firsts = np.bincount(at, minlength=count), np.full(count, -1)
    looped, places = np.unique(at, return_index=True)
    firsts[looped] = rows[places]
    if (node := first(loops > 1)) is not None:
        report(f"{file}: node {node + 1} has {loops[node]} different loops; only the first's values are kept")
    values = {f"loop_{name}": take_or_absent(column, firsts) for name, column in links.items()}
    return {"loops": pack(loops), **values}
