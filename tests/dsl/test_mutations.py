"""Damaged models give a `RecnetError`, or a `Network` whose tree keeps the promises of its docstrings."""

import random
import re

import pytest

from recnet_dsl import RecnetError, expand, parse, read_model
from recnet_dsl import expressions as e
from recnet_dsl.types import Boolean, Categorical, Integer, Random, Real
from tests.dsl.helpers import MODELS

GOLDEN = MODELS[0].parents[2] / "tests" / "golden"
TOKEN = re.compile(r'#[^\n]*|"[^"\n]*"|\w+|->|[<>=!]=|\*\*|\s+|.')
EXTRA = [
    "nil",
    "_",
    "0",
    "-1",
    "1e9",
    "q",
    "q[k]",
    "k",
    "*",
    "?",
    "\n",
    "\n ",
    "'",
    "\\",
    "\0",
    "\ud800",
    "per link",
    "optional",
]
CONVERSIONS = {
    (Boolean, Integer),
    (Categorical, Integer),
    (Integer, Real),
    (Integer, Boolean),
    (Integer, Categorical),
    (Real, Real),
}


def mutated(draw, texts):
    tokens, others = (TOKEN.findall(draw.choice(texts)) for _ in range(2))
    for _ in range(draw.choice([1, 1, 2, 4])):
        at = draw.choice([i for i, token in enumerate(tokens) if not token.startswith((" ", "#"))] or [0])
        words = [token for token in tokens + others if token.isalnum()]
        line = "\n" + draw.choice("".join(others).split("\n")) + "\n"
        choices = [[], [draw.choice(others)], [draw.choice(EXTRA), " ", *tokens[at : at + 1]]]
        if tokens[at : at + 1] == ["\n"]:
            choices = [[line]]
        elif words and "".join(tokens[at : at + 1]).isalnum():
            choices += [[draw.choice(words)]] * 5
        tokens[at : at + 1] = draw.choice(choices)
    return "".join(tokens)


def check_tree(network):
    for name, equation in network.equations.items():
        variable = network.variables[name]
        assert equation.value.type == (Random(variable.type) if variable.random else variable.type)
    roots = [
        equation.value
        for equation in (*network.equations.values(), *network.priors.values(), *network.penalties)
    ]
    for expr in e.walk(*roots):
        assert type(expr).__module__ == e.__name__
        kinds = {type(part.type) for part in expr.operands()}
        if isinstance(expr, e.Apply):
            assert len(kinds) == 1
        elif isinstance(expr, e.Convert):
            assert (type(expr.value.type), type(expr.type)) in CONVERSIONS
        elif isinstance(expr, e.If):
            assert (expr.condition.type, expr.then.type, expr.otherwise.type) == (
                Boolean(),
                expr.type,
                expr.type,
            )
        elif isinstance(expr, e.Match):
            assert kinds == {Categorical}
            assert {result.type for result in expr.results} == {expr.type}
        elif isinstance(expr, e.Contract | e.Concat | e.Distribution | e.Switch | e.Fold | e.Dropout):
            assert kinds == {Real}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 40))]
)
def test_mutations(seed):
    draw = random.Random(seed)
    texts = [read_model(path) for path in MODELS * 7 + sorted(GOLDEN.glob("[bw]*/*.rn"))]
    outcomes = set()
    for _ in range(200):
        text = mutated(draw, texts)
        try:
            network = parse(text)
        except RecnetError as error:
            outcomes.add("refused")
            assert str(error).encode()
            assert all(1 <= found.line <= text.count("\n") + 1 for found in getattr(error, "diagnostics", ()))
        else:
            outcomes.add("accepted")
            check_tree(network)
            assert parse(expand(network)).signature == network.signature
            assert network.classification.family
    assert outcomes == {"accepted", "refused"}
