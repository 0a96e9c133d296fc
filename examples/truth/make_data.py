"""Writes Boolean formulas with their truth values: train.terms, dev.terms and test.terms.

Formulas come in twins, one true and one false, that have the same shape and the same symbols in other
places. So whatever only counts symbols is right on exactly half of each file. No formula occurs twice.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

SEED = 0
FORMULAS = {"train": 2000, "dev": 200, "test": 1000}
FEWEST_NODES, MOST_NODES = 4, 20
ARITY = {"T": 0, "F": 0, "not": 1, "and": 2, "or": 2}


def below(count: int, rng: Random) -> int:
    # Of Random's methods, only random() is promised to give the same numbers in every version of Python.
    return int(rng.random() * count)


def draw(nodes: int, rng: Random) -> list[str]:
    """A formula of so many nodes, with each operator after its operands."""
    if nodes == 1:
        return [("T", "F")[below(2, rng)]]
    if nodes == 2 or below(5, rng) == 0:
        return [*draw(nodes - 1, rng), "not"]
    left = 1 + below(nodes - 2, rng)
    return [*draw(left, rng), *draw(nodes - 1 - left, rng), ("and", "or")[below(2, rng)]]


def rearrange(formula: list[str], rng: Random) -> list[str]:
    """The formula with its symbols shuffled among the places of their arity."""
    pools = [[symbol for symbol in formula if ARITY[symbol] == arity] for arity in range(3)]
    places = [pools[ARITY[symbol]] for symbol in formula]
    return [pool.pop(below(len(pool), rng)) for pool in places]


def evaluate(formula: list[str]) -> tuple[bool, str]:
    """The formula's truth, and its text as a term."""
    stack: list[tuple[bool, str]] = []
    for symbol in formula:
        if symbol in ("T", "F"):
            stack.append((symbol == "T", symbol))
        elif symbol == "not":
            x, a = stack.pop()
            stack.append((not x, f"not({a})"))
        else:
            (y, b), (x, a) = stack.pop(), stack.pop()
            stack.append((x and y if symbol == "and" else x or y, f"{symbol}({a}, {b})"))
    return stack.pop()


def lines(rng: Random) -> Iterator[str]:
    """Labelled terms without end, twin after twin."""
    seen: set[str] = set()
    while True:
        formula = draw(FEWEST_NODES + below(MOST_NODES - FEWEST_NODES + 1, rng), rng)
        (x, a), (y, b) = evaluate(formula), evaluate(rearrange(formula, rng))
        if x != y and seen.isdisjoint((a, b)):
            seen.update((a, b))
            yield f"{str(x).lower()}\t{a}\n"
            yield f"{str(y).lower()}\t{b}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parent, help="by default, this script's"
    )
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    source = lines(Random(SEED))
    for name, count in FORMULAS.items():
        (folder / f"{name}.terms").write_text("".join(islice(source, count)), encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
