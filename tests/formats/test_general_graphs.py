"""What DOT and GraphML share: round trips, refusals and the breaking of cycles."""

import io
import random

import networkx as nx
import pytest

import recnet
from recnet import Structures

both = pytest.mark.parametrize("format", ["dot", "graphml"])
LETTERS = [*"\"\\'<>&[]{}; \t\n%a1é木😀", "\\\\", "--", "]]>"]


def again(data, format, **options):
    stream = io.BytesIO()
    recnet.write(data, stream, format=format)
    return recnet.read(io.BytesIO(stream.getvalue()), **options)


def random_records(rng):
    def text():
        return "".join(rng.choices(LETTERS, k=rng.randrange(4)))

    makers = [
        text,
        lambda: text() + rng.choice("\r\0\x01\ufeff\ud800"),
        lambda: f"unique{rng.random()}{text()}",
        lambda: rng.choice(["1", "2.5", "", "007"]),
        lambda: rng.choice([0, -5, 2**63 - 1]),
        lambda: rng.choice([1.0, 1e300, -1e-9, float("inf")]),
        lambda: rng.random() < 0.5,
        lambda: [rng.random(), 1.0],
        lambda: rng.choice([["A", "C"], "G", 3, True]),
        lambda: None,
    ]

    def columns(names):
        def sometimes(maker, gaps):
            return lambda: None if rng.random() < gaps else maker()

        return {name: sometimes(rng.choice(makers), rng.choice([0, 0.3])) for name in rng.sample(names, 2)}

    names = ["name", "id", "label", "node", text()]
    holes = rng.random() < 0.5
    nodes, graph, links = columns(names), columns(names), columns(names + ["position"] * (not holes))
    for _ in range(rng.randint(1, 3)):
        children = [
            [
                None if holes and rng.random() < 0.3 else rng.randrange(node)
                for _ in range(rng.randrange(4) * (node > 0))
            ]
            for node in range(rng.randrange(5))
        ]
        yield {
            "children": children,
            "nodes": {name: [make() for _ in children] for name, make in nodes.items()},
            "graph": {name: make() for name, make in graph.items()},
            "links": {
                name: [[None if child is None else make() for child in row] for row in children]
                for name, make in links.items()
            },
        }


def types(data):
    return [
        {name: level.column(name).kind for name in level} for level in (data.nodes, data.graph, data.links)
    ]


@both
@pytest.mark.parametrize("count", [150, pytest.param(5000, marks=pytest.mark.full)])
def test_round_trips(format, count):
    for seed in range(count):
        data = Structures.from_records(random_records(random.Random(seed)))
        back = again(data, format)
        assert back.to_records() == data.to_records(), seed
        assert types(back) == types(data), seed


@both
def test_a_deep_chain_and_no_data(format):
    data = Structures.from_sequences([[0] * 10_000])
    assert again(data, format).to_records() == data.to_records()
    assert len(again(data[:0], format)) == 0


@pytest.mark.parametrize(
    ("format", "extra", "cause"),
    [
        ("dot", {"graph": {"charset": "latin1"}}, "named `charset`"),
        ("dot", {"links": {"key": [[], ["k", "k", None]]}}, "the same `key`"),
        ("dot", {"graph": {"recnet": 1}}, "named 'recnet'"),
        ("graphml", {"nodes": {"a\x01": [1, 2]}}, "an attribute named"),
        ("graphml", {"links": {"w": [[], [1, 2, 3]]}}, "`w` beside an empty position"),
        ("graphml", {"links": {"position": [[], [1, 2, None]]}}, "`position` beside an empty position"),
    ],
)
def test_what_cannot_be_held_is_refused_before_writing(format, extra, cause):
    stream = io.StringIO()
    with pytest.raises(recnet.DataError, match=cause):
        recnet.write(
            Structures.from_records([{"children": [[], [0, 0, None]], **extra}]), stream, format=format
        )
    assert not stream.getvalue()


def test_cycles_break_where_networkx_finds_back_edges():
    for seed in range(60):
        graph = nx.gnp_random_graph(9, 0.2, seed=seed, directed=True)
        graph.add_edge(seed % 9, seed % 7)
        search = graph.copy()
        search.add_edges_from(
            ("top", node) for node in sorted(graph, key=lambda node: graph.in_degree(node) > 0)
        )
        tree = nx.dfs_tree(search, "top")
        back = {(tail, head) for tail, head in graph.edges if nx.has_path(tree, head, tail)}
        written = io.BytesIO()
        nx.write_graphml(graph, written)
        dot = "".join([*(f"{node};" for node in graph), *(f"{tail}->{head};" for tail, head in graph.edges)])
        for data in (
            Structures.from_networkx(graph, break_cycles=True),
            recnet.read(io.BytesIO(written.getvalue()), break_cycles=True),
            recnet.read(io.StringIO(f"digraph {{{dot}}}"), break_cycles=True),
        ):
            (record,) = data.to_records()
            assert record["children"] == [[b for b in graph[a] if (a, b) not in back] for a in graph]
            assert record["nodes"]["back_edges"] == [sum(tail == node for tail, _ in back) for node in graph]


def test_a_back_edge_with_a_position_leaves_it_empty():
    graph = nx.DiGraph([("a", "a", {"position": 1, "w": 1}), ("a", "b", {"position": 2, "w": 2})])
    assert Structures.from_networkx(graph).children.tolist() == [0, 1]
    (record,) = Structures.from_networkx(graph, break_cycles=True).to_records()
    assert (record["children"], record["links"]) == ([[None, 1], []], {"w": [[None, 2], []]})
