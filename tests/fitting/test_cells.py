"""What a cell means follows from its own text and the model's declaration, never from its neighbours."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import recnet
from recnet import DataWarning, Structures
from recnet.cli import main
from tests.model.cases import interpreted

MODEL = """\
model Codes over dags
input code : categorical(*) optional
state h    : real
param E    : real[code]
h = E[code]
"""
STORED = Path(__file__).parents[1] / "model" / "stored"
LAYOUTS = {
    "csv": lambda cells: "id;code\n" + "".join(f"r;{cell}\n" for cell in cells),
    "smi": lambda cells: "smiles\tcode\n" + "".join(f"C\t{cell}\n" for cell in cells),
    "sdf": lambda cells: "".join(
        f"m\n\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\n{'    0.0000' * 3} C   0  0\nM  END\n"
        f"> <code>\n{cell}\n\n$$$$\n"
        for cell in cells
    ),
    "dot": lambda cells: "".join(f'digraph {{ a [code="{cell}"] }}\n' for cell in cells),
    "nwk": lambda cells: "".join(f"a[&code={cell}];\n" for cell in cells),
    "conllu": lambda cells: "".join(f"# code = {cell}\n1\ta\t_\t_\t_\t_\t0\t_\t_\t_\n\n" for cell in cells),
    "terms": lambda cells: "".join(f"{cell}\n" for cell in cells),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(cells, suffix="csv", name="codes", **options):
    if suffix in ("smi", "sdf"):
        pytest.importorskip("rdkit")
    Path(f"{name}.{suffix}").write_text(LAYOUTS[suffix](cells.split()), encoding="utf-8")
    data = recnet.read(f"{name}.{suffix}", **options)
    return data.with_attributes(nodes={"code": data.nodes.column("symbol")}) if suffix == "terms" else data


def prepared(data, text=MODEL):
    model = interpreted(text)
    model.prepare(data)
    model.params["E"] = np.arange(1, len(model.params["E"]) + 1)
    return model


def categories(model, data):
    """Each row's value in the alphabet; `?` for an unseen one, and `-` for none."""
    names = ["-", *model.alphabets["code"], "?"]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return [names[int(h)] for h in model.states(data)["h"]]


@pytest.mark.parametrize("suffix", LAYOUTS)
def test_codes_that_look_like_numbers(suffix):
    model = prepared(read("250.00 V70.0 401.10 1e3", suffix))
    assert categories(model, read("250.00 401.10 1e3", suffix)) == ["250.00", "401.10", "1e3"]
    assert categories(model, read("401.1 1000", suffix)) == ["?", "?"]
    model = prepared(read("250.00 401.10 1.1 1.10", suffix))
    assert model.alphabets["code"] == ["1.1", "1.10", "250.00", "401.10"]
    assert categories(model, read("V70.0 1.10 1.1 250.00", suffix)) == ["?", "1.10", "1.1", "250.00"]


@pytest.mark.parametrize("known", ["1 2", "1.0 2.5", "1.0 2.50 x", "2,50 -3 None x", "+1 1.1 1.10", "1 x"])
@pytest.mark.parametrize(
    "cell", ["1", "1.0", "1.00", "+1", "1.10", "2.5", "2.50", "2,50", "\N{MINUS SIGN}3", "007"]
)
def test_no_neighbour_changes_a_cell(known, cell):
    model = prepared(read(known))
    found = {categories(model, read(f"{cell} {others}"))[0] for others in ("", "7", "7.50", "word", "7 NaN")}
    assert len(found) == 1


def test_whole_numbers_match_however_a_program_wrote_them():
    assert categories(prepared(read("1 2")), read("2.0 NA 1.0")) == [2, "-", 1]
    model = prepared(read("0.0 1.0 NA"))
    assert model.alphabets["code"] == [0.0, 1.0]
    assert categories(model, read("1 0")) == [1.0, 0.0]
    model.prepare(read("1 0"), alphabets=model.alphabets)
    assert categories(prepared(read("2.50 x")), Structures.from_sequences([[2.5, "2.5"]], "code")) == [
        "2.50",
        "?",
    ]


def test_a_declaration_decides():
    listed = prepared(read("1.10"), MODEL.replace("(*)", '{"1.1", "1.10", None}'))
    assert categories(listed, read("1.10 1.1 None")) == ["1.10", "1.1", "None"]
    counted = prepared(read("1"), MODEL.replace("(*)", "(3)"))
    assert categories(counted, read("2.0 1.00 None +0")) == [2, 1, "-", 0]
    real = interpreted("model M over dags\ninput code : real\nstate h : real\nh = code")
    assert real.states(read("1.1 1.10"))["h"].tolist() == [1.1, 1.1]


def test_a_word_for_nothing_is_a_value_where_the_model_knows_it():
    model = prepared(read("None mild 2"))
    assert categories(model, read("None None")) == ["None", "None"]
    assert categories(model, read("None 2")) == ["None", "2"]
    assert categories(prepared(read("1 2")), read("None mild 2")) == ["-", "?", 2]


def test_cells_last_through_changes_parts_and_saving():
    first, second = read("1.1 1.10 0.5", name="first"), read("1.100 x 1.10", name="second")
    whole = pickle.loads(pickle.dumps(Structures.concat([first, second])))
    for model in (prepared(whole), prepared(["first.csv", "second.csv"])):
        model.save("model")
        again = recnet.load("model", backend="reference")
        assert categories(again, whole[::-1].with_supersource()) == [
            "1.100",
            "x",
            "1.10",
            "1.1",
            "1.10",
            "0.5",
        ]
    prepared(read("0.5 1.0")).save("model")
    assert categories(recnet.load("model", backend="reference"), read("0.50 0.5 1.0")) == ["?", 0.5, 1.0]


def test_keys_are_their_text():
    data = read("1.1 1.10 1.1 2", by="code")
    assert data.graph["code"].tolist() == ["1.1", "1.10", "2"]
    Path("table.csv").write_text("code,y\n2.0,3\n1.10,2\n1.1,1\n")
    assert data.with_table(recnet.read_table("table.csv"), key="code").graph["y"].tolist() == [1, 2, 3]
    trees = read("1.1 1.10", "nwk")
    assert [len(part) for part in trees.split(0.5, seed=0, by="code")] == [1, 1]
    assert Structures.join(trees[:1], trees[1:]).shared().offsets[-1] == 3


def test_the_command_writes_cells_back_as_they_were():
    prepared(read("1.1 1.10")).save("model")
    result = CliRunner().invoke(
        main, ["predict", "model", "codes.csv", "--what", "states", "--backend", "reference", "-o", "out.csv"]
    )
    assert result.exit_code == 0
    assert [line.split(",")[1] for line in Path("out.csv").read_text().splitlines()] == [
        "code",
        "1.1",
        "1.10",
    ]


def test_classes_that_two_files_spell_apart_get_a_warning():
    text = "model M over dags\noutput code : categorical(*)\nparam p : simplex[code]\ncode ~ Categorical(p)"
    with pytest.warns(DataWarning, match=r"both 1 and 1\.0"):
        interpreted(text).fit(Structures.concat([read("1 2"), read("1.0 NA")]), epochs=1, method="gradient")


def test_a_model_that_took_cells_for_numbers_still_matches_them():
    """The file was prepared on the cells `250.00`, `401.10` and `7`."""
    model = recnet.load(STORED / "cells_as_numbers_1.safetensors", backend="reference")
    for others in ("", "V70.0"):
        assert categories(model, read(f"250.00 401.10 7 {others}"))[:3] == [250, 401.1, 7]
