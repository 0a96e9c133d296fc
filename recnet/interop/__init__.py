"""recnet in other libraries. Each module is imported at first use, and needs the extra of its name."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

_MODULES = ("pandas", "sklearn", "torch")


def __getattr__(name: str) -> _ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module 'recnet.interop' has no attribute {name!r}")
    return _import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
