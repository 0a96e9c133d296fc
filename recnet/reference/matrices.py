"""Products and functions of matrices, each beside its derivative."""

import math
from collections.abc import Callable

import numpy as np

from recnet.reference import operations as ops
from recnet.reference.operations import apply
from recnet.reference.tape import Array, Value, chain, derived
from recnet.reference.undefined import SUM_TOLERANCE, Undefined, refuse


def transpose(x: Value) -> Value:
    """Swap the last two axes."""
    return derived(x.array.swapaxes(-1, -2), (x, lambda g: g.swapaxes(-1, -2)))


def diag(x: Value) -> Value:
    """A vector as a diagonal matrix, or the diagonal of a matrix."""
    return derived(np.diag(x.array), (x, np.diag))


def outer(a: Value, b: Value) -> Value:
    """The outer product of two vectors."""
    return apply("mul", ops.reshape(a, (-1, 1)), b)


def matmul(a: Value, b: Value) -> Value:
    """NumPy's `a @ b`, where `b` has two axes or more."""
    if a.array.ndim == 1:
        return ops.contract(transpose(b), a)
    return derived(
        a.array @ b.array,
        (a, lambda g: _chained(g, b.array.swapaxes(-1, -2))),
        (b, lambda g: _chained(g.swapaxes(-1, -2), a.array).swapaxes(-1, -2)),
    )


def _chained(adjoint: Array, derivative: Array) -> Array:
    """The matrix product in which, as in `chain`, an adjoint of zero cancels what is not finite."""
    if np.isfinite(derivative).all():
        return adjoint @ derivative
    return np.asarray(chain(adjoint[..., None], derivative[..., None, :, :]).sum(-2))


def each_matrix(function: Callable[[Value], Value], x: Value) -> Value:
    """Apply `function` to each matrix on the last two axes."""
    if x.array.ndim == 2:
        return function(x)
    return ops.stack([each_matrix(function, ops.part(x, row)) for row in range(len(x.array))])


def solve(a: Value, b: Value) -> Value:
    """The x for which `a @ x` is the vector or matrix `b`."""
    if not np.isfinite(a.array).all():
        return _not_a_number(b.array.shape, a, b)
    # The units of an equation or of an unknown have no bearing on whether the system is singular.
    rows = np.abs(a.array).max(1, keepdims=True)
    scaled = a.array / rows
    balanced = scaled / np.abs(scaled).max(0)
    if not np.isfinite(balanced).all() or np.linalg.matrix_rank(balanced) < len(balanced):
        raise Undefined("the matrix of `solve` is singular")
    x = np.linalg.solve(scaled, b.array.reshape(len(rows), -1) / rows)

    def by_b(g: Array) -> Array:
        return np.asarray(np.linalg.solve(scaled.T, g.reshape(x.shape)) / rows)

    shape = b.array.shape
    return derived(
        x.reshape(shape), (a, lambda g: -_chained(by_b(g), x.T)), (b, lambda g: by_b(g).reshape(shape))
    )


def logdet(a: Value) -> Value:
    """The logarithm of the absolute determinant, which is minus infinity for a singular matrix."""
    value = np.linalg.slogdet(a.array).logabsdet if np.isfinite(a.array).all() else np.nan
    return derived(value, (a, lambda g: chain(g, np.linalg.inv(a.array).T if np.isfinite(value) else np.nan)))


def expm(a: Value) -> Value:
    """The matrix exponential."""

    def pull(g: Array) -> Array:
        # The exponential of [[A, E], [0, A]] has the derivative at A along E in its upper right corner.
        size, count = np.abs(g).max(), len(g)
        if size == 0:
            return g
        block = np.block([[a.array.T, g / size], [np.zeros(g.shape), a.array.T]])
        return np.asarray(size * _exponential(block)[:count, count:])

    return derived(_exponential(a.array), (a, pull))


def _exponential(a: Array) -> Array:
    """Taylor's series with scaling and squaring, in the widest floats that the machine has.

    The diagonal is first raised until no entry of it is negative. For a matrix of rates nothing is then ever
    subtracted, so that the smallest probability is as accurate as the largest.
    """
    if not np.isfinite(a).all():
        return np.full(a.shape, np.nan)
    identity, lift = np.eye(len(a), dtype=np.longdouble), np.longdouble(-a.diagonal().min())
    raised = a + lift * identity
    squarings = max(int(np.frexp(max(np.abs(raised).sum(1).max(), abs(lift)))[1]), 0)
    small, term, result = np.ldexp(raised, -squarings), identity, identity
    for power in range(1, len(a) + 30):
        term = term @ small / power
        before, result = result, result + term
        if (before == result).all():
            break
    result = result * np.exp(np.ldexp(-lift, -squarings))
    for _ in range(squarings):
        result = result @ result
    return np.asarray(result, np.float64)


def stationary(p: Value) -> Value:
    """The stationary law of a transition matrix, as a function of its entries off the diagonal."""
    refuse(p.array < 0, p, "a probability in the matrix of `stationary` must not be negative")
    sums = Value(p.array.sum(1))
    refuse(abs(sums.array - 1) > SUM_TOLERANCE, sums, "the sum of each row in `stationary` must be 1")
    count = len(p.array)
    if np.isnan(p.array).any():
        return _not_a_number((count,), p)
    reaches = (p.array > 0) | np.eye(count, dtype=bool)
    for _ in range(math.ceil(math.log2(count))):
        reaches = reaches @ reaches
    if not reaches.all(0).any():
        raise Undefined(
            "the chain has no single stationary law, since no state can be reached from all others"
        )
    # A state that all others reach is eliminated last, so that each of those has a way out at its turn.
    order = np.argsort(~reaches.all(0), kind="stable")
    return ops.part(_by_state_reduction(ops.part(p, np.ix_(order, order))), np.argsort(order))


def _by_state_reduction(p: Value) -> Value:
    """The method of Grassmann, Taksar and Heyman, which subtracts nothing and never reads the diagonal."""
    removed = []
    for last in range(len(p.array) - 1, 0, -1):
        leaving, entering = ops.part(p, np.s_[last, :last]), ops.part(p, np.s_[:last, last])
        rate = ops.total(leaving)
        removed.append((entering, rate))
        p = apply("add", ops.part(p, np.s_[:last, :last]), outer(entering, apply("div", leaving, rate)))
    law = Value(np.ones(1))
    for entering, rate in reversed(removed):
        weights = ops.concat([apply("mul", law, rate), ops.contract(law, entering)], (-1,))
        law = apply("div", weights, ops.total(weights))
    return law


def _not_a_number(shape: tuple[int, ...], *operands: Value) -> Value:
    return derived(np.full(shape, np.nan), *[(x, lambda g: chain(g.any(), np.nan)) for x in operands])
