"""A value that a loop would compute many times is computed once, in a stage of its own.

So `mean(v in nodes: h[v])` takes linear time even in a node's equation. A key such as `K @ h[v]`, or a
message such as `W @ q[k] h`, is computed once for each node, and not for each pair or link. What is the same
in every round is computed before the first. Each value needs a stage, since it may read the states of one
stage and be read by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recnet.compiler.ir.indices import bounds, calc
from recnet.compiler.ir.statements import Stage
from recnet.compiler.ir.terms import ENDS, NODES, ONCE, STRUCTURES, Buffer, Entry, IndexExpr, MemRef, Scope
from recnet.compiler.lowering.analysis import Analysis, Level
from recnet.compiler.lowering.control import Reductions, contents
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


class Invariants:
    """This class takes work out of the loops over nodes, pairs of nodes, neighbors and rounds."""

    def __init__(self, slots: Slots, analysis: Analysis, reductions: Reductions) -> None:
        self._slots, self._analysis, self._reductions = slots, analysis, reductions
        # The sampler and each cycle have states of their own, and so values of their own.
        self._known: dict[tuple[e.Expr, Reads], _Hoisted] = {}

    def serves(self, expr: e.Expr, context: Context, reads: Reads) -> bool:
        """Whether `expr` is worth a stage, and `context` would compute each of its values many times."""
        analysis, scope = self._analysis, context.scope
        if analysis.hidden[expr] or analysis.level[expr] is Level.PARAMETERS:
            return False
        links = analysis.links[expr]
        if [link.range for link in links] == ["neighbors"]:
            (link,) = links
            at_links = context.bindings[link].end is not None
            return at_links and self._has_work(expr) and self._is_of_far_node(expr, link)
        if analysis.at_node[expr]:
            return False
        if links:
            if [link.range for link in links] != ["nodes"] or not scope.is_pairwise:
                return False
            # Equal nodes of two structures may hold one value between them.
            apart = reads.may_share and any(map(_spans_structure, e.walk(expr)))
            return _is_work(expr, e.Apply, e.Concat, e.If) and not apart
        repeated = scope.root not in (ONCE, STRUCTURES) or any(each.kind == "pooled" for each in scope.chain)
        return repeated and (isinstance(expr, e.Reduce) or _is_work(expr))

    def precedes(self, expr: e.Expr, context: Context, inside: Reads, outside: Reads) -> bool:
        """Whether `expr` is worth a stage before the loop that `inside` reads in."""
        assert inside.rounds
        analysis, links = self._analysis, self._analysis.links[expr]
        if analysis.of_round[expr] or context.scope.root is STRUCTURES or not self._has_work(expr):
            return False
        if len(links) > 1 or any(context.bindings[link].end is None for link in links):
            return False
        changing = {name for name, state in inside.states.items() if state is not outside.states[name]}
        changing |= {each.state.name for each in inside.rounds.carried}
        return not any(isinstance(x, e.Read | e.LinkRead) and x.variable in changing for x in e.walk(expr))

    def _has_work(self, expr: e.Expr) -> bool:
        """Whether `expr` is a real array with no dropout, and needs a product or a reduction of data."""
        if not _is_work(expr, e.Apply, e.Concat, e.If):
            return False
        links = self._analysis.links
        return any(
            (isinstance(part, e.Contract | e.Reduce) or e.calls(part, "matmul", "solve", "expm"))
            and self._analysis.level[part] is not Level.PARAMETERS
            and links[part] >= links[expr]
            for part in e.walk(expr)
        )

    def _is_of_far_node(self, expr: e.Expr, link: Link) -> bool:
        """Whether a value of `link` reads nothing of the link, or of the node, but where the link leads."""
        for part in e.walk(expr):
            match part:
                case e.Read(_, shift) if shift.steps and shift.steps[0].position == link:
                    if any(isinstance(step.position, Link) for step in shift.steps[1:]):
                        return False
                case _ if self._analysis.reads_node(part):
                    return False
        return True

    def value(self, expr: e.Expr, user: Context, reads: Reads, compute: Compute) -> Value | IndexExpr:
        """The value of `expr` for `user`, which reports the faults that were met in it."""
        link = next(iter(self._analysis.links[expr]), None)
        if (expr, reads) not in self._known:
            self._known[expr, reads] = self._computed(expr, link, user.builder, reads, compute)
        hoisted = self._known[expr, reads]
        state, *flags = hoisted.stage.states
        if link:
            row = user.bindings[link].end if state.scope is ENDS else user.bindings[link].node
        else:
            row = structure_of(user) if state.scope is STRUCTURES else user.node
        assert row is not None
        for flag, check in zip(flags, hoisted.checks, strict=True):
            user.require(calc("not", Entry(flag, row)), check.reason, check.line)
        return contents(MemRef(state, row, 0, state.size))

    def _scope(self, expr: e.Expr, link: Link | None) -> Scope:
        """The rows that each have one value of `expr`."""
        if link:
            return NODES if link.range == "nodes" or self._is_of_far_node(expr, link) else ENDS
        return NODES if self._analysis.at_node[expr] else STRUCTURES

    def _computed(
        self, expr: e.Expr, link: Link | None, user: Builder, reads: Reads, compute: Compute
    ) -> _Hoisted:
        scope = self._scope(expr, link)
        name = f"{user.name}_of_{scope.name}"
        states: list[Buffer] = []
        checks: list[Check] = []

        def fill(rows: Context) -> None:
            home = rows
            if link and scope is ENDS:
                ends = self._reductions.each(link, rows)
                assert ends
                home = ends
            elif link:
                home = rows.binding(link, Binding(0, rows.node, 0))

            def record(context: Context, check: Check) -> None:
                states.append(Buffer(f"{name}_failed", "state", 1, scope, bounds=(0, 1)))
                # A part that does not mention the link has been computed outside the links.
                flagged(home, at_node(states[-1], home), max(context, home, key=_depth), check.condition)
                checks.append(check)

            with on_behalf_of(user, home.builder, record):
                value = compute(expr, home)
                size, within = (value.size, None) if isinstance(value, Value) else (1, bounds(value))
                states.insert(0, Buffer(name, "state", size, scope, bounds=within))
                set_state(home, states[0], value)

        cases = EACH_STRUCTURE if scope is STRUCTURES else sweep("flat", leaves_apart=False)
        forward = routines(self._slots, name, cases, fill)
        # In a generator, only the source has neighbors, rounds and the range `nodes`.
        side = self._slots.side("source")
        stage = Stage("component", reads.needs, forward, states=tuple(states), rounds=reads.rounds, side=side)
        return _Hoisted(replace(stage, purpose="result") if reads.needs else stage, tuple(checks))

    def placed(self, stages: Sequence[Stage]) -> list[Stage]:
        """The stages, and each hoisted value's before its first reader, to run whenever a reader does."""
        placed = list(stages)
        read = {id(stage): _read_by(stage) for stage in stages} if self._known else {}
        # A value was finished after those that it reads, so its readers are in place before it is.
        for stage in (hoisted.stage for hoisted in reversed(self._known.values())):
            users = [at for at, other in enumerate(placed) if not read[id(other)].isdisjoint(stage.states)]
            if users:
                first, loop = users[0], placed[users[0]].rounds
                if loop is not stage.rounds:
                    first = [other.rounds for other in placed].index(loop)
                placed.insert(first, _running_with(stage, [placed[at] for at in users]))
                read[id(placed[first])] = _read_by(stage)
        return placed


def _depth(context: Context) -> int:
    return context.depth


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
    if stage.needs or stage.rounds:
        return stage
    # While a sample is drawn, the states and inputs that depend on a draw hold nothing.
    sampled = any(not (user.needs or user.unless) for user in users)
    return replace(stage, unless=("SAMPLE",) * (not sampled))
