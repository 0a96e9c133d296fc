"""The `Batch` that generated functions share, and the function that lays it out in a task's arena."""

from recnet.compiler.codegen.function import Lines, when
from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.ir.indices import product
from recnet.compiler.ir.statements import Domain, Program
from recnet.compiler.ir.terms import DISTINCT, FREQUENT, INNER, LEAVES, ONCE, STRUCTURES, Buffer, Scope


def print_batch(program: Program, workspace: Workspace, spell: Spelling, code: Lines) -> None:
    layout = _Layout(workspace, spell)
    layout.print(program)
    with code.block("cdef struct Batch"):
        for line in "Task* task", "const Schedule* s", "bint training":
            code.line(line)
        # C sees only the numbered names, so that none of the modeller's can meet a macro.
        for number, (type, name) in enumerate(layout.fields):
            code.line(f'{type} {name} "field{number}"')
    code.lines += ["", "", "cdef double lay_out(Batch* b, Task* task) noexcept nogil:", *layout.lines]


class _Layout(Lines):
    def __init__(self, workspace: Workspace, spell: Spelling) -> None:
        super().__init__(depth=1)
        self._workspace, self._spell = workspace, spell
        self.fields: list[tuple[str, str]] = []

    def print(self, program: Program) -> None:
        workspace, spell = self._workspace, self._spell
        self.line("cdef const Schedule* s = &task.schedule")
        self.line("cdef Arena arena")
        self.line("arena.task, arena.used = task, 0")
        self.line("b.task, b.s, b.training = task, s, task.wanted & GRADIENT != 0")
        for extent in workspace.extents:
            self._field("integer", spell.extent(extent), f"task.sizes[{extent.slot}]")
        for buffer in workspace.buffers:
            if not buffer.owned:
                self._field(_type(buffer), spell.buffer(buffer), _given(buffer))
        self.line("# These come first, since they must stay where they are from one batch to the next.")
        self._print_lasting()
        self.line("# The rest follows the batch, and what is wanted of it.")
        if sizes := [f"<double>{spell.factor(size)}" for size in workspace.scratch]:
            self._field("double*", "scratch", f"<double*>take(&arena, ({_sum(sizes)}) * sizeof(double))")
        if queues := [self._rows(domain) for domain in workspace.queues]:
            self._field("Job*", "jobs", f"<Job*>take(&arena, ({_sum(queues)} + 1) * sizeof(Job))")
        for stage in program.stages:
            scopes = [scope for scope in workspace.scopes if workspace.stage_of[scope] is stage]
            buffers = [b for b in workspace.buffers if b.owned and workspace.stage_of[b] is stage]
            with self.block(when(*stage.needs) if scopes or buffers else ""):
                for scope in scopes:
                    self._print_scope(scope)
                for buffer in buffers:
                    self._print_buffer(buffer)
        self.line("return arena.used")

    def _field(self, type: str, name: str, value: str) -> None:
        self.fields.append((type, name))
        self.line(f"b.{name} = {value}")

    def _print_lasting(self) -> None:
        workspace, spell = self._workspace, self._spell
        if sizes := [f"padded({spell.integer(size)})" for size in workspace.guarded]:
            for name in "zeros", "sink":
                self._field("real*", name, f"take_reals(&arena, {_sum(sizes)})")
        for pack in workspace.packs:
            rows, columns = spell.integer(pack.rows), spell.integer(pack.columns)
            entries = workspace.row_size(pack.buffer)
            entries += f" * task.params[{pack.buffer.slot}].rows" if pack.buffer.sparse else ""
            stride = pack.block[1] if pack.block else pack.columns
            count = f"{entries} // {spell.factor(product(pack.rows, stride))}"
            shape = f"{columns}, {rows}" if pack.transposed else f"{rows}, {columns}"
            self._field("Packed", workspace.pack(pack), f"take_packed(&arena, {count}, {shape})")

    def _print_scope(self, scope: Scope) -> None:
        assert scope.parent
        rows, outer = self._rows(Domain(scope)), self._rows(Domain(scope.parent))
        self._field("Rows", self._spell.rows(scope), f"take_rows(&arena, {rows}, {outer})")
        for axis in scope.axes:
            self._field("integer*", self._spell.captured(scope, axis), f"take_integers(&arena, {rows})")

    def _print_buffer(self, buffer: Buffer) -> None:
        workspace, name = self._workspace, self._spell.buffer(buffer)
        rows = self._rows(Domain(buffer.scope), chunk_local=buffer)
        rows += " * b.training" if buffer.primal else ""
        take = "take_integers" if buffer.bounds else "take_reals"
        start = f"{take}(&arena, {rows} * {workspace.row_size(buffer)})"
        if buffer.kind == "state" and not buffer.primal:
            start = f"<{_type(buffer)}>shared(task, {start})"
        self._field(_type(buffer), name, start)
        if buffer in workspace.chunk_local:
            self._field(_type(buffer), workspace.room(buffer), f"b.{name}")

    def _rows(self, domain: Domain, chunk_local: Buffer | None = None) -> str:
        """The most rows and turns that a site can have at one time, as a double."""
        opened = [scope for scope in reversed(domain.scope.chain) if scope.opened]
        count = (
            "1"
            if domain.scope.root is ONCE
            else "s.structures"
            if domain.scope.root is STRUCTURES
            else "s.nodes"
        )
        if domain.scope.root in (DISTINCT, LEAVES, INNER) or (chunk_local and chunk_local.kind == "state"):
            count = "s.distinct"
        if domain.scope is FREQUENT:
            count = "s.frequent"
        links = "s.entries"
        if found := self._workspace.chunk_local.get(opened[0] if opened else chunk_local or ONCE):
            few, few_links = found.rows, f"least(s.entries, {found.rows} * s.widest)"
            count = few if found.in_training else f"({count} if b.training else {few})"
            links = few_links if found.in_training else f"({links} if b.training else {few_links})"
        factors, ragged = [count], False
        for scope in opened:
            fixed = scope.axes if scope.kind == "branch" else scope.axes[:-1]
            factors += [self._spell.factor(axis.count) for axis in fixed]
            if scope.kind == "assignments":
                factors = ["task.graph.assignments"]
            elif scope.kind == "links":
                factors = [*factors, "s.widest"] if ragged else [links, *factors[1:]]
            ragged |= scope.kind != "branch"
        return "<double>" + " * ".join([*factors, *(self._spell.factor(axis.count) for axis in domain.axes)])


def _sum(sizes: list[str]) -> str:
    return " + ".join(dict.fromkeys(sizes))


def _type(buffer: Buffer) -> str:
    return "integer*" if buffer.bounds else "real*"


def _given(buffer: Buffer) -> str:
    """Where the task holds a buffer that is not ours."""
    match buffer.kind:
        case "param" | "gradient":
            return f"<real*>task.params[{buffer.slot}].{'value' if buffer.kind == 'param' else 'gradient'}"
        case "array":
            return f"<{_type(buffer)}>task.arrays[{buffer.slot}]"
        case "column":
            return f"s.columns[{buffer.slot}]"
    return f"s.{buffer.name}"
