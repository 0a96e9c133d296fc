"""A fit that Ctrl-C or divergence ends, or that runs away, loses nothing that was good."""

import json
import warnings

import pytest

import recnet
from recnet.learning.progress import Progress
from tests.learning.test_resuming import CONTRARY, STEPS, stop_at
from tests.model.cases import LINE, TAGGER, TREES, interpreted, line_data, same, snapshot, trees

RUNAWAY = {"optimizer": "sgd", "learning_rate": 1e3}


def flat_line():
    """Least squares, its default start, would leave no gradient to run away with."""
    (model := interpreted(LINE)).params.update({"w": 0, "b": 0})
    return model


@pytest.mark.parametrize("seed", range(4))
def test_an_interrupted_restart_competes_with_its_best_epoch(seed, monkeypatch):
    options = STEPS | {"validation": CONTRARY, "epochs": 6, "patience": 9, "batch_size": 3}
    first = interpreted(TAGGER, seed=seed).fit(trees(), **options)
    model = interpreted(TAGGER, seed=seed)
    stop_at(monkeypatch, 11, KeyboardInterrupt)
    history = model.fit(trees(), restarts=3, **options)
    assert history.stop_reason == "interrupted"
    assert model.score(CONTRARY) == history.validation[history.best_epoch - 1]
    assert model.score(CONTRARY)["log_likelihood"] >= max(each["log_likelihood"] for each in first.validation)


def test_divergence_goes_back_to_the_best_validated_epoch(tmp_path):
    data, model, expected = line_data(), flat_line(), flat_line()
    expected.fit(data, epochs=1, **RUNAWAY)
    with pytest.raises(recnet.RecnetError, match="as they were after epoch 1, the best"):
        model.fit(data, validation=data, epochs=200, patience=200, checkpoint=tmp_path / "c", **RUNAWAY)
    assert same(snapshot(model), snapshot(expected))
    assert same(snapshot(recnet.load(tmp_path / "c", backend="reference")), snapshot(expected))


def test_a_runaway_that_stays_finite_is_no_silent_success():
    with pytest.warns(UserWarning, match="the objective fell from(.|\\n)*learning rate from 1000") as caught:
        flat_line().fit(line_data(), epochs=4, **RUNAWAY)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        flat_line().fit(line_data(), epochs=4, validation=line_data(), **RUNAWAY)


def test_a_checkpoint_stays_where_it_was_named(tmp_path, monkeypatch):
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Progress, "finish_epoch", lambda *_: monkeypatch.chdir(other))
    model = interpreted(LINE)
    model.fit(line_data(), epochs=3, checkpoint="c")
    assert list(other.iterdir()) == []
    assert same(snapshot(recnet.load(tmp_path / "c", backend="reference")), snapshot(model))


@pytest.mark.parametrize("name", ["model.rn", "train.jsonl", "dev.jsonl"])
def test_a_checkpoint_replaces_no_input(name, tmp_path):
    files = {"model.rn": TAGGER, "train.jsonl": json.dumps(TREES[0]), "dev.jsonl": json.dumps(TREES[1])}
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    model = recnet.compile(tmp_path / "model.rn", backend="reference")
    with pytest.raises(recnet.RecnetError, match="would overwrite the input"):
        model.fit([tmp_path / "train.jsonl"], validation=[tmp_path / "dev.jsonl"], checkpoint=tmp_path / name)
    assert (tmp_path / name).read_text() == files[name]
