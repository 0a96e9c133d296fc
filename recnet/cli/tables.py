"""Predictions as JSON lines and as CSV."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.structures import Structures

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, slots=True)
class Result:
    """One variable's array."""

    name: str
    array: NDArray[Any]
    per_structure: bool
    classes: Sequence[Any] | None = None
    """For probabilities, the value that each column stands for."""


def json_lines(data: Structures, results: Sequence[Result]) -> Iterator[str]:
    """A line for each structure, shaped like the `jsonl` format, with the results as its attributes."""
    for index, (start, end) in enumerate(_spans(data)):
        bounds = data.child_offsets[start : end + 1].tolist()
        entries = [
            None if child < 0 else child - start for child in data.children[bounds[0] : bounds[-1]].tolist()
        ]
        children = [entries[a - bounds[0] : b - bounds[0]] for a, b in pairwise(bounds)]
        record: dict[str, Any] = {"children": children}
        for result in results:
            rows = _plain(
                result.array[index : index + 1] if result.per_structure else result.array[start:end]
            )
            if result.classes is not None:
                rows = [dict(zip(result.classes, row, strict=True)) for row in rows]
            if result.per_structure:
                record.setdefault("graph", {})[result.name] = rows[0]
            else:
                record.setdefault("nodes", {})[result.name] = rows
        yield json.dumps(record, ensure_ascii=False) + "\n"


def csv_lines(data: Structures, results: Sequence[Result]) -> Iterator[str]:
    """A row for each node, or for each structure if that is all the results have.

    Among nodes' rows, a result of the structure is repeated in each, and an empty structure has one row.
    """
    by_node = not all(result.per_structure for result in results)
    headings = [_headings(result) for result in results]
    yield _csv([["structure", *["node"] * by_node, *(name for names in headings for name in names)]])
    for index, (start, end) in enumerate(_spans(data)):
        nodes: Sequence[int | None] = range(end - start) if by_node and end > start else [None]
        rows: list[list[Any]] = [[index, node] if by_node else [index] for node in nodes]
        for result, names in zip(results, headings, strict=True):
            part = result.array[index : index + 1] if result.per_structure else result.array[start:end]
            cells = _plain(part.reshape(len(part), len(names))) or [[None] * len(names)]
            for row, more in zip(rows, cells * len(rows) if result.per_structure else cells, strict=True):
                row += more
        yield _csv(rows)


def _spans(data: Structures) -> Iterator[tuple[int, int]]:
    return pairwise(data.offsets.tolist())


def _headings(result: Result) -> list[str]:
    if result.array.ndim == 1:
        return [result.name]
    keys = range(result.array.shape[1]) if result.classes is None else result.classes
    return [f"{result.name}[{key}]" for key in keys]


def _plain(array: NDArray[Any]) -> list[Any]:
    """Nested lists. A float has only the digits of its precision, and is `None` unless finite."""
    if array.dtype.kind == "f":
        numbers = array.astype(str).astype(np.float64) if array.dtype == np.float32 else array
        array = numbers.astype(object)
        array[~np.isfinite(numbers)] = None
    rows: list[Any] = array.tolist()
    return rows


def _csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_guarded(cell) for cell in row] for row in rows)
    return text.getvalue()


def _guarded(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    if isinstance(cell, str) and (
        cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)
    ):
        return "'" + cell
    return cell
