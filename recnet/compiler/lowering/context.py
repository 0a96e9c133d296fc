"""Emitting statements, each at the outermost site where it may run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from recnet.compiler.ir.layout import is_adjacent, is_costly, lies_side_by_side
from recnet.compiler.ir.reals import ZERO, op
from recnet.compiler.ir.statements import (
    Fold,
    Form,
    Loop,
    Mode,
    Open,
    Product,
    Require,
    SetWhole,
    Site,
    Statement,
    Write,
)
from recnet.compiler.ir.terms import (
    ONCE,
    Axis,
    Bounds,
    Buffer,
    Entry,
    Load,
    Number,
    Op,
    Part,
    Pending,
    Place,
    Row,
    Scope,
    Setting,
    Term,
    Turn,
    Whole,
    subterms,
    weight,
)
from recnet.compiler.ir.wholes import bounds, own_place
from recnet_dsl.expressions import Expr, Read
from recnet_dsl.limits import limits
from recnet_dsl.shifts import Link

# A term is computed again wherever it is used. Past this many operations it is stored instead.
HEAVIEST = 40


@dataclass(frozen=True, slots=True)
class Value:
    """A real array that may not have been computed yet."""

    term: Term
    size: Whole


@dataclass(frozen=True, slots=True)
class Binding:
    """Where a link leads. `entry` is its row among the `per link` inputs."""

    position: Whole
    node: Whole
    entry: Whole


Assignment = Callable[[Read, "Context"], Whole]
"""The value that a read of a hidden variable is supposed to have."""


@dataclass
class Sheet:
    """The statements of one stage so far, and the name and line that new ones take."""

    statements: list[Statement] = field(default_factory=list)
    stored: dict[tuple[Value, Scope], Place] = field(default_factory=dict)
    name: str = ""
    line: int = 0

    @contextmanager
    def about(self, name: str, line: int) -> Iterator[None]:
        before = self.name, self.line
        self.name, self.line = name, line
        yield
        self.name, self.line = before


@dataclass(frozen=True, eq=False)
class Context:
    """The rows that an expression is being lowered for.

    Work may move outwards as far as `floor`, the innermost branch: further out, it would run on rows that do
    not take the branch. Work that reads no row at all runs once.
    """

    sheet: Sheet
    scope: Scope
    floor: Scope
    node: Whole
    axes: tuple[Axis, ...] = ()
    bindings: Mapping[Link, Binding] = field(default_factory=dict)
    assignment: Assignment | None = None
    outer: Context | None = None
    lowered: dict[Expr, Value | Whole] = field(default_factory=dict)

    def site(self, *items: Part, once: bool = True) -> Site:
        """The outermost site at which `items` can be computed."""
        found = subterms(*items)
        scopes = [part.scope for part in found if isinstance(part, Row)]
        scope = ONCE if once and not scopes else max([self.floor, *scopes], key=lambda s: len(s.chain))
        return self.site_in(scope, *items)

    def site_in(self, scope: Scope, *items: Part) -> Site:
        """The site in `scope` that turns every axis that `items` need and that its rows do not fix."""
        needed = [part.axis for part in subterms(*items) if isinstance(part, Turn)]
        fixed = [axis for outer in scope.chain for axis in outer.axes]
        return Site(scope, tuple(axis for axis in self.axes if axis in needed and axis not in fixed))

    @property
    def here(self) -> Site:
        return self.site_in(self.scope, *map(Turn, self.axes))

    def under(self, axis: Axis) -> Context:
        return replace(self, axes=(*self.axes, axis), outer=self, lowered={})

    def binding(self, key: Link, binding: Binding) -> Context:
        return replace(self, bindings={**self.bindings, key: binding})

    def supposing(self, assignment: Assignment) -> Context:
        return replace(self, assignment=assignment, outer=self, lowered={})

    def ragged(
        self, name: str, kind: Literal["links", "assignments"], axis: Axis, condition: Whole
    ) -> Context:
        """A row for each turn of an axis whose length varies, where `condition` holds."""
        scope = self._open(name, kind, Site(self.scope, (*self.here.axes, axis)), condition)
        return replace(self, scope=scope, outer=self, lowered={})

    def branch(self, condition: Whole, name: str = "branch") -> Context:
        """The rows of this context where `condition` holds."""
        if condition == 1:
            return self
        scope = self._open(name, "branch", self.here, condition)
        return replace(self, scope=scope, floor=scope, outer=self, lowered={})

    def _open(
        self, name: str, kind: Literal["branch", "links", "assignments"], site: Site, condition: Whole
    ) -> Scope:
        scope = Scope(name, kind, site.scope, site.axes)
        self.emit(Open(site, scope, condition, line=self.sheet.line))
        return scope

    def emit(self, statement: Statement) -> None:
        self.sheet.statements.append(statement)
        limits.check("operations", len(self.sheet.statements), "the model, with each branch written out,")

    def new(self, site: Site, what: str, size: Whole = 1, bounds: Bounds | None = None) -> Place:
        """A new buffer, named for the present variable and for `what` it holds."""
        return own_place(Buffer(f"{self.sheet.name}_{what}", "work", size, site.scope, site.axes, bounds))

    def store(self, value: Value, what: str = "") -> Place:
        """Compute a value, unless that has been done, and give its place."""
        if isinstance(value.term, Load) and value.term.place.size == value.size:
            return value.term.place
        site = self.site(value.term)
        for scope in self.scope.chain:
            if (value, scope) in self.sheet.stored:
                return self.sheet.stored[value, scope]
        place = self.sheet.stored[value, site.scope] = self.new(
            site, what or _describe(value.term), value.size
        )
        self.assign(site, place, value)
        return place

    def stored(self, value: Value, what: str = "") -> Value:
        """The same value, as a number or a load."""
        return (
            value
            if isinstance(value.term, Number | Setting)
            else Value(Load(self.store(value, what)), value.size)
        )

    def store_whole(self, value: Whole, what: str = "number", site: Site | None = None) -> Whole:
        if isinstance(value, int):
            return value
        site = site or self.site(value)
        place = self.new(site, what, 1, bounds(value))
        self.emit(SetWhole(site, place, value, line=self.sheet.line))
        return Entry(place.buffer, place.row)

    def assign(self, site: Site, place: Place, value: Value, mode: Mode = "set") -> None:
        """Write a value to a place. The matrix products of a sum accumulate there, after its other terms."""
        if mode not in ("set", "add") and has_products(value.term):
            value = self.stored(value)
        rest, products = _split(value.term)
        line = self.sheet.line
        if (
            products
            and mode == "set"
            and rest == ZERO
            and not products[0].matrix.guards + products[0].vector.guards
        ):
            self.emit(_product(site, place, products.pop(0), "set", line))
        elif rest != ZERO or mode != "add":
            self._loop(site, value.size, Write(place, rest, mode))
        for product in products:
            self.emit(_product(site, place, product, "add", line))

    def _loop(self, site: Site, size: Whole, write: Write) -> None:
        # A scalar function runs on a vector of rows at a time, if its operands and result lie side by side.
        if size == 1 and site.scope is not ONCE and is_costly(write.value):
            result = self.new(site, _describe(write.value))
            value = self._gathered(site, write.value)
            if not lies_side_by_side(write.place, site):
                self.emit(Loop(site, 1, (Write(result, value),), line=self.sheet.line))
                value = Load(result)
            write = replace(write, value=value)
        self.emit(Loop(site, size, (write,), line=self.sheet.line))

    def _gathered(self, site: Site, term: Term) -> Term:
        if isinstance(term, Op) and is_costly(term):
            return Op(term.op, tuple(self._gathered(site, arg) for arg in term.args))
        if is_adjacent(term, site):
            return term
        place = self.new(site, _describe(term))
        self.emit(Loop(site, 1, (Write(place, term),), line=self.sheet.line))
        return Load(place)

    def apply(self, name: str, *operands: Value | float) -> Value:
        """An elementwise operation, left to be fused with the next where that repeats no work."""
        args = [arg if isinstance(arg, Value) else Value(Number(float(arg)), 1) for arg in operands]
        size = next((arg.size for arg in args if arg.size != 1), 1)
        site = self.site(*(arg.term for arg in args))
        heavy = sum(weight(arg.term) for arg in args) >= HEAVIEST

        def ready(arg: Value) -> Term:
            inline = arg.size == size and not heavy and self.site(arg.term) == site
            if has_products(arg.term):
                inline = inline and name == "add"
            return arg.term if inline or isinstance(arg.term, Load) else self.stored(arg).term

        return Value(op(name, *map(ready, args)), size)

    def fold(self, fold: Fold, value: Value) -> Value:
        """One scalar from all entries of a value."""
        if (value.size == 1 and fold in ("sum", "max")) or value.term == ZERO:
            return Value(value.term, 1)
        if has_products(value.term) or fold == "max":
            value = self.stored(value)
        site = self.site(value.term)
        place = self.new(site, "total" if fold == "sum" else fold)
        self.emit(Loop(site, value.size, (Write(place, value.term, "set", fold),), line=self.sheet.line))
        return Value(Load(place), 1)

    def require(self, condition: Whole, fault: int) -> None:
        if condition != 1:
            self.emit(Require(self.site(condition, once=False), condition, fault, line=self.sheet.line))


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


def _product(site: Site, place: Place, pending: Pending, mode: Mode, line: int) -> Product:
    form: Form = "transposed" if pending.transposed else "plain"
    return Product(site, form, place, pending.matrix, pending.vector, mode, pending.stride, line=line)


def _split(term: Term) -> tuple[Term, list[Pending]]:
    """A sum as its elementwise part and its matrix products."""
    if isinstance(term, Pending):
        return ZERO, [term]
    if not (isinstance(term, Op) and has_products(term)):
        return term, []
    (left, these), (right, those) = map(_split, term.args)
    return op(term.op, left, right), these + those
