"""This module converts structures from and to plain Python: records, sequences and flat arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.structures.arrays import first, offsets_of, owner
from recnet.structures.memory_check import check_memory_to_fill
from recnet.structures.origins import Origins
from recnet.structures.packing import is_series, pack_runs
from recnet.structures.pairs import SIDES, pairs
from recnet.structures.scalars import quote
from recnet.structures.skeleton import NO_CHILD, Skeleton, moved, out_of_range
from recnet.structures.store import LEVELS, Level, Store

T = TypeVar("T")
KEPT = "kept"
"""The key of what a file held beside its attributes: a text for each format."""
_KEYS = ("children", *LEVELS, KEPT)
_KEEPING = ("conllu",)


class _Malformed(Exception):
    """A fault in the record being added."""

    def __init__(self, reason: str, node: int | None = None) -> None:
        self.reason, self.node = reason, node


class RecordBuilder:
    """A builder that gathers records one at a time, and checks and packs their values in bulk at the end."""

    def __init__(self, file: str | None = None) -> None:
        self._file = file
        self._lines: list[int] = []
        self._sizes: list[int] = []
        self._widths: list[int] = []
        self._children: list[Any] = []
        # Per level and name: the number of each structure that has the attribute, and its values.
        self._runs: dict[Level, dict[str, dict[int, Any]]] = {level: {} for level in LEVELS}
        self._kept: dict[str, dict[int, str]] = {}
        self._sides: list[RecordBuilder] = []
        """If the records are pairs, the builders of their sources and targets. This one then has the rest."""

    def __len__(self) -> int:
        return len(self._sizes)

    def add(self, record: object, line: int = 0) -> None:
        try:
            self._add(self._without_sides(record, line))
        except _Malformed as fault:
            raise DataError(
                fault.reason, file=self._file, line=line or None, structure=len(self), node=fault.node
            ) from None
        self._lines.append(line)

    def build(self) -> Store:
        origins = Origins.of(len(self), self._file, self._lines)
        for format, texts in self._kept.items():
            origins.note_kept(format, [texts.get(at) for at in range(len(self))])
        offsets, child_offsets = offsets_of(self._sizes), offsets_of(self._widths)
        children = self._number_children(offsets, child_offsets, origins)
        store = Store(Skeleton.checked(offsets, child_offsets, children, origins))
        entries: list[int] = np.diff(child_offsets[offsets]).tolist()
        sizes = {"nodes": self._sizes, "graph": [1] * len(self), "links": entries}
        for level, columns in self._runs.items():
            # A missing run takes room even if it is empty.
            spans = [max(size, 1) for size in sizes[level]]
            given = sum(sum(map(spans.__getitem__, runs)) for runs in columns.values())
            check_memory_to_fill(len(columns) * sum(spans) - given, self._file)
            filled = {
                name: [runs[at] if at in runs else [None] * size for at, size in enumerate(sizes[level])]
                for name, runs in columns.items()
            }
            store = store.with_values(level, filled, pack_runs)
        if not self._sides:
            return store
        paired = pairs(*(_on_side(side, own.build) for side, own in zip(SIDES, self._sides, strict=True)))
        return replace(paired, graph={**paired.graph, **store.graph})

    def _without_sides(self, record: object, line: int) -> object:
        """Hand the source and the target of a pair to their builders, and return the rest of the record."""
        is_pair = isinstance(record, Mapping) and any(isinstance(record.get(side), Mapping) for side in SIDES)
        if is_pair and not self._sizes:
            self._sides = [RecordBuilder(self._file) for _ in SIDES]
        if is_pair != bool(self._sides):
            raise _Malformed(
                f"this record has {'a' if is_pair else 'no'} `source` or `target`, unlike the first"
            )
        if not (is_pair and isinstance(record, Mapping)):
            return record
        for key in (key for key in record if key not in (*SIDES, "graph")):
            raise _Malformed(f"unknown key {quote(key)}: a pair has `source`, `target` and `graph`")
        for side, builder in zip(SIDES, self._sides, strict=True):
            if (own := record.get(side)) is None:
                raise _Malformed(f"this pair has no `{side}`")
            if isinstance(own, Mapping) and not own.keys().isdisjoint(SIDES):
                raise _Malformed(f"the `{side}` of a pair cannot be a pair")
            _on_side(side, partial(builder.add, own, line))
        return {"graph": record.get("graph")}

    def _add(self, record: object) -> None:
        if not isinstance(record, Mapping):
            raise _Malformed(
                f"a structure must be an object with `children` or `nodes`, but is {quote(record)}"
            )
        for key in record:
            if key not in _KEYS:
                raise _Malformed(
                    f"unknown key {quote(key)}: a structure has `children`, `nodes`, `graph` and `links`, "
                    "and attributes go inside the last three"
                )
        nodes, graph, links = (_named(record.get(level), level) for level in LEVELS)
        for name, values in nodes.items():
            if not is_series(values):
                raise _Malformed(f"`{name}` must be a list with a value per node, but is {quote(values)}")
        children = record.get("children")
        if children is None:
            measure = next(iter(nodes), None)
            size = 0 if measure is None else len(nodes[measure])
            widths, flat = [0, *[1] * (size - 1)][:size], list(range(size - 1))
        else:
            measure = "children"
            widths, flat = _flatten(children, "children")
        for name, values in nodes.items():
            if len(values) != len(widths):
                raise _Malformed(f"`{name}` has {len(values)} values, but `{measure}` has {len(widths)}")
            self._keep("nodes", name, _copy(values))
        for name, value in graph.items():
            self._keep("graph", name, (_copy(value) if is_series(value) else value,))
        for name, values in links.items():
            self._keep("links", name, _link_values(name, values, widths))
        if KEPT in record:
            self._keep_texts(record[KEPT])
        self._widths += widths
        self._children += flat
        self._sizes.append(len(widths))

    def _keep_texts(self, kept: object) -> None:
        pairs = kept.items() if isinstance(kept, Mapping) else [(None, None)]
        for format, text in pairs:
            if format not in _KEEPING or not isinstance(text, str):
                raise _Malformed(f"`{KEPT}` holds what recnet kept of a CoNLL-U file, not {quote(kept)}")
            self._kept.setdefault(format, {})[len(self)] = text

    def _keep(self, level: Level, name: str, values: Any) -> None:
        self._runs[level].setdefault(name, {})[len(self)] = values

    def _number_children(
        self, offsets: NDArray[np.int64], child_offsets: NDArray[np.int64], origins: Origins
    ) -> NDArray[np.int64]:
        """The children as numbers over the whole set."""

        def error(reason: str, entry: int) -> DataError:
            node = owner(child_offsets, entry)
            structure = owner(offsets, node)
            return origins.error(reason, structure, int(node - offsets[structure]))

        given = self._children
        if not set(map(type, given)) <= {int, type(None)}:
            for entry, child in enumerate(given):
                if child is not None and (isinstance(child, bool) or not isinstance(child, int | np.integer)):
                    raise error(f"a child must be an integer or null, but one is {quote(child)}", entry)
        try:
            numbers = np.array(given, np.float64)  # None becomes NaN, and every index in range is exact
        except OverflowError:
            numbers = np.array(
                [None if child is None else max(-1, min(child, 2**53)) for child in given], float
            )
        entries = np.diff(child_offsets[offsets])
        sizes = np.repeat(np.diff(offsets), entries)
        if (at := first((numbers < 0) | (numbers >= sizes))) is not None:
            hint = "; an empty position is null" if numbers[at] == -1 else ""
            raise error(out_of_range(quote(int(given[at])), 0, sizes[at]) + hint, at)
        return moved(np.nan_to_num(numbers, nan=NO_CHILD).astype(np.int64), np.repeat(offsets[:-1], entries))


def _on_side(side: str, work: Callable[[], T]) -> T:
    """Do the work, and name the side in its error."""
    try:
        return work()
    except DataError as error:
        place = {name: getattr(error, name) for name in ("file", "line", "structure", "node")}
        raise DataError(f"in the {side}, {error.reason}", **place) from None


def _copy(series: Any) -> Any:
    """Copy a series, since the caller's iterator may refill the same list or array for its next record."""
    return np.array(series, subok=True) if hasattr(series, "__array__") else list(series)


def _named(columns: object, level: str) -> Mapping[str, Any]:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise _Malformed(f"`{level}` must map attribute names to values, but is {quote(columns)}")
    for name in columns:
        if not isinstance(name, str):
            raise _Malformed(f"an attribute's name must be text, but one is {quote(name)}")
    return columns


def _flatten(nested: Any, name: str) -> tuple[list[int], list[Any]]:
    """The length of each node's list, and their entries end to end."""
    if not is_series(nested):
        raise _Malformed(f"`{name}` must be a list with a list per node, but is {quote(nested)}")
    if set(map(type, nested)) != {list}:
        for node, entries in enumerate(nested):
            if not is_series(entries):
                raise _Malformed(f"`{name}` must have a list for each node, but has {quote(entries)}", node)
    return list(map(len, nested)), list(chain.from_iterable(nested))


def _link_values(name: str, nested: Any, widths: list[int]) -> list[Any]:
    found, flat = _flatten(nested, name)
    if len(found) != len(widths):
        raise _Malformed(f"the links' `{name}` has {len(found)} lists for {len(widths)} nodes")
    if found != widths:
        node = next(node for node, width in enumerate(widths) if found[node] != width)
        raise _Malformed(f"the links' `{name}` has {found[node]} values for {widths[node]} children", node)
    return flat


def each(items: Any, what: str) -> Iterator[Any]:
    """An iterator over a collection.

    A lone dict or string is refused, or its keys or letters would pass for items.
    """
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise DataError(f"expected a list of {what}, but got {quote(items)}; put a single one in a list")
    return iter(items)


def from_records(records: Iterable[object]) -> Store:
    builder = RecordBuilder()
    for record in each(records, "records"):
        builder.add(record)
    return builder.build()


def from_sequences(sequences: Any, name: str) -> Store:
    if isinstance(sequences, Mapping):
        columns = {key: list(each(runs, "sequences")) for key, runs in sequences.items()}
        if len({len(runs) for runs in columns.values()}) > 1:
            counts = ", ".join(f"`{key}` has {len(runs)}" for key, runs in columns.items())
            raise DataError(f"every attribute needs the same number of sequences, but {counts}")
        sequences = (dict(zip(columns, runs, strict=True)) for runs in zip(*columns.values(), strict=True))
    return from_records({"nodes": _steps(sequence, name)} for sequence in each(sequences, "sequences"))


def _steps(sequence: Any, name: str) -> dict[str, Any]:
    columns = sequence.items() if isinstance(sequence, Mapping) else [(name, sequence)]
    return {key: list(steps) if isinstance(steps, str) else steps for key, steps in columns}


def from_arrays(offsets: object, child_offsets: object, children: object) -> Store:
    starts = _integers(offsets, "offsets")
    if not len(starts):
        raise DataError("`offsets` must start with 0")
    origins = Origins.of(len(starts) - 1)
    if child_offsets is None and children is None:
        return Store(Skeleton.chains(starts, origins))
    arrays = _integers(child_offsets, "child_offsets"), _integers(children, "children")
    return Store(Skeleton.checked(starts, *arrays, origins))


def _integers(values: object, name: str) -> NDArray[np.int64]:
    try:
        array = np.array(values)
    except ValueError:
        array = np.array(None)
    if array.ndim != 1 or (len(array) and (array.dtype.kind not in "iu" or array.max() >= 2**63)):
        raise DataError(f"`{name}` must be a flat array of integers, but is {quote(values)}")
    return array.astype(np.int64, copy=False)


def to_records(store: Store) -> Iterator[dict[str, Any]]:
    skeleton = store.skeleton

    def nest(entries: Sequence[Any]) -> list[Any]:
        return [entries[start:end] for start, end in pairwise(skeleton.child_offsets.tolist())]

    children = nest([None if child < 0 else child for child in skeleton.local_children.tolist()])
    nodes = {name: column.tolist() for name, column in store.nodes.items()}
    graph = {name: column.tolist() for name, column in store.graph.items()}
    links = {name: nest(column.tolist()) for name, column in store.links.items()}
    for number, (start, end) in enumerate(pairwise(skeleton.offsets.tolist())):
        record = {
            "children": children[start:end],
            "nodes": {name: values[start:end] for name, values in nodes.items()},
        }
        if graph:
            record["graph"] = {name: values[number] for name, values in graph.items()}
        if links:
            record["links"] = {name: values[start:end] for name, values in links.items()}
        yield record
