import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recnet.errors import DataError
from recnet.formats import read, write
from recnet.structures import Structures

AWKWARD = [
    *["", " ", "(", ")", "a b", "f(x, y)", "-LRB-", '"', "'s", "\\", "\\N", "\\u{28}", "\\u0041", "\\n"],
    *["\t", "a\nb", "\r", "\0", "\u00a0", "\u2028", "\ufeff", "\ud800", "\u732b", "\U0001f600"],
    *["#", "# a", ";", "{", "[{", "*x*", "null"],
]
PIECES = st.lists(st.sampled_from([*AWKWARD, "u", "N", "}", "a"]), max_size=3).map("".join)


def holding(format, token):
    nodes = {"label": [token, None, token], "word": [token, token, None]}
    if format == "terms":
        return {"children": [[], [], [0, 1]], "nodes": {"symbol": [token] * 3}, "graph": {"label": token}}
    return {"children": [[], [], [0, 1]], "nodes": nodes}


def text_of(data, format):
    write(data, file := io.StringIO(), format=format)
    return file.getvalue()


def round_trip(records, format):
    content = text_of(Structures.from_records(records), format).encode()
    return read(io.BytesIO(content)).to_records()


@pytest.mark.parametrize("format", ["jsonl", "ptb", "terms"])
def test_awkward_tokens_survive(format):
    for token in AWKWARD:
        assert round_trip([holding(format, token)], format) == [holding(format, token)]


def test_an_awkward_first_symbol_does_not_hide_the_format():
    for token in AWKWARD:
        records = [{"children": [[]], "nodes": {"symbol": [token]}}]
        assert round_trip(records, "terms") == records


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["ptb", "terms"]), st.lists(PIECES, min_size=1, max_size=3))
def test_mixtures_of_awkward_tokens_survive(format, tokens):
    records = [holding(format, token) for token in tokens]
    assert round_trip(records, format) == records


def test_the_text_that_is_written():
    children = [[2, 1], [], []]
    tree = {"children": children, "nodes": {"label": ["NP", "NN", "DT"], "word": [None, "hot dog", "a"]}}
    assert text_of(Structures.from_records([tree]), "ptb") == "(NP (DT a) (NN hot\\u{20}dog))\n"
    term = {"children": children, "nodes": {"symbol": ["f", "b c", "a"]}, "graph": {"label": 1}}
    assert text_of(Structures.from_records([term]), "terms") == '1\tf(a, "b c")\n'
    assert json.loads(text_of(Structures.from_records([term]), "jsonl")) == term


def test_jsonl_holds_everything():
    records = [
        {
            "children": [[2, None, 2], [], []],
            "nodes": {"v": [[0.1, 1e300], None, [1.0, 2.0]], "c": [["A", "G"], 3, True]},
            "graph": {"y": None},
            "links": {"e": [["s", None, "d"], [], []]},
        },
        {"children": [], "nodes": {"v": [], "c": []}, "graph": {"y": 2**63}, "links": {"e": []}},
    ]
    assert round_trip(records, "jsonl") == records


@pytest.mark.parametrize(
    ("format", "record", "words"),
    [
        ("ptb", {}, "an empty structure"),
        ("ptb", {"children": [[], []]}, "several sources"),
        ("ptb", {"children": [[], [0, 0]]}, "node 0: .* a shared node"),
        ("ptb", {"children": [[], [None, 0]]}, "node 1: at position 1, .* an empty position"),
        ("ptb", {"nodes": {"word": ["a", "b"]}}, "node 1: .* a `word` at a node with children"),
        ("ptb", {"nodes": {"lemma": ["a"]}}, "the attribute `lemma`"),
        ("ptb", {"children": [[]], "graph": {"label": 1}}, "the attribute `label`"),
        ("ptb", {"nodes": {"label": [[1, 2]]}}, "a list as the value of `label`"),
        ("terms", {"nodes": {"symbol": ["a", None]}}, "node 1: .* without a `symbol`"),
        ("terms", {"nodes": {"symbol": ["a", "b"]}, "links": {"e": [[], [1]]}}, "the attribute `e`"),
    ],
)
def test_nothing_is_dropped_in_silence(tmp_path, format, record, words):
    path = tmp_path / f"out.{format}"
    path.write_text("old")
    with pytest.raises(DataError, match=f"structure 0.*{words}.*jsonl"):
        write(Structures.from_records([record]), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("ptb", "(1 (0 a) " * 100_000 + "(0 a)" + ")" * 100_000 + "\n"),
        ("terms", "f(a, " * 100_000 + "a" + ")" * 100_000 + "\n"),
    ],
    ids=["ptb", "terms"],
)
def test_a_ladder_100_000_deep(format, text):
    data = read(io.StringIO(text))
    assert data.heights.max() == 100_000
    assert text_of(read(io.StringIO(text_of(data, "jsonl"))), format) == text


def test_the_name_chooses_the_format(tmp_path):
    data = Structures.from_terms(["f(a)"])
    for name, start in [("a.TERMS", "f(a)"), ("a.txt", "f(a)"), ("a.jsonl", "{"), ("a", "{")]:
        write(data, tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)
    write(data, tmp_path / "a.terms.gz")
    assert gzip.decompress((tmp_path / "a.terms.gz").read_bytes()) == b"f(a)\n"
    with pytest.raises(DataError, match=r"no format is written as `\.xlsx`"):
        write(data, tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.jsonl", "a.ptb", "a.terms", "a.txt", "a.txt.gz"])
def test_no_structures_make_an_empty_file(tmp_path, name):
    write(Structures.from_records([]), tmp_path / name)
    assert len(read(tmp_path / name)) == 0


def test_standard_output(capfd):
    write(Structures.from_terms(["f(\u00e9)"]), "-", format="terms")
    assert capfd.readouterr().out == "f(\u00e9)\n"
