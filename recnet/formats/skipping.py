"""This module skips bad records, for readers that take a whole text at once.

After a broken bracket only the layout tells where the next record starts. So the text is cut there and each
piece is tried alone, which takes linear time. Bad pieces become blank lines, so that the others keep theirs.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from recnet.errors import DataError
from recnet.formats.source import Source

T = TypeVar("T")
Check = Callable[[bytes, int], object]
"""A function that raises a `DataError` unless a text, which starts on the given line, is whole records."""

PARAGRAPHS = rb"\n[ \t]*+\n"


def unindented(text: bytes, closing: bytes) -> bytes:
    """A pattern that cuts before each line that is indented no further than the first, and closes nothing."""
    first = re.search(rb"(?m)^([ \t]*+)[^\s#;]", text)
    return rb"\n(?=[ \t]{0,%d}[^\s%b])" % (len(first[1]) if first else 0, re.escape(closing))


def leniently(source: Source, read: Callable[[bytes, int], T], *cuts: bytes, check: Check | None = None) -> T:
    """Apply `read` to the text or, under `skip_bad`, to its good records."""
    try:
        return read(source.utf8, 1)
    except DataError:
        if not source.skip_bad:
            raise
    return read(sifted(source, check or read, *cuts), 1)


def sifted(source: Source, check: Check, *cuts: bytes) -> bytes:
    """The text without its bad records. It is cut after the first pattern, and a bad piece after the next."""
    return b"".join(_sift(source, source.utf8, 1, check, [re.compile(cut) for cut in cuts]))


def _sift(
    source: Source, text: bytes, line: int, check: Check, cuts: Sequence[re.Pattern[bytes]]
) -> Iterator[bytes]:
    for start, end in pairwise([0, *(found.end() for found in cuts[0].finditer(text)), len(text)]):
        piece = text[start:end]
        breaks = piece.count(b"\n")
        try:
            check(piece, line)
        except DataError as error:
            if cuts[1:]:
                piece = b"".join(_sift(source, piece, line, check, cuts[1:]))
            else:
                source.reject(_with_extent(error, piece, line))
                piece = b"\n" * breaks
        yield piece
        line += breaks


def _with_extent(error: DataError, piece: bytes, line: int) -> DataError:
    first = line + piece.count(b"\n", 0, len(piece) - len(piece.lstrip()))
    last = line + piece.rstrip().count(b"\n")
    extent = f" (all of lines {first} to {last})" if first < last else ""
    return DataError(error.reason + extent, file=error.file, line=error.line)
