"""Data that is not what the user thinks gets one message that names the cause, and clean data none."""

import warnings

import numpy as np
import pytest

import recnet
from recnet import DataError, DataWarning, Structures
from tests.model.cases import interpreted

PETS = """\
model Pets over sequences
input  symbol : categorical(*)
state  h      : real[2]
output label  : categorical(*) at supersource
edge symbol -> h
edge h -> label
"""
TAGS = """\
model Tags over sequences
input  word : categorical(*)
output tag  : categorical(*)
param  W    : real[word, tag]
tag ~ Categorical(logits = W[word])
"""
TEXT = """\
model Text over sequences
output word : categorical(*)
param  p    : simplex[word]
word ~ Categorical(p)
"""
QUICK = {"epochs": 2, "method": "gradient"}


def pets(labels, words="xy", copies=6):
    return Structures.from_sequences(
        [list(words), list(words[::-1])] * copies, graph={"label": labels * copies}
    )


def tagged(words, tags):
    return Structures.from_sequences([{"word": list(words), "tag": list(tags)}])


def trained(text=PETS, data=None):
    model = interpreted(text)
    model.prepare(pets(["cat", "dog"]) if data is None else data)
    return model


def told(call, *args, **options):
    """The warnings about data, each of which must point here."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*args, **options)
    found = [each for each in caught if each.category is DataWarning]
    assert all(each.filename == __file__ for each in found)
    return [str(each.message) for each in found]


def zipf(count, seed):
    return [f"w{rank}" for rank in np.random.default_rng(seed).zipf(1.3, count)]


@pytest.mark.parametrize(
    ("kind", "labels", "named"),
    [
        ("categorical(2)", [[0, 1], [1, 0]], "one-hot"),
        ("categorical(*)", [[0, 1], [1, 0]], "one-hot"),
        ("categorical(4)", [[0.0, 0.0, 1.0, 0.0]] * 2, "one-hot"),
        ("categorical{cat, dog, eel}", [[False, True, False], [True, False, False]], "one-hot"),
        ("categorical(3)", [[1, 1, 0], [0, 0, 1]], "vectors of 0 and 1"),
        ("categorical(2)", [[0.1, 0.9], [0.8, 0.2]], "probabilities"),
    ],
)
def test_one_hot_targets_are_refused(kind, labels, named):
    model = interpreted(PETS.replace("label  : categorical(*)", f"label : {kind}"))
    with pytest.raises(DataError, match=f"output `label`.*{named}"):
        model.fit(pets(labels), **QUICK)


def test_one_hot_targets_are_not_scored():
    model = trained(PETS.replace("label  : categorical(*)", "label : categorical(2)"), pets([0, 1]))
    with pytest.raises(DataError, match="one-hot"):
        model.score(pets([[0, 1], [1, 0]]))
    (message,) = told(model.score, pets([[0, 1], [0, 1]]))
    assert "one-hot" in message


@pytest.mark.parametrize("labels", [[[0, 1], [1, 2]], [[0, 1], 2], [[0, 1], [1, 0]], [[0, 1, 2], 1]])
def test_lists_that_mean_one_of_these_are_fitted(labels):
    model = interpreted(PETS.replace("label  : categorical(*)", "label : categorical(3)"))
    assert told(model.fit, pets(labels), **QUICK) == []
    chances = model.predict_proba(pets(labels, copies=1))["label"]
    expected = [np.log(row[own].sum()) for row, own in zip(chances, labels, strict=True)]
    assert model.log_likelihood(pets(labels, copies=1)) == pytest.approx(expected)


def test_training_on_none_but_unknown_targets_is_refused():
    model = trained()
    before = dict(model.params)
    with pytest.raises(DataError, match=r"(?s)12 of 12 values of the output `label`.*'Cat' differs in case"):
        model.fit(pets(["Cat", "Dog"]), **QUICK)
    assert all(np.array_equal(model.params[name], before[name]) for name in before)


@pytest.mark.parametrize("parts", [1, 3])
def test_some_unknown_targets_get_one_warning(parts):
    model = trained(TAGS, tagged("abc", "NVN"))
    data = [tagged("abca", ["N", "V", "N", "V "])] * parts
    (message,) = told(model.fit, data if parts > 1 else data[0], **QUICK)
    assert f"training data, {parts} of {4 * parts} values of the output `tag`" in message
    assert "'V ' differs by spaces from 'V'" in message
    (message,) = told(model.score, data)
    assert f"{parts} of {4 * parts} values" in message


@pytest.mark.parametrize(("labels", "hint"), [(["Cat", "Dog"], "in case"), ([0, 1], "are numbers")])
def test_validation_classes_outside_the_alphabet(labels, hint):
    (message,) = told(interpreted(PETS).fit, pets(["cat", "dog"]), validation=pets(labels), **QUICK)
    assert "validation data, 12 of 12 values of the output `label`" in message
    assert hint in message


@pytest.mark.parametrize("query", ["predict", "predict_proba", "states", "score", "log_likelihood"])
def test_inputs_that_are_all_unseen(query):
    (message,) = told(getattr(trained(), query), pets(["cat", "dog"], "XY"))
    assert "24 of 24 values of the input `symbol`" in message
    assert "'X' differs in case from 'x'" in message


def test_parts_are_judged_together():
    model, known, unknown = trained(), pets(["cat", "dog"]), pets(["cat", "dog"], "pq")
    assert told(model.predict, [known, unknown]) == []
    (message,) = told(model.predict, [unknown, known[:1], unknown])
    assert "48 of 50 values" in message


def test_a_prediction_in_pieces_warns_once(monkeypatch):
    monkeypatch.setattr(recnet.model.queries, "PROBABILITY_BYTES", 64)
    (message,) = told(trained().predict, pets(["cat", "dog"], "pq"))
    assert "24 of 24" in message


def test_ordinary_text_gets_no_warning():
    train, test = (tagged(zipf(600, seed), "NV" * 300) for seed in (0, 1))
    assert 0.15 < np.isin(test.nodes["word"], train.nodes["word"], invert=True).mean() < 0.5
    for text in (TAGS, TEXT):
        model = interpreted(text)
        assert told(model.fit, train, validation=test, epochs=1, method="gradient") == []
        assert told(model.score, test) == []
        assert told(model.log_likelihood, tagged(["quite", "new", "words"], "NVN")) == []
        assert (
            told(model.log_likelihood, tagged([*"abcdefghijklmnop", "w1", "w2", "w3", "w1"], "NV" * 10)) == []
        )
        (message,) = told(model.score, tagged([word.upper() for word in zipf(600, 1)], "NV" * 300))
        assert "in case" in message


def test_a_declared_alphabet_names_a_difference_of_case():
    model = interpreted(PETS.replace("label  : categorical(*)", "label : categorical{cat, dog}"))
    with pytest.raises(DataError, match="did you mean `cat`"):
        model.fit(pets(["CAT", "DOG"]), **QUICK)
