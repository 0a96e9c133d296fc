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
from recnet.compiler.ir.terms import Buffer, Load, Number, Op, Place, Setting, Term, Touched, Truth
from recnet.compiler.ir.wholes import calc, own_place, part_of
from recnet.compiler.passes.activity import active_buffers, is_singular, leaves, sources, suspect_buffers

_REVERSED: dict[Order, Order] = {"up": "down", "down": "up"}


def differentiate(program: Program) -> Program:
    """Give each stage of states or of the objective the routines that give its gradient."""
    return program.with_stages(_Adjoints(program).stage)


class _Adjoints:
    def __init__(self, program: Program) -> None:
        self._active, self._suspect = active_buffers(program), suspect_buffers(program)
        self._reached: set[Buffer] = set()
        # After a statement that combines, a buffer no longer holds what an earlier one wrote.
        self._combined = Counter(
            place.buffer for s in program.statements() for place in s.outputs() if s.modes() != ["set"]
        )

    def stage(self, stage: Stage) -> Stage:
        if stage.purpose not in ("component", "score"):
            return stage
        backward = []
        for routine in reversed(stage.forward):
            if mirrors := tuple(m for s in reversed(routine.statements) for m in self._mirror(s)):
                order = _REVERSED.get(routine.order, routine.order)
                backward.append(Routine(routine.name, routine.root, order, mirrors))
        adjoints = tuple(state.adjoint for state in stage.states if state in self._active)
        return replace(stage, backward=tuple(backward), adjoints=adjoints)

    def _of(self, place: Place) -> Place:
        self._reached.add(place.buffer)
        adjoint = place.buffer.adjoint
        return replace(
            place, buffer=adjoint, row=Touched(adjoint, place.row) if adjoint.sparse else place.row
        )

    def _mirror(self, statement: Statement) -> Iterator[Statement]:
        site, line = statement.site, statement.line
        if isinstance(statement, Score):
            weights: dict[str | None, Term] = {
                None: ONE,
                "likelihood": ONE,
                "penalty": Number(-1),
                "prior": Setting("prior_weight"),
            }
            if statement.value.buffer in self._active:
                yield Loop(
                    site, 1, (Write(self._of(statement.value), weights[statement.total], "add"),), line=line
                )
            return
        read = [place for place in sources(statement) if place.buffer in self._active]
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
                    yield Product(site, other, self._of(vector), *factors, "add", stride, line=line)
                if matrix in read:
                    seed = self._unless_zero(seed, vector)
                    factors = (seed, vector) if form == "plain" else (vector, seed)
                    yield Product(site, "outer", self._of(matrix), *factors, "add", stride, line=line)
            case Kernel(_, name, _, (source,), order):
                yield Kernel(
                    site, f"{name}_backward", self._of(source), (target, seed), order, "add", line=line
                )

    def _unless_zero(self, seed: Place, factor: Place) -> Place:
        """The seed of a product, which is skipped where it is zeros if the other factor may not be finite."""
        if factor.buffer not in self._suspect:
            return seed
        return part_of(seed, 0, seed.size, calc("sub", Truth(seed), 1))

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
        wary = is_singular(loop) or not self._suspect.isdisjoint(loop.reads())
        effects = [
            Write(self._of(place), term, "add")
            for place, term in self._pull_back(value, seed, known, wary).items()
            if term != ZERO
        ]
        if effects:
            yield Loop(loop.site, loop.size, tuple(effects), line=loop.line)

    def _pull_back(self, term: Term, seed: Term, known: dict[Term, Load], wary: bool) -> dict[Place, Term]:
        """What `seed`, as the adjoint of `term`, adds to the adjoint of each place that it reads."""
        order: dict[Term, None] = {}

        def visit(part: Term) -> None:
            if part not in order and any(place.buffer in self._active for place in leaves(part)):
                for arg in part.args if isinstance(part, Op) else ():
                    visit(arg)
                order[part] = None

        visit(term)
        adjoints = dict.fromkeys(order, ZERO) | {term: seed}
        for part in reversed(order):
            for position, arg in enumerate(part.args if isinstance(part, Op) else ()):
                if arg in order:
                    assert isinstance(part, Op)
                    share = chain_rule(part, known.get(part, part), position, adjoints[part], wary=wary)
                    adjoints[arg] = op("add", adjoints[arg], share)
        return {part.place: adjoints[part] for part in order if isinstance(part, Load)}
