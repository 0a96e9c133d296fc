"""The bytes that a program's workspace takes: `printing.batch`, in numbers. A test holds the two together."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from recnet.compiler.codegen.spelling import Spelling, is_padded
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.costs import widest_array
from recnet.compiler.ir.statements import Domain, Program
from recnet.compiler.ir.terms import FREQUENT, ONCE, STRUCTURES, Buffer, IndexExpr
from recnet.compiler.operations import size_of

# From the runtime's headers.
_BRIEF_ROWS = {"CHUNK": 96, "NODE_BLOCK": 192}
_WHOLE_BYTES, _JOB_BYTES, _LINE_BYTES = 8, 24, 64
_LONG_ROW, _CLASHING_BYTES = 128, 1024


@dataclass(frozen=True, slots=True)
class Load:
    """What one pass holds. `links` counts empty positions too; `widest` is the most that one node has."""

    structures: int
    nodes: int
    links: int
    widest: int


class Footprint:
    """Where no nodes are merged and vectors are at their widest, and without the rows of factors' tables."""

    def __init__(self, program: Program, sizes: Mapping[str, int], itemsize: int, rows: list[int]) -> None:
        """`rows` has the length of each parameter's first axis."""
        self._workspace, self._sizes = Workspace(program, Spelling()), sizes
        self._itemsize, self._parameter_rows = itemsize, rows
        self._lanes = (32 if widest_array(program) * itemsize <= 32 else 64) // itemsize

    def bytes(self, load: Load, wanted: Collection[str]) -> int:
        workspace, real, training = self._workspace, self._itemsize, "GRADIENT" in wanted
        blocks = [sum(self._padded(self._number(size)) for size in workspace.guarded) * real] * 2
        for pack in workspace.packs:
            rows, columns = self._number(pack.rows), self._number(pack.columns)
            entries = self._row(pack.buffer) * (
                self._parameter_rows[pack.buffer.slot] if pack.buffer.sparse else 1
            )
            count = entries // (rows * (self._number(pack.block[1]) if pack.block else columns))
            size, depth = (columns, rows) if pack.transposed else (rows, columns)
            blocks += [count * depth * self._padded(size) * real, count * _WHOLE_BYTES]
        blocks.append(sum(8 * self._number(size) for size in workspace.scratch))
        blocks.append(sum(self._rows(domain, load, training) for domain in workspace.queues) * _JOB_BYTES)
        for item, stage in workspace.stage_of.items():
            if not all(need in wanted for need in stage.needs):
                continue
            if not isinstance(item, Buffer):
                assert item.parent
                own, outer = (self._rows(Domain(scope), load, training) for scope in (item, item.parent))
                blocks += [own * _WHOLE_BYTES] * (1 + len(item.axes)) + [outer * _WHOLE_BYTES] * 2
            elif item.owned and (training or not item.primal):
                count = self._rows(Domain(item.scope), load, training, item) * self._row(item)
                blocks.append(count * (_WHOLE_BYTES if item.bounds else real))
        return sum(-(-block // _LINE_BYTES) * _LINE_BYTES for block in blocks)

    def _number(self, size: IndexExpr) -> int:
        return int(size_of(size, self._sizes))

    def _padded(self, size: int) -> int:
        return -(-size // self._lanes) * self._lanes

    def _row(self, buffer: Buffer) -> int:
        size = self._number(buffer.size)
        if is_padded(buffer):
            size = self._padded(size)
            if size >= _LONG_ROW and size * self._itemsize % _CLASHING_BYTES == 0:
                size += _LINE_BYTES // self._itemsize
        return size * math.prod(self._number(axis.count) for axis in buffer.axes)

    def _rows(self, domain: Domain, load: Load, training: bool, buffer: Buffer | None = None) -> int:
        opened = [scope for scope in reversed(domain.scope.chain) if scope.opened]
        count = {ONCE: 1, FREQUENT: 0, STRUCTURES: load.structures}.get(domain.scope.root, load.nodes)
        links = load.links
        chunk_local = self._workspace.chunk_local.get(opened[0] if opened else buffer or ONCE)
        if chunk_local and (chunk_local.in_training or not training):
            count = _BRIEF_ROWS[chunk_local.rows]
            links = min(links, count * load.widest)
        iterations, ragged = 1, False
        for scope in opened:
            fixed = scope.axes if scope.kind == "branch" else scope.axes[:-1]
            if scope.kind == "assignments":
                return 0
            iterations *= math.prod(self._number(axis.count) for axis in fixed)
            if scope.kind == "links":
                count = count * load.widest if ragged else links
                ragged = True
        return count * iterations * math.prod(self._number(axis.count) for axis in domain.axes)
