"""Take out of the waves the matrix products that the recursion does not wait for.

Forwards these are the projections of inputs and of earlier components; backwards, the gradients of weights.
Each becomes one large product per block of nodes, in place of a small one per wave. Where that leaves a
recursion that is a single loop over nodes, all else is taken out with them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from recnet.compiler.ir.statements import Product, Program, Routine, Stage, Statement
from recnet.compiler.ir.terms import Buffer, Scope
from recnet.compiler.passes.fuse import can_run_serially
from recnet.compiler.tensors.layout import is_tiled


def hoist_products(program: Program) -> Program:
    return program.with_stages(_hoist)


def _hoist(stage: Stage) -> Stage:
    forward = [part for routine in stage.forward for part in _before(routine, stage.states)]
    backward = [part for routine in stage.backward for part in _after(routine, stage.adjoints)]
    return replace(stage, forward=tuple(forward), backward=tuple(backward))


def _before(routine: Routine, states: Sequence[Buffer]) -> Iterator[Routine]:
    recursive = _downstream(routine.statements, set(states))
    free = [statement for statement in routine.statements if statement not in recursive]
    rest = [statement for statement in routine.statements if statement in recursive]
    if can_run_serially(rest) and not can_run_serially(routine.statements):
        return _split(routine, set(free), first=True)
    early = _upstream(free, {target for s in free if _is_large(s) for target in s.writes()})
    return _split(routine, early, first=True)


def _after(routine: Routine, adjoints: Sequence[Buffer]) -> Iterator[Routine]:
    recursive = _upstream(routine.statements, set(adjoints))
    free = [statement for statement in routine.statements if statement not in recursive]
    products = {statement for statement in free if _is_large(statement)}
    # A gradient is only ever added to, in any order, so what else adds to it need not follow.
    results = {target for s in products for target in s.outputs() if target.buffer.owned}
    return _split(routine, products | _downstream(free, {ref.buffer for ref in results}), first=False)


def _is_large(statement: Statement) -> bool:
    return isinstance(statement, Product) and is_tiled(statement)


def _downstream(statements: Iterable[Statement], tainted: set[Buffer | Scope]) -> set[Statement]:
    """The statements that read `tainted` or what such statements write, or add to what they have set."""
    found = set()
    overwritten: set[Buffer | Scope] = set()
    for statement in statements:
        if not (tainted.isdisjoint(statement.reads()) and overwritten.isdisjoint(statement.writes())):
            found.add(statement)
            tainted.update(statement.writes())
            overwritten.update(() if statement.only_adds() else statement.writes())
    return found


def _upstream(statements: Sequence[Statement], needed: set[Buffer | Scope]) -> set[Statement]:
    """The statements that write `needed`, or what such statements read."""
    found = set()
    for statement in reversed(statements):
        if not needed.isdisjoint(statement.writes()):
            found.add(statement)
            needed.update(statement.reads())
    return found


def _split(routine: Routine, moved: set[Statement], *, first: bool) -> Iterator[Routine]:
    if routine.order not in ("up", "down") or not moved:
        yield routine
        return
    waves = replace(routine, statements=tuple(s for s in routine.statements if s not in moved))
    hoisted = Routine(
        f"{routine.name}_hoisted",
        routine.root,
        "blocks",
        tuple(s for s in routine.statements if s in moved),
        in_series=routine.in_series,
    )
    yield from (part for part in ((hoisted, waves) if first else (waves, hoisted)) if part.statements)
