"""This module writes `Structures` to a file."""

import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from recnet._support.files import atomic_write, reporting
from recnet.errors import DataError
from recnet.formats.cells import told_apart
from recnet.formats.nested import CannotHold
from recnet.formats.registry import FORMATS, Format, named, recognised, with_suffix
from recnet.formats.source import File, Source, name_of, report, suffix_of
from recnet.structures import Structures
from recnet.structures.scalars import quote
from recnet.structures.store import LEVELS, Store
from recnet.structures.structures import store_of

_LINES_AT_ONCE = 1024


def write(data: Structures, path: File, *, format: str | None = None) -> None:
    """Write `data` to a path, an open file, or `-` for standard output.

    The format comes from the name unless `format` names it; a path that ends in `.gz` is compressed. A path
    is replaced whole or not at all. What the format cannot hold is a `DataError`, raised before anything is
    written. What a file held beside its attributes is written too, or else named in a `DataWarning`.
    """
    name = name_of(path, "<stdout>")
    store = store_of(data)
    blocks = _blocks(_lines(store, name) if format is None else lines_of(named(format), store, name))
    if not isinstance(path, str | os.PathLike):
        _to_stream(blocks, path, name)
    elif os.fspath(path) == "-":
        with reporting(name):
            sys.stdout.flush()
        # Past the text layer, so that the file is UTF-8 whatever the locale.
        _to_stream(blocks, getattr(sys.stdout, "buffer", sys.stdout), name)
    elif name.lower().endswith(".gz"):
        # Without a name or a time, the same data gives the same bytes.
        with atomic_write(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            packed.writelines(block.encode() for block in blocks)
    else:
        with atomic_write(path) as file:
            file.writelines(block.encode() for block in blocks)


def as_written(store: Store) -> Store:
    """The store with a column turned into text wherever two of its cells would merge as numbers."""
    apart: dict[str, Any] = {
        level: {key: told_apart(column) for key, column in store.columns(level).items()} for level in LEVELS
    }
    return replace(store, **apart)


def lines_of(format: Format, store: Store, name: str) -> Iterator[str]:
    """The lines of the file `name`. Whatever was read is in them, or is refused, or is reported at once.

    A reader that gives texts to `Origins.note_kept` writes them itself, and has `describe_kept`.
    """
    lines = format.lines(as_written(store), name)
    for origin, texts in store.skeleton.origins.kept.items():
        if format.name not in (origin, "jsonl") and texts.present.any():
            lost = named(origin).describe_kept(list(filter(None, texts.tolist())))
            report(f"{name}: `{format.name}` has no place for {lost}; `{origin}` and `jsonl` keep them")
    return lines


def _lines(store: Store, name: str) -> Iterator[str]:
    suffix = suffix_of(name)
    if format := with_suffix(suffix):
        return lines_of(format, store, name)
    if suffix in (".txt", ".tree", ".trees"):
        # Such names are given to several formats, and reading tells them apart by content.
        for plain in ("ptb", "terms"):
            with suppress(CannotHold):
                return lines_of(named(plain), store, name)
        with suppress(CannotHold):
            start = next(_blocks(named("pairs").lines(as_written(store), name)), "")
            if recognised(Source(name, start.encode())) is named("pairs"):
                return lines_of(named("pairs"), store, name)
    elif suffix:
        known = ", ".join(format.suffixes[0] for format in FORMATS if format.written)
        raise DataError(
            f"no format is written as `{suffix}`; use one of {known}, or name a `format`", file=name
        )
    return lines_of(named("jsonl"), store, name)


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    while some := list(islice(lines, _LINES_AT_ONCE)):
        yield "\n".join(some) + "\n"


def _to_stream(blocks: Iterator[str], stream: Any, name: str) -> None:
    if not hasattr(stream, "write"):
        raise DataError(f"expected a path or an open file, but got {quote(stream)}")
    takes_text = isinstance(stream, io.TextIOBase) or hasattr(stream, "encoding")
    with reporting(name):
        try:
            for block in blocks:
                stream.write(block if takes_text else block.encode())
            stream.flush()
        except ValueError as error:  # it is closed, or open for reading, or its encoding lacks a character
            raise DataError(f"cannot be written: {error}", file=name) from None
