"""An automaton as arrays, which is the form that every algorithm reads and makes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

EMPTY = 0
"""The state of an empty position. It is never a target, never final and never a rule's last child."""

Label = tuple[str, int]
"""A symbol and a rank. One symbol may have several ranks."""
Rule = tuple[str, Sequence[str | None], str]
"""A symbol, the children's states (`None` for an empty position), and the target state."""
Rows = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Table:
    """The states and rules of an automaton. States count from 1, after `EMPTY`."""

    names: tuple[str, ...]
    """State `i` has the name `names[i - 1]`."""
    final: NDArray[np.bool_]
    rules: Mapping[Label, Rows]
    """The sorted, distinct rows of children and target for each label, in order of label.

    A label may have none.
    """

    @classmethod
    def of(cls, names: Iterable[str], final: Iterable[int], rules: Mapping[Label, Any]) -> "Table":
        """Make a table from numbered states, and rows in any order."""
        names = tuple(names)
        accepting = np.zeros(len(names) + 1, bool)
        accepting[np.fromiter(final, np.int64)] = True
        return cls(names, accepting, {label: _distinct(rules[label], label[1]) for label in sorted(rules)})

    @classmethod
    def named(
        cls, rules: Iterable[Rule], final: Iterable[str], states: Iterable[str], labels: Iterable[Label]
    ) -> "Table":
        """Make a table from named states, which are numbered as they are met."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(states), 1)}

        def number(name: str | None) -> int:
            return EMPTY if name is None else numbers.setdefault(name, len(numbers) + 1)

        rows: dict[Label, list[list[int]]] = {label: [] for label in labels}
        for symbol, children, target in rules:
            row = [number(child) for child in children]
            while row and row[-1] == EMPTY:
                row.pop()
            rows.setdefault((symbol, len(row)), []).append([*row, number(target)])
        accepting = [number(name) for name in final]
        return cls.of(numbers, accepting, rows)

    @property
    def size(self) -> int:
        """The number of states, `EMPTY` included."""
        return len(self.names) + 1

    @property
    def rule_count(self) -> int:
        return sum(len(rows) for rows in self.rules.values())

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(symbol for symbol, _ in self.rules))

    @cached_property
    def deterministic(self) -> bool:
        return not any((rows[1:, :-1] == rows[:-1, :-1]).all(axis=1).any() for rows in self.rules.values())

    def listed(self) -> Iterator[tuple[Label, list[int], int]]:
        """Each rule's label, children and target."""
        for label, rows in self.rules.items():
            for *children, target in rows.tolist():
                yield label, children, target

    def merged(self, leader: NDArray[Any]) -> "Table":
        """A table with each state replaced by its `leader`.

        A state whose leader is -1 is dropped with its rules.
        """
        kept = np.flatnonzero(leader == np.arange(self.size))
        number = np.where(leader < 0, -1, np.searchsorted(kept, leader))
        rules = {label: number[rows] for label, rows in self.rules.items()}
        return Table.of(
            [self.names[state - 1] for state in kept[1:].tolist()],
            np.flatnonzero(self.final[kept]),
            {label: rows[(rows >= 0).all(axis=1)] for label, rows in rules.items()},
        )


def _distinct(rows: Any, rank: int) -> Rows:
    array = np.asarray(rows, np.int32).reshape(-1, rank + 1)
    if len(array) < 2:
        return array
    array = array[np.lexsort(array.T[::-1])]
    fresh = np.ones(len(array), bool)
    fresh[1:] = (array[1:] != array[:-1]).any(axis=1)
    result: Rows = array[fresh]
    return result


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Append underscores to `name` until it is not among `taken`."""
    names = set(taken)
    while name in names:
        name += "_"
    return name
