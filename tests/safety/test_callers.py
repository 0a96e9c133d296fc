"""Nothing that a caller does to an array, before or after handing it over, changes what a kernel is given."""

import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest

import recnet
from recnet import Structures
from recnet.errors import DataError, LimitError, ModelError, RecnetError
from recnet.structures.origins import Origins
from recnet.structures.skeleton import Skeleton
from tests.compiler.agreement import assert_close, results
from tests.hidden import corpus
from tests.runtime.models import case
from tests.support import randomise

SKELETON = [
    *("offsets", "child_offsets", "children", "heights"),
    *("depths", "outdegrees", "indegrees", "supersources"),
]
COPY = "model Copy over sequences\ninput c : categorical({0})\nstate s : categorical({0})\ns = c\n"
CHANGES = {
    "shape": lambda array: setattr(array, "shape", (1, -1)),
    "dtype": lambda array: setattr(array, "dtype", np.int8),
    "resize": lambda array: array.resize(0, refcheck=False),
    "state": lambda array: array.__setstate__(np.zeros(1, np.int8).__reduce__()[2]),
    "entries": lambda array: (array.setflags(write=True), array.fill(99)),
}


def spoil(array, change):
    """Change an array and all those that it is a view of, as far as NumPy allows."""
    chain = [array]
    while isinstance(chain[-1].base, np.ndarray):
        chain.append(chain[-1].base)
    for link in chain:
        with suppress(ValueError, TypeError, AttributeError):
            CHANGES[change](link)


def handed_out(data):
    levels = data.nodes, data.graph, data.links
    return [getattr(data, name) for name in SKELETON] + [x for level in levels for x in level.values()]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["links", "alphabets"])
def test_arrays_that_data_hands_out(name, change):
    model, _, whole = case(name)
    for data in whole, whole[1:8], pickle.loads(pickle.dumps(whole)):
        records, expected = data.to_records(), results(model, data[:])
        for array in handed_out(data):
            spoil(array, change)
        assert data.to_records() == records
        assert [x.tobytes() for x in handed_out(data)[:8]] == [x.tobytes() for x in handed_out(data[:])[:8]]
        assert_close(results(model, data), expected, 0)


@pytest.mark.parametrize("change", CHANGES)
def test_arrays_that_data_was_made_from(change):
    model, _, original = case("links")
    arrays = [getattr(original, name).copy() for name in SKELETON[:3]]
    levels = {
        level: {name: values.copy() for name, values in getattr(original, level).items()}
        for level in ("nodes", "graph", "links")
    }
    made = Structures.from_arrays(*arrays, **levels), original.with_attributes(**levels)
    for array in *arrays, *(values for level in levels.values() for values in level.values()):
        spoil(array, change)
    for data in made:
        assert_close(results(model, data), results(model, original), 0)


@pytest.mark.parametrize("change", CHANGES)
def test_arrays_that_a_model_was_given_or_gave(change):
    model, _, data = case("links")
    expected = copy.deepcopy(results(model, data))
    given = {name: value.copy() for name, value in model.params.items()}
    model.params.update(given)
    # A parameter's entries are meant to be changed in place.
    read = [] if change == "entries" else model.params.values()
    for array in *given.values(), *read, *results(model, data).values():
        spoil(array, change)
    assert_close(results(model, data), expected, 0)


def test_a_parameter_is_still_changed_in_place_and_outlives_its_model():
    model, _, data = case("links")
    before, name = model.objective(data), next(iter(model.params))
    value = model.params[name]
    value += 0.5
    assert model.objective(data) != before
    expected = value.copy()
    del model
    assert np.array_equal(value, expected)


def test_buffers_that_a_pickle_was_read_from():
    model, _, data = case("links")
    buffers = []
    stream = pickle.dumps((model, data), protocol=5, buffer_callback=buffers.append)
    buffers = [bytearray(buffer) for buffer in buffers]
    assert buffers
    other, same = pickle.loads(stream, buffers=buffers)
    for buffer in buffers:
        buffer[:] = b"\x7f" * len(buffer)
    assert_close(results(other, same), results(model, data), 0)


def test_a_pickle_with_a_bad_link_is_refused():
    data = Structures.from_arrays([0, 3], [0, 0, 1, 2], [0, 1])
    links = data.children.tobytes()
    head, _, tail = pickle.dumps(data, protocol=5).partition(b"\x08" + links)
    assert tail
    with pytest.raises(DataError, match="child 7 is out of range"):
        pickle.loads(head + b"\x08" + np.int32([0, 7]).tobytes() + tail)


def _hidden_case(name):
    path = next(path for path in corpus.CASES if path.stem == name)
    model, data = recnet.compile(path), corpus.set_up(path, 6, seed=0)[1]
    model.prepare(data)
    return randomise(model, 0), data


@pytest.mark.parametrize(
    "value", [np.nan, *(pytest.param(x, marks=pytest.mark.full) for x in (np.inf, -np.inf, -1.0, 0.0, 1e300))]
)
@pytest.mark.parametrize("name", ["distributions", "conditions", "bottom_up", "switch_children", "factorial"])
def test_entries_that_no_check_has_seen_give_values_of_the_alphabets_or_an_error(name, value):
    model, data = case(name)[::2] if name in ("distributions", "conditions") else _hidden_case(name)
    calls = [
        *(model.predict, model.decode, model.states, model.posteriors, model.gradient, model.filter),
        lambda data: model.decode(data, inference="mean-field"),
        lambda data: dict(model.sample(data, seed=0).nodes),
    ]
    expected, kept = model.log_likelihood(data), copy.deepcopy(dict(model.params))
    for parameter in model.params:
        for entries in slice(1), slice(None):
            model.params[parameter].reshape(-1)[entries] = value
            for call in calls:
                with suppress(RecnetError), np.errstate(all="ignore"):
                    for variable, found in call(data).items():
                        if found.ndim == 1 and variable in model.alphabets and call != model.gradient:
                            assert {*found.tolist()} <= {*model.alphabets[variable], None}
        model.params[parameter] = kept[parameter]
    assert np.array_equal(model.log_likelihood(data), expected)


@pytest.mark.parametrize("size", [2**31, 2**32 + 1])
def test_sizes_past_32_bits_are_refused(monkeypatch, size):
    monkeypatch.setattr(recnet.limits, "memory", 2**60)
    with pytest.raises(LimitError, match="at most 2,147,483,647 nodes"):
        Structures.from_arrays([0, size])
    with pytest.raises(DataError, match=f"child {size} is out of range"):
        Structures.from_arrays([0, 2], [0, 1, 1], [size])
    with pytest.raises(LimitError, match="at most 2,147,483,647 links"):
        Skeleton([0, 1], [0, size], np.broadcast_to(np.int32(-1), size), Origins.of(1))
    with pytest.raises(ModelError, match="at most 2,147,483,646"):
        recnet.compile_source(COPY.format(size), backend="reference")


def test_the_largest_alphabet_keeps_its_last_value_and_refuses_the_next(monkeypatch):
    monkeypatch.setattr(recnet.limits, "memory", 2**60)
    model = recnet.compile_source(COPY.format(2**31 - 2), backend="reference")
    data = Structures.from_arrays([0, 1], nodes={"c": [2**31 - 3]})
    assert model.states(data)["s"].tolist() == [2**31 - 3]
    for code in 2**31 - 2, 2**31, 2**32:
        with pytest.raises(DataError, match=f"the category {code} is out of range"):
            model.states(data.with_attributes({"c": [code]}))


@pytest.mark.parametrize("size", [2**31 - 1, 2**31, 2**63])
def test_huge_counts_of_threads_and_batch_sizes_only_set_no_bound(size):
    def fitted(size):
        model, _, data = case("links", threads=size)
        model.fit(data, epochs=1, batch_size=size)
        return dict(model.params)

    assert_close(fitted(size), fitted(100), 1e-12)
