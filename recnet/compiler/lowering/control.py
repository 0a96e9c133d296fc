"""Branches and reductions. Each opens a scope, so that what is not taken is never computed."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Literal

from recnet.compiler.ir.indices import NIL, calc
from recnet.compiler.ir.reals import load
from recnet.compiler.ir.statements import Domain, Mode, SetIndex
from recnet.compiler.ir.terms import ANY, LEAVES, Axis, Bounds, Entry, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering.bags import Members
from recnet.compiler.lowering.ends import each_end
from recnet.compiler.lowering.pooling import each_node, node_count, summing
from recnet.compiler.lowering.reads import Reads, number
from recnet.compiler.lowering.slots import Slots
from recnet.compiler.tensors.context import Binding, Context, Value
from recnet_dsl.network.shifts import Link

Body = Callable[[Context], Value | IndexExpr]
Reduction = Literal["sum", "max", "prod"]
_MODES: dict[Reduction, Mode] = {"sum": "add", "max": "max", "prod": "mul"}
_DEGREES = {"children": "outdegree", "parents": "indegree", "neighbors": "degree"}


def write(
    context: Context, domain: Domain, ref: MemRef, value: Value | IndexExpr, mode: Mode = "set"
) -> None:
    """Write a real array, or a scalar to all its entries, or an integer."""
    if isinstance(value, Value):
        context.assign(
            domain, ref, value if value.size == ref.size else spread(context, value, ref.size), mode
        )
    else:
        context.emit(SetIndex(domain, ref, value, mode, line=context.builder.line))


def spread(context: Context, scalar: Value, size: IndexExpr) -> Value:
    return Value(context.stored(scalar).term, size)


def always(value: Value | IndexExpr) -> Body:
    return lambda _: value


def contents(ref: MemRef) -> Value | IndexExpr:
    return Entry(ref.buffer, ref.row) if ref.buffer.bounds else Value(load(ref), ref.size)


def choose(
    context: Context,
    condition: IndexExpr,
    then: Body,
    otherwise: Body,
    size: IndexExpr,
    bounds: Bounds | None = None,
) -> Value | IndexExpr:
    """`if condition then ... else ...`: an array of `size`, or an integer within `bounds`."""
    if isinstance(condition, int):
        return then(context) if condition else otherwise(context)
    result = context.new(context.here, "chosen", size, bounds)
    for name, holds, body in ("then", condition, then), ("otherwise", calc("not", condition), otherwise):
        branch = context.branch(holds, name)
        write(branch, branch.here, result, body(branch))
    return contents(result)


class Reductions:
    """This class lowers `sum`, `max` and `prod` over links, over nodes, and over the members of a bag."""

    def __init__(self, slots: Slots, reads: Reads, outdegree: int | None, members: Members) -> None:
        self._slots, self._reads, self._outdegree, self.members = slots, reads, outdegree, members

    def count(self, link: Link, context: Context) -> IndexExpr:
        """How many links there are."""
        if link.range == "positions":
            return self._outdegree or 0
        if link.range == "nodes":
            return node_count(self._slots, context)
        if link.range == "bag":
            return self.members.count(link, context)
        return self._reads.fact(_DEGREES[link.range], context)

    def reduce(
        self, op: Reduction, link: Link, body: Body, size: IndexExpr | None, context: Context
    ) -> Value | IndexExpr:
        """Combine `body` over the links: arrays of `size`, or integers if that is None."""

        def constant(value: float) -> Value | IndexExpr:
            return int(max(value, -(2**63) + 1)) if size is None else Value(number(value).term, size)

        if not (inner := self.each(link, context)):
            return constant(op == "prod")
        some = inner.outer
        assert some
        value = body(inner)
        domain, iterating = context.here, inner.here
        if link.range == "positions" and isinstance(value, Value):
            needed, axis = inner.domain(value.term), inner.axes[-1]
            domain = Domain(needed.scope, tuple(outer for outer in needed.axes if outer is not axis))
            iterating = Domain(domain.scope, (*domain.axes, axis))
        result = context.new(domain, op, size or 1, None if size else ANY)
        if op != "max" or some is not context:
            write(context, domain, result, constant(op == "prod"))
        if op == "max":
            write(some, domain if some is context else some.here, result, constant(-math.inf))
        with summing(inner, result) if op == "sum" and size else nullcontext(result) as target:
            write(inner, iterating, target, value, _MODES[op])
        return contents(result)

    def each(self, link: Link, context: Context) -> Context | None:
        """The context of a reduction's body, unless there is never a link."""
        any_links = calc("gt", self.count(link, context), 0)
        if any_links == 0:
            return None
        # The links lie in a branch of the nodes that have some, so that loop-invariant work can move there.
        some = context.branch(any_links, f"has_{link.range}")
        if link.range == "nodes":
            return each_node(self._slots, link, some)
        if link.range == "neighbors":
            return each_end(self._slots, link, self.count(link, some), some)
        if link.range == "bag":
            return self.members.each(link, some)
        return self._positions(link, some) if link.range == "positions" else self._links(link, some)

    def _positions(self, link: Link, context: Context) -> Context:
        axis = Axis(link.name, self._outdegree or 0)
        inner, position = context.under(axis), calc("add", LoopIndex(axis), 1)
        if context.scope.root is LEAVES or context.node == NIL:
            return inner.binding(link, Binding(position, NIL, NIL))
        child = inner.store_index(calc("child_at", context.node, position), "child")
        return inner.binding(link, Binding(position, child, calc("child_entry", context.node, position)))

    def _links(self, link: Link, context: Context) -> Context:
        node, down = context.node, link.range == "children"
        self._slots.reads_parents |= not down
        axis = Axis(link.name, calc("position_count" if down else "parent_count", node))
        iteration = LoopIndex(axis)
        position = calc("add", iteration, 1) if down else calc("parent_position", node, iteration)
        entry = calc("child_entry", node, position) if down else calc("parent_entry", node, iteration)
        other = calc("child_at", node, position) if down else calc("parent_at", node, iteration)
        inner = context.ragged("link", "links", axis, calc("ge", entry, 0))
        terms = {"position": position, "child" if down else "parent": other, "entry": entry}
        found = (
            inner.store_index(calc("max", term, 0), name, Domain(inner.scope)) for name, term in terms.items()
        )
        return inner.binding(link, Binding(*found))
