"""A modelling language and compiler for learning on sequences, trees and DAGs."""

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
