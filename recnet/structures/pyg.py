"""This module converts structures from and to the `Data` of PyTorch Geometric."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.extras import require
from recnet._support.reporting import warn_of_data
from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owners
from recnet.structures.columns import BadValue, Column, Integers, Reals, Vectors
from recnet.structures.edges import linked, without_opposites
from recnet.structures.origins import Origins
from recnet.structures.packing import is_series, pack, pack_runs
from recnet.structures.records import each
from recnet.structures.scalars import quote
from recnet.structures.store import LEVELS, Level, Store, take_all

_SKELETON = ("edge_index", "num_nodes", "batch", "ptr")
_ADJACENCY = ("adj", "adj_t")
_OF_NODES = ("x", "pos")
_PREFIXES: dict[Level, str] = {"nodes": "node_", "graph": "graph_", "links": "edge_"}


def _library() -> Any:
    return require("torch_geometric.data", extra="pyg", purpose="Converting for PyTorch Geometric")


def from_pyg(data: Any, *, directed: bool) -> Store:
    graphs = _graphs(data, _library())
    values = [{key: _plain(value) for key, value in graph.to_dict().items()} for graph in graphs]
    sizes = [int(graph.num_nodes or 0) if own else 0 for graph, own in zip(graphs, values, strict=True)]
    edges = [_edges(own, size, number) for number, (own, size) in enumerate(zip(values, sizes, strict=True))]
    counts: dict[Level, list[int]] = {
        "nodes": sizes,
        "graph": [1] * len(graphs),
        "links": [own.shape[1] for own in edges],
    }
    columns: dict[Level, dict[str, Column]] = {level: {} for level in LEVELS}
    for key in dict.fromkeys(key for own in values for key in own if key not in _SKELETON):
        given = [own.get(key) for own in values]
        level = _level(key, given, counts)
        try:
            columns[level][key] = _column(given, level, counts[level])
        except BadValue as bad:
            warn_of_data(f"left out the attribute `{key}`, since {bad.reason}")
    offsets = offsets_of(sizes)
    parents, children = np.hstack([np.zeros((2, 0), np.int64), *edges]) + offsets[:-1].repeat(counts["links"])
    kept = np.arange(len(parents)) if directed else without_opposites(parents, children, columns["links"])
    links = take_all(columns["links"], kept)
    store = linked(offsets, parents[kept], children[kept], links, Origins.of(len(graphs)))
    return replace(store, nodes=columns["nodes"], graph=columns["graph"])


def _graphs(data: Any, library: Any) -> list[Any]:
    """Each `Data` in a `Data`, a `Batch`, a data set, or a list of the first two."""
    graphs: list[Any] = []
    for item in [data] if isinstance(data, library.Data | library.HeteroData) else _items(data):
        if not isinstance(item, library.Data):
            hint = "; `to_homogeneous()` makes one" * isinstance(item, library.HeteroData)
            raise DataError(f"expected a `Data`, but got {type(item).__name__}{hint}", structure=len(graphs))
        graphs += item.to_data_list() if isinstance(item, library.Batch) else [item]
    return graphs


def _items(data: Any) -> Any:
    if hasattr(data, "__getitem__") and not hasattr(data, "__iter__"):  # as torch's own data sets are
        return (data[at] for at in range(len(data)))
    return each(data, "`Data`")


def _plain(value: Any) -> Any:
    """A tensor as an array. Anything else stays as it is."""
    if not hasattr(value, "detach") or not hasattr(value, "layout"):
        return value
    tensor = value.detach().cpu().to_dense()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def _edges(values: Mapping[str, Any], size: int, structure: int) -> NDArray[np.int64]:
    if "edge_index" not in values and (name := next((key for key in _ADJACENCY if key in values), None)):
        raise DataError(
            f"this graph has `{name}`, but the edges are read from `edge_index`", structure=structure
        )
    edges = np.asarray(values.get("edge_index", ()))
    if not edges.size:
        return np.zeros((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        found = f"{edges.dtype} in the shape {list(edges.shape)}"
        raise DataError(f"`edge_index` must be two rows of integers, not {found}", structure=structure)
    if (edge := first((edges.min(axis=0) < 0) | (edges.max(axis=0) >= size))) is not None:
        reason = f"edge {edge}, {quote(tuple(edges[:, edge].tolist()))}, names an unknown node"
        raise DataError(f"{reason}: this graph has {size:,} nodes", structure=structure)
    return edges.astype(np.int64, copy=False)


def _level(key: str, values: Sequence[Any], counts: Mapping[Level, list[int]]) -> Level:
    """Whose attribute this is. As in PyTorch Geometric, its length decides, and then its name."""
    order: tuple[Level, ...] = ("graph", "nodes", "links")
    if "edge" in key:
        order = ("links", "graph", "nodes")
    elif key in _OF_NODES or "node" in key or key.endswith("_mask"):
        order = ("nodes", "graph", "links")
    for level in order:
        pairs = zip(values, counts[level], strict=True)
        if all(value is None or (is_series(value) and len(value) == count) for value, count in pairs):
            return level
    return "graph"


def _column(values: Sequence[Any], level: Level, counts: list[int]) -> Column:
    if level != "graph":
        return pack_runs(
            [[None] * n if value is None else value for value, n in zip(values, counts, strict=True)]
        )
    # A graph's value usually has a first axis of one entry, along which a batch joins them.
    wrapped = all(value is None or (is_series(value) and len(value) == 1) for value in values)
    return pack([value[0] if wrapped and value is not None else value for value in values])


def to_pyg(store: Store, *, directed: bool) -> list[Any]:
    library, skeleton = _library(), store.skeleton
    import torch

    entries = np.flatnonzero(skeleton.children >= 0)
    parents = owners(skeleton.child_offsets)[entries]
    edges = (
        np.array([parents, skeleton.children[entries]]) - skeleton.offsets[owners(skeleton.offsets)[parents]]
    )
    bounds = np.searchsorted(parents, skeleton.offsets)
    if not directed:  # Edges 2k and 2k + 1 are one link.
        edges, entries, bounds = (
            np.stack([edges, edges[::-1]], axis=2).reshape(2, -1),
            entries.repeat(2),
            2 * bounds,
        )
    rows = {"nodes": skeleton.offsets, "links": bounds, "graph": np.arange(len(skeleton) + 1)}
    graphs = [
        library.Data(edge_index=torch.tensor(edges[:, start:end]).contiguous(), num_nodes=size)
        for (start, end), size in zip(
            pairwise(bounds.tolist()), np.diff(skeleton.offsets).tolist(), strict=True
        )
    ]
    taken = set(_SKELETON)
    for level in ("nodes", "links", "graph"):
        for name, column in store.columns(level).items():
            while name in taken:
                name = _PREFIXES[level] + name
            taken.add(name)
            values = _values(column.take(entries) if level == "links" else column)
            for graph, (start, end) in zip(graphs, pairwise(rows[level].tolist()), strict=True):
                if isinstance(values, list):
                    graph[name] = values[start] if level == "graph" else values[start:end]
                else:
                    kind = torch.get_default_dtype() if values.dtype.kind == "f" else None
                    graph[name] = torch.tensor(values[start:end], dtype=kind)
    return graphs


def _values(column: Column) -> NDArray[Any] | list[Any]:
    """Numbers and truth values as an array, in which an absent number is NaN; anything else as a list."""
    if isinstance(column, Integers) and not column.present.all():
        return column.numbers()
    if isinstance(column, Integers | Reals | Vectors) or (column.kind == "boolean" and column.present.all()):
        return column.array
    return column.tolist()
