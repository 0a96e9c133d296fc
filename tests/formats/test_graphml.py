import io

import networkx as nx
import pytest

import recnet

KEY = '<key id="k" for="node" attr.name="size" attr.type="int"/>'


def read(text, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return recnet.read(io.BytesIO(content), format="graphml", **options)


def test_the_samples_as_networkx_reads_them(shared):
    paths = sorted((shared / "data/formats/graphml").glob("*.graphml"))
    assert len(paths) == 5
    for path in paths:
        text = path.read_text().replace('<graph id="G"', '<graph edgedefault="directed"')
        theirs = nx.parse_graphml(text)
        (ours,) = recnet.read(path).to_networkx()
        ours = nx.relabel_nodes(ours, dict(ours.nodes(data="name")))
        assert list(ours) == list(theirs)
        assert list(ours.edges(data="id")) == list(theirs.edges(data="id"))


def test_there_and_back_through_networkx():
    graph = nx.DiGraph(title="a <b>")
    graph.add_node("x y", count=3, weight=0.1, flag=True, text=' "é"\n& ')
    graph.add_node("z", flag=False)
    graph.add_edge("x y", "z", length=1e-30)
    written = io.BytesIO()
    nx.write_graphml(graph, written)
    data, again = read(written.getvalue()), io.StringIO()
    assert data.to_records() == recnet.Structures.from_networkx(graph).to_records()
    recnet.write(data, again, format="graphml")
    back = nx.parse_graphml(again.getvalue())
    assert dict(back.nodes) == dict(graph.nodes)
    assert dict(back.edges) == dict(graph.edges)
    assert back.graph["title"] == "a <b>"


def test_defaults_prefixes_nesting_and_several_graphs():
    first, second = read("""
    <g:graphml xmlns:g="http://graphml.graphdrawing.org/xmlns" xmlns:o="urn:other">
      <g:key id="k" for="node" attr.name="size" attr.type="long">
        <g:desc>d</g:desc><g:default>7</g:default></g:key>
      <g:key id="t" for="graph"/>
      <g:graph id="one" edgedefault="directed" parse.nodes="3">
        <g:edge source="a" target="b::c" sourceport="p"/>
        <g:node id="a"><g:port name="p"/><g:data key="k"> 1 </g:data><o:node id="no"/></g:node>
        <g:node id="b"><g:graph><g:node id="b::c"/></g:graph></g:node>
        <g:data key="t"><![CDATA[<x>]]>&#233;</g:data>
      </g:graph>
      <g:graph edgedefault="undirected">
        <g:node id="a"/><g:node id="b"/><g:node id="c"/>
        <g:edge source="a" target="b"/><g:edge source="b" target="c"/>
      </g:graph>
    </g:graphml>""").to_records()
    assert first == {
        "children": [[2], [], []],
        "nodes": {"name": ["a", "b", "b::c"], "size": [1, 7, 7], "cluster": [None, None, "b"]},
        "graph": {"name": "one", "t": "<x>é"},
        "links": {"sourceport": [["p"], [], []]},
    }
    assert list(map(len, second["children"])) == [0, 2, 0]


def test_labels_of_yed():
    data = read("""<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
      <key for="graphml" id="r" yfiles.type="resources"/>
      <key for="node" id="n" yfiles.type="nodegraphics"/><key for="edge" id="e" yfiles.type="edgegraphics"/>
      <graph edgedefault="directed">
        <node id="a"><data key="n"><y:ShapeNode><y:Geometry x="1"/><y:NodeLabel>Start<y:LabelModel>
          </y:LabelModel></y:NodeLabel><y:NodeLabel>second</y:NodeLabel></y:ShapeNode></data></node>
        <node id="b"><data key="n"><y:ShapeNode><y:NodeLabel hasText="false"/></y:ShapeNode></data></node>
        <edge source="a" target="b"><data key="e"><y:Arc><y:EdgeLabel>go</y:EdgeLabel></y:Arc></data></edge>
      </graph><data key="r"><y:Resources><y:Resource>picture</y:Resource></y:Resources></data></graphml>""")
    assert data.to_records() == [
        {
            "children": [[1], []],
            "nodes": {"name": ["a", "b"], "label": ["Start", None], "label_2": ["second", None]},
            "links": {"label": [["go"], []]},
        }
    ]


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16", "Shift_JIS"])
def test_the_declared_encoding(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><graphml><graph><node id="§"/></graph></graphml>'
    assert list(read(text.encode(encoding)).nodes["name"]) == ["§"]


def test_deep_nesting():
    opening = "".join(f'<graph><node id="{depth}">' for depth in range(10_000))
    assert read(f"<graphml>{opening}{'</node></graph>' * 10_000}</graphml>").offsets[-1] == 10_000


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<hyperedge><endpoint node="a"/></hyperedge>', "a hyperedge has no parent"),
        ('<edge source="a" target="b"/>', "the node 'b', which its graph lacks"),
        ('<edge source="a"/>', "has no `target`"),
        ('<node id="a"/>', "two nodes have the id 'a'"),
        ('<edge source="a" target="a" directed="maybe"/>', "`directed` must be `true` or `false`"),
        ('<nod id="b"/>', "found the element 'nod'"),
    ],
)
def test_a_bad_graph_is_named_and_can_be_skipped(body, cause):
    text = f'\n<graphml>{KEY}<graph><node id="a"/>\n{body}</graph><graph><node id="good"/></graph></graphml>'
    with pytest.raises(recnet.DataError, match=f"line 3.*{cause}"):
        read(text)
    with pytest.warns(UserWarning, match=cause):
        assert list(read(text, skip_bad=True).nodes["name"]) == ["good"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE graphml [<!ENTITY a "b">]><graphml/>', "entities are never expanded"),
        ('<!DOCTYPE graphml SYSTEM "absent.dtd"><graphml><graph id="&a;"/></graphml>', "'&a;' is not one of"),
        ("<graphml><graph>", "ends too early"),
        ("<graphml><graph></graphml>", "mismatched tag"),
        ("<html/>", "expected `graphml` here"),
        ('<svg xmlns="urn:svg"/>', "expected `graphml` here"),
        (
            '<graphml><graph><node id="a"/><node id="b"/><edge source="a" target="b"/>'
            '<edge source="a" target="b" directed="false"/></graph></graphml>',
            "some edges are directed",
        ),
    ],
)
def test_errors(text, cause):
    with pytest.raises(recnet.DataError, match=f"line 1.*{cause}"):
        read(text)
