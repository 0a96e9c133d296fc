"""`recnet verify` on generators."""

import numpy as np
import pytest

from recnet import Structures
from recnet.generation.nodes import POSITION, Nodes
from recnet.verify import comparison
from recnet.verify.comparison import verify
from tests.generation import models

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", ["GRAMMAR", "SIBLINGS", "COUNTED", "HIDDEN", "CYCLIC", "MEASURED"])
def test_a_generator_passes_on_random_data(name):
    report = verify(getattr(models, name))
    assert report.ok, report
    assert any(check.quantity == "log-probability, drawn" and not check.note for check in report.checks)


@pytest.mark.parametrize("name", ["COUNTED", "HIDDEN"])
def test_a_pair_that_is_too_large_is_cut(name, monkeypatch):
    monkeypatch.setattr(comparison, "MOST_NODES", 8)
    sources = Structures.from_sequences([list("xyzzyx")])
    report = verify(
        getattr(models, name), Structures.pairs(sources, Structures.from_terms(["a(b(a, b), a(b))"]))
    )
    assert report.ok, report
    assert "8 of the 12 nodes" in report.sample


def test_a_search_that_loses_its_place_is_noticed(monkeypatch):
    right = Nodes.add

    def wrong(self, new):
        rows, done, following = right(self, new)
        return rows, done, following | {"(elder)": np.where(following[POSITION] > 1, rows, 0)}

    monkeypatch.setattr(Nodes, "add", wrong)
    failed = {check.quantity for check in verify(models.SIBLINGS).checks if not check.ok}
    assert "log-probability, drawn" in failed
