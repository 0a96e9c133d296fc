"""This module turns the general graphs that DOT and GraphML describe into structures."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recnet.errors import DataError
from recnet.formats.source import Source
from recnet.structures import cycles
from recnet.structures.columns import Column
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.orientation import check_roots, orient_some
from recnet.structures.records import RecordBuilder
from recnet.structures.scalars import is_plain_integer, quote
from recnet.structures.store import LEVELS, Level, Store
from recnet_dsl import limits

NOTE = "recnet"
"""The graph attribute in which a writer says, as JSON, what its format has no words for."""
POSITION = "position"

_BYTES_PER_POSITION = 64

Values = dict[str, Any]


@dataclass(slots=True)
class Edge:
    tail: int
    head: int
    values: Values
    directed: bool = True


@dataclass(slots=True)
class Graph:
    """A graph as a file has it. `name` and `names` are identifiers, and no attributes."""

    line: int = 0
    name: str | None = None
    values: Values = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    nodes: list[Values] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Note:
    nodes: dict[str, str] = field(default_factory=dict)
    """The node attributes whose type is not guessed, each `text` or `json`. `graph` and `links` are alike."""
    graph: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    unnamed: bool = False
    """Whether the nodes' identifiers mean nothing."""
    positions: dict[str, int] = field(default_factory=dict)
    """The number of positions of each node whose last position is empty."""

    def kinds(self, level: Level) -> dict[str, str]:
        return self.nodes if level == "nodes" else self.graph if level == "graph" else self.links


def assemble(
    graphs: Iterable[Graph],
    source: Source,
    roots: str | None,
    break_cycles: bool,
    guess: Callable[[Column], Column] = lambda column: column,
    resolve: Callable[[Graph, Note], None] | None = None,
) -> Store:
    """Make a store of the graphs.

    `guess` gives a column its type, where the format has none. `resolve` first rewrites the values.
    """
    if roots is not None:
        check_roots(roots, source.name)
    builder, undirected = RecordBuilder(source.name), []
    stated: set[tuple[Level, str]] = {(level, "name") for level in LEVELS}
    for graph in graphs:
        try:
            note = _note(graph.values.pop(NOTE, "{}"))
            if resolve:
                resolve(graph, note)
            if roots is not None:
                graph.edges = _without_mirror_images(graph.edges)
            directed = roots is None and _is_directed(graph)
            record = _record(graph, note, directed, break_cycles, source.name)
        except DataError as error:
            place = {"line": graph.line, "structure": len(builder), "node": error.node}
            source.reject(DataError(error.reason, file=source.name, **place))
            continue
        builder.add(record, graph.line)
        undirected.append(not directed)
        stated.update((level, name) for level in LEVELS for name in note.kinds(level))
    store = builder.build()
    for level in LEVELS:
        guessed = {
            name: guess(each) for name, each in store.columns(level).items() if (level, name) not in stated
        }
        store = store.with_values(level, guessed)
    return orient_some(store, np.array(undirected, bool), roots or "center")


def _without_mirror_images(edges: list[Edge]) -> list[Edge]:
    """The edges as undirected ones, where `a -> b` and `b -> a` with the same values count once."""
    pairs = {(edge.tail, edge.head) for edge in edges if edge.directed}
    unmatched = Counter[object]()
    kept = []
    for edge in edges:
        if edge.directed and edge.tail != edge.head and (edge.head, edge.tail) in pairs:
            values = frozenset(item for item in edge.values.items() if item[0] not in ("id", POSITION))
            if unmatched[edge.head, edge.tail, values]:
                unmatched[edge.head, edge.tail, values] -= 1
                continue
            unmatched[edge.tail, edge.head, values] += 1
        kept.append(edge)
    return kept


def _is_directed(graph: Graph) -> bool:
    kinds = {edge.directed for edge in graph.edges}
    if len(kinds) > 1:
        raise DataError('some edges are directed and some are not; `roots="center"` takes all as undirected')
    return False not in kinds


def _note(text: object) -> Note:
    try:
        note = Note(**json.loads(str(text)))
        kinds = {kind for level in LEVELS for kind in note.kinds(level).values()}
        if kinds <= {"text", "json"} and all(type(count) is int for count in note.positions.values()):
            return note
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise DataError(f"the graph's attribute `{NOTE}` is not as recnet writes it: {quote(text)}")


def _record(graph: Graph, note: Note, directed: bool, break_cycles: bool, file: str) -> Values:
    rows: list[list[Any]] = [[] for _ in graph.nodes]
    for edge in graph.edges:
        # Until it is oriented, an undirected edge leads to the later node, so only a loop makes a cycle.
        forward = directed or edge.tail <= edge.head
        link = edge if forward else replace(edge, tail=edge.head, head=edge.tail)
        rows[link.tail].append(link)
    placed = directed and POSITION not in note.links and _place(rows)
    for row, name in zip(rows, graph.names, strict=True) if directed and note.positions else ():
        row += [None] * (_within_memory(note.positions.get(name, 0)) - len(row))
    links = _columns([edge.values if edge else {} for row in rows for edge in row], note.links, file)
    record: Values = {
        "children": [[edge and edge.head for edge in row] for row in rows],
        "nodes": _named(_columns(graph.nodes, note.nodes, file), None if note.unnamed else graph.names),
        "links": {name: _nested(values, rows) for name, values in links.items()},
    }
    own = _named(_columns([graph.values], note.graph, file), None if graph.name is None else [graph.name])
    if break_cycles:
        cycles.break_cycles(record, [placed] * len(rows))
    return record | {"graph": {name: value for name, (value,) in own.items()}}


def _place(rows: list[list[Any]]) -> bool:
    """Put edges at their `position`, if each has one of its own from 1. Else it is just an attribute."""
    places = []
    for row in rows:
        texts = [str(edge.values.get(POSITION)) for edge in row]
        if not all(map(is_plain_integer, texts)):
            return False
        places.append(dict(zip(map(int, texts), row, strict=True)))
        if len(places[-1]) < len(row) or min(places[-1], default=1) < 1:
            return False
    _within_memory(sum(max(at, default=0) for at in places))
    for row, at in zip(rows, places, strict=True):
        for edge in row:
            del edge.values[POSITION]
        row[:] = map(at.get, range(1, max(at, default=0) + 1))
    return True


def _within_memory(positions: int) -> int:
    if positions > 1024:
        limits.check("memory", positions * _BYTES_PER_POSITION, f"a graph with {positions:,} positions")
    return positions


def _columns(rows: list[Values], kinds: dict[str, str], file: str) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in (*rows, kinds) for name in row)
    check_memory_to_fill(len(names) * len(rows) - sum(map(len, rows)), file)
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name in (name for name, kind in kinds.items() if kind == "json"):
        try:
            columns[name] = [json.loads(text) if text else None for text in columns[name]]
        except (ValueError, TypeError, RecursionError):
            raise DataError(
                f"the graph's attribute `{NOTE}` says that `{name}` is JSON, but it is not"
            ) from None
    return columns


def _named(columns: dict[str, list[Any]], identifiers: list[str] | None) -> dict[str, list[Any]]:
    """Add the identifiers to the columns as `name`, or as `id` where the file has names of its own."""
    if identifiers is None:
        return columns
    if "name" not in columns:
        return {"name": identifiers} | columns
    names = [other if own is None else own for own, other in zip(columns["name"], identifiers, strict=True)]
    return {"id": identifiers} | columns | {"name": names}


def _nested(values: list[Any], rows: list[list[Any]]) -> list[list[Any]]:
    flat = iter(values)
    return [[next(flat) for _ in row] for row in rows]
