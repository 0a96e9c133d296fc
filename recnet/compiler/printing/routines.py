"""A routine as a Cython function."""

from collections.abc import Callable

from recnet.compiler.ir.layout import varies
from recnet.compiler.ir.statements import (
    Draw,
    Kernel,
    Loop,
    Open,
    Product,
    Record,
    Require,
    Routine,
    Score,
    SetWhole,
    Statement,
)
from recnet.compiler.ir.terms import ONCE, STRUCTURES, Buffer, Row, Turn
from recnet.compiler.printing.function import Function
from recnet.compiler.printing.loops import print_loop
from recnet.compiler.printing.terms import Spelling
from recnet.compiler.printing.workspace import Workspace, is_tiled, pack_of

_WHOLE_MODES = {"add": "checked_add", "mul": "checked_mul", "max": "most"}


def routine_lines(
    routine: Routine,
    name: str,
    spell: Spelling,
    workspace: Workspace,
    cite: Callable[[int], str],
    then: str = "",
) -> list[str]:
    """The function `name`. In training it goes on to the function `then`, if there is one."""
    code = Function(routine, spell)
    for always in True, False:
        brief = [item for item, (user, flag) in workspace.brief.items() if user is routine and flag == always]
        with code.block("if not b.training" if brief and not always else ""):
            for item in brief:
                if isinstance(item, Buffer):
                    start = f"b.{workspace.room(item)} - first * {workspace.row_size(item)}"
                    code.line(f"b.{spell.buffer(item)} = {start}")
                else:
                    code.line(f"b.{spell.rows(item)}.used = 0")
    line = 0
    for statement in routine.statements:
        if statement.line not in (0, line):
            code.line(cite(line := statement.line))
        _print(statement, code, workspace)
    if then:
        with code.block("if b.training"):
            code.line(f"{then}(b, first, last)")
    return [
        f"cdef void {name}(Batch* b, whole first, whole last) noexcept nogil:",
        *code.declarations(),
        *code.lines,
    ]


def _print(statement: Statement, code: Function, workspace: Workspace) -> None:
    spell = code.spell
    match statement:
        case Loop():
            print_loop(statement, code)
        case Product():
            _print_product(statement, code, workspace)
        case Open():
            _print_open(statement, code)
        case Kernel(_, name, target, sources, order):
            with code.each(statement):
                pointers = [spell.pointer(target, "sink"), *map(spell.pointer, sources)]
                code.line(f"{name}({', '.join(pointers)}, {spell.whole(order)}, b.scratch)")
        case Draw(_, name, target, sources, size, key):
            with code.each(statement):
                pointers = [spell.address(target), *map(spell.pointer, sources)]
                code.line(f"draw_{name}({', '.join(pointers)}, {spell.whole(size)}, {spell.whole(key)})")
        case SetWhole(_, target, value, mode):
            with code.each(statement):
                entry, new = f"b.{spell.buffer(target.buffer)}[{spell.whole(target.row)}]", spell.whole(value)
                code.line(f"{entry} = {new if mode == 'set' else f'{_WHOLE_MODES[mode]}({entry}, {new})'}")
        case Require(site, condition, fault):
            root = site.scope.root
            place = (
                "0"
                if root is ONCE
                else f"b.s.{'structure_id' if root is STRUCTURES else 'id'}[{spell.row(root)}]"
            )
            with (
                code.each(statement, *([] if root is ONCE else [Row(root)])),
                code.block(f"if not {spell.factor(condition)}"),
            ):
                code.line(f"fail(b.task, {fault}, {place})")
        case Record(_, fields):
            with code.each(statement):
                code.line(f"record(b.task, {', '.join(map(spell.whole, fields))})")
        case Score(_, total, value, structure) if total:
            sums = {
                "likelihood": f"log_likelihood[{spell.whole(structure)}]",
                "penalty": "penalty",
                "prior": "log_prior",
            }
            with code.each(statement):
                code.line(f"b.task.{sums[total]} += {spell.scalar(value)}")


def _print_open(statement: Open, code: Function) -> None:
    spell, site, inner = code.spell, statement.site, statement.inner
    rows, outer = f"b.{spell.rows(inner)}", spell.row(site.scope)
    with code.rows(site.scope, statement.condition, *(axis.count for axis in site.axes)):
        code.line(f"{rows}.first[{outer}] = {rows}.used")
        with (
            code.turns(site),
            code.block("" if statement.condition == 1 else f"if {spell.whole(statement.condition)}"),
        ):
            for axis in site.axes:
                code.line(f"b.{spell.captured(inner, axis)}[{rows}.used] = {spell.whole(Turn(axis))}")
            code.line(f"add_row(&{rows}, {outer})")
        code.line(f"{rows}.last[{outer}] = {rows}.used")


def _print_product(statement: Product, code: Function, workspace: Workspace) -> None:
    spell, tiled, outer = code.spell, is_tiled(statement), statement.form == "outer"
    places = statement.target, statement.left, statement.right
    flags = ["FRESH" if statement.mode == "set" else "ADD"]
    flags += ["TRANSPOSED"] * (statement.form == "transposed") + ["VARIED"] * (
        tiled and varies(statement.matrix)
    )
    rest = f"{', '.join(map(spell.whole, statement.shape))}, {' | '.join(flags)}"
    operands = ", ".join(map(spell.address, places))
    if tiled:
        code.range_of(statement.site.scope)
        code.line(f"{code.local('whole', 'count')} = 0")
    # A product with zeros is skipped: an absent input, or a child that is not there.
    with code.each(statement), code.block(f"if {spell.guard(*places)}" if spell.guard(*places) else ""):
        direct = f"{'outer_product' if outer else 'product'}({operands}, {rest})"
        code.line(f"count = queue(b.jobs, count, {operands})" if tiled else direct)
    if tiled and outer:
        code.line(f"outer_products(b.jobs, count, {rest})")
    elif tiled:
        packed, source = workspace.pack(pack_of(statement)), f"b.{spell.buffer(statement.left.buffer)}"
        code.line(f"products(b.task, b.jobs, count, &b.{packed}, {source}, {rest})")
