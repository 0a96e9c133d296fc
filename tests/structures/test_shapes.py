"""Every shape that a model can declare can be given, and saved."""

import io
import json
import pickle

import networkx as nx
import numpy as np
import pytest

import recnet
from recnet import DataError, Structures
from tests.model.cases import interpreted

SHAPES = [(2, 3), (1, 1), (3, 1, 2), (2, 2, 2, 2)]


def values(shape, rows=3):
    return np.arange(rows * np.prod(shape), dtype=float).reshape(rows, *shape) / 4


def copier(shape):
    kind = f"real{list(shape)}"
    return f"model M over sequences\ninput G : {kind} optional\nstate h : {kind}\nh = G"


def chain(rows):
    graph = nx.DiGraph()
    graph.add_nodes_from((node, {"G": value}) for node, value in enumerate(rows))
    graph.add_edges_from([(1, 0), (2, 1)])
    return graph


def json_lines(rows):
    plain = [row if row is None else np.asarray(row).tolist() for row in rows]
    return recnet.read(io.StringIO(json.dumps({"nodes": {"G": plain}})))


MAKERS = [
    lambda rows: Structures.from_records([{"nodes": {"G": rows}}]),
    lambda rows: Structures.from_sequences([rows], "G"),
    lambda rows: Structures.from_sequences({"G": [rows[:1], rows[1:]]}),
    lambda rows: Structures.from_arrays([0, 3], nodes={"G": rows}),
    lambda rows: Structures.from_networkx(chain(rows)),
    lambda rows: Structures.from_terms(["f(g(a))"]).with_attributes(nodes={"G": rows}),
    lambda rows: Structures.from_terms(["a", "b", "c"]).with_table({"G": rows}),
    lambda rows: Structures.concat([json_lines(rows[:1]), json_lines(rows[1:2]), json_lines(rows[2:])]),
    json_lines,
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_constructor_takes_arrays_lists_and_gaps(shape):
    model, whole = interpreted(copier(shape)), values(shape)
    gapped = whole * np.array([1, np.nan, 1]).reshape(3, *[1] * len(shape))
    for make in MAKERS:
        for rows in (whole, whole.tolist(), list(whole), [tuple(row) for row in whole]):
            assert np.array_equal(model.states(make(rows))["h"], whole)
        for rows in (gapped, [whole[0], None, whole[2].tolist()], np.ma.masked_invalid(gapped)):
            assert np.array_equal(model.states(make(rows))["h"], np.nan_to_num(gapped))


@pytest.mark.parametrize("format", ["jsonl", "dot", "graphml"])
def test_every_level_is_saved(format):
    first, second, _ = values((2, 3)).tolist()
    record = {
        "children": [[], [0, 0]],
        "nodes": {"G": [first, None]},
        "graph": {"S": [[[1, 2]], [[3, 4]]]},
        "links": {"L": [[], [None, second]]},
    }
    data = pickle.loads(pickle.dumps(Structures.from_records([record, record])))[[1]].shared()
    recnet.write(data, stream := io.StringIO(), format=format)
    assert recnet.read(io.StringIO(stream.getvalue())).to_records() == [record]
    assert (data.nodes["G"].shape, data.graph["S"].shape, data.links["L"].shape) == (
        (2, 2, 3),
        (1, 2, 1, 2),
        (2, 2, 3),
    )
    assert "G: real[2, 3]" in repr(data)


def test_matrices_on_links_and_structures_feed_a_compiled_model():
    text = (
        "model M over dags\ninput L : real[2, 3] per link\ninput S : real[2, 3]\nstate h : real[2, 3]\n"
        "h = S + sum(k in children: L[k])"
    )
    matrices = values((2, 3))
    data = Structures.from_terms(["f(a, b)"]).with_attributes(
        links={"L": matrices[:2]}, graph={"S": matrices[2:]}
    )
    for model in (interpreted(text), recnet.compile_source(text)):
        assert np.allclose(model.states(data)["h"], [matrices[2], matrices[2], matrices.sum(axis=0)])


def test_a_sample_keeps_its_shape():
    text = copier((2, 3)) + "\noutput y : real\ny ~ Normal(sum(h), 1)"
    drawn = interpreted(text).sample(Structures.from_sequences([values((2, 3))], "G"), seed=0)
    assert drawn.nodes["G"].shape == (3, 2, 3)
    assert np.array_equal(drawn.nodes["h"], values((2, 3)))


def test_truth_values_count_as_numbers():
    assert Structures.from_sequences([np.eye(2, dtype=bool)[None]], "G").nodes["G"].tolist() == [
        [[1, 0], [0, 1]]
    ]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([[1, 2], [3, 4], [5, 6]], r"has the shape \[3, 2\], but must have the shape \[2, 3\]"),
        ([1, 2, 3, 4, 5, 6], r"has 6 numbers, but must have the shape \[2, 3\]"),
        ([[1, 2, 3], [4, 5, None]], "only part"),
        ([[1, 2, 3], [4, 5]], "of one length"),
        ([[1, 2, 3], None], "of one length"),
        ([[1, 2, 3], [4, 5, "six"]], "only numbers"),
        ([[]], "not empty"),
    ],
)
def test_another_shape_is_refused_at_its_node(value, words):
    with pytest.raises(DataError, match=f"node 1: .*{words}"):
        interpreted(copier((2, 3))).states(Structures.from_sequences([[None, value]], "G"))


def test_values_of_two_shapes_are_refused():
    with pytest.raises(DataError, match=r"node 1: .*the shape \[2\], but another has the shape \[1, 2\]"):
        Structures.from_sequences([[[[1, 2]], [1, 2]]], "G")
    with pytest.raises(DataError, match="the parts disagree in `G`"):
        Structures.concat([json_lines([[[1, 2]]]), json_lines([[[1], [2]]])])
    endless = []
    endless += [endless, endless]
    with pytest.raises(DataError, match="nested more than"):
        Structures.from_sequences([[endless]], "G")
