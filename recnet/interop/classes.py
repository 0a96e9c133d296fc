"""The mapping from scikit-learn's classes, which may be of any type, to a model's values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet._support.arguments import ArgumentError
from recnet.encoding.alphabets import Alphabet, declared_alphabet
from recnet.structures.scalars import Scalar, quote
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical


def plain(labels: NDArray[Any]) -> list[Scalar]:
    """Labels as values that data can hold."""
    values = (label.item() if isinstance(label, np.generic) else label for label in labels.tolist())
    return [value if isinstance(value, str | int | float) else str(value) for value in values]


def places(known: list[Scalar], labels: NDArray[Any]) -> NDArray[Any]:
    """Where each label is among those that are `known`; or else their count."""
    return np.minimum(Alphabet(known).table(plain(labels.ravel()))[:-1], len(known))


def spellings(classes: NDArray[Any], codes: NDArray[Any], held: NDArray[Any] | None) -> list[Scalar]:
    """What the data calls each class: its own labels if `y` only numbers them, as in `cross_val_predict`."""
    if held is not None and held.ndim == 1 and classes.dtype.kind in "iu" and classes[0] >= 0:
        try:
            labels, ranks = np.unique(held, return_inverse=True)
        except TypeError:
            return plain(classes)
        if np.array_equal(ranks, codes):
            return plain(labels)
    return plain(classes)


def model_values(output: Variable, *namings: list[Scalar]) -> list[Scalar]:
    """The value of `output` for each class: by the first naming that it knows, or else in their order."""
    assert isinstance(output.type, Categorical)
    declared, names = declared_alphabet(output.type), namings[0]
    if declared is None:
        return names
    for naming in namings:
        codes = declared.table(naming)[:-1]
        if codes.max() < len(declared) and len(set(codes.tolist())) == len(naming):
            return naming
    if len(names) > len(declared):
        raise ArgumentError(
            f"`y` has {len(names)} classes, {quote(names)}, but the output `{output.name}` has only "
            f"{len(declared)} values\nhelp: declare it `categorical(*)`"
        )
    return declared.values()[: len(names)]


def log_priors(priors: Any, counts: NDArray[Any]) -> NDArray[np.float64]:
    """The logarithms of the priors that are given, or else of the classes' shares of the data."""
    try:
        shares = counts / counts.sum() if priors is None else np.asarray(priors, np.float64)
    except (TypeError, ValueError):
        shares = np.array(np.nan)
    if shares.shape != counts.shape or not (shares >= 0).all() or not np.isclose(shares.sum(), 1):
        raise ArgumentError(
            f"`priors` must be {len(counts)} probabilities that sum to 1, in the order of the sorted "
            f"classes, not {quote(priors)}"
        )
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(shares), np.float64)
