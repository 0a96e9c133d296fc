"""The INEX tree collections: a class, a colon and a tree in which `($)` marks a leaf."""

import numpy as np

from recnet.formats._inex import scan
from recnet.formats.source import Source
from recnet.structures._nesting import Forest, ScanError, Tokens
from recnet.structures.columns import Column, Text
from recnet.structures.nesting import placed, skeleton_of
from recnet.structures.packing import integers_if_plain
from recnet.structures.store import Store

# Down to the first leaf, since `1:f(a)` is a term.


def read(source: Source) -> Store:
    forest, symbols, labels = Forest(), Tokens(), Tokens()
    try:
        scan(source.utf8, forest, symbols, labels)
    except ScanError as error:
        raise placed(error, source.utf8, source.name, len(forest.lines)) from None
    return Store(skeleton_of(forest, source.name), {"symbol": _column(symbols)}, {"label": _column(labels)})


def _column(found: Tokens) -> Column:
    return integers_if_plain(Text(found.codes.array().astype(np.int32), found.texts()))
