"""Conversions from and to PyTorch Geometric."""

import random
from collections import Counter

import pytest

from recnet import DataError, DataWarning, Structures

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")
Data, Batch = pyg.data.Data, pyg.data.Batch


def graph(edges, size, **attributes):
    index = torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T
    return Data(edge_index=index, num_nodes=size, **{k: torch.tensor(v) for k, v in attributes.items()})


def links(data):
    (own,) = data.to_networkx()
    return [(a, b, *values) for a, b, values in own.edges(data="edge_attr")]


def test_opposite_edges_with_equal_attributes_are_one_link():
    rng = random.Random(0)
    for _ in range(50):
        rows = [tuple(rng.randrange(n) for n in (3, 3, 2, 2)) for _ in range(rng.randrange(1, 30))]
        waiting, expected = Counter(), []
        for a, b, *values in rows:
            if waiting[b, a, *values]:
                waiting[b, a, *values] -= 1
            else:
                waiting[a, b, *values] += 1
                expected.append((a, b, *values))
        given = graph([row[:2] for row in rows], 3, edge_attr=[row[2:] for row in rows])
        assert sorted(links(Structures.from_pyg(given))) == sorted(expected)
        assert sorted(links(Structures.from_pyg(given, directed=True))) == sorted(rows)


def test_a_list_a_batch_and_a_data_set_agree():
    graphs = [
        graph([(0, 1), (1, 0)], 2, x=[[1.0, 2.0], [3.0, 4.0]], edge_attr=[7, 7], y=[1]),
        graph([(0, 0)], 1, x=[[5.0, 6.0]], edge_attr=[8], y=[0]),
    ]
    held = pyg.data.InMemoryDataset()
    held.data, held.slices = held.collate(graphs)
    for given in (graphs, Batch.from_data_list(graphs), held, pyg.loader.DataLoader(graphs, batch_size=2)):
        assert Structures.from_pyg(given).to_records() == [
            {
                "children": [[1], []],
                "nodes": {"x": [[1, 2], [3, 4]]},
                "graph": {"y": 1},
                "links": {"edge_attr": [[7], []]},
            },
            {"children": [[0]], "nodes": {"x": [[5, 6]]}, "graph": {"y": 0}, "links": {"edge_attr": [[8]]}},
        ]
    assert len(Structures.from_pyg([])) == 0 and Structures.from_pyg(Data()).offsets.tolist() == [0, 0]


def test_labels_and_masks_of_nodes_make_a_split():
    given = graph(
        [(0, 1), (1, 2), (2, 0)], 3, y=[4, 5, 6], edge_weight=[1.0, 2.0, 3.0], train_mask=[True, False, True]
    )
    data = Structures.from_pyg(given)
    assert (list(data.nodes), list(data.links)) == (["y", "train_mask"], ["edge_weight"])
    assert data.split_nodes("y", ["train_mask"])[0].nodes["y"].tolist() == [4, None, 6]


def test_messages_pass_over_the_edges_as_over_neighbors_and_the_data_comes_back():
    records = [
        {
            "children": [[1, 1], [0, 1], []],
            "nodes": {"x": [[0.5, 1], [2, 3], [4, 5]], "word": list("abc"), "count": [1, 2, 3]},
            "graph": {"y": 1.5, "title": "one"},
            "links": {"w": [[1, 1], [1, 4], []]},
        },
        {
            "children": [],
            "nodes": {"x": [], "word": [], "count": []},
            "graph": {"y": 2.5, "title": "two"},
            "links": {"w": []},
        },
    ]
    data = Structures.from_records(records)
    first, _ = graphs = data.to_pyg()
    assert first.validate() and first.x.dtype == torch.float32
    assert pyg.utils.degree(first.edge_index[1], 3).tolist() == data.degrees.tolist()
    assert Structures.from_pyg(graphs).to_records() == records
    assert Structures.from_pyg(data.to_pyg(directed=True), directed=True).to_records() == records


def test_a_name_that_two_levels_have_gets_a_prefix():
    data = Structures.from_edges([(0, 1)], nodes={"a": [1, 2]}, links={"a": [3]}, graph={"a": 4})
    (own,) = data.to_pyg()
    assert (own.a.tolist(), own.edge_a.tolist(), own.graph_a.tolist()) == ([1, 2], [3, 3], [4])


def test_what_no_attribute_can_hold_is_left_out_with_a_warning():
    with pytest.warns(DataWarning, match="left out the attribute `notes`"):
        assert not Structures.from_pyg(Data(num_nodes=2, notes={"a": 1})).graph


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            lambda: [graph([], 1), graph([(0, 0), (0, 2)], 2)],
            r"structure 1: edge 1, \(0, 2\), names an unknown node",
        ),
        (lambda: Data(edge_index=torch.zeros(3, 2), num_nodes=2), "two rows of integers"),
        (lambda: Data(adj_t=torch.eye(2).to_sparse(), num_nodes=2), "`adj_t`"),
        (lambda: pyg.data.HeteroData(), "to_homogeneous"),
        (lambda: [3], "expected a `Data`"),
    ],
)
def test_bad_data_is_refused(given, words):
    with pytest.raises(DataError, match=words):
        Structures.from_pyg(given())
