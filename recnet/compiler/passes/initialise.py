"""Give each temporary adjoint its first value: by its first writes where those cover it, else by zeros."""

from dataclasses import replace

from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.statements import Loop, Product, Program, Site, Stage, Statement, Write
from recnet.compiler.ir.terms import ONCE, Buffer, Place
from recnet.compiler.ir.wholes import own_place


def initialise_adjoints(program: Program) -> Program:
    """The adjoints of states, and of what is computed once, are cleared for the whole batch instead."""
    return program.with_stages(_initialise)


def _initialise(stage: Stage) -> Stage:
    writes: dict[Buffer, list[tuple[Statement, Place]]] = {}
    for routine in stage.backward:
        for statement in routine.statements:
            for place in statement.outputs():
                if place.buffer.kind == "work" and place.buffer.primal:
                    writes.setdefault(place.buffer, []).append((statement, place))
    cleared = [buffer for buffer in writes if buffer.scope.root is ONCE and not buffer.scope.opened]
    first: set[tuple[Statement, Place]] = set()
    zeros: dict[Statement, list[Statement]] = {}
    for buffer, found in writes.items():
        if buffer in cleared:
            continue
        if cover := _cover(buffer, found):
            first.update(cover)
        else:
            statement = found[0][0]
            site, clearing = Site(buffer.scope, buffer.axes), Write(own_place(buffer), ZERO)
            zeros.setdefault(statement, []).append(Loop(site, buffer.size, (clearing,), line=statement.line))
    backward = [
        replace(
            routine,
            statements=tuple(new for s in routine.statements for new in (*zeros.get(s, ()), _set(s, first))),
        )
        for routine in stage.backward
    ]
    return replace(stage, backward=tuple(backward), adjoints=(*stage.adjoints, *cleared))


def _cover(buffer: Buffer, writes: list[tuple[Statement, Place]]) -> list[tuple[Statement, Place]]:
    """The first writes, if they reach each entry of each row exactly once, before any other does."""
    whole, pieces = own_place(buffer), []
    for count, (statement, place) in enumerate(writes, 1):
        certain = not isinstance(statement, Product) or not (statement.left.guards or statement.right.guards)
        if statement.site != Site(buffer.scope, buffer.axes) or place.row != whole.row or place.guards:
            return []
        if not certain or not isinstance(statement, Loop | Product):
            return []
        complete = count == 1 and place == whole
        if not complete:
            if not (isinstance(place.offset, int) and isinstance(place.size, int)):
                return []
            pieces.append((place.offset, place.offset + place.size))
            starts, stops = zip(*sorted(pieces), strict=True)
            complete = (0, *stops) == (*starts, buffer.size)
        if complete:
            return writes[:count] if all(later is not statement for later, _ in writes[count:]) else []
    return []


def _set(statement: Statement, first: set[tuple[Statement, Place]]) -> Statement:
    if isinstance(statement, Product) and (statement, statement.target) in first:
        return replace(statement, mode="set")
    if isinstance(statement, Loop):
        effects = (replace(w, mode="set") if (statement, w.place) in first else w for w in statement.effects)
        return replace(statement, effects=tuple(effects))
    return statement
