"""The bytes that a program's workspace takes: the formulas of its layout, evaluated for one pass."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import recnet.runtime
from recnet.compiler.codegen.layout import Amount, Formula, Layout, bag_variables
from recnet.compiler.codegen.spelling import Spelling, is_padded
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.costs import size_of
from recnet.compiler.ir.statements import Program
from recnet.compiler.ir.terms import Buffer

_WORD_BYTES, _LINE_BYTES = 8, 64
# The members that a bag is taken to have.
_BAG_SIZE = 16


@dataclass(frozen=True, slots=True)
class Load:
    """What one pass holds. `links` counts empty positions too; `widest` is the most that one node has."""

    structures: int
    nodes: int
    links: int
    widest: int
    largest: int = 0
    """The nodes of the largest structure, or 0 if it may have all."""


class Footprint:
    """An estimate for the widest vectors, with no nodes merged, and without the rows of factors' tables."""

    def __init__(self, program: Program, sizes: Mapping[str, int], itemsize: int, rows: list[int]) -> None:
        """`rows` has the length of each parameter's first axis."""
        spell = Spelling()
        self._layout, self._sizes = Layout(program, Workspace(program, spell), spell), sizes
        self._itemsize, self._rows = itemsize, rows
        self._bags = [
            slot for slot, array in enumerate(program.manifest.arrays) if array.what == "bag offsets"
        ]
        self._lanes = (32 if program.manifest.is_narrow(itemsize) else 64) // itemsize

    def bytes(self, load: Load, wanted: Collection[str]) -> int:
        """The size of the arena for a task that wants these flags."""
        layout = self._layout
        blocks = [*layout.lasting, *layout.common]
        blocks += [b for stage, own in layout.by_stage if set(stage.needs) <= set(wanted) for b in own]
        bags = _BAG_SIZE, _BAG_SIZE * load.nodes
        variables = {
            **_constants(),
            **{f"task.params[{slot}].rows": rows for slot, rows in enumerate(self._rows)},
            "s.structures": load.structures,
            "s.nodes": load.nodes,
            "s.distinct": load.nodes,
            "s.leaves": load.nodes,
            "s.frequent": 0,
            "s.entries": load.links,
            "s.widest": load.widest,
            "largest": load.largest or load.nodes,
            **{
                name: size
                for slot in self._bags
                for name, size in zip(bag_variables(slot), bags, strict=True)
            },
            "b.training": "GRADIENT" in wanted,
            "task.graph.assignments": 0,
        }
        functions = self._functions(training="GRADIENT" in wanted)

        def value(amount: Amount) -> int:
            match amount:
                case str():
                    return variables[amount]
                case Formula(op, args):
                    return functions[op](*map(value, args))
                case Buffer():
                    stride = Formula("spaced", (amount.size,)) if is_padded(amount) else amount.size
                    return math.prod(map(value, (stride, *(axis.count for axis in amount.axes))))
            return int(size_of(amount, self._sizes))

        frames = [each for loop in layout.by_loop.values() for each in (loop.states, loop.kept)]
        framed = sum(value(each.count) * value(block.take) for each in frames for block in each.blocks)
        # The first line holds the mark of the unit that last used the arena.
        return _LINE_BYTES + framed + sum(value(block.take) for block in blocks)

    def _functions(self, *, training: bool) -> dict[str, Callable[..., int]]:
        """The operators and C functions that a layout uses. Those that take memory give its bytes."""
        lanes, real = self._lanes, self._itemsize

        def padded(size: int) -> int:
            return _round_up(size, lanes)

        def take(*sizes: int) -> int:
            return sum(_round_up(size, _LINE_BYTES) for size in sizes)

        return {
            "+": lambda *terms: sum(terms),
            "*": lambda *factors: math.prod(factors),
            "//": lambda entries, size: entries // size,
            "double": int,
            "least": min,
            "if_training": lambda yes, no: yes if training else no,
            "padded": padded,
            "spaced": lambda size: padded(size) + (0 if padded(size) * real % 1024 else _LINE_BYTES // real),
            "take": take,
            "take_reals": lambda count: take(count * real),
            "take_integers": lambda count: take(count * _WORD_BYTES),
            "take_rows": lambda count, outer: take(*(n * _WORD_BYTES for n in (count, outer, outer))),
            "take_packed": lambda n, size, depth: take(n * depth * padded(size) * real, n * _WORD_BYTES),
        }


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@cache
def _constants() -> dict[str, int]:
    """The C constants that a layout names. A `Job` is three pointers."""
    header = (Path(recnet.runtime.__file__).parent / "abi.h").read_text(encoding="utf-8")
    rows = {name: int(value) for name, value in re.findall(r"\b(CHUNK|NODE_BLOCK) = (\d+)", header)}
    return rows | {"sizeof(double)": _WORD_BYTES, "sizeof(Job)": 3 * _WORD_BYTES}
