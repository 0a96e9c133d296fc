"""The random numbers of one vertex, from the kernels of `draws.h`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import calc, exists, product
from recnet.compiler.ir.statements import CFunction, Kernel
from recnet.compiler.ir.terms import ANY, Bounds, Entry, IndexExpr, MemRef
from recnet.compiler.tensors.arrays import loaded
from recnet.compiler.tensors.context import Context
from recnet.compiler.tensors.primitives import elementwise
from recnet.compiler.tensors.shapes import broadcast
from recnet.compiler.tensors.tensor import Shape, Tensor

Draw = Tensor | IndexExpr

# These move a draw that has been rounded to zero or to an infinity to the nearest number that is neither.
elementwise("nearest_finite", header="draws.h")
elementwise("nearest_positive", header="draws.h")


@dataclass(frozen=True, slots=True)
class Stream:
    """Draws of `shape`, at the rows of `context`. Those with the same `key` use the same random numbers."""

    context: Context
    key: IndexExpr
    shape: Shape = ()
    whole: bool = False
    """Whether the variable is a `count`, which a real might not hold exactly."""

    def other(self) -> Stream:
        """A stream that is independent of this one."""
        return replace(self, key=calc("mix", self.key, 1))

    def reals(self, name: str, *arguments: Tensor) -> Tensor:
        """What the kernel `draw_NAME` gives, with a value of each argument for each entry."""
        return self.array(name, *(broadcast(argument, shape=self.shape) for argument in arguments))

    def array(self, name: str, *arguments: Tensor) -> Tensor:
        """The same, with the arguments as they are."""
        return Tensor(self.context, loaded(self._call(name, product(*self.shape), arguments)), self.shape)

    def counts(self, name: str, *arguments: Tensor) -> Draw:
        """`reals`; or for a `count`, what the kernel `draw_whole_NAME` gives."""
        if not self.whole:
            return self.reals(name, *arguments)
        reason = "a draw is too large for a count, or is not a number"
        return self.integer(f"whole_{name}", 1, ANY, reason, *arguments)

    def integer(
        self, name: str, size: IndexExpr, bounds: Bounds, failure: str | None, *arguments: Tensor
    ) -> IndexExpr:
        """A kernel's whole number. It gives -1 for a `failure`, which is reported; what follows reads 0.

        A failure of None is not reported.
        """
        ref = self._call(name, size, arguments, bounds)
        value = Entry(ref.buffer, ref.row)
        if failure:
            self.context.require(exists(value), failure)
        return calc("max", value, 0)

    def _call(
        self, name: str, size: IndexExpr, arguments: tuple[Tensor, ...], bounds: Bounds | None = None
    ) -> MemRef:
        context = self.context
        sources = tuple(context.store(argument.value) for argument in arguments)
        target = context.new(context.here, name, 1 if bounds else size, bounds)
        function = CFunction(f"draw_{name}", "draws.h")
        context.emit(
            Kernel(context.here, function, target, sources, (size, self.key), line=context.builder.line)
        )
        return target
