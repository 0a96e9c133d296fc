"""A modelling language and compiler for learning on sequences, trees and DAGs."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from recnet.api import compile, compile_source, load
from recnet.encoding.unfold import unfold
from recnet.errors import BuildError, DataError, LimitError, ModelError, RecnetError
from recnet.formats import read, write
from recnet.model import Model
from recnet.selection import select
from recnet.structures import Structures
from recnet.version import __version__
from recnet_dsl import limits

__all__ = [
    "BuildError",
    "DataError",
    "LimitError",
    "Model",
    "ModelError",
    "RecnetError",
    "Structures",
    "__version__",
    "compile",
    "compile_source",
    "limits",
    "load",
    "read",
    "select",
    "unfold",
    "write",
]


def __getattr__(name: str) -> _ModuleType:
    # Imported at first use, so that `import recnet` stays quick.
    if name == "automata":
        return _import_module("recnet.automata")
    raise AttributeError(f"module 'recnet' has no attribute {name!r}")
