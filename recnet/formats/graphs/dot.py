"""Graphviz's DOT language: a structure for each graph."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import typed, with_numerals
from recnet.formats.graphs.dot_grammar import Parser
from recnet.formats.graphs.dot_text import spell
from recnet.formats.graphs.dot_values import is_literal, resolve
from recnet.formats.graphs.general import Graph, Values, assemble
from recnet.formats.graphs.general_writing import Layout
from recnet.formats.nested import refuse
from recnet.formats.source import Source
from recnet.structures.arrays import first, owners
from recnet.structures.columns import ABSENT, Column, Integers, Reals, Text, recode
from recnet.structures.packing import pack
from recnet.structures.store import Store

_LATIN = re.compile(r"latin-?1|l1|iso[-_]?8859-1|iso-ir-100", re.IGNORECASE)
_SAYS_LATIN = re.compile(rb'charset"?\s*+=\s*+"?(?i:%b)' % _LATIN.pattern.encode())
_UNFIT = re.compile("[\0\r\ud800-\udfff\ufeff]")


def read(source: Source, *, roots: str | None = None, break_cycles: bool = False) -> Store:
    graphs = _latin_graphs(source) or _graphs(source)
    for graph in graphs:
        graph.values.pop("charset", None)
    has_marks = any(mark in source.legible for mark in (b'""', b"<>", b"\\"))
    return assemble(graphs, source, roots, break_cycles, _guess, resolve if has_marks else None)


def write(store: Store) -> Iterator[str]:
    layout = Layout(store, "dot", _UNFIT, _guessable)
    if (row := first(store.column_or_absent("graph", "charset").present)) is not None:
        raise refuse(store, "dot", "an attribute named `charset`", "graph", row)
    if "key" in store.links:
        _check_keys(store)
    return (line for graph in layout.graphs() for line in _lines(graph))


def _graphs(source: Source) -> list[Graph]:
    return Parser(source.utf8.decode(), source.name).graphs()


def _latin_graphs(source: Source) -> list[Graph]:
    """The graphs if they say they are Latin-1, and neither the user nor a byte-order mark disagrees."""
    content = source.content
    if source.encoding or content.isascii() or not content[:1].isascii() or not _SAYS_LATIN.search(content):
        return []
    graphs = _graphs(replace(source, encoding="latin-1"))
    others = [graph for graph in graphs if not _LATIN.fullmatch(graph.values.get("charset", ""))]
    if 0 < len(others) < len(graphs):
        reason = "this graph's `charset` is not Latin-1, but another's is; name the file's `encoding`"
        raise DataError(reason, file=source.name, line=others[0].line)
    return [] if others else graphs


def _guess(column: Column) -> Column:
    """The column as numbers if all its values but the empty ones are numbers, and else as text."""
    if not isinstance(column, Text):
        return column
    filled = np.array([word != "" for word in column.vocabulary], bool)
    codes = recode(column.codes, np.where(filled, np.cumsum(filled) - 1, ABSENT))
    numbers = typed(Text(codes, [word for word in column.vocabulary if word != ""]))
    return with_numerals(column) if isinstance(numbers, Text) else numbers


def _guessable(name: str, kind: str, texts: list[str | None]) -> bool:
    if not all(text is None or is_literal(name, text) for text in texts):
        return False
    guessed = Text if name == "name" else type(_guess(pack(texts)))
    return guessed is {"string": Text, "long": Integers, "double": Reals}.get(kind)


def _check_keys(store: Store) -> None:
    seen = set()
    tails, heads = owners(store.skeleton.child_offsets).tolist(), store.skeleton.children.tolist()
    for row, (tail, head, key) in enumerate(zip(tails, heads, store.links["key"].tolist(), strict=True)):
        if key is not None:
            if (edge := (tail, head, repr(key))) in seen:
                raise refuse(
                    store, "dot", "two links between the same nodes with the same `key`", "links", row
                )
            seen.add(edge)


def _lines(graph: Graph) -> Iterator[str]:
    names = list(map(spell, graph.names))
    yield "digraph {" if graph.name is None else f"digraph {spell(graph.name)} {{"
    if graph.values:
        yield f"  graph{_attributes(graph.values)};"
    for name, values in zip(names, graph.nodes, strict=True):
        yield f"  {name}{_attributes(values)};"
    for edge in graph.edges:
        yield f"  {names[edge.tail]} -> {names[edge.head]}{_attributes(edge.values)};"
    yield "}"


def _attributes(values: Values) -> str:
    pairs = ", ".join(f"{spell(name)}={spell(text)}" for name, text in values.items())
    return pairs and f" [{pairs}]"
