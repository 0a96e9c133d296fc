"""This module finds which files of a folder are its data, and their format."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from recnet._support.arguments import listing
from recnet.errors import DataError, LimitError
from recnet.formats.recognition import is_tu_file
from recnet.formats.registry import Format, named, recognised, with_suffix
from recnet.formats.source import is_folder, load, report, suffix_of

_TABLES = ("csv", "smiles")
_PROSE = re.compile(r"(?i)(?:licen[cs]e|copying|notice|authors|change(?:s|log))(?:\.\w+)?|.*\.(?:md|rst)")
_FILES_NAMED = 5


def survey(
    folder: Path, format: Format | None, encoding: str | None, options: Collection[str]
) -> tuple[Format, list[Path]]:
    """A folder's format and its files of that format, in natural order.

    Files that are left out are reported.
    """
    files = sorted(_walk(folder), key=lambda file: [_natural(part) for part in file.parts])
    if not files:
        raise DataError("this folder has no file to read", file=str(folder))
    sure: dict[Path, str] = {}
    guessed: dict[Path, str] = {}
    for file in files:
        if name := _format_of(file, encoding, options):
            # Any list of words is also terms, and settings are also JSON.
            weak = suffix_of(file.name) == ".json" or (
                name in ("terms", "csv") and not with_suffix(suffix_of(file.name))
            )
            (guessed if weak else sure)[file] = name
    name = format.name if format else _choose(sure or guessed, folder, files)
    alike = _TABLES if format and name in _TABLES else (name,)
    chosen = {file for file in sure if sure[file] in alike} or {
        file for file in guessed if guessed[file] in alike
    }
    if name == "python":
        chosen = {file for file in chosen if with_suffix(suffix_of(file.name))} or chosen
    if name != "tu":
        # A damaged file may look like nothing. It is read with those that are named like it, and fails aloud.
        kinds = {_kind(file) for file in chosen}
        others = [file for file in files if file not in sure and not _PROSE.fullmatch(file.name)]
        chosen |= {file for file in others if not kinds or _kind(file) in kinds}
    if not chosen:
        raise DataError(f"this folder has no `{name}` file, but {_names(files, folder)}", file=str(folder))
    if left := [file for file in files if file not in chosen]:
        report(f"{folder}: read the `{name}` files, and left out {_names(left, folder)}")
    taken = [file.parent if name == "tu" else file for file in files if file in chosen]
    return named(name), list(dict.fromkeys(taken))


def _walk(folder: Path) -> Iterator[Path]:
    """Yield a folder's files, except hidden ones and READMEs. Links are followed, but to no folder twice."""
    seen = {folder.resolve()}
    ahead = [folder]
    while ahead:
        try:
            paths = sorted((parent := ahead.pop()).iterdir())
        except OSError as error:
            raise DataError(f"cannot be read: {error.strerror}", file=str(parent)) from None
        for path in paths:
            name = path.name.lower()
            if name.startswith((".", "__pycache__", "__macosx")):
                continue
            if name.startswith("readme") and not with_suffix(suffix_of(name)):
                continue
            if not is_folder(path):
                yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                ahead.append(path)


def _natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `m2` before `m10`."""
    parts = re.split("([0-9]+)", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def _format_of(file: Path, encoding: str | None, options: Collection[str]) -> str | None:
    if is_tu_file(file):
        return "tu"
    found = with_suffix(suffix_of(file.name))
    if found and found.name != "csv":
        return found.name
    with suppress(DataError, LimitError, OSError):
        if file.is_file() and not _PROSE.fullmatch(file.name):
            found = recognised(load(file, encoding), options)
    return found.name if found else None


def _kind(file: Path) -> str | Path:
    """A key that is equal for files with one extension, or with none and in one folder."""
    return suffix_of(file.name) or file.parent


def _choose(formats: dict[Path, str], folder: Path, files: list[Path]) -> str:
    counts = Counter(formats.values())
    if not counts:
        reason = f"cannot tell the format of {_names(files, folder)}; name it as the `format`"
        raise DataError(reason, file=str(folder))
    # Data comes with a few tables and scripts, and a program comes with a little data.
    most = max(counts.values())
    if 2 * counts["python"] > counts.total():
        return "python"
    rivals = [name for name in counts if name not in ("csv", "python")]
    if len(counts) == 1 or (len(rivals) == 1 and counts[rivals[0]] == most):
        return (rivals or list(counts))[0]
    if not rivals:
        return "csv"
    examples = {name: file for file, name in reversed(formats.items())}
    mix = ", ".join(
        f"{n} `{name}` (such as {examples[name].relative_to(folder)})" for name, n in counts.items()
    )
    reason = f"this folder mixes formats: {mix}; name one as the `format`, or read the files one by one"
    raise DataError(reason, file=str(folder))


def _names(files: list[Path], folder: Path) -> str:
    return listing([file.relative_to(folder).as_posix() for file in files], most=_FILES_NAMED)
