"""Multiply the state of a leaf that is met many times only once.

Half the links of a binary tree lead to leaves, and most of those to a few common words or symbols. Under
sharing the schedule puts such *frequent* leaves first. Their products are kept, and a parent adds the one
that it needs.
"""

import math
from dataclasses import replace

from recnet.compiler.ir.indices import FREQUENT_COUNT, calc, part_of, product, row_of
from recnet.compiler.ir.reals import load
from recnet.compiler.ir.statements import Domain, Loop, Product, Program, Routine, Stage, Statement, Write
from recnet.compiler.ir.terms import (
    FREQUENT,
    INNER,
    ONCE,
    Axis,
    Buffer,
    IndexExpr,
    LoopIndex,
    MemRef,
    Row,
    subterms,
)

# Below this many entries, choosing between the two ways costs as much as the product.
_SMALLEST_MATRIX = 2048


def share_products(program: Program) -> Program:
    if program.manifest.sharing is None:
        return program
    ways: dict[IndexExpr, int] = {}
    shared = program.with_stages(lambda stage: _share(stage, ways))
    # A frequent leaf is multiplied for every way in which it could be read, so it must be met more often.
    return replace(shared, manifest=replace(shared.manifest, frequent_from=sum(ways.values()) + bool(ways)))


def _share(stage: Stage, ways: dict[IndexExpr, int]) -> Stage:
    if stage.purpose != "component" or (waves := stage.forward[-1]).root is not INNER:
        return stage
    kept: list[Product] = []
    statements: list[Statement] = []
    for statement in waves.statements:
        if not (isinstance(statement, Product) and _reads_a_child(statement)):
            statements.append(statement)
            continue
        axes, target, child = _axes(statement), statement.target, statement.right.row
        ways[child] = max(ways.get(child, 1), math.prod(a.count for a in axes if isinstance(a.count, int)))
        size = product(*(axis.count for axis in axes), target.size)
        buffer = Buffer(
            f"{statement.left.buffer.name}_{statement.right.buffer.name}", "state", size, FREQUENT
        )
        ref = MemRef(buffer, Row(FREQUENT), calc("mul", row_of(ONCE, axes), target.size), target.size)
        leaf = replace(statement.right, row=Row(FREQUENT), guards=())
        domain = Domain(FREQUENT, axes)
        kept.append(replace(statement, domain=domain, target=ref, right=leaf, mode="set"))

        guards = *statement.right.guards, calc("sub", calc("sub", FREQUENT_COUNT, 1), child)
        found = load(part_of(replace(ref, row=child), 0, target.size, *guards))
        adding = Loop(
            statement.domain, target.size, (Write(target, found, statement.mode),), line=statement.line
        )
        statements.insert(_before_products(statements, target), adding)
        infrequent = replace(statement.right, guards=(calc("sub", child, FREQUENT_COUNT),))
        statements.append(replace(statement, right=infrequent, mode="add"))
    if not kept:
        return stage
    frequent = Routine(f"{waves.name.removesuffix('_inner')}_frequent", FREQUENT, "chunks", tuple(kept))
    return replace(
        stage,
        forward=(*stage.forward[:-1], frequent, replace(waves, statements=tuple(statements))),
        states=(*stage.states, *(statement.target.buffer for statement in kept)),
    )


def _reads_a_child(statement: Product) -> bool:
    """Whether a product is a large matrix, the same at every node, times a state at another node."""
    matrix, vector = statement.left, statement.right
    if vector.buffer.kind != "state" or vector.row == Row(INNER) or matrix.buffer.kind != "param":
        return False
    mentioned = subterms(matrix, vector.offset)
    entries = product(*statement.shape)
    return (
        isinstance(entries, int)
        and entries >= _SMALLEST_MATRIX
        and not matrix.guards
        and all(guard == vector.row for guard in vector.guards)
        and not any(isinstance(part, Row) for part in mentioned)
        and {part.axis for part in mentioned if isinstance(part, LoopIndex)} == set(_axes(statement))
        and all(isinstance(axis.count, int) for axis in _axes(statement))
    )


def _axes(statement: Product) -> tuple[Axis, ...]:
    """The axes that pick a product's matrix, such as the child's position."""
    mentioned = subterms(statement.left, statement.right.offset)
    return tuple(axis for axis in statement.domain.axes if LoopIndex(axis) in mentioned)


def _before_products(statements: list[Statement], target: MemRef) -> int:
    """The index ahead of the last products that add to `target`, where a loop can join the one before."""
    index = len(statements)
    while index and isinstance(last := statements[index - 1], Product):
        if last.target != target or last.mode != "add":
            break
        index -= 1
    return index
