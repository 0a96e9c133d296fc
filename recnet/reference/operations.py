"""The operations on real arrays, each beside its derivative."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recnet.reference import special
from recnet.reference.tape import Array, Value, chain, derived


def _sigmoid(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


def _normal_cdf(x: Array) -> Array:
    return special.erfc(-x / np.sqrt(2)) / 2


def _normal_pdf(x: Array) -> Array:
    return np.exp(-x * x / 2 - special.LOG_ROOT_TWO_PI)


def _over_squared_norm(x: Array, other: Array) -> Array:
    """The origin has the angle 0, and no gradient."""
    norm = np.hypot(x, other)
    return np.where(norm == 0, 0.0, x / norm / norm)


def _only(condition: ArrayLike, adjoint: Array) -> Array:
    """Like a branch not taken, an entry that is not chosen gets nothing, even of an infinite adjoint."""
    return np.where(condition, adjoint, 0.0)


def _share(g: Array, mine: Array, other: Array, result: Array) -> Array:
    return _only(mine == result, np.where(mine == other, g / 2, g))


# For each operation: its value y, then what each operand gets of the adjoint g.
_ELEMENTWISE: dict[str, tuple[Callable[..., Any], ...]] = {
    "neg": (np.negative, lambda g, x, y: -g),
    "tanh": (np.tanh, lambda g, x, y: chain(g, 1 - y * y)),
    "sigmoid": (_sigmoid, lambda g, x, y: chain(g, y * _sigmoid(-x))),
    "relu": (lambda x: np.maximum(x, 0), lambda g, x, y: _only(x > 0, g)),
    "softplus": (lambda x: np.logaddexp(0, x), lambda g, x, y: chain(g, _sigmoid(x))),
    "exp": (np.exp, lambda g, x, y: chain(g, y)),
    "log": (np.log, lambda g, x, y: chain(g, 1 / x)),
    "log1p": (np.log1p, lambda g, x, y: chain(g, 1 / (1 + x))),
    "expm1": (np.expm1, lambda g, x, y: chain(g, np.exp(x))),
    "sin": (np.sin, lambda g, x, y: chain(g, np.cos(x))),
    "cos": (np.cos, lambda g, x, y: chain(g, -np.sin(x))),
    "lgamma": (special.log_gamma, lambda g, x, y: chain(g, special.digamma(x))),
    "erf": (special.erf, lambda g, x, y: chain(g, 2 / np.sqrt(np.pi) * np.exp(-x * x))),
    "gelu": (
        lambda x: chain(_normal_cdf(x), x),
        lambda g, x, y: chain(g, _normal_cdf(x) + chain(_normal_pdf(x), x)),
    ),
    "silu": (
        lambda x: chain(_sigmoid(x), x),
        lambda g, x, y: chain(g, _sigmoid(x) + chain(_sigmoid(-x), y)),
    ),
    "sqrt": (np.sqrt, lambda g, x, y: chain(g, 0.5 / y)),
    "abs": (np.abs, lambda g, x, y: _only(x != 0, g * np.sign(x))),
    "add": (np.add, lambda g, a, b, y: g, lambda g, a, b, y: g),
    "sub": (np.subtract, lambda g, a, b, y: g, lambda g, a, b, y: -g),
    "mul": (np.multiply, lambda g, a, b, y: chain(g, b), lambda g, a, b, y: chain(g, a)),
    "div": (np.divide, lambda g, a, b, y: chain(g, 1 / b), lambda g, a, b, y: chain(g, -y / b)),
    "pow": (
        np.power,
        lambda g, a, b, y: chain(g, _only(b != 0, b * a ** (b - 1))),
        lambda g, a, b, y: chain(g, _only(y != 0, y * np.log(a))),
    ),
    "floordiv": (np.floor_divide, lambda g, a, b, y: np.zeros_like(g), lambda g, a, b, y: np.zeros_like(g)),
    "mod": (np.mod, lambda g, a, b, y: g, lambda g, a, b, y: chain(g, -np.floor_divide(a, b))),
    "atan2": (
        np.arctan2,
        lambda g, a, b, y: chain(g, _over_squared_norm(b, a)),
        lambda g, a, b, y: chain(g, -_over_squared_norm(a, b)),
    ),
    "leaky_relu": (
        lambda a, b: np.where(a > 0, a, a * b),
        lambda g, a, b, y: np.where(a > 0, g, chain(g, b)),
        lambda g, a, b, y: _only(a < 0, chain(g, a)),
    ),
    "min": (np.minimum, lambda g, a, b, y: _share(g, a, b, y), lambda g, a, b, y: _share(g, b, a, y)),
    "max": (np.maximum, lambda g, a, b, y: _share(g, a, b, y), lambda g, a, b, y: _share(g, b, a, y)),
}


def apply(op: str, *args: Value | ArrayLike) -> Value:
    """An elementwise operation, named as in `Apply`."""
    function, *rules = _ELEMENTWISE[op]
    operands = [_as_value(arg) for arg in args]
    arrays = [operand.array for operand in operands]
    result = np.asarray(function(*arrays))

    def pull(rule: Callable[..., Array], g: Array) -> Array:
        return rule(g, *arrays, result)

    return derived(result, *[(x, partial(pull, rule)) for x, rule in zip(operands, rules, strict=True)])


def _as_value(x: Value | ArrayLike) -> Value:
    return x if isinstance(x, Value) else Value(x)


def select(condition: ArrayLike, then: Value | ArrayLike, otherwise: Value | ArrayLike) -> Value:
    """The entries of `then` where `condition` holds, and of `otherwise` elsewhere."""
    a, b = _as_value(then), _as_value(otherwise)
    pulls = (a, partial(_only, condition)), (b, partial(_only, np.logical_not(condition)))
    return derived(np.where(condition, a.array, b.array), *pulls)


def broadcast(x: Value, shape: tuple[int, ...]) -> Value:
    """Copies of `x` along new leading axes, and along its axes of one entry."""
    return derived(np.broadcast_to(x.array, shape), (x, lambda g: g))


def reshape(x: Value, shape: tuple[int, ...]) -> Value:
    """The entries of `x`, by rows, in `shape`."""
    return derived(x.array.reshape(shape), (x, lambda g: g.reshape(x.array.shape)))


def with_last_axis(x: Value) -> Value:
    """`x` with one more axis, of one entry."""
    return reshape(x, (*x.array.shape, 1))


def part(x: Value, where: Any) -> Value:
    """`x[where]`, for an index, a slice or a mask."""
    return derived(x.array[where], (x, lambda g: g), where=where)


def concat(parts: Sequence[Value], shape: tuple[int, ...]) -> Value:
    """The entries of `parts` end to end, in `shape`."""
    stops = np.cumsum([x.array.size for x in parts])

    def pull(x: Value, stop: int, g: Array) -> Array:
        return g.ravel()[stop - x.array.size : stop].reshape(x.array.shape)

    entries = np.concatenate([x.array.ravel() for x in parts])
    pulls = [(x, partial(pull, x, stop)) for x, stop in zip(parts, stops, strict=True)]
    return derived(entries.reshape(shape), *pulls)


def stack(parts: Sequence[Value]) -> Value:
    """Arrays of one shape, along a new leading axis."""
    return concat(parts, (len(parts), *parts[0].array.shape))


def contract(left: Value, right: Value) -> Value:
    """The last axis of `left` against the vector `right`."""
    return derived(
        left.array @ right.array,
        (left, lambda g: chain(g[..., None], right.array)),
        (right, lambda g: chain(g[..., None], left.array)),
    )


def total(x: Value, axis: int | None = None) -> Value:
    """The sum along `axis`, or of all entries."""
    return derived(x.array.sum(axis), (x, lambda g: np.broadcast_to(_restore(g, axis), x.array.shape)))


def extreme(op: str, x: Value, axis: int | None = None) -> Value:
    """The `min` or `max` along `axis`, or of all entries. Entries that tie share the gradient."""
    result = x.array.min(axis) if op == "min" else x.array.max(axis)
    ties = x.array == _restore(result, axis)
    return derived(result, (x, lambda g: _only(ties, _restore(g / ties.sum(axis), axis))))


def softmax(x: Value, axis: int = -1) -> Value:
    """The exponentials of `x`, normalised along `axis`."""
    powers = np.exp(x.array - x.array.max(axis, keepdims=True))
    y = powers / powers.sum(axis, keepdims=True)
    return derived(y, (x, lambda g: chain(g, y) - chain(chain(g, y).sum(axis, keepdims=True), y)))


def log_softmax(x: Value) -> Value:
    """The logarithm of the softmax along the last axis."""
    lowered = apply("sub", x, x.array.max(-1, keepdims=True))
    return apply("sub", lowered, with_last_axis(log_sum_exp(lowered, -1)))


def log_sum_exp(x: Value, axis: int | None = None) -> Value:
    """The log of the summed exponentials, along `axis` or of all. Minus infinity adds and gets nothing."""
    top = x.array.max(axis, keepdims=True)
    lowered = x.array - np.where(np.isfinite(top), top, 0.0)
    rest = np.logaddexp.reduce(lowered, axis, keepdims=True)
    y = np.where(np.isfinite(top), top + rest, top).squeeze(axis)
    present = ~np.isneginf(x.array)
    return derived(y, (x, lambda g: _only(present, chain(_restore(g, axis), np.exp(lowered - rest)))))


def weighted(weight: Value, x: Value) -> Value:
    """`weight * x`, and zero where the weight is: 0 * log 0 = 0."""
    return derived(
        chain(weight.array, x.array),
        (weight, lambda g: chain(g, x.array)),
        (x, lambda g: chain(g, weight.array)),
    )


def _restore(array: Array, axis: int | None) -> Array:
    return array if axis is None else np.expand_dims(array, axis)
