"""Salts, skipped rows and identifiers, from the command."""

import csv
import json
from pathlib import Path

import pytest

import recnet

pytest.importorskip("rdkit")

SLOW = "--backend reference"
BY_POSITION = """model M over dags(outdegree = 12)
input element : categorical(*) {0}
input charge  : real {0}
input bond    : categorical(*) {0} per link
state x       : real[3]
output y      : real at supersource {1}
param E : real[element, 3] = normal(0, 1)
param B : real[bond, 3] = normal(0, 1)
param U : real[position, 3, 3] = normal(0, 1)
x = tanh(E[element] + charge + sum(k in children: U[k] @ q[k]^-1 x + B[bond[k]]))
edge x -> y
"""
SIZE = "model M over dags\noutput z : real at supersource\nz = height\n"


def rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize("optional", ["", "optional"])
@pytest.mark.parametrize("parts", ["", "--by-part"])
def test_salts_train_and_predict_in_any_order(run, optional, parts):
    Path("m.rn").write_text(BY_POSITION.format(optional, ""))
    Path("salts.csv").write_text(
        "smiles,y\nCC(=O)[O-].[Na+].O,1\nO.[Na+].[O-]C(C)=O,1\nCCO,2\nCl.CN,3\nNC.Cl,3\n"
    )
    run(f"fit m.rn salts.csv --validation salts.csv {parts} -o m --epochs 1 {SLOW}")
    lines = run(f"predict m salts.csv {'salts.csv' * bool(parts)} {SLOW}").stdout.splitlines()
    y = [json.loads(line)["graph"]["y"] for line in lines]
    assert (y[0], y[3], len(set(y))) == (y[1], y[4], 3)
    for command in (f"score m salts.csv {SLOW}", f"sample m salts.csv {SLOW}", "inspect m salts.csv"):
        assert run(command).stderr == ""
    if optional:
        model = recnet.load("m", backend="reference")
        assert model.predict(recnet.read("salts.csv").with_supersource())["y"] == pytest.approx(y[:5])


def test_a_model_of_atoms_gets_no_more_nodes(run):
    Path("m.rn").write_text("model M over dags\noutput z : real\nz = outdegree\n")
    assert json.loads(run(f"predict m.rn - {SLOW}", stdin="[Na+].[Cl-]").stdout)["nodes"] == {"z": [0, 0]}


def test_each_prediction_names_its_row_past_a_skipped_one(run):
    Path("m.rn").write_text(SIZE)
    Path("in.csv").write_text("id,smiles\na,C\nb,C1C\nc,CCC.O\n")
    command = f"predict m.rn in.csv --skip-bad {SLOW}"
    run(f"{command} -o out.csv")
    for text in (Path("out.csv").read_text(), run(f"{command} --format csv").stdout):
        assert [(row["id"], row["line"], row["z"]) for row in rows(text)] == [
            ("a", "2", "0.0"),
            ("c", "4", "2.0"),
        ]
    assert json.loads(run(command).stdout.splitlines()[1])["graph"] == {"line": 4, "z": 2}
    last = json.loads(run(f"{command} in.csv").stdout.splitlines()[3])
    assert last["graph"] == {"path": "in.csv", "line": 4, "z": 2}


@pytest.mark.full
@pytest.mark.parametrize(
    ("file", "target", "count"), [("bbbp/BBBP.csv", "p_np", 2039), ("tox21/tox21.csv", "NR-AR", 7823)]
)
def test_the_public_sets(run, shared, file, target, count):
    path = shared / "data" / file
    Path("m.rn").write_text(BY_POSITION.format("", f'from "{target}"'))
    run(f"fit m.rn {path} --skip-bad -o m --epochs 1 --threads 1")
    run(f"predict m {path} --skip-bad -o out.csv --threads 1")
    given, written = rows(path.read_text()), rows(Path("out.csv").read_text())
    assert len(written) == count
    assert all(given[int(row["line"]) - 2]["smiles"].strip() == row["smiles"] for row in written)
    Path("some.smi").write_text("\n".join(row["smiles"] for row in written[::50]))
    alone = rows(run("predict m some.smi --format csv --threads 1").stdout)
    assert [float(row["y"]) for row in alone] == pytest.approx(
        [float(row[target]) for row in written[::50]], abs=1e-4
    )


def offered(run, text, options=""):
    Path("t.csv").write_text(text)
    model = run(f"data t.csv --format rn {options}").stdout
    run("check -", stdin=model)
    lines = [line for line in model.splitlines() if line.startswith(("input ", "# input "))]
    assert all("# an identifier: " in line for line in lines if line.startswith("#"))
    return [line.split()[1] for line in lines if not line.startswith("#")]


def test_identifiers_of_molecules_are_commented_out(run):
    table = "".join(f"m{n},{n},{n % 3},{n * n},{'C' * (n + 1)}.O\n" for n in range(25))
    names = offered(run, "Compound ID,entry,Number of Rings,price,smiles\n" + table)
    assert names[10:] == ["Number_of_Rings", "price", "bond", "stereo", "conjugated", "ring_bond"]
    assert "element : categorical(*) optional" in run("data t.csv").stdout


@pytest.mark.parametrize(
    ("name", "options"),
    [("PTNUM", ""), ("patient_nbr", ""), ("ID", ""), ("chart no", ""), ("who", "--data-option by=who")],
)
def test_a_patients_number_is_commented_out(run, name, options):
    table = "".join(f"{n // 3 + 100},{n // 6 + 1990},{n % 3},{n}\n" for n in range(24))
    assert offered(run, f"{name},year,visit_no,t\n{table}", options) == ["year", "visit_no", "t"]
