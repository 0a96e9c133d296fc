"""RN102: no route takes an output's own value from its history to the output."""

import random
from itertools import product

import pytest

from recnet_dsl.errors import LimitError
from tests.dsl.helpers import BINARY, codes, model, refusal

HEAD = "input past : real from y | state a, b : real | output y : real"
UP = "a = q1^-1 past + q2^-1 past + q1^-1 a + q2^-1 a"
PARENTS = "b = sum(k in parents: q[k] a)"


def text(equations, mean="b"):
    return f"{HEAD} | {equations} | y ~ Normal({mean}, 1)"


@pytest.mark.parametrize(
    ("over", "equations", "leaks"),
    [
        ("sequences", "a = q^-1 past | b = q a", True),
        ("sequences", "edge past -> a : q^-1 | edge a -> b : q", True),
        ("sequences", "a = q^-2 past | b = q a", False),
        ("sequences", "a = q^-1 past | b = q^2 a", False),
        ("sequences", "a = q^-1 past | b = a + q^2 a", False),
        ("sequences", "a = q^-1 past | b = q q^-1 a", False),
        ("sequences", "a = q^-3 past | b = a + q b", True),
        ("sequences", "a = q^-3 past | b = a + q^2 b", False),
        ("sequences", "a = q^-1 past + q^-1 a | b = q^7 a", True),
        ("sequences", "a = q^-1 past + q^-2 a | b = q^2 a + q^2 b", False),
        ("sequences", "a = q^-100 past + q^-1 a | b = q^99 a", False),
        ("sequences", "a = q^-1000 past | b = a + q b", True),
        ("sequences", "a = q^-1 past | b = mean(v in nodes: a[v])", True),
        ("sequences", f"a = q^-1 past | {PARENTS}", True),
        ("sequences", "input u : real | a = q u | b = q a + q^-1 past", False),
        (BINARY, "a = q1^-1 past | b = q a", True),
        (BINARY, "a = q1^-1 past | b = q1 a", True),
        (BINARY, "a = q1^-1 past | b = q2 a", False),
        (BINARY, "a = sum(k in children: q[k]^-1 past) | b = q2 a", True),
        (BINARY, "a = sum(k in positions: q[k]^-1 past) | b = q2 a", True),
        (BINARY, "a = q1^-2 past | b = q a", False),
        (BINARY, f"{UP} | b = q a", True),
        (BINARY, f"{UP} | state left : real | left = q1^-1 past + q1^-1 a | b = q2 left + q b", False),
        (BINARY, f"{UP} | state left : real | left = q1^-1 past + q1^-1 a | b = q left + q b", True),
        ("dags", f"a = q1^-2 past | {PARENTS}", True),
        ("dags(indegree = 1)", f"a = q1^-2 past | {PARENTS}", False),
        ("dags(outdegree = 1)", f"a = q1^-2 past | {PARENTS}", False),
        ("dags(outdegree = 1)", f"a = q1^-1 past | {PARENTS}", True),
        ("dags", "a = q1^-1 past | b = sum(k in children: q[k]^-1 a)", False),
    ],
)
def test_routes(over, equations, leaks):
    assert codes(text(equations), over) == ["RN102"] * leaks


@pytest.mark.parametrize(
    ("more", "mean"),
    [
        ("", "mean(v in nodes: b[v])"),
        (" | state g : real per structure | edge b -> g", "g"),
        (" | state c : categorical(2) per structure | edge b -> c", "c"),
        (" | state X : categorical(2) | edge b -> X | edge X -> X : q", "X"),
        (" | state x : real | x ~ Normal(b + q x, 1)", "x"),
    ],
)
def test_routes_through_the_structure_and_through_hidden_states(more, mean):
    assert codes(text(f"a = q^-1 past | b = a{more}", mean), "sequences") == ["RN102"]


def test_another_output_and_a_penalty_may_read_the_value():
    more = "a = q^-1 past | b = q a | output z : real | z ~ Normal(b, 1) | penalty b * b"
    assert codes(text(more, "a"), "sequences") == []


def test_a_shifted_output_has_one_error():
    assert codes(text("a = q^-1 past | b = a", "q b"), "sequences") == ["RN103"]


def test_the_error_shows_the_route_that_leaks_and_not_a_shorter_one():
    equations = "state c : real | a = q^-1 past | c = q a | b = q^2 a + c"
    (found,) = refusal(text(equations), "sequences").diagnostics
    assert found.message.endswith("past -> a -> c -> b -> y")


def test_too_many_routes_are_a_quick_error():
    with pytest.raises(LimitError, match="the routes from `past` to `y`"):
        model(text("a = q^-999 past + q^-1000 a | b = q^998 a + q^996 b + q^994 b"), "sequences")


def _walk(node, steps):
    """Follow steps in the endless binary tree, where a node is its positions from a root far above."""
    for step in steps:
        if step.endswith("^-1"):
            node += step[1]
        elif step == "q" or step[1] == node[-1]:
            node = node[:-1]
        else:
            return None
    return node


def test_the_verdict_is_that_of_walking_a_tree():
    rng, verdicts = random.Random(0), []
    for _ in range(150):
        ups, downs = ("q", "q1", "q2"), ("q1^-1", "q2^-1")
        last = [rng.choices(downs, k=rng.randint(1, 2)) for _ in range(rng.randint(1, 2))]
        first = [
            rng.choices(ups, k=rng.randint(0, 2)) + rng.choices(downs, k=rng.randint(0, 1)) for _ in "ab"
        ]
        a, b = (
            " + ".join(" ".join([*reversed(steps), name]) for steps in paths)
            for paths, name in ((last, "past"), (first, "a"))
        )
        nodes = map("".join, product("12", repeat=3))
        leaks = any(_walk(node, one + other) == node for node, one, other in product(nodes, first, last))
        assert codes(text(f"a = {a} | b = {b}")) == ["RN102"] * leaks, (a, b)
        verdicts.append(leaks)
    assert 30 < sum(verdicts) < 120
