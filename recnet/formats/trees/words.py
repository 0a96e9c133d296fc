"""Sentences, one a line. Each is a sequence whose steps have a word as their `symbol`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from recnet.formats.nested import check_symbols, refuse, tokens
from recnet.formats.source import Source
from recnet.formats.trees.lines import numbered, parse_columns
from recnet.structures.arrays import first, owners
from recnet.structures.records import from_sequences
from recnet.structures.scalars import quote
from recnet.structures.store import Store


def read(source: Source) -> Store:
    return parse_columns(source, {at: [line] for at, line in numbered(source).items()}, [parse])[0]


def parse(texts: Sequence[str]) -> Store:
    return from_sequences([text.split() for text in texts], "symbol")


def write(store: Store) -> Iterator[str]:
    check_symbols(store, "words")
    skeleton, words = store.skeleton, tokens(store, "nodes", "symbol", str)
    if (node := first(skeleton.outdegrees > 1)) is not None:
        raise refuse(store, "words", "a node with several children", "nodes", node)
    for node, word in enumerate(words):
        if word.split() != [word] or not word.isprintable():
            raise refuse(store, "words", f"{quote(word)} as a word", "nodes", node)
    ordered = [words[node] for node in np.lexsort((skeleton.heights, owners(skeleton.offsets))).tolist()]
    return (" ".join(ordered[start:end]) for start, end in pairwise(skeleton.offsets.tolist()))
