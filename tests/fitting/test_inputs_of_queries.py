"""A query needs only the inputs that it reads, and gives what it would give with them all."""

import warnings

import numpy as np
import pytest

import recnet
from recnet import DataError, Structures

NETWORK = """\
model Network over sequences
input  u, exposure, cost : real
input  site  : categorical(*)
input  shade : real optional
state  h     : real[2]
output kind  : categorical(2)
output n     : count
param  w, v  : real[2]
param  s     : real[site]
param  C     : real[2, 2]
h = tanh(w * u + q^-1 h)
kind ~ Categorical(logits = C @ h)
n ~ Poisson(exposure * exp(v @ h + s[site] + shade))
penalty cost * sum(h * h)
"""
HIDDEN = """\
model Hidden over sequences
input  u, exposure, cost : real
state  X    : categorical(2)
output y, z : real
output n    : count
param  move : simplex[X?, X]
param  mean : real[X] = [-1, 1]
param  rate : positive[X] = [1, 4]
param  b    : real = 0.5
X ~ Categorical(move[q^-1 X])
y ~ Normal(mean[X] + u, 1)
n ~ Poisson(rate[X] * exposure)
z ~ Normal(b * cost, 1)
"""
COLUMNS = {
    "u": [0.5, -1.0, 2.0],
    "exposure": [2.0, 0.5, 3.0],
    "cost": [0.3, 0.1, 0.2],
    "site": ["a", "b", "a"],
    "shade": [0.1, None, 0.2],
    "kind": [0, 1, 1],
    "n": [1, 0, 7],
    "y": [0.2, -1.5, 2.5],
    "z": [0.1, 0.4, -0.3],
}


def without(names="", **changed):
    columns = {name: values for name, values in (COLUMNS | changed).items() if name not in names.split()}
    return Structures.from_sequences([columns] * 2)


@pytest.fixture(scope="module", params=["reference", "compiled"])
def models(request):
    found = {
        text: recnet.compile_source(text, backend=request.param, dtype="float64")
        for text in (NETWORK, HIDDEN)
    }
    for model in found.values():
        model.prepare(without())
    return found


def same(a, b):
    if isinstance(a, Structures):
        a, b = ({name: each.nodes[name] for name in ("kind", "n")} for each in (a, b))
    if not isinstance(a, dict):
        a, b = {"": a}, {"": b}
    assert a.keys() == b.keys()
    for name in a:
        np.testing.assert_allclose(a[name], b[name], rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "query", "options", "unobserved", "unread"),
    [
        (NETWORK, "states", {}, "", "exposure cost site shade"),
        (NETWORK, "predict", {}, "", "cost"),
        (NETWORK, "predict_proba", {}, "", "exposure cost site shade"),
        (NETWORK, "sample", {"seed": 0}, "", "cost"),
        (NETWORK, "log_likelihood", {}, "", "cost"),
        (NETWORK, "log_likelihood", {}, "n", "exposure cost site shade"),
        (NETWORK, "gradient", {}, "n", "exposure cost site shade"),
        (NETWORK, "objective", {}, "n", "exposure site shade"),
        (NETWORK, "score", {}, "n", "exposure cost site shade"),
        (HIDDEN, "posteriors", {}, "", "cost"),
        (HIDDEN, "posteriors", {}, "n", "exposure cost"),
        (HIDDEN, "decode", {"given": ["n"]}, "", "u cost"),
        (HIDDEN, "filter", {"given": []}, "", "u exposure cost"),
        (HIDDEN, "score", {"given": ["y"]}, "n", "exposure"),
    ],
    ids=lambda value: value.split()[1] if isinstance(value, str) and "\n" in value else None,
)
def test_a_query_needs_only_what_it_reads(models, text, query, options, unobserved, unread):
    ask = getattr(models[text], query)
    with warnings.catch_warnings(action="error"):
        same(ask(without(f"{unobserved} {unread}"), **options), ask(without(unobserved), **options))
    for name in {"u", "exposure", "cost"} - set(unread.split()):
        with pytest.raises(DataError, match=f"no attribute `{name}`"):
            ask(without(f"{unobserved} {name}"), **options)


def test_what_is_not_read_may_hold_anything(models):
    model, data = (
        models[NETWORK],
        without(exposure=[1, None, 2], cost=["high", "low", "low"], site=list("XYZ")),
    )
    with warnings.catch_warnings(action="error"):
        same(model.states(Structures.concat([data] * 2)), model.states(Structures.concat([without()] * 2)))
    with pytest.raises(DataError, match="`exposure` has no value here"):
        model.predict(data)


def test_parts_need_no_more(models):
    model, data = models[NETWORK], without("n exposure cost site shade")
    assert model.score([data[:1], data[1:]]) == pytest.approx(model.score(without("n")))
    same(model.predict_proba([data[:1], data[1:]]), model.predict_proba(without()))


def test_a_fit_still_needs_them_all(models):
    data = without("cost")
    models[NETWORK].predict(data)
    with pytest.raises(DataError, match="no attribute `cost`"):
        models[NETWORK].fit(data, epochs=1)
