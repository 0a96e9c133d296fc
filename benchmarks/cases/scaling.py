"""How time and memory grow with the data, with one structure's depth, and with one node's outdegree."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

import memory
import recnet
from cases import Case, plain
from corpora import balanced_tree, with_random_words
from race import Bench, in_turn
from recnet import Structures
from results import Figure, Result
from worker import Worker
from workload import model_file

GROWTH, STORAGE = "Ten times the size", "Storage"
CAPTIONS = {
    GROWTH: (
        "One epoch at n = 64 and batch 32, or three iterations of EM at K = 4, on one thread. Times and "
        "memory are those at the larger size. Memory is the rise of the process's peak during the fit."
    ),
    STORAGE: "The resident memory of `Structures` without attributes, once all its arrays have been read.",
}
_MOST_ROUNDS = 3
_LINEAR, _LEVEL = 12, 2
"""The most that a factor of ten may cost: where growth is linear, and where there should be none."""
_LEAVES = 19
"""As in an average tree of the sentiment treebank."""
_VOCABULARY = 10_000


def _skeletons(nodes: int) -> Structures:
    tree = balanced_tree(_LEAVES)
    return tree[np.zeros(max(1, nodes // len(tree.heights)), int)]


def _trees(nodes: int) -> Structures:
    return with_random_words(_skeletons(nodes), _VOCABULARY)


def _comb(nodes: int) -> Structures:
    """A binary tree whose every inner node has a leaf as its right child."""
    leaves = nodes // 2 + 1
    spine = np.append(0, np.arange(leaves, 2 * leaves - 2))
    child_offsets = 2 * np.maximum(np.arange(2 * leaves) - leaves, 0)
    children = np.stack([spine, np.arange(1, leaves)], 1).ravel()
    return with_random_words(
        Structures.from_arrays([0, 2 * leaves - 1], child_offsets, children), _VOCABULARY
    )


def _chains(nodes: int, length: int | None = None) -> Structures:
    offsets = np.append(np.arange(0, nodes, length or nodes), nodes)
    return Structures.from_arrays(offsets, nodes={"Y": np.random.default_rng(0).integers(32, size=nodes)})


def _star(nodes: int) -> Structures:
    child_offsets = np.append(np.zeros(nodes, np.int64), nodes - 1)
    symbols = {"Y": _chains(nodes).nodes["Y"]}
    return Structures.from_arrays([0, nodes], child_offsets, np.arange(nodes - 1), nodes=symbols)


_GROWTH = {
    "data": ("sentiment", "more trees", _trees, 2_000_000, _LEVEL),
    "data-em": ("hmm", "more chains", partial(_chains, length=1000), 2_000_000, _LEVEL),
    "depth": ("sentiment", "a deeper tree", _comb, 400_000, _LINEAR),
    "depth-em": ("hmm", "a longer chain", _chains, 1_000_000, _LINEAR),
    "width-up": ("bottom_up", "a wider star", _star, 100_000, _LINEAR),
    "width-down": ("top_down", "a wider star", _star, 100_000, _LINEAR),
}
"""The model, what grows, the maker of the data, its nodes at the larger size, and the target for memory."""


def _in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    """So that nothing which an earlier measurement allocated can serve this one."""
    with closing(Worker()) as worker:
        return worker.call(function, *arguments)


def _fit(name: str, data: Structures) -> tuple[float, int]:
    """The time and the working memory of a new model's fit."""
    model = recnet.compile(model_file(name), threads=1)
    if name == "sentiment":
        model.prepare(data[0], alphabets={"word": [f"w{number}" for number in range(_VOCABULARY)]})
        settings = {"epochs": 1, "batch_size": 32, "optimizer": "sgd", "learning_rate": 1e-6}
        settings["exact_objective"] = False
    else:
        settings = {"epochs": 3, "method": "em", "tolerance": 0}
    before, began = memory.settled(), time.perf_counter()
    history = model.fit(data, progress=False, **settings)
    seconds = time.perf_counter() - began
    if len(history.objective) != settings["epochs"] or not np.isfinite(history.objective).all():
        raise RuntimeError(f"the fit failed: {history}")
    return seconds, max(memory.peak() - before, 4096)  # Less than a page cannot be seen.


def _warm_fit(name: str, make: Callable[[int], Structures], nodes: int) -> tuple[float, int]:
    _fit(name, make(100))
    return _fit(name, make(nodes))


def _growth(
    model: str,
    title: str,
    make: Callable[[int], Structures],
    most: int,
    target: float,
    bench: Bench,
    name: str,
) -> Result:
    large = bench.scaled(most, multiple=1000)
    runs: dict[int, list[tuple[float, int]]] = {large // 10: [], large: []}
    for number in range(min(bench.rounds, _MOST_ROUNDS)):
        for nodes in in_turn(list(runs), number):
            runs[nodes].append(_in_new_process(_warm_fit, model, make, nodes))
    seconds, peaks = np.moveaxis(list(runs.values()), 2, 0)
    figures = {
        "Nodes": plain([large]),
        "Time, ms": plain(1e3 * seconds[1]),
        "Time grows by": Figure(seconds[1] / seconds[0], _LINEAR, at_most=True),
        "Memory, MB": plain(peaks[1] / 1e6),
        "Memory grows by": Figure(peaks[1] / peaks[0], target, at_most=True),
    }
    return Result(name, GROWTH, {"Model": model, "What grows": title}, figures)


def _held(nodes: int) -> tuple[int, int]:
    """The nodes, and the bytes that they take."""
    _skeletons(100)
    before = memory.settled()
    data = _skeletons(nodes)
    for name in ("child_offsets", "children", "heights", "depths", "outdegrees", "indegrees", "supersources"):
        getattr(data, name).sum()
    return len(data.heights), memory.settled() - before


def _storage(bench: Bench, name: str) -> Result:
    nodes, size = _in_new_process(_held, bench.scaled(10_000_000))
    figures = {"Nodes": plain([nodes]), "Bytes a node": Figure([size / nodes], 40, at_most=True)}
    return Result(name, STORAGE, {"Data": f"binary trees of {2 * _LEAVES - 1} nodes"}, figures)


CASES = [
    *(Case(f"scaling-{name}", partial(_growth, *row)) for name, row in _GROWTH.items()),
    Case("storage", _storage),
]
