"""These classes describe storage, and the expressions that read it.

A *scope* is a set of rows: the nodes of a batch, the links of those nodes, those of them that take a branch.
A *buffer* holds a flat array for each row of a scope. A term of an outer scope is valid in an inner one,
where it means the value at the row's owner. Terms compare by structure; scopes, axes and buffers by identity.
Terms share their parts, so the large ones keep their hashes, which would otherwise walk each part many times.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

Bounds = tuple[float, float]
ANY: Bounds = (-(2.0**63), 2.0**63)


@dataclass(frozen=True, eq=False)
class Axis:
    """A loop of `count` iterations inside each row."""

    name: str
    count: IndexExpr


@dataclass(frozen=True, slots=True)
class Bags:
    """The values of an input with `many`, whose offsets are the task's array numbered `slot`."""

    slot: int
    per_link: bool
    own: bool
    """Whether each node reads its own bag, so that a pass reads no bag twice."""


@dataclass(frozen=True, eq=False)
class Scope:
    """`once` has one row. States are computed at the `distinct` nodes: the `leaves`, then the `inner` ones.

    `nodes` has also those that repeat them, and `frequent` the first leaves, which are repeated most. These
    five number their rows by node. A `branch`, `links` or `assignments` scope is opened by a statement. So
    are the `runs` of a structure's nodes, and inside those the nodes themselves, which are `pooled`; a node's
    `neighbors`; and the `members` of a bag. The `ends` of the batch's links, in the order of their nodes, are
    the rows of a state per link. No statement runs over them.
    """

    name: str
    kind: Literal[
        "once",
        "frequent",
        "leaves",
        "inner",
        "distinct",
        "nodes",
        "structures",
        "branch",
        "links",
        "assignments",
        "runs",
        "pooled",
        "neighbors",
        "members",
        "ends",
    ]
    parent: Scope | None = None
    axes: tuple[Axis, ...] = ()
    """The axes that the scope was opened under: each of its rows belongs to one iteration of them."""
    bags: Bags | None = None
    """For `members`, the bags that they belong to."""

    @property
    def opened(self) -> bool:
        return self.kind in ("branch", "links", "assignments", "runs", "pooled", "neighbors", "members")

    @property
    def is_pairwise(self) -> bool:
        """Whether it has a row for each pair of a structure's nodes, or more."""
        return sum(scope.kind == "pooled" for scope in self.chain) > (self.root.kind == "structures")

    @cached_property
    def chain(self) -> tuple[Scope, ...]:
        """This scope and the scopes that enclose it, innermost first."""
        scopes = [self]
        while parent := scopes[-1].parent:
            scopes.append(parent)
        return tuple(scopes)

    @property
    def root(self) -> Scope:
        return next(scope for scope in self.chain if not scope.opened)


ONCE = Scope("once", "once")
NODES = Scope("node", "nodes", ONCE)
DISTINCT = Scope("node", "distinct", ONCE)
LEAVES = Scope("node", "leaves", ONCE)
FREQUENT = Scope("node", "frequent", ONCE)
INNER = Scope("node", "inner", ONCE)
STRUCTURES = Scope("structure", "structures", ONCE)
ENDS = Scope("end", "ends", ONCE)


@dataclass(frozen=True, eq=False)
class Buffer:
    """A buffer holds `size` reals, or one integer, for each row.

    `work` lasts for one stage and `state` for the batch; both have rows padded to whole vectors. The others
    belong to the task, under the number `slot`, and are dense: a `param`, the `gradient` of one, an `array`
    of data or results, and the schedule's `column` or `field`.
    """

    name: str
    kind: Literal["work", "state", "param", "gradient", "array", "column", "field"]
    size: IndexExpr
    scope: Scope = ONCE
    axes: tuple[Axis, ...] = ()
    bounds: Bounds | None = None
    """The range of the buffer's integers, or None if it holds reals."""
    slot: IndexExpr = -1
    """The buffer's number in the task. In a loop over like outputs it may differ in each iteration."""
    fixed: bool = False
    sparse: bool = False
    primal: Buffer | None = None
    """For an adjoint, the buffer that it belongs to."""
    accumulator: Buffer | None = None
    """For an array of data whose gradient is wanted, the sparse parameter that gathers it."""

    @cached_property
    def adjoint(self) -> Buffer:
        if self.accumulator:
            return self.accumulator.adjoint
        kind = "gradient" if self.kind == "param" else self.kind
        return replace(self, name=f"d_{self.name}", kind=kind, primal=self)

    @property
    def owned(self) -> bool:
        return self.kind in ("work", "state")


@dataclass(frozen=True, slots=True)
class MemRef:
    """A memory reference: `size` reals, from `offset` on, in a row of a buffer.

    Where one of `guards` is negative, it reads as zeros.
    """

    buffer: Buffer
    row: IndexExpr
    offset: IndexExpr
    size: IndexExpr
    guards: tuple[IndexExpr, ...] = ()
    _hash: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.buffer, self.row, self.offset, self.size, self.guards)))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True, slots=True)
class Extent:
    """A size known only at run time, such as an open alphabet's. It is `sizes[slot]` of the task."""

    name: str
    slot: int


@dataclass(frozen=True, slots=True)
class Round:
    """The present round of the `count` that there are, from 0."""

    count: int


@dataclass(frozen=True, slots=True)
class Row:
    scope: Scope


@dataclass(frozen=True, slots=True)
class LoopIndex:
    axis: Axis


@dataclass(frozen=True, slots=True)
class Entry:
    """An integer in a buffer."""

    buffer: Buffer
    row: IndexExpr


@dataclass(frozen=True, slots=True)
class Truth:
    """An index expression that is 1 if any entry of `ref` is not zero, and 0 otherwise."""

    ref: MemRef


@dataclass(frozen=True, slots=True)
class Touched:
    """The row of a sparse parameter's gradient that belongs to the parameter's `row`."""

    gradient: Buffer
    row: IndexExpr


@dataclass(frozen=True, slots=True)
class Calc:
    """An operation on integers, such as one of `indices.OPERATIONS` or a question about links or factors."""

    op: str
    args: tuple[IndexExpr, ...]


IndexExpr = int | Extent | Round | Row | LoopIndex | Entry | Truth | Touched | Calc


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Load:
    """The entries of a memory reference. A reference of size 1 is broadcast."""

    ref: MemRef


@dataclass(frozen=True, slots=True)
class FromIndex:
    value: IndexExpr


@dataclass(frozen=True, slots=True)
class EntryNumber:
    """The index of each entry of the array: 0, 1, 2 and so on."""


@dataclass(frozen=True, slots=True)
class Setting:
    """A number in the task: see abi.h."""

    name: Literal["prior_weight", "floor"]


@dataclass(frozen=True, slots=True)
class Mask:
    """A dropout mask, which `key` picks. That of a `scalar` is cheaper."""

    key: IndexExpr
    rate: float
    scalar: bool = False


@dataclass(frozen=True, slots=True)
class Op:
    """One of the elementwise primitives of the tensor layer."""

    op: str
    args: tuple[Term, ...]
    _hash: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.op, self.args)))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True, slots=True)
class Pending:
    """A matrix product that has no buffer yet, so that a sum of products can accumulate in one."""

    matrix: MemRef
    vector: MemRef
    size: IndexExpr
    transposed: bool = False
    stride: IndexExpr | None = None


Term = Number | Load | FromIndex | EntryNumber | Setting | Mask | Op | Pending
Part = IndexExpr | Term | MemRef


def parts(item: Part) -> tuple[Part, ...]:
    """The direct operands of a term, an index expression or a memory reference."""
    match item:
        case Calc(_, args) | Op(_, args):
            return args
        case MemRef(buffer, row, offset, size, guards):
            return (row, offset, size, *guards, *_varying_slot(buffer))
        case Entry(buffer, row):
            return (row, *_varying_slot(buffer))
        case Touched(_, inner) | FromIndex(inner) | Mask(inner, _):
            return (inner,)
        case Load(ref) | Truth(ref):
            return (ref,)
        case Pending(matrix, vector, _, _):
            return (matrix, vector)
    return ()


def _varying_slot(buffer: Buffer) -> tuple[IndexExpr, ...]:
    return () if isinstance(buffer.slot, int) else (buffer.slot,)


def subterms(*items: Part) -> list[Part]:
    """Each distinct part of `items`, themselves included, after its own parts."""
    found: dict[Part, None] = {}

    def visit(item: Part) -> None:
        if item not in found:
            for part in parts(item):
                visit(part)
            found[item] = None

    for item in items:
        visit(item)
    return list(found)


def buffers(*items: Part) -> list[Buffer]:
    """The buffers that `items` mention."""
    return list(dict.fromkeys(part.buffer for part in subterms(*items) if isinstance(part, MemRef | Entry)))


def weight(item: Part) -> int:
    """The number of operations in a term, written out as a tree."""
    return 1 + sum(map(weight, item.args)) if isinstance(item, Op | Calc) else 0
