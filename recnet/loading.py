"""`load` opens a saved model or neural tree."""

from typing import TYPE_CHECKING, Any

from recnet._support.arguments import file_name
from recnet.engine.engine import check_engine_options
from recnet.model import FilePath, Model
from recnet.storage import Saved, load_saved

if TYPE_CHECKING:
    from recnet.constructive.tree import NeuralTree


def load(path: FilePath, *, threads: int | None = None, backend: str = "compiled") -> Model | Any:
    """Open a saved model or neural tree. Its code comes from the cache, or is built again from its text."""
    check_engine_options(threads, backend)
    file = file_name(path)
    return open_saved(load_saved(file), file, threads, backend)


def open_saved(saved: Saved, file: str, threads: int | None, backend: str) -> "Model | NeuralTree":
    """Make a model or a neural tree, whichever `file` held."""
    if saved.tree is None:
        return Model._open(saved, file, threads, backend)
    from recnet.constructive.tree import NeuralTree

    return NeuralTree._open(saved, file, threads, backend)
