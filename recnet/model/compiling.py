"""`compile` and `compile_source` make a `Model` from its text."""

from collections.abc import Mapping

from numpy.typing import DTypeLike

import recnet_dsl
from recnet._support.arguments import ArgumentError, file_name, whole_number
from recnet.engine.engine import open_engine
from recnet.engine.state import State
from recnet.model import FilePath, Model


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
    """Compile the model in an `.rn` file.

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
    """Compile the model in a string, as `compile` does a file. `file` is its name in messages."""
    if not isinstance(text, str):
        raise ArgumentError(
            f"a model's text must be a string, not {type(text).__name__}; `compile` takes a path"
        )
    seed = whole_number("seed", seed, least=0)
    engine = open_engine(
        text, file=file, constants=constants, dtype=dtype, threads=threads, backend=backend, share=bool(share)
    )
    return Model._holding(State.new(engine, seed))
