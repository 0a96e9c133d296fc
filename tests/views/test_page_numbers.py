"""What the page shows, without a browser: gradient sizes, readings, waves and links."""

import re
from collections import Counter
from importlib.resources import files

import numpy as np
import pytest

import recnet
import recnet_dsl
from recnet import Structures
from recnet.encoding.unfold import node_of
from recnet.views.page.links import links
from recnet.views.page.readings import MOST_ENTRIES, take_readings
from recnet.views.page.tracing import trace
from recnet.views.page.waves import waves
from recnet.views.unfolded import takes_pairs, unfold_for_view

# An input that is added to a state has the state's gradient, and can be varied from outside.
NUDGED = """model Nudged over dags(outdegree = 2)
input  dh, dg : real[2]
state  h, g : real[2]
output y : real
param  A, B, C : real[2, 2] = normal(0, 1)
h = tanh(A @ q1^-1 h + B @ q2^-1 h + 1) + dh
"""
ENDINGS = {
    "composed": "g = tanh(C @ h + q1^-1 q2^-1 h + q1^-1 g) + dg\ny ~ Normal(sum(g * h), 1)",
    "two sweeps": "g = tanh(C @ h + sum(k in parents: q[k] g)) + dg\ny ~ Normal(sum(g), 1)",
    "hidden": """state X : categorical(2)
param move : simplex[X?, X]
param c : real[X, 2] = normal(0, 1)
g = tanh(C @ h) + dg
X ~ Categorical(move[q1^-1 X])
y ~ Normal(c[X] @ g, 1)""",
}
DAG = [[], [0], [1, 0], [1, 2]]


def compiled(text):
    return recnet.compile_source(text, backend="reference", dtype="float64")


def sites_of(model, data):
    return [v for v in recnet.unfold(model.network, data).vertices if v[1] != "frontier"]


def dag(nudges, y=(None, 0.3, None, -1.0)):
    nodes = {"dh": nudges[0].tolist(), "dg": nudges[1].tolist(), "y": list(y)}
    return Structures.from_records([{"children": DAG, "nodes": nodes}])


@pytest.mark.parametrize("ending", ENDINGS)
def test_gradient_sizes_equal_finite_differences(ending):
    model, nudges = compiled(NUDGED + ENDINGS[ending]), np.zeros((2, len(DAG), 2))
    slopes = np.zeros(nudges.shape)
    for entry in np.ndindex(nudges.shape):
        step = np.zeros(nudges.shape)
        step[entry] = 1e-6
        slopes[entry] = (model.log_likelihood(dag(step)) - model.log_likelihood(dag(-step)))[0] / 2e-6
    sites = [(name, node) for name in "hg" for node in range(len(DAG))]
    found, heading = take_readings(model, dag(nudges), sites)
    expected = np.linalg.norm(slopes, axis=2).ravel()
    assert np.count_nonzero(expected > 1e-3) >= 6
    assert [float(reading.gradient) for reading in found] == pytest.approx(expected, rel=1e-5, abs=1e-8)
    assert float(heading.split()[-1]) == pytest.approx(model.log_likelihood(dag(nudges))[0], rel=1e-5)


def test_readings_are_the_models_own_answers():
    model, data = compiled(NUDGED + ENDINGS["hidden"]), dag(np.ones((2, len(DAG), 2)))
    found, _ = take_readings(model, data, sites_of(model, data))
    expected = {
        "state": model.states(data),
        "prediction": model.predict(data),
        "posterior": model.posteriors(data),
    }
    assert {(r.variable, r.kind) for r in found} == {(v, kind) for kind in expected for v in expected[kind]}
    for r in found:
        assert list(map(float, r.entries)) == pytest.approx(
            np.ravel(expected[r.kind][r.variable][r.node]), 1e-5
        )
    assert [r.observed for r in found if r.variable == "y"] == [None, "0.3", None, "-1"]


def test_without_an_observed_value_there_is_no_gradient():
    model, data = compiled(NUDGED + ENDINGS["composed"]), dag(np.ones((2, len(DAG), 2)), [None] * len(DAG))
    found, heading = take_readings(model, data, sites_of(model, data))
    assert heading.startswith("nothing is observed")
    assert {reading.gradient for reading in found} == {None}


def test_a_structure_too_large_to_trace_says_so_and_keeps_its_states(monkeypatch):
    monkeypatch.setattr("recnet.views.page.readings.MOST_TRACED", 3)
    model, data = compiled(NUDGED + ENDINGS["composed"]), dag(np.ones((2, len(DAG), 2)))
    (reading,), heading = take_readings(model, data, [("h", 0)])
    assert heading.endswith("no gradient sizes past 3 nodes")
    assert (reading.gradient, reading.size) == (None, 2)


def test_a_long_distribution_keeps_its_most_probable_values():
    model = compiled(
        "model M over nodes\noutput y : categorical(200)\nparam b : real[200]\ny ~ Categorical(logits = b)"
    )
    model.params["b"] = np.arange(200.0) / 50
    (reading,), _ = take_readings(model, Structures.from_terms(["a"]), [("y", 0)])
    assert (reading.summary, reading.size) == ("199", 200)
    assert reading.labels == [str(value) for value in range(200 - MOST_ENTRIES, 200)]


LIBRARY = {
    file.name: file.read_text() for file in files("recnet.library").iterdir() if file.name.endswith(".rn")
}
MODELS = {name: NUDGED + ending for name, ending in ENDINGS.items()} | dict(sorted(LIBRARY.items()))


@pytest.mark.parametrize("name", MODELS)
def test_a_wave_reads_only_its_own_nodes_and_earlier_waves(name):
    network = recnet_dsl.parse(MODELS[name])
    chain = network.signature.structures.outdegree == 1
    data = Structures.from_terms(["f(g(a))" if chain else "f(g(a, b), c)"])
    unfolded = unfold_for_view(network, Structures.pairs(data, data) if takes_pairs(network) else data)
    found = waves(unfolded)
    turn = {vertex: number for number, wave in enumerate(found) for vertex in wave.vertices}
    computed = [
        v for v in unfolded.graph.vertices if v[1] != "frontier" and network.variables[v[0]].role != "input"
    ]
    assert Counter(vertex for wave in found for vertex in wave.vertices) == Counter(computed)
    for arc in unfolded.graph.arcs:
        if arc.source in turn and arc.target in turn:
            # The vertices of a fixed point read each other, and are one step.
            apart = (
                node_of(arc.source[1]) != node_of(arc.target[1])
                and found[turn[arc.target]].when != "until stable"
            )
            assert turn[arc.source] + apart <= turn[arc.target]


def test_each_citation_in_the_code_opens_a_passage():
    network = recnet_dsl.parse(LIBRARY["tree_lstm.rn"], file="a  b:1.rn")
    code = trace(network, "float32")
    found, lines = links(network, code), code.source.split("\n")
    cited = [(n, int(line.split(".rn:")[1].split()[0])) for n, line in enumerate(lines, 1) if ".rn:" in line]
    assert [(passage["first"], passage["cites"]) for passage in found["passages"]] == cited != []
    for edge in found["edges"]:
        if (edge["source"], edge["target"]) == ("c", "c"):
            walks = re.findall(r"child(\d)\[", "".join(lines[number - 1] for number in edge["code"]))
            assert set(walks) == {edge["shift"][1]}
