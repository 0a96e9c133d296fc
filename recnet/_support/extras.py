"""Optional libraries, which are imported where they are used."""

from importlib import import_module
from typing import Any

from recnet.errors import RecnetError


class MissingExtra(RecnetError, ImportError):
    """An `ImportError` too, as callers of an optional feature expect."""


def require(module: str, *, extra: str, purpose: str) -> Any:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs `{module}` ({error}); run `pip install 'recnet[{extra}]'`"
        ) from None
