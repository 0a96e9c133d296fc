import io
import json
import random
import shutil
import subprocess
from collections import Counter

import pytest

import recnet
from recnet.formats.shaping import Readings

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def read(text, **options):
    return recnet.read(
        io.BytesIO(text if isinstance(text, bytes) else text.encode()), format="dot", **options
    )


def record(text, **options):
    (only,) = read(text, **options).to_records()
    return only


def graphviz(text):
    done = subprocess.run(["dot", "-Tdot_json"], input=text.encode(), capture_output=True, check=True)
    graph = json.loads(done.stdout, strict=False)
    return graph.get("objects", [])[graph["_subgraph_cnt"] :], graph.get("edges", [])


def assert_as_graphviz(text, attributes=("x", "y", "tailport", "headport")):
    def chosen(get):
        return tuple(get(name) or None for name in attributes)

    nodes, edges = graphviz(text)
    names = {node["_gvid"]: node["name"] for node in nodes}
    found = record(text)
    ours, links = found["nodes"], found.get("links", {})
    assert {node["name"]: chosen(node.get) for node in nodes} == {
        name: chosen({key: values[at] for key, values in ours.items()}.get)
        for at, name in enumerate(ours["name"])
    }
    assert Counter((names[edge["tail"]], names[edge["head"]], chosen(edge.get)) for edge in edges) == Counter(
        (ours["name"][node], ours["name"][child], chosen({k: v[node][at] for k, v in links.items()}.get))
        for node, children in enumerate(found["children"])
        for at, child in enumerate(children)
    )


def random_statements(rng, low, high, depth):
    """Edges run from lower to higher numbers, so there is no cycle."""

    def attributes():
        return "".join(f"[{rng.choice('xy')}=v{rng.randrange(9)}]" for _ in range(rng.randint(1, 2)))

    def end(low, high):
        if depth and rng.random() < 0.5:
            title = rng.choice(["", "subgraph", f"subgraph s{low}_{high}"])
            return f"{title} {{ {random_statements(rng, low, high, depth - 1)} }}"
        ports = ["", "", ":n", ":p:sw"]
        return ", ".join(f"n{rng.randrange(low, high)}{rng.choice(ports)}" for _ in range(rng.randint(1, 2)))

    statements = []
    for _ in range(rng.randint(1, 5)):
        third = (high - low) // 3
        choice = rng.randrange(4 if third else 3)
        if choice == 0:
            statements.append(rng.choice(["node", "EDGE"]) + attributes())
        elif choice < 3:
            statements.append(end(low, high) + attributes() * (choice == 1))
        else:
            ends = [end(low + at * third, low + (at + 1) * third) for at in range(3)]
            statements.append(" -> ".join(ends) + attributes() * rng.randrange(2))
    return rng.choice([";", "\n", " /* ; */ "]).join(statements)


@needs_graphviz
@pytest.mark.parametrize("count", [25, pytest.param(600, marks=pytest.mark.full)])
def test_random_graphs_mean_what_graphviz_says(count):
    rng = random.Random(count)
    for _ in range(count):
        assert_as_graphviz(f"{rng.choice(['', 'strict'])} digraph {{ n0 {random_statements(rng, 0, 9, 3)} }}")


@needs_graphviz
@pytest.mark.parametrize(
    "body",
    [
        r'a [x="p\\\"q", y="ends\\"]; b [x="one' + '\\\ntwo", y="one\ntwo \\n"]',
        'a [x=<<b>bold</b> "&amp;">; y="a" + "b" +\n"c"]',
        '# 1 "file"\na -> b // c -> d\n/* e\n*/ "node" -> é_1 -> -1.5 -> .5',
        "a -> b [key=k, x=u]; a -> b [key=k, y=v]; a -> b; a->b",
        "subgraph s { node [x=u] a } node [y=v] subgraph s { b } c -> subgraph s {}",
    ],
)
def test_the_corners_of_the_language(body):
    assert_as_graphviz(f"digraph {{\n{body}\n}}")


def test_the_samples(shared):
    data = recnet.Structures.concat(map(recnet.read, sorted((shared / "data/formats/dot").glob("*.dot"))))
    assert (len(data), data.offsets[-1]) == (6, 200)
    assert max(len(row) for each in data.to_records() for row in each["children"]) == 7


@needs_graphviz
def test_the_samples_as_graphviz_reads_them(shared):
    for path in sorted((shared / "data/formats/dot").glob("*.dot")):
        assert_as_graphviz(path.read_text(), ("shape", "style"))


@needs_graphviz
def test_graphviz_reads_what_is_written():
    texts = ['a"b', "\\", 'x\\"', "\\\\", "a\\\nb", "<i>", "node", "1a", "é 木", "{[;", "\\" * 20_001, "//"]
    stream = io.StringIO()
    recnet.write(
        recnet.Structures.from_sequences([{"name": texts[:-2], "x": texts[2:]}]), stream, format="dot"
    )
    nodes, edges = graphviz(stream.getvalue())
    assert [(node["name"], node["x"]) for node in nodes] == list(zip(texts[:-2], texts[2:], strict=True))
    assert len(edges) == len(nodes) - 1


def test_types_order_and_names():
    text = (
        'digraph G { size=2; subgraph cluster_1 { size=3; c } a -> {b c} [w=1.5]; b [k=1, z=007]; c [k=""] }'
    )
    assert record(text) == {
        "children": [[], [2, 0], []],
        "nodes": {
            "name": ["c", "a", "b"],
            "cluster": ["cluster_1", None, None],
            "k": [None, None, 1],
            "z": [None, None, "007"],
        },
        "graph": {"name": "G", "size": 2},
        "links": {"w": [[], [1.5, 1.5], []]},
    }
    assert record("digraph { 1 [name=x]; 2 }")["nodes"] == {"id": [1, 2], "name": ["x", "2"]}


def test_position_orders_children_only_if_it_can():
    assert record("digraph { a -> b [position=3]; a -> c [position=1] }")["children"][0] == [2, None, 1]
    assert record("digraph { a -> b [position=left] }")["links"] == {"position": [["left"], []]}


def test_directed_and_undirected_graphs_in_one_file():
    data = read("graph { a -- b -- c } digraph { a -> b -> c } strict graph { a -- b; b -- a; c -- b }")
    assert [list(map(len, each["children"])) for each in data.to_records()] == [
        [0, 2, 0],
        [1, 1, 0],
        [0, 2, 0],
    ]
    assert read("graph { a -- b -- c -- a }", roots="all").offsets[-1] == 10
    assert record("digraph { a -> b -> c }", roots="center")["children"][0] == []


def test_charset():
    assert record('digraph { charset="Latin1"; é }'.encode("latin-1"))["nodes"] == {"name": ["é"]}
    assert record("digraph { é /* charset=latin1 */ }")["nodes"] == {"name": ["é"]}
    assert record("digraph { charset=latin1; é }".encode("utf-16"))["nodes"] == {"name": ["é"]}


def test_deep_subgraphs():
    assert record("digraph { a -> " + "{" * 20_000 + "b" + "}" * 20_001)["children"] == [[1], []]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("digraph {\na -- b }", 2, "expected `->` in a `digraph`"),
        ("digraph {\na -> }", 2, "a node or a subgraph"),
        ('digraph {\na [x="b]\n}', 2, "no closing quote"),
        ("digraph {\na [x=<<b>]\n}", 2, "no closing `>`"),
        ("digraph {\n/* a\n}", 2, r"no closing `\*/`"),
        ("digraph {\nsubgraph {\na", 2, "no closing `}`"),
        ("digraph {\n\n1a }", 3, "'1a' is neither"),
        ("digraph { a [bold] }", 1, "a value after 'bold'"),
        ("digraph { node -> b }", 1, "needs quotes"),
        ("digraph {}\nrest", 2, "`digraph` or `graph`"),
        ("digraph { recnet=1 }", 1, "not as recnet writes it"),
    ],
)
def test_errors(text, line, cause):
    with pytest.raises(recnet.DataError, match=cause) as caught:
        read(text)
    assert caught.value.line == line


def test_a_cyclic_graph_is_skipped_only_for_a_model_that_refuses_it():
    text = "digraph { a -> a }\ndigraph { b }"
    with pytest.warns(UserWarning, match="line 1.*cycle"):
        assert list(read(text, skip_bad=True, like=Readings().for_class("dags")).nodes["name"]) == ["b"]
    assert list(read(text, skip_bad=True, like=Readings().for_class("graphs")).nodes["name"]) == ["a", "b"]
