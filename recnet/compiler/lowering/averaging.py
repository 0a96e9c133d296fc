"""An output's mean is averaged over the values of its hidden parents: as numbers, or as directions."""

from dataclasses import dataclass

from recnet.compiler.distributions.real import Circular
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.terms import IndexExpr
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.laws import Leaf, by_branch, class_of, law_of, leaves
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.shapes import broadcast
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.network import expressions as e

_SHORTEST = 1e-20
"""The least length of a mean resultant.

Uniform distributions have no mean direction. With this length, a mixture of only such has their `loc`.
"""


@dataclass(frozen=True, slots=True)
class Averaging:
    """The weighted sum of the components' `moments` gives a mixture's `mean`, of `size` entries."""

    lowering: Lowering
    expr: e.Expr
    size: IndexExpr

    @property
    def is_circular(self) -> bool:
        return all(issubclass(class_of(leaf), Circular) for leaf, _ in leaves(self.expr))

    @property
    def width(self) -> IndexExpr:
        """The number of moments."""
        return calc("mul", 1 + self.is_circular, self.size)

    def moments(self, context: Context, given: densities.Observed | None) -> Value:
        """The mean; or for angles, the means of their sines and then of their cosines."""
        if not self.is_circular:
            return densities.mean(self.lowering, self.expr, self.size, context, given)

        def at_leaf(leaf: Leaf, inner: Context, _: bool) -> Value:
            law = law_of(self.lowering, leaf, inner)
            assert isinstance(law, Circular)
            length, angle = law.resultant().map("max", _SHORTEST).stored(), law.mean().stored()
            parts = [length * angle.map(name) for name in ("sin", "cos")]
            spread = [broadcast(part.reshaped(part.size), shape=(self.size,)).value for part in parts]
            return arrays.concatenate(inner, spread, self.width)

        moments = by_branch(self.lowering, self.expr, context, at_leaf, self.width)
        assert isinstance(moments, Value)
        return moments

    @property
    def keeps_moments(self) -> bool:
        """Whether its result is the moments of angles, which the runtime has yet to average over classes."""
        return self.is_circular and bool(self.lowering.network.signature.conditional)

    @property
    def result_size(self) -> IndexExpr:
        """The size of what `mean` gives."""
        return self.width if self.keeps_moments else self.size

    def mean(self, context: Context, moments: Value) -> Value:
        if self.keeps_moments or not self.is_circular:
            return moments
        pair = Tensor(context, moments, (2, self.size)).stored()
        return pair[0].map("atan2", pair[1]).map("wrapped").value
