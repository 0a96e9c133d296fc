import gzip
import io
import re
import sys

import numpy as np
import pytest

from recnet.errors import DataError, LimitError
from recnet.formats import read, write
from recnet.structures import Structures
from recnet_dsl import limits

SAMPLES = {
    "ptb": "(3 (2 It) (4 (2 's) (4 caf\u00e9\u00a0noir)))\n( (1 dull)\n\t(2 .) )\n",
    "terms": '1\tf(a, "b, c", g(\u00e9))\n0\tg(a,\n  b)\n',
    "inex": "1:110(37($) 69(2($)))\n10:5($)\n",
    "newick": "[&R] ((a:0.1,'b ''\u00e9''':2e-3[&&NHX:S=x])90:1,c[note]);\n(a,(b,));\n",
    "jsonl": (
        '{"children": [[], [null, 0]], "nodes": {"w": ["\u00e9", null], "v": [[1, 2.5], [3, 4]]}}\n'
        '{"nodes": {"w": ["a", ["b", "c"]]}, "graph": {"y": 1}, "links": {"e": [[], [2]]}}\n'
    ),
}


def parse(text, format=None):
    return read(io.StringIO(text), format=format)


def test_ptb_numbers_children_first_and_keeps_every_bracket():
    data = parse(SAMPLES["ptb"])
    assert data.to_records() == [
        {
            "children": [[], [], [], [1, 2], [0, 3]],
            "nodes": {"label": [2, 2, 4, 4, 3], "word": ["It", "'s", "caf\u00e9\u00a0noir", None, None]},
        },
        {"children": [[], [], [0, 1]], "nodes": {"label": [1, 2, None], "word": ["dull", ".", None]}},
    ]
    assert data[0].nodes["label"].dtype == np.int64


def test_ptb_words_among_siblings_are_leaves():
    assert parse("(S the (N dog) (X) runs)").to_records() == [
        {
            "children": [[], [], [], [], [0, 1, 2, 3]],
            "nodes": {"label": [None, "N", "X", None, "S"], "word": ["the", "dog", None, "runs", None]},
        }
    ]


def test_ptb_tokens_are_kept_as_treebanks_spell_them():
    data = parse('*x* notice *x*\n# note\n(07 (# #) (-LRB- -LRB-) (CD 1\\/2) (SYM \\) (`` ") (CD 3))')
    assert data.nodes["word"].tolist() == ["#", "-LRB-", "1\\/2", "\\", '"', "3", None]
    assert parse("(1 (07 a))").nodes["label"].tolist() == ["07", "1"]


def test_terms():
    text = "# note\nyes \t f (a,g( ), 'it\\'s', x')\n\n-(1, \"\\u00e9\\n\")\t\n"
    assert parse(text).to_records() == [
        {
            "children": [[], [], [], [], [0, 1, 2, 3]],
            "nodes": {"symbol": ["a", "g", "it's", "x'", "f"]},
            "graph": {"label": "yes"},
        },
        {"children": [[], [], [0, 1]], "nodes": {"symbol": ["1", "\u00e9\n", "-"]}, "graph": {"label": None}},
    ]
    assert parse(SAMPLES["terms"]).graph["label"].tolist() == [1, 0]
    assert not parse("f(a)").graph


def test_inex():
    assert parse(SAMPLES["inex"]).to_records() == [
        {"children": [[], [], [1], [0, 2]], "nodes": {"symbol": [37, 2, 69, 110]}, "graph": {"label": 1}},
        {"children": [[]], "nodes": {"symbol": [5]}, "graph": {"label": 10}},
    ]
    assert parse("1:" + "7(" * 100_000 + "$" + ")" * 100_000).heights.max() == 99_999
    assert parse("1:f(a)").nodes["symbol"].tolist() == ["a", "1:f"]
    with pytest.raises(DataError, match="never closed: it lacks 2"):
        parse("1:2(3(4($)")


@pytest.mark.parametrize(
    ("name", "trees", "nodes", "classes"),
    [
        ("inex2005/inex05.train", 4_820, 124_359, 11),
        ("inex2005/inex05.test", 4_811, 122_780, 11),
        ("inex2006/inex06.train", 6_053, 108_523, 18),
        ("inex2006/inex06.test", 6_054, 110_014, 18),
    ],
)
def test_the_inex_collections(shared, name, trees, nodes, classes):
    path = shared / "data" / f"{name}.elastic.tree"
    data = read(path)
    assert (len(data), data.offsets[-1], len(set(data.graph["label"]))) == (trees, nodes, classes)
    leaves = re.findall(r"(\d+)\(\$\)", path.read_text())
    assert data.nodes["symbol"][data.heights == 0].tolist() == list(map(int, leaves))


@pytest.mark.parametrize("term", ["", "f(", "a\nb", "f(a))", 7])
def test_from_terms_takes_one_term_a_string(term):
    with pytest.raises(DataError) as caught:
        Structures.from_terms(["#", term, "b"])
    assert (caught.value.structure, caught.value.line) == (1, None)


@pytest.mark.parametrize(
    ("format", "bad", "words"),
    [
        ("ptb", "(1 (2 a)", "never closed: it lacks 1 `)`"),
        ("ptb", ")", "closes no bracket, at column 1"),
        ("ptb", "word (1 a)", "expected `(`, at column 1: 'word (1 a)'"),
        ("terms", "f(a", "expected `,` or `)`, at line 4, column 1"),
        ("terms", "f(\u00e9 b)", "expected `,` or `)`, at column 5: 'b)'"),
        ("terms", "f(a,,b)", "expected a symbol, at column 5"),
        ("terms", "f(a,)", "expected a symbol"),
        ("terms", "f(a))", "closes no bracket"),
        ("terms", "f(a) g", "end of the line"),
        ("terms", 'f("a)', "quote is never closed"),
        ("inex", "1:2(3($)", "lacks 1 `)` before the next, at line 4"),
        ("inex", "1:2(3($)))", "closes no bracket"),
        ("inex", "2(3($))", "expected `:` after the class"),
        ("inex", "1:2(3($) $)", "expected a symbol"),
        ("inex", "1:2($ 3($))", "expected `)` after the `$`"),
        ("inex", "1:2(3 4)", "expected `(` after a symbol"),
        ("newick", "(a,(b,c);", "never closed: it lacks 1 `)`"),
        ("newick", "(a,b));", "closes no bracket, at column 6"),
        ("newick", "(a,b)", "expected `;` before this `(`, at line 4"),
        ("newick", "(a,b),c;", "outside all brackets"),
        ("newick", "(a b,c);", "a label with a space or a quote"),
        ("newick", "(a(b),c);", "expected `,` before this `(`"),
        ("newick", "(a:1 2,c);", "expected `,`, `)` or `;`, at column 6"),
        ("newick", "(a:1:2,c);", "has a length already"),
        ("newick", "(a:,c);", "the length '' is not a finite number"),
        ("newick", "(a:1e999,c);", "not a finite number"),
        ("newick", "(a[,c);", "comment is never closed"),
        ("newick", ";", "no tree before"),
        ("jsonl", '{"children": [[]]', "not valid JSON: expecting ',' delimiter at line 4"),
        ("jsonl", '{"children": [[], [2]]}', "node 1: child 2 is out of range"),
        ("jsonl", '{"nodes": {"x": [1], "x": [2]}}', "the key 'x' is given twice"),
        ("jsonl", "[{}]", "a JSON array"),
        ("jsonl", "3", "must be an object"),
        pytest.param("jsonl", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("jsonl", '{"graph": {"y": ' + "9" * 5000 + "}}", "too many digits", id="huge"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, format, bad, words):
    good = SAMPLES[format].partition("\n")[0]
    path = tmp_path / "data.txt"
    path.write_text(f"{good}\n\n{bad}\n{good}\n", encoding="utf-8")
    with pytest.raises(DataError) as caught:
        read(path)
    assert (caught.value.file, caught.value.line, caught.value.structure) == (str(path), 3, 1)
    assert words in str(caught.value)


def test_a_label_without_its_term_is_not_taken_for_one():
    with pytest.raises(DataError, match="line 2: there is a label and a tab, but no term"):
        parse("1\tf(a)\n0\t\n")


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \n\n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "joined files": lambda text: b"".join(part.encode("utf-8-sig") for part in text.splitlines(True)),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("format", SAMPLES)
def test_files_as_people_save_them(tmp_path, format, way):
    expected = parse(SAMPLES[format], format).to_records()
    assert len(expected) == 2
    for name in ("train.txt", f"TRAIN.{format.upper()}"):
        (tmp_path / name).write_bytes(SAVED_AS[way](SAMPLES[format]))
        assert read(str(tmp_path / name)).to_records() == expected


def test_standard_input_and_open_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"f(a)"))))
    assert str(read("-")._error("bad", 0)) == "<stdin>, line 1, structure 0: bad"
    (tmp_path / "a.terms").write_text("{(a)")
    for mode in ("r", "rb"):
        with (tmp_path / "a.terms").open(mode) as file:
            assert read(file).nodes["symbol"].tolist() == ["a", "{"]
            assert not file.closed


def test_another_encoding_must_be_named():
    content = "a\ncaf\u00e9\n".encode("cp1252")
    with pytest.raises(DataError, match=r"line 2: this is not UTF-8 text.*encoding="):
        read(io.BytesIO(content))
    assert read(io.BytesIO(content), encoding="cp1252").nodes["symbol"].tolist() == ["a", "caf\u00e9"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"Dear Sir,\nI\n", {}, "cannot tell the format of a file that starts with 'Dear Sir,'"),
        (b"y\n1\n2\n", {}, "cannot tell the format"),
        (b"(1 a)\n(1 \0)", {}, "line 2: this is not UTF-8 text"),
        (gzip.compress(b"(1 a)", mtime=0)[:-4], {}, "gzip data is damaged"),
        (b"(1 a)", {"format": "penn"}, "unknown format 'penn'; the formats are `aiger`, `bench`, `conllu`"),
        (b"(1 a)", {"roots": "all"}, "`ptb` has no option `roots`"),
        (b"(1 a)", {"encoding": "klingon"}, "no text encoding 'klingon'"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, content, options, words):
    (tmp_path / "data.dat").write_bytes(content)
    with pytest.raises(DataError, match=re.escape(words)):
        read(tmp_path / "data.dat", **options)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(DataError, match=r"none\.txt: no such file"):
        read(tmp_path / "none.txt")
    with pytest.raises(DataError, match="folder"):
        read(tmp_path)


def test_gzip_expands_no_further_than_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "memory", 100_000)
    assert len(read(io.BytesIO(gzip.compress(b"a\n" * 50_000)))) == 50_000
    with pytest.raises(LimitError, match=r"unpacked.*`memory`"):
        read(io.BytesIO(gzip.compress(b"a\n" * 50_001)))


@pytest.mark.parametrize(
    ("name", "trees", "nodes"),
    [
        ("sst/train.txt", 8_544, 318_582),
        ("sst/dev.txt", 1_101, 41_447),
        ("sst/test.txt", 2_210, 82_600),
        ("formats/ptb/15018652.tree", 121, 4_769),
        ("formats/ptb/1883.voggur.nar-fic.psd", 130, 3_913),
    ],
)
def test_public_treebanks(shared, name, trees, nodes):
    path = shared / "data" / name
    data = read(path)
    assert (len(data), data.offsets[-1]) == (trees, nodes)
    leaves = re.findall(r"\(([^\s()]+) ([^\s()]+)\)", path.read_text(encoding="utf-8"), re.ASCII)
    is_leaf = data.heights == 0
    assert (
        list(zip(map(str, data.nodes["label"][is_leaf]), data.nodes["word"][is_leaf], strict=True)) == leaves
    )


def test_the_sentiment_treebank_is_written_back_byte_for_byte(shared, tmp_path):
    data = read(shared / "data/sst/train.txt")
    assert (data.nodes["label"].dtype, data.outdegrees.max(), data.heights.max()) == (np.int64, 2, 29)
    write(data, tmp_path / "train.txt")
    assert (tmp_path / "train.txt").read_bytes() == (shared / "data/sst/train.txt").read_bytes()
