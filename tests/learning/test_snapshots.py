"""Going back to an earlier epoch, where the data reads few rows of an embedding."""

import numpy as np
import pytest

import recnet
from recnet.learning import descent
from tests.model.cases import TAGGER, TREES, interpreted, records, same, snapshot

WORDS = [*(f"unused{number}" for number in range(20)), "good", "bad"]  # `film` takes the slot.
SETTINGS = {"batch_size": 1, "weight_decay": 0.1, "learning_rate": 0.3}
each_backend = pytest.mark.parametrize("backend", ["reference", "compiled"])


def fitted(backend, **options):
    model = interpreted(TAGGER, backend=backend)
    model.prepare(records(*TREES), alphabets={"word": WORDS})
    return model, model.fit(records(*TREES), **SETTINGS, **options)


@each_backend
def test_the_best_epoch_comes_back_whole(backend):
    other = records({"children": [[]], "nodes": {"word": ["good"], "label": [1]}})
    model, history = fitted(backend, epochs=6, patience=6, validation=other)
    assert history.best_epoch < 6
    assert same(snapshot(model), snapshot(fitted(backend, epochs=history.best_epoch)[0]))


@each_backend
@pytest.mark.parametrize("good_epochs", [0, 2])
@pytest.mark.parametrize("interrupted", [False, True])
@pytest.mark.parametrize("row", [WORDS.index("bad"), len(WORDS)])
def test_an_overflow_in_one_row_is_undone(backend, good_epochs, interrupted, row, monkeypatch):
    expected, model = fitted(backend, epochs=good_epochs)[0], fitted(backend, epochs=0)[0]
    take_steps = descent.Descent._take_steps

    def overflowing(self, trainer, order, rates, restart, epoch):
        total = take_steps(self, trainer, order, rates, restart, epoch)
        if epoch == good_epochs:
            trainer._params["E"][row, 0] = np.inf
            if interrupted:
                raise KeyboardInterrupt
        return total

    monkeypatch.setattr(descent.Descent, "_take_steps", overflowing)
    options = SETTINGS | {"epochs": 3, "exact_objective": False}
    if interrupted:
        assert model.fit(records(*TREES), **options).stop_reason == "interrupted"
    else:
        with pytest.raises(recnet.RecnetError, match=f"diverged in epoch {good_epochs + 1}"):
            model.fit(records(*TREES), **options)
    assert same(snapshot(model), snapshot(expected))
