"""The bytes behind a path, an open file or standard input, unpacked and decoded."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any

from recnet._support.reporting import warn_of_data
from recnet.errors import DataError
from recnet.structures.scalars import quote
from recnet_dsl import limits
from recnet_dsl._host.decoding import decoded, line_of, with_line_feeds

File = str | os.PathLike[str] | IO[str] | IO[bytes]

_CHUNK = 1 << 22
_GZIP = b"\x1f\x8b"
_LONG_START = 1 << 27
_UNNATURAL_RATE = 100


@dataclass(frozen=True)
class Source:
    """A file's name and its content, which is no longer compressed.

    `path` is the file on disk, if there is one. For a format that is a folder, it is that folder, and there
    is no content.
    """

    name: str
    content: bytes
    encoding: str | None = None
    path: Path | None = None
    skip_bad: bool = False

    def reject(self, error: DataError) -> None:
        """Raise the error of a bad record or, under `skip_bad`, report it, so that the reader may go on."""
        if not self.skip_bad:
            raise error from None
        # No number: a structure's number is its place in the data, and this one will have none.
        place = DataError(error.reason, file=error.file or self.name, line=error.line)
        report(f"skipped {place}")

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @cached_property
    def utf8(self) -> bytes:
        """The content as valid UTF-8 with plain line feeds, no byte-order mark and no zero byte."""
        try:
            text = with_line_feeds(decoded(self.content, self.encoding))
            if "\ufeff" in text:  # Files that were joined end to end have a mark at the start of each.
                text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
            utf8 = text.encode()
        except LookupError:
            raise DataError(f"there is no text encoding {quote(self.encoding)}", file=self.name) from None
        except UnicodeDecodeError as error:
            raise self._not_text(self.encoding or error.encoding, line_of(error)) from None
        except UnicodeError:
            raise self._not_text(self.encoding or "utf-8", None) from None
        if (zero := utf8.find(0)) >= 0:
            raise self._not_text(self.encoding or "utf-8", utf8.count(b"\n", 0, zero) + 1)
        return utf8

    @cached_property
    def legible(self) -> bytes:
        """The bytes to recognise the format by: the UTF-8, or the raw content, which may name its own
        encoding.
        """
        try:
            return self.utf8
        except DataError:
            return self.content

    def _not_text(self, encoding: str, line: int | None) -> DataError:
        name = encoding.upper().removesuffix("-SIG")
        reason = f'this is not {name} text; save it as UTF-8, or name its encoding, as in `encoding="cp1252"`'
        return DataError(reason, file=self.name, line=line)


def report(message: str) -> None:
    """Warn at the caller's line, and every time: `warn` would be silent when a file is read again."""
    warn_of_data(message, always=True)


def name_of(file: object, dash: str) -> str:
    """The name by which messages call a path or an open file."""
    if isinstance(file, str | os.PathLike):
        return dash if os.fspath(file) == "-" else os.fsdecode(file)
    name = getattr(file, "name", None)
    return name if isinstance(name, str) and name else "<stream>"


def path_of(file: File) -> Path | None:
    return Path(os.fsdecode(file)) if isinstance(file, str | os.PathLike) and os.fspath(file) != "-" else None


def is_folder(path: str | Path) -> bool:
    # `Path` takes "" for ".", and raises for a name that is too long.
    return os.path.isdir(path)  # noqa: PTH112


def suffix_of(name: str) -> str:
    """The part of a name that tells the format: `.jsonl` for `Data.JSONL.gz`."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def load(file: File, encoding: str | None, *, skip_bad: bool = False) -> Source:
    name, path = name_of(file, "<stdin>"), path_of(file)
    try:
        content = _content(file, name)
        if isinstance(content, str):
            return Source(name, content.encode(errors="surrogatepass"), "utf-8", None, skip_bad)
        if content.startswith(_GZIP):
            _check_memory_to_unpack(content, name)
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"the gzip data is damaged or cut short: {error}", file=name) from None
    except FileNotFoundError:
        raise DataError("no such file", file=name) from None
    except IsADirectoryError:
        raise DataError("this is a folder, not a file", file=name) from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot be read: {getattr(error, 'strerror', None) or error}", file=name) from None
    return Source(name, content, encoding, path, skip_bad)


def _check_memory_to_unpack(packed: bytes, name: str) -> None:
    """Check the unpacked size without keeping the data, so that a file that expands without end takes no
    memory.
    """
    stream, size = io.BytesIO(packed), 0
    for chunk in _chunks(gzip.GzipFile(fileobj=stream), f"{name}, unpacked"):
        size += len(chunk)
        # Unpacking all that the limit allows may take a minute, so a start like no real data's is enough.
        if size >= _LONG_START and (rate := size / stream.tell()) > _UNNATURAL_RATE:
            limits.check("memory", rate * len(packed), f"{name}, unpacked at the rate of its start")


def _content(file: File, name: str) -> str | bytes:
    stream: Any = file
    if isinstance(file, str | os.PathLike):
        if os.fspath(file) != "-":
            with Path(file).open("rb") as opened:
                limits.check("memory", os.fstat(opened.fileno()).st_size, name)
                return b"".join(_chunks(opened, name))
        stream = getattr(sys.stdin, "buffer", sys.stdin)
    if not hasattr(stream, "read"):
        raise DataError(f"expected a path or an open file, but got {quote(file)}")
    chunks = list(_chunks(stream, name))
    return "".join(chunks) if chunks and isinstance(chunks[0], str) else b"".join(chunks)


def _chunks(stream: Any, what: str) -> Iterator[Any]:
    size = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        limits.check("memory", size, what)
        yield chunk
