"""Files of pairs, of sentences and of s-expressions."""

import io
import json
import re
from pathlib import Path

import pytest

from recnet import DataError, DataWarning, Structures, read, write
from tests.formats.test_round_trips import AWKWARD

TREES = ["f(a, g(b))", "g(a)", "b"]
SENTENCES = ["where is c0", "size of s0", "help"]
EXPECTED = Structures.pairs(
    Structures.from_sequences(map(str.split, SENTENCES)), Structures.from_terms(TREES)
)
TEXT = "".join(f"{source}\t{target}\n" for source, target in zip(SENTENCES, TREES, strict=True))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs(text, **options):
    return read(io.StringIO(text), format="pairs", **options)


def written(data, format):
    write(data, text := io.StringIO(), format=format)
    return text.getvalue()


@pytest.mark.parametrize(
    "trees",
    [
        TREES,
        ["f ( a , g ( b ) )", "g(a)", "b()"],
        ["(f a (g b))", "(g a)", "b"],
        ["f a ( g b )", "g a", "b"],
        ['( f "a" (g (b)))', "g a", "(b)"],
    ],
)
def test_each_notation_of_trees(trees):
    text = "".join(f"{source}\t{target}\n" for source, target in zip(SENTENCES, trees, strict=True))
    assert pairs(text).to_records() == EXPECTED.to_records()


def test_a_column_has_one_notation():
    assert written(pairs("a\tg b\nb\tf ( g b )\n").targets, "terms") == "g(b)\nf(g(b))\n"
    assert written(pairs("a\tg b\nb\tf g b\n").targets, "terms") == "b(g)\nb(g(f))\n"
    assert written(pairs("a\tg b\n", target="sexpr").targets, "terms") == "g(b)\n"
    assert written(pairs("(+ x 1)\ta\nx\tb\n").sources, "terms") == "+(x, 1)\nx\n"
    assert written(pairs("a b\tc\n" * 4 + "size (in km)\tc\n").sources, "words").endswith("size (in km)\n")


@pytest.mark.parametrize(
    "text",
    [
        "# A comment\n\n" + TEXT.replace("\t", " \t\t ").replace("\n", "\t\n"),
        TEXT.replace("f(a, g(b))", '"f(a, g(b))"'),
        re.sub(r"[^\t\n]+", r'"\g<0>"', TEXT),
    ],
)
def test_as_people_and_spreadsheets_save_it(text):
    assert pairs(text).to_records() == EXPECTED.to_records()


def test_a_header_is_no_pair():
    with pytest.warns(DataWarning, match="line 1: skipped the header"):
        assert pairs("Question\tlogical form\n" + TEXT).to_records() == EXPECTED.to_records()
    with pytest.raises(DataError, match="swap the columns"):
        pairs("target\tsource\n" + TEXT)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a b\t", "this pair has no target"),
        ("\t(f a)", "this pair has no source"),
        ("a b (f a)", "there is no tab"),
        ("a\t(f a)\t1", "this line has 3 columns"),
        ("a\t(f a", "in the target, a bracket is never closed"),
        ("a\t(f a))", "a `)` closes no bracket"),
        ("a\tf a)", "a `)` closes no bracket"),
        ("a\t(f a) b", "expected the end after a whole s-expression"),
        ("a\t((f a) b)", "a list starts with its symbol"),
        ('a\t(f "a)', "a quote is never closed"),
        ("a\tf(a, b)", "starts as a term does"),
    ],
)
def test_a_bad_line_is_named_or_skipped(line, message):
    text = f"a b\t(f a)\n\n{line}\nc\t(g b)\n"
    with pytest.raises(DataError, match=re.escape(message)) as caught:
        pairs(text)
    assert (caught.value.line, caught.value.structure) == (3, 1)
    with pytest.warns(DataWarning, match="line 3"):
        kept = pairs(text, skip_bad=True)
    assert written(kept, "pairs") == "a b\t(f a)\nc\t(g b)\n"
    assert kept._error("", 1).line == 4


def test_what_reads_in_two_ways_needs_an_option():
    text = "x\ta\nsin ( x ) + 1\tb\n"
    with pytest.raises(DataError, match=r'(?s)line 2.*cannot tell.*give `source` as "words" or "sexpr"'):
        pairs(text)
    assert written(pairs(text, source="words"), "pairs") == text
    with pytest.raises(DataError, match="`target` must be"):
        pairs(text, source="words", target="lisp")


@pytest.mark.parametrize(
    "labels",
    [
        SENTENCES,
        ["0.5", "1.5", "-2"],
        ["light blue", "dark red", "green"],
        ["very light blue"],
        ["Homo sapiens (human)", "run(2)", "class (1)"],
        ["class (1)"] * 3,
        ["f(a)", "f(b)", "f(c)"],
    ],
)
@pytest.mark.parametrize("name", ["data", "data.txt", "data.dat"])
def test_any_text_before_a_term_is_its_label(labels, name):
    Path(name).write_text("".join(f"{label}\t{tree}\n" for label, tree in zip(labels, TREES, strict=False)))
    assert read(name).graph["label"].tolist() == labels


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("where is c0\t(f a (g b))\nhelp\tf ( g a )\n", {"side", "source.symbol", "target.symbol"}),
        ('"f(a)"\tg(a)\n', {"symbol"}),
        ("(S (A a))\t(S (B b))\n", {"label", "word"}),
        ("the day\tnote\n1\tit was cold (wet)\n2\tit was hot (dry)\n", {"the day", "note"}),
    ],
)
def test_pairs_are_told_from_what_another_format_reads(text, attributes):
    assert set(read(io.StringIO(text)).nodes) == attributes


@pytest.mark.parametrize("text", [TEXT, 'f(a, "b c")\tg(a)\nb\tg(b)\n'])
def test_pairs_survive_being_read_and_written_as_labelled_terms(text):
    again = written(read(io.StringIO(text)), "terms")
    assert pairs(again).to_records() == pairs(text).to_records()


def test_a_text_file_has_pairs_only_if_its_content_tells_so():
    write(pairs(text := "where is c0\t(f a (g b))\n"), "a.txt")
    assert Path("a.txt").read_text() == text
    write(words := pairs("a b\tc d\n"), "a.txt")
    assert read("a.txt").to_records() == words.to_records()


@pytest.mark.parametrize("name", ["a.pairs", "a.txt", "a.jsonl", "a.graphml", "a.sexpr", "a.words"])
def test_round_trips(name):
    data = {"a.sexpr": EXPECTED.targets, "a.words": EXPECTED.sources}.get(name, EXPECTED)
    write(data, name)
    assert read(name).with_attributes(nodes={"name": None}).to_records() == data.to_records()


@pytest.mark.parametrize("label", [*AWKWARD, "a\u00a0b", "a\tb", "f(", ";"])
@pytest.mark.parametrize("children", [[[]], [[], [0]], [[], [], [0, 1]]])
def test_awkward_symbols_survive(label, children):
    tree = Structures.from_records([{"children": children, "nodes": {"symbol": [label] * len(children)}}])
    data = Structures.pairs(tree, tree)
    assert pairs(written(data, "pairs")).to_records() == data.to_records()
    assert read(io.StringIO(written(tree, "sexpr")), format="sexpr").to_records() == tree.to_records()


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (EXPECTED, "terms", "cannot hold pairs; write `jsonl`, or `pairs`"),
        (EXPECTED.targets, "pairs", "no pairs"),
        (EXPECTED.targets, "words", "several children"),
        (EXPECTED.with_attributes(graph={"label": [1, 2, 3]}), "pairs", "the attribute `label`"),
        (
            EXPECTED.with_attributes(graph={"y": [1, 2, 3]}),
            "pairs",
            "`pairs` format cannot hold the attribute",
        ),
    ],
)
def test_what_cannot_be_written(data, format, message):
    with pytest.raises(DataError, match=message):
        written(data, format)


@pytest.mark.parametrize("format", ["terms", "sexpr", "pairs"])
def test_a_cut_tree_is_never_written_as_whole(format):
    marks = {"log_probability": [-1.0, None, -2.0], "cut": [False, True, False]}
    plain, trees = EXPECTED.targets, EXPECTED.targets.with_attributes(graph=marks)
    if format == "pairs":
        plain, trees = EXPECTED, Structures.pairs(EXPECTED.sources, trees)
    assert written(trees[[0, 2]], format) == written(plain[[0, 2]], format)
    with pytest.raises(DataError, match=r"structure 1: .* a tree that was cut"):
        written(trees, format)
    write(trees, "trees.txt")
    assert read("trees.txt").graph["cut"].tolist() == marks["cut"]


def test_json_lines_hold_the_two_sides():
    source = {"children": [[], [None, 0]], "nodes": {"x": [1, 2]}, "links": {"e": [[], [None, "b"]]}}
    record = {"source": source, "target": {"children": [[]], "nodes": {"x": ["a"]}}, "graph": {"y": 1}}
    data = read(io.StringIO(json.dumps(record)))
    assert json.loads(written(data, "jsonl")) == record
    assert Structures.from_records([record]).to_records() == data.to_records()
    # An attribute of both sides has no place in that form.
    marked = data.with_attributes(nodes={"mark": [1, 2, 3]})
    assert json.loads(written(marked, "jsonl")) == marked.to_records()[0]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"source": {}}, "this pair has no `target`"),
        ({"source": {}, "target": {}, "nodes": {}}, "unknown key"),
        ({"source": {}, "target": {"children": [[4]]}}, "in the target, "),
        ({"source": {}, "target": "f(a)"}, "in the target, a structure must be an object"),
        ({"source": {"source": {}}, "target": {}}, "cannot be a pair"),
        ({"nodes": {}}, "unlike the first"),
    ],
)
def test_a_bad_pair_in_json_lines(record, message):
    text = f'{{"source": {{}}, "target": {{}}}}\n{json.dumps(record)}\n'
    with pytest.raises(DataError, match=message) as caught:
        read(io.StringIO(text))
    assert (caught.value.line, caught.value.structure) == (2, 1)


def test_targets_in_a_file_of_their_own():
    Path("a.src").write_text("\n".join(SENTENCES))
    Path("a.tgt").write_text("(f a (g b))\n(g a)\nb\n")
    write(EXPECTED.targets, "b.jsonl")
    for targets in (".tgt", "a.tgt", Path("b.jsonl")):
        assert read("a.src", targets=targets).to_records() == EXPECTED.to_records()
    assert len(read("a.src", targets=".tgt", targets_format="words").targets.nodes["symbol"]) == 7
    with pytest.raises(DataError, match="would shift the pairs"):
        read("a.src", targets=".tgt", skip_bad=True)
    Path("a.tgt").write_text("f(a)\nb\n")
    with pytest.raises(DataError, match=r"a\.src, line 3.*pair 2 has no target"):
        read("a.src", targets=".tgt")
    Path("a.src").write_text("a b\nc\n\nd\n")
    Path("a.tgt").write_text("f(a)\n\nb\nc\n")
    with pytest.raises(DataError, match=r"a\.tgt, line 2.*this pair has no target"):
        read("a.src", targets=".tgt")
