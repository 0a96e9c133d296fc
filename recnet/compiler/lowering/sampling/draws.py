"""One draw from each family of distributions, by the kernels of `runtime/draws.h`."""

from dataclasses import dataclass
from functools import partial

from recnet.compiler.ir.indices import calc, exists
from recnet.compiler.ir.statements import CFunction, Kernel
from recnet.compiler.ir.terms import ANY, Bounds, Entry, IndexExpr, MemRef
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.control import choose, spread
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.reads import bounds_of
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Variable
from recnet_dsl.network.types import Categorical, Open, Real


@dataclass(frozen=True, slots=True)
class Drawing:
    """Draws of `variable`. Those with the same `key` use the same random numbers."""

    lowering: Lowering
    variable: Variable
    key: IndexExpr

    def draw(self, expr: e.Expr, context: Context) -> Value | IndexExpr:
        """From the distribution `expr`."""
        lowering, type = self.lowering, self.variable.type
        size = lowering.slots.size_of(type)
        if isinstance(expr := unnamed(expr), e.If):
            within = None if isinstance(type, Real) else bounds_of(type, nil=False)
            yes, no = (partial(self.draw, branch) for branch in (expr.then, expr.otherwise))
            return choose(context, lowering.condition(expr, context), yes, no, size, within)
        family = densities.family_of(lowering, expr, context)
        if isinstance(type, Categorical):
            return self.category(family.args[0], expr, context, logits=family.logits)
        if not isinstance(type, Real):
            count = self._kernel(context, "counts", 1, family.args[0], bounds=ANY)
            return self._checked(count, "a rate is too large for a count, or is not a number", expr, context)
        value = context.stored(self._reals(family, size, context), "draw")
        wrong = context.apply("ne", context.apply("sub", value, value), 0)
        context.refuse(wrong, f"a draw of `{self.variable.name}` is not finite", expr.span.line)
        return value

    def category(self, weights: Value, expr: e.Expr, context: Context, *, logits: bool = False) -> IndexExpr:
        """A code, but never that of the unseen values. `expr` is to blame if there is none."""
        type = self.variable.type
        assert isinstance(type, Categorical)
        if isinstance(type.size, Open):
            weights = arrays.view(context, weights, 0, calc("sub", weights.size, 1))
        if logits:
            weights = context.apply("exp", arrays.below_maximum(context, weights)[0])
        code = self._kernel(context, "category", weights.size, weights, bounds=bounds_of(type, nil=True))
        reason = f"no known value of `{self.variable.name}` has a probability above zero"
        return self._checked(code, reason, expr, context)

    def _reals(self, family: densities.Family, size: IndexExpr, context: Context) -> Value:
        def drawn(name: str, *arguments: Value) -> Value:
            return arrays.loaded(self._kernel(context, name, size, *arguments))

        def by_entry(value: Value) -> Value:
            return value if value.size == size else spread(context, value, size)

        assert isinstance(family.expr, e.Distribution)
        first = family.args[0]
        match family.expr.family:
            case "Normal":
                return context.apply("add", first, context.apply("mul", family.args[1], drawn("normals")))
            case "MultivariateNormal":
                assert isinstance(family, densities.MultivariateNormal)
                return context.apply("add", first, drawn("correlated", family.whitening))
            case "Exponential":
                return context.apply("div", drawn("exponentials"), first)
            case "Bernoulli":
                return drawn("bernoullis", by_entry(family.mean()))
            case "Poisson":
                return drawn("poissons", by_entry(first))
        raise AssertionError(f"the rules allow `{family.expr.family}` only as a prior")

    def _kernel(
        self, context: Context, name: str, size: IndexExpr, *arguments: Value, bounds: Bounds | None = None
    ) -> MemRef:
        sources = tuple(map(context.store, arguments))
        target = context.new(context.here, name, 1 if bounds else size, bounds)
        function, line = CFunction(f"draw_{name}", "draws.h"), context.builder.line
        context.emit(Kernel(context.here, function, target, sources, (size, self.key), line=line))
        return target

    def _checked(self, ref: MemRef, reason: str, expr: e.Expr, context: Context) -> IndexExpr:
        """A kernel's whole number. A failure is reported, and what follows reads 0."""
        value = Entry(ref.buffer, ref.row)
        context.require(exists(value), reason, expr.span.line)
        return calc("max", value, 0)
