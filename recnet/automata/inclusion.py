"""This module decides inclusion of languages by antichains, from the leaves up, with no determinisation.

A pair is a state that some tree reaches in the smaller automaton, and the set of all states that it reaches
in the larger one. Of two pairs with one state, that with the smaller set is at least as near to a
counterexample, so only the minimal sets are kept.
"""

import heapq

import numpy as np

from recnet.automata.reach import trimmed
from recnet.automata.shared_trees import SharedTrees
from recnet.automata.subsets import ENTRY_BYTES, Account, Step, as_bits
from recnet.automata.table import EMPTY, Label, Table

_Side = tuple[Label, tuple[int, ...]]


def outsider(smaller: Table, larger: Table, terms: SharedTrees) -> int | None:
    """A tree that `smaller` accepts and `larger` does not, or `None` if there is none."""
    return _Search(trimmed(smaller), trimmed(larger), terms).run()


class _Search:
    def __init__(self, smaller: Table, larger: Table, terms: SharedTrees) -> None:
        self.terms, self.account = terms, Account("deciding inclusion takes at least")
        self.final, self.larger_final = smaller.final.tolist(), as_bits(np.flatnonzero(larger.final).tolist())
        self.steps = {
            label: Step(larger.rules.get(label, rows[:0]), self.account)
            for label, rows in smaller.rules.items()
            if len(rows)
        }
        self.targets: dict[_Side, list[int]] = {}
        for label, children, target in smaller.listed():
            self.targets.setdefault((label, tuple(children)), []).append(target)
        self.readers: list[dict[tuple[Label, int], list[tuple[int, ...]]]] = [{} for _ in self.final]
        for label, side in self.targets:
            for position, child in enumerate(side):
                self.readers[child].setdefault((label, position), []).append(side)
        self.chains: list[dict[int, int]] = [{} for _ in self.final]
        """The minimal sets of each state, each with its tree."""
        self.offered: list[set[int]] = [set() for _ in self.final]
        self.done: list[dict[tuple[Label, int], dict[int, int]]] = [{} for _ in self.final]
        """The rules of `larger` that a pair lets fire, with its tree, by state, label and position."""
        self.queue = [(1, 0, EMPTY, 1 << EMPTY)]
        self.chains[EMPTY][1 << EMPTY] = EMPTY
        self.found: int | None = None

    def run(self) -> int | None:
        for label, side in self.targets:
            if not side:
                self._offer((label, side), self.steps[label].all, ())
        while self.queue and self.found is None:
            _, _, state, subset = heapq.heappop(self.queue)
            if subset not in self.chains[state]:
                continue
            tree = self.chains[state][subset]
            for (label, position), sides in self.readers[state].items():
                rules = self.steps[label].allowed(position, subset)
                done = self.done[state].setdefault((label, position), {})
                # Pairs that let the same rules fire have the same successors.
                if rules not in done:
                    self.account.take(ENTRY_BYTES)
                    done[rules] = tree
                    for side in sides:
                        self._combine((label, side), position, rules, tree)
        return self.found

    def _combine(self, side: _Side, position: int, rules: int, tree: int) -> None:
        label, children = side
        partial: dict[int, tuple[int, ...]] = {rules: ()}
        for place, child in enumerate(children):
            if place == position:
                partial = {alive: (*trees, tree) for alive, trees in partial.items()}
                continue
            options = self.done[child].get((label, place))
            if not options:
                return
            partial = {
                alive & allowed: (*trees, other)
                for alive, trees in partial.items()
                # Where two choices coincide the last stays, and the earliest has the smallest tree.
                for allowed, other in reversed(options.items())
            }
        for alive, trees in partial.items():
            self._offer(side, alive, trees)

    def _offer(self, side: _Side, rules: int, trees: tuple[int, ...]) -> None:
        subset = self.steps[side[0]].reached(rules)
        for state in self.targets[side]:
            if subset in self.offered[state]:
                continue
            self.account.take(3 * ENTRY_BYTES + subset.bit_length() // 7)
            self.offered[state].add(subset)
            chain = self.chains[state]
            if any(known & subset == known for known in chain):
                continue
            for known in [known for known in chain if known & subset == subset]:
                del chain[known]
            chain[subset] = tree = self.terms.add(side[0][0], trees)
            if self.final[state] and not subset & self.larger_final and self.found is None:
                self.found = tree
            heapq.heappush(self.queue, (subset.bit_count(), self.terms.sizes[tree], state, subset))
