"""This module treats a model as an acceptor of trees, and lists the automaton that its states form."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError, listing
from recnet.automata.shared_trees import SharedTrees
from recnet.automata.subsets import ENTRY_BYTES, Account
from recnet.automata.table import EMPTY, Label, Table
from recnet.errors import DataError
from recnet.model import Model
from recnet.structures import Structures
from recnet.structures.scalars import canonical
from recnet_dsl.types import Categorical

Shape = tuple[str, tuple[bool, ...]]
"""A symbol, and which of its positions hold a child."""
Keys = Callable[[Structures], Sequence[Hashable] | None]
"""A function that gives a key for the state at each root, or `None` to give up."""

_BATCH_NODES = 1 << 16


class Acceptor:
    """A model with one categorical input and a two-valued output at the supersource."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise ArgumentError(f"expected a Model, not {type(model).__name__}")
        model._state.require_prepared()
        self.model, self.signature = model, model._state.engine.signature
        inputs = [variable for variable in self.signature.variables if variable.role == "input"]
        if len(inputs) != 1 or not isinstance(inputs[0].type, Categorical) or inputs[0].per_link:
            raise ArgumentError(
                f"{self.signature.name} is no acceptor, whose only input is a categorical one at the nodes; "
                f"its inputs are {listing([variable.name for variable in inputs])}"
            )
        alphabets = model.alphabets
        outputs = [
            variable.name
            for variable in self.signature.variables
            if variable.role == "output" and variable.at_supersource
            if len(alphabets.get(variable.name, ())) == 2
        ]
        if len(outputs) != 1:
            raise ArgumentError(
                f"{self.signature.name} is no acceptor, which has one two-valued output `at supersource`; "
                f"it has {listing(outputs)}"
            )
        self.input, self.attribute = inputs[0].name, inputs[0].attribute or inputs[0].name
        self.symbols = [canonical(symbol) for symbol in alphabets[self.input]]
        self._output, self._accepted = outputs[0], alphabets[outputs[0]][1]
        self.terms = SharedTrees()
        self._verdicts: dict[int, bool] = {}

    def verdicts(self, data: Structures) -> NDArray[np.bool_]:
        return np.asarray(self.model.predict(data)[self._output] == self._accepted, bool)

    def judge(self, trees: Sequence[int]) -> list[bool]:
        """The model's verdicts on these trees of `terms`.

        They are cached, so rounding cannot make two differ.
        """
        fresh = [tree for tree in dict.fromkeys(trees) if tree not in self._verdicts]
        for batch in self._batches(fresh):
            with self._written_out(batch) as data:
                self._verdicts.update(zip(batch, self.verdicts(data).tolist(), strict=True))
        return [self._verdicts[tree] for tree in trees]

    def explore(self, shapes: Sequence[Shape], keys: Keys) -> tuple[list[Any], Table] | None:
        """Run the model on each symbol over one tree for each state, until no new key turns up.

        Return each state's key and verdict, and the automaton; or `None` if `keys` gave up.
        """
        account = Account(f"listing the transitions of {self.signature.name} takes at least")
        numbers: dict[Hashable, int] = {}
        trees, final, old = [EMPTY], [], 0
        rules: dict[Label, list[tuple[int, ...]]] = {(symbol, len(filled)): [] for symbol, filled in shapes}
        while old < len(trees):
            sides, old = new_sides(shapes, old, len(trees), account), len(trees)
            roots = [self.terms.add(symbol, tuple(trees[c] for c in children)) for symbol, children in sides]
            at = 0
            for batch in self._batches(roots):
                with self._written_out(batch) as data:
                    if (found := keys(data)) is None:
                        return None
                    verdicts = self.verdicts(data).tolist()
                for key in zip(found, verdicts, strict=True):
                    state = numbers.setdefault(key, len(trees))
                    if state == len(trees):
                        trees.append(roots[at])
                        final += [state] * key[1]
                    symbol, children = sides[at]
                    rules[symbol, len(children)].append((*children, state))
                    at += 1
        table = Table.of((f"q{number}" for number in range(len(numbers))), final, rules)
        return list(numbers), table

    @contextmanager
    def _written_out(self, roots: Sequence[int]) -> Iterator[Structures]:
        """Yield the trees as `Structures`.

        The user never saw them, so an error spells the tree, not its number.
        """
        try:
            yield self.terms.unfold(roots, self.attribute)
        except DataError as error:
            if error.structure is None:
                raise
            tree = self.terms.spelled(roots[error.structure])
            raise DataError(f"{self.signature.name} has no verdict on `{tree}`: {error.reason}") from None

    def _batches(self, roots: Sequence[int]) -> Iterator[Sequence[int]]:
        start, nodes = 0, 0
        for end, root in enumerate(roots, 1):
            nodes += self.terms.sizes[root]
            # Each batch copies the arrays of all terms, which must stay the lesser cost.
            if nodes >= max(_BATCH_NODES, len(self.terms.nodes) // 8) or end == len(roots):
                yield roots[start:end]
                start, nodes = end, 0


def new_sides(
    shapes: Sequence[Shape], old: int, size: int, account: Account
) -> list[tuple[str, tuple[int, ...]]]:
    """The left sides over the states below `size`, without those that use only states below `old`."""
    blocks: list[tuple[str, list[range]]] = []
    for symbol, filled in shapes:
        if not filled and not old:
            blocks.append((symbol, []))
        for newest in (position for position, child in enumerate(filled) if child):
            ranges = [range(1, old)] * newest + [range(max(old, 1), size)]
            ranges += [range(1, size)] * (len(filled) - newest - 1)
            blocks.append(
                (symbol, [r if child else range(1) for r, child in zip(ranges, filled, strict=True)])
            )
    account.take(sum(math.prod(map(len, ranges)) for _, ranges in blocks) * 4 * ENTRY_BYTES)
    return [(symbol, children) for symbol, ranges in blocks for children in product(*ranges)]
