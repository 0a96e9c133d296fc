import copy
import pickle
import random
import tracemalloc
import weakref

import networkx as nx
import numpy as np
import pytest

from recnet.errors import DataError, LimitError
from recnet.structures import Structures

ARRAYS = [
    "offsets",
    "child_offsets",
    "children",
    "heights",
    "depths",
    "outdegrees",
    "indegrees",
    "supersources",
]
LEAF = {"children": [[]]}


def random_children(rng):
    """A DAG in shuffled order, with empty positions, repeated children and perhaps several sources."""
    order = list(range(rng.randrange(9)))
    rng.shuffle(order)
    children = [None] * len(order)
    for rank, node in enumerate(order):
        children[node] = [rng.choice([*order[:rank], None]) for _ in range(rng.randrange(4))]
    return children


def test_facts_agree_with_networkx():
    rng = random.Random(0)
    skeletons = [random_children(rng) for _ in range(200)]
    data = Structures.from_records({"children": children} for children in skeletons)
    for number, children in enumerate(skeletons):
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(range(len(children)))
        graph.add_edges_from((v, c) for v, row in enumerate(children) for c in row if c is not None)

        def longest(nodes, graph=graph):
            return nx.dag_longest_path_length(graph.subgraph(nodes))

        expected = {
            "heights": [longest({v} | nx.descendants(graph, v)) for v in graph],
            "depths": [longest({v} | nx.ancestors(graph, v)) for v in graph],
            "outdegrees": [graph.out_degree(v) for v in graph],
            "indegrees": [graph.in_degree(v) for v in graph],
        }
        start, end = data.offsets[number : number + 2]
        for name, values in expected.items():
            assert getattr(data, name)[start:end].tolist() == values
            assert getattr(data[number], name).tolist() == values
        sources = [v for v in graph if not graph.in_degree(v)]
        assert data.supersources[number] == (
            start + sources[0] if len(sources) == 1 else -2 if sources else -1
        )
    assert [record["children"] for record in data.to_records()] == skeletons


def test_children_are_numbered_over_the_whole_set():
    data = Structures.from_records([{"children": [[], [None, 0, 0]]}, {}, {"nodes": {"x": [5, 6, 7]}}])
    assert data.offsets.tolist() == [0, 2, 2, 5]
    assert data.child_offsets.tolist() == [0, 0, 3, 3, 4, 5]
    assert data.children.tolist() == [-1, 0, 0, 2, 3]
    assert data.supersources.tolist() == [1, -1, 4]
    assert [getattr(data, name).dtype for name in ARRAYS] == [np.int64] * 2 + [np.int32] * 6


@pytest.mark.parametrize(
    ("record", "node", "words"),
    [
        ({"children": [[], [2]]}, 1, "child 2 is out of range: this structure's nodes are numbered 0 to 1"),
        ({"children": [[], [-1]]}, 1, "an empty position is null"),
        ({"children": [[], [2**32]]}, 1, "4294967296 is out of range"),
        ({"children": [[], [10**5000]]}, 1, "out of range"),
        ({"children": [[], [0.5]]}, 1, "0.5"),
        ({"children": [[], ["0"]]}, 1, "'0'"),
        ({"children": [[], [False]]}, 1, "False"),
        ({"children": [[], [[0]]]}, 1, "[0]"),
        ({"children": [[], 0]}, 1, "a list for each node"),
        ({"children": "ab"}, None, "`children` must be a list"),
        ({"children": [[]], "nodes": {"x": [1, 2]}}, None, "`x` has 2 values, but `children` has 1"),
        ({"nodes": {"x": [1, 2], "y": [1]}}, None, "`y` has 1 values, but `x` has 2"),
        ({"nodes": {"x": "ab"}}, None, "a value per node"),
        ({"nodes": [1]}, None, "`nodes` must map"),
        ({"nodes": {1: [1]}}, None, "name must be text"),
        ({"nodes": {"x": [1, {}]}}, 1, "in `x`, {} is not text"),
        ({"nodes": {"x": [[1], [[2]]]}}, 1, "cannot hold another list"),
        ({"graph": {"y": 1j}}, None, "in `y`"),
        ({"children": [[], [0]], "links": {"e": [[], []]}}, 1, "0 values for 1 children"),
        ({"children": [[], [0]], "links": {"e": [[]]}}, None, "1 lists for 2 nodes"),
        ({"children": [[], [0]], "links": {"e": [[], [{}]]}}, 1, "at position 1"),
        ({"childs": [[]]}, None, "unknown key 'childs'"),
        ([[]], None, "must be an object"),
    ],
)
def test_a_bad_record_is_named(record, node, words):
    with pytest.raises(DataError) as caught:
        Structures.from_records([LEAF, record, LEAF])
    assert (caught.value.structure, caught.value.node) == (1, node)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        (([], [0], []), "`offsets` must start with 0"),
        (([1, 2], [0, 0, 0], []), "`offsets` must start with 0"),
        (([0, 2, 1], [0, 0], []), "must not fall"),
        (([0, 2, 1],), "must not fall"),
        (([0, 3], [0, 0, 0], []), "there are 2 nodes"),
        (([0, 0], [], []), "`child_offsets` must start with 0"),
        (([0, 2], [0, 9, 1], [0]), "must not fall"),
        (([0, 2], [0, 0, 2], [0]), "there are 1 children"),
        (([0, 1, 2], [0, 0, 1], [0]), "structure 1, node 0: child 0 is out of range"),
        (([0, 2], [0, 0, 1], [2**32]), "child 4294967296"),
        (([0, 2], [0, 0, 1], [-2]), "child -2"),
        (([0, 2], [0, 0, 1], np.array([2**64 - 1], np.uint64)), "flat array of integers"),
        (([0, 2], [0, 0, 1], [0.0]), "flat array of integers"),
        (([0, 2], [0, 0, 1]), "`children` must be"),
    ],
)
def test_bad_arrays_are_refused(arrays, words):
    with pytest.raises(DataError, match=words):
        Structures.from_arrays(*arrays)


def test_too_many_nodes_are_refused_before_they_are_made():
    with pytest.raises(LimitError):
        Structures.from_arrays([0, 10**15])


def test_nothing_that_the_caller_holds_can_change_the_data():
    given = [np.array([0, 2]), np.array([0, 0, 1]), np.array([0], np.int32), np.array([1.0, 2.0])]
    data = Structures.from_arrays(*given[:3], nodes={"x": given[3]})
    for array in given:
        array[:] = 99
    for same in (data, data[0], data[[0]], pickle.loads(pickle.dumps(data)), copy.deepcopy(data)):
        for array in [*(getattr(same, name) for name in ARRAYS), same.nodes["x"]]:
            for holder in (array, array.base):
                if isinstance(holder, np.ndarray):
                    with pytest.raises(ValueError, match="WRITEABLE"):
                        holder.flags.writeable = True
            array.shape = (1, -1)
        with pytest.raises(AttributeError):
            same.children = given[2]
        assert same.children.shape == (1,)
        assert same.to_records() == [{"children": [[], [0]], "nodes": {"x": [1.0, 2.0]}}]
    assert weakref.ref(data)() is data


def test_an_iterator_may_refill_its_lists():
    def records():
        values, vector = [0], [0.0]
        for number in range(3):
            values[0] = vector[0] = number
            yield {"nodes": {"x": values}, "graph": {"v": vector}}

    data = Structures.from_records(records())
    assert data.nodes["x"].tolist() == [0, 1, 2]
    assert data.graph["v"].tolist() == [[0], [1], [2]]


def test_a_long_chain_and_a_wide_star():
    size = 1_000_000
    chain = Structures.from_arrays([0, size], np.arange(size + 1).clip(max=size - 1), np.arange(1, size))
    assert np.array_equal(chain.depths, np.arange(size))
    assert np.array_equal(chain.heights, np.arange(size)[::-1])
    star = Structures.from_records([{"children": [[]] * 100_000}]).with_supersource()
    assert star.outdegrees[-1] == 100_000
    assert star.supersources.tolist() == [100_000]


def test_a_node_takes_at_most_40_bytes():
    terms = ["f(a, g(b, c))"] * 20_000
    tracemalloc.start()
    try:
        data = Structures.from_terms(terms).with_attributes(nodes={"symbol": None})
        assert all(len(getattr(data, name)) for name in ARRAYS)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 28 <= held / data.offsets[-1] <= 40


@pytest.mark.parametrize(
    "data",
    [
        lambda: Structures.from_sequences([[4, 5, 6], [], [7]], "Y"),
        lambda: Structures.from_sequences([np.array([4, 5, 6]), np.array([]), np.array([7])], name="Y"),
        lambda: Structures.from_sequences([{"Y": range(4, 7)}, {}, {"Y": (7,)}]),
        lambda: Structures.from_sequences({"Y": [[4, 5, 6], [], [7]]}),
        lambda: Structures.from_arrays([0, 3, 3, 4], nodes={"Y": np.arange(4, 8)}),
    ],
)
def test_a_step_has_the_step_before_it_as_its_child(data):
    assert data().to_records() == [
        {"children": [[], [0], [1]], "nodes": {"Y": [4, 5, 6]}},
        {"children": [], "nodes": {"Y": []}},
        {"children": [[]], "nodes": {"Y": [7]}},
    ]
    assert data().nodes["Y"].dtype == np.int64


def test_a_string_is_a_sequence_of_letters():
    data = Structures.from_sequences(["ab", "c"], graph={"label": [1, 0]})
    assert data.nodes["symbol"].tolist() == ["a", "b", "c"]
    assert data.graph["label"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Structures.from_records(LEAF),
        lambda: Structures.from_terms("f(a)"),
        lambda: Structures.from_sequences([1, 2, 3]),
        lambda: Structures.from_sequences({"a": [[1]], "b": []}),
        lambda: Structures.concat([LEAF]),
        lambda: Structures([LEAF]),
    ],
)
def test_the_wrong_kind_of_argument_is_a_data_error(call):
    with pytest.raises(DataError):
        call()


def test_networkx_round_trip():
    records = [
        {
            "children": [[2, None, 2, 1], [], []],
            "nodes": {"x": ["r", None, "c"]},
            "graph": {"y": 1.5},
            "links": {"bond": [[1, None, 2, 3], [], []]},
        }
    ]
    (graph,) = Structures.from_records(records).to_networkx()
    assert sorted(graph.edges(data="position")) == [(0, 1, 4), (0, 2, 1), (0, 2, 3)]
    assert dict(graph.nodes(data=True)) == {0: {"x": "r"}, 1: {}, 2: {"x": "c"}}
    assert Structures.from_networkx([graph]).to_records() == records


def test_a_plain_digraph_keeps_its_order_and_names():
    data = Structures.from_networkx(nx.DiGraph([("r", "z"), ("r", "a"), ("a", "z")]))
    assert data.to_records() == [{"children": [[1, 2], [], [1]], "nodes": {"name": ["r", "z", "a"]}}]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ([[(0, 1)]], "expected a networkx graph"),
        (nx.DiGraph([(0, 1, {"position": 1}), (0, 2, {"position": 1})]), "of its own"),
        (nx.DiGraph([(0, 1, {"position": 1}), (0, 2)]), "of its own"),
        (nx.DiGraph([(0, 1, {"position": 0})]), "from 1"),
    ],
)
def test_bad_graphs_are_refused(graph, words):
    with pytest.raises(DataError, match=words):
        Structures.from_networkx(graph)
