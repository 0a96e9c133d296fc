"""The examples on molecules: a short form of each, and its README's command."""

import re

import pytest

full = pytest.mark.full


@pytest.fixture
def scores(python, examples, shared):
    def run(example, data, *options):
        done = python(examples / example / "train.py", shared / "data" / data, *options)
        assert done.stderr == ""
        return {name: float(score) for name, score in re.findall(r"^(\w+) (\S+)", done.stdout, re.MULTILINE)}

    return run


@pytest.mark.parametrize("options", [("--folds", 5), pytest.param((), marks=full)])
def test_boiling_points(scores, options):
    pytest.importorskip("rdkit")
    errors = scores("alkanes", "alkanes", *options)
    assert errors["network"] <= 4.0 < errors["carbons"] < 6


@pytest.mark.parametrize("options", [("--splits", 1, "--networks", 1), pytest.param((), marks=full)])
def test_solubility(scores, options):
    pytest.importorskip("rdkit")
    errors = scores("solubility", "esol/delaney-processed.csv", *options)
    assert errors["ensemble"] <= errors["network"] <= 0.75 < errors["counts"] < 1.3


def test_mutagenicity_is_learned_from_a_few_folds(scores):
    assert min(scores("mutagenicity", "mutag", "--folds", 3, "--repeats", 1).values()) >= 78


@full
def test_mutagenicity_beats_atom_counts(scores):
    accuracy = scores("mutagenicity", "mutag")
    assert accuracy["network"] > accuracy["counts"] >= 85
