"""The text of one generated function, and its loops over rows."""

import textwrap
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from recnet.compiler.ir.statements import Routine, Site, Statement
from recnet.compiler.ir.terms import ONCE, Part, Row, Scope, Turn, subterms
from recnet.compiler.printing.terms import Spelling


def when(*needs: str, unless: tuple[str, ...] = ()) -> str:
    """The header of a block that runs if the task wants all of `needs`."""
    tests = [f"task.wanted & {need}" for need in needs] + [f"not task.wanted & {flag}" for flag in unless]
    return f"if {' and '.join(tests)}" if tests else ""


class Lines:
    """Indented lines of code."""

    def __init__(self, depth: int = 0) -> None:
        self.lines: list[str] = []
        self._depth = depth

    def line(self, text: str = "") -> None:
        self.lines.append("    " * self._depth + text if text else "")

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """The lines under `header`; with no header, they stay where they are."""
        if header:
            self.line(f"{header}:")
        self._depth += bool(header)
        yield
        self._depth -= bool(header)


class Function(Lines):
    """A routine's function. It takes the range `first`, `last` of its root scope's rows."""

    def __init__(self, routine: Routine, spell: Spelling) -> None:
        super().__init__(depth=1)
        self.spell, self._routine = spell, routine
        self._names = spell.variables.inner()
        self._locals: dict[str, dict[str, None]] = {"whole": {}, "reals": {}, "vec": {}}
        self._ranges: dict[Scope, tuple[str, str]] = {ONCE: ("0", "1")}
        self._ranges.setdefault(routine.root, ("first", "last"))

    def local(self, type: str, name: str) -> str:
        self._locals[type][name] = None
        return name

    def fresh(self, type: str, thing: Hashable, wish: str) -> str:
        return self.local(type, self._names((type, thing), wish))

    def declarations(self) -> Iterator[str]:
        for type, names in self._locals.items():
            for line in textwrap.wrap(", ".join(names), 90):
                yield f"    cdef {type} {line.removesuffix(',')}"

    def range_of(self, scope: Scope) -> tuple[str, str]:
        """The rows of a scope that belong to this call's rows."""
        if scope not in self._ranges:
            assert scope.parent
            rows, row = f"b.{self.spell.rows(scope)}", self.spell.row(scope)
            if self._routine.order == "all":
                return "0", f"{rows}.used"
            outer = ", ".join(self.range_of(scope.parent))
            first, last = (self.fresh("whole", (scope, end), f"{end}_{row}") for end in ("first", "last"))
            self.line(f"{first} = first_row(&{rows}, {outer})")
            self.line(f"{last} = last_row(&{rows}, {outer})")
            self._ranges[scope] = first, last
        return self._ranges[scope]

    @contextmanager
    def rows(self, scope: Scope, *needed: Part) -> Iterator[None]:
        """A loop over a scope, in which the outer rows and axes that `needed` mentions have their values."""
        if scope is ONCE:
            yield
            return
        spell, (first, last) = self.spell, self.range_of(scope)
        found = set(subterms(*needed))
        assert all(part.scope in scope.chain for part in found if isinstance(part, Row)), "a row out of scope"
        with self.block(f"for {self.local('whole', spell.row(scope))} in range({first}, {last})"):
            chain = scope.chain
            wanted = [s for s in chain if Row(s) in found or any(Turn(axis) in found for axis in s.axes)]
            for inner in chain[: chain.index(wanted[-1]) + 1] if wanted else ():
                row = spell.row(inner)
                for axis in inner.axes:
                    if Turn(axis) in found:
                        turn = self.local("whole", spell.turn(axis))
                        self.line(f"{turn} = b.{spell.captured(inner, axis)}[{row}]")
                if inner is not wanted[-1] and inner.parent:
                    self.line(
                        f"{self.local('whole', spell.row(inner.parent))} = b.{spell.rows(inner)}.owner[{row}]"
                    )
            yield

    @contextmanager
    def turns(self, site: Site, done: int = 0) -> Iterator[None]:
        """Loops over the axes of a site."""
        if done == len(site.axes):
            yield
            return
        axis = site.axes[done]
        header = f"for {self.local('whole', self.spell.turn(axis))} in range({self.spell.whole(axis.count)})"
        with self.block(header), self.turns(site, done + 1):
            yield

    @contextmanager
    def each(self, statement: Statement, *more: Part) -> Iterator[None]:
        """The loops that visit a statement's site."""
        with (
            self.rows(statement.site.scope, *statement.inputs(), *statement.outputs(), *more),
            self.turns(statement.site),
        ):
            yield
