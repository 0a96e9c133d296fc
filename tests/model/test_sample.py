"""Where `Model.sample` puts its draws."""

import numpy as np
import pytest

import recnet
from tests.model.cases import interpreted, points, records, tagger, trees
from tests.model.test_hidden import HISTORY, WEATHER, sequences


def test_a_sample_keeps_skeletons_and_inputs():
    model, data = tagger(), trees()
    drawn = model.sample(data, seed=1)
    assert drawn.children.tolist() == data.children.tolist()
    assert drawn.nodes["word"].tolist() == data.nodes["word"].tolist()
    np.testing.assert_allclose(drawn.nodes["h"], model.states(data)["h"])
    blank = data.with_attributes(nodes={"label": None})
    assert model.sample(blank, seed=1).nodes["label"].tolist() == drawn.nodes["label"].tolist()


def test_draws_are_seeded_and_spelled_under_their_attributes():
    model, skeletons = interpreted(WEATHER), recnet.Structures.from_arrays([0, 0, 40])
    drawn = model.sample(skeletons, seed=0)
    assert sorted(drawn.nodes) == ["Y", "sky"]
    assert set(drawn.nodes["sky"]) == {"dry", "wet"}
    assert drawn.to_records() == model.sample(skeletons, seed=0).to_records()
    assert drawn.to_records() != model.sample(skeletons, seed=1).to_records()
    assert model.decode(drawn)["X"].tolist() == drawn.nodes["sky"].tolist()
    assert len(model.sample(skeletons[:0], seed=0)) == 0


def test_history_reads_the_draws_and_no_unseen_value_is_drawn():
    model = interpreted(HISTORY)
    model.prepare(sequences("ab", name="y"))
    model.params.update({"move": [[0, 1], [1, 0], [1, 0], [1, 0]], "emit": [[0.1, 0, 0.9], [0, 0.1, 0.9]]})
    drawn = model.sample(recnet.Structures.from_arrays([0, 6]), seed=0)
    assert "".join(drawn.nodes["y"]) == "ababab"
    assert np.isfinite(model.fit(drawn, epochs=1).objective[0])


def test_a_hidden_input_is_drawn_only_where_it_is_absent():
    model = interpreted("""model M over nodes
input  u : categorical(*)
output y : real at supersource
param  p : simplex[u]
param  m : real[u]
u ~ Categorical(p)
y ~ Normal(m[u], 1e-6)""")
    model.prepare(points(u=["a", "b"]))
    model.params.update({"p": [0, 0.5, 0.5], "m": [1, 2, 3]})
    drawn = model.sample(points(u=["a", None, "new"]), seed=0)
    assert drawn.nodes["u"].tolist() == ["a", "b", "new"]
    np.testing.assert_allclose(drawn.graph["y"], [1, 2, 3], atol=1e-4)


def test_a_state_does_not_overwrite_an_input():
    model = interpreted("model M over nodes\ninput u : real from h\nstate h : real\nh = 2 * u")
    assert model.sample(points(h=[1.0]), seed=0).nodes["h"].tolist() == [1]


def test_a_bad_seed_is_refused():
    with pytest.raises(recnet.RecnetError, match="`seed`"):
        interpreted(WEATHER).sample(records(), seed=-1)
