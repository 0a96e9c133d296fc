"""The compiled training step against the interpreter's."""

import numpy as np
import pytest

import recnet
from tests.compiler.agreement import assert_close, results
from tests.runtime.models import case, example

OPTIMIZERS = ("sgd", "adagrad", "adam")


def assert_same_fit(compiled, reference, data, tolerance=1e-8, **settings):
    settings = {"epochs": 2, "batch_size": 4, "learning_rate": 0.01, "exact_objective": False} | settings
    start = {name: value.copy() for name, value in reference.params.items()}
    found, expected = compiled.fit(data, **settings), reference.fit(data, **settings)
    np.testing.assert_allclose(found.objective, expected.objective, rtol=tolerance)
    moves = [{name: model.params[name] - start[name] for name in start} for model in (compiled, reference)]
    assert_close(*moves, tolerance)
    for name, parameter in compiled.network.parameters.items():
        assert moves[0][name].any() != parameter.fixed, name


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    "settings",
    [{}, {"weight_decay": 0.1}, {"clip": 0.5}, {"clip": 1e9}, {"weight_decay": 0.1, "clip": 0.5}],
    ids=str,
)
def test_priors_penalties_and_every_kind_of_parameter(optimizer, settings):
    compiled, reference, data = case("priors", count=14)  # The last batch is short.
    assert_same_fit(compiled, reference, data, optimizer=optimizer, **settings)
    assert compiled.params["T"][0, 1] == 0


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("name", ["distributions", "alphabets", "links", "untaken", "conditions"])
def test_recursive_models(name, optimizer):
    assert_same_fit(*case(name, count=7), optimizer=optimizer, batch_size=3, weight_decay=0.05, clip=20)


@pytest.mark.parametrize("batch_size", [1, 9, 1000])
def test_batch_sizes(batch_size):
    assert_same_fit(*example("tree_lstm", 7, count=9), optimizer="adam", batch_size=batch_size)


@pytest.mark.usefixtures("eager_threads", "short_passes")
@pytest.mark.parametrize("name", ["priors", "alphabets"])
def test_a_batch_in_several_threads_and_passes(name):
    assert_same_fit(
        *case(name, count=14, threads=3), optimizer="adam", batch_size=8, weight_decay=0.1, clip=1
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_only_the_rows_that_a_batch_read_move(optimizer):
    def words(letters):
        return recnet.Structures.from_records(
            {"children": [[1, 2], [], []], "nodes": {"word": [None, word, "a"], "label": [1, 2, 3]}}
            for word in letters
        )

    compiled, reference, _ = example("sentiment", 150, words("abcdefgh"))
    assert compiled.network.parameters["E"].sparse
    before = compiled.params["E"].copy()
    assert_same_fit(compiled, reference, words("bdbhd"), optimizer=optimizer, batch_size=2, weight_decay=0.1)
    assert np.flatnonzero((compiled.params["E"] != before).any(axis=1)).tolist() == [0, 1, 3, 7]


def test_a_fit_leaves_nothing_behind_for_the_next_call():
    compiled, reference, data = case("alphabets")
    for optimizer in OPTIMIZERS:
        assert_same_fit(compiled, reference, data, optimizer=optimizer, epochs=1)
        assert_close(results(compiled, data), results(reference, data), 1e-8)


def test_a_step_that_diverges_is_not_taken():
    compiled, _, data = case("priors")
    before = results(compiled, data)
    with pytest.raises(recnet.RecnetError):
        compiled.fit(data, optimizer="sgd", learning_rate=1e200, epochs=2, batch_size=2)
    assert_close(results(compiled, data), before, 0)


@pytest.mark.full
@pytest.mark.parametrize("name", ["priors", "distributions", "alphabets"])
def test_single_precision(name):
    assert_same_fit(*case(name, dtype="float32"), 2e-3, optimizer="sgd", weight_decay=0.1, clip=20)
