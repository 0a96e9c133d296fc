"""Variables per structure, the range `nodes`, and parameters per node."""

import json
import pickle

import pytest

from recnet_dsl import LimitError, expand, parse
from recnet_dsl.declarations import Initial, Parameter
from recnet_dsl.network import expressions as e
from recnet_dsl.network.serial import signature_from_json, signature_to_json
from recnet_dsl.types import NODES, Open
from tests.dsl.helpers import codes, edges, model, show

NODE = """input u : real[2] | state h : real[2] | param W : real[2, 2]
h = tanh(u + sum(k in children: q[k]^-1 h))"""
CLASS = "state R : categorical(2) per structure | param shares : simplex[R] | R ~ Categorical(shares)"


def pooled(body, more=""):
    network = model(f"{NODE} | output y : real[2] per structure | y = sum(v in nodes: {body}){more}")
    return show(network.equations["y"].value.body)


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ("W @ h[v] + u[v][0]", ""),
        ("W @ h[v] + u[v, 0]", ""),
        ("(W @ h + u[0])[v]", ""),
        ("a[v]", " | let b = W @ h | let a = b + u[0]"),
        ("f(v)", " | fn f(n) = W @ h[n] + u[n, 0]"),
        ("f(W @ h, u[0], v)", " | fn f(a, b, n) = a[n] + b[n]"),
    ],
)
def test_each_way_to_read_at_a_node_gives_the_same_expression(body, more):
    assert pooled(body, more) == "add(contract(W, [v] h), index([v] u, 0))"


def test_a_reduction_that_is_read_at_another_node_gets_its_own_link():
    network = model(
        f"{NODE} | let a = sum(w in nodes: h * h[w]) | state z : real[2] | z = a + mean(v in nodes: a[v])"
    )
    reductions = [x for x in e.walk(network.equations["z"].value) if isinstance(x, e.Reduce)]
    own, copied, outer = reductions
    assert len({reduction.link for reduction in reductions}) == 3
    assert [[s.position for s in read.shift.steps] for read in own.body.args] == [[], [own.link]]
    assert [[s.position for s in read.shift.steps] for read in copied.body.args] == [
        [outer.link],
        [copied.link],
    ]


def test_copies_that_double_at_each_step_are_refused_before_they_are_made():
    chain = [f"let a{i + 1} = sum(v in nodes: a{i} * a{i}[v])" for i in range(60)]
    with pytest.raises(LimitError, match="copied for `v`"):
        model(" | ".join(["input a0 : real", *chain, "output y : real", "y = a60"]))


def test_an_axis_keeps_its_kind_at_another_node():
    total = "sum(k in children: sum(v in nodes: softmax(u)[v][k]))"
    assert codes(f"input u : real[position] | state z : real | z = {total}") == []


def test_states_per_structure_are_computed_between_the_states_that_they_join():
    network = model(
        f"state z : real[2] | state b, a : real[2] per structure | {NODE}\n"
        "z = q z + b | b = 2 * a | a = max(v in nodes: h[v])"
    )
    assert [(c.states, c.direction) for c in network.components] == [
        (("h",), "up"),
        (("a",), "flat"),
        (("b",), "flat"),
        (("z",), "down"),
    ]
    assert {("h", "a", "[v]"), ("a", "b", "1"), ("b", "z", "1")} < set(edges(network))


@pytest.mark.parametrize(
    ("statements", "causal", "transduction"),
    [
        ("output y : real per structure | edge h -> y", True, "supersource"),
        (f"{CLASS} | output y : real | edge h, R -> y", True, "IO-isomorph"),
        ("output y : real[2] | y = h - mean(v in nodes: h[v])", False, "IO-isomorph"),
        (
            "state a, b : real per structure | edge h -> a | b = a | output y : real | y = b",
            False,
            "IO-isomorph",
        ),
        (
            "state a : real per structure | edge h -> a | output y : real per structure | y = a",
            True,
            "supersource",
        ),
    ],
)
def test_a_model_is_causal_until_a_node_reads_all_the_nodes(statements, causal, transduction):
    network = model(f"{NODE} | {statements}")
    assert (network.signature.causal, network.classification.transduction) == (causal, transduction)
    assert not network.signature.needs_supersource


def test_edges_into_a_variable_per_structure_take_the_mean_over_the_nodes():
    network = model(
        f"{NODE} | {CLASS} | input c : categorical(*) optional\noutput y : real per structure\n"
        "edge h, c, R -> y"
    )
    assert expand(network).splitlines()[-1] == (
        "y ~ Normal(y_bias[R] + y_w1[R] @ mean(v in nodes: h[v]) + mean(v in nodes: y_w2[R, c[v]]), y_sd[R])"
    )
    again = parse(expand(network))
    assert (again.signature, edges(again)) == (network.signature, edges(network))


def test_a_neutral_edge_stands_for_a_read_through_nodes():
    start = f"{NODE} | state z : real[2] | edge h -> z"
    assert edges(model(f"{start} | z = sum(v in nodes: h[v])"))[-1:] == [("h", "z", "[v]")]
    assert edges(model(f"{start} | z = h + sum(v in nodes: h[v])"))[-2:] == [
        ("h", "z", "1"),
        ("h", "z", "[v]"),
    ]
    assert codes(f"{start} | z = h + sum(v in nodes: u[v])") == ["RN106"]


def test_what_depends_on_a_latent_class_is_hidden_if_categorical_and_else_conditional():
    network = model(
        f"{NODE} | {CLASS} | state a, b : real | state n : count | state g : real per structure\n"
        "state other, big : categorical(2) per structure | state sign : categorical(2) | output y : real\n"
        "other = 1 - R | a = h[other] | b = q b + a | n = R | g = sum(v in nodes: b[v]) | big = g > n0\n"
        "const n0 = 3 | sign = a > 0 | y ~ Normal(big + sign + n, 1)"
    )
    variables = network.variables.values()
    assert [v.name for v in variables if v.latent_class] == ["R"]
    assert [v.name for v in variables if v.hidden] == ["R", "other", "big", "sign"]
    assert network.signature.conditional == ("a", "b", "n", "g")


def test_a_mixture_of_hidden_markov_models_has_all_its_closed_steps():
    network = model(
        f"{CLASS} | state X : categorical(3) | output y : real | edge R -> X | edge X -> X : q^-1\n"
        "param m : real[R, X] | param s : positive[R] | y ~ Normal(m[R, X], s[R])",
        "sequences",
    )
    roles = {name: parameter.step.role for name, parameter in network.parameters.items()}
    assert roles == {"shares": "table", "X_table": "table", "m": "mean", "s": "deviation"}
    assert (network.parameters["m"].step.spread, network.parameters["m"].step.axes) == ("s", (0,))
    assert not network.signature.layered


@pytest.mark.parametrize("words", ["per node from size = [1, 2] fixed", "= [1, 2] from size per node fixed"])
def test_a_parameter_per_node_is_indexed_by_the_node_except_in_its_prior(words):
    network = model(f"param t : positive[2] {words} | t ~ Gamma(2, 1) | output y : real | y = t[1]")
    start = Initial("constant", (1, 2))
    assert network.parameters["t"] == Parameter(
        "t", "positive", (Open(NODES), 2), start, True, per_node=True, attribute="size"
    )
    assert show(network.equations["y"].value) == "index(index(t, node), 1)"
    assert network.priors["t"].value.type.over.shape == (Open(NODES), 2)
    assert network.signature.causal and not network.classification.stationary


def test_the_new_words_are_still_names():
    text = "input node, link, structure, nodes : real | param per : real | output y : real per structure"
    assert codes(f"{text} | y = per * sum(v in nodes: node[v] + link[v] + structure[v] + nodes[v])") == []


def test_a_signature_keeps_the_new_fields_and_opens_without_them():
    signature = model(f"{CLASS} | param t : real per node from x | state h : real | h = t * R").signature
    stored = json.loads(json.dumps(signature_to_json(signature)))
    assert signature_from_json(stored) == signature == pickle.loads(pickle.dumps(signature))

    older = model(NODE).signature
    stored = signature_to_json(older)
    for record in (stored, *stored["variables"], *stored["parameters"]):
        for key in {"Parameter": ("per_node", "attribute")}.get(
            record["class"], ("per_structure", "conditional")
        ):
            record.pop(key, None)
    assert signature_from_json(stored) == older
