"""A modelling language and compiler for learning on sequences, trees and DAGs."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from recnet.api import compile, compile_source, load
from recnet.encoding.unfold import unfold
from recnet.errors import BuildError, DataError, LimitError, ModelError, RecnetError
from recnet.formats import read, write
from recnet.model import Model
from recnet.selection import select
from recnet.structures import Structures
from recnet.version import __version__
from recnet_dsl import limits

if _TYPE_CHECKING:
    from recnet.constructive.correlation import cascade
    from recnet.constructive.splitting import neural_tree

__all__ = [
    "BuildError",
    "DataError",
    "LimitError",
    "Model",
    "ModelError",
    "RecnetError",
    "Structures",
    "__version__",
    "cascade",
    "compile",
    "compile_source",
    "limits",
    "load",
    "neural_tree",
    "read",
    "select",
    "unfold",
    "write",
]

_LEARNERS = {"cascade": "correlation", "neural_tree": "splitting"}


def __getattr__(name: str) -> _Any:
    # Imported at first use, so that `import recnet` stays quick.
    if name == "automata":
        return _import_module("recnet.automata")
    if name in _LEARNERS:
        return getattr(_import_module(f"recnet.constructive.{_LEARNERS[name]}"), name)
    raise AttributeError(f"module 'recnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LEARNERS, "automata"})
