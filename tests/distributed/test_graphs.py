"""Graph models on data in parts. The judge is the same call on all the data at once."""

import numpy as np
import pytest

import recnet
from recnet import Structures
from tests.distributed.cases import assert_same_fit, graph_pieces, made, written
from tests.model.graphs import DMPNN, FIXED_POINT, GIN

BAGS = """model Bags over graphs
input  words : categorical(*) many
state  h     : real[3] for 2 rounds
output label : categorical(*)
param E : real[words, 3]
start h = E[words] / max(len(words), 1)
h = tanh(h + mean(k in neighbors: q[k] h))
edge h -> label
"""
SPATIAL = """model Spatial over graphs
input  x : real[3]
state  h : real until stable
state  c : categorical(2) per structure
output y : real per structure
param b   : real[3]
param rho : probability
param p   : simplex[c]
param m   : real[c]
b ~ Normal(0, 1)
rho ~ Beta(3, 3)
h = b @ x + rho * mean(k in neighbors: q[k] h)
c ~ Categorical(p)
y ~ Normal(m[c] + mean(v in nodes: h[v]), 1)
"""


@pytest.mark.parametrize(
    "text",
    [BAGS, *(pytest.param(text, marks=pytest.mark.full) for text in (GIN, DMPNN, FIXED_POINT))],
    ids=["bags", "rounds", "links", "stable"],
)
def test_gradient_steps_and_queries(text, tmp_path):
    parts = graph_pieces()
    whole, files = Structures.concat(parts), written(parts, tmp_path)
    settings = {"method": "gradient", "epochs": 3, "batch_size": 2, "validation": whole}
    model = assert_same_fit(text, parts, whole, where={"validation": files}, **settings)
    np.testing.assert_allclose(model.log_likelihood(files), model.log_likelihood(whole), atol=1e-12)
    assert model.score(files) == pytest.approx(model.score(whole))
    for name, values in model.predict(files).items():
        assert values.tolist() == pytest.approx(model.predict(whole)[name].tolist())


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:the fit had not converged")
@pytest.mark.parametrize("method", ["em", "lbfgs"])
def test_a_statistical_model_on_files(method, tmp_path):
    parts = graph_pieces()
    assert_same_fit(SPATIAL, written(parts, tmp_path), Structures.concat(parts), method=method, epochs=2)


@pytest.mark.full
def test_a_start_is_shrunk_until_every_part_settles():
    text = (
        "model Sum over graphs\ninput x : real\nstate h : real until stable\noutput y : real\n"
        "param a, b : real\nh = b * x + a * sum(k in neighbors: q[k] h)\ny ~ Normal(h, 1)"
    )
    parts = [
        Structures.from_edges(
            [(0, at) for at in range(1, count)], nodes={"x": np.ones(count), "y": np.arange(count) % 3}
        )
        for count in (2, 400)
    ]
    assert_same_fit(text, parts, Structures.concat(parts), method="gradient", epochs=3)


def test_an_acyclic_class_names_the_part_with_the_cycle(tmp_path):
    files = written(graph_pieces()[::-1], tmp_path)
    model = made(
        "model M over dags\ninput x : real[3]\noutput label : real\nedge x -> label", backend="reference"
    )
    with pytest.raises(recnet.DataError, match=r"(?s)part0\.jsonl.*cycle"):
        model.fit(files)
