"""The means and variances of Gaussian states, as `recnet predict` writes them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

TEXT = """model Effects over sequences
state x : real from seen
state b : real[2] per structure
output y : real[2]
b ~ MultivariateNormal([0, 0], [[1, 0], [0, 3]])
x ~ Normal(q^-1 x, 2)
y ~ Normal(b, 1)
"""
COMMAND = "predict effects.rn series.jsonl --backend reference"


@pytest.fixture(autouse=True)
def _files(folder):
    Path("effects.rn").write_text(TEXT)
    record = {"children": [[], [0]], "nodes": {"seen": [None, 6], "y": [[2, 4], None]}}
    Path("series.jsonl").write_text(json.dumps(record))


@pytest.mark.parametrize(("what", "mean", "variance"), [("posteriors", 3, 2), ("filter", 0, 4)])
def test_json_has_the_variances(run, what, mean, variance):
    run(f"{COMMAND} --what {what} -o out.jsonl")
    printed, written = map(
        json.loads, (run(f"{COMMAND} --what {what}").stdout, Path("out.jsonl").read_text())
    )
    for found in (printed, written):
        np.testing.assert_allclose(found["nodes"]["x"], [mean, 6], atol=1e-12)
        np.testing.assert_allclose(found["nodes"]["x.variance"], [variance, 0], atol=1e-12)
        np.testing.assert_allclose(found["graph"]["b.variance"], [[0.5, 0], [0, 0.75]], atol=1e-12)
    assert written["nodes"]["seen"] == pytest.approx([mean, 6])


def test_a_table_has_a_column_for_each_entry_of_a_covariance(run):
    first, _ = csv.DictReader(run(f"{COMMAND} --what posteriors --format csv").stdout.splitlines())
    keys = ("x", "x.variance", "b[1]", "b.variance[0, 1]", "b.variance[1, 1]")
    assert [float(first[key]) for key in keys] == pytest.approx([3, 2, 3, 0, 0.75])
