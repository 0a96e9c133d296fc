"""The layout of a program's workspace, as formulas. `batch` prints them, and `footprint` evaluates them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Pack, Workspace
from recnet.compiler.ir.indices import LONGEST_RUN
from recnet.compiler.ir.statements import Domain, Program, Rounds, Stage, loops
from recnet.compiler.ir.terms import (
    DISTINCT,
    ENDS,
    FREQUENT,
    INNER,
    LEAVES,
    ONCE,
    STRUCTURES,
    Buffer,
    IndexExpr,
    Scope,
)


@dataclass(frozen=True, slots=True)
class Formula:
    """An operator, or a function of the runtime's headers, applied to amounts.

    `double` converts its argument, so that a product cannot wrap around. `if_training` chooses between two.
    """

    op: str
    args: tuple["Amount", ...]


Amount = Formula | IndexExpr | Buffer | str
"""A buffer stands for the entries of one row, with padding. A string names a variable of `lay_out`."""


@dataclass(frozen=True, slots=True)
class Block:
    """A field of the `Batch`, whose memory the function `take.op` takes from the arena."""

    type: str
    name: str
    take: Formula
    buffer: Buffer | None = None
    framed: bool = False
    """Whether each round needs a copy of its own, for the way back."""


@dataclass(frozen=True, slots=True)
class Frames:
    """Blocks of which there are `count` copies, one after another. Round r uses the copy r modulo `count`."""

    name: str
    blocks: tuple[Block, ...]
    count: Amount


@dataclass(frozen=True, slots=True)
class LoopLayout:
    """The memory of a loop that changes from round to round: its iterated states, and what it keeps."""

    states: Frames
    kept: Frames


def _of(op: str, *args: Amount) -> Formula:
    return Formula(op, args)


def _sum(terms: Iterable[Amount]) -> Formula:
    return Formula("+", tuple(dict.fromkeys(terms)))


def bag_variables(slot: int) -> tuple[str, str]:
    """The variables of `lay_out` that hold the size of the batch's longest bag, and that of all together."""
    return f"bags{slot}.longest", f"bags{slot}.members"


def pointer_type(buffer: Buffer) -> str:
    return "integer*" if buffer.bounds else "real*"


class Layout:
    """The blocks of the arena, in the order in which they are taken."""

    def __init__(self, program: Program, workspace: Workspace, spell: Spelling) -> None:
        self._workspace, self._spell = workspace, spell
        self.lasting = list(self._lasting())
        """The blocks that stay where they are from one batch to the next."""
        self.common = list(self._common())
        """The blocks that follow the batch, and that every task takes."""
        blocks = {id(stage): list(self._of_stage(stage)) for stage in program.stages}
        iterated = {buffer for each in program.carried() for buffer in (each.state, each.following)}
        self.by_stage = [
            (stage, [block for block in blocks[id(stage)] if not (block.framed or block.buffer in iterated)])
            for stage in program.stages
        ]
        """The blocks that are taken only if the stage runs."""
        self.by_loop = {
            rounds: self._of_loop(rounds, [block for stage in stages for block in blocks[id(stage)]])
            for rounds, stages in loops(program.stages)
            if rounds
        }

    def _of_loop(self, rounds: Rounds, blocks: list[Block]) -> LoopLayout:
        """An implicit gradient needs only the last round, and a query needs none."""
        following = {each.following for each in rounds.carried}
        kept = tuple(block for block in blocks if block.framed and block.buffer not in following)
        states = tuple(self._of_buffer(each.state) for each in rounds.carried)
        count = 1 if rounds.unsettled else _of("if_training", rounds.count, 1)
        names = (self._spell.fields((rounds, what), f"{rounds.name}_{what}") for what in ("states", "kept"))
        return LoopLayout(Frames(next(names), states, _of("+", count, 1)), Frames(next(names), kept, count))

    def _lasting(self) -> Iterator[Block]:
        if guarded := self._workspace.guarded:
            for name in "zeros", "sink":
                yield Block("real*", name, _of("take_reals", _sum(_of("padded", size) for size in guarded)))
        yield from map(self._of_pack, self._workspace.packs)

    def _of_pack(self, pack: Pack) -> Block:
        entries: Amount = pack.buffer
        if pack.buffer.sparse:
            entries = _of("*", entries, f"task.params[{pack.buffer.slot}].rows")
        count = _of("//", entries, pack.entries)
        shape = (pack.columns, pack.rows) if pack.transposed else (pack.rows, pack.columns)
        return Block("Packed", self._workspace.pack(pack), _of("take_packed", count, *shape))

    def _common(self) -> Iterator[Block]:
        if scratch := self._workspace.scratch:
            doubles = _sum(_of("double", size) for size in scratch)
            yield Block("double*", "scratch", _of("take", _of("*", doubles, "sizeof(double)")))
        if queues := self._workspace.queues:
            jobs = _sum([*map(self._rows, queues), 1])
            yield Block("Job*", "jobs", _of("take", _of("*", jobs, "sizeof(Job)")))

    def _of_stage(self, stage: Stage) -> Iterator[Block]:
        workspace = self._workspace

        def is_framed(item: Buffer | Scope) -> bool:
            return stage.rounds is not None and workspace.is_kept(item)

        for scope in workspace.scopes:
            if workspace.stage_of[scope] is stage:
                yield from (replace(block, framed=is_framed(scope)) for block in self._of_scope(scope))
        for buffer in workspace.buffers:
            if buffer.owned and workspace.stage_of[buffer] is stage:
                yield replace(self._of_buffer(buffer), framed=is_framed(buffer))

    def _of_scope(self, scope: Scope) -> Iterator[Block]:
        assert scope.parent
        rows, outer = self._rows(Domain(scope)), self._rows(Domain(scope.parent))
        yield Block("Rows", self._spell.rows(scope), _of("take_rows", rows, outer))
        for axis in scope.axes:
            yield Block("integer*", self._spell.captured(scope, axis), _of("take_integers", rows))

    def _of_buffer(self, buffer: Buffer) -> Block:
        rows = self._rows(Domain(buffer.scope), buffer)
        entries = _of("*", rows, *(["b.training"] if buffer.primal else []), buffer)
        take = _of("take_integers" if buffer.bounds else "take_reals", entries)
        return Block(pointer_type(buffer), self._spell.buffer(buffer), take, buffer)

    def _rows(self, domain: Domain, buffer: Buffer | None = None) -> Formula:
        """The most rows and iterations that a domain, or that of `buffer`, can have at one time."""
        root = domain.scope.root
        if root is ENDS:
            return _of("*", _of("double", 2), "s.entries")
        opened = [scope for scope in reversed(domain.scope.chain) if scope.opened]
        counts: dict[Scope, Amount] = {ONCE: 1, STRUCTURES: "s.structures", FREQUENT: "s.frequent"}
        count = counts.get(root, "s.nodes")
        by_node = buffer and buffer.kind == "state" and root not in (FREQUENT, STRUCTURES)
        if root in (DISTINCT, LEAVES, INNER) or by_node:
            count = "s.leaves" if buffer and buffer.kind == "state" and root is LEAVES else "s.distinct"
        local = self._workspace.chunk_local.get(opened[0] if opened else buffer or ONCE)

        def at_one_time(total: Amount, few: Amount) -> Amount:
            return total if not local else few if local.in_training else _of("if_training", total, few)

        def spread(total: Amount, widest: Amount) -> Amount:
            """The rows of a scope that has `total` in the batch, and at most `widest` for each node."""
            return at_one_time(total, _of("least", total, _of("*", local.rows if local else 0, widest)))

        factors, ragged = [at_one_time(count, local.rows if local else 0)], False
        for scope in opened:
            factors += [axis.count for axis in (scope.axes if scope.kind == "branch" else scope.axes[:-1])]
            if scope.kind == "assignments":
                factors = ["task.graph.assignments"]
            elif scope.kind in ("links", "neighbors"):
                rows = [*factors, "s.widest"] if ragged else [spread("s.entries", "s.widest"), *factors[1:]]
                factors = [*rows, 2] if scope.kind == "neighbors" else rows
            elif bags := scope.bags:
                longest, members = bag_variables(bags.slot)
                own = bags.own and not ragged
                factors = [spread(members, longest), *factors[1:]] if own else [*factors, longest]
            elif scope.kind == "pooled":
                factors = (
                    [*factors, "largest"] if ragged or root is not STRUCTURES else ["s.nodes", *factors[1:]]
                )
            elif scope is opened[-1] and scope.kind == "runs":
                if ragged or root is not STRUCTURES:
                    factors += [_sum([_of("//", "largest", LONGEST_RUN), 1])]
                else:
                    factors[0] = _sum([_of("//", "s.nodes", LONGEST_RUN), "s.structures"])
            ragged |= scope.kind not in ("branch", "runs")
        return _of("*", _of("double", factors[0]), *factors[1:], *(axis.count for axis in domain.axes))
