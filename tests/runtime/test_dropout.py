"""Dropout. Each node has its own rows of some parameters, so that one step of SGD shows its masks."""

import numpy as np
import pytest

import recnet
from tests.compiler.agreement import assert_close, results, twins

WIDTH, TREES, NODES = 19, 120, 360
TEXT = """model Dropout over trees(outdegree = 2)
input  id : categorical(*)
input  one, first, second : real[19]
state  x, plain : real[19]
output y, z : real[19]
param  in_state, in_output, in_penalty, other : real[id, 19]
param  W : real[19, 19]
param  gain : real[19]

let mask = dropout(one, 0.25)
let noisy = dropout(gain, 0.6)
plain = mask * in_state[id]
x = tanh(noisy + W @ sum(k in children: mask * q[k]^-1 x))
y ~ Normal(sum(x) * mask, 3)
z ~ Normal(mask * in_output[id], 1)
penalty sum(plain) + sum(mask * in_penalty[id]) + sum(noisy * other[id])
"""
GIVEN_MASKS = TEXT.replace("dropout(one, 0.25)", "first").replace("dropout(gain, 0.6)", "gain * second")
PROBES = ("in_state", "in_output", "in_penalty", "other")
ONES = np.ones((NODES, WIDTH))


def trees(first=ONES, second=ONES):
    data = recnet.Structures.from_records([{"children": [[1, 2], [], []]}] * TREES)
    ids = [f"{node:03}" for node in range(NODES)]
    return data.with_attributes(
        nodes={"id": ids, "one": ONES, "first": first, "second": second, "y": ONES, "z": ONES}
    )


def step(model, data, seed=0):
    """Move each parameter by its gradient. Gives the objective before that, and the moves."""
    before = {name: value.copy() for name, value in model.params.items()}
    history = model.fit(
        data,
        epochs=1,
        batch_size=TREES,
        optimizer="sgd",
        learning_rate=TREES,
        exact_objective=False,
        seed=seed,
    )
    return history.objective[0], {name: model.params[name] - before[name] for name in before}


def masks(seed=0, threads=1):
    model, _ = twins(TEXT, trees(), threads=threads)
    model.params["in_output"] = np.zeros_like(model.params["in_output"])
    gain, (_, moves) = model.params["gain"].copy(), step(model, trees(), seed)
    divisors = {"in_state": -1, "in_output": 1, "in_penalty": -1, "other": -gain}
    return {name: (moves[name][:NODES] / divisors[name]).round(9) for name in PROBES}


def assert_share(events, expected):
    assert abs(events.mean() - expected) < 4.5 * np.sqrt(expected * (1 - expected) / events.size)


@pytest.mark.parametrize(("probe", "rate"), [("in_state", 0.25), ("other", 0.6)])
def test_rate_and_scaling(probe, rate):
    mask = masks()[probe]
    np.testing.assert_allclose(np.unique(mask), [0, 1 / (1 - rate)])
    assert_share(mask == 0, rate)
    for entry in mask.T:
        assert_share(entry == 0, rate)


def test_entries_nodes_places_and_seeds_are_independent():
    found = masks()
    dropped = found["in_state"] == 0
    for apart in 1, 2, 4, 8, 16:
        assert_share(dropped[:, apart:] & dropped[:, :-apart], 0.25**2)
        assert_share(dropped[apart:] & dropped[:-apart], 0.25**2)
    assert_share(dropped & (found["other"] == 0), 0.25 * 0.6)
    assert_share(dropped & (masks(seed=1)["in_state"] == 0), 0.25**2)


def test_each_step_draws_new_masks():
    model, _ = twins(TEXT, trees())
    before = model.params["in_penalty"].copy()
    model.fit(trees(), epochs=2, batch_size=TREES, optimizer="sgd", learning_rate=1e-3)
    assert_share((model.params["in_penalty"] == before)[:NODES], 0.25**2)


def test_a_let_has_one_mask_per_node_in_states_outputs_and_penalties():
    found = masks()
    np.testing.assert_array_equal(found["in_output"], found["in_state"])
    np.testing.assert_array_equal(found["in_penalty"], found["in_state"])


def test_masks_do_not_depend_on_threads_or_passes(request):
    expected = masks()
    request.getfixturevalue("eager_threads")
    request.getfixturevalue("short_passes")
    assert_close(masks(threads=3), expected, 0)


def test_the_step_is_that_of_the_model_with_its_masks_as_inputs():
    found = masks()
    data = trees((found["in_state"] != 0) / 0.75, (found["other"] != 0) / 0.4)
    compiled, _ = twins(TEXT, data)
    reference = recnet.compile_source(GIVEN_MASKS, dtype="float64", backend="reference")
    reference.prepare(data)
    for name, value in compiled.params.items():
        reference.params[name] = value
    objective, moves = step(compiled, data)
    assert objective == pytest.approx(reference.objective(data), rel=1e-9)
    assert_close(moves, reference.gradient(data, objective=True), 1e-9)


def test_it_is_off_outside_fit():
    data = trees()[:5]
    compiled, _ = twins(TEXT, data)
    history = compiled.fit(data, epochs=1)
    reference = recnet.compile_source(GIVEN_MASKS, dtype="float64", backend="reference")
    reference.prepare(data)
    for name, value in compiled.params.items():
        reference.params[name] = value
    assert_close(results(compiled, data), results(reference, data), 1e-9)
    assert history.objective[0] == pytest.approx(reference.objective(data), rel=1e-9)
