import numpy as np
import pytest

import recnet
from tests.support import MODELS


def test_no_structures_have_a_gradient_of_zeros():
    model = recnet.compile(MODELS / "hmm.rn")
    gradient = model.gradient(recnet.Structures.from_records([]))
    assert set(gradient) == {"move", "emit"} and not any(part.any() for part in gradient.values())


def test_a_wide_dag_names_mean_field_under_a_small_limit(monkeypatch):
    children = [[v - 1 if v % 7 else None, v - 7 if v >= 7 else None] for v in range(49)]
    grid = recnet.Structures.from_records([{"children": children, "nodes": {"U": [0] * 49, "Y": [1] * 49}}])
    model = recnet.compile(MODELS / "binary_hrm.rn")
    monkeypatch.setattr(recnet.limits, "memory", 140_000)  # Room for the local tables, and no more.
    with pytest.raises(recnet.LimitError, match="mean-field"):
        model.log_likelihood(grid)


@pytest.mark.filterwarnings("error")
@pytest.mark.full
def test_far_clusters_keep_their_own_deviations():
    text = """
    model M over nodes
    state X : categorical(2)
    output y : real
    param mean : real[X]
    param sd : positive[X]
    X ~ Categorical([0.5, 0.5])
    y ~ Normal(mean[X], sd[X])
    """
    clusters = np.random.default_rng(0).normal([[0], [1e6]], 1, (2, 40))
    model = recnet.compile_source(text, backend="reference")
    model.fit(recnet.Structures.from_records({"nodes": {"y": [y]}} for y in clusters.ravel().tolist()))
    np.testing.assert_allclose(np.sort(model.params["sd"]), np.sort(clusters.std(axis=1)), rtol=1e-6)
