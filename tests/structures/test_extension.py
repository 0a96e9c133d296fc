"""Sequences with more steps at their ends."""

import pytest

from recnet import DataError, LimitError, RecnetError, Structures


def test_each_sequence_gets_the_steps_and_their_values():
    data = Structures.from_sequences([[1.5, 2.5], [], [3.5]], "y", graph={"id": ["a", "b", "c"]})
    wanted = [
        {"y": [1.5, 2.5, None, None], "x": [None, None, 1, 2]},
        {"y": [None, None], "x": [3, 4]},
        {"y": [3.5, None, None], "x": [None, 5, 6]},
    ]
    found = data.extended(2, nodes={"x": range(1, 7)})
    assert found.to_records() == Structures.from_sequences(wanted, graph={"id": ["a", "b", "c"]}).to_records()
    assert data.extended(0).to_records() == data.to_records()


def test_the_steps_follow_the_last_step_wherever_it_is_listed():
    record = {"children": [[1], []], "nodes": {"y": [2, 1]}, "links": {"w": [[7], []]}}
    (found,) = Structures.from_records([record]).extended(2).to_records()
    assert found["children"] == [[1], [], [0], [2]]
    assert found["links"] == {"w": [[7], [], [None], [None]]}


def test_what_cannot_be_extended_is_refused():
    data = Structures.from_terms(["g(a)", "f(a, b)"])
    with pytest.raises(DataError, match="structure 1: only a sequence"):
        data.extended(1)
    with pytest.raises(DataError, match="in the new steps, `x` has 1 values for 2 nodes"):
        data[0].extended(2, nodes={"x": [1]})
    with pytest.raises(RecnetError, match="`steps` must be a whole number"):
        data[0].extended(-1)
    with pytest.raises(LimitError):
        data[0].extended(10**15)
