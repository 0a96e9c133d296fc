"""A fitted model remembers the options that shaped its data."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import recnet
from recnet import DataWarning, Structures
from recnet.cli import main
from recnet.formats import registry, shaping
from tests.model.cases import interpreted

ATOMS = """\
model Atoms over dags
state  size : real
output y    : real at supersource
param  w    : real = 1
size = 1 + sum(k in children: q[k]^-1 size)
y ~ Normal(w * size, 1)
"""
VISITS = """\
model Visits over sequences
input  x : real optional
state  total : real
output y : real
param  w : real = 1
total = x + q^-1 total
y ~ Normal(w * total, 1)
"""
QUICK = {"epochs": 1, "method": "gradient"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("molecules.csv").write_text("smiles,y\nC,5\nCC,8\nCO,6\nCCO,9\n")
    Path("visits.csv").write_text("id,x,y\na,1,1\nb,2,2\na,-9,1\nb,3,5\n")
    Path("atoms.rn").write_text(ATOMS)
    Path("visits.rn").write_text(VISITS)


def run(line):
    result = CliRunner().invoke(main, [*line.split(), "--backend", "reference"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def rmse(line):
    return json.loads(run(f"score {line} --format json").stdout)["y.rmse"]


def told(call, *args, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*args, **options)
    return [str(each.message) for each in caught if each.category is DataWarning]


def test_the_table_of_options_agrees_with_the_readers():
    describe_one_file = {
        "columns",
        "delimiter",
        "decimal",
        "quoting",
        "summaries",
        "alignment",
        "dataset",
        "nodes",
        "name",
    }
    for format in registry.FORMATS:
        own = {k: v for k, v in (format.read.__kwdefaults__ or {}).items() if k not in describe_one_file}
        assert own.items() <= shaping.DEFAULTS.get(shaping.FAMILIES.get(format.name), {}).items()


def test_the_command_reads_as_it_did_in_training():
    pytest.importorskip("rdkit")
    run("fit atoms.rn molecules.csv -o m.safetensors --epochs 1 -q --data-option hydrogens=add")
    model = recnet.load("m.safetensors", backend="reference")
    assert model.read_options == {"hydrogens": "add"}
    right = model.score(recnet.read("molecules.csv", hydrogens="add"))["y.rmse"]
    assert rmse("m.safetensors molecules.csv") == pytest.approx(right)
    assert rmse("m.safetensors molecules.csv molecules.csv") == pytest.approx(right)
    assert rmse("m.safetensors molecules.csv --data-option hydrogens=count") > right + 2
    drawn = run("sample m.safetensors molecules.csv").stdout.splitlines()[0]
    assert len(json.loads(drawn)["children"]) == 5
    # Another format has no such option, and holds the hydrogens already.
    recnet.write(recnet.read("molecules.csv", hydrogens="add"), "molecules.jsonl")
    assert rmse("m.safetensors molecules.jsonl") == pytest.approx(right)


def test_python_remembers_through_subsets_and_warns_once():
    pytest.importorskip("rdkit")
    full, bare = recnet.read("molecules.csv", hydrogens="add"), recnet.read("molecules.csv")
    train, _ = pickle.loads(pickle.dumps(Structures.concat([full, full[[0, 2]]]))).split(0.5, seed=0)
    model = interpreted(ATOMS)
    model.fit([train.with_supersource(), train[:1]], **QUICK)
    model.save("m.safetensors")
    for again in (recnet.load("m.safetensors", backend="reference"), pickle.loads(pickle.dumps(model))):
        assert told(again.predict, full) == told(again.predict, Structures.concat([bare, full])[4:]) == []
        (message,) = told(again.score, [bare, bare[1:]])
        assert "`hydrogens='count'`" in message
        assert "`hydrogens='add'`" in message
    assert len(told(model.fit, full, validation=bare, **QUICK)) == 1
    np.testing.assert_equal(model.predict(["molecules.csv"]), model.predict(full))
    assert len(told(model.fit, bare, **QUICK)) == 1
    assert model.read_options == {}
    assert len(told(model.predict, full)) == 1


def test_keys_and_marks_are_remembered_but_no_dialect():
    Path("bare.csv").write_text(Path("visits.csv").read_text().partition("\n")[2].replace(",", "|"))
    model = interpreted(VISITS)
    options = {"by": "id", "missing": "-9", "columns": ["id", "x", "y"], "delimiter": "|"}
    model.fit(["bare.csv"], read_options=options, checkpoint="m.safetensors", **QUICK)
    assert model.read_options == {"by": ["id"], "missing": ["-9"]}
    right = recnet.read("visits.csv", **model.read_options)
    assert rmse("m.safetensors visits.csv") == pytest.approx(model.score(right)["y.rmse"])
    assert rmse("m.safetensors visits.csv --data-option by=") > 2 * model.score(right)["y.rmse"]
    run("predict m.safetensors visits.csv -o out.csv")
    assert recnet.read("out.csv").nodes["id"].tolist() == list("abab")
    (message,) = told(model.predict, recnet.read("visits.csv"))
    assert "no `by` and no `missing`" in message


def test_a_file_without_the_remembered_column_is_still_read():
    run("fit visits.rn visits.csv -o m.safetensors --epochs 1 -q --data-option by=id")
    Path("one.csv").write_text("x,y\n1,1\n2,3\n")
    result = run("predict m.safetensors one.csv")
    assert len(result.stdout.splitlines()) == 1
    assert result.stderr.count("warning") == 1
    assert "as one sequence" in result.stderr


def test_the_column_of_molecules_is_remembered_where_it_exists():
    pytest.importorskip("rdkit")
    Path("pairs.csv").write_text("smiles,product,y\nC,CCC,3\nC,CC,2\n")
    run("fit atoms.rn pairs.csv -o m.safetensors --epochs 1 -q --data-option column=product")
    Path("products.csv").write_text("product,y\nCCC,3\nCC,2\n")
    Path("plain.csv").write_text("smiles,y\nCCC,3\nCC,2\n")
    assert rmse("m.safetensors pairs.csv") == rmse("m.safetensors products.csv") < 0.5
    assert rmse("m.safetensors plain.csv") == rmse("m.safetensors pairs.csv")
    assert run("score m.safetensors plain.csv").stderr == ""
