"""scikit-learn estimators whose `X` is `Structures` and whose `y` is the output at the supersource."""

# ruff: noqa: E402
from recnet._support.extras import require

require("sklearn", extra="sklearn", purpose="`recnet.interop.sklearn`")

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from recnet._support.arguments import ArgumentError
from recnet._support.reporting import warn_of_data
from recnet.engine.datasets import InMemoryData
from recnet.engine.weighting import Weighting, Weights
from recnet.interop.classes import log_priors, model_values, places, plain, spellings
from recnet.interop.estimator import Estimator
from recnet.interop.targets import Target, is_generative, structures
from recnet.interop.weights import checked_weights, weighted
from recnet.model import FilePath, Model
from recnet.structures import Structures
from recnet.structures.scalars import BadValue, Scalar, quote
from recnet_dsl import Network
from recnet_dsl.types import Categorical, Open, Real

__all__ = ["RecnetClassifier", "RecnetRegressor"]

_Labelled = tuple[Structures, NDArray[Any]]
"""Structures, with the place of each one's class in `classes_`."""


class RecnetClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier from the model in `path`. It takes the settings of `RecnetRegressor`, and two more.

    A `generative` one fits a model to each class and applies Bayes' rule, with the classes' shares of the
    data unless `priors` are given. By default a model is generative if it has no output at the supersource,
    and has no inputs, a hidden variable or an autoregressive input.

    Fitting sets `classes_`, and either `model_` and `history_`, or, by class, `models_`, `histories_` and
    `class_log_prior_`.
    """

    _names: list[Scalar] | None = None
    """What the data calls each of `classes_`."""

    def __init__(
        self,
        path: FilePath | Model | Network,
        *,
        generative: bool | None = None,
        priors: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__(path, **settings)
        self.generative, self.priors = generative, priors

    def fit(self, X: Structures, y: Any = None, sample_weight: Any = None, **options: Any) -> Self:
        """Train from the start. `y` defaults to the data's own, and `options` go to `Model.fit`."""
        data, options, model = _training(X), self._fit_options(options), self._compile()
        signature = model.network.signature
        generative = is_generative(signature) if self.generative is None else self.generative
        if generative:
            target = Target.attribute(self.target, data)
        elif self.priors is not None:
            raise ArgumentError("`priors` are for a generative classifier; this model learns its own")
        else:
            target = Target.output(signature, self.target, categorical=True)
        labels = column_or_1d(target.values(data, y), warn=True)
        check_classification_targets(labels)
        data, labels = weighted(model, data, labels, sample_weight, options)
        classes, codes = np.unique(labels, return_inverse=True)
        names = spellings(classes, codes, target.held(data))
        rows, own = target.own(data)
        other = not np.array_equal(places(names, own.array), codes[rows])
        validation = options.pop("validation")
        held_out = None if validation is None else _held_out(target, validation, plain(classes), names, other)
        if generative:
            fitted = self._fit_each(model, target, (data, codes), held_out, options)
        else:
            values = model_values(target.variable, names, plain(classes))
            fitted = self._fit_one(model, target, (data, codes), held_out, options, values, other)
        for stale in ("model_", "history_", "models_", "histories_", "class_log_prior_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(fitted, classes_=classes, _target=target, _inference=options["inference"])
        self._names, self._other_target = names, other
        return self

    def predict(self, X: Structures) -> NDArray[Any]:
        """The most probable class of each structure."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Structures) -> NDArray[np.float64]:
        """A column for each of `classes_`. Each row sums to 1."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Structures) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        check_is_fitted(self)
        data = structures(X)
        scores = self._joint(data) if "models_" in self.__dict__ else self._conditional(data)
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))

    def score(self, X: Structures, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. `y` defaults to the data's own, if the fit went by that."""
        check_is_fitted(self)
        data = structures(X)
        labels, weights = self._target.values(data, y), checked_weights(sample_weight, len(data))
        if y is not None or self._names is None:
            return float(super().score(data, labels, weights))
        if self._other_target:
            raise self._target.mixed("score(X, y)")
        truth = places(self._names, labels)
        return float(accuracy_score(truth, self.predict_proba(data).argmax(axis=1), sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _fit_one(
        self,
        model: Model,
        target: Target,
        train: _Labelled,
        held_out: _Labelled | None,
        options: dict[str, Any],
        values: list[Scalar],
        other: bool,
    ) -> dict[str, Any]:
        spelled, alone = np.array(values, object), _alone(target, train[0], other)
        validation = held_out and target.written(held_out[0], spelled[held_out[1]], alone=alone)
        data = target.written(train[0], spelled[train[1]], alone=alone)
        history = model.fit(data, validation=validation, **options)
        columns = model._state.binder.alphabets[target.variable.name].table(values)[:-1]
        return {"model_": model, "history_": history, "_columns": columns}

    def _fit_each(
        self,
        blank: Model,
        target: Target,
        train: _Labelled,
        held_out: _Labelled | None,
        options: dict[str, Any],
    ) -> dict[str, Any]:
        if options.get("checkpoint") is not None:
            raise ArgumentError("one `checkpoint` cannot hold a model for each class")
        data, codes = _unlabelled(train[0], target), train[1]
        if options["class_weights"] is not None:
            raise ArgumentError("a generative classifier weighs its classes by `priors`, not `class_weights`")
        weights = Weights.of_structures(blank._state.engine, Weighting(options["weights"])).read(data)
        priors = log_priors(self.priors, np.bincount(codes, weights))
        blank._state.survey(InMemoryData(data))  # It settles the precision, which copies keep.
        # Likelihoods can be compared only over the same alphabets.
        (pooled := copy.deepcopy(blank)).prepare(data)
        alphabets = {
            v.name: pooled.alphabets[v.name]
            for v in blank.network.signature.variables
            if isinstance(v.type, Categorical) and isinstance(v.type.size, Open)
        }
        models, histories = [], []
        for code in range(len(priors)):
            model, members = copy.deepcopy(blank), data[codes == code]
            model.prepare(members, alphabets=alphabets)
            validation = held_out and _unlabelled(held_out[0], target)[held_out[1] == code]
            models.append(model)
            histories.append(model.fit(members, validation=validation or None, **options))
            if histories[-1].stop_reason == "interrupted":
                raise KeyboardInterrupt
        return {"models_": models, "histories_": histories, "class_log_prior_": priors}

    def _conditional(self, data: Structures) -> NDArray[np.float64]:
        model, target = self.model_, self._target
        given = target.evidence(model._state.engine.signature, self.given)
        result = model.predict_proba(data, given=given, inference=self._inference)[target.variable.name]
        shares = target.rows(data, result)[:, self._columns].astype(np.float64)
        shares[~shares.any(axis=1)] = 1
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(shares))

    def _joint(self, data: Structures) -> NDArray[np.float64]:
        data = _unlabelled(data, self._target)
        likelihoods = [model.log_likelihood(data, inference=self._inference) for model in self.models_]
        scores: NDArray[np.float64] = np.column_stack(likelihoods) + self.class_log_prior_
        if (impossible := np.isneginf(scores).all(axis=1)).any():
            warn_of_data(
                f"{impossible.sum()} of {len(data)} structures are impossible in every class, and get the "
                "priors\nhelp: a prior such as `Dirichlet(1.1)` keeps a table's entries above zero"
            )
            scores[impossible] = self.class_log_prior_
        return scores


class RecnetRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """A regressor from the model in `path`, which may also be a `Model` or a `Network` to take the text of.

    It takes the keywords of `recnet.compile` and of `Model.fit`, and any constant by its name.
    `random_state` replaces `seed`. `target` names the output that is `y`, where there are several, and
    `given` the outputs that a prediction reads. Fitting sets `model_` and `history_`.
    """

    def fit(self, X: Structures, y: Any = None, sample_weight: Any = None, **options: Any) -> Self:
        """Train from the start. `y` defaults to the data's own, and `options` go to `Model.fit`."""
        data, options, model = _training(X), self._fit_options(options), self._compile()
        target = Target.output(model.network.signature, self.target, categorical=False)
        data, values = weighted(model, data, _numbers(target, data, y), sample_weight, options)
        other = _differs(target, data, values)
        alone = _alone(target, data, other)
        if options["validation"] is not None:
            held_out, answers = _pair(options["validation"])
            if other and answers is None:
                raise target.mixed("validation=(X, y)")
            answers = _numbers(target, held_out, answers)
            options["validation"] = _with_numbers(target, held_out, answers, alone)
        self.history_ = model.fit(_with_numbers(target, data, values, alone), **options)
        self.model_, self._shape, self._inference = model, values.shape[1:], options["inference"]
        self._target, self._other_target = target, other
        return self

    def predict(self, X: Structures, return_std: bool = False) -> Any:
        """The output's mean for each structure, shaped as `y` was; with `return_std`, also its deviation."""
        check_is_fitted(self)
        data, target = structures(X), self._target
        given = target.evidence(self.model_._state.engine.signature, self.given)
        means = self.model_.predict(data, given=given, inference=self._inference)[target.variable.name]
        found = [means]
        if return_std:
            if (spread := self.model_.predict_deviation(data, given=given).get(target.variable.name)) is None:
                raise ArgumentError(f"`{target.variable.name}` has no distribution, and so no deviation")
            found.append(spread)
        shaped = [target.rows(data, x).astype(np.float64).reshape(len(data), *self._shape) for x in found]
        return tuple(shaped) if return_std else shaped[0]

    def score(self, X: Structures, y: Any = None, sample_weight: Any = None) -> float:
        """The coefficient of determination. `y` defaults to the data's own, if the fit went by that."""
        check_is_fitted(self)
        data = structures(X)
        if y is None and self._other_target:
            raise self._target.mixed("score(X, y)")
        weights = checked_weights(sample_weight, len(data))
        return float(super().score(data, _numbers(self._target, data, y), weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = False, True
        return tags


def _training(X: object) -> Structures:
    if not len(data := structures(X)):
        raise data._error("there is nothing to fit: the data has no structures")
    return data


def _pair(validation: Any) -> tuple[Structures, Any]:
    if isinstance(validation, tuple) and len(validation) == 2 and not isinstance(validation[1], Structures):
        return structures(validation[0]), validation[1]
    return structures(validation), None


def _held_out(
    target: Target, validation: Any, classes: list[Scalar], spelled: list[Scalar], other: bool
) -> _Labelled:
    """Those of the validation structures whose class is known. `spelled` is what data calls the classes."""
    data, y = _pair(validation)
    known = spelled if y is None else classes
    codes = places(known, column_or_1d(target.values(data, y)))
    if not (kept := codes < len(known)).any():
        raise ArgumentError(
            f"no structure of `validation` is of one of the classes {quote(known)}\n"
            "help: give it its own `y`, as `validation=(X, y)`"
        )
    if other and y is None:
        raise target.mixed("validation=(X, y)")
    return data[kept], codes[kept]


def _differs(target: Target, data: Structures, values: NDArray[np.float64]) -> bool:
    """Whether the data holds other numbers than `values`, beyond the rounding of single precision."""
    rows, own = target.own(data)
    try:
        held, given = own.numbers().ravel(), values[rows].ravel()
    except BadValue:
        return False  # Text is never taken for `y`.
    return len(held) != len(given) or not np.allclose(held, given, rtol=1e-6, atol=0)


def _alone(target: Target, data: Structures, other: bool) -> bool:
    """Whether to train on `y` alone, since the values at the other nodes are of another target."""
    if other and target.has_other_nodes(data):
        warn_of_data(
            f"`y` is not the data's own `{target.variable.attribute}` at the supersources, so the values at "
            "the other nodes are left out\nhelp: to train on them, put the target there and give no `y`"
        )
    return other


def _unlabelled(data: Structures, target: Target) -> Structures:
    """Remove the class from the data, since no likelihood may read it."""
    return data.with_attributes(graph={str(target.variable.attribute): None})


def _numbers(target: Target, data: Structures, y: Any) -> NDArray[np.float64]:
    values = target.values(data, y)
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"`y` must hold numbers: {error}") from None


def _with_numbers(target: Target, data: Structures, values: NDArray[np.float64], alone: bool) -> Structures:
    """A column and a vector serve alike, for `real` and for `real[1]`."""
    kind = target.variable.type
    if values.size == len(data):
        values = values.reshape((-1, 1) if isinstance(kind, Real) and kind.shape else -1)
    return target.written(data, values, alone=alone)
