"""That the benchmark runs and checks its contenders. Nothing here looks at a time."""

import importlib
import random
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"


@pytest.fixture
def neural(tmp_path):
    rng = random.Random(0)

    def tree(depth):
        inside = f"{tree(depth - 1)} {tree(rng.randrange(depth))}" if depth else f"w{rng.randrange(30)}"
        return f"({rng.choice('0122234')} {inside})"

    (tmp_path / "sst").mkdir()
    (tmp_path / "sst" / "train.txt").write_text("".join(f"{tree(number % 5)}\n" for number in range(70)))

    def run(*options):
        command = [sys.executable, BENCHMARKS / "neural.py", tmp_path, "--rounds=2", "--seconds=0", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def table(done):
    assert done.returncode == 0, done.stderr
    header, _, *rows = (line.strip("|").split("|") for line in done.stdout.splitlines() if line[:1] == "|")
    return [{name.strip(): cell.strip() for name, cell in zip(header, row, strict=True)} for row in rows]


def test_recnet_takes_the_same_steps_as_the_c(neural):
    (row,) = table(neural("--rows", "sentiment-16-32", "--peers", "c"))
    assert (row["Model, n"], row["Work"]) == ("sentiment, 16", "train, batch 32")
    assert " to " in row["Times C by hand"]


@pytest.mark.full
def test_recnet_agrees_with_the_libraries(neural):
    if not all(map(importlib.util.find_spec, ("torch", "dynet"))):
        pytest.skip("needs the extra `benchmarks`")
    rows = table(neural("--rows", "sentiment-16-inference", "tree_lstm-64-32"))
    assert [bool(row["C by hand"]) for row in rows] == [True, False]
    assert all(row["Times DyNet"] and row["Times PyTorch"] for row in rows)


@pytest.mark.full
@pytest.mark.parametrize(
    ("row", "peer"), [("chains-4", "hmmlearn"), ("trees-4", "pyagrum"), ("dags-4", "pyagrum")]
)
def test_em_agrees_with_its_peers(row, peer):
    pytest.importorskip(peer)
    options = ["--rows", row, "--peers", peer, "--scale=0.05", "--rounds=2", "--seconds=0"]
    command = [sys.executable, BENCHMARKS / "hidden.py", *options]
    (cells,) = table(subprocess.run(command, capture_output=True, text=True, check=False))
    assert " to " in {name.lower(): cell for name, cell in cells.items()}[f"times {peer}"]


@pytest.mark.full
def test_the_check_of_scaling_runs():
    command = [sys.executable, BENCHMARKS / "hidden.py", "--rows", "scaling", "--scale=0.1", "--rounds=1"]
    rows = table(subprocess.run(command, capture_output=True, text=True, check=False))
    assert [row["Nodes"] for row in rows] == ["10,000 and 100,000", "1,000 and 10,000", "1,000 and 10,000"]


def test_an_unknown_row_lists_the_rows(neural):
    done = neural("--rows", "sentiment-65-32")
    assert done.returncode == 2
    assert "tree_lstm-150-inference" in done.stderr


@pytest.mark.parametrize("losses", [[1001.0, 991.0], [1000.0, 990.05], [1000.0, float("nan")]])
def test_contenders_that_disagree_are_not_compared(monkeypatch, losses):
    monkeypatch.syspath_prepend(BENCHMARKS)
    measure = importlib.import_module("measure")
    measure.check_agreement({"recnet": [1000.0, 990.0], "c": [1000.001, 990.001]})
    with pytest.raises(measure.Disagreement):
        measure.check_agreement({"recnet": [1000.0, 990.0], "c": losses})
