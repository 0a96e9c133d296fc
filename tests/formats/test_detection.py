import gzip
import io
import sys
from collections.abc import Sequence

import pytest

from recnet import DataError, read
from recnet.formats.options import converted
from recnet.formats.registry import FORMATS, detect, named
from recnet.formats.source import Source

ATOMS = "    0.0000    0.0000    0.0000 C{0}\n    1.0000    0.0000    0.0000 O{0}\n"
SAMPLES = {
    "aiger": "aag 3 2 0 1 1\n2\n4\n6\n6 2 4\n",
    "bench": "# one gate\nINPUT(a)\nOUTPUT(b)\nb = NOT(a)\n",
    "conllu": "# text = a\n1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n",
    "csv": "day,rain\n1,0.5\n2,0\n",
    "ct": "methanol\n2 1\n" + ATOMS.format("") + "1 2  1  1\n",
    "dot": '// a graph\nstrict digraph "G" {\n  a -> b;\n}\n',
    "graphml": (
        '<?xml version="1.0"?>\n<!-- a graph -->\n<graphml><graph edgedefault="directed">\n'
        '<node id="a"/><node id="b"/><edge source="a" target="b"/>\n</graph></graphml>\n'
    ),
    "inex": "# a tree\n1:2(3($))\n",
    "jsonl": '# a sequence\n{"nodes": {"x": [1, 2]}} // of two\n',
    "newick": "(a:1,b:2);\n",
    "pairs": "where is c0\tloc $0 ( at c0 $0 )\nb c\t(g (f a))\n",
    "ptb": "(S (A a) (B b))\n",
    "python": '"""A module."""\nimport os\n\ndef f(x):\n    return x\n',
    "sdf": (
        "methanol\n  program\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n"
        + ATOMS.format("   0  0  0  0  0")
        + "  1  2  1  0\nM  END\n$$$$\n"
    ),
    "smiles": "CCO ethanol\nc1ccccc1 benzene\n",
    "terms": "1\tf(a, b)\n",
    "tptp": "% a problem\nfof(one, axiom, p(a)).\n",
}
SAVED_AS = [
    str.encode,
    lambda text: gzip.compress(text.encode()),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.rstrip().encode("utf-16"),
]


def records(data):
    return data.with_attributes(graph={"file": None}).to_records()


def needs(format):
    if format in ("smiles", "sdf", "ct"):
        pytest.importorskip("rdkit")


def test_every_format_has_a_sample():
    assert {*SAMPLES, "tu", "edges", "sexpr", "words"} == {format.name for format in FORMATS}


@pytest.mark.parametrize("format", SAMPLES)
def test_by_name_and_by_content_from_anywhere(tmp_path, monkeypatch, format):
    needs(format)
    expected = records(read(io.StringIO(SAMPLES[format]), format=format))
    assert expected
    for way, save in enumerate(SAVED_AS):
        content = save(SAMPLES[format])
        for name in ("data", "data.txt", f"DATA{named(format).suffixes[0]}.GZ".upper()):
            (folder := tmp_path / f"{way}{name}").mkdir()
            (folder / name).write_bytes(content)
            assert records(read(folder / name)) == records(read(folder)) == expected
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert records(read("-")) == records(read(io.BytesIO(content))) == expected


@pytest.mark.parametrize(
    ("content", "format"),
    [
        (b"S(S(O))\nO\n", "terms"),
        (b"fof(a, b, c)\n", "terms"),
        (b"graph(a, b)\n", "terms"),
        (b"1\ta\n0\tb\n", "terms"),
        (b"x\ty\n1\t2\n", "csv"),
        (b"Rain (mm)\nday,rain\n1,2\n", "csv"),
        (b"day,smiles\n1,20\n", "csv"),
        (b"day,smiles\n1,yes\n2,no\n3,\n", "csv"),
        (b"id,smiles\n1,?\n2,CO\n", "smiles"),
        (b"import value,export value\n1,2\n", "csv"),
        (b"class label(1),x\n1,2\n", "csv"),
        (b"import os, sys\n", "python"),
        (b"class A(B):\n    pass\n", "python"),
        (b"big\tx\nsmall\t3\nodd\tplus(x,3)\n", "terms"),
        (b"big\tx\nsmall\t3\nbig\ty\n", "terms"),
        (b"likes(smiles,john)\nlikes(a,b)\n", "terms"),
        (b"smiles\nfrowns\n", "terms"),
        (b"CC(NN)\nc1(c2)\n", "terms"),
        (b"Solubility\n\nname;Canonical_SMILES\nethanol;CCO\n", "smiles"),
        (b"CC(C)O\n", "smiles"),
        (b"C fof(t1, axiom, p).\n+ fof(t2, axiom, q).\n", "tptp"),
        (b"include('Axioms/SET001.ax').\n", "tptp"),
        (b"#!/usr/bin/env python3\nprint(1)\n", "python"),
        (b"N = 3\n\ndef f():\n    pass\n", "python"),
        (b"aig 3 2 0 1 1\n6\n\x82\x01\x00", "aiger"),
        (b"digraph { charset=latin1; caf\xe9 }", "dot"),
    ],
)
def test_what_looks_like_two_formats(content, format):
    assert detect(Source("<stream>", content)).name == format


def test_a_table_with_smiles_is_molecules_unless_told_otherwise(tmp_path):
    needs("smiles")
    (path := tmp_path / "a.csv").write_text("smiles,lab\nCCO,x\nC,x\n")
    assert read(path).nodes["element"].tolist().count("C") == 3
    for options in ({"format": "csv"}, {"by": "lab"}):
        assert read(path, **options).nodes["smiles"].tolist() == ["CCO", "C"]
    path.write_text("mol,lab\nCCO,x\n")
    assert read(path, column="mol").offsets.tolist() == [0, 3]


def folder_of(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    return path


@pytest.mark.filterwarnings("error")
def test_a_folder_is_read_in_natural_order(tmp_path):
    names = ["a/t1.txt", "t2.txt", "t10.txt"]
    files = {name: f"(1 {name})\n(2 b)" for name in reversed(names)}
    folder_of(tmp_path, files | {"README.md": "Trees.", ".git/HEAD": "(1 a)", "empty.txt": ""})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    data = read(tmp_path)
    assert data.graph["file"].tolist()[::2] == data.nodes["word"].tolist()[::2] == names
    assert str(data._error("bad", 3)) == f"{tmp_path / 't2.txt'}, line 2, structure 1: bad"


def test_data_may_be_called_readme(tmp_path):
    files = {"a.terms": "f(a)", "readme_tree.terms": "g(a)", "README.txt": "Terms(2)"}
    assert read(folder_of(tmp_path, files)).graph["file"].tolist() == ["a.terms", "readme_tree.terms"]


def test_what_lies_beside_the_data_is_named(tmp_path):
    files = {"1.mrg": "(1 a)", "2.mrg": "(1 b)", "y.csv": "file,y\n1.mrg,2\n", "get.py": "", "list": "a\nb\n"}
    with pytest.warns(UserWarning, match="read the `ptb` files, and left out `get.py`, `list`, `y.csv`"):
        assert len(read(folder_of(tmp_path, files))) == 2


def test_a_program_is_read_without_its_data(tmp_path):
    files = {f"pkg/{name}.py": "def f():\n    pass\n" for name in "abc"}
    with pytest.warns(UserWarning, match="left out `pkg/g.dot`, `x.json`"):
        data = read(folder_of(tmp_path, files | {"x.json": "{}", "pkg/g.dot": "digraph {a}"}))
    assert data.graph["file"].tolist() == list(files)


def test_a_mix_is_refused_unless_the_format_is_named(tmp_path):
    folder_of(tmp_path, {"a.txt": "(1 a)", "b.txt": "(a,b);"})
    with pytest.raises(DataError, match=r"mixes formats: 1 `ptb` \(such as a.txt\), 1 `newick`"):
        read(tmp_path)
    with pytest.warns(UserWarning, match="left out `a.txt`"):
        assert read(tmp_path, format="newick").nodes["name"].tolist() == ["a", "b", None]
    with pytest.raises(DataError, match="has no `bench` file"):
        read(tmp_path, format="bench")


def test_a_damaged_file_in_a_folder_is_not_passed_over(tmp_path):
    folder_of(tmp_path, {"a.txt": SAMPLES["bench"], "b.txt": "INPUT(a"})
    with pytest.raises(DataError, match=r"b\.txt, line 1"):
        read(tmp_path)
    with pytest.warns(UserWarning, match=r"skipped .*b\.txt, line 1: expected"):
        assert read(tmp_path, skip_bad=True).graph["file"].tolist() == ["a.txt"]


@pytest.mark.filterwarnings("error")
def test_a_tu_collection_by_its_folder_a_file_or_the_folder_above(tmp_path):
    files = {"raw/X_A.txt": "1, 2\n2, 1\n", "raw/X_graph_indicator.txt": "1\n1\n", "raw/README.txt": ""}
    folder_of(tmp_path, files)
    for path in ("raw", "raw/X_A.txt", "."):
        assert read(tmp_path / path).offsets.tolist() == [0, 2]
    with pytest.raises(DataError, match="give the path of its folder"):
        read(io.StringIO("1, 2\n"), format="tu")


@pytest.mark.parametrize(
    ("text", "annotation", "value"),
    [
        ("False", bool, False),
        ("3", int | None, 3),
        ("0.5", float, 0.5),
        ("1, 2", list[int], [1, 2]),
        (["a", "b"], Sequence[str] | None, ["a", "b"]),
        ("a,b", str | Sequence[str], "a,b"),
    ],
)
def test_options_may_come_as_text(text, annotation, value):
    assert converted("option", text, annotation, "file") == value


def test_an_option_that_is_no_truth_value():
    with pytest.raises(DataError, match="`skip_bad` must be true or false, not 'maybe'"):
        read(io.StringIO("a"), skip_bad="maybe")
