"""The range `nodes` is two nested scopes: the runs of a structure's nodes, and the nodes of each run.

A sum is taken run by run, so that a long one does not round its last terms away.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from recnet.compiler.ir.indices import LONGEST_RUN, MOST_ROWS, calc
from recnet.compiler.ir.reals import ZERO, load
from recnet.compiler.ir.statements import Domain
from recnet.compiler.ir.terms import STRUCTURES, Axis, Entry, IndexExpr, LoopIndex, MemRef
from recnet.compiler.lowering.slots import BASE, NODE_OF, STRUCTURE_ID, Slots, structure_of
from recnet.compiler.tensors.context import Binding, Context, Value
from recnet_dsl.network.shifts import Link


def _offset(slots: Slots, context: Context, ahead: int = 0) -> IndexExpr:
    """The data set's number for the first node of the present structure, or of the one `ahead` of it."""
    offsets = slots.array("offsets", 1, (0, MOST_ROWS), what="offsets")
    return Entry(offsets, calc("add", Entry(STRUCTURE_ID, structure_of(context)), ahead))


def node_count(slots: Slots, context: Context) -> IndexExpr:
    """How many nodes the present structure has, or the source of the present pair."""
    end = _offset(slots, context, 1)
    if slots.paired:
        ends = slots.array("source_ends", 1, (0, MOST_ROWS), what="source ends")
        end = Entry(ends, Entry(STRUCTURE_ID, structure_of(context)))
    count = calc("sub", end, _offset(slots, context))
    return calc("max", count, int(context.scope.root is not STRUCTURES))


def each_node(slots: Slots, link: Link, context: Context) -> Context:
    """A context with a row for each node of the present structure, in the data's order.

    A node that repeats another has a row too, and `link` leads from there to the one that holds its states.
    """
    count = node_count(slots, context)
    run = Axis("run", calc("floordiv", calc("add", count, LONGEST_RUN - 1), LONGEST_RUN))
    start = calc("mul", LoopIndex(run), LONGEST_RUN)
    within = Axis(link.name, calc("min", calc("sub", count, start), LONGEST_RUN))
    inner = context.ragged("nodes", "runs", run, 1).ragged("pooled", "pooled", within, 1)
    number, rows = calc("add", start, LoopIndex(within)), Domain(inner.scope)
    position = inner.store_index(calc("add", number, 1), "position", rows)
    in_data = calc("add", _offset(slots, context), number)
    node = Entry(NODE_OF, calc("add", Entry(BASE, structure_of(context)), in_data))
    binding = Binding(position, inner.store_index(node, "node", rows), 0)
    return replace(inner, outer=context).binding(link, binding)


@contextmanager
def summing(links: Context, total: MemRef) -> Iterator[MemRef]:
    """The reals to which the rows of `links` add, in order to add to `total`."""
    if links.scope.kind != "pooled" or links.outer is None or links.outer.scope is links.scope:
        yield total
        return
    assert links.scope.parent
    runs = Domain(links.scope.parent)
    partial = links.new(runs, "subtotal", total.size)
    links.assign(runs, partial, Value(ZERO, total.size))
    yield partial
    links.assign(runs, total, Value(load(partial), total.size), "add")
