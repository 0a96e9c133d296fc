"""The verifier checks what every pass may assume of a program. The tests run it after each pass."""

from collections.abc import Iterator

from recnet.compiler.ir.indices import bounds, product
from recnet.compiler.ir.statements import Kernel, Loop, Open, Product, Program, Routine, SetIndex, Statement
from recnet.compiler.ir.terms import (
    ONCE,
    Buffer,
    Entry,
    Load,
    LoopIndex,
    MemRef,
    Op,
    Part,
    Pending,
    Row,
    Scope,
    subterms,
)
from recnet.compiler.tensors.primitives import ELEMENTWISE


class Malformed(AssertionError):
    """A program breaks a rule of the IR. It is a fault of the compiler, and never of the model."""


def verify(program: Program, after: str) -> None:
    """Raise `Malformed` at the first statement that breaks a rule. `after` names the last pass."""
    lasting = {buffer for stage in program.stages for buffer in (*stage.states, *stage.adjoints)}
    # Until a pass gives the adjoints their first values, each is only ever added to.
    initialised = any(
        mode == "set" and ref.buffer.primal
        for statement in program.statements()
        for ref, mode in zip(statement.outputs(), statement.modes(), strict=False)
    )
    if not initialised:
        lasting |= {ref.buffer for s in program.statements() for ref in s.outputs() if ref.buffer.primal}
    for number, stage in enumerate(program.stages):
        absent = _states_not_computed(program, number)
        defined: set[Buffer | Scope] = set(lasting)
        if stage.purpose == "component" and not stage.needs:
            written = (ref.buffer for r in stage.forward for s in r.statements for ref in s.outputs())
            lasting |= {buffer for buffer in written if buffer.scope is ONCE}
        for routine in stage.forward + stage.backward:
            for statement in routine.statements:
                problems = (
                    *_out_of_scope(statement, routine),
                    *_ill_typed(statement),
                    *_misfits(statement),
                    *(
                        f"reads `{item.name}`, whose stage has not run"
                        for item in statement.reads()
                        if item in absent
                    ),
                    *_undefined(statement, defined),
                )
                if problems:
                    where = f"a {type(statement).__name__} of line {statement.line} in `{routine.name}`"
                    raise Malformed(f"after {after}, {where} {problems[0]}")
                defined.update(statement.writes())


def _states_not_computed(program: Program, number: int) -> set[Buffer]:
    """The states of the stages that come after this one, or that a task may skip while it runs this one."""
    stage = program.stages[number]
    runs_with = set(stage.needs) if stage.needs else {"SAMPLE"} - set(stage.unless)
    skipped = [other for other in program.stages[:number] if runs_with & set(other.unless)]
    return {state for other in (*skipped, *program.stages[number + 1 :]) for state in other.states}


def _parts(statement: Statement) -> list[Part]:
    return subterms(*statement.inputs(), *statement.outputs(), *(a.count for a in statement.domain.axes))


def _out_of_scope(statement: Statement, routine: Routine) -> Iterator[str]:
    domain, chain = statement.domain, statement.domain.scope.chain
    if domain.scope.root is not routine.root:
        yield "is not on the rows of its routine"
    if isinstance(statement, Open) and statement.inner.parent is not domain.scope:
        yield "opens a scope from outside its parent"
    axes = {*domain.axes, *(axis for scope in chain for axis in scope.axes)}
    for part in _parts(statement):
        if isinstance(part, Row) and part.scope not in chain:
            yield f"uses a row of `{part.scope.name}` outside that scope"
        if isinstance(part, LoopIndex) and part.axis not in axes:
            yield f"uses the index `{part.axis.name}` outside its loop"


def _ill_typed(statement: Statement) -> Iterator[str]:
    for part in _parts(statement):
        match part:
            case Pending():
                yield "holds a product that has no target"
            case Op(name, args) if name not in ELEMENTWISE or ELEMENTWISE[name].arity != len(args):
                yield f"applies `{name}` to {len(args)} operands, which no primitive does"
            case Load(ref) if ref.buffer.bounds:
                yield f"loads reals from the integers `{ref.buffer.name}`"
            case Entry(buffer) if not buffer.bounds:
                yield f"reads an integer from the reals `{buffer.name}`"
    for ref in statement.outputs():
        if ref.buffer.kind in ("param", "column", "field"):
            yield f"writes to `{ref.buffer.name}`, which is read-only"
        if not isinstance(statement, Kernel) and bool(ref.buffer.bounds) != isinstance(statement, SetIndex):
            yield f"writes numbers of the wrong kind to `{ref.buffer.name}`"


def _misfits(statement: Statement) -> Iterator[str]:
    for ref in (part for part in _parts(statement) if isinstance(part, MemRef)):
        sizes_known = isinstance(ref.size, int) and isinstance(ref.buffer.size, int)
        # The tables of factors are one flat array, and a guarded offset may be nil.
        if sizes_known and ref.buffer.kind != "array" and not ref.guards:
            first, room = bounds(ref.offset)[0], bounds(ref.buffer.size)[0] - bounds(ref.size)[0]
            if max(first, 0) > room:
                yield f"reaches past the end of `{ref.buffer.name}`"
    if isinstance(statement, Loop):
        loads = [ref for write in statement.effects for ref in _loaded(write.value)]
        for ref in *loads, *statement.outputs():
            if ref.size != 1 and product(ref.size) != product(statement.size):
                yield f"has an array `{ref.buffer.name}` of another size than its loop"
    whole = isinstance(statement, Product) and statement.stride is None
    if (
        whole
        and isinstance(statement, Product)
        and product(statement.matrix.size) != product(*statement.shape)
    ):
        yield "has a matrix that does not fit its vectors"


def _loaded(term: Part) -> Iterator[MemRef]:
    """The arrays that a term reads entry by entry."""
    pending, seen = [term], set()
    while pending:
        if (part := pending.pop()) not in seen:
            seen.add(part)
            pending += part.args if isinstance(part, Op) else ()
            yield from [part.ref] if isinstance(part, Load) else ()


def _undefined(statement: Statement, defined: set[Buffer | Scope]) -> Iterator[str]:
    modes = zip(statement.outputs(), statement.modes(), strict=False)
    combined = [ref.buffer for ref, mode in modes if mode != "set"]
    for item in *statement.reads(), *combined:
        if item not in defined and (isinstance(item, Scope) or item.kind == "work"):
            yield f"uses `{item.name}` before anything defines it"
