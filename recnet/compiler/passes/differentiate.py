"""Reverse-mode differentiation: backpropagation through structure.

Every statement has a mirror that adds to the adjoints of what it read. Where the forward statement gathers
(a child's state, a row of a table, a parameter), the mirror scatters; so shared nodes and tied weights sum.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from recnet.compiler.ir.primitives import chain_rule
from recnet.compiler.ir.reals import ONE, ZERO, op
from recnet.compiler.ir.statements import (
    Form,
    Kernel,
    Loop,
    Mode,
    Order,
    Product,
    Program,
    Routine,
    Score,
    Site,
    Stage,
    Statement,
    Write,
)
from recnet.compiler.ir.terms import Buffer, Load, Number, Op, Place, PriorWeight, Term, Touched
from recnet.compiler.ir.wholes import own_place

_REVERSED: dict[Order, Order] = {"up": "down", "down": "up"}


def differentiate(program: Program) -> Program:
    """Give each stage of states or of the objective the routines that give its gradient."""
    return program.with_stages(_Adjoints(program).stage)


def _leaves(term: Term) -> Iterator[Place]:
    """The places that a term's value depends on smoothly."""
    if isinstance(term, Load):
        yield term.place
    elif isinstance(term, Op) and term.op not in ("lt", "le", "gt", "ge", "eq", "ne"):
        for arg in term.args:
            yield from _leaves(arg)


def _sources(statement: Statement) -> list[Place]:
    match statement:
        case Loop(_, _, (write,)):
            return [] if write.fold == "peak" else list(_leaves(write.value))
        case Product():
            return [statement.left, statement.right]
        case Kernel():
            return list(statement.sources)
    return []


def _active_buffers(program: Program) -> set[Buffer]:
    """The buffers that depend on a parameter that is not fixed."""
    flows = [(place.buffer, s.outputs()[0].buffer) for s in program.statements() for place in _sources(s)]
    active = {source for source, _ in flows if source.kind == "param" and not source.fixed}
    while True:
        before = len(active)
        for source, target in flows:
            if source in active:
                active.add(target)
        if len(active) == before:
            return active


class _Adjoints:
    def __init__(self, program: Program) -> None:
        self._active = _active_buffers(program)
        self._adjoints: dict[Buffer, Buffer] = {}
        # After a statement that combines, a buffer no longer holds what an earlier one wrote.
        self._combined = Counter(
            place.buffer for s in program.statements() for place in s.outputs() if s.modes() != ["set"]
        )

    def stage(self, stage: Stage) -> Stage:
        if stage.purpose in ("states", "outputs"):
            return stage
        backward = []
        for routine in reversed(stage.forward):
            if mirrors := tuple(m for s in reversed(routine.statements) for m in self._mirror(s)):
                order = _REVERSED.get(routine.order, routine.order)
                backward.append(Routine(routine.name, routine.root, order, mirrors))
        adjoints = tuple(self._buffer(state) for state in stage.states if state in self._active)
        return replace(stage, backward=tuple(backward), adjoints=adjoints)

    def _buffer(self, buffer: Buffer) -> Buffer:
        if buffer not in self._adjoints:
            kind = "gradient" if buffer.kind == "param" else buffer.kind
            self._adjoints[buffer] = replace(buffer, name=f"d_{buffer.name}", kind=kind, primal=buffer)
        return self._adjoints[buffer]

    def _of(self, place: Place) -> Place:
        adjoint = self._buffer(place.buffer)
        return replace(
            place, buffer=adjoint, row=Touched(adjoint, place.row) if adjoint.sparse else place.row
        )

    def _mirror(self, statement: Statement) -> Iterator[Statement]:
        site, line = statement.site, statement.line
        if isinstance(statement, Score):
            weights: dict[str, Term] = {"likelihood": ONE, "penalty": Number(-1), "prior": PriorWeight()}
            if statement.value.buffer in self._active:
                yield Loop(
                    site, 1, (Write(self._of(statement.value), weights[statement.total], "add"),), line=line
                )
            return
        sources = [place for place in _sources(statement) if place.buffer in self._active]
        # A buffer has an adjoint only if a later statement added to it.
        target = statement.outputs()[0] if sources else None
        if target is None or (target.buffer not in self._adjoints and target.buffer.kind != "state"):
            return
        seed = self._of(target)
        match statement:
            case Loop():
                yield from self._mirror_loop(statement, Load(seed))
            case Product(_, form, _, matrix, vector):
                if vector in sources:
                    other: Form = "plain" if form == "transposed" else "transposed"
                    yield Product(site, other, self._of(vector), matrix, seed, line=line)
                if matrix in sources:
                    factors = (seed, vector) if form == "plain" else (vector, seed)
                    yield Product(site, "outer", self._of(matrix), *factors, line=line)
            case Kernel(_, name, _, (source,), order):
                yield Kernel(
                    site, f"{name}_backward", self._of(source), (target, seed), order, "add", line=line
                )

    def _mirror_loop(self, loop: Loop, seed: Term) -> Iterator[Statement]:
        (write,) = loop.effects
        result, value = Load(write.place), write.value
        folded = write.place.size != loop.size

        def tally(name: str, start: float, term: Term, mode: Mode) -> tuple[Term, list[Statement]]:
            """A second reduction beside the forward one, into a buffer like its result's."""
            place = own_place(replace(write.place.buffer, name=f"{write.place.buffer.name}_{name}"))
            home = Site(place.buffer.scope, place.buffer.axes)
            return Load(place), [
                Loop(home, place.size, (Write(place, Number(start)),), line=loop.line),
                Loop(loop.site, loop.size, (Write(place, term, mode),), line=loop.line),
            ]

        if write.mode == "max" or (folded and write.fold == "max"):
            ties, statements = tally("ties", 0, op("eq", value, result), "add")
            yield from statements
            seed = op("where", op("eq", value, result), op("div", seed, ties), 0)
        elif write.mode == "mul":
            # Dividing the product by a factor gives the others, once zeros are set aside.
            is_zero = op("eq", value, 0)
            safe = op("where", is_zero, 1, value)
            (zeros, counting), (rest, multiplying) = (
                tally("zeros", 0, is_zero, "add"),
                tally("rest", 1, safe, "mul"),
            )
            yield from counting + multiplying
            seed = op("where", op("eq", zeros, is_zero), op("mul", seed, op("div", rest, safe)), 0)
        known = {value: result} if not folded and not self._combined[write.place.buffer] else {}
        effects = [
            Write(self._of(place), term, "add")
            for place, term in self._pull_back(value, seed, known).items()
            if term != ZERO
        ]
        if effects:
            yield Loop(loop.site, loop.size, tuple(effects), line=loop.line)

    def _pull_back(self, term: Term, seed: Term, known: dict[Term, Load]) -> dict[Place, Term]:
        """What `seed`, as the adjoint of `term`, adds to the adjoint of each place that it reads."""
        order: dict[Term, None] = {}

        def visit(part: Term) -> None:
            if part not in order and any(place.buffer in self._active for place in _leaves(part)):
                for arg in part.args if isinstance(part, Op) else ():
                    visit(arg)
                order[part] = None

        visit(term)
        adjoints = dict.fromkeys(order, ZERO) | {term: seed}
        for part in reversed(order):
            for position, arg in enumerate(part.args if isinstance(part, Op) else ()):
                if arg in order:
                    assert isinstance(part, Op)
                    share = chain_rule(part.op, part.args, known.get(part, part), position, adjoints[part])
                    adjoints[arg] = op("add", adjoints[arg], share)
        return {part.place: adjoints[part] for part in order if isinstance(part, Load)}
