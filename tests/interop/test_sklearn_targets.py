"""`y` and `sample_weight`: two targets are never mixed, and no value is no value."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import cross_validate

import recnet
import recnet_dsl
from recnet import Structures
from recnet.interop.sklearn import RecnetClassifier, RecnetRegressor
from tests.interop.test_sklearn import COIN, DATA, QUICK, ROOTS, lookup

Y = np.array([2.0, 20.0, 200.0] * 2)
PRICED = DATA[:6].with_attributes(graph={"label": Y})
MEAN = """model Mean over trees(outdegree = 2)
output label : real {where}
param m : real
label ~ Normal(m, 1)
"""


def regressor(where="at supersource", **settings):
    return RecnetRegressor(recnet_dsl.parse(MEAN.format(where=where)), backend="reference", **settings)


def classifier(**settings):
    return RecnetClassifier(lookup(), **QUICK | settings)


@pytest.mark.parametrize(
    ("make", "data", "y"),
    [
        (regressor, PRICED, np.log(Y)),
        (regressor, PRICED.with_attributes(graph={"label": [None, *Y[1:]]}), np.log(Y)),
        (classifier, DATA, np.roll(DATA.graph["label"], 1)),
        (classifier, PRICED, (Y > 10) * 2),
        (
            lambda: classifier(epochs=1).set_params(path=recnet_dsl.parse(COIN)),
            DATA,
            np.roll(DATA.graph["label"], 1),
        ),
    ],
    ids=["logarithm", "some absent", "other classes", "threshold", "generative"],
)
def test_after_another_y_the_attribute_is_refused(make, data, y):
    held_out = data[1:]
    with pytest.raises(ValueError, match=r"not the training data's own `label`(.|\n)*validation=\(X, y\)"):
        make().fit(data, y, validation=held_out)
    fitted = pickle.loads(pickle.dumps(make().fit(data, y, validation=(held_out, y[1:]))))
    with pytest.raises(ValueError, match=r"not the training data's own `label`(.|\n)*score\(X, y\)"):
        fitted.score(held_out)
    assert fitted.score(held_out, y[1:]) == fitted.score(
        held_out.with_attributes(graph={"label": None}), y[1:]
    )
    assert fitted.fit(held_out).score(held_out) == fitted.score(held_out, held_out.graph["label"])


def test_a_transformed_target_does_not_reach_the_validation_data():
    wrapped = TransformedTargetRegressor(regressor(validation=PRICED), func=np.log, inverse_func=np.exp)
    with pytest.raises(ValueError, match="not the training data's own"):
        wrapped.fit(PRICED, Y)


@pytest.mark.parametrize("y", [Y / 3, (Y / 3).astype(np.float32), (Y / 3)[:, None], list(Y / 3)])
def test_a_y_that_is_the_attribute_lets_it_stand(y):
    data = PRICED.with_attributes(graph={"label": Y / 3})
    fitted = regressor().fit(data, y, validation=data)
    assert fitted.score(data[:4]) == fitted.score(data[:4], Y[:4] / 3)


def test_a_y_that_numbers_the_labels_scores_them():
    numbers = np.unique(ROOTS, return_inverse=True)[1]
    fitted = classifier().fit(DATA, numbers, validation=DATA)
    assert fitted.score(DATA[1:3]) == 1
    assert fitted.score(DATA[:3].with_attributes(graph={"label": ["A", "C", "new"]}), None, [1, 1, 2]) == 0.25


def test_other_nodes_train_beside_their_own_target_only():
    data = DATA[:2].with_attributes(graph={"label": None})
    values = np.full(4, 100.0)
    values[data.supersources] = [2, 4]
    data = data.with_attributes(nodes={"label": values})
    assert regressor("").fit(data, [2, 4]).predict(data)[0] == pytest.approx(values.mean(), abs=1e-2)
    with pytest.warns(UserWarning, match="the other nodes are left out"):
        fitted = regressor("").fit(data, np.log([2, 4]))
    assert fitted.predict(data)[0] == pytest.approx(np.log(8) / 2, abs=1e-3)


@pytest.mark.parametrize("make", [regressor, classifier])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, np.nan, 0], "NaN"),
        ([1, np.inf, 0], "infinity"),
        ([1, None, 0], "no value"),
        (["1", np.nan, "0"], "NaN"),
        (pd.Series([1, None, 0], dtype="Int64"), "NaN"),
        (pd.Series(["1", None, "0"], dtype="string"), "no value"),
        (np.ma.array([1, 1, 0], mask=[0, 1, 0]), "no value"),
    ],
)
def test_a_y_without_a_value_is_refused_everywhere(make, y, message):
    data, good = DATA[:3].with_attributes(graph={"label": None}), [1, 0, 0]
    for call in (
        lambda: make().fit(data, y),
        lambda: make().fit(data, good, validation=(data, y)),
        lambda: make(epochs=1).fit(data, good).score(data, y),
    ):
        with pytest.raises(recnet.RecnetError, match=f"`y` contains .*{message}.* row 1"):
            call()


def test_weights_give_the_weighted_mean_and_multiply_named_ones():
    weights, named = np.array([3, 0, 1, 0.5, 2, 1]), np.array([1, 1, 2, 2, 0, 1])
    data = PRICED.with_attributes(graph={"w": named})
    fitted = regressor().fit(data, sample_weight=weights)
    assert fitted.predict(data)[0] == pytest.approx(np.average(Y, weights=weights), abs=1e-2)
    assert fitted.score(data, sample_weight=weights) == pytest.approx(0, abs=1e-6)
    assert fitted.weights is None
    both = regressor(weights="w").fit(data, Y, weights)
    assert both.predict(data)[0] == pytest.approx(np.average(Y, weights=weights * named), abs=1e-2)


def test_weights_of_a_generative_classifier_are_copies():
    data = Structures.from_sequences(map(list, ["aab", "b", "abb", "ba", "c"]), graph={"kind": list("xxyyz")})
    counts = [3, 1, 1, 2, 0]
    estimator = RecnetClassifier(recnet_dsl.parse(COIN), backend="reference", method="em")
    copies = clone(estimator).fit(data[np.repeat(np.arange(5), counts)])
    estimator.fit(data, sample_weight=counts)
    assert estimator.classes_.tolist() == ["x", "y"]
    np.testing.assert_allclose(estimator.predict_proba(data[:4]), copies.predict_proba(data[:4]), atol=1e-6)


def test_weights_are_routed_to_fit_and_score():
    weights, folds = np.array([3, 1, 1, 0.5, 2, 1]), [([0, 1, 2], [3, 4, 5])]
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = regressor().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        found = cross_validate(estimator, PRICED, Y, cv=folds, params={"sample_weight": weights})
    expected = regressor().fit(PRICED[:3], None, weights[:3]).score(PRICED[3:], None, weights[3:])
    assert found["test_score"].tolist() == [expected]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "for each of 6"),
        ([1, 1, -1, 1, 1, 1], "row 2 is -1"),
        ([1, np.nan, 1, 1, 1, 1], "row 1 is nan"),
        ([0] * 6, "zero for every"),
        (["heavy"] * 6, "must hold numbers"),
    ],
)
def test_bad_weights(weights, message):
    for call in regressor().fit, regressor().fit(PRICED).score:
        with pytest.raises(recnet.RecnetError, match=f"`sample_weight` .*{message}"):
            call(PRICED, Y, weights)
