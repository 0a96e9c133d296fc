"""Parts in one process. The judge is the same call on all the data at once."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.formats import reading
from recnet.learning.m_steps import ClosedSteps
from recnet.structures.structures import store_of
from tests.distributed.cases import HIDDEN, NETWORK, assert_same_fit, made, pieces, written
from tests.learning.mixtures import CHAIN, GAUSSIAN, regimes, sequences

INTERPRETED = {"backend": "reference"}


@pytest.fixture
def files(tmp_path):
    return written(pieces(), tmp_path)


@pytest.fixture
def whole():
    return Structures.concat(pieces())


def test_em_with_restarts_and_validation(files, whole, tmp_path):
    held_out = pieces([(6, 5), (7,)], seed=9)
    where = {"validation": written(held_out, tmp_path, "dev")}
    assert_same_fit(
        HIDDEN, files, whole, where=where, validation=Structures.concat(held_out), epochs=4, restarts=3
    )


@pytest.mark.parametrize(
    "lines",
    [
        "output v : real[2]\nparam mu : real[X, 2]\nparam C : covariance[X, 2, 2]\n"
        "v ~ MultivariateNormal(mu[X], C[X])",
        "output n : count\noutput t : real\nparam a : positive[X]\nparam r : positive[X]\n"
        "n ~ Poisson(a[X])\nt ~ Exponential(r[X])",
    ],
    ids=["vectors", "rates"],
)
def test_em_on_other_families(lines, whole):
    assert_same_fit(CHAIN + lines, pieces(), whole, model=INTERPRETED, epochs=2)


def test_starts_from_a_sample_and_from_named_states():
    text = GAUSSIAN.replace("categorical(K)", "categorical(K) from x").replace("K = 2", "K = 3")
    parts = [regimes((1500,), seed) for seed in range(3)]
    one, many, first = (made(text, **INTERPRETED) for _ in range(3))
    one.prepare(Structures.concat(parts))
    many.prepare(parts)
    first.prepare(parts[0])
    for name in ("mu", "sd"):
        np.testing.assert_allclose(many.params[name], one.params[name], rtol=1e-12)
        assert not np.allclose(first.params[name], one.params[name])


def test_a_collapse_stops_at_the_same_floor():
    parts = [sequences(y=[5.0] * 8), sequences(y=[0.1, -0.7, 1.2, 0.4, -1.5])]
    with pytest.warns(UserWarning, match="has collapsed"):
        assert_same_fit(GAUSSIAN, parts, Structures.concat(parts), model=INTERPRETED, epochs=6, tolerance=0)


def test_alphabets_are_spelled_as_in_the_whole():
    text = CHAIN + "output w : categorical(*)\nparam e : simplex[X, w]\nw ~ Categorical(e[X])"
    parts = [
        sequences(w=[3, 1]),
        sequences(other=[0]),
        sequences(w=["3", ["b", "a"], True]),
        sequences(w=[2.5]),
    ]
    one, many = made(text, **INTERPRETED), made(text, **INTERPRETED)
    one.prepare(Structures.concat(parts))
    many.prepare(parts)
    assert repr(many.alphabets) == repr(one.alphabets)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adam"])
def test_gradient_steps_on_parts_in_memory(optimizer, whole):
    settings = {"optimizer": optimizer, "batch_size": 4, "clip": 3.0, "weight_decay": 0.01}
    assert_same_fit(NETWORK, pieces(), whole, epochs=3, restarts=2, **settings)


def test_gradient_steps_on_a_hidden_model(whole):
    assert_same_fit(HIDDEN, pieces(), whole, method="gradient", epochs=3, batch_size=4)


def test_full_batches_from_files(files, whole):
    assert_same_fit(NETWORK, files, whole, epochs=3, batch_size=len(whole))


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_dropout_acts(backend, whole):
    model = made(NETWORK.replace("v @ h", "v @ dropout(h, 0.5)"), backend=backend)
    history = model.fit(pieces(), epochs=3, learning_rate=0, exact_objective=False)
    assert len({round(value, 6) for value in [*history.objective, model.objective(whole)]}) == 4


@pytest.mark.parametrize(
    ("text", "settings"), [(HIDDEN, {}), (NETWORK, {"batch_size": 2})], ids=["em", "gradient"]
)
def test_one_part_is_in_memory_at_a_time(text, settings, files, monkeypatch):
    read, references, alive = reading.read, [], []

    def watched(*arguments, **options):
        alive.append(sum(reference() is not None for reference in references))
        data = read(*arguments, **options)
        store = store_of(data)
        references.extend(map(weakref.ref, [data, store, store.skeleton, *store.nodes.values()]))
        return data

    monkeypatch.setattr(reading, "read", watched)
    model = made(text)
    gc.disable()  # A part must go at once, not at some later collection.
    try:
        model.fit(files, epochs=2, **settings)
        model.score(files)
    finally:
        gc.enable()
    assert len(alive) > 3 * len(files)
    assert set(alive) == {0}


def test_small_batches_read_each_file_once_an_epoch(files, monkeypatch):
    read, calls, counts = reading.read, [], []
    monkeypatch.setattr(reading, "read", lambda path, **how: calls.append(path) or read(path, **how))
    for epochs in (1, 6):
        made(NETWORK).fit(files, epochs=epochs, batch_size=1, exact_objective=False)
        counts.append(len(calls) - sum(counts))
    assert 0 < counts[1] - counts[0] <= 5 * 3


def test_queries(files, whole):
    model = made(HIDDEN)
    model.fit(whole, epochs=2)
    assert model.score(files, given=["y"]) == pytest.approx(model.score(whole, given=["y"]), abs=1e-9)
    np.testing.assert_allclose(model.log_likelihood(files), model.log_likelihood(whole))
    for query in (model.predict, model.predict_proba, model.posteriors, model.decode):
        found, expected = query(files, given=["y"]), query(whole, given=["y"])
        assert list(found) == list(expected)
        for name, array in expected.items():
            assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape)
            assert found[name].ravel().tolist() == pytest.approx(array.ravel().tolist(), abs=1e-12)


def test_a_part_without_evidence_is_no_error_but_all_are():
    bare = sequences(z=[1.0, 2.0])
    assert made(GAUSSIAN, **INTERPRETED).fit([bare, regimes()], epochs=1).objective
    with pytest.raises(recnet.DataError, match=r"nothing to fit: the data has no value for any output"):
        made(GAUSSIAN, **INTERPRETED).fit([bare[:0], bare])


def test_reader_options_and_each_warning_once(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text('{"nodes": {"y": [1.5, 2, 7]}}\n{"nodes": \n')
    with warnings.catch_warnings(record=True, action="always") as caught:
        made(GAUSSIAN, **INTERPRETED).fit(
            [path, path], epochs=2, read_options={"format": "jsonl", "skip_bad": True}
        )
    messages = [str(warning.message) for warning in caught]
    assert sum("line 2" in message for message in messages) == 1


def test_a_bad_structure_from_no_file_is_placed_by_its_part():
    with pytest.raises(recnet.DataError, match=r"part 1, structure 0, node 1: .*not a number"):
        made(GAUSSIAN, **INTERPRETED).fit([regimes(), sequences(y=[1, "one"])])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda path: path.unlink(), "is lost"), (lambda path: path.write_text(""), "has changed")],
)
def test_a_file_that_is_spoiled_midway(spoil, message, files, monkeypatch):
    step, pending = ClosedSteps.__call__, [files[1]]
    monkeypatch.setattr(ClosedSteps, "__call__", lambda *a: (pending and spoil(pending.pop()), step(*a))[1])
    with pytest.raises(recnet.RecnetError, match=rf"part1\.jsonl: this part {message}"):
        made(HIDDEN).fit(files, epochs=3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "list of parts is empty"),
        ("train.jsonl", {}, "must be `Structures`, not str"),
        ([{"nodes": {}}], {}, "part 0 is dict"),
        (["-"], {}, "cannot be standard input"),
        (["a.jsonl"], {"read_options": "csv"}, "must map the options"),
        ([regimes()], {"inference": "mean-field"}, "mean field needs all the data in one process"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(ValueError, match=message):
        made(GAUSSIAN, **INTERPRETED).fit(data, **options)
