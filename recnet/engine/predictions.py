"""This module turns what a back end gives for an output into what a caller is told."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recnet.encoding.observations import FIRST_SET, Values
from recnet_dsl.declarations import Variable
from recnet_dsl.types import Categorical, Open


def best_codes(output: Variable, computed: NDArray[Any]) -> NDArray[Any]:
    """The most probable code of a categorical output in each row. The unknown token never wins."""
    if not output.random:
        return computed
    codes: NDArray[Any] = (computed[:, :-1] if has_unknown(output) else computed).argmax(axis=1)
    return codes


def probabilities(output: Variable, computed: NDArray[Any], listed: int) -> NDArray[Any]:
    """A column for each of the `listed` values of a categorical output, given that it is one of them."""
    if not output.random:
        return np.asarray(computed[:, None] == np.arange(listed), np.float64)
    return _normalised(computed[:, :-1], np.ones((1, listed), bool)) if has_unknown(output) else computed


def conditioned(output: Variable, computed: NDArray[Any], evidence: Values) -> NDArray[Any]:
    """An output's distribution or mean, given its own values in the rows and entries that have them.

    Where nothing is hidden, this is all that evidence can change.
    """
    result = computed.copy()
    if not isinstance(output.type, Categorical):
        known = evidence.data[evidence.present]
        result[evidence.present] = np.where(np.isnan(known), computed[evidence.present], known)
        return result
    allowed = evidence.data[:, None] == np.arange(computed.shape[1])
    if evidence.sets is not None:
        listed = evidence.data <= FIRST_SET
        allowed[listed] = evidence.sets[FIRST_SET - evidence.data[listed]]
    if has_unknown(output):
        allowed[:, -1] = False
    rows = allowed.any(axis=1)
    result[rows] = _normalised(computed[rows] * allowed[rows], allowed[rows])
    return result


def _normalised(weights: NDArray[Any], allowed: NDArray[np.bool_]) -> NDArray[Any]:
    """Scale rows to sum to 1. One that has underflowed to zeros becomes uniform over what is `allowed`."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, allowed)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def has_unknown(output: Variable) -> bool:
    """Whether a variable's last code is the unknown token, which stands for unseen values."""
    return isinstance(output.type, Categorical) and isinstance(output.type.size, Open)
