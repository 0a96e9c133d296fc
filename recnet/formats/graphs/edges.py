"""A table of edges, and optionally one of nodes, as one graph. Their first columns hold the nodes' names."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import listing
from recnet.errors import DataError
from recnet.formats.cells import name_odd_cells, text_column, told_apart, typed, with_numerals
from recnet.formats.shaping import ENDS
from recnet.formats.source import File, Source, load, report
from recnet.formats.tables.csv_table import Table, without_absent_words
from recnet.formats.tables.table import read_source
from recnet.structures.columns import ABSENT, Column, Integers, Text, recode
from recnet.structures.edges import linked, without_opposites
from recnet.structures.numerals import value_of
from recnet.structures.origins import Origins
from recnet.structures.packing import integers_if_plain
from recnet.structures.scalars import quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Columns, Store, take_all

_HEADINGS = frozenset({"start", "end", "head", "tail"}.union(*ENDS))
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
    edges = read_source(source, columns=columns, identifiers=_places_of_ends, **options)
    if edges.cells and len(edges.cells) - len(edges.columns) < 2:
        reason = f"an edge needs a parent and a child, but the columns are {listing(edges.cells)}"
        raise DataError(reason, file=source.name)
    if not edges.cells and nodes is None:
        return Store(Skeleton([0], [0], [], Origins.of(0, source.name)))
    headings = list(edges.cells)[:2]
    ends = [edges.cells[heading] for heading in headings] or [Text.absent(0)] * 2
    origins = Origins.of(1, source.name)
    if nodes is None:
        names, column, (parents, children) = _mentioned(ends)
        attributes: Columns = {"name": column}
        if isinstance(column, Text):
            name_odd_cells(
                dict(zip(headings, map(with_numerals, ends), strict=False)), edges.lines, source.name
            )
    else:
        table = load(nodes, source.encoding, skip_bad=source.skip_bad)
        listed = read_source(table, identifiers=_place_of_names, **options)
        names, attributes, origins.of_nodes = _listed(table, listed)
        parents, children = _numbered(ends, names)
        if names and len(parents) and max(parents.max(), children.max()) < 0:
            report(
                f"{table.name}: no edge names a value of `{next(iter(listed.cells))}`; "
                "the nodes' names must be in the first column"
            )
    if columns is None:
        _doubt_header(headings, names, source.name)
    _doubt_ends(list(edges.cells), source.name)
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


def _places_of_ends(header: list[str]) -> list[int]:
    """The columns of the parent and the child: the first two, unless their headings say otherwise."""
    start = int(len(header) > 2 and not header[0])  # pandas and R write the number of each row first.
    words = [heading.lower() for heading in header]
    for pair in ENDS:
        if set(pair) <= set(words) and set(pair) & set(words[start : start + 2]):
            return [words.index(word) for word in pair]
    return [start, start + 1]


def _place_of_names(header: list[str]) -> list[int]:
    return [int(len(header) > 1 and not header[0] and header[1].lower() in ("id", "name", "node"))]


def _mentioned(ends: list[Text]) -> tuple[list[str], Column, list[NDArray[np.int32]]]:
    """The nodes that the edges name, as texts and as a column, and the node of each end or -1.

    Whole numbers are put in their order, and other names stay as they first occur.
    """
    written = text_column([str(name) for own in ends for name in own.vocabulary])
    spelled = Text(np.arange(len(written.vocabulary)), written.vocabulary)
    if not isinstance(column := integers_if_plain(spelled), Integers):
        spelled = _respelled(without_absent_words(spelled))
        column = _identifiers(Text(np.arange(len(spelled.vocabulary)), spelled.vocabulary))
    tables = np.split(spelled.codes[written.codes], [len(ends[0].vocabulary)])
    codes = [recode(own.codes, table) for own, table in zip(ends, tables, strict=True)]
    if isinstance(column, Integers):
        order = np.argsort(column.data)
    else:
        order = np.argsort(_firsts(np.column_stack(codes).ravel(), len(column)))
    names, places = [str(spelled.vocabulary[at]) for at in order.tolist()], np.argsort(order)
    return names, column.take(order), [recode(own, places) for own in codes]


def _respelled(names: Text) -> Text:
    """The names in one spelling each. Only if all are whole numbers is `7.0` taken for `7`."""
    texts = [unicodedata.normalize("NFC", str(name)) for name in names.vocabulary]
    distinct = text_column([*map(_key, texts)] if all(map(_is_whole, texts)) else texts)
    return Text(recode(names.codes, distinct.codes), distinct.vocabulary)


def _is_whole(name: str) -> bool:
    number = None if name.startswith(("+", "(")) else value_of(name)
    return number is not None and number.is_integer() and abs(number) < 2**53


def _key(name: str) -> str:
    """What the spellings of one name share: `7.0` and `7`, or an accent as one character and as two."""
    return str(int(value_of(name) or 0)) if _is_whole(name) else unicodedata.normalize("NFC", name)


def _firsts(codes: NDArray[np.int32], count: int) -> NDArray[np.int64]:
    """The first row that has each of `count` codes."""
    firsts = np.full(count + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts[:-1]


def _listed(source: Source, table: Table) -> tuple[list[str], Columns, Origins]:
    """The names and the attributes of the nodes in their own table, and the lines that they come from."""
    if not table.cells:
        raise DataError(
            "the table of nodes is empty; it needs a header, and a row for each node", file=source.name
        )
    heading, cells = next(iter(table.cells.items()))
    rows = np.arange(len(cells))
    firsts = _firsts(cells.codes, len(cells.vocabulary))
    good = recode(cells.codes, firsts) == rows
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


def _numbered(ends: list[Text], names: list[str]) -> list[NDArray[np.int32]]:
    """The node that each cell names, or -1. A cell that is no node's text may be another spelling of one."""
    numbers: dict[Any, int] = dict(zip(names, range(len(names)), strict=True))
    by_key = cache(lambda: {_key(name): number for name, number in reversed(numbers.items())})
    found = []
    for own in ends:
        table = np.fromiter(map(numbers.get, own.vocabulary, repeat(ABSENT)), np.int32, len(own.vocabulary))
        for code in np.flatnonzero(table == ABSENT).tolist():
            table[code] = by_key().get(_key(str(own.vocabulary[code])), ABSENT)
        found.append(recode(own.codes, table))
    return found


def _unknown(edges: Table, row: int, side: int, origins: Origins) -> DataError:
    heading, cells = list(edges.cells.items())[side]
    if (code := cells.codes[row]) == ABSENT or origins.of_nodes is None:
        reason = f"this edge has no `{heading}`"
    else:
        (file,) = origins.of_nodes.files.vocabulary
        reason = f"this edge names the unknown node {quote(cells.vocabulary[code])}, which is not in {file}"
    return DataError(reason, file=str(origins.files.vocabulary[0]), line=edges.lines[row])


def _doubt_header(headings: list[str], names: list[str], file: str) -> None:
    if named := [name for name in headings if name.lower() not in _HEADINGS and name in names]:
        report(
            f"{file}: took the first row for the header, but {quote(named[0])} is also a node; if it is "
            'an edge, name the columns, as in `columns=["source", "target"]`'
        )


def _doubt_ends(headings: list[str], file: str) -> None:
    """Warn if the usual headings are on later columns. `from` and `to` are often times, and so no sign."""
    later = {heading.lower() for heading in headings[2:]}
    if tuple(heading.lower() for heading in headings[:2]) in ENDS:
        return
    for parent, child in ENDS:
        if {parent, child} <= later and parent != "from":
            report(
                f"{file}: took the first two columns, `{headings[0]}` and `{headings[1]}`, for the ends of "
                f"the edges; if `{parent}` and `{child}` are, move those to the front"
            )
