"""That the benchmark runs, checks its contenders and reports its figures. Nothing here looks at a time."""

import importlib
import json
import random
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
BRIEFLY = ("--rounds=2", "--seconds=0")


def run(*arguments):
    command = [sys.executable, BENCHMARKS / "run.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def table(done):
    """The rows of the only table. A target's heading is joined to that of the figure before it."""
    assert done.returncode == 0, done.stderr
    lines = [line[1:-1].split("|") for line in done.stdout.splitlines() if line[:1] == "|"]
    header, _, *rows = ([cell.strip() for cell in line] for line in lines)
    names = [f"{header[at - 1]}: target" if name == "Target" else name for at, name in enumerate(header)]
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.fixture
def treebank(tmp_path):
    rng = random.Random(0)

    def tree(depth):
        inside = f"{tree(depth - 1)} {tree(rng.randrange(depth))}" if depth else f"w{rng.randrange(30)}"
        return f"({rng.choice('0122234')} {inside})"

    (tmp_path / "sst").mkdir()
    (tmp_path / "sst" / "train.txt").write_text("".join(f"{tree(number % 5)}\n" for number in range(70)))
    return tmp_path


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


def saved(path, **rows):
    results = [
        {"name": name, "table": "Table", "labels": {"Row": name}, "figures": {"Ratio": figure}}
        for name, figure in rows.items()
    ]
    path.write_text(json.dumps(results))
    return path


@pytest.mark.full
def test_recnet_takes_the_same_steps_as_the_c(treebank):
    file = treebank / "results.json"
    done = run(treebank, "--rows", "sentiment-16-32", "--peers", "c", "--json", file, *BRIEFLY)
    (row,) = table(done)
    assert (row["Model, n"], row["Work"]) == ("sentiment, 16", "train, batch 32")
    assert " to " in row["Times the C"]
    assert row["Times the C: target"] in ("0.9: met", "0.9: missed")
    assert "Times the faster library" not in row
    assert done.stderr.startswith("sentiment-16-32: ")
    assert run("--merge", file).stdout == done.stdout


def test_a_row_that_fails_is_named_and_its_earlier_figure_is_dropped(treebank):
    file = saved(treebank / "a.json", **{"sentiment-16-256": {"values": [1]}, "kept": {"values": [2]}})
    done = run(treebank, "--rows", "sentiment-16-256", "--peers", "--merge", file, "--json", file)
    assert done.returncode == 1
    assert "sentiment-16-256: a batch needs 256 structures, but the data has 70" in done.stderr
    assert [row["name"] for row in json.loads(file.read_text())] == ["kept"]


def test_merged_rows_are_judged_by_their_medians_and_the_later_wins(tmp_path):
    first = saved(tmp_path / "a.json", a={"values": [9], "target": 2}, b={"values": [1, 2, 90], "target": 2})
    second = saved(
        tmp_path / "b.json",
        a={"values": [1, 1.5, 9000], "target": 2},
        c={"values": [3], "target": 2, "at_most": True},
    )
    done = run("--merge", first, second)
    assert [list(row.values()) for row in table(done)] == [
        ["a", "1.50 (1.00 to 9,000)", "2: missed"],
        ["b", "2.00 (1.00 to 90.0)", "2: met"],
        ["c", "3.00", "at most 2: missed"],
    ]
    assert "1 of 3 targets are met" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([".", "--rows", "sentiment-65-32"], 2, "tree_lstm-150-inference"),
        ([".", "--rows", "other-tagger", "--peers"], 1, "en_ewt-ud-dev.conllu"),
        (["--merge", __file__], 1, "not a file that --json wrote"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(arguments, status, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("losses", [[1001.0, 991.0], [1000.0, 990.05], [1000.0, float("nan")], [1001.0]])
def test_contenders_that_disagree_are_not_compared(module, losses):
    race = module("race")
    race.check_agreement({"recnet": [1000.0, 990.0], "c": [1000.001, 990.001], "no learner": [1000.0]})
    with pytest.raises(race.Disagreement):
        race.check_agreement({"recnet": [1000.0, 990.0], "c": losses})


def test_a_part_of_a_pass_counts_by_its_nodes(module, monkeypatch):
    contenders, done = module("contenders"), []

    class Peer(contenders.InParts):
        sizes = (1, 2, 3, 4)
        check = None

        def run_part(self, index):
            done.append(index)

    monkeypatch.setattr(contenders.time, "perf_counter", lambda: sum(Peer.sizes[index] for index in done))
    peer = Peer()
    assert [peer.seconds(passes) for passes in (0, 0.5, 0.5, 2)] == [10] * 4
    assert done == [0, 1, 2, 3] * 3 + [0]


def test_formulas_are_read_as_trees(module, tmp_path):
    corpora = module("corpora")
    path = tmp_path / corpora.FILES["formulas"]
    path.parent.mkdir()
    path.write_text("(p>~((q&p))),~(q),1,0,0,0\n")
    (record,) = corpora.corpus(tmp_path, "formulas").to_records()
    assert record["nodes"]["symbol"] == ["p", "q", "p", "and", "not", "implies", "q", "not", "entails"]
    assert record["children"] == [[], [], [], [1, 2], [3], [0, 4], [], [6], [5, 7]]
    assert record["graph"] == {"label": 1}


@pytest.mark.full
def test_the_chart_shows_each_figure_that_has_a_target(tmp_path):
    pytest.importorskip("matplotlib")
    file = saved(tmp_path / "a.json", judged={"values": [1, 7.25, 9], "target": 2}, bare={"values": [3]})
    table(run("--merge", file, "--chart", tmp_path / "chart.svg"))
    words = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert words & {"judged", "7.25", "bare"} == {"judged", "7.25"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("row", "peers", "heading"),
    [
        ("sentiment-16-inference", ["dynet", "torch"], "Times the faster library"),
        ("tree_lstm-64-32", ["dynet", "torch"], "Times the faster library"),
        ("em-chains-4", ["hmmlearn"], "Times the fastest peer"),
        ("em-trees-4", ["pyagrum"], "Times the fastest peer"),
        ("em-dags-4", ["pyagrum"], "Times the fastest peer"),
        ("call-predict", ["dynet"], "Times as fast"),
        ("call-read", ["nltk"], "Times as fast"),
        ("optimizers-sentiment-16", [], "Adagrad over SGD"),
        ("sharing-sentiment", [], "Inference"),
        ("start-load", [], "Times as long"),
        ("scaling-depth-em", [], "Memory grows by"),
    ],
)
def test_each_kind_of_row_agrees_with_its_peers(treebank, row, peers, heading):
    if not all(map(importlib.util.find_spec, peers)):
        pytest.skip("needs the extra `benchmarks`")
    (cells,) = table(run(treebank, "--rows", row, "--peers", *peers, "--scale=0.05", *BRIEFLY))
    assert " to " in cells[heading]


@pytest.mark.full
def test_the_other_networks_agree_with_pytorch(shared):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs the extra `benchmarks`")
    rows = table(run(shared / "data", "--rows", "other-*", "--scale=0.05", *BRIEFLY))
    assert [row["Model"] for row in rows] == ["tagger", "third_order", "formula_dag", "lstm", "lstm"]
    assert all(" to " in row["Times PyTorch"] for row in rows)


@pytest.mark.full
@pytest.mark.parametrize("model", ["gcn", "gat", "gin", "dmpnn"])
def test_the_graph_networks_agree_with_pytorch_geometric(shared, model):
    if not all(map(importlib.util.find_spec, ["torch_geometric", "rdkit"])):
        pytest.skip("needs the extra `benchmarks`")
    (row,) = table(run(shared / "data", "--rows", f"graph-{model}", "--scale=0.1", *BRIEFLY))
    assert " to " in row["Times PyG at its best"]
