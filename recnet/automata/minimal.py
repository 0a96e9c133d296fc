"""The smallest deterministic automaton of a language."""

import numpy as np

from recnet.automata.reach import trimmed
from recnet.automata.subsets import ENTRY_BYTES, determinized
from recnet.automata.table import EMPTY, Table
from recnet_dsl import limits


def minimized(table: Table) -> Table:
    """The minimal automaton, by Hopcroft's refinement. A letter is a rule's left side with one child open."""
    table = determinized(trimmed(table))
    entries = sum(rows.size for rows in table.rules.values())
    limits.check("memory", entries * ENTRY_BYTES, f"minimising an automaton of {table.rule_count:,} rules")
    incoming = _incoming(table)
    blocks = [{state for state in range(1, table.size) if table.final[state] == kind} for kind in (0, 1)]
    block_of = table.final.astype(int).tolist()
    # Both blocks are splitters, since a letter need not lead anywhere.
    splitters = [0, 1]
    while splitters:
        sources: dict[int, list[int]] = {}
        for target in sorted(blocks[splitters.pop()]):
            for letter, source in incoming[target]:
                sources.setdefault(letter, []).append(source)
        for states in sources.values():
            touched: dict[int, list[int]] = {}
            for state in states:
                touched.setdefault(block_of[state], []).append(state)
            for block, inside in touched.items():
                if len(inside) == len(blocks[block]):
                    continue
                smaller = set(inside)
                if 2 * len(inside) > len(blocks[block]):
                    smaller = blocks[block] - smaller
                blocks[block] -= smaller
                for state in smaller:
                    block_of[state] = len(blocks)
                splitters.append(len(blocks))
                blocks.append(smaller)
    leaders = [min(block, default=EMPTY) for block in blocks]
    return table.merged(np.array([EMPTY, *(leaders[block] for block in block_of[1:])]))


def _incoming(table: Table) -> list[list[tuple[int, int]]]:
    """For each state, the letters and the states that lead to it."""
    letters: dict[tuple[object, ...], int] = {}
    incoming: list[list[tuple[int, int]]] = [[] for _ in range(table.size)]
    for (symbol, _), children, target in table.listed():
        for position, child in enumerate(children):
            if child != EMPTY:
                letter = (symbol, *children[:position], None, *children[position + 1 :])
                incoming[target].append((letters.setdefault(letter, len(letters)), child))
    return incoming
