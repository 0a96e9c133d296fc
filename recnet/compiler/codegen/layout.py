"""The layout of a program's workspace, as formulas. `batch` prints them, and `footprint` evaluates them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Pack, Workspace
from recnet.compiler.ir.indices import LONGEST_RUN, product
from recnet.compiler.ir.statements import Domain, Program, Stage
from recnet.compiler.ir.terms import (
    DISTINCT,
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


def _of(op: str, *args: Amount) -> Formula:
    return Formula(op, args)


def _sum(terms: Iterable[Amount]) -> Formula:
    return Formula("+", tuple(dict.fromkeys(terms)))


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
        self.by_stage = [(stage, list(self._of_stage(stage))) for stage in program.stages]
        """The blocks that are taken only if the stage runs."""

    def _lasting(self) -> Iterator[Block]:
        if guarded := self._workspace.guarded:
            for name in "zeros", "sink":
                yield Block("real*", name, _of("take_reals", _sum(_of("padded", size) for size in guarded)))
        yield from map(self._of_pack, self._workspace.packs)

    def _of_pack(self, pack: Pack) -> Block:
        entries: Amount = pack.buffer
        if pack.buffer.sparse:
            entries = _of("*", entries, f"task.params[{pack.buffer.slot}].rows")
        count = _of("//", entries, product(pack.rows, pack.block[1] if pack.block else pack.columns))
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
        for scope in workspace.scopes:
            if workspace.stage_of[scope] is stage:
                yield from self._of_scope(scope)
        for buffer in workspace.buffers:
            if buffer.owned and workspace.stage_of[buffer] is stage:
                yield self._of_buffer(buffer)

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
        opened = [scope for scope in reversed(domain.scope.chain) if scope.opened]
        counts: dict[Scope, Amount] = {ONCE: 1, STRUCTURES: "s.structures", FREQUENT: "s.frequent"}
        count = counts.get(root, "s.nodes")
        by_node = buffer and buffer.kind == "state" and root not in (FREQUENT, STRUCTURES)
        if root in (DISTINCT, LEAVES, INNER) or by_node:
            count = "s.leaves" if buffer and buffer.kind == "state" and root is LEAVES else "s.distinct"
        links: Amount = "s.entries"
        if local := self._workspace.chunk_local.get(opened[0] if opened else buffer or ONCE):
            few_links = _of("least", links, _of("*", local.rows, "s.widest"))
            count = local.rows if local.in_training else _of("if_training", count, local.rows)
            links = few_links if local.in_training else _of("if_training", links, few_links)
        factors, ragged = [count], False
        for scope in opened:
            factors += [axis.count for axis in (scope.axes if scope.kind == "branch" else scope.axes[:-1])]
            if scope.kind == "assignments":
                factors = ["task.graph.assignments"]
            elif scope.kind == "links":
                factors = [*factors, "s.widest"] if ragged else [links, *factors[1:]]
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
