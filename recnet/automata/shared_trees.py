"""Trees that share their subtrees, and their conversion to `Structures`."""

from array import array
from collections.abc import Sequence

import numpy as np

from recnet.automata.table import EMPTY
from recnet.structures import Structures
from recnet.structures.arrays import offsets_of, owners, take_runs
from recnet.structures.columns import Text
from recnet_dsl import limits

_BYTES_PER_NODE = 120
_HUGE = 1 << 62


class SharedTrees:
    """A hash-consed set of trees. Each has one number, higher than its children's, and `EMPTY` is no tree."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, tuple[int, ...]]] = [("", ())]
        self.sizes = array("q", [0])
        self._numbers: dict[tuple[str, tuple[int, ...]], int] = {}
        self._vocabulary: dict[str, int] = {}
        self._codes, self._offsets, self._children = array("q", [0]), array("q", [0, 0]), array("q")

    def add(self, symbol: str, children: tuple[int, ...]) -> int:
        node = symbol, children
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
            self.sizes.append(min(1 + sum(map(self.sizes.__getitem__, children)), _HUGE))
            self._codes.append(self._vocabulary.setdefault(symbol, len(self._vocabulary)))
            self._children.extend(children)
            self._offsets.append(len(self._children))
        return number

    def spelled(self, tree: int, most: int = 200) -> str:
        """The tree as a term for a message, cut short after about `most` characters."""
        text = ""
        stack: list[int | str] = [tree]
        while stack and len(text) < most:
            if isinstance(part := stack.pop(), str):
                text += part
                continue
            symbol, children = self.nodes[part]
            text += "nil" if part == EMPTY else symbol + "(" * bool(children)
            for at, child in enumerate(reversed(children)):
                stack += [", " if at else ")", child]
        return text + "..." * bool(stack)

    def unfold(self, roots: Sequence[int], attribute: str) -> Structures:
        """The trees at `roots` as `Structures`, with their nodes numbered children first, left to right."""
        total = sum(map(self.sizes.__getitem__, roots))
        limits.check("memory", total * _BYTES_PER_NODE, f"writing out trees of {total:,} nodes")
        sizes, entry_offsets, entries = (
            np.array(self.sizes),
            np.array(self._offsets),
            np.array(self._children),
        )
        level = np.array(roots, np.int64)
        offsets = offsets_of(sizes[level])
        term_at, starts = np.empty(total, np.int64), offsets[:-1]
        while len(level):
            term_at[starts + sizes[level] - 1] = level
            runs, rows = take_runs(entry_offsets, level)
            below, parents = entries[rows], owners(runs)
            before = offsets_of(sizes[below])
            starts = starts[parents] + before[:-1] - before[runs[parents]]
            level, starts = below[below != EMPTY], starts[below != EMPTY]
        child_offsets, rows = take_runs(entry_offsets, term_at)
        below, parents = entries[rows], owners(child_offsets)
        before = offsets_of(sizes[below])
        children = parents - sizes[term_at[parents]] + before[1:] - before[child_offsets[parents]]
        symbols = Text(np.array(self._codes)[term_at], tuple(self._vocabulary))
        return Structures.from_arrays(
            offsets, child_offsets, np.where(below == EMPTY, -1, children), nodes={attribute: symbols}
        )
