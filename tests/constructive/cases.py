"""Data small enough for the interpreter."""

import random

import recnet

QUICK = {"backend": "reference", "epochs": 2}

TERMS = ["yes\tf(a, b)", "no\tf(b, a)", "yes\tg(f(a, b))", "no\tg(f(b, b))", "no\ta", "yes\tf(f(a, b), a)"]


def terms():
    return recnet.Structures.from_terms(TERMS)


def mixed(count=6, seed=0):
    """DAGs with every kind of input, under awkward names, and with outputs of every kind."""
    rng, records = random.Random(seed), []
    for at in range(count):
        children = [[], [0], [0, None, 1]] if at else [[], [0] * 10, [1]]
        records.append(
            {
                "children": children,
                "nodes": {
                    'the "kind"': [rng.choice("ab"), None, rng.choice("ab")],
                    "h": [rng.gauss(500, 100), None, rng.gauss(500, 100)],
                    "q1": [[rng.random(), 7.0] for _ in children],
                    "tag": [rng.choice("xyz"), None, ["x", "y"] if at == 1 else rng.choice("xyz")],
                    "pair": [[rng.random(), rng.gauss(9, 3)] for _ in children],
                },
                "links": {
                    "bond": [
                        [None if child is None else rng.choice("-=") for child in row] for row in children
                    ],
                    "length": [
                        [None if child is None else rng.random() for child in row] for row in children
                    ],
                },
                "graph": {"site": at % 2, "sum": rng.gauss(-300, 50), "my class": at % 3},
            }
        )
    return recnet.Structures.from_records(records)


INPUTS = ['the "kind"', "h", "q1", "bond", "length", "site"]
