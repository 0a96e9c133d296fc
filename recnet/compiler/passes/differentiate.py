"""Reverse-mode differentiation: backpropagation through structure.

Every statement has a mirror that adds to the adjoints of what it read. Where the forward statement gathers
(a child's state, a row of a table, a parameter), the mirror scatters; so shared nodes and tied weights sum.

The gradient at a fixed point is that of one round, from an adjoint that is the sum of a series. Its terms
come from further routines, which mirror only what leads back to the iterated states.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from recnet.compiler.ir.indices import calc, own_ref, part_of
from recnet.compiler.ir.reals import ONE, ZERO, op
from recnet.compiler.ir.statements import (
    CFunction,
    Domain,
    Form,
    Kernel,
    Loop,
    Mode,
    Order,
    Product,
    Program,
    Routine,
    Score,
    Stage,
    Statement,
    Write,
    loops,
)
from recnet.compiler.ir.terms import Buffer, Load, MemRef, Number, Op, Setting, Term, Touched, Truth
from recnet.compiler.passes.activity import (
    active_buffers,
    is_singular,
    iterated_buffers,
    leaves,
    maybe_nonfinite_buffers,
    sources,
)
from recnet.compiler.tensors.primitives import ELEMENTWISE

_REVERSED: dict[Order, Order] = {"up": "down", "down": "up"}


class NotDifferentiable(NotImplementedError):
    """A gradient would pass through a statement that has no adjoint. It is a fault of the compiler."""


def differentiate(program: Program) -> Program:
    """Give each stage of states or of the objective the routines that give its gradient."""
    # The last stage comes first, since it may add to the adjoints of what an earlier one computed.
    active = active_buffers(program)
    whole = _Adjoints(program, active)
    settling = (rounds for rounds, _ in loops(program.stages) if rounds and rounds.unsettled)
    series = {
        rounds: _Adjoints(program, active & iterated_buffers(program, rounds), in_series=True)
        for rounds in settling
    }

    def with_adjoints(stage: Stage) -> Stage:
        if stage.purpose not in ("component", "score"):
            return stage
        backward = whole.mirrors(stage)
        adjoints = [state.adjoint for state in stage.states if state in active]
        if stage.rounds and stage.rounds.unsettled:
            backward += series[stage.rounds].mirrors(stage)
            adjoints += [each.series for each in stage.rounds.carried if each.following.adjoint in adjoints]
        return replace(stage, backward=backward, adjoints=tuple(adjoints))

    stages = list(map(with_adjoints, reversed(program.stages)))
    return replace(program, stages=tuple(reversed(stages)))


class _Adjoints:
    def __init__(self, program: Program, active: set[Buffer], *, in_series: bool = False) -> None:
        self._active, self._maybe_nonfinite = active, maybe_nonfinite_buffers(program)
        self._in_series = in_series
        self._reached: dict[Buffer, Buffer] = {}
        """The adjoint of each buffer that some statement has added to."""
        # After a statement that combines, a buffer no longer holds what an earlier one wrote.
        self._combined = Counter(
            ref.buffer for s in program.statements() for ref in s.outputs() if s.modes() != ["set"]
        )

    def mirrors(self, stage: Stage) -> tuple[Routine, ...]:
        backward = []
        for routine in reversed(stage.forward):
            if mirrors := tuple(m for s in reversed(routine.statements) for m in self._mirror(s)):
                name = routine.name + "_series" * self._in_series
                order = _REVERSED.get(routine.order, routine.order)
                backward.append(Routine(name, routine.root, order, mirrors, in_series=self._in_series))
        return tuple(backward)

    def _of(self, ref: MemRef) -> MemRef:
        own = self._in_series and ref.buffer.kind == "work"
        adjoint = self._reached.setdefault(
            ref.buffer, replace(ref.buffer.adjoint) if own else ref.buffer.adjoint
        )
        return replace(ref, buffer=adjoint, row=Touched(adjoint, ref.row) if adjoint.sparse else ref.row)

    def _mirror(self, statement: Statement) -> Iterator[Statement]:
        domain, line = statement.domain, statement.line
        if isinstance(statement, Score):
            weights: dict[str | None, Term] = {
                None: ONE,
                "likelihood": ONE,
                "penalty": Number(-1),
                "prior": Setting("prior_weight"),
            }
            if statement.value.buffer in self._active:
                yield Loop(
                    domain, 1, (Write(self._of(statement.value), weights[statement.total], "add"),), line=line
                )
            return
        read = [ref for ref in sources(statement) if ref.buffer in self._active]
        # A buffer has an adjoint only if a later statement added to it.
        target = statement.outputs()[0] if read else None
        if target is None or (target.buffer not in self._reached and target.buffer.kind != "state"):
            return
        seed = self._of(target)
        match statement:
            case Loop():
                yield from self._mirror_loop(statement, Load(seed))
            case Product(_, form, _, matrix, vector, _, stride):
                if vector in read:
                    other: Form = "plain" if form == "transposed" else "transposed"
                    factors = matrix, self._unless_zero(seed, matrix)
                    yield Product(domain, other, self._of(vector), *factors, "add", stride, line=line)
                if matrix in read:
                    seed = self._unless_zero(seed, vector)
                    factors = (seed, vector) if form == "plain" else (vector, seed)
                    yield Product(domain, "outer", self._of(matrix), *factors, "add", stride, line=line)
            case Kernel(_, function, _, operands, sizes, scratch) if function.adjoints:
                seed = part_of(seed, 0, seed.size, calc("sub", Truth(seed), 1))
                for source, name in zip(operands, function.adjoints, strict=True):
                    if name and source in read:
                        adjoint, known = CFunction(name, function.header), (*operands, target, seed)
                        yield Kernel(
                            domain, adjoint, self._of(source), known, sizes, scratch, "add", line=line
                        )
            case _:
                raise NotDifferentiable(f"line {line}: there is no adjoint for {statement}")

    def _unless_zero(self, seed: MemRef, factor: MemRef) -> MemRef:
        """The seed of a product, which is skipped where it is zeros if the other factor may not be finite."""
        if factor.buffer not in self._maybe_nonfinite:
            return seed
        return part_of(seed, 0, seed.size, calc("sub", Truth(seed), 1))

    def _mirror_loop(self, loop: Loop, seed: Term) -> Iterator[Statement]:
        (write,) = loop.effects
        result, value = Load(write.ref), write.value
        folded = write.ref.size != loop.size

        def tally(name: str, start: float, term: Term, mode: Mode) -> tuple[Term, list[Statement]]:
            """A second reduction beside the forward one, into a buffer like its result's."""
            ref = own_ref(replace(write.ref.buffer, name=f"{write.ref.buffer.name}_{name}"))
            home = Domain(ref.buffer.scope, ref.buffer.axes)
            return Load(ref), [
                Loop(home, ref.size, (Write(ref, Number(start)),), line=loop.line),
                Loop(loop.domain, loop.size, (Write(ref, term, mode),), line=loop.line),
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
        known = {value: result} if not folded and not self._combined[write.ref.buffer] else {}
        nan_safe = is_singular(loop) or not self._maybe_nonfinite.isdisjoint(loop.reads())
        effects = [
            Write(self._of(ref), term, "add")
            for ref, term in self._pull_back(value, seed, known, nan_safe).items()
            if term != ZERO
        ]
        if effects:
            yield Loop(loop.domain, loop.size, tuple(effects), line=loop.line)

    def _pull_back(
        self, term: Term, seed: Term, known: dict[Term, Load], nan_safe: bool
    ) -> dict[MemRef, Term]:
        """What `seed`, as the adjoint of `term`, adds to the adjoint of each memory reference in `term`."""
        order: dict[Term, None] = {}

        def visit(part: Term) -> None:
            if part not in order and any(ref.buffer in self._active for ref in leaves(part)):
                for arg in part.args if isinstance(part, Op) else ():
                    visit(arg)
                order[part] = None

        visit(term)
        adjoints = dict.fromkeys(order, ZERO) | {term: seed}
        for part in reversed(order):
            if isinstance(part, Op):
                primitive, result = ELEMENTWISE[part.op], known.get(part, part)
                shares = primitive.pull_back(adjoints[part], part.args, result, nan_safe=nan_safe)
                for arg, share in zip(part.args, shares, strict=True):
                    if arg in order:
                        adjoints[arg] = op("add", adjoints[arg], share)
        return {part.ref: adjoints[part] for part in order if isinstance(part, Load)}
