"""The base of the class `Model` in a package that `recnet compile` writes."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

from recnet._support.arguments import file_name, whole_number
from recnet.engine.engine import Engine, check_engine_options, library_engine
from recnet.engine.state import State
from recnet.errors import ModelError
from recnet.model import FilePath, Model
from recnet.storage import Saved, load_saved

if TYPE_CHECKING:
    from recnet.runtime.library import Library


class PackagedModel(Model):
    """A model whose text, constants and dtype were fixed when it was compiled. A subclass sets `_library`."""

    _library: ClassVar["Library"]

    def __init__(self, *, seed: int = 0, threads: int | None = None) -> None:
        self._state = State.new(library_engine(self._library, threads), seed)

    @classmethod
    def load(cls, path: FilePath, *, threads: int | None = None) -> Self:
        """Open a file that was saved from this model, and refuse any other."""
        check_engine_options(threads, "compiled")
        file = file_name(path)
        return cls._open(load_saved(file), file, threads, "compiled")

    @classmethod
    def _engine_for(cls, saved: Saved, threads: int | None, backend: str, share: bool) -> Engine:
        return library_engine(cls._library, threads, share)

    @classmethod
    def _open(cls, saved: Saved, file: str, threads: int | None, backend: str) -> Self:
        require_same_model(saved, cls._library, file)
        return super()._open(saved, file, threads, backend)


class FittedModel(PackagedModel):
    """A packaged model that starts from fitted parameters and alphabets. A subclass also sets `_fitted`.

    Each instance has its own copy. `seed` is for further training, and by default the fitted model's.
    """

    _fitted: ClassVar[Saved]

    def __init__(self, *, seed: int | None = None, threads: int | None = None) -> None:
        saved = self._fitted
        if seed is not None:
            saved = replace(saved, seed=whole_number("seed", seed, least=0))
        self._state = State.restored(library_engine(self._library, threads), saved)


def require_same_model(saved: Saved, library: "Library", file: str) -> None:
    """Refuse what `file` held, unless `library` is its code."""
    if difference := _difference(saved, library):
        raise ModelError(
            f"{file}: saved from another model than this package's: {difference}\n"
            "help: `recnet.load` opens any saved model"
        )


def _difference(saved: Saved, library: "Library") -> str | None:
    if saved.tree is not None:
        return "it is a neural tree"
    if saved.text != library.text:
        return f"its text, from {saved.file}, differs"
    for name, value in library.signature.constants:
        if saved.constants.get(name) != value:
            return f"it has {name} = {saved.constants.get(name)}, and the package {name} = {value}"
    if saved.dtype != library.dtype:
        return f"it is in {saved.dtype}, and the package in {library.dtype}"
    return None
