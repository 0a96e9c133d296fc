"""Every view of a generator, and the attention of a pair's target to its source."""

import json
import re
import shutil
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import softmax

import recnet
import recnet_dsl
from recnet import Structures, views
from recnet.cli.inspecting import inspect
from recnet.encoding.unfold import node_of
from recnet.views import as_latex, pictures
from recnet.views.attention import weighed
from recnet.views.page.readings import take_readings
from recnet.views.page.tracing import trace
from recnet.views.page.waves import waves
from recnet.views.unfolded import drawn_size, size_of, unfold_for_view
from tests.generation import models
from tests.support.pages import page_of, prepared, texts

needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")
TREE, WORDS = Structures.from_terms(["a(b(a), b)"]), Structures.from_sequences([list("xyz")])
PAIR = Structures.pairs(WORDS, TREE)
ORDER = [6, 4, 3, 5]
RING = Structures.from_records([{"children": [[1], [2], [0, 2]], "nodes": {"symbol": list("xyz")}}])
DATA = {
    "GRAMMAR": Structures.from_terms(["f(a, f(b, a))"]),
    "SIBLINGS": TREE,
    "COUNTED": PAIR,
    "HIDDEN": Structures.pairs(Structures.from_terms(["x(y, z)"]), TREE),
    "CYCLIC": Structures.pairs(RING, Structures.from_terms(["a(b)"])),
}
each_model = pytest.mark.parametrize("name", DATA)
INTERNAL = re.compile(r"known \w|\(depth\)|\(in target\)|\(leaf\)|target\.symbol")

# `one` has a mask and is not taken at the root. `two` has two heads. The scores of `symbol` are uncertain.
ATTENDING = """model Attending over sequences generates trees
input  word   : categorical(*) from symbol
state  read   : real[2] in source
state  h, one : real[2]
state  two    : real[2, 2]
state  X      : categorical(2)
output symbol : categorical(*)
param E : real[word, 2] = normal(0, 1)
param S : real[symbol, 2] = normal(0, 1)
param K, Q : real[2, 2] = normal(0, 1)
read = 2 * E[word] - q^-1 read
h = sin(S[previous symbol] + previous one + sum(q two) + 1)
one = if supersource then h else attend(v in source: if word[v] == y then log(0) else h @ read[v], read[v])
two = attend(v in source: h * (K @ read[v]), outer(read[v], h))
edge X -> X : q
symbol ~ Categorical(logits = S @ attend(v in source: Q[X] @ read[v], read[v]))
edge h -> outdegree
"""


@cache
def model_of(name):
    return prepared(getattr(models, name), DATA[name])


@cache
def attending():
    return prepared(ATTENDING, PAIR)


def groups(svg, kind):
    found = ElementTree.fromstring(svg).iterfind(f".//*[@class='rn-{kind}']")
    return [{key.removeprefix("data-"): value for key, value in each.items()} for each in found]


@needs_dot
@each_model
def test_the_views_show_the_model_as_it_is_written(name):
    model, data = model_of(name), DATA[name]
    network, header = model.network, getattr(models, name).split("\n")[1]
    shown = [views.render(network, each, format) for each in (None, data) for format in views.FORMATS]
    shown += [
        as_latex.render(network),
        *(each._repr_html_() for each in (model, recnet.unfold(network, data))),
    ]
    assert shown[0].startswith(f"{header}\n")
    assert [found for text in shown for found in INTERNAL.findall(text)] == []


@each_model
def test_the_expansion_is_the_same_model(name):
    network = model_of(name).network
    again = recnet_dsl.parse(recnet_dsl.expand(network))
    assert (again.signature, set(again.edges), again.rewrites) == (network.signature, set(network.edges), ())


@each_model
def test_no_wave_reads_a_later_one_and_the_target_comes_last(name):
    unfolded = unfold_for_view(model_of(name).network, DATA[name])
    found = waves(unfolded)
    turn = {vertex: at for at, wave in enumerate(found) for vertex in wave.vertices}
    assert all(turn.get(arc.source, -1) <= turn[arc.target] for arc in unfolded.graph.arcs)
    last = [{node_of(place) for _, place in wave.vertices} for wave in found[-len(unfolded.generated) :]]
    assert last == [{node} for node in unfolded.generated]


def test_text_and_json_tell_the_sides_apart():
    network = model_of("COUNTED").network
    text, document = views.render(network, PAIR), json.loads(views.render(network, PAIR, "json"))
    assert "Source: the steps in time order, each the child of the next\n  [0] x\n  [1] y\n  [2] z\n" in text
    assert "in the order of generation\n  [6] a\n  ├─1─ [4] b\n  │    └─1─ [3] a\n  └─2─ [5] b\n" in text
    assert (document["waves"], document["generated"]) == ([[0], [1], [2]], ORDER)
    assert [node["side"] for node in document["nodes"]] == ["source"] * 3 + ["target"] * 4
    assert document["costs"]["operations"]["source_node"]["multiply_adds"] >= 9
    # Three heights, and then the root, a child, and its child or its sibling.
    assert document["costs"]["waves"] == 3 + 3
    whole = json.loads(views.render(network, None, "json"))
    assert (whole["structures"]["kind"], whole["generates"]["kind"]) == ("sequences", "trees")
    assert {over for edge in whole["edges"] for over in edge["links"].values()} == {"source"}
    assert json.loads(views.render(model_of("GRAMMAR").network, None, "json"))["structures"] is None


def test_the_equations_are_sorted_by_side():
    source, target = as_latex.render(model_of("COUNTED").network).split("At each node of the target")
    assert "query" not in source
    assert r"\mathrm{elder}" in target
    assert r"\mathrm{source}" in target


def test_the_limit_counts_each_variable_on_its_own_side():
    network = model_of("COUNTED").network
    graph = recnet.unfold(network, PAIR)
    vertices = sum(place != "frontier" for _, place in graph.vertices)
    pooled = sum(arc.shift.over_nodes and arc.target[1] != "structure" for arc in graph.arcs)
    assert drawn_size(network, size_of(network, PAIR)) == vertices + pooled


def test_a_part_of_a_target_has_the_source_and_every_arc_at_its_nodes():
    network = attending().network
    part, whole = unfold_for_view(network, PAIR, around=3, radius=0), recnet.unfold(network, PAIR)
    assert (part.given, part.generated) == ([0, 1, 2], [3])
    at_the_node = [{a for a in g.arcs if 3 in (a.source[1], a.target[1])} for g in (part.graph, whole)]
    assert at_the_node[0] == at_the_node[1]
    assert {place for _, place in part.graph.vertices} <= {0, 1, 2, 3, "frontier"}


def test_an_edge_out_of_an_output_has_its_code():
    assert all(trace(model_of("SIBLINGS").network, "float32").edges)


def test_the_shape_is_observed_where_it_is_drawn():
    sites = [(name, node) for name in ("symbol", "leaf", "last") for node in ORDER]
    found, _ = take_readings(model_of("HIDDEN"), DATA["HIDDEN"], sites)
    observed = {
        name: [r.observed for r in found if r.variable == name] for name in ("symbol", "leaf", "last")
    }
    assert observed == {"symbol": list("abab"), "leaf": list("0011"), "last": list("01")}


@needs_dot
def test_the_junction_tree_lies_in_the_target():
    cliques = groups(pictures.junction(unfold_for_view(model_of("HIDDEN").network, DATA["HIDDEN"])), "clique")
    assert {clique["members"] for clique in cliques} == {"X[3] X[4]", "X[4] X[5] X[6]"}


def test_the_weights_are_the_softmax_of_the_scores_and_give_the_states():
    model = attending()
    states, (one, two, uncertain) = model.states(PAIR), weighed(model, PAIR, ORDER)
    read, h = states["read"][:3], states["h"][3:]
    expected = softmax(np.where([False, True, False], -np.inf, h @ read.T), axis=1)
    assert one.weights[0, :3] == pytest.approx(expected[:3], abs=1e-6)
    assert one.weights[0, :3] @ read == pytest.approx(states["one"][3:6], abs=1e-6)
    assert np.isnan(one.weights[0, 3]).all()
    keys = read @ model.params["K"].T
    assert two.weights == pytest.approx(softmax(np.einsum("th,sh->hts", h, keys), axis=2), abs=1e-6)
    assert two.weights.std() > 0.02
    assert (uncertain.name, uncertain.weights) == ("symbol, line 16", None)


def test_the_picture_has_a_cell_for_each_weight_or_else_plain_lines():
    model = attending()
    unfolded = unfold_for_view(model.network, PAIR)
    plain, fitted = pictures.structure(unfolded), pictures.structure(unfolded, model)
    assert (len(groups(plain, "attention")), groups(plain, "weight")) == (3 * 4 * 3, [])
    assert [int(node["node"]) for node in groups(plain, "node")] == [0, 1, 2, *ORDER]
    tables = dict(head for each in weighed(model, PAIR, ORDER) for head in each.heads())
    cells = groups(fitted, "weight")
    assert len(cells) == 3 * 3 + 2 * 4 * 3
    for cell in cells:
        expected = tables[cell["of"]][int(cell["node"]) - 3, int(cell["read"])]
        assert float(cell["weight"]) == pytest.approx(expected, rel=1e-5)


def test_pairs_display_themselves_and_their_labels_stay_text():
    odd = Structures.from_sequences([["<b>&", "y"]])
    pair = Structures.pairs(odd, odd)
    model = prepared(ATTENDING, pair)
    for shown in pair._repr_html_(), pictures.structure(unfold_for_view(model.network, pair), model):
        assert "rn-pair" in shown
        assert "&lt;b&gt;&amp;" in shown
        assert "<b>" not in shown


def test_the_page_lights_a_nodes_attention_and_steps_through_the_target(visit):
    model = model_of("COUNTED")
    page, weights = visit(page_of(model, PAIR)), weighed(model, PAIR, ORDER)[0].weights[0]
    page.hover('#structure .rn-node[data-node="4"]')
    assert (
        page.locator(".rn-weight.lit").count() == page.locator('.rn-weight.lit[data-node="4"]').count() == 3
    )
    assert f"goes to [{weights[1].argmax()}]" in texts(page, "#caption")[0]
    page.hover('.rn-weight[data-node="5"][data-read="1"]')
    assert page.locator(".rn-weight.lit").count() == page.locator(".rn-attention.lit").count() == 1
    share = re.fullmatch(r"Node \[5\] b gives (.*)% of .* to \[1\] y\.", texts(page, "#caption")[0])
    assert float(share[1]) == pytest.approx(100 * weights[2, 1], abs=0.06)
    page.click("button[data-tour=waves]")
    captions = []
    for _ in range(8):
        page.keyboard.press("ArrowRight")
        captions += texts(page, "#caption")
    assert all("of the source" in caption for caption in captions[:3])
    assert [int(re.search(r"\[(\d)\]", caption)[1]) for caption in captions[4:]] == ORDER


def test_the_command_pairs_a_source_with_a_given_or_a_generated_target(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(inspect, [*map(str, arguments), "--format", "json"])

    def labels(result):
        return [node["label"] for node in json.loads(result.stdout)["nodes"]]

    (text := tmp_path / "model.rn").write_text(models.COUNTED)
    model_of("COUNTED").save(fitted := tmp_path / "model.safetensors")
    assert labels(run(text, "--term", "y(x)", "--target", "a(b)")) == list("xyba")
    made = model_of("COUNTED").generate(Structures.from_terms(["y(x)"]))
    assert labels(run(fitted, "--term", "y(x)")) == ["x", "y", *made.nodes["symbol"]]
    assert "--term with --target" in run(text, "--term", "y(x)").stderr
    assert "give --term too" in run(text, "--target", "a").stderr
