import pickle
from pathlib import Path

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet.compiler.ir.statements import Product
from recnet.compiler.ir.terms import FREQUENT
from recnet.compiler.lowering.stages import lower
from recnet.compiler.passes.share_products import share_products
from recnet.runtime.sharing import equal_substructures
from recnet.views import render
from recnet.views.sharing import computed_nodes
from tests.compiler.agreement import assert_close, structures_for, twins
from tests.support import MODELS, random_structures, randomise

CASES = Path(__file__).parents[1] / "compiler" / "cases"
QUICK = [MODELS / "sentiment.rn", MODELS / "lraam.rn", MODELS / "composed.rn", CASES / "long_vectors.rn"]
REST = [
    *(MODELS / f"{name}.rn" for name in ("radial", "by_outdegree", "tagger")),
    *sorted(set(CASES.glob("*.rn")) - set(QUICK)),
]


def full_binary_tree(levels):
    nodes = 2**levels - 1
    offsets = np.minimum(2 * np.arange(nodes + 1), nodes - 1)
    return recnet.Structures.from_arrays(
        [0, nodes], offsets, np.arange(1, nodes), nodes={"word": np.zeros(nodes, int)}
    )


def redundancy(model, data):
    """By how much the model's schedule for the data was told that it repeats itself."""
    state = model._state
    return state.engine.backend._executor.prepared(state.bind(data)).dataset.redundancy


@pytest.mark.parametrize(
    "path",
    [*QUICK, *(pytest.param(path, marks=pytest.mark.full) for path in REST)],
    ids=lambda path: path.stem,
)
def test_sharing_changes_nothing(path):
    models = [recnet.compile(path, dtype="float64", share=share, threads=1) for share in (True, False)]
    few = random_structures(models[0].network.signature, 12, seed=3)
    data = few[np.random.default_rng(0).integers(len(few), size=300)]
    # Equal substructures must keep their own targets.
    for variable in models[0].network.variables.values():
        if variable.role == "output" and variable.attribute in data.nodes and variable.name == "label":
            data = data.with_attributes(nodes={"label": np.roll(data.nodes["label"], 1)})
    found = []
    for model in models:
        model.prepare(data)
        randomise(model, 1)
        results = {"log_likelihood": model.log_likelihood(data), "objective": model.objective(data)}
        results |= {f"d {name}": value for name, value in model.gradient(data, objective=True).items()}
        found.append(results | model.states(data) | model.predict(data))
    for name, value in found[0].items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(value, found[1][name], rtol=1e-9, atol=1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(value, found[1][name], err_msg=name)
    assert redundancy(models[1], data) == redundancy(pickle.loads(pickle.dumps(models[1])), data) == 1
    assert path not in QUICK or redundancy(models[0], data) > 10


def test_a_repeated_supersource_keeps_what_is_its_own():
    text = """model Roots over trees(outdegree = 2)
input u : real
input e : real per link
state h : real
output y : real at supersource
output z : real
h = q1^-1 h + q2^-1 h + 1
y = h + u + 10 * depth + sum(k in children: e[k])
z = h + u + 10 * depth + sum(k in children: e[k])
"""
    data = structures_for(text, 300, max_nodes=4)
    model, reference = twins(text, data, threads=1)
    assert_close(model.predict(data), reference.predict(data), 1e-12)
    assert redundancy(model, data) > 10


def test_the_long_vectors_reach_blocks_and_popular_leaves():
    program = share_products(lower(recnet_dsl.parse((CASES / "long_vectors.rn").read_text())))
    products = [statement for statement in program.statements() if isinstance(statement, Product)]
    assert {p.left.buffer.name for p in products if p.stride} == {"Join", "Pick"}
    popular = sorted(p.left.buffer.name for p in products if p.domain.scope is FREQUENT)
    assert popular == ["Each", "Each", "Join", "Join"]


def test_equal_substructures_are_those_with_equal_terms():
    signature = recnet_dsl.parse((MODELS / "lraam.rn").read_text()).signature
    data = random_structures(signature, 300, seed=0, max_nodes=5)
    symbols = data.nodes.column("symbol").categories().codes
    links = np.random.default_rng(0).integers(2, size=len(data.children)).astype(float)
    terms = {}
    for node in np.argsort(data.heights, kind="stable"):
        start, stop = data.child_offsets[node : node + 2]
        entries = [entry for entry in range(start, stop) if data.children[entry] >= 0]
        terms[node] = (
            symbols[node],
            tuple((entry - start, links[entry], terms[data.children[entry]]) for entry in entries),
        )
    firsts, distinct = equal_substructures(data, [symbols], [links])
    assert all(terms[node] == terms[first] for node, first in enumerate(firsts))
    assert distinct == len(set(terms.values())) < len(terms)


def test_a_full_binary_tree_of_equal_nodes_computes_a_state_per_level():
    model, tree = recnet.compile(MODELS / "sentiment.rn", dtype="float64"), full_binary_tree(20)
    model.prepare(tree)
    assert "states can be computed at 20 of 1,048,575 nodes" in render(model.network, tree)
    assert redundancy(model, tree) == (2**20 - 1) / 20
    p, h = model.params, np.zeros(64)
    for _ in range(20):
        h = np.tanh((p["A1"] + p["A2"]) @ h + p["E"][0] + p["b"])
    weights = np.exp(p["C"] @ h + p["d"])
    # The states of all nodes would take 512 MiB.
    limit, recnet.limits.memory = recnet.limits.memory, 100 << 20
    try:
        np.testing.assert_allclose(model.predict_proba(tree)["label"][0], weights / weights.sum(), rtol=1e-12)
    finally:
        recnet.limits.memory = limit


@pytest.mark.parametrize(
    "equation",
    [
        "state h : real\nh = dropout(q1^-1 h + 1, 0.5)",
        "state h : real\nh = q1^-1 h + depth",
        "state h : real\nh = q h + 1",
        "state h : categorical(2)\nh ~ Categorical([0.5, 0.5])",
    ],
)
def test_nothing_is_merged_where_equal_substructures_differ(equation):
    network = recnet_dsl.parse(f"model M over trees(outdegree = 2)\n{equation}")
    assert computed_nodes(network, full_binary_tree(4)) == 15
