"""This module converts structures from and to networkx graphs, whose edges run from parent to child."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np

from recnet.errors import DataError
from recnet.structures import cycles
from recnet.structures.orientation import orient_some
from recnet.structures.records import RecordBuilder, each, to_records
from recnet.structures.scalars import quote
from recnet.structures.store import Store
from recnet_dsl import limits

_POSITION = "position"
_BYTES_PER_POSITION = 64


def from_networkx(graphs: Any, *, break_cycles: bool = False) -> Store:
    builder, undirected = RecordBuilder(), []
    for number, graph in enumerate([graphs] if isinstance(graphs, nx.Graph) else each(graphs, "graphs")):
        if not isinstance(graph, nx.Graph):
            raise DataError(f"expected a networkx graph, but this is {quote(graph)}", structure=number)
        record, directed = _record(graph, number), graph.is_directed()
        if break_cycles:
            placed = [
                directed and any(_POSITION in edge[2] for edge in graph.edges(key, data=True))
                for key in graph
            ]
            try:
                cycles.break_cycles(record, placed)
            except DataError as error:
                raise DataError(error.reason, structure=number) from None
        builder.add(record)
        undirected.append(not directed)
    return orient_some(builder.build(), np.array(undirected, bool), "center")


def _record(graph: "nx.Graph[Any]", structure: int) -> dict[str, Any]:
    numbers = {key: number for number, key in enumerate(graph)}
    rows: list[list[tuple[Hashable, dict[str, Any]] | None]]
    if isinstance(graph, nx.DiGraph):
        rows = [_positions(graph, key, structure, node) for key, node in numbers.items()]
    else:
        # Until it is oriented, an edge leads to the later node.
        rows = [
            [(other, own) for _, other, own in graph.edges([key], data=True) if numbers[other] >= node]
            for key, node in numbers.items()
        ]
    nodes = {name: [graph.nodes[key].get(name) for key in graph] for name in _names(graph.nodes.values())}
    if "name" not in nodes and list(graph) != list(range(len(graph))):
        nodes["name"] = [key if isinstance(key, str | Integral) else str(key) for key in graph]
    links = {
        name: [[None if edge is None else edge[1].get(name) for edge in row] for row in rows]
        for name in _names(edge[1] for row in rows for edge in row if edge is not None)
        if name != _POSITION or not graph.is_directed()
    }
    children = [[None if edge is None else numbers[edge[0]] for edge in row] for row in rows]
    return {"children": children, "nodes": nodes, "graph": graph.graph, "links": links}


def _names(attributes: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for some in attributes for name in some))


def _positions(
    graph: "nx.DiGraph[Any]", key: Hashable, structure: int, node: int
) -> list[tuple[Hashable, dict[str, Any]] | None]:
    """A node's child and link attributes at each position."""
    edges = [(child, attributes) for _, child, attributes in graph.out_edges(key, data=True)]
    positions = [attributes.get(_POSITION) for _, attributes in edges]
    if all(position is None for position in positions):
        return list(edges)
    numbers = [int(position) for position in positions if isinstance(position, Integral)]
    if len(set(numbers)) < len(edges) or min(numbers) < 1:
        reason = (
            f"each edge out of {quote(key)} needs a `position` of its own, from 1; got {quote(positions)}"
        )
        raise DataError(reason, structure=structure, node=node)
    limits.check("memory", max(numbers) * _BYTES_PER_POSITION, f"a node with {max(numbers):,} positions")
    placed = dict(zip(numbers, edges, strict=True))
    return [placed.get(position) for position in range(1, max(numbers) + 1)]


def to_networkx(store: Store) -> list["nx.MultiDiGraph[int]"]:
    if _POSITION in store.links:
        raise store.skeleton.error(
            "the links have an attribute `position`, a name that edges need for their order"
        )
    return [_graph(record) for record in to_records(store)]


def _graph(record: dict[str, Any]) -> "nx.MultiDiGraph[int]":
    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
    graph.graph.update(_present(record.get("graph", {}).items()))
    graph.add_nodes_from(
        (node, _present((name, values[node]) for name, values in record["nodes"].items()))
        for node in range(len(record["children"]))
    )
    links = record.get("links", {})
    for node, children in enumerate(record["children"]):
        for at, child in enumerate(children):
            if child is not None:
                attributes = _present((name, values[node][at]) for name, values in links.items())
                graph.add_edges_from([(node, child, {_POSITION: at + 1, **attributes})])
    return graph


def _present(attributes: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in attributes if value is not None}
