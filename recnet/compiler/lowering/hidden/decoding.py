"""The most probable values of one hidden state, by max-product messages with back-pointers.

Going up, each node learns its best value for every value of its parent. Going down, it takes the one that
its parent's value picks. A node that its parent does not read points to its own best value throughout.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, exists, part_of, product
from recnet.compiler.ir.reals import from_index
from recnet.compiler.ir.statements import CFunction, Kernel, Stage
from recnet.compiler.ir.terms import ANY, LEAVES, NODES, Buffer, Entry, IndexExpr, MemRef
from recnet.compiler.lowering.control import spread, write
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.hidden.evidence import Evidence
from recnet.compiler.lowering.hidden.summation import Summation
from recnet.compiler.lowering.hidden.transitions import Body, Neighbour, Transition
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.lowering.observations import width_of
from recnet.compiler.lowering.reads import number
from recnet.compiler.lowering.routines import (
    at_node,
    result_of,
    routines,
    score,
    set_state,
    sweep,
)
from recnet.compiler.lowering.slots import ID
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.axes import argmax
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.semirings import MAX_PRODUCT, Contracted
from recnet.compiler.tensors.tensor import Tensor, stacked
from recnet_dsl.declarations import Variable
from recnet_dsl.network.shifts import Link, Shift, Step

_CHILDREN = Link("k", "children", -1)
# Subtracting this from -inf gives -inf, where subtracting -inf would give NaN. A float32 can hold it.
LOWEST = -3e38
_ONLY_CHILD = Shift((Step("child", 1),))


@dataclass(frozen=True, slots=True)
class _Choice:
    """The value of `child`, for each value of its parent, is the digit of `joint` at `stride`, in `base`."""

    child: IndexExpr
    joint: Tensor
    stride: IndexExpr = 1
    base: IndexExpr = 0
    """If the base is 0, `joint` is the value itself, and is never negative."""


class Decoding:
    """The `Elimination` of the max-product semiring, whose messages are logarithms."""

    flag, inward_name, outward_name = "DECODE", "best", "path"

    def __init__(self, lowering: Lowering, variable: Variable, bottom_up: bool) -> None:
        self._lowering, self._variable, self._bottom_up = lowering, variable, bottom_up
        self._size = size = width_of(lowering, variable)
        self._equation = lowering.network.equations[variable.name]
        self._evidence, self._transition = (
            Evidence(lowering, variable, in_logs=True),
            Transition(lowering, variable),
        )
        # Along a chain each message replaces the one before, in the row of the chain's leaf.
        self._chain = lowering.network.signature.structures.outdegree == 1
        self._messages = Buffer(
            f"{variable.name}_{self.inward_name}", "state", size, LEAVES if self._chain else NODES
        )
        self._greatest = replace(self._messages, name=f"{variable.name}_greatest", size=1)
        self._leaf = Buffer(f"{variable.name}_leaf", "state", 1, NODES, bounds=(0, MOST_ROWS))
        self._bytes = 4 if not isinstance(size, int) or size > 2**16 else 2 if size > 2**8 else 1
        words = calc("floordiv", calc("add", product(size, self._bytes), 7), 8)
        self._pointers = Buffer(f"{variable.name}_pointers", "state", words, NODES, bounds=ANY)
        self._frontiers = Summation(lowering, variable, self._messages)
        self._choices: list[_Choice] = []

    def stages(self) -> Iterator[Stage]:
        name, slots, needs = self._variable.name, self._lowering.slots, (self.flag,)
        cases = sweep("up", leaves_apart=True)
        inward = routines(slots, f"{name}_{self.inward_name}", cases, self._inward)
        yield Stage(
            "result", needs, inward, states=(self._messages, self._greatest, self._pointers, self._leaf)
        )
        yield Stage(
            "result",
            needs,
            routines(slots, f"{name}_{self.outward_name}", sweep("down", leaves_apart=True), self._trace),
        )

    def _inward(self, context: Context) -> None:
        _, logs = self._evidence.parts(context)
        with context.builder.about(self._variable.name, self._equation.span.line):
            if self._chain:
                leaves = [Entry(self._leaf, child) for _, child in self._children(context)]
                set_state(context, self._leaf, leaves[0] if leaves else context.node)
            evidence = self._vector(context, logs or spread(context, number(0), self._size))
            (self._bottom_up_step if self._bottom_up else self._top_down_step)(evidence.stored("evidence"))

    def _bottom_up_step(self, evidence: Tensor) -> None:
        context = evidence.context
        weights = (evidence + self._predicted(context)).stored("weights")
        self._store_choices()
        self._point_to_best(weights)
        # The parent subtracts the greatest after its contraction, which then need not wait for it.
        write(
            context,
            context.here,
            self._row(self._greatest, context, context.node),
            self._scored(weights).value,
        )
        write(context, context.here, self._row(self._messages, context, context.node), weights.value)

    def _predicted(self, context: Context) -> Tensor:
        """The weight of each value of a bottom-up state, before the evidence at its own node."""
        return self._vector(context, self._transition.predicted(context, self))

    def _contract(self, matrix: Tensor, vector: Tensor, *, axis: int) -> Contracted:
        return MAX_PRODUCT.contract(matrix, vector, axis=axis)

    def _top_down_step(self, evidence: Tensor) -> None:
        context = evidence.context
        total = context.new(context.here, "below", self._size)
        write(context, context.here, total, evidence.value)
        for link, child in self._children(context):
            write(link, link.here, total, arrays.loaded(self._row(self._messages, context, child)), "add")
        weights = self._vector(context, arrays.loaded(total))
        best = (weights - self._scored(weights)).stored("best")

        is_root = self._lowering.reads.fact("supersource", context)
        root = context.branch(is_root, "root")
        start = self._vector(root, self._transition.predicted(root, self._frontiers, orphan=True))
        joint = (MAX_PRODUCT.weights(start) + best).stored("weights")
        self._scored(joint)
        self._point_to_best(joint)

        def contract(table: Tensor) -> Value:
            values, choices = self._contract(MAX_PRODUCT.weights(table), best, axis=1)
            assert choices
            self._choices.append(_Choice(context.node, self._vector(table.context, choices.value)))
            return self._vector(table.context, values.value).value

        below = context.branch(calc("not", is_root), "below")
        message = self._transition.pulled_back(below, contract)
        write(below, below.here, self._row(self._messages, context, context.node), message)
        self._store_choices()

    def eliminate(self, table: Tensor, neighbours: Sequence[Neighbour]) -> Value:
        def without_neighbours(context: Context) -> Value:
            """A learned frontier is no random variable, so it is summed over."""
            missing = [replace(neighbour, node=NIL) for neighbour in neighbours]
            summed = self._frontiers.eliminate(table.within(context), missing)
            return MAX_PRODUCT.weights(self._vector(context, summed)).value

        def of_one(context: Context) -> Value:
            there = replace(neighbours[0], node=calc("max", neighbours[0].node, 0), nil_row=False)
            return self._maximise(table.within(context).part(0, (self._size, self._size)), [there])

        if all(neighbour.node == NIL for neighbour in neighbours):
            return without_neighbours(table.context)
        if len(neighbours) > 1:
            return self._maximise(table, neighbours)
        return self._transition.either(table.context, exists(neighbours[0].node), of_one, without_neighbours)

    def mix(self, mixture: Mixture, link: Link, component: Body, context: Context) -> Value:
        """The best component wins. A child that it does not read keeps its own best value."""
        if not (links := self._lowering.reductions.each(link, context)):
            return spread(context, number(-math.inf), self._size)
        normaliser, earlier = Tensor(context, mixture.normaliser), len(self._choices)
        share = (Tensor(links, mixture.weight(links)) * normaliser).map("log")
        each = (self._vector(links, component(links)) + share).stored("component")
        best, leads = self._combined(context, each)
        # Of the components that tie, the last wins.
        position = Tensor(links, Value(from_index(links.bindings[link].position), 1))
        rank = leads.where(position, 0).stored("rank")
        wins = rank.map("eq", self._greatest_over(context, rank)).stored("wins")
        self._choices[earlier:] = [
            replace(choice, joint=wins.where(choice.joint, -1), base=choice.base or self._size)
            for choice in self._choices[earlier:]
        ]
        return best.value

    def _combined(self, context: Context, each: Tensor) -> tuple[Tensor, Tensor]:
        """The weight of a mixture, from those of its components; and 1 at the components that may win."""
        best = self._greatest_over(context, each)
        return best, each.map("eq", best)

    def _greatest_over(self, context: Context, each: Tensor) -> Tensor:
        result = context.new(context.here, "best", self._size)
        write(context, context.here, result, number(-math.inf))
        write(each.context, each.context.here, result, each.value, "max")
        return self._vector(context, arrays.loaded(result))

    def _maximise(self, table: Tensor, neighbours: Sequence[Neighbour]) -> Value:
        messages = [self._message_or_frontier(table.context, neighbour) for neighbour in neighbours]
        joint = messages[-1]
        for message in reversed(messages[:-1]):
            joint = _outer_sum(message, joint)
        weights = MAX_PRODUCT.weights(table).reshaped(joint.size, self._size)
        values, choices = self._contract(weights, joint, axis=0)
        assert choices
        for position, neighbour in enumerate(neighbours):
            stride = product(*(message.size for message in messages[position + 1 :]))
            base = messages[position].size if len(neighbours) > 1 else 0
            self._choices.append(_Choice(neighbour.node, choices, stride, base))
            row = part_of(self._row(self._greatest, table.context, neighbour.node), 0, 1, neighbour.node)
            values -= Tensor(table.context, arrays.loaded(row))
        return values.value

    def _message_or_frontier(self, context: Context, neighbour: Neighbour) -> Tensor:
        node, reads, is_default = (
            neighbour.node,
            self._lowering.reads,
            self._variable.frontier.kind == "default",
        )
        ref = part_of(self._row(self._messages, context, node), 0, self._size, node)
        message, there = (
            self._vector(context, arrays.loaded(ref)),
            Tensor(context, Value(from_index(exists(node)), 1)),
        )
        reads.note(self._variable.name, neighbour.shift, message.value)
        if exists(node) != 1:
            frontier = (
                number(0) if is_default else reads.frontier(self._variable, self._size, node, neighbour.stop)
            )
            message = there.where(message, self._vector(context, frontier).map("log"))
        if not neighbour.nil_row:
            return message
        nil = there.where(-math.inf, 0 if is_default else -math.inf)
        size = calc("add", self._size, 1)
        return Tensor(context, arrays.concatenate(context, [message.value, nil.value], size), (size,))

    def _scored(self, weights: Tensor) -> Tensor:
        """The maximum of the weights. It is added to the score, so that an impossible structure shows."""
        greatest = weights.fold("detached_max")
        score(weights.context, "likelihood", greatest.value)
        return greatest.map("max", LOWEST)

    def _point_to_best(self, weights: Tensor) -> None:
        context = weights.context
        self._emit(
            context, "fill_pointers", context.node, (), (self._size, self._bytes, self._own_choice(weights))
        )

    def _own_choice(self, weights: Tensor) -> IndexExpr:
        return argmax(weights)

    def _store_choices(self) -> None:
        for choice in self._choices:
            joint = choice.joint.context.store(choice.joint.value, "choices")
            context = choice.joint.context.branch(exists(choice.child), "child")
            name, digit = (
                ("store_digits", (choice.stride, choice.base)) if choice.base else ("store_pointers", ())
            )
            self._emit(context, name, choice.child, (joint,), (self._size, self._bytes, *digit))
        self._choices = []

    def _emit(
        self,
        context: Context,
        name: str,
        node: IndexExpr,
        sources: tuple[MemRef, ...],
        sizes: tuple[IndexExpr, ...],
    ) -> None:
        function, row = CFunction(name, "max_product.h"), MemRef(self._pointers, node, 0, self._pointers.size)
        context.emit(Kernel(context.here, function, row, sources, sizes, line=context.builder.line))

    def _trace(self, context: Context) -> None:
        """A node's entry of the result holds its parent's value, or 0 at a root, until it takes its own."""
        with context.builder.about(self._variable.name, self._equation.span.line):
            own = result_of(self._lowering.slots, self._variable, context, None)
            function, pointers = (
                CFunction("follow_pointer", "max_product.h"),
                at_node(self._pointers, context),
            )
            context.emit(
                Kernel(context.here, function, own, (pointers,), (self._bytes,), line=context.builder.line)
            )
            for link, child in self._children(context):
                write(link, link.here, replace(own, row=Entry(ID, child)), Entry(own.buffer, own.row))

    def _children(self, context: Context) -> Iterator[tuple[Context, IndexExpr]]:
        """The children of an inner node, if the context has such nodes."""
        if self._chain:
            if (child := self._lowering.reads.walk(_ONLY_CHILD, context)[0]) != NIL:
                yield context, child
        elif link := self._lowering.reductions.each(_CHILDREN, context):
            yield link, link.bindings[_CHILDREN].node

    def _row(self, state: Buffer, context: Context, node: IndexExpr) -> MemRef:
        return MemRef(state, Entry(self._leaf, context.node) if self._chain else node, 0, state.size)

    def _vector(self, context: Context, value: Value) -> Tensor:
        """A vector over the state's values. A scalar is repeated."""
        return Tensor(
            context, value if value.size == self._size else spread(context, value, self._size), (self._size,)
        )


def _outer_sum(first: Tensor, rest: Tensor) -> Tensor:
    first, rest = first.stored(), rest.stored()
    sums = stacked(first.context, first.size, lambda inner, i: first.within(inner)[i] + rest)
    return sums.reshaped(sums.size)
