"""This module finds the states that some tree reaches, and those of them that can lead to acceptance."""

import heapq

import numpy as np

from recnet.automata.table import EMPTY, Table


def smallest_sizes(table: Table) -> dict[int, int]:
    """The size of the smallest tree of each reachable state, by Knuth's form of Dijkstra's algorithm."""
    rules = [(children, target) for _, children, target in table.listed()]
    readers: list[list[int]] = [[] for _ in range(table.size)]
    for number, (children, _) in enumerate(rules):
        for child in children:
            readers[child].append(number)
    waiting = [len(children) for children, _ in rules]
    queue = sorted([(0, EMPTY), *((1, target) for children, target in rules if not children)])
    sizes: dict[int, int] = {}
    while queue:
        size, state = heapq.heappop(queue)
        if state in sizes:
            continue
        sizes[state] = size
        for number in readers[state]:
            waiting[number] -= 1
            children, target = rules[number]
            if not waiting[number] and target not in sizes:
                heapq.heappush(queue, (1 + sum(sizes[child] for child in children), target))
    return sizes


def trimmed(table: Table) -> Table:
    """The automaton with only the states and rules that some accepted tree uses."""
    reached = smallest_sizes(table)
    below: dict[int, list[int]] = {state: [] for state in reached}
    for _, children, target in table.listed():
        if all(child in reached for child in children):
            below[target] += children
    leader = np.full(table.size, -1)
    stack = [EMPTY, *(state for state in reached if table.final[state])]
    while stack:
        stack += below.pop(state := stack.pop(), ())
        leader[state] = state
    return table if (leader >= 0).all() else table.merged(leader)
