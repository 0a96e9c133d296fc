"""d-separation against the independences of the joint distribution, found by listing it."""

import itertools

import numpy as np
import pytest

import recnet
from tests.support import randomise

DECLARED = """
model M over {over}
state  X : categorical(2) from x
output Y : categorical(2)
frontier X = {frontier}
param move : simplex[X, X, X]
param emit : simplex[X, Y]
X ~ {law}
Y ~ Categorical(emit[X])
"""
BINARY = "Categorical(move[q1^-1 X, q2^-1 X])"
MIXED = "if indegree == 0 then Categorical(emit[0]) else Switch(k in parents: 1, move[0, q[k] X])"


@pytest.mark.parametrize(
    ("over", "frontier", "law", "children"),
    [
        ("dags(outdegree = 2)", "learned", BINARY, [[], [], [0, 1]]),
        ("dags(outdegree = 2)", "0", BINARY, [[], [0], [None, 0], [1, 2]]),
        ("dags(outdegree = 2)", "learned per position", BINARY, [[], [0, 0], [1]]),
        ("sequences", "learned", "Categorical(move[q^-2 X, q^-3 X])", [[], [0], [1], [2]]),
        ("trees", "learned", "Categorical(move[q X, q X])", [[], [], [0, 1]]),
        ("dags", "0", MIXED, [[], [0], [0]]),
    ],
)
def test_vertices_are_independent_exactly_where_they_are_separated(over, frontier, law, children):
    text = DECLARED.format(over=over, frontier=frontier, law=law)
    model, n = randomise(recnet.compile_source(text, backend="reference"), 0), len(children)
    values = itertools.product([0, 1], repeat=2 * n)
    records = [{"children": children, "nodes": {"x": list(v[:n]), "Y": list(v[n:])}} for v in values]
    data = recnet.Structures.from_records(records)
    joint = np.exp(model.log_likelihood(data)).reshape([2] * 2 * n)
    assert joint.sum() == pytest.approx(1)

    def marginal(*kept):
        return joint.sum(tuple(axis for axis in range(2 * n) if axis not in kept), keepdims=True)

    graph, vertices = recnet.unfold(model.network, data[0]), list(itertools.product("XY", range(n)))
    answers = set()
    for a, b in itertools.combinations(range(2 * n), 2):
        others = [other for other in range(2 * n) if other not in (a, b)]
        for given in itertools.chain(*[itertools.combinations(others, size) for size in range(3)]):
            ratio = marginal(a, b, *given) * marginal(*given) / marginal(a, *given) / marginal(b, *given)
            separated = graph.independent(vertices[a], vertices[b], [vertices[other] for other in given])
            assert separated == (np.abs(ratio - 1).max() < 1e-13), (a, b, given)
            answers.add(separated)
    assert answers == {True, False}
