"""Adds the statements of the default local functions to a model."""

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.defaults import Default, default_function
from recnet_dsl.elaboration.edges import Written
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.parameters import declare_parameters
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_generated
from recnet_dsl.span import Span


class DefaultStatements:
    """The statements of the default local functions. Each has the place of its variable's last edge."""

    def __init__(self, elaborator: Elaborator) -> None:
        self._elaborator, self._context = elaborator, elaborator.context
        self._found: dict[str, tuple[Default, Span]] = {}
        self._declared: set[str] = set()

    def declare(self, edges_into: dict[str, list[Written]]) -> None:
        """Declare the parameters that are not declared yet, so that any expression can read them."""
        context = self._context
        for name, edges in edges_into.items():
            if context.variables[name].role == "input":
                continue
            with context.report.attempt():
                default = default_function(context.variables[name], edges, context)
                for parameter, text in default.parameters.items():
                    if parameter not in self._declared:
                        self._declare(parameter, text, edges[-1])
                self._found[name] = default, edges[-1].statement

    def _declare(self, name: str, text: str, last: Written) -> None:
        context = self._context
        if symbol := context.symbols.get(name):
            target = last.edge.target
            raise Mistake(
                "RN003",
                symbol.span,
                f"`{name}` is declared here, and again by the default local function of `{target}`",
                help=f"rename it, or write the equation of `{target}`",
                notes=[(last.target, "these edges have no equation")],
            )
        statement = parse_generated(text, last.statement, context.report)
        assert isinstance(statement, syntax.Param)
        context.symbols[name] = Symbol(name, "param", statement.span, statement)
        self._declared.add(name)
        declare_parameters(self._elaborator, statement)

    def equation(self, name: str) -> syntax.Equation | None:
        if name not in self._found:
            return None
        default, span = self._found[name]
        statement = parse_generated(default.equation, span, self._context.report)
        assert isinstance(statement, syntax.Equation)
        return statement

    def places(self) -> dict[str, Span]:
        return {name: span for default, span in self._found.values() for name in default.parameters}

    def rewrites(self) -> list[tuple[Span, str]]:
        """The statements as text, to follow the line that each edge statement ends on."""
        rewrites = []
        for default, span in self._found.values():
            statements = [*default.parameters.values(), default.equation]
            if hidden := [name for name in default.builtins if name in self._context.symbols]:
                note = (
                    f"The model hides the built-in `{hidden[0]}`, so this cannot be written as a statement:"
                )
                statements = [f"# {text}" for text in (note, *statements)]
            rewrites.append(after_line(span, statements, self._context))
        return rewrites


def after_line(span: Span, statements: list[str], context: Context) -> tuple[Span, str]:
    """The change that puts `statements` after the line on which the statement at `span` ends."""
    lines = context.report.lines
    indent, end = lines[span.line - 1][: span.column - 1], len(lines[span.end_line - 1]) + 1
    return Span(span.end_line, end, span.end_line, end), "".join(f"\n{indent}{text}" for text in statements)
