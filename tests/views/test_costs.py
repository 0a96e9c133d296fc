import json
import re
from pathlib import Path

import pytest

import recnet
from recnet.views import as_json, as_text, render
from recnet.views.costs import Batch, costs
from recnet.views.costs_shown import as_values
from recnet_dsl import limits, parse
from tests.support import MODELS, random_structures

ALL = sorted(MODELS.glob("*.rn"))
LIBRARY = sorted((Path(recnet.__file__).parent / "library").glob("*.rn"))


def example(name, **constants):
    return parse((MODELS / f"{name}.rn").read_text(encoding="utf-8"), constants=constants)


def products(network, **batch):
    found = costs(network, batch=Batch(**batch)).operations
    return {place: multiply_adds for place, (multiply_adds, _) in found.items() if multiply_adds}


def some_in_full(paths, quick):
    return [pytest.param(p, id=p.stem, marks=[pytest.mark.full] * (p.stem not in quick)) for p in paths]


@pytest.mark.parametrize("path", some_in_full(ALL + LIBRARY, ("sentiment", "switching", "tagger")))
def test_parameters_are_those_of_a_prepared_model(path):
    model = recnet.compile(path, backend="reference")
    data = random_structures(model.network.on_data.signature, 6, seed=1)
    model.prepare(data)
    found = costs(model.network, batch=Batch(data))
    assert found.parameters == sum(value.size for value in model.params.values())
    assert found.memory["parameters"] == sum(value.nbytes for value in model.params.values())


def test_products_are_those_that_the_equations_have():
    n = 10
    assert products(example("sentiment", n=n)) == {"leaf": 5 * n, "inner node": 2 * n * n + 5 * n}
    assert products(example("hmm")) == {"inner node": 4 * 4}


def test_work_is_counted_where_it_is_done():
    network = parse("""
        model M over trees(outdegree = 3)
        input u : real[2]
        state h : real[7]
        output y : real[3] at supersource
        param U : real[7, 2]
        param A : real[7, 7]
        param P : real[position, 7, 7]
        param C : real[3, 7]
        h = U @ u + sum(k in children: tanh(A @ q[k]^-1 h)) + sum(k in positions: P[k] @ q[k]^-1 h)
        y = C @ h
    """)
    assert products(network) == {"leaf": 14, "inner node": 14 + 3 * 49, "link": 49, "structure": 21}
    assert costs(network).operations["link"][1] == 7 + 7  # A tanh and an addition for each entry.


def test_an_alphabet_is_open_until_data_sizes_it():
    network = example("sentiment", n=2)
    text = as_text.recursive(network)
    assert "|word| is open" in text
    assert re.search(r"parameters +2 \|word\| \+ 25\n", text)
    values = json.loads(as_json.recursive(network))["costs"]
    assert (values["alphabets"], values["parameters"], values["memory_is_partial"]) == (
        {"word": None},
        None,
        True,
    )

    data = recnet.Structures.from_sequences([["a", "b"], ["b", "c", "a"]], name="word")
    values = json.loads(as_json.recursive(network, Batch(data)))["costs"]
    assert (values["alphabets"], values["parameters"], values["memory_is_partial"]) == (
        {"word": 4},
        33,
        False,
    )
    assert costs(network, batch=Batch(data, sizes={"word": 100})).parameters == 225
    assert costs(network, batch=Batch(recnet.Structures.from_terms(["f(a)"]))).alphabets == {"word": None}


def test_the_batch_is_the_largest_structures():
    data = recnet.Structures.from_terms(["a", "f(a, g(g(b)))", "g(a)", "f(a, b)"])
    found = costs(example("composed"), batch=Batch(data, size=2))
    assert (found.load.structures, found.load.nodes, found.waves, found.sweeps) == (2, 8, 4, 2)
    assert costs(example("sentiment")).sweeps == 1


def test_the_method_follows_the_structure():
    network = parse("""
        model M over dags(outdegree = 2)
        state X : categorical(3)
        output y : categorical(2)
        edge X -> X : q1^-1, q2^-1
        edge X -> y
    """)
    tree = recnet.Structures.from_terms(["f(g(a), g(a))"])
    diamond = recnet.Structures.from_records([{"children": [[], [0], [0], [1, 2]]}])
    for structure, method in (tree, "inward-outward"), (diamond, "junction tree"):
        inference = json.loads(render(network, structure, "json"))["costs"]["inference"]
        assert inference == {"method": method, "largest_clique": {"variables": 3, "entries": 27}}
    assert "its largest clique depends on the structure" in as_text.recursive(network)


def test_data_sizes_the_clique_of_a_hidden_alphabet():
    network = parse("model M over sequences\nstate X : categorical(*) from tag\nedge X -> X : q^-1, q^-2")
    data = recnet.Structures.from_sequences([["a", "b", "c", "a"]], name="tag")
    assert costs(network, data).clique == (3, None)
    assert costs(network, data, Batch(data)).clique == (3, 4**3)


def reserved(path, data, call, monkeypatch):
    """The workspace that a run asks for, as its refusal under a tiny limit tells."""
    model = recnet.compile(path, threads=1, share=False)
    model.prepare(data)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "memory", 1000)
        with pytest.raises(recnet.LimitError, match="workspace"):
            call(model)
    return model._state.engine.backend._executor.runner.refused


@pytest.mark.parametrize("path", some_in_full(ALL, ("sentiment", "hmm")))
def test_the_workspace_is_what_a_run_reserves(path, monkeypatch):
    network = parse(path.read_text(encoding="utf-8"))
    data = random_structures(network.signature, 30, seed=2)
    found = costs(network, batch=Batch(data))
    calls = {"prediction": lambda model: model.predict(data)}
    if network.parameters:
        calls["training"] = lambda model: model.gradient(data, objective=True)
    # The estimate is for vectors of 64 bytes; those of 16 pad a row up to four times less.
    info = Path("/proc/cpuinfo")
    slack = 1.05 if info.exists() and "avx512f" in info.read_text() else 4.2
    for key, call in calls.items():
        ratio = found.memory[key] / reserved(path, data, call, monkeypatch)
        assert (0 if as_values(found)["memory_is_partial"] else 0.99) < ratio < slack
