"""The distributions of inputs, which the likelihood conditions on, so that no step would learn them."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recnet.learning.m_steps import prior_share
from recnet.learning.problem import Coded, Each
from recnet.learning.simplices import table_rows
from recnet_dsl.declarations import Signature

Array = NDArray[np.float64]


def input_frequencies(signature: Signature, params: Mapping[str, Array], values: Each) -> dict[str, Array]:
    """The distribution of each hidden input that has observed values, as those values give it."""
    found = {}
    for parameter in signature.parameters:
        anchor, present = parameter.anchor, np.asarray(params[parameter.name])
        if parameter.fixed or not anchor or anchor.kind not in ("frequency", "logit"):
            continue
        counts = np.sum(
            list(values(partial(_counts, anchor.variables, present.size if present.ndim else 2))), axis=0
        )
        if not counts.any():
            continue
        if parameter.kind == "simplex" and anchor.kind == "frequency":
            counts += prior_share(parameter.step, present.shape) if parameter.step else 0
            rows = present.astype(np.float64)
            found[parameter.name] = table_rows(parameter, counts * (rows > 0), rows, present.dtype)
            continue
        # No logit and no positive number stands for a frequency of zero.
        shares = np.maximum(counts / counts.sum(), np.finfo(present.dtype).eps)
        if parameter.kind == "ordered":
            continue
        if anchor.kind == "frequency":
            found[parameter.name] = shares if present.ndim else np.asarray(shares[1])
        elif parameter.kind == "real":
            found[parameter.name] = np.log(shares if present.ndim else np.asarray(shares[1] / shares[0]))
    return found


def _counts(variables: tuple[str, ...], size: int, _: int, values: Coded) -> Array:
    codes = np.concatenate([values[name].data[values[name].present] for name in variables])
    return np.bincount(codes, minlength=size).astype(np.float64)
