"""Newick trees, bare or in a NEXUS file: `((a:0.1,b:0.2)inner:0.3,c:0.4);`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from recnet.errors import DataError
from recnet.formats.cells import typed, with_numerals
from recnet.formats.nested import as_read, check_trees, refuse, refuse_cycles, tokens, walk
from recnet.formats.phylogeny import nexus
from recnet.formats.phylogeny.newick_networks import joined, unfolded
from recnet.formats.phylogeny.newick_notes import Note, is_one_line, is_plain, spelled
from recnet.formats.phylogeny.newick_text import Heading, Notes, Parser
from recnet.formats.phylogeny.sites import with_sites
from recnet.formats.source import File, Source, load, report
from recnet.structures.arrays import first
from recnet.structures.columns import BadValue, Column, Lists, Reals, Text
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.numerals import NUMBER
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import canonical, is_plain_integer, quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Level, Store

_COUNTS = re.compile(r"\s*+(?:\d++\s++)?(\d{1,18}+)\s*+(?=[(\[])")  # PHYLIP and PAML count the trees first.
_ASIDE = re.compile(r"[ \t]*+/.*+")
_REMARKS = re.compile(r"\s*+[^\s(\[]")
_PLAIN_NAME = re.compile(r"(?!\$)[^\s()\[\]',:;#{]+")
_IS_WRAPPED = re.compile("=[{\"']")
_ROOTING = {"rooted=1": "[&R]", "rooted=0": "[&U]"}


def read(source: Source, *, alignment: File | None = None, dataset: int | None = None) -> Store:
    text = source.utf8.decode()
    parser = Parser(text, source.name, source.reject)
    if is_nexus := nexus.is_nexus(text):
        for start, heading in nexus.trees(text, source.name):
            parser.add_tree(start, heading)
    elif text.lstrip().startswith(">"):
        raise DataError("this is an alignment; read its tree, and give this as `alignment`", file=source.name)
    else:
        _add_trees(parser)
    for doubt in parser.doubts.values():
        report(str(doubt))
    origins = Origins.of(len(parser.lines), source.name, parser.lines)
    skeleton = Skeleton(parser.offsets, parser.child_offsets, parser.children, origins)
    nodes = {"name": pack(parser.names), "length": Reals(parser.lengths)}
    trees = Store(
        skeleton,
        nodes | _columns(parser.node_notes, skeleton.node_count, source.name),
        _columns(parser.tree_notes, len(skeleton), source.name),
    )
    if parser.hybrids:
        trees = joined(trees, parser.hybrids)
    if alignment is not None:
        return with_sites(trees, load(alignment, source.encoding), dataset, any_case=is_nexus)
    if dataset is not None:
        raise DataError("`dataset` chooses within an `alignment`, but none is given", file=source.name)
    return trees


def _add_trees(parser: Parser) -> None:
    counts = _COUNTS.match(parser.text)
    at: int | None = counts.end() if counts else 0
    count, met, heading = int(counts[1]) if counts else 0, 0, Heading()
    # PAML's files have remarks beside their trees, and any text after those that they count.
    while at is not None and not (0 < count <= met and _REMARKS.match(parser.text, at)):
        if (at := parser.add_tree(at, heading)) is not None:
            met += 1
            at = aside.end() if counts and (aside := _ASIDE.match(parser.text, at)) else at
    if met < count:
        report(f"{parser.file}: the header counts {count:,} trees, but the file ends after {met:,}")


def _columns(notes: Notes, rows: int, file: str) -> dict[str, Column]:
    check_memory_to_fill(sum(rows - len(values) for values in notes.values()), file)
    columns = {}
    for key, values in notes.items():
        places = np.full(rows, len(values))
        places[list(values)] = np.arange(len(values))
        columns[key] = _column([*values.values(), None]).take(places)
    return columns


def _column(values: list[Note | None]) -> Column:
    column = pack(values)
    if isinstance(column, Text):
        return typed(column)
    found = pack(
        [list(map(_scalar, value)) if isinstance(value, list) else _scalar(value) for value in values]
    )
    if isinstance(found, Lists) and isinstance(column, Lists) and isinstance(column.items, Text):
        return Lists(found.items.with_cells(with_numerals(column.items).cells), found.offsets, found.is_list)
    return found


def _scalar(text: str | None) -> str | float | None:
    if text is None or not NUMBER.fullmatch(text):
        return text
    return int(text) if is_plain_integer(text) else float(text)


def write(store: Store) -> Iterator[str]:
    refuse_cycles(store, "newick")
    store, tags = unfolded(store)
    own = {name: store.nodes[name] for name in ("name", "length") if name in store.nodes}
    check_trees(replace(store, nodes=own, graph={}), "newick", {"nodes": list(own)})
    names = store.column_or_absent("nodes", "name").categories()
    for code, name in enumerate(names.vocabulary):
        if not is_one_line(name):
            row = first(names.codes == code) or 0
            raise refuse(store, "newick", f"{quote(name)} as the value of `name`", "nodes", row)
    labels = [
        name + tag + f":{length!r}" * (length == length) + (_comment(notes) if notes else "")
        for name, tag, length, notes in zip(
            tokens(store, "nodes", "name", _spell), tags, _lengths(store), _notes(store, "nodes"), strict=True
        )
    ]
    skeleton = store.skeleton
    for tree, root in enumerate(skeleton.supersources.tolist()):
        if not skeleton.outdegrees[root] and labels[root][:1] in ("", "["):
            raise refuse(store, "newick", "a lone node with neither `name` nor `length`", "graph", tree)
    inner = (skeleton.outdegrees > 0).tolist()
    openings = ["(" if has_children else label for label, has_children in zip(labels, inner, strict=True)]
    trees = walk(skeleton, openings, ",", labels)
    return (f"{_heading(notes)}{tree};" for notes, tree in zip(_notes(store, "graph"), trees, strict=True))


def _lengths(store: Store) -> list[float]:
    column = store.column_or_absent("nodes", "length")
    try:
        lengths: list[float] = (column.data if isinstance(column, Reals) else column.numbers()).tolist()
    except BadValue as bad:
        raise refuse(store, "newick", f"this `length`, since {bad.reason}", "nodes", bad.row) from None
    return lengths


def _notes(store: Store, level: Level) -> list[list[str]]:
    """Each row's annotations, as `key=value`."""
    notes: list[list[str]] = [[] for _ in range(store.rows(level))]
    for key, column in store.columns(level).items():
        if (level == "nodes" and key in ("name", "length")) or (row := first(column.present)) is None:
            continue
        if not is_plain(key) or key.startswith("&"):
            raise refuse(store, "newick", f"an attribute called {quote(key)}", level, row)
        for row, (held, value) in enumerate(zip(notes, as_read(column), strict=True)):
            if value is not None:
                if (text := _value(value)) is None:
                    raise refuse(store, "newick", f"{quote(value)} as the value of `{key}`", level, row)
                held.append(f"{key}={text}")
    return notes


def _value(value: Any) -> str | None:
    if not isinstance(value, list):
        return spelled(value) if isinstance(value, str) else _text(value)
    return (
        None
        if any(item is None or isinstance(item, list) for item in value)
        else spelled([*map(_text, value)])
    )


def _text(value: str | float) -> str:
    return repr(value) if isinstance(value, float) else canonical(value)


def _comment(notes: list[str]) -> str:
    """The notes as an NHX comment, or as a BEAST comment if a value needs its quotes or braces."""
    return f"[&{','.join(notes)}]" if any(map(_IS_WRAPPED.search, notes)) else f"[&&NHX:{':'.join(notes)}]"


def _heading(notes: list[str]) -> str:
    others = [note for note in notes if note not in _ROOTING]
    return "".join(_ROOTING.get(note, "") for note in notes) + f"[&{','.join(others)}]" * bool(others)


def _spell(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"
