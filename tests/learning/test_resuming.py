"""A fit that is stopped and resumed ends in the same bits as one that never stopped."""

import itertools
from dataclasses import dataclass, field

import pytest

import recnet
from recnet.learning.descent import Descent
from recnet.learning.progress import Progress
from recnet.storage import checkpoints
from tests.learning.mixtures import CHAIN, GAUSSIAN, regimes, sequences
from tests.model.cases import LINE, TAGGER, TREES, interpreted, line_data, records, same, snapshot, trees

DROPOUT = TAGGER.replace("C @ h)", "C @ dropout(h, 0.3))")
HYBRID = CHAIN + (
    "input u : real\noutput y : real\nparam mu : real[X]\nparam w : real\n"
    "param sd : positive\ny ~ Normal(mu[X] + w * u, sd)\n"
)
WORDS = "model Words over nodes\noutput w : categorical(*)\nparam p : simplex[w]\nw ~ Categorical(p)\n"
CONTRARY = records({"children": [[]], "nodes": {"word": ["good"], "label": [1]}})
UNUSED = {"word": [*(f"unused{number}" for number in range(20)), "good", "bad"]}
# Regimes that overlap, so that where a mean field starts shows in where it ends.
BLURRED = sequences(y=[0.1, 0.5, -0.3, 0.2, 0.9, -0.1])
SHORT, OTHER = regimes((4, 3)), regimes((4,), seed=1)


@dataclass
class Case:
    text: str
    data: object
    options: dict = field(default_factory=dict)
    backend: str = "reference"
    alphabets: dict | None = None

    def model(self):
        model = interpreted(self.text, backend=self.backend, threads=1)
        if self.alphabets:
            model.prepare(self.data, alphabets=self.alphabets)
        return model

    def fit(self, epochs, model=None, **options):
        model = model or self.model()
        return model, model.fit(self.data, epochs=epochs, **self.options, **options)


STEPS = {"batch_size": 2, "learning_rate": 0.3}
FIELD = {"inference": "mean-field", "validation": OTHER}
CASES = {
    "adam with dropout": Case(DROPOUT, trees(), STEPS),
    "an early best epoch": Case(TAGGER, trees(), STEPS | {"validation": CONTRARY, "patience": 9}),
    "early stopping": Case(TAGGER, trees(), STEPS | {"validation": CONTRARY, "patience": 1}),
    "restarts": Case(DROPOUT, trees(), STEPS | {"restarts": 3}),
    "a slot": Case(WORDS, records(*({"nodes": {"w": [w]}} for w in "aab")), STEPS | {"learning_rate": 2}),
    "parts": Case(DROPOUT, [records(*TREES[:2]), records(TREES[2])], STEPS),
    "em that converges": Case(GAUSSIAN, SHORT, {"tolerance": 0.5}),
    "em with quasi-Newton steps": Case(HYBRID, regimes((30,)), {"tolerance": 0}, "compiled"),
    "em under mean field": Case(GAUSSIAN, BLURRED, FIELD | {"tolerance": 0}),
    "compiled": Case(TAGGER, trees(), STEPS | {"restarts": 2, "validation": CONTRARY}, "compiled", UNUSED),
    "compiled running": Case(TAGGER, records(*TREES * 99), STEPS | {"exact_objective": False}, "compiled"),
    "compiled em": Case(GAUSSIAN, regimes(), {"restarts": 2}, "compiled"),
    "compiled em under mean field": Case(GAUSSIAN, regimes(), FIELD | {"restarts": 2}, "compiled"),
    "compiled steps under mean field": Case(GAUSSIAN, BLURRED, FIELD | {"method": "gradient"}, "compiled"),
}
SLOW_CASES = {
    "adagrad": Case(TAGGER, trees(), STEPS | {"optimizer": "adagrad", "weight_decay": 0.1}),
    "running objective": Case(LINE, line_data(), {"batch_size": 1, "exact_objective": False}),
    "em": Case(GAUSSIAN, SHORT, {"restarts": 2, "validation": OTHER}),
    "steps under mean field": Case(GAUSSIAN, SHORT, FIELD | {"method": "gradient"}),
    "em on parts": Case(GAUSSIAN, [SHORT, OTHER]),
    "compiled dropout": Case(DROPOUT, trees(), STEPS, "compiled"),
    "interpreted quasi-Newton steps": Case(HYBRID, regimes(), {"tolerance": 0}),
}
each_case = pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=name) for name, case in CASES.items()]
    + [pytest.param(case, id=name, marks=pytest.mark.full) for name, case in SLOW_CASES.items()],
)
pytestmark = pytest.mark.filterwarnings("ignore:.*has collapsed")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "checkpoint"


def as_saved(model, file):
    model.save(file.with_name("model"))
    return file.with_name("model").read_bytes()


def stop_at(patch, count, error):
    calls = itertools.count(1)

    def advance(*_):
        if next(calls) == count:
            raise error

    patch.setattr(Progress, "advance", advance)


@each_case
def test_more_epochs_and_ctrl_c(case, file, monkeypatch):
    whole, expected = case.fit(6)
    wanted = expected, as_saved(whole, file)

    model, _ = case.fit(3, checkpoint=file)
    assert same(snapshot(recnet.load(file, backend="reference")), snapshot(model))
    model, history = case.fit(6, model, checkpoint=file, resume=True)
    assert (history, as_saved(model, file)) == wanted

    with monkeypatch.context() as patch:
        stop_at(patch, min(len(expected.objective), 4), KeyboardInterrupt)
        model, history = case.fit(6, checkpoint=file)
    assert history.stop_reason == "interrupted"
    stored = recnet.load(file, backend="reference")
    if history.validation and history.best_epoch is None:  # The model is left between two epochs.
        best = max(scores["log_likelihood"] for scores in history.validation)
        inference = case.options.get("inference", "exact")
        found = stored.score(case.options["validation"], inference=inference)["log_likelihood"]
        assert found == pytest.approx(best)
    else:
        assert same(snapshot(stored), snapshot(model))
    for _ in range(2):  # The second time there is nothing left to do.
        model, history = case.fit(6, checkpoint=file, resume=True)
        assert (history, as_saved(model, file)) == wanted


@pytest.mark.parametrize("name", ["compiled", "compiled em under mean field"])
def test_every_file_on_the_way_resumes_alike(name, file, monkeypatch):
    case, files = CASES[name], []
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "WORK_PER_WRITE", 0)
        patch.setattr(Progress, "finish_epoch", lambda *_: files.append(file.read_bytes()))
        whole, expected = case.fit(4, checkpoint=file)
    assert len(set(files)) >= 6
    for content in files:
        file.write_bytes(content)
        model, history = case.fit(4, checkpoint=file, resume=True)
        assert (history, as_saved(model, file)) == (expected, as_saved(whole, file))


def test_no_epoch_is_run_twice(file, monkeypatch):
    case, epochs, take_steps = CASES["restarts"], [], Descent._take_steps
    monkeypatch.setattr(Descent, "_take_steps", lambda *a: epochs.append(a[-2:]) or take_steps(*a))
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "finish_epoch", lambda *_: 1 / (len(epochs) - 3))
        patch.setattr(checkpoints, "WORK_PER_WRITE", 1e9)
        with pytest.raises(ZeroDivisionError):
            case.fit(2, checkpoint=file)
    case.fit(2, checkpoint=file, resume=True)
    assert epochs == list(itertools.product(range(3), range(2)))


def test_the_default_patience_grows_with_the_epochs(file):
    case = Case(TAGGER, trees(), STEPS | {"validation": CONTRARY})
    first = case.fit(12, checkpoint=file)[1]
    longer = case.fit(24, checkpoint=file, resume=True)[1]
    assert first.stop_reason == longer.stop_reason == "early_stopping"
    assert len(first.objective) < len(longer.objective)
    assert longer == case.fit(24)[1]


def test_a_second_fit_resumes_from_its_own_start(file):
    case = CASES["adam with dropout"]
    case.fit(2, case.fit(2)[0], checkpoint=file)
    model, history = case.fit(4, checkpoint=file, resume=True)
    whole, expected = case.fit(4, case.fit(2)[0])
    assert (history, as_saved(model, file)) == (expected, as_saved(whole, file))
