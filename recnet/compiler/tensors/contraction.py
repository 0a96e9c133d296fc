"""Every product of matrices and vectors is made of one contraction, of a matrix with a vector."""

from collections.abc import Sequence
from dataclasses import replace

from recnet.compiler.ir.indices import calc, own_ref, part_of, product
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import IndexExpr, Load, MemRef, Pending
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.tensor import Tensor, innermost, mapped, stacked


def contract(
    context: Context, matrix: Value, vector: Value, rows: IndexExpr, *, transposed: bool = False
) -> Value:
    """`matrix @ vector`, or `vector @ matrix` if `transposed`. The result has `rows` entries."""
    if ZERO in (matrix.term, vector.term):
        return Value(ZERO, rows)
    if rows == 1:
        return context.fold("sum", context.apply("mul", matrix, vector))
    return Value(Pending(_packable(context, matrix), context.store(vector), rows, transposed), rows)


def _packable(context: Context, matrix: Value) -> MemRef:
    """A matrix in memory that a product can pack.

    Products pack the matrices of one buffer, so the parameters of like outputs are first copied into one.
    """
    ref = context.store(matrix)
    if isinstance(ref.buffer.slot, int) or ref.buffer.kind != "param":
        return ref
    whole = Value(Load(own_ref(ref.buffer)), ref.buffer.size)
    copies = context.builder.called
    if whole not in copies:
        copies[whole] = context.new(domain := context.domain(whole.term), "stacked", whole.size)
        context.assign(domain, copies[whole], whole)
    return replace(ref, buffer=copies[whole].buffer, row=copies[whole].row)


def contract_parts(context: Context, matrix: Value, parts: Sequence[Value], rows: IndexExpr) -> Value:
    """`matrix @ concat(parts)`, a block of columns at a time.

    Nothing is copied, an absent part costs nothing, and a part outside the recursion can be hoisted.
    """
    whole, total = _packable(context, matrix), Value(ZERO, rows)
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
    """The matrix product over the last two axes. If both operands have leading axes, those are equal."""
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
