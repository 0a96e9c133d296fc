"""The members of all the bags of an input lie end to end, and a reduction runs over those of one bag."""

from collections.abc import Mapping

from recnet.compiler.ir.indices import MOST_ROWS, calc, exists
from recnet.compiler.ir.statements import Domain
from recnet.compiler.ir.terms import Axis, Bags, Buffer, Entry, IndexExpr, LoopIndex
from recnet.compiler.lowering.reads import Reads, bounds_of
from recnet.compiler.lowering.slots import ID, Slots
from recnet.compiler.tensors.context import Binding, Context
from recnet_dsl.declarations import Variable
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import NEUTRAL, Link


class Members:
    """This class lowers the links that run over the members of bags."""

    def __init__(
        self, slots: Slots, reads: Reads, variables: Mapping[str, Variable], bags: Mapping[Link, e.Expr]
    ) -> None:
        self._slots, self._reads, self._variables, self._bags = slots, reads, variables, bags

    def count(self, link: Link, context: Context) -> IndexExpr:
        """How many members the bag has. One beyond the frontier has none."""
        offsets, (row, guard) = self._offsets(link), self._row(link, context)
        size = calc("sub", Entry(offsets, calc("add", row, 1)), Entry(offsets, row))
        self._note(link, size)
        return calc("select", exists(guard), calc("max", size, 0), 0)

    def each(self, link: Link, context: Context) -> Context:
        """A context with a row for each member, inside one in which the bag has some."""
        bag, offsets = self._bag(link), self._offsets(link)
        assert isinstance(offsets.slot, int)
        own = isinstance(bag, e.Read) and not bag.shift.steps
        axis = Axis(link.name, self.count(link, context))
        inner = context.ragged(
            "member", "members", axis, 1, Bags(offsets.slot, isinstance(bag, e.LinkRead), own)
        )
        entry = calc("add", Entry(offsets, self._row(link, context)[0]), LoopIndex(axis))
        entry = inner.store_index(entry, "entry", Domain(inner.scope))
        return inner.binding(link, Binding(calc("add", LoopIndex(axis), 1), context.node, entry))

    def value(self, link: Link, context: Context) -> IndexExpr:
        """The code of the present member."""
        bag = self._bag(link)
        name, within = bag.variable, bounds_of(self._variables[bag.variable].type, nil=False)
        code = Entry(
            self._slots.array(name, 1, within, what="values", variable=name), context.bindings[link].entry
        )
        self._note(link, code)
        return code

    def _note(self, link: Link, value: IndexExpr) -> None:
        bag = self._bag(link)
        self._reads.note(bag.variable, bag.shift if isinstance(bag, e.Read) else NEUTRAL, value)

    def _bag(self, link: Link) -> e.Read | e.LinkRead:
        bag = unnamed(self._bags[link])
        assert isinstance(bag, e.Read | e.LinkRead)
        return bag

    def _offsets(self, link: Link) -> Buffer:
        name = self._bag(link).variable
        return self._slots.array(f"{name}_offsets", 1, (0, MOST_ROWS**2), what="bag offsets", variable=name)

    def _row(self, link: Link, context: Context) -> tuple[IndexExpr, IndexExpr]:
        """The bag's row in the data set, and a number that is nil where there is no such row."""
        bag = self._bag(link)
        if isinstance(bag, e.LinkRead):
            return (context.bindings[bag.link].entry,) * 2
        node = self._reads.walk(bag.shift, context)[0]
        return Entry(ID, node), node
