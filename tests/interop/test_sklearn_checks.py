"""scikit-learn's own checks of an estimator. They bring matrices, so here each row becomes a structure."""

import re

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import recnet_dsl
from recnet import Structures
from recnet.interop.sklearn import RecnetClassifier, RecnetRegressor

WIDTH = 30
LINEAR = f"""model Linear over sequences
input u : real[{WIDTH}]
"""
CLASSES = """output label : categorical(*) at supersource
param W : real[label, 30]
param b : real[label]
W ~ Normal(0, 1)
b ~ Normal(0, 10)
label ~ Categorical(logits = W @ u + b)
"""
NUMBER = """output label : real at supersource
param w : real[30]
param b : real
w ~ Normal(0, 1)
label ~ Normal(w @ u + b, 1)
"""
VECTOR = "output label : real[5] at supersource\nparam W : real[5, 30]\nlabel ~ Normal(W @ u, 1)\n"
QUICK = re.compile("param|init|tag|clon|unfitted|y_no_nan|y_2d|sample_weight_equivalence|multioutput")
# These ask how a matrix is validated, which is done by `rows` and not by the estimators.
OF_MATRICES = {
    "check_complex_data",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimator_sparse_tag",
    "check_estimators_empty_data_messages",
    "check_estimators_nan_inf",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
}


class OnRows:
    def fit(self, X, y=None, sample_weight=None):
        return super().fit(rows(X), y, sample_weight)

    def score(self, X, y=None, sample_weight=None):
        return super().score(rows(X), y, sample_weight)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class Classifier(OnRows, RecnetClassifier):
    def predict_log_proba(self, X):
        return super().predict_log_proba(rows(X))


class Regressor(OnRows, RecnetRegressor):
    def predict(self, X):
        return super().predict(rows(X))


def rows(X):
    if isinstance(X, Structures):
        return X
    matrix = np.asarray(X).astype(float)
    return Structures.from_sequences(np.pad(matrix, [(0, 0), (0, WIDTH - matrix.shape[1])])[:, None], "u")


def checks():
    for kind, output in (Classifier, CLASSES), (Regressor, NUMBER):
        estimator = kind(recnet_dsl.parse(LINEAR + output), dtype="float64", threads=1, method="lbfgs")
        for instance, check in estimator_checks_generator(estimator):
            if (name := getattr(check, "func", check).__name__) in OF_MATRICES:
                continue
            if name == "check_regressor_multioutput":
                instance = kind(recnet_dsl.parse(LINEAR + VECTOR), backend="reference", epochs=1)
            marks = [pytest.mark.full] * (not QUICK.search(name))
            yield pytest.param(instance, check, id=f"{kind.__name__}-{name}", marks=marks)


@pytest.mark.parametrize(("estimator", "check"), list(checks()))
def test_check(estimator, check):
    check(estimator)
