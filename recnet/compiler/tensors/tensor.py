"""A tensor is a lowered array with its shape, and the context in which work on it is emitted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recnet.compiler.ir.indices import calc, product
from recnet.compiler.ir.statements import CFunction, Fold, Kernel
from recnet.compiler.ir.terms import Axis, IndexExpr, LoopIndex, Number
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.primitives import Arithmetic

Shape = tuple[IndexExpr, ...]


@dataclass(frozen=True, slots=True)
class Tensor(Arithmetic):
    """The entries of `value` lie in row-major order. Elementwise work is fused, and emitted late."""

    context: Context
    value: Value
    shape: Shape = ()

    @property
    def size(self) -> IndexExpr:
        return self.value.size

    def apply(self, name: str, *operands: Tensor | float) -> Tensor:
        """Apply an elementwise primitive in the innermost context of its operands.

        The operands have one shape, or are scalars.
        """
        tensors = [operand for operand in operands if isinstance(operand, Tensor)]
        context = innermost([self, *tensors])
        shape = max((tensor.shape for tensor in tensors), key=len, default=())
        assert all(tensor.shape in (shape, ()) for tensor in tensors), f"`{name}` has operands of two shapes"
        values = (operand.value if isinstance(operand, Tensor) else operand for operand in operands)
        return Tensor(context, context.apply(name, *values), shape)

    def constant(self, number: float) -> Tensor:
        """A scalar in this tensor's context."""
        return Tensor(self.context, Value(Number(float(number)), 1))

    def within(self, context: Context) -> Tensor:
        """The same tensor, seen from a context inside its own."""
        return Tensor(context, self.value, self.shape)

    def stored(self, what: str = "") -> Tensor:
        """The same tensor in memory, so that each later use loads it and does not compute it again."""
        return Tensor(self.context, self.context.stored(self.value, what), self.shape)

    def reshaped(self, *shape: IndexExpr) -> Tensor:
        return Tensor(self.context, self.value, shape)

    def part(self, offset: IndexExpr, shape: Shape) -> Tensor:
        """The entries from `offset` on, in `shape`. Nothing is copied."""
        return Tensor(self.context, arrays.view(self.context, self.value, offset, product(*shape)), shape)

    def __getitem__(self, index: IndexExpr) -> Tensor:
        return self.part(calc("mul", index, product(*self.shape[1:])), self.shape[1:])

    def fold(self, fold: Fold = "sum") -> Tensor:
        """Reduce all entries to one scalar."""
        return Tensor(self.context, self.context.fold(fold, self.value))

    def refuse(self, reason: str) -> None:
        """Report a fault, with its structure, node and line, wherever an entry is not zero."""
        self.context.refuse(self.value, reason)


def innermost(tensors: Sequence[Tensor]) -> Context:
    """The context, of those of `tensors`, that lies inside all the others."""
    return max((tensor.context for tensor in tensors), key=lambda context: context.depth)


def stacked(context: Context, count: IndexExpr, item: Callable[[Context, IndexExpr], Tensor]) -> Tensor:
    """Stack `item` at each index below `count` along a new leading axis. Its code is emitted once."""
    if count == 1:
        only = item(context, 0)
        return Tensor(context, only.value, (1, *only.shape))
    axis = Axis("i", count)
    inner = context.under(axis)
    each = item(inner, LoopIndex(axis))
    return Tensor(context, arrays.tabulate(context, inner, each.value), (count, *each.shape))


def mapped(rule: Callable[..., Tensor], rank: int, *tensors: Tensor) -> Tensor:
    """Apply `rule` to the last `rank` axes of `tensors`, at each index of their common leading axes."""
    batch = tensors[0].shape[: len(tensors[0].shape) - rank]
    if not batch:
        return rule(*tensors)
    count = product(*batch)
    rows = [tensor.stored().reshaped(count, *tensor.shape[len(batch) :]) for tensor in tensors]
    result = stacked(innermost(tensors), count, lambda inner, i: rule(*(x.within(inner)[i] for x in rows)))
    return result.reshaped(*batch, *result.shape[1:])


def kernel(
    function: CFunction,
    sources: Sequence[Tensor],
    size: IndexExpr,
    *,
    sizes: tuple[IndexExpr, ...],
    scratch: IndexExpr = 0,
) -> Tensor:
    """The vector of `size` that a C function fills. The call runs as far out as its sources allow."""
    context = innermost(sources)
    refs = tuple(context.store(source.value) for source in sources)
    domain = context.domain(*refs, *sizes)
    called, key = context.builder.called, (function, refs, sizes, domain)
    if key not in called:
        called[key] = context.new(domain, function.name, size)
        context.emit(Kernel(domain, function, called[key], refs, sizes, scratch, line=context.builder.line))
    return Tensor(context, arrays.loaded(called[key]), (size,))
