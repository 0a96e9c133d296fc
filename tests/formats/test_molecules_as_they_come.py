"""Irregular SD files and connection tables, and what molecules hold beyond their constitution."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import recnet
from recnet import DataWarning
from tests.formats.test_molecules import ETHANAL, Chem, bare, block, columns, read  # noqa: F401
from tests.structures.test_orientation import walks

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("error::recnet.DataWarning")
CASES = Path(__file__).with_name("sdf_cases")
CONSTITUTION = ("element", "aromatic", "charge", "hydrogens", "ring")


def forms(data):
    """Each DAG with all its attributes, whatever the numbers of its nodes."""
    for record in data.to_records():
        nodes = list(zip(*record["nodes"].values(), strict=True))
        links = [list(zip(*own, strict=True)) for own in zip(*record["links"].values(), strict=True)]
        yield str(walks(record | {"nodes": {"kind": nodes}, "links": {"kind": links}}))


def marked(attributes, name):
    return [value for value in attributes[name] if value != "none"]


def test_the_sample_files(read):
    assert columns(recnet.read(CASES / "sdf_value_with_angles.sdf")) == {"ic50": [">10 (n<3>)"]}
    assert bare(recnet.read(CASES / "sdf_wildcard.sdf")) == bare(read("*CC*"))
    short = recnet.read(CASES / "sdf_short_atom_lines.sdf")
    assert (bare(short), columns(short)) == (bare(read("CCO")), {"name": ["ethanol"], "y": [1.5]})
    assert columns(recnet.read(CASES / "sdf_blank_line_in_field.sdf")) == {
        "note": ["first pose\n\nsecond pose"] * 2,
        "potency": [1.5, 3.5],
    }
    with pytest.warns(DataWarning, match="line 14: the field 'syn' comes again"):
        assert columns(recnet.read(CASES / "sdf_repeated_field.sdf")) == {"syn": ["b"]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("> <a>\n><b>bold</b> text\n> 5 <at> pH 7\n", {"a": ["><b>bold</b> text\n> 5 <at> pH 7"]}),
        ("> <a>\n> 10 DT5\n", {"a": ["> 10 DT5"]}),
        ("> <a>\nx\n> 25 <b> (7)\n2\n><c>\n>  <d>\n3\n", {"a": ["x"], "b": [2], "c": [None], "d": [3]}),
        ("> <IC50 (>10)>\n\n1\n\n> DT12 55\n2\n", {"IC50 (>10)": [1], "DT12": [2]}),
        ("> <a>\n1\n\n> <a>\n1\n", {"a": [1]}),
        ("> <a>\n$$$$ a kilo\n", {"a": ["$$$$ a kilo"]}),
    ],
)
def test_fields_and_values(read, fields, expected):
    assert columns(read(f"{block('C')}{fields}\n$$$$\n", "m.sdf")) == expected


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("a remark\n> <y>\n1\n", "line 7: stepped over text that is in no named field"),
        ("> <y>\n1\n\n> 25\nnameless\n", "line 10: stepped over text that is in no named field"),
        ("> <y>\n1\n\nestimated\n", "below the number in 'y'"),
    ],
)
def test_an_irregular_field_gets_one_warning(read, fields, words):
    with pytest.warns(DataWarning, match=f"{words} .and in 2 more molecules") as caught:
        assert columns(read(f"{block('C')}{fields}\n$$$$\n" * 3, "m.sdf")) == {"y": [1] * 3}
    assert len(caught) == 1


def test_files_joined_without_a_line_feed(read):
    data = read(f"{block('C', 'one')}$$$${block('O', 'two')}$$$$", "m.sdf")
    assert (columns(data), data.nodes["element"].tolist()) == ({"name": ["one", "two"]}, ["C", "O"])


@pytest.mark.parametrize("symbol", ["R  ", "R1 ", "R# ", "A  ", "Q  ", "*  "])
def test_every_wildcard_is_a_star(read, symbol):
    expected = bare(read("CC=*"))
    assert bare(read(block("CC=O").replace("O  ", symbol), "m.mol")) == expected
    assert bare(read(ETHANAL.replace("O", symbol), "m.ct")) == expected


@pytest.mark.parametrize("v3000", [False, True])
def test_a_list_of_elements_is_a_wildcard(read, v3000):
    nodes = read(Chem.MolToMolBlock(Chem.MolFromSmarts("[#6]-[#7,#8]"), forceV3000=v3000), "m.mol").nodes
    assert (nodes["element"].tolist(), nodes["hydrogens"][1]) == (["C", "*"], 0)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("m.mol", block("CC").replace("M  END", "A    2\nOMe\nM  END"), "line 8: an atom's alias"),
        ("m.mol", block("*CC* |Sg:n:1,2::ht|"), "a polymer"),
        ("m.mol", block("*CC* |Sg:n:1,2::ht|", forceV3000=True), "a polymer"),
        ("m.smi", "C\nCl[Pt@SP1](Cl)(N)N", "line 2: .*no tetrahedron"),
        ("m.mol", block("CC").replace("M  END", "M  STY  1   1 SUP\nM  SAL   1  2   x\nM  END"), "S-groups"),
        ("m.mol", block("CC |SgD:0:a:b::::|", forceV3000=True).replace("(1 1)", "(1 9)"), "S-groups"),
        ("m.smi", "CC |^1:x| ethane", "an extension between bars"),
        ("m.smi", "CC=[C@]=CC", "an allene"),
        ("m.ct", ETHANAL + "drawn by AB\n", "line 8: stepped over the text below"),
        ("m.ct", ETHANAL.replace("1  1", "1  5"), "line 6: how this bond is drawn"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_read_is_reported(read, name, text, words):
    with pytest.warns(DataWarning, match=words):
        assert len(read(text, name))


def test_the_new_attributes(read):
    data = read("[13CH3][C@H](N)/C=C\\C=O.N#C[2H]")
    assert data.nodes["chirality"].tolist() == ["none", "S", *["none"] * 8]
    assert data.nodes["isotope"].tolist() == [13, *[0] * 8, 2]
    assert data.nodes["hybridization"].tolist() == [*["sp3"] * 3, *["sp2"] * 4, "sp", "sp", "s"]
    bonds = zip(*(data.links[name] for name in ("bond", "stereo", "conjugated")), strict=True)
    assert sorted(bond for bond in bonds if bond[2]) == [
        ("double", "Z", 1),
        ("double", "none", 1),
        ("single", "none", 1),
    ]


ISOMERS = [
    *("N[C@@H](C)C(=O)O", "N[C@H](C)C(=O)O", "NC(C)C(=O)O"),
    *("OC(=O)[C@H](O)[C@@H](O)C(=O)O", "OC(=O)[C@H](O)[C@H](O)C(=O)O", "OC(=O)[C@@H](O)[C@H](O)C(=O)O"),
    *("C[C@H]1CC[C@H](C)CC1", "C[C@H]1CC[C@@H](C)CC1"),
    *("C/C=C/C/C=C\\C", "C/C=C/C/C=C/C", "[13CH3]C(C)C", "CC(C)C", "C[S@](=O)CC", "C[S@@](=O)CC"),
    *("C[C@H](N)[C@H](C)O |&1:1,3|", "C[C@H](N)[C@H](C)O |o1:1,3|", "C[C@H](N)[C@H](C)O"),
]


@pytest.mark.parametrize("options", [{}, {"roots": "all"}, {"hydrogens": "add"}], ids=str)
def test_isomers_differ_and_spellings_do_not(read, options):
    chance, found = random.Random(0), []
    for molecule in map(Chem.MolFromSmiles, ISOMERS):
        count = molecule.GetNumAtoms()
        others = [Chem.RenumberAtoms(molecule, chance.sample(range(count), count)) for _ in range(8)]
        texts = [Chem.MolToCXSmiles(each, canonical=False) for each in (*others, Chem.AddHs(molecule))]
        blocks = [Chem.MolToMolBlock(each, forceV3000=at % 2 == 0) for at, each in enumerate(others)]
        data = read("\n".join(texts), **options), read("$$$$\n".join(blocks), "m.sdf", **options)
        found += {form for each in data for form in forms(each)}
    assert len(found) == len(set(found)) == len(ISOMERS)


def test_stereochemistry_changes_no_dag_that_older_models_see(read):
    def seen(data):
        hidden = dict.fromkeys(set(data.nodes) - set(CONSTITUTION))
        return list(forms(data.with_attributes(nodes=hidden, links={"stereo": None})))

    flat = [Chem.MolToSmiles(Chem.MolFromSmiles(each), isomericSmiles=False) for each in ISOMERS]
    assert seen(read("\n".join(ISOMERS))) == seen(read("\n".join(flat)))


def test_places_in_space_give_stereochemistry(read):
    from rdkit.Chem import rdDistGeom

    for smiles in ("C/C=C/[C@H](N)O", "C/C=C\\[C@@H](N)O"):
        molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
        rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
        atoms = zip(molecule.GetConformer().GetPositions(), molecule.GetAtoms(), strict=True)
        lines = [f"t\n{molecule.GetNumAtoms()} {molecule.GetNumBonds()}"]
        lines += [f"{x:.4f} {y:.4f} {z:.4f} {atom.GetSymbol()}" for (x, y, z), atom in atoms]
        for bond in molecule.GetBonds():
            lines.append(f"{bond.GetBeginAtomIdx() + 1} {bond.GetEndAtomIdx() + 1} {int(bond.GetBondType())}")
        expected = bare(read(smiles))
        assert bare(read("\n".join(lines), "m.ct")) == expected
        assert bare(read(Chem.MolToMolBlock(molecule), "m.mol")) == expected
        assert len(marked(read(smiles).nodes, "chirality") + marked(read(smiles).links, "stereo")) == 2


def test_scaffolds_are_rdkits_and_keep_a_split_apart(read):
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    texts = [
        "CCO",
        "Cc1ccccc1",
        "c1ccccc1C(C)=O",
        "Cn1cccc1.[Na+]",
        "C[n+]1ccccc1",
        "C[C@H]1CCC(=O)[13CH2]C1",
    ]
    texts += ["[2H]c1ccccc1C(=O)NC1CC1", "CC=C1CC1", "CN", "O=S(=O)(c1ccccc1)N1CC1"]
    for options in ({}, {"hydrogens": "add"}, {"roots": "all"}):
        assert read("\n".join(texts), **options).graph["scaffold"].tolist() == list(
            map(MurckoScaffoldSmiles, texts)
        )
    data = read("\n".join(texts))
    a, b = data[::-1].split(0.5, seed=0, by="scaffold")
    assert (len(a), set(a.graph["scaffold"]) & set(b.graph["scaffold"])) == (5, set())
    again = pickle.loads(pickle.dumps(recnet.Structures.concat([data[:3], data[3:]])))
    assert again.to_records() == data.to_records()
    assert read("C1" + "C" * 1000 + "C1").graph["scaffold"].tolist() == [None]


def test_a_column_of_the_table_keeps_its_name(read):
    data = read("smiles,scaffold,isotope\nC1C[13CH2]1,mine,heavy\n", "m.csv")
    assert [data.graph[name][0] for name in ("scaffold", "isotope", "scaffold_")] == [
        "mine",
        "heavy",
        "C1CC1",
    ]
    assert ("isotope" in data.nodes, data.nodes["isotope_"].tolist()) == (False, [0, 0, 13])


def test_the_parts_of_a_salt_stand_in_one_order(read):
    parts = ["[Na+]", "[K+]", "C[C@H](O)C(=O)[O-]", "C[C@@H](O)C(=O)[O-]", "O"]
    texts = "\n".join(".".join(random.Random(seed).sample(parts, 5)) for seed in range(12))
    for roots in ("center", "all"):
        assert len(set(forms(read(texts, roots=roots).with_supersource()))) == 1
    assert read("O.CC").with_supersource().nodes["element"].tolist() == ["O", "C", "C", None]


@pytest.mark.full
def test_the_scaffolds_of_a_public_set(shared):
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    graph = recnet.read(shared / "data/esol/delaney-processed.csv").graph
    np.testing.assert_equal(graph["scaffold"], [MurckoScaffoldSmiles(text) for text in graph["smiles"]])


def test_a_large_molecule_has_its_stereochemistry(read):
    unit = "N[C@@H](C/C=C/C)C(=O)N[C@H](C)C(=O)"
    data = read(unit * 90 + "O")
    assert (
        marked(data.nodes, "chirality") == marked(read(unit + "O").nodes, "chirality") * 90 == ["S", "R"] * 90
    )
    assert marked(data.links, "stereo") == ["E"] * 90
    with pytest.warns(DataWarning, match="too regular"):
        assert marked(read("C" + "[C@H](C)C" * 1500 + "O").nodes, "chirality") == []
