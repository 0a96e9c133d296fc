"""This module prepares a reader's options for a process that has another working folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from recnet._support.arguments import ArgumentError
from recnet.formats.registry import FORMATS


def with_absolute_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """Make absolute each option that names a file: `table`, and those that a reader declares as paths."""
    files = _file_options() if options else set()
    return {name: _absolute(name, value) if name in files else value for name, value in options.items()}


def _file_options() -> set[str]:
    return {"table"} | {
        name
        for format in FORMATS
        for name, annotation in format.options.items()
        if any((get_origin(kind) or kind) in (os.PathLike, Path) for kind in get_args(annotation))
    }


def _absolute(name: str, file: object) -> str | None:
    if file is None:
        return None
    if not isinstance(file, str | os.PathLike) or os.fspath(file) == "-":
        raise ArgumentError(f"on a cluster, `{name}` must be the path of a file that the workers can open")
    return str(Path(os.fsdecode(file)).absolute())
