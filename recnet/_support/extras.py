"""Optional libraries are imported where they are used, through this module."""

from importlib import import_module
from typing import Any

from recnet.errors import RecnetError


class MissingExtra(RecnetError, ImportError):
    """An optional library is missing. This is an `ImportError` too, as callers expect."""


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import the module, or raise an error that names the extra which installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs `{module}` ({error}); run `pip install 'recnet[{extra}]'`"
        ) from None
