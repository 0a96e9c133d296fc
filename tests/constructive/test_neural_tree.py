import io
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors import safe_open

import recnet
from recnet.cli import main
from recnet.constructive import tree as trees
from recnet.constructive.splitting import pruned
from recnet.storage import read_saved, write_saved
from tests.constructive.cases import INPUTS, QUICK, TERMS, mixed, terms

STORED = Path(__file__).parents[1] / "model" / "stored" / "neural_tree_1.safetensors"


def load(path):
    return recnet.load(path, backend="reference")


@pytest.fixture(scope="module")
def rings():
    """Single nodes whose class changes twice along a line: a test of one unit can make only one cut."""
    u = np.linspace(-3, 3, 36)
    data = recnet.Structures.from_sequences(
        u[:, None], "u", graph={"label": np.where(abs(u) < 1, "in", "out")}
    )
    options = {"units": 1, "restarts": 1, "epochs": 12, "learning_rate": 0.2, "backend": "reference"}
    return data, lambda **more: recnet.neural_tree(data, inputs="u", output="label", **options | more)


@pytest.fixture(scope="module")
def deep(rings):
    return rings[1](max_depth=3)


def test_a_deeper_tree_does_what_one_test_cannot(rings, deep):
    data, grow = rings
    stump = grow(max_depth=1)
    assert (stump.depth, deep.depth > 1) == (1, True)
    assert stump.score(data)["label.accuracy"] < 0.7 < 0.9 < deep.score(data)["label.accuracy"]


def test_the_file_holds_each_test_as_a_model_under_a_prefix(rings, deep, tmp_path):
    """Walk the tree by hand, from the file alone."""
    data = rings[0]
    deep.save(tmp_path / "t")
    with safe_open(tmp_path / "t", "np") as file:
        metadata, tensors = file.metadata(), {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    model, answers = recnet.compile_source(metadata["model"], backend="reference"), []
    model.prepare(data)
    for number in range(len(branches := json.loads(metadata["tree"]))):
        model.params.update({name: tensors[f"test{number}/{name}"] for name in model.params})
        answers.append(model.predict_proba(data)["label"].argmax(axis=1))
    expected = []
    for row in range(len(data)):
        number = 0
        while (following := branches[number][answers[number][row]]) is not None:
            number = following
        expected.append(tensors[f"test{number}/(leaves)"][answers[number][row]])
    np.testing.assert_allclose(deep.predict_proba(data)["label"], expected, atol=1e-6)
    right = np.array(expected)[np.arange(len(data)), (data.graph["label"] == "out").astype(int)]
    assert deep.score(data) == pytest.approx(
        {"log_likelihood": np.log(right).sum(), "label.accuracy": (right > 0.5).mean()}, rel=1e-5
    )
    for again in (load(tmp_path / "t"), pickle.loads(pickle.dumps(deep))):
        again.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / "t").read_bytes()


def test_any_inputs_and_names_and_many_classes():
    data = mixed()
    tree = recnet.neural_tree(
        data, inputs=INPUTS, output="my class", max_depth=2, units=2, restarts=1, **QUICK
    )
    unlabelled = data.with_attributes(graph={"my class": None})
    chances = tree.predict_proba(unlabelled)["my class"]
    assert tree.alphabets["my class"] == [0, 1, 2]
    np.testing.assert_allclose(chances.sum(axis=1), np.ones(6))
    assert tree.predict(unlabelled)["my class"].tolist() == chances.argmax(axis=1).tolist()
    assert tree.predict_proba(data[:0])["my class"].shape == (0, 3)
    with pytest.raises(recnet.DataError, match="nothing to score"):
        tree.score(unlabelled)


def test_validation_prunes_what_does_not_help(rings):
    data, grow = rings
    assert grow(max_depth=3, validation=data[:6]).depth == 1


def test_pruning_keeps_and_renumbers_the_tests_that_help():
    def test(branches, counts):
        return trees.Test({}, np.eye(2, dtype=np.float32), branches), np.array(counts, float)

    harmful, idle, helpful = [[3, 2], [3, 0]], [[4, 4], [0, 0]], [[4, 0], [0, 4]]
    grown = [test([1, 2], [[6, 2], [4, 4]]), test([None, None], harmful), test([3, None], idle)]
    kept = pruned([*grown, test([None, None], helpful)])
    assert [one.branches for one in kept] == [[None, 1], [2, None], [None, None]]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"output": "sum"}, "classifier"), ({"max_depth": 0}, "max_depth"), ({"purity": 2}, "purity")],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        recnet.neural_tree(mixed(), **{"inputs": "h", "output": "site", "max_depth": 1} | options)


def test_the_stored_tree_opens():
    tree = load(STORED)
    assert (tree.depth, tree.alphabets["label"]) == (2, ["no", "yes"])
    assert tree.predict(terms())["label"].tolist() == ["yes", "no", "yes", "no", "no", "yes"]


def test_every_cut_and_every_changed_byte_is_refused():
    content = STORED.read_bytes()
    for place in range(0, len(content), 3):
        for broken in (content[:place], content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]):
            with pytest.raises(recnet.ModelError, match="the_file"):
                read_saved(io.BytesIO(broken), "the_file")


def tensor(key, value):
    def change(saved):
        params = {k: v for k, v in saved.params.items() if k != key}
        return replace(saved, params=params if value is None else params | {key: np.float32(value)})

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: replace(s, tree=[[None, 1], [0, None]]), "no later test"),
        (lambda s: replace(s, tree=[[None, "1"], [None, None]]), "no later test"),
        (lambda s: replace(s, tree=[[1, 1], [None, None]]), "do not form a tree"),
        (lambda s: replace(s, tree=[[1], 7]), "a branch for each"),
        (lambda s: replace(s, tree=[[None, None]]), "belongs to no test"),
        (lambda s: replace(s, tree=[], params={}), "no test"),
        (lambda s: replace(s, tree={}), "malformed"),
        (lambda s: replace(s, tree=None), "parameters"),
        (tensor("test1/bias", None), "parameters"),
        (tensor("test1/bias", [np.nan, 0]), "finite"),
        (tensor("test1/(leaves)", None), "leaves"),
        (tensor("test0/(leaves)", [[2, -1], [0, 1]]), "leaves"),
    ],
)
def test_a_file_that_is_no_tree_is_refused_despite_its_checksum(change, words, tmp_path):
    with (tmp_path / "t").open("wb") as stream:
        write_saved(change(read_saved(io.BytesIO(STORED.read_bytes()), "t")), stream)
    with pytest.raises(recnet.ModelError, match=f"damaged.*{words}"):
        load(tmp_path / "t")


def test_the_command_predicts_and_scores(tmp_path):
    (tmp_path / "d.terms").write_text("\n".join(TERMS))

    def run(command, *more):
        return CliRunner().invoke(
            main, [command, str(STORED), str(tmp_path / "d.terms"), "--backend=reference", *more]
        )

    assert json.loads(run("score", "--format=json").stdout)["label.accuracy"] == 1
    assert run("predict", "--format=csv").stdout.split()[:3] == ["structure,label", "0,yes", "1,no"]
    assert json.loads(run("predict", "--what=proba").stdout.splitlines()[0])["graph"]["label"]["yes"] > 0.5
    for refused in (run("predict", "--what=states"), run("score", "--given=label"), run("sample")):
        assert (refused.exit_code, "neural tree" in refused.stderr) == (1, True)


def test_the_learners_are_imported_at_first_use():
    script = "import sys, recnet; assert 'recnet.constructive' not in sys.modules; from recnet import cascade"
    subprocess.run([sys.executable, "-c", script], check=True)
