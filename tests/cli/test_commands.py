import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import recnet
import recnet_dsl
from tests.model.cases import MODELS, TAGGER, TREES, interpreted, points, same, snapshot, tagger, trees

SLOW = "--backend reference"


def test_version(run):
    assert run("--version").stdout == f"recnet {recnet.__version__}\n"


def test_check_says_what_a_model_is(run):
    assert all(word in run("check model.rn").stdout for word in ("Tagger", "neural", "causal", "Moore"))
    assert "probabilistic" in run("check -", stdin=(MODELS / "hmm.rn").read_text()).stdout
    report = json.loads(run("check model.rn --format json").stdout)
    assert (report["ok"], report["model"], report["diagnostics"]) == (True, "Tagger", [])


def test_check_warns_on_standard_error_and_passes(run):
    result = run("check -", stdin=TAGGER + "param idle : real\n")
    assert "warning[RN2" in result.stderr
    assert "RN2" not in result.stdout


def test_check_reports_errors_as_json(run):
    report = json.loads(run("check - --format json", 1, stdin=TAGGER.replace("q2^", "q3^")).stdout)
    assert report["ok"] is False
    assert [(found["code"], found["line"]) for found in report["diagnostics"]] == [("RN105", 9)]
    assert "none.rn" in json.loads(run("check none.rn --format json", 1).stdout)["error"]


def test_expand_prints_a_model_and_nothing_else(run):
    text = (MODELS / "composed.rn").read_text()
    expanded = run("check - --expand", stdin=text).stdout
    assert "X1_w2" in expanded
    assert recnet_dsl.parse(expanded).parameters.keys() == recnet_dsl.parse(text).parameters.keys()


def test_inspect_takes_a_term_or_a_structure_of_a_file(run):
    from recnet.views import render

    network = recnet_dsl.parse(TAGGER, file="model.rn")
    assert run("inspect model.rn").stdout == render(network)
    term = recnet.Structures.from_terms(["f(a, g(b))"])
    assert run("inspect model.rn --term 'f(a, g(b))' --format json").stdout == render(network, term, "json")
    run("inspect model.rn data.jsonl --index 1 --format dot -o out.dot")
    assert Path("out.dot").read_text() == render(network, recnet.read("data.jsonl")[1], "dot")
    assert "among 3" in run("inspect model.rn data.jsonl --index 3", 1).stderr


def test_the_code_is_shown_without_a_c_compiler(run, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "cdef" in run("inspect model.rn --format code").stdout


def test_fit_is_the_librarys_fit_on_all_the_files(run):
    result = run(
        "fit model.rn data.jsonl - -o out.safetensors --validation data.jsonl --set n=2 --seed 3 --epochs 2 "
        f"--batch-size 4 --optimizer adam --learning-rate 0.1 --weight-decay 0.01 --clip 1 "
        f"--dtype float64 {SLOW}",
        stdin=json.dumps(TREES[0]),
    )
    model = interpreted(TAGGER, constants={"n": 2}, seed=3)
    settings = {"batch_size": 4, "optimizer": "adam", "learning_rate": 0.1, "weight_decay": 0.01, "clip": 1}
    model.fit(trees()[[0, 1, 2, 0]], validation=trees(), epochs=2, **settings)
    assert same(snapshot(recnet.load("out.safetensors", backend="reference")), snapshot(model))
    assert result.stdout == ""
    assert all(words in result.stderr for words in ("epoch 2/2", "label.root_accuracy", "saved to out"))


def test_a_model_fitted_with_no_flags_goes_through_a_pipe_to_score(run):
    fitted = run("fit model.rn data.jsonl -o - --quiet --dtype float64")
    assert fitted.stderr == ""
    metrics = dict(map(str.split, run("score - data.jsonl", stdin=fitted.stdout_bytes).stdout.splitlines()))
    assert (float(metrics["label.accuracy"]), float(metrics["label.root_accuracy"])) == (1, 1)


def test_score_as_json(run):
    assert json.loads(
        run(f"score fitted.safetensors data.jsonl --format json {SLOW}").stdout
    ) == tagger().score(trees())


def test_predictions_are_json_lines_that_read_back(run):
    run(f"predict fitted.safetensors data.jsonl -o out.jsonl {SLOW}")
    run(f"predict fitted.safetensors data.jsonl -o states.jsonl --what states {SLOW}")
    assert recnet.read("out.jsonl").children.tolist() == trees().children.tolist()
    assert recnet.read("out.jsonl").nodes["label"].tolist() == tagger().predict(trees())["label"].tolist()
    assert np.array_equal(recnet.read("states.jsonl").nodes["h"], tagger().states(trees())["h"])
    last = json.loads(
        run(f"predict fitted.safetensors data.jsonl --what proba {SLOW}").stdout.splitlines()[-1]
    )
    assert last["nodes"]["label"] == [
        dict(zip("012", tagger().predict_proba(trees())["label"][-1], strict=True))
    ]


def test_csv_guards_text_that_looks_like_a_formula(run):
    model = interpreted(
        "model M over sequences\noutput y : categorical(*)\noutput z : real at supersource\n"
        "param p : simplex[y]\ny ~ Categorical(p)\nz ~ Normal(-1.5, 1)\n"
    )
    values = ["=1+1", "@x", '-a,"b"\nc', "plain"]
    model.prepare(points(y=values))
    model.save("m.safetensors")
    stdin = json.dumps({"nodes": {"y": values}}) + '\n{"children": []}\n'
    run(f"predict m.safetensors - --given y -o out.CSV {SLOW}", stdin=stdin)
    with Path("out.CSV").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["structure", "node", "y", "z"],
            ["0", "0", "'=1+1", "-1.5"],
            ["0", "1", "'@x", "-1.5"],
            ["0", "2", '\'-a,"b"\nc', "-1.5"],
            ["0", "3", "plain", "-1.5"],
            ["1", "", "", "-1.5"],
        ]


def test_csv_has_a_column_for_each_class(run):
    rows = run(f"predict fitted.safetensors data.jsonl --what proba --format csv {SLOW}").stdout.splitlines()
    assert rows[0] == "structure,node,label[0],label[1],label[2]"
    assert np.array_equal(
        np.loadtxt(rows[1:], delimiter=",")[:, 2:], tagger().predict_proba(trees())["label"]
    )


def test_a_compiled_package_opens_its_own_files_only(run, monkeypatch):
    assert run("compile model.rn -o built --dtype float64").stdout == "built/model\n"
    tagger(constants={"n": 2}).save("narrow.safetensors")
    script = """
import pickle, recnet
from built.model import Model
model = pickle.loads(pickle.dumps(Model.load("fitted.safetensors")))
print(type(model) is Model, model.predict(recnet.read("data.jsonl"))["label"].tolist())
Model.load("narrow.safetensors")
"""
    monkeypatch.setenv("CC", "no-such-compiler")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == f"True {tagger().predict(trees())['label'].tolist()}\n", done.stderr
    assert "narrow.safetensors: saved from another model" in done.stderr


def test_verify_passes_and_fails(run, monkeypatch):
    from recnet.runtime.backend import CompiledBackend

    assert "passed" in run("verify model.rn data.jsonl").stdout
    right = CompiledBackend.log_likelihood
    monkeypatch.setattr(CompiledBackend, "log_likelihood", lambda *args: right(*args) * 1.01)
    assert "FAILED" in run("verify model.rn data.jsonl", 1).stdout


@pytest.mark.parametrize(
    "line", ["--limit model_bytes=10 check model.rn", "check model.rn --limit model_bytes=1e1"]
)
def test_a_limit_holds_for_one_command(run, line):
    assert "`model_bytes` is 10" in run(line, 1).stderr
    run("check model.rn")


def test_a_model_with_nothing_to_fit_runs_from_its_text(run):
    Path("a.rn").write_text(run("new acceptor").stdout)
    Path("x.terms").write_text("accepted\tg(f(a, b))\nrejected\tf(b, a)\n")
    for command in ("predict", "sample"):
        lines = run(f"{command} a.rn x.terms {SLOW}").stdout.splitlines()
        assert [json.loads(line)["graph"]["label"] for line in lines] == ["accepted", "rejected"]
    assert json.loads(run(f"score a.rn x.terms --format json {SLOW}").stdout)["label.accuracy"] == 1


def test_a_text_takes_open_alphabets_from_the_data_unless_they_size_a_parameter(run):
    head = "model M over trees\ninput symbol : categorical(*)\nstate h : real\n"
    Path("x.terms").write_text("f(a, b)\n")
    Path("a.rn").write_text(head + 'h = if symbol == "a" then 1 else 0\n')
    assert json.loads(run(f"predict a.rn x.terms --what states {SLOW}").stdout)["nodes"]["h"] == [1, 0, 0]
    Path("a.rn").write_text(head + "param E : real[symbol] = normal(0, 1) fixed\nh = E[symbol]\n")
    assert "the size of `E` depends on the data" in run("predict a.rn x.terms --what states", 1).stderr


def test_a_text_with_free_parameters_is_refused_and_a_saved_model_may_have_any_name(run):
    assert "recnet fit model.rn" in run("predict model.rn data.jsonl", 1).stderr
    Path("saved.rn").write_bytes(Path("fitted.safetensors").read_bytes())
    expected = run(f"score fitted.safetensors data.jsonl {SLOW}").stdout
    assert run(f"score saved.rn data.jsonl {SLOW}").stdout == expected


def test_inspect_says_what_a_whole_file_can_share(run):
    Path("a.rn").write_text(run("new acceptor").stdout)
    Path("x.terms").write_text("f(a, a)\ng(f(a, a))\nf(a, b)\n")
    for limit in ("", "--limit drawing_vertices=1"):
        text = run(f"inspect a.rn x.terms {limit}").stdout
        assert "in this structure, states can be computed at 2 of 3 nodes" in text
        assert "in all 3 structures, states can be computed at 5 of 10 nodes" in text
        assert "only where that pays" in text
    shown = json.loads(run("inspect a.rn x.terms --format json").stdout)
    assert shown["data_set"] == {"structures": 3, "nodes": 10, "computed_nodes": 5}
    assert "in all" not in run("inspect a.rn x.terms --index 0").stdout
