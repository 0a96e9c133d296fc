"""Small hidden models, and data for them, that the tests of EM share."""

import numpy as np

import recnet

CHAIN = """\
model Chain over sequences
const K = 2
state X : categorical(K)
param move : simplex[X?, X]
X ~ Categorical(move[q^-1 X])
"""
GAUSSIAN = CHAIN + "output y : real\nparam mu : real[X]\nparam sd : positive[X]\ny ~ Normal(mu[X], sd[X])\n"
SYMBOLS = CHAIN + "output c : categorical(3)\nparam emit : simplex[X, c]\nc ~ Categorical(emit[X])\n"


def chain(*lines, backend="reference", **options):
    """A hidden chain with these further statements."""
    return recnet.compile_source(CHAIN + "\n".join(lines), backend=backend, **options)


def sequences(**columns):
    """One sequence."""
    return recnet.Structures.from_sequences({name: [values] for name, values in columns.items()})


def regimes(lengths=(9, 7), seed=0):
    """Sequences that switch between two regimes, with an attribute of every type and a few gaps."""
    random, records = np.random.default_rng(seed), []
    for length in lengths:
        x = np.cumsum(random.random(length) < 0.3) % 2
        u = random.normal(size=length)
        columns = {
            "x": x,
            "u": u,
            "g": random.integers(2, size=length),
            "y": 3 * x + 0.5 * u + random.normal(0, 1 - 0.5 * x),
            "v": x[:, None] * [2, -2] + random.normal(size=(length, 2)) @ [[1, 0.5], [0, 1]],
            "n": random.poisson(2 + 6 * x),
            "t": random.exponential(1 + 4 * x),
            "b": (random.random(length) < 0.2 + 0.6 * x).astype(int),
            "bits": (random.random((length, 2)) < 0.2 + 0.6 * x[:, None]).astype(int),
            "c": random.binomial(2, 0.2 + 0.6 * x),
        }
        nodes = {name: values.tolist() for name, values in columns.items()}
        for name in ("y", "v", "n", "c"):
            nodes[name][random.integers(length)] = None
        records.append({"nodes": nodes})
    return recnet.Structures.from_records(records)


def assert_rises(start, history):
    assert history.stop_reason in ("epochs", "converged")
    assert (np.diff([start, *history.objective]) >= -1e-9).all()
    assert history.objective[-1] > start
