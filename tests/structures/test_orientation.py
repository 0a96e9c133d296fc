"""Orientation against NetworkX, on random graphs and on graphs with many symmetries."""

import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import recnet
from recnet.structures.orientation import orient, undirected
from recnet.structures.origins import Origins
from recnet.structures.packing import pack
from recnet.structures.store import Store


def oriented(graph, roots="center", order=None):
    """The record of a graph whose nodes are given in `order`."""
    order = list(graph) if order is None else order
    places = {node: place for place, node in enumerate(order)}
    edges = sorted(
        (*sorted((places[a], places[b])), kind) for a, b, kind in graph.edges(data="kind", default=0)
    )
    skeleton, rows = undirected([0, len(order)], [edge[:2] for edge in edges], Origins.of(1))
    nodes = {"kind": pack([graph.nodes[node].get("kind", 0) for node in order])}
    links = {"kind": pack([edge[2] for edge in edges]).take(rows)}
    (record,) = recnet.Structures(orient(Store(skeleton, nodes, {}, links), roots)).to_records()
    return record


def directed(record):
    dag = nx.MultiDiGraph(dict(enumerate(record["children"])))
    assert nx.is_directed_acyclic_graph(dag)
    return dag


def walks(record):
    """Each source's DAG, with its nodes numbered as an ordered walk meets them."""
    found = []
    for source in (node for node, parents in directed(record).in_degree if not parents):
        order = [source]
        for node in order:
            order += [child for child in dict.fromkeys(record["children"][node]) if child not in order]
        kinds, links = record["nodes"]["kind"], record["links"]["kind"]
        found.append(
            repr([(kinds[n], links[n], list(map(order.index, record["children"][n]))) for n in order])
        )
    return sorted(found)


def graphs():
    yield from (nx.cycle_graph(7), nx.path_graph(6), nx.petersen_graph(), nx.complete_graph(5))
    yield from (nx.cubical_graph(), nx.balanced_tree(2, 3), nx.MultiGraph([(0, 1), (0, 1), (1, 2)]))
    yield nx.disjoint_union_all([nx.cycle_graph(3), nx.cycle_graph(6), nx.cycle_graph(3), nx.empty_graph(1)])
    chance = random.Random(0)
    for seed in range(60):
        size, kinds = chance.randint(2, 14), chance.randint(1, 2)
        graph = nx.gnm_random_graph(size, size + chance.randint(-1, 3), seed=seed)
        for _, attributes in [*graph.nodes.items(), *graph.edges.items()]:
            attributes["kind"] = chance.randrange(kinds)
        yield graph


def test_every_edge_is_kept_and_leads_away_from_a_centre():
    for graph in graphs():
        dag = directed(oriented(graph))
        assert Counter(map(frozenset, dag.edges())) == Counter(map(frozenset, graph.edges()))
        for part in map(graph.subgraph, nx.connected_components(graph)):
            (root,) = [node for node in part if not dag.in_degree[node]]
            assert root in nx.center(part)
            assert nx.shortest_path_length(dag, root) == nx.shortest_path_length(part, root)


@pytest.mark.parametrize("roots", ["center", "all"])
def test_numbering_makes_no_difference(roots):
    chance = random.Random(1)
    for graph in graphs():
        shuffled = chance.sample(list(graph), len(graph))
        assert walks(oriented(graph, roots, shuffled)) == walks(oriented(graph, roots))


def test_all_roots_copy_each_part_under_a_bare_supersource():
    graph = nx.Graph([(0, 1), (1, 2)])
    graph.add_nodes_from((node, {"kind": kind}) for node, kind in enumerate("abcd"))
    record = oriented(graph, "all")
    assert record["nodes"]["kind"] == [*"abcabcabcd", None]
    assert record["children"] == [[1], [2], [], [], [3, 5], [], [], [6], [7], [], [4, 0, 8, 9]]
    assert record["links"]["kind"][-1] == [None] * 4


def test_the_tallest_child_comes_first():
    graph = nx.Graph([(0, 1), (0, 2), (2, 3), (3, 4), (0, 5), (5, 6), (6, 7), (0, 8), (8, 9)])
    assert oriented(graph)["children"][0][2:] == [8, 1]


@pytest.mark.parametrize(("closed", "depth"), [(0, 10_000), (1, 10_001)])
def test_a_long_chain_or_ring_needs_no_recursion(closed, depth):
    nodes = np.arange(20_001)
    pairs = np.stack([nodes, np.roll(nodes, 1)], axis=1)[1 - closed :]
    skeleton, _ = undirected([0, len(nodes)], pairs, Origins.of(1))
    assert orient(Store(skeleton)).skeleton.heights.max() == depth


def test_copies_past_the_memory_limit_are_refused(monkeypatch):
    monkeypatch.setattr(recnet.limits, "memory", 10**6)
    with pytest.raises(recnet.LimitError, match="the copies that"):
        oriented(nx.path_graph(1000), "all")


def test_unknown_roots_are_refused():
    with pytest.raises(recnet.DataError, match="'center' or 'all'"):
        oriented(nx.path_graph(2), "middle")
