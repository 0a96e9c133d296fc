"""The three ways to a `Model`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

import recnet_dsl
from recnet.arguments import ArgumentError, file_name, whole_number
from recnet.engine import check_engine_options, open_engine
from recnet.model import FilePath, Model
from recnet.state import State
from recnet.storage import Saved, load_saved

if TYPE_CHECKING:
    from recnet.constructive.tree import NeuralTree


def compile(
    path: FilePath,
    *,
    constants: Mapping[str, float] | None = None,
    dtype: DTypeLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    share: bool = True,
    backend: str = "compiled",
) -> Model:
    """The model in an `.rn` file.

    `dtype` is "float32" or "float64": by default float64 where a state is hidden, else float32. `threads`
    defaults to the cores that this process may use. `share` allows equal substructures to be computed once,
    which changes results by rounding at most. `backend="reference"` is the slow interpreter, which needs no
    C compiler.
    """
    file = file_name(path)
    text = recnet_dsl.read_model(file)
    return compile_source(
        text,
        file=file,
        constants=constants,
        dtype=dtype,
        seed=seed,
        threads=threads,
        share=share,
        backend=backend,
    )


def compile_source(
    text: str,
    *,
    constants: Mapping[str, float] | None = None,
    dtype: DTypeLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    share: bool = True,
    backend: str = "compiled",
    file: str = "<model>",
) -> Model:
    """The model in a string, as `compile` makes it. `file` is its name in messages."""
    if not isinstance(text, str):
        raise ArgumentError(
            f"a model's text must be a string, not {type(text).__name__}; `compile` takes a path"
        )
    seed = whole_number("seed", seed, least=0)
    engine = open_engine(
        text, file=file, constants=constants, dtype=dtype, threads=threads, backend=backend, share=bool(share)
    )
    return Model._holding(State.new(engine, seed))


def load(path: FilePath, *, threads: int | None = None, backend: str = "compiled") -> Model | Any:
    """A saved model or neural tree. Its code comes from the cache, or is built again from its text."""
    check_engine_options(threads, backend)
    file = file_name(path)
    return open_saved(load_saved(file), file, threads, backend)


def open_saved(saved: Saved, file: str, threads: int | None, backend: str) -> "Model | NeuralTree":
    """Whichever of the two `file` held."""
    if saved.tree is None:
        return Model._open(saved, file, threads, backend)
    from recnet.constructive.tree import NeuralTree

    return NeuralTree._open(saved, file, threads, backend)
