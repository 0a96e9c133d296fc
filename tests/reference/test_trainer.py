"""`StepRule`, against steps worked out by hand."""

import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from recnet.backend import Diverged, StepRule
from recnet.encoding.binding import Binder
from recnet.reference import ReferenceBackend
from recnet.structures import Structures
from recnet_dsl import parse

MEAN = "output y : real\nparam m : real\ny ~ Normal(m, 1)"


def train(body, rule, params, columns, order=None):
    """The parameters after a pass over single nodes with these `columns`, and what the trainer gave."""
    network = parse("model M over nodes\n" + textwrap.dedent(body))
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    records = [{"children": [[]], "nodes": {name: [value] for name, value in row.items()}} for row in rows]
    data = Binder(network.signature, {}, np.dtype("float64")).bind(Structures.from_records(records))
    params = {name: np.asarray(value, dtype=np.float64) for name, value in params.items()}
    trainer = ReferenceBackend(network, "float64").trainer(params, data, rule)
    return params, trainer.run(np.arange(len(records)) if order is None else np.array(order))


def test_sgd_averages_over_each_batch_and_the_last_may_be_short():
    params, total = train(MEAN, StepRule("sgd", 0.5, 2), {"m": 0}, {"y": [5.0, 1.0, 3.0]}, order=[1, 2, 0])
    assert params["m"] == 3
    assert_allclose(total, stats.norm([0, 0, 1]).logpdf([1, 3, 5]).sum())


def test_a_batch_gets_its_share_of_the_prior():
    body = MEAN + "\nm ~ Normal(0, 1)\npenalty 3 * m"
    params, total = train(body, StepRule("sgd", 1, 2), {"m": 2}, {"y": [2.0] * 4}, order=[0, 1])
    assert params["m"] == 2 - 2 / 4 - 3
    assert_allclose(total, 2 * stats.norm.logpdf(0) - 2 * 6 + stats.norm.logpdf(2) / 2)


def test_clipping_is_over_all_parameters_and_comes_before_decay():
    body = "param a, b : real\nparam c : real fixed\npenalty 3 * a + 4 * b + 100 * c"
    rule = StepRule("sgd", 1, 1, weight_decay=0.5, clip=1)
    params, _ = train(body, rule, {"a": 2, "b": 0, "c": 1}, {"u": [0]})
    assert_allclose(list(params.values()), [2 - 0.6 - 1, -0.8, 1])


def test_adagrad():
    params, _ = train(MEAN, StepRule("adagrad", 1, 1), {"m": 0}, {"y": [3.0, 5.0]})
    assert_allclose(params["m"], 1 + 4 / 5, rtol=1e-7)


def test_adam():
    params, _ = train(MEAN, StepRule("adam", 1, 1), {"m": 0}, {"y": [3.0, 5.0]})
    first, second = (0.09 * 3 + 0.1 * 4) / 0.19, (0.000999 * 9 + 0.001 * 16) / 0.001999
    assert_allclose(params["m"], 1 + first / np.sqrt(second), rtol=1e-6)


def test_a_positive_moves_by_its_logarithm_and_does_not_decay():
    params, _ = train("param s : positive\npenalty 3 * s", StepRule("sgd", 0.1, 1, 0.5), {"s": 2}, {"u": [0]})
    assert_allclose(params["s"], 2 * np.exp(-0.6))


def test_a_simplex_moves_by_its_logits_and_keeps_its_zeros():
    body = "output y : categorical(3)\nparam p : simplex[3]\ny ~ Categorical(p)"
    params, _ = train(body, StepRule("sgd", 1, 1), {"p": [0.25, 0, 0.75]}, {"y": [0]})
    moved = special.softmax(np.log([0.25, 0.75]) + np.array([0.75, -0.75]))
    assert_allclose(params["p"], [moved[0], 0, moved[1]])


def test_a_covariance_moves_by_its_cholesky_factor():
    def covariance(free):
        factor = np.array([[np.exp(free[0]), 0], [free[1], np.exp(free[2])]])
        return factor @ factor.T

    def loss(free):
        return -stats.multivariate_normal([0, 0], covariance(free)).logpdf([1, -2])

    free = np.array([0.2, 0.7, -0.1])
    gradient = np.array([(loss(free + step) - loss(free - step)) / 2e-6 for step in 1e-6 * np.eye(3)])
    body = "output y : real[2]\nparam S : covariance[2, 2]\ny ~ MultivariateNormal([0, 0], S)"
    params, _ = train(body, StepRule("sgd", 0.1, 1), {"S": covariance(free)}, {"y": [[1.0, -2.0]]})
    assert_allclose(params["S"], covariance(free - 0.1 * gradient), rtol=1e-7)


def test_only_the_rows_that_have_a_gradient_decay_and_move():
    body = (
        "input c : categorical(4)\ninput u : real\nparam E : real[c]\npenalty if u >= 0 then u * E[c] else 0"
    )
    columns = {"c": [0, 1, 2], "u": [1.0, 0.0, -1.0]}
    params, _ = train(body, StepRule("sgd", 1, 1, weight_decay=0.25), {"E": [8] * 4}, columns)
    assert_array_equal(params["E"], [5, 8, 8, 8])
    # Adam's momentum would carry the first row on through the two later steps.
    params, _ = train(body, StepRule("adam", 1, 1), {"E": [8] * 4}, columns)
    assert_allclose(params["E"], [7, 8, 8, 8], rtol=1e-6)


def test_a_let_has_one_dropout_mask_which_is_seeded_and_scaled():
    body = "param a, b : real[400]\nlet kept = dropout(1 + 0 * a, 0.25)\npenalty kept @ a + kept @ b"

    def masks(seed, steps=1):
        start = {"a": np.zeros(400), "b": np.zeros(400)}
        return train(body, StepRule("sgd", 1, 1, seed=seed), start, {"u": [0] * steps})[0]

    first = masks(1)
    assert_array_equal(first["a"], first["b"])
    assert_allclose(np.unique(first["a"]), [-4 / 3, 0])
    assert 70 < np.sum(first["a"] == 0) < 130
    assert_array_equal(first["a"], masks(1)["a"])
    assert (first["a"] != masks(2)["a"]).any()
    assert len(np.unique(masks(1, steps=2)["a"])) == 3


def test_a_step_that_is_not_finite_is_not_taken():
    params = {"a": np.array(1.0)}
    body = "input u : real\nparam a : real\npenalty a / u"
    with pytest.raises(Diverged) as caught:
        train(body, StepRule("sgd", 1, 1), params, {"u": [2.0, 0.0, 1.0]})
    assert caught.value.batch.tolist() == [1]
    assert params["a"] == 0.5
