import json
from pathlib import Path

import pytest

OPEN_STATE = """model Open over dags(outdegree = 2)
state x : categorical(*) from symbol
output y : categorical(2)
edge x -> x : q1^-1, q2^-1
edge x -> y
"""


@pytest.mark.parametrize("file", ["fitted.safetensors", "model.rn"])
def test_inspect_reads_either_from_standard_input(run, file):
    piped = run("inspect - --format json", stdin=Path(file).read_bytes())
    assert json.loads(piped.stdout) == json.loads(run(f"inspect {file} --format json").stdout)


@pytest.mark.parametrize("line", ["check fitted.safetensors", "verify fitted.safetensors data.jsonl"])
def test_a_fitted_file_is_named_where_text_is_needed(run, line):
    assert "fitted.safetensors: a fitted model, where a model's text is needed" in run(line, 1).stderr


def test_a_clique_counts_the_alphabet_that_the_costs_show(run):
    Path("open.rn").write_text(OPEN_STATE)
    diamond = {"children": [[], [0], [0], [1, 2]], "nodes": {"symbol": ["a", "b", "c", None]}}
    Path("diamond.jsonl").write_text(json.dumps(diamond))
    shown = json.loads(run("inspect open.rn diamond.jsonl --format json").stdout)
    assert shown["inference"]["largest_clique"] == {"variables": 3, "entries": 4**3}
    assert "3 variables, 64 entries\n" in run("inspect open.rn diamond.jsonl").stdout
    Path("bare.jsonl").write_text(json.dumps({"children": diamond["children"], "nodes": {}}))
    assert "8 entries if x had two values" in run("inspect open.rn bare.jsonl").stdout
