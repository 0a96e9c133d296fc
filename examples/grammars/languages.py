"""Five tree languages as automata, and random trees labelled by them."""

import random
from itertools import product

import recnet
from recnet.automata import Automaton

LOGIC = {"T": 0, "F": 0, "not": 1, "and": 2, "or": 2}
TERMS = {"a": 0, "b": 0, "g": 1, "f": 2}


def truth(symbol, *below):
    return int({"T": True, "F": False, "not": not any(below), "and": all(below), "or": any(below)}[symbol])


def leaves_a(symbol, *below):
    return ((symbol == "a") + sum(below)) % 2


def leaves(symbol, *below):
    return sum(below) % 3 if below else 1


def pattern(symbol, *below):
    return "found" if "found" in below or below == ("a", "b") else "other" if below else symbol


def ends(symbol, *below):
    return below[0][0] + below[-1][1] if below else 2 * symbol


def automaton(ranks, states, step, final):
    sides = [(symbol, below) for symbol, rank in ranks.items() for below in product(states, repeat=rank)]
    return Automaton([(symbol, below, step(symbol, *below)) for symbol, below in sides], final, states=states)


LANGUAGES = {
    "true formulas": (LOGIC, automaton(LOGIC, [0, 1], truth, [1])),
    "even leaves a": (TERMS, automaton(TERMS, [0, 1], leaves_a, [0])),
    "leaves by three": (TERMS, automaton(TERMS, [0, 1, 2], leaves, [0])),
    "contains f(a, b)": (TERMS, automaton(TERMS, ["a", "b", "other", "found"], pattern, ["found"])),
    "equal ends": (TERMS, automaton(TERMS, ["aa", "ab", "ba", "bb"], ends, ["aa", "bb"])),
}


def term(ranks, size, rng):
    """A random term of so many nodes."""
    fitting = [s for s, rank in ranks.items() if (0 < rank < size if size > 1 else rank == 0)]
    # Binary symbols are favoured, or small trees would seldom show some of their rules.
    (symbol,) = rng.choices(fitting, [4 ** ranks[s] for s in fitting])
    if not ranks[symbol]:
        return symbol
    left = size - 1 if ranks[symbol] == 1 else rng.randint(1, size - 2)
    return f"{symbol}({', '.join(term(ranks, part, rng) for part in (left, size - 1 - left) if part)})"


def examples(language, count, seed, sizes=(1, 15)):
    """Trees of evenly drawn sizes, with a `label` for the whole tree and nothing for its parts."""
    (ranks, target), rng = LANGUAGES[language], random.Random(seed)
    data = recnet.Structures.from_terms([term(ranks, rng.randint(*sizes), rng) for _ in range(count)])
    return data.with_attributes(graph={"label": target.accepts(data).astype(int)})
