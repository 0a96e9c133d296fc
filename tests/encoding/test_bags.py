"""Bags of values, from each form of a column to codes."""

import io
import pickle

import numpy as np
import pytest

import recnet
from recnet import DataError, DataWarning, Structures

pytestmark = pytest.mark.filterwarnings("error::recnet.DataWarning")


def model(kind="categorical(*) many"):
    return recnet.compile_source(
        f"model Bags over graphs\ninput words : {kind}\noutput y : real\nparam E : real[words]\n"
        + (
            "y ~ Normal(sum(k in children: E[words[k]]), 1)\n"
            if "link" in kind
            else "y ~ Normal(E[words], 1)\n"
        ),
        backend="reference",
    )


def nodes(words):
    return Structures.from_edges([], nodes={"words": words, "y": np.zeros(len(words))})


def table(*cells):
    return recnet.read(io.StringIO("words,y\n" + "".join(f"{cell},0\n" for cell in cells)), format="csv")


def bags(prepared, data):
    """Each row's members by their texts, with `?` for the unknown token."""
    binder = prepared._state.binder
    values, labels = binder.bind(data).values["words"], [*binder.alphabets["words"].labels, "?"]
    assert values.data.dtype == np.int32 and len(values.offsets) == len(values.present) + 1
    return [[labels[code] for code in own] for own in np.split(values.data, values.offsets[1:-1])]


def prepared(data, kind="categorical(*) many"):
    (own := model(kind)).prepare(data)
    return own


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (nodes(["b a\tb", None, "", " c\n"]), [["b", "a", "b"], [], [], ["c"]]),
        (
            nodes([["New York", "a"], "New York", [], [None, 3]]),
            [["New York", "a"], ["New", "York"], [], ["3"]],
        ),
        (nodes([[1, 2], None, [2, 2]]), [["1", "2"], [], ["2", "2"]]),
        (nodes(np.array([[1, np.nan], [2, 3]])), [["1"], ["2", "3"]]),
        (nodes([7, None, "7 8"]), [["7"], [], ["7", "8"]]),
        (nodes([None, None]), [[], []]),
        (table("19 146", "7", "", "8", "3 5"), [["19", "146"], ["7"], [], ["8"], ["3", "5"]]),
        (table("1.10", "1.1"), [["1.10"], ["1.1"]]),
    ],
)
def test_each_form_of_a_bag(data, expected):
    assert bags(prepared(data), data) == expected


@pytest.mark.parametrize("kind", ["categorical(*) many", "categorical(20) many"])
def test_integers_and_their_texts_agree(kind):
    forms = [
        nodes(["19", "7"]),
        nodes([19, 7]),
        nodes([[19.0], [7.0]]),
        table("19", "7"),
        table("19.0", "7.0"),
    ]
    for first in (nodes(["19 7"]), *forms[:4]):
        own = prepared(first, kind)
        assert all(bags(own, form) == [["19"], ["7"]] for form in forms)
        assert bags(own, table("7 19", "")) == [["7", "19"], []]


def test_a_subset_fixes_the_alphabet_and_other_members_are_unknown():
    data = Structures.concat([nodes(["a b"]), nodes(["b c a", "d"])])
    own = pickle.loads(pickle.dumps(prepared(data[0])))
    assert bags(own, data[1]) == [["b", "?", "a"], ["?"]]
    assert prepared([data[1], data[0]]).alphabets["words"] == list("abcd")


def test_unseen_members_are_counted_one_by_one():
    own = prepared(nodes(["cat dog eel"]))
    with pytest.warns(DataWarning, match="(?s)12 of 13 values .*'CAT' differs in case"):
        own.predict(nodes(["CAT DOG EEL " * 4, "cat"]))


def test_a_bag_on_each_link():
    data = Structures.from_records(
        [{"children": [[None, 1], [0]], "links": {"words": [["x", "a b"], [None]]}}]
    )
    own = prepared(data.with_attributes(nodes={"y": [0, 0]}), "categorical(*) many per link")
    assert bags(own, data) == [[], ["a", "b"], []]


def test_only_an_optional_bag_is_ever_absent():
    data = nodes(["a", None, []])
    for kind, present in (("many", [True, True, True]), ("many optional", [True, False, True])):
        binder = prepared(data, f"categorical(*) {kind}")._state.binder
        assert binder.bind(data).values["words"].present.tolist() == present


@pytest.mark.parametrize(
    ("kind", "data", "words"),
    [
        ("categorical(3) many", nodes(["0 1 2", "", "2 3"]), "node 2: .*'3' is not one of its values"),
        ("categorical(*) many", nodes([None, [[1], [2]]]), "node 1: .*cannot hold other lists"),
        ("categorical(*) many", nodes([1]).with_attributes(nodes={"words": None}), "no attribute `words`"),
    ],
)
def test_a_bad_bag_is_named(kind, data, words):
    with pytest.raises(DataError, match=words):
        bags(prepared(data, kind), data)
