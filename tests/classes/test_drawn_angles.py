"""Beside a latent class, an angle's mean is kept as a sine and a cosine, but its draw is one number."""

import numpy as np
import pytest

import recnet

MODEL = """
model M over nodes
state R : categorical(2) per structure
output y : real
R ~ Categorical([0.5, 0.5])
y ~ VonMises(1 + R, 1e6)
"""


def test_each_draw_has_its_own_row():
    drawn = recnet.compile_source(MODEL).sample(recnet.Structures.from_arrays(np.arange(21)), seed=0)
    assert drawn.nodes["y"] == pytest.approx(1 + np.asarray(drawn.graph["R"]), abs=0.01)
