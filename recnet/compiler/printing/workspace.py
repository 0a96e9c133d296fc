"""What a program keeps in memory, and for how long."""

from dataclasses import dataclass

from recnet.compiler.ir.statements import Kernel, Open, Product, Program, Routine, Stage
from recnet.compiler.ir.terms import ONCE, Buffer, Extent, Place, Scope, Whole, subterms
from recnet.compiler.ir.wholes import product
from recnet.compiler.printing.terms import Spelling


@dataclass(frozen=True, slots=True)
class Pack:
    """The packed copies of the matrices in a buffer."""

    buffer: Buffer
    rows: Whole
    columns: Whole
    transposed: bool


def is_tiled(statement: Product) -> bool:
    """Whether many rows share a product's matrices, so that it pays to run them in tiles."""
    buffer = statement.matrix.buffer
    shared = buffer.kind in ("param", "gradient") or (buffer.owned and buffer.scope is ONCE)
    return shared and statement.site.scope.root is not ONCE


def pack_of(statement: Product) -> Pack:
    return Pack(statement.left.buffer, *statement.shape, statement.form == "transposed")


def runs_fused(stage: Stage) -> bool:
    """Whether each chunk goes backwards at once. It can in the objective, whose adjoint is known."""
    return stage.purpose == "score"


class Workspace:
    """Everything that a program keeps in memory."""

    def __init__(self, program: Program, spell: Spelling) -> None:
        self._spell = spell
        statements = list(program.statements())
        self.stage_of: dict[Buffer | Scope, Stage] = {}
        """The first stage to use each buffer and scope. No other runs without it."""
        for stage in program.stages:
            routines = stage.forward + stage.backward
            used = [item for r in routines for s in r.statements for item in (*s.reads(), *s.writes())]
            for item in *used, *stage.adjoints:
                self.stage_of.setdefault(item, stage)
        found = subterms(*(part for s in statements for part in (*s.inputs(), *s.outputs())))
        # The modeller's own names come first, so that they stay as they are.
        self.buffers = sorted(
            (item for item in self.stage_of if isinstance(item, Buffer)),
            key=lambda buffer: (buffer.kind == "work", buffer.primal is not None),
        )
        self.scopes = [s.inner for s in statements if isinstance(s, Open)]
        self.extents = [Extent(name, slot) for slot, name in enumerate(program.manifest["extents"])]
        self.guarded = list(dict.fromkeys(p.size for p in found if isinstance(p, Place) and p.guards))
        self.orders = list(dict.fromkeys(s.order for s in statements if isinstance(s, Kernel)))
        tiled = [s for s in statements if isinstance(s, Product) and is_tiled(s)]
        self.queues = list(dict.fromkeys(s.site for s in tiled))
        self.packs = list(dict.fromkeys(pack_of(s) for s in tiled if s.form != "outer"))
        self.brief: dict[Buffer | Scope, tuple[Routine, bool]] = {}
        """What only one chunk at a time needs: its routine, and whether that is so in training too."""
        for stage in program.stages:
            self._find_brief(stage)
        for buffer in self.buffers:
            spell.buffer(buffer)
        for statement in statements:
            for scope in reversed(statement.site.scope.chain):
                spell.row(scope)
            for axis in statement.site.axes:
                spell.turn(axis)
        for scope in self.scopes:
            spell.row(scope)

    def _find_brief(self, stage: Stage) -> None:
        users: dict[Buffer | Scope, dict[int, None]] = {}
        routines = stage.forward + stage.backward
        for number, routine in enumerate(routines):
            for statement in routine.statements:
                for item in (*statement.reads(), *statement.writes()):
                    users.setdefault(item, {})[number] = None
        for item, (first, *later) in users.items():
            routine = routines[first]
            by_row = isinstance(item, Scope) or (item.kind == "work" and item.scope is routine.root)
            backward = all(number >= len(stage.forward) > first for number in later)
            if by_row and routine.order != "all" and backward:
                self.brief[item] = routine, runs_fused(stage) or not later

    def pack(self, pack: Pack) -> str:
        suffix = "transposed" if pack.transposed else "packed"
        return self._spell.fields(pack, f"{self._spell.buffer(pack.buffer)}_{suffix}")

    def room(self, buffer: Buffer) -> str:
        """The field that holds the memory of a brief buffer, which slides along as the chunks do."""
        return self._spell.fields((buffer, "room"), f"{self._spell.buffer(buffer)}_room")

    def row_size(self, buffer: Buffer) -> str:
        turns = product(*(axis.count for axis in buffer.axes))
        return self._spell.stride(buffer) + ("" if turns == 1 else f" * {self._spell.factor(turns)}")
