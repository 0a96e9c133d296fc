"""Activity analysis finds the buffers that need an adjoint, and those that may hold non-finite numbers."""

from collections.abc import Iterable, Iterator

from recnet.compiler.ir.statements import Kernel, Loop, Product, Program, Rounds, Statement
from recnet.compiler.ir.terms import Buffer, Load, MemRef, Op, Term, buffers, subterms
from recnet.compiler.tensors.primitives import ELEMENTWISE


def leaves(term: Term) -> Iterator[MemRef]:
    """The memory references that a term's value depends on smoothly."""
    if isinstance(term, Load):
        yield term.ref
    elif isinstance(term, Op) and not ELEMENTWISE[term.op].is_flat:
        for arg in term.args:
            yield from leaves(arg)


def sources(statement: Statement) -> list[MemRef]:
    match statement:
        case Loop(_, _, (write,)):
            return [] if write.fold in ("detached_max", "norm") else list(leaves(write.value))
        case Product():
            return [statement.left, statement.right]
        case Kernel(_, function, target, read) if not target.buffer.bounds:
            adjoints = function.adjoints or [function.name] * len(read)
            return [source for source, adjoint in zip(read, adjoints, strict=True) if adjoint]
    return []


def active_buffers(program: Program) -> set[Buffer]:
    """The buffers that depend on a free parameter, or whose adjoints are wanted for themselves."""
    statements = list(program.statements())
    used = [item for s in statements for item in (*s.reads(), *s.writes()) if isinstance(item, Buffer)]
    seeds = {buffer for buffer in used if buffer.kind == "param" and not buffer.fixed}
    seeds |= {buffer.primal for buffer in used if buffer.primal}
    seeds |= {buffer for buffer in used if buffer.accumulator}
    return _spread(seeds, _flows(statements) + _exchanges(program))


def iterated_buffers(program: Program, rounds: Rounds) -> set[Buffer]:
    """The buffers of a loop that depend on its iterated states, and those states' own."""
    routines = (routine for stage in program.stages if stage.rounds is rounds for routine in stage.forward)
    flows = _flows(statement for routine in routines for statement in routine.statements)
    return _spread({buffer for each in rounds.carried for buffer in (each.state, each.following)}, flows)


def _flows(statements: Iterable[Statement]) -> list[tuple[Buffer, Buffer]]:
    """Each buffer that a statement depends on smoothly, with the buffer that it writes."""
    return [(ref.buffer, s.outputs()[0].buffer) for s in statements for ref in sources(s)]


def _exchanges(program: Program) -> list[tuple[Buffer, Buffer]]:
    """The flows between the two buffers of each iterated state, which trade places after every round."""
    pairs = [(each.state, each.following) for each in program.carried()]
    return pairs + [(second, first) for first, second in pairs]


def is_singular(statement: Statement) -> bool:
    if isinstance(statement, Kernel):
        return statement.function.singular
    return any(
        isinstance(part, Op) and ELEMENTWISE[part.op].singular for part in subterms(*statement.inputs())
    )


def maybe_nonfinite_buffers(program: Program) -> set[Buffer]:
    """The buffers that may hold an infinity or a NaN in a sound model, at entries that go unused."""
    writing = [statement for statement in program.statements() if statement.outputs()]
    seeds = {statement.outputs()[0].buffer for statement in writing if is_singular(statement)}
    flows = [(source, s.outputs()[0].buffer) for s in writing for source in buffers(*s.inputs())]
    return _spread(seeds, flows + _exchanges(program))


def _spread(reached: set[Buffer], flows: list[tuple[Buffer, Buffer]]) -> set[Buffer]:
    while True:
        before = len(reached)
        for source, target in flows:
            if source in reached:
                reached.add(target)
        if len(reached) == before:
            return reached
