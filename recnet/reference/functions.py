"""The built-in functions that mix or move the entries of arrays: one row for each name of a `Call`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from recnet.reference import matrices, special
from recnet.reference import operations as ops
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value, chain, derived
from recnet.reference.undefined import refuse

LAYER_NORM_EPSILON = 1e-5


class Options(NamedTuple):
    """What a call says beside its arguments."""

    axis: int | None
    shape: tuple[int, ...]
    """The shape of the result."""


def _mean(x: Value, axis: int | None) -> Value:
    return apply("div", ops.total(x, axis), x.array.size if axis is None else x.array.shape[axis])


def _cumsum(x: Value) -> Value:
    return derived(x.array.cumsum(-1), (x, lambda g: g[..., ::-1].cumsum(-1)[..., ::-1]))


def _layer_norm(x: Value) -> Value:
    centred = apply("sub", x, ops.with_last_axis(_mean(x, -1)))
    variance = ops.with_last_axis(_mean(apply("mul", centred, centred), -1))
    return apply("div", centred, apply("sqrt", apply("add", variance, LAYER_NORM_EPSILON)))


def _sqdist(rows: Value, point: Value) -> Value:
    difference = apply("sub", rows, point)
    return ops.total(apply("mul", difference, difference), -1)


def _gamma_rates(alpha: Value, count: int) -> Value:
    refuse(alpha.array <= 0, alpha, "the shape of `gamma_rates` must be positive")
    means, slopes = special.gamma_slices(float(alpha.array), count)
    return derived(means, (alpha, lambda g: chain(g, slopes)))


FUNCTIONS: dict[str, Callable[..., Value | int]] = {
    "sum": lambda call, x: ops.total(x, call.axis),
    "min": lambda call, x: ops.extreme("min", x, call.axis),
    "max": lambda call, x: ops.extreme("max", x, call.axis),
    "mean": lambda call, x: _mean(x, call.axis),
    "logsumexp": lambda call, x: ops.log_sum_exp(x, call.axis),
    "softmax": lambda call, x: ops.softmax(x),
    "log_softmax": lambda call, x: ops.log_softmax(x),
    "cumsum": lambda call, x: _cumsum(x),
    "layer_norm": lambda call, x: _layer_norm(x),
    "argmin": lambda call, x: int(x.array.argmin()),
    "argmax": lambda call, x: int(x.array.argmax()),
    "sqdist": lambda call, rows, point: _sqdist(rows, point),
    "broadcast": lambda call, x: ops.broadcast(x, call.shape),
    "reshape": lambda call, x: ops.reshape(x, call.shape),
    "eye": lambda call: Value(np.eye(*call.shape)),
    "matmul": lambda call, a, b: matrices.matmul(a, b),
    "transpose": lambda call, x: matrices.transpose(x),
    "diag": lambda call, x: matrices.diag(x),
    "outer": lambda call, a, b: matrices.outer(a, b),
    "solve": lambda call, a, b: matrices.solve(a, b),
    "logdet": lambda call, a: matrices.each_matrix(matrices.logdet, a),
    "expm": lambda call, a: matrices.each_matrix(matrices.expm, a),
    "stationary": lambda call, p: matrices.each_matrix(matrices.stationary, p),
    "gamma_rates": lambda call, alpha: _gamma_rates(alpha, *call.shape),
}
"""Each function takes the call's `Options` and then its arguments."""


def lead(entries: Array, winner: int) -> float:
    """The distance from the entry `winner` to the nearest other, relative to the largest finite entry."""
    distance = np.abs(np.delete(entries, winner) - entries[winner]).min(initial=np.inf)
    return float(distance and distance / np.abs(entries[np.isfinite(entries)]).max(initial=0))


def attend(scores: Sequence[Value], values: Sequence[Value]) -> Value:
    """The `values`, weighted by the softmax of their `scores`. A score of minus infinity masks its value."""
    score, value = ops.stack(scores), ops.stack(values)
    score = ops.reshape(score, score.array.shape + (1,) * (value.array.ndim - score.array.ndim))
    masked = np.isneginf(score.array)
    weights = ops.softmax(ops.select(masked.all(0), 0, score), 0)
    return ops.total(apply("mul", weights, ops.select(masked, 0, value)), 0)
