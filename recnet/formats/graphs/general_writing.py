"""This module turns structures into the general graphs of DOT and GraphML, with every value as text."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from recnet.formats.graphs.general import NOTE, POSITION, Edge, Graph, Note
from recnet.formats.nested import as_read, refuse
from recnet.structures.arrays import first
from recnet.structures.columns import Column, Integers, Reals, Text
from recnet.structures.scalars import quote
from recnet.structures.store import LEVELS, Level, Store

Guessable = Callable[[str, str, list[str | None]], bool]
"""Whether the reader would find an attribute's type, given its name, that type and its texts."""


class Layout:
    """A store laid out as graphs for a writer. The constructor refuses what the format cannot hold.

    `types` has GraphML's type name for each attribute.
    """

    def __init__(self, store: Store, format: str, unfit: re.Pattern[str], guessable: Guessable) -> None:
        """Lay out `store`. The pattern `unfit` finds the characters that no text may hold."""
        self._skeleton, self._unfit = store.skeleton, unfit
        self._check(store, format)
        self._note = Note()
        self.types: dict[Level, dict[str, str]] = {level: {} for level in LEVELS}
        self._texts: dict[Level, dict[str, list[str | None]]] = {level: {} for level in LEVELS}
        self._names = self._identifiers(store.nodes.get("name"), self._skeleton.offsets.tolist())
        self._titles = self._identifiers(store.graph.get("name"), list(range(len(self._skeleton) + 1)))
        if self._titles and any("\\" in title for title in self._titles):
            self._titles = None  # DOT might need a sum of strings, and its header would go unrecognised.
        self._note.unnamed = self._names is None
        identifiers = {"nodes": self._names, "graph": self._titles, "links": None}
        for level in LEVELS:
            for name, column in store.columns(level).items():
                if name != "name" or identifiers[level] is None:
                    self._add(level, name, column, guessable)
        self._placed = (
            POSITION not in store.links and np.diff(self._skeleton.child_offsets).max(initial=0) > 1
        )
        if self._placed:
            self.types["links"][POSITION] = "long"
        if self._note != Note() or (self._skeleton.children < 0).any():
            self.types["graph"][NOTE] = "string"

    def graphs(self) -> Iterator[Graph]:
        offsets, children = self._skeleton.child_offsets.tolist(), self._skeleton.children.tolist()
        for number, (start, end) in enumerate(pairwise(self._skeleton.offsets.tolist())):
            nodes = range(start, end)
            graph = Graph(0, self._titles[number] if self._titles else None, self._values("graph", number))
            graph.names = self._names[start:end] if self._names else [f"n{node}" for node in nodes]
            graph.nodes = [self._values("nodes", node) for node in nodes]
            self._note.positions = {}
            for tail, node in enumerate(nodes):
                entries = range(offsets[node], offsets[node + 1])
                for position, entry in enumerate(entries, 1):
                    if children[entry] >= 0:
                        values = {POSITION: str(position)} if self._placed else {}
                        graph.edges.append(
                            Edge(tail, children[entry] - start, values | self._values("links", entry))
                        )
                if entries and children[entries[-1]] < 0:
                    self._note.positions[graph.names[tail]] = len(entries)
            if said := {key: value for key, value in vars(self._note).items() if value}:
                graph.values[NOTE] = self._json(said)
            yield graph

    def _check(self, store: Store, format: str) -> None:
        empty = self._skeleton.children < 0
        for level in LEVELS:
            for name, column in store.columns(level).items():
                if store.rows(level) and (self._unfit.search(name) or (level, name) == ("graph", NOTE)):
                    raise refuse(store, format, f"an attribute named {quote(name)}", level, 0)
                if (
                    level == "links"
                    and (row := first(empty & (column.present | (name == POSITION)))) is not None
                ):
                    raise refuse(
                        store, format, f"the attribute `{name}` beside an empty position", level, row
                    )

    def _identifiers(self, column: Column | None, offsets: list[int]) -> list[str] | None:
        """The names, if they are plain text and differ within each run."""
        if column is None or not column.present.all() or self._type(column) != "string":
            return None
        names = column.tolist()
        # Graphviz renames what starts with a percent sign.
        fit = all(name and not name.startswith("%") for name in names)
        return names if fit and all(len(set(names[a:b])) == b - a for a, b in pairwise(offsets)) else None

    def _type(self, column: Column) -> str | None:
        if isinstance(column, Integers | Reals):
            return "long" if isinstance(column, Integers) else "double"
        if not isinstance(column, Text):
            return None
        if column.kind == "boolean":
            return "boolean"
        plain = all(isinstance(value, str) and not self._unfit.search(value) for value in column.used()[1])
        return "string" if plain else None

    def _add(self, level: Level, name: str, column: Column, guessable: Guessable) -> None:
        kind = self._type(column) if column.present.any() else None
        spell: Callable[[Any], str] = str if kind == "string" else self._json
        texts = [None if value is None else spell(value) for value in column.tolist()]
        if kind == "double" and column.cells is not None:
            cells = [
                cell if isinstance(cell, str) else text
                for cell, text in zip(as_read(column), texts, strict=True)
            ]
            texts = cells if guessable(name, kind, cells) else texts
        if not kind or (level, name) == ("links", POSITION) or not guessable(name, kind, texts):
            self._note.kinds(level)[name] = "text" if kind == "string" else "json"
            kind = "string"
        self._texts[level][name], self.types[level][name] = texts, kind

    def _json(self, value: Any) -> str:
        if type(value) is int:
            return str(value)
        text = json.dumps(value, ensure_ascii=False)
        return self._unfit.sub(lambda found: f"\\u{ord(found[0]):04x}", text)

    def _values(self, level: Level, row: int) -> dict[str, Any]:
        return {name: texts[row] for name, texts in self._texts[level].items() if texts[row] is not None}
