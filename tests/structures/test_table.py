"""Joining a table to structures."""

import pytest

from recnet import DataError, Structures, read_table

DATA = Structures.from_terms(["a", "b", "c"]).with_attributes(graph={"id": ["7", "8", "7"]})


def test_by_position_and_by_key():
    assert DATA.with_table({"y": [1, 2, 3]}).graph["y"].tolist() == [1, 2, 3]
    assert DATA.with_table({"id": [8, 7], "y": [0.5, 2]}, key="id").graph["y"].tolist() == [2, 0.5, 2]
    joined = DATA.with_table(
        {"n": [8, 9], "y": ["u", "v"]}, key=("id", "n"), missing="absent", unused="ignore"
    )
    assert {name: list(values) for name, values in joined.graph.items()} == {
        "id": ["7", "8", "7"],
        "y": [None, "u", None],
    }


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ({"y": [1, 2]}, {}, "2 rows for 3 structures"),
        ({"id": [1, 2, 3]}, {}, "already have `id`"),
        ({"id": [7]}, {"key": "id"}, "structure 1: the table has no row for this structure, '8'"),
        ({"id": [7, 8, 7]}, {"key": "id"}, "row 3 .* repeats that of row 1"),
        ({"id": [7, 8, None]}, {"key": "id"}, "row 3 .* has no value"),
        ({"id": [7, 8, 9]}, {"key": "id", "unused": "error"}, "1 row of the table: `9`"),
        ({"ID": [7, 8]}, {"key": "id"}, "no column `id`; it has `ID`"),
        ({"ID": [7, 8]}, {"key": "ID"}, "no attribute `ID`; they have `id`"),
        ({"id": [7, 8], "y": [1]}, {"key": "id"}, "differ in length"),
        ("targets.csv", {}, "read_table"),
    ],
)
def test_nothing_goes_wrong_in_silence(table, options, words):
    with pytest.raises(DataError, match=words):
        DATA.with_table(table, **options)


def test_unused_rows_are_a_warning():
    with pytest.warns(UserWarning, match="`9`") as caught:
        DATA.with_table({"id": [7, 8, 9]}, key="id")
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,y,name\n8,0.5,x y\n7,2,z\n", {}),
        ("\ufeffid;y;name\r\n8;0,5;x y\r\n7;2;z", {}),
        ('8  0.5 "x y" \n\n 7 2\tz\n', {"columns": ["id", "y", "name"]}),
        ('id y name\n8 0.5 "x y"\n7 2 z\n', {"delimiter": " "}),
        ('id y name\n8 0.5 "x y"\n7 2 z\n', {}),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, options):
    (tmp_path / "t.txt").write_bytes(text.encode())
    joined = DATA.with_table(read_table(tmp_path / "t.txt", **options), key="id")
    assert (joined.graph["y"].tolist(), joined.graph["name"].tolist()) == ([2, 0.5, 2], ["z", "x y", "z"])


def test_the_boiling_points_of_alkanes(shared):
    path = shared / "data/alkanes/dataset_boiling_point_names.txt"
    table = read_table(path, columns=["number", "file", "celsius", "name"])
    data = DATA.with_attributes(graph={"file": ["molecule150.ct", "molecule001.ct", "molecule005.ct"]})
    assert data.with_table(table, key="file", unused="ignore").graph["celsius"].tolist() == [
        174.12,
        -164,
        -0.5,
    ]
