"""The library's multi-state model on censored and missing stages, against products of transition matrices."""

import numpy as np
import pytest
from scipy.linalg import expm

import recnet
from recnet import Structures, library


def test_a_stage_may_be_censored_or_missing_and_the_first_is_given():
    model = recnet.compile_source(library.text("multi_state"), backend="reference")
    model.params["Q"] = [[0, 0.3, 0, 0.1], [0.2, 0, 0.4, 0.15], [0, 0.25, 0, 0.5], [0, 0, 0, 0]]
    rates = model.params["Q"]
    patients = [
        {"time": [0, 1, 2.5, 3], "stage": [2, None, [1, 3], 4]},
        {"time": [5, 7], "stage": [1, [1, 2, 3]]},
    ]
    died = (expm(2.5 * rates)[1] * [1, 0, 1, 0]) @ expm(0.5 * rates)[:, :3] @ rates[:3, 3]
    alive = expm(2 * rates)[0, :3].sum()
    assert model.log_likelihood(Structures.from_sequences(patients)) == pytest.approx(np.log([died, alive]))
