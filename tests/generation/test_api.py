"""The methods of `Model` on a generator, and what it says of data and of models that it cannot take."""

import re
from functools import cache

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet import DataError, RecnetError, Structures
from recnet.encoding.targets import Targets

TEXT = """
model Full over trees generates trees(outdegree = 2)
input  word   : categorical(*) from symbol
state  read   : real[2] in source
state  h      : real[2]
state  X      : categorical(2)
output symbol : categorical(*)
output size   : real
edge word -> read
edge read -> h
edge symbol -> h : previous
edge X -> X : q
edge h, X -> symbol, size
edge h, symbol -> leaf, last
"""
terms = Structures.from_terms
PAIRS = Structures.pairs(
    terms(["x(y)", "y"]),
    terms(["f(a, b)", "g(a)"]).with_attributes(nodes={"size": [0.1, 0.5, 0.7, 0.2, 0.9]}),
)
IN_SOURCE = PAIRS.nodes["side"] == "source"


def interpreted(text):
    return recnet.compile_source(text, backend="reference", dtype="float64")


@cache
def prepared():
    (model := interpreted(TEXT)).prepare(PAIRS)
    return model


def blank(rows):
    return np.isnan(rows).reshape(len(rows), -1).all(1) if rows.dtype.kind == "f" else np.equal(rows, None)


def second(children, **nodes):
    """A sound structure, and then this one."""
    return Structures.concat(
        [terms(["a"]), Structures.from_records([{"children": children, "nodes": nodes}])]
    )


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_deviation", "states", "posteriors", "decode"]
)
def test_the_rows_of_the_other_side_are_blank(method):
    found = getattr(prepared(), method)(PAIRS)
    assert found
    assert found.keys() <= prepared().network.variables.keys()
    for name in found.keys() - {"last"}:
        assert blank(found[name]).tolist() == ((name == "read") != IN_SOURCE).tolist(), name


@pytest.mark.parametrize(("name", "side"), [("read", "source"), ("h", "target")])
def test_a_state_is_pooled_over_its_own_side(name, side):
    rows = prepared().states(PAIRS)[name][PAIRS.nodes["side"] == side]
    own = getattr(PAIRS, f"{side}s")
    means = [part.mean(0) for part in np.split(rows, own.offsets[1:-1])]
    np.testing.assert_allclose(prepared().embed(PAIRS, state=name)[name], means)
    at_roots = prepared().embed(PAIRS, state=name, pool="supersource")[name]
    np.testing.assert_allclose(at_roots, rows[own.supersources])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.filter(PAIRS), "Full generates them after it"),
        (lambda model: model.sample(PAIRS, seed=0), "draw them with `generate`"),
        (lambda model: model.attributions(PAIRS), "attributions need"),
        (lambda model: model.predict(PAIRS.sources), "no pairs of a source and a target"),
        (lambda model: model.generate(), "takes `sources`"),
        (lambda model: model.predict(PAIRS, given=["h"]), r"\(`symbol`, `size`, `leaf`, `last`\), not 'h'"),
        (lambda _: interpreted(TEXT).prepare(PAIRS, alphabets={"h": [1]}), r"\(`word`, `symbol`\), not 'h'"),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(RecnetError, match=message):
        call(prepared())


def test_the_alphabets_are_those_of_the_models_own_variables():
    assert list(prepared().alphabets) == ["word", "X", "symbol", "leaf", "last"]


def test_a_shape_that_the_data_never_draws_is_no_cause_for_a_warning(recwarn):
    text = "model M generates trees\noutput symbol : categorical(*)\nedge symbol -> symbol, leaf, last : q"
    interpreted(text).fit(terms(["a", "b"]), epochs=1)
    assert not [warning for warning in recwarn if "last" in str(warning.message)]


@pytest.mark.parametrize(
    ("sources", "targets", "message"),
    [
        (["x", "y"], ["a"], "pair 1 has no target"),
        (["x"], ["a", "b"], "pair 1 has no source"),
        (second([], symbol=[]), ["a", "a"], "the source of this pair has no nodes"),
        (second([[1], [0]], symbol=["x", "y"]), ["a", "a"], "cycle"),
        (second([[1], []], symbol=["x", None]), ["a", "a"], "the input `word` .* has no value"),
        (["x", "y"], second([], symbol=[]), "the target of this pair has no nodes"),
        (["x", "y"], ["a", "f(a, a, a)"], r"outside the class `trees\(outdegree = 2\)`.* has 3 children"),
        (["x", "y"], second([[1, 1], []], symbol=["f", "a"]), "has 2 parents"),
        (["x", "y"], second([[1], [0]], symbol=["f", "a"]), "lies on a cycle"),
        (["x", "y"], second([[], []], symbol=["f", "a"]), "is a second root"),
        (["x", "y"], second([[None, 1], []], symbol=["f", "a"]), "has an empty position before a child"),
        (["x", "y"], second([[1], []], symbol=["f", None]), "the output `symbol` .* has no value"),
        (["x", "y"], second([[1], []], symbol=["f", ["a", "b"]]), "(?s)the output `symbol`.*one whole value"),
    ],
)
def test_an_error_names_the_pair(sources, targets, message):
    sides = [terms(side) if isinstance(side, list) else side for side in (sources, targets)]
    with pytest.raises(DataError, match=message) as caught:
        prepared().log_likelihood(Structures.pairs(*sides))
    assert re.match(r"structure 1\b", str(caught.value))
    assert "known" not in str(caught.value)


def test_a_misspelt_label_is_told_by_the_outputs_name():
    targets = Structures.from_records([{"children": [[]], "nodes": {"symbl": ["a"]}}])
    with pytest.raises(DataError, match=r"(?s)`target.symbol` for the output `symbol`.*`from symbl`"):
        prepared().log_likelihood(Structures.pairs(terms(["x"]), targets))


def test_unseen_symbols_of_a_source_are_one_unknown_token():
    logs = prepared().log_likelihood(Structures.pairs(terms(["v", "w", "x"]), terms(["a"] * 3)))
    assert logs[0] == logs[1] != logs[2]


def test_an_ordinary_model_reads_an_attribute_that_is_named_like_a_fact():
    model = interpreted('model M over trees\ninput u : real from "(depth)"\nstate h : real\nh = u')
    assert model.states(terms(["a"]).with_attributes(nodes={"(depth)": [5.0]}))["h"].tolist() == [5]


def test_the_order_of_generation_takes_deep_and_wide_trees():
    count = 50_000
    chain, star = (
        [*([node + 1] for node in range(count - 1)), []],
        [list(range(1, count)), *[[]] * (count - 1)],
    )
    targets = Targets(Structures.from_records([{"children": chain}, {"children": star}]), paired=False)
    assert targets.order.tolist() == list(range(2 * count))
    assert targets.fact("(depth)").data.tolist() == [*range(count), 0, *[1] * (count - 1)]


@pytest.mark.parametrize(
    ("lines", "best"),
    [
        ("output y : count\ny ~ Binomial(3, 0.9)", 3),
        ("output y : count\ny ~ ZeroInflated(0.1, Binomial(2 + depth, 0.9))", 2),
        ("output y : count\ny ~ if supersource then Poisson(20.5) else Binomial(1, 0.9)", 20),
        ("output y : real\ny ~ Binomial(4, 0.7)", 3),
        ("output y : real[2]\ny ~ Bernoulli([0.3, 0.8])", [0, 1]),
    ],
)
@pytest.mark.parametrize("beam", [1, 5])
def test_a_search_tries_only_values_that_the_distribution_has(lines, best, beam):
    model = interpreted(f"model M generates trees(outdegree = 1)\nleaf = 1\n{lines}")
    tree = model.generate(beam=beam)
    assert tree.nodes["y"].tolist() == [best]
    np.testing.assert_allclose(tree.graph["log_probability"], model.log_likelihood(tree))


def test_a_reduction_that_reads_nothing_of_the_source_still_runs_over_it():
    text = "model M over trees generates trees\nleaf = 1\nlast = 1\noutput y : count\ny = sum(v in source: 1)"
    assert interpreted(text).generate(terms(["a(b, c)", "a"])).nodes["y"].tolist() == [3, 1]


WRONG = """
model M over trees generates trees
input  u : real
state  s : real in source
output z : real
leaf ~ Bernoulli(sigmoid(z))
last ~ Bernoulli(0.5)
"""


@pytest.mark.parametrize(
    ("mean", "of_source", "code"),
    [
        *(
            (mean, "u", "RN116")
            for mean in ("z", "q^0 z", "previous^0 z", "q q^-1 z", "q1^-1 z", "elder^-1 z")
        ),
        *((mean, "u", "RN116") for mean in ("leaf * 1", "outdegree", "height", "degree")),
        *((f"sum(k in {over}: 1)", "u", "RN116") for over in ("children", "parents", "neighbors", "nodes")),
        ("log_density(Normal(0, 1), z)", "u", "RN116"),
        ("sum(v in source: z)", "u", "RN116"),
        *((mean, "u", "RN117") for mean in ("u", "q s", "sum(v in source: z[v])")),
        *(("0", of_source, "RN116") for of_source in ("z", "q z", "sum(v in nodes: z[v])")),
        ("0", "elder u", "RN105"),
    ],
)
def test_no_model_reads_what_is_not_yet_generated(mean, of_source, code):
    with pytest.raises(recnet.ModelError, match=code):
        recnet_dsl.parse(f"{WRONG}s = {of_source}\nz ~ Normal({mean}, 1)\n")


def test_residuals_are_those_of_the_target_unless_it_has_hidden_states():
    with pytest.raises(RecnetError, match="descendants for its past"):
        prepared().residuals(PAIRS)
    model = interpreted(TEXT.replace("edge X -> X : q", "X = supersource"))
    model.prepare(PAIRS)
    found = model.residuals(PAIRS)["size"]
    assert blank(found).tolist() == IN_SOURCE.tolist()
    errors = PAIRS.targets.nodes["size"] - model.predict(PAIRS)["size"][~IN_SOURCE]
    np.testing.assert_allclose(found[~IN_SOURCE], errors, atol=1e-9)


def test_a_label_cannot_take_the_attribute_of_a_fact():
    with pytest.raises(recnet_dsl.ModelError, match="kept for the target's shape"):
        recnet_dsl.parse(TEXT.replace("size   : real", 'size : real from "(depth)"'))


COIN = """
model Coin generates trees(outdegree = 1)
leaf ~ Bernoulli(0.5)
"""


def test_a_cut_tree_is_not_taken_for_a_whole_target_in_silence(monkeypatch):
    monkeypatch.setattr(recnet.limits, "generated_nodes", 1)
    with pytest.warns(recnet.DataWarning, match="not whole"):
        trees = interpreted(COIN).generate(count=20, seed=0)
    cut = trees.graph["cut"].astype(bool)
    with pytest.warns(recnet.DataWarning, match=f"{cut.sum()} of 20 .* first in structure {cut.argmax()};"):
        interpreted(COIN).log_likelihood(trees)
    interpreted(COIN).log_likelihood(trees[~cut])
    marked = PAIRS.targets.with_attributes(graph={"log_probability": [-1.0, None], "cut": [False, True]})
    with pytest.warns(recnet.DataWarning, match="first in structure 1;"):
        interpreted(TEXT).fit(Structures.pairs(PAIRS.sources, marked), epochs=1)


def test_a_count_past_the_memory_is_refused():
    with pytest.raises(recnet.LimitError, match="lower `count`"):
        interpreted(COIN).generate(count=10**15, seed=0)
