import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import recnet_dsl
from recnet import library
from recnet.cli import main


def new(*arguments):
    return CliRunner().invoke(main, ["new", *arguments], catch_exceptions=False)


@pytest.mark.parametrize("name", library.names())
def test_what_is_printed_checks_without_a_warning(name):
    printed = new(name)
    assert (printed.exit_code, printed.stderr) == (0, "")
    assert not recnet_dsl.parse(printed.stdout).warnings
    assert re.match(r"# .{20,}\.\n", printed.stdout), "the first line is the summary in the list"


def test_without_a_name_the_library_is_listed():
    rows = dict(line.split(maxsplit=1) for line in new().stdout.splitlines())
    assert list(rows) == library.names()
    assert rows["hmm"].startswith("A hidden Markov model")


def test_a_name_may_be_spelled_loosely():
    assert "model TreeLSTM " in new("Tree-LSTM.rn").stdout


@pytest.mark.parametrize(("name", "hint"), [("lsmt", "did you mean `lstm`"), ("../x", "lists them all")])
def test_an_unknown_name_is_bad_usage(name, hint):
    refused = new(name)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert hint in refused.stderr


def test_the_manual_links_to_every_model():
    page = (Path(__file__).resolve().parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    assert sorted(set(re.findall(r"recnet/library/(\w+)\.rn", page))) == library.names()


@pytest.mark.parametrize("name", ["gin", "dmpnn"])
def test_a_molecule_network_takes_the_manuals_edit_for_classes(name):
    text = library.text(name).replace(": real per structure", ": categorical(*) per structure")
    text = text.replace("w    : real[n]", "w : real[y, n]").replace("d    : real", "d : real[y]")
    network = recnet_dsl.parse(text.replace("Normal(w @ z + d, 1)", "Categorical(logits = w @ z + d)"))
    assert network.equations["y"].value.family == "Categorical"
    assert not network.warnings
