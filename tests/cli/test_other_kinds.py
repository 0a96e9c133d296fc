"""No command replaces a file of another kind than it writes, nor an input that a redirection hides."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

import recnet

SLOW = "--backend reference"
FIT = f"fit model.rn data.jsonl --epochs 1 {SLOW}"
COUNT = "model Count over trees\noutput label : real at supersource\nlabel = height\n"
TERMS = b"true\tf(a, b)\nfalse\tg(a)\n"
OTHERS = {
    "p1.terms": TERMS,
    "p1.terms.gz": gzip.compress(TERMS),
    "bank.txt": b"(1 (0 not) (1 bad))\n",
    "wide.txt": "(1 (0 not) (1 bad))\n".encode("utf-16"),
    "table.csv": b"x,y\n1,2\n3,4\n",
    "drugs.csv": b"structure,y\nCCO,2\n",
    "graph.dot": b"digraph { a -> b }\n",
    "other.rn": COUNT.encode(),
    "notes.md": b"# Notes\n",
    "settings.json": b'{"rate": 3}\n',
    "paper.tex": b"\\documentclass{article}\n\\begin{document}\n",
    "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "theirs.safetensors": save({"w": np.zeros(2)}),
    "terms.safetensors": TERMS,
}


@pytest.fixture(autouse=True)
def files(folder):
    Path("count.rn").write_text(COUNT)
    Path("d.terms").write_bytes(TERMS)


@pytest.mark.parametrize("victim", OTHERS)
@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} -o",
        f"{FIT} -o new --checkpoint",
        f"predict fitted.safetensors data.jsonl {SLOW} -o",
        f"predict fitted.safetensors data.jsonl data.jsonl {SLOW} --format jsonl -o",
        f"sample fitted.safetensors data.jsonl {SLOW} --format jsonl -o",
        "inspect model.rn -o",
    ],
)
def test_another_kind_is_refused_before_the_work(run, monkeypatch, command, victim):
    if command.startswith("predict") and victim == "graph.dot":
        command = command.replace(f"{SLOW} -o", f"{SLOW} --what proba -o")  # DOT would hold the outputs.
    for work in ("fit", "predict", "predict_proba", "sample"):
        monkeypatch.delattr(recnet.Model, work)
    Path(victim).write_bytes(OTHERS[victim])
    assert f"{victim} holds" in run(f"{command} {victim}", 2).stderr
    assert Path(victim).read_bytes() == OTHERS[victim]


@pytest.mark.parametrize(
    "command", [f"predict count.rn d.terms {SLOW}", f"sample count.rn d.terms {SLOW}", "inspect count.rn"]
)
def test_a_fitted_model_is_kept_behind_a_link(run, command):
    Path("link.jsonl").symlink_to("fitted.safetensors")
    assert "holds a fitted model" in run(f"{command} -o link.jsonl", 2).stderr
    assert recnet.load("fitted.safetensors", backend="reference").network.signature.name == "Tagger"


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} -o out --checkpoint kept",
        *(
            f"predict count.rn d.terms {SLOW} -o {name}"
            for name in ("out", "out.json", "out.terms.gz", "out.tsv")
        ),
        *(f"predict count.rn d.terms {SLOW} -o {name}" for name in ("out.sdf", "out.ptb", "out.nwk")),
        *(
            f"sample count.rn d.terms {SLOW} -o out --format {name}"
            for name in ("terms", "dot", "graphml", "csv")
        ),
        *(
            f"inspect count.rn -o out --format {name}"
            for name in ("text", "json", "dot", "latex", "ir", "code")
        ),
        "inspect count.rn d.terms -o out",
    ],
)
def test_a_command_replaces_an_empty_file_and_its_own_output(run, command):
    output = Path(command.partition(" -o ")[2].split()[0])
    output.touch()
    run(command)
    first = output.read_bytes()
    run(command)
    assert output.read_bytes() == first != b""


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("name", ["out.svg", "out.html"])
def test_a_picture_replaces_only_a_picture_of_a_model(run, name):
    for _ in range(2):
        run(f"inspect count.rn -o {name}")
    Path(name).write_text("<!DOCTYPE html><svg></svg>")
    run(f"inspect count.rn -o {name}", 2)


def test_a_damaged_model_is_replaced(run):
    Path("cut").write_bytes(Path("fitted.safetensors").read_bytes()[:-9])
    run(f"{FIT} -o cut")
    assert recnet.load("cut", backend="reference").network.signature.name == "Tagger"


@pytest.mark.parametrize("command", ["predict", "sample"])
def test_the_first_match_of_a_pattern_is_kept(run, command):
    Path("a.terms").write_text("true\tf(f(a, b), c)\n")
    assert "before a pattern" in run(f"{command} count.rn -o a.terms d.terms {SLOW}", 2).stderr
    assert Path("a.terms").read_text() == "true\tf(f(a, b), c)\n"
    run(f"{command} count.rn d.terms -o a.terms {SLOW}")
    run(f"{command} count.rn -o a.terms d.terms {SLOW}")
    assert recnet.read("a.terms").nodes["symbol"].tolist() == list("abfag")


@pytest.mark.parametrize("command", ["predict", "sample"])
def test_a_first_match_of_the_same_shapes_is_kept(run, command):
    Path("leaf.rn").write_text(
        "model Leaf over trees\ninput symbol : categorical(*)\n"
        "output label : real at supersource\nlabel = sum(onehot(symbol))\n"
    )
    Path("a.terms").write_bytes(other := TERMS.replace(b"b)", b"c)"))
    assert "before a pattern" in run(f"{command} leaf.rn -o a.terms d.terms {SLOW}", 2).stderr
    assert Path("a.terms").read_bytes() == other
    for _ in range(2):
        run(f"{command} leaf.rn -o b.terms d.terms {SLOW}")


@pytest.mark.parametrize(("name", "text"), [("log.jsonl", '{"text": "mine"}\n'), ("ids.csv", "id\n7\n8\n")])
def test_an_extension_does_not_make_a_file_an_earlier_result(run, name, text):
    Path(name).write_text(text)
    assert f"{name} holds" in run(f"predict count.rn d.terms {SLOW} -o {name}", 2).stderr
    assert Path(name).read_text() == text


def test_a_checkpoint_replaces_no_data_in_python():
    model = recnet.compile("model.rn", backend="reference")
    with pytest.raises(recnet.RecnetError, match="holds no model"):
        model.fit(recnet.read("data.jsonl"), checkpoint="data.jsonl")
    assert len(recnet.read("data.jsonl"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("$P - -o d.terms < d.terms", "which is standard input"),
        ("ln -s d.terms e.terms; $P - -o e.terms < d.terms", "which is standard input"),
        ("cat d.terms | $P - -o d.terms", "through a pipe"),
        ("$P d.terms >> d.terms", "goes into the input"),
        ("$P - -o /dev/stdout < d.terms >> d.terms", "goes into the input"),
        ("$R data d.terms >> d.terms", "goes into the input"),
        ("$R check count.rn --expand > count.rn", "has emptied"),
    ],
)
def test_redirections_are_seen_through(line, words):
    start = f'R="{sys.executable} -m recnet"; P="$R predict count.rn --data-format terms {SLOW}"; '
    done = subprocess.run(["sh", "-c", start + line], capture_output=True, text=True, check=False)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert Path("d.terms").read_bytes() == TERMS


def test_a_pipe_may_be_answered_with_the_same_text(run):
    for _ in range(2):
        run(f"sample count.rn - -o out.terms {SLOW}", stdin="1.0\tf(a)\n")
    assert recnet.read("out.terms").nodes["symbol"].tolist() == ["a", "f"]
