"""This module reads a file or a folder as `Structures`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recnet._support.arguments import listing
from recnet.errors import DataError, LimitError
from recnet.formats.additions import with_additions
from recnet.formats.collector import collector_paused
from recnet.formats.options import checked, converted
from recnet.formats.pairing import paired, targets_file, text_format
from recnet.formats.registry import ADDITIONS, COMMON, PAIRING, Format, detect, named
from recnet.formats.shaping import LIKE, NoSuchColumn, Readings, reading_of
from recnet.formats.source import File, Source, is_folder, load, name_of, path_of, report
from recnet.structures import Structures
from recnet.structures.arrays import owners
from recnet.structures.columns import Text
from recnet.structures.store import Store


def read(path: File, *, format: str | None = None, **options: Any) -> Structures:
    """Read the structures in a file, plain or gzipped, or in a folder of files.

    `path` is a path, an open file, or `-` for standard input. Bad data raises a `DataError`.

    The format comes from the file's name and content unless `format` names it. Every format takes the options
    `encoding`, for text that is neither UTF-8 nor UTF-16, and `skip_bad`, which turns the error of a bad
    record into a warning and goes on. `table` names a file to join, and `vectors` makes one attribute of
    several columns. `targets` names a file with a target for each structure, which gives pairs. The other
    options depend on the format, such as `by` for `csv`.
    """
    with suppress(MemoryError), collector_paused():
        return _read(path, None if format is None else named(format), options)
    # Outside the `with` block, the memory of what had been read is free again.
    raise LimitError(
        f"{name_of(path, '<stdin>')}: out of memory while reading\nhelp: keep this data in parts"
    )


def _read(path: File, chosen: Format | None, options: dict[str, Any]) -> Structures:
    name, on_disk = name_of(path, "<stdin>"), path_of(path)
    encoding = options.pop("encoding", None)
    skip_bad = bool(converted("skip_bad", options.pop("skip_bad", False), bool, name))
    like = options.pop(LIKE) if isinstance(options.get(LIKE), Readings) else Readings()
    additions = {option: options.pop(option) for option in ADDITIONS if option in options}
    targets, targets_format = (options.pop(option, None) for option in PAIRING)
    if targets is not None:
        if skip_bad:
            raise DataError("`skip_bad` does not go with `targets`: it would shift the pairs", file=name)
        files = load(path, encoding), load(targets_file(name, targets), encoding)
        store = _read_pairs(files, chosen, targets_format, options, like)
    elif targets_format is not None:
        raise DataError("`targets_format` needs `targets`, the file of the targets", file=name)
    elif on_disk and is_folder(name):
        store = _read_folder(Source(name, b"", encoding, on_disk, skip_bad), on_disk, chosen, options, like)
    else:
        store = _read_file(load(path, encoding, skip_bad=skip_bad), chosen, options, like)
    return Structures(with_additions(store, additions, like, name))


def _read_file(source: Source, chosen: Format | None, options: Mapping[str, Any], like: Readings) -> Store:
    chosen = chosen or format_of(source, options, like)
    if chosen.name == "tu":
        if source.path is None:
            raise DataError(
                "a `tu` collection is several files; give the path of its folder", file=source.name
            )
        source = replace(source, content=b"", path=source.path.parent)
    return _read_as(chosen, source, checked(chosen, options, source.name), like)


def _read_pairs(
    files: tuple[Source, Source],
    chosen: Format | None,
    targets_format: str | None,
    options: Mapping[str, Any],
    like: Readings,
) -> Store:
    left, right = files
    chosen = chosen or format_of(left, {*options, "targets"}, like)
    if targets_format is None:
        other = text_format(right, "target", like, "targets_format", alone=True) or detect(right)
    else:
        other = named(targets_format)
    sides = _read_file(left, chosen, options, like), _read_file(right, other, {}, Readings())
    return paired(*sides, files, (chosen.name, other.name))


def format_of(source: Source, options: Collection[str], like: Readings) -> Format:
    """A file's format.

    The options, or else `like`, say whether a table is a sequence or a list of molecules, and whether a text
    is a generator's.
    """
    side = "source" if (alone := "targets" in options) else like.symbols_of
    side = side if set(options) <= {*COMMON, "source", "target"} else None
    if side and (plain := text_format(source, side, like, "format", alone=alone or side == "target")):
        return plain
    found = detect(source, options)
    return detect(source, {*options, *hints}) if (hints := like.hints(found)) else found


def _read_as(format: Format, source: Source, given: Mapping[str, Any], like: Readings) -> Store:
    """Read with the `given` options, and with the others of `like` where the file has the columns
    they name.
    """
    options = {**like.options_for(format), **given}
    while True:
        try:
            store = format.read(source, **options)
        except NoSuchColumn as lack:
            if lack.option in given:
                raise
            if lack.option == "by":
                options["by"] = [key for key in options["by"] if key != lack.column]
                rest = f"by {listing(options['by'])}" if options["by"] else "as one sequence"
                report(
                    f"{source.name}: the model is trained on sequences that `{lack.column}` tells apart, "
                    f"but there is no such column, so the table is read {rest}"
                )
            else:
                del options[lack.option]
        else:
            if format.name != "pairs":  # That reader notes the notations that it found.
                store.skeleton.origins.note_reading(reading_of(format, options))
            return _without_cycles(store, source) if source.skip_bad and not like.takes_cycles else store


def _without_cycles(store: Store, source: Source) -> Store:
    """Reject each structure that has a cycle, and number the others afresh."""
    skeleton = store.skeleton
    if skeleton.survey.acyclic:
        return store
    cyclic = np.unique(owners(skeleton.offsets)[skeleton.survey.heights < 0])
    for at in cyclic.tolist():
        own = skeleton.take(slice(at, at + 1))[0]
        cycle = own.cycle()
        source.reject(own.error(own.describe_cycle(cycle), node=cycle[0]))
    kept = store.take(np.delete(np.arange(len(skeleton)), cyclic))
    kept.skeleton.origins.numbers = np.arange(len(kept.skeleton), dtype=np.uint32)
    return kept


def _read_folder(
    whole: Source, folder: Path, chosen: Format | None, options: Mapping[str, Any], like: Readings
) -> Store:
    from recnet.formats.folders import survey

    format, files = survey(folder, chosen, whole.encoding, options)
    if chosen is None and like.hints(format):
        format = format_of(load(files[0], whole.encoding), options, like)
    options = checked(format, options, whole.name)
    if files == [folder]:
        return _read_as(format, whole, options, like)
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
            part = _read_as(format, source, options, like)
        except DataError as error:
            whole.reject(error)
            failure = error
            continue
        parts.append(_with_file(part, file.relative_to(folder)))
    if failure and not parts:
        raise failure
    return Store.concat(parts)


def _with_file(part: Store, place: Path) -> Store:
    """Add the file's path inside the folder as `file`, unless the data has a `file` with another value."""
    if "file" in part.graph and any(value != place.name for value in part.graph["file"].tolist()):
        return part
    column = Text(np.zeros(len(part.skeleton), np.int32), [place.as_posix()])
    return replace(part, graph={**part.graph, "file": column})
