"""A modelling language and compiler for learning on sequences, trees and DAGs."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from recnet.errors import BuildError, DataError, DataWarning, FitWarning, LimitError, ModelError, RecnetError
from recnet.loading import load
from recnet.model import Model
from recnet.model.compiling import compile, compile_source
from recnet.structures import Structures
from recnet.version import __version__
from recnet_dsl import limits
from recnet_dsl._host.display import render_with as _render_with

if _TYPE_CHECKING:
    from recnet import interop as interop
    from recnet import plot as plot
    from recnet.constructive.correlation import cascade
    from recnet.constructive.splitting import neural_tree
    from recnet.encoding.unfold import unfold
    from recnet.formats import read, write
    from recnet.formats.tables.table import read_table
    from recnet.formats.tables.vectors import read_vectors
    from recnet.model.selection import select

__all__ = [
    "BuildError",
    "DataError",
    "DataWarning",
    "FitWarning",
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
    "read_table",
    "read_vectors",
    "select",
    "unfold",
    "write",
]

# Each is imported at first use, so that a process pays only for what it calls.
_MODULES = {
    "automata": "automata",
    "cascade": "constructive.correlation",
    "interop": "interop",
    "neural_tree": "constructive.splitting",
    "plot": "plot",
    "read": "formats",
    "read_table": "formats.tables.table",
    "read_vectors": "formats.tables.vectors",
    "select": "model.selection",
    "unfold": "encoding.unfold",
    "write": "formats",
}


def _module(name: str) -> _Any:
    return _import_module(f"recnet.{name}")


_render_with(lambda thing: _module("notebook.displays").render(thing))


def load_ipython_extension(shell: _Any) -> None:
    """What `%load_ext recnet` calls: it adds the cell magic `%%recnet`."""
    shell.register_magics(_module("notebook.magic").RecnetMagics)


def __getattr__(name: str) -> _Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'recnet' has no attribute {name!r}")
    module = _module(_MODULES[name])
    return globals().setdefault(name, module if name == _MODULES[name] else getattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
