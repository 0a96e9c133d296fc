import random

import numpy as np
import pytest

import recnet
from recnet import Structures

VALUES = [
    ["a", "b", None],
    [0, 1, None],
    [0.0, -0.0, 1.5, None],
    [[0, 1], [1, 0], None],
    [[0.5, 1.0], [0.5, 2.0], None],
    ["a", ["a"], ["a", "b"], None],
    [True, False],
    [None],
]


def test_the_papers_term():
    data = Structures.from_terms(["1\tf(a, g(c), g(c, f(a, b)), g(c))", "0\tg(c)"])
    first, second = data.shared().to_records()
    assert first["nodes"]["symbol"] == ["a", "c", "g", "b", "f", "g", "f"]
    assert first["children"] == [[], [], [1], [], [0, 3], [1, 4], [0, 2, 5, 2]]
    assert first["graph"] == {"label": 1}
    assert second == data.to_records()[1]


def random_record(rng, node_values, link_values):
    size = rng.randrange(30)
    places = rng.sample(range(size), size)
    children = [[] for _ in range(size)]
    for rank, node in enumerate(places):
        if rank > size // 3:
            children[node] = [
                rng.choice([None, *places[:rank][:6], places[rank - 1]]) for _ in range(rank % 3)
            ]
    return {
        "children": children,
        "nodes": {
            "x": [rng.choice(node_values) for _ in children],
            "y": [rng.random() < 0.1 for _ in children],
        },
        "links": {"e": [[rng.choice(link_values) for _ in row] for row in children]},
    }


def unfolded(record):
    """Each node's substructure, written out in full."""

    def term(node):
        labels = record["links"]["e"][node]
        below = [
            c if c is None else (e, term(c)) for c, e in zip(record["children"][node], labels, strict=True)
        ]
        while below and below[-1] is None:
            below.pop()
        return [values[node] for values in record["nodes"].values()], below

    return [term(node) for node in range(len(record["children"]))]


@pytest.mark.parametrize("seed", range(len(VALUES)))
def test_the_first_of_each_distinct_substructure_is_left(seed):
    rng = random.Random(seed)
    data = Structures.from_records([random_record(rng, VALUES[seed], VALUES[seed - 1]) for _ in range(60)])
    merged = data.shared()
    assert merged.offsets[-1] < data.offsets[-1]
    for before, after in zip(data.to_records(), merged.to_records(), strict=True):
        terms = unfolded(before)
        assert unfolded(after) == [term for at, term in enumerate(terms) if term not in terms[:at]]
    assert merged.shared().to_records() == merged.to_records()


def test_a_category_is_equal_however_it_is_spelled():
    record = {"children": [[], [], [], [0, 1, 2]], "nodes": {"x": [3, "3", "3.0", "f"]}}
    assert Structures.from_records([record]).shared().to_records()[0]["children"] == [[], [], [0, 0, 1]]


def test_no_structures_and_empty_ones():
    assert len(Structures.from_records([]).shared()) == 0
    assert Structures.from_sequences([[], [1, 1], []]).shared().offsets.tolist() == [0, 0, 2, 2]


def test_a_full_binary_tree_becomes_a_chain():
    count = 2**20 - 1
    child_offsets = np.minimum(2 * np.arange(count + 1), count - 1)
    merged = Structures.from_arrays([0, count], child_offsets, np.arange(1, count)).shared()
    assert merged.to_records()[0]["children"] == [[node, node] for node in range(1, 20)] + [[]]


def test_two_deep_chains_become_one():
    depth = 300_000
    # The root comes first, so that the search must go all the way down before it can merge anything.
    widths = np.r_[2, np.ones(2 * depth - 2, int), 0, 0]
    data = Structures.from_arrays([0, 2 * depth + 1], np.r_[0, widths.cumsum()], np.arange(1, 2 * depth + 1))
    assert np.array_equal(data.shared().heights, np.arange(depth, -1, -1))


def test_errors_still_name_the_file(tmp_path):
    (tmp_path / "data.terms").write_text("a\n\nf(a, a)\n")
    error = recnet.read(tmp_path / "data.terms").shared()._error("bad", node=2)
    assert (error.line, error.structure, error.node) == (3, 1, 1)


def test_a_causal_model_gives_the_same_states_at_the_roots():
    text = """model M over dags(outdegree = 2)
input symbol : categorical{a, b, f}
state h : real[3]
edge symbol -> h
edge h -> h : q1^-1, q2^-1"""
    model = recnet.compile_source(text, backend="reference")
    trees = Structures.from_terms(["f(f(a, b), f(f(a, b), f(b, a)))", "f(a, a)"])
    dags = trees.shared()
    assert dags.offsets.tolist() == [0, 6, 8]
    np.testing.assert_allclose(
        model.states(dags)["h"][dags.supersources], model.states(trees)["h"][trees.supersources], rtol=1e-6
    )
