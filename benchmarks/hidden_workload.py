"""What every contender on a hidden model is given: the same structures and the same first tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

SYMBOLS, INPUTS, CLASSES = 32, 3, 5
"""The sizes of `Y` in hmm.rn, and of `U` and `Y` in binary_hrm.rn."""
CHECKED_ITERATIONS = 2
CHAIN_LENGTH, TREE_LEAVES, DAG_NODES, DAG_SKELETONS = 1_000, (5, 35), 12, 8

Skeleton = tuple[tuple[int, ...], ...]
"""Each node's children, which come before it."""


@dataclass(frozen=True)
class HiddenWorkload:
    shape: str
    """`chains` for hmm.rn; `trees`, `dags` or one `wide` tree for binary_hrm.rn."""
    states: int
    structures: int
    """For the wide tree, its leaves."""

    @property
    def nodes(self) -> int:
        return self.structures * CHAIN_LENGTH if self.shape == "chains" else sum(map(len, self.skeletons))

    def tables(self) -> dict[str, np.ndarray]:
        """Named and shaped as in the model files: the last index of a child's state is nil."""
        rng, size = np.random.default_rng(0), self.states
        shapes = {"move": (INPUTS, size + 1, size + 1, size), "emit": (size, CLASSES)}
        if self.shape == "chains":
            shapes = {"move": (size + 1, size), "emit": (size, SYMBOLS)}
        return {name: rng.dirichlet(np.full(shape[-1], 5.0), shape[:-1]) for name, shape in shapes.items()}

    def symbols(self) -> np.ndarray:
        """A row for each chain."""
        return np.random.default_rng(1).integers(SYMBOLS, size=(self.structures, CHAIN_LENGTH))

    @cached_property
    def skeletons(self) -> list[Skeleton]:
        rng = np.random.default_rng(2)
        if self.shape == "trees":
            return [_tree(rng) for _ in range(self.structures)]
        if self.shape == "wide":
            return [((),) * self.structures + tuple((2 * k, 2 * k + 1) for k in range(self.structures - 1))]
        distinct = [_dag(rng) for _ in range(DAG_SKELETONS)]
        return [distinct[number % DAG_SKELETONS] for number in range(self.structures)]

    def labels(self) -> list[tuple[list[int], list[int]]]:
        """Each tree's or DAG's `U` and `Y`."""
        rng = np.random.default_rng(3)
        sizes = map(len, self.skeletons)
        return [
            (rng.integers(INPUTS, size=n).tolist(), rng.integers(CLASSES, size=n).tolist()) for n in sizes
        ]


def _tree(rng: np.random.Generator) -> Skeleton:
    """A binary parse of a sentence, with about as many nodes as one of the sentiment treebank's."""
    nodes: list[tuple[int, ...]] = [()] * rng.integers(*TREE_LEAVES, endpoint=True)
    roots = list(range(len(nodes)))
    while len(roots) > 1:
        at = rng.integers(len(roots) - 1)
        nodes.append((roots[at], roots[at + 1]))
        roots[at : at + 2] = [len(nodes) - 1]
    return tuple(nodes)


def _dag(rng: np.random.Generator) -> Skeleton:
    """Above two leaves, each node has the one before it and another of the last four as its children."""
    inner = ((node - 1, int(rng.integers(max(node - 4, 0), node - 1))) for node in range(2, DAG_NODES))
    return ((), (), *inner)
