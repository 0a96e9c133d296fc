"""These functions reduce, normalise or scan an array along an axis."""

import math
from collections.abc import Callable
from typing import Literal

from recnet.compiler.ir.indices import product
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.statements import CFunction, Domain, Kernel
from recnet.compiler.ir.terms import Axis, Entry, IndexExpr, Load, LoopIndex, Number
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Value
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.shapes import transpose
from recnet.compiler.tensors.tensor import Tensor, kernel, mapped

_RUNNING_SUMS = CFunction("running_sums", "arrays.h", adjoints=("running_sums_adjoint",), singular=False)
_FIRST_GREATEST = CFunction("first_greatest", "arrays.h", singular=False)
_LAYER_NORM_EPSILON = 1e-5

Rule = Callable[[Tensor], Tensor]


def _along(x: Tensor, axis: int | None, of_vector: Rule, of_rows: Rule | None = None) -> Tensor:
    """Reduce along `axis`. `of_rows` does so for the leading axis of a matrix, without transposing it."""
    if axis is None:
        return of_vector(x.reshaped(x.size))
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if product(*after) == 1:
        result = mapped(of_vector, 1, x.reshaped(*before, length))
    else:
        matrices = x.reshaped(*before, length, product(*after))
        result = mapped(of_rows, 2, matrices) if of_rows else mapped(of_vector, 1, transpose(matrices))
    return result.reshaped(*before, *after)


def _combine_rows(matrix: Tensor, mode: Literal["add", "max"], neutral: float) -> Tensor:
    context, (count, width) = matrix.context, matrix.shape
    source = context.store(matrix.value)
    domain, axis = context.domain(source), Axis("i", count)
    result, inner = context.new(domain, "total" if mode == "add" else mode, width), context.under(axis)
    context.assign(domain, result, Value(Number(neutral), width))
    row = Tensor(inner, arrays.loaded(source), matrix.shape)[LoopIndex(axis)]
    inner.assign(Domain(domain.scope, (*domain.axes, axis)), result, row.value, mode)
    return Tensor(context, Value(Load(result), width), (width,))


@function("sum")
def total(x: Tensor, *, axis: int | None = None) -> Tensor:
    return _along(x, axis, lambda vector: vector.fold("sum"), lambda rows: _combine_rows(rows, "add", 0.0))


@function("max")
def greatest(x: Tensor, *, axis: int | None = None) -> Tensor:
    return _along(
        x, axis, lambda vector: vector.fold("max"), lambda rows: _combine_rows(rows, "max", -math.inf)
    )


@function("min")
def least(x: Tensor, *, axis: int | None = None) -> Tensor:
    return -greatest(-x, axis=axis)


@function("mean")
def mean(x: Tensor, *, axis: int | None = None) -> Tensor:
    count = x.size if axis is None else x.shape[axis]
    return total(x, axis=axis) / Tensor(x.context, Value(from_index(count), 1))


@function("logsumexp")
def logsumexp(x: Tensor, *, axis: int | None = None) -> Tensor:
    def of_vector(vector: Tensor) -> Tensor:
        vector = vector.stored()
        maximum = vector.fold("detached_max")
        # An infinity is not subtracted from itself, so that the result is that infinity.
        shift = (maximum.map("abs") < math.inf).where(maximum, 0).stored()
        return shift + _log_total(vector - shift)

    return _along(x, axis, of_vector)


@function("softmax")
def softmax(x: Tensor) -> Tensor:
    return mapped(lambda row: Tensor(row.context, arrays.softmax(row.context, row.value), row.shape), 1, x)


@function("log_softmax")
def log_softmax(x: Tensor) -> Tensor:
    def of_vector(vector: Tensor) -> Tensor:
        vector = vector.stored()
        shifted = vector - vector.fold("detached_max")
        return shifted - _log_total(shifted)

    return mapped(of_vector, 1, x)


def _log_total(shifted: Tensor) -> Tensor:
    return Tensor(shifted.context, arrays.log_total(shifted.context, shifted.value))


@function("cumsum")
def cumsum(x: Tensor) -> Tensor:
    return mapped(lambda row: kernel(_RUNNING_SUMS, [row], row.size, sizes=(row.size,)), 1, x)


@function("layer_norm")
def layer_norm(x: Tensor) -> Tensor:
    def of_vector(vector: Tensor) -> Tensor:
        vector = vector.stored()
        centred = (vector - mean(vector)).stored()
        return centred * (1 / (mean(centred**2) + _LAYER_NORM_EPSILON).map("sqrt"))

    return mapped(of_vector, 1, x)


@function("sqdist")
def squared_distances(rows: Tensor, point: Tensor) -> Tensor:
    point = point.stored()
    return mapped(lambda row: ((row - point) ** 2).fold(), 1, rows)


def argmax(x: Tensor) -> IndexExpr:
    """The index of the first of the greatest entries of a vector."""
    context, source = x.context, x.context.store(x.value)
    domain = context.domain(source)
    index = context.new(domain, "argmax", 1, (0, x.size - 1 if isinstance(x.size, int) else 2**31))
    context.emit(Kernel(domain, _FIRST_GREATEST, index, (source,), (x.size,), line=context.builder.line))
    return Entry(index.buffer, index.row)
