"""Statements on short arrays, with a different row in each lane."""

from collections.abc import Sequence

from recnet.compiler.ir.layout import varies
from recnet.compiler.ir.statements import Loop, Statement
from recnet.compiler.ir.terms import Buffer, Place, subterms
from recnet.compiler.printing.function import Function
from recnet.compiler.printing.loops import FOLDS, name_shared_terms, operands
from recnet.compiler.printing.workspace import Workspace


def print_in_lanes(group: Sequence[Statement], code: Function, workspace: Workspace) -> None:
    """Each array becomes a vector for each of its entries, so that a fold mixes no lanes and none is idle."""
    spell, scope = code.spell, group[0].site.scope
    (first, last), row = code.range_of(scope), code.local("whole", spell.row(scope))
    turned: dict[Buffer, bool] = {}

    def turn(direction: str, buffer: Buffer) -> None:
        rows = f"b.{spell.buffer(buffer)} + {row} * {spell.stride(buffer)}"
        code.line(f"{direction}_lanes({code.lanes(buffer)}, {rows}, {buffer.size}, {last} - {row})")

    with code.block(f"for {code.local('whole', 'count')} in range(vectors({last} - {first}))"):
        code.line(f"{row} = {first} + count * LANES")
        for loop in group:
            assert isinstance(loop, Loop)
            read = [part for part in subterms(*loop.inputs()) if isinstance(part, Place) and varies(part)]
            for place in *read, *(write.place for write in loop.effects if write.mode != "set"):
                if place.buffer not in turned:
                    turn("into", place.buffer)
                    turned[place.buffer] = False
            _print_loop(loop, code)
            turned |= {place.buffer: True for place in loop.outputs()}
        for buffer, written in turned.items():
            if written and (need := workspace.need_beyond(group, buffer)):
                with code.block("if b.training" * (need == "training")):
                    turn("out_of", buffer)


def _print_loop(loop: Loop, code: Function) -> None:
    j = code.local("whole", "j")

    def entry(place: Place) -> str:
        at = "0" if place.size == 1 else j
        return (
            f"{code.lanes(place.buffer)}[{at}]"
            if varies(place)
            else f"splat(({code.spell.address(place)})[{at}])"
        )

    folded = [write for write in loop.effects if write.place.size != loop.size]
    for write in folded:
        if write.mode == "set":
            code.line(f"{entry(write.place)} = splat({FOLDS[write.fold][0]})")
    with code.block("" if loop.size == 1 else f"for {j} in range({loop.size})"):
        named = name_shared_terms(loop, code, j, entry)
        for write in loop.effects:
            target, value = entry(write.place), code.spell.vector(write.value, j, entry, named)
            if write in folded:
                code.line(f"{target} = {FOLDS[write.fold][1].format(target, f'({value})')}")
            else:
                code.line(f"{target} {'+=' if write.mode == 'add' else '='} {value}")
            code.spells(loop, write.place, *operands(write.value, named))
