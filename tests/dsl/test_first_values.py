"""The lags that the front end finds in a model whose first values are given, and what it refuses."""

import pytest

from recnet_dsl import expand, parse
from recnet_dsl.network.serial import signature_from_json, signature_to_json
from tests.dsl.helpers import codes, model, refusal

HEAD = "input past : real from y | output y : real given first 12 | "
TAIL = " | y ~ Normal(sum(x), 1)"


@pytest.mark.parametrize(
    ("statements", "wanted"),
    [
        ("state x : real[2] | x = [q^-1 past, q^-12 past]", (1, 12)),
        ("state x : real[3] | x = concat(q^-1 past, q^-1 x)[:3]", (1, 2, 3)),
        ("state x : real[3] | x = 2 * concat(q^-2 past, (q^-2 x)[:2])", (2, 4, 6)),
        ("state x : real[2] | x = [q^-1 past, (q^-1 x)[0]]", (1, 2)),
        ("state d : real | state x : real[1] | d = q^-1 past - q^-2 past | x = [d + q^-4 d]", (1, 2, 5, 6)),
        ("state x : real[1] | x = sum(k in children: [q[k]^-1 past])", (1,)),
        ("state x : real[2] | x = [q^-1 past, (q^-1 x)[1]] + q^-1 x", None),
        ("state x : real[2] | param W : real[2, 2] | x = W @ q^-1 x + q^-1 past", None),
        ("state d : real | state x : real[1] | d = q^-2 past | x = [q d]", None),
    ],
)
def test_lags_are_followed_through_states(statements, wanted):
    network = model(HEAD + statements + TAIL, "sequences")
    assert network.variables["y"].lags == (("past", wanted),)
    assert not network.variables["past"].optional
    assert signature_from_json(signature_to_json(network.signature)) == network.signature
    assert parse(expand(network)).variables == network.variables


def test_a_model_without_given_values_has_no_lags():
    text = HEAD.replace(" given first 12", "") + "state x : real[1] | x = [q^-1 past]" + TAIL
    variables = model(text, "sequences").variables
    assert variables["past"].optional
    assert not any(variable.lags for variable in variables.values())


def test_a_lag_before_the_first_step_is_refused():
    text = HEAD + "state x : real[1] | x = [q^-13 past]" + TAIL
    assert "given first 13" in str(refusal(text, "sequences"))
    assert not codes(text.replace("from y", "from y optional"), "sequences")
    other = " | output z : real | z ~ Normal(x[0], 1)"
    assert "`z` reads `past` 1 step back" in str(refusal(text.replace("13", "1") + other, "sequences"))


@pytest.mark.parametrize(
    ("statements", "over", "reason"),
    [
        ("output y : real given first 1 | y ~ Normal(0, 1)", "trees", "only a sequence"),
        ("output y : real at supersource given first 1 | y ~ Normal(0, 1)", "sequences", "has one value"),
        ("output y : real given first 1 | y = 1", "sequences", "no likelihood"),
        ("output y : real given first (-1) | y ~ Normal(0, 1)", "sequences", "number of given values"),
        ("output y : real given first 1.5 | y ~ Normal(0, 1)", "sequences", "number of given values"),
        ("input u : real given first 1", "sequences", "only an output"),
    ],
)
def test_a_misplaced_modifier_is_refused(statements, over, reason):
    assert reason in str(refusal(statements, over))


def test_the_words_stay_names():
    text = "const first = 2 | input given : real | output y : real given first (first - 1) from z"
    output = model(text + " | y ~ Normal(given, 1)", "sequences").variables["y"]
    assert (output.given, output.attribute) == (1, "z")
