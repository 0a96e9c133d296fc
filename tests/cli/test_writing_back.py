"""`recnet predict -o`, into the format of the input."""

import csv
import gzip
import json
from pathlib import Path

import pytest

import recnet

SLOW = "--backend reference"
TREES = "(1 (1 good) (1 (1 a) (1 film)))\n"
SENTENCE = """# newdoc id = d
# score = 9
1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tdo\tdo\t{}\t_\t_\t0\troot\t0:root\t{}
2\tn't\tnot\t{}\t_\t_\t1\tadvmod\t1:advmod\tSpaceAfter=No{}
2.1\tgo\tgo\tVERB\t_\t_\t_\t_\t1:xcomp\t_

"""


def model(*declarations):
    """A model in which `y` is the number of children, and `z` ten more than the height."""
    equations = {"y": "y = outdegree", "z": "z = height + 10", "v": "v = [1, 2]"}
    lines = [f"output {each}\n{equations[each[0]]}\n" for each in declarations]
    Path("m.rn").write_text("model M over dags\n" + "".join(lines))


def rows(path, delimiter=","):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize("target", ["-o out.txt", "-o out.mrg", "-o out.ptb.gz", "-o out --format ptb"])
def test_a_treebank_comes_back_as_one(run, target):
    model("y : categorical(3) from label")
    Path("in.txt").write_text(TREES)
    assert run(f"predict m.rn in.txt {target} {SLOW}").stderr == ""
    content = Path(target.split()[1]).read_bytes()
    assert (gzip.decompress(content) if "gz" in target else content) == b"(2 (0 good) (2 (0 a) (0 film)))\n"


def test_a_result_at_the_supersource_goes_where_it_is_read(run):
    model("z : real from label at supersource")
    assert run(f"predict m.rn - --format ptb {SLOW}", stdin=TREES).stdout == "(12" + TREES[2:]
    assert run(f"predict m.rn - --format terms {SLOW}", stdin="f(a)").stdout == "11\tf(a)\n"
    Path("bank").mkdir()
    Path("bank/a.mrg").write_text(TREES)
    assert run(f"predict m.rn bank --format ptb {SLOW}").stdout == "(12" + TREES[2:]


def test_conllu_keeps_what_the_reader_steps_over(run):
    model("y : categorical(3) from upos", "z : real")
    Path("in.conllu").write_text(SENTENCE.format("AUX", "_", "PART", "") * 2)
    run(f"predict m.rn in.conllu -o out.conllu {SLOW}")
    assert Path("out.conllu").read_text() == SENTENCE.format(1, "z=11", 0, "|z=10") * 2
    model("y : real at supersource", "z : real from score at supersource")
    run(f"predict m.rn in.conllu -o out.conllu {SLOW}")
    expected = SENTENCE.format("AUX", "_", "PART", "").replace("= 9", "= 11\n# y = 1")
    assert Path("out.conllu").read_text() == expected * 2


@pytest.mark.parametrize(
    ("declaration", "arguments", "words"),
    [
        ("y : real", "-o out.ptb", "cannot hold the attribute `y`"),
        ("v : real[2] from label", "-o out.ptb", "cannot hold a list"),
        ("y : categorical(3) from label", "-o out.ptb --what proba", "--what proba"),
        ("y : real", "-o out.bench", "only read"),
        ("y : real", "-o out.smi", "SMILES"),
    ],
)
def test_a_format_that_cannot_hold_the_results_gives_way_aloud(run, declaration, arguments, words):
    model(declaration)
    Path("in.txt").write_text(TREES)
    message = run(f"predict m.rn in.txt {arguments} {SLOW}").stderr
    assert (words in message, "writing JSON lines instead" in message) == (True, True)
    written = [json.loads(line)["children"] for line in next(Path().glob("out*")).read_text().splitlines()]
    assert written == [record["children"] for record in recnet.read("in.txt").to_records()]


def test_a_format_that_was_asked_for_is_refused_before_the_work(run, monkeypatch):
    model("y : real")
    Path("in.txt").write_text(TREES)
    monkeypatch.delattr(recnet.Model, "predict")
    message = run(f"predict m.rn in.txt --format ptb -o out.ptb {SLOW}", 1).stderr
    assert ("cannot hold the attribute `y`" in message, list(Path().glob("out*"))) == (True, [])


def test_a_plain_name_falls_back_aloud(run):
    model("y : real")
    Path("in.txt").write_text(TREES)
    assert "writing JSON lines instead" in run(f"predict m.rn in.txt -o out.txt {SLOW}").stderr
    assert recnet.read("out.txt").nodes["y"].tolist() == [0, 0, 0, 2, 2]


def test_a_file_of_json_lines_keeps_the_attributes_and_standard_output_does_not(run):
    model("y : categorical(3) from label")
    bare = json.loads(run(f"predict m.rn data.jsonl {SLOW}").stdout.splitlines()[0])
    assert bare == {"children": [[], [], [0, 1]], "nodes": {"y": [0, 0, 2]}}
    run(f"predict m.rn data.jsonl -o out.jsonl {SLOW}")
    nodes = recnet.read("out.jsonl").to_records()[0]["nodes"]
    assert nodes == {"word": ["good", "film", None], "label": [0, 0, 2], "y": [0, 0, 2]}


def test_a_table_keeps_its_rows_in_their_order(run):
    model("y : categorical(3)", "z : real at supersource")
    Path("in.csv").write_text("node;x;y\na;-1,5;2\nb;NA;2\na;3;\n")
    run(f"predict m.rn in.csv -o out.tsv --data-option by=node {SLOW}")
    assert rows("out.tsv", "\t") == [
        ["node", "x", "y", "structure", "node_", "z", "y_observed"],
        ["a", "-1.5", "0", "0", "0", "11.0", "2"],
        ["b", "", "0", "1", "0", "10.0", "2"],
        ["a", "3.0", "1", "0", "1", "11.0", ""],
    ]


def test_molecules_keep_their_rows(run):
    pytest.importorskip("rdkit")
    model("z : real at supersource")
    Path("in.csv").write_text("name,smiles\nmethane,C\npropane,CCC\n")
    run(f"predict m.rn in.csv -o out.csv {SLOW}")
    assert rows("out.csv")[::2] == [["name", "smiles", "structure", "z"], ["propane", "CCC", "1", "11.0"]]
    Path("in.smi").write_text("C marsh gas\nCCC propane\n")
    run(f"predict m.rn in.smi -o out.smi {SLOW}")
    graph = recnet.read("out.smi").graph
    assert (graph["name"].tolist(), graph["z"].tolist()) == (["marsh gas", "propane"], [10, 11])


def test_what_another_format_leaves_out_is_said_once(run):
    model("y : real")
    Path("d.conllu").write_text(SENTENCE.format("AUX", "_", "PART", ""))
    assert run(f"predict m.rn d.conllu -o out.dot {SLOW}").stderr.count("multiword token") == 1


def test_predictions_keep_codes_apart_and_give_each_row_its_line(run):
    Path("twice.rn").write_text("model Twice over sequences\ninput x : real\noutput y : real\ny = 2 * x\n")
    Path("rows.csv").write_text("id,code,x\na,1.1,1\nb,1.10,2\nbad\na,2.5,3\n")
    line = "predict twice.rn rows.csv --data-option by=id --skip-bad --backend reference -o"
    run(f"{line} rows.out.csv")
    assert recnet.read("rows.out.csv").nodes["line"].tolist() == [2, 3, 5]
    run(f"{line} rows.jsonl")
    assert recnet.read("rows.jsonl").nodes["code"].tolist() == ["1.1", "2.5", "1.10"]


def test_predictions_in_json_lines_keep_the_rest_of_a_sentence(run):
    Path("tall.rn").write_text("model Tall over trees\noutput y : real at supersource\ny = height\n")
    words = "1-2\tisn't" + "\t_" * 8 + "\n1\tis\t_\t_\t_\t_\t0\troot\t0:root\t_\n"
    words += "2\tn't\t_\t_\t_\t_\t1\tadvmod\t1:advmod\tSpaceAfter=No\n"
    Path("one.conllu").write_text(words)
    run(f"predict tall.rn one.conllu {SLOW} -o one.jsonl")
    recnet.write(recnet.read("one.jsonl"), "back.conllu")
    assert words in Path("back.conllu").read_text()
