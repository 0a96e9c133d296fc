"""What is refused, and wide structures that are not."""

from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import Structures, library

DAG = Path(__file__).parent / "cases" / "dag.rn"


def star(tips, **nodes):
    children = [list(range(1, tips + 1))] + [[]] * tips
    return Structures.from_records([{"children": children, "nodes": nodes}])


def test_a_wide_star_costs_no_more_than_its_tips():
    values = np.random.default_rng(0).normal(size=20_000)
    tree = star(len(values), length=np.full(len(values) + 1, 2.0), trait=np.r_[np.nan, values])
    model = recnet.compile_source(library.text("ornstein_uhlenbeck"), threads=1)
    model.params.update({"optimum": 0, "rate": 0.5, "pull": 1e-14})
    assert model.log_likelihood(tree)[0] == pytest.approx(-(np.log(2 * np.pi) + values**2).sum() / 2)


def test_tips_that_cannot_differ_are_refused():
    tree = star(2, length=np.zeros(3), trait=[np.nan, 1, 2])
    model = recnet.compile_source(library.text("ornstein_uhlenbeck"), threads=1)
    with pytest.raises(recnet.DataError, match=r"structure 0, node \d: `trait` has no density here"):
        model.log_likelihood(tree)


def test_a_front_that_is_too_wide_is_refused():
    wide = star(1001, u=np.zeros(1002), y=np.zeros((1002, 2))).with_attributes(links={"e": np.ones(1001)})
    with pytest.raises(recnet.LimitError, match=r"structure 0: .* too many Gaussian states jointly"):
        recnet.compile(DAG, threads=1).log_likelihood(wide)


def test_a_matrix_that_is_no_covariance_is_refused():
    text = """model M over sequences
state x : real[2] from x
param C : real[2, 2]
x ~ MultivariateNormal(q^-1 x, C)"""
    model, data = recnet.compile_source(text, threads=1), Structures.from_sequences([{"x": [[1.0, np.nan]]}])
    model.params["C"] = [[4, 2], [2, 1]]
    assert model.posteriors(data)["x"] == pytest.approx(np.array([[1, 0.5]]))
    drawn = np.array(model.sample(Structures.from_arrays([0, 5]), seed=0).nodes["x"])
    assert drawn[:, 0] == pytest.approx(2 * drawn[:, 1])
    for matrix in [[4, 3], [3, 1]], [[0, 1], [1, 1]]:
        model.params["C"] = matrix
        with pytest.raises(recnet.DataError, match=r"node 0: .* not positive semidefinite .*line 4"):
            model.log_likelihood(data)
        with pytest.raises(recnet.DataError, match="not positive semidefinite"):
            model.sample(data, seed=0)
