"""Tables of edges and of nodes."""

import io
import pickle
import random

import pytest

import recnet
from recnet import DataError, DataWarning, Structures
from recnet.formats.shaping import Readings
from recnet.formats.tables import csv_bulk, csv_table

pytestmark = pytest.mark.filterwarnings("error::recnet.DataWarning")

EDGES = "source,target,weight\nann,bob,0.5\nbob,NA,1\nNA,ann,2\nNA,NA,3\nann,bob,4\n"
NODES = "id,age\nNA,30\nann,40\ndan,50\nbob,60\n"


def read(edges, nodes=None, **options):
    def named(text, name):
        stream = io.StringIO(text)
        stream.name = name
        return stream

    options |= {} if nodes is None else {"nodes": named(nodes, "nodes.csv")}
    return recnet.read(named(edges, "edges.csv"), **({"format": "edges"} | options))


def pairs(data):
    names, (record,) = data.nodes["name"].tolist(), data.to_records()
    return [(names[node], names[child]) for node, own in enumerate(record["children"]) for child in own]


@pytest.mark.parametrize("format", ["edges", None])
def test_the_node_table_gives_the_nodes_their_order_and_attributes(format):
    names = ["NA", "ann", "dan", "bob"]
    assert read(EDGES, NODES, format=format).to_records() == [
        {
            "children": [[1, 0], [3, 3], [], [0]],
            "nodes": {"name": names, "id": names, "age": [30, 40, 50, 60]},
            "links": {"weight": [[2, 3], [0.5, 4], [], [1]]},
        }
    ]


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("b,c\na,b\n", ["b", "c", "a"]),
        ("10,2\n2,1\n", [1, 2, 10]),
        ("10.0,2\n2.0,1\n", [1, 2, 10]),
        ("1.0e+01,2.0e+00\n", [2, 10]),
        (".0,1\n0,1\n", [0, 1]),
        ("007,7\n", ["007", "7"]),
        ("1.10,1.1\n", ["1.10", "1.1"]),
        ("zo\u00eb,zoe\u0308\n", ["zo\u00eb"]),
        ("", []),
    ],
)
def test_without_a_node_table_the_edges_name_the_nodes(rows, names):
    data = read("u,v\n" + rows)
    assert (len(data), data.nodes["name"].tolist()) == (1, names)
    assert len(data.children) == rows.count("\n")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("u;v\n1;2\n2;3\n", {}),
        ("u v\n1  2\n2 3\n", {}),
        ("# A network\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", {}),
        ("1 2\n2 3\n", {"columns": ["u", "v"]}),
        (",u,v\n0,1,2\n1,2,3\n", {}),
        ("Id,Source,Target\n7,1,2\n8,2,3\n", {}),
        ("child,parent\n2,1\n3,2\n", {}),
        ("u,v,from,to\n1,2,1999,2001\n2,3,1998,2002\n", {}),
        ("u,v\n1.0,2\n2.0,3\n", {}),
        ("u,v\n1,2\n2,1\n2,3\n3,2\n", {"directed": False}),
    ],
)
@pytest.mark.parametrize("nodes", [None, "id\n1\n2\n3\n", '"","id"\n"1",3\n"2",1\n"3",2\n'])
def test_tables_as_programs_write_them(text, options, nodes):
    assert pairs(read(text, nodes, **options)) == [(1, 2), (2, 3)]


def test_opposite_rows_with_other_values_stay_two_links():
    assert pairs(read("u,v,w\na,b,1\nb,a,2\nb,a,1\n", directed=False)) == [("a", "b"), ("b", "a")]


def test_a_table_without_edges_has_isolated_nodes():
    assert read("u,v\n", NODES).degrees.tolist() == read("", NODES).degrees.tolist() == [0] * 4
    assert len(read("")) == 0


@pytest.mark.parametrize(
    ("edges", "nodes", "words"),
    [
        (EDGES + "bob,eve,1\n", NODES, "edges.csv, line 7: .*unknown node 'eve', which is not in nodes.csv"),
        (EDGES + ",bob,1\n", NODES, "edges.csv, line 7: this edge has no `source`"),
        (EDGES, NODES + "ann,70\n", "nodes.csv, line 6: the node 'ann' is already on line 3"),
        (EDGES, NODES + ",70\n", "nodes.csv, line 6: this row has no `id`"),
        ("u,v\n1,2\n2,NaN\n", None, "edges.csv, line 3: this edge has no `v`"),
    ],
)
def test_a_bad_row_is_named_and_can_be_skipped(edges, nodes, words):
    with pytest.raises(DataError, match=words):
        read(edges, nodes)
    with pytest.warns(DataWarning, match=words):
        data = read(edges, nodes, skip_bad=True)
    assert data.to_records() == (read(EDGES, NODES) if nodes else read("u,v\n1,2\n")).to_records()


@pytest.mark.parametrize(
    ("edges", "nodes", "words"),
    [
        ("u\n1\n", None, "needs a parent and a child"),
        ("1,2\n2,3\n", None, "`columns`"),
        (EDGES, "", "is empty"),
    ],
)
def test_a_table_of_another_shape_is_refused(edges, nodes, words):
    with pytest.raises(DataError, match=words):
        read(edges, nodes)


@pytest.mark.parametrize(
    ("edges", "words"),
    [("ann,bob\nbob,cy\n", "'bob' is also a node"), ("u,v\n1,2\n2,3\n3,4\n4,#REF!\n", "'#REF!' on line 5")],
)
def test_a_doubtful_row_gets_a_warning(edges, words):
    with pytest.warns(DataWarning, match=words):
        read(edges)


def test_columns_in_another_order_get_a_warning():
    with pytest.warns(DataWarning, match="`kind` and `year`, for the ends .* `source` and `target` are"):
        read("kind,year,Source,Target\ncites,old,ann,bob\n")
    assert pairs(read("src,dst,source,target\nann,bob,web,yes\n")) == [("ann", "bob")]
    with (
        pytest.raises(DataError, match="unknown node 'ann'"),
        pytest.warns(DataWarning, match="nodes.csv: no edge names a value of `age`"),
    ):
        read(EDGES, "age,id\n30,NA\n40,ann\n60,bob\n")


def test_an_error_in_a_value_names_the_table_that_held_it():
    data = pickle.loads(
        pickle.dumps(Structures.concat([Structures.from_edges([(0, 1)]), read(EDGES, NODES)]))
    )[1]
    assert str(data.nodes.error("bad", 2)) == "nodes.csv, line 4, structure 0, node 2: bad"
    assert data.links.error("bad", 0).file == "edges.csv"


def test_a_model_remembers_that_its_tables_held_edges():
    like = Readings(read(EDGES, directed=False)._store.skeleton.origins.readings())
    assert pairs(read("u,v\n1,2\n2,1\n", format=None, like=like)) == [(1, 2)]


def test_long_tables_are_cut_in_bulk_as_short_ones_are_row_by_row(monkeypatch):
    def outcome(text):
        try:
            return read(text).to_records()
        except DataError as error:
            return str(error)

    found, cut = [], csv_bulk.columns_from
    monkeypatch.setattr(csv_bulk, "columns_from", lambda *given: found.append(cut(*given)) or found[-1])
    rng = random.Random(0)
    regular = [
        "a",
        "bé",
        "a name of several words",
        "a name of several wordz",
        " a ",
        '"a"',
        '" a"',
        '"x,""y"',
    ]
    irregular = ['"a\nb"', 'a"b', '"a" b', "a,b", "", "a\n", '"']
    for _ in range(150):
        cells = [rng.choices(regular, k=3) for _ in range(12)]
        if rng.random() < 0.5:
            cells[rng.randrange(12)][rng.randrange(3)] = rng.choice(irregular)
        text = "u,v,w\n" + "\n".join(map(",".join, cells)) + rng.choice(["", "\n", "\n\n", "\nu,v,w"])
        monkeypatch.setattr(csv_table, "_ROWS_BEFORE_BULK", 1000)
        expected = outcome(text)
        monkeypatch.setattr(csv_table, "_ROWS_BEFORE_BULK", 4)
        assert outcome(text) == expected, text
    assert 50 < sum(map(bool, found)) < len(found) - 20


def test_an_unknown_node_far_down_names_its_line():
    edges = "# A ring\nu,v\n" + "".join(f"{v},{v + 1}\n" for v in range(3000))
    with pytest.raises(DataError, match=r"line 3002: .* '3000'"):
        read(edges, "id\n" + "".join(f"{v}\n" for v in range(3000)))


def test_cora(shared):
    data = recnet.read(shared / "data/cora/edges.csv", format="edges", nodes=shared / "data/cora/nodes.csv")
    assert (data.offsets[-1], len(data.children), data.degrees.max()) == (2708, 5278, 168)
    parts = data.split_nodes("label", ["train", "val", "test"], by="split")
    assert [part.nodes.column("label").present.sum() for part in parts] == [140, 500, 1000]
