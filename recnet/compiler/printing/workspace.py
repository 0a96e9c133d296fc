"""The `Batch` that generated functions share, and the function that lays it out in a task's arena."""

from collections.abc import Hashable
from dataclasses import dataclass

from recnet.compiler.ir.statements import Kernel, Open, Product, Program, Routine, Site, Stage
from recnet.compiler.ir.terms import ONCE, Buffer, Extent, Place, Scope, Whole, subterms
from recnet.compiler.ir.wholes import product
from recnet.compiler.printing.function import Lines
from recnet.compiler.printing.terms import Spelling

_ROOTS = {
    "once": "1.0",
    "leaves": "nodes",
    "inner": "nodes",
    "nodes": "nodes",
    "structures": "<double>s.structures",
}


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
        found = subterms(*(part for s in statements for part in (*s.inputs(), *s.outputs())))
        touched = [item for s in statements for item in (*s.reads(), *s.writes())]
        touched += [adjoint for stage in program.stages for adjoint in stage.adjoints]
        # The modeller's own names come first, so that they stay as they are.
        self.buffers = sorted(
            dict.fromkeys(item for item in touched if isinstance(item, Buffer)),
            key=lambda buffer: (buffer.kind == "work", buffer.primal is not None),
        )
        self._scopes = [s.inner for s in statements if isinstance(s, Open)]
        self._extents = [Extent(name, slot) for slot, name in enumerate(program.manifest["extents"])]
        self._guarded = list(dict.fromkeys(p.size for p in found if isinstance(p, Place) and p.guards))
        self._orders = list(dict.fromkeys(s.order for s in statements if isinstance(s, Kernel)))
        tiled = [s for s in statements if isinstance(s, Product) and is_tiled(s)]
        self._queues = list(dict.fromkeys(s.site for s in tiled))
        self._packs = list(dict.fromkeys(pack_of(s) for s in tiled if s.form != "outer"))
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
        for scope in self._scopes:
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

    def print(self, code: Lines) -> None:
        fields, steps = self._fields()
        with code.block("cdef struct Batch"):
            for line in "Task* task", "const Schedule* s", "bint training":
                code.line(line)
            # C sees only the numbered names, so that none of the modeller's can meet a macro.
            for number, (type, name) in enumerate(fields):
                code.line(f'{type} {name} "field{number}"')
        code.line()
        code.line()
        with code.block("cdef double lay_out(Batch* b, Task* task) noexcept nogil"):
            code.line("cdef const Schedule* s = &task.schedule")
            code.line("cdef double nodes = s.nodes")
            code.line("cdef Arena arena")
            code.line("arena.task, arena.used = task, 0")
            code.line("b.task, b.s, b.training = task, s, task.wanted & GRADIENT != 0")
            for step in steps:
                code.line(step)
            code.line("return arena.used")

    def _fields(self) -> tuple[list[tuple[str, str]], list[str]]:
        spell = self._spell
        fields: dict[Hashable, tuple[str, str]] = {}
        steps: list[str] = []

        def field(type: str, name: str, value: str = "") -> None:
            fields[name] = type, name
            steps.extend([f"b.{name} = {value}"] if value else [])

        def total(sizes: list[str]) -> str:
            return " + ".join(dict.fromkeys(sizes))

        for extent in self._extents:
            field("whole", spell.extent(extent), f"task.sizes[{extent.slot}]")
        for buffer in self.buffers:
            if not buffer.owned:
                type = "whole*" if buffer.bounds else "real*"
                field(type, spell.buffer(buffer), _given(buffer, type))
        steps.append("# These come first, since they must stay where they are from one batch to the next.")
        for name in ("zeros", "sink") if self._guarded else ():
            field(
                "real*",
                name,
                f"take_reals(&arena, {total([f'padded({spell.whole(n)})' for n in self._guarded])})",
            )
        for pack in self._packs:
            name, rows, columns = self.pack(pack), spell.whole(pack.rows), spell.whole(pack.columns)
            entries = self.row_size(pack.buffer)
            entries += f" * task.params[{pack.buffer.slot}].rows" if pack.buffer.sparse else ""
            shape = f"{columns}, {rows}" if pack.transposed else f"{rows}, {columns}"
            field("Packed", name, f"take_packed(&arena, {entries}, {shape})")
        steps.append("# The rest follows the size of the batch.")
        if self._orders:
            squares = total([f"2.0 * {spell.factor(n)} * {spell.factor(n)}" for n in self._orders])
            field("double*", "scratch", f"<double*>take(&arena, ({squares}) * sizeof(double))")
        if self._queues:
            field(
                "Job*",
                "jobs",
                f"<Job*>take(&arena, ({total([self._rows(s) for s in self._queues])}) * sizeof(Job))",
            )
        for scope in self._scopes:
            assert scope.parent
            rows = self._rows(Site(scope))
            field("Rows", spell.rows(scope), f"take_rows(&arena, {rows}, {self._rows(Site(scope.parent))})")
            for axis in scope.axes:
                field("whole*", spell.captured(scope, axis), f"take_wholes(&arena, {rows})")
        for buffer in self.buffers:
            if buffer.owned:
                type, take = ("whole*", "take_wholes") if buffer.bounds else ("real*", "take_reals")
                rows = self._rows(Site(buffer.scope))
                if buffer in self.brief:
                    rows = "<double>CHUNK" if self.brief[buffer][1] else f"({rows} if b.training else CHUNK)"
                elif buffer.primal:
                    rows = f"{rows} * b.training"
                field(type, spell.buffer(buffer), f"{take}(&arena, {rows} * {self.row_size(buffer)})")
                if buffer in self.brief:
                    field(type, self.room(buffer), f"b.{spell.buffer(buffer)}")
        steps += [f"b.{self.pack(pack)}.source = b.{spell.buffer(pack.buffer)}" for pack in self._packs]
        return list(fields.values()), steps

    def _rows(self, site: Site) -> str:
        """The most rows and turns that a site can have, as a double."""
        factors = [_ROOTS[site.scope.root.kind]]
        for scope in reversed(site.scope.chain):
            fixed = scope.axes if scope.kind == "branch" else scope.axes[:-1]
            factors += [self._spell.factor(axis.count) for axis in fixed]
            if scope.kind == "assignments":
                factors = ["<double>task.graph.assignments"]
            elif scope.kind == "links" and factors[0] in _ROOTS.values():
                factors[0] = "<double>s.entries"
            elif scope.kind == "links":
                factors.append("s.widest")
        return " * ".join([*factors, *(self._spell.factor(axis.count) for axis in site.axes)])


def _given(buffer: Buffer, type: str) -> str:
    """Where the task holds a buffer that is not ours."""
    match buffer.kind:
        case "param" | "gradient":
            return f"<real*>task.params[{buffer.slot}].{'value' if buffer.kind == 'param' else 'gradient'}"
        case "array":
            return f"<{type}>task.arrays[{buffer.slot}]"
        case "column":
            return f"s.columns[{buffer.slot}]"
    return f"s.{buffer.name}"
