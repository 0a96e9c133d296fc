"""This module turns the result of a scanner of nested text into a skeleton or an error."""

import re

from recnet.errors import DataError
from recnet.structures._nesting import Forest, ScanError
from recnet.structures.origins import Origins
from recnet.structures.skeleton import Skeleton

_EXCERPT = re.compile(r"[^\n]{0,24}")


def skeleton_of(forest: Forest, file: str | None) -> Skeleton:
    origins = Origins.of(len(forest.lines), file, None if file is None else forest.lines.array())
    arrays = forest.offsets.array(), forest.child_offsets.array(), forest.children.array()
    return Skeleton.checked(*arrays, origins)


def placed(error: ScanError, text: bytes, file: str | None, structure: int, start: int = 1) -> DataError:
    """The `DataError` for a scan error. It names the tree's first line, since a missing bracket shows only
    further on.

    `start` is the line of the file on which `text` starts.
    """
    reason, first_line = error.reason, error.line + start - 1
    if error.offset < len(text):
        line = text.count(b"\n", 0, error.offset) + start
        before = text[text.rfind(b"\n", 0, error.offset) + 1 : error.offset].decode(errors="replace")
        reason += f", at {f'line {line}, ' * (line != first_line)}column {len(before) + 1}"
        if found := _EXCERPT.match(text[error.offset : error.offset + 100].decode(errors="replace")):
            reason += f": {found[0]!r}"
    return DataError(reason, file=file, line=None if file is None else first_line, structure=structure)
