"""JSON lines: an object for each structure. The one format that holds everything."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from recnet.errors import DataError
from recnet.formats.skipping import leniently, unindented
from recnet.formats.source import Source
from recnet.structures.pairs import SIDES, is_separable, side_of
from recnet.structures.records import KEPT, RecordBuilder, to_records
from recnet.structures.scalars import quote
from recnet.structures.store import Store

_VALUE = re.compile(r"(?:[ \t\n]++|(?:#|//).*+)*+(.)")  # after any comments
_STRUCTURES_AT_ONCE = 4096


def read(source: Source) -> Store:
    # Checking has a cost for each text, so lines are first tried many at a time.
    lines = unindented(source.utf8, b"}],")
    return leniently(source, partial(_parse, source.name), rb"(?:.*+\n){64,}?(?=\{)|(?s:.++)", lines)


def _parse(file: str, utf8: bytes, first_line: int) -> Store:
    text, builder = utf8.decode(), RecordBuilder(file)
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    start, end, line = 0, 0, first_line
    while found := _VALUE.match(text, end):
        line += text.count("\n", start, found.start(1))
        start = found.start(1)
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError, DataError) as error:
            reason = _explain(error, line, first_line)
            raise DataError(reason, file=file, line=line, structure=len(builder)) from None
        if isinstance(record, list):
            reason = "this is a JSON array; write each structure as an object on a line of its own"
            raise DataError(reason, file=file, line=line, structure=len(builder))
        builder.add(record, line)
    return builder.build()


def write(store: Store) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    count, apart = len(store.skeleton), is_separable(store) and not store.skeleton.origins.kept
    for start in range(0, count, _STRUCTURES_AT_ONCE):
        part = store.take(slice(start, min(start + _STRUCTURES_AT_ONCE, count)))
        kept = {format: texts.tolist() for format, texts in part.skeleton.origins.kept.items()}
        for at, record in enumerate(_pairs(part) if apart else to_records(part)):
            if own := {format: texts[at] for format, texts in kept.items() if texts[at]}:
                record[KEPT] = own
            # Half a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
            yield encode(record).encode(errors="backslashreplace").decode()


def _pairs(store: Store) -> Iterator[dict[str, Any]]:
    sources, targets = (to_records(side_of(replace(store, graph={}), side)) for side in SIDES)
    graph = {name: column.tolist() for name, column in store.graph.items()}
    for at, (source, target) in enumerate(zip(sources, targets, strict=True)):
        own = {"graph": {name: values[at] for name, values in graph.items()}} if graph else {}
        yield {"source": source, "target": target, **own}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise DataError(f"the key {quote(key)} is given twice")
    return result


def _explain(error: Exception, line: int, first_line: int) -> str:
    if isinstance(error, DataError):
        return error.reason
    if isinstance(error, RecursionError):
        return (
            "the JSON is nested too deeply; a structure lists its nodes flat, with their `children` by number"
        )
    if not isinstance(error, json.JSONDecodeError):
        return "a number has too many digits"
    if not _VALUE.match(error.doc, error.pos):
        return "not valid JSON: the object that starts here is never closed"
    at = error.lineno + first_line - 1
    place = f"line {at}, " * (at != line) + f"column {error.colno}"
    return f"not valid JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at {place}"
