import numpy as np
import pytest

import recnet

MODEL = """
model M over dags
state  X : categorical(2)
output y : categorical(3)
X ~ Categorical([0.5, 0.5])
y ~ Categorical([[1, 0, 0], [0, 0.5, 0.5]][X])
"""


@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_a_given_set_counts_once(backend):
    # The second structure shares a node, and so takes the junction tree.
    data = recnet.Structures.from_records(
        [{"nodes": {"y": [[0, 1]]}}, {"children": [[], [0, 0]], "nodes": {"y": [[0, 1], None]}}]
    )
    found = recnet.compile_source(MODEL, backend=backend).predict_proba(data, given=["y"])["y"]
    np.testing.assert_allclose(found, [[2 / 3, 1 / 3, 0], [2 / 3, 1 / 3, 0], [0.5, 0.25, 0.25]], atol=1e-12)
