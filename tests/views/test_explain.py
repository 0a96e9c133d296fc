import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import recnet_dsl
from recnet.cli import main
from recnet_dsl.diagnostics.explanations import RULES

ROOT = Path(__file__).parents[2]


def codes(text):
    try:
        return [found.code for found in recnet_dsl.parse(text).warnings]
    except recnet_dsl.ModelError as error:
        return [found.code for found in error.diagnostics]


def run(*arguments):
    return CliRunner().invoke(main, arguments)


@pytest.mark.parametrize("code", RULES)
def test_the_wrong_model_breaks_just_that_rule_and_the_right_one_none(code):
    rule = RULES[code]
    assert codes(rule.wrong) == [code]
    assert codes(rule.right) == []
    result = run("explain", code)
    assert result.exit_code == 0
    assert f"[{code}]" in result.stdout
    assert all(line in result.stdout for line in (rule.wrong + rule.right).splitlines())


def test_every_code_of_the_checker_is_explained():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "recnet_dsl").rglob("*.py"))
    assert set(re.findall(r'"(RN\d{3})"', sources)) == set(RULES)


def test_the_manual_has_the_same_summaries(request):
    page, row = ROOT / "docs" / "language.md", re.compile(r"^\| (RN\d+) \| (.*) \|$", re.MULTILINE)
    if request.config.getoption("--update-golden"):
        text = row.sub(lambda m: f"| {m[1]} | {RULES[m[1]].summary} |", page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
    assert row.findall(page.read_text(encoding="utf-8")) == [(c, rule.summary) for c, rule in RULES.items()]


def test_without_a_code_it_lists_them():
    assert re.findall(r"^RN\d+", run("explain").stdout, re.MULTILINE) == list(RULES)


def test_a_code_may_be_abbreviated():
    assert (
        run("explain", "rn004").stdout == run("explain", "4").stdout == run("explain", "RN004").stdout != ""
    )


@pytest.mark.parametrize("code", ["RN999", "", "cycle"])
def test_an_unknown_code_is_bad_usage(code):
    result = run("explain", code)
    assert result.exit_code == 2
    assert "RN104" in result.stderr


def test_errors_point_to_it_once(tmp_path):
    model = tmp_path / "m.rn"
    model.write_text("model M over nodes\nstate a, b : real\na = a\nb = b\n")
    result = run("check", str(model))
    assert result.stderr.count("error[RN104]") == 2
    assert result.stderr.count("recnet explain RN104") == 1
