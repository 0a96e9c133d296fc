"""Word vectors in GloVe's text format: a word and its numbers on each line.

Such files run to gigabytes, so this reader streams where the others take a file whole.
"""

import gzip
import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.errors import DataError
from recnet.formats.source import File, name_of, report
from recnet.structures.scalars import as_number, canonical, quote
from recnet_dsl import limits
from recnet_dsl._host.decoding import decoding

_Line = tuple[int, str]

_LINES_SAMPLED = 20
_BYTES_PER_LETTER = 64  # The bytes that each letter of a line takes while it is split.
_COUNTS = re.compile(r"([0-9]{1,12}) +([0-9]{1,9})")
_MARK = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")
# word2vec cuts a long word after so many bytes, be that within a letter.
_CUT_SHORT = re.compile("[^\udc80-\udcff]*+[\udcc2-\udcf4][\udc80-\udcbf]{0,2}")
_NOT_UTF8 = 'this is not UTF-8 text; name its encoding, as in `encoding="cp1252"`'
_FRACTION = re.compile(r"[+-]?[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?")


def read_vectors(
    path: File, *, words: Iterable[Any] | None = None, lowercase: bool = False, encoding: str | None = None
) -> tuple[list[str], NDArray[np.float32]]:
    """Read word vectors from a text file in the format of GloVe or word2vec, plain or gzipped.

    The result is the words that have a vector, in the file's order, and a matrix with a row for each.

    With `words`, only those are kept. With `lowercase`, one of them that the file lacks gets the vector of
    its lower-case form.
    """
    if isinstance(words, str) or not isinstance(words, Iterable | None):
        raise DataError(f"`words` must be a list of words, not {quote(words)}")
    wanted = None if words is None else {canonical(word) for word in words if word is not None}
    forms = {word: word.lower() for word in sorted(wanted or ())} if lowercase else {}
    name = name_of(path, "<stdin>")
    try:
        with ExitStack() as stack:
            lines = _lines(_text(path, encoding, stack), name)
            width, found = _vectors(lines, None if wanted is None else {*wanted, *forms.values()}, name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"the gzip data is damaged or cut short: {error}", file=name) from None
    except (OSError, UnicodeError, LookupError) as error:
        raise DataError(f"cannot be read: {getattr(error, 'strerror', None) or error}", file=name) from None
    rows = {word: vector for word, vector in found.items() if wanted is None or word in wanted}
    rows |= {word: found[form] for word, form in forms.items() if word not in found and form in found}
    return list(rows), np.array(list(rows.values()), np.float32).reshape(len(rows), width)


def _text(file: File, encoding: str | None, stack: ExitStack) -> io.TextIOBase:
    stream: Any = file
    if isinstance(file, str | os.PathLike):
        stream = sys.stdin.buffer if os.fspath(file) == "-" else stack.enter_context(open(file, "rb"))  # noqa: PTH123, SIM115
    elif not hasattr(stream, "read"):
        raise DataError(f"expected a path or an open file, but got {quote(file)}")
    if isinstance(stream, io.TextIOBase):
        return stream
    # Each wrapper is detached at the end, or else it would close the caller's file.
    stack.callback((stream := io.BufferedReader(stream)).detach)
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    text = decoding(stream, encoding, "surrogateescape")
    stack.callback(text.detach)
    return text


def _lines(text: io.TextIOBase, file: str) -> Iterator[_Line]:
    longest = min(limits.memory, sys.maxsize) // _BYTES_PER_LETTER
    for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
        if len(line) > longest:
            limits.check("memory", len(line) * _BYTES_PER_LETTER, f"{file}, line {number}")
        if (filled := line.replace("\t", " ").strip(" \r\n")) not in ("", _MARK):
            yield number, filled


def _vectors(lines: Iterator[_Line], wanted: set[str] | None, file: str) -> tuple[int, dict[str, Any]]:
    sample = list(islice(lines, _LINES_SAMPLED))
    counts = _COUNTS.fullmatch(sample[0][1].lstrip(_MARK)) if sample else None
    declared = None
    if counts and (int(counts[2]) == _width(sample[1:]) or _width(sample[1:]) > 1):
        declared, width, sample = int(counts[1]), int(counts[2]), sample[1:]
    else:
        width = _width(sample)
    if not width:
        reason = "expected lines of a word and its numbers; a zipped or binary file must be made text first"
        raise DataError(reason, file=file, line=sample[0][0] if sample else None)

    found: dict[str, NDArray[np.float32]] = {}
    seen, undecoded, only_cut = 0, list[int](), True
    for number, line in chain(sample, lines):
        seen += 1
        try:
            word, numbers = _split(line, width)
            if not word.isascii():
                if _UNDECODED.search(word):
                    undecoded.append(number)
                    only_cut = only_cut and _is_cut_short(word, counted=declared is not None)
                    if wanted is None and not only_cut:
                        raise ValueError(_NOT_UTF8)
                    continue
                if declared is None:  # Files that were joined end to end have a mark at the start of each.
                    word = word.removeprefix(_MARK).lstrip(" ") or word
            if word in found:
                report(f"{file}, line {number}: {quote(word)} has a vector already; the first is kept")
            elif wanted is None or word in wanted:
                found[word] = _vector(numbers)
                limits.check("memory", len(found) * found[word].nbytes, file, hint="keep only some `words`")
        except ValueError as error:
            raise DataError(str(error), file=file, line=number) from None
    if declared not in (None, seen):
        raise DataError(f"the first line promises {declared:,} words, but {seen:,} follow", file=file)
    # Such a word can only stand for one that is not ASCII.
    if undecoded and (wanted is None or not all(map(str.isascii, wanted - found.keys()))):
        if not only_cut:
            raise DataError(_NOT_UTF8, file=file, line=undecoded[0])
        more = f" and {len(undecoded) - 1:,} more" * (len(undecoded) > 1)
        report(
            f"{file}, line {undecoded[0]}: left out this word{more}, cut short within a letter; "
            "if the file is not UTF-8, name its `encoding`"
        )
    return width, found


def _is_cut_short(word: str, *, counted: bool) -> bool:
    """Whether word2vec cut a word within a letter.

    In other files a lone last byte may be of another encoding.
    """
    return _CUT_SHORT.fullmatch(word) is not None and (counted or not word[:-1].isascii())


def _width(sample: list[_Line]) -> int:
    """How many numbers most lines end with. A word may hold spaces, and may look like a number."""
    rows = ([field for field in line.split(" ") if field][:0:-1] for _, line in sample)
    widths = Counter(len(list(takewhile(lambda field: as_number(field) is not None, row))) for row in rows)
    return max(widths, key=widths.__getitem__, default=0)


def _split(line: str, width: int) -> tuple[str, str]:
    """A line's word, and the text of its numbers."""
    word, _, numbers = line.partition(" ")
    if numbers.count(" ") != width - 1 or "  " in line:
        fields = [field for field in line.split(" ") if field]
        if len(fields) <= width or (len(fields) > width + 1 and _FRACTION.fullmatch(fields[-width - 1])):
            raise ValueError(
                f"{quote(word)} is followed by {len(fields) - 1} numbers, and the others by {width}"
            )
        word, numbers = " ".join(fields[:-width]), " ".join(fields[-width:])
    return word, numbers


def _vector(numbers: str) -> NDArray[np.float32]:
    fields = numbers.split(" ")
    try:
        vector = np.array(fields, np.float64)
    except ValueError:
        vector = np.array([as_number(field) for field in fields], np.float64)
    if not (fits := np.abs(vector) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{quote(fields[int(fits.argmin())])} is not a finite number")
    return vector.astype(np.float32)
