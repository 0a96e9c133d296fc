"""Edges, default local functions, components, classification and expansion."""

import os
import pickle
import subprocess
import sys
import textwrap

import pytest

from recnet_dsl import expand, parse, read_model
from tests.dsl.helpers import BINARY, MODELS, codes, edges, model, show, size

CLASSES = {
    "binary_hrm": "probabilistic, canonical, causal, stationary, IO-isomorph, Moore",
    "boolean": "automaton, canonical, causal, stationary, supersource, Moore",
    "by_outdegree": "neural, canonical, causal, non-stationary, supersource, Moore",
    "composed": "neural, non-canonical, causal, stationary, supersource, Moore",
    "hmm": "probabilistic, canonical, causal, stationary, IO-isomorph, Moore",
    "jukes_cantor": "probabilistic, canonical, non-causal, stationary, IO-isomorph, Moore",
    "lraam": "neural, canonical, causal, stationary, IO-isomorph, Moore",
    "radial": "neural, canonical, causal, stationary, supersource, Moore",
    "sentiment": "neural, canonical, causal, stationary, IO-isomorph, Moore",
    "switching": "probabilistic, canonical, non-causal, non-stationary, IO-isomorph, Moore",
    "tagger": "neural, canonical, non-causal, stationary, IO-isomorph, Moore",
    "third_order": "neural, canonical, causal, stationary, supersource, Moore",
    "tree_lstm": "neural, canonical, causal, stationary, IO-isomorph, Moore",
}


@pytest.mark.parametrize("name", CLASSES)
def test_the_examples_check_clean(name):
    network = parse(read_model(MODELS[0].with_stem(name)))
    assert (str(network.classification), network.warnings) == (CLASSES[name], ())


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("edge u -> y", {"family": "neural", "causality": "algebraic", "machine": "Mealy"}),
        (
            "state X : categorical(2) | state h : real | edge u -> h | edge h -> X | edge X -> y",
            {"family": "hybrid"},
        ),
        ("state h : real | h = q1^-2 u | y = h", {"canonical": False, "causality": "causal"}),
        ("y = height", {"causality": "algebraic", "stationary": False}),
        ("y = leaf", {"causality": "algebraic", "stationary": True}),
        ("y = supersource", {"causality": "non-causal", "stationary": True}),
        ("y = depth", {"causality": "non-causal", "stationary": False}),
        ("y = indegree", {"causality": "non-causal", "stationary": False}),
        ("y = 1 | penalty q u", {"causality": "non-causal", "machine": "Moore"}),
        ("output z : real at supersource | y, z = 1", {"transduction": "IO-isomorph"}),
    ],
)
def test_classification(statements, expected):
    found = model(f"input u : real | output y : real | {statements}").classification.to_dict()
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("h = q1^-1 h * qL^-1 h + x + x", [("h", "q1^-1"), ("x", "1")]),
        ("h = a | let a = f(q2^-1 x, x) | fn f(used, unused) = used", [("x", "q2^-1")]),
        ("h = q2^-1 h + sum(k in positions: q[k]^-1 h)", [("h", "q2^-1"), ("h", "q1^-1")]),
        ("h = sum(k in children: q[k]^-1 h) + max(j in children: q[j]^-1 h)", [("h", "q[k]^-1")]),
        (
            "h = sum(k in children: e[k] * q[k]^-1 h) + q1^-1 h",
            [("e", "1"), ("h", "q[k]^-1"), ("h", "q1^-1")],
        ),
        ("h = if q1^-1 x == nil then 0 else 1", [("x", "q1^-1")]),
        ("h = x | penalty q1^-1 h", [("x", "1")]),
        ("edge h -> h : q1^-1, q2^-1 | h = sum(k in positions: q[k]^-1 h)", [("h", "q1^-1"), ("h", "q2^-1")]),
        ("edge h -> h : q[j]^-1 | h = sum(k in positions: q[k]^-1 h)", [("h", "q1^-1"), ("h", "q2^-1")]),
        ("edge h -> h : q[j]^-1 | h = sum(k in children: q[k]^-1 h)", [("h", "q[j]^-1")]),
        ("edge x -> h : q[k] | h = sum(k in parents: q[k] x)", [("x", "q[k]")]),
    ],
)
def test_one_edge_for_each_variable_and_shift(statements, expected):
    network = model(f"input x : real | input e : real per link | state h : real | {statements}")
    assert edges(network) == [(source, "h", shift) for source, shift in expected]


def test_the_graph():
    graph = parse(read_model(MODELS[0].with_stem("sentiment"))).to_networkx()
    assert dict(graph.nodes(data="role")) == {"word": "input", "h": "state", "label": "output"}
    assert sorted(graph.edges(data="shift")) == [
        ("h", "h", "q1^-1"),
        ("h", "h", "q2^-1"),
        ("h", "label", "1"),
        ("word", "h", "1"),
    ]


def test_components():
    network = model(
        "state last, down, b, a, alone : real | last = q1^-1 down + q a | down = q down + b | "
        "b = a | a = q1^-1 b | alone = 1"
    )
    assert [(part.states, part.direction) for part in network.components] == [
        (("a", "b"), "up"),
        (("down",), "down"),
        (("last",), "flat"),
        (("alone",), "flat"),
    ]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("state h : real | h = q^0 h", ["RN104"]),
        ("state a, b : real | edge a -> b | edge b -> a : 1, q1^-1", ["RN104"]),
        ("state a, b : real | a = a | b = b", ["RN104", "RN104"]),
        ("state h : real | h = q q1^-1 h", ["RN107"]),
        ("state h : real | h = sum(k in parents: q[k] h) + q1^-1 h", ["RN107"]),
        ("output y : real | y = sum(k in children: q[k]^-1 u)", ["RN103"]),
        ("output y, z : real | y = u | z = y", ["RN102"]),
        ("output y : real | y = u | penalty y", ["RN102"]),
        ("output y : real from u | state h : real | h = q u | y = h", ["RN102"]),
        ("output y : real from u | state h : real | h = sum(k in children: q[k]^-1 u) | y = h", []),
        ("u ~ Normal(0, 1)", ["RN108"]),
        ("state c : count | c ~ Poisson(1)", ["RN108"]),
        ("input v : categorical(2) | v ~ Bernoulli(0.5) | state h : real | h = v", ["RN108"]),
        ("state X : categorical(2) | state h : real | edge u -> X | edge X -> h", ["RN108"]),
        ("state c : count | edge u -> c", ["RN005"]),
        ("param w : real | state h : real | edge w -> h", ["RN004"]),
        ("param w : real | w = 1", ["RN003"]),
        ("param w : real | w ~ Normal(0, 1) | w ~ Normal(0, 1)", ["RN003"]),
        ("state h : real | h = q1^-1 h | frontier h = 0 | frontier h = 1", ["RN003"]),
        ("fn f(x, x) = x", ["RN003"]),
        ("fn f(x) = g(x) | fn g(x) = f(x) | penalty f(1) + g(1)", ["RN104"]),
    ],
)
def test_rules(statements, expected):
    assert codes(f"input u : real | {statements}") == expected


SOURCES = """const n = 4
input a : real
input x : real[n + 1]
input u : categorical(3)
input o : categorical(*) optional
input e : real[2] per link
state X : categorical(6)
X ~ Categorical(logits = [0, 0, 0, 0, 0, 0])
state S : categorical(7)
S = 0
"""
DEFAULTS = [
    (
        "state t : real[n] | edge u, x -> t | edge t -> t : q1^-1 | "
        "edge o -> t : q2^-1 | edge S -> t : q1^-1 | edge a -> t",
        {"w1": (3, 4), "w2": (4, 5), "w3": (4, 4), "w4": ("o", 4), "w5": (8, 4), "w6": (4,), "bias": (4,)},
        "tanh(add(add(add(add(add(add(t_bias, index(t_w1, u, zeros)), contract(t_w2, x)), "
        "contract(t_w3, q1^-1 t)), index(t_w4, q2^-1 o, zeros)), index(t_w5, q1^-1 S, last)), "
        "mul(t_w6, a)))",
    ),
    (
        "state t : real | edge t -> t : q[k]^-1 | edge e -> t",
        {"w1": (), "w2": (2,), "bias": ()},
        "tanh(add(add(t_bias, sum(children, mul(t_w1, q[k]^-1 t))), sum(children, contract(t_w2, e[k]))))",
    ),
    (
        "state t : categorical(2) | edge u -> t | edge t -> t : qL^-1 | edge o -> t",
        {"table": (3, 3, "o?", 2)},
        "Categorical(index(index(index(t_table, u, zeros), q1^-1 t, last), o, last))",
    ),
    (
        "state t : categorical(2) | edge t -> t : q1^-1 | frontier t = 0",
        {"table": (2, 2)},
        "Categorical(index(t_table, q1^-1 t))",
    ),
    (
        "output t : categorical(*) | edge X, x -> t",
        {"w2": (6, "t", 5), "bias": (6, "t")},
        "Categorical(add(index(t_bias, X), contract(index(t_w2, X), x)), logits)",
    ),
    (
        "output t : real[2] | edge x, u -> t",
        {"w1": (3, 2, 5), "bias": (3, 2)},
        "Normal(add(index(t_bias, u, zeros), contract(index(t_w1, u, zeros), x)), 1.0)",
    ),
    ("output t : real | edge X -> t", {"bias": (6,), "sd": (6,)}, "Normal(index(t_bias, X), index(t_sd, X))"),
    (
        "output t : count | edge x -> t",
        {"w1": (5,), "bias": ()},
        "Poisson(exp(add(t_bias, contract(t_w1, x))))",
    ),
]


@pytest.mark.parametrize(("statements", "shapes", "term"), DEFAULTS)
def test_default_local_functions(statements, shapes, term):
    network = model(SOURCES + statements)
    found = {name[2:]: tuple(map(size, parameter.shape)) for name, parameter in network.parameters.items()}
    assert (found, show(network.equations["t"].value)) == (shapes, term)
    kinds = {"t_table": "simplex", "t_sd": "positive"}
    assert all(parameter.kind == kinds.get(name, "real") for name, parameter in network.parameters.items())


def test_a_default_parameter_can_have_a_prior():
    network = model(
        SOURCES + "t_sd ~ Exponential(1) | output t : real | edge X -> t | penalty sum(t_bias ** 2)"
    )
    assert list(network.priors) == ["t_sd"]


def meaning(network):
    equations = {
        name: show(equation.value) for name, equation in (network.equations | network.priors).items()
    }
    return network.signature, network.edges, equations, network.components


EXPANDED = [read_model(path) for path in MODELS] + [
    f"model M over {BINARY}\n{SOURCES}" + statements.replace(" | ", "\n")
    for statements in [
        *(row[0] for row in DEFAULTS),
        "output y, z : real | edge X,\n  a -> z, y  # two at once\nparam late : real",
        "state k : real[2] | edge k -> k : q[i]^-1",
        "state tanh : real[2] | edge tanh -> tanh : q1^-1",
        "state t : real[2] | edge a -> t | fn tanh(v) = v",
    ]
]


@pytest.mark.parametrize("indent", ["", "    "])
@pytest.mark.parametrize("text", EXPANDED, ids=range(len(EXPANDED)))
def test_an_expansion_means_the_same(text, indent):
    text = textwrap.indent(text, indent)
    constants = {name: 5 for name, _ in parse(text).signature.constants[:1]}
    network = parse(text, constants=constants)
    expanded = parse(expand(network))
    assert meaning(expanded) == meaning(network)
    assert not expanded.rewrites or "hides the built-in `tanh`" in expanded.text


def test_an_expansion_follows_its_constants():
    text = f"model M over {BINARY}\nconst m, n = 2  # sizes\nstate h : real[n]\nedge h -> h : q1^-1\n"
    expanded = expand(parse(text, constants={"m": -0.5}))
    assert "const m, n = -0.5, 2  # sizes\n" in expanded
    assert parse(expanded, constants={"n": 9}).parameters["h_w1"].shape == (9, 9)


def test_a_network_is_immutable_and_can_be_pickled():
    network = parse(read_model(MODELS[0].with_stem("tree_lstm")), constants={"n": 3}, file="lstm.rn")
    copy = pickle.loads(pickle.dumps(network))
    assert (meaning(copy), copy.file) == (meaning(network), "lstm.rn")
    with pytest.raises(TypeError):
        network.variables["h"] = None


def test_nothing_depends_on_the_hash_seed():
    code = """if True:
        import sys, recnet_dsl
        for path in sys.argv[1:]:
            try:
                network = recnet_dsl.parse(recnet_dsl.read_model(path))
                print(network.signature, network.edges, network.components, *network.warnings)
            except recnet_dsl.ModelError as error:
                print(error)
    """
    root = MODELS[0].parents[2]
    command = [sys.executable, "-c", code, *MODELS, *sorted(root.glob("tests/golden/[bw]*/*.rn"))]
    first, second = (
        subprocess.check_output(
            command, cwd=root, env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONUTF8": "1"}
        )
        for seed in "12"
    )
    assert first == second
