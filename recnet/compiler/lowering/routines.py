"""This module gathers statements into routines, and emits those that end a stage: scores and results."""

from collections.abc import Callable, Iterable
from typing import Literal

from recnet.compiler.ir.indices import NIL
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.statements import Order, Routine, Score
from recnet.compiler.ir.terms import (
    DISTINCT,
    ENDS,
    INNER,
    LEAVES,
    NODES,
    ONCE,
    STRUCTURES,
    Buffer,
    Entry,
    IndexExpr,
    MemRef,
    Row,
    Scope,
)
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.ends import end_number
from recnet.compiler.lowering.reads import bounds_of
from recnet.compiler.lowering.slots import ID, ROOT, STRUCTURE_ID, Slots, structure_of
from recnet.compiler.tensors.context import Builder, Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Component, Network
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Real

Cases = list[tuple[Scope, Order]]
EACH_NODE: Cases = [(NODES, "chunks")]
EACH_STRUCTURE: Cases = [(STRUCTURES, "chunks")]
EVERYWHERE: Cases = [(NODES, "chunks"), (STRUCTURES, "chunks")]
_SUFFIXES = {LEAVES: "_leaves", INNER: "_inner", STRUCTURES: "_structures"}


def routines(slots: Slots, name: str, cases: Cases, fill: Callable[[Context], None]) -> tuple[Routine, ...]:
    """Run `fill` for each case, and give the routines of its statements."""
    builder = Builder(slots.fault, name=name)
    for root, _ in cases:
        node = NIL if root is ONCE else Entry(ROOT, Row(root)) if root is STRUCTURES else Row(root)
        fill(Context(builder, root, root, node))
    return as_routines(builder, name, cases)


def as_routines(builder: Builder, name: str, cases: Cases) -> tuple[Routine, ...]:
    """The builder's statements, in a routine for each case. What needs no row comes first."""
    found = []
    orders: dict[Scope, Order] = {ONCE: "all", **dict(cases)}
    for root, order in orders.items():
        if statements := tuple(s for s in builder.statements if s.domain.scope.root is root):
            suffix = "_once" if root is ONCE and cases[0][0] is not ONCE else _SUFFIXES.get(root, "")
            found.append(Routine(name + suffix, root, order, statements))
    return tuple(found)


def sweep(direction: Literal["up", "down", "flat"], *, leaves_apart: bool) -> Cases:
    """The cases of a pass over all nodes. Falling height is an order in which parents come first."""
    order: Order = "chunks" if direction == "flat" else direction
    if not leaves_apart:
        return [(DISTINCT, order)]
    return [(INNER, order), (LEAVES, "chunks")] if order == "down" else [(LEAVES, "chunks"), (INNER, order)]


def cases_of(network: Network, component: Component, roots: Iterable[e.Expr]) -> Cases:
    """The cases of the stage that computes a component's states by the expressions `roots`."""
    if network.variables[component.states[0]].per_structure:
        return EACH_STRUCTURE
    # Nodes on cycles have no heights, so the schedule of graphs cannot tell the leaves.
    ranked = network.signature.structures.kind != "graphs"
    return sweep(component.direction, leaves_apart=ranked and looks_down(roots))


def looks_down(roots: Iterable[e.Expr]) -> bool:
    """Whether expressions come out simpler at leaves, or at the other nodes."""
    for expr in e.walk(*roots):
        match expr:
            case e.Read(_, shift) if shift.steps and shift.steps[0].to == "child":
                return True
            case e.Reduce(_, link, _) | e.Switch(link, _, _) if link.range in ("children", "positions"):
                return True
            case e.Fact("leaf" | "outdegree" | "height"):
                return True
    return False


def at_node(state: Buffer, context: Context) -> MemRef:
    """The row of a state that the context computes: that of its structure, its node or its link end."""
    if state.scope is ENDS:
        end = context.bindings[_link_of(context)].end
        assert end is not None
        return MemRef(state, end, 0, state.size)
    return MemRef(state, structure_of(context) if state.scope is STRUCTURES else context.node, 0, state.size)


def _link_of(context: Context) -> Link:
    """The link of an equation per link, which is bound before any other."""
    return next(iter(context.bindings))


def set_state(context: Context, state: Buffer, value: Value | IndexExpr) -> None:
    if isinstance(value, Value) and context.domain(value.term).scope is ONCE:
        value = context.stored(value)
    write(context, context.here, at_node(state, context), value)


def data_row(variable: Variable, context: Context) -> IndexExpr:
    """The row of the data set that holds a variable here."""
    return Entry(STRUCTURE_ID, structure_of(context)) if variable.by_structure else Entry(ID, context.node)


def result_row(slots: Slots, variable: Variable, context: Context) -> IndexExpr:
    """The row of a result that holds a variable here. A state per link has two for each link."""
    return end_number(slots, _link_of(context), context) if variable.per_link else data_row(variable, context)


def score(context: Context, total: Literal["likelihood", "penalty", "prior"] | None, value: Value) -> None:
    if value.term != ZERO:
        ref = context.store(value, "score")
        context.emit(Score(context.here, total, ref, structure_of(context), line=context.builder.line))


def result_of(slots: Slots, variable: Variable, context: Context, size: IndexExpr | None) -> MemRef:
    """A variable's row of a result: `size` reals, or an integer. The rows start as zeros."""
    within = None if size else bounds_of(variable.type, nil=True)
    # The moments of an angle are wider than its draws, and a slot has one width.
    what = "moments" if isinstance(variable.type, Real) and size != slots.size_of(variable.type) else "result"
    array = slots.array(f"{variable.name}_{what}", size or 1, within, what=what, variable=variable.name)
    return MemRef(array, result_row(slots, variable, context), 0, size or 1)


def report(slots: Slots, variable: Variable, context: Context, value: Value | IndexExpr) -> None:
    size = value.size if isinstance(value, Value) else None
    write(context, context.here, result_of(slots, variable, context, size), value)
