"""The text of one generated function, and its loops over rows."""

import textwrap
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from recnet.compiler.codegen.spelling import Spelling
from recnet.compiler.ir.statements import Domain, Open, Require, Routine, Statement
from recnet.compiler.ir.terms import ONCE, Buffer, LoopIndex, MemRef, Part, Row, Scope, subterms


def when(*needs: str, unless: tuple[str, ...] = ()) -> str:
    """The header of a block that runs if the task wants all of `needs`."""
    tests = [f"task.wanted & {need}" for need in needs] + [f"not task.wanted & {flag}" for flag in unless]
    return f"if {' and '.join(tests)}" if tests else ""


@dataclass(frozen=True, slots=True)
class Origin:
    """The statement that a line of code belongs to, and the parts of it that the line spells."""

    statement: Statement
    parts: tuple[Part, ...]


class Lines:
    """Indented lines of code."""

    def __init__(self, depth: int = 0) -> None:
        self.lines: list[str] = []
        self.origins: dict[int, Origin] = {}
        """The origins of lines, by their index in `lines`."""
        self._depth = depth

    def line(self, text: str = "") -> None:
        self.lines.append("    " * self._depth + text if text else "")

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """Indent the lines that follow under `header`. With no header, they are not indented."""
        if header:
            self.line(f"{header}:")
        self._depth += bool(header)
        yield
        self._depth -= bool(header)

    def extend(self, other: "Lines") -> None:
        self.origins.update((len(self.lines) + index, origin) for index, origin in other.origins.items())
        self.lines += other.lines

    def spells(self, statement: Statement, *parts: Part) -> None:
        """Note the origin of the last line. With no `parts`, the line spells all that the statement names."""
        parts = parts or (*statement.inputs(), *statement.outputs())
        self.origins[len(self.lines) - 1] = Origin(statement, parts)


class Function(Lines):
    """A routine's function. It takes the range `first`, `last` of its root scope's rows."""

    def __init__(self, routine: Routine, spell: Spelling) -> None:
        super().__init__(depth=1)
        self.spell, self._routine = spell, routine
        # Falling rows read memory in one stream, which the processor can prefetch. But scopes open upwards.
        self._falling = routine.order == "down" and not any(isinstance(s, Open) for s in routine.statements)
        self._names = spell.variables.inner()
        self._locals: dict[str, dict[str, None]] = {
            type: {} for type in ("integer", "reals", "panels", "vec", "double")
        }
        self._arrays: dict[Hashable, list[str]] = {}
        self.sums: dict[MemRef, str] = {}
        """The memory references that the present loop over rows adds to, and their stand-in arrays."""
        self._pointed: dict[str, str] = {}
        self._inside: Scope | None = None
        self._ranges: dict[Scope, tuple[str, str]] = {ONCE: ("0", "1")}
        self._ranges.setdefault(routine.root, ("first", "last"))

    def local(self, type: str, name: str) -> str:
        self._locals[type][name] = None
        return name

    def fresh(self, type: str, thing: Hashable, wish: str) -> str:
        return self.local(type, self._names((type, thing), wish))

    def array(self, thing: Hashable, wish: str, size: int, rows: int = 1) -> str:
        """The start of an array on the stack, with `rows` padded rows."""
        if ("array", thing) not in self._arrays:
            room, name = self._names(("room", thing), f"{wish}_room"), self._names(("array", thing), wish)
            self._arrays["array", thing] = [
                f"Sixteen {room}[{rows * -(-size // 16)}]",
                f"real* {name} = <real*>{room}",
            ]
        return self._names(("array", thing), wish)

    def lanes(self, buffer: Buffer) -> str:
        """An array of vectors, one for each entry of a buffer's rows."""
        name = self._names(("lanes", buffer), f"{self.spell.buffer(buffer)}_lanes")
        self._arrays["lanes", buffer] = [f"vec {name}[{buffer.size}]"]
        return name

    def point(self, name: str, start: str, origin: Origin, *, lasting: bool) -> None:
        """Set a pointer, unless it was set so for this row and is `lasting`."""
        if not (lasting and self._pointed.get(name) == start):
            self.line(f"{name} = {start}")
            self.spells(origin.statement, *origin.parts)
        self._pointed[name] = start if lasting and self.in_row else ""

    @property
    def in_row(self) -> bool:
        """Whether the lines so far are inside a loop over rows."""
        return self._inside is not None

    def declarations(self) -> Iterator[str]:
        for type, names in self._locals.items():
            for line in textwrap.wrap(", ".join(names), 90):
                yield f"    cdef {type} {line.removesuffix(',')}"
        yield from (f"    cdef {line}" for lines in self._arrays.values() for line in lines)

    def range_of(self, scope: Scope) -> tuple[str, str]:
        """The rows of a scope that belong to this call's rows."""
        if scope not in self._ranges and self._routine.order == "all":
            return "0", f"b.{self.spell.rows(scope)}.used"
        ends = ("lowest", "highest") if self._routine.order == "blocks" else ("first", "last")
        for inner in (inner for inner in reversed(scope.chain) if inner not in self._ranges):
            assert inner.parent
            rows, row, outer = (
                f"b.{self.spell.rows(inner)}",
                self.spell.row(inner),
                self._ranges[inner.parent],
            )
            first, last = (self.fresh("integer", (inner, end), f"{end}_{row}") for end in ("first", "last"))
            self.line(f"{first} = {ends[0]}_row(&{rows}, {', '.join(outer)})")
            self.line(f"{last} = {ends[1]}_row(&{rows}, {', '.join(outer)})")
            self._ranges[inner] = first, last
        return self._ranges[scope]

    @contextmanager
    def rows(self, scope: Scope, *needed: Part) -> Iterator[None]:
        """A loop over a scope, in which the outer rows and axes that `needed` mentions have their values."""
        if scope is ONCE or scope is self._inside:
            yield
            return
        spell, (first, last) = self.spell, self.range_of(scope)
        found = set(subterms(*needed))
        assert all(part.scope in scope.chain for part in found if isinstance(part, Row)), "a row out of scope"
        rows = f"range({last} - 1, {first} - 1, -1)" if self._falling else f"range({first}, {last})"
        with self.block(f"for {self.local('integer', spell.row(scope))} in {rows}"):
            chain = scope.chain
            wanted = [s for s in chain if Row(s) in found or any(LoopIndex(axis) in found for axis in s.axes)]
            for inner in chain[: chain.index(wanted[-1]) + 1] if wanted else ():
                row = spell.row(inner)
                for axis in inner.axes:
                    if LoopIndex(axis) in found:
                        iteration = self.local("integer", spell.iteration(axis))
                        self.line(f"{iteration} = b.{spell.captured(inner, axis)}[{row}]")
                if inner is not wanted[-1] and inner.parent:
                    owner = self.local("integer", spell.row(inner.parent))
                    self.line(f"{owner} = b.{spell.rows(inner)}.owner[{row}]")
            self._inside = scope
            yield
            self._inside, self._pointed = None, {}

    @contextmanager
    def iterations(self, domain: Domain, done: int = 0) -> Iterator[None]:
        """Print the loops over the axes of an iteration domain."""
        if done == len(domain.axes):
            yield
            return
        axis = domain.axes[done]
        index = self.local("integer", self.spell.iteration(axis))
        header = f"for {index} in range({self.spell.integer(axis.count)})"
        with self.block(header), self.iterations(domain, done + 1):
            yield

    @contextmanager
    def each(self, statement: Statement) -> Iterator[None]:
        """Print the loops over a statement's iteration domain."""
        with self.rows(statement.domain.scope, *mentioned(statement)), self.iterations(statement.domain):
            yield


def mentioned(statement: Statement) -> list[Part]:
    """All that a statement's lines may name."""
    domain = statement.domain
    at_fault = (
        [Row(domain.scope.root)] if isinstance(statement, Require) and domain.scope.root is not ONCE else []
    )
    return [*statement.inputs(), *statement.outputs(), *(axis.count for axis in domain.axes), *at_fault]
