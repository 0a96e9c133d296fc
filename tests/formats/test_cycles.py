"""The cycles and loops that each reader keeps, and how a model of another class refuses them."""

import io
import warnings

import pytest

import recnet
from recnet.formats.shaping import Readings

LOOP = "def f(x):\n    while x:\n        if x > 1:\n            continue\n        x -= 1\n    return x\n"


def bind(kind, data, declarations=""):
    text = f"model M over {kind}\n{declarations}\noutput y : real\ny ~ Normal(0, 1)\n"
    return recnet.compile_source(text, backend="reference")._state.binder.bind(data)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\ndigraph { r -> a -> b -> a }", 2, "a -> b -> a\n.*`break_cycles=True`"),
        ("graph { a -- a }", 1, "a -> a\n.*`break_cycles=True`"),
        ("INPUT(a)\nd = NOT(c)\nb = AND(a, c)\nc = NOT(b)\n", 3, "b -> c -> b\n.*takes cycles$"),
        ("INPUT(a)\nb = DFF(b)\n", 2, "b -> b\n.*to cut it at a flip-flop"),
    ],
)
def test_a_cycle_is_read_and_a_model_over_dags_names_it(text, line, words):
    data = recnet.read(io.StringIO(text))
    assert len(bind("graphs", data).structures.children) == len(data.children)
    with pytest.raises(recnet.DataError, match=words) as caught:
        bind("dags", data)
    assert caught.value.line == line


def test_a_flip_flop_reads_its_input():
    data = recnet.read(io.StringIO("INPUT(a)\nOUTPUT(q)\nq = DFF(d)\nd = XOR(a, q)\n"))
    assert data.to_records()[0]["children"] == [[], [2], [0, 1]]


@pytest.mark.parametrize(("roots", "degrees"), [("center", [5, 1]), ("all", [6, 1, 5, 2, 2])])
def test_an_undirected_graph_keeps_its_loops(roots, degrees):
    data = recnet.read(io.StringIO("graph { a -- a [w=2]; a -- b [w=3]; a -- a [w=1] }"), roots=roots)
    assert data.degrees.tolist() == degrees
    assert data.to_records()[0]["links"]["w"][0] == [3, 1, 2]


def test_a_flowgraph_keeps_its_back_edges_if_asked():
    cut, whole = (
        recnet.read(io.StringIO(LOOP), format="python", graph="flow", **options)
        for options in ({}, {"break_cycles": False})
    )
    kinds, (record,) = whole.nodes["kind"], whole.to_records()
    assert {kinds[node]: [kinds[child] for child in own] for node, own in enumerate(record["children"])} == {
        "Entry": ["While"],
        "While": ["If", "Return"],
        "If": ["Continue", "AugAssign"],
        "Continue": ["While"],
        "AugAssign": ["While"],
        "Return": ["Exit"],
        "Exit": [],
    }
    assert cut.acyclic and (whole.outdegrees - cut.outdegrees).tolist() == cut.nodes["back_edges"].tolist()


@pytest.fixture
def collection(tmp_path):
    files = {"A": "1, 1\n1, 2\n2, 1\n", "graph_indicator": "1\n1\n", "edge_labels": "7\n8\n8\n"}
    for kind, text in files.items():
        (tmp_path / f"DS_{kind}.txt").write_text(text)
    return tmp_path


def test_a_collection_keeps_its_loops_for_a_model_over_graphs(collection):
    for options in ({"break_cycles": False}, {"like": Readings().for_class("graphs")}):
        (graph,) = recnet.read(collection, **options).to_networkx()
        assert sorted((*sorted((a, b)), link) for a, b, link in graph.edges(data="link")) == [
            (0, 0, 7),
            (0, 1, 8),
        ]
    assert recnet.read(collection, like=Readings().for_class("dags")).nodes["loops"].tolist() == [1, 0]


def test_a_model_over_graphs_warns_of_the_links_that_it_would_miss(collection):
    flow = recnet.read(io.StringIO(LOOP), format="python", graph="flow")
    for data, count in ((recnet.read(collection), "1 link"), (flow, "2 links")):
        with pytest.warns(recnet.DataWarning, match=f"left out {count} .*\n.*`break_cycles=False`"):
            bind("graphs", data)
    with warnings.catch_warnings(action="error", category=recnet.DataWarning):
        bind("dags", flow)
        bind("graphs", flow, "input back_edges : real")
        bind("graphs", recnet.read(collection, break_cycles=False))


def test_a_molecule_has_every_atom_and_bond_and_no_other():
    chem = pytest.importorskip("rdkit.Chem")
    smiles = ["C12C3C4C1C5C2C3C45", "[Na+].[O-]C(=O)c1ccccc1", "O.O", "[13CH4]", "C1CC1C1CC1"]
    for text, one in zip(smiles, recnet.read(io.StringIO("\n".join(smiles)), format="smiles"), strict=True):
        molecule, (graph,) = chem.MolFromSmiles(text), one.to_networkx()
        bonds = [
            (*sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx())), b.IsInRing()) for b in molecule.GetBonds()
        ]
        assert sorted((*sorted((a, b)), ring) for a, b, ring in graph.edges(data="ring_bond")) == sorted(
            bonds
        )
        assert one.nodes["atomic_mass"].tolist() == [atom.GetMass() for atom in molecule.GetAtoms()]
        assert one.nodes["connections"].tolist() == [atom.GetTotalDegree() for atom in molecule.GetAtoms()]
