"""A table's rows are joined to nodes, and columns become vectors with absent entries."""

import io
import json

import numpy as np
import pytest
from click.testing import CliRunner

import recnet
from recnet import DataError, DataWarning, Structures
from recnet.cli import main

NEWICK = "(('Homo sapiens':1,Pan_paniscus:1)95:2,gorilla:3);\n(gorilla:1,Homo_sapiens:2);\n"
TREES = recnet.read(io.StringIO(NEWICK))
TRAITS = {"species": ["Pan paniscus", "Homo_sapiens"], "mass": [40, 62], "diet": ["fruit", "all"]}
MASS = [62, 40, None, None, None, None, 62, None]
NAN = np.nan


@pytest.mark.parametrize("key", ["species", ("name", "species")])
def test_rows_go_to_the_tips_of_every_tree(key):
    joined = TREES.with_table(TRAITS, key=key, level="nodes")
    assert joined.nodes["mass"].tolist() == MASS
    assert joined.nodes["diet"][:3].tolist() == ["all", "fruit", None]
    assert list(joined.nodes) == ["name", "length", "mass", "diet"]
    assert not joined.graph


def test_an_exact_spelling_wins_and_rows_may_go_by_position():
    table = {"name": ["Homo sapiens", "Homo_sapiens"], "x": [1, 2]}
    assert TREES.with_table(table, key="name", level="nodes").nodes["x"][[0, 6]].tolist() == [1, 2]
    assert TREES.with_table({"x": range(8)}, level="nodes").nodes["x"].tolist() == [*range(8)]


def test_a_frame_may_have_its_key_as_its_index():
    frame = pytest.importorskip("pandas").DataFrame(TRAITS).set_index("species")
    assert TREES.with_table(frame, key="species", level="nodes").nodes["mass"].tolist() == MASS


def test_a_misspelt_species_is_named():
    with pytest.warns(DataWarning, match=r"(?s)no node .* `Gorila`.*did you mean `gorilla` for `Gorila`"):
        TREES.with_table({"name": ["Gorila", "Pan_paniscus"], "x": [1, 2]}, key="name", level="nodes")


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ({"name": ["cat"], "x": [1]}, {"key": "name"}, "no node has the `name` of 1 row"),
        ({"name": ["gorilla", "gorilla"]}, {"key": "name"}, "repeats that of row 1"),
        ({"name": ["gorilla"], "length": [1]}, {"key": "name"}, r"nodes already have `length`.*\(nodes="),
        (TRAITS, {"key": "species", "missing": "error"}, "node 2: the table has no row for this node, '95'"),
        (TRAITS, {"key": "name"}, "help: a key of two names"),
        (TRAITS, {"key": ("name", "species"), "level": "graph"}, 'help: `level="nodes"`'),
        (TRAITS, {}, "2 rows for 8 nodes"),
    ],
)
def test_tables_that_do_not_fit(table, options, words):
    with pytest.raises(DataError, match=words):
        TREES.with_table(table, **{"level": "nodes", **options})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "apes.nwk").write_text(NEWICK)
    (tmp_path / "traits.csv").write_text("species,mass\nPan paniscus,40\nHomo sapiens,62\n")
    (tmp_path / "a.csv").write_text("id,y1,y2,z\na,1,,5\nb,,,\nc,0,1,6\n")
    (tmp_path / "b.csv").write_text("id,y2,y1,z\na,7,8,9\n")


def test_the_command_joins_a_table(files):
    options = ["table=traits.csv", "table_key=name,species", "table_level=nodes"]
    flags = [word for option in options for word in ("--data-option", option)]
    result = CliRunner().invoke(
        main, ["data", "apes.nwk", "--format", "json", *flags], catch_exceptions=False
    )
    assert result.exit_code == 0, result.stderr
    mass = json.loads(result.stdout)["attributes"][-1]
    assert (mass["name"], mass["level"], mass["present"]) == ("mass", "nodes", 3)
    with pytest.raises(DataError, match="`table_key` needs `table`"):
        recnet.read("apes.nwk", table_key="species")


@pytest.mark.parametrize("vectors", [{"v": ["y*", "z"]}, "v:y1,y2,z", ["v:y?", "v:z"]])
def test_columns_become_a_vector(files, vectors):
    found = recnet.read("a.csv", vectors=vectors).nodes["v"]
    np.testing.assert_array_equal(found, [[1, NAN, 5], [NAN] * 3, [0, 1, 6]])


@pytest.mark.parametrize(
    ("vectors", "words"),
    [
        ("v:w*", "no attribute matches `w"),
        ("v:id", "line 2.*in `id`, an entry of `v`, 'a' is not a number"),
        ("z:y*", "already an attribute `z`"),
        ("y1,y2", "must name each vector"),
    ],
)
def test_vectors_that_cannot_be_made(files, vectors, words):
    with pytest.raises(DataError, match=words):
        recnet.read("a.csv", vectors=vectors)


def test_a_model_remembers_the_columns_of_a_vector_by_name(files, tmp_path):
    (tmp_path / "a.csv").write_text("y1,y2\n1,2\n3,5\n")
    text = "model M over sequences\noutput v : real[2]\nparam m : real[2]\nv ~ Normal(m, 1)\n"
    model = recnet.compile_source(text, backend="reference")
    model.prepare(recnet.read("a.csv", vectors="v:y*"))
    model.save("m.safetensors")
    model = recnet.load("m.safetensors", backend="reference")
    assert model.read_options == {"vectors": ["v:y1", "v:y2"]}
    model.params["m"] = [8, 7]
    assert model.log_likelihood(["b.csv"]) == pytest.approx(-np.log(2 * np.pi))
    with pytest.raises(DataError, match="vectors have different entries"):
        model.fit(["a.csv", "b.csv"], read_options={"vectors": "v:y*"})


@pytest.mark.parametrize(
    "values",
    [
        [[1, None], [None, None], [0, 1]],
        [[1.0, NAN], None, [0, 1]],
        [[True, None], [None, None], [False, True]],
        np.array([[1, NAN], [NAN, NAN], [0, 1]]),
        np.ma.masked_invalid([[1, NAN], [NAN, NAN], [0, 1]]),
    ],
)
def test_absent_entries_survive_json_lines_subsets_and_concat(values, tmp_path):
    data = Structures.from_terms(["a", "b", "c"]).with_attributes(graph={"v": values})
    recnet.write(data, tmp_path / "v.jsonl")
    for each in (data, recnet.read(tmp_path / "v.jsonl"), Structures.concat(data)):
        np.testing.assert_array_equal(each.graph.column("v").entries(), [[1, NAN], [NAN, NAN], [0, 1]])


def test_absent_entries_come_from_pandas_and_go_back():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1, None], "b": [None, 0]}, dtype="Int64")
    data = Structures.from_terms(["a", "b"]).with_attributes(graph={"v": frame})
    np.testing.assert_array_equal(data.to_pandas("graph"), [[1, NAN], [NAN, 0]])


def test_public_tables(shared):
    folder = shared / "data"
    for name, column, tips in (("sunfish", "feeding.mode", 28), ("mammals", "log_body_mass", 49)):
        table = recnet.read_table(folder / name / "traits.csv")
        tree = recnet.read(folder / name / "tree.nwk").with_table(table, key="species", level="nodes")
        assert tree.nodes.column(column).present.tolist() == (tree.outdegrees == 0).tolist()
        assert len(table[column]) == tips


def test_the_command_fits_and_predicts_a_vector_with_empty_cells(files, tmp_path):
    text = "model M over sequences\noutput v : real[2]\nparam m : real[2]\nv ~ Normal(m, 1)\n"
    (tmp_path / "m.rn").write_text(text)
    for line in ("fit m.rn a.csv -q -o f --data-option vectors=v:y*", "predict f a.csv -o p.csv"):
        result = CliRunner().invoke(main, [*line.split(), "--backend=reference"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
    table = recnet.read_table("p.csv")
    assert list(table) == ["id", "y1", "y2", "z", "structure", "node", "v[0]", "v[1]"]
    # The estimates are the means of the cells that are filled.
    assert (table["v[0]"][0], table["v[1]"][0]) == pytest.approx((0.5, 1), abs=1e-4)
