"""What the checker knows of a model so far: its names, its class, and the declarations that passed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from recnet_dsl.declarations import Parameter, StructureClass, Variable
from recnet_dsl.diagnostics.report import Mistake, Note, Report, Reported
from recnet_dsl.network.expressions import Expr
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span

AxisKind = Literal["plain", "position", "nil"]

_NOUNS = {
    "const": "a constant",
    "input": "an input",
    "state": "a state",
    "output": "an output",
    "param": "a parameter",
    "let": "a `let`",
    "fn": "a function",
    "distribution": "a distribution",
}


@dataclass(frozen=True, slots=True)
class Symbol:
    """A declared name. `kind` is the word that opens its `statement`."""

    name: str
    kind: str
    span: Span
    statement: syntax.Node

    @property
    def noun(self) -> str:
        return _NOUNS[self.kind]

    @property
    def is_variable(self) -> bool:
        return self.kind in ("input", "state", "output")

    @property
    def note(self) -> Note:
        return self.span, f"declared as {self.noun}"


@dataclass(eq=False)
class Context:
    """A symbol that is missing from `variables` or `parameters` had a mistake in its declaration."""

    report: Report
    symbols: dict[str, Symbol] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    """Names that a faulty statement may have declared or defined. Their absence is no further mistake."""
    used: set[str] = field(default_factory=set)
    never_nil: set[str] = field(default_factory=set)
    """The variables that some check took to have a value at each node that exists."""
    structures: StructureClass | None = None
    """The class that the header declares, or None if the header has a mistake."""
    generates: bool = False
    has_source: bool = False
    """Whether it generates, and its header has `over`. That gives the class `structures`."""
    targets: StructureClass | None = None
    """The class after `generates`, or None if there is none or it has a mistake."""
    in_source: bool = False
    """Whether the expression that is being checked defines a variable of the source."""
    header: dict[str, Span] = field(default_factory=dict)
    """The places in the header of its `name`, `kind`, `outdegree`, `indegree` and `targets`."""
    variables: dict[str, Variable] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    axes: dict[str, tuple[AxisKind, ...]] = field(default_factory=dict)
    """The kind of each axis of each variable and parameter, as it was declared."""
    derived_axes: dict[tuple[Expr, int], AxisKind] = field(default_factory=dict)
    """The kind of each axis of a `Call`, and of those of other expressions that have been asked for."""
    moved: int = 0
    """The operations so far in the expressions that are read at another node, each of which is copied."""

    def declare(self, statement: syntax.Node) -> None:
        """Enter the names that `statement` introduces."""
        if isinstance(statement, syntax.Broken):
            self.doubtful.update(statement.names)
        for kind, name in _introduced(statement):
            if first := self.symbols.get(name.text):
                message = f"`{name.text}` is declared twice"
                self.report.add(Mistake("RN003", name.span, message, "again here", notes=[first.note]))
                self.doubtful.add(name.text)
            else:
                self.symbols[name.text] = Symbol(name.text, kind, name.span, statement)

    def owns(self, statement: syntax.Node, name: syntax.Name) -> bool:
        """Whether this is the declaration of `name` that counts: the first."""
        symbol = self.symbols[name.text]
        return symbol.statement is statement and symbol.span == name.span

    def symbol(self, name: syntax.Name, others: Iterable[str] = ()) -> Symbol:
        """The declaration of `name`. `others` are further names that could stand in its place."""
        if symbol := self.symbols.get(name.text):
            return symbol
        if name.text in self.doubtful:
            raise Reported
        raise self.unknown(name, others)

    def unknown(self, name: syntax.Name, others: Iterable[str]) -> Mistake:
        help = self.report.suggest(name.text, chain(self.symbols, others))
        return Mistake("RN002", name.span, f"unknown name `{name.text}`", "not declared", help=help)

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            raise Reported
        return self.variables[name]

    def known_class(self) -> StructureClass:
        if self.structures is None:
            raise Reported
        return self.structures

    @property
    def in_target(self) -> bool:
        """Whether the expression that is being checked is computed at a generated node."""
        return self.generates and not self.in_source

    def on_graphs(self, variable: Variable) -> bool:
        """Whether the structures whose nodes have `variable` may have cycles."""
        return self.over_graphs and variable.side != "target"

    @property
    def over_graphs(self) -> bool:
        """Whether the structures may have cycles."""
        return self.structures is not None and self.structures.kind == "graphs"

    @property
    def usual_range(self) -> str:
        """The range that a help suggests."""
        return "neighbors" if self.over_graphs else "children"

    def outdegree(self, span: Span, what: str) -> int:
        """The bound on the outdegree, which `what` cannot do without."""
        structures = self.known_class()
        if structures.outdegree:
            return structures.outdegree
        if structures.outdegree == 0:
            message = f"{what} needs child positions, but these nodes have no children"
            raise Mistake("RN004", span, message, notes=[self.bound_note()])
        raise Mistake(
            "RN004",
            span,
            f"{what} needs a declared outdegree",
            help=f"declare one, as in `over {structures.kind}(outdegree = 2)`",
            notes=[(self.header["kind"], "no outdegree here")],
        )

    def bound_note(self) -> Note:
        """The place in the header that fixes the outdegree."""
        if "outdegree" in self.header:
            return self.header["outdegree"], "the limit is set here"
        return self.header["kind"], "the class is set here"


def _introduced(statement: syntax.Node) -> list[tuple[str, syntax.Name]]:
    if isinstance(statement, syntax.Variable):
        return [(statement.role, name) for name in statement.names]
    if isinstance(statement, syntax.Const | syntax.Param | syntax.Let):
        return [(type(statement).__name__.lower(), name) for name in statement.names]
    if isinstance(statement, syntax.Fn):
        return [(type(statement).__name__.lower(), statement.name)]
    return []
