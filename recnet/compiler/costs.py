"""What a program costs, counted in the IR: for the runtime's tuning, and for `recnet inspect`."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from recnet.compiler.ir.indices import FACTOR_QUESTIONS, LINK_QUESTIONS, OPERATIONS
from recnet.compiler.ir.statements import (
    Kernel,
    Loop,
    Product,
    Program,
    Rounds,
    SetIndex,
    Stage,
    Statement,
    Write,
    loops,
)
from recnet.compiler.ir.terms import (
    DISTINCT,
    FREQUENT,
    LEAVES,
    ONCE,
    STRUCTURES,
    Buffer,
    Calc,
    Extent,
    IndexExpr,
    Op,
    Scope,
    subterms,
    weight,
)
from recnet.runtime.manifest import Manifest

PLACES = (
    "leaf",
    "inner node",
    "link",
    "end of a link",
    "member of a bag",
    "pair of links",
    "pair of nodes",
    "table entry",
    "structure",
    "batch",
)
_ROOTS = {"leaves": ("leaf",), "inner": ("inner node",), "structures": ("structure",), "once": ("batch",)}

# The name under which `size_of` looks up a size that varies from row to row, such as a node's links.
_VARYING = "(varying)"
# Tuning takes such a size, and that of an open alphabet, to be this.
_UNKNOWN = 16
# It takes a node to have this many rows in a scope of these kinds.
_TYPICAL_ROWS = {"neighbors": 2, "ends": 2, "members": _UNKNOWN}
# A loop takes as long for fewer entries as for this many, since it works on whole vectors.
_LEAST_ENTRIES = 16
# An operation outside a matrix product takes as long as this many multiply-adds inside one.
_OPERATION = 4
# A statement that is neither a loop nor a product takes at least as long as this many multiply-adds.
_STATEMENT = 32


@dataclass(frozen=True, slots=True)
class _Work:
    """The arithmetic of one statement at one row: `iterations` times `entries` times `operations`."""

    statement: Statement
    iterations: Any
    entries: Any
    operations: int

    @property
    def time(self) -> int:
        """An estimate of how long it takes, in multiply-adds of a matrix product."""
        match self.statement:
            case Product():
                once = self.entries
            case Loop(effects=effects):
                per_entry = sum(2 + _OPERATION * weight(write.value) for write in effects)
                once = max(self.entries, _LEAST_ENTRIES) * per_entry
            case _:
                once = max(_STATEMENT, _OPERATION * self.entries * isinstance(self.statement, Kernel))
        return int(self.iterations * once)


def _forward_work(stages: Iterable[Stage], sizes: Mapping[str, Any]) -> Iterator[_Work]:
    """The work of each forward statement. Both branches of a condition count, and so does each round."""
    for stage in stages:
        for statement in (s for routine in stage.forward for s in routine.statements if not _is_rare(s)):
            axes = [*statement.domain.axes]
            for scope in statement.domain.scope.chain:
                axes += scope.axes if scope.kind == "branch" else scope.axes[:-1]
            iterations = math.prod(size_of(axis.count, sizes) for axis in axes)
            iterations *= size_of(stage.rounds.count, sizes) if stage.rounds else 1
            yield _Work(statement, iterations, *_arithmetic(statement, sizes))


def _arithmetic(statement: Statement, sizes: Mapping[str, Any]) -> tuple[Any, int]:
    """The entries that a statement goes through, and its operations on each."""
    match statement:
        case Product():
            return math.prod(size_of(size, sizes) for size in statement.shape), 1
        case Kernel():
            # One that needs scratch space factors or multiplies square matrices.
            return size_of(statement.sizes[0], sizes) ** (3 if statement.scratch != 0 else 1), 1
        case SetIndex(value=value, mode=mode):
            asked = {term.op for term in subterms(value) if isinstance(term, Calc)}
            finds_a_row = asked & {*LINK_QUESTIONS, *FACTOR_QUESTIONS}
            return 1, 0 if finds_a_row else weight(value) + (mode != "set")
        case Loop(size=size, effects=effects):

            def combines(write: Write) -> bool:
                return write.mode != "set" or (write.ref.size == 1 and size != 1)

            operations = sum(isinstance(term, Op) for term in subterms(*statement.inputs()))
            return size_of(size, sizes), operations + sum(map(combines, effects))
    return 1, 0


def count_operations(
    program: Program, wanted: Collection[str], sizes: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """For each of `PLACES` that has any: the multiply-adds in matrix products, and the other operations.

    `sizes` may hold sympy's symbols, and then so may the counts. The program must be from before
    `share_products`, which makes the work depend on the data.
    """
    totals: dict[str, list[Any]] = {place: [0, 0] for place in PLACES}
    stages = (stage for stage in program.stages if all(need in wanted for need in stage.needs))
    for work in _forward_work(stages, sizes):
        count = work.iterations * work.entries * work.operations
        for place in _places(work.statement.domain.scope):
            totals[place][not isinstance(work.statement, Product)] += count
    return {place: (a, b) for place, (a, b) in totals.items() if a != 0 or b != 0}


def with_costs(program: Program) -> Manifest:
    """The manifest of a finished program, with the costs by which the runtime sizes passes and threads."""
    sizes = dict.fromkeys((*program.manifest.extents, _VARYING), _UNKNOWN)
    queries = {"SAMPLE", "DECODE", "COMPONENTS", "LOG_MESSAGES"}
    stages = [stage for stage in program.stages if queries.isdisjoint(stage.needs)]
    components = [stage for stage in stages if stage.purpose == "component"]
    objective = [stage for stage in stages if stage.purpose == "component" or "LIKELIHOOD" in stage.needs]
    everywhere: dict[Scope, int] = defaultdict(int)
    of_states: dict[Scope, int] = defaultdict(int)
    for stage in objective:
        for work in _forward_work([stage], sizes):
            scope = work.statement.domain.scope
            everywhere[scope.root] += work.time * (_UNKNOWN if scope.is_pairwise else _rows_per_node(scope))
            of_states[scope.root] += 0 if stage.needs else work.time
    states = [
        state for stage in stages for state in stage.states if state.scope not in (FREQUENT, STRUCTURES)
    ]

    def reals(buffers: Iterable[Buffer]) -> int:
        shapes = (
            (buffer.size, _rows_per_node(buffer.scope), *(a.count for a in buffer.axes)) for buffer in buffers
        )
        return sum(math.prod(size_of(size, sizes) for size in shape) for shape in shapes)

    return replace(
        program.manifest,
        state_reals=reals(states),
        kept_reals=sum(reals(_kept(run)) * _rounds_kept(rounds) for rounds, run in loops(components)),
        operations=sum(time for root, time in everywhere.items() if root not in (ONCE, LEAVES, FREQUENT)),
        leaf_operations=of_states[LEAVES] + of_states[DISTINCT],
        frequent_operations=of_states[FREQUENT],
        prior=any("PRIOR" in stage.needs for stage in program.stages),
    )


def widest_array(program: Program) -> int:
    """The entries of the longest state, or of the longest vector in a product that every node takes."""
    stages = [s for s in program.stages if s.purpose in ("component", "score") and "FACTORS" not in s.needs]
    products = [s for stage in stages for r in stage.forward for s in r.statements if isinstance(s, Product)]
    sizes = [state.size for stage in stages for state in stage.states if not state.bounds]
    sizes += [size for product in products if product.domain.scope.root is not ONCE for size in product.shape]
    return max((size if isinstance(size, int) else _UNKNOWN for size in sizes), default=_UNKNOWN)


def size_of(size: IndexExpr, sizes: Mapping[str, Any]) -> Any:
    """The value of a size, given the sizes of the alphabets."""
    if isinstance(size, Calc) and size.op == "select":
        # The other count serves only observations that say "one of these".
        return size_of(size.args[2], sizes)
    if isinstance(size, Calc) and size.op in OPERATIONS:
        return OPERATIONS[size.op](*[size_of(arg, sizes) for arg in size.args])
    if isinstance(size, Extent):
        # An extent that is no alphabet's is 1 until a run sets it, as in the executor.
        return sizes.get(size.name, 1)
    return size if isinstance(size, int) else sizes.get(_VARYING, 1)


def _rows_per_node(scope: Scope) -> int:
    return math.prod(_TYPICAL_ROWS.get(each.kind, 1) for each in scope.chain)


def _rounds_kept(rounds: Rounds | None) -> int:
    return rounds.count if rounds and isinstance(rounds.count, int) else 1


def _kept(components: list[Stage]) -> set[Buffer]:
    """The buffers by inner node that the backward routines read."""
    return {
        item
        for stage in components
        for routine in stage.backward
        if routine.root not in (ONCE, LEAVES, FREQUENT)
        for statement in routine.statements
        for item in statement.reads()
        if isinstance(item, Buffer) and item.owned and item.scope not in (ONCE, FREQUENT)
        if not (_is_rare(statement) or (item.primal and item.kind == "work"))
    }


def _is_rare(statement: Statement) -> bool:
    """Whether it serves only the observations that say "one of these"."""
    return any(scope.name == "one_of" for scope in statement.domain.scope.chain)


def _places(scope: Scope) -> tuple[str, ...]:
    root, kinds = scope.root.kind, [each.kind for each in scope.chain]
    if "assignments" in kinds:
        return ("table entry",)
    if scope.is_pairwise:
        return () if root == "leaves" else ("pair of nodes",)
    if "pooled" in kinds:
        return "leaf", "inner node"
    if "members" in kinds:
        return () if root == "leaves" else ("member of a bag",)
    if "neighbors" in kinds:
        nested = kinds.count("neighbors") + kinds.count("links") > 1
        return () if root == "leaves" else ("pair of links",) if nested else ("end of a link",)
    if "links" in kinds:
        # A leaf's links go to its parents, and the code for inner nodes has that work too.
        return () if root == "leaves" else ("link",) if kinds.count("links") == 1 else ("pair of links",)
    return _ROOTS.get(root, ("leaf", "inner node"))
