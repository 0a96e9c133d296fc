"""This module draws a value from a distribution's expression, through its `if`s."""

import math
from dataclasses import dataclass

from recnet.compiler.distributions.categorical import Categorical
from recnet.compiler.distributions.stream import Stream
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.terms import IndexExpr
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.laws import Leaf, by_branch, law_of
from recnet.compiler.lowering.observations import allowed
from recnet.compiler.lowering.reads import bounds_of
from recnet.compiler.lowering.sampling.evidence import completed
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl import types
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e


@dataclass(frozen=True, slots=True)
class Drawing:
    """Draws of `variable`. Those with the same `key` use the same random numbers."""

    lowering: Lowering
    variable: Variable
    key: IndexExpr
    singular: bool = False
    """Whether the variable is a Gaussian state, or reads one."""

    def draw(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        """A draw from the distribution `expr`, given what the data has of an output."""
        type = self.variable.type
        within = None if isinstance(type, types.Real) else bounds_of(type, nil=False)
        return by_branch(
            self.lowering, expr, context, self._of_leaf, self.lowering.slots.size_of(type), within
        )

    def _of_leaf(self, leaf: Leaf, context: Context, _: bool) -> Value | IndexExpr:
        law, type = law_of(self.lowering, leaf, context, singular=self.singular), self.variable.type
        if isinstance(law, Categorical):
            weights = law.probs.value
            if self.variable.role == "output":
                possible = allowed(self.lowering, self.variable, context)
                weights = context.apply("where", possible, weights, -math.inf if law.logits else 0)
            return self.category(weights, leaf, context, logits=law.logits)
        shape = tuple(map(self.lowering.slots.size, type.shape)) if isinstance(type, types.Real) else ()
        drawn = law.draw(Stream(context, self.key, shape, whole=not isinstance(type, types.Real)))
        if not isinstance(drawn, Tensor):
            return drawn
        drawn = drawn.stored("draw")
        (drawn - drawn).map("ne", 0).refuse(f"a draw of `{self.variable.name}` is not finite")
        if self.variable.role == "output" and drawn.size != 1:
            return completed(self.lowering, self.variable, law, drawn)
        return drawn.value

    def category(self, weights: Value, expr: e.Expr, context: Context, *, logits: bool = False) -> IndexExpr:
        """Draw a code other than the unknown token's. `expr` is to blame if there is none."""
        type = self.variable.type
        assert isinstance(type, types.Categorical)
        if isinstance(type.size, types.Open):
            weights = arrays.view(context, weights, 0, calc("sub", weights.size, 1))
        if logits:
            weights = context.apply("exp", arrays.below_maximum(context, weights)[0])
        failure = f"no known value of `{self.variable.name}` has a probability above zero"
        with context.builder.blaming(expr.span.line):
            return Stream(context, self.key).integer(
                "category", weights.size, bounds_of(type, nil=True), failure, Tensor(context, weights)
            )
