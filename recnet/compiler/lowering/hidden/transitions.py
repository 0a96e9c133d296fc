"""The transition of a hidden state, contracted with the messages of the neighbours that it reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import NIL, calc, exists, part_of, product
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import Axis, Buffer, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering import densities
from recnet.compiler.lowering.arguments import is_param
from recnet.compiler.lowering.control import choose, spread
from recnet.compiler.lowering.expressions import Lowering, shape_of
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.methods import hidden_reads
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.arrays import contract
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Variable
from recnet_dsl.network.shifts import Shift


@dataclass(frozen=True, slots=True)
class _Neighbour:
    shift: Shift
    node: IndexExpr
    stop: IndexExpr


class Transition:
    """The distribution of the one hidden state of a model, given its neighbours' values."""

    def __init__(self, lowering: Lowering, variable: Variable, messages: Buffer) -> None:
        self._lowering, self._variable, self._messages, self._size = (
            lowering,
            variable,
            messages,
            messages.size,
        )
        self._equation = lowering.network.equations[variable.name].value

    def predicted(self, context: Context, *, orphan: bool = False) -> Value:
        """The state's distribution under its neighbours' messages. An `orphan` has no neighbours."""

        def at_leaf(leaf: e.Expr, context: Context) -> Value:
            hidden = self._lowering.analysis.hidden
            # Only with known weights is a mixture linear in its components, which can then be summed apart.
            if isinstance(leaf, e.Switch) and hidden[leaf] and not hidden[leaf.weight]:
                mixture = Mixture(self._lowering, leaf, context)
                return mixture.mix(lambda link: self._summed(leaf.probs, mixture.probs, link, orphan))
            return self._summed(_plain_probs(leaf) or leaf, self._mean(leaf), context, orphan)

        return self._by_branch(self._equation, context, at_leaf)

    def pulled_back(self, belief: Value, context: Context) -> Value:
        """The likelihood of each value of the parent, where `belief` is that of each value of the state."""

        def at_leaf(leaf: e.Expr, context: Context) -> Value:
            size, mean = self._size, self._mean(leaf)
            if not self._lowering.analysis.hidden[leaf]:
                return spread(context, contract(context, mean(context), belief, 1), size)
            if direct := self._direct(_plain_probs(leaf) or leaf, context):
                table = arrays.view(context, direct[0], 0, product(size, size))
            else:
                axis = Axis(self._variable.name, size)
                inner = context.under(axis).supposing(lambda *_: LoopIndex(axis))
                table = arrays.tabulate(context, inner, mean(inner))
            return contract(context, table, belief, size)

        return self._by_branch(self._equation, context, at_leaf)

    def _mean(self, leaf: e.Expr) -> Callable[[Context], Value]:
        return lambda context: densities.mean(self._lowering, leaf, self._size, context)

    def _by_branch(
        self, expr: e.Expr, context: Context, at_leaf: Callable[[e.Expr, Context], Value]
    ) -> Value:
        expr = unnamed(expr)
        if not isinstance(expr, e.If) or self._lowering.analysis.hidden[expr.condition]:
            return at_leaf(expr, context)
        then, otherwise = expr.then, expr.otherwise
        return self._either(
            context,
            self._lowering.condition(expr, context),
            lambda inner: self._by_branch(then, inner, at_leaf),
            lambda inner: self._by_branch(otherwise, inner, at_leaf),
        )

    def _either(
        self,
        context: Context,
        condition: IndexExpr,
        yes: Callable[[Context], Value],
        no: Callable[[Context], Value],
    ) -> Value:
        value = choose(context, condition, yes, no, self._size)
        assert isinstance(value, Value)
        return value

    def _summed(
        self, expr: e.Expr, probs: Callable[[Context], Value], context: Context, orphan: bool
    ) -> Value:
        def locate(read: e.Read) -> _Neighbour:
            node, stop = self._lowering.reads.walk(read.shift, context)
            return _Neighbour(read.shift, NIL if orphan else node, stop)

        if direct := self._direct(expr, context):
            table, indices = direct
            for index in indices:
                rest = self._lowering.slots.entries(shape_of(index))
                read = unnamed(index.index)
                assert isinstance(read, e.Read)
                table = self._contract(context, table, locate(read), rest, nil_row=index.nil == "last")
            return table
        neighbours = [locate(read) for read in hidden_reads(self._lowering.network, expr)]
        return self._tabulated(probs, context, neighbours, [])

    def _direct(self, expr: e.Expr, context: Context) -> tuple[Value, list[e.Index]] | None:
        """Where the table is a simplex whose last indices are the neighbours: it, and those indexings."""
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
        return self._lowering.real(array, context), indices

    def _tabulated(
        self,
        probs: Callable[[Context], Value],
        context: Context,
        undecided: Sequence[_Neighbour],
        present: Sequence[_Neighbour],
    ) -> Value:
        """Evaluate `probs` at each value of the neighbours, and at nil only where a neighbour is missing."""
        if undecided:
            first, *rest = undecided
            if self._variable.frontier.kind != "default":
                return self._tabulated(probs, context, rest, [*present, first])
            there = replace(first, node=calc("max", first.node, 0))
            return self._either(
                context,
                exists(first.node),
                lambda inner: self._tabulated(probs, inner, rest, [*present, there]),
                lambda inner: self._tabulated(probs, inner, rest, present),
            )
        inner, values = context, {}
        for neighbour in present:
            axis = Axis(self._variable.name, self._size)
            inner, values[neighbour.shift] = inner.under(axis), LoopIndex(axis)
        inner = inner.supposing(lambda read, _: values.get(read.shift, NIL))
        table = arrays.tabulate(context, inner, probs(inner))
        for count, neighbour in enumerate(present):
            rest_size = product(*[self._size] * (len(present) - count))
            table = self._contract(context, table, neighbour, rest_size, nil_row=False)
        return table

    def _contract(
        self, context: Context, table: Value, neighbour: _Neighbour, rest: IndexExpr, *, nil_row: bool
    ) -> Value:
        """Sum out the leading axis of a table, whose rows have `rest` entries."""
        size, node = self._size, neighbour.node
        message = arrays.loaded(part_of(MemRef(self._messages, node, 0, size), 0, size, node))
        self._lowering.reads.note(self._variable.name, neighbour.shift, message)
        missing = Value(ZERO, rest)
        if exists(node) != 1 and self._variable.frontier.kind != "default":
            frontier = self._lowering.reads.frontier(self._variable, size, node, neighbour.stop)
            message = context.apply("add", message, frontier)
        elif exists(node) != 1 and nil_row:
            missing = arrays.view(context, table, product(size, rest), rest, calc("sub", NIL, node))
        rows = arrays.view(context, table, 0, product(size, rest))
        return context.apply("add", missing, contract(context, rows, message, rest, transposed=True))


def _plain_probs(leaf: e.Expr) -> e.Expr | None:
    plain = isinstance(leaf, e.Distribution) and leaf.family == "Categorical" and not leaf.logits
    return leaf.args[0] if isinstance(leaf, e.Distribution) and plain else None
