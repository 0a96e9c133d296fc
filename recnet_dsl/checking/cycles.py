"""The cycles of the recursive network, as diagnostics show them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx

from recnet_dsl.elaboration.edges import Written
from recnet_dsl.span import Span


@dataclass(frozen=True, slots=True)
class Cycle:
    """A shortest cycle through one edge. It starts and ends at that edge's target."""

    closing: Written
    names: list[str]
    notes: list[tuple[Span, str]]
    """The places of its first few other edges."""

    def __str__(self) -> str:
        names = self.names
        return " -> ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])


def graph_of(names: Iterable[str], edges: Iterable[Written]) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from((written.edge.source, written.edge.target) for written in edges)
    return graph


def cycles(graph: "nx.DiGraph[str]", edges: Iterable[Written], through: Iterable[Written]) -> Iterator[Cycle]:
    """One cycle for each strongly connected part of the graph of `edges` that holds an edge of `through`."""
    home, reported = nx.condensation(graph).graph["mapping"], set()
    by_ends = {(written.edge.source, written.edge.target): written for written in edges}
    for written in through:
        source, target = written.edge.source, written.edge.target
        if home[source] == home[target] and home[source] not in reported:
            reported.add(home[source])
            path = nx.shortest_path(graph, target, source)
            notes = [(by_ends[a, b].source, f"`{b}` reads `{a}`") for a, b in pairwise(path[:6])]
            yield Cycle(written, [*path, target], notes)
