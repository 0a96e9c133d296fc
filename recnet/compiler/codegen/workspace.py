"""What a program keeps in memory, and for how long."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, cast

from recnet.compiler.codegen.function import Lines
from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.ir.indices import product
from recnet.compiler.ir.statements import Kernel, Open, Product, Program, Routine, Stage, Statement, sweeps
from recnet.compiler.ir.terms import (
    ENDS,
    FREQUENT,
    ONCE,
    STRUCTURES,
    Buffer,
    Extent,
    IndexExpr,
    MemRef,
    Scope,
    subterms,
)
from recnet.compiler.tensors.layout import is_tiled, shares_matrices

# For one function. Some systems give a thread only 128 KiB of stack.
_STACK_REALS = 4096
_ROWS = {ONCE: "", FREQUENT: "b.s.frequent * ", STRUCTURES: "b.s.structures * ", ENDS: "2 * b.s.entries * "}


@dataclass(frozen=True, slots=True)
class Pack:
    """The packed copies of the matrices in a buffer."""

    buffer: Buffer
    rows: IndexExpr
    columns: IndexExpr
    transposed: bool
    block: tuple[IndexExpr, IndexExpr] | None
    """If the matrices are some of the columns of wider ones, their offset and their stride."""

    @property
    def entries(self) -> IndexExpr:
        """The entries of the buffer from one matrix to the next."""
        return product(self.rows, self.block[1] if self.block else self.columns)


@dataclass(frozen=True, slots=True)
class ChunkLocal:
    """A buffer or a scope that is needed for only `rows` rows at a time, from the start of `routine` on."""

    routine: Routine
    rows: Literal["CHUNK", "NODE_BLOCK"]
    in_training: bool


def pack_of(statement: Product) -> Pack:
    block = None if statement.stride is None else (statement.left.offset, statement.stride)
    return Pack(statement.left.buffer, *statement.shape, statement.form == "transposed", block)


def runs_fused(stage: Stage) -> bool:
    """Whether each chunk runs backwards at once, as a score can, since its adjoint is known."""
    return stage.purpose == "score"


def _used(statement: Statement) -> list[Buffer | Scope]:
    return [*statement.reads(), *statement.writes()]


def _on_stack(program: Program) -> dict[Statement, list[Buffer]]:
    groups = [group for routine in program.routines() for group in routine.groups()]
    used = [dict.fromkeys(item for statement in group for item in _used(statement)) for group in groups]
    uses = Counter(chain(*used))
    found: dict[Statement, list[Buffer]] = {}
    for routine in program.routines():
        room = _STACK_REALS
        for group in routine.groups():
            for item in dict.fromkeys(chain(*map(_used, group))) if len(group) > 1 else ():
                if not isinstance(item, Buffer) or item.kind != "work" or item.bounds or item.axes:
                    continue
                fits = isinstance(item.size, int) and item.size <= room
                if fits and uses[item] == 1 and item.scope is group[0].domain.scope:
                    found.setdefault(group[0], []).append(item)
                    room -= max(cast(int, item.size), 16)
    return found


class Workspace:
    """The buffers, scopes and packed matrices that a program keeps in memory."""

    def __init__(self, program: Program, spell: Spelling) -> None:
        self._spell = spell
        statements = list(program.statements())
        self.stage_of: dict[Buffer | Scope, Stage] = {}
        """The first stage to use each buffer and scope. No other runs without it."""
        self._users: dict[Buffer | Scope, list[tuple[Statement, bool]]] = {}
        for stage in program.stages:
            routines = stage.forward + stage.backward
            for number, routine in enumerate(routines):
                for statement in routine.statements:
                    for item in _used(statement):
                        self.stage_of.setdefault(item, stage)
                        self._users.setdefault(item, []).append((statement, number >= len(stage.forward)))
            for adjoint in stage.adjoints:
                self.stage_of.setdefault(adjoint, stage)
        self.on_stack = _on_stack(program)
        """The buffers that only one loop over rows uses, by its first statement."""
        for buffer in chain(*self.on_stack.values()):
            del self.stage_of[buffer]
        found = subterms(*(part for s in statements for part in (*s.inputs(), *s.outputs())))
        # The modeller's own names come first, so that they stay as they are.
        self.buffers = sorted(
            (item for item in self.stage_of if isinstance(item, Buffer)),
            key=lambda buffer: (buffer.kind == "work", buffer.primal is not None),
        )
        self.scopes = [s.inner for s in statements if isinstance(s, Open)]
        self.extents = [Extent(name, slot) for slot, name in enumerate(program.manifest.extents)]
        slots = [slot for slot, column in enumerate(program.manifest.columns) if column.what == "first end"]
        self.first_ends = f"b.s.columns[{slots[0]}]" if slots else ""
        """The array that has the row of each node's first link end, if the program reads any."""
        self.guarded = list(dict.fromkeys(p.size for p in found if isinstance(p, MemRef) and p.guards))
        kernels = [s for s in statements if isinstance(s, Kernel)]
        self.scratch = list(dict.fromkeys(s.scratch for s in kernels if s.scratch != 0))
        products = [s for s in statements if isinstance(s, Product) and shares_matrices(s)]
        self.queues = list(dict.fromkeys(s.domain for s in products if is_tiled(s)))
        self.packs = list(dict.fromkeys(pack_of(s) for s in products if s.form != "outer"))
        self.chunk_local: dict[Buffer | Scope, ChunkLocal] = {}
        for stage in program.stages:
            self._find_chunk_local(stage)
        for buffer in self.buffers:
            spell.buffer(buffer)
        for statement in statements:
            for scope in reversed(statement.domain.scope.chain):
                spell.row(scope)
            for axis in statement.domain.axes:
                spell.iteration(axis)
        for scope in self.scopes:
            spell.row(scope)

    def _find_chunk_local(self, stage: Stage) -> None:
        forward = sweeps(stage.forward)
        users: dict[Buffer | Scope, dict[int, list[Routine]]] = {}
        for number, sweep in enumerate(forward + sweeps(stage.backward)):
            for routine in sweep:
                for item in dict.fromkeys(item for s in routine.statements for item in _used(s)):
                    users.setdefault(item, {}).setdefault(number, []).append(routine)
        for item, by_sweep in users.items():
            first, *later = by_sweep
            routine, *others = by_sweep[first]
            by_row = isinstance(item, Scope) or (item.kind == "work" and item.scope is routine.root)
            backward = all(number >= len(forward) > first for number in later)
            if by_row and routine.order != "all" and backward and item in self.stage_of:
                in_chunks = not others and routine.order != "blocks"
                in_training = runs_fused(stage) or not later
                self.chunk_local[item] = ChunkLocal(
                    routine, "CHUNK" if in_chunks else "NODE_BLOCK", in_training
                )

    def need_beyond(self, group: Sequence[Statement], buffer: Buffer) -> Literal["always", "training"] | None:
        """When statements outside `group` use a buffer: always, only in training, or never."""
        others = [(user, backward) for user, backward in self._users[buffer] if user not in group]
        if buffer.kind == "work" and all(backward for _, backward in others):
            return "training" if others else None
        return "always"

    def is_kept(self, item: Buffer | Scope) -> bool:
        """Whether the backward routines read what the forward ones left in a buffer or a scope."""
        directions = {backward for _, backward in self._users.get(item, ())}
        return len(directions) == 2

    def pack(self, pack: Pack) -> str:
        suffix = "transposed" if pack.transposed else "packed"
        return self._spell.fields(pack, f"{self._spell.buffer(pack.buffer)}_{suffix}")

    def room(self, buffer: Buffer) -> str:
        """The field that holds the memory of a chunk-local buffer, which slides along as the chunks do."""
        return self._spell.fields((buffer, "room"), f"{self._spell.buffer(buffer)}_room")

    def entries(self, state: Buffer) -> str:
        """The entries of all the rows of a state, or of a buffer that is computed once."""
        return _ROWS.get(state.scope, "b.s.distinct * ") + self.row_size(state)

    def print_clearing(self, adjoints: Sequence[Buffer], code: Lines) -> None:
        for adjoint in adjoints:
            code.line(f"clear_adjoint(task, b.{self._spell.buffer(adjoint)}, {self.entries(adjoint)})")

    def row_size(self, buffer: Buffer) -> str:
        iterations = product(*(axis.count for axis in buffer.axes))
        return self._spell.stride(buffer) + (
            "" if iterations == 1 else f" * {self._spell.factor(iterations)}"
        )
