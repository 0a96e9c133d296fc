"""Every product of matrices and vectors is made of one contraction, of a matrix with a vector."""

from collections.abc import Sequence

from recnet.compiler.ir.indices import calc, part_of, product
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import IndexExpr, Pending
from recnet.compiler.tensors.arrays import contract
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.tensor import Tensor, innermost, mapped, stacked


def contract_parts(context: Context, matrix: Value, parts: Sequence[Value], rows: IndexExpr) -> Value:
    """`matrix @ concat(parts)`, a block of columns at a time.

    Nothing is copied, a part that is absent costs nothing, and one that is no recursion can leave the waves.
    """
    whole, total = context.store(matrix), Value(ZERO, rows)
    starts: list[IndexExpr] = [0]
    for part in parts:
        starts.append(calc("add", starts[-1], part.size))
    stride = starts.pop()
    for start, part in zip(starts, parts, strict=True):
        if part.term != ZERO:
            block = part_of(whole, start, calc("add", calc("mul", calc("sub", rows, 1), stride), part.size))
            pending = Pending(block, context.store(part), rows, False, stride)
            total = context.apply("add", total, Value(pending, rows))
    return total


@function("matmul")
def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Each row of `left` against the rows of `right`. If both have leading axes, these are the same."""
    context, left, right = innermost([left, right]), left.stored(), right.stored()
    *batch, depth, width = right.shape
    if batch and len(left.shape) > 2:
        return mapped(matmul, 2, left, right)
    if batch:
        return mapped(lambda matrix: matmul(left, matrix), 2, right.within(context))

    def of_row(row: Tensor) -> Tensor:
        return Tensor(
            row.context, contract(row.context, right.value, row.value, width, transposed=True), (width,)
        )

    rows = left.shape[:-1]
    result = mapped(of_row, 1, left.within(context).reshaped(product(*rows), depth))
    return result.reshaped(*rows, width)


@function("outer")
def outer(left: Tensor, right: Tensor) -> Tensor:
    left, right = left.stored(), right.stored()
    return stacked(innermost([left, right]), left.size, lambda inner, i: left.within(inner)[i] * right)
