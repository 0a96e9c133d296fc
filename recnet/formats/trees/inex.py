"""The INEX tree collections: a class, a colon and a tree in which `($)` marks a leaf."""

import re

import numpy as np

from recnet.formats.skipping import leniently, unindented
from recnet.formats.source import Source
from recnet.formats.trees._inex import scan
from recnet.structures._nesting import Forest, ScanError, Tokens
from recnet.structures.columns import Column, Text
from recnet.structures.nesting import placed, skeleton_of
from recnet.structures.packing import integers_if_plain
from recnet.structures.store import Store

_COMMENT = re.compile(rb"(?m)^#(?![^\s:]*+:).*+")
_BEFORE_A_CLASS = rb"\n(?=[ \t]*+[^\s():$,]++[ \t]*+:)"


def read(source: Source) -> Store:
    def scanned(text: bytes, line: int) -> tuple[Forest, Tokens, Tokens]:
        forest, symbols, labels = Forest(), Tokens(), Tokens()
        text = _COMMENT.sub(b"", text) if b"#" in text else text
        try:
            scan(text, forest, symbols, labels)
        except ScanError as error:
            raise placed(error, text, source.name, len(forest.lines), line) from None
        return forest, symbols, labels

    forest, symbols, labels = leniently(source, scanned, _BEFORE_A_CLASS, unindented(source.utf8, b")$"))
    return Store(skeleton_of(forest, source.name), {"symbol": _column(symbols)}, {"label": _column(labels)})


def _column(found: Tokens) -> Column:
    return integers_if_plain(Text(found.codes.array().astype(np.int32), found.texts()))
