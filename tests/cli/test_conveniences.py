"""What the command infers from names, passes to readers, and advises."""

import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "layout"), [("x.dot", "dot"), ("x.JSON", "json"), ("x.pyx", "code"), ("x.txt", "text")]
)
def test_inspect_takes_its_format_from_the_outputs_name(run, name, layout):
    run(f"inspect model.rn -o {name}")
    assert Path(name).read_text() == run(f"inspect model.rn --format {layout}").stdout
    run(f"inspect model.rn -o {name} --format text")
    assert Path(name).read_text() == run("inspect model.rn").stdout


def test_options_reach_the_reader(run):
    Path("steps.csv").write_text("who,day,word\na,1,good\na,1,bad\na,2,film\nb,1,good\n")
    command = "predict fitted.safetensors steps.csv --backend reference"

    def sizes(options):
        return [len(json.loads(line)["children"]) for line in run(f"{command} {options}").stdout.splitlines()]

    assert sizes("") == [4]
    assert sizes("--data-option by=who") == [3, 1]
    assert sizes("--data-option by=who --data-option by=day") == [2, 1, 1]
    assert "no option `bye`" in run(f"{command} --data-option bye=who", status=1).stderr
    for bad in ("by", "format=csv", "decimal=, --data-option decimal=."):
        assert "--data-option" in run(f"{command} --data-option {bad}", status=2).stderr


def test_without_a_compiler_the_advice_names_the_option(run, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "cache"))
    assert "--backend reference" in run("score fitted.safetensors data.jsonl", status=1).stderr
