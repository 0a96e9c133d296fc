"""From a file to `Structures`."""

import inspect
from typing import Any

from recnet.errors import DataError
from recnet.formats.registry import detect, named
from recnet.formats.source import File, load
from recnet.structures import Structures


def read(path: File, *, format: str | None = None, **options: Any) -> Structures:
    """The structures in a file, plain or gzipped: a path, an open file, or `-` for standard input.

    The format comes from the file's name and content unless `format` names it. Every format takes the option
    `encoding`, for text that is neither UTF-8 nor UTF-16.
    """
    chosen = None if format is None else named(format)
    source = load(path, options.pop("encoding", None))
    chosen = chosen or detect(source)
    own = inspect.getfullargspec(chosen.read).kwonlyargs
    for option in options:
        if option not in own:
            known = ", ".join(f"`{name}`" for name in ("encoding", *own))
            raise DataError(f"`{chosen.name}` has no option `{option}`; it takes {known}", file=source.name)
    return Structures(chosen.read(source, **options))
