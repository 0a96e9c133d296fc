"""The starts of the states with rounds: those that a model gives, and the defaults."""

import json

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context
from recnet_dsl.elaboration.default_statements import after_line
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.equations import check_equation
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.network.network import Equation
from recnet_dsl.parsing import syntax
from recnet_dsl.parsing.parser import parse_generated
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Open


def check_starts(
    elaborator: Elaborator, statements: list[syntax.Start]
) -> tuple[dict[str, Equation], list[tuple[Span, str]]]:
    """The start of each state with rounds, and the text that writes the defaults out."""
    context, given, rewrites = elaborator.context, {}, []
    places: dict[str, Span] = {}
    for statement in statements:
        for target in statement.targets:
            with context.report.attempt():
                name = target.name
                _require_rounds(name, context)
                if places.setdefault(name.text, name.span) != name.span:
                    message = f"the start of `{name.text}` is defined twice"
                    raise Mistake(
                        "RN003", name.span, message, "again here", notes=[(places[name.text], "first here")]
                    )
                given[name.text] = check_equation(elaborator, statement, target, Scope())
    for variable in context.variables.values():
        if variable.rounds and variable.name not in given and variable.name not in context.doubtful:
            with context.report.attempt():
                text, span = _default(variable, context), context.symbols[variable.name].statement.span
                default = parse_generated(text, span, context.report)
                assert isinstance(default, syntax.Start)
                given[variable.name] = check_equation(
                    elaborator, default, default.targets[0], Scope(generated=True)
                )
                rewrites.append(after_line(span, [text], context))
    return {name: given[name] for name in context.variables if name in given}, rewrites


def _require_rounds(name: syntax.Name, context: Context) -> None:
    symbol = context.symbol(name)
    if symbol.kind != "state":
        help = "a parameter's start goes in its declaration, after `=`" if symbol.kind == "param" else None
        message = f"only a state with rounds has a start, and `{name.text}` is {symbol.noun}"
        raise Mistake("RN115", name.span, message, help=help, notes=[symbol.note])
    if not context.variable(name.text).rounds:
        help = "declare it `for R rounds`; or, for its value where a shift finds no node, write `frontier`"
        message = f"`{name.text}` has no rounds, so it has no start"
        raise Mistake("RN115", name.span, message, help=help, notes=[(symbol.span, "computed once")])


def _default(variable: Variable, context: Context) -> str:
    """The statement that starts a state at zeros, or at its first value."""
    target, type = variable.name + "[k]" * variable.per_link, variable.type
    if isinstance(type, Categorical) and isinstance(type.size, Open):
        message = f"the values of `{variable.name}` come from the data, so it has no default start"
        raise Mistake(
            "RN005", context.symbols[variable.name].span, message, help=f"write `start {target} = ...`"
        )
    if isinstance(type, Categorical) and type.labels:
        return f"start {target} = {json.dumps(type.labels[0], ensure_ascii=False)}"
    return f"start {target} = 0"
