"""The default settings learn, on large data and on small."""

import numpy as np
import pytest

import recnet
from tests.model.cases import MODELS

SIZE = """\
model Size over trees(outdegree = 2)
input  symbol : categorical(*)
state  X      : real[16]
output Y      : real at supersource
edge symbol -> X
edge X -> X : q1^-1, q2^-1
edge X -> Y
"""


def terms(count, seed):
    random = np.random.default_rng(seed)

    def term(depth):
        if depth == 0 or random.random() < 0.25:
            return "ab"[random.integers(2)]
        return (
            f"g({term(depth - 1)})" if random.random() < 0.3 else f"f({term(depth - 1)}, {term(depth - 1)})"
        )

    return [term(4) for _ in range(count)]


def test_a_pattern_is_learned_from_a_few_hundred_terms():
    texts = terms(700, seed=0)
    data = recnet.Structures.from_terms(texts).with_attributes(
        graph={"label": [int("f(a, b)" in t) for t in texts]}
    )
    assert 0.2 < data.graph["label"].mean() < 0.8  # so a constant answer scores below 0.8
    model = recnet.compile(MODELS / "composed.rn")
    model.fit(data[:400])
    assert model.score(data[400:])["label.accuracy"] > 0.93


def test_an_output_far_from_zero_is_learned():
    texts = terms(700, seed=1)
    data = recnet.Structures.from_terms(texts).with_attributes(
        graph={"Y": [50 + 10 * t.count("a") for t in texts]}
    )
    model = recnet.compile_source(SIZE)
    model.fit(data[:400], validation=data[400:500])
    assert model.score(data[500:])["Y.rmse"] < 0.35 * data.graph["Y"].std()


@pytest.mark.full
def test_the_treebank(shared):
    train, dev, test = (
        recnet.read(shared / "data" / "sst" / f"{part}.txt") for part in ("train", "dev", "test")
    )
    model = recnet.compile(MODELS / "sentiment.rn")
    assert model.fit(train, validation=dev).stop_reason == "early_stopping"
    score = model.score(test)
    assert score["label.root_accuracy"] >= 0.39
    assert score["label.accuracy"] >= 0.78
