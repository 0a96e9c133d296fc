"""Random trees of a language."""

import random
from bisect import bisect_right
from itertools import pairwise

from recnet._support.arguments import ArgumentError
from recnet.automata.reach import smallest_sizes, trimmed
from recnet.automata.shared_trees import SharedTrees
from recnet.automata.table import EMPTY, Table
from recnet_dsl import limits

DEFAULT_SLACK = 40
_BYTES_PER_NODE = 400


def sampled(table: Table, terms: SharedTrees, count: int, seed: int, max_nodes: int | None) -> list[int]:
    """Draw accepted trees. Each draws a number of nodes, which its rules share out from the root down."""
    if not count:
        return []
    table = trimmed(table)
    sizes = smallest_sizes(table)
    roots = [state for state in sizes if table.final[state]]
    if not roots:
        raise ArgumentError("the automaton accepts no tree, so there is none to sample")
    least = sizes[roots[0]]
    most = least + DEFAULT_SLACK if max_nodes is None else max_nodes
    if most < least:
        raise ArgumentError(f"`max_nodes` is {most:,}, but the smallest accepted tree has {least:,} nodes")
    limits.check("memory", count * (least + most) // 2 * _BYTES_PER_NODE, f"a sample of {count:,} trees")
    sampler = _Sampler(table, sizes, terms, random.Random(seed))
    trees = []
    for _ in range(count):
        budget = sampler.random.randint(least, most)
        trees.append(sampler.tree(sampler.random.choice([s for s in roots if sizes[s] <= budget]), budget))
    return trees


class _Sampler:
    def __init__(
        self, table: Table, sizes: dict[int, int], terms: SharedTrees, source: random.Random
    ) -> None:
        self.sizes, self.terms, self.random = sizes, terms, source
        self.rules: list[list[tuple[int, str, list[int]]]] = [[] for _ in range(table.size)]
        for (symbol, _), children, target in table.listed():
            self.rules[target].append((1 + sum(sizes[child] for child in children), symbol, children))
        for rules in self.rules:
            rules.sort()
        self.costs = [[cost for cost, _, _ in rules] for rules in self.rules]

    def tree(self, state: int, budget: int) -> int:
        preorder: list[tuple[str, int] | None] = []
        stack, unspent = [(state, budget)], 0
        while stack:
            state, budget = stack.pop()
            if state == EMPTY:
                preorder.append(None)
                continue
            budget += unspent
            leaves, fitting = bisect_right(self.costs[state], 1), bisect_right(self.costs[state], budget)
            # A leaf is the last resort, or most trees would be tiny.
            choice = self.random.randrange(leaves if fitting > leaves else 0, fitting)
            cost, symbol, children = self.rules[state][choice]
            preorder.append((symbol, len(children)))
            shares = self._shares(children, budget - cost)
            unspent = budget - cost - sum(shares)
            stack += [(c, self.sizes[c] + share) for c, share in zip(children, shares, strict=True)][::-1]
        built: list[int] = []
        for node in reversed(preorder):
            built.append(
                self.terms.add(node[0], tuple(built.pop() for _ in range(node[1]))) if node else EMPTY
            )
        return built[0]

    def _shares(self, children: list[int], slack: int) -> list[int]:
        """Divide `slack` at random among the children that can be more than a leaf."""
        growing = [at for at, child in enumerate(children) if child != EMPTY and self.costs[child][-1] > 1]
        cuts = sorted(self.random.randint(0, slack) for _ in growing[1:])
        shares = [0] * len(children)
        for at, (start, end) in zip(growing, pairwise([0, *cuts, slack]), strict=False):
            shares[at] = end - start
        return shares
