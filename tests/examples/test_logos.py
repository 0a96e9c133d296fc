"""Logos, from the trees of their contours."""

import re
import runpy

import numpy as np
import pytest


@pytest.fixture
def run(python, examples):
    def scores(*options):
        printed = python(examples / "logos" / "recognise.py", *options).stdout
        return {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)%$", printed, re.MULTILINE)}

    return scores


def test_contours_nest_as_they_were_drawn(examples):
    image = np.zeros((112, 112), bool)
    image[10:100, 10:100] = True
    image[20:50, 20:50] = image[60:90, 20:90] = False
    image[70:80, 30:40] = image[3, 3] = True
    record = runpy.run_path(examples / "logos" / "images.py")["contours"](image)
    assert record["children"] == [
        [],
        [0],
        [],
        [1, 2],
        [3],
    ]
    sizes, colours = np.transpose(record["nodes"]["features"][:-1])[:2]
    assert np.exp(2 * (sizes + 2)) == pytest.approx([100, 2100, 900, 8100], rel=0.05)
    assert list(colours) == [1, -1, -1, 1]


@pytest.mark.full
def test_a_few_logos_are_learned(run):
    scores = run("--logos", 10, "--copies", 12, "--tests", 10)
    assert scores["tree"] >= 85
    assert scores["flat"] >= 70


@pytest.mark.full
def test_the_tree_beats_the_same_features_laid_flat(run):
    scores = run()
    assert scores["tree"] > scores["flat"] > 85
