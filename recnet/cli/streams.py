"""The files that commands read and write, where `-` is a standard stream."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

import click

import recnet
import recnet_dsl
from recnet.api import open_saved
from recnet.cli.options import DataOptions
from recnet.cli.saved import is_saved
from recnet.extras import require
from recnet.files import atomic_write, check_writable
from recnet.formats import registry
from recnet.formats.source import File, Source, load
from recnet.model import open_data
from recnet.storage import read_saved
from recnet_dsl.source import decode_model
from recnet_dsl.types import Open

if TYPE_CHECKING:
    from recnet.constructive.tree import NeuralTree
    from recnet.parts import Divided

STANDARD = "-"
STDIN = "<stdin>"


def check_files(inputs: Sequence[str | None], output: str | None = None, *, binary: bool = False) -> None:
    """Refuse, before any work is done, files that cannot serve."""
    if inputs.count(STANDARD) > 1:
        raise click.UsageError("only one file can be read from standard input")
    if STANDARD in inputs:
        _bytes_of(sys.stdin, "input")
    if output == STANDARD and _bytes_of(sys.stdout, "output").isatty() and binary:
        raise click.UsageError("a fitted model is a binary file, and standard output is a terminal")
    if output is None or output == STANDARD:
        return
    for name in inputs:
        with suppress(OSError, ValueError):
            if name is not None and os.path.isfile(output) and os.path.samefile(name, output):  # noqa: PTH113, PTH121
                raise click.UsageError(f"the output would overwrite the input {name}")
    check_writable(output)


def read_model(path: str) -> tuple[str, str]:
    """A model's text, and its name in messages."""
    if path != STANDARD:
        return recnet_dsl.read_model(path), path
    # One byte past the limit is enough to refuse a stream that has no end.
    content = _bytes_of(sys.stdin, "input").read(recnet.limits.model_bytes + 1)
    recnet.limits.check("model_bytes", len(content), f"the model {STDIN}")
    return decode_model(content, STDIN), STDIN


def read_data(paths: Sequence[str], data_format: str | None, options: DataOptions) -> recnet.Structures:
    """The structures of all the files, one after another."""
    parts = [recnet.read(path, format=data_format, **options) for path in paths]
    return parts[0] if len(parts) == 1 else recnet.Structures.concat(parts)


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address; `None` without one."""
    if scheduler is None:
        yield None
        return
    if not scheduler.strip():  # Dask would look for another scheduler, or start one.
        raise click.UsageError("--scheduler needs an address, such as tcp://HOST:8786")
    distributed = require("distributed", extra="dask", purpose="--scheduler")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise recnet.RecnetError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client


def open_parts(paths: Sequence[str], data_format: str | None, options: DataOptions, client: Any) -> Any:
    """The files as parts, which a model's methods take for data."""
    return open_data(list(paths), client, {"format": data_format, **options})


class DataFile:
    """DATA, which also keeps its text and its format once it is read."""

    def __init__(self, path: str, data_format: str | None, options: DataOptions) -> None:
        self.path, self.options, self._format = path, options, data_format
        self.source: Source | None = None
        self.format: str | None = None

    @property
    def is_folder(self) -> bool:
        return self.path != STANDARD and os.path.isdir(self.path)  # noqa: PTH112

    def read(self) -> recnet.Structures:
        """The structures. A folder has no one text, and leaves `source` and `format` unknown."""
        if self.is_folder:
            return read_data([self.path], self._format, self.options)
        named = None if self._format is None else registry.named(self._format)
        self.source = load(self.path, cast("str | None", self.options.get("encoding")))
        self.format = (named or registry.detect(self.source, self.options)).name
        file: File = self.path
        if self.source.path is None or not self.source.path.is_file():  # A pipe can be read only once.
            file = io.BytesIO(self.source.content)
            file.name = self.source.name
        return recnet.read(file, format=self.format, **self.options)


def model_and_data(
    path: str, data: DataFile, threads: int | None, backend: str
) -> "tuple[recnet.Model | NeuralTree, recnet.Structures]":
    """A fitted model, a neural tree or a `.rn` file that needs no fit; and the data to run it on."""
    if not _is_model_text(path):
        return _load_model(path, threads, backend), data.read()
    text, structures = _text_to_run(path), data.read()
    return _unfitted(path, text, structures, threads, backend), structures


def model_and_parts(path: str, parts: "Divided", threads: int | None, backend: str) -> recnet.Model:
    """The model of `model_and_data`, for data in parts."""
    if _is_model_text(path):
        return _unfitted(path, _text_to_run(path), parts, threads, backend)
    if not isinstance(model := _load_model(path, threads, backend), recnet.Model):
        raise recnet.RecnetError(f"{path}: a neural tree takes one DATA file, and no --scheduler")
    return model


def _text_to_run(path: str) -> str:
    text = recnet_dsl.read_model(path)
    _require_nothing_to_fit(recnet_dsl.parse(text, file=path), path)
    return text


def _unfitted(path: str, text: str, data: Any, threads: int | None, backend: str) -> recnet.Model:
    model = recnet.compile_source(text, file=path, threads=threads, backend=backend)
    if not model._state.binder.ready:
        model.prepare(data)
    return model


def _load_model(path: str, threads: int | None, backend: str) -> "recnet.Model | NeuralTree":
    if path == STANDARD:
        return open_saved(read_saved(_bytes_of(sys.stdin, "input"), STDIN), STDIN, threads, backend)
    return recnet.load(path, threads=threads, backend=backend)


def _is_model_text(path: str) -> bool:
    return path.lower().endswith(".rn") and os.path.isfile(path) and not is_saved(path)  # noqa: PTH113


def _require_nothing_to_fit(network: recnet_dsl.Network, path: str) -> None:
    for parameter in network.parameters.values():
        if not parameter.fixed:
            raise recnet.ModelError(
                f"{path}: not a saved model, and its parameter `{parameter.name}` is still to be fitted\n"
                f"help: run `recnet fit {path} DATA -o FITTED`, and give FITTED here"
            )
    for parameter in network.parameters.values():
        # Its rows would mean other values in each data file.
        if any(isinstance(size, Open) for size in parameter.shape):
            raise recnet.ModelError(
                f"{path}: not a saved model, and the size of `{parameter.name}` depends on the data\n"
                "help: list the values in place of `*`, or `prepare` and `save` the model in Python"
            )


def save_model(model: recnet.Model, path: str) -> None:
    """Write a fitted model."""
    with _writing(path) as stream:
        model._write(stream)


def write_text(pieces: Iterable[str], path: str) -> None:
    """Write UTF-8, whatever the locale. A name that ends in `.gz` is compressed."""
    encoded = (piece.encode(errors="backslashreplace") for piece in pieces)
    with _writing(path) as stream:
        if path.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                packed.writelines(encoded)
        else:
            stream.writelines(encoded)


def _bytes_of(stream: TextIO | None, name: str) -> BinaryIO:
    if stream is None:
        raise recnet.RecnetError(f"standard {name} is closed")
    return stream.buffer


@contextmanager
def _writing(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD:
        yield _bytes_of(sys.stdout, "output")
        sys.stdout.flush()
    else:
        with atomic_write(path) as stream:
            yield stream
