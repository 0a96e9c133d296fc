"""Small models and data that the tests of the model, of training and of the command share."""

from pathlib import Path

import numpy as np

import recnet

MODELS = Path(__file__).resolve().parents[2] / "examples" / "models"

TAGGER = """\
model Tagger over trees(outdegree = 2)
const n = 3
input  word  : categorical(*) optional
state  h     : real[n]
output label : categorical(3)
param A1, A2 : real[n, n]
param E      : real[word, n]
param C      : real[label, n]
h = tanh(A1 @ q1^-1 h + A2 @ q2^-1 h + E[word])
label ~ Categorical(logits = C @ h)
"""

LINE = """\
model Line over nodes
input  x : real
output y : real
param w, b : real
y ~ Normal(w * x + b, 1)
"""

TREES = [
    {"children": [[], [], [0, 1]], "nodes": {"word": ["good", "film", None], "label": [2, 1, 2]}},
    {"children": [[1, 2], [], []], "nodes": {"word": [None, "bad", "film"], "label": [0, 0, 1]}},
    {"children": [[]], "nodes": {"word": ["bad"], "label": [0]}},
]


def interpreted(text, **options):
    return recnet.compile_source(text, **{"backend": "reference", "dtype": "float64"} | options)


def records(*dicts):
    return recnet.Structures.from_records(dicts)


def trees():
    return records(*TREES)


def points(**columns):
    """A structure of one node for each row of the columns."""
    rows = zip(*columns.values(), strict=True)
    return records(*({"nodes": {k: [v] for k, v in zip(columns, row, strict=True)}} for row in rows))


def line_data(count=8, slope=2.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=count)
    return points(x=x.tolist(), y=(slope * x + 1 + random.normal(0, 0.3, count)).tolist())


def tagger(**options):
    model = interpreted(TAGGER, **options)
    model.prepare(trees())
    return model


def snapshot(model):
    return {name: array.copy() for name, array in model.params.items()}


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
