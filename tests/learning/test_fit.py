import numpy as np
import pytest

import recnet
from recnet.learning import descent
from recnet.learning.settings import Options, Traits, choose_settings
from recnet.reference.trainer import ReferenceTrainer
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
    tagger,
    trees,
)

WELLS = (
    "model M over nodes\ninput x : real\nparam w : real = uniform(-2, 2)\npenalty (w * w - 1) ** 2 + x * w\n"
)


def line(w=0.0, b=0.0):
    model = interpreted(LINE)
    model.params.update({"w": w, "b": b})
    return model


def watch_runs(monkeypatch, before_run):
    run = ReferenceTrainer.run
    monkeypatch.setattr(
        ReferenceTrainer, "run", lambda self, *work: (before_run(work[0]), run(self, *work))[1]
    )


def test_a_step_follows_the_mean_gradient():
    model, data = line(0.5, -1), line_data()
    x, y = data.nodes["x"], data.nodes["y"]
    errors = y - (0.5 * x - 1)
    history = model.fit(data, epochs=1, optimizer="sgd", learning_rate=0.1)
    assert model.params["w"] == pytest.approx(0.5 + 0.1 * (errors * x).mean())
    assert model.params["b"] == pytest.approx(-1 + 0.1 * errors.mean())
    assert (history.stop_reason, history.objective) == ("epochs", [model.objective(data)])


def test_weight_decay_and_clip_reach_the_step():
    model = line(3, 0)
    model.fit(points(x=[0], y=[100]), epochs=1, optimizer="sgd", learning_rate=0.1, weight_decay=0.5, clip=2)
    assert (model.params["w"], model.params["b"]) == pytest.approx((3 - 0.1 * 0.5 * 3, 0.1 * 2))


def test_without_a_number_of_epochs_it_converges_to_least_squares():
    model, data = line(), line_data(4)
    history = model.fit(data, optimizer="sgd", learning_rate=0.5)
    assert history.stop_reason == "converged"
    expected = np.polyfit(data.nodes["x"], data.nodes["y"], 1)
    assert (model.params["w"], model.params["b"]) == pytest.approx(expected, abs=0.01)


def test_the_running_objective_is_that_before_each_step():
    model, data = line(), line_data()
    before = model.objective(data)
    assert model.fit(data, epochs=1, exact_objective=False).objective == pytest.approx([before])


def test_each_epoch_of_each_fit_has_its_own_seeded_order(monkeypatch):
    taken = []
    watch_runs(monkeypatch, lambda order: taken.extend(order.tolist()))

    def orders(seed):
        taken.clear()
        model = interpreted(LINE, seed=seed)
        for _ in range(2):
            model.fit(line_data(12), epochs=2, batch_size=5)
        return [tuple(taken[start : start + 12]) for start in range(0, 48, 12)]

    first = orders(0)
    assert all(sorted(order) == list(range(12)) for order in first)
    assert len(set(first)) == 4
    assert orders(0) == first != orders(1)


def test_a_second_fit_draws_other_masks():
    text = "model M over nodes\nparam w : real[40] = 0\npenalty sum(dropout(w, 0.5))\n"
    model, masks = interpreted(text), []
    for _ in range(2):
        before = model.params["w"]
        model.fit(points(x=[0]), epochs=1, optimizer="sgd")
        masks.append((model.params["w"] != before).tolist())
    assert 0 < sum(masks[0]) < 40
    assert masks[0] != masks[1]


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_the_size_of_the_calls_does_not_change_the_result(backend, monkeypatch):
    results = []
    for seconds in (0.0, 1e9):
        monkeypatch.setattr(descent, "SECONDS_PER_CALL", seconds)
        model = tagger(backend=backend)
        model.fit(records(*TREES * 5), epochs=2, batch_size=2, optimizer="adam")
        results.append(snapshot(model))
    assert same(*results)


@pytest.mark.parametrize(("epochs", "reason", "run"), [(30, "early_stopping", 6), (4, "epochs", 4)])
def test_validation_restores_the_best_epoch(epochs, reason, run):
    # The offset goes 1, 1.9, 2.71, 3.44, ... on its way to 10, and the held-out value is 2.5.
    model, held_out = line(), points(x=[0], y=[2.5])
    history = model.fit(
        points(x=[0], y=[10]),
        validation=held_out,
        epochs=epochs,
        patience=3,
        optimizer="sgd",
        learning_rate=0.1,
    )
    assert (history.stop_reason, history.best_epoch, len(history.objective)) == (reason, 3, run)
    assert model.params["b"] == pytest.approx(2.71)
    assert history.validation[2] == model.score(held_out)


def test_a_watched_error_is_better_when_lower():
    history = line().fit(
        points(x=[0], y=[10]),
        validation=points(x=[0], y=[2]),
        watch="y.rmse",
        epochs=5,
        optimizer="sgd",
        learning_rate=0.1,
    )
    assert history.best_epoch == 2


def test_ctrl_c_keeps_the_parameters(monkeypatch):
    expected, model, calls = line(), line(), []
    expected.fit(line_data(), epochs=2)

    def interrupt(_):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt

    watch_runs(monkeypatch, interrupt)
    history = model.fit(line_data(), epochs=10, restarts=3)
    assert (history.stop_reason, len(history.objective), len(calls)) == ("interrupted", 2, 3)
    assert same(snapshot(model), snapshot(expected))


def test_divergence_names_the_epoch_and_keeps_the_last_good_parameters():
    # Each step multiplies the error by 1e60, so its square overflows in the third epoch.
    model = line()
    with pytest.raises(recnet.RecnetError, match=r"(?s)diverged in epoch 3.*learning rate"):
        model.fit(points(x=[0], y=[1]), epochs=9, optimizer="sgd", learning_rate=1e60)
    assert model.params["b"] == pytest.approx(-1e120)


def test_a_gradient_that_was_never_finite_is_not_blamed_on_the_rate():
    model = interpreted("model M over nodes\nparam w : real = 0\npenalty sqrt(w)\n")
    with pytest.raises(recnet.RecnetError, match="gradient of `w` is not finite even at the start"):
        model.fit(points(x=[0]))


def test_impossible_data_names_the_structure():
    text = "model M over nodes\noutput y : categorical(3)\nparam p : simplex[y]\ny ~ Categorical(p)\n"
    model, possible, impossible = interpreted(text), points(y=[0, 1]), points(y=[0, 0, 2, 1])
    model.params["p"] = [0.5, 0.5, 0]
    assert model.log_likelihood(impossible)[2] == -np.inf
    for data, validation in ((impossible, None), (possible, impossible)):
        with pytest.raises(recnet.DataError, match="impossible") as caught:
            model.fit(data, validation=validation, batch_size=1)
        assert caught.value.structure == 2
    assert model.params["p"].tolist() == [0.5, 0.5, 0]


def test_restarts_find_the_deeper_well():
    ends = []
    for restarts in (1, 9):
        model = interpreted(WELLS)
        model.params["w"] = 1.0
        history = model.fit(
            points(x=[0.3]), epochs=40, optimizer="sgd", learning_rate=0.05, restarts=restarts
        )
        assert history.objective[-1] == model.objective(points(x=[0.3]))
        ends.append(float(model.params["w"]))
    assert ends == pytest.approx([0.96, -1.04], abs=0.02)


def test_restarts_keep_fixed_parameters_and_given_zeros():
    model = interpreted(
        "model M over nodes\noutput y : categorical(3)\noutput z : real\nparam p : simplex[y]\n"
        "param m : real = 0 fixed\ny ~ Categorical(p)\nz ~ Normal(m, 1)\n"
    )
    model.params.update({"p": [0.999, 0.001, 0], "m": 4})
    model.fit(points(y=[1], z=[0]), epochs=1, restarts=2)
    assert model.params["p"][1] > 0.1
    assert (model.params["p"][2], model.params["m"]) == (0, 4)


def test_a_refused_fit_does_not_fix_the_alphabet():
    model = interpreted(TAGGER)
    with pytest.raises(recnet.DataError, match="out of range"):
        model.fit(points(word=["other"], label=[9]))
    model.fit(trees(), epochs=0)
    assert model.alphabets["word"] == ["bad", "film", "good"]


def test_an_output_without_values_is_reported():
    model = interpreted(LINE + "output z : real\nz ~ Normal(b, 1)\n")
    with pytest.warns(UserWarning, match="`z` is not fitted"):
        model.fit(line_data(), epochs=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"epochs": -1}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"optimizer": "rmsprop"}, "'adam' or 'adamw' or 'adagrad' or 'sgd'"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"clip": 0}, "clip"),
        ({"patience": 0}, "patience"),
        ({"restarts": 0}, "restarts"),
        ({"method": "newton"}, "method"),
        ({"method": "newton"}, "'gradient' or 'em' or 'lbfgs'"),
        ({"resume": True}, "needs `checkpoint`"),
        ({"watch": "y.rmse"}, "needs `validation`"),
        ({"watch": "y.accuracy", "validation": line_data()}, "'y.rmse'"),
        ({"validation": 0.1}, "Structures"),
    ],
)
def test_bad_settings_are_refused(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        line().fit(line_data(), **options)


def test_small_data_gets_more_epochs_and_more_patience():
    small, large = (
        choose_settings(Options(), Traits(count, nodes=10 * count, entries=100, hidden=False, layered=True))
        for count in (300, 100_000)
    )
    assert small.epochs > 10 * large.epochs
    assert small.patience > large.patience > 1


def test_progress_is_lines_in_a_log_and_a_bar_on_a_terminal(capsys, monkeypatch):
    line().fit(line_data(), epochs=2)
    assert capsys.readouterr() == ("", "")
    line().fit(line_data(), validation=line_data(), epochs=2, progress=True)
    out, err = capsys.readouterr()
    assert (out, [row[:9] for row in err.splitlines()]) == ("", ["epoch 1/2", "epoch 2/2"])
    assert "y.rmse" in err

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    line().fit(line_data(), epochs=2)
    out, err = capsys.readouterr()
    assert out == ""
    assert "100%" in err
