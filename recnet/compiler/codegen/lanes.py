"""This module prints statements on short arrays, with a different row in each lane."""

from collections.abc import Sequence

from recnet.compiler.codegen.function import Function
from recnet.compiler.codegen.loops import FOLDS, name_shared_terms, operands
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.ir.statements import Loop, Statement
from recnet.compiler.ir.terms import Buffer, MemRef, subterms
from recnet.compiler.tensors.layout import varies


def print_in_lanes(group: Sequence[Statement], code: Function, workspace: Workspace) -> None:
    """Print a group of statements with a row in each lane.

    Each array becomes a vector for each of its entries, so that a fold mixes no lanes and none is idle.
    """
    spell, scope = code.spell, group[0].domain.scope
    (first, last), row = code.range_of(scope), code.local("integer", spell.row(scope))
    transposed: dict[Buffer, bool] = {}

    def transpose(direction: str, buffer: Buffer) -> None:
        rows = f"b.{spell.buffer(buffer)} + {row} * {spell.stride(buffer)}"
        code.line(f"{direction}_lanes({code.lanes(buffer)}, {rows}, {buffer.size}, {last} - {row})")

    with code.block(f"for {code.local('integer', 'count')} in range(vectors({last} - {first}))"):
        code.line(f"{row} = {first} + count * LANES")
        for loop in group:
            assert isinstance(loop, Loop)
            read = [part for part in subterms(*loop.inputs()) if isinstance(part, MemRef) and varies(part)]
            for ref in *read, *(write.ref for write in loop.effects if write.mode != "set"):
                if ref.buffer not in transposed:
                    transpose("into", ref.buffer)
                    transposed[ref.buffer] = False
            _print_loop(loop, code)
            transposed |= {ref.buffer: True for ref in loop.outputs()}
        for buffer, written in transposed.items():
            if written and (need := workspace.need_beyond(group, buffer)):
                with code.block("if b.training" * (need == "training")):
                    transpose("out_of", buffer)


def _print_loop(loop: Loop, code: Function) -> None:
    j = code.local("integer", "j")

    def entry(ref: MemRef) -> str:
        at = "0" if ref.size == 1 else j
        return (
            f"{code.lanes(ref.buffer)}[{at}]" if varies(ref) else f"splat(({code.spell.address(ref)})[{at}])"
        )

    folded = [write for write in loop.effects if write.ref.size != loop.size]
    for write in folded:
        if write.mode == "set":
            code.line(f"{entry(write.ref)} = splat({FOLDS[write.fold][0]})")
    with code.block("" if loop.size == 1 else f"for {j} in range({loop.size})"):
        named = name_shared_terms(loop, code, j, entry)
        for write in loop.effects:
            target, value = entry(write.ref), code.spell.vector(write.value, j, entry, named)
            if write in folded:
                code.line(f"{target} = {FOLDS[write.fold][1].format(target, f'({value})')}")
            else:
                code.line(f"{target} {'+=' if write.mode == 'add' else '='} {value}")
            code.spells(loop, write.ref, *operands(write.value, named))
