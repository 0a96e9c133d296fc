"""Sets of states as the bits of an integer, and the subset construction."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from recnet.automata.table import EMPTY, Label, Rows, Table
from recnet_dsl import limits

ENTRY_BYTES = 160
"""The approximate bytes that Python takes for an entry of a dict, with its key and its value."""


class Account:
    """The memory that one computation has taken."""

    def __init__(self, what: str, hint: str | None = None) -> None:
        self._what, self._hint, self._taken = what, hint, 0

    def take(self, size: int) -> None:
        self._taken += size
        if self._taken > limits.memory:
            self.foresee(0)

    def foresee(self, size: int) -> None:
        """Stop now if `size` more bytes, which will be needed later, are too many."""
        limits.check("memory", self._taken + size, self._what, hint=self._hint)


def bits(mask: int) -> Iterator[int]:
    while mask:
        top = mask.bit_length() - 1
        yield top
        mask ^= 1 << top


def as_bits(members: list[int]) -> int:
    return sum(1 << member for member in members)


class Step:
    """The rules of one label, applied to sets of states.

    A set at one position lets some of the rules fire. Those that all positions let fire give the targets.
    """

    def __init__(self, rows: Rows, account: Account) -> None:
        self.all = (1 << len(rows)) - 1
        self._account, self._cost = account, ENTRY_BYTES + len(rows) // 7
        self._targets: list[int] = rows[:, -1].tolist()
        self._columns = rows.T[:-1]
        self._readers = [as_bits(np.unique(column).tolist()) for column in self._columns]
        self._allowed: list[dict[int, int]] = [{} for _ in self._columns]
        self._reached: dict[int, int] = {}
        self._by_state: list[dict[int, int]] = [{} for _ in self._columns]

    def allowed(self, position: int, states: int) -> int:
        """The rules whose child at `position` is among `states`."""
        states &= self._readers[position]
        rules = self._allowed[position].get(states)
        if rules is None:
            self._account.take(self._cost + states.bit_length() // 7)
            rules, by_state = 0, self._by_state[position]
            for state in bits(states):
                rules |= by_state.get(state) or self._reading(position, state)
            self._allowed[position][states] = rules
        return rules

    def _reading(self, position: int, state: int) -> int:
        self._account.take(self._cost)
        packed = np.packbits(self._columns[position] == state, bitorder="little")
        rules = self._by_state[position][state] = int.from_bytes(packed.tobytes(), "little")
        return rules

    def reached(self, rules: int) -> int:
        """The targets of these rules."""
        if rules.bit_count() == 1:
            return 1 << self._targets[rules.bit_length() - 1]
        states = self._reached.get(rules)
        if states is None:
            states = 0
            for rule in bits(rules):
                states |= 1 << self._targets[rule]
            self._account.take(self._cost + states.bit_length() // 7)
            self._reached[rules] = states
        return states


class _Construction:
    """The subset construction.

    Subsets that let the same rules fire form a group, and only groups are combined.
    """

    def __init__(self, table: Table) -> None:
        self.account = Account(
            f"determinising an automaton of {len(table.names):,} states takes at least",
            "use `accepts`, `includes` and `counterexample`, which do not determinise",
        )
        self.subsets, self.numbers = [1 << EMPTY], {1 << EMPTY: EMPTY}
        self.steps = {label: Step(rows, self.account) for label, rows in table.rules.items() if len(rows)}
        self.groups: dict[Label, list[dict[int, list[int]]]] = {
            label: [{} for _ in range(label[1])] for label in self.steps
        }
        self.found: dict[Label, list[tuple[tuple[list[int], ...], int]]] = {label: [] for label in self.steps}

    def run(self) -> None:
        for label, step in self.steps.items():
            if not label[1]:
                self._record(label, (), step.all)
        for number, subset in enumerate(self.subsets):
            if number.bit_count() == 1:
                # The rules can grow as a power of the subsets, and so tell much sooner that there is no room.
                self._counts()
            for label, step in self.steps.items():
                for position, groups in enumerate(self.groups[label]):
                    if rules := step.allowed(position, subset):
                        self.account.take(8)
                        groups.setdefault(rules, []).append(number)
                        if len(groups[rules]) == 1:
                            self._combine(label, position, rules)

    def _combine(self, label: Label, position: int, rules: int) -> None:
        stack: list[tuple[tuple[list[int], ...], int]] = [((), rules)]
        while stack:
            chosen, alive = stack.pop()
            if len(chosen) == label[1]:
                self._record(label, chosen, alive)
                continue
            groups = self.groups[label][len(chosen)]
            for key in [rules] if len(chosen) == position else groups:
                if both := alive & key:
                    stack.append(((*chosen, groups[key]), both))

    def _record(self, label: Label, children: tuple[list[int], ...], rules: int) -> None:
        subset = self.steps[label].reached(rules)
        number = self.numbers.setdefault(subset, len(self.subsets))
        if number == len(self.subsets):
            self.account.take(2 * ENTRY_BYTES + subset.bit_length() // 7)
            self.subsets.append(subset)
        self.account.take(ENTRY_BYTES + 8 * len(children))
        self.found[label].append((children, number))

    def _counts(self) -> dict[Label, int]:
        """The number of rules that the subsets so far give, by label.

        It raises if memory cannot hold them.
        """
        counts = {
            label: sum(math.prod(map(len, children)) for children, _ in found)
            for label, found in self.found.items()
        }
        # Sorting the rows takes copies of them.
        self.account.foresee(sum(count * (16 * (rank + 1) + 8) for (_, rank), count in counts.items()))
        return counts

    def rows(self) -> dict[Label, Rows]:
        counts = self._counts()
        return {
            label: np.fromiter(
                (
                    state
                    for children, target in found
                    for row in product(*children, [target])
                    for state in row
                ),
                np.int32,
                counts[label] * (label[1] + 1),
            )
            for label, found in self.found.items()
        }


def determinized(table: Table) -> Table:
    """A deterministic automaton with a state for each non-empty set of states that some tree reaches."""
    if table.deterministic:
        return table
    construction = _Construction(table)
    construction.run()
    subsets, final = construction.subsets, as_bits(np.flatnonzero(table.final).tolist())
    return Table.of(
        (f"q{number}" for number in range(len(subsets) - 1)),
        (number for number, subset in enumerate(subsets) if subset & final),
        {**table.rules, **construction.rows()},
    )
