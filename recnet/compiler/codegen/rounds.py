"""This module prints the loops over rounds. Every round runs the same routines, on pointers that move."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from recnet.compiler.codegen.function import Lines
from recnet.compiler.codegen.layout import LoopLayout, pointer_type
from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.ir.statements import Rounds, Stage
from recnet.compiler.ir.terms import ENDS, STRUCTURES, Buffer


def settling(rounds: Rounds, spell: Spelling) -> str:
    """The field of the `Batch` that follows each structure on its way to a fixed point."""
    return spell.fields((rounds, "settling"), f"{rounds.name}_settling")


class LoopLines:
    """What one loop prints around its stages, going forward and going backward."""

    def __init__(
        self,
        rounds: Rounds,
        stages: Sequence[Stage],
        layout: LoopLayout,
        workspace: Workspace,
        spell: Spelling,
        nodes: str,
    ) -> None:
        """`nodes` is the number of the nodes that have the iterated states."""
        self._nodes = nodes
        self._rounds, self._layout, self._workspace, self._spell = rounds, layout, workspace, spell
        self._own = {item for item, stage in workspace.stage_of.items() if stage.rounds is rounds}
        self._adjoints = [adjoint for stage in stages for adjoint in stage.adjoints]
        self._active = [each for each in rounds.carried if each.following.adjoint in self._adjoints]
        self._enter = spell.variables(rounds, f"enter_round_of_{rounds.name}")
        self._count = spell.integer(rounds.count)
        self._settling = f"b.{settling(rounds, spell)}"

    def print_entering(self, code: Lines) -> None:
        """Print the function that points the batch at the memory of a round."""
        spell, states, kept = self._spell, self._layout.states, self._layout.kept
        code.lines += ["", ""]
        with code.block(f"cdef void {self._enter}(Batch* b, integer round) noexcept nogil"):
            code.line(f"cdef integer step = move_to(&b.{states.name}, round)")
            code.line("b.round = round")
            for each in self._rounds.carried:
                state, cast = f"b.{spell.buffer(each.state)}", f"<{pointer_type(each.state)}>"
                code.line(f"{state} = {cast}moved_by({state}, step)")
                distance = f"distance_to(&b.{states.name}, round + 1)"
                code.line(f"b.{spell.buffer(each.following)} = {cast}moved_by({state}, {distance})")
            code.line(f"step = move_to(&b.{kept.name}, round)")
            for block in kept.blocks:
                field = f"b.{block.name}"
                rows = block.type == "Rows"
                code.line(
                    f"move_rows(&{field}, step)"
                    if rows
                    else f"{field} = <{block.type}>moved_by({field}, step)"
                )
            for scope in (scope for scope in self._workspace.scopes if scope in self._own):
                code.line(f"b.{spell.rows(scope)}.used = 0")
            for pack in (pack for pack in self._workspace.packs if pack.buffer in self._own):
                count = f"{self._workspace.row_size(pack.buffer)} // {spell.factor(pack.entries)}"
                code.line(f"forget_packed(b.{self._workspace.pack(pack)}, {count})")

    @contextmanager
    def forward(self, code: Lines) -> Iterator[None]:
        if self._rounds.unsettled:
            code.line(f"start_settling(task, &{self._settling}, {self._nodes})")
        with code.block(f"for round in range({self._count})"):
            code.line(f"{self._enter}(b, round)")
            yield
            if self._rounds.unsettled:
                for each in self._rounds.carried:
                    function = "compare_integers" if each.state.bounds else "compare_reals"
                    self._print_measuring(function, (each.state, each.following), code)
                fault = self._spell.integer(self._rounds.unsettled[0])
                with code.block(f"if has_settled(task, &{self._settling}, {self._count}, {fault})"):
                    code.line("break")
        self.print_leaving(code)

    def print_leaving(self, code: Lines) -> None:
        """Point the iterated states at their values after the last round."""
        code.line(
            f"{self._enter}(b, {f'{self._settling}.rounds' if self._rounds.unsettled else self._count})"
        )

    def print_backward(self, code: Lines, call: Callable[[bool], None]) -> None:
        """Print the way back. `call` prints the routines of a round, or of a term of the series."""
        if self._rounds.unsettled:
            self._print_series(code, call)
            self._print_round([each.series for each in self._active], code)
            call(False)
            # A fixed point does not depend on its start.
            self._workspace.print_clearing([each.state.adjoint for each in self._active], code)
            return
        with code.block(f"for round in range({self._count} - 1, -1, -1)"):
            code.line("barrier(task)")
            code.line(f"{self._enter}(b, round)")
            self._print_round([each.state.adjoint for each in self._active], code)
            call(False)

    def _print_series(self, code: Lines, call: Callable[[bool], None]) -> None:
        """Take the last round backwards again and again, and sum the adjoints until they have died away."""
        assert self._rounds.unsettled
        spell, fault = self._spell, self._spell.integer(self._rounds.unsettled[1])
        code.line(f"{self._enter}(b, {self._settling}.rounds - 1)")
        code.line(f"start_settling(task, &{self._settling}, {self._nodes})")
        self._workspace.print_clearing([each.series for each in self._active], code)
        with code.block(f"for round in range({self._count} + 1)"):
            for each in self._active:
                self._print_measuring("measure_adjoint", (each.state.adjoint,), code)
                total, term = (f"b.{spell.buffer(buffer)}" for buffer in (each.series, each.state.adjoint))
                code.line(f"add_term({total}, {term}, {self._workspace.entries(each.state)})")
            with code.block(f"if has_died_away(task, &{self._settling}, round, {self._count}, {fault})"):
                code.line("break")
            self._print_round([each.state.adjoint for each in self._active], code)
            call(True)

    def _print_round(self, seeds: Sequence[Buffer], code: Lines) -> None:
        """Let `seeds` be the adjoints of what a round writes, and clear those of all that it reads."""
        for each, seed in zip(self._active, seeds, strict=True):
            given, taken = (f"b.{self._spell.buffer(buffer)}" for buffer in (seed, each.following.adjoint))
            code.line(f"{given}, {taken} = {taken}, {given}")
        carried = [buffer for each in self._active for buffer in (each.following.adjoint, each.series)]
        plain = [adjoint for adjoint in self._adjoints if adjoint not in carried]
        self._workspace.print_clearing([*(each.state.adjoint for each in self._active), *plain], code)

    def _print_measuring(self, function: str, buffers: Sequence[Buffer], code: Lines) -> None:
        spell, first = self._spell, buffers[0]
        rows = {STRUCTURES: "BY_STRUCTURE, NULL", ENDS: f"BY_END, {self._workspace.first_ends}"}
        arguments = [rows.get(first.scope, "BY_NODE, NULL"), *(f"b.{spell.buffer(each)}" for each in buffers)]
        arguments += [] if first.bounds else [spell.integer(first.size), spell.stride(first)]
        code.line(f"{function}(task, &{self._settling}, {', '.join(arguments)})")
