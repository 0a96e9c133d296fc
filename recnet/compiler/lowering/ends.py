"""Each link has an *end* at both of its nodes. A batch numbers the ends node by node.

The range `neighbors` runs over a node's ends, and a state per link has a row for each end.
"""

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, exists
from recnet.compiler.ir.statements import Domain
from recnet.compiler.ir.terms import Axis, Entry, IndexExpr, LoopIndex
from recnet.compiler.lowering.slots import Slots
from recnet.compiler.tensors.context import Binding, Context
from recnet_dsl.network.shifts import Link

_ROWS = (0, 2 * MOST_ROWS)


def _column(slots: Slots, what: str, row: IndexExpr) -> IndexExpr:
    return Entry(slots.column(what.replace(" ", "_"), _ROWS, nil=0, what=what), row)


def each_end(slots: Slots, link: Link, degree: IndexExpr, context: Context) -> Context:
    """A context with a row for each end at the present node."""
    axis = Axis(link.name, degree)
    inner = context.ragged("link", "neighbors", axis, 1)
    first = calc("max", _column(slots, "first end", context.node), 0)
    end = inner.store_index(calc("add", first, LoopIndex(axis)), "end", Domain(inner.scope))
    other, number = (_column(slots, what, end) for what in ("other node", "end number"))
    position = calc("end_position", context.node, other, number)
    return inner.binding(link, Binding(position, other, calc("floordiv", number, 2), end))


def end_number(slots: Slots, link: Link, context: Context) -> IndexExpr:
    """The data set's number for the present end: twice its link's entry, and 1 more at the child."""
    end = context.bindings[link].end
    assert end is not None
    return _column(slots, "end number", end)


def end_of(slots: Slots, link: Link, context: Context, *, far: bool) -> IndexExpr:
    """The row of a link's end at the present node, or at the other one. It is nil at an empty position."""
    binding = context.bindings[link]
    if binding.end is not None:
        return _column(slots, "other end", binding.end) if far else binding.end
    if binding.entry == NIL:
        return NIL
    number = calc("add", calc("mul", binding.entry, 2), int((link.range == "parents") != far))
    rank = Entry(slots.array("end_ranks", 1, _ROWS, what="end ranks"), number)
    first = calc("max", _column(slots, "first end", binding.node if far else context.node), 0)
    return context.store_index(calc("select", exists(binding.entry), calc("add", first, rank), NIL), "end")
