"""A latent class beside a bag. Structures of one size are not equal just because their members are."""

import numpy as np
import pytest
from scipy import stats

import recnet

TEXT = """model M over sequences
input w : categorical(2) many
state c : categorical(2) per structure
output y : real
param p : simplex[c] = [0.25, 0.75]
param m : real[c] = [-1, 1]
c ~ Categorical(p)
y ~ Normal(m[c] + len(w), 1)
"""


@pytest.mark.parametrize("bags", [[[[0], []], [[], [0]]], [[[0], []], [[0, 1], [0]], [[], []]]])
def test_each_structure_has_the_likelihood_of_its_own_bags(bags):
    data = recnet.Structures.from_records([{"nodes": {"w": own, "y": [0.0, 2.0]}} for own in bags * 4])
    model = recnet.compile_source(TEXT)
    model.prepare(data)
    sizes = np.array([[len(bag) for bag in own] for own in bags * 4])
    low, high = (stats.norm.pdf([0, 2], mean + sizes).prod(axis=1) for mean in (-1, 1))
    assert model.log_likelihood(data) == pytest.approx(np.log(0.25 * low + 0.75 * high))
