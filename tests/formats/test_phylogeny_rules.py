"""Rules of Newick, NEXUS, PHYLIP, PAML and FASTA that change what a file means."""

import io
import random
import re

import pytest

import recnet
from recnet import DataError, DataWarning, LimitError

pytestmark = pytest.mark.filterwarnings("error")

ABC = "((a:0.1,b:0.2):0.1,c:0.3);"
BEAST = """#NEXUS
Begin trees;
 Translate 1 a, 2 b, 3 c;
tree STATE_1000 [&lnP=-123.4,posterior=-123.4] = [&R] ((1[&rate=0.5]:0.1,2:0.1)[&rate=1.0]:0.1,3:0.2);
tree tree_2 [p = 0.25] = [&W 0.25] ((1:1,3:1):1,2:2);
End;
"""


def read(text, alignment=None, **options):
    return recnet.read(io.StringIO(text), alignment=alignment and io.StringIO(alignment), **options)


def record(text):
    (only,) = read(text).to_records()
    return only


def written(data):
    recnet.write(data, file := io.StringIO(), format="newick")
    return file.getvalue()


def columns(alignment, tree=ABC, **options):
    """Each site as a word, with `-` where absent and a set in brackets."""

    def spell(base):
        return "-" if base is None else base if isinstance(base, str) else f"[{''.join(base)}]"

    return [
        "".join(map(spell, site.nodes["base"][site.outdegrees == 0]))
        for site in read(tree, alignment, **options)
    ]


def nexus(format, rows, before="", after=""):
    matrix = "\n".join(f"{name} {row}" for name, row in zip("abc", rows.split(), strict=True))
    head = f"dimensions ntax=3 nchar={len(rows.split()[0])}; format {format};"
    return f"#NEXUS\nbegin data; {head} {before}\nmatrix\n{matrix}\n;\nend;\n{after}"


def trees(body):
    return f"#NEXUS\nbegin trees; {body} end;"


def test_annotations_before_a_tree_belong_to_it():
    assert {name: list(values) for name, values in read(BEAST)[:1].graph.items() if name != "weight"} == {
        "lnP": [-123.4],
        "posterior": [-123.4],
        "rooted": [1],
        "tree_name": ["STATE_1000"],
    }
    assert read(BEAST).graph["weight"][1] == 0.25
    assert record(trees("utree t = [&W 1/8] [&B Igr 0.5] (a,b);"))["graph"] == {
        "rooted": 0,
        "weight": 0.125,
        "B_Igr": 0.5,
    }


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a[&fossil,x=1]", {"fossil": 1, "x": 1}),
        ("a[&0.95]", {"annotation": 0.95}),
        ("a[&=7]", {"annotation": 7}),
        ("a[&place='Paris, TX',x=1]", {"place": "Paris, TX", "x": 1}),
        ("a[&&NHX:GO=GO:0005:S=x]", {"GO": "GO:0005", "S": "x"}),
        ("a:1[95]", {"length": 1, "support": 95}),
        ("a:1:95:0.5", {"length": 1, "support": 95, "probability": 0.5}),
        ("a #1:2", {"length": 2, "mark": "#1"}),
        ("a:2 $1", {"length": 2, "mark": "$1"}),
        ("a:2#1", {"length": 2, "mark": "#1"}),
        ("a:NaN", {}),
        ("a::95:", {"support": 95}),
        ("a:Inf", {"length": float("inf")}),
    ],
)
def test_no_piece_of_a_node_is_lost(text, values):
    data = read(f"({text},b);")
    (found,) = data.to_records()
    assert {key: each[0] for key, each in found["nodes"].items()} == {"name": "a", "length": None} | values
    assert record(written(data)) == found


def test_doubtful_annotations_are_named():
    with pytest.warns(DataWarning, match=r"line 1.*`rate` is given two values") as caught:
        nodes = record("(a[&rate=1]:[&rate=2]1,b[&rate=3,rate=4]);")["nodes"]
    assert (nodes["rate"], nodes["rate_2"], len(caught)) == ([1, 3, None], [2, 4, None], 1)
    with pytest.warns(DataWarning, match="after the last tree"):
        read("(a,b);[&lnL=-3]")


def test_annotations_give_way_to_sites_without_loss():
    data = read("[&tree=7](a[&base=x],b);", ">a\nA\n>b\nC\n")
    assert (data.graph["annotated_tree"][0], data.nodes["annotated_base"][0]) == (7, "x")


def test_lists_quotes_and_codes_are_written_back():
    text = """[&set={a,"b,c"}](a[&hpd={1.5,2.0},at="12:30",q='"',d="{{1},{2}}"],b[&&NHX:code=1.10]);\n"""
    assert written(read(text)) == text


def test_no_break_spaces_around_names_are_spaces():
    assert record("(a\xa0,\xa0b\xa0c:\xa01);")["nodes"]["name"] == ["a", "b\xa0c", None]


def test_remarks_in_tree_files():
    assert len(read("3 2\n((1,2),3); / first\n((1,3),2);  // second\n\n// end of file\n(123)\n")) == 2
    with pytest.warns(DataWarning, match="counts 3 trees, but the file ends after 1"):
        read("3\n(a,b);")
    with pytest.raises(DataError, match=r"line 2.*after the last `;` is no tree"):
        read("(a,b);\nend", format="newick")


def test_inner_nodes_are_translated_unless_they_repeat_a_taxon():
    table = "translate 1 a, 2 b, 3 c, 4 fossil;"
    fossil = trees(f"{table} tree t = ((1:0.1,2:0.1)4:0.1,3:0.2);")
    assert record(fossil)["nodes"]["name"] == ["a", "b", "fossil", "c", None]
    assert record(trees(f"{table} tree t = ((1,2)1,3);"))["nodes"]["name"] == ["a", "b", "1", "c", None]
    assert read(fossil, ">a\nA\n>b\nC\n>c\nG\n>fossil\nT\n").nodes["base"].tolist() == [*"ACTG", None]


def test_a_tree_takes_the_taxa_that_it_links_to():
    taxa = "begin taxa; title one; taxlabels a b; end; begin taxa; title two; taxlabels x y; end;"
    text = f"#NEXUS {taxa} begin trees; link taxa = One; tree t = (2,A); end;"
    assert record(text)["nodes"]["name"] == ["b", "a", None]


def test_nexus_names_ignore_case():
    text = "#NEXUS begin data; dimensions ntax=2 nchar=2; format datatype=dna interleave; matrix\n"
    text += "Homo A\nPan C\nHOMO G\npan T\n; end; begin trees; tree t = (homo:1,pan:1); end;"
    assert columns(text, text) == ["AC", "GT"]
    assert columns(">PAN cytb\nC\n>Homo\nA\n", text) == ["AC"]
    assert record(trees("translate X a; tree t = (x,b);"))["nodes"]["name"] == ["a", "b", None]


def test_a_hybrid_is_one_node():
    assert record("((a:1,(b:1)#H1:1):1,(#H1:1,c:1):1);") == {
        "children": [[], [], [1], [0, 2], [], [2, 4], [3, 5]],
        "nodes": {
            "name": ["a", "b", "#H1", None, "c", None, None],
            "length": [1, 1, 1, 1, 1, 1, None],
            "hybrid": [None, None, "H1", None, None, None, None],
        },
        "links": {"length": [[], [], [1], [1, 1], [], [1, 1], [1, 1]]},
    }


def test_each_branch_into_a_hybrid_keeps_its_values():
    data = read("((#LGT1:2::0.3,a:1):1,('x y'#LGT1:5::0.7[&age=3],c:1):1);")
    (found,) = data.to_records()
    assert found["children"] == [[], [2, 0], [], [], [2, 3], [1, 4]]
    assert [found["nodes"][key][2] for key in ("name", "length", "age")] == ["x y", None, 3]
    assert [found["links"][key][at][0] for key in ("length", "probability") for at in (1, 4)] == [
        2,
        5,
        0.3,
        0.7,
    ]
    assert record(written(data)) == found
    sites = read(written(data), ">a\nAA\n>c\nCC\n>x y\nGT\n")
    assert (sites[1].nodes["base"][2], sites[1].links["length"][0]) == ("T", 2)


@pytest.mark.parametrize("text", ["(s#1,t#1);", "('#H1',(a)'#H1');", "((a)#H1,b);", "(s#H1,t#H1);"])
def test_other_names_with_a_hash_stay_names(text):
    data = read(text)
    assert "hybrid" not in data.nodes
    assert "".join(filter(None, data.nodes["name"])) == re.sub("[(),;']", "", text)


def test_pamls_marks_are_no_hybrids():
    assert record("((a,b) #1,(c,d) #1);")["nodes"]["mark"] == [None, None, "#1", None, None, "#1", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(a,#H1);", "nowhere else"),
        ("((a)#H1,(b)#H1);", "children twice"),
        ("((a)x#H1,y#H1);", "two names"),
        ("((a,#H2)#H1,(b,#H1)#H2);", "cycle"),
    ],
)
def test_a_bad_network_is_named_and_can_be_skipped(text, cause):
    with pytest.raises(DataError, match=f"line 1.*{cause}"):
        read(text)
    with pytest.warns(DataWarning, match=cause):
        assert read(f"{text}\n(p#H1,#H1);", skip_bad=True).nodes["name"].tolist() == ["p", None]


def test_random_networks_are_written_back():
    def shape(data):
        return [
            {(graph.nodes[a]["name"], graph.nodes[b]["name"], n) for a, b, n in graph.edges(data="length")}
            for graph in data.to_networkx()
        ]

    rng, records = random.Random(0), []
    for size in range(3, 25):
        rows = [[] for _ in range(size)]
        for node in range(1, size):
            for parent in rng.sample(range(node), min(node, rng.choice([1, 1, 2, 3]))):
                rows[parent].append(node)
        nodes = {"name": [f"n{at}" for at in range(size)], "hybrid": [f"H{at}" for at in range(size)]}
        parents = [sum(node in row for row in rows) for node in range(size)]
        nodes["length"] = [float(node) if parents[node] == 1 else None for node in range(size)]
        lengths = [[nodes["length"][node] or rng.random() for node in row] for row in rows]
        records.append({"children": rows, "nodes": nodes, "links": {"length": lengths}})
    data = recnet.Structures.from_records(records)
    assert shape(read(written(data))) == shape(data)


@pytest.mark.parametrize(
    ("alignment", "expected"),
    [
        ("3 3 P\n\na  ACG\nb  ACT\nc  AGT\n\n  100 20\n3\n", ["AAA"] * 100 + ["CCG"] * 20 + ["GTT"] * 3),
        ("3 2 P G\nG 2 1 1\na  AC\nb  AC\nc  AG\n1 2\n", ["AAA", "CCG", "CCG"]),
        ("3 3 P\na  ACG\nb  ACT\nc  AGT\n2\n", ["AAA", "CCG", "GTT"] * 2),
        ("3 3 W\nW         102\na  ACG\nb  ACT\nc  AGT\n", ["AAA", "GTT", "GTT"]),
        ("3 2 G\nG 2 1 1\n\na  AC\nb  AC\nc  AG\n", ["AAA", "CCG"]),
        ("3 3 G\nG 2\n12\n1\na  ACG\nb  ACT\nc  AGT\n", ["AAA", "CCG", "GTT"]),
        ("3 3 GC\na  ACG\nb  ACT\nc  AGT\n", ["AAA", "CCG", "GTT"]),
        ("3 2 I\na\nb\nc\n1\nA\n.\n.\n2\nC\n.\nG\n", ["AAA", "CCG"]),
        ("3 2 primates\na A\nb A\nc A\nC\nC\nG\n", ["AAA", "CCG"]),
        ("3 4\na         0101\nb         0111\nc         1101\n", ["001", "111", "010", "111"]),
        ("3 4\na 0?\nb 02\nc -1\n\n01\n11\n0a\n", ["00-", "-21", "010", "11A"]),
        ("3 2 P\na 01\nb 01\nc 11\n2 1\n", ["001", "001", "111"]),
        (">a\nAC.T\n>b\nACGT\n>c\nA.~T\n", ["AAA", "CC-", "-G-", "TTT"]),
        (nexus('datatype=binary symbols="01"', "01 11 10"), ["011", "110"]),
        (nexus('datatype=standard symbols="AB"', "AB ab Ab"), ["AAA", "BBB"]),
        (nexus('symbols="a b"', "AB ab Ab"), ["aaa", "bbb"]),
        (nexus('respectcase symbols="Aa"', "A a A"), ["AaA"]),
        (nexus('symbols="0~2" equate="x={01} y=2"', "X y 0"), ["[01]20"]),
        (nexus('datatype=dna symbols="01" matchchar=M', "A0 m1 MM"), ["AAA", "010"]),
        (nexus("datatype=dna", "ACGT ACTT AGTA", "eliminate 3-4;"), ["AAA", "CCG"]),
        (nexus("datatype=dna", "ACGT ACTT AGTA", r"eliminate 1 - .\2;"), ["CCG", "TTA"]),
        (nexus("", "ACG ACT AGT", after="begin assumptions; charset x=1 3; exset * e=X; end;"), ["CCG"]),
        (nexus("", "AC AC AG", after="begin assumptions; exset * e (vector) = 01; end;"), ["AAA"]),
        (nexus("", "A A C", after="begin assumptions; exset e = 1; wtset * w = 1: 1; end;"), ["AAC"]),
    ],
)
def test_what_an_alignment_says_of_its_sites(alignment, expected):
    assert columns(alignment) == expected


def test_site_patterns_give_what_their_sites_give():
    fasta = "".join(f">{name}\n{'A' * 100}{a * 20}{b * 3}\n" for name, a, b in ("aCG", "bCT", "cGT"))
    patterns = "3 3 P\n\na  ACG\nb  ACT\nc  AGT\n\n  100 20 3\n"
    assert read(ABC, patterns).to_records() == read(ABC, fasta).to_records()
    with pytest.raises(LimitError):
        read(ABC, patterns.replace("100", "9" * 11))


def test_a_site_keeps_its_number_when_others_are_eliminated():
    assert read(ABC, nexus("", "ACG ACT AGT", "eliminate 2;")).graph["site"].tolist() == [1, 3]


def test_leaves_may_be_the_numbers_of_sequences():
    assert columns("3 1\na A\nb C\nc G\n", "((3,1),2);") == ["GAC"]


def test_one_of_several_data_sets_is_chosen():
    two = "3 1\na A\nb A\nc C\n3 2\na GT\nb GT\nc GA\n"
    with pytest.warns(DataWarning, match="line 5: another data set"):
        assert columns(two) == ["AAC"]
    assert (columns(two, dataset=1), columns(two, dataset=2)) == (["AAC"], ["GGG", "TTA"])
    with pytest.raises(DataError, match="no data set 3: the file has 2"):
        columns(two, dataset=3)
    matrices = nexus("", "A A C", after=nexus("datatype=standard", "01 01 11", "eliminate 1;")[6:])
    assert (columns(matrices, dataset=1), columns(matrices, dataset=2)) == (["AAC"], ["111"])


@pytest.mark.parametrize(
    ("alignment", "cause"),
    [
        (nexus("", "A A C", after="begin paup; exclude 1; end;"), "line 9: `exclude` is a command"),
        (nexus("", "A A C", after="begin assumptions; wtset * w = 2: 1; end;"), "weights"),
        (nexus("", "A A C", "options gapmode=newstate;"), "gapmode"),
        (nexus('symbols="01"', "0 1 O"), "`symbols` do not list: .O."),
        (">a\nA\n>b\n.\n>c\n.\n", "if it repeats the first"),
    ],
)
def test_what_is_not_applied_is_named(alignment, cause):
    with pytest.warns(DataWarning, match=cause):
        assert len(columns(alignment)) == 1


@pytest.mark.parametrize(
    ("alignment", "cause"),
    [
        ("3 2 P\na AC\nb AC\nc AG\n5\n", "a count for each of the 2 site patterns"),
        ("3 2 P\na AC\nb AC\nc AG\n0.75 0.25\n", "line 5: .* whole number"),
        ("3 2 W\na AC\nb AC\nc AG\n", "needs a line `W`"),
        ("3 2\na 01\nb 0\nc 11\n", "'b' has 1 sites"),
        ("3 4\na AC1T\nb AC1T\nc AC1T\n", "sites, but the header counts 4"),
        (nexus("", "A A C", "eliminate 2;"), "`eliminate` lists '2'"),
        (nexus("", "A A C", "eliminate all;"), "every site"),
        (nexus("labels=no", "A A C"), "`nolabels`"),
    ],
)
def test_an_alignment_that_breaks_its_rules_is_refused(alignment, cause):
    with pytest.raises(DataError, match=cause):
        columns(alignment)
