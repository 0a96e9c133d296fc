"""The Boolean formulas that the README and the tutorial train on."""

import re
from collections import Counter

import pytest

import recnet

SPLITS = ("train", "dev", "test")


@pytest.fixture(scope="module")
def truth(examples):
    return examples / "truth"


def labelled(folder, split):
    return [line.split("\t") for line in (folder / f"{split}.terms").read_text().splitlines()]


def test_the_script_reproduces_the_files(truth, python, tmp_path):
    python(truth / "make_data.py", "made")
    made = {path.name: path.read_bytes() for path in (tmp_path / "made").iterdir()}
    assert made == {path.name: path.read_bytes() for path in truth.glob("*.terms")}
    assert len(made) == len(SPLITS)


@pytest.mark.parametrize("split", SPLITS)
def test_the_labels_are_what_python_computes(truth, split):
    meanings = {"T": True, "F": False, "NOT": lambda x: not x, "AND": min, "OR": max}
    for label, term in labelled(truth, split):
        assert label == str(eval(term.upper(), meanings)).lower()


@pytest.mark.parametrize("split", SPLITS)
def test_each_bag_of_symbols_is_as_often_true_as_false(truth, split):
    bags = {"true": Counter(), "false": Counter()}
    for label, term in labelled(truth, split):
        bags[label][tuple(sorted(re.findall(r"\w+", term)))] += 1
    assert bags["true"] == bags["false"] != Counter()


def test_no_formula_occurs_twice(truth):
    terms = [term for split in SPLITS for _, term in labelled(truth, split)]
    assert len(set(terms)) == len(terms) == 3200


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_learn_it(truth, seed):
    train, dev, test = (recnet.read(truth / f"{split}.terms") for split in SPLITS)
    model = recnet.compile(truth / "truth.rn", seed=seed, threads=1)
    model.fit(train, validation=dev)
    assert model.score(test)["label.accuracy"] >= 0.995


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_pages_show_the_model_that_ships(truth, examples, page):
    assert (truth / "truth.rn").read_text() in (examples.parent / page).read_text(encoding="utf-8")


def test_the_tutorial_quotes_what_the_commands_print(truth, examples, python, tmp_path):
    tutorial = (examples.parent / "docs" / "tutorial.md").read_text(encoding="utf-8")
    model = (truth / "truth.rn").read_text()
    (tmp_path / "truth.rn").write_text(model)
    (tmp_path / "wrong.rn").write_text(model.replace("q2", "q3"))
    assert python("-m", "recnet", "check", "truth.rn").stdout in tutorial
    assert python("-m", "recnet", "check", "wrong.rn", status=1).stderr.strip() in tutorial
    network = python("-m", "recnet", "inspect", "truth.rn", "--term", "and(T, not(F))").stdout
    assert network[network.index("\n  [0] T\n") :] in tutorial
