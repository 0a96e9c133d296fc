"""How work is cut into waves, passes and threads changes nothing but rounding."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recnet
from tests.compiler.agreement import CASES, assert_close, results
from tests.runtime.models import case, example
from tests.support import random_records

each_case = pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.rn")))


@each_case
def test_a_structure_alone_equals_it_in_a_batch(name):
    model, _, data = case(name, count=60)  # Several chunks of nodes.
    alone = [results(model, data[[index]]) for index in range(len(data))]
    together, combined = results(model, data), {}
    for key in together:
        if key.startswith("gradient"):
            combined[key] = np.asarray(sum(one[key] for one in alone))
        elif key.startswith(("log-likelihood", "state", "output")):
            combined[key] = np.concatenate([one[key] for one in alone])
    assert_close({key: together[key] for key in combined}, combined, 1e-10)


@each_case
def test_many_passes_equal_one(name, request):
    model, _, data = case(name, count=300, threads=1)
    expected = results(model, data)
    request.getfixturevalue("short_passes")
    assert_close(results(case(name, data, threads=1)[0], data), expected, 1e-10)


@each_case
@pytest.mark.usefixtures("eager_threads")
def test_threads_agree_and_repeat_bit_for_bit(name):
    model, _, data = case(name, count=40, threads=1)
    expected = results(model, data)
    for threads in 2, 3:
        model = case(name, data, threads=threads)[0]
        found = results(model, data)
        assert_close(found, expected, 1e-10)
        assert_close(results(model, data), found, 0)
        assert_close(results(model, data[[0]]), results(case(name, data, threads=1)[0], data[[0]]), 0)


@pytest.mark.usefixtures("eager_threads")
def test_fits_with_dropout_agree_over_threads_and_repeat_bit_for_bit():
    def fitted(threads):
        model, _, data = example("tagger", 7, count=50, threads=threads)
        model.fit(data, epochs=3, batch_size=16, optimizer="adam", weight_decay=0.01)
        return dict(model.params)

    expected = fitted(1)
    for threads in 1, 2, 3:
        found = fitted(threads)
        assert_close(found, expected, 1e-9)
        assert_close(fitted(threads), found, 0)


def test_python_threads_may_run_models_of_one_library_at_once():
    models = [example("sentiment", 150, count=60, seed=seed) for seed in range(3)]
    expected = [results(model, data) for model, _, data in models]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda one: results(one[0], one[2]), models * 3))
    for one, wanted in zip(found, expected * 3, strict=True):
        assert_close(one, wanted, 0)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("name", "size"), [("sentiment", 150), ("tree_lstm", 7)])
def test_large_waves(name, size, threads):
    compiled, reference, data = example(name, size, count=5, threads=threads)
    copies = 401
    found, expected = results(compiled, data[list(range(5)) * copies]), results(reference, data)
    for key, value in expected.items():
        summed = key == "objective" or "gradient" in key
        expected[key] = np.asarray(value * copies) if summed else np.concatenate([value] * copies)
    assert_close(found, expected, 1e-9)


def test_every_height_of_tile():
    compiled, reference, data = case("products", count=2)
    for copies in range(1, 20):
        found, expected = (model.gradient(data[[0] * n]) for model, n in ((compiled, copies), (reference, 1)))
        assert_close(found, {name: g * copies for name, g in expected.items()}, 1e-9)


def test_more_than_256_matrices_in_a_wave():
    rng = np.random.default_rng(0)
    symbols = rng.permutation(700) % 300
    data = recnet.Structures.from_records(
        {"children": [[1], []], "nodes": {"symbol": [f"s{a}", f"s{b}"]}, "graph": {"label": int(a % 2)}}
        for a, b in symbols.reshape(-1, 2)
    )
    compiled, reference, _ = example("third_order", 7, data, threads=1)
    assert_close(compiled.gradient(data), reference.gradient(data), 1e-9)


def test_more_than_256_matrices_under_one_node():
    rng, links = np.random.default_rng(0), 330
    record = random_records(case("links")[0].network.signature, 1, 0, max_nodes=1)[0]

    def on_links(values):
        return [values.tolist(), *[[]] * links]

    record["children"] = on_links(np.arange(1, links + 1))
    record["nodes"] = {name: rng.normal(size=(links + 1, 3)).tolist() for name in ("u", "y")}
    record["links"] = {
        "bond": on_links(rng.permutation(links) % 290),
        "kind": on_links(rng.integers(0, 3, links)),
        "times": on_links(rng.integers(0, 3, links)),
        "length": on_links(rng.normal(size=links)),
        "offset": on_links(rng.normal(size=(links, 3))),
    }
    compiled, reference, data = case("links", recnet.Structures.from_records([record]))
    # Or the sum over so many links would saturate the root.
    for name in "A", "B", "W":
        compiled.params[name] = reference.params[name] = reference.params[name] / 200
    assert_close(compiled.gradient(data), reference.gradient(data), 1e-9)
