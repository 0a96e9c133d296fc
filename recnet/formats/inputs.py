"""This module finds whether reading some data opens a given file, so that no output replaces an input."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from recnet._support.files import StrPath
from recnet.errors import DataError
from recnet.formats import registry
from recnet.formats.folders import survey
from recnet.formats.pairing import targets_file
from recnet.formats.recognition import is_tu_file
from recnet.formats.shaping import LIKE
from recnet.formats.source import is_folder


def is_read(file: StrPath, data: StrPath, options: Mapping[str, Any]) -> bool:
    """Whether `recnet.read(data, **options)` reads what `file` holds now."""
    if not os.path.isfile(file):  # noqa: PTH113
        return False
    if _same(file, data) or any(_same(file, options.get(name)) for name in ("alignment", "nodes", "table")):
        return True
    real = Path(file).resolve()
    with suppress(DataError):  # Reading will say so.
        if _same(file, targets_file(data, options.get("targets"))):
            return True
        if is_folder(folder := Path(data)):  # A link in it may lead anywhere.
            return any(_same(file, each) or _in_collection(real, each) for each in _members(folder, options))
    return False


def _members(folder: Path, options: Mapping[str, Any]) -> list[Path]:
    format = registry.named(name) if (name := options.get("format")) else None
    own = options.keys() - {"format", LIKE, *registry.COMMON}
    with warnings.catch_warnings(action="ignore"):  # Reading will give them.
        return survey(folder, format, options.get("encoding"), own)[1]


def _in_collection(file: Path, folder: Path) -> bool:
    return _same(file.parent, folder) and is_tu_file(file)


def _same(a: StrPath, b: Any) -> bool:
    with suppress(OSError, ValueError):
        return isinstance(b, str | os.PathLike) and os.path.samefile(a, b)  # noqa: PTH121
    return False
