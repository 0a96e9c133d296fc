"""A checkpoint's file: what is refused, and what survives a fault."""

import errno
import io
import itertools
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import recnet
from recnet.learning.descent import Descent
from recnet.storage import checkpoints, load_saved, read_saved, write_saved
from tests.learning.mixtures import GAUSSIAN, chain, regimes, sequences
from tests.model.cases import (
    LINE,
    TAGGER,
    TREES,
    interpreted,
    line_data,
    points,
    records,
    same,
    snapshot,
    trees,
)

STORED = Path(__file__).parents[1] / "model" / "stored" / "checkpoint_2.safetensors"
RELABELLED = records(*TREES[:2], {"children": [[]], "nodes": {"word": ["bad"], "label": [1]}})


@pytest.fixture
def file(tmp_path):
    interpreted(TAGGER).fit(trees(), epochs=2, checkpoint=tmp_path / "c")
    return tmp_path / "c"


def resume(file, model=None, **options):
    model = model or interpreted(TAGGER)
    return model.fit(**{"data": trees(), "epochs": 3, "checkpoint": file, "resume": True} | options)


def test_without_a_file_it_starts_afresh_and_says_so(tmp_path):
    with pytest.warns(UserWarning, match="no checkpoint .*new yet, so the fit starts afresh") as caught:
        assert resume(tmp_path / "new") == interpreted(TAGGER).fit(trees(), epochs=3)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("compiling", "fitting", "words"),
    [
        ({"text": TAGGER.replace("tanh", "relu")}, {}, "another model: the texts differ at line 9"),
        ({"constants": {"n": 2}}, {}, "the constant `n` was 3, and is now 2"),
        ({"dtype": "float32"}, {}, "`dtype` was float64"),
        ({"seed": 1}, {}, "`seed` was 0"),
        ({"backend": "compiled"}, {}, "`backend` was reference"),
        ({}, {"data": RELABELLED}, "the data was 3 structures of 7 nodes"),
        ({}, {"data": records(*TREES[::-1])}, "the data was"),
        ({}, {"data": [trees()]}, "in parts"),
        ({}, {"validation": trees()}, "the validation data was not given"),
        ({}, {"learning_rate": 0.5, "clip": 1}, "`learning_rate` was 0.01, and is now 0.5; `clip` was"),
        ({}, {"patience": 7}, "`patience` was not given"),
        ({}, {"restarts": 2}, "`restarts` was not given, and is now 2"),
        ({}, {"method": "em"}, "`method` was gradient"),
        ({}, {"epochs": 1}, "has 2 epochs, and `epochs` is 1"),
    ],
)
def test_another_fit_is_refused_and_nothing_changes(file, compiling, fitting, words):
    model, content = interpreted(**{"text": TAGGER} | compiling), file.read_bytes()
    before = snapshot(model)
    with pytest.raises(recnet.RecnetError, match=f"c: cannot resume: .*{words}"):
        resume(file, model, **fitting)
    assert same(snapshot(model), before)
    assert file.read_bytes() == content


def test_other_alphabets_and_fixed_values_are_refused(file):
    (model := interpreted(TAGGER)).prepare(trees(), alphabets={"word": ["film", "good", "bad"]})
    with pytest.raises(recnet.RecnetError, match="the alphabet of `word` differs"):
        resume(file, model)
    model = interpreted(LINE.replace("param w, b : real", "param w : real\nparam b : real = 1 fixed"))
    model.fit(line_data(), epochs=1, checkpoint=file)
    model.params["b"] = 2
    with pytest.raises(recnet.RecnetError, match="the fixed parameter `b`"):
        resume(file, model, data=line_data())


def test_another_thread_count_only_warns(file):
    data, options = regimes((30,) * 9), {"inference": "mean-field", "tolerance": 0}
    one, two, whole = (recnet.compile_source(GAUSSIAN, threads=count) for count in (1, 2, 1))
    one.fit(data, epochs=3, checkpoint=file, **options)
    with pytest.warns(UserWarning, match="`threads` was 1, and is now 2") as caught:
        history = resume(file, two, data=data, epochs=6, **options)
    assert caught[0].filename == __file__
    assert history.objective == pytest.approx(whole.fit(data, epochs=6, **options).objective)


def test_a_plain_model_is_no_checkpoint_and_a_loaded_checkpoint_saves_as_one(file):
    recnet.load(file, backend="reference").save(file)
    with safe_open(file, "np") as opened:
        assert opened.metadata()["format_version"] == "1"
    with pytest.raises(recnet.ModelError, match="a saved model, but no checkpoint"):
        resume(file)


def test_a_cut_altered_or_newer_checkpoint_is_refused_and_left_alone(file):
    content = file.read_bytes()
    for place in range(0, len(content), 7):
        changed = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for broken in (content[:place], changed):
            with pytest.raises(recnet.ModelError, match="the_file"):
                read_saved(io.BytesIO(broken), "the_file")
    with safe_open(file, "np") as opened:
        save_file(load_file(file), file.with_name("newer"), opened.metadata() | {"format_version": "3"})
    with pytest.raises(recnet.ModelError, match="newer: the file has format version 3"):
        resume(file.with_name("newer"))
    file.write_bytes(content[:-1])
    with pytest.raises(recnet.ModelError, match="cut short"):
        resume(file)
    assert file.read_bytes() == content[:-1]


@pytest.mark.parametrize(
    ("text", "data"), [(TAGGER, trees()), (GAUSSIAN, regimes((5,)))], ids=["steps", "em"]
)
def test_arrays_that_do_not_fit_are_refused_despite_the_checksum(file, text, data):
    model = interpreted(text)
    model.fit(data, epochs=2, checkpoint=file)
    saved = load_saved(str(file))
    for section, groups in saved.checkpoint.arrays.items():
        for group in (name for name, arrays in groups.items() if arrays):
            wrong = {name: np.zeros((7, 5)) for name in groups[group]}
            arrays = saved.checkpoint.arrays | {section: groups | {group: wrong}}
            with file.open("wb") as stream:
                write_saved(replace(saved, checkpoint=replace(saved.checkpoint, arrays=arrays)), stream)
            with pytest.raises(recnet.ModelError, match="damaged"):
                resume(file, model, data=data)


@pytest.mark.filterwarnings("ignore:.*recnet's version")
def test_the_stored_checkpoint_resumes(tmp_path):
    options = {"epochs": 4, "batch_size": 2, "validation": trees()}
    model, whole = (interpreted(TAGGER, constants={"n": 2}) for _ in range(2))
    assert recnet.load(STORED, backend="reference").alphabets["word"] == ["bad", "film", "good"]
    history = resume(shutil.copy(STORED, tmp_path), model, **options)
    expected = whole.fit(trees(), learning_rate=0.01, **options)
    assert history.objective == pytest.approx(expected.objective, rel=1e-12)
    for name, array in whole.params.items():
        assert model.params[name] == pytest.approx(array, rel=1e-9)


@pytest.mark.filterwarnings("ignore:.*recnet's version")
def test_stored_checkpoints_go_on_as_they_did_in_recnet_0_2(tmp_path):
    """The figures are that release's own, for unbroken fits."""
    model = chain("output n : count", "param a : real[X]", "n ~ Poisson(exp(a[X]))")
    file = shutil.copy(STORED.with_stem("checkpoint_2_em"), tmp_path)
    history = resume(file, model, data=sequences(n=[1, 0, 2, 9, 7, 8, 1, 2, 12, 6]), epochs=5)
    assert history.objective[2:] == pytest.approx([-22.911317385, -22.911317330, -22.911317330], abs=1e-7)

    model = recnet.compile_source(LINE, backend="reference")
    file = shutil.copy(STORED.with_stem("checkpoint_2_line"), tmp_path)
    history = resume(file, model, data=line_data(4), epochs=5, batch_size=2)
    assert history.objective[2:] == pytest.approx([-8.998308129752, -8.859361897763, -8.727062612506])
    assert model.dtype == np.float32


@pytest.mark.parametrize(
    ("name", "words"), [("none/c", "does not exist"), (".", "is a folder"), (os.devnull, "must be a file")]
)
def test_an_unwritable_path_is_reported_before_training(tmp_path, monkeypatch, name, words):
    monkeypatch.delattr(Descent, "run")
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(TAGGER).fit(trees(), checkpoint=tmp_path / name)


@pytest.mark.parametrize(("full", "messages", "epochs"), [(range(2, 4), 1, 5), (range(2, 99), 2, 2)])
def test_a_disk_that_fills_does_not_lose_the_training(file, monkeypatch, full, messages, epochs):
    model, whole, calls = interpreted(TAGGER), interpreted(TAGGER), itertools.count()

    def fsync(_):
        if next(calls) in full:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoints, "WORK_PER_WRITE", 0)
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.warns(UserWarning, match="the disk is full.*the fit goes on|lacks the end") as caught:
        assert model.fit(trees(), epochs=5, checkpoint=file) == whole.fit(trees(), epochs=5)
    assert same(snapshot(model), snapshot(whole))
    assert (len(caught), load_saved(str(file)).epochs) == (messages, epochs)
    assert list(file.parent.iterdir()) == [file]


def test_quick_epochs_are_not_all_written_but_the_last_is(file, monkeypatch):
    written = []
    monkeypatch.setattr(checkpoints, "WORK_PER_WRITE", 1e9)
    monkeypatch.setattr(checkpoints, "write_saved", lambda saved, _: written.append(saved.epochs))
    interpreted(TAGGER).fit(trees(), epochs=5, checkpoint=file)
    assert written == [1, 5]


def test_after_divergence_it_holds_the_last_good_epoch(file):
    options = {"epochs": 9, "optimizer": "sgd", "learning_rate": 1e60, "checkpoint": file}
    for again in (False, True):
        (model := interpreted(LINE)).params["b"] = 0
        with pytest.raises(recnet.RecnetError, match="diverged in epoch 3"):
            model.fit(points(x=[0], y=[1]), resume=again, **options)
        assert recnet.load(file, backend="reference").params["b"] == pytest.approx(-1e120)


def test_a_search_takes_none(file):
    with pytest.raises(recnet.RecnetError, match="each point of the grid"):
        recnet.select("m.rn", trees(), constants={"n": [1, 2]}, checkpoint=file)
