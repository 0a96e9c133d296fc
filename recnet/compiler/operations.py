"""The arithmetic of a forward run, counted in the IR."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import sympy

from recnet.compiler.ir.indices import FACTOR_QUESTIONS, LINK_QUESTIONS, OPERATIONS
from recnet.compiler.ir.statements import Kernel, Loop, Product, Program, SetIndex, Statement, Write
from recnet.compiler.ir.terms import Calc, Extent, IndexExpr, Op, subterms, weight

PLACES = ("leaf", "inner node", "link", "pair of links", "table entry", "structure", "batch")
_ROOTS = {"leaves": ("leaf",), "inner": ("inner node",), "structures": ("structure",), "once": ("batch",)}


def count_operations(
    program: Program, wanted: Collection[str], sizes: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """For each of `PLACES` that has any: the multiply-adds in matrix products, and the other operations.

    Both branches of a condition count. `sizes` may hold sympy's symbols, and then so may the counts. The
    program must be from before `share_products`, which makes the work depend on the data.
    """
    totals = {ref: [sympy.S.Zero, sympy.S.Zero] for ref in PLACES}
    for stage in program.stages:
        for routine in stage.forward if all(need in wanted for need in stage.needs) else ():
            for statement in routine.statements:
                if (work := _work(statement, sizes)) == 0:
                    continue
                domain = statement.domain
                axes = [*domain.axes]
                for scope in domain.scope.chain:
                    axes += scope.axes if scope.kind == "branch" else scope.axes[:-1]
                iterations = math.prod(size_of(axis.count, sizes) for axis in axes)
                for ref in _refs(statement):
                    totals[ref][not isinstance(statement, Product)] += iterations * work
    return {ref: (a.expand(), b.expand()) for ref, (a, b) in totals.items() if a != 0 or b != 0}


def _refs(statement: Statement) -> tuple[str, ...]:
    chain, root = statement.domain.scope.chain, statement.domain.scope.root.kind
    kinds = [scope.kind for scope in chain]
    # That branch serves only observations that say "one of these".
    if any(scope.name == "one_of" for scope in chain):
        return ()
    if "assignments" in kinds:
        return ("table entry",)
    if "links" in kinds:
        # A leaf's links go to its parents, and the code for inner nodes has that work too.
        return () if root == "leaves" else ("link",) if kinds.count("links") == 1 else ("pair of links",)
    return _ROOTS.get(root, ("leaf", "inner node"))


def size_of(size: IndexExpr, sizes: Mapping[str, Any]) -> Any:
    """A size, given those of the alphabets."""
    if isinstance(size, Calc) and size.op == "select":
        # The other count serves only observations that say "one of these".
        return size_of(size.args[2], sizes)
    if isinstance(size, Calc):
        return OPERATIONS[size.op](*[size_of(arg, sizes) for arg in size.args])
    assert isinstance(size, int | Extent)
    # An extent that is no alphabet's is 1 until a run sets it, as in the executor.
    return size if isinstance(size, int) else sizes.get(size.name, 1)


def _work(statement: Statement, sizes: Mapping[str, Any]) -> Any:
    if isinstance(statement, Product):
        return math.prod(size_of(size, sizes) for size in statement.shape)
    if isinstance(statement, Kernel):
        return size_of(statement.sizes[0], sizes) ** (3 if statement.scratch != 0 else 1)
    if isinstance(statement, SetIndex):
        asked = {term.op for term in subterms(statement.value) if isinstance(term, Calc)}
        finds_a_row = asked & {*LINK_QUESTIONS, *FACTOR_QUESTIONS}
        return 0 if finds_a_row else weight(statement.value) + (statement.mode != "set")
    if not isinstance(statement, Loop):
        return 0

    def combines(write: Write) -> bool:
        return write.mode != "set" or (write.ref.size == 1 and statement.size != 1)

    operations = sum(isinstance(term, Op) for term in subterms(*statement.inputs()))
    return size_of(statement.size, sizes) * (operations + sum(map(combines, statement.effects)))
