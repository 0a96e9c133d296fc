import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import recnet
from recnet.storage import read_saved, write_saved
from tests.model.cases import LINE, TAGGER, interpreted, same, snapshot, tagger, trees

STORED = Path(__file__).parent / "stored"


def load(path):
    return recnet.load(path, backend="reference")


@pytest.fixture
def saved(tmp_path):
    tagger(constants={"n": 2}).save(tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def metadata_of(path):
    with safe_open(path, "np") as file:
        return file.metadata()


def test_a_loaded_model_is_the_same_and_trains_on_alike(tmp_path):
    model = tagger(constants={"n": 2}, dtype="float32", seed=5)
    model.fit(trees(), epochs=1, batch_size=1)
    model.save(tmp_path / "m.safetensors")
    loaded = load(tmp_path / "m.safetensors")
    assert (loaded.alphabets, loaded.dtype) == (model.alphabets, np.float32)
    for one in (model, loaded):
        one.fit(trees(), epochs=3, batch_size=1)
    assert same(snapshot(loaded), snapshot(model))


def test_scalars_keep_their_shape(tmp_path):
    model = interpreted(LINE)
    model.save(tmp_path / "m")
    assert same(snapshot(load(tmp_path / "m")), snapshot(model))


def test_the_file_is_plain_safetensors_and_repeats_byte_for_byte(saved, tmp_path):
    assert same(load_file(saved), snapshot(load(saved)))
    assert (metadata_of(saved)["model"], metadata_of(saved)["format_version"]) == (TAGGER, "1")
    load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_the_stored_file_of_version_1_opens():
    model = load(STORED / "version_1.safetensors")
    assert model.alphabets == {"word": ["bad", "film", "good"], "label": [0, 1, 2]}
    assert model.params["A1"].tolist() == [[0.5, 0], [0, 0.5]]
    assert model.predict(trees())["label"].tolist() == [2, 1, 2, 0, 0, 1, 0]


def test_every_cut_and_every_changed_byte_is_refused(saved):
    content = saved.read_bytes()
    for place in range(len(content)):
        changed = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for broken in (content[:place], changed):
            with pytest.raises(recnet.ModelError, match="the_file"):
                read_saved(io.BytesIO(broken), "the_file")


def test_foreign_and_newer_files_are_refused_by_name(saved, tmp_path):
    save_file({"w": np.zeros(2)}, tmp_path / "foreign")
    save_file(load_file(saved), tmp_path / "newer", metadata_of(saved) | {"format_version": "2"})
    (tmp_path / "text.rn").write_text(TAGGER)
    expected = {
        "foreign": "did not write",
        "newer": "version 2",
        "text.rn": "fitted first",
        "none": "No such file",
    }
    for name, words in expected.items():
        with pytest.raises(recnet.ModelError, match=f"{name}.*{words}"):
            load(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: replace(s, params=dict(s.params) | {"C": np.zeros((1, 1))}), "shape"),
        (lambda s: replace(s, params=dict(s.params) | {"C": np.full((3, 2), np.nan)}), "finite"),
        (lambda s: replace(s, params={"C": s.params["C"]}), "`A1`"),
        (lambda s: replace(s, alphabets={}), "parameters"),
        (lambda s: replace(s, alphabets=dict(s.alphabets) | {"label": s.alphabets["word"]}), "`label`"),
        (lambda s: replace(s, dtype="float32"), "dtype"),
        (lambda s: replace(s, seed=-1), "seed"),
    ],
)
def test_a_file_that_contradicts_its_model_is_refused_despite_its_checksum(saved, change, words):
    contents = change(read_saved(io.BytesIO(saved.read_bytes()), "m"))
    with saved.open("wb") as stream:
        write_saved(contents, stream)
    with pytest.raises(recnet.ModelError, match=f"damaged.*{words}"):
        load(saved)


def test_a_failed_save_leaves_the_old_file(saved):
    before, spoiled = saved.read_bytes(), tagger()
    spoiled.params["C"][0, 0] = np.nan
    for model, words in ((spoiled, "finite"), (interpreted(TAGGER), "prepare")):
        with pytest.raises(recnet.RecnetError, match=words):
            model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_warm_load_imports_no_heavy_library(tmp_path):
    tagger(backend="compiled").save(tmp_path / "m")
    script = (
        "import sys, recnet\n"
        "data = recnet.Structures.from_records([{'nodes': {'word': ['bad'], 'label': [0]}}])\n"
        "model = recnet.load(sys.argv[1]); model.predict(data); model.score(data)\n"
        "heavy = {'lark', 'sympy', 'networkx', 'rich', 'click', 'Cython', 'setuptools'}\n"
        "print(sorted(heavy & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "m"], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
