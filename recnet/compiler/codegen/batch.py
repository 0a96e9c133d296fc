"""The `Batch` that generated functions share, and the function that lays it out in a task's arena."""

from collections.abc import Sequence

from recnet.compiler.codegen.function import Lines, when
from recnet.compiler.codegen.layout import Amount, Block, Formula, Layout, LoopLayout, pointer_type
from recnet.compiler.codegen.rounds import settling
from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.ir.statements import Program, Rounds
from recnet.compiler.ir.terms import Buffer


def print_batch(program: Program, layout: Layout, workspace: Workspace, spell: Spelling, code: Lines) -> None:
    body = _LayOut(workspace, spell)
    body.print(program, layout)
    with code.block("cdef struct Batch"):
        for line in "Task* task", "const Schedule* s", "bint training":
            code.line(line)
        # C sees only the numbered names, so that none of the modeller's can meet a macro.
        for number, (type, name) in enumerate(body.fields):
            code.line(f'{type} {name} "field{number}"')
    code.lines += ["", "", "cdef double lay_out(Batch* b, Task* task) noexcept nogil:", *body.lines]


class _LayOut(Lines):
    def __init__(self, workspace: Workspace, spell: Spelling) -> None:
        super().__init__(depth=1)
        self._workspace, self._spell = workspace, spell
        self.fields: list[tuple[str, str]] = []

    def print(self, program: Program, layout: Layout) -> None:
        workspace, spell = self._workspace, self._spell
        self.line("cdef const Schedule* s = &task.schedule")
        self.line("cdef Arena arena")
        for slot, array in enumerate(program.manifest.arrays):
            if array.what == "offsets":
                self.line(f"cdef integer largest = largest_structure(s, <integer*>task.arrays[{slot}])")
        for slot, per_link in {s.bags.slot: s.bags.per_link for s in workspace.scopes if s.bags}.items():
            self.line(f"cdef Bags bags{slot} = measure_bags(s, <integer*>task.arrays[{slot}], {per_link})")
        self.line("arena.task, arena.used = task, 0")
        self.line("b.task, b.s, b.training = task, s, task.wanted & GRADIENT != 0")
        for extent in workspace.extents:
            self._field("integer", spell.extent(extent), f"task.sizes[{extent.slot}]")
        for buffer in workspace.buffers:
            if not buffer.owned and isinstance(buffer.slot, int):
                self._field(pointer_type(buffer), spell.buffer(buffer), spell.given(buffer))
        self._print_lasting(layout.lasting)
        self.line("# The rest follows the batch, and what is wanted of it.")
        self._print_blocks(layout.common)
        for stage, blocks in layout.by_stage:
            with self.block(when(*stage.needs) if blocks else ""):
                self._print_blocks(blocks)
        if layout.by_loop:
            self._field("integer", "round", "0")
        for rounds, loop in layout.by_loop.items():
            self._print_loop(rounds, loop)
        self.line("return arena.used")

    def _print_loop(self, rounds: Rounds, loop: LoopLayout) -> None:
        for frames in loop.states, loop.kept:
            self._field("Frames", frames.name, "open_frames(&arena)")
            self._print_blocks(frames.blocks)
            self.line(f"close_frames(&arena, &b.{frames.name}, {self._text(frames.count)})")
        for each in rounds.carried:
            self._field(pointer_type(each.following), self._spell.buffer(each.following), "NULL")
        if rounds.unsettled:
            self._field("Settling", settling(rounds, self._spell), "take_settling(&arena)")

    def _field(self, type: str, name: str, value: str) -> None:
        self.fields.append((type, name))
        self.line(f"b.{name} = {value}")

    def _print_lasting(self, blocks: list[Block]) -> None:
        self.line(
            "# These last from one batch to the next, unless another unit of the model runs in between."
        )
        self.line("cdef integer* owner = take_integers(&arena, 1)")
        self._print_blocks(blocks)
        with self.block("if changes_hands(&arena, owner)" if blocks else ""):
            for block in blocks:
                reset = "forget_packed" if block.type == "Packed" else "clear"
                self.line(f"{reset}(b.{block.name}, {self._text(block.take.args[0])})")
        if not blocks:
            self.line("changes_hands(&arena, owner)")

    def _print_blocks(self, blocks: Sequence[Block]) -> None:
        for block in blocks:
            buffer = block.buffer
            start = f"{block.take.op}(&arena, {', '.join(map(self._text, block.take.args))})"
            if block.take.op == "take":
                start = f"<{block.type}>{start}"
            if buffer and buffer.kind == "state" and not buffer.primal:
                start = f"<{block.type}>shared(task, {start})"
            self._field(block.type, block.name, start)
            if buffer and buffer in self._workspace.chunk_local:
                self._field(block.type, self._workspace.room(buffer), f"b.{block.name}")

    def _text(self, amount: Amount, *, factor: bool = False) -> str:
        """An amount in Cython. As a `factor` it may stand in a product."""
        match amount:
            case str():
                return amount
            case Buffer():
                return self._workspace.row_size(amount)
            case Formula("+", terms):
                text = " + ".join(map(self._text, terms))
                return f"({text})" if factor and len(terms) > 1 else text
            case Formula("*" | "//" as sign, factors):
                return f" {sign} ".join(self._text(each, factor=True) for each in factors)
            case Formula("double", (value,)):
                return f"<double>{self._text(value, factor=True)}"
            case Formula("if_training", (training, otherwise)):
                return f"({self._text(training)} if b.training else {self._text(otherwise)})"
            case Formula(function, args):
                return f"{function}({', '.join(map(self._text, args))})"
        return self._spell.factor(amount) if factor else self._spell.integer(amount)
