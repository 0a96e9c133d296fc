"""Pairs under the methods that any structures have."""

import pickle

import pytest

from recnet import DataError, Structures

SOURCES = Structures.from_sequences(["xy", "zyx", "x", "yy"], graph={"group": [0, 1, 0, 1]})
TARGETS = Structures.from_terms(["a(b)", "b(a, a, a)", "a", "b"])
PAIRS = Structures.pairs(SOURCES, TARGETS)


def nodes(data):
    return [(record["children"], record["nodes"]) for record in data.to_records()]


def test_they_are_called_pairs():
    assert repr(PAIRS).startswith("<Structures: 4 pairs, 16 nodes")


def test_subsets_keep_each_source_with_its_target():
    assert nodes(PAIRS[[3, 1]].targets) == nodes(TARGETS[[3, 1]])
    for parts in (PAIRS.split(0.5, seed=0, by="group"), PAIRS.folds(2, seed=0)[0], list(PAIRS)):
        whole = pickle.loads(pickle.dumps(Structures.concat(parts)))
        found = zip(nodes(whole.sources), nodes(whole.targets), strict=True)
        assert sorted(map(str, found)) == sorted(map(str, zip(nodes(SOURCES), nodes(TARGETS), strict=True)))


@pytest.mark.parametrize("method", [Structures.shared, Structures.reversed])
def test_a_reshaping_that_keeps_the_sides_apart(method):
    assert nodes(method(PAIRS)) == nodes(Structures.pairs(method(SOURCES), method(TARGETS)))


@pytest.mark.parametrize(
    "call",
    [
        Structures.binarized,
        Structures.rerooted,
        Structures.with_supersource,
        lambda data: data.extended(1),
        lambda data: Structures.join(data, data),
    ],
)
def test_any_other_refuses(call):
    with pytest.raises(DataError, match=r"does not take pairs\nhelp: apply it to `data\.sources`"):
        call(PAIRS)
    call(Structures.from_sequences([["source", "target"]], "side"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Structures.pairs(PAIRS, TARGETS), "the sources are pairs already"),
        (lambda: Structures.pairs(SOURCES, ["a"] * 4), "expected Structures"),
        (lambda: Structures.pairs(SOURCES[:3], TARGETS), "pair 3 has no source"),
        (lambda: Structures.concat([PAIRS, TARGETS]).sources, "structure 4: this structure is no pair"),
        (lambda: TARGETS.targets, "no pairs"),
    ],
)
def test_what_is_no_pair(call, message):
    with pytest.raises(DataError, match=message):
        call()
