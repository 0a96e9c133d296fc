"""From a file or a folder to `Structures`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recnet.errors import DataError, LimitError
from recnet.formats.collector import collector_paused
from recnet.formats.options import checked, converted
from recnet.formats.registry import Format, detect, named
from recnet.formats.source import File, Source, is_folder, load, name_of, path_of
from recnet.structures import Structures
from recnet.structures.columns import Text
from recnet.structures.store import Store
from recnet_dsl.forks import importing


def read(path: File, *, format: str | None = None, **options: Any) -> Structures:
    """The structures in a file, plain or gzipped: a path, a folder, an open file, or `-` for standard input.

    The format comes from the file's name and content unless `format` names it. Every format takes the options
    `encoding`, for text that is neither UTF-8 nor UTF-16, and `skip_bad`, which turns the error of a bad
    record into a warning and goes on.
    """
    with suppress(MemoryError), collector_paused():
        return _read(path, None if format is None else named(format), options)
    # Out here, what had been read is free again.
    raise LimitError(
        f"{name_of(path, '<stdin>')}: out of memory while reading\nhelp: keep this data in parts"
    )


def _read(path: File, chosen: Format | None, options: dict[str, Any]) -> Structures:
    name, on_disk = name_of(path, "<stdin>"), path_of(path)
    encoding = options.pop("encoding", None)
    skip_bad = bool(converted("skip_bad", options.pop("skip_bad", False), bool, name))
    if on_disk and is_folder(name):
        return Structures(
            _read_folder(Source(name, b"", encoding, on_disk, skip_bad), on_disk, chosen, options)
        )
    source = load(path, encoding, skip_bad=skip_bad)
    chosen = chosen or detect(source, options)
    if chosen.name == "tu":
        if source.path is None:
            raise DataError("a `tu` collection is several files; give the path of its folder", file=name)
        source = replace(source, content=b"", path=source.path.parent)
    return Structures(chosen.read(source, **checked(chosen, options, name)))


def _read_folder(whole: Source, folder: Path, format: Format | None, options: Mapping[str, Any]) -> Store:
    with importing:
        from recnet.formats.folders import survey

    format, files = survey(folder, format, whole.encoding, options)
    options = checked(format, options, whole.name)
    if files == [folder]:
        return format.read(whole, **options)
    parts: list[Store] = []
    failure = None
    for file in files:
        try:
            if format.name == "tu":
                source = replace(whole, name=str(file), path=file)
            elif file.exists() and not file.is_file():
                raise DataError("this is no ordinary file", file=str(file))
            else:
                source = load(file, whole.encoding, skip_bad=whole.skip_bad)
            part = format.read(source, **options)
        except DataError as error:
            whole.reject(error)
            failure = error
            continue
        parts.append(_with_file(part, file.relative_to(folder)))
    if failure and not parts:
        raise failure
    return Store.concat(parts)


def _with_file(part: Store, place: Path) -> Store:
    """With the path inside the folder as `file`, unless the data has a `file` that says something else."""
    if "file" in part.graph and any(value != place.name for value in part.graph["file"].tolist()):
        return part
    column = Text(np.zeros(len(part.skeleton), np.int32), [place.as_posix()])
    return replace(part, graph={**part.graph, "file": column})
