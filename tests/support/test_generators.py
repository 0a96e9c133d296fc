"""The generators reach the cases that other tests rely on them for."""

import numpy as np
import pytest

import recnet
from recnet.encoding.classes import check_class
from recnet_dsl import parse
from tests.support import MODELS, random_records, random_structures, randomise


def signature(name):
    return parse((MODELS / f"{name}.rn").read_text(encoding="utf-8")).signature


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.rn")))
def test_structures_are_of_the_class_and_seeded(name):
    declared = signature(name)
    data = random_structures(declared, 30, seed=0, max_nodes=9, empty=True)
    check_class(declared.structures, declared.needs_supersource, data)
    assert np.diff(data.offsets)[:3].tolist() == [9, 1, 0]
    assert len(data) == 30
    assert random_records(declared, 5, 1) == random_records(declared, 5, 1) != random_records(declared, 5, 2)


def test_dags_have_every_awkward_case():
    records = random_records(signature("binary_hrm"), 30, seed=0)
    lists = [(node, below) for record in records for node, below in enumerate(record["children"])]
    assert any(below[:1] == [None] and below[-1] is not None for _, below in lists)
    assert any(len(below) == 2 and below[0] == below[1] is not None for _, below in lists)
    assert {child > node for node, below in lists for child in below if child is not None} == {True, False}
    assert {type(y) for record in records for y in record["nodes"]["Y"]} == {int, list, type(None)}
    assert (recnet.Structures.from_records(records).supersources == -2).any()


def test_randomise_changes_every_parameter():
    text = """model M over nodes
param W : real[4, 400]
param s : positive
param p : simplex[3] = [0.5, 0, 0.5]
param S : covariance[2, 2]
param x : real[400]
penalty sum(W @ x) + s + p[0] + sum(S)"""
    model = recnet.compile_source(text, backend="reference")
    before = dict(model.params)
    after = randomise(model, seed=0).params
    assert all((after[name] != before[name]).any() for name in before)
    assert after["p"][1] == 0
    assert 0.03 < after["W"].std() < 0.05
