"""Which terms have a subterm f(g(X), a)? Prints the held-out accuracy of three learners."""

import argparse
from pathlib import Path
from random import Random

import recnet

SYMBOLS = {0: "abc", 1: "g", 2: "fh"}
"""By arity."""
ARITY = {symbol: arity for arity, symbols in SYMBOLS.items() for symbol in symbols}
TERMS = {"train": 2000, "validation": 400, "test": 1000}


def draw(nodes, rng):
    """A term of so many nodes, with each symbol after its arguments."""
    if nodes == 1:
        return [rng.choice(SYMBOLS[0])]
    if nodes == 2 or rng.random() < 0.3:
        return [*draw(nodes - 1, rng), "g"]
    left = rng.randint(1, nodes - 2)
    return [*draw(left, rng), *draw(nodes - 1 - left, rng), rng.choice(SYMBOLS[2])]


def shuffled(term, rng):
    """The same shape and the same symbols, in other places."""
    pools = {arity: [symbol for symbol in term if ARITY[symbol] == arity] for arity in SYMBOLS}
    return [pools[ARITY[symbol]].pop(rng.randrange(len(pools[ARITY[symbol]]))) for symbol in term]


def labelled(term):
    """The term's class, and its text."""
    stack, found = [], False
    for symbol in term:
        arguments = [stack.pop() for _ in range(ARITY[symbol])][::-1]
        found |= symbol == "f" and arguments[0].startswith("g") and arguments[1] == "a"
        stack.append(f"{symbol}({', '.join(arguments)})" if arguments else symbol)
    return "yes" if found else "no", stack.pop()


def splits(seed):
    """Lines for each part. They come in twins of opposite class, and no term occurs twice."""
    rng, seen, parts = Random(seed), set(), []
    for count in TERMS.values():
        lines = []
        while len(lines) < count:
            term = draw(rng.randint(6, 24), rng)
            (x, one), (y, other) = labelled(term), labelled(shuffled(term, rng))
            if x != y and seen.isdisjoint((one, other)):
                seen.update((one, other))
                lines += [f"{x}\t{one}", f"{y}\t{other}"]
        parts.append(lines)
    return parts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="for the terms and for the learners")
    seed = parser.parse_args().seed
    train, validation, test = map(recnet.Structures.from_terms, splits(seed))
    task = {"inputs": ["symbol"], "output": "label", "validation": validation, "seed": seed, "threads": 1}

    bag = recnet.compile(Path(__file__).with_name("bag.rn"), seed=seed, threads=1)
    bag.fit(train, validation=validation, progress=False)
    cascade = recnet.cascade(train, max_units=8, **task)
    # Tests this small do not always solve it alone, so the tree may have to grow.
    tree = recnet.neural_tree(train, max_depth=4, units=2, **task)

    for name, learner, size in [
        ("bag of symbols", bag, ""),
        ("cascade correlation", cascade, f"{len(cascade.params['bias'])} units"),
        ("neural tree", tree, f"depth {tree.depth}"),
    ]:
        print(f"{name:<20} {100 * learner.score(test)['label.accuracy']:5.1f} %  {size}".rstrip())


if __name__ == "__main__":
    main()
