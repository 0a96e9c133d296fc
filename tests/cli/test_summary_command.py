"""`recnet summary`, in each of its formats."""

import csv
import json
from pathlib import Path

import pytest

import recnet
from tests.model.cases import interpreted

TEXT = "model Means over nodes\ninput g : categorical(*)\noutput y : real\n"
TEXT += "param m : real[g]\ny ~ Normal(m[g], 2)\n"
LABEL = '=1+1, "a"'
COMMAND = "summary means rows.jsonl --backend reference"


@pytest.fixture(autouse=True)
def _fitted(folder):
    rows = ({"nodes": {"g": [LABEL], "y": [y]}, "graph": {"w": 4}} for y in (1, 2, 2, 3))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = interpreted(TEXT)
    model.prepare(recnet.read("rows.jsonl"))
    model.params["m"] = [2, 0]
    model.save("means")


def test_text_is_what_python_prints(run):
    summary = recnet.load("means", backend="reference").summary(recnet.read("rows.jsonl"))
    result = run(COMMAND)
    assert (result.stdout, result.stderr) == (f"{summary}\n", "")
    assert "25 %" in run(f"{COMMAND} --level 0.5").stdout


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_table_is_chosen_by_its_name(run, name, delimiter):
    run(f"{COMMAND} -o {name}")
    first, unseen = csv.DictReader(Path(name).read_text().splitlines(), delimiter=delimiter)
    assert first["parameter"] == f"m[{LABEL}]"
    assert [float(first[key]) for key in ("estimate", "standard_error", "upper")] == pytest.approx(
        [2, 1, 3.959964]
    )
    assert (unseen["standard_error"], unseen["note"]) == ("", "not identified")


def test_json_of_several_files_and_of_weights(run):
    for words, count in [("rows.jsonl", 8), ("--weights w", 16), ("--weights ''", 4)]:
        found = json.loads(run(f"{COMMAND} {words} --format json").stdout)
        assert (found["observations"], found["parameters"]) == (count, 1)
        assert [row["standard_error"] for row in found["table"]] == [pytest.approx(2 / count**0.5), None]
    assert json.loads(run(f"{COMMAND} --freeze m --format json").stdout)["parameters"] == 0


def test_it_replaces_only_a_summary(run):
    for layout in ("text", "json", "csv", "tsv", "text"):
        run(f"{COMMAND} --format {layout} -o out")
    assert "would be replaced by a summary" in run(f"{COMMAND} -o data.jsonl", status=2).stderr
    assert "would overwrite the input" in run(f"{COMMAND} -o rows.jsonl", status=2).stderr


def test_bad_usage_and_a_model_at_no_maximum(run, start):
    assert "--level" in run(f"{COMMAND} --level 95", status=2).stderr
    assert "still to be fitted" in run("summary model.rn data.jsonl", status=1).stderr
    Path("rows.jsonl").write_text(json.dumps({"nodes": {"g": [LABEL], "y": [9]}}))
    process = start(COMMAND)
    assert "not at a maximum" in process.communicate()[1]
    assert process.returncode == 0
