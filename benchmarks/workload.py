"""What every contender is given: the same trees, the same first weights and the same step size."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

RATE = 1e-4
"""The step of plain SGD on a batch's summed loss."""
CLASSES = 5


@dataclass(frozen=True)
class Treebank:
    """Binary trees in flat int32 arrays, children first. -1 stands for no child and for no word."""

    offsets: np.ndarray
    left: np.ndarray
    right: np.ndarray
    height: np.ndarray
    word: np.ndarray
    label: np.ndarray
    vocabulary: list[str]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def columns(self) -> tuple[np.ndarray, ...]:
        return self.left, self.right, self.height, self.word, self.label

    def first(self, count: int) -> "Treebank":
        """The vocabulary stays whole, so the embedding table keeps its real size."""
        columns = (column[: self.offsets[count]] for column in self.columns())
        return Treebank(self.offsets[: count + 1], *columns, self.vocabulary)

    def batches(self, size: int) -> list[range]:
        """The nodes of each `size` trees."""
        starts = range(0, len(self), size)
        return [range(self.offsets[start], self.offsets[min(start + size, len(self))]) for start in starts]


def read_treebank(path: Path) -> Treebank:
    """A file of the Stanford Sentiment Treebank, which has one tree on each line."""
    nodes: list[tuple[int, int, int, int, int]] = []
    offsets, words = [0], {}
    for number, line in enumerate(path.read_text(encoding="utf-8").strip().split("\n"), start=1):
        try:
            _add_tree(line, nodes, words)
        except (ValueError, IndexError):
            raise ValueError(f"{path}, line {number}: not a binary tree with labels 0 to 4") from None
        offsets.append(len(nodes))
    return Treebank(np.array(offsets, np.int32), *np.array(nodes, np.int32).T.copy(), list(words))


def _add_tree(line: str, nodes: list[tuple[int, int, int, int, int]], words: dict[str, int]) -> None:
    unclosed, roots = [], []
    for token in re.findall(r"\([^ ()]*|\)|[^ ()]+", line):
        if token[0] == "(":
            unclosed.append([range(CLASSES).index(int(token[1:])), -1, []])
        elif token != ")":
            unclosed[-1][1] = words.setdefault(token, len(words))
        else:
            label, word, children = unclosed.pop()
            if bool(children) == (word >= 0):
                raise ValueError
            left, right = children or (-1, -1)
            height = 1 + max(nodes[left][2], nodes[right][2]) if children else 0
            (unclosed[-1][2] if unclosed else roots).append(len(nodes))
            nodes.append((left, right, height, word, label))
    if unclosed or len(roots) != 1:
        raise ValueError


@dataclass(frozen=True)
class Workload:
    model: str
    n: int
    trees: Treebank

    def weights(self) -> dict[str, np.ndarray]:
        """Named as in the model files, except that A1 and A2 of `sentiment` stand side by side in U."""
        n, rng = self.n, np.random.default_rng(0)
        shapes = {"E": (len(self.trees.vocabulary), n), "C": (CLASSES, n), "d": (CLASSES,)}
        if self.model == "sentiment":
            shapes |= {"U": (n, 2 * n), "b": (n,)}
        else:
            shapes |= {"U": (5 * n, 2 * n), "b": (5 * n,), "W": (3 * n, n), "a": (3 * n,)}
        return {name: rng.normal(0, n**-0.5, shape).astype(np.float32) for name, shape in shapes.items()}

    def operations(self, *, training: bool) -> int:
        """The multiplications and additions in one pass's matrix products, if no subtree is shared."""
        nodes, inner = len(self.trees.height), int(np.count_nonzero(self.trees.height))
        squares = 2 * inner if self.model == "sentiment" else 10 * inner + 3 * (nodes - inner)
        forward = 2 * (squares * self.n**2 + nodes * CLASSES * self.n)
        return 3 * forward if training else forward
