"""States against values worked out by hand."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import recnet
from tests.reference.helpers import interpreted, structure
from tests.support import MODELS

# 0 is the root, with 1 and 2 at positions 1 and 3; 3 is the second child of 2.
TREE = [[1, None, 2], [], [None, 3], []]
U = [1.0, 2.0, 3.0, 4.0]


def state(expression, *, type="real", more="", header="trees(outdegree = 3)", children=TREE, **params):
    text = f"model M over {header}\ninput u : real\nstate x : {type}\nx = {expression}\n{more}"
    return interpreted(text, **params).states(structure(children, u=U))["x"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("u + q1^-1 x + q2^-1 x + q3^-1 x", [10, 2, 7, 4]),
        ("q2^-1 q3^-1 u", [4, 0, 0, 0]),
        ("q3^-1 q2^-1 u", [0, 0, 0, 0]),
        ("u + q x", [1, 3, 4, 8]),
        ("q3 u", [0, 0, 1, 0]),
        ("q1^-1 q u", [0, 2, 2, 0]),
        ("sum(k in children: q[k]^-1 u)", [5, 0, 4, 0]),
        ("mean(k in children: q[k]^-1 u)", [2.5, 0, 4, 0]),
        ("mean(k in positions: q[k]^-1 u)", [5 / 3, 0, 4 / 3, 0]),
        ("max(k in children: -q[k]^-1 u)", [-2, 0, -4, 0]),
        ("prod(k in children: q[k]^-1 u)", [6, 1, 4, 1]),
        ("sum(i in children: sum(j in children: q[i]^-1 u * q[j]^-1 u))", [25, 0, 16, 0]),
        ("outdegree", [2, 0, 1, 0]),
        ("indegree", [0, 1, 1, 1]),
        ("depth", [0, 1, 1, 2]),
        ("height", [2, 0, 1, 0]),
        ("position", [1, 1, 3, 2]),
        ("if leaf then u else if supersource then -u else 0", [-1, 2, 0, 4]),
        ("(u > 1 and not u >= 4) + 10 * (u == 1 or leaf)", [10, 11, 1, 10]),
        ("q1^-1 u == nil", [0, 1, 1, 1]),
        ("(depth - 3) // 2 + 10 * ((depth - 3) % 2)", [8, -1, -1, 9]),
        ("u // 1.5 + u % 1.5", [1, 1.5, 2, 3]),
        ("min(u, 2) + max(u, 3) + relu(u - 3) + abs(2 - u)", [5, 5, 6, 9]),
        ("log(exp(u)) + sqrt(u ** 2)", [2, 4, 6, 8]),
        ("softplus(u) + sigmoid(u)", [math.log1p(math.exp(u)) + 1 / (1 + math.exp(-u)) for u in U]),
        ("sum([[1, 2], [3, 4]] @ [u, 1])", [10, 14, 18, 22]),
        ("sqdist([[1, 2], [3, 4]], [u, 0])[1]", [20, 17, 16, 17]),
        ("max([u, 2]) - min([u, 2])", [1, 0, 1, 2]),
        ("softmax([log(u), 0])[0]", [1 / 2, 2 / 3, 3 / 4, 4 / 5]),
        ("sum(concat([1, u], [2 * u, 7])[1:3])", [3, 6, 9, 12]),
        ("[5, 6, 7][depth]", [5, 6, 6, 7]),
        ("dropout(u, 0.5)", U),
        ("if depth < 2 then [5, 6][depth] else 0", [5, 6, 6, 0]),
        ("depth > 0 and 2 // depth == 1", [0, 0, 0, 1]),
    ],
)
def test_expressions_on_a_tree(expression, expected):
    assert_allclose(state(expression), expected, rtol=1e-14)


def test_a_shared_node_has_one_value_and_all_its_parents():
    dag = {"header": "dags", "children": [[1, 2], [3, 3], [3], []]}
    assert_array_equal(state("u + sum(k in children: q[k]^-1 x)", **dag), [18, 10, 7, 4])
    assert_array_equal(state("u + sum(k in parents: q[k] x)", **dag), [1, 3, 4, 14])


def test_a_link_indexes_a_position_axis():
    found = state("sum(k in children: w[k] * q[k]^-1 u)", more="param w : real[position]", w=[1, 10, 100])
    assert_array_equal(found, [302, 0, 40, 0])


@pytest.mark.parametrize(
    ("frontier", "params", "expected"),
    [
        ("7", {}, [4, 7, 7, 7]),
        ("learned", {"x_frontier": 5}, [4, 5, 5, 5]),
        ("learned per position", {"x_frontier": [10, 20, 30]}, [4, 30, 30, 30]),
    ],
)
def test_frontiers(frontier, params, expected):
    more = f"state y : real\ny = q2^-1 q3^-1 x\nfrontier x = {frontier}"
    model = interpreted(
        f"model M over trees(outdegree = 3)\ninput u : real\nstate x : real\nx = u\n{more}", **params
    )
    assert_array_equal(model.states(structure(TREE, u=U))["y"], expected)


def test_the_frontier_is_that_of_the_step_that_found_no_node():
    found = state("q2^-1 q1^-1 x", more="frontier x = learned per position", x_frontier=[10, 20, 30])
    assert_array_equal(found, [20, 10, 10, 10])


def test_an_absent_input_reads_as_zeros_or_as_the_last_entry():
    model = interpreted(
        """
        model M over sequences
        input c : categorical(2) optional
        input v : real[2] optional
        state x : real[7]
        param E : real[c] = [1, 2]
        param F : real[c?] = [3, 4, 5]
        x = concat([E[c], F[c], v == nil], onehot(c), v)
        """
    )
    found = model.states(structure([[], [0]], c=[1, None], v=[None, [8, 9]]))["x"]
    assert_array_equal(found, [[2, 4, 1, 0, 1, 0, 0], [0, 5, 0, 0, 0, 8, 9]])


def test_inputs_on_links():
    model = interpreted(
        """
        model M over dags(outdegree = 3)
        input e : real per link
        state below, above : real
        below = sum(k in positions: e[k] + 100)
        above = sum(k in parents: e[k])
        """
    )
    data = structure([[1, None, 2], [2], []], links={"e": [[1.0, None, 2.0], [4.0], []]})
    found = model.states(recnet.Structures.concat([data, data]))
    assert_array_equal(found["below"], [303, 304, 300] * 2)
    assert_array_equal(found["above"], [0, 1, 6] * 2)


def test_counts_and_categoricals_from_integers():
    model = interpreted(
        """
        model M over trees
        state size : count
        state odd : categorical(2)
        size = 1 + sum(k in children: q[k]^-1 size)
        odd = size % 2
        """
    )
    found = model.states(structure(TREE))
    assert_array_equal(found["size"], [4, 1, 2, 1])
    assert_array_equal(found["odd"], [0, 1, 0, 1])


def test_an_automaton_evaluates_formulas():
    model = recnet.compile(MODELS / "boolean.rn", backend="reference")
    terms = ["T", "F", "not(F)", "not(T)", "and(T, not(T))", "or(F, and(T, T))"]
    found = model.predict(recnet.Structures.from_terms(terms))["label"]
    assert (found == "accepted").tolist() == [True, False, True, False, False, True]


def test_the_empty_structure_reads_the_frontier_as_a_lone_leaf():
    model = interpreted(
        """
        model M over trees
        input u : real
        state x : real
        output y : real at supersource
        frontier x = 7
        x = u
        y = x + u + 10 * leaf + 100 * supersource + depth + height + outdegree + indegree + 1000 * position
        """
    )
    data = recnet.Structures.from_records([{"children": []}, {"children": [[]], "nodes": {"u": [1.0]}}])
    assert_array_equal(model.predict(data)["y"], [1117, 1112])
    assert model.states(data)["x"].shape == (1,)


def test_the_sentiment_model_against_numpy():
    model = recnet.compile(MODELS / "sentiment.rn", constants={"n": 3}, dtype="float64", backend="reference")
    data = structure([[2, 1], [], []], word=[None, "film", "good"], label=[4, None, 3])
    model.prepare(data)
    p = model.params
    film, good = np.tanh(p["E"][0] + p["b"]), np.tanh(p["E"][1] + p["b"])
    root = np.tanh(p["A1"] @ good + p["A2"] @ film + p["b"])
    probs = np.exp(np.array([root, film, good]) @ p["C"].T + p["d"])
    probs /= probs.sum(axis=1, keepdims=True)
    assert_allclose(model.states(data)["h"], [root, film, good])
    assert_allclose(model.predict_proba(data)["label"], probs)
    assert_allclose(model.log_likelihood(data), [np.log(probs[0, 4] * probs[2, 3])])


@pytest.mark.parametrize(
    ("expression", "type", "message"),
    [
        ("[5, 6][depth]", "real", "node 3.*index 2 is off its axis"),
        ("[5, 6, 7][depth - 1]", "real", "node 0.*index -1 is off its axis"),
        ("1 // depth", "count", "node 0.*divided by zero"),
        ("depth", "categorical(2)", "node 3.*2 is no value"),
        ("1000000 * (1 + q3^-1 x + q2^-1 x) * (1 + q3^-1 x + q2^-1 x)", "count", "node 0.*64 bits"),
    ],
)
def test_an_undefined_value_names_the_node_and_the_line(expression, type, message):
    with pytest.raises(recnet.DataError, match=message + r".*line 4 of m\.rn"):
        state(expression, type=type)


def test_neither_a_long_sequence_nor_a_long_chain_of_lets_overflows_the_stack():
    model = interpreted(
        "model M over sequences\nstate x : real\nparam a : real = 1\nx = q^-1 x + a\npenalty x"
    )
    chain = structure([[]] + [[node] for node in range(2999)])
    assert model.gradient(chain, objective=True)["a"] == -3000 * 3001 / 2
    lets = "\n".join(f"let v{i + 1} = v{i} + u" for i in range(1500))
    assert_array_equal(state("v1500", more=f"let v0 = u\n{lets}"), np.multiply(U, 1501))
