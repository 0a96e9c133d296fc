"""Each value is computed once, at the widest level that it depends on.

A `Context` already moves work out of loops, links and hidden values. This module shares work between stages
and between nodes: what depends on parameters alone, costly functions of a node's inputs, and `let`s.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import MOST_ROWS, NIL, calc, own_ref
from recnet.compiler.ir.statements import Domain, Stage
from recnet.compiler.ir.terms import (
    DISTINCT,
    NODES,
    ONCE,
    STRUCTURES,
    Buffer,
    Entry,
    IndexExpr,
    MemRef,
    Op,
    Row,
)
from recnet.compiler.lowering.analysis import Analysis, Level
from recnet.compiler.lowering.control import write
from recnet.compiler.lowering.routines import as_routines, set_state
from recnet.compiler.lowering.slots import Slots
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Builder, Context, Value, has_products
from recnet.compiler.tensors.primitives import COSTLY_FUNCTIONS
from recnet.runtime.manifest import NUMBER
from recnet_dsl.network import expressions as e

Compute = Callable[[e.Expr, Context], Value | IndexExpr]


@dataclass(frozen=True, slots=True)
class Check:
    """A fault that was met outside the branches that need its value, and is reported only inside them."""

    condition: IndexExpr
    reason: str
    line: int


@contextmanager
def on_behalf_of(user: Builder, builder: Builder, record: Callable[[Context, Check], None]) -> Iterator[None]:
    """Let `builder` take the name and line of `user`, and pass its faults to `record`."""
    before, builder.defer = builder.defer, lambda context, *check: record(context, Check(*check))
    with builder.about(user.name, user.line), builder.blaming(user.blamed):
        yield
    builder.defer = before


class OfParameters:
    """The first stage computes whatever depends on parameters alone, for all the others."""

    def __init__(self, slots: Slots) -> None:
        self._context = Context(Builder(slots.fault), ONCE, ONCE, NIL)
        self._known: dict[e.Expr, tuple[Value | IndexExpr, list[Check]]] = {}

    def serves(self, context: Context) -> bool:
        """Whether `context` can use the first stage. The prior runs alone, so it computes its own values."""
        return context.scope.root is not ONCE or context.builder is self._context.builder

    def value(self, expr: e.Expr, user: Context, compute: Compute) -> Value | IndexExpr:
        once = self._context
        if expr not in self._known:
            checks: dict[Check, None] = {}
            with on_behalf_of(
                user.builder, once.builder, lambda *met: checks.setdefault(self._outside(*met))
            ):
                self._known[expr] = compute(expr, once), list(checks)
        value, needed = self._known[expr]
        for check in needed:
            user.require(check.condition, check.reason, check.line)
        unfinished = isinstance(value, Value) and (isinstance(value.term, Op) or has_products(value.term))
        if isinstance(value, Value) and unfinished and user.builder is not once.builder:
            with once.builder.about(
                expr.name if isinstance(expr, e.Named) else user.builder.name, expr.span.line
            ):
                return once.stored(value)
        return value

    def _outside(self, context: Context, check: Check) -> Check:
        """Restate a check with a condition that needs no loop and no branch."""
        if context.domain(check.condition, once=False) == Domain(ONCE):
            return check
        flag = self._context.new(Domain(ONCE), "failed", 1, (0, 1))
        return replace(check, condition=flagged(self._context, flag, context, check.condition))

    def stage(self) -> Stage:
        return Stage("component", (), as_routines(self._context.builder, "parameters", [(ONCE, "all")]))


def flagged(home: Context, flag: MemRef, context: Context, condition: IndexExpr) -> IndexExpr:
    """Whether `condition` holds throughout `context`, which lies in `home`."""
    write(home, home.here, flag, 0)
    write(context, context.domain(condition, flag, once=False), flag, calc("not", condition), "max")
    return calc("not", Entry(flag.buffer, flag.row))


class OfInputs:
    """A costly function of a node's inputs is computed at the first node of a pass that has those inputs.

    So the sites of an alignment share each branch's transition matrix, and equal intervals share theirs. A
    parameter per node counts as an input.
    """

    def __init__(self, slots: Slots, analysis: Analysis) -> None:
        self._slots, self._analysis = slots, analysis
        self._context = Context(Builder(slots.fault), DISTINCT, DISTINCT, Row(DISTINCT))
        self._known: dict[e.Expr, tuple[Buffer, Buffer, list[tuple[Buffer, Check]]]] = {}

    def comes_before(self, context: Context) -> bool:
        """Whether the context is of nodes in a later stage, and so may read what stages keep for nodes.

        The rows of structures may not, since an empty structure has no node.
        """
        return context.scope.root not in (ONCE, STRUCTURES) and context.builder is not self._context.builder

    def serves(self, expr: e.Expr, context: Context) -> bool:
        costly = e.calls(expr, *COSTLY_FUNCTIONS) and self._analysis.is_fixed(expr, Level.INPUTS)
        return costly and self.comes_before(context)

    def value(self, expr: e.Expr, user: Context, compute: Compute) -> Value:
        if expr not in self._known:
            self._known[expr] = self._computed(expr, user.builder, compute)
        firsts, state, flags = self._known[expr]
        first = calc("max", Entry(firsts, user.node), 0)
        for flag, check in flags:
            user.require(calc("not", Entry(flag, first)), check.reason, check.line)
        return arrays.loaded(MemRef(state, first, 0, state.size))

    def _computed(
        self, expr: e.Expr, user: Builder, compute: Compute
    ) -> tuple[Buffer, Buffer, list[tuple[Buffer, Check]]]:
        assert isinstance(expr, e.Call)
        inputs = sorted({part.variable for part in e.walk(expr) if isinstance(part, e.Read)})
        inputs += [NUMBER] * any(isinstance(part, e.Fact) for part in e.walk(expr))
        firsts = self._slots.column(
            "first_alike", (NIL, MOST_ROWS), nil=NIL, what="first alike", inputs=inputs
        )
        nodes = self._context
        flags: list[tuple[Buffer, Check]] = []

        def record(context: Context, check: Check) -> None:
            flag = Buffer(f"{user.name}_failed", "state", 1, NODES, bounds=(0, 1))
            flagged(first, replace(own_ref(flag), row=nodes.node), context, check.condition)
            flags.append((flag, check))

        with on_behalf_of(user, nodes.builder, record):
            first = nodes.branch(calc("eq", Entry(firsts, nodes.node), nodes.node), "first")
            value = compute(expr, first)
            assert isinstance(value, Value)
            state = Buffer(f"{user.name}_{expr.function}", "state", value.size, NODES)
            set_state(first, state, value)
        return firsts, state, flags

    def stage(self) -> Stage:
        states = [
            b for _, state, flags in self._known.values() for b in (state, *(flag for flag, _ in flags))
        ]
        routines = as_routines(self._context.builder, "of_inputs", [(DISTINCT, "chunks")])
        return Stage("component", (), routines, states=tuple(states))


def shared_lets(analysis: Analysis, roots: Iterable[e.Expr]) -> dict[e.Named, list[e.Expr]]:
    """The `let`s that are worth computing once for a node, each with the `roots` that are sure to need it.

    Each `let` comes after those that it reads.
    """
    users: dict[e.Named, list[e.Expr]] = {}
    for root in roots:
        for expr in analysis.certain(root):
            if isinstance(expr, e.Named) and analysis.is_node_work(expr):
                users.setdefault(expr, []).append(root)
    return dict(sorted(users.items(), key=lambda pair: analysis.number[pair[0]]))
