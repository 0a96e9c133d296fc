"""The views of rounds, states per link and bags, over structures with cycles."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet import Structures, views
from recnet.encoding.unfold import InRound, node_of
from recnet.views import as_dot, as_latex, pictures
from recnet.views.page.readings import take_readings
from recnet.views.page.tracing import trace
from recnet.views.page.waves import waves
from recnet.views.unfolded import unfold_for_view
from recnet_dsl import limits
from tests.support.pages import page_of, prepared, press, texts

SMOOTH = """model Smooth over graphs
const R = 2
input  x : real
state  h : real for R rounds
output y : real per structure
start h = x
h = h / 2 + sum(k in neighbors: q[k] h) / 10
y ~ Normal(sum(v in nodes: h[v]), 1)
"""
WHOLE = recnet_dsl.parse(recnet_dsl.read_model(Path(__file__).parents[1] / "dsl" / "graphs.rn"))
SWEEPS = recnet_dsl.parse("""model Sweeps over trees(outdegree = 2)
state  h        : real for 2 rounds
state  up, down : real
state  m        : real per link
output y        : real
up = h + sum(k in children: q[k]^-1 up)
down = up + q down
m[k] = k
h = tanh(down + h + sum(k in positions: m[k]))
edge h -> y
""")
# A ring with a repeated link, a loop, and a node on its own.
CHILDREN = [[1], [2, 2], [0, 3], [3], []]
X = np.array([1.0, 2, 3, 4, 5])
TANGLE = Structures.from_records(
    [
        {
            "children": CHILDREN,
            "nodes": {"x": X.tolist(), "element": list("CCONS"), "words": ["a b", "b", "", "c", "a"]},
            "links": {"bond": [["s"], ["s", "d"], ["s", "s"], ["d"], []]},
            "graph": {"y": 1.0},
        }
    ]
)
TREE = Structures.from_terms(["f(a, g(b))"])
CASES = [
    (recnet_dsl.parse(SMOOTH), TANGLE),
    (recnet_dsl.parse(SMOOTH, constants={"R": 100}), TANGLE),
    (WHOLE, TANGLE),
    (WHOLE, Structures.from_records([{"children": []}])),
    (SWEEPS, TREE),
]
needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def groups(svg, kind):
    return [g.attrib for g in ElementTree.fromstring(svg).iter() if kind in g.get("class", "").split()]


def one_round():
    step = np.eye(5) / 2
    for parent, children in enumerate(CHILDREN):
        for child in children:
            step[parent, child] += 0.1
            step[child, parent] += 0.1
    return step


def test_the_text_of_the_recursive_network_says_what_a_round_computes():
    assert {
        "state m real[4] per link, for 2 rounds",
        "input words categorical(*) optional, many",
        "element -> m : q[k] k in neighbors, for the start",
        "m -> total : 1 as the round before left it",
        "for 2 rounds total, then whole, then the next m",
        "until stable the next h",
    } < set(lines_of(views.render(WHOLE)))
    assert "up from the leaves up, then down from the top down, then the next h" in views.render(SWEEPS)


def test_the_text_unfolds_each_round_and_draws_every_node_of_a_cycle():
    lines = lines_of(views.render(recnet_dsl.parse(SMOOTH), TANGLE))
    first = lines.index("h[3, round 0] <- x[3]")
    assert lines[first + 1 : first + 5] == [
        "h[3, round 1] <- h[3, round 0] 1, q1^-1, q1",
        "<- h[2, round 0] q2",
        "h[3] <- h[3, round 1] 1, q1^-1, q1",
        "<- h[2, round 1] q2",
    ]
    assert lines[3:6] == ["[4] 5.0", "[0] 1.0", "└─1─ [1] 2.0"]


def test_many_rounds_or_many_nodes_share_their_vertices(monkeypatch):
    lines = lines_of(views.render(CASES[1][0], TANGLE))
    assert {"All rounds share the vertices of h.", "h[4] <- x[4] for the start"} < set(lines)
    assert "<- h[4] from the round before" in lines
    monkeypatch.setattr(limits, "drawing_vertices", 20)
    assert len(unfold_for_view(CASES[0][0], TANGLE).graph.vertices) == 11


def test_json_names_each_vertex_once_by_its_round_and_link():
    found = json.loads(views.render(WHOLE, TANGLE, "json"))

    def key(variable, node, copy=None):
        return variable, node, json.dumps(copy or {}, sort_keys=True)

    vertices = Counter(
        key(v["variable"], v["node"], {name: v[name] for name in ("round", "link") if name in v})
        for v in found["vertices"]
    )
    assert set(vertices.values()) == {1}
    assert Counter(name for name, *_ in vertices)["m"] == 3 * 2 * sum(map(len, CHILDREN))
    assert {key(*edge[end]) for edge in found["edges"] for end in ("source", "target")} <= set(vertices)
    assert len(found["edges"]) == len(recnet.unfold(WHOLE, TANGLE).arcs)
    assert [(cycle["rounds"], cycle["unfolded"]) for cycle in found["cycles"]] == [
        (2, True),
        ("stable", False),
    ]


def test_costs_grow_with_the_rounds():
    def costs(rounds):
        network = recnet_dsl.parse(SMOOTH, constants={"R": rounds})
        return json.loads(views.render(network, TANGLE, "json"))["costs"]

    few, many = costs(2), costs(6)
    assert (
        many["operations"]["end_of_a_link"]["others"] == 3 * few["operations"]["end_of_a_link"]["others"] > 0
    )
    assert many["memory_bytes"]["training"] > few["memory_bytes"]["training"]
    assert many["rounds"] == [{"states": ["h"], "rounds": 6}]
    assert json.loads(views.render(SWEEPS, None, "json"))["costs"]["sweeps"] == 2 * 3


def test_equations_name_their_rounds():
    found = {(equation.kind, *equation.names): equation.latex for equation in as_latex.equations(WHOLE)}
    assert found["start", "h"] == "h^{(0)} = 0"
    assert found["equation", "m"].startswith(r"m^{(\mathrm{round} + 1)} [k] = ")
    assert r"q_{k} \, m^{(\mathrm{round})} [k]" in found["equation", "m"]
    assert found["equation", "m"].endswith(r"\text{ for 2 rounds}")
    assert "total^{" not in found["equation", "h"].replace("}^", "^")


@pytest.mark.full
@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_a_state_in_a_round_may_be_raised_and_transposed(tmp_path):
    text = "model M over graphs\nstate h : real[2] until stable\nh = h ** 2 + (h @ h) * q1^-1 h @ h"
    (tmp_path / "m.tex").write_text(as_latex.render(recnet_dsl.parse(text)))
    subprocess.run(["pdflatex", "-halt-on-error", "m.tex"], cwd=tmp_path, capture_output=True, check=True)
    assert (tmp_path / "m.pdf").exists()


@pytest.mark.parametrize(("network", "structure"), CASES)
def test_each_wave_comes_after_all_that_it_reads(network, structure):
    unfolded = unfold_for_view(network, structure)
    found = waves(unfolded)
    turn = {vertex: at for at, wave in enumerate(found) for vertex in wave.vertices}
    computed = [v for v in unfolded.graph.vertices if network.variables[v[0]].role != "input"]
    assert sorted(map(str, turn)) == sorted(str(v) for v in computed if v[1] != "frontier")
    for arc in unfolded.graph.arcs:
        within_node = not arc.shift.steps and node_of(arc.source[1]) == node_of(arc.target[1])
        together = within_node or found[turn[arc.target]].direction == "rounds"
        assert turn.get(arc.source, -1) < turn[arc.target] + together


@needs_dot
@pytest.mark.parametrize(("network", "structure"), CASES)
def test_a_picture_has_every_vertex_and_arc(network, structure):
    for around in [None, 1][: 1 + bool(structure.offsets[-1])]:
        unfolded = unfold_for_view(network, structure, around, radius=1)
        graph, svg = unfolded.graph, pictures.encoding(unfolded)
        drawn = [g for g in groups(svg, "rn-vertex") if g["data-node"] != "frontier"]
        count = sum(place != "frontier" for _, place in graph.vertices)
        assert len({(g["data-variable"], g["data-node"], g.get("data-copy")) for g in drawn}) == count
        assert len({(g["data-x"], g["data-y"]) for g in drawn}) == count
        assert len(groups(svg, "rn-edge")) == as_dot.encoding(unfolded).count(" -> ") == len(graph.arcs)


@needs_dot
@pytest.mark.parametrize(("network", "structure"), CASES)
def test_graphviz_lays_the_dot_out(network, structure):
    for text in views.render(network, structure, "dot"), views.render(network, None, "dot"):
        done = subprocess.run(["dot", "-Tsvg"], input=text, capture_output=True, text=True, check=True)
        assert (done.stderr, done.stdout.count('class="edge"')) == ("", text.count(" -> "))


def test_a_part_has_the_arcs_of_the_whole_that_touch_it():
    part = unfold_for_view(WHOLE, TANGLE, around=3, radius=0).graph.arcs
    whole = [
        arc
        for arc in recnet.unfold(WHOLE, TANGLE).arcs
        if 3 in (node_of(arc.source[1]), node_of(arc.target[1]))
    ]
    assert Counter(arc for arc in part if 3 in (node_of(arc.source[1]), node_of(arc.target[1]))) == Counter(
        whole
    )


@needs_dot
def test_a_structure_with_cycles_is_drawn_with_all_its_links():
    links = [(g["data-parent"], g["data-child"]) for g in groups(pictures.structure_alone(TANGLE), "rn-link")]
    assert sorted(links) == [
        (str(parent), str(child)) for parent, row in enumerate(CHILDREN) for child in row
    ]
    assert "for 2 rounds" in pictures.recursive(WHOLE)


def test_readings_give_the_value_and_the_gradient_of_each_round():
    step = one_round()
    values = [X, step @ X, step @ step @ X]
    last = np.full(5, 1 - values[2].sum())
    gradients = [step.T @ step.T @ last, step.T @ last, last]
    sites = [("h", InRound(node, round) if round < 2 else node) for round in range(3) for node in range(5)]
    readings, _ = take_readings(prepared(SMOOTH, TANGLE), TANGLE, sites)
    np.testing.assert_allclose([float(*r.entries) for r in readings], np.ravel(values), rtol=1e-5)
    np.testing.assert_allclose([float(r.gradient) for r in readings], np.abs(gradients).ravel(), rtol=1e-5)


def test_the_gradient_at_a_fixed_point_counts_every_way_round_the_cycle():
    model = prepared(SMOOTH.replace("for R rounds", "until stable").replace("h = h /", "h = x + h /"), TANGLE)
    inverse = np.linalg.inv(np.eye(5) - one_round())
    readings, _ = take_readings(model, TANGLE, [("h", node) for node in range(5)])
    expected = inverse.T @ np.full(5, 1 - (inverse @ X).sum())
    np.testing.assert_allclose([float(r.gradient) for r in readings], np.abs(expected), rtol=1e-4)


def test_every_edge_has_its_code():
    assert all(trace(WHOLE, "float64").edges)


@pytest.mark.full
def test_the_page_steps_through_the_rounds(visit):
    page = visit(page_of(prepared(WHOLE.text, TANGLE), TANGLE))
    assert page.evaluate(Path(__file__).with_name("page_faults.js").read_text()) == []
    vertex = page.locator('#encoding .rn-vertex[data-variable="m"][data-copy="to 2 #2, round 1"]')
    vertex.dispatch_event("click")
    assert texts(page, "#caption")[0].startswith(
        "m at node [1] C b (to 2 #2, round 1): 4 edges in, 2 out. Its state"
    )
    page.get_by_text("Waves", exact=True).click()
    captions = []
    for _ in range(9):
        press(page, "ArrowRight")
        captions.append(texts(page, "#caption")[0].partition(" at ")[0].partition(" for the")[0])
    assert captions == [
        "Forwards, before round 0: m",
        *(f"Forwards, round {round}: {name}" for round in (0, 1) for name in ("total", "whole", "m")),
        "Forwards, after the last round: total",
        "Forwards, after the last round: whole",
    ]
    page.get_by_text("Algorithm 1", exact=True).click()
    page.locator("#step").fill(page.get_attribute("#step", "max"))
    assert page.locator("#encoding .to-come").count() == 0
