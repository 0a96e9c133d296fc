"""Binarising, re-rooting and reversing, against networkx and plain recursion."""

import random

import networkx as nx
import pytest

from recnet import DataError, RecnetError, Structures, read


def forest(seed, count=40):
    """Trees whose nodes are in no order, with a mark on each node and link, and some empty positions."""
    rng, records = random.Random(seed), []
    for _ in range(count):
        order = list(range(rng.randrange(12)))
        rng.shuffle(order)
        children = [[] for _ in order]
        for at, node in enumerate(order[1:], 1):
            children[order[rng.randrange(at)]] += [None] * (rng.random() < 0.15) + [node]
        marks = [[None if child is None else f"to {child}" for child in row] for row in children]
        nodes = {
            "id": sorted(order),
            "length": [None if n == order[0] else rng.random() for n in sorted(order)],
        }
        records.append({"children": children, "nodes": nodes, "links": {"mark": marks}})
    return Structures.from_records(records)


def terms(data):
    def spell(record, node):
        inside = ", ".join(spell(record, child) for child in record["children"][node])
        return record["nodes"]["symbol"][node] + f"({inside})" * bool(inside)

    return [spell(record, len(record["children"]) - 1) for record in data.to_records()]


def branches(graph):
    return {frozenset((a, b)): (mark, graph.nodes[b]["length"]) for a, b, mark in graph.edges(data="mark")}


@pytest.mark.parametrize(
    ("side", "expected"),
    [("left", "f(*(*(a, g(b)), c), h(d, e))"), ("right", "f(a, *(g(b), *(c, h(d, e))))")],
)
def test_binarising_by_hand(side, expected):
    data = Structures.from_terms(["x", "f(a, g(b), c, h(d, e))"])
    assert terms(data.binarized(side, nodes={"symbol": "*"})) == ["x", expected]
    assert terms(data.binarized(side, inherit="symbol")) == ["x", expected.replace("*", "f")]


@pytest.mark.parametrize("side", ["left", "right"])
def test_removing_the_new_nodes_gives_the_data_back(side):
    def below(record, node):
        found = []
        for child, mark in zip(record["children"][node], record["links"]["mark"][node], strict=True):
            if mark == "new":
                found += below(record, child)
            else:
                found.append((None if child is None else record["nodes"]["id"][child], mark))
        return found

    data = forest(0)
    binary = data.binarized(side, links={"mark": "new"})
    assert (data.outdegrees.max() > 3, binary.outdegrees.max()) == (True, 2)
    for old, new in zip(data.to_records(), binary.to_records(), strict=True):
        kept = [node for node, mark in enumerate(new["nodes"]["id"]) if mark is not None]
        assert [below(new, node) for node in kept] == [below(old, node) for node in old["nodes"]["id"]]


@pytest.mark.parametrize("seed", range(3))
def test_rerooting_keeps_each_branch_with_its_length(seed):
    data, rng = forest(seed), random.Random(seed)
    chosen = [rng.randrange(max(len(graph), 1)) for graph in data.to_networkx()]
    results = data.rerooted(chosen).to_networkx(), data.rerooted().to_networkx()
    for old, root, new, centred in zip(data.to_networkx(), chosen, *results, strict=True):
        assert branches(new) == branches(old) == branches(centred)
        if len(old):
            depths = nx.shortest_path_length(old, next(nx.topological_sort(old)))
            middle = min(nx.center(old.to_undirected()), key=depths.get)
            assert [node for node, parents in new.in_degree if not parents] == [root]
            assert [node for node, parents in centred.in_degree if not parents] == [middle]
            assert "length" not in new.nodes[root]


def test_rerooting_at_a_value(tmp_path):
    (tmp_path / "t.nwk").write_text("((a:1,b:2)x:3,c:4)r;")
    data = read(tmp_path / "t.nwk")
    (record,) = data.rerooted({"name": "a"}).to_records()
    assert record["children"] == [[2], [], [1, 4], [], [3]]
    assert record["nodes"]["length"] == [None, 2, 1, 4, 3]
    assert data.rerooted(0, branch=[]).to_records()[0]["nodes"]["length"] == [1, 2, 3, 4, None]
    with pytest.raises(DataError, match=r"t\.nwk, line 1.*'z'.*0 match"):
        data.binarized().reversed().reversed().rerooted({"name": "z"})


def test_reversing_is_that_of_networkx():
    data = Structures.concat([forest(4), Structures.from_terms(["f(g(a), g(a), a)"]).shared()])
    for old, new in zip(data.to_networkx(), data.reversed().to_networkx(), strict=True):
        assert sorted(new.edges(data="mark")) == sorted(old.reverse().edges(data="mark"))
        assert dict(new.nodes) == dict(old.nodes)


def test_depth_and_width_are_no_limit():
    count = 200_001
    chain = Structures.from_arrays([0, count])
    assert chain.rerooted().supersources.tolist() == [count // 2]
    assert chain.rerooted(0).children.tolist() == chain.reversed().children.tolist() == list(range(1, count))
    star = Structures.from_arrays([0, count], [0] * count + [count - 1], range(count - 1))
    assert star.binarized().heights.max() == count - 2


@pytest.mark.parametrize("records", [[], [{"children": []}], [{"children": [[None]]}]])
def test_data_without_links_stays(records):
    data = Structures.from_records(records)
    assert data.binarized().to_records() == data.rerooted().to_records() == data.to_records()
    assert len(data.reversed()) == len(data)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda data: data.shared().rerooted(), "several parents"),
        (lambda data: data.rerooted(9), "no node 9"),
        (lambda data: data.rerooted("middle"), "must be"),
        (lambda data: data.rerooted({"symbol": "a"}), "2 match"),
        (lambda data: data.rerooted({"name": "a"}), "no attribute `name`.*`symbol`"),
        (lambda data: data.rerooted(branch="age"), "no attribute `age`"),
        (lambda data: data.binarized("up"), "'left' or 'right'"),
        (lambda data: data.binarized(inherit="symbol", nodes={"symbol": "*"}), "both"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(RecnetError, match=words):
        call(Structures.from_terms(["f(a, a, b)"]))
