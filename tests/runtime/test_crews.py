"""Threads that share the waves of one large structure compute what one thread does."""

import pytest

import recnet
from tests.compiler.agreement import CASES, assert_agree, assert_close, results, structures_for, twins
from tests.hidden import corpus
from tests.runtime.models import case, example
from tests.support import MODELS, random_structures, randomise

pytestmark = pytest.mark.usefixtures("eager_threads")
NODES = 900


def threads_used(model):
    return model._state.engine.backend._executor.runner.parts


def bushy(text):
    """One large structure for a model, and a small one; or nothing, for a model on sequences."""
    if recnet.compile_source(text, backend="reference").network.signature.structures.outdegree in (0, 1):
        pytest.skip("its waves hold one node")
    return structures_for(text, 2, max_nodes=NODES)


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.rn")))
def test_values_and_gradients(name):
    data = bushy((CASES / f"{name}.rn").read_text(encoding="utf-8"))
    expected = results(case(name, data, threads=1)[0], data)
    model = case(name, data, threads=3)[0]
    found = results(model, data)
    assert_close(found, expected, 1e-9)
    assert_close(results(model, data), found, 0)


@pytest.mark.parametrize(("name", "size"), [("tagger", 7), ("tree_lstm", 7), ("sentiment", 150)])
def test_fits_on_one_structure(name, size):
    data = bushy((MODELS / f"{name}.rn").read_text(encoding="utf-8"))[[0]]

    def fitted(threads):
        model = example(name, size, data, threads=threads)[0]
        model.fit(data, epochs=3, optimizer="sgd", learning_rate=1e-4)
        assert threads_used(model) == threads
        return dict(model.params)

    expected, found = fitted(1), fitted(3)
    assert_close(found, expected, 1e-9)
    assert_close(fitted(3), found, 0)


def test_a_model_that_needs_no_workspace_runs_once():
    text = """model Bare over trees(outdegree = 2)
input u : real[3]
param m : real[3]
penalty sum((u - m) * (u - m))
"""
    data = bushy(text)
    model, reference = twins(text, data, threads=3)
    assert_agree(model, reference, data)
    assert threads_used(model) == 3


@pytest.mark.parametrize("name", ["bottom_up", "top_down", "switch_children"])
def test_messages_and_draws(name):
    path = next(path for path in corpus.CASES if path.stem == name)
    models = [recnet.compile(path, threads=threads) for threads in (1, 3)]
    data = random_structures(models[0].network.signature, 1, 0, NODES, shared=False)
    found, drawn = [], []
    for model in models:
        model.prepare(data)
        randomise(model, 0)
        possible = model.sample(data, seed=0)
        drawn.append(possible.to_records())
        found.append({"log-likelihood": model.log_likelihood(possible), **model.gradient(possible)})
        found[-1] |= {f"posterior {state}": x for state, x in model.posteriors(possible).items()}
    assert threads_used(models[1]) == 3
    assert drawn[0] == drawn[1]
    assert_close(*found, 1e-9)
