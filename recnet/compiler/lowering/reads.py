"""Variables and facts are read at the node that a shift reaches: Algorithm 1, as index arithmetic."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from itertools import groupby

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, exists, own_ref, part_of
from recnet.compiler.ir.reals import ZERO, from_index, load, op
from recnet.compiler.ir.statements import Rounds
from recnet.compiler.ir.terms import (
    ANY,
    ENDS,
    INNER,
    LEAVES,
    NODES,
    STRUCTURES,
    Bounds,
    Buffer,
    Entry,
    EntryNumber,
    IndexExpr,
    MemRef,
    Number,
    Part,
)
from recnet.compiler.lowering.ends import end_of
from recnet.compiler.lowering.slots import ID, SAME, STRUCTURE_ID, Slots, structure_of
from recnet.compiler.tensors.context import Context, Value
from recnet_dsl.declarations import Variable
from recnet_dsl.network.expressions import Dropout, Expr, LinkRead, walk
from recnet_dsl.network.network import Network
from recnet_dsl.network.shifts import Link, Shift
from recnet_dsl.types import Categorical, Real, VariableType


def bounds_of(type: VariableType, *, nil: bool) -> Bounds:
    """The range of a categorical's codes, or of a count."""
    if not isinstance(type, Categorical):
        return ANY
    return (NIL if nil else 0), (type.size - 1 if isinstance(type.size, int) else MOST_ROWS)


def _at(column: Buffer, node: IndexExpr, nil: int = NIL) -> IndexExpr:
    return nil if node == NIL else Entry(column, node)


LONGEST_FILLED_TABLE = 4096
"""The most entries of a constant frontier that is filled from one number and kept as a table.

Products read a table in place. But a table is written out in the code, so a longer one stays a number.
"""


@dataclass(frozen=True, slots=True)
class Sighting:
    """In the program, `part` stands for `variable` at the node that `shift` reaches."""

    variable: str
    shift: Shift
    part: Part


class Reads:
    """This class lowers the reads of one network's variables and structural facts."""

    def __init__(self, network: Network, slots: Slots, *, may_share: bool = False) -> None:
        self._network, self._slots = network, slots
        self.may_share = may_share
        self.sightings: list[Sighting] = []
        self.kept: dict[Expr, Buffer] = {}
        """The `let`s that an earlier stage has kept for every node, as it does its states."""
        self.round: IndexExpr | None = None
        """The value of `round`, within a component that has a number of rounds."""
        self.rounds: Rounds | None = None
        """The loop that the reads lie in."""
        self.needs: tuple[str, ...] = ()
        """The flags without which some of `states` are not computed."""
        self._outdegree = network.signature.structures.outdegree
        self.states = {
            name: self._state(variable)
            for name, variable in network.variables.items()
            if variable.role == "state" and not variable.hidden
        }

    def _state(self, variable: Variable) -> Buffer:
        within = None if isinstance(variable.type, Real) else bounds_of(variable.type, nil=True)
        scope = STRUCTURES if variable.per_structure else ENDS if variable.per_link else NODES
        return Buffer(variable.name, "state", self._slots.size_of(variable.type), scope, bounds=within)

    def during(self, round: IndexExpr | None, states: Mapping[str, Buffer]) -> "Reads":
        """A copy for the equations of a cycle, in which some states have other buffers."""
        other = copy(self)
        other.round, other.states = round, {**self.states, **states}
        # Each round has dropout masks of its own.
        other.kept = {
            let: kept for let, kept in self.kept.items() if not any(isinstance(x, Dropout) for x in walk(let))
        }
        return other

    def note(self, variable: str, shift: Shift, value: Value | IndexExpr) -> None:
        """Keep what a read became, so that an edge can be traced to its code."""
        self.sightings.append(Sighting(variable, shift, value.term if isinstance(value, Value) else value))

    def walk(self, shift: Shift, context: Context, *, stops: bool = False) -> tuple[IndexExpr, IndexExpr]:
        """The node that a shift reaches; and, with `stops`, the position of the step that found none."""
        node = context.node
        stop: IndexExpr = 1
        for linked, group in groupby(shift.steps, key=lambda step: isinstance(step.position, Link)):
            steps = list(group)
            for run in [[step] for step in steps] if linked else [steps]:
                first, here = run[0], node is context.node
                position: IndexExpr
                if isinstance(first.position, Link):
                    binding = context.bindings[first.position]
                    position = binding.position
                    target = binding.node if here else context.store_index(calc("child_at", node, position))
                elif node == NIL or (here and first.to == "child" and context.scope.root is LEAVES):
                    target, position = NIL, first.position or 1
                else:
                    # The runtime follows a run of plain steps once per data set.
                    path = [[step.to, step.position] for step in run]
                    name = "_".join(f"{to}{number or ''}" for to, number in path[:4])
                    column = self._slots.column(name, (NIL, MOST_ROWS), nil=NIL, what="walk", steps=path)
                    target, position = Entry(column, node), first.position or 1
                    if (
                        here
                        and context.scope.root is INNER
                        and path == [["child", self._outdegree]] == [["child", 1]]
                    ):
                        target = calc("max", target, 0)  # An inner node has its only child.
                    if stops and len(run) > 1:
                        column = self._slots.column(
                            f"{name}_stop", (1, MOST_ROWS), nil=1, what="stop", steps=path
                        )
                        position = Entry(column, node)
                node, stop = target, calc("select", exists(node), position, stop)
        return node, stop

    def read(self, name: str, shift: Shift, context: Context) -> Value | IndexExpr:
        variable = self._network.variables[name]
        if variable.per_structure and variable.role == "input":
            return self.at_row(variable, Entry(STRUCTURE_ID, structure_of(context)), 0)
        if variable.per_structure:
            own = MemRef(self.states[name], structure_of(context), 0, self.states[name].size)
            return Entry(own.buffer, own.row) if own.buffer.bounds else Value(load(own), own.size)
        node, stop = self.walk(shift, context, stops=variable.frontier.kind == "per position")
        if variable.role == "input":
            return self.at_node(variable, node)
        state = self.states[name]
        node = node if shift.steps else self._holder(context)
        if isinstance(variable.type, Real):
            value = Value(load(part_of(MemRef(state, node, 0, state.size), 0, state.size, node)), state.size)
            if exists(node) == 1 or variable.frontier.kind == "default":
                return value
            # Exactly one of the two is not zeros, and so the frontier needs no rows among the states.
            return context.apply("add", value, self.frontier(variable, state.size, node, stop))
        return calc("select", exists(node), Entry(state, node), self.settled_frontier(variable))

    def at_link(self, read: LinkRead, context: Context) -> Value | IndexExpr:
        """An input or a state per link."""
        variable, entry = self._network.variables[read.variable], context.bindings[read.link].entry
        if variable.role == "input":
            return self.at_row(variable, entry, entry)
        state, end = self.states[variable.name], end_of(self._slots, read.link, context, far=read.far)
        if isinstance(variable.type, Real):
            return Value(load(part_of(MemRef(state, end, 0, state.size), 0, state.size, end)), state.size)
        absent = NIL if isinstance(variable.type, Categorical) else 0
        return calc("select", exists(end), Entry(state, end), absent)

    def at_own_node(self, state: Buffer, context: Context) -> Value:
        return Value(load(MemRef(state, self._holder(context), 0, state.size)), state.size)

    def _holder(self, context: Context) -> IndexExpr:
        """The node that holds the states of the context's node, which may only repeat it."""
        repeats = self.may_share and context.scope.root in (NODES, STRUCTURES)
        return Entry(SAME, context.node) if repeats else context.node

    def settled_frontier(self, variable: Variable) -> IndexExpr:
        """The frontier of a categorical or a count, where it is not learned."""
        if variable.frontier.label:
            return self._slots.code(variable.frontier.label)
        if variable.frontier.kind == "constant":
            return int(variable.frontier.value[0])
        return NIL if isinstance(variable.type, Categorical) else 0

    def frontier(self, variable: Variable, size: IndexExpr, node: IndexExpr, stop: IndexExpr) -> Value:
        """A real state's frontier, or a hidden state's distribution there, if `node` is nil; else zeros."""
        values, guard = variable.frontier.value, calc("sub", NIL, node)
        if variable.frontier.kind == "constant" and isinstance(variable.type, Categorical):
            chosen = calc("select", exists(node), NIL, self.settled_frontier(variable))
            return Value(op("eq", EntryNumber(), from_index(chosen)), size)
        tabled = isinstance(size, int) and size <= max(len(values), LONGEST_FILLED_TABLE)
        if variable.frontier.kind == "constant" and not tabled:
            return Value(op("where", from_index(exists(guard)), number(values[0]).term, ZERO), size)
        if variable.frontier.kind == "constant" and isinstance(size, int):
            ref = self.table(list(values) * (size // len(values)), f"{variable.name}_frontier")
        else:
            ref = own_ref(self._slots.params[f"{variable.name}.frontier"])
        offset = calc("mul", calc("sub", stop, 1), size) if variable.frontier.kind == "per position" else 0
        return Value(load(part_of(ref, offset, size, guard)), size)

    def table(self, values: list[float], name: str) -> MemRef:
        """A constant array."""
        return MemRef(self._slots.array(name, len(values), what="table", values=values), 0, 0, len(values))

    def at_node(self, variable: Variable, node: IndexExpr) -> Value | IndexExpr:
        """The data's value of an input or an output."""
        if not isinstance(variable.type, Categorical):
            return self.at_row(variable, _at(ID, node), node)
        low, high = bounds_of(variable.type, nil=variable.optional)
        low = low if variable.role == "input" and not variable.hidden else -MOST_ROWS
        name = variable.name
        return _at(self._slots.column(name, (low, high), nil=NIL, what="values", variable=name), node)

    def at_row(self, variable: Variable, row: IndexExpr, guard: IndexExpr) -> Value | IndexExpr:
        """The data's value by node, structure or link of the data set; absent where `guard` is nil."""
        size, name = self._slots.size_of(variable.type), variable.name
        if isinstance(variable.type, Real):
            array = self._slots.array(name, size, what="values", variable=name)
            return Value(load(part_of(MemRef(array, row, 0, size), 0, size, guard)), size)
        low, high = bounds_of(variable.type, nil=True)
        low = low if variable.role == "input" else min(low, -MOST_ROWS)
        array = self._slots.array(name, 1, (low, high), what="values", variable=name)
        return calc(
            "select", exists(guard), Entry(array, row), NIL if isinstance(variable.type, Categorical) else 0
        )

    def present_at_node(self, variable: Variable, node: IndexExpr) -> IndexExpr:
        name = variable.name
        return _at(self._slots.column(f"has_{name}", (0, 1), nil=0, what="present", variable=name), node, 0)

    def present_at_row(self, variable: Variable, row: IndexExpr) -> IndexExpr:
        array = self._slots.array(f"has_{variable.name}", 1, (0, 1), what="present", variable=variable.name)
        return calc("select", exists(row), Entry(array, row), 0)

    def set_of(self, variable: Variable, code: IndexExpr) -> Value:
        """A vector that is 1 at each member of the "one of these" value with this code."""
        assert isinstance(variable.type, Categorical)
        size = self._slots.size(variable.type.size)
        sets = self._slots.array(f"{variable.name}_sets", size, what="sets", variable=variable.name)
        return Value(load(MemRef(sets, calc("sub", -2, code), 0, size)), size)

    def fact(self, name: str, context: Context) -> IndexExpr:
        """A structural fact. The nil node, which stands for an empty structure, is a lone leaf."""
        root = context.scope.root
        if name == "round":
            assert self.round is not None
            return self.round
        if name == "leaf":
            cyclic = self._network.signature.structures.kind == "graphs"
            return calc("eq", self.fact("outdegree" if cyclic else "height", context), 0)
        if name == "supersource":
            return calc("eq", self.fact("indegree", context), 0)
        if root is LEAVES and name in ("height", "outdegree"):
            return 0
        nil = int(name == "position")
        column = self._slots.column(name, (nil, MOST_ROWS), nil=nil, what="fact", name_of=name)
        value = _at(column, context.node, nil)
        return calc("max", value, 1) if root is INNER and name in ("height", "outdegree") else value


def number(value: float) -> Value:
    return Value(Number(float(value)) if value else ZERO, 1)
