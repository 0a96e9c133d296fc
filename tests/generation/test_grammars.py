"""A grammar with hidden nonterminals is drawn from, and fitted by EM to its own draws."""

import numpy as np
import pytest

import recnet
from recnet import library

KNOWN = {
    "first": [0.9, 0.1],
    "T": [[[0.1, 0.9], [0.8, 0.2]], [[0.2, 0.8], [0.05, 0.95]]],
    "emit": [[0.25, 0.05, 0.1, 0.6], [0.1, 0.65, 0.2, 0.05]],
}
RANKS = {"a": 0, "b": 0, "g": 1, "f": 2}
TEXT = """
model Grammar generates trees(outdegree = 2)
state  X      : categorical(2)
output symbol : categorical{a, b, g, f}
param first : simplex[X]
param T     : simplex[X, position, X]
param emit  : simplex[X, symbol]
X ~ if supersource then Categorical(first) else Categorical(T[q X, position])
symbol ~ Categorical(emit[X])
outdegree = match symbol { f -> 2; g -> 1; _ -> 0 }
"""


@pytest.fixture(scope="module")
def known():
    model = recnet.compile_source(TEXT)
    model.params.update(KNOWN)
    return model


def inside(record, node=-1):
    """The probability of the tree under `node`, for each of its nonterminals."""
    chances = np.array(KNOWN["emit"])[:, list(RANKS).index(record["nodes"]["symbol"][node])]
    for position, child in enumerate(record["children"][node]):
        chances = chances * (np.array(KNOWN["T"])[:, position] @ inside(record, child))
    return chances


def test_a_draw_has_its_ranks_and_the_probability_of_the_inside_algorithm(known):
    trees = known.generate(count=200, seed=0)
    assert trees.outdegrees.tolist() == [RANKS[symbol] for symbol in trees.nodes["symbol"]]
    expected = [np.log(KNOWN["first"] @ inside(record)) for record in trees.to_records()]
    np.testing.assert_allclose(trees.graph["log_probability"], expected, rtol=1e-10)
    assert known.generate(count=200, seed=0).to_records() == trees.to_records()
    assert known.generate(count=200, seed=1).to_records() != trees.to_records()


def test_em_recovers_the_likelihood_of_the_grammar(known):
    train, test = (known.generate(count=8000, seed=seed) for seed in (1, 2))
    model = recnet.compile_source(TEXT, seed=5)
    history = model.fit(train)
    assert history.stop_reason == "converged"
    # Twice the gain over the truth is about a chi-square with 11 degrees of freedom.
    assert 0 < model.log_likelihood(train).sum() - known.log_likelihood(train).sum() < 16
    assert model.log_likelihood(test).mean() == pytest.approx(known.log_likelihood(test).mean(), abs=0.005)


@pytest.mark.full
def test_the_librarys_grammar_learns_the_ranks_too(known):
    train, test = (known.generate(count=8000, seed=seed) for seed in (1, 2))
    model = recnet.compile_source(library.text("tree_grammar"), constants={"K": 2})
    model.fit(train)
    assert model.log_likelihood(test).mean() == pytest.approx(known.log_likelihood(test).mean(), abs=0.005)
    drawn = model.generate(count=1000, seed=0)
    assert drawn.outdegrees.tolist() == [RANKS[symbol] for symbol in drawn.nodes["symbol"]]
