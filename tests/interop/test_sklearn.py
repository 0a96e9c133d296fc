import multiprocessing
import operator
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import recnet
import recnet_dsl
from recnet import Structures
from recnet.interop.sklearn import RecnetClassifier, RecnetRegressor
from tests.generation.models import COUNTED, GRAMMAR

ROOT = Path(__file__).resolve().parents[2]
TRUTH = ROOT / "examples/truth/truth.rn"
LOOKUP = """model Lookup over trees(outdegree = 2)
const n = 2
const gain = 1
input symbol : categorical(*)
state h : real[n]
output label : {output}
param E : real[symbol, n]
h = gain * E[symbol]
edge h -> label
"""
COIN = """model Coin over sequences
output symbol : categorical(*)
param p : simplex[symbol]
symbol ~ Categorical(p)
"""
JOINT = """model Joint over sequences
state X : categorical(2)
output symbol : categorical{a, b}
output label : categorical(2) at supersource
param emit : simplex[X, symbol] = [[0.9, 0.1], [0.2, 0.8]] fixed
param tell : simplex[X, label] = [[1, 0], [0, 1]]
X ~ Categorical([0.5, 0.5])
symbol ~ Categorical(emit[X])
label ~ Categorical(tell[X])
"""
QUICK = {"backend": "reference", "epochs": 12, "learning_rate": 0.3}
ROOTS = np.array(list("abc") * 4)
DATA = Structures.from_terms([f"{root.upper()}\t{root}(x)" for root in ROOTS])


def lookup(output="categorical(*) at supersource"):
    return recnet_dsl.parse(LOOKUP.format(output=output))


def test_a_fit_is_that_of_the_model_itself():
    data = recnet.read(TRUTH.with_name("dev.terms"))
    model = recnet.compile(TRUTH, seed=3, threads=1)
    history = model.fit(data, epochs=2, optimizer="sgd", validation=data[:50], progress=False)
    fitted = RecnetClassifier(TRUTH, random_state=3, threads=1, epochs=9, optimizer="sgd")
    fitted.fit(data, epochs=2, validation=data[:50])
    assert fitted.history_ == history
    np.testing.assert_allclose(fitted.predict_proba(data), model.predict_proba(data)["label"], atol=1e-6)
    assert fitted.score(data) == model.score(data)["label.accuracy"]


def test_two_processes_score_as_one_does():
    data = recnet.read(TRUTH.with_name("dev.terms"))
    estimator = RecnetClassifier(TRUTH, epochs=3, threads=1)
    serial = cross_val_score(estimator, data, cv=2)
    assert cross_val_score(estimator, data, cv=2, n_jobs=2).tolist() == serial.tolist()
    search = GridSearchCV(RecnetClassifier(lookup(), **QUICK), {"gain": [0, 1]}, cv=2, n_jobs=2)
    assert search.fit(DATA, ROOTS).cv_results_["mean_test_score"] == pytest.approx([1 / 3, 1])


@pytest.mark.parametrize("start", [{}, {"n": 5}, {"constants": {"n": 5}}, {"constants__n": 5}])
@pytest.mark.parametrize("change", [{"n": np.int64(3)}, {"constants": {"n": 3}}, {"constants__n": 3}])
def test_each_spelling_of_a_constant_replaces_each_other(start, change):
    first = RecnetClassifier(lookup(), backend="reference", epochs=1, gain=2, **start)
    before = repr(first)
    second = clone(clone(first).set_params(**change)).fit(DATA)
    assert dict(second.model_.network.signature.constants) == {"n": 3, "gain": 2}
    assert second.get_params()["n"] == second.get_params()["constants__n"] == 3
    assert repr(first) == before


def test_a_pipeline_and_a_split():
    train, test, y, answers = train_test_split(DATA, ROOTS, stratify=ROOTS, random_state=0)
    assert isinstance(train, Structures)
    assert [label.lower() for label in train.graph["label"]] == y.tolist()
    steps = make_pipeline(FunctionTransformer(Structures.shared), RecnetClassifier(lookup(), **QUICK))
    steps.set_params(recnetclassifier__constants__n=3).fit(train, y)
    assert steps.score(test, answers) == 1
    assert steps[-1].predict(list(test)).tolist() == answers.tolist()
    assert is_classifier(steps)


@pytest.mark.parametrize("output", ["categorical(*)", "categorical(4)", "categorical{c, b, a}"])
@pytest.mark.parametrize(
    "labels",
    [[10, 9, -1], ["b", "c", "a"], [True, False, True], [3.0, 1.0, 2.0], ["10", "9", "09"], [2, 0, 2]],
    ids=str,
)
def test_classes_are_sorted_and_keep_their_type(output, labels):
    y = np.array(labels * 2)
    fitted = RecnetClassifier(lookup(f"{output} at supersource"), **QUICK).fit(DATA[:6], y)
    assert fitted.classes_.tolist() == sorted(set(labels))
    assert fitted.predict(DATA[:6]).dtype == y.dtype
    shares = fitted.predict_proba(DATA[:6])
    assert fitted.classes_[shares.argmax(axis=1)].tolist() == y.tolist()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("output", ["categorical{C, B, A} at supersource", "categorical(*)"])
def test_a_class_missing_from_a_fold(output):
    folds = [([0, 2], [1, 3, 5]), ([3, 4, 5], [0, 2, 4])]
    data, estimator = DATA[:6], RecnetClassifier(lookup(output), **QUICK)
    with pytest.warns(RuntimeWarning, match="Number of classes in training fold"):
        shares = cross_val_predict(estimator, data, data.graph["label"], cv=folds, method="predict_proba")
    assert shares[[1, 3, 5], 1].tolist() == [0, 0, 0]
    alone = clone(estimator).fit(data[[0, 2]]).predict_proba(data[[3, 5]])
    np.testing.assert_allclose(shares[[3, 5]][:, [0, 2]], alone)
    assert alone.argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(("priors", "odds"), [(None, [2, 1]), ([0.1, 0.9], [1, 9])])
def test_a_generative_classifier_follows_bayes_rule(priors, odds):
    data = Structures.from_sequences([list("adb"), list("a"), list("abcc")], graph={"kind": ["x", "x", "y"]})
    fitted = RecnetClassifier(recnet_dsl.parse(COIN), backend="reference", method="em", priors=priors)
    fitted.fit(data)
    assert [model.alphabets["symbol"] for model in fitted.models_] == [list("abcd")] * 2
    joint = np.array([[2 / 4 * 1 / 4, 1 / 4 * 1 / 4], [0, 1 / 2]]) * odds
    shares = fitted.predict_proba(Structures.from_sequences([list("ab"), list("c")]))
    np.testing.assert_allclose(shares, joint / joint.sum(axis=1, keepdims=True), atol=1e-6)
    with pytest.warns(UserWarning, match="impossible in every class"):
        neither = fitted.predict_proba(Structures.from_sequences([list("cd")]))
    np.testing.assert_allclose(neither[0], np.array(odds) / sum(odds))


def test_a_model_with_a_latent_class_classifies_by_bayes_rule():
    text = (
        "model Coins over sequences\nstate R : categorical(2) per structure\noutput symbol : categorical(*)\n"
    )
    text += "param p : simplex[R, symbol]\nR ~ Categorical([0.5, 0.5])\nsymbol ~ Categorical(p[R])"
    words = Structures.from_sequences([list("aab"), list("abb"), list("ccb"), list("cbb")])
    fitted = RecnetClassifier(recnet_dsl.parse(text), backend="reference", method="em", restarts=1, epochs=2)
    with warnings.catch_warnings(action="ignore", category=recnet.FitWarning):
        fitted.fit(words, list("xxyy"))
    assert fitted.predict(words).tolist() == list("xxyy")


@pytest.mark.parametrize(
    ("output", "shape"), [("real", (-1,)), ("real[1]", (-1,)), ("real", (-1, 1)), ("real[2]", (-1, 2))]
)
def test_a_regressor_predicts_in_the_shape_of_y(output, shape):
    y = np.linspace(-1, 1, 6 if shape[-1] == 2 else 3).reshape(shape)
    estimator = RecnetRegressor(lookup(f"{output} at supersource"), **QUICK | {"epochs": 80})
    predicted = estimator.fit(DATA[:3], y).predict(DATA[:3])
    assert (predicted.shape, predicted.dtype) == (y.shape, y.dtype)
    np.testing.assert_allclose(predicted, y, atol=0.1)
    assert estimator.score(DATA[:3].with_attributes(graph={"label": y})) > 0.95
    assert is_regressor(estimator)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.set_params(m=3), "Invalid parameter 'm'.*`n`, `gain`"),
        (lambda c: c.fit(np.zeros((3, 2)), [0, 1, 0]), "must be `Structures`"),
        (lambda c: c.fit(DATA, [0, 1]), "a row for each of 12"),
        (lambda c: c.fit(DATA[:0]), "no structures"),
        (lambda c: c.fit(DATA, groups=np.ones(12)), "takes no `groups`"),
        (lambda c: c.fit(Structures.from_terms(["a"])), "no attribute `label`"),
        (lambda c: c.fit(Structures.from_terms(["A\ta", "b"])), "structure 1.*no value"),
        (lambda c: c.set_params(path=lookup("categorical(2) at supersource")).fit(DATA), "has 3 classes"),
        (lambda c: c.set_params(path=lookup("real at supersource")).fit(DATA), "use `RecnetRegressor`"),
        (lambda c: c.fit(DATA, ROOTS, validation=DATA), "no structure of `validation`"),
        (lambda c: c.set_params(priors=[1, 0, 0]).fit(DATA), "for a generative"),
        (lambda c: c.set_params(generative=True, priors=[1, 1]).fit(DATA), "3 probabilities"),
    ],
)
def test_a_mistake_is_named_and_leaves_it_unfitted(call, message):
    estimator = RecnetClassifier(lookup(), **QUICK)
    with pytest.raises(recnet.RecnetError, match=message):
        call(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(DATA)


def test_other_outputs_are_evidence_and_the_class_is_not():
    network = recnet_dsl.parse(JOINT)
    data = Structures.from_sequences([["a"], ["b"]], graph={"label": [0, 1]})
    fitted = RecnetClassifier(network, backend="reference", epochs=1).fit(data)
    np.testing.assert_allclose(fitted.predict_proba(data), [[9 / 11, 2 / 11], [1 / 9, 8 / 9]], atol=1e-6)
    np.testing.assert_allclose(fitted.set_params(given=()).predict_proba(data), 0.5, atol=1e-6)


def test_all_travels_to_a_spawned_process():
    data = recnet.read(TRUTH.with_name("dev.terms"))[:20]
    fitted = RecnetClassifier(TRUTH, epochs=1).fit(data)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        shares = pool.submit(operator.methodcaller("predict_proba", data), fitted).result()
        labels = pool.submit(operator.methodcaller("predict", data), fitted.model_).result()
    np.testing.assert_array_equal(shares, fitted.predict_proba(data))
    assert labels["label"].tolist() == fitted.predict(data).tolist()
    assert pickle.loads(pickle.dumps(fitted)).get_params() == fitted.get_params()


def test_the_extra_is_named():
    script = "import sys, recnet; sys.modules['sklearn'] = None; recnet.interop.sklearn"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "recnet[sklearn]" in done.stderr


def test_a_generator_classifies_trees_unless_it_has_a_source():
    trees = Structures.from_terms(["f(a, a)", "a", "f(b, b)", "b"])
    settings = {"backend": "reference", "epochs": 5, "restarts": 1}
    with warnings.catch_warnings(action="ignore"):
        fitted = RecnetClassifier(recnet_dsl.parse(GRAMMAR), **settings).fit(trees, [0, 0, 1, 1])
    assert fitted.predict(trees).tolist() == [0, 0, 1, 1]
    for estimator in (RecnetClassifier, RecnetRegressor):
        with pytest.raises(recnet.RecnetError, match="generates trees, but an estimator"):
            estimator(recnet_dsl.parse(COUNTED), **settings).fit(Structures.pairs(trees, trees))
