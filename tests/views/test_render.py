import itertools
import json
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest

import recnet
from recnet.views import render
from recnet_dsl import limits, parse
from tests.support import MODELS, random_structures

TERM = "f(a, g(c), g(c, f(a, b)))"
needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")


def example(name):
    return parse((MODELS / f"{name}.rn").read_text(encoding="utf-8"))


def term(text=TERM):
    return recnet.Structures.from_terms([text])


def structure(children, **nodes):
    return recnet.Structures.from_records([{"children": children, "nodes": nodes}])


def laid_out(source, format):
    done = subprocess.run(["dot", f"-T{format}"], input=source.encode(), capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def squeezed(text):
    return re.sub(r" +", " ", text)


def test_the_encoding_network_of_a_term():
    text = render(example("composed"), term(), "text")
    assert "9 nodes: 30 vertices (2 on the frontier), 64 edges" in text
    tree = """
  [8] f
  ├─1─ [0] a
  ├─2─ [2] g
  │    └─1─ [1] c
  └─3─ [7] g
       ├─1─ [3] c
       └─2─ [6] f
            ├─1─ [4] a
            └─2─ [5] b
"""
    assert tree in text
    assert "height 1  [2] g  [6] f\n" in text
    assert " X2[8] <- X1[8]\n <- X1[6] q2^-1 q3^-1\n <- X2[0] q1^-1\n label[8] <- X2[8]\n" in squeezed(text)
    assert " <- X1[1] q1^-1\n <- X1[frontier] q2^-1, q3^-1\n" in squeezed(text)


def test_a_shared_node_is_drawn_once():
    text = render(example("lraam"), structure([[1, 1], [None, 2], []]), "text")
    assert "  [0]\n  ├─1─ [1]\n  │    └─2─ [2]\n  └─2─ [1]  (shared, see above)\n" in text
    assert "code[1] q1^-1, q2^-1" in squeezed(text)


def test_labels_are_the_inputs_and_else_whatever_the_structure_has():
    network = example("sentiment")
    assert "[0] film\n" in render(network, structure([[]], word=["film"], label=[3]), "text")
    assert "[2] f\n" in render(network, term("f(a, b)"), "text")


def test_a_sequence_is_a_list_and_a_downward_pass_is_named():
    assert "  [1]\n  [0]\n" in render(example("hmm"), structure([[1], []]), "text")
    assert "parents first, for down." in render(example("tagger"), term(), "text")


def test_the_recursive_network():
    network = example("radial")
    text = squeezed(render(network, None, "text"))
    for line in (
        "model Radial over dags(outdegree = 2)",
        str(network.classification),
        "state X real[8] frontier learned per position",
        "Parameters: 472 numbers",
        "X.frontier real[2, 8]",
        "X -> X : q2^-1",
    ):
        assert f"{line}\n" in text
    assert "up -> up : q[k]^-1 k in children\n" in squeezed(render(example("tagger"), None, "text"))
    described = json.loads(render(example("sentiment"), None, "json"))
    assert {"name": "E", "kind": "real", "shape": ["word", 64], "fixed": False} in described["parameters"]
    assert {"source": "h", "target": "h", "shift": "q2^-1", "links": {}} in described["edges"]


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.rn")))
def test_each_format_holds_the_graph_of_algorithm_1(name):
    network = example(name)
    for one in random_structures(network.signature, 4, seed=2, empty=True):
        graph = recnet.unfold(network, one).to_networkx()
        found = json.loads(render(network, one, "json"))
        assert [(v["variable"], v["node"]) for v in found["vertices"]] == list(graph)
        edges = [(tuple(e["source"]), tuple(e["target"]), e["shift"]) for e in found["edges"]]
        assert Counter(edges) == Counter(graph.edges(data="shift"))
        assert render(network, one, "dot").count(" -> ") == len(edges)
        assert f"{len(edges)} edge" in render(network, one, "text")
    assert render(network, None, "dot").count(" -> ") == len(network.edges)


@needs_dot
def test_the_drawing_groups_by_node_and_tells_roles_and_ties_apart():
    drawing = json.loads(laid_out(render(example("composed"), term(), "dot"), "json"))
    objects = drawing["objects"]
    root = next(part for part in objects if part["label"] == "[8] f")
    shapes = {objects[number]["label"]: objects[number]["shape"] for number in root["nodes"]}
    assert shapes == {"symbol": "box", "X1": "ellipse", "X2": "ellipse", "label": "hexagon"}
    ties = defaultdict(set)
    for edge in drawing["edges"]:
        source, target = (objects[edge[end]] for end in ("tail", "head"))
        source, target = source["label"] or source["tooltip"].removesuffix(" frontier"), target["label"]
        ties[edge["color"]].add((source, target, edge.get("label") or edge.get("tooltip") or "1"))
    assert [len(copies) for copies in ties.values()] == [1] * 8


@needs_dot
@pytest.mark.parametrize("label", ['"]; x -> y [a="', "a\\", "\\N", "&amp;", "</script>", "$x_1$ é"])
def test_a_label_is_drawn_as_typed(label):
    svg = laid_out(render(example("composed"), structure([[]], symbol=[label]), "dot"), "svg")
    assert f"[0] {label}" in [part.text for part in ElementTree.fromstring(svg).iter()]


def test_control_characters_cannot_break_a_line():
    one = structure([[]], symbol=["a\n\x1b[2J"])
    assert "[0] a\\n\\x1b[2J\n" in render(example("composed"), one, "text")
    assert json.loads(render(example("composed"), one, "json"))["nodes"][0]["label"] == "a\n\x1b[2J"


def test_text_past_the_limit_is_a_summary(monkeypatch):
    monkeypatch.setattr(limits, "drawing_vertices", 27)
    summary = render(example("composed"), term(), "text")
    assert "computed at 7 of 9 nodes" in summary and "`drawing_vertices`" in summary and "<-" not in summary


@pytest.mark.parametrize("format", ["json", "dot"])
def test_a_drawing_has_a_limit(format, monkeypatch):
    monkeypatch.setattr(limits, "drawing_vertices", 27)
    with pytest.raises(recnet.LimitError, match=r"28 vertices.*drawing_vertices"):
        render(example("composed"), term(), format)


def test_a_deep_tree_needs_no_recursion():
    ladder = structure([[node + 1] for node in range(1499)] + [[]])
    assert "height 1499" in render(example("lraam"), ladder, "text")


def test_bad_requests_are_refused():
    with pytest.raises(recnet.RecnetError, match="text, json, dot"):
        render(example("composed"), None, "png")
    with pytest.raises(recnet.DataError, match="outdegree is 2"):
        render(example("sentiment"), term(), "text")


@pytest.mark.parametrize(
    ("name", "children", "method", "variables", "entries"),
    [
        ("hmm", [[], [0], [1]], "inward-outward", 2, 16),
        ("binary_hrm", [[], [], [0, 1]], "inward-outward", 3, 64),
        ("binary_hrm", [[], [0], [0], [1, 2]], "junction tree", 3, 64),
        ("binary_hrm", [[], [], [], [], *itertools.combinations(range(4), 2)], "junction tree", 4, 256),
    ],
)
def test_the_method_of_inference_and_its_largest_clique(
    name, children, method, variables, entries, monkeypatch
):
    monkeypatch.setenv("CC", "no-such-compiler")
    data = structure([list(below) for below in children])
    text = squeezed(render(example(name), data, "text"))
    assert f" method {method}\n largest clique {variables} variables, {entries} entries\n" in text
    assert json.loads(render(example(name), data, "json"))["inference"] == {
        "method": method,
        "largest_clique": {"variables": variables, "entries": entries},
    }


def test_a_network_without_hidden_variables_needs_no_inference():
    assert "Inference" not in render(example("composed"), term(), "text")
    assert json.loads(render(example("composed"), term(), "json"))["inference"]["method"] == "none"
