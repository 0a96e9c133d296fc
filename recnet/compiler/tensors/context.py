"""A context emits statements, each in the outermost iteration domain where it may run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from recnet.compiler.ir.indices import bounds, calc, own_ref
from recnet.compiler.ir.reals import ZERO, op
from recnet.compiler.ir.statements import (
    Domain,
    Fold,
    Form,
    Loop,
    Mode,
    Open,
    Product,
    Require,
    SetIndex,
    Statement,
    Write,
)
from recnet.compiler.ir.terms import (
    ONCE,
    Axis,
    Bags,
    Bounds,
    Buffer,
    Entry,
    IndexExpr,
    Load,
    LoopIndex,
    MemRef,
    Number,
    Op,
    Part,
    Pending,
    Row,
    Scope,
    Setting,
    Term,
    Truth,
    subterms,
    weight,
)
from recnet.compiler.tensors.layout import is_adjacent, is_costly, lies_side_by_side
from recnet_dsl.limits import limits
from recnet_dsl.network.expressions import Expr, Read
from recnet_dsl.network.shifts import Link

# A term is computed again wherever it is used. Past this many operations it is stored instead.
HEAVIEST = 40

Ragged = Literal["links", "assignments", "runs", "pooled", "neighbors", "members"]


@dataclass(frozen=True, slots=True)
class Value:
    """A real array that may not have been computed yet."""

    term: Term
    size: IndexExpr


@dataclass(frozen=True, slots=True)
class Binding:
    """Where a link leads. `entry` is its row among the `per link` inputs, or a member's among all bags'."""

    position: IndexExpr
    node: IndexExpr
    entry: IndexExpr
    end: IndexExpr | None = None
    """Under `neighbors`, the row of the link's end at the present node."""


Assignment = Callable[[Read, "Context"], Value | IndexExpr]
"""A function that gives the value that a read of a hidden variable is supposed to have."""


@dataclass
class Builder:
    """The statements of one stage so far, and the name and line that new ones take."""

    fault: Callable[[str, int, str, tuple[Axis, ...]], IndexExpr]
    """A function that numbers a fault, from its reason, its line, its kind of location and its loops."""
    statements: list[Statement] = field(default_factory=list)
    stored: dict[tuple[Value, Scope], MemRef] = field(default_factory=dict)
    name: str = ""
    line: int = 0
    blamed: int = 0
    """The line that a fault is reported at, where that is not the statement's first."""
    defer: Callable[[Context, IndexExpr, str, int], None] | None = None
    """If set, this function takes each requirement, with its reason and line, and none is emitted."""
    called: dict[object, MemRef] = field(default_factory=dict)
    """The result of each kernel call or copy so far, by what it was made from."""

    @contextmanager
    def about(self, name: str, line: int) -> Iterator[None]:
        before = self.name, self.line
        self.name, self.line = name, line
        yield
        self.name, self.line = before

    @contextmanager
    def blaming(self, line: int) -> Iterator[None]:
        before, self.blamed = self.blamed, line
        yield
        self.blamed = before


@dataclass(frozen=True, eq=False)
class Context:
    """The rows that an expression is being lowered for.

    Work may move outwards as far as `outermost`, the innermost branch: further out, it would run on rows
    that do not take the branch. Work that reads no row at all runs once.
    """

    builder: Builder
    scope: Scope
    outermost: Scope
    node: IndexExpr
    axes: tuple[Axis, ...] = ()
    bindings: Mapping[Link, Binding] = field(default_factory=dict)
    assignment: Assignment | None = None
    outer: Context | None = None
    lowered: dict[Expr, Value | IndexExpr] = field(default_factory=dict)

    def domain(self, *items: Part, once: bool = True) -> Domain:
        """The outermost iteration domain in which `items` can be computed."""
        found = subterms(*items)
        scopes = [part.scope for part in found if isinstance(part, Row)]
        scope = ONCE if once and not scopes else max([self.outermost, *scopes], key=lambda s: len(s.chain))
        return self.domain_in(scope, *items)

    def domain_in(self, scope: Scope, *items: Part) -> Domain:
        """The iteration domain in `scope` with each axis that `items` need and its rows do not fix."""
        needed = [part.axis for part in subterms(*items) if isinstance(part, LoopIndex)]
        fixed = [axis for outer in scope.chain for axis in outer.axes]
        return Domain(scope, tuple(axis for axis in self.axes if axis in needed and axis not in fixed))

    @property
    def depth(self) -> int:
        """How many contexts this one lies in."""
        return 1 + self.outer.depth if self.outer else 0

    @property
    def here(self) -> Domain:
        return self.domain_in(self.scope, *map(LoopIndex, self.axes))

    def under(self, axis: Axis) -> Context:
        return replace(self, axes=(*self.axes, axis), outer=self, lowered={})

    def binding(self, key: Link, binding: Binding) -> Context:
        return replace(self, bindings={**self.bindings, key: binding})

    def supposing(self, assignment: Assignment) -> Context:
        return replace(self, assignment=assignment, outer=self, lowered={})

    def ragged(
        self, name: str, kind: Ragged, axis: Axis, condition: IndexExpr, bags: Bags | None = None
    ) -> Context:
        """A context with a row for each iteration of an axis of varying length where `condition` holds."""
        scope = self._open(name, kind, Domain(self.scope, (*self.here.axes, axis)), condition, bags)
        return replace(self, scope=scope, outer=self, lowered={})

    def branch(self, condition: IndexExpr, name: str = "branch") -> Context:
        """The rows of this context where `condition` holds."""
        if condition == 1:
            return self
        scope = self._open(name, "branch", self.here, condition)
        return replace(self, scope=scope, outermost=scope, outer=self, lowered={})

    def _open(
        self,
        name: str,
        kind: Ragged | Literal["branch"],
        domain: Domain,
        condition: IndexExpr,
        bags: Bags | None = None,
    ) -> Scope:
        scope = Scope(name, kind, domain.scope, domain.axes, bags)
        self.emit(Open(domain, scope, condition, line=self.builder.line))
        return scope

    def emit(self, statement: Statement) -> None:
        self.builder.statements.append(statement)
        limits.check("operations", len(self.builder.statements), "the model, with each branch written out,")

    def new(self, domain: Domain, what: str, size: IndexExpr = 1, bounds: Bounds | None = None) -> MemRef:
        """A new buffer, named for the present variable and for `what` it holds."""
        return own_ref(Buffer(f"{self.builder.name}_{what}", "work", size, domain.scope, domain.axes, bounds))

    def store(self, value: Value, what: str = "") -> MemRef:
        """Compute a value, unless that has been done, and give its memory reference."""
        if isinstance(value.term, Load) and value.term.ref.size == value.size:
            return value.term.ref
        domain = self.domain(value.term)
        for scope in self.scope.chain:
            if (value, scope) in self.builder.stored:
                return self.builder.stored[value, scope]
        ref = self.builder.stored[value, domain.scope] = self.new(
            domain, what or _describe(value.term), value.size
        )
        self.assign(domain, ref, value)
        return ref

    def stored(self, value: Value, what: str = "") -> Value:
        """The same value, as a number or a load."""
        return (
            value
            if isinstance(value.term, Number | Setting)
            else Value(Load(self.store(value, what)), value.size)
        )

    def store_index(self, value: IndexExpr, what: str = "number", domain: Domain | None = None) -> IndexExpr:
        if isinstance(value, int):
            return value
        domain = domain or self.domain(value)
        ref = self.new(domain, what, 1, bounds(value))
        self.emit(SetIndex(domain, ref, value, line=self.builder.line))
        return Entry(ref.buffer, ref.row)

    def assign(self, domain: Domain, ref: MemRef, value: Value, mode: Mode = "set") -> None:
        """Write a value to `ref`. The matrix products of a sum accumulate there, after its other terms."""
        if mode not in ("set", "add") and has_products(value.term):
            value = self.stored(value)
        rest, products = _split(value.term)
        line = self.builder.line
        if (
            products
            and mode == "set"
            and rest == ZERO
            and not products[0].matrix.guards + products[0].vector.guards
        ):
            self.emit(_product(domain, ref, products.pop(0), "set", line))
        elif rest != ZERO or mode != "add":
            self._loop(domain, value.size, Write(ref, rest, mode))
        for product in products:
            self.emit(_product(domain, ref, product, "add", line))

    def _loop(self, domain: Domain, size: IndexExpr, write: Write) -> None:
        # A scalar function runs on a vector of rows at a time, if its operands and result lie side by side.
        if size == 1 and domain.scope is not ONCE and is_costly(write.value):
            result = self.new(domain, _describe(write.value))
            value = self._gathered(domain, write.value)
            if not lies_side_by_side(write.ref, domain):
                self.emit(Loop(domain, 1, (Write(result, value),), line=self.builder.line))
                value = Load(result)
            write = replace(write, value=value)
        self.emit(Loop(domain, size, (write,), line=self.builder.line))

    def _gathered(self, domain: Domain, term: Term) -> Term:
        if isinstance(term, Op) and is_costly(term):
            return Op(term.op, tuple(self._gathered(domain, arg) for arg in term.args))
        if is_adjacent(term, domain):
            return term
        ref = self.new(domain, _describe(term))
        self.emit(Loop(domain, 1, (Write(ref, term),), line=self.builder.line))
        return Load(ref)

    def apply(self, name: str, *operands: Value | float) -> Value:
        """An elementwise operation, left to be fused with the next where that repeats no work."""
        args = [arg if isinstance(arg, Value) else Value(Number(float(arg)), 1) for arg in operands]
        size = next((arg.size for arg in args if arg.size != 1), 1)
        domain = self.domain(*(arg.term for arg in args))
        heavy = sum(weight(arg.term) for arg in args) >= HEAVIEST

        def ready(arg: Value) -> Term:
            inline = arg.size == size and not heavy and self.domain(arg.term) == domain
            if has_products(arg.term):
                inline = inline and name == "add"
            return arg.term if inline or isinstance(arg.term, Load) else self.stored(arg).term

        return Value(op(name, *map(ready, args)), size)

    def fold(self, fold: Fold, value: Value) -> Value:
        """Reduce all entries of a value to one scalar."""
        if (value.size == 1 and fold in ("sum", "max")) or value.term == ZERO:
            return Value(value.term, 1)
        if has_products(value.term) or fold == "max":
            value = self.stored(value)
        domain = self.domain(value.term)
        ref = self.new(domain, "total" if fold == "sum" else fold)
        self.emit(Loop(domain, value.size, (Write(ref, value.term, "set", fold),), line=self.builder.line))
        return Value(Load(ref), 1)

    def require(self, condition: IndexExpr, reason: str, line: int = 0) -> None:
        """Report a fault, with its structure, node and line, wherever `condition` does not hold."""
        builder = self.builder
        line = line or builder.blamed or builder.line
        if condition != 1 and builder.defer:
            builder.defer(self, condition, reason, line)
        elif condition != 1:
            at = {"once": "model", "structures": "structure"}.get(self.scope.root.kind, "node")
            fault = builder.fault(reason, line, at, self.axes)
            self.emit(Require(self.domain(condition, fault, once=False), condition, fault, line=builder.line))

    def refuse(self, wrong: Value, reason: str, line: int = 0) -> None:
        """Report a fault wherever an entry of `wrong` is not zero."""
        if wrong.term != ZERO:
            self.require(calc("not", Truth(self.store(self.fold("sum", wrong), "wrong"))), reason, line)


def has_products(term: Term) -> bool:
    return isinstance(term, Pending) or (isinstance(term, Op) and any(map(has_products, term.args)))


def _describe(term: Term) -> str:
    if has_products(term):
        return "affine"
    return (
        {"add": "sum", "sub": "difference", "neg": "negated"}.get(term.op, term.op)
        if isinstance(term, Op)
        else "copy"
    )


def _product(domain: Domain, ref: MemRef, pending: Pending, mode: Mode, line: int) -> Product:
    form: Form = "transposed" if pending.transposed else "plain"
    return Product(domain, form, ref, pending.matrix, pending.vector, mode, pending.stride, line=line)


def _split(term: Term) -> tuple[Term, list[Pending]]:
    """Split a sum into its elementwise part and its matrix products."""
    if isinstance(term, Pending):
        return ZERO, [term]
    if not (isinstance(term, Op) and has_products(term)):
        return term, []
    (left, these), (right, those) = map(_split, term.args)
    return op(term.op, left, right), these + those
