"""Python threads that share a model or data get the answers that they would get in turns."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import recnet
from recnet._support.arguments import ArgumentError
from tests.compiler.agreement import CASES, assert_close, results, structures_for
from tests.hidden import corpus
from tests.runtime.models import case
from tests.support import random_structures, randomise


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def at_once(*tasks, turns=1):
    """For each task, the results of its turns."""
    start = Barrier(len(tasks))

    def repeat(task):
        start.wait()
        return [task() for _ in range(turns)]

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(repeat, tasks))


def neural():
    model, _, data = case("links", count=40)
    return model, data


def hidden():
    model = recnet.compile(next(path for path in corpus.CASES if path.stem == "switch_children"))
    data = random_structures(model.network.signature, 20, 0, 8)
    model.prepare(data)
    return randomise(model, 0), corpus.possible(model, data)


@pytest.mark.parametrize("make", [neural, hidden])
def test_fitting_predicting_setting_and_copying(make):
    model, data = make()
    start, few, turns = copy.deepcopy(dict(model.params)), data[:3], 8

    def fit(model):
        model.fit(data, epochs=1, seed=0)

    def reset():
        model.params.update(start)

    def gradient(model):
        return np.concatenate([x.ravel() for x in model.gradient(few).values()])

    found = at_once(
        lambda: (reset(), fit(model)),
        reset,
        lambda: model.prepare(few),
        lambda: model.log_likelihood(data[:]),
        lambda: gradient(model),
        lambda: gradient(pickle.loads(pickle.dumps(model))),
        turns=turns,
    )
    # The parameters are always those of the start, or of one fit from there, whose seed may count the epochs.
    twin, logs, gradients = make()[0], [], []
    for turn in range(turns + 1):
        twin.params.update(start)
        if turn:
            fit(twin)
        logs.append(twin.log_likelihood(data))
        gradients.append(gradient(twin))
    for answers, allowed in zip(found[3:], (logs, gradients, gradients), strict=True):
        assert all(any(np.array_equal(answer, x) for x in allowed) for answer in answers)


@pytest.mark.filterwarnings("ignore:the alphabet of `word` lacks")
@pytest.mark.filterwarnings("ignore:.*outside its alphabet")
def test_the_first_to_prepare_fixes_the_alphabets_for_all():
    text = (CASES / "alphabets.rn").read_text(encoding="utf-8")
    large = structures_for(text, 30)
    words = [f"word {node}" for node in range(large.offsets[-1])]
    sets = large, large.with_attributes({"word": words})

    def new(data=None):
        model = recnet.compile_source(text, file="alphabets.rn", dtype="float64")
        if data is not None:
            model.prepare(data)
        return model

    def states(model):
        try:
            return model.states(large)
        except ArgumentError as error:
            assert "not fixed yet" in str(error)

    twins = [new(data) for data in sets]
    assert twins[0].alphabets != twins[1].alphabets
    for _ in range(5):
        model = new()
        tasks = [lambda data=data, model=model: model.prepare(data) for data in sets]
        found = at_once(*tasks, lambda model=model: states(model), turns=3)[-1]
        twin = next(twin for twin in twins if twin.alphabets == model.alphabets)
        for answer in filter(None, [*found, states(model)]):
            assert_close(answer, states(twin), 0)


def test_models_that_meet_the_same_new_data_at_once():
    model, data = neural()
    expected, models = results(model, data), [copy.deepcopy(model) for _ in range(3)]
    for _ in range(5):
        fresh = data[np.arange(len(data))]
        for (found,) in at_once(*(lambda m=m, fresh=fresh: results(m, fresh) for m in [*models, models[0]])):
            assert_close(found, expected, 0)
