"""This module prints a routine as a Cython function."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain

from recnet.compiler.codegen.function import Function, Lines, mentioned
from recnet.compiler.codegen.lanes import print_in_lanes
from recnet.compiler.codegen.loops import print_loop, summing
from recnet.compiler.codegen.products import ProductLines
from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.codegen.workspace import Workspace
from recnet.compiler.ir.indices import exists
from recnet.compiler.ir.statements import (
    Kernel,
    Loop,
    Open,
    Product,
    Record,
    Require,
    Routine,
    Score,
    SetIndex,
    Statement,
)
from recnet.compiler.ir.terms import (
    ENDS,
    INNER,
    ONCE,
    STRUCTURES,
    Buffer,
    Entry,
    LoopIndex,
    MemRef,
    Row,
    subterms,
)

_INDEX_MODES = {"add": "checked_add", "mul": "checked_mul", "max": "most"}


def routine_lines(
    routine: Routine,
    name: str,
    spell: Spelling,
    workspace: Workspace,
    cite: Callable[[int], str],
    then: str = "",
    clamp: str = "",
) -> Lines:
    """The function `name`. In training it goes on to the function `then`, if there is one.

    The line `clamp` narrows its range of nodes.
    """
    code = Function(routine, spell)
    if clamp and routine.root not in (ONCE, STRUCTURES):
        code.line(clamp)
        with code.block("if first >= last"):
            code.line("return")
    _print_sliding(routine, code, workspace)
    _print_fetching(routine, code, workspace.first_ends)
    line = 0
    for group in routine.groups():
        if group[0].line not in (0, line):
            code.line(cite(line := group[0].line))
        if group[0] in routine.in_lanes:
            print_in_lanes(group, code, workspace)
            continue
        for buffer in workspace.on_stack.get(group[0], ()):
            assert isinstance(buffer.size, int)
            spell.on_stack[buffer] = code.array(buffer, spell.buffer(buffer), buffer.size)
        products = {s: ProductLines(s, code, workspace) for s in group if isinstance(s, Product)}
        with ExitStack() as around:
            for product in products.values():
                around.enter_context(product.around())
            around.enter_context(summing(group, code))
            if len(group) > 1:
                around.enter_context(code.rows(group[0].domain.scope, *chain(*map(mentioned, group))))
            for statement in group:
                if statement.line not in (0, line):
                    code.line(cite(line := statement.line))
                if isinstance(statement, Product):
                    products[statement].print()
                else:
                    _print(statement, code)
    if then:
        with code.block("if b.training"):
            code.line(f"{then}(b, first, last)")
    whole = Lines()
    whole.lines = [
        f"cdef void {name}(void* batch, integer first, integer last) noexcept nogil:",
        "    cdef Batch* b = <Batch*>batch",
        *code.declarations(),
    ]
    whole.extend(code)
    return whole


def _print_sliding(routine: Routine, code: Function, workspace: Workspace) -> None:
    """Point the chunk-local buffers at the present rows, and empty the chunk-local scopes."""
    spell = code.spell
    for always in True, False:
        chunk_locals = {
            i: b for i, b in workspace.chunk_local.items() if b.routine is routine and b.in_training == always
        }
        with code.block("if not b.training" if chunk_locals and not always else ""):
            for item, chunk_local in chunk_locals.items():
                if isinstance(item, Buffer):
                    origin = "first" if chunk_local.rows == "CHUNK" else "b.task.origin"
                    start = f"b.{workspace.room(item)} - {origin} * {workspace.row_size(item)}"
                    code.line(f"b.{spell.buffer(item)} = {start}")
                else:
                    code.line(f"b.{spell.rows(item)}.used = 0")


def _print_fetching(routine: Routine, code: Function, first_ends: str) -> None:
    """Collect the adjoints that the routine reads, and ask early for its rows of large tables."""
    spell, root = code.spell, routine.root
    read = subterms(*(part for statement in routine.statements for part in statement.inputs()))
    refs = [part for part in read if isinstance(part, MemRef)]
    for adjoint in dict.fromkeys(p.buffer for p in refs if p.buffer.kind == "state" and p.buffer.primal):
        rows = f"{first_ends}[first], {first_ends}[last]" if adjoint.scope is ENDS else "first, last"
        code.line(f"collect(b.task, b.{spell.buffer(adjoint)}, {spell.stride(adjoint)}, {rows})")
    for ref in dict.fromkeys(MemRef(p.buffer, p.row, 0, p.buffer.size) for p in refs if p.buffer.sparse):
        row = ref.row
        by_input = isinstance(row, Entry) and row.buffer.kind == "column" and row.row == Row(root)
        # An input that may be absent is mostly so above the leaves.
        if by_input and (root is not INNER or exists(row) == 1):
            with code.rows(root, ref):
                code.line(f"prefetch({spell.address(ref)}, {spell.integer(ref.size)})")


def _print(statement: Statement, code: Function) -> None:
    spell = code.spell
    match statement:
        case Loop():
            print_loop(statement, code)
        case Open():
            _print_open(statement, code)
        case Kernel(_, _, target, sources, sizes, scratch, mode):
            arguments = [spell.pointer(target, "sink"), *map(spell.pointer, sources)]
            arguments += [*map(spell.integer, sizes), *["b.scratch"] * (scratch != 0)]
            # An adjoint's function is not called where its last source, the result's adjoint, is zeros.
            guard = spell.guard(sources[-1]) if mode == "add" else ""
            with code.each(statement), code.block(guard and f"if {guard}"):
                code.line(f"{spell.kernel(statement)}({', '.join(arguments)})")
                code.spells(statement)
        case SetIndex(_, target, value, mode):
            with code.each(statement):
                entry, new = (
                    f"{spell.start(target.buffer)}[{spell.integer(target.row)}]",
                    spell.integer(value),
                )
                code.line(f"{entry} = {new if mode == 'set' else f'{_INDEX_MODES[mode]}({entry}, {new})'}")
                code.spells(statement)
        case Require(domain, condition, fault):
            root = domain.scope.root
            location = (
                "0"
                if root is ONCE
                else f"b.s.{'structure_id' if root is STRUCTURES else 'id'}[{spell.row(root)}]"
            )
            with code.each(statement), code.block(f"if not {spell.factor(condition)}"):
                code.line(f"fail(b.task, {spell.integer(fault)}, {location})")
        case Record(_, fields):
            with code.each(statement):
                code.line(f"record(b.task, {', '.join(map(spell.integer, fields))})")
        case Score(_, total, value, structure) if total:
            sums = {
                "likelihood": f"log_likelihood[{spell.integer(structure)}]",
                "penalty": "penalty",
                "prior": "log_prior",
            }
            with code.each(statement):
                code.line(f"b.task.{sums[total]} += {spell.scalar(value)}")
                code.spells(statement)


def _print_open(statement: Open, code: Function) -> None:
    spell, domain, inner = code.spell, statement.domain, statement.inner
    rows, outer = f"b.{spell.rows(inner)}", spell.row(domain.scope)
    # A count in the batch would be read again after every store, which might have changed it.
    used = code.fresh("integer", (inner, "used"), f"{spell.row(inner)}_count")
    code.line(f"{used} = {rows}.used")
    with code.rows(domain.scope, statement.condition, *(axis.count for axis in domain.axes)):
        code.line(f"{rows}.first[{outer}] = {used}")
        with (
            code.iterations(domain),
            code.block("" if statement.condition == 1 else f"if {spell.integer(statement.condition)}"),
        ):
            code.spells(statement)
            for axis in domain.axes:
                code.line(f"b.{spell.captured(inner, axis)}[{used}] = {spell.integer(LoopIndex(axis))}")
            code.line(f"{rows}.owner[{used}] = {outer}")
            code.line(f"{used} += 1")
        code.line(f"{rows}.last[{outer}] = {used}")
    code.line(f"{rows}.used = {used}")
