"""This module cuts a long run of regular rows into columns, with no Python loop over the rows."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recnet.formats.cells import text_column
from recnet.structures.columns import Text

Places = NDArray[np.intp]

_WORD = 8
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(_WORD + 1)], np.uint64)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_SPACES = " \t\N{NO-BREAK SPACE}"


def columns_from(utf8: bytes, line: int, width: int, delimiter: str, quoting: bool) -> list[Text] | None:
    """The columns of the text from `line` on, with the cells that `csv_rows` would find.

    The result is `None` unless each line is one row of `width` cells, of which the first is filled.
    """
    if not delimiter.isascii():
        return None
    text = utf8.split(b"\n", line - 1)[-1].rstrip(b"\n") + b"\n" + bytes(_WORD)
    quoting = quoting and b'"' in text
    if (ends := _ends(np.frombuffer(text, np.uint8), width, ord(delimiter), quoting)) is None:
        return None
    columns = []
    for place in range(width):
        starts = ends[:, place - 1] + 1 if place else np.append(0, ends[:-1, -1] + 1)
        column = _distinct(text, starts, ends[:, place] - starts)
        if column is None or (column := _as_cells(column, _SPACES.replace(delimiter, ""), quoting)) is None:
            return None
        columns.append(column)
    return None if "" in columns[0].vocabulary else columns


def _ends(text: NDArray[np.uint8], width: int, delimiter: int, quoting: bool) -> Places | None:
    """The place at which each cell ends, with a row for each line."""
    marks = text == delimiter
    if quoting:
        marks &= ~np.logical_xor.accumulate(text == ord('"'))
    feeds = text == ord("\n")
    ends = np.flatnonzero(marks | feeds)
    if len(ends) != width * np.count_nonzero(feeds) or not feeds[ends[width - 1 :: width]].all():
        return None
    return ends.reshape(-1, width)


def _words(text: bytes, starts: Places, sizes: Places) -> Iterator[tuple[Places | slice, NDArray[np.uint64]]]:
    """Yield the cells eight bytes at a time: the rows that go on, and their next bytes as one number."""
    words: NDArray[np.uint64] = np.ndarray((len(text) - _WORD + 1,), "<u8", text, strides=(1,))
    yield slice(None), words[starts] & _MASKS[np.minimum(sizes, _WORD)]
    rows, done = np.flatnonzero(sizes > _WORD), _WORD
    while len(rows):
        left = sizes[rows] - done
        yield rows, words[starts[rows] + done] & _MASKS[np.minimum(left, _WORD)]
        rows, done = rows[left > _WORD], done + _WORD


def _distinct(text: bytes, starts: Places, sizes: Places) -> Text | None:
    """The cells as codes, found by sorting their hashes. It is `None` if two cells have one hash."""
    hashes = np.zeros(len(starts), np.uint64)
    for rows, words in _words(text, starts, sizes):
        mixed = (hashes[rows] ^ words) * _SPREAD
        hashes[rows] = mixed ^ (mixed >> np.uint64(32))
    order = np.argsort(hashes)
    hashes.sort()
    opens = np.append(True, hashes[1:] != hashes[:-1])
    firsts = np.minimum.reduceat(order, np.flatnonzero(opens))
    # The vocabulary is in the order of the file, as the other reader has it.
    ranks = np.empty(len(firsts), np.int32)
    ranks[np.argsort(firsts)] = np.arange(len(firsts))
    codes = np.empty(len(starts), np.int32)
    codes[order] = ranks[np.cumsum(opens, dtype=np.int32) - 1]
    firsts.sort()
    if sizes.max() > _WORD:  # The hash of one word is one to one, since no cell has a zero byte.
        own, first = (_words(text, at, sizes) for at in (starts, starts[firsts][codes]))
        if (sizes != sizes[firsts][codes]).any() or any(
            (a[1] != b[1]).any() for a, b in zip(own, first, strict=True)
        ):
            return None
    spans = map(slice, starts[firsts].tolist(), (starts[firsts] + sizes[firsts]).tolist())
    return Text(codes, b"\n".join(map(text.__getitem__, spans)).decode().split("\n"))


def _as_cells(column: Text, spaces: str, quoting: bool) -> Text | None:
    """The column without the spaces and quotes around its cells; `None` if a quote stands anywhere else."""
    written: tuple[str, ...] = column.vocabulary  # type: ignore[assignment]
    everything = "".join(written)
    if not any(mark in everything for mark in spaces + '"' * quoting):
        return column
    cells = [cell.strip(spaces) for cell in written]
    for at, cell in enumerate(cells if quoting else ()):
        if '"' in cell:
            if not (found := _QUOTED.fullmatch(cell)):
                return None
            cells[at] = found[1].replace('""', '"')
    distinct = text_column(cells)
    return Text(distinct.codes[column.codes], distinct.vocabulary)
