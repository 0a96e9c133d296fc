"""Give each temporary adjoint its first value: by its first writes where those cover it, else by zeros."""

from dataclasses import replace

from recnet.compiler.ir.indices import own_ref
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.statements import Domain, Loop, Product, Program, Stage, Statement, Write
from recnet.compiler.ir.terms import ONCE, Buffer, MemRef


def initialise_adjoints(program: Program) -> Program:
    """Initialise the temporary adjoints.

    The adjoints of states, and of what is computed once, are cleared for the whole batch instead.
    """
    written = (ref.buffer for statement in program.statements() for ref in statement.outputs())
    once = [b for b in dict.fromkeys(written) if b.kind == "work" and b.primal and b.scope is ONCE]
    return program.with_stages(lambda stage: _initialise(stage, once))


def _initialise(stage: Stage, once: list[Buffer]) -> Stage:
    writes: dict[Buffer, list[tuple[Statement, MemRef]]] = {}
    for routine in stage.backward:
        for statement in routine.statements:
            for ref in statement.outputs():
                if ref.buffer.kind == "work" and ref.buffer.primal:
                    writes.setdefault(ref.buffer, []).append((statement, ref))
    # The stage that computes a value clears its adjoint, to which later stages may add.
    computed = {ref.buffer for routine in stage.forward for s in routine.statements for ref in s.outputs()}
    cleared = [buffer for buffer in once if buffer.primal in computed]
    first: set[tuple[Statement, MemRef]] = set()
    zeros: dict[Statement, list[Statement]] = {}
    for buffer, found in writes.items():
        if buffer.scope is ONCE:
            continue
        if cover := _cover(buffer, found):
            first.update(cover)
        else:
            statement = found[0][0]
            domain, clearing = Domain(buffer.scope, buffer.axes), Write(own_ref(buffer), ZERO)
            zeros.setdefault(statement, []).append(
                Loop(domain, buffer.size, (clearing,), line=statement.line)
            )
    backward = [
        replace(
            routine,
            statements=tuple(new for s in routine.statements for new in (*zeros.get(s, ()), _set(s, first))),
        )
        for routine in stage.backward
    ]
    return replace(stage, backward=tuple(backward), adjoints=(*stage.adjoints, *cleared))


def _cover(buffer: Buffer, writes: list[tuple[Statement, MemRef]]) -> list[tuple[Statement, MemRef]]:
    """The first writes, if they reach each entry of each row exactly once, before any other does."""
    whole, pieces = own_ref(buffer), []
    for count, (statement, ref) in enumerate(writes, 1):
        certain = not isinstance(statement, Product) or not (statement.left.guards or statement.right.guards)
        if statement.domain != Domain(buffer.scope, buffer.axes) or ref.row != whole.row or ref.guards:
            return []
        if not certain or not isinstance(statement, Loop | Product):
            return []
        complete = count == 1 and ref == whole
        if not complete:
            if not (isinstance(ref.offset, int) and isinstance(ref.size, int)):
                return []
            pieces.append((ref.offset, ref.offset + ref.size))
            starts, stops = zip(*sorted(pieces), strict=True)
            complete = (0, *stops) == (*starts, buffer.size)
        if complete:
            return writes[:count] if all(later is not statement for later, _ in writes[count:]) else []
    return []


def _set(statement: Statement, first: set[tuple[Statement, MemRef]]) -> Statement:
    if isinstance(statement, Product) and (statement, statement.target) in first:
        return replace(statement, mode="set")
    if isinstance(statement, Loop):
        effects = (replace(w, mode="set") if (statement, w.ref) in first else w for w in statement.effects)
        return replace(statement, effects=tuple(effects))
    return statement
