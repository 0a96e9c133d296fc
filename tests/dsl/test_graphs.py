"""Graphs with cycles: `neighbors`, rounds, starts, states per link and bags."""

import pickle
from pathlib import Path

import pytest
from pygments.token import Keyword, Name

from recnet_dsl import expand, parse, read_model
from recnet_dsl.highlighting import RecnetLexer
from recnet_dsl.network import expressions as e
from recnet_dsl.network.serial import signature_from_json, signature_to_json
from tests.dsl.helpers import codes, model, show

WHOLE = read_model(Path(__file__).with_name("graphs.rn"))
WORDS = ("start", "round", "rounds", "degree", "many", "len", "stable", "until", "for", "neighbors", "graphs")
SUM = "sum(k in neighbors: q[k] h)"
BAGS = (
    "input words : categorical(*) many | input tags : categorical(3) per link many | param E : real[words, 2]"
)


def graph(statements, **options):
    return model(statements, "graphs", **options)


def outline(network):
    return [
        (" ".join(c.states), c.rounds, [(" ".join(part.states), part.direction) for part in c.parts])
        for c in network.components
    ]


def reads(network):
    return [
        (edge.source, edge.target, *(step.to for step in edge.shift.steps), *["start"] * edge.start)
        for edge in network.edges
    ]


def test_a_cycle_is_one_component_with_its_plain_states_first():
    network = parse(WHOLE)
    assert outline(network) == [
        ("total whole m", 2, [("total", "flat"), ("whole", "flat"), ("m", "flat")]),
        ("size", None, []),
        ("h", "stable", [("h", "flat")]),
    ]
    assert network.warnings == ()
    assert signature_from_json(signature_to_json(network.signature)) == network.signature
    assert pickle.loads(pickle.dumps(network)).components == network.components


def test_a_round_may_sweep_a_tree_up_and_down():
    network = model(
        "state h : real for 2 rounds | state down, up : real | h = down | down = up + q down"
        " | up = h + sum(k in children: q[k]^-1 up)"
    )
    assert outline(network) == [("up down h", 2, [("up", "up"), ("down", "down"), ("h", "flat")])]


def test_cycles_that_follow_each_other_have_their_own_rounds():
    network = graph(
        "state b : real for 5 rounds | state a : real for 2 rounds | start b = a | a = a + 1 | b = b + a"
    )
    assert [(c.states, c.rounds) for c in network.components] == [(("a",), 2), (("b",), 5)]
    assert reads(network) == [("a", "b", "start"), ("a", "a"), ("b", "b"), ("a", "b")]


@pytest.mark.parametrize(
    ("over", "equation", "code"),
    [
        ("graphs", SUM, "RN113"),
        ("sequences", SUM, "RN113"),
        ("nodes", SUM, "RN113"),
        ("graphs", "q1^-1 h", "RN113"),
        ("graphs", "sum(k in parents: q[k] h)", "RN113"),
        ("graphs", "q1^-1 h + sum(k in parents: q[k] h)", "RN113"),
        ("graphs", "mean(v in nodes: h[v])", "RN112"),
        ("graphs", f"mean(v in nodes: h[v]) + {SUM}", "RN112"),
        ("graphs", "h", "RN104"),
        ("trees", "q1^-1 h + q h", "RN107"),
    ],
)
def test_rounds_cure_each_kind_of_cycle(over, equation, code):
    assert codes(f"state h : real | h = 1 + {equation}", over) == [code]
    for rounds in "for 2 rounds", "until stable":
        assert codes(f"state h : real {rounds} | h = 1 + {equation}", over) == []


@pytest.mark.parametrize(
    ("words", "rounds"),
    [
        ("for 1 round", 1),
        ("for 1 rounds", 1),
        ("for rounds rounds", 4),
        ("for 2 * rounds - 1 rounds", 7),
        ("for (rounds // 2) rounds", 2),
        ("until stable", "stable"),
    ],
)
def test_rounds_are_a_constant_expression_and_modifiers_come_in_any_order(words, rounds):
    for modifiers in f"per link {words}", f"{words} per link":
        state = graph(f"const rounds = 4 | state m : real {modifiers} | m[k] = m[k]").variables["m"]
        assert (state.rounds, state.per_link) == (rounds, True)


def test_the_rounds_follow_an_overridden_constant():
    assert parse(WHOLE, constants={"R": 7}).components[0].rounds == 7


@pytest.mark.parametrize("word", WORDS)
def test_a_model_may_still_use_a_new_word_as_a_name(word):
    def shown(statements):
        network = model(statements.replace("WORD", word), "sequences")
        return show(network.equations["s"].value).replace(word, "WORD") if "s" in network.equations else None

    assert (
        shown("input WORD : real from WORD | state s : real | s = 1 WORD + q^-1 WORD")
        == "add(WORD, q^-1 WORD)"
    )
    assert shown("state WORD, s : real | WORD = 1 | s = WORD") == "WORD"
    assert shown("const WORD = 2 | param p : real[WORD] = WORD | state s : real | s = WORD") == "2.0"
    assert shown("fn WORD(x) = x + 1 | state s : real | s = WORD(1)") == "2.0"
    assert shown("state s : real | s = sum(WORD in children: WORD)") == "real(sum(children, WORD))"
    labelled = "input u : categorical{WORD, other} | state s : count | "
    assert shown(labelled + "let c = match u { _ -> WORD } | s = c == WORD and WORD == u").count("#0") == 3


def test_starts_default_to_zeros_and_first_values_and_expand_writes_them_out():
    network = graph(
        "state a : real[2] per link for 2 rounds | state b : count until stable"
        ' | state c : categorical{"q 1", 0} for 2 rounds'
        " | state g : categorical(3) per structure for 2 rounds | a[j] = a[j] | b = b | c = c | g = g"
    )
    starts = {name: show(start.value) for name, start in network.starts.items()}
    assert starts == {"a": "real[2](0.0)", "b": "0", "c": "#0", "g": "#0"}
    assert [start.link and start.link.range for start in network.starts.values()] == [
        "neighbors",
        None,
        None,
        None,
    ]
    again = parse(expand(network))
    assert {name: show(start.value) for name, start in again.starts.items()} == starts
    assert expand(again) == expand(network) != network.text + "\n"


def test_a_state_per_link_is_read_at_either_end():
    network = graph(
        "state m : real per link | state h : real | m[k] = k"
        ""
        " | h = sum(k in neighbors: m[k] - q[k] m[k]) + sum(k in children: q[k]^-1 m[k])"
        " + sum(k in parents: q[k] m[k])"
    )
    assert reads(network) == [("m", "h"), ("m", "h", "neighbor"), ("m", "h", "child"), ("m", "h", "parent")]
    assert show(network.equations["h"].value).count("q[k] m[k]") == 2
    assert network.equations["m"].value.value.link == network.equations["m"].link


def test_a_categorical_per_link_is_nil_only_at_an_empty_position():
    text = (
        "state m : categorical(2) per link | state h : real | param w : real[m] | m[k] = 1"
        " | h = sum(k in RANGE: w[m[k]])"
    )
    assert codes(text.replace("RANGE", "neighbors")) == []
    assert codes(text.replace("RANGE", "positions")) == ["RN004"]


@pytest.mark.parametrize(
    ("statements", "equation"),
    [
        (
            "state t : real for 2 rounds | edge h, e -> t : neighbors",
            "t = tanh(t_bias + sum(k in neighbors: t_w1 * q[k] h) + sum(k in neighbors: t_w2 * e[k]))",
        ),
        ("state t : real | edge h -> t : q[k]", "t = tanh(t_bias + sum(k in parents: t_w1 * q[k] h))"),
        ("state t : real | edge m -> t", "t = tanh(t_bias + sum(k in neighbors: t_w1 * m[k]))"),
        (
            "state t : real per link | edge h, e -> t | edge h, m -> t : q[k]",
            "t[k] = tanh(t_bias + t_w1 * h + t_w2 * e[k] + t_w3 * q[k] h + t_w4 * q[k] m[k])",
        ),
        ("output t : categorical(2) | edge words -> t", "t ~ Categorical(logits = t_bias + t_w1[words])"),
        (
            "output t : real per structure | edge words -> t",
            "t ~ Normal(t_bias + mean(v in nodes: t_w1[words[v]]), 1)",
        ),
    ],
)
def test_edges_alone_give_a_default_equation(statements, equation):
    network = graph(
        "input h : real | input e : real per link | input words : categorical(*) many"
        f" | state m : real per link | m[k] = h | {statements}"
    )
    assert expand(network).splitlines()[-1] == equation
    again = parse(expand(network))
    assert reads(again) == reads(network)
    assert show(again.equations["t"].value) == show(network.equations["t"].value)


@pytest.mark.parametrize(
    ("shift", "found"),
    [("neighbors", []), ("q[k]", []), ("q[k]^-1", ["RN106", "RN106"]), ("q[k], 1", ["RN106"])],
)
def test_edges_beside_an_equation_leave_out_what_the_start_reads(shift, found):
    text = f"input x : real | state h : real for 2 rounds | start h = x | h = {SUM} | edge h -> h : {shift}"
    assert codes(text, "graphs") == found


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("sum(E[words])", "sum(sum(bag, index(E, w, zeros), words))"),
        ("len(q1^-1 words)", "real(sum(bag, 1, q1^-1 words))"),
        ("sum(w in (q1^-1 words): 1)", "real(sum(bag, 1, q1^-1 words))"),
        ("size(words)", "real(sum(bag, 1, words))"),
        ("len(own)", "real(sum(bag, 1, words))"),
        ("words == nil", "real(integer(isnil(words)))"),
        ("sum(k in neighbors: max(t in tags[k]: t))", "real(sum(neighbors, max(bag, integer(t), tags[k])))"),
        ("attend(a in words: E[a, 0], 1)", "attend(bag, 1.0, index(index(E, a, zeros), 0), words)"),
        ("sum(v in nodes: len(words[v]))", "real(sum(nodes, sum(bag, 1, [v] words)))"),
    ],
)
def test_a_bag_is_read_through_a_reduction(written, meant):
    network = graph(f"{BAGS} | let own = words | fn size(b) = len(b) | state s : real | s = {written}")
    assert show(network.equations["s"].value) == meant


@pytest.mark.parametrize(
    ("equation", "ranges"),
    [
        ("s = sum(w in words: dropout(1, 0.5))", ["bag"]),
        ("s = sum(k in neighbors: sum(w in q[k] words: mask()))", ["bag", "neighbors"]),
        ("s = sum(k in neighbors: sum(dropout([1, 1], 0.5)))", ["neighbors"]),
        ("s = 0 | state m : real per link | m[k] = dropout(1, 0.5)", ["neighbors"]),
        ("s = sum(k in children: dropout(1, 0.5))", []),
        ("s = sum(k in neighbors: dropout(degree, 0.5))", []),
        ("s = sum(k in neighbors: once) | let once = dropout(1, 0.5)", []),
    ],
)
def test_the_dropout_of_a_constant_varies_with_each_neighbor_and_member(equation, ranges):
    network = graph(f"{BAGS} | fn mask() = dropout(1, 0.5) | state s : real | {equation}")
    (dropout,) = (p for p in e.walk(*(eq.value for eq in network.computations)) if isinstance(p, e.Dropout))
    assert sorted(p.link.range for p in e.walk(dropout) if isinstance(p, e.Member | e.LinkPosition)) == ranges


def test_a_reduction_over_a_bag_that_moves_to_another_node_keeps_its_members():
    network = graph(f"{BAGS} | let x = E[words] | state s : real | s = sum(v in nodes: x @ x[v])")
    parts = list(e.walk(network.equations["s"].value))
    sums = [part for part in parts if isinstance(part, e.Reduce) and part.bag]
    assert [part.body.index.link for part in sums] == [part.link for part in sums]
    assert [str(part.bag.shift) for part in sums] == ["1", "[v]"]
    assert sums[0].link != sums[1].link


@pytest.mark.parametrize(
    "use",
    [
        "words + 1",
        "words == a",
        "words[0]",
        "match words { _ -> 1 }",
        "if leaf then words else words",
        "if words then 1 else 0",
        "log_density(Categorical(E @ [1, 1]), words)",
        "sum(k in children: q[k]^-1 tags)",
        "sum(w in words: q[w] s)",
        "words",
    ],
)
def test_a_bag_is_no_value(use):
    assert codes(f"{BAGS} | state s : real | s = {use}", "graphs") == ["RN004"]


@pytest.mark.parametrize(
    ("term", "fits"),
    [
        ("w[round]", False),
        ("w[round % 2]", True),
        ("w[round - 1]", False),
        ("w[min(round, 1)]", True),
        ("if round == 0 then 0 else w[round - 1]", True),
        ("if round > 0 then w[round] else 0", False),
        ("if round < 2 and leaf then w[round] else 0", True),
        ("if leaf then w[round] else 0", False),
        ("round < 2 and w[round] > 0", True),
        ("at(round)", False),
    ],
)
def test_an_index_by_round_is_checked_under_its_conditions(term, fits):
    text = f"state h : real for 3 rounds | param w : real[2] | fn at(i) = w[i] | h = h + ({term})"
    assert codes(text, "graphs") == ["RN004"] * (not fits)


def test_a_plain_state_of_the_cycle_and_one_per_structure_may_read_round():
    text = (
        "state h : real for 2 rounds | state g : real per structure"
        " | g = round + sum(v in nodes: h[v]) | h = g"
    )
    assert codes(text, "graphs") == []
    assert codes(text + " | penalty round", "graphs") == ["RN114"]


@pytest.mark.parametrize(
    ("states", "leaks"),
    [
        ("state h : real | h = sum(k in neighbors: q[k] lag)", True),
        ("state h : real | h = sum(k in neighbors: q[k] past)", True),
        ("state h : real for 2 rounds | start h = sum(k in neighbors: q[k] lag) | h = h / 2", True),
        ("state h : real for 2 rounds | start h = past | h = h / 2", True),
        ("state h : real until stable | h = lag + q h / 2", True),
        ("state h : real for 2 rounds | h = lag + mean(v in nodes: h[v])", True),
        ("state m : real per link | state h : real | m[k] = q[k] lag | h = sum(k in parents: m[k])", True),
        ("state m : real per link | state h : real | m[k] = lag | h = sum(k in parents: q[k] m[k])", True),
        (
            "state m : real per link | state h : real | m[k] = lag | h = sum(k in children: q[k]^-1 m[k])",
            False,
        ),
        ("state h : real for 3 rounds | start h = lag | h = h + q^-1 h", False),
        ("input x : real | state h : real | h = lag + sum(k in neighbors: q[k] x)", False),
    ],
)
def test_no_output_reads_its_own_value(states, leaks):
    text = (
        "input past : real from y | state lag : real | output y : real | lag = q^-1 past"
        f" | {states} | y ~ Normal(h, 1)"
    )
    assert codes(text, "sequences") == ["RN102"] * leaks


def test_lags_are_followed_through_starts_rounds_and_links():
    network = model(
        "input past : real from y | state h : real for 3 rounds | state m : real per link"
        " | output y : real given first 3"
        " | start h = q^-1 past | m[k] = q^-3 past | h = h + sum(k in neighbors: m[k]) | y ~ Normal(h, 1)",
        "sequences",
    )
    assert network.variables["y"].lags == (("past", (1, 3)),)


def test_numbers_in_rounds_may_depend_on_a_latent_class():
    text = (
        "state R : categorical(2) per structure | R ~ Bernoulli(0.5) | state h : TYPE for 2 rounds"
        " | start h = R | h = h"
    )
    assert graph(text.replace("TYPE", "real")).signature.conditional == ("h",)
    assert codes(text.replace("TYPE", "categorical(2)"), "graphs") == ["RN108"]


def test_parameters_are_analysed_in_starts_rounds_and_bags():
    found = {p.name: (p.use, p.contracted, p.sparse) for p in parse(WHOLE).parameters.values()}
    assert [found[name] for name in "EVBW"] == [
        ("table", 0, True),
        ("table", 0, True),
        ("table", 0, False),
        ("matrix", 1, False),
    ]


def test_a_start_counts_as_a_use_of_a_parameter():
    text = "state h : real for 2 rounds | output y : real | param mu : real | h = h | y ~ Normal(mu, 1)"
    assert graph(text).parameters["mu"].step.role == "mean"
    assert graph(text + " | start h = mu").parameters["mu"].step is None


def test_weights_in_a_start_alone_make_a_wide_state_a_layer():
    text = f"input x : real[3] | state h : real[16] for 2 rounds | param W : real[16, 3] | h = {SUM}"
    assert not graph(text).signature.layered
    assert graph(text + " | start h = W @ x").signature.layered


@pytest.mark.parametrize(
    ("statements", "causality", "stationary"),
    [
        ("h = h + round", "algebraic", True),
        ("h = q1^-1 h", "causal", True),
        (f"h = {SUM}", "non-causal", True),
        ("h = h | start h = degree", "non-causal", False),
        ("h = h | state m : real per link | m[k] = 1", "non-causal", True),
        ("h = g | state g : real per structure | g = mean(v in nodes: h[v])", "non-causal", True),
    ],
)
def test_classification(statements, causality, stationary):
    found = graph(f"state h : real for 2 rounds | {statements}").classification
    assert (found.causality, found.stationary) == (causality, stationary)


def test_the_new_words_are_highlighted_by_their_place():
    def kinds(line):
        return {text: kind for kind, text in RecnetLexer().get_tokens(line)}

    declared = kinds("state m : real[n] per link for 2 * d rounds  # so many")
    assert (declared["for"], declared["rounds"]) == (Keyword, Keyword)
    assert (
        kinds("input w : categorical(*) many")["many"]
        == kinds("state h : real until stable")["until stable"]
        == Keyword
    )
    assert kinds("start m[k] = 0")["start"] == Keyword.Declaration
    named = kinds("start = many + rounds")
    assert {named[word] for word in ("start", "many", "rounds")} == {Name}
    assert kinds("const rounds = 2")["rounds"] == kinds("input many : real")["many"] == Name
    assert kinds("h = W[round] @ x + round")["round"] == Name.Builtin.Pseudo
