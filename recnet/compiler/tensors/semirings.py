"""A contraction takes its semiring. Sum-product gives likelihoods, and max-product gives `decode`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from recnet.compiler.ir.indices import calc, own_ref, product
from recnet.compiler.ir.statements import CFunction
from recnet.compiler.ir.terms import ONCE, IndexExpr, Load
from recnet.compiler.tensors.arrays import loaded
from recnet.compiler.tensors.context import Value
from recnet.compiler.tensors.contraction import contract as sum_product
from recnet.compiler.tensors.shapes import transpose
from recnet.compiler.tensors.tensor import Tensor, innermost, kernel

_MAX_PLUS = CFunction("max_plus", "max_product.h")
_LOG_SUM_PLUS = CFunction("log_sum_plus", "log_sum.h")
_WIDEST_VECTOR = 16


class Contracted(NamedTuple):
    values: Tensor
    choices: Tensor | None = None
    """The first index that attains each entry of `values` in max-product, or a drawn one in a sum of logs."""


class Semiring(Protocol):
    def weights(self, probabilities: Tensor) -> Tensor:
        """The elements of the semiring that stand for these probabilities."""

    def contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        """Sum out one of the two axes of a matrix of weights, against a vector of them."""


@dataclass(frozen=True)
class _SumProduct:
    def weights(self, probabilities: Tensor) -> Tensor:
        return probabilities

    def contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        context, size = innermost([matrix, vector]), matrix.shape[1 - axis]
        values = sum_product(context, matrix.value, vector.value, size, transposed=axis == 0)
        return Contracted(Tensor(context, values, (size,)))


@dataclass(frozen=True)
class _MaxProduct:
    """The max-product semiring, whose weights are logarithms so that nothing underflows."""

    def weights(self, probabilities: Tensor) -> Tensor:
        term, context = probabilities.value.term, probabilities.context
        if isinstance(term, Load) and not term.ref.guards and _is_one_array(term):
            # Each node may read another part of the array, whose logarithm is taken once for all.
            logarithms = context.store(context.apply("log", loaded(own_ref(term.ref.buffer))))
            part = replace(term.ref, buffer=logarithms.buffer)
            return Tensor(context, Value(Load(part), probabilities.size), probabilities.shape)
        return probabilities.map("log")

    def contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        return _with_choices(_MAX_PLUS, transpose(matrix) if axis else matrix, vector)


@dataclass(frozen=True)
class LogSumProduct(_MaxProduct):
    """Sum-product in logarithms. Each sum also draws one of its terms, with the random numbers of `key`."""

    key: IndexExpr

    def contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        return _with_choices(_LOG_SUM_PLUS, transpose(matrix) if axis else matrix, vector, self.key)


def _with_choices(function: CFunction, matrix: Tensor, vector: Tensor, *more: IndexExpr) -> Contracted:
    rows, size = matrix.shape
    gap = product(calc("floordiv", calc("add", size, _WIDEST_VECTOR - 1), _WIDEST_VECTOR), _WIDEST_VECTOR)
    result = kernel(function, [matrix, vector], product(2, gap), sizes=(rows, size, gap, *more))
    return Contracted(result.part(0, (size,)), result.part(gap, (size,)))


def _is_one_array(load: Load) -> bool:
    """Whether the loaded buffer is a single array, the same for all nodes."""
    buffer = load.ref.buffer
    return buffer.kind in ("param", "work") and buffer.scope is ONCE and not (buffer.sparse or buffer.axes)


SUM_PRODUCT: Semiring = _SumProduct()
MAX_PRODUCT: Semiring = _MaxProduct()
