import io
import re

import pytest

from recnet.errors import DataError, LimitError
from recnet.formats import read, write
from recnet.structures import Structures
from recnet_dsl import limits

TREE = "((Homo_sapiens:1,Pan:2):3,'Gorilla g.':4);"
NAMES = ["Homo_sapiens", "Pan", None, "Gorilla g.", None]
SITES = [
    ["A", "A", None, "A", None],
    ["C", None, None, ["A", "G"], None],
    ["G", "G", None, None, None],
    ["T", ["C", "G", "T"], None, "T", None],
]
ALIGNMENTS = {
    "fasta": ">Pan troglodytes, cytb\na-\ngb\n\n>Homo sapiens\nACGU\n; note\n>Gorilla_g.\nAR NT\n",
    "relaxed": "3 4\nHomo_sapiens ACGT\nPan A?GB\nGorilla_g. AR-T\n",
    "sequential": " 3 4\nHomo sapiens\nAC\nGT 4\nPan  .-\n.B\nGorilla g.  AR\n-T\n\n// notes\n2 4\n",
    "interleaved": "3 4\nHomo_sapiens AC\nPan  A-\nGorilla_g. AR\n\n  GT\n  GB\n  -T\n",
    "names again": "3 4 I\nHomo_sapiens AC\nPan A-\nGorilla_g. AR\nHomo_sapiens GT\nPan GB\nGorilla_g. -T\n",
    "nexus": (
        "#NEXUS\n[a; b]\nbegin data; dimensions ntax=3 nchar=4; format datatype=DNA gap=~ interleave=no;\n"
        "matrix\nHomo_sapiens\nAC[it's]\nGT\nPan A~GB\n'Gorilla g.' A{AG}?T;\nend;\n"
    ),
    "nexus interleaved": (
        "#nexus\nBEGIN CHARACTERS; DIMENSIONS NCHAR = 4; FORMAT INTERLEAVE MATCHCHAR=.;\nMATRIX\n"
        "Homo_sapiens AC\nPan .-\nGorilla_g. .(A G)\n\nPan .B\nHomo_sapiens GT\nGorilla_g. N.\n;\nEND;\n"
    ),
}


def parse(text, alignment=None, format="newick"):
    return read(io.StringIO(text), format=format, alignment=alignment and io.StringIO(alignment))


def bases(data):
    return [site.nodes["base"].tolist() for site in data]


def text_of(data):
    write(data, file := io.StringIO(), format="newick")
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        TREE[:-1],
        "((Homo_sapiens:1, Pan:2):3, 'Gorilla g.':4)",
        " 3 1\n\n(\n  ( Homo_sapiens : 1.0 ,\n\tPan:+2e0 ) :3,\n'Gorilla g.':4\n) ;\n",
        "[a]([b[nested]](Homo_[c]sapiens[(d]:[e;]1[f'],[g]Pan:2)[h]:3,'Gorilla g.':4)[i];[j]",
        "((Homo_sap\niens:1.\n0,Pan:2):3,'Gorilla \ng.':4);",
        f"#NEXUS\nbegin trees; tree 'a=b' [p=1] = {TREE} end;",
        "#NEXUS\nbegin trees; translate 1 Homo_sapiens,2 Pan,3 'Gorilla g.';tree * t=((1:1,2:2):3,3:4);",
        "#NEXUS\nbegin taxa;taxlabels Homo_sapiens Pan;end;begin trees;tree t=((1:1,2:2):3,'Gorilla g.':4);",
    ],
)
def test_one_tree_in_many_spellings(text):
    assert parse(text, format=None).to_records() == [
        {"children": [[], [], [0, 1], [], [2, 3]], "nodes": {"name": NAMES, "length": [1, 2, 3, 4, None]}}
    ]


def test_names():
    data = parse("('it''s, (a) [b]: c;',,7,'')95;\nalone;")
    assert data.nodes["name"].tolist() == ["it's, (a) [b]: c;", None, "7", "", "95", "alone"]
    assert data._error("bad", 1).line == 2


def test_annotations():
    (record,) = parse(
        '[&U][&lnP=-3.5](a[&&NHX:S=x y:B=90]:1,[&r={1,2.5},length=7,n="p,q"](b):2[&&NHX:B=5]);'
    ).to_records()
    assert record["graph"] == {"rooted": 0, "lnP": -3.5}
    assert record["nodes"] == {
        "name": ["a", "b", None, None],
        "length": [1, None, 2, None],
        "S": ["x y", None, None, None],
        "B": [90, None, 5, None],
        "r": [None, None, [1, 2.5], None],
        "annotated_length": [None, None, 7, None],
        "n": [None, None, "p,q", None],
    }


def test_what_is_read_is_written_back():
    text = "[&R][&w=0.5](('it''s':0.1[&&NHX:S=x y:B=90],a_b:1e-07)95:0.30000000000000004,,'')'#';\n:2.0;\n"
    assert text_of(parse(text)) == text


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ({"name": ["a\nb"]}, "as the value of `name`"),
        ({"name": ["a"], "length": ["long"]}, "'long' is not a number"),
        ({"name": ["a"], "x": ["p]q"]}, "'p]q' as the value of `x`"),
        ({"name": ["a"], "x=": [1]}, "an attribute called"),
        ({"name": [["a", "b"]]}, "a list"),
        ({"name": ["a"], "x": [[1, None]]}, "as the value of `x`"),
        ({"x": [1]}, "a lone node"),
    ],
)
def test_what_cannot_be_written_is_refused(nodes, words):
    with pytest.raises(DataError, match=words):
        text_of(Structures.from_records([{"nodes": nodes}]))


def test_a_ladder_100_000_deep():
    text = "(a," * 100_000 + "b" + ")" * 100_000 + ";\n"
    data = parse(text)
    assert data.heights.max() == 100_000
    assert text_of(data) == text


@pytest.mark.parametrize("way", ALIGNMENTS)
def test_one_alignment_in_many_spellings(way):
    data = parse(TREE, ALIGNMENTS[way])
    assert bases(data) == SITES
    assert data[3].nodes["length"][:4].tolist() == [1, 2, 3, 4]
    assert (data.graph["site"].tolist(), data._error("bad", 3).structure) == ([1, 2, 3, 4], 3)


def test_strict_phylip_names_touch_their_sequences():
    data = parse("(Salmo_gair,Chimpanzee);", "2 3\nSalmo gairAAG\nChimpanzeeA CT\n")
    assert bases(data) == [["A", "A", None], ["A", "C", None], ["G", "T", None]]


def test_each_tree_gets_every_site():
    data = parse("(a,b);(b,a);", ">a\nAC\n>b\nGT\n")
    assert bases(data) == [["A", "G", None], ["C", "T", None], ["G", "A", None], ["T", "C", None]]
    assert data.graph["tree"].tolist() == [1, 1, 2, 2]


def test_proteins_and_standard_characters():
    assert bases(parse("(a,b);", ">a\nNLE\n>b\nXBF\n")) == [
        ["N", None, None],
        ["L", ["D", "N"], None],
        ["E", "F", None],
    ]
    matrix = "#NEXUS begin data; dimensions nchar=2; format datatype=standard; matrix\na 0{01}\nb 1?\n;"
    assert bases(parse("(a,b);", matrix)) == [["0", "1", None], [["0", "1"], None, None]]


@pytest.mark.parametrize(
    ("tree", "alignment", "words"),
    [
        ("(a,b);", ">a\nA\n>B\nA\n", "there is no sequence for 'b', and no leaf for 'B'"),
        ("(a,b);", ">a\nA\n>b\nA\n>c\nA\n", "there is no leaf for 'c'"),
        ("(a,a);", ">a\nA\n", "node 1: this is the second leaf called 'a'"),
        ("(a,);", ">a\nA\n", "node 1: this leaf has no name"),
        ("(a,b);", ">a\nA\n>a x\nA\n", "line 3: this is the second sequence for"),
        ("(a,b);", ">a\nAC\n>b\nA\n", "line 3: the sequences are not aligned: 'b' has 1 sites"),
        ("(a,b);", ">a\nACGT\n>b\nACET\n", "line 3: site 3 of 'b' is 'E', which is no nucleotide"),
        ("(a,b);", ">a\nAC\n>b\nA!\n", "site 2 of 'b' is '!'"),
        ("(a,b);", ">a\n>b\n", "no sites"),
        ("(a,b);", "<xml>", "FASTA, PHYLIP or NEXUS"),
        ("(a,b);", "2 3\na ACG\nb AC\n", "line 3: 'b' has 2 sites, but the header counts 3"),
        ("(a,b);", "2 2\na AC\nb AC\nGT\nGT\n", "line 4: the sequences go on past"),
        ("(a,b);", "3 2\na AC\nb AC\n", "counts 3 sequences"),
        ("(a,b);", "#NEXUS begin data; dimensions nchar=1; format transpose; matrix\n1 AC;", "`transpose`"),
        ("(a,b);", "#NEXUS begin data; dimensions ntax=3 nchar=1; matrix\na A\nb A;", "`ntax` is 3"),
        (
            "(a,b);",
            "#NEXUS begin data; dimensions nchar=1;\nmatrix\na A\nb A",
            "line 2: the file ends before",
        ),
        ("", ">a\nA\n", "no tree"),
        (">a\nA\n", ">a\nA\n", "this is an alignment"),
    ],
)
def test_a_mismatch_is_named(tree, alignment, words):
    with pytest.raises(DataError, match=re.escape(words)):
        parse(tree, alignment)


def test_sites_are_counted_before_they_are_made(monkeypatch):
    monkeypatch.setattr(limits, "memory", 100_000)
    with pytest.raises(LimitError, match="100 trees at each of 100 sites"):
        parse("(a,b);" * 100, f">a\n{'A' * 100}\n>b\n{'C' * 100}\n")


def test_public_trees(shared):
    parts = [read(path) for path in sorted((shared / "data/formats/newick").iterdir())]
    data = Structures.concat(parts)
    assert (len(data), data.offsets[-1], data.outdegrees.max(), data.heights.max()) == (12, 22_887, 151, 44)
    assert {"Ginkgo", "Rangifer tarandus", "C.botlinm"} <= set(data.nodes["name"])
    for part in parts:
        assert parse(text_of(part), format=None).to_records() == part.to_records()


@pytest.mark.parametrize(
    ("tree", "alignment", "sites", "nodes"),
    [
        ("hominid3/check_lnL_using_paup.nex", "hominid3/check_lnL_using_paup.nex", 768, 5),
        ("brown/brown.trees", "brown/brown.nuc", 895, 8),
        ("woodmouse/RAxML_bipartitions.woodmouse", "woodmouse/woodmouse.fasta", 965, 28),
        ("pythonidae/pythonidae.mle.newick", "pythonidae/pythonidae.chars.fasta", 2_716, 64),
    ],
)
def test_public_alignments(shared, tree, alignment, sites, nodes):
    data = read(shared / "data/phylo" / tree, alignment=shared / "data/phylo" / alignment)
    assert (len(data), data.offsets[-1]) == (sites, sites * nodes)
