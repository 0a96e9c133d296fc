"""The views of variables per structure, reductions over `nodes`, parameters per node and Gaussian states."""

import json
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet import Structures, views
from recnet.views import as_dot, as_latex, pictures
from recnet.views.page.readings import take_readings
from recnet.views.page.tracing import trace
from recnet.views.page.waves import waves
from recnet.views.unfolded import unfold_for_view
from recnet_dsl import LimitError, limits
from tests.support.pages import page_of, prepared, press, texts

READOUT = recnet_dsl.parse("""model Readout over trees
input  symbol : categorical(*)
state  h, z   : real[2]
state  g      : real[2] per structure
output y      : real per structure
param  t      : positive[2] per node

edge symbol -> h
edge h -> h : q[k]^-1
edge h -> g
z = t * g + attend(v in nodes: h @ h[v], h[v])
edge g, z -> y
""")
MIXTURE = recnet_dsl.parse("""model Mixture over sequences
state  R : categorical(2) per structure
state  X : categorical(3)
output y : real

R ~ Categorical([0.5, 0.5])
edge R -> X
edge X -> X : q^-1
edge X -> y
""")
LEVEL = """model Level over sequences
state  level  : real
output volume : real

level  ~ if leaf then Normal(0, 3) else Normal(q^-1 level, 1)
volume ~ Normal(level, 4)
"""
WHOLE = Path(__file__).parents[1] / "dsl" / "per_structure.rn"
TREE = Structures.from_terms(["f(a, g(b))"])
CHAIN = Structures.from_terms(["a(b(c))"])
needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")


def groups(svg, kind):
    return [g.attrib for g in ElementTree.fromstring(svg).iter() if kind in g.get("class", "").split()]


def test_a_variable_per_structure_has_one_vertex():
    graph = recnet.unfold(READOUT, TREE)
    assert Counter(name for name, _ in graph.vertices) == {"symbol": 4, "h": 4, "z": 4, "g": 1, "y": 1}
    into = {target: {arc.source for arc in graph.arcs if arc.target == target} for target in graph.vertices}
    every_h = {("h", node) for node in range(4)}
    assert into["g", "structure"] == every_h
    assert into["z", 1] == every_h | {("g", "structure")}


@pytest.mark.full
def test_attention_over_a_huge_structure_is_not_unfolded():
    count = 200_000
    star = Structures.from_records([{"children": [[]] * count + [list(range(count))]}])
    with pytest.raises(LimitError, match="each pair of nodes"):
        recnet.unfold(READOUT, star)


def test_a_latent_class_joins_the_steps_that_a_state_would_separate():
    graph = recnet.unfold(MIXTURE, CHAIN)
    assert not graph.independent(("y", 0), ("y", 2), given=("X", 1))
    assert graph.independent(("y", 0), ("y", 2), given=[("X", 1), ("R", "structure")])


def test_the_text_lists_the_structure_after_its_nodes():
    lines = [" ".join(line.split()) for line in views.render(READOUT, TREE).splitlines()]
    assert lines[-4:] == [
        "[structure]",
        "g[structure] <- h[every node]",
        "y[structure] <- g[structure]",
        "<- z[every node]",
    ]
    lines = [" ".join(line.split()) for line in views.render(READOUT).splitlines()]
    assert {"state g real[2] per structure", "t positive[2] per node", "h -> g : [v] v in nodes"} < set(lines)


def test_a_parameter_per_node_counts_once_for_each_node():
    counts = [
        json.loads(views.render(READOUT, tree, "json", data_set=tree))["costs"]["parameters"]
        for tree in Structures.from_terms(["a(a)", "a(a, a, a, a)"])
    ]
    assert counts[1] - counts[0] == 2 * 3
    assert "2 nodes + " in views.render(READOUT)


def test_the_equations_per_structure_have_their_own_heading():
    nodes, once = as_latex.render(READOUT).split("Once for each structure")
    assert (nodes.count(r"\eq{"), once.count(r"\eq{")) == (2, 2)
    assert r"\mathrm{mean}}\limits_{v \in \mathrm{nodes}}" in once


@pytest.mark.parametrize(("network", "structure"), [(READOUT, TREE), (MIXTURE, CHAIN)])
def test_each_wave_comes_after_all_that_it_reads(network, structure):
    unfolded = unfold_for_view(network, structure)
    turn = {vertex: at for at, wave in enumerate(waves(unfolded)) for vertex in wave.vertices}
    assert set(turn) == {v for v in unfolded.graph.vertices if v[0] != "symbol" and v[1] != "frontier"}
    for arc in unfolded.graph.arcs:
        within_node = not arc.shift.steps and arc.source[1] == arc.target[1]
        assert turn.get(arc.source, -1) < turn[arc.target] + within_node


@needs_dot
@pytest.mark.parametrize("around", [None, 0])
@pytest.mark.parametrize(("network", "structure"), [(READOUT, TREE), (MIXTURE, CHAIN)])
def test_a_picture_has_every_vertex_and_arc_and_a_card_for_the_structure(network, structure, around):
    unfolded = unfold_for_view(network, structure, around, radius=1)
    graph, svg = unfolded.graph, pictures.encoding(unfolded)
    assert {(g["data-variable"], g["data-node"]) for g in groups(svg, "rn-vertex")} == {
        (name, str(node)) for name, node in graph.vertices
    }
    assert [(g["data-source-node"], g["data-target-node"]) for g in groups(svg, "rn-edge")] == [
        (str(arc.source[1]), str(arc.target[1])) for arc in graph.arcs
    ]
    assert [g["data-node"] for g in groups(svg, "rn-node")][-1] == "structure"
    assert as_dot.encoding(unfolded).count(" -> ") == len(graph.arcs)
    assert "per structure" in pictures.recursive(network)


@needs_dot
def test_an_empty_structure_still_has_its_variables_per_structure():
    svg = pictures.encoding(unfold_for_view(READOUT, Structures.from_records([{"children": []}])))
    assert [g["data-variable"] for g in groups(svg, "rn-vertex")] == ["g", "y"]


def test_attention_over_many_nodes_is_drawn_only_in_part():
    wide = Structures.from_terms([f"f({', '.join('a' * 300)})"])
    with pytest.raises(LimitError, match="each edge through `nodes`"):
        unfold_for_view(READOUT, wide)
    graph = unfold_for_view(READOUT, wide, around=-1).graph
    assert 1000 < sum(arc.shift.over_nodes for arc in graph.arcs) <= limits.drawing_vertices


def test_the_reading_of_a_gaussian_state_is_its_posterior_mean_and_deviation():
    step = Structures.from_records([{"children": [[]], "nodes": {"volume": [5.0]}}])
    model = prepared(LEVEL, step)
    (reading,), _ = take_readings(model, step, [("level", 0)])
    # With the deviations 3 and 4, the observation has the weight 9 / 25.
    assert reading.kind == "posterior"
    np.testing.assert_allclose([float(*reading.entries), float(*reading.deviations)], [1.8, 2.4], rtol=1e-5)


@pytest.mark.full
def test_the_page_shows_the_numbers_of_the_structure_and_steps_through_them(visit):
    labelled = Structures.from_records([{**TREE.to_records()[0], "graph": {"y": 1.5}}])
    page = visit(page_of(prepared(READOUT.text.replace(" per node", ""), labelled), labelled))
    assert any("observed 1.5" in row for row in texts(page, '#values tr[data-node="structure"]'))
    page.locator('#encoding .rn-vertex[data-variable="g"]').dispatch_event("pointerover")
    page.locator('#encoding .rn-vertex[data-variable="g"]').dispatch_event("click")
    assert texts(page, "#caption")[0].startswith("g for the whole structure: 4 edges in, 5 out.")
    page.get_by_text("Waves", exact=True).click()
    press(page, *["ArrowRight"] * 4)
    assert texts(page, "#caption")[0].startswith("Forwards: g for the whole structure.")


def test_every_edge_of_a_model_with_all_the_constructs_has_its_code():
    network = recnet_dsl.parse(recnet_dsl.read_model(WHOLE))
    assert all(trace(network, "float64").edges)


def test_the_costs_name_the_method_and_count_the_values_of_the_classes():
    network = recnet_dsl.parse(recnet_dsl.read_model(WHOLE))
    assert json.loads(views.render(network, None, "json"))["costs"]["inference"] == {
        "method": "Gaussian elimination",
        "largest_clique": None,
        "latent_class_values": 2,
    }
    assert unfold_for_view(network, TREE).method().name == "Gaussian elimination"
    assert pictures.junction(unfold_for_view(network, TREE)) is None
