"""Builds of NumPy differ in the signs of eigenvectors, and no result may follow them."""

import numpy as np

import recnet
from tests.constructive.cases import QUICK, terms


def test_a_cascade_is_the_same_with_either_sign(monkeypatch):
    def grown():
        return recnet.cascade(terms(), inputs="symbol", output="label", max_units=1, candidates=2, **QUICK)

    first, eigh = grown(), np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    np.testing.assert_equal(dict(grown().params), dict(first.params))
