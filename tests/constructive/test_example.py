"""examples/terms."""

import re
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "terms" / "classify.py"


def test_the_task_is_what_it_says_and_no_bag_of_symbols_can_solve_it():
    parts = [[line.split("\t") for line in part] for part in runpy.run_path(str(SCRIPT))["splits"](100)]
    assert len({term for part in parts for _, term in part}) == 3400
    meanings = dict.fromkeys("bc", ("leaf", False)) | {
        "a": ("a", False),
        "g": lambda x: ("g", x[1]),
        "h": lambda x, y: ("h", x[1] or y[1]),
        "f": lambda x, y: ("f", x[1] or y[1] or (x[0], y[0]) == ("g", "a")),
    }
    for part in parts:
        bags = {"yes": Counter(), "no": Counter()}
        for label, term in part:
            assert (label == "yes") == eval(term, meanings)[1]
            bags[label][tuple(sorted(re.findall(r"\w", term)))] += 1
        assert bags["yes"] == bags["no"]


@pytest.mark.full
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_both_learners_reach_90_percent(seed):
    done = subprocess.run(
        [sys.executable, SCRIPT, f"--seed={seed}"], capture_output=True, text=True, check=True
    )
    bag, cascade, tree = map(float, re.findall(r"([\d.]+) %", done.stdout))
    assert bag == pytest.approx(50, abs=1)
    assert min(cascade, tree) >= 90
