"""A reader's options, checked by name. Text, as the command gives it, becomes the type that is wanted."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from recnet.errors import DataError
from recnet.formats.registry import Format
from recnet.structures.scalars import quote

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {bool: "true or false", int: "an integer", float: "a number"}


def checked(format: Format, options: Mapping[str, Any], file: str) -> dict[str, Any]:
    types = format.options if options else {}
    for name in options:
        if name not in types:
            known = ", ".join(f"`{each}`" for each in ("encoding", "skip_bad", *types, "table", "vectors"))
            raise DataError(f"`{format.name}` has no option `{name}`; it takes {known}", file=file)
    return {name: converted(name, value, types[name], file) for name, value in options.items()}


def converted(name: str, value: Any, annotation: Any, file: str) -> Any:
    union = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = [kind for kind in union if kind is not NoneType]
    if str in kinds or len(kinds) != 1:
        return value
    (kind,) = kinds
    if (container := get_origin(kind)) and isinstance(container, type) and issubclass(list, container):
        values = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        if isinstance(values, list):
            return [converted(name, each, get_args(kind)[0], file) for each in values]
    if kind not in _WANTED or not isinstance(value, str | list):
        return value
    try:
        return _TRUTH[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError):
        raise DataError(f"`{name}` must be {_WANTED[kind]}, not {quote(value)}", file=file) from None
