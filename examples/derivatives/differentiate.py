"""Learns to differentiate from pairs that sympy makes, and tries expressions that it has not seen."""

import argparse
import random

import sympy

import recnet
from recnet import Structures, library

X, A, B = sympy.symbols("x a b")
FUNCTIONS = (sympy.sin, sympy.cos, sympy.exp, sympy.log, sympy.sinh, sympy.cosh, lambda u: u**2)


def expression(operations: int, rng: random.Random) -> sympy.Expr:
    """A random expression in x and the constants a and b, with so many functions, sums and products."""
    if not operations:
        return X
    if rng.random() < 0.55:
        return rng.choice(FUNCTIONS)(expression(operations - 1, rng))
    left = rng.randrange(operations)
    first = rng.choice((A, B)) if not left and rng.random() < 0.5 else expression(left, rng)
    return rng.choice((sympy.Add, sympy.Mul))(first, expression(operations - 1 - left, rng))


def term(expr: sympy.Expr) -> str:
    """The tree in which sympy holds an expression."""
    return f"{type(expr).__name__}({', '.join(map(term, expr.args))})" if expr.args else str(expr)


def formula(record: dict, node: int = -1) -> sympy.Expr:
    """The expression of a generated tree, whose root is its last node."""
    symbol, below = record["nodes"]["symbol"][node], record["children"][node]
    return getattr(sympy, symbol)(*(formula(record, child) for child in below)) if below else sympy.S(symbol)


def make_pairs(count: int, operations: int) -> Structures:
    """Different expressions, each with its derivative as sympy simplifies it."""
    rng, found = random.Random(0), {}
    while len(found) < count:
        if (expr := expression(rng.randint(1, operations), rng)).has(X) and expr not in found:
            found[expr] = expr.diff(X)
    sources, targets = (Structures.from_terms(map(term, side)) for side in (found, found.values()))
    return Structures.pairs(sources, targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--operations", type=int, default=4, help="the most in one expression")
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args()

    train, test = make_pairs(options.pairs, options.operations).split(0.95, seed=0)
    # The pairs are many and have no noise, so the model needs no dropout and no smoothing.
    model = recnet.compile_source(library.text("tree_to_tree"), constants={"p": 0, "smoothing": 0})
    model.fit(train, epochs=options.epochs, batch_size=32, schedule="cosine", exact_objective=False)
    shown = test[-3:].sources
    for source, made in zip(shown.to_records(), model.generate(shown).to_records(), strict=True):
        print(f"{formula(source)}  ->  {formula(made)}")
    print(f"{model.score(test)['exact_match']:.1%} of {len(test):,} new expressions are exactly right")


if __name__ == "__main__":
    main()
