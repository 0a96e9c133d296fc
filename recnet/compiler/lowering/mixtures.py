"""`Switch` is a mixture over links, whose weights are normalised node by node."""

from collections.abc import Callable
from functools import cached_property

from recnet.compiler.distributions.categorical import check_probabilities
from recnet.compiler.ir.indices import calc
from recnet.compiler.lowering.arguments import accumulator_of, kind_of
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.network import expressions as e


class Mixture:
    """One use of a `Switch`, in the context of the nodes that take it."""

    def __init__(self, lowering: Lowering, switch: e.Switch, context: Context) -> None:
        self._lowering, self._switch, self._context = lowering, switch, context
        some = calc("gt", lowering.reductions.count(switch.link, context), 0)
        context.require(some, "the range of `Switch` is empty", switch.span.line)

    @cached_property
    def normaliser(self) -> Value:
        """The reciprocal of the sum of the weights."""
        context, apply = self._context, self._context.apply
        total = self._sum(self._checked_weight, scalar=True)
        context.refuse(apply("eq", total, 0), "the weights of `Switch` are all zero", self._switch.span.line)
        accumulators = self._sum(
            lambda link: accumulator_of(self._lowering, link, self.weight(link)), scalar=True
        )
        return context.stored(
            apply("div", apply("add", 1, apply("div", accumulators, total)), total), "normaliser"
        )

    def weight(self, link: Context) -> Value:
        return link.stored(self._lowering.real(self._switch.weight, link), "weight")

    def probs(self, link: Context) -> Value:
        probs = self._lowering.tensor(self._switch.probs, link).stored("probs")
        with link.builder.blaming(self._switch.span.line):
            check_probabilities(probs, kind_of(self._lowering, link, self._switch.probs))
        return probs.value

    def mix(self, component: Callable[[Context], Value]) -> Value:
        """The weighted mean of `component` over the links."""
        normaliser = self.normaliser
        mixed = self._sum(lambda link: link.apply("mul", self.weight(link), component(link)), scalar=False)
        return self._context.apply("mul", mixed, normaliser)

    def _checked_weight(self, link: Context) -> Value:
        weight = self.weight(link)
        link.refuse(link.apply("lt", weight, 0), "a weight of `Switch` is negative", self._switch.span.line)
        return weight

    def _sum(self, body: Callable[[Context], Value], *, scalar: bool) -> Value:
        size = 1 if scalar else self._lowering.slots.size_of(self._switch.probs.type)
        total = self._lowering.reductions.reduce("sum", self._switch.link, body, size, self._context)
        assert isinstance(total, Value)
        return total
