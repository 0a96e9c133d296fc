"""An automaton learned from a model's answers, by the method of Kearns and Vazirani carried over to trees.

Each state is a tree. A context is a tree with a hole, and two states differ only where the model gives
different verdicts on them in some context. The contexts form a decision tree, which finds any tree's state.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from recnet.automata.acceptor import Acceptor, Shape, new_sides
from recnet.automata.subsets import Account
from recnet.automata.table import EMPTY, Label, Table

_Side = tuple[str, tuple[int, ...]]
_Context = list[tuple[str, tuple[int, ...], tuple[int, ...]]]
"""The path from the hole up to the root: each symbol, with the trees to the left and right of the path."""


@dataclass(eq=False)
class _Test:
    """A node of the decision tree. A leaf has a `state`, once some tree has come to it."""

    state: int | None = None
    context: _Context | None = None
    branches: tuple["_Test", ...] = ()


class Hypothesis:
    """A complete deterministic automaton, which gains a state from each tree that it gets wrong."""

    def __init__(self, acceptor: Acceptor, shapes: Sequence[Shape]) -> None:
        self._acceptor, self._terms, self._shapes = acceptor, acceptor.terms, shapes
        self._account = Account("extracting an automaton takes at least")
        self._root = _Test(context=[], branches=(_Test(), _Test()))
        self._trees, self._leaves, self._closed = [EMPTY], [_Test()], 0
        self._targets: dict[_Side, int] = {}
        self._close()

    def __len__(self) -> int:
        return len(self._trees) - 1

    def table(self) -> Table:
        rules: dict[Label, list[tuple[int, ...]]] = {(s, len(filled)): [] for s, filled in self._shapes}
        for (symbol, children), target in self._targets.items():
            rules[symbol, len(children)].append((*children, target))
        final = [state for state, yes in enumerate(self._acceptor.judge(self._trees[1:]), 1) if yes]
        return Table.of((f"q{number}" for number in range(len(self))), final, rules)

    def refine(self, tree: int) -> None:
        """Split a state, given a tree on which the model disagrees.

        Replacing the tree's nodes by their states' trees, children first, ends in the opposite verdict. At a
        step where the verdict flips, a transition's tree and its target's differ in the context above them.
        """
        nodes, stack = [], [tree]
        while stack:
            nodes.append(node := stack.pop())
            stack += self._terms.nodes[node][1]
        nodes.reverse()
        low, high, verdict = 0, len(nodes), self._acceptor.judge([tree])
        while high - low > 1:
            middle = (low + high) // 2
            side, context = self._cut(nodes, middle)
            if self._acceptor.judge([self._plugged(context, self._tree(side))]) == verdict:
                low = middle
            else:
                high = middle
        side, context = self._cut(nodes, low)
        state = self._targets[side]
        test = self._leaves[state]
        test.state, test.context, test.branches = None, context, (_Test(), _Test())
        (answer,) = self._acceptor.judge([self._plugged(context, self._trees[state])])
        self._leaves[state] = test.branches[answer]
        self._leaves[state].state = state
        self._sift([side for side, target in self._targets.items() if target == state], test)
        self._close()

    def _cut(self, nodes: list[int], at: int) -> tuple[_Side, _Context]:
        """The left side and the context at the first node from `at` on that is not empty.

        The nodes before it are replaced by the trees of their states.
        """
        while nodes[at] == EMPTY:
            at += 1
        states: list[int] = []
        for node in nodes[:at]:
            symbol, children = self._terms.nodes[node]
            start = len(states) - len(children)
            states[start:] = [EMPTY if node == EMPTY else self._targets[symbol, tuple(states[start:])]]
        symbol, children = self._terms.nodes[nodes[at]]
        gap = len(states) - len(children)
        side, trees = (symbol, tuple(states[gap:])), [*(self._trees[state] for state in states[:gap]), EMPTY]
        context: _Context = []
        for node in nodes[at + 1 :]:
            symbol, children = self._terms.nodes[node]
            start = len(trees) - len(children)
            if start <= gap:
                context.append((symbol, tuple(trees[start:gap]), tuple(trees[gap + 1 :])))
                gap = start
            trees[start:] = [node]
        return side, context

    def _tree(self, side: _Side) -> int:
        return self._terms.add(side[0], tuple(self._trees[child] for child in side[1]))

    def _plugged(self, context: _Context, tree: int) -> int:
        for symbol, left, right in context:
            tree = self._terms.add(symbol, (*left, tree, *right))
        return tree

    def _close(self) -> None:
        while self._closed < len(self._trees):
            old, self._closed = self._closed, len(self._trees)
            self._sift(new_sides(self._shapes, old, self._closed, self._account), self._root)

    def _sift(self, sides: list[_Side], start: _Test) -> None:
        """Find the target of each side, a level of the decision tree at a time."""
        waiting = [(side, self._tree(side), start) for side in sides]
        waiting.sort(key=lambda entry: self._terms.sizes[entry[1]])
        while waiting:
            known = len(self._terms.nodes)
            answers = self._acceptor.judge([self._plugged(t.context or [], tree) for _, tree, t in waiting])
            self._account.take(400 * (len(self._terms.nodes) - known))
            moved = [(s, tree, t.branches[yes]) for (s, tree, t), yes in zip(waiting, answers, strict=True)]
            waiting = [entry for entry in moved if entry[2].branches]
            for side, tree, test in moved:
                if test.branches:
                    continue
                if test.state is None:
                    test.state = len(self._trees)
                    self._trees.append(tree)
                    self._leaves.append(test)
                self._targets[side] = test.state
