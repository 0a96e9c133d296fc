"""Premise selection: on made-up problems that only structure decides, and on Mizar's."""

import random
import re

import pytest


@pytest.fixture
def run(python, examples):
    def scores(folder):
        printed = python(examples / "premises" / "train.py", folder).stdout
        return {name: float(value) for name, value in re.findall(r"^(\w+) +(\S+)%$", printed, re.MULTILINE)}

    return scores


@pytest.mark.full
def test_only_the_tree_sees_the_order_of_arguments(run, tmp_path):
    sample = random.Random(0).sample
    (folder := tmp_path / "problems").mkdir()
    for number in range(500):
        a, b = sample("abc", 2)
        formulas = {
            "C fof(c": f"less({a}, {b})",
            "+ fof(p": f"~less({b}, {a})",
            "- fof(p": f"~less({a}, {b})",
        }
        text = "".join(f"{start}, axiom, {formula}).\n" for start, formula in formulas.items())
        (folder / f"{number}.p").write_text(text)
    scores = run(folder)
    assert scores["tree"] >= 95
    assert scores["lookup"] == scores["counts"] == scores["bag"] == 50


@pytest.mark.full
def test_the_tree_beats_the_baselines_on_mizar(run, shared):
    scores = run(shared / "data" / "mizar_premises" / "nndata")
    assert 60 < scores["lookup"] < 65
    assert scores["tree"] > max(scores["lookup"], scores["counts"], scores["bag"])
