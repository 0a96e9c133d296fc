"""Predictions as JSON lines and as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from recnet.cli.results import Result, plain
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.records import KEPT
from recnet.structures.structures import store_of

_STRUCTURES_AT_ONCE = 64
# Spreadsheets in East Asian locales also take the full-width signs.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+]([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")


def json_lines(data: Structures, results: Sequence[Result]) -> Iterator[str]:
    """A line for each structure, shaped like the `jsonl` format: its attributes, and the results."""
    parts = (data[at : at + _STRUCTURES_AT_ONCE] for at in range(0, len(data), _STRUCTURES_AT_ONCE))
    records = (record for part in parts for record in part.to_records())
    kept = {format: texts.tolist() for format, texts in store_of(data).skeleton.origins.kept.items()}
    for index, (record, (start, end)) in enumerate(zip(records, _spans(data), strict=True)):
        for result in (result for result in results if result.per_link):
            ends = iter(plain(result.array[data.child_offsets[start] : data.child_offsets[end]]))
            record.setdefault("links", {})[result.name] = [
                [None if child is None else both for child, both in zip(children, ends, strict=False)]
                for children in record["children"]
            ]
        for result in (result for result in results if not result.per_link):
            rows = plain(result.array[index : index + 1] if result.per_structure else result.array[start:end])
            if result.classes is not None:
                rows = [dict(zip(result.classes, row, strict=True)) for row in rows]
            if result.per_structure:
                record.setdefault("graph", {})[result.name] = rows[0]
            else:
                record.setdefault("nodes", {})[result.name] = rows
        record[KEPT] = {format: texts[index] for format, texts in kept.items() if texts[index]}
        filled = {key: value for key, value in record.items() if value or key == "children"}
        yield json.dumps(filled, ensure_ascii=False) + "\n"


def csv_rows(
    data: Structures, results: Sequence[Result], carried: Sequence[Result] = ()
) -> Iterator[list[Any]]:
    """The header, and a row for each node, or for each structure if that is all the columns have.

    Among nodes' rows, a result of the structure is repeated in each, and an empty structure has one row. The
    `carried` columns come first.
    """
    columns = [*carried, *results]
    by_node = not all(column.per_structure for column in columns)
    headings = [_headings(column) for column in columns]
    names = [name for some in headings for name in some]
    front = sum(map(len, headings[: len(carried)]))
    counters = [unused(name, names[:front]) for name in ["structure", *["node"] * by_node]]
    yield [*names[:front], *counters, *names[front:]]
    for index, (start, end) in enumerate(_spans(data)):
        nodes: Sequence[int | None] = range(end - start) if by_node and end > start else [None]
        rows: list[list[Any]] = [[] for _ in nodes]
        for column, some in zip(columns, headings, strict=True):
            part = column.array[index : index + 1] if column.per_structure else column.array[start:end]
            cells = plain(part.reshape(len(part), len(some))) or [[None] * len(some)]
            for row, more in zip(rows, cells * len(rows) if column.per_structure else cells, strict=True):
                row += more
        for row, node in zip(rows, nodes, strict=True):
            yield [*row[:front], index, *[node] * by_node, *row[front:]]


def link_rows(data: Structures, results: Sequence[Result], labels: Sequence[Result]) -> Iterator[list[Any]]:
    """The header, and a row for each end of each link: the parent's, and then the child's.

    The nodes' `labels` are given for both the node at that end and its neighbor.
    """
    headings = (_headings(replace(result, array=result.array[:, 0])) for result in results)
    described = [f"{end}.{label.name}" for label in labels for end in ("node", "neighbor")]
    yield ["structure", "node", "neighbor", *described, *(name for some in headings for name in some)]
    parents, homes = owners(data.child_offsets).tolist(), owners(data.offsets).tolist()
    offsets, texts = data.offsets.tolist(), [plain(label.array) for label in labels]
    for entry, ends in enumerate(zip(parents, data.children.tolist(), strict=True)):
        for side, pair in enumerate((ends, ends[::-1]) if ends[1] >= 0 else ()):
            row = [homes[pair[0]], *(node - offsets[homes[node]] for node in pair)]
            row += [text[node] for text in texts for node in pair]
            yield row + [cell for own in results for cell in plain(own.array[entry, side : side + 1].ravel())]


def csv_lines(rows: Iterable[list[Any]], delimiter: str) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    for row in rows:
        writer.writerow(map(_guarded, row))
        yield text.getvalue()
        text.seek(0)
        text.truncate()


def unused(name: str, taken: Sequence[str]) -> str:
    """Append underscores to `name` until it is not among `taken`."""
    while name in taken:
        name += "_"
    return name


def _spans(data: Structures) -> Iterator[tuple[int, int]]:
    return pairwise(data.offsets.tolist())


def _headings(result: Result) -> list[str]:
    if result.array.ndim == 1:
        return [result.name]
    places = (", ".join(map(str, at)) for at in np.ndindex(result.array.shape[1:]))
    keys = places if result.classes is None else result.classes
    return [f"{result.name}[{key}]" for key in keys]


def _guarded(cell: object) -> object:
    """The cell, with the apostrophe that marks it as text if a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
