"""Statements, and the routines and stages that hold them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from recnet.compiler.ir.terms import Axis, Buffer, IndexExpr, MemRef, Part, Scope, Term, buffers, parts
from recnet.runtime.manifest import Manifest
from recnet_dsl.declarations import Side

Mode = Literal["set", "add", "max", "mul"]
Order = Literal["all", "blocks", "chunks", "up", "down"]
Fold = Literal["sum", "max", "detached_max", "norm"]
Form = Literal["plain", "transposed", "outer"]


@dataclass(frozen=True, slots=True)
class Domain:
    """An iteration domain: a statement runs for each row of `scope` and each iteration of `axes`."""

    scope: Scope
    axes: tuple[Axis, ...] = ()


@dataclass(frozen=True, eq=False)
class Statement:
    """The base of all statements. `line` is the line of the model that one comes from."""

    domain: Domain
    line: int = field(kw_only=True)

    def inputs(self) -> tuple[Part, ...]:
        """The terms and memory references that the statement reads."""
        return ()

    def outputs(self) -> tuple[MemRef, ...]:
        """The memory references that the statement writes."""
        return ()

    def reads(self) -> list[Buffer | Scope]:
        """The buffers and scopes that must be complete before the statement runs."""
        addresses = [part for ref in self.outputs() for part in parts(ref)]
        counts = [axis.count for axis in self.domain.axes]
        scopes = [scope for scope in self.domain.scope.chain if scope.opened]
        return [*buffers(*self.inputs(), *addresses, *counts), *scopes]

    def writes(self) -> list[Buffer | Scope]:
        return [ref.buffer for ref in self.outputs()]

    def modes(self) -> list[Mode]:
        return [getattr(self, "mode", "set")]

    def only_adds(self) -> bool:
        return all(mode == "add" for mode in self.modes())


@dataclass(frozen=True, slots=True)
class Write:
    """`ref` is set to `value`, or combined with it.

    Where `ref` is a scalar and the loop is longer, `fold` first makes one number of the value's entries.
    A `detached_max` is a maximum and a `norm` a sum. Both only keep numbers in range, and pass no gradient.
    """

    ref: MemRef
    value: Term
    mode: Mode = "set"
    fold: Fold = "sum"


@dataclass(frozen=True, eq=False)
class Loop(Statement):
    """Elementwise work on arrays of `size`, fused into one pass."""

    size: IndexExpr
    effects: tuple[Write, ...]

    def inputs(self) -> tuple[Part, ...]:
        return tuple(write.value for write in self.effects)

    def outputs(self) -> tuple[MemRef, ...]:
        return tuple(write.ref for write in self.effects)

    def modes(self) -> list[Mode]:
        return [write.mode for write in self.effects]


@dataclass(frozen=True, eq=False)
class Product(Statement):
    """`target` gains `left @ right`, `left.T @ right` or the outer product of the two, as `form` says."""

    form: Form
    target: MemRef
    left: MemRef
    right: MemRef
    mode: Mode = "add"
    stride: IndexExpr | None = None
    """The distance between the matrix's rows, if the matrix is only some of the columns of a wider one."""

    @property
    def matrix(self) -> MemRef:
        return self.target if self.form == "outer" else self.left

    @property
    def shape(self) -> tuple[IndexExpr, IndexExpr]:
        """The rows and columns of the matrix."""
        if self.form == "outer":
            return self.left.size, self.right.size
        sizes = self.target.size, self.right.size
        return sizes if self.form == "plain" else (sizes[1], sizes[0])

    def inputs(self) -> tuple[Part, ...]:
        return (self.left, self.right)

    def outputs(self) -> tuple[MemRef, ...]:
        return (self.target,)


@dataclass(frozen=True, slots=True)
class CFunction:
    """`name(target, sources..., sizes...[, scratch])`, which the runtime's `header` defines."""

    name: str
    header: str
    adjoints: tuple[str | None, ...] | None = None
    """For each source, the function that adds to its adjoint, or None where no gradient is to pass.

    Such a function is `adjoint(d_source, sources..., target, d_target, sizes...[, scratch])`.
    """
    singular: bool = True
    """Whether the function can give an infinity or a NaN for finite arguments."""


@dataclass(frozen=True, eq=False)
class Kernel(Statement):
    """A call of a C function, which may use `scratch` doubles. In the mode `add` it adds to an adjoint."""

    function: CFunction
    target: MemRef
    sources: tuple[MemRef, ...]
    sizes: tuple[IndexExpr, ...]
    scratch: IndexExpr = 0
    mode: Mode = "set"

    def inputs(self) -> tuple[Part, ...]:
        return (*self.sources, *self.sizes)

    def outputs(self) -> tuple[MemRef, ...]:
        return (self.target,)


@dataclass(frozen=True, eq=False)
class SetIndex(Statement):
    """An integer is set to `value`, or combined with it."""

    target: MemRef
    value: IndexExpr
    mode: Mode = "set"

    def inputs(self) -> tuple[Part, ...]:
        return (self.value,)

    def outputs(self) -> tuple[MemRef, ...]:
        return (self.target,)


@dataclass(frozen=True, eq=False)
class Open(Statement):
    """`inner` gets a row wherever `condition` holds."""

    inner: Scope
    condition: IndexExpr

    def inputs(self) -> tuple[Part, ...]:
        return (self.condition,)

    def writes(self) -> list[Buffer | Scope]:
        return [self.inner]


@dataclass(frozen=True, eq=False)
class Require(Statement):
    """A check that reports the fault numbered `fault`, at the root scope's row, unless `condition` holds."""

    condition: IndexExpr
    fault: IndexExpr

    def inputs(self) -> tuple[Part, ...]:
        return (self.condition, self.fault)


@dataclass(frozen=True, eq=False)
class Score(Statement):
    """A score adds a scalar to one of the objective's sums. With no `total`, only its gradient counts."""

    total: Literal["likelihood", "penalty", "prior"] | None
    value: MemRef
    structure: IndexExpr

    def inputs(self) -> tuple[Part, ...]:
        return (self.value, self.structure)


@dataclass(frozen=True, eq=False)
class Record(Statement):
    """A record appends a row of integers to the task's records."""

    fields: tuple[IndexExpr, ...]

    def inputs(self) -> tuple[Part, ...]:
        return self.fields


@dataclass(frozen=True, slots=True)
class Routine:
    """One generated function. It takes the rows of `root` all at once, in chunks, or wave after wave.

    A routine that was hoisted out of the waves stands beside theirs, and takes the same rows in `blocks`.
    """

    name: str
    root: Scope
    order: Order
    statements: tuple[Statement, ...]
    joined: frozenset[Statement] = frozenset()
    """The statements that share the loop over rows of the statement before them."""
    in_lanes: frozenset[Statement] = frozenset()
    """The statements whose loop takes as many rows at a time as a vector has lanes."""
    serial: bool = False
    """Whether the routine is one loop that finishes node after node, and so can take many waves at once."""
    in_series: bool = False
    """Whether it goes backwards only as far as the iterated states, for a term of an implicit gradient."""

    def groups(self) -> list[list[Statement]]:
        """The statements of each loop over rows."""
        groups: list[list[Statement]] = []
        for statement in self.statements:
            if statement not in self.joined:
                groups.append([])
            groups[-1].append(statement)
        return groups


def sweeps(routines: Sequence[Routine]) -> list[tuple[Routine, ...]]:
    """The routines that take their rows together: each alone, or waves with what was hoisted from them."""
    return [tuple(sweep) for _, sweep in groupby(routines, lambda routine: (routine.root, routine.in_series))]


@dataclass(frozen=True, eq=False)
class Carried:
    """An iterated state. A round reads `state` and writes `following`, and then that takes its place."""

    state: Buffer
    following: Buffer

    @cached_property
    def series(self) -> Buffer:
        """At a fixed point, the sum of the adjoints that the rounds pass back."""
        return replace(self.state.adjoint, primal=self.following)


@dataclass(frozen=True, eq=False)
class Rounds:
    """A loop around the consecutive stages that name it. It runs `count` times, or at most so many."""

    name: str
    count: IndexExpr
    carried: tuple[Carried, ...]
    unsettled: tuple[IndexExpr, IndexExpr] | None = None
    """For a loop that runs until its states are stable, the faults of those and of their adjoints."""


@dataclass(frozen=True, slots=True)
class Stage:
    """Routines that run in turn, when the task wants all of `needs`.

    A `component` computes states, and goes backwards after all else. A `score` is a part of the objective,
    and goes backwards at once. A `result` reads states; a `post-backward` stage reads their adjoints too.
    """

    purpose: Literal["component", "score", "result", "post-backward"]
    needs: tuple[str, ...]
    forward: tuple[Routine, ...]
    backward: tuple[Routine, ...] = ()
    states: tuple[Buffer, ...] = ()
    adjoints: tuple[Buffer, ...] = ()
    """The adjoints that must be zeros before any backward routine runs."""
    unless: tuple[str, ...] = ()
    """The stage does not run when the task wants one of these flags."""
    rounds: Rounds | None = None
    side: Side | None = None
    """The side of a pair whose nodes it takes. The sources of a batch fill its first waves."""


def loops(stages: Iterable[Stage]) -> list[tuple[Rounds | None, list[Stage]]]:
    """The runs of consecutive stages that lie in one loop, or in none."""
    return [(rounds, list(run)) for rounds, run in groupby(stages, lambda stage: stage.rounds)]


@dataclass(frozen=True, slots=True)
class Program:
    """A whole model. `manifest` tells the runtime what to put in each slot of a task."""

    stages: tuple[Stage, ...]
    manifest: Manifest

    def routines(self) -> Iterator[Routine]:
        for stage in self.stages:
            yield from stage.forward + stage.backward

    def statements(self) -> Iterator[Statement]:
        for routine in self.routines():
            yield from routine.statements

    def carried(self) -> list[Carried]:
        return [each for rounds, _ in loops(self.stages) if rounds for each in rounds.carried]

    def with_stages(self, change: Callable[[Stage], Stage]) -> "Program":
        return replace(self, stages=tuple(map(change, self.stages)))
