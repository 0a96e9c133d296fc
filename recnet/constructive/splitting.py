"""This module grows a neural tree."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, finite_number, whole_number
from recnet.constructive.cell import Cell, added
from recnet.constructive.readout import Array
from recnet.constructive.task import Task, allowed_codes, read_task
from recnet.constructive.training import Training
from recnet.constructive.tree import NeuralTree, Test
from recnet.model import Model
from recnet.structures import Structures

STEPS, BATCH_SIZE = 3_000, 32
SMALLEST = 8
"""The fewest structures that are worth a test."""
TILTS = (0.0, 0.5, 1.0)
"""The multiples of the classes' log frequencies to try subtracting from a test's logits.

The purest split wins.
"""


@dataclass(frozen=True, slots=True)
class Part:
    """The labelled structures that reach a test."""

    data: Structures
    shares: Array
    """Each structure's share in each class.

    A label that means "one of these" is divided among its classes.
    """

    def __getitem__(self, mask: NDArray[np.bool_]) -> "Part":
        return Part(self.data[mask], self.shares[mask])

    def counts(self, answers: NDArray[np.intp]) -> Array:
        """The count of each class in each branch, with a row per branch."""
        counts = np.zeros((self.shares.shape[1],) * 2)
        np.add.at(counts, answers, self.shares)
        return counts


def neural_tree(
    data: Structures,
    *,
    inputs: str | Iterable[str],
    output: str,
    max_depth: int,
    validation: Structures | None = None,
    types: Mapping[str, str] | None = None,
    units: int = 16,
    purity: float = 0.99,
    restarts: int = 3,
    epochs: int | None = None,
    learning_rate: float = 0.01,
    weight_decay: float = 3e-4,
    seed: int = 0,
    threads: int | None = None,
    backend: str = "compiled",
) -> NeuralTree:
    """Grow a decision tree that predicts each structure's class `output` from the attributes `inputs`.

    Each test is a recursive network of `units` units, the best of `restarts` fits. It is trained on the
    structures that reach it, and splits them by the class that it answers. A branch ends after `max_depth`
    tests, or where one class has the share `purity`; Ctrl-C ends them all. `validation` stops each test's
    training, and prunes the tests that do not help. `types` maps an attribute to "categorical" or "real",
    where the data should not decide.
    """
    max_depth = whole_number("max_depth", max_depth, least=1)
    if finite_number("purity", purity, zero=False) > 1:
        raise ArgumentError(f"`purity` is a share, so at most 1, not {purity!r}")
    units, restarts = whole_number("units", units, least=1), whole_number("restarts", restarts, least=1)
    training = Training(epochs, STEPS, BATCH_SIZE, learning_rate, weight_decay, seed, threads, backend)
    task = read_task(data, validation, inputs, output, types, classifier=True)
    grower = Grower(task, units, purity, restarts, training, data)
    train = grower.labelled(data)
    held_out = train[np.zeros(len(train.data), bool)] if validation is None else grower.labelled(validation)

    grown: list[tuple[Test, Array]] = []
    queue: deque[tuple[Part, Part, int, tuple[Test, int] | None]] = deque([(train, held_out, 1, None)])
    try:
        while queue:
            train, held_out, depth, above = queue.popleft()
            model, answers = grower.best_test(train, held_out)
            if above and len(np.unique(answers)) < 2:
                continue
            counts, checked = train.counts(answers), grower.answers(model, held_out.data)
            test = Test(dict(model.params), _smoothed(counts), [None] * len(counts))
            grown.append((test, held_out.counts(checked)))
            if above:
                above[0].branches[above[1]] = len(grown) - 1
            for answer in np.flatnonzero(grower.impure(counts) & (depth < max_depth)).tolist():
                queue.append(
                    (train[answers == answer], held_out[checked == answer], depth + 1, (test, answer))
                )
    except KeyboardInterrupt:
        if not grown:
            raise
    tests = [test for test, _ in grown] if validation is None else pruned(grown)
    return NeuralTree(grower.model, tests)


class Grower:
    """A trainer of tests. All tests have one model text, so there is one build."""

    def __init__(
        self, task: Task, units: int, purity: float, restarts: int, training: Training, data: Structures
    ) -> None:
        self._purity, self._restarts, self._training, self._made = purity, restarts, training, 0
        self._cell = Cell(task)
        self._text = _text(self._cell, units)
        self.model = self._new(data, dtype=None)

    def labelled(self, data: Structures) -> Part:
        """The structures of `data` that have a known class."""
        target = self._cell.task.output
        allowed = allowed_codes(self.model._state.bind(data).values[self._cell.output], target.size)
        known = np.asarray(allowed.any(axis=1))
        if not known.any():
            raise data._error(
                f"there is nothing to validate on: no value of `{target.name}` is a known class"
            )
        return Part(data, allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1))[known]

    def impure(self, counts: Array) -> NDArray[np.bool_]:
        """A mask of the branches that need another test."""
        sizes = counts.sum(axis=1)
        return np.asarray((sizes >= SMALLEST) & (counts.max(axis=1) < self._purity * sizes))

    def answers(self, model: Model, data: Structures) -> NDArray[np.intp]:
        return np.asarray(model.predict_proba(data)[self._cell.output].argmax(axis=1))

    def best_test(self, train: Part, held_out: Part) -> tuple[Model, NDArray[np.intp]]:
        """The network with the purest split, and its answers."""
        bias, tried = self._cell["out_bias"], []
        frequencies = train.shares.sum(axis=0)
        # A class that does not occur here gets no correction.
        rarity = np.append(
            np.log(frequencies.max() / np.where(frequencies > 0, frequencies, frequencies.max())), 0
        )
        validation = held_out.data if len(held_out.data) >= SMALLEST else None
        for _ in range(self._restarts):
            # All tests are one model's parameters, whatever precision their own data would ask for.
            model = self._new(train.data, self.model.dtype.name)
            self._training.fit(model, train.data, validation)
            fitted = model.params[bias]
            # Deep in the tree one class prevails, and would be the answer for every structure.
            for tilt in TILTS:
                model.params[bias] = fitted + tilt * rarity
                counts = train.counts(self.answers(model, train.data))
                tried.append((entropy(counts), model, model.params[bias], counts))
            _, model, value, counts = min(tried, key=lambda one: one[0])
            if not self.impure(counts).any():
                break
        model.params[bias] = value
        return model, self.answers(model, train.data)

    def _new(self, data: Structures, dtype: str | None) -> Model:
        self._made += 1
        options = self._training.options(self._made)
        return self._cell.build(self._text, data, file="test.rn", dtype=dtype, **options)


def entropy(counts: Array) -> float:
    """The entropy of the classes given the branches, summed over the structures."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return float(-(counts * np.log(np.where(counts > 0, shares, 1))).sum())


def pruned(grown: list[tuple[Test, Array]]) -> list[Test]:
    """The tests that beat a leaf in their place, by their counts of held-out structures."""
    hits = [0.0] * len(grown)
    for number, (test, counts) in reversed(list(enumerate(grown))):
        for answer, following in enumerate(test.branches):
            as_leaf = float(counts[answer, test.leaves[answer].argmax()])
            if following is None or hits[following] <= as_leaf:
                test.branches[answer] = None
            hits[number] += as_leaf if following is None else max(as_leaf, hits[following])
    numbers = {0: 0}
    for number, (test, _) in enumerate(grown):
        for following in filter(None, test.branches if number in numbers else ()):
            numbers[following] = len(numbers)
    kept = [grown[number][0] for number in numbers]
    return [replace(test, branches=[to and numbers[to] for to in test.branches]) for test in kept]


def _smoothed(counts: Array) -> NDArray[np.float32]:
    """Frequencies with one more example, spread over all classes, a little more on the test's answer."""
    counts = counts + 0.9 / len(counts) + 0.1 * np.eye(len(counts))
    return np.asarray(counts / counts.sum(axis=1, keepdims=True), np.float32)


def _text(cell: Cell, units: int) -> str:
    n, h, terms = cell["n"], cell["h"], cell.drive(own=0.3)
    start = f"normal(0, {0.5 / (units * len(cell.views)) ** 0.5:.2g})"
    terms += [f"{cell.param(f'W_{view}', n, n, start=start)} @ {cell.below(view)}" for view in cell.views]
    logits = f"{cell.param('out_bias', cell.output)} + {cell.param('out_units', cell.output, n)} @ {h}"
    return cell.text(
        "Test",
        "A test of a neural tree. A structure takes the branch of its most probable class.",
        units,
        [cell.declare_output()],
        [f"{h} = tanh({added(terms)})", f"{cell.output} ~ Categorical(logits = {logits})"],
    )
