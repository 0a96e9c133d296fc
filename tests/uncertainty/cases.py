"""One model with every kind of parameter, whose outputs are independent and have textbook estimates."""

import numpy as np

import recnet

KINDS = """\
model Kinds over nodes
input  x, u : real
input  g    : categorical(*)
output y    : real
output n    : count
output hit  : categorical(2)
output k    : categorical{red, green, blue}
output v    : real[2]
output o    : real[3]
output wait : real
output to   : categorical(2)
output l    : categorical(3)
output s, e : real

param a, b, c : real
param E       : real[g]
param sd      : positive
param rate    : positive
param p       : probability
param share   : simplex[k]
param m       : real[2]
param C       : covariance[2, 2]
param cut     : ordered[3]
param Q       : generator[3, 3] = [[0, 1, 1], [0, 0, 0], [0, 0, 0]]
param L       : real[3]
param slope   : real
param t       : positive[2]
param one     : positive = 1 fixed

y    ~ Normal(a + b * x + c * u, sd)
n    ~ Poisson(rate)
hit  ~ Bernoulli(p)
k    ~ Categorical(share)
v    ~ MultivariateNormal(m, C)
o    ~ Normal(cut, one)
wait ~ Exponential(-Q[0, 0])
to   ~ Categorical(Q[0][1:] / -Q[0, 0])
l    ~ Categorical(logits = L + [0, 0, slope * x])
s    ~ Normal(t[0] + t[1], one)
e    ~ Normal(E[g], one)
"""
ROWS = 60


def columns(seed=0, rows=ROWS):
    random = np.random.default_rng(seed)
    x, u = random.normal(size=(2, rows))
    return {
        "x": x,
        "u": u,
        "y": 1 + 2 * x - u + random.normal(size=rows),
        "n": random.poisson(3, rows),
        "hit": random.binomial(1, 0.3, rows),
        "k": random.choice(["red", "green", "blue"], rows),
        "v": random.multivariate_normal([1, -1], [[2, 0.8], [0.8, 1]], rows),
        "o": random.normal([0, 1, 3], 1, (rows, 3)),
        "wait": random.exponential(2, rows),
        "to": random.binomial(1, 0.4, rows),
        "l": random.integers(3, size=rows),
        "s": random.normal(2, 1, rows),
        "e": random.normal(size=rows),
        "g": ["a"] * rows,
    }


def table(**arrays):
    """A structure of one node for each row."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    return recnet.Structures.from_arrays(np.arange(len(next(iter(arrays.values()))) + 1), nodes=arrays)


def kinds(data, **options):
    """The model of all kinds, fitted to `data`."""
    model = recnet.compile_source(KINDS, threads=1)
    model.prepare(data, alphabets={"g": ["a", "b"]})
    model.fit(data, **{"restarts": 1} | options)
    return model


def fitted(lines, data, over="nodes", fit=None, **options):
    """A small model, whose statements `lines` has between semicolons, fitted to `data`."""
    text = f"model M over {over}\n" + lines.replace("; ", "\n")
    model = recnet.compile_source(text, threads=1, **options)
    model.fit(data, **fit or {})
    return model


def notes(summary):
    return summary.to_pandas()["note"].to_dict()


def regression_errors(y, *regressors):
    """The standard errors of least squares with an intercept, under the maximum-likelihood deviation."""
    design = np.column_stack([np.ones(len(y)), *regressors])
    sizes = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / sizes)
    deviation = np.sqrt(np.mean(np.square(y - design / sizes @ (inverse @ y))))
    return deviation * np.linalg.norm(inverse, axis=1) / sizes, deviation
