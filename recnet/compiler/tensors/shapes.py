"""These functions rearrange or repeat the entries of an array."""

from recnet.compiler.ir.indices import calc, is_multiple, product
from recnet.compiler.ir.reals import ZERO, from_index, op
from recnet.compiler.ir.statements import CFunction
from recnet.compiler.ir.terms import EntryNumber, IndexExpr, Load
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.primitives import function
from recnet.compiler.tensors.tensor import Shape, Tensor, kernel, mapped, stacked

_TRANSPOSED = CFunction("transposed", "arrays.h", adjoints=("transposed_adjoint",), singular=False)


@function("reshape")
def reshape(x: Tensor, *, shape: Shape) -> Tensor:
    term = x.value.term
    # Products tell the matrices of one buffer apart by where they start, so no two of them may overlap.
    if len(shape) > 1 and isinstance(term, Load) and not is_multiple(term.ref.offset, x.size):
        domain = x.context.domain(term)
        x.context.assign(domain, copy := x.context.new(domain, "reshaped", x.size), x.value)
        return Tensor(x.context, Value(Load(copy), x.size), shape)
    return x.reshaped(*shape)


@function("broadcast")
def broadcast(x: Tensor, *, shape: Shape) -> Tensor:
    """Broadcast by NumPy's rule: new leading axes, and axes of one entry, are repeated."""
    own = (1,) * (len(shape) - len(x.shape)) + x.shape
    if own == shape:
        return x.reshaped(*shape)
    if x.size == 1 or x.value.term == ZERO:
        return Tensor(x.context, Value(x.stored().value.term, product(*shape)), shape)
    # Neighbouring axes that are all repeated, or all kept, take one loop.
    repeated = own[0] != shape[0]
    end = next((i for i, size in enumerate(shape) if (own[i] != size) != repeated), len(shape))
    rows = x.stored().reshaped(product(*own[:end]), *own[end:])

    def row(inner: Context, index: IndexExpr) -> Tensor:
        return broadcast(rows.within(inner)[0 if repeated else index], shape=shape[end:])

    return stacked(x.context, product(*shape[:end]), row).reshaped(*shape)


@function("transpose")
def transpose(x: Tensor) -> Tensor:
    """Swap the last two axes."""
    *batch, rows, columns = x.shape
    if 1 in (rows, columns) or x.value.term == ZERO:
        return x.reshaped(*batch, columns, rows)
    swapped = mapped(lambda matrix: kernel(_TRANSPOSED, [matrix], matrix.size, sizes=(rows, columns)), 2, x)
    return swapped.reshaped(*batch, columns, rows)


@function("eye")
def eye(*, shape: Shape, context: Context) -> Tensor:
    return stacked(context, shape[0], lambda inner, index: _unit_vector(inner, index, shape[0]))


@function("diag")
def diag(x: Tensor) -> Tensor:
    """The diagonal matrix of a vector, or the diagonal of a matrix."""
    x, order = x.stored(), x.shape[0]
    if len(x.shape) == 1:
        return stacked(x.context, order, lambda inner, i: _unit_vector(inner, i, order).where(x, 0))
    step = calc("add", order, 1)
    return stacked(x.context, order, lambda inner, i: x.within(inner).part(calc("mul", i, step), ()))


def _unit_vector(context: Context, index: IndexExpr, size: IndexExpr) -> Tensor:
    return Tensor(context, Value(op("eq", EntryNumber(), from_index(index)), size), (size,))
