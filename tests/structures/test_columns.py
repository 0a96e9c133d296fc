import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recnet.errors import DataError
from recnet.structures import Structures
from recnet.structures.columns import BadValue
from recnet.structures.packing import concatenate, pack

NAN = float("nan")


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([3, 2], np.int64, [3, 2]),
        (np.array([3, 2], np.uint8), np.int64, [3, 2]),
        ([np.int32(3), 2], np.int64, [3, 2]),
        ([3, None], object, [3, None]),
        (np.ma.array([3, 2], mask=[False, True]), object, [3, None]),
        ([3, 0.5], np.float64, [3, 0.5]),
        ([None, 0.5], np.float64, [NAN, 0.5]),
        (["a", None], object, ["a", None]),
        (["a", NAN], object, ["a", None]),
        (np.array(["a", "b"]), object, ["a", "b"]),
        (["3", 3], object, ["3", 3]),
        ([2**70, 1], object, [2**70, 1]),
        ([2**60 + 1, 0.5], object, [2**60 + 1, 0.5]),
        ([True, False], bool, [True, False]),
        ([None, None], object, [None, None]),
        ([[1, 2], (3, 4)], np.int64, [[1, 2], [3, 4]]),
        ([[1, 2], None], np.float64, [[1, 2], [NAN, NAN]]),
        ([np.array([1, 0.5], np.float32), NAN], np.float64, [[1, 0.5], [NAN, NAN]]),
        ([{"G", "A"}, "T"], object, [["A", "G"], "T"]),
        ([["A", "G"], ["C", "T"]], object, [["A", "G"], ["C", "T"]]),
    ],
)
def test_the_array_that_a_user_sees(values, dtype, expected):
    made = Structures.from_records([{"nodes": {"x": values}}])
    for data in (made, made.with_attributes(nodes={"x": values}), pickle.loads(pickle.dumps(made))):
        assert data.nodes["x"].dtype == dtype
        np.testing.assert_equal(data.nodes["x"].tolist(), expected)


def test_a_subset_without_gaps_is_int64_again():
    data = Structures.from_sequences([[1, None], [2, 3]])
    assert data[1].nodes["symbol"].dtype == np.int64


def test_a_number_and_its_text_are_one_category():
    found = pack([3, "3", None, 3.0, "b", 10, 0.5, "3.0", True, 1]).categories()
    assert found.vocabulary == ("0.5", "1", "10", "3", "3.0", "b")
    assert found.codes.tolist() == [3, 3, -1, 3, 5, 2, 0, 4, 1, 1]
    assert [repr(value) for value in found.spellings] == ["0.5", "True", "10", "3", "'3.0'", "'b'"]
    assert pack([2.0, NAN, -0.0]).categories().vocabulary == ("0", "2")


def test_a_subset_has_only_its_own_categories():
    data = Structures.from_sequences([["unique", "b", "c", "d"], ["b", None], ["d"] * 5])
    assert data[1].nodes.column("symbol").categories().vocabulary == ("b",)
    assert data[1:].nodes.column("symbol").categories().codes.tolist() == [0, -1, 1, 1, 1, 1, 1]
    assert b"unique" not in pickle.dumps(data[1:])


@pytest.mark.parametrize(
    ("values", "codes", "sets"),
    [
        (
            [["G", "A"], "C", None, ["A", "G", "A"], ["C"], ["C", "G"]],
            [-2, 1, -1, -2, 1, -3],
            ((0, 2), (1, 2)),
        ),
        ([[5, 7], None, [7, 7]], [-2, -1, 1], ((0, 1),)),
        ([[5], None], [0, -1], ()),
    ],
)
def test_a_list_means_one_of_these(values, codes, sets):
    found = pack(values).categories()
    assert (found.codes.tolist(), found.sets) == (codes, sets)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", " -2e1 ", None, 4, True], [1.5, -20, NAN, 4, 1]),
        ([1, None], [1, NAN]),
        ([["1", 2], None], [[1, 2], [NAN, NAN]]),
        ([[NAN, NAN], [1, 2]], [[NAN, NAN], [1, 2]]),
        ([[1], 2], [[1], [2]]),
    ],
)
def test_numbers(values, expected):
    np.testing.assert_array_equal(pack(values).numbers(), np.array(expected, float), strict=True)


@pytest.mark.parametrize(
    ("values", "reading", "words"),
    [
        (["1", "1_0"], "numbers", "'1_0' is not a number"),
        (["1", "nan"], "numbers", "'nan' is not a number"),
        (["1", "1e999"], "numbers", "finite"),
        ([1, float("inf")], "numbers", "finite"),
        ([[1, 2], [3, "x"]], "numbers", "'x' is not a number"),
        ([[1, 2], [3, None]], "numbers", "only part"),
        ([[1, 2], [3]], "numbers", "has 1 number, but an earlier value has 2"),
        ([["a"], []], "categories", "cannot be empty"),
        ([["a"], ["a", None]], "categories", "hold null"),
    ],
)
def test_a_value_of_the_wrong_kind_gives_its_row(values, reading, words):
    with pytest.raises(BadValue, match=words) as caught:
        getattr(pack(values), reading)()
    assert caught.value.row == 1


def test_a_missing_attribute_names_those_that_exist():
    nodes = Structures.from_terms(["f(a)"]).nodes
    assert nodes.get("word") is None
    with pytest.raises(DataError, match=r"^the nodes have no attribute `word`; they have `symbol`$"):
        nodes["word"]


NUMBERS = st.integers(-3, 3) | st.sampled_from([0.5, 2.0])
KINDS = [
    st.integers(-3, 3),
    NUMBERS,
    st.sampled_from("ab3"),
    st.booleans(),
    st.lists(NUMBERS, min_size=2, max_size=2),
    st.lists(st.sampled_from("ab"), max_size=3),
    st.nothing(),
]
SERIES = st.one_of([st.lists(kind | st.none(), max_size=4) for kind in KINDS])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(SERIES, min_size=1, max_size=3))
def test_columns_keep_their_values_end_to_end(parts):
    values = [value for part in parts for value in part]
    column = concatenate([pack(part) for part in parts])
    assert column.tolist() == values
    assert column.present.tolist() == [value is not None for value in values]
    assert column.take(np.arange(len(values))[::-1]).tolist() == values[::-1]
    assert column.take(slice(len(values) // 2, len(values))).tolist() == values[len(values) // 2 :]
    assert len(column.array) == len(values)
