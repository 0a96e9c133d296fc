"""Splits of one graph by its nodes."""

import pickle

import numpy as np
import pytest

from recnet import DataError, Structures

GRAPH = Structures.from_edges(
    [(v, (v + 1) % 6) for v in range(6)],
    nodes={
        "label": ["ant", "bee", None, "cat", "dog", "eel"],
        "size": np.arange(12.0).reshape(6, 2),
        "split": ["train", "test", "train", "none", "train", "val"],
        "fold": [0, 1, 2, 0, 1, 2],
        "early": [True, True, False, False, False, False],
    },
)


def labels(parts):
    return [[label for label in part.nodes["label"] if label] for part in parts]


def test_by_the_values_of_an_attribute():
    train, val, test = parts = GRAPH.split_nodes(["label", "size"], ["train", "val", "test"], by="split")
    assert labels(parts) == [["ant", "dog"], ["eel"], ["bee"]]
    assert np.isnan(test.nodes["size"]).all(axis=1).tolist() == [True, False, True, True, True, True]
    assert val.children.tolist() == GRAPH.children.tolist()
    assert val.nodes["split"].tolist() == GRAPH.nodes["split"].tolist()
    assert b"bee" not in pickle.dumps(train)


def test_a_part_may_have_several_values_in_any_spelling():
    assert labels(GRAPH.split_nodes("label", [[0, 1.0], "2"], by="fold")) == [
        ["ant", "bee", "cat", "dog"],
        ["eel"],
    ]


def test_by_masks():
    assert labels(GRAPH.split_nodes("label", ["early", np.arange(6) > 3])) == [["ant", "bee"], ["dog", "eel"]]


def test_at_random_each_labelled_node_is_in_one_part():
    splits = [labels(GRAPH.split_nodes("label", [0.6, 0.2, 0.2], seed=seed)) for seed in (0, 0, 1, 2)]
    assert splits[0] == splits[1] and len(set(map(str, splits))) > 1
    for parts in splits:
        assert list(map(len, parts)) == [3, 1, 1]
        assert sorted(label for part in parts for label in part) == ["ant", "bee", "cat", "dog", "eel"]
    assert list(map(len, labels(GRAPH.split_nodes("label", 0.8, seed=0)))) == [4, 1]


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("lable", 0.5), {"seed": 0}, "no attribute `lable`"),
        (([], 0.5), {"seed": 0}, "at least one attribute"),
        (("label", 0.5), {}, "the seed must be"),
        (("label", [0.5, 0.6]), {"seed": 0}, "sum to 1"),
        (("label", ["train", "valid"]), {"by": "split"}, "no node has 'valid' as its `split`.*`val`"),
        (("label", ["train", "test"]), {}, "name that attribute as `by`"),
        (("label", ["train", "train"]), {"by": "split"}, "node 0: this node is in parts 1 and 2"),
        (("label", ["early", np.arange(6) > 0]), {}, "node 1: this node is in parts 1 and 2"),
        (("label", [[0, 1], [2, 3]]), {}, "one truth value for each of the 6 nodes"),
        (("label", ["fold"]), {}, "`fold` has not"),
        (("label", "early"), {}, "a list of masks"),
        (("label", [0.5, 0.5]), {"by": "fold", "seed": 0}, "only a split by fractions"),
    ],
)
def test_bad_splits_are_refused(arguments, options, words):
    with pytest.raises(DataError, match=words):
        GRAPH.split_nodes(*arguments, **options)


@pytest.mark.parametrize("call", [lambda: GRAPH.split(0.8, seed=0), lambda: GRAPH.folds(2, seed=0)])
def test_splitting_a_single_graph_points_here(call):
    with pytest.raises(DataError, match="`split_nodes`"):
        call()
