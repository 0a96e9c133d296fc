"""Tree automata by their definition, on nested tuples: what the real ones are checked against."""

import random
from itertools import product

import recnet
from recnet.automata import Automaton

RANKS = (("a", 0), ("b", 0), ("g", 1), ("f", 2), ("f", 1))


def random_automaton(seed, *, states=3, labels=RANKS, density=0.25, gaps=False):
    rng, names = random.Random(seed), [f"s{i}" for i in range(states)]
    rules = [
        (symbol, below, target)
        for symbol, rank in labels
        for below in product(names + [None] * gaps, repeat=rank)
        for target in names
        if below[-1:] != (None,) and rng.random() < (density if rank else 0.5)
    ]
    final = [name for name in names if rng.random() < 0.4] or names[:1]
    return Automaton(rules, final, states=names, symbols=dict(sorted(labels)))


def step(rules, symbol, below):
    """`below` has a set of states for each position."""
    return frozenset(
        target
        for name, children, target in rules
        if name == symbol and len(children) == len(below)
        if all(child in states for child, states in zip(children, below, strict=True))
    )


def accepts(automaton, data):
    """For structures whose nodes come children first."""
    rules, verdicts = automaton.rules, []
    for record in data.to_records():
        reached = []
        for symbol, children in zip(record["nodes"]["symbol"], record["children"], strict=True):
            below = [{None} if child is None else reached[child] for child in children]
            while below and below[-1] == {None}:
                below.pop()
            reached.append(step(rules, symbol, below))
        verdicts.append(bool(reached[-1] & set(automaton.final)))
    return verdicts


def verdict_pairs(one, other, labels=RANKS):
    """All pairs of verdicts that the two give on any tree, by the product of their subset constructions."""
    rules, gap, found = (one.rules, other.rules), (frozenset([None]),) * 2, set()
    while True:
        new = {
            tuple(step(rules[i], symbol, [pair[i] for pair in below]) for i in (0, 1))
            for symbol, rank in labels
            for below in product([*found, gap], repeat=rank)
        }
        if new <= found:
            return {(bool(x & set(one.final)), bool(y & set(other.final))) for x, y in found}
        found |= new


def random_trees(count, seed, *, labels=RANKS, most=12, gaps=False):
    rng, records = random.Random(seed), []

    def grow(size):
        symbol, rank = rng.choice([(s, k) for s, k in labels if (k > 0) == (size > 1)])
        below = [
            None if gaps and rng.random() < 0.15 else grow(rng.randint(1, max(1, size - rank)))
            for _ in range(rank)
        ]
        symbols.append(symbol)
        children.append(below)
        return len(symbols) - 1

    for _ in range(count):
        symbols, children = [], []
        grow(rng.randint(1, most))
        records.append({"children": children, "nodes": {"symbol": symbols}})
    return recnet.Structures.from_records(records)


def deep_trees(count, seed, depth, *, labels=RANKS):
    """A spine of random symbols, with leaves beside it."""
    rng, records = random.Random(seed), []
    leaves, inner = [s for s, k in labels if not k], [(s, k) for s, k in labels if k]
    for _ in range(count):
        symbols, children = [rng.choice(leaves)], [[]]
        for symbol, rank in rng.choices(inner, k=depth):
            below = list(range(len(symbols) - 1, len(symbols) + rank - 1))
            rng.shuffle(below)
            symbols += [*rng.choices(leaves, k=rank - 1), symbol]
            children += [[]] * (rank - 1) + [below]
        records.append({"children": children, "nodes": {"symbol": symbols}})
    return recnet.Structures.from_records(records)
