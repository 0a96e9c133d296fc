"""`recnet sample` into formats that cannot hold every state."""

import csv
from pathlib import Path

import pytest

import recnet

SLOW = "--backend reference"
SENTENCE = """# sent_id = 1
1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tdo\tdo\t{}\t_\t_\t0\troot\t0:root\t_
2\tn't\tnot\t{}\t_\t_\t1\tadvmod\t1:advmod\tSpaceAfter=No

"""
STATEFUL = (
    "model M over trees\nstate h : real[2]\noutput y : categorical(3) from {}\nh = [1, 2]\ny = outdegree\n"
)


def test_the_library_tagger_draws_into_conllu(run):
    Path("tagger.rn").write_text(run("new tagger").stdout)
    Path("in.conllu").write_text(SENTENCE.format("AUX", "PART") * 4)
    run(f"fit tagger.rn in.conllu -o tagger --epochs 0 --set n=2 {SLOW}")
    assert run(f"sample tagger in.conllu -o drawn.conllu --seed 1 {SLOW}").stderr == ""
    drawn = recnet.load("tagger", backend="reference").sample(recnet.read("in.conllu"), seed=1).nodes["upos"]
    assert drawn.tolist() != ["AUX", "PART"] * 4
    assert Path("drawn.conllu").read_text() == (SENTENCE * 4).format(*drawn)


@pytest.mark.parametrize(
    ("name", "attribute", "text", "expected"),
    [
        ("mrg", "label", "(1 (1 a) (1 b))", "(2 (0 a) (0 b))\n"),
        ("txt", "label", "(1 (1 a) (1 b))", "(2 (0 a) (0 b))\n"),
        ("terms", "label at supersource", "0\tf(a, b)", "2\tf(a, b)\n"),
    ],
)
def test_states_are_left_out_where_they_have_no_place(run, name, attribute, text, expected):
    Path("m.rn").write_text(STATEFUL.format(attribute))
    Path(f"in.{name}").write_text(text)
    assert run(f"sample m.rn in.{name} -o out.{name} {SLOW}").stderr == ""
    assert Path(f"out.{name}").read_text() == expected


def test_states_stay_where_they_fit(run):
    Path("m.rn").write_text(STATEFUL.format("y"))
    Path("in.csv").write_text("x\n5\n6\n")
    for name in ("out.jsonl", "out.graphml"):
        run(f"sample m.rn in.csv -o {name} {SLOW}")
        assert recnet.read(name).nodes["h"].tolist() == [[1, 2], [1, 2]]
    run(f"sample m.rn in.csv -o out.csv {SLOW}")
    last = list(csv.DictReader(Path("out.csv").read_text().splitlines()))[-1]
    assert (last["x"], last["y"], last["h[1]"]) == ("6", "1", "2.0")
