"""No cell that recnet writes is a formula, and every number stays a number."""

import csv

import pytest
from click.testing import CliRunner

import recnet
from recnet.cli import main
from recnet.cli.tables import csv_lines

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t1", "\r1", " =1", "\n=1", "-1+1", "-1\n=1", "\uff1d1", "-1e"]
OTHERS = ["-1", "+1", "-1.5e-3", "-.5", -2, -0.25, -1e-30, "a=1", "1-1", 'a,"=1', "a\n=1", ""]


def written(cells):
    return next(csv.reader(csv_lines([cells], ",")))


def test_formulas_are_marked_as_text():
    assert written(FORMULAS) == [f"'{cell}" for cell in FORMULAS]


def test_numbers_and_other_text_are_left_alone():
    assert written(OTHERS) == list(map(str, OTHERS))


@pytest.mark.parametrize(("output", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_headers_and_columns_that_are_written_back_are_guarded(output, delimiter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("=note,@y,x\n=1+1,=a,-1.5\n-3,=a,-2.5\n")
    text = (
        'model M over sequences\noutput y : categorical{"=a", b} from "@y"\ny ~ Categorical([0.75, 0.25])\n'
    )
    recnet.compile_source(text, backend="reference").save("m.safetensors")
    result = CliRunner().invoke(main, f"predict m.safetensors in.csv -o {output} --backend reference")
    assert result.exit_code == 0, result.output
    with (tmp_path / output).open(newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [
            ["'=note", "'@y", "x", "structure", "node", "y", "'@y_observed"],
            ["'=1+1", "'=a", "-1.5", "0", "0", "'=a", "'=a"],
            ["-3", "'=a", "-2.5", "0", "1", "'=a", "'=a"],
        ]
