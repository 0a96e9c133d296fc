"""What is the same at all the nodes of a structure is computed once for the structure.

So `mean(v in nodes: h[v])` takes linear time even in a node's equation. In self-attention, likewise, a key
such as `K @ h[v]` is computed once for each node, and not for each pair. Each such value has a stage of its
own, since it may read the states of one stage and be read by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import bounds, calc
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import NODES, ONCE, STRUCTURES, Buffer, Entry, IndexExpr, MemRef
from recnet.compiler.lowering.analysis import Analysis, Level
from recnet.compiler.lowering.control import contents
from recnet.compiler.lowering.levels import Check, Compute, flagged, on_behalf_of
from recnet.compiler.lowering.reads import Reads
from recnet.compiler.lowering.routines import EACH_STRUCTURE, at_node, routines, set_state, sweep
from recnet.compiler.lowering.slots import Slots, structure_of
from recnet.compiler.tensors.context import Binding, Builder, Context, Value
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import Link
from recnet_dsl.types import Real


@dataclass(frozen=True, slots=True)
class _Hoisted:
    """The stage of one value. Its first state is that value, and the others flag the faults in `checks`."""

    stage: Stage
    checks: tuple[Check, ...]


class OfStructures:
    """This class takes work out of the loops over nodes, and out of those over pairs of nodes."""

    def __init__(self, slots: Slots, analysis: Analysis) -> None:
        self._slots, self._analysis = slots, analysis
        # The sampler has states of its own, and so values of its own.
        self._known: dict[tuple[e.Expr, Reads], _Hoisted] = {}

    def serves(self, expr: e.Expr, context: Context, reads: Reads) -> bool:
        """Whether `expr` is worth a stage, and `context` would compute each of its values many times."""
        analysis, scope = self._analysis, context.scope
        if analysis.at_node[expr] or analysis.hidden[expr] or analysis.level[expr] is Level.PARAMETERS:
            return False
        if links := analysis.links[expr]:
            if [link.range for link in links] != ["nodes"] or not scope.is_pairwise:
                return False
            # Equal nodes of two structures may hold one value between them.
            apart = reads.may_share and any(map(_spans_structure, e.walk(expr)))
            return _is_work(expr, e.Apply, e.Concat, e.If) and not apart
        repeated = scope.root not in (ONCE, STRUCTURES) or any(each.kind == "pooled" for each in scope.chain)
        return repeated and (isinstance(expr, e.Reduce) or _is_work(expr))

    def value(self, expr: e.Expr, user: Context, reads: Reads, compute: Compute) -> Value | IndexExpr:
        """The value of `expr` for `user`, which reports the faults that were met in it."""
        link = next(iter(self._analysis.links[expr]), None)
        if (expr, reads) not in self._known:
            self._known[expr, reads] = self._computed(expr, link, user.builder, compute)
        hoisted, row = self._known[expr, reads], user.bindings[link].node if link else structure_of(user)
        state, *flags = hoisted.stage.states
        for flag, check in zip(flags, hoisted.checks, strict=True):
            user.require(calc("not", Entry(flag, row)), check.reason, check.line)
        return contents(MemRef(state, row, 0, state.size))

    def _computed(self, expr: e.Expr, link: Link | None, user: Builder, compute: Compute) -> _Hoisted:
        """Compute `expr` for each structure; or, if it mentions `link`, at each node that this can reach."""
        name = f"{user.name}_{'of_node' if link else 'of_structure'}"
        scope, cases = (NODES, sweep("flat", leaves_apart=False)) if link else (STRUCTURES, EACH_STRUCTURE)
        states: list[Buffer] = []
        checks: list[Check] = []

        def fill(home: Context) -> None:
            home = home.binding(link, Binding(0, home.node, 0)) if link else home

            def record(context: Context, check: Check) -> None:
                states.append(Buffer(f"{name}_failed", "state", 1, scope, bounds=(0, 1)))
                flagged(home, at_node(states[-1], home), context, check.condition)
                checks.append(check)

            with on_behalf_of(user, home.builder, record):
                value = compute(expr, home)
                size, within = (value.size, None) if isinstance(value, Value) else (1, bounds(value))
                states.insert(0, Buffer(name, "state", size, scope, bounds=within))
                set_state(home, states[0], value)

        forward = routines(self._slots, name, cases, fill)
        return _Hoisted(Stage("component", (), forward, states=tuple(states)), tuple(checks))

    def placed(self, stages: Sequence[Stage]) -> list[Stage]:
        """The stages, and each hoisted value's before its first reader, to run whenever a reader does."""
        placed = list(stages)
        read = {id(stage): _read_by(stage) for stage in stages} if self._known else {}
        # A value was finished after those that it reads, so its readers are in place before it is.
        for stage in (hoisted.stage for hoisted in reversed(self._known.values())):
            users = [at for at, other in enumerate(placed) if not read[id(other)].isdisjoint(stage.states)]
            if users:
                placed.insert(users[0], _running_with(stage, [placed[at] for at in users]))
                read[id(placed[users[0]])] = _read_by(stage)
        return placed


def _is_work(expr: e.Expr, *others: type[e.Expr]) -> bool:
    """Whether it is a product, a call, a reduction or one of `others`, and has no dropout."""
    real = isinstance(expr, (e.Contract, e.Call, e.Reduce, *others)) and isinstance(expr.type, Real)
    return real and not any(isinstance(part, e.Dropout) for part in e.walk(expr))


def _spans_structure(expr: e.Expr) -> bool:
    """Whether a part of a value that does not read its node reads the structure as a whole."""
    return isinstance(expr, e.Reduce) or (isinstance(expr, e.Read) and not expr.shift.over_nodes)


def _read_by(stage: Stage) -> set[object]:
    return {
        item for routine in stage.forward for statement in routine.statements for item in statement.reads()
    }


def _running_with(stage: Stage, users: list[Stage]) -> Stage:
    if all("SAMPLE" in user.needs for user in users):
        return replace(stage, purpose="result", needs=("SAMPLE",))
    # While a sample is drawn, the states and inputs that depend on a draw hold nothing.
    sampled = any(not (user.needs or user.unless) for user in users)
    return replace(stage, unless=("SAMPLE",) * (not sampled))
