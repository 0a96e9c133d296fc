"""The front end: the text of a model to a checked, immutable `Network`."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from recnet_dsl.errors import LimitError, ModelError, RecnetError
from recnet_dsl.limits import limits
from recnet_dsl.parsing.source import normalised, read_model

if TYPE_CHECKING:
    from recnet_dsl.diagnostics import Diagnostic
    from recnet_dsl.network.expansion import expand
    from recnet_dsl.network.network import Network

__all__ = [
    "Diagnostic",
    "LimitError",
    "ModelError",
    "Network",
    "RecnetError",
    "expand",
    "limits",
    "parse",
    "read_model",
]

# A model that is already built runs without these, so each is imported at first use.
_MODULES = {"Diagnostic": "diagnostics", "Network": "network.network", "expand": "network.expansion"}


def parse(text: str, *, constants: Mapping[str, float] | None = None, file: str = "<model>") -> "Network":
    """Check a model. `constants` overrides its own, and `file` is its name in messages.

    Raises a `ModelError` with every mistake in the text, or a `LimitError`.
    """
    # Imported here, since lark and networkx take longer to load than a cached model does.
    from recnet_dsl._host.recursion import deep_recursion
    from recnet_dsl.checking.checker import Checker

    if not isinstance(constants, Mapping | None):
        raise ModelError(
            f"`constants` maps names to numbers, as in {{'n': 128}}; it is no {type(constants).__name__}"
        )
    with deep_recursion():
        return Checker(normalised(text, str(file)), str(file), constants or {}).run()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'recnet_dsl' has no attribute {name!r}")
    return getattr(import_module(f"recnet_dsl.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
