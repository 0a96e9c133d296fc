"""Accuracy on the Stanford Sentiment Treebank, at the roots and over all nodes."""

import json
import re

import pytest


@pytest.fixture
def treebank(shared):
    return shared / "data" / "sst"


@pytest.fixture
def script(examples):
    return examples / "sentiment" / "train.py"


def accuracies(done, split):
    line = re.search(rf"^{split} +roots (\S+)% +all nodes (\S+)%$", done.stdout, re.MULTILINE)
    return float(line[1]), float(line[2])


# The commonest class is right at 26 % of the dev split's roots, and at 68 % of its nodes.
@pytest.mark.parametrize(("model", "epochs"), [("sentiment", 3), ("tree_lstm", 1)])
def test_a_short_run_learns(python, script, treebank, model, epochs):
    roots, nodes = accuracies(python(script, treebank, "--model", model, "--epochs", epochs), "dev")
    assert roots >= 36
    assert nodes >= 78


def test_a_folder_without_the_treebank_is_reported(python, script):
    done = python(script, "absent", status=1)
    assert "train.txt" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.full
@pytest.mark.parametrize(("model", "at_roots", "at_nodes"), [("sentiment", 41, 80), ("tree_lstm", 43.5, 81)])
def test_the_chosen_settings(python, script, treebank, model, at_roots, at_nodes):
    roots, nodes = accuracies(python(script, treebank, "--model", model), "test")
    assert roots >= at_roots
    assert nodes >= at_nodes


@pytest.mark.full
@pytest.mark.parametrize("seed", range(3))
def test_the_command_with_its_defaults(python, examples, treebank, seed):
    model, fitted = examples / "models" / "sentiment.rn", "sst.safetensors"
    data = treebank / "train.txt", "--validation", treebank / "dev.txt"
    assert "warning" not in python("-m", "recnet", "fit", model, *data, "--seed", seed, "-o", fitted).stderr
    score = json.loads(
        python("-m", "recnet", "score", fitted, treebank / "test.txt", "--format", "json").stdout
    )
    assert score["label.root_accuracy"] >= 0.41
    assert score["label.accuracy"] >= 0.80
