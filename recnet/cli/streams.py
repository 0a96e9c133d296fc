"""The files that commands read and write, where `-` is a standard stream."""

import gzip
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, TextIO

import click

import recnet
import recnet_dsl
from recnet._support.files import atomic_write, check_writable
from recnet.cli.joining import joined
from recnet.cli.kinds import FITTED
from recnet.cli.options import DataOptions
from recnet.cli.overwriting import keep_inputs, keep_other_kinds
from recnet.formats import registry
from recnet.formats.reading import format_of
from recnet.formats.shaping import LIKE, Readings
from recnet.formats.source import File, Source, is_folder, load
from recnet_dsl.declarations import Signature
from recnet_dsl.parsing.source import decode_model

STANDARD = "-"
STDIN = "<stdin>"


def check_files(
    inputs: Sequence[str | None],
    output: str = STANDARD,
    data_format: str | None = None,
    options: DataOptions | None = None,
    *,
    kind: str | None = None,
) -> None:
    """Refuse, before any work is done, files that cannot serve. The reader's options say what DATA holds.

    `kind` is what the output will hold, if that is known by now.
    """
    if inputs.count(STANDARD) > 1:
        raise click.UsageError("only one file can be read from standard input")
    if STANDARD in inputs:
        bytes_of(sys.stdin, "input")
    if output == STANDARD and bytes_of(sys.stdout, "output").isatty() and kind == FITTED:
        raise click.UsageError("a fitted model is a binary file, and standard output is a terminal")
    given = [name for name in inputs if name is not None]
    keep_inputs(given, output, {"format": data_format, **(options or {})})
    if output != STANDARD:
        check_writable(output)
    if kind is not None:
        keep_other_kinds(output, kind)


def read_model(path: str) -> tuple[str, str]:
    """A model's text, and its name in messages."""
    if path != STANDARD:
        return recnet_dsl.read_model(path), path
    # One byte past the limit is enough to refuse a stream that has no end.
    content = bytes_of(sys.stdin, "input").read(recnet.limits.model_bytes + 1)
    recnet.limits.check("model_bytes", len(content), f"the model {STDIN}")
    return decode_model(content, STDIN), STDIN


def read_data(
    paths: Sequence[str], data_format: str | None, options: DataOptions, signature: Signature
) -> recnet.Structures:
    """The structures of all the files, one after another, as a model with this signature takes them."""
    options = for_model(options, signature)
    parts = [joined(signature, recnet.read(path, format=data_format, **options)) for path in paths]
    return parts[0] if len(parts) == 1 else recnet.Structures.concat(parts)


def for_model(options: DataOptions, signature: Signature) -> DataOptions:
    """The reader's options, under which a model `over graphs` gets every link, and no other gets a cycle."""
    return {**options, LIKE: options.get(LIKE, Readings()).for_model(signature)}


class DataFile:
    """A DATA argument, which keeps its text and its format once it is read."""

    def __init__(self, path: str, data_format: str | None, options: DataOptions) -> None:
        self.path, self.options, self._format = path, options, data_format
        self.source: Source | None = None
        self.format: str | None = None

    @property
    def piped(self) -> Source | None:
        """The text, if it came through something that can be read only once."""
        source = self.source
        return source if source and (source.path is None or not source.path.is_file()) else None

    @property
    def is_folder(self) -> bool:
        return self.path != STANDARD and is_folder(self.path)

    def read(self) -> recnet.Structures:
        """The structures. A folder has no one text, and leaves `source` and `format` unknown."""
        if self.is_folder:
            return recnet.read(self.path, format=self._format, **self.options)
        like = self.options.get(LIKE, Readings())
        named = None if self._format is None else registry.named(self._format)
        self.source = load(self.path, self.options.get("encoding"))
        self.format = (named or format_of(self.source, self.options.keys() - {LIKE}, like)).name
        file: File = self.path
        if self.piped:
            file = io.BytesIO(self.source.content)
            file.name = self.source.name
        return recnet.read(file, format=self.format, **self.options)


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


def bytes_of(stream: TextIO | None, name: str) -> BinaryIO:
    """The binary stream under a standard stream. A closed one raises an error."""
    if stream is None:
        raise recnet.RecnetError(f"standard {name} is closed")
    return stream.buffer


@contextmanager
def _writing(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD:
        yield bytes_of(sys.stdout, "output")
        sys.stdout.flush()
    else:
        with atomic_write(path) as stream:
            yield stream
