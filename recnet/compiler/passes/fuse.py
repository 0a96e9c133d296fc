"""Let neighbouring statements share one loop over their rows.

A row's values then stay in registers, or at worst in the first-level cache, from one statement to the next.
Where arrays are too short to fill a vector, as in most softmaxes, the loop puts a different row in each lane.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from recnet.compiler.ir.statements import Loop, Open, Product, Program, Record, Routine, Stage, Statement
from recnet.compiler.ir.terms import (
    ONCE,
    Buffer,
    Entry,
    IndexExpr,
    Load,
    LoopIndex,
    MemRef,
    Number,
    Op,
    Row,
    Scope,
    Setting,
    Term,
    subterms,
)
from recnet.compiler.tensors.layout import is_costly, is_tiled, runs_across_rows, varies

# Compilers take more than linear time over a long loop, and run out of registers in it.
_LONGEST = 24
_SHORT = 8


def fuse_rows(program: Program) -> Program:
    return program.with_stages(_fuse)


def _fuse(stage: Stage) -> Stage:
    def fused(routine: Routine) -> Routine:
        if routine.order in ("up", "down") and can_run_serially(routine.statements):
            return replace(routine, joined=frozenset(routine.statements[1:]), serial=True)
        recursive = {*stage.states, *stage.adjoints} if routine.order in ("up", "down") else set()
        groups, in_lanes = [], set()
        for suited, run in groupby(routine.statements, lambda s: _suits_lanes(s) and s.domain.scope):
            statements = list(run)
            # A wave may hold a single node, and then lanes would cost more than they save.
            if suited and routine.order == "chunks" and any(map(_wastes_lanes, statements)):
                groups.append(statements)
                in_lanes.update(statements)
        for apart, run in groupby(routine.statements, in_lanes.__contains__):
            groups += [] if apart else [g for g in _groups(run, recursive) if not all(map(_takes_lanes, g))]
        joined = frozenset(statement for group in groups for statement in group[1:])
        return replace(routine, joined=joined, in_lanes=frozenset(in_lanes))

    return replace(
        stage, forward=tuple(map(fused, stage.forward)), backward=tuple(map(fused, stage.backward))
    )


def can_run_serially(statements: Sequence[Statement]) -> bool:
    """Whether `statements` fit one loop over nodes, which needs no waves as nodes are numbered by height."""
    return 1 < len(statements) <= _LONGEST and all(
        not (statement.domain.scope.opened or isinstance(statement, Open)) and _goes_row_by_row(statement)
        for statement in statements
    )


def _suits_lanes(statement: Statement) -> bool:
    """Whether a statement loops over short arrays, each of them the row's own or the same for all rows."""
    domain = statement.domain
    if not isinstance(statement, Loop) or domain.axes or domain.scope is ONCE:
        return False

    def is_own(ref: MemRef) -> bool:
        return ref.buffer.owned and ref == MemRef(ref.buffer, Row(domain.scope), 0, ref.buffer.size)

    def is_plain(term: Term) -> bool:
        if isinstance(term, Load):
            return is_own(term.ref) or not (varies(term.ref) or term.ref.guards)
        return all(map(is_plain, term.args)) if isinstance(term, Op) else isinstance(term, Number | Setting)

    short = isinstance(statement.size, int) and statement.size <= _SHORT
    return short and all(
        is_own(w.ref) and w.mode in ("set", "add") and is_plain(w.value) for w in statement.effects
    )


def _wastes_lanes(statement: Statement) -> bool:
    return (
        isinstance(statement, Loop)
        and statement.size != 1
        and any(map(is_costly, (w.value for w in statement.effects)))
    )


@dataclass(frozen=True, slots=True)
class _Access:
    buffer: Buffer
    row: IndexExpr
    mode: str


def _groups(statements: Iterable[Statement], recursive: set[Buffer]) -> Iterator[list[Statement]]:
    group: list[Statement] = []
    earlier: list[_Access] = []
    for statement in statements:
        scope, accesses = statement.domain.scope, _accesses(statement)
        fits = bool(group) and len(group) < _LONGEST and scope is group[0].domain.scope
        if not (
            fits
            and _goes_row_by_row(statement)
            and _goes_row_by_row(group[0])
            and all(_may_interleave(a, b, scope, recursive) for a in earlier for b in accesses)
        ):
            yield group
            group, earlier = [], []
        group.append(statement)
        earlier += accesses
    yield group


def _takes_lanes(statement: Statement) -> bool:
    return isinstance(statement, Loop) and runs_across_rows(statement)


def _goes_row_by_row(statement: Statement) -> bool:
    if statement.domain.scope is ONCE or isinstance(statement, Record):
        return False
    if isinstance(statement, Loop) and runs_across_rows(statement):
        return not (statement.domain.axes or any(is_costly(write.value) for write in statement.effects))
    return not (isinstance(statement, Product) and is_tiled(statement))


def _accesses(statement: Statement) -> list[_Access]:
    outputs = statement.outputs()
    addresses = [part for ref in outputs for part in (ref.row, ref.offset, *ref.guards)]
    read = subterms(*statement.inputs(), *addresses, *(axis.count for axis in statement.domain.axes))
    return [
        *(_Access(part.buffer, part.row, "read") for part in read if isinstance(part, MemRef | Entry)),
        *(_Access(p.buffer, p.row, mode) for p, mode in zip(outputs, statement.modes(), strict=False)),
    ]


def _may_interleave(first: _Access, second: _Access, scope: Scope, recursive: set[Buffer]) -> bool:
    """Whether one row's `second` may come before another row's `first`."""
    if first.buffer is not second.buffer or first.mode == second.mode in ("read", "add"):
        return True
    owners = [_owner(access, scope) for access in (first, second)]
    if (
        first.buffer in recursive
        and first.buffer.kind == "state"
        and (first.row == Row(scope.root)) != (second.row == Row(scope.root))
    ):
        return True  # A state at any other node is in another wave.
    return owners[0] is not None and owners[0] is owners[1]


def _owner(access: _Access, scope: Scope) -> Scope | None:
    """The scope whose row picks the access's row, if no two rows of `scope` share a row of it."""
    if not access.buffer.owned:
        return None
    parts = subterms(access.row)
    if any(isinstance(part, Entry) for part in parts):
        return None
    rows = [part.scope for part in parts if isinstance(part, Row)]
    if access.buffer.kind == "state" and any(isinstance(part, LoopIndex) for part in parts):
        return None
    for outer in scope.chain:
        if rows == [outer] and (access.buffer.kind == "work" or access.row == Row(outer)):
            return outer
        if outer.kind != "branch" or outer.axes:
            break
    return None
