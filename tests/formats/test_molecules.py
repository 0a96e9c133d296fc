"""SMILES, SD files and connection tables."""

import random
import sys

import numpy as np
import pytest

import recnet
from tests.structures.test_orientation import walks

Chem = pytest.importorskip("rdkit.Chem")

ETHANAL = "title\n3 2\n 0.0 0.0 0.0 C\n 1.0 -0.5 0.0 C\n 2.0 0.0 0.0 O\n1 2  1  1\n2 3  2  2\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="m.smi", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return recnet.read(tmp_path / name, **options)

    return read


def block(smiles, title="", **options):
    molecule = Chem.MolFromSmiles(smiles)
    molecule.SetProp("_Name", title)
    return Chem.MolToMolBlock(molecule, **options)


def bare(data):
    return [{key: record[key] for key in ("children", "nodes", "links")} for record in data.to_records()]


def columns(data):
    return {name: values.tolist() for name, values in data.graph.items() if name != "scaffold"}


def test_atoms_and_bonds(read):
    (record,) = read("[O-]C(=O)c1cc[nH]c1").to_records()
    assert record["nodes"] == {
        "element": list("OCOCCCNC"),
        "aromatic": [0, 0, 0, 1, 1, 1, 1, 1],
        "charge": [-1, 0, 0, 0, 0, 0, 0, 0],
        "hydrogens": [0, 0, 0, 0, 1, 1, 1, 1],
        "ring": [0, 0, 0, 1, 1, 1, 1, 1],
        "chirality": ["none"] * 8,
        "hybridization": ["sp2"] * 8,
        "isotope": [0] * 8,
        "connections": [1, 3, 1, 3, 3, 3, 3, 3],
        "atomic_mass": pytest.approx([15.999, 12.011, 15.999, 12.011, 12.011, 12.011, 14.007, 12.011]),
    }
    bonds = {
        frozenset((parent, child)): bond
        for parent, children in enumerate(record["children"])
        for child, bond in zip(children, record["links"]["bond"][parent], strict=True)
    }
    ring = dict.fromkeys(map(frozenset, [(3, 4), (4, 5), (5, 6), (6, 7), (7, 3)]), "aromatic")
    assert bonds == ring | {
        frozenset((0, 1)): "single",
        frozenset((1, 2)): "double",
        frozenset((1, 3)): "single",
    }
    assert record["links"]["ring_bond"] == [
        [bond == "aromatic" for bond in own] for own in record["links"]["bond"]
    ]


@pytest.mark.parametrize(
    ("smiles", "hydrogens", "elements", "counts"),
    [
        ("[H]OC", "count", "OC", [1, 3]),
        ("[H]OC", "keep", "HOC", [0, 1, 3]),
        ("[H]OC", "add", "HOCHHH", [0, 1, 3, 0, 0, 0]),
        ("[2H]O", "count", "HO", [0, 2]),
        ("[H][H].[H+]", "count", "HHH", [1, 1, 0]),
    ],
)
def test_hydrogens(read, smiles, hydrogens, elements, counts):
    nodes = read(smiles, hydrogens=hydrogens).nodes
    assert ("".join(nodes["element"]), nodes["hydrogens"].tolist()) == (elements, counts)


def test_a_salt_and_a_lone_atom_gain_nodes_only_if_asked(read):
    assert [record["children"] for record in read("[Na+].[Cl-]\nC").to_records()] == [[[], []], [[]]]
    assert read("[Na+].[Cl-]\nC", roots="all").nodes["element"].tolist() == ["Na", "Cl", None, "C", None]


@pytest.mark.parametrize(
    ("name", "text", "options", "others"),
    [
        ("m.smi", "CCO\n\nC#N", {}, {}),
        ("m.smi", '# a, b\nCCO  ethyl "alcohol", 95%\nC#N\n', {}, {"name": ['ethyl "alcohol", 95%', None]}),
        ("m.smi", "CCO\ta b\t1.5\nC#N\tc\tNA\n", {}, {"name": ["a b", "c"], "column_3": [1.5, np.nan]}),
        ("m.smi", "SMILES id y\nCCO a 1\nC#N b 2\n", {}, {"id": ["a", "b"], "y": [1, 2]}),
        ("m.smi", "CCO a 1\nC#N b 2\n", {"columns": ["smiles", "id", "y"]}, {"id": ["a", "b"], "y": [1, 2]}),
        ("m.smi", "CCO |$;;$| a\nC#N b\n", {}, {"name": ["a", "b"]}),
        ("m.smi", "smiles,y\nCCO,1\nC#N,2\n", {}, {"y": [1, 2]}),
        ("m.csv", "smiles\nCCO\n\nC#N\n", {}, {}),
        ("m.csv", "# From SMILES\ny;Canonical_SMILES\n1,5; CCO \n;\n2,25;C#N\n", {}, {"y": [1.5, 2.25]}),
        ("m.tsv", "y\tmol\n1\tCCO\n2\tC#N\n", {"column": "mol"}, {"y": [1, 2]}),
        ("m.txt", "CCO ethanol\nC#N prussic acid\n", {}, {"name": ["ethanol", "prussic acid"]}),
    ],
)
def test_lists_and_tables(read, name, text, options, others):
    data = read(text, name, **options)
    assert "".join(data.nodes["element"]) == "CCOCN"
    found = {key: values for key, values in columns(data).items() if values[1] != "C#N"}
    np.testing.assert_equal(found, others)


@pytest.mark.parametrize("v3000", [False, True])
def test_sd_files(read, v3000):
    smiles = ["CC(=O)[O-].[Na+]", "c1ccccc1O"]
    first, second = (
        block(each, title, forceV3000=v3000) for each, title in zip(smiles, ["salt", ""], strict=True)
    )
    text = f"{first}> <y> (1)\n1.5\n\n>  <note>\n>100\nmg\n\n$$$$\n\n{second}> 25 <y>\nNA\n\n$$$$\n\n"
    data = read(text, "m.sdf")
    assert bare(data) == bare(read("\n".join(smiles)))
    np.testing.assert_equal(
        columns(data), {"name": ["salt", None], "y": [1.5, np.nan], "note": [">100\nmg", None]}
    )
    assert bare(read(second.lstrip("\n").rstrip(), "m.mol")) == bare(data[1:])


@pytest.mark.parametrize("title", ["title", "", "3 2"])
def test_connection_tables(read, title):
    assert bare(read(ETHANAL.replace("title", title), "m.ct")) == bare(read("CC=O"))


def test_atom_numbers_that_fill_their_columns(read):
    bonds = "".join(f"{atom:3}{atom + 1:3}  1  1\n" for atom in range(1, 120))
    assert bare(read("\n120 119\n" + "0.0 0.0 0.0 C\n" * 120 + bonds, "m.ct")) == bare(read("C" * 120))


GOOD = block("CCO") + "$$$$\n"


@pytest.mark.parametrize(
    ("name", "text", "line", "reason", "left"),
    [
        ("m.smi", "C\nC1CC\nO", 2, "'C1CC': unclosed ring", 2),
        ("m.smi", "C\n\nCCX\nO", 3, "syntax error near character 3", 2),
        ("m.smi", "C\nCCé", 2, "character 3, 'é'", 1),
        ("m.smi", "C(C)(C)(C)(C)C\nO", 1, "valence", 1),
        ("m.smi", "c1cccc1\nO", 1, "kekulize", 1),
        ("m.csv", "smiles,y\nC,1\n,2\nO,3", 3, "no molecule in `smiles`", 2),
        ("m.csv", "smiles,y\nC,1\nCC O,2\nO,3", 3, "holds no space", 2),
        ("m.sdf", GOOD + GOOD.replace(" O ", " Xx") + GOOD, 15, "Element 'Xx' not found", 2),
        ("m.sdf", GOOD + GOOD.replace("  2  3  1", "  2  x  1"), 20, "Cannot convert", 1),
        ("m.sdf", GOOD.replace("  2  3  1", "  2  9  1") + GOOD, 4, "an atom that does not exist", 1),
        ("m.sdf", GOOD.replace("  3  2  0", "  3  1  0") + GOOD, 9, "more bonds", 1),
        ("m.sdf", GOOD + GOOD[:150], 17, "no `M  END`", 1),
        ("m.sdf", block("C") + GOOD + GOOD, 8, r"expected a data field", 1),
        ("m.ct", ETHANAL.replace("3 2\n", "3 3\n"), 2, "promises 3 atoms and 3 bonds", 0),
        ("m.ct", ETHANAL.replace(" O", " Xx"), 5, "no element 'Xx'", 0),
        ("m.ct", ETHANAL.replace("2 3  2", "2 4  2"), 7, "the atoms are 1 to 3", 0),
        ("m.ct", ETHANAL.replace("2 3  2", "2 1  2"), 7, "twice", 0),
        ("m.ct", ETHANAL.replace("2 3  2", "2 3  3"), 2, "valence", 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_is_named_or_skipped_and_rdkit_is_silent(read, capfd, name, text, line, reason, left):
    with pytest.raises(recnet.DataError, match=reason) as error:
        read(text, name)
    assert error.value.line == line
    assert error.value.file.endswith(name)
    with pytest.warns(UserWarning, match=reason):
        assert len(read(text, name, skip_bad=True)) == left
    assert capfd.readouterr() == ("", "")


def test_rows_stay_with_their_molecules_past_a_bad_one(read):
    with pytest.warns(UserWarning, match="line 3"):
        data = read("smiles,y\nC,1\nX,2\nO,3", "m.csv", skip_bad=True)
    assert columns(data) == {"smiles": ["C", "O"], "y": [1, 3]}


def test_two_columns_of_smiles_need_a_choice(read):
    with pytest.raises(recnet.DataError, match="could each hold the molecules"):
        read("smiles_a,smiles_b\nC,O\n", "m.csv")


def test_the_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(recnet.DataError, match=r"recnet\[rdkit\]"):
        read("C")


def test_the_public_sets(shared):
    esol = recnet.read(shared / "data/esol/delaney-processed.csv")
    sizes = np.diff(esol.offsets)
    assert (len(esol), sizes.sum(), sizes.max()) == (1128, 14991, 55)
    assert np.sum(np.add.reduceat(esol.nodes["ring"], esol.offsets[:-1]) == 0) == 317
    with pytest.warns(UserWarning, match="left out"):
        alkanes = recnet.read(shared / "data/alkanes")
    assert (len(alkanes), alkanes.offsets[-1]) == (150, 1331)
    assert len(set(map(str, forms(alkanes)))) == 149


def forms(data):
    for record in data.to_records():
        kinds = list(zip(*record["nodes"].values(), strict=True))
        yield walks(record | {"nodes": {"kind": kinds}, "links": {"kind": record["links"]["bond"]}})


@pytest.mark.parametrize("roots", ["center", pytest.param("all", marks=pytest.mark.full)])
def test_renumbered_molecules_read_alike(shared, read, roots):
    esol, chance = recnet.read(shared / "data/esol/delaney-processed.csv", roots=roots), random.Random(0)
    molecules = map(Chem.MolFromSmiles, esol.graph["smiles"])
    orders = ((each, chance.sample(range(each.GetNumAtoms()), each.GetNumAtoms())) for each in molecules)
    texts = [Chem.MolToSmiles(Chem.RenumberAtoms(*pair), canonical=False) for pair in orders]
    assert list(forms(read("\n".join(texts), roots=roots))) == list(forms(esol))
