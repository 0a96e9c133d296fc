"""The transition of a hidden state, as a table over the neighbours that it reads.

This one lowering serves both semirings. An `Elimination` takes the neighbours out of each table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from recnet.compiler.ir.indices import NIL, calc, exists, product
from recnet.compiler.ir.terms import Axis, IndexExpr, LoopIndex
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.arguments import is_param
from recnet.compiler.lowering.control import choose
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.lowering.observations import width_of
from recnet.compiler.methods import hidden_reads
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link, Shift

Body = Callable[[Context], Value]


@dataclass(frozen=True, slots=True)
class Neighbour:
    """The node that `shift` reaches, or nil; and the position of the step that found none."""

    shift: Shift
    node: IndexExpr
    stop: IndexExpr
    nil_row: bool = False
    """Whether the neighbour's axis of the table has one more entry, for nil."""


class Elimination(Protocol):
    """What a semiring does with the tables of a transition."""

    def eliminate(self, table: Tensor, neighbours: Sequence[Neighbour]) -> Value:
        """Contract each leading axis of a table of probabilities with its neighbour's message."""

    def mix(self, mixture: Mixture, link: Link, component: Body, context: Context) -> Value:
        """Combine the components of a `Switch`, each with its neighbours eliminated."""


class Transition:
    """The distribution of the one hidden state of a model, given its neighbours' values."""

    def __init__(self, lowering: Lowering, variable: Variable) -> None:
        self._lowering, self._variable, self._size = lowering, variable, width_of(lowering, variable)
        self._equation = lowering.network.equations[variable.name].value

    def predicted(self, context: Context, elimination: Elimination, *, orphan: bool = False) -> Value:
        """The state's weights under its neighbours' messages. An `orphan` has no neighbours."""

        def at_leaf(leaf: e.Expr, context: Context) -> Value:
            # Only with known weights is a mixture linear in its components, which can then be taken apart.
            if isinstance(leaf, e.Switch) and not self._lowering.analysis.hidden[leaf.weight]:
                mixture = Mixture(self._lowering, leaf, context)

                def component(link: Context) -> Value:
                    return self._eliminated(leaf.probs, mixture.probs, link, elimination, orphan)

                return elimination.mix(mixture, leaf.link, component, context)
            return self._eliminated(_plain_probs(leaf), self._mean(leaf), context, elimination, orphan)

        return self._by_branch(self._equation, context, at_leaf)

    def pulled_back(self, context: Context, contract: Callable[[Tensor], Value]) -> Value:
        """The weight of each value of the parent, which `contract` gives from the transition's table.

        The table has a row for each value of the parent; or a single row, in a branch that does not read it.
        """

        def at_leaf(leaf: e.Expr, context: Context) -> Value:
            size, mean = self._size, self._mean(leaf)
            if not self._lowering.analysis.hidden[leaf]:
                return contract(Tensor(context, mean(context), (1, size)))
            if direct := self._direct(_plain_probs(leaf), context):
                table = arrays.view(context, direct[0].value, 0, product(size, size))
            else:
                axis = Axis(self._variable.name, size)
                inner = context.under(axis).supposing(lambda *_: LoopIndex(axis))
                table = arrays.tabulate(context, inner, mean(inner))
            return contract(Tensor(context, table, (size, size)))

        return self._by_branch(self._equation, context, at_leaf)

    def _mean(self, leaf: e.Expr) -> Body:
        return lambda context: densities.mean(self._lowering, leaf, self._size, context)

    def _by_branch(
        self, expr: e.Expr, context: Context, at_leaf: Callable[[e.Expr, Context], Value]
    ) -> Value:
        expr = unnamed(expr)
        if not isinstance(expr, e.If) or self._lowering.analysis.hidden[expr.condition]:
            return at_leaf(expr, context)
        then, otherwise = expr.then, expr.otherwise
        return self.either(
            context,
            self._lowering.condition(expr, context),
            lambda inner: self._by_branch(then, inner, at_leaf),
            lambda inner: self._by_branch(otherwise, inner, at_leaf),
        )

    def either(self, context: Context, condition: IndexExpr, yes: Body, no: Body) -> Value:
        """A choice between two vectors over the state's values."""
        value = choose(context, condition, yes, no, self._size)
        assert isinstance(value, Value)
        return value

    def _eliminated(
        self, expr: e.Expr, probs: Body, context: Context, elimination: Elimination, orphan: bool
    ) -> Value:
        def locate(read: e.Expr, nil_row: bool = False) -> Neighbour:
            assert isinstance(read, e.Read)
            node, stop = self._lowering.reads.walk(read.shift, context)
            return Neighbour(read.shift, NIL if orphan else node, stop, nil_row)

        if direct := self._direct(expr, context):
            table, indices = direct
            return elimination.eliminate(table, [locate(unnamed(i.index), i.nil == "last") for i in indices])
        neighbours = [locate(read) for read in hidden_reads(self._lowering.network, expr)]
        return self._tabulated(probs, context, elimination, neighbours, [])

    def _direct(self, expr: e.Expr, context: Context) -> tuple[Tensor, list[e.Index]] | None:
        """The table and its indexings, if it is a simplex parameter whose last indices are the neighbours."""
        indices: list[e.Index] = []
        array = unnamed(expr)
        while isinstance(array, e.Index) and isinstance(unnamed(array.index), e.Read):
            if not self._lowering.analysis.hidden[array.index]:
                break
            indices.insert(0, array)
            array = unnamed(array.array)
        distinct = len(indices) == len(hidden_reads(self._lowering.network, expr))
        if not (indices and distinct) or self._lowering.analysis.hidden[array]:
            return None
        if not is_param(self._lowering, context, array, "simplex"):
            return None
        return self._lowering.tensor(array, context), indices

    def _tabulated(
        self,
        probs: Body,
        context: Context,
        elimination: Elimination,
        undecided: Sequence[Neighbour],
        present: Sequence[Neighbour],
    ) -> Value:
        """Evaluate `probs` at each value of the neighbours, and at nil only where a neighbour is missing."""
        if undecided:
            first, *rest = undecided
            if self._variable.frontier.kind != "default":
                return self._tabulated(probs, context, elimination, rest, [*present, first])
            there = replace(first, node=calc("max", first.node, 0))
            return self.either(
                context,
                exists(first.node),
                lambda inner: self._tabulated(probs, inner, elimination, rest, [*present, there]),
                lambda inner: self._tabulated(probs, inner, elimination, rest, present),
            )
        inner, values = context, {}
        for neighbour in present:
            axis = Axis(self._variable.name, self._size)
            inner, values[neighbour.shift] = inner.under(axis), LoopIndex(axis)
        inner = inner.supposing(lambda read, _: values.get(read.shift, NIL))
        table = arrays.tabulate(context, inner, probs(inner))
        return elimination.eliminate(Tensor(context, table, (self._size,) * (len(present) + 1)), present)


def _plain_probs(leaf: e.Expr) -> e.Expr:
    """The probabilities, if `leaf` is `Categorical` of them; else `leaf`."""
    plain = isinstance(leaf, e.Distribution) and leaf.family == "Categorical" and not leaf.logits
    return leaf.operands()[0] if plain else leaf
