"""A table of edges, and optionally one of nodes, as one graph. Their first columns hold the nodes' names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.cells import told_apart, typed
from recnet.formats.source import File, Source, load, report
from recnet.formats.tables.csv_table import Table
from recnet.formats.tables.table import read_source
from recnet.structures.columns import ABSENT, Column, Integers, Text, recode
from recnet.structures.edges import linked, without_opposites
from recnet.structures.origins import Origins
from recnet.structures.scalars import is_plain_integer, quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store, take_all

_HEADINGS = frozenset({"source", "target", "from", "to", "parent", "child", "start", "end", "head", "tail"})
"""The names of columns that are no sign of a missing header, even where a node has one of them."""


def read(
    source: Source,
    *,
    nodes: File | None = None,
    directed: bool = True,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    quoting: bool | None = None,
    summaries: bool = False,
) -> Store:
    options: dict[str, Any] = {
        "delimiter": delimiter,
        "decimal": decimal,
        "missing": missing,
        "quoting": quoting,
        "summaries": summaries,
    }
    edges = read_source(source, columns=columns, identifiers=2, **options)
    if len(edges.cells) == 1:
        reason = (
            f"a table of edges needs columns for a parent and a child, but has only {listing(edges.cells)}"
        )
        raise DataError(reason, file=source.name)
    if not edges.cells and nodes is None:
        return Store(Skeleton([0], [0], [], Origins.of(0, source.name)))
    ends = list(edges.cells.values())[:2] or [Text.absent(0)] * 2
    origins = Origins.of(1, source.name)
    if nodes is None:
        names, attributes = _mentioned(*ends)
    else:
        table = load(nodes, source.encoding, skip_bad=source.skip_bad)
        names, attributes, origins.of_nodes = _listed(table, read_source(table, identifiers=1, **options))
    numbers = dict(zip(names, range(len(names)), strict=True))
    if columns is None:
        _doubt_header(list(edges.cells)[:2], numbers, source.name)
    parents, children = (_numbered(column, numbers) for column in ends)
    bad = (parents < 0) | (children < 0)
    for row in np.flatnonzero(bad).tolist():
        source.reject(_unknown(edges, row, int(parents[row] >= 0), origins))
    links: Columns = edges.columns
    if bad.any() or not directed:
        kept = np.flatnonzero(~bad)
        if not directed:
            kept = kept[without_opposites(parents[kept], children[kept], take_all(links, kept))]
        parents, children, links = parents[kept], children[kept], take_all(links, kept)
    return replace(linked(np.array([0, len(names)]), parents, children, links, origins), nodes=attributes)


def _mentioned(parents: Text, children: Text) -> tuple[list[str], Columns]:
    """The nodes that the edges name: integers in their order, and other names as they first occur."""
    places = {
        name: code for code, name in enumerate(dict.fromkeys([*parents.vocabulary, *children.vocabulary]))
    }
    names = list(map(str, places))
    if isinstance(column := _identifiers(Text(np.arange(len(names)), names)), Integers):
        order = np.argsort(column.data)
    else:
        codes = [recode(own.codes, [places[name] for name in own.vocabulary]) for own in (parents, children)]
        firsts = np.full(len(names) + 1, 2 * len(parents))
        np.minimum.at(firsts, np.column_stack(codes).ravel(), np.arange(2 * len(parents)))
        order = np.argsort(firsts[:-1])
    return [names[at] for at in order.tolist()], {"name": column.take(order)}


def _listed(source: Source, table: Table) -> tuple[list[str], Columns, Origins]:
    """The names and the attributes of the nodes in their own table, and the lines that they come from."""
    if not table.cells:
        raise DataError(
            "the table of nodes is empty; it needs a header, and a row for each node", file=source.name
        )
    heading, cells = next(iter(table.cells.items()))
    rows = np.arange(len(cells))
    firsts = np.full(len(cells.vocabulary) + 1, len(cells))
    np.minimum.at(firsts, cells.codes, rows)
    good = cells.present & (firsts[cells.codes] == rows)
    for row in np.flatnonzero(~good).tolist():
        if (code := cells.codes[row]) == ABSENT:
            reason = f"this row has no `{heading}`, which names its node"
        else:
            reason = (
                f"the node {quote(cells.vocabulary[code])} is already on line {table.lines[firsts[code]]}"
            )
        source.reject(DataError(reason, file=source.name, line=table.lines[row]))
    rows = rows[good]
    cells = cells.take(rows)
    own = _identifiers(cells)
    origins = Origins.of(1, source.name)
    origins.note_node_lines(np.array([0, len(rows)]), np.array(table.lines, np.uint32)[rows])
    return cells.tolist(), {"name": own, heading: own, **take_all(table.columns, rows)}, origins


def _identifiers(cells: Text) -> Column:
    return told_apart(typed(cells))


def _numbered(ends: Text, numbers: Mapping[str, int]) -> NDArray[np.int32]:
    """The node that each cell names, or -1. A program may have written the name `7` as `7.0`."""
    names: Sequence[str] = ends.vocabulary  # type: ignore[assignment]
    table = np.fromiter(map(numbers.get, names, repeat(ABSENT)), np.int32, len(names))
    for code in np.flatnonzero(table == ABSENT).tolist():
        if is_plain_integer(whole := names[code].removesuffix(".0")):
            table[code] = numbers.get(whole, numbers.get(whole + ".0", ABSENT))
    return recode(ends.codes, table)


def _unknown(edges: Table, row: int, side: int, origins: Origins) -> DataError:
    heading, cells = list(edges.cells.items())[side]
    if (code := cells.codes[row]) == ABSENT:
        reason = f"this edge has no `{heading}`"
    else:
        assert origins.of_nodes is not None
        (file,) = origins.of_nodes.files.vocabulary
        reason = f"this edge names the unknown node {quote(cells.vocabulary[code])}, which is not in {file}"
    return DataError(reason, file=str(origins.files.vocabulary[0]), line=edges.lines[row])


def _doubt_header(headings: list[str], numbers: Mapping[str, int], file: str) -> None:
    if named := [name for name in headings if name in numbers and name.lower() not in _HEADINGS]:
        report(
            f"{file}: took the first row for the header, but {quote(named[0])} is also a node; if it is "
            'an edge, name the columns, as in `columns=["source", "target"]`'
        )
