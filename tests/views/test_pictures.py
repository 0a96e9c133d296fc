import itertools
import json
import random
import shutil
import subprocess
from collections import Counter, defaultdict
from xml.etree import ElementTree

import networkx as nx
import pytest
from click.testing import CliRunner

import recnet
from recnet.cli import main
from recnet.encoding.unfold import node_of
from recnet.views import pictures, render, render_unfolded
from recnet.views.cliques import Member, junction_tree
from recnet.views.unfolded import printable, unfold_for_view
from recnet_dsl import limits, parse
from tests.support import MODELS, random_structures
from tests.views.test_render import example, laid_out, structure, term

ROOT = MODELS.parents[1]
SVG = "{http://www.w3.org/2000/svg}"
README_TERM = "f(a, b, g(c, d))"
COMPOSED = str(MODELS / "composed.rn")
needs_dot = pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz's dot")


def library(name):
    return parse((ROOT / "recnet" / "library" / f"{name}.rn").read_text(encoding="utf-8"))


def inspect(*arguments, status=0):
    result = CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def groups(svg, kind):
    found = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [group for group in found if f"rn-{kind}" in group.get("class", "").split()]


def data(svg, kind, *names):
    return Counter(tuple(group.get(f"data-{name}") for name in names) for group in groups(svg, kind))


def vertices(svg):
    return data(svg, "vertex", "variable", "node")


def arcs(svg, kind="edge"):
    return data(svg, kind, "source", "source-node", "target", "target-node", "shift")


def named(vertex):
    return vertex[0], str(node_of(vertex[1]))


def spelled(graph_arcs):
    return Counter((*named(arc.source), *named(arc.target), str(arc.shift)) for arc in graph_arcs)


def words(group):
    return "".join("".join(text.itertext()) for text in group.iter(f"{SVG}text"))


def random_dag(count, seed, reach=None):
    """Node 0 is the supersource."""
    rng = random.Random(seed)
    far = [rng.randint(node + 1, min(node + (reach or count), count - 1)) for node in range(count - 1)]
    return structure([[node + 1, other] for node, other in enumerate(far)] + [[]])


def check_pictures(network, one):
    unfolded, graph = unfold_for_view(network, one), recnet.unfold(network, one)
    svg = pictures.encoding(unfolded)
    assert vertices(svg) == Counter(map(named, graph.vertices))
    assert set(data(svg, "vertex", "variable", "node", "copy").values()) <= {1}
    assert arcs(svg) == spelled(graph.arcs)
    boxes = [group.find(f"{SVG}rect") for group in groups(svg, "node")]
    boxes = [[float(box.get(name)) for name in ("x", "y", "width", "height")] for box in boxes]
    for (x, y, w, h), (u, v, s, t) in itertools.combinations(boxes, 2):
        assert x + w < u or u + s < x or y + h < v or v + t < y
    links = one.to_networkx()[0].edges(data="position")
    found = data(pictures.structure(unfolded), "link", "parent", "child", "position")
    assert found == Counter(tuple(map(str, link)) for link in links)


@needs_dot
@pytest.mark.parametrize(
    "path",
    [
        *sorted(MODELS.glob("*.rn")),
        *(pytest.param(path, marks=pytest.mark.full) for path in sorted(ROOT.glob("recnet/library/*.rn"))),
    ],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_the_pictures_hold_the_graphs_and_no_cards_overlap(path):
    network = parse(path.read_text(encoding="utf-8"))
    for one in random_structures(network.on_data.signature, 3, seed=2, empty=True):
        check_pictures(network, one)
    edges = [(str(n), e.source, e.target, str(e.shift)) for n, e in enumerate(network.edges)]
    assert data(pictures.recursive(network), "edge", "edge", "source", "target", "shift") == Counter(edges)


@needs_dot
def test_shifts_to_siblings_and_back_to_the_same_node_are_drawn():
    network = parse(
        "model M over trees(outdegree = 2)\ninput u : real\nstate x : real[2]\noutput y : real\n"
        "edge u -> x : 1, q1^-1 q, q q1^-1, q^2\nedge x -> y\n"
    )
    check_pictures(network, term("f(g(a, b), c)"))


@needs_dot
def test_shapes_tell_roles_and_colours_tell_ties():
    network = example("binary_hrm")
    looks = set()
    for group in groups(pictures.recursive(network), "vertex"):
        outlines = [part for part in group if part.tag not in (f"{SVG}title", f"{SVG}text")]
        looks.add((outlines[0].tag, outlines[0].get("rx"), len(outlines)))
    assert len(looks) == 3 and sorted(count for *_, count in looks) == [1, 1, 2]

    colours = defaultdict(set)
    for svg in render(example("composed"), term(), "svg"), render(example("composed"), None, "svg"):
        for group in groups(svg, "edge") + groups(svg, "key"):
            colours[group.get("data-edge")].add(group.find(f"{SVG}path").get("stroke"))
    assert [len(found) for found in colours.values()] == [1] * 8
    assert len(set.union(*colours.values())) == 8


@needs_dot
def test_a_shift_is_typeset():
    edges = groups(pictures.recursive(example("composed")), "edge")
    label = next(edge for edge in edges if edge.get("data-shift") == "q2^-1 q3^-1").find(f"{SVG}text")
    assert [span.text for span in label] == ["q", "2", "\N{MINUS SIGN}1", "q", "3", "\N{MINUS SIGN}1"]
    levels = list(itertools.accumulate(float(span.get("dy")) for span in label))
    assert levels[2] < levels[0] < levels[1] and levels[3:] == pytest.approx(levels[:3], abs=0.2)


@needs_dot
def test_children_lie_in_the_order_of_their_positions():
    svg = pictures.structure_alone(structure([[3, 1, 4, 2], [], [], [], []]))
    across = sorted(groups(svg, "node")[1:], key=lambda node: float(node.get("data-x")))
    assert [node.get("data-node") for node in across] == ["3", "1", "4", "2"]


@needs_dot
@pytest.mark.parametrize(
    "label",
    ["</script>", '"', "\\", "$x_1$", "]]>&amp;<text ", "a\0\n\x1b\ufffe  b", "漢字 é", '\\"é& ' * 6000],
    ids=lambda label: ascii(label[:12]),
)
def test_a_label_appears_as_typed(label):
    unfolded = unfold_for_view(example("composed"), structure([[1], []], symbol=[label + ".", "b"]))
    for svg in pictures.structure(unfolded), pictures.encoding(unfolded):
        assert words(groups(svg, "node")[0]) == printable(label) + ".0"
    drawn = ElementTree.fromstring(laid_out(render_unfolded(unfolded, "dot"), "svg"))
    # Graphviz writes every second space of a run as one that does not break.
    assert f"[0] {printable(label)}." in words(drawn).replace("\xa0", " ")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["binary_hrm", "factorial_hmm", "second_order_hmm", "switching"])
def test_the_junction_tree_is_one(name, seed):
    network = library(name) if name.endswith("hmm") else example(name)
    if name == "binary_hrm":
        one = random_dag(12, seed)
    else:
        one = max(random_structures(network.signature, 4, seed=seed), key=lambda one: one.offsets[-1])
    unfolded = unfold_for_view(network, one)
    tree = junction_tree(unfolded)
    cliques = dict(tree.nodes(data="members"))
    assert nx.is_forest(tree)
    for member in frozenset.union(*cliques.values()):
        assert nx.is_connected(tree.subgraph(c for c in cliques if member in cliques[c]))
    assert not any(a <= b for a, b in itertools.permutations(cliques.values(), 2))

    hidden = {v: Member(v[1], v[0]) for v in unfolded.graph.vertices if network.variables[v[0]].hidden}
    families = defaultdict(set)
    for arc in unfolded.graph.arcs:
        # A Switch joins a vertex to one child at a time.
        family = families[arc if name == "switching" else arc.target]
        family |= {hidden[v] for v in (arc.source, arc.target) if v in hidden and v[1] != "frontier"}
    assert all(any(family <= clique for clique in cliques.values()) for family in families.values())
    if name != "switching":
        assert max(map(len, cliques.values())) == unfolded.method().clique_variables


@needs_dot
def test_the_junction_tree_of_a_diamond():
    svg = pictures.junction(unfold_for_view(example("binary_hrm"), structure([[], [0], [0], [1, 2]])))
    assert set(data(svg, "clique", "members")) == {("X[0] X[1] X[2]",), ("X[1] X[2] X[3]",)}
    assert set(data(svg, "separator", "members")) == {("X[1] X[2]",)}
    assert "no hidden variable" in inspect(COMPOSED, "--term", "a", "--picture", "junction", status=1).stderr


@needs_dot
def test_a_junction_tree_that_no_machine_holds_is_named():
    assert "There is no junction tree" in pictures.junction(
        unfold_for_view(example("binary_hrm"), random_dag(600, seed=0))
    )


@needs_dot
@pytest.mark.parametrize(("name", "radius"), [("composed", 0), ("composed", 2), ("binary_hrm", 1)])
def test_a_part_has_the_numbers_and_the_arcs_of_the_whole(name, radius):
    network, one = example(name), random_dag(30, seed=1, reach=4)
    near = set(nx.ego_graph(one.to_networkx()[0], 15, radius, undirected=True))
    whole, part = recnet.unfold(network, one), unfold_for_view(network, one, 15, radius)
    touching = [arc for arc in whole.arcs if near & {arc.source[1], arc.target[1]}]
    svg = pictures.encoding(part)
    assert set(data(svg, "node", "node")) == {(str(node),) for node in near}
    assert arcs(svg) == spelled(touching)
    cut = [arc for arc in touching if {arc.source[1], arc.target[1]} - near - {"frontier"}]
    assert cut and arcs(svg, "cut") == spelled(cut)
    links = sum((a in near) != (b in near) for a, b in one.to_networkx()[0].edges())
    assert sum(int(stub.get("data-links")) for stub in groups(pictures.structure(part), "cut")) == links
    drawn = json.loads(laid_out(render_unfolded(part, "dot"), "json"))["edges"]
    assert (len(drawn), sum(edge.get("style") == "dotted" for edge in drawn)) == (len(touching), len(cut))
    assert {node["node"] for node in json.loads(render_unfolded(part, "json"))["nodes"]} == near
    assert "X1[15]" in render_unfolded(part, "text") or "X[15]" in render_unfolded(part, "text")


@needs_dot
def test_a_part_of_a_ladder_100_000_deep(tmp_path):
    (ladder := tmp_path / "ladder.terms").write_text("f(a, " * 100_000 + "b" + ")" * 100_000)
    assert "--around NODE" in inspect(COMPOSED, ladder, "--format", "svg", status=1).stderr
    part = inspect(COMPOSED, ladder, "--format", "svg", "--around", 150_000, "--radius", 1)
    assert part.stderr == "showing 4 of 200,001 nodes; 4 links are cut\n"
    assert {int(node) for (node,) in data(part.stdout, "node", "node")} == {50_000, 149_999, 150_000, 150_001}


@needs_dot
def test_a_part_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "drawing_vertices", 12)
    part = inspect(COMPOSED, "--term", README_TERM, "--picture", "structure", "--around", -1)
    assert "3 of 6 nodes, as many as `drawing_vertices` allows" in part.stderr


@needs_dot
@pytest.mark.full
@pytest.mark.parametrize("shape", ["ladder", "tangle", "star", "sequence"])
def test_the_largest_drawings_are_laid_out(shape):
    name, one = {
        "ladder": ("composed", term("f(a, " * 830 + "b" + ")" * 830)),
        "tangle": ("composed", random_dag(1660, seed=0)),
        "star": ("tagger", term(f"f({', '.join('a' * 990)})")),
        "sequence": ("hmm", recnet.Structures.from_sequences(["ab" * 1250])),
    }[shape]
    unfolded = unfold_for_view(example(name), one)
    for svg in pictures.encoding(unfolded), pictures.structure(unfolded):
        assert len(groups(svg, "node")) == one.offsets[-1]
    assert name != "hmm" or groups(pictures.junction(unfolded), "clique")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "not on the PATH"),
        ("echo no plugin >&2; exit 3", "status 3: no plugin"),
        ("echo '{'", "no layout"),
    ],
)
def test_a_missing_or_broken_dot_says_how_to_install_it(script, said, tmp_path, monkeypatch):
    if script:
        (tmp_path / "dot").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    error = inspect(COMPOSED, "-o", tmp_path / "x.svg", status=1).stderr
    assert said in error and "apt install graphviz" in error and not (tmp_path / "x.svg").exists()
    for layout in "text", "dot", "json":
        assert "X1" in inspect(COMPOSED, "--term", "a", "--format", layout).stdout


def test_a_layout_that_takes_too_long_is_given_up(monkeypatch):
    def run(command, *, timeout, **_):
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr(subprocess, "run", run)
    with pytest.raises(pictures.GraphvizError, match=r"no layout in 60 s\nhelp: draw less"):
        pictures.recursive(example("composed"))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--around 0", 2, "neither DATA nor --term"),
        ("--term a --radius 1", 2, "give --around"),
        ("--picture encoding", 2, "needs DATA or --term"),
        ("--picture recursive --format dot", 2, "the format is dot"),
        ("--term f(a) --around 2", 1, "no node 2: its nodes are numbered from 0 to 1"),
    ],
)
def test_bad_requests_are_refused(line, status, said):
    assert said in inspect(COMPOSED, *line.split(), status=status).stderr


def test_a_fitted_file_serves_as_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "false")
    model = recnet.compile(COMPOSED, backend="reference")
    model.prepare(recnet.Structures.from_terms(["0\tf(a, b)"]))
    model.save(fitted := tmp_path / "fitted")
    assert inspect(fitted, "--format", "dot").stdout == inspect(COMPOSED, "--format", "dot").stdout
    assert "fixed when it was fitted" in inspect(fitted, "--set", "n=2", status=2).stderr


@needs_dot
def test_the_readmes_picture_is_what_the_command_draws(tmp_path):
    inspect(COMPOSED, "--term", README_TERM, "-o", tmp_path / "now.svg")
    now, kept = (
        path.read_text(encoding="utf-8") for path in (tmp_path / "now.svg", ROOT / "docs/composed.svg")
    )
    assert vertices(now) and (vertices(now), arcs(now)) == (vertices(kept), arcs(kept))
    assert list(map(words, groups(now, "node"))) == list(map(words, groups(kept, "node")))
    picture = ElementTree.fromstring(kept)
    paper = [picture[0].get(name) for name in ("x", "y", "width", "height", "fill")]
    assert paper == [*picture.get("viewBox").split(), "#ffffff"]
