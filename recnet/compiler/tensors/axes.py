"""Functions along an axis."""

from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.tensor import Tensor, mapped


@function("sum")
def total(x: Tensor) -> Tensor:
    return x.fold("sum")


@function("max")
def greatest(x: Tensor) -> Tensor:
    return x.fold("max")


@function("min")
def least(x: Tensor) -> Tensor:
    return -greatest(-x)


@function("softmax")
def softmax(x: Tensor) -> Tensor:
    return mapped(lambda row: Tensor(row.context, arrays.softmax(row.context, row.value), row.shape), 1, x)


@function("sqdist")
def squared_distances(rows: Tensor, point: Tensor) -> Tensor:
    point = point.stored()
    return mapped(lambda row: ((row - point) ** 2).fold(), 1, rows)
