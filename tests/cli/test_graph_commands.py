"""Graphs with cycles, and what a chemist does after a fit, from the command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import recnet

SLOW = "--backend reference"
MOLECULE = """model M over graphs
input  element : categorical(*)
state  m       : real[2] per link for 1 rounds
state  h       : real[2]
state  pooled  : real[2] per structure
output y       : real per structure
param E : real[element, 2] = normal(0, 1)
param w : real[2] = normal(0, 1)
param sd : positive = 0.5
m[k] = E[q[k] element] + q[k] m[k]
h = tanh(E[element] + sum(k in neighbors: m[k]))
pooled = sum(v in nodes: h[v])
y ~ Normal(w @ pooled, sd)
"""
NODES = """model M over graphs
input  words : categorical(*) many
state  h     : real
output topic : categorical{a, b}
param E : real[words] = normal(0, 1)
h = E[words] + sum(k in neighbors: E[q[k] words])
topic ~ Bernoulli(logits = h)
"""
WITH_NODES = "edges.csv --data-option nodes=nodes.csv"


def rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def model():
    pytest.importorskip("rdkit")
    Path("m.rn").write_text(MOLECULE)
    Path("in.csv").write_text("id,smiles,y\na,C1CO1,1\nb,[Na+].[Cl-],2\nc,NC,3\n")
    model = recnet.compile("m.rn", backend="reference")
    model.prepare(recnet.read("in.csv"))
    model.save("m")
    return model


@pytest.fixture
def graph():
    Path("m.rn").write_text(NODES)
    Path("edges.csv").write_text("source,target\nann,bob\nbob,cy\ncy,ann\ncy,cy\n")
    Path("nodes.csv").write_text(
        "who,topic,part,words\ncy,a,train,x y z\nann,b,train,y z\nbob,a,test,x x z\ndi,b,test,z y x y\n"
    )


def test_deviations_embeddings_and_shares_in_tables(run, model):
    data = recnet.read("in.csv")
    run(f"predict m in.csv --deviation -o p.csv {SLOW}")
    table = rows(Path("p.csv").read_text())
    assert [(row["id"], row["y.deviation"]) for row in table] == [(name, "0.5") for name in "abc"]
    run(f"predict m in.csv --what embeddings -o e.csv {SLOW}")
    found = [[float(row[f"pooled[{at}]"]) for at in (0, 1)] for row in rows(Path("e.csv").read_text())]
    assert found == pytest.approx(model.states(data)["pooled"], rel=1e-6)
    atoms = rows(run(f"predict m in.csv --what attributions --steps 2 --format csv {SLOW}").stdout)
    assert [row["element"] for row in atoms] == ["C", "C", "O", "Na", "Cl", "N", "C"]
    assert sum(float(row["y.share"]) for row in atoms[:3]) == pytest.approx(float(table[0]["y"]), rel=1e-5)
    lines = run(f"predict m in.csv in.csv --what embeddings --state h --pool max {SLOW}").stdout.splitlines()
    assert json.loads(lines[3])["graph"]["h"] == pytest.approx(model.states(data[0])["h"].max(axis=0))
    assert "only with --what outputs" in run("predict m in.csv --what states --deviation", status=2).stderr


def test_a_state_per_link_has_a_value_at_each_end(run, model):
    nitrogen, carbon = (model.params["E"][model.alphabets["element"].index(name)] for name in "NC")
    ends = rows(run(f"predict m in.csv --what states --state m --format csv {SLOW}").stdout)
    assert [row["structure"] for row in ends] == ["0"] * 6 + ["2"] * 2
    heard = {row["node.element"]: [float(row["m[0]"]), float(row["m[1]"])] for row in ends[6:]}
    assert heard == {"N": pytest.approx(carbon), "C": pytest.approx(nitrogen)}
    last = json.loads(run(f"predict m in.csv --what states {SLOW}").stdout.splitlines()[2])
    parent = int(not last["children"][0])
    assert last["links"]["m"][1 - parent] == []
    assert last["links"]["m"][parent][0] == pytest.approx(np.array([carbon, nitrogen])[[parent, 1 - parent]])
    assert "--state" in run(f"predict m in.csv --what states --format csv {SLOW}", status=1).stderr
    assert "no computed state `x`" in run(f"predict m in.csv --what states --state x {SLOW}", status=2).stderr


def test_a_new_task_reads_its_molecules_as_the_old_one_did(run, model):
    run(f"fit m.rn in.csv --data-option hydrogens=add -o old --epochs 1 {SLOW}")
    Path("new.rn").write_text(MOLECULE.replace("per structure\nparam", "from z per structure\nparam"))
    Path("new.csv").write_text("smiles,z\nCS,5\nCO,6\n")
    told = run(f"fit new.rn new.csv --start-from old --freeze-taken -o new --epochs 2 -q {SLOW}").stderr
    assert told.splitlines() == [
        "old: took `E`",
        "old: did not take `w`, `sd`: the trained model has no output like `y`",
        "old: `element` has 1 new value: 'S'",
    ]
    old, new = (recnet.load(name, backend="reference") for name in ("old", "new"))
    assert new.read_options == {"hydrogens": "add"}
    assert new.params["E"][:-2].tolist() == old.params["E"][:-1].tolist()
    assert "needs --start-from" in run("fit new.rn new.csv --fresh E -o other", status=2).stderr
    assert "overwrite the input" in run("fit new.rn new.csv --start-from old -o old", status=2).stderr


@pytest.mark.full
@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.png", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_a_drawing_replaces_only_a_drawing(run, model, name, start):
    pytest.importorskip("matplotlib")
    for index in (0, 1):
        run(f"draw m in.csv --index {index} --steps 2 -o {name} {SLOW}")
    assert Path(name).read_bytes().startswith(start)
    Path(name).write_bytes(start + b" of the user's own")
    assert "would be replaced" in run(f"draw m in.csv -o {name}", status=2).stderr


def test_a_split_by_scaffold_keeps_the_rows_of_the_table(run):
    pytest.importorskip("rdkit")
    lines = [f"{tail}C1{'C' * size}C1,1.{size}0" for size in range(1, 6) for tail in ("", "O")]
    Path("all.csv").write_text("\n".join(["smiles,code", *lines, "C1C,0"]))
    command = "split all.csv --skip-bad --by scaffold -o a.csv -o b.csv"
    assert run(command).stderr.splitlines()[1:] == ["a.csv: 8 structures", "b.csv: 2 structures"]
    (header, *first), (_, *second) = (Path(name).read_text().splitlines() for name in ("a.csv", "b.csv"))
    assert (header, sorted(first + second), second[1]) == ("smiles,code", sorted(lines), "O" + second[0])
    run(command)
    assert "would be replaced" in run(f"{command} --fractions 0.6,0.4", status=2).stderr
    assert "as many fractions" in run(f"{command} --fractions 1", status=2).stderr


def test_one_graph_from_its_tables_to_a_table_of_its_nodes(run, graph):
    start = run(f"data {WITH_NODES} --format rn").stdout
    assert start.startswith("model Name over graphs\n")
    assert "\ninput words : categorical(*) many\n" in start
    assert json.loads(run(f"data {WITH_NODES} --format json").stdout)["depth"] is None
    run(f"split {WITH_NODES} --nodes topic --by part --values train,test -o train.jsonl -o test.jsonl")
    assert recnet.read("train.jsonl").nodes["topic"].tolist() == ["a", "b", None, None]
    run(f"fit m.rn train.jsonl --validation test.jsonl -o m --epochs 2 {SLOW}")
    run(f"predict m {WITH_NODES} -o out.csv {SLOW}")
    table, wanted = rows(Path("out.csv").read_text()), recnet.load("m", backend="reference")
    assert list(table[0]) == ["who", "topic", "part", "words", "structure", "node", "topic_observed"]
    assert [row["topic"] for row in table] == wanted.predict(recnet.read("test.jsonl"))["topic"].tolist()
    printed = rows(run(f"predict m {WITH_NODES} --what proba --format csv {SLOW}").stdout)
    assert [row["name"] for row in printed] == ["cy", "ann", "bob", "di"]
    assert json.loads(run(f"sample m test.jsonl {SLOW}").stdout)["children"] == [[1, 0], [2], [0], []]
    assert "overwrite the input" in run(f"predict m {WITH_NODES} -o nodes.csv", status=2).stderr


def test_a_table_of_edges_that_is_read_as_a_sequence_gets_a_warning(run, graph):
    words = "the table with `source` and `target` was read as a sequence of rows"
    assert words in run("data edges.csv --format rn").stdout
    assert words not in run(f"data {WITH_NODES} --format rn").stdout
    Path("d.rn").write_text("model D over graphs\noutput d : count\nd = degree\n")
    for data, misread in [("edges.csv", True), (WITH_NODES, False), ("nodes.csv", False)]:
        assert (words in run(f"predict d.rn {data} {SLOW}").stderr) == misread


def test_a_graph_that_has_no_cycle_is_still_a_graph_after_a_split(run, graph):
    Path("edges.csv").write_text("source,target\nann,bob\nbob,cy\nann,cy\n")
    assert "`--nodes LABEL`" in run(f"split {WITH_NODES} -o a.jsonl -o b.jsonl", status=1).stderr
    run(f"split {WITH_NODES} --nodes topic --by part --values train,test -o train.jsonl -o test.jsonl")
    for data in (WITH_NODES, "train.jsonl"):
        start = run(f"data {data} --format rn").stdout
        assert start.startswith("model Name over graphs\n")
        assert "\ninput words : categorical(*) many\n" in start


def test_a_model_over_graphs_gets_the_links_that_close_cycles(run):
    Path("f.py").write_text("def f(x):\n    while x:\n        x -= 1\n")
    links = {}
    for kind in ("graphs", "dags"):
        Path("m.rn").write_text(f"model M over {kind}\noutput y : real\ny = outdegree\n")
        links[kind] = sum(
            json.loads(run(f"predict m.rn f.py --data-option graph=flow {SLOW}").stdout)["nodes"]["y"]
        )
    assert links["graphs"] == links["dags"] + 1
