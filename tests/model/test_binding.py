import gc
import weakref

import numpy as np
import pytest

import recnet
from recnet.encoding.alphabets import Alphabet
from tests.model.cases import TAGGER, interpreted, points, records, tagger, trees


def echo(declaration, value="u", over="sequences", size=""):
    """A model whose state shows what its input was read as."""
    return interpreted(f"model M over {over}\n{declaration}\nstate s : real{size}\ns = {value}\n")


def seen(model, *dicts):
    return model.states(records(*dicts))["s"].tolist()


def refusal(call, *args):
    with pytest.raises(recnet.DataError) as caught:
        call(*args)
    return caught.value


@pytest.mark.parametrize(
    ("over", "children", "node", "words"),
    [
        ("trees(outdegree = 2)", [[], [], [], [0, 1, 2]], 3, "3 children"),
        ("trees(outdegree = 2)", [[], [None, None, 0]], 1, "position 3"),
        ("trees", [[], [0], [0], [1, 2]], 0, "shared"),
        ("trees", [[1, 1], []], 1, "shared"),
        ("dags(indegree = 1)", [[], [0], [0]], 0, "indegree is 1"),
        ("sequences", [[], [], [0, 1]], 2, "over sequences"),
        ("nodes", [[], [0]], 1, "over nodes"),
    ],
)
def test_structures_outside_the_class_are_refused_at_the_node(over, children, node, words):
    model = echo("input u : real", over=over)
    good, bad = {"nodes": {"u": [1]}}, {"children": children, "nodes": {"u": [1] * len(children)}}
    error = refusal(seen, model, good, bad)
    assert (error.structure, error.node) == (1, node)
    assert words in str(error)


def test_empty_positions_past_the_bound_are_no_children():
    model = echo("input u : real", "u + q1^-1 s", over="trees(outdegree = 1)")
    assert seen(model, {"children": [[], [0, None, None]], "nodes": {"u": [1, 2]}}) == [1, 3]


def test_a_forest_is_refused_only_where_a_supersource_is_needed():
    forest = {"children": [[], []], "nodes": {"u": [1, 2]}}
    assert seen(echo("input u : real", over="trees"), forest) == [1, 2]
    model = echo("input u : real", "u + depth", over="trees")
    assert "with_supersource" in str(refusal(seen, model, forest))
    assert model.states(records(forest).with_supersource(u=0))["s"].tolist() == [2, 3, 0]


def test_an_input_comes_from_the_structure_where_its_nodes_lack_it():
    model = echo("input u : real optional")
    own = {"nodes": {"u": [1, None]}, "graph": {"u": 9}}
    borrowed = {"nodes": {"other": [0, 0]}, "graph": {"u": 5}}
    assert seen(model, own) == [1, 0]
    assert seen(model, borrowed) == [5, 5]
    assert seen(model, own, borrowed) == [1, 0, 5, 5]


def test_an_output_at_the_supersource_prefers_the_structures_value():
    model = interpreted("model M over trees\noutput y : real at supersource\ny ~ Normal(0, 1)\n")
    on_root = {"children": [[1], []], "nodes": {"y": [2, "not read"]}}
    data = records(
        on_root, on_root | {"graph": {"y": 3}}, {"children": [], "graph": {"y": 1}}, {"children": []}
    )
    constant = -0.5 * np.log(2 * np.pi)
    assert model.log_likelihood(data) == pytest.approx([constant - 2, constant - 4.5, constant - 0.5, 0])


def test_links_are_read_where_they_exist():
    model = echo("input e : real per link", "sum(k in positions: e[k])", over="trees(outdegree = 3)")
    children = [[], [], [0, None, 1]]
    assert seen(model, {"children": children, "links": {"e": [[], [], [1, None, 4]]}}) == [0, 0, 5]
    assert seen(model, {"children": children, "links": {"e": [[], [], [1, 100, 4]]}}) == [0, 0, 5]
    assert seen(model, {"children": [[]]}) == [0]
    error = refusal(seen, model, {"children": children, "links": {"e": [[], [], [1, None, None]]}})
    assert error.node == 2
    assert "position 3" in str(error)


def test_a_missing_attribute_names_those_that_exist():
    error = refusal(seen, echo("input u : real from weight"), {"nodes": {"mass": [1]}, "graph": {"id": 7}})
    assert all(word in str(error) for word in ("`weight`", "`mass`", "`id`"))
    assert "`symbol`" in str(refusal(interpreted(TAGGER).prepare, recnet.Structures.from_terms(["f(a)"])))


def test_an_optional_input_that_is_nowhere_reads_as_zeros_with_a_warning():
    with pytest.warns(UserWarning, match="no attribute `u`.*`mass`"):
        assert seen(echo("input u : real optional"), {"nodes": {"mass": [1]}}) == [0]


@pytest.mark.parametrize(
    ("declaration", "value", "bad", "words"),
    [
        ("real", "u", None, "optional"),
        ("real", "u", float("inf"), "finite"),
        ("real", "u", "tall", "'tall' is not a number"),
        ("count", "u", -1, "-1 is not a count"),
        ("count", "u", 0.5, "0.5 is not a count"),
        ("categorical(3)", "u", 3, "3 is out of range"),
        ("categorical(3)", "u", -1, "-1 is out of range"),
        ("categorical(3)", "u", 2**32 + 1, "4294967297 is out of range"),
        ("categorical(3)", "u", "x", "'x' is out of range"),
        ("categorical(3)", "u", 1.5, "1.5 is out of range"),
        ("categorical(3)", "u", [0, 1], "one of these"),
        ('categorical{"1", green}', "sum(onehot(u))", "gren", "did you mean `green`"),
    ],
)
def test_a_bad_value_is_refused_at_its_node(declaration, value, bad, words):
    model = echo(f"input u : {declaration}", value)
    error = refusal(seen, model, {"nodes": {"u": [1]}}, {"nodes": {"u": [1, 1, bad]}})
    assert (error.structure, error.node) == (1, 2)
    assert words in str(error)


def test_vectors_must_be_whole_and_of_the_declared_size():
    model = echo("input u : real[2] optional", size="[2]")
    assert seen(model, {"nodes": {"u": [[1, 2], None]}}) == [[1, 2], [0, 0]]
    assert "part" in str(refusal(seen, model, {"nodes": {"u": [[1, None]]}}))
    assert "3 numbers" in str(refusal(seen, model, {"nodes": {"u": [[1, 2, 3]]}}))
    assert "1 number," in str(refusal(seen, model, {"nodes": {"u": [1]}}))


def test_a_number_too_large_for_the_dtype_is_refused():
    model = interpreted("model M over nodes\ninput u : real\nstate s : real\ns = u\n", dtype="float32")
    assert "too large for float32" in str(refusal(model.states, points(u=[1e100])))


@pytest.mark.parametrize(
    ("kind", "distribution", "good", "bad"),
    [("real", "Exponential(1)", 0, -1), ("real[2]", "Bernoulli([0.5, 0.5])", [0, 1], [0, 0.5])],
)
def test_an_output_must_be_in_its_distributions_support(kind, distribution, good, bad):
    model = interpreted(f"model M over nodes\noutput y : {kind}\ny ~ {distribution}\n")
    assert refusal(model.log_likelihood, points(y=[good, bad])).structure == 1


def test_one_of_these_sums_the_probabilities():
    model = interpreted(
        "model M over nodes\noutput y : categorical{a, b, c}\ny ~ Categorical([0.5, 0.3, 0.2])\n"
    )
    data = points(y=["a", ["b", "c"], ["c", "a"], ["b"], None])
    assert np.exp(model.log_likelihood(data)) == pytest.approx([0.5, 0.5, 0.7, 0.3, 1])
    assert model.score(data)["y.accuracy"] == 0.5
    error = refusal(model.log_likelihood, points(y=["a", ["b", "d"]]))
    assert error.structure == 1
    assert "'d'" in str(error)


def test_a_number_and_its_text_are_one_category():
    model = echo("input u : categorical(4)")
    assert seen(model, {"nodes": {"u": [3, "3", 3.0, "0"]}}) == [3, 3, 3, 0]


def test_an_open_alphabet_is_sorted_as_text_and_ends_with_a_zero_slot():
    model = interpreted(
        "model M over nodes\ninput u : categorical(*)\nstate s : real\nparam E : real[u]\ns = E[u]\n"
    )
    model.prepare(points(u=[10, 2, 1, 2]))
    assert model.alphabets == {"u": [1, 10, 2]}
    assert model.params["E"].shape == (4,)
    assert model.params["E"][-1] == 0
    model.params["E"] = [1, 10, 2, -7]
    assert model.states(points(u=["2", "10", "new"]))["s"].tolist() == [2, 10, -7]


def test_the_alphabet_of_a_subset_holds_only_its_own_values():
    model = interpreted(TAGGER)
    model.prepare(trees()[1:])
    assert model.alphabets["word"] == ["bad", "film"]


def test_a_given_alphabet_keeps_its_order_and_is_fixed_once():
    model = interpreted(TAGGER)
    model.prepare(trees(), alphabets={"word": np.array(["zebra", "good"])})
    model.params["E"] = [[1, 1, 1], [0.5, 0.5, 0.5], [0, 0, 0]]
    model.prepare(trees())
    assert model.alphabets["word"] == ["zebra", "good"]
    assert model.states(trees())["h"][:2, 0] == pytest.approx([np.tanh(0.5), 0])
    with pytest.raises(recnet.RecnetError, match="already fixed"):
        model.prepare(trees(), alphabets={"word": ["good"]})


@pytest.mark.parametrize(
    ("alphabets", "words"),
    [
        ({"word": [3, "3"]}, "twice"),
        ({"label": [0]}, "`word`"),
        ({"word": "abc"}, "list"),
        ({"word": [None]}, "None"),
    ],
)
def test_a_bad_given_alphabet_is_refused(alphabets, words):
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(TAGGER).prepare(trees(), alphabets=alphabets)


def test_an_autoregressive_input_shares_the_alphabet_and_is_read_by_predict():
    model = interpreted(
        "model M over sequences\ninput before : categorical(*) from y\nstate s : real[2]\n"
        "output y : categorical(*)\nparam E : real[before, 2]\nparam C : real[y, 2]\n"
        "s = E[q^-1 before]\ny ~ Categorical(logits = C @ s)\n"
    )
    data = records({"nodes": {"y": ["a", "b", "a"]}})
    model.prepare(data)
    assert model.alphabets == {"before": ["a", "b"], "y": ["a", "b"]}
    model.params.update({"E": [[0, 1], [1, 0], [0, 0]], "C": [[1, 0], [0, 1], [0, 0]]})
    assert model.predict(data)["y"][1:].tolist() == ["b", "a"]


def test_subsets_do_not_pay_for_the_vocabulary_again(monkeypatch):
    model, data = tagger(), trees()
    model.predict(data[0])
    monkeypatch.setattr(Alphabet, "table", lambda *_: pytest.fail("the vocabulary was mapped again"))
    assert len(model.predict(data[1])["label"]) == 3


def test_recent_data_is_bound_once_and_not_kept_alive():
    model, data = tagger(), trees()
    observations = model._state.bind(data)
    assert model._state.bind(data) is observations
    references = weakref.ref(data), weakref.ref(observations)
    del data, observations
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_null_outputs_are_not_filled_from_the_structure():
    model = interpreted("model M over sequences\noutput y : real\ny ~ Normal(0, 1)\n")
    nulls, lacking = {"nodes": {"y": [None, None]}}, {"nodes": {"other": [0, 0]}}
    assert model.log_likelihood(records(nulls | {"graph": {"y": 3}})).tolist() == [0]
    assert model.log_likelihood(records(lacking | {"graph": {"y": 3}})) == pytest.approx(
        -9 - np.log(2 * np.pi)
    )


def remembering(kind, equation, over="sequences"):
    return (
        f"model M over {over}\ninput p : {kind} from y\nstate s : real\noutput y : {kind}\n"
        f"param E : real[2] = [3, 5]\ns = {equation}\nedge s -> y\n"
    )


@pytest.mark.parametrize("backend", ["reference", pytest.param("compiled", marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("kind", "equation", "expected"),
    [
        ("categorical(2)", "if leaf then 7 else E[q^-1 p]", [7, 5, 0, 3]),
        ("real", "if q^-1 p == nil then E[0] else q^-1 p", [3, 1, 3, 0]),
    ],
)
def test_a_gap_reads_as_absent_history(kind, equation, expected, backend):
    model = interpreted(remembering(kind, equation), backend=backend)
    assert seen(model, {"nodes": {"y": [1, None, 0, 1]}}) == expected


def test_history_without_a_case_for_nil_is_required_only_where_it_is_read():
    equation = "if outdegree == 2 then T[q1^-1 p] else 0\nparam T : positive[2] = [3, 5]"
    model = interpreted(remembering("categorical(2)", equation, "trees(outdegree = 2)"))
    children = [[], [], [0, 1]]
    assert seen(model, {"children": children, "nodes": {"y": [1, None, None]}}) == [0, 0, 5]
    error = refusal(seen, model, {"children": children, "nodes": {"y": [None, 1, 1]}})
    assert error.node == 0
    assert "gap in its history" in str(error)


def test_an_input_from_a_states_attribute_is_no_history():
    model = interpreted(
        "model M over sequences\ninput p : categorical(2) from X\nstate X : categorical(2) from X\n"
        "output y : real\nparam a : real[p] = [-100, 100]\nX ~ Categorical([0.5, 0.5])\ny ~ Normal(a[p], 1)\n"
    )
    drawn = model.sample(records({"nodes": {"X": [0, 1]}}), seed=0)
    assert drawn.nodes["y"] == pytest.approx([-100, 100], abs=6)
    assert refusal(model.log_likelihood, records({"nodes": {"X": [0, None]}})).node == 1


@pytest.mark.parametrize(
    ("kind", "values", "spelled"),
    [
        ("categorical{1, 2, none}", [1, "none"], [1, 2, "none"]),
        ("categorical{1, 2, none}", ["1", "none"], ["1", "2", "none"]),
        ("categorical{1, 2, none}", ["1", 2], ["1", 2, "none"]),
        ("categorical{1, 2}", [1.0, None], [1, 2]),
        ("categorical{false, true}", [True, True], [False, True]),
        ("categorical{true, false, maybe}", [False, [True, "maybe"]], [True, False, "maybe"]),
        ("categorical{false, true}", ["true", "false"], ["false", "true"]),
        ("categorical(2)", [True, True], [False, True]),
    ],
)
def test_each_value_is_spelled_as_the_data_does(kind, values, spelled, tmp_path):
    model = interpreted(f"model M over nodes\noutput y : {kind}\nparam p : simplex[y]\ny ~ Categorical(p)\n")
    model.prepare(points(y=values))
    model.save(tmp_path / "saved")
    model = recnet.load(tmp_path / "saved", backend="reference")
    for value, row in zip(spelled, np.eye(len(spelled)), strict=True):
        model.params["p"] = row
        assert repr(model.predict(points(y=[None]))["y"].tolist()) == repr([value])
        assert model.log_likelihood(points(y=[value])).tolist() == [0]


@pytest.mark.parametrize("query", ["log_likelihood", "objective", "gradient"])
def test_a_likelihood_of_nothing_for_lack_of_the_attribute_warns(query, recwarn):
    model = interpreted("model M over nodes\noutput y, z : real\nparam m : real\ny, z ~ Normal(m, 1)\n")
    getattr(model, query)(points(y=[1]))
    getattr(model, query)(points(y=[None], z=[None]))
    assert not recwarn
    with pytest.warns(UserWarning, match="nothing is observed.*`y`.*`Y`"):
        getattr(model, query)(points(Y=[1]))


def test_an_empty_structures_output_reads_the_frontier():
    model = interpreted(
        "model M over trees\nstate h : real\noutput y : real at supersource\nfrontier h = 7\n"
        "h = 1 + q1^-1 h\ny ~ Normal(h, 1)\n"
    )
    assert model.predict(records({"children": []}, {"children": [[]]}))["y"].tolist() == [7, 8]
