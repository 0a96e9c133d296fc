"""Structures with cycles and loops: what works on them, and what refuses them by name."""

import io
import pickle
import random

import networkx as nx
import numpy as np
import pytest

import recnet
from recnet import DataError, Structures
from recnet.encoding.classes import check_class
from recnet_dsl.declarations import StructureClass

LEAF = {"children": [[]], "nodes": {"symbol": ["a"]}, "graph": {"label": 0}}
RING = {"children": [[], [2], [3], [1, 0]], "nodes": {"symbol": list("abab")}, "graph": {"label": 1}}
CYCLE = "the links form a cycle, from parent to child: 1 -> 2 -> 3 -> 1"


def random_graphs(seed, count=40):
    """Graphs with loops, repeated edges, isolated nodes and empty positions. The first is empty."""
    rng, records = random.Random(seed), []
    for size in (0, *(rng.randrange(1, 8) for _ in range(count))):
        children = [rng.choices([*range(size), None], k=rng.randrange(3)) for _ in range(size)]
        weights = [[None if child is None else rng.randrange(3) for child in own] for own in children]
        nodes = {"x": [rng.randrange(3) for _ in range(size)]}
        records.append({"children": children, "nodes": nodes, "links": {"w": weights}})
    return records


def test_degrees_and_supersources_agree_with_networkx():
    data = Structures.from_records(random_graphs(0))
    assert not data.acyclic and "with cycles" in repr(data)
    for one, graph in zip(data, data.to_networkx(), strict=True):
        assert one.acyclic == nx.is_directed_acyclic_graph(graph)
        assert one.degrees.tolist() == [degree for _, degree in graph.degree]
        sources = [node for node, degree in graph.in_degree if not degree]
        roots = [node for node in sources if len(nx.descendants(graph, node)) == len(graph) - 1]
        assert one.supersources[0] == (-1 if not graph else roots[0] if roots else -2)


def test_a_lone_node_beside_a_cycle_is_no_supersource():
    data = Structures.from_edges([(0, 1), (1, 0)], count=3)
    with pytest.raises(DataError, match="has a cycle that its source, node 2, does not reach, but the model"):
        check_class(StructureClass("graphs"), True, data)
    with pytest.raises(DataError, match="a cycle that no source reaches, and so no root to join"):
        Structures.join(data, data)
    assert data.with_supersource().to_records()[0]["children"] == [[1], [0], [], [0, 2]]
    check_class(StructureClass("graphs"), True, data.with_supersource())


def test_subsets_pickles_and_arrays_keep_the_cycles():
    records = random_graphs(1)
    data = Structures.from_records(records)
    assert pickle.loads(pickle.dumps(data)).to_records() == records
    assert Structures.concat([data[:7], data[[9, 8]]]).to_records() == [*records[:7], records[9], records[8]]
    assert sum(map(len, data.split(0.5, seed=0))) == len(data)
    arrays = Structures.from_arrays(data.offsets, data.child_offsets, data.children)
    assert arrays.children.tolist() == data.children.tolist()
    assert data.reversed().indegrees.tolist() == data.outdegrees.tolist()
    assert len(data.to_pandas("links")) == data.outdegrees.sum()


@pytest.mark.parametrize("format", ["jsonl", "dot", "graphml"])
def test_cycles_are_written_and_read_back(format):
    records, stream = random_graphs(2), io.BytesIO()
    recnet.write(Structures.from_records(records), stream, format=format)
    assert recnet.read(io.BytesIO(stream.getvalue())).to_records() == records


@pytest.mark.parametrize("format", ["terms", "ptb", "newick", "conllu"])
def test_a_format_of_trees_refuses_a_cycle(format):
    data = Structures.from_records([{"children": [[], [2], [1]], "nodes": {"hybrid": [None] * 3}}])
    with pytest.raises(DataError, match=f"`{format}` format cannot hold .* cycle.*: 1 -> 2 -> 1"):
        recnet.write(data, io.BytesIO(), format=format)


def test_a_new_supersource_reaches_every_node():
    data = Structures.from_records(random_graphs(3))
    lacking = data[data.supersources == -2].with_supersource()
    for graph in lacking.to_networkx():
        root = len(graph) - 1
        assert len(nx.descendants(graph, root)) == root
        parts = nx.condensation(graph.subgraph(range(root)))
        assert graph.out_degree[root] == sum(not degree for _, degree in parts.in_degree)
    assert len(Structures.join(lacking, lacking)) == len(lacking) > 5


def test_binarizing_keeps_what_each_node_reaches():
    data = Structures.from_records([{"children": [[0, 1, 2], [0], []], "nodes": {"name": list("abc")}}])
    (graph,) = data.binarized(nodes={"name": "*"}).to_networkx()
    names = nx.get_node_attributes(graph, "name")
    assert sorted(names[a] + names[b] for a, b in graph.edges()) == ["*a", "*b", "a*", "ac", "ba"]


@pytest.mark.parametrize(
    "call",
    [
        lambda data: data.heights,
        lambda data: data.depths,
        lambda data: data.shared(),
        lambda data: data.rerooted(),
        lambda data: data.extended(1),
        lambda data: recnet.cascade(data, inputs=["symbol"], output="label", max_units=1),
        lambda data: recnet.automata.Automaton([("a", (), "q")], ["q"]).accepts(data),
    ],
)
def test_what_needs_an_order_names_the_cycle(call):
    with pytest.raises(DataError, match=f"only in structures without cycles, but {CYCLE}") as caught:
        call(Structures.from_records([LEAF, RING]))
    assert (caught.value.structure, caught.value.node) == (1, 1)


@pytest.mark.parametrize("kind", ["nodes", "sequences", "trees", "dags"])
def test_only_the_class_of_graphs_takes_a_cycle(tmp_path, kind):
    recnet.write(Structures.from_records([LEAF, RING]), tmp_path / "data.jsonl")
    data = recnet.read(tmp_path / "data.jsonl")[::-1]
    check_class(StructureClass("graphs"), False, data)
    with pytest.raises(DataError, match=f"data.jsonl, line 2, structure 1, node 1: {CYCLE}\n.*`over graphs`"):
        check_class(StructureClass(kind), False, data)


def test_a_long_cycle_is_cut_short():
    ring = Structures.from_edges([(v, (v + 1) % 5000) for v in range(5000)])
    with pytest.raises(DataError, match=r"0 -> 1 -> .* more\) -> 4998 -> 4999 -> 0\n"):
        check_class(StructureClass("dags"), False, ring)
    with pytest.raises(DataError, match="has cycles and no source, but the model needs a supersource"):
        check_class(StructureClass("graphs"), True, ring)


def test_an_undirected_graph_keeps_each_edge_once_however_it_is_numbered():
    def edges(graph):
        names = nx.get_node_attributes(graph, "name")
        return sorted((*sorted((names[a], names[b])), w) for a, b, w in graph.edges(data="w"))

    rng = random.Random(4)
    for _ in range(30):
        given = [(*rng.choices("abcdef", k=2), {"w": rng.randrange(2)}) for _ in range(rng.randrange(1, 9))]
        found = []
        for order in (given, given[::-1]):
            graph = nx.MultiGraph(order)
            graph.add_node("alone")
            (back,) = Structures.from_networkx(graph).to_networkx()
            assert len(back) == len(graph)
            assert edges(back) == sorted((*sorted((a, b)), own["w"]) for a, b, own in given)
            found.append(sorted((back.nodes[a]["name"], back.nodes[b]["name"]) for a, b in back.edges()))
        assert found[0] == found[1]


def test_from_edges_keeps_the_order_of_the_edges():
    data = Structures.from_edges(
        [(1, 0), (0, 1), (1, 1), (1, 0)], nodes={"x": [5, 6, 7]}, links={"w": list("abcd")}, graph={"y": 1.5}
    )
    assert data.to_records() == [
        {
            "children": [[1], [0, 1, 0], []],
            "nodes": {"x": [5, 6, 7]},
            "graph": {"y": 1.5},
            "links": {"w": [["b"], ["a", "c", "d"], []]},
        }
    ]
    assert data.degrees.tolist() == [3, 5, 0]


@pytest.mark.parametrize(
    ("pairs", "count", "size"),
    [([], None, 0), ([], 3, 3), (np.array([[0, 2]], np.uint8), None, 3), (zip([0], [1], strict=True), 4, 4)],
)
def test_from_edges_counts_the_nodes(pairs, count, size):
    assert Structures.from_edges(pairs, count=count).offsets.tolist() == [0, size]


@pytest.mark.parametrize(
    ("pairs", "options", "words"),
    [
        ([(0, 1), (1, 2)], {"count": 2}, r"edge 1, \(1, 2\), names the unknown node 2: .* 0 to 1"),
        ([(0, 1)], {"nodes": {"x": [1]}}, "unknown node 1"),
        ([(0, -1)], {}, "unknown node -1"),
        ([(0, 2**40)], {}, "nodes"),
        ([[0, 1, 2], [1, 2, 0]], {}, "transpose it"),
        ([(0, 1), (2,)], {}, "must be pairs"),
        ([(0.5, 1)], {}, "must be pairs"),
        ([("a", "b")], {}, "nodes with names"),
        ([(0, 1)], {"count": -1}, "`count` must be"),
        ([(0, 1)], {"count": 2, "nodes": {"x": [1]}}, "`x` has 1 values for 2 nodes"),
        ([(0, 1)], {"links": {"w": [1, 2]}}, "`w` has 2 values for 1 edges"),
        ([(0, 1), (0, 0)], {"links": {"w": [1, {}]}}, "edge 1: in `w`"),
    ],
)
def test_bad_edges_are_refused(pairs, options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        Structures.from_edges(pairs, **options)
