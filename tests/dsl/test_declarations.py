"""Constants, variables, parameters and frontiers, as the signature gives them."""

import json
from fractions import Fraction

import numpy as np
import pytest

from recnet_dsl import parse, read_model
from recnet_dsl.declarations import Frontier, Initial, StructureClass
from recnet_dsl.network.serial import signature_from_json, signature_to_json
from recnet_dsl.types import Categorical, Open, Real
from tests.dsl.helpers import MODELS, codes, model, refusal, size


@pytest.mark.parametrize(
    ("over", "expected"),
    [
        ("nodes", ("nodes", 0, 0)),
        ("sequences", ("sequences", 1, 1)),
        ("trees", ("trees", None, 1)),
        ("trees(outdegree = 2 * n)", ("trees", 6, 1)),
        ("dags", ("dags", None, None)),
        ("dags (indegree = 2, outdegree = n)", ("dags", 3, 2)),
    ],
)
def test_classes(over, expected):
    assert model("const n = 3", over).signature.structures == StructureClass(*expected)


@pytest.mark.parametrize(
    ("over", "code"),
    [
        ("sequences(outdegree = 2)", "RN004"),
        ("trees(indegree = 2)", "RN004"),
        ("trees(outdegree = 1.5)", "RN004"),
        ("trees(outdegree = n)", "RN002"),
        ("trees(degree = 2)", "RN002"),
        ("dags(outdegree = 2, outdegree = 2)", "RN003"),
    ],
)
def test_bad_classes(over, code):
    assert codes("", over) == [code]


CONSTANTS = "const m = 2 * n | const n = 4 | const rate = 1 / n | "
CONSTANTS += "const a, b = 1, 2 | const c, d = 3 | param w : real[m]"


def test_constants_follow_an_override():
    assert dict(model(CONSTANTS).signature.constants) == {
        "m": 8,
        "n": 4,
        "rate": 0.25,
        "a": 1,
        "b": 2,
        "c": 3,
        "d": 3,
    }
    for n in (5, 5.0, np.int64(5), np.float32(5), Fraction(5)):
        network = model(CONSTANTS, constants={"n": n, "d": -0.5})
        assert repr(network.signature.constants) == repr(
            (("m", 10), ("n", 5), ("rate", 0.2), ("a", 1), ("b", 2), ("c", 3), ("d", -0.5))
        )
        assert network.parameters["w"].shape == (10,)


@pytest.mark.parametrize(
    ("constants", "words"),
    [
        ({"N": 1}, "did you mean `n`"),
        ({"w": 1}, "declared as a parameter"),
        ({1: 1}, "no such constant"),
        ({"n": "4"}, "finite number"),
        ({"n": None}, "finite number"),
        ({"n": True}, "finite number"),
        ({"n": float("nan")}, "finite number"),
        ({"n": 10**5000}, "finite number"),
        ({"n": 0}, "1 or more, not 0"),
        ({"n": 0.3}, "whole number"),
    ],
)
def test_bad_overrides(constants, words):
    assert words in str(refusal(CONSTANTS, constants=constants))


def test_variables_that_read_one_attribute_share_an_alphabet():
    variables = model(
        "input last : categorical(*) from word | input other : categorical(*) | "
        "output word : categorical(*) | "
        "input bond : categorical(*) from word per link | input before : categorical(*) from tag | "
        "output tag : categorical{a, b} | state h : real[2] | "
        "edge last, before -> h : q^-1 | edge h -> word, tag",
        "sequences",
    ).variables
    assert variables["last"].type == variables["word"].type == Categorical(Open("last"))
    assert [variables[name].type.size for name in ("other", "bond")] == [Open("other"), Open("bond")]
    assert variables["before"].type == variables["tag"].type == Categorical(2, ("a", "b"))


def test_what_is_hidden():
    variables = model(
        "input u, v : categorical(2) | state X : categorical(2) from seen | state A, B, C : categorical(2) | "
        "output y : categorical(2) | u ~ Bernoulli(0.5) | X ~ Bernoulli(0.5) | A = B | B = q1^-1 u | C = v | "
        "y ~ Bernoulli(logits = X + A + C)"
    ).variables
    assert [name for name, variable in variables.items() if variable.hidden] == ["u", "X", "A", "B"]
    assert [name for name, variable in variables.items() if variable.random] == ["u", "X", "y"]
    assert [variable.attribute for variable in variables.values()] == [
        "u",
        "v",
        "seen",
        None,
        None,
        None,
        "y",
    ]


@pytest.mark.parametrize(
    ("statement", "support"),
    [
        ("= 1", "any"),
        ("~ Normal(0, 1)", "any"),
        ("~ Bernoulli(0.5)", "binary"),
        ("~ Exponential(1)", "nonnegative"),
        ("~ Poisson(1)", "count"),
        ("~ if leaf then Bernoulli(0.5) else Poisson(1)", "count"),
        ("~ if leaf then Exponential(1) else Normal(0, 1)", "any"),
    ],
)
def test_support(statement, support):
    assert model(f"output y : real[2] | y {statement}").variables["y"].support == support


@pytest.mark.parametrize(
    ("statements", "needed"),
    [
        ("output y : real | y = height + leaf + position + indegree", False),
        ("output y : real | y = depth", True),
        ("penalty supersource", True),
        ("output y : real at supersource | y = 1", True),
    ],
)
def test_needing_a_supersource(statements, needed):
    assert model(statements).signature.needs_supersource is needed


@pytest.mark.parametrize(
    ("declaration", "shape", "initial"),
    [
        ("real", (), Initial()),
        ("real[u, u?, w, w?, position, 2 * 3]", (3, 4, "w", "w?", 2, 6), Initial()),
        ("real[2] = -1", (2,), Initial("constant", (-1,))),
        ("real[2, 2] = [[1, 2], [3, 4]] / 2", (2, 2), Initial("constant", (0.5, 1, 1.5, 2))),
        ("real[w] = uniform(-1 / sqrt(4), 0.5)", ("w",), Initial("uniform", (-0.5, 0.5))),
        ("positive = normal(1, 0.1)", (), Initial("normal", (1, 0.1))),
        ("simplex[2, 2] = [[1, 0], [0.25, 0.75]]", (2, 2), Initial("constant", (1, 0, 0.25, 0.75))),
        ("covariance[2, 2] = [[2, 1], [1, 2]]", (2, 2), Initial("constant", (2, 1, 1, 2))),
        ("covariance[u, 2, 2] = 3", (3, 2, 2), Initial("constant", (3,))),
    ],
)
def test_parameters(declaration, shape, initial):
    network = model(f"input u : categorical(3) | input w : categorical(*) | param A, B : {declaration}")
    for parameter in network.parameters.values():
        assert (tuple(map(size, parameter.shape)), parameter.initial) == (shape, initial)
    assert list(network.parameters) == ["A", "B"]


@pytest.mark.parametrize(
    "statements",
    [
        "param A : real[0]",
        "param A : real[x]",
        "param A : real[depth + 1]",
        "param A : real[position?]",
        "const n = 2 | param A : real[n?]",
        "param A : count",
        "param A : simplex",
        "param A : covariance[2, 3]",
        "param A : real = x",
        "param A : real[2] = [1, 2, 3]",
        "param A : real = uniform(1, 0)",
        "param A : real = normal(0, -1)",
        "param A : real = Normal(0, 1)",
        "param A : positive = 0",
        "param A : positive[2] = [1, -1]",
        "param A : positive = uniform(-1, 1)",
        "param A : simplex[2] = [1.5, -0.5]",
        "param A : covariance[2, 2] = [[1, 2], [2, 1]]",
        "param A : covariance[2, 2] = [[2, 1], [0, 2]]",
        "param A : real | A ~ Normal(x, 1)",
        "param A : real | A ~ if leaf then Normal(0, 1) else Normal(0, 2)",
        "param A : real[2] | A ~ Dirichlet(1)",
        "param A : real | A ~ Exponential(1)",
        "param A : simplex[2] | A ~ Dirichlet([1, 1, 1])",
        "param A : simplex[2] | param c : positive | A ~ Dirichlet(c)",
        "const n = x",
        "const n = [1, 2]",
        "const a, b = 1, 2, 3",
        "let a, b = x",
        "input v : positive",
        "input w : categorical(*) | input v : real[w]",
        "param A : simplex[3, 2] | A ~ Dirichlet([[1, 1], [1, 1]])",
        "state S : categorical(*) | S = S",
        "input last : categorical(2) from y | output y : categorical(3) | y = 0",
        "frontier x = 0",
        "state h : real[2] | h = 0 | frontier h = [1, 2, 3]",
        "state h : real | h = 0 | frontier h = nil",
        "state S : categorical(2) | S = 0 | frontier S = 2",
        "state c : count | c = 0 | frontier c = learned",
        "input v : real[2] | penalty v",
    ],
)
def test_declarations_that_do_not_fit(statements):
    assert codes(f"input x : real | {statements}") == ["RN004"]


@pytest.mark.parametrize(
    "statements",
    [
        "penalty position",
        "penalty sum(k in positions: k)",
        "state h : real | h = q1^-1 h | frontier h = learned per position",
    ],
)
def test_positions_need_a_tree_or_a_bound(statements):
    assert codes(statements, "dags") == ["RN004"]


def test_priors():
    network = model(
        "const strong = 1 | param A, B : real[2] | param s : positive | param T : simplex[2, 2] | "
        "A, B ~ Normal(0, s) | T ~ Dirichlet([1, 2]) | s ~ if strong then Exponential(9) else Normal(1, 1)"
    )
    assert {name: prior.value.family for name, prior in network.priors.items()} == {
        "A": "Normal",
        "B": "Normal",
        "T": "Dirichlet",
        "s": "Exponential",
    }
    assert network.priors["T"].value.type.over == Real((2, 2))
    assert not network.edges


@pytest.mark.parametrize(
    ("type", "value", "frontier", "parameter"),
    [
        ("real[2]", "0.5", Frontier("constant", (0.5,)), None),
        ("real[2]", "[1, -1]", Frontier("constant", (1, -1)), None),
        ("real[3]", "learned", Frontier("learned"), ("real", (3,))),
        ("real[3]", "learned per position", Frontier("per position"), ("real", (2, 3))),
        ("categorical{a, b}", "b", Frontier("constant", (1,)), None),
        ("categorical{a, learned}", "learned", Frontier("constant", (1,)), None),
        ("categorical(3)", "2", Frontier("constant", (2,)), None),
        ("categorical(3)", "nil", Frontier(), None),
        ("categorical(3)", "learned", Frontier("learned"), ("simplex", (3,))),
        ("categorical(3)", "learned per position", Frontier("per position"), ("simplex", (2, 3))),
    ],
)
def test_frontiers(type, value, frontier, parameter):
    network = model(f"state x : {type} | edge x -> x : q1^-1 | frontier x = {value}")
    learned = network.parameters.get("x.frontier")
    assert network.variables["x"].frontier == frontier
    assert (learned and (learned.kind, learned.shape)) == parameter
    assert learned is None or learned.use == "frontier"


@pytest.mark.parametrize(
    ("axes", "statements", "use", "contracted", "sparse"),
    [
        ("2", "penalty sum(x + A)", "offset", 0, False),
        ("2", "penalty A @ x", "matrix", 1, False),
        ("2", "penalty tanh(x + A) @ x", "offset", 0, False),
        ("2, 2", "penalty sum(sqdist(A, x))", "matrix", 1, False),
        ("2, 2", "let M = A * [[1, 0], [0, 1]] | penalty sum(M @ x)", "matrix", 1, False),
        ("u, 2, 2", "penalty A[u] @ x @ x", "matrix", 2, True),
        ("u, 2", "penalty sum(A[u] + A[q1^-1 u])", "table", 0, True),
        ("u, 2", "penalty sum(A[u]) | A ~ Normal(0, 1)", "table", 0, False),
        ("u, 2", "penalty sum(A[u]) + sum(A)", "table", 0, False),
        ("u, 2", "penalty sum(A[u] + A[0])", "table", 0, False),
        ("u, 2", "penalty sum(A[depth])", "offset", 0, False),
        ("u, 2", "state S : categorical(3) | S = u | penalty sum(A[S])", "table", 0, False),
        ("2, u", "penalty A[0, u]", "table", 0, False),
    ],
)
def test_uses(axes, statements, use, contracted, sparse):
    network = model(f"input u : categorical(3) | input x : real[2] | param A : real[{axes}] | {statements}")
    parameter = network.parameters["A"]
    assert (parameter.use, parameter.contracted, parameter.sparse) == (use, contracted, sparse)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_signature_survives_json(path):
    signature = parse(read_model(path)).signature
    assert signature_from_json(json.loads(json.dumps(signature_to_json(signature)))) == signature


@pytest.mark.parametrize("data", [{}, {"class": "Signature"}, {"class": "Integer"}, {"class": "open"}, None])
def test_data_that_is_no_signature(data):
    with pytest.raises(ValueError, match="signature"):
        signature_from_json(data)
