"""Accuracy on the English Web Treebank, whose dev part is the only training data."""

import re

import pytest


@pytest.fixture
def script(examples):
    return examples / "tagging" / "train.py"


@pytest.mark.parametrize("options", [(), pytest.param(("--search",), marks=pytest.mark.full)])
def test_two_passes_beat_a_lookup(python, script, shared, options):
    parts = [shared / "data" / "ud_english_ewt" / f"en_ewt-ud-{part}.conllu" for part in ("dev", "test")]
    scores = dict(re.findall(r"^(\w+) (\S+)%$", python(script, *parts, *options).stdout, re.MULTILINE))
    assert float(scores["tagger"]) >= 93
    assert 89 <= float(scores["lookup"]) < float(scores["tagger"])


@pytest.mark.full
def test_a_missing_file_is_reported(python, script):
    assert python(script, "absent.conllu", "-", status=1).stderr == "error: absent.conllu: no such file\n"
