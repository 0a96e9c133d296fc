"""Rules of DOT, GraphML, the TU collection, `bench` and AIGER that change what a file means."""

import io
import re
import shutil
import subprocess

import pytest

import recnet
from recnet import DataWarning

pytestmark = pytest.mark.filterwarnings("error")
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

CLUSTERS = [
    (
        "subgraph Cluster_A { a } subgraph s { cluster=true; b } subgraph cluster_c { c } r -> {a b c}",
        ["Cluster_A", "s", "cluster_c", None],
    ),
    ("subgraph s { a; cluster=YES; subgraph t { b } } subgraph u { cluster=false; c }", ["s", "t", None]),
    ("subgraph s { subgraph t { a } graph [cluster=1] }", ["s"]),
    ("subgraph cluster_o { a b subgraph cluster_i { b } { c } }", ["cluster_o", "cluster_i", "cluster_o"]),
    ("a; subgraph cluster_1 { b } subgraph cluster_2 { a b }", ["cluster_2", "cluster_1"]),
]


def record(text, format=None, **options):
    (only,) = recnet.read(io.StringIO(text), format=format, **options).to_records()
    return only


def graphviz(text, form):
    return subprocess.run(["dot", f"-T{form}"], input=text, capture_output=True, check=True, text=True).stdout


def graphml(body):
    return (
        f'<graphml><key id="k" for="node" attr.name="size" attr.type="int"/><graph>{body}</graph></graphml>'
    )


def sized(*values):
    return "\n".join(
        f'<node id="n{at}"><data key="k">{value}</data></node>' for at, value in enumerate(values)
    )


def tu(folder, **files):
    for kind, text in {"A": "1,2\n2,3\n", "graph_indicator": "1\n1\n1\n", **files}.items():
        (folder / f"DS_{kind}.txt").write_text(text)
    return folder


def test_the_default_label_is_no_label():
    body = "and -> x; y [label=true]; and -> y"
    assert record(rf'digraph {{ node [label="\N"]; {body} }}') == record(f"digraph {{ {body} }}")
    assert record(r'digraph { node [label="\N"]; a; b [label=2] }')["nodes"]["label"] == [None, 2]
    assert record(r'digraph { node [label="\N"]; a }')["nodes"] == {"name": ["a"]}


def test_no_break_spaces_around_names_are_spaces():
    assert record("digraph {\n\xa0\xa0a\xa0->\xa0b\xa0c }")["nodes"]["name"] == ["a", "b\xa0c"]


def test_names_within_labels_are_filled_in():
    found = record(r'digraph G { a [label="\G.\N\n\\N"]; b [label=""]; a -> b [label="\E \H"] }')
    assert (found["nodes"]["label"], found["links"]["label"]) == ([r"G.a\n\\N", ""], [["a->b b"], []])


@needs_graphviz
def test_a_graph_reads_as_graphviz_saves_it():
    text = "digraph { a [label=x]; b; a -> b; node [shape=box]; edge [color=red]; c; b -> c }"
    assert 'shape=""' in (saved := graphviz(text, "canon"))
    assert record(saved) == record(text)


def test_such_values_are_written_so_that_they_read_back():
    data = recnet.Structures.from_sequences([{"label": [r"\N", r"a\G"], "x": ["", "y"]}])
    recnet.write(data, file := io.StringIO(), format="dot")
    assert [record(file.getvalue())] == data.to_records()
    recnet.write(
        recnet.read(io.StringIO("digraph { a [k=1.10]; b [k=1.1] }")), file := io.StringIO(), format="dot"
    )
    assert re.findall(r"k=([\d.]+)", file.getvalue()) == ["1.10", "1.1"]


@pytest.mark.parametrize(("body", "clusters"), CLUSTERS)
def test_clusters(body, clusters):
    assert record(f"digraph {{ {body} }}")["nodes"]["cluster"] == clusters


@needs_graphviz
@pytest.mark.parametrize(("body", "clusters"), CLUSTERS)
def test_graphviz_draws_those_clusters(body, clusters):
    drawn = re.findall(r'class="cluster">\s*<title>(\w+)', graphviz(f"digraph {{ {body} }}", "svg"))
    assert set(drawn) == set(clusters) - {None}


def test_a_cluster_keeps_its_label_and_needs_no_name():
    nodes = record("digraph { { cluster=true; label=Parser; a } b }")["nodes"]
    assert (nodes["cluster"], nodes["cluster_label"]) == (["%1", None], ["Parser", None])


def test_an_edge_given_both_ways_is_one_when_taken_as_undirected():
    both = record("digraph { a -> b -> c; c -> b -> a }", roots="center")
    assert both == record("graph { a -- b -- c }")
    assert len(record("digraph { a -> b [w=1]; b -> a [w=2] }", roots="center")["links"]["w"][0]) == 2


def test_a_value_of_another_type_does_not_block_graphml():
    assert record(graphml(sized(1, "2.0", "NA")))["nodes"]["size"] == [1, 2, None]
    with pytest.warns(
        DataWarning, match="line 2.*`size` has the type `int`, but its value is '1.5'"
    ) as caught:
        assert record(graphml(sized(1, 1.5, "big")))["nodes"]["size"] == [1, 1.5, "big"]
    assert len(caught) == 1


def test_undeclared_and_repeated_keys_are_named():
    with pytest.warns(DataWarning, match="no `key` with the id 'z'"):
        assert record(graphml('<node id="a"><data key="z">x</data></node>'))["nodes"]["z"] == ["x"]
    with pytest.warns(DataWarning, match="`size` is given twice; 2 replaces 1"):
        record(graphml('<node id="a"><data key="k">1</data><data key="k">2</data></node>'))


def test_a_nested_graph_leaves_its_values_to_its_node():
    inner = '<graph><data key="t">core</data><node id="b"/></graph>'
    text = f'<graphml><key id="t" for="graph"/><graph><node id="a">{inner}</node></graph></graphml>'
    assert record(text)["nodes"]["graph_t"] == ["core", None]


def test_repeated_edges_of_a_tu_set_count_once(tmp_path):
    clean = recnet.read(tu(tmp_path)).to_records()
    assert recnet.read(tu(tmp_path, A="1,2\n2,1\n1,2\n2,1\n2,3\n3,2\n2,3\n3,2\n")).to_records() == clean
    data = recnet.read(tu(tmp_path, A="1,2\n1,2\n1,2\n3,3\n3,3\n2,3\n", edge_labels="5\n5\n6\n7\n7\n5\n"))
    assert sorted(data.links["link"]) == [5, 5, 6]
    assert (data.nodes["loops"].tolist(), data.nodes["loop_link"].tolist()) == ([0, 0, 1], [None, None, 7])


def test_irregular_rows_do_not_block_a_tu_set(tmp_path):
    gaps = recnet.read(tu(tmp_path, node_labels="1\n\n2\n", edge_labels="None\n3\n"))
    assert (gaps.nodes["symbol"].tolist(), set(gaps.links["link"])) == ([1, None, 2], {None, 3})
    with pytest.warns(DataWarning, match="node_attributes.txt, line 2.*found '3'"):
        data = recnet.read(tu(tmp_path, node_attributes="1,2\n3\n4,5\n"))
    assert data.nodes["attributes"].tolist() == [[1, 2], 3, [4, 5]]
    with pytest.warns(DataWarning, match="2 rows here, for 3 nodes"):
        assert "attributes" not in recnet.read(tu(tmp_path, node_attributes="1\n2\n"), skip_bad=True).nodes


def test_a_graph_may_lack_its_label(tmp_path):
    folder = tu(tmp_path, A="", graph_indicator="1\n2\n3\n", graph_labels="7\n\n9\n")
    assert recnet.read(folder).graph["label"].tolist() == [7, None, 9]


def test_a_netlist_may_repeat_an_output():
    text = "INPUT(a)\nINPUT(b)\nOUTPUT(c)\nOUTPUT(c)\nOUTPUT(a)\nc = AND(a, b)\n"
    assert record(text)["nodes"]["output_index"] == [2, None, 0]


@pytest.mark.parametrize(
    ("symbol", "cause"), [("i1 y", "input 1, which the header lacks"), ("i0 y", "second")]
)
def test_a_stray_symbol_does_not_block_a_circuit(symbol, cause):
    with pytest.warns(DataWarning, match=f"line 4.*{cause}"):
        assert record(f"aag 1 1 0 0 0\n2\ni0 x\n{symbol}\n")["nodes"]["name"] == ["x"]
