"""Memory follows the nodes for what is kept, and the batch for what is worked on."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import recnet
from recnet.encoding.classes import check_class
from recnet.model import queries
from recnet_dsl.declarations import StructureClass
from tests.model.cases import MODELS, TREES, interpreted, records, tagger
from tests.support import random_structures

NODES = 60_000


@contextmanager
def traced():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def ladders(size, links):
    """Structures of `size` nodes, in which each node has the `links` before it as its children."""
    wanted = np.arange(1, links + 1) <= np.arange(NODES)[:, None] % size
    children = (np.arange(NODES)[:, None] - np.arange(1, links + 1))[wanted]
    return np.arange(0, NODES + 1, size), np.append(0, wanted.sum(axis=1).cumsum()), children


@pytest.mark.parametrize(("size", "links"), [(1, 1), (2, 1), (NODES, 1), (3, 2), (100, 2), (100, 6)])
def test_a_node_takes_at_most_40_bytes(size, links):
    arrays = ladders(size, links)
    recnet.Structures.from_arrays([0])
    with traced():
        data = recnet.Structures.from_arrays(*arrays)
        check_class(StructureClass("dags", links, links), True, data)
        assert tracemalloc.get_traced_memory()[0] <= 40 * NODES
    assert data.heights.max() == size - 1


def test_predict_does_not_hold_every_probability(monkeypatch):
    monkeypatch.setattr(queries, "PROBABILITY_BYTES", 1 << 16)
    words = [f"w{number}" for number in range(400)]
    text = "model M over nodes\noutput y : categorical(*)\nparam p : real[y]\ny ~ Categorical(logits = p)\n"
    model, data = interpreted(text), recnet.Structures.from_arrays(np.arange(401), nodes={"y": words})
    model.prepare(data)
    model.predict(data[:1])
    with traced():
        predicted = model.predict(data)["y"]
        assert tracemalloc.get_traced_memory()[1] < 400 * 400 * 8 / 2
    assert predicted.tolist() == [model.alphabets["y"][model.params["p"][:-1].argmax()]] * 400


@pytest.mark.parametrize("name", ["sentiment", "hmm", "tagger"])
@pytest.mark.parametrize("most", [1, 700])
def test_predictions_in_parts_equal_those_made_at_once(name, most, monkeypatch):
    model = recnet.compile(MODELS / f"{name}.rn", backend="reference", dtype="float64")
    data = random_structures(model.network.signature, 9, seed=0, max_nodes=5, empty=True)
    model.prepare(data)
    expected = model.predict(data)
    monkeypatch.setattr(queries, "PROBABILITY_BYTES", most)
    assert {k: v.tolist() for k, v in model.predict(data).items()} == {
        k: v.tolist() for k, v in expected.items()
    }
    assert all(not len(values) for values in model.predict(data[:0]).values())


def test_a_fault_in_a_later_part_names_its_structure(monkeypatch):
    monkeypatch.setattr(queries, "PROBABILITY_BYTES", 1)
    with pytest.raises(recnet.DataError, match="3 children") as caught:
        tagger().predict(records(*TREES, {"children": [[], [], [], [0, 1, 2]], "nodes": {}}))
    assert (caught.value.structure, caught.value.node) == (3, 3)
