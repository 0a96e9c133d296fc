"""What is the same at all the nodes of a structure is computed once for the structure.

So `mean(v in nodes: h[v])` takes linear time even in a node's equation. Each such value has a stage of its
own, since it may read the states of one stage and be read by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import bounds, calc, own_ref
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import ONCE, STRUCTURES, Buffer, Entry, IndexExpr, MemRef
from recnet.compiler.lowering.analysis import Analysis, Level
from recnet.compiler.lowering.control import contents
from recnet.compiler.lowering.levels import Check, Compute, flagged, on_behalf_of
from recnet.compiler.lowering.reads import Reads
from recnet.compiler.lowering.routines import EACH_STRUCTURE, routines, set_state
from recnet.compiler.lowering.slots import Slots, structure_of
from recnet.compiler.tensors.context import Builder, Context, Value
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Real


@dataclass(frozen=True, slots=True)
class _Hoisted:
    """The stage of one value. Its first state is that value, and the others flag the faults in `checks`."""

    stage: Stage
    checks: tuple[Check, ...]


class OfStructures:
    """This class takes reductions over `nodes`, and products of their results, out of loops over nodes."""

    def __init__(self, slots: Slots, analysis: Analysis) -> None:
        self._slots, self._analysis = slots, analysis
        # The sampler has states of its own, and so values of its own.
        self._known: dict[tuple[e.Expr, Reads], _Hoisted] = {}

    def serves(self, expr: e.Expr, context: Context) -> bool:
        """Whether `expr` is worth a stage, and `context` would compute it many times for one structure."""
        analysis, scope = self._analysis, context.scope
        if analysis.at_node[expr] or analysis.links[expr] or analysis.level[expr] is Level.PARAMETERS:
            return False
        if scope.root in (ONCE, STRUCTURES) and not any(each.kind == "pooled" for each in scope.chain):
            return False
        if analysis.hidden[expr]:
            return False
        if isinstance(expr, e.Reduce):
            return True
        # Each node has dropout masks of its own.
        is_work = isinstance(expr, e.Contract | e.Call) and isinstance(expr.type, Real)
        return is_work and not any(isinstance(part, e.Dropout) for part in e.walk(expr))

    def value(self, expr: e.Expr, user: Context, reads: Reads, compute: Compute) -> Value | IndexExpr:
        """The value of `expr` in the structure of `user`, which reports the faults that were met in it."""
        if (expr, reads) not in self._known:
            self._known[expr, reads] = self._computed(expr, user.builder, compute)
        hoisted, structure = self._known[expr, reads], structure_of(user)
        state, *flags = hoisted.stage.states
        for flag, check in zip(flags, hoisted.checks, strict=True):
            user.require(calc("not", Entry(flag, structure)), check.reason, check.line)
        return contents(MemRef(state, structure, 0, state.size))

    def _computed(self, expr: e.Expr, user: Builder, compute: Compute) -> _Hoisted:
        name = f"{user.name}_{expr.op if isinstance(expr, e.Reduce) else 'of_structure'}"
        states: list[Buffer] = []
        checks: list[Check] = []

        def fill(structures: Context) -> None:
            def record(context: Context, check: Check) -> None:
                states.append(Buffer(f"{name}_failed", "state", 1, STRUCTURES, bounds=(0, 1)))
                flagged(structures, own_ref(states[-1]), context, check.condition)
                checks.append(check)

            with on_behalf_of(user, structures.builder, record):
                value = compute(expr, structures)
                size, within = (value.size, None) if isinstance(value, Value) else (1, bounds(value))
                states.insert(0, Buffer(name, "state", size, STRUCTURES, bounds=within))
                set_state(structures, states[0], value)

        forward = routines(self._slots, name, EACH_STRUCTURE, fill)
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
