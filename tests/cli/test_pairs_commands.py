"""The commands on pairs and generators."""

import csv
import json
from pathlib import Path

import pytest

import recnet
from tests.generation.models import MEASURED

PARSER = """
model Parser over sequences generates trees(outdegree = 2)
input  word   : categorical(*) from symbol
state  h      : real[4]
output symbol : categorical(*)
edge word -> h
edge symbol -> h : q
edge h -> symbol
outdegree = match symbol { f -> 2; _ -> 0 }
"""
GRAMMAR = """
model Coin generates trees(outdegree = 1)
output symbol : categorical{z, s}
symbol ~ Categorical([0.6, 0.4])
outdegree = match symbol { s -> 1; _ -> 0 }
"""
PAIRS = "two of a\tf a a\njust b\tb\ntwo of b\t( f b b )\njust a\ta\n"
TREES = ["(f a a)", "b", "(f b b)", "a"]
SLOW = "--backend reference"


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    (path := tmp_path_factory.mktemp("pairs") / "train.txt").write_text(PAIRS)
    model = recnet.compile_source(PARSER, backend="reference")
    model.fit([path], epochs=40, learning_rate=0.2, progress=False)
    return model


@pytest.fixture(autouse=True)
def files(folder, parser):
    parser.save("parser.safetensors")
    Path("parser.rn").write_text(PARSER)
    Path("coin.rn").write_text(GRAMMAR)
    Path("train.txt").write_text(PAIRS)
    for suffix, column in zip(
        ("src", "tgt"), zip(*csv.reader(PAIRS.splitlines(), "excel-tab"), strict=True), strict=True
    ):
        Path(f"train.{suffix}").write_text("\n".join(column))


@pytest.mark.parametrize(
    "data", ["train.txt", "train.txt train.txt", "train.src --data-option targets=.tgt", "- --skip-bad"]
)
def test_score_has_the_exact_match(run, data):
    printed = run(f"score parser.safetensors {data} --format json {SLOW}", stdin=PAIRS).stdout
    assert json.loads(printed)["exact_match"] == 1


def test_a_fit_watches_the_exact_match_and_resumes(run):
    fit = f"fit parser.rn train.src --validation train.src --watch exact_match {SLOW} --data-option targets"
    assert "exact_match" in run(f"{fit}=.tgt -o a.safetensors --epochs 1 --checkpoint kept").stderr
    run(f"{fit}=.tgt -o a.safetensors --epochs 2 --checkpoint kept --resume")
    run(f"{fit}=.tgt -o b.safetensors --epochs 2")
    assert (
        run(f"generate a.safetensors train.src {SLOW}").stdout
        == run(f"generate b.safetensors train.src {SLOW}").stdout
    )
    assert "several files of sources" in run(f"{fit}=train.tgt -o a.safetensors", status=2).stderr
    assert "would overwrite the input" in run(f"{fit}=.tgt -o train.tgt", status=2).stderr


def test_later_files_are_read_as_the_training_data_was(run, parser):
    assert parser.read_options == {"source": "words", "target": "sexpr"}
    Path("flat.txt").write_text("two of a\tf a a\n")
    assert (
        json.loads(run(f"score parser.safetensors flat.txt --format json {SLOW}").stdout)["exact_match"] == 1
    )
    with pytest.warns(recnet.DataWarning, match="sexpr"):
        parser.log_likelihood(recnet.read("flat.txt", format="pairs"))
    assert run(f"generate parser.safetensors - {SLOW}", stdin="just (a), b\n").stdout.count("\n") == 1


@pytest.mark.parametrize("sources", ["train.src", "train.txt --beam 3"])
def test_generate_gives_each_tree_with_its_log_probability(run, parser, sources):
    printed = run(f"generate parser.safetensors {sources} {SLOW}").stdout
    logs, trees = zip(*(line.split("\t") for line in printed.splitlines()), strict=True)
    assert list(trees) == TREES
    expected = parser.log_likelihood(recnet.read("train.txt", format="pairs"))
    assert list(map(float, logs)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["a.terms", "a.sexpr", "a.pairs", "a.jsonl", "a.csv", "a.txt"])
def test_generate_writes_what_the_name_says_and_may_replace_it(run, name):
    for _ in range(2):
        run(f"generate parser.safetensors train.src -o {name} {SLOW}")
    expected = recnet.read("train.txt", format="pairs")
    if name == "a.csv":
        rows = list(csv.DictReader(Path(name).read_text().splitlines()))
        assert (list(rows[0]), [row["tree"] for row in rows]) == (
            ["structure", "tree", "log_probability", "cut"],
            TREES,
        )
    elif name != "a.txt":
        found = recnet.read(name).with_attributes(graph={"log_probability": None, "cut": None})
        assert found.to_records() == (expected if name == "a.pairs" else expected.targets).to_records()


def test_a_cut_tree_is_marked(run):
    generate = f"generate parser.safetensors train.src --limit generated_nodes=2 {SLOW}"
    done = run(generate)
    assert [line.startswith("cut\t") for line in done.stdout.splitlines()] == [True, False, True, False]
    assert "(sources 0, 2)" in done.stderr
    assert "was cut" in run(f"{generate} --format terms", status=1).stderr
    assert "writing JSON lines instead" in run(f"{generate} -o a.terms").stderr
    assert recnet.read("a.terms", format="jsonl").graph["cut"].tolist() == [True, False, True, False]


def test_trees_with_other_attributes_are_json_lines(run):
    recnet.compile_source(MEASURED, backend="reference").save("measured.safetensors")
    done = run(f"generate measured.safetensors --seed 1 {SLOW}")
    assert (list(json.loads(done.stdout)["nodes"]), done.stderr) == (["length", "double"], "")


def test_draws(run):
    assert run(f"generate coin.rn {SLOW}").stdout == "-0.5108\tz\n"
    drawn = [
        run(f"generate coin.rn --count 20 {seed} {SLOW}").stdout for seed in ("", "--seed 0", "--seed 1")
    ]
    assert drawn[0] == drawn[1] != drawn[2]
    assert drawn[0].count("\n") == 20
    assert run(f"generate parser.safetensors train.src --count 2 {SLOW}").stdout.count("\n") == 8


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("generate parser.safetensors", 2, "needs SOURCES"),
        ("generate coin.rn train.src", 2, "has no source"),
        ("generate coin.rn --beam 2 --seed 1", 2, "give only one"),
        ("generate coin.rn -o a.smi", 2, "only read"),
        ("generate coin.rn -o train.txt", 2, "would be replaced by generated trees"),
        ("generate fitted.safetensors data.jsonl", 1, "generates none"),
        ("predict parser.safetensors train.src", 1, "`recnet generate` makes a tree"),
        ("sample parser.safetensors train.txt", 1, "`recnet generate`"),
        ("score parser.safetensors train.src", 1, "no pairs"),
    ],
)
def test_refusals(run, line, status, message):
    assert message in run(f"{line} {SLOW}", status=status).stderr


def test_predict_says_that_it_reads_the_true_targets(run):
    done = run(f"predict parser.safetensors train.txt {SLOW}")
    assert "predicted from the true ones" in done.stderr
    assert json.loads(done.stdout.splitlines()[1])["nodes"] == {
        "symbol": [None, None, "b"],
        "outdegree": [None, None, 0],
    }
    assert "writing JSON lines" in run(f"predict parser.safetensors train.txt -o a.pairs {SLOW}").stderr
    assert "(outdegree)" not in Path("a.pairs").read_text()


@pytest.mark.parametrize(
    ("data", "suffix"),
    [("train.txt --data-format pairs", "txt"), ("train.src --data-option targets=.tgt", "pairs")],
)
def test_split(run, data, suffix):
    assert "2 pairs" in run(f"split {data} --fractions 0.5,0.5 -o a.{suffix} -o b.{suffix}").stderr
    lines = (Path(f"a.{suffix}").read_text() + Path(f"b.{suffix}").read_text()).splitlines()
    assert sorted(lines) == sorted(
        map("\t".join, zip(Path("train.src").read_text().split("\n"), TREES, strict=True))
    )


def test_data_describes_both_sides_and_starts_a_generator(run):
    data = "data train.txt --data-format pairs"
    assert all(words in run(data).stdout for words in ("pairs  4", "The targets", "tree_to_tree"))
    facts = json.loads(run(f"{data} --format json").stdout)
    assert (facts["source"]["class"], facts["target"]["outdegree"]) == ("sequences", 2)
    Path("start.rn").write_text(facts["model"])
    run(f"fit start.rn train.txt -o start.safetensors --epochs 1 {SLOW}")
