"""A fitted neural tree, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, file_name
from recnet._support.files import atomic_write
from recnet.backend import Arrays
from recnet.constructive.task import allowed_codes
from recnet.encoding.observations import Values
from recnet.engine.evidence import require_evidence
from recnet.engine.state import State, checked_structures
from recnet.model import FilePath, Model
from recnet.storage import Saved, damaged, write_saved
from recnet.structures import Structures

LEAVES = "(leaves)"
"""The name of the tensor that is stored beside each test's parameters. No parameter can have this name."""


@dataclass(frozen=True, slots=True)
class Test:
    """An inner node. Its network answers with a class, and there is a branch for each."""

    params: Arrays
    leaves: NDArray[np.float32]
    """For each branch, the probabilities of the classes among the structures that take it."""
    branches: list[int | None]
    """For each branch, the number of the next test, which is higher than this one's; or `None` at a leaf."""


class NeuralTree:
    """A decision tree whose tests are recursive networks, made by `recnet.neural_tree` or `recnet.load`.

    Results are keyed by the output's attribute, and have a row for each structure.
    """

    def __init__(self, model: Model, tests: Sequence[Test]) -> None:
        # All tests are one model with different parameters.
        self._model, self._tests = model, tests
        (self._output,) = model._state.binder.outputs
        self._name, self._alphabet = (
            str(self._output.attribute),
            model._state.binder.alphabets[self._output.name],
        )

    @property
    def alphabets(self) -> dict[str, list[Any]]:
        """The values of each categorical attribute.

        The output's values label the columns of `predict_proba`.
        """
        variables, known = self._model._state.engine.signature.variables, self._model.alphabets
        return {str(v.attribute): known[v.name] for v in variables if v.name in known}

    @property
    def depth(self) -> int:
        """The number of tests on the longest path from the root to a leaf."""
        depths = [1] * len(self._tests)
        for number, test in enumerate(self._tests):
            for following in filter(None, test.branches):
                depths[following] = depths[number] + 1
        return max(depths)

    def predict(self, data: Structures) -> dict[str, NDArray[Any]]:
        """Predict each structure's class: the most frequent class in the leaf that it reaches."""
        return {self._name: self._alphabet.spell(self._chances(data).argmax(axis=1))}

    def predict_proba(self, data: Structures) -> dict[str, NDArray[Any]]:
        """Return each structure's class probabilities: the smoothed frequencies in the leaf that it reaches.

        The columns follow the output's values in `alphabets`.
        """
        return {self._name: self._chances(data)}

    def score(self, data: Structures) -> dict[str, float]:
        """Return the summed `log_likelihood` of `data`, and the accuracy as `OUTPUT.accuracy`.

        Structures without a class are left out. A class that was not seen in training has the probability 0.
        """
        truth, chances = self._truth(data), self._chances(data)
        allowed, chances = allowed_codes(truth, len(self._alphabet))[truth.present], chances[truth.present]
        with np.errstate(divide="ignore"):
            likelihood = float(np.log((chances * allowed).sum(axis=1)).sum())
        hits = allowed[np.arange(len(allowed)), chances.argmax(axis=1)]
        return {"log_likelihood": likelihood, f"{self._name}.accuracy": float(hits.mean())}

    def save(self, path: FilePath) -> None:
        """Write the tree to one safetensors file, whole or not at all. `recnet.load` opens it.

        Each test's tensors have a prefix, such as `test0/`.
        """
        with atomic_write(file_name(path)) as stream:
            self._write(stream)

    def __repr__(self) -> str:
        count = len(self._tests)
        return f"<NeuralTree for {self._name}: {count:,} test{'s' * (count != 1)}, depth {self.depth}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model, self._tests)

    def _truth(self, data: Structures) -> Values:
        state = self._model._state
        with state.lock:
            observations = state.bind(data)
            require_evidence(state.engine, observations, "score")
        return observations.values[self._output.name]

    def _chances(self, data: Structures) -> NDArray[np.float64]:
        chances = np.zeros((len(checked_structures(data)), len(self._alphabet)))
        waiting = {0: np.arange(len(data))}
        for number, test in enumerate(self._tests):
            if (rows := waiting.pop(number, None)) is None:
                continue
            with self._model._state.lock:
                self._model.params.update(test.params)
                found = self._model.predict_proba(data[rows] if number else data)
            answers = found[self._output.name].argmax(axis=1)
            chances[rows] = test.leaves[answers]
            for answer in np.unique(answers).tolist():
                if (following := test.branches[answer]) is not None:
                    waiting[following] = rows[answers == answer]
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def _write(self, stream: BinaryIO) -> None:
        tensors = {
            f"test{number}/{name}": array
            for number, test in enumerate(self._tests)
            for name, array in {**test.params, LEAVES: test.leaves.astype(self._model.dtype)}.items()
        }
        with self._model._state.lock:
            saved = self._model._state.saved()
        write_saved(replace(saved, params=tensors, tree=[test.branches for test in self._tests]), stream)

    @classmethod
    def _open(cls, saved: Saved, file: str, threads: int | None, backend: str) -> Self:
        """Make a tree from the contents of `file`."""
        parts: dict[str, dict[str, NDArray[Any]]] = {f"test{n}": {} for n in range(len(saved.tree or ()))}
        for key, array in saved.params.items():
            prefix, _, name = key.partition("/")
            if prefix not in parts:
                raise damaged(file, f"the tensor `{key}` belongs to no test")
            parts[prefix][name] = array
        tests = [
            Test(params, params.pop(LEAVES, np.zeros(0, np.float32)), branches)
            for params, branches in zip(parts.values(), saved.tree or (), strict=True)
        ]
        if not tests:
            raise damaged(file, "its tree has no test")
        model = Model._open(replace(saved, params=tests[0].params, tree=None), file, threads, backend)
        try:
            _check(model._state, saved, tests)
        except ArgumentError as error:
            raise damaged(file, str(error)) from None
        return cls(model, tests)


def _check(state: State, saved: Saved, tests: Sequence[Test]) -> None:
    """Raise an `ArgumentError` unless `tests` form a tree of this model's tests."""
    outputs, alphabets = state.binder.outputs, state.binder.alphabets
    if len(outputs) != 1 or not outputs[0].at_supersource or outputs[0].name not in alphabets:
        raise ArgumentError("its model does not give each structure one class")
    classes = len(alphabets[outputs[0].name])
    for number, test in enumerate(tests):
        State.restored(state.engine, replace(saved, params=test.params))
        if not isinstance(test.branches, list) or len(test.branches) != classes:
            raise ArgumentError(f"test {number} does not have a branch for each of the {classes} classes")
        if any(to is not None and not (type(to) is int and number < to < len(tests)) for to in test.branches):
            raise ArgumentError(f"a branch of test {number} leads to no later test")
        leaves = test.leaves
        if leaves.shape != (classes, classes) or not (
            (leaves >= 0).all() and np.allclose(leaves.sum(axis=1), 1, atol=1e-3)
        ):
            raise ArgumentError(f"the leaves of test {number} do not hold the probabilities of the classes")
    reached = sorted(to for test in tests for to in test.branches if to is not None)
    if reached != list(range(1, len(tests))):
        raise ArgumentError("its tests do not form a tree")
