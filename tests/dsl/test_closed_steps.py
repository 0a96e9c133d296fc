"""Which parameters have closed steps, and which the data bounds or sets."""

import json

import pytest

from recnet_dsl import parse
from recnet_dsl.declarations import Anchor, ClosedStep
from recnet_dsl.network.serial import signature_from_json, signature_to_json

HEAD = """\
model M over trees(outdegree = 2)
input  g : categorical(2)
input  u : real
state  X : categorical(2)
param  A, B : simplex[X?, X]
param  m : real[g, X]
param  s : positive[X]
X ~ Categorical(B[q1^-1 X])
"""
C, Y = "output c : categorical(2)\n", "output y : real\n"


def parameters(text):
    return parse(HEAD + text).parameters


@pytest.mark.parametrize(
    ("text", "name", "step"),
    [
        (C + "c ~ Categorical(A[X])", "A", ClosedStep("table")),
        (C + "let row = A[X]\nc ~ Categorical(if leaf then row else B[g])", "A", ClosedStep("table")),
        (C + "c ~ Categorical(A[X])\nA ~ Dirichlet([2, 1])", "A", ClosedStep("table", prior=(1, 0))),
        (C + "c ~ Categorical(A[X])\nA ~ Normal(0, 1)", "A", None),
        (C + "c ~ Categorical(logits = A[X])", "A", None),
        (C + "c ~ Categorical(A[X] / 2 + 0.25)", "A", None),
        (C + "c ~ Categorical(A[X])\npenalty A[0, 0]", "A", None),
        (C + "c ~ if A[0, 0] > u then Categorical(A[X]) else Categorical(B[X])", "A", None),
        (C + "c ~ Bernoulli(A[X, 0])", "A", None),
        (C + "c ~ Categorical(A[X])\n" + Y + "y ~ Normal(A[X, 0], 1)", "A", None),
        ("frontier X = learned", "X.frontier", ClosedStep("table")),
        (Y + "y ~ Normal(m[g, X], s[X])", "m", ClosedStep("mean", spread="s", axes=(1,))),
        (Y + "y ~ Normal(m[g, X], s[g])", "m", ClosedStep("mean", spread="s", axes=(0,))),
        (Y + "y ~ Normal(m[g, X], s[X])", "s", ClosedStep("deviation")),
        (Y + "y ~ Normal(m[g, 0], s[X])", "s", ClosedStep("deviation", late=True)),
        (Y + "y ~ Normal(m[g, X] * u, s[X])", "s", ClosedStep("deviation")),
        (Y + "y ~ Normal(m[g, X] * u, s[X])", "m", None),
        (Y + "y ~ Normal(if leaf then m[g, X] else 0, 1)", "m", None),
        (Y + "y ~ Normal(s[X], s[X])", "s", None),
        (Y + "y ~ Normal(m[g, X], 1)\nm ~ Normal(0, 0.5)", "m", ClosedStep("mean", prior=(4,))),
        (Y + "y ~ Normal(m[g, X], s[X])\nm ~ Normal(0, s[0])", "s", None),
        (Y + "y ~ if leaf then Normal(m[g, X], s[X]) else Normal(m[g, X], s[g])", "m", ClosedStep("mean")),
    ],
)
def test_steps(text, name, step):
    assert parameters(text)[name].step == step


@pytest.mark.parametrize(
    ("text", "name", "anchor"),
    [
        (Y + "y ~ Normal(m[g, X], s[X])", "s", Anchor("deviation", ("y",), indexed=1)),
        (Y + "y ~ Normal(m[g, X], s[X])", "m", None),
        (Y + "y ~ Normal(m[g, X], 2 * s[X])", "s", None),
        (Y + "let r = s[X]\ny ~ Exponential(r)", "s", Anchor("inverse location", ("y",), indexed=1)),
        (
            "output y, z : real[2]\nparam t : positive\ny ~ Normal(m[g], t)\nz ~ Normal(m[X], t)",
            "t",
            Anchor("deviation", ("y", "z")),
        ),
        ("param p : simplex[g]\ng ~ Categorical(p)", "p", Anchor("frequency", ("g",))),
        ("param p : simplex[g]\ng ~ Categorical(p)\n" + C + "c ~ Categorical(p)", "p", None),
    ],
)
def test_anchors(text, name, anchor):
    assert parameters(text)[name].anchor == anchor


def test_the_signature_carries_them():
    signature = parse(HEAD + Y + "y ~ Normal(m[g, X], s[X])").signature
    assert any(parameter.step and parameter.anchor for parameter in signature.parameters)
    assert signature_from_json(json.loads(json.dumps(signature_to_json(signature)))) == signature


def test_the_anchors_in_a_package_of_recnet_0_2_decode():
    signature = parse(HEAD + Y + "y ~ Normal(m[g, X], s[X])").signature
    stored = signature_to_json(signature)
    older = {"m": ("location", [None, "X"]), "s": ("deviation", ["X"])}
    for parameter in (p for p in stored["parameters"] if p["name"] in older):
        kind, indices = older[parameter["name"]]
        parameter["anchor"] = {"class": "Anchor", "kind": kind, "variables": ["y"], "indices": indices}
        parameter["anchor"] |= {"terms": 1, "beside_data": False}
    assert signature_from_json(stored) == signature
