import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recnet
from recnet._support.cores import usable_cores
from tests.model.cases import LINE, TAGGER, TREES, interpreted, points, records, same, snapshot, tagger, trees

GUESS = "model M over nodes\noutput y : {}\nparam p : simplex[y]\ny ~ Categorical(p)\n"


def by_hand(params):
    """The states and class probabilities of `TAGGER` on `TREES`."""
    bad, film, good = np.tanh(params["E"][:3])

    def parent(left, right):
        return np.tanh(params["A1"] @ left + params["A2"] @ right)

    states = np.array([good, film, parent(good, film), parent(bad, film), bad, film, bad])
    weights = np.exp(states @ params["C"].T)
    return states, weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_every_query_agrees_with_a_computation_by_hand(backend):
    model, data = tagger(backend=backend), trees()
    states, proba = by_hand(model.params)
    labels = data.nodes["label"]
    terms = np.log(proba[np.arange(7), labels])
    hits = proba.argmax(axis=1) == labels
    np.testing.assert_allclose(model.states(data)["h"], states)
    np.testing.assert_allclose(model.predict_proba(data)["label"], proba)
    assert model.predict(data)["label"].tolist() == proba.argmax(axis=1).tolist()
    assert model.log_likelihood(data) == pytest.approx([terms[:3].sum(), terms[3:6].sum(), terms[6]])
    assert model.objective(data) == pytest.approx(terms.sum())
    np.testing.assert_allclose(model.gradient(data)["C"], (np.eye(3)[labels] - proba).T @ states)
    assert model.score(data) == pytest.approx(
        {
            "log_likelihood": terms.sum(),
            "label.accuracy": hits.mean(),
            "label.root_accuracy": hits[[2, 3, 6]].mean(),
            "label.macro_f1": np.mean(
                [
                    2
                    * hits[np.equal(labels, c)].sum()
                    / (np.equal(labels, c).sum() + (proba.argmax(axis=1) == c).sum())
                    for c in range(3)
                ]
            ),
        }
    )


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_no_structures_and_empty_structures_have_no_rows(backend):
    model = tagger(backend=backend)
    for data in (trees()[:0], records({"children": []})):
        assert model.predict(data)["label"].shape == (0,)
        assert model.predict_proba(data)["label"].shape == (0, 3)
        assert model.states(data)["h"].shape == (0, 3)
        assert model.log_likelihood(data).tolist() == [0] * len(data)


def test_rmse_counts_the_values_that_exist_and_every_root_of_a_forest():
    model = interpreted("model M over trees\noutput y : real[2]\ny ~ Normal([0, 0], 1)\n")
    forest = records({"children": [[1], [], [], []], "nodes": {"y": [[1, 1], [5, 5], [3, 3], None]}})
    score = model.score(forest)
    assert (score["y.rmse"], score["y.root_rmse"]) == pytest.approx((np.sqrt(35 / 3), np.sqrt(5)))


def test_predict_does_not_read_outputs():
    model, data = tagger(), trees()
    expected = model.predict(data)["label"].tolist()
    for labels in (None, ["nonsense"] * 7, [[]] * 7):
        other = data.with_attributes(nodes={"label": labels})
        assert model.predict(other)["label"].tolist() == expected
        assert model.states(other)["h"].shape == (7, 3)


def test_given_outputs_are_evidence():
    model = interpreted(GUESS.format("categorical{a, b, c}"))
    model.params["p"] = [0.5, 0.3, 0.2]
    data = points(y=["c", None, ["b", "c"]])
    assert model.predict(data, given=["y"])["y"].tolist() == ["c", "a", "b"]
    np.testing.assert_allclose(
        model.predict_proba(data, given="y")["y"], [[0, 0, 1], [0.5, 0.3, 0.2], [0, 0.6, 0.4]]
    )
    with pytest.raises(recnet.RecnetError, match=r"`y`.*'z'"):
        model.predict(data, given=["z"])


def test_the_unseen_slot_has_a_likelihood_but_is_never_predicted():
    model = interpreted(GUESS.format("categorical(*)"))
    model.prepare(points(y=["a", "b"]))
    model.params["p"] = [0.1, 0.3, 0.6]
    data = points(y=["new"])
    assert model.log_likelihood(data) == pytest.approx([np.log(0.6)])
    assert model.predict(data)["y"].tolist() == ["b"]
    np.testing.assert_allclose(model.predict_proba(data)["y"], [[0.25, 0.75]])
    with pytest.warns(recnet.DataWarning, match="outside its alphabet"):
        assert model.score(data)["y.accuracy"] == 0


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("categorical(*)", [7, 10], 7),
        ("categorical(*)", ["7", "10"], "7"),
        ("categorical(*)", [0.5, 1.5], 1.5),
        ("categorical(*)", [True, False], True),
        ("categorical(2)", [0, 1], 1),
        ("categorical(2)", ["0", "1"], "1"),
        ("categorical(2)", [False, False], True),
        ('categorical{"5", "-1"}', [5, 5], -1),
        ("categorical{no, yes}", ["no", "no"], "yes"),
    ],
)
def test_predictions_are_spelled_as_the_data_was(kind, values, expected, tmp_path):
    model = interpreted(GUESS.format(kind))
    model.prepare(points(y=values))
    model.params["p"] = np.eye(len(model.params["p"]))[1]
    model.save(tmp_path / "m.safetensors")
    for one in (model, recnet.load(tmp_path / "m.safetensors", backend="reference")):
        (predicted,) = one.predict(points(other=[0]))["y"].tolist()
        assert (predicted, type(predicted)) == (expected, type(expected))


def test_scoring_or_fitting_nothing_is_an_error():
    model, bare = tagger(), trees().with_attributes(nodes={"label": None})
    for call in (model.score, model.fit, lambda data: model.fit(trees(), validation=data)):
        with pytest.raises(recnet.DataError, match=r"no value for any output.*`label`.*`word`"):
            call(bare)
        with pytest.raises(recnet.DataError, match="no structures"):
            call(bare[:0])


def test_a_model_of_penalties_alone_is_scored_by_its_objective():
    model = interpreted("model M over nodes\ninput x : real\nparam w : real = 1\npenalty (w - x) ** 2\n")
    assert model.score(points(x=[3, 0])) == {"log_likelihood": 0, "objective": -5}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dtype": "float16"}, "dtype"),
        ({"backend": "gpu"}, "'compiled' or 'reference'"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"constants": {"n": "3"}}, "`n` must be a number"),
        ({"constants": [3]}, "constants"),
        ({"constants": {"m": 3}}, "`m`"),
    ],
)
def test_bad_arguments_to_compile(options, words):
    with pytest.raises(recnet.RecnetError, match=words):
        interpreted(TAGGER, **options)


def test_bad_arguments_to_queries():
    with pytest.raises(recnet.RecnetError, match="Structures"):
        tagger().predict(TREES)
    with pytest.raises(recnet.RecnetError, match="'exact' or 'mean-field'"):
        tagger().log_likelihood(trees(), inference="loopy")
    with pytest.raises(recnet.RecnetError, match=r"recnet\.compile"):
        recnet.Model(TAGGER)


def test_numpy_spellings_of_arguments():
    model = interpreted(TAGGER, constants={"n": np.int64(2)}, dtype=np.float32, seed=np.int32(1))
    assert (model.params["A1"].shape, model.dtype) == ((2, 2), np.float32)
    assert recnet.compile_source(TAGGER, backend="reference").dtype == "float32"
    assert recnet.compile_source(LINE, backend="reference").dtype == "float64"


@pytest.mark.parametrize("backend", ["reference", "compiled"])
def test_a_pickle_is_an_equal_and_separate_model(backend):
    model = tagger(backend=backend)
    before = snapshot(model)
    for twin in (pickle.loads(pickle.dumps(model)), copy.copy(model)):
        assert twin.log_likelihood(trees()).tolist() == model.log_likelihood(trees()).tolist()
        twin.params["C"][:] = 0
        assert same(snapshot(model), before)
    waiting = pickle.loads(pickle.dumps(interpreted(TAGGER, backend=backend)))
    waiting.prepare(trees())
    assert same(snapshot(waiting), before)


def test_threads_share_a_model():
    model, alone = tagger(backend="compiled"), tagger(backend="compiled")
    parts = [records(*TREES * size) for size in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda part: model.states(part)["h"], parts * 3))
        list(pool.map(lambda _: model.fit(parts[9], epochs=2), range(4)))
    assert all(
        np.array_equal(h, alone.states(part)["h"]) for h, part in zip(together, parts * 3, strict=True)
    )
    for _ in range(4):
        alone.fit(parts[9], epochs=2)
    assert same(snapshot(model), snapshot(alone))


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "350000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_threads_follow_affinity_and_quota(membership, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, text in {
        "proc/self/cgroup": membership,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected
