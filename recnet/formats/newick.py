"""Newick trees, bare or in a NEXUS file: `((a:0.1,b:0.2)inner:0.3,c:0.4);`."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from recnet.errors import DataError
from recnet.formats import nexus
from recnet.formats.cells import typed, with_numerals
from recnet.formats.newick_text import Note, Notes, Parser
from recnet.formats.sites import with_sites
from recnet.formats.source import File, Source, load
from recnet.formats.trees import check_trees, refuse, tokens, walk
from recnet.structures.arrays import first
from recnet.structures.columns import BadValue, Column, Lists, Reals, Text
from recnet.structures.gaps import afford_filling
from recnet.structures.numerals import NUMBER
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.scalars import canonical, is_plain_integer, quote
from recnet.structures.skeleton import Skeleton
from recnet.structures.store import Level, Store

_COUNTS = re.compile(r"\s*+(?:\d++\s*+){1,2}(?=[(\[])")  # PHYLIP and PAML count the trees first.
_PLAIN_NAME = re.compile(r"[^\s()\[\]',:;#{]+")
_LINE_BREAK = re.compile("[\n\r\0\ud800-\udfff]")
_PLAIN_NOTE = re.compile(r'(?!\s)[^\[\]:=,{}"\n\r\0\ud800-\udfff]+(?<!\s)')
_ROOTING = {"rooted=1": "[&R]", "rooted=0": "[&U]"}


def read(source: Source, *, alignment: File | None = None) -> Store:
    text = source.utf8.decode()
    parser = Parser(text, source.name, source.reject)
    if nexus.is_nexus(text):
        for start, translation in nexus.trees(text, source.name):
            parser.add_tree(start, translation)
    elif text.lstrip().startswith(">"):
        raise DataError("this is an alignment; read its tree, and give this as `alignment`", file=source.name)
    else:
        at: int | None = counts.end() if (counts := _COUNTS.match(text)) else 0
        while at is not None:
            at = parser.add_tree(at, {})
    origins = Origins.of(len(parser.lines), source.name, parser.lines)
    skeleton = Skeleton(parser.offsets, parser.child_offsets, parser.children, origins)
    nodes = {"name": pack(parser.names), "length": Reals(parser.lengths)}
    trees = Store(
        skeleton,
        nodes | _columns(parser.node_notes, skeleton.node_count, source.name),
        _columns(parser.tree_notes, len(skeleton), source.name),
    )
    return trees if alignment is None else with_sites(trees, load(alignment, source.encoding))


def _columns(notes: Notes, rows: int, file: str) -> dict[str, Column]:
    afford_filling(sum(rows - len(values) for values in notes.values()), file)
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
    check_trees(store, "newick", {"nodes": list(store.nodes), "graph": list(store.graph)})
    _refuse_values(store, "nodes", "name", lambda name: not _LINE_BREAK.search(name))
    try:
        lengths = store.column_or_absent("nodes", "length").numbers().tolist()
    except BadValue as bad:
        raise refuse(store, "newick", f"this `length`, since {bad.reason}", "nodes", bad.row) from None
    labels = [
        name + f":{length!r}" * (length == length) + f"[&&NHX:{':'.join(notes)}]" * bool(notes)
        for name, length, notes in zip(
            tokens(store, "nodes", "name", _spell), lengths, _notes(store, "nodes"), strict=True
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


def _notes(store: Store, level: Level) -> list[list[str]]:
    """Each row's annotations, as `key=value`."""
    notes: list[list[str]] = [[] for _ in range(store.rows(level))]
    for key, column in store.columns(level).items():
        if (level == "nodes" and key in ("name", "length")) or (row := first(column.present)) is None:
            continue
        if not _PLAIN_NOTE.fullmatch(key) or key.startswith("&"):
            raise refuse(store, "newick", f"an attribute called {quote(key)}", level, row)
        _refuse_values(store, level, key, _PLAIN_NOTE.fullmatch)
        for held, value in zip(notes, column.tolist(), strict=True):
            if value is not None:
                held.append(f"{key}={value if isinstance(value, float) else canonical(value)}")
    return notes


def _refuse_values(store: Store, level: Level, name: str, fits: Callable[[str], object]) -> None:
    categories = store.column_or_absent(level, name).categories()
    for code, value in enumerate(categories.vocabulary):
        if not fits(value):
            row = first(categories.codes == code) or 0
            raise refuse(store, "newick", f"{quote(value)} as the value of `{name}`", level, row)


def _heading(notes: list[str]) -> str:
    others = [note for note in notes if note not in _ROOTING]
    return "".join(_ROOTING.get(note, "") for note in notes) + f"[&{','.join(others)}]" * bool(others)


def _spell(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"
