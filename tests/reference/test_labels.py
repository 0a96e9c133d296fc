"""Values that a model names and the data numbers, and rules over integers, against answers by hand."""

import numpy as np
import pytest

import recnet

WORDS = ["the", "cat", None, ",", "the"]


def interpreted(*lines):
    text = "\n".join(["model M over sequences", "input w : categorical(*) optional", *lines])
    return recnet.compile_source(text, backend="reference")


def sequence(words):
    return recnet.Structures.from_records([{"nodes": {"w": words}}])


def states(words, *lines):
    model = interpreted(*lines)
    model.prepare(sequence(words))
    return model.states(sequence(words))["s"].tolist()


@pytest.mark.parametrize(
    ("words", "condition", "expected"),
    [
        (WORDS, "w == the", [1, 0, 0, 0, 1]),
        (WORDS, '"," != q^-1 w', [1, 1, 1, 1, 0]),
        (WORDS, "cat == w", [0, 1, 0, 0, 0]),
        (WORDS, "w == cat", [0, 1, 0, 0, 0]),
        (WORDS, "w == same", [1, 1, 1, 1, 1]),
        ([10, 2, -1, 2.5], "w == 2.0 or w == -1 or w == 2.5", [0, 1, 1, 1]),
        ([True, False], "w == true", [1, 0]),
    ],
)
def test_a_name_opposite_an_open_alphabet_is_a_label(words, condition, expected):
    lines = "param the : real", "let cat = 2 * the", "let same = w", "state s : count"
    assert states(words, *lines, f"s = {condition}") == expected


def test_rules_and_the_frontier_give_values_of_an_open_alphabet():
    rules = 's = match w { the -> q^-1 s;  nil -> the;  "," -> cat;  _ -> w }'
    found = states(WORDS, "state s : categorical(*) from w", 'frontier s = ","', rules)
    assert found == [",", "cat", "the", "cat", "cat"]


def test_a_value_that_the_alphabet_lacks_equals_no_other_unseen_one():
    model = interpreted("state s : count", "s = (w == dog) + 2 * (match w { dog -> 1;  _ -> 0 })")
    with pytest.warns(UserWarning, match="the alphabet of `w` lacks .dog., which the model tests for"):
        model.prepare(sequence(WORDS))
    assert model.alphabets["w"] == [",", "cat", "the"]
    assert model.states(sequence(["mouse", "the", None]))["s"].tolist() == [0, 0, 0]


def test_a_value_that_a_rule_gives_must_be_in_the_alphabet(tmp_path):
    model = interpreted("state s : categorical(*) from w", "s = match w { cat -> dog;  _ -> the }")
    with pytest.raises(recnet.DataError, match=r"lacks .dog., which the model gives"):
        model.prepare(sequence(WORDS))
    model.prepare(sequence(WORDS), alphabets={"w": ["the", "dog", "cat"]})
    model.save(tmp_path / "model.safetensors")
    loaded = recnet.load(tmp_path / "model.safetensors", backend="reference")
    assert loaded.states(sequence(["cat", "the"]))["s"].tolist() == ["dog", "the"]


def test_a_state_can_have_an_entry_for_each_value():
    found = states(WORDS, "state s : real[w]", "frontier s = 0.5", "s = q^-1 s + onehot(w)")
    np.testing.assert_array_equal(found[-1], [1.5, 1.5, 2.5, 0.5])


def test_rules_fit_integers():
    rules = "s = match height - 2 { -2 -> 1;  0 -> 2;  n -> 3;  2 -> 1;  _ -> 0 }"
    assert states(["a"] * 8, "const n = 4", "state s : categorical(4)", rules) == [1, 0, 2, 0, 1, 0, 3, 0]
