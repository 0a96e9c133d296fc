"""McCabe's number, learned from the flowgraphs of the standard library."""

import re

import pytest


@pytest.mark.parametrize("options", [("--every", 8), pytest.param((), marks=pytest.mark.full)])
def test_the_graph_beats_a_fit_on_node_count(python, examples, options):
    printed = python(examples / "software_metrics" / "learn.py", *options).stdout
    network, nodes = ([*map(float, row)] for row in re.findall(r"MAE (\S+) +RMSE (\S+)", printed))
    assert network[0] < nodes[0] / 2
    assert network[1] < nodes[1] / 2
