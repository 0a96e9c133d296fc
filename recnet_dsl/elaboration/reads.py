"""Names in expressions, and the shifts that stand before them."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

from recnet_dsl.diagnostics.report import Mistake, Reported
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.distributions import DISTRIBUTIONS
from recnet_dsl.elaboration.functions import CONSTANTS, FUNCTIONS
from recnet_dsl.elaboration.operators import number
from recnet_dsl.elaboration.other_nodes import node_link
from recnet_dsl.elaboration.paths import Move, shift_of
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import BOOLEAN, INTEGER, Invalid, constant_integer
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import NEUTRAL, Link, Shift
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Open, Real

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator

FACTS = ("leaf", "supersource", "outdegree", "indegree", "depth", "height", "position")
BUILTINS = (*FUNCTIONS, *DISTRIBUTIONS, "log_density")
"""All that a model can call without declaring it."""


def is_known(name: str, scope: Scope, context: Context) -> bool:
    return name in scope.names or name in context.symbols or name in context.doubtful or name in FACTS


def read_name(elaborator: Elaborator, node: syntax.Name, scope: Scope, want: Categorical | None) -> e.Expr:
    context, name = elaborator.context, node.text
    if name in scope.names:
        return scope.names[name]
    symbol = context.symbols.get(name)
    if want and (code := elaborator.labels.find(name, want)) is not None:
        variable = context.variables.get(name)
        if not (variable and variable.type == want) and not (symbol and symbol.kind == "let"):
            return e.Constant(code, type=want, span=node.span)
    if symbol is None:
        return _undeclared(elaborator, node, scope, want)
    context.used.add(name)
    if symbol.kind == "const":
        constant = elaborator.definitions.get(symbol, node.span)
        return number(constant.value, node.span) if isinstance(constant, e.Constant) else constant
    if isinstance(symbol.statement, syntax.Fn):
        raise _function_as_value(node, symbol.noun)
    scope.require_variable(node.span, f"{symbol.noun} such as `{name}`")
    if symbol.kind == "let":
        return elaborator.definitions.get(symbol, node.span)
    if symbol.kind == "param":
        return _parameter(name, node.span, context)
    return _read(symbol, NEUTRAL, node.span, context)


def _parameter(name: str, span: Span, context: Context) -> e.Expr:
    """A parameter, or this node's row of a parameter per node."""
    if name not in context.parameters:
        raise Reported
    parameter = context.parameters[name]
    whole = e.Param(name, type=Real(parameter.shape), span=span)
    if not parameter.per_node:
        return whole
    node = e.Fact("node", type=INTEGER, span=span)
    return e.Index(whole, node, 0, "error", type=Real(parameter.shape[1:]), span=span)


def _undeclared(elaborator: Elaborator, node: syntax.Name, scope: Scope, want: Categorical | None) -> e.Expr:
    context, name = elaborator.context, node.text
    if name in context.doubtful or (scope.rehearsal and elaborator.labels.types_with([name])):
        raise Reported
    if name in FACTS:
        scope.require_variable(node.span, f"the structural fact `{name}`")
        if name == "position" and context.known_class().kind == "dags":
            message = "`position` is a node's place under its parent, but a node of a DAG may have several"
            help = "in `sum(k in parents: ...)`, `k` is its place under each"
            raise Mistake(
                "RN004",
                node.span,
                message,
                help=help,
                notes=[(context.header["kind"], "the class is set here")],
            )
        fact: Any = name
        return e.Fact(fact, type=BOOLEAN if name in ("leaf", "supersource") else INTEGER, span=node.span)
    if name in CONSTANTS:
        return number(CONSTANTS[name], node.span)
    if name in BUILTINS and not elaborator.labels.types_with([name]):
        raise _function_as_value(node, "a distribution" if name in DISTRIBUTIONS else "a function", "RN002")
    mistake = context.unknown(node, chain(scope.names, FACTS, (want and want.labels) or ()))
    if not context.report.crowded and elaborator.labels.types_with([name]):
        mistake.help = f"`{name}` is a label: it stands in a `match`, opposite `==`, or defines its variable"
    elif want and isinstance(want.size, Open) and not mistake.help:
        mistake.help = f'for a value of `{want.size.alphabet}`, write `"{name}"`'
    raise mistake


def _function_as_value(node: syntax.Name, noun: str, code: str = "RN004") -> Mistake:
    return Mistake(
        code, node.span, f"`{node.text}` is {noun}, not a value", help=f"call it: `{node.text}(...)`"
    )


def _read(symbol: Symbol, shift: Shift, span: Span, context: Context) -> e.Expr:
    variable = context.variable(symbol.name)
    if variable.per_link:
        message = (
            f"`{symbol.name}` has a value per link, so it is read as `{symbol.name}[k]`, without a shift"
        )
        help = f"read it in a reduction: `sum(k in children: ... {symbol.name}[k])`"
        raise Mistake("RN004", span, message, help=help, notes=[symbol.note])
    if variable.per_structure and shift.steps:
        raise shifted_per_structure(symbol, span)
    return e.Read(symbol.name, shift, type=variable.type, span=span)


def shifted_per_structure(symbol: Symbol, span: Span) -> Mistake:
    message = f"`{symbol.name}` is per structure, so it cannot be shifted"
    help = "it is the same at every node: drop the shift"
    return Mistake("RN111", span, message, help=help, notes=[symbol.note])


def read_link(elaborator: Elaborator, node: syntax.Index, scope: Scope) -> e.Expr | None:
    """The `e[k]` that `node` starts with, if `e` is a `per link` input."""
    context, array = elaborator.context, node.array
    if not isinstance(array, syntax.Name) or array.text in scope.names:
        return None
    variable = context.variables.get(array.text)
    if not (variable and variable.per_link) or isinstance(node.subscripts[0], syntax.Slice):
        return None
    context.used.add(variable.name)
    link = elaborator.value(node.subscripts[0], scope)
    if node_link(link.expr):
        message = f"`{variable.name}` has a value per link, but {link.text} is a node"
        help = f"let a state add it up over the links of each node: `sum(k in children: {variable.name}[k])`"
        raise Mistake("RN004", link.span, message, help=help)
    if not isinstance(link.expr, e.LinkPosition):
        raise link.misfit(f"the link of a reduction, since `{variable.name}` has a value per link")
    return e.LinkRead(variable.name, link.expr.link, type=variable.type, span=node.span)


def read_shifted(
    elaborator: Elaborator, node: syntax.Shifted, scope: Scope, want: Categorical | None
) -> e.Expr:
    context, name = elaborator.context, node.name.text
    shift = None
    with context.report.attempt():
        shift = check_path(elaborator, node.path, scope)
    symbol = None if name in scope.names else context.symbols.get(name)
    if symbol is None and name not in scope.names and name not in FACTS:
        context.symbol(node.name)
    if symbol is None or not symbol.is_variable:
        local = "a link" if isinstance(scope.names.get(name), e.LinkPosition) else "the argument of a `fn`"
        noun = symbol.noun if symbol else local if name in scope.names else "a structural fact"
        shared = symbol and symbol.kind in ("param", "const")
        if name in context.parameters and context.parameters[name].per_node:
            shared = False
        raise Mistake(
            "RN004",
            node.name.span,
            f"only a declared variable can be shifted, and `{name}` is {noun}",
            "no variable",
            help="it is the same at every node: drop the shift"
            if shared
            else "compute it as a `state`, and shift that",
            notes=[symbol.note] if symbol else [],
        )
    context.used.add(name)
    scope.require_variable(node.span, f"{symbol.noun} such as `{name}`")
    if shift is None:
        raise Reported
    return _read(symbol, shift, node.span, context)


def check_path(elaborator: Elaborator, path: syntax.Path, scope: Scope, free_links: bool = False) -> Shift:
    """The shift that `path` spells. In an `edge`, `free_links` lets `q[k]` stand without a reduction."""
    context, moves = elaborator.context, []
    for step in path.steps:
        if step.neutral:
            continue
        power = 1
        if step.exponent:
            power = constant_integer(elaborator.value(step.exponent, scope), "the power of a shift")
        start = step.span
        letters = context.report.text_at(start) or "q"
        width = len(letters.partition("^")[0].rstrip()) if step.position else len(letters)
        span = start if scope.generated else Span(start.line, start.column, start.line, start.column + width)
        position: str | int | Link | None = step.position or None
        if step.position.isdigit():
            position = int(step.position.lstrip("0")[:19] or 0)
        if step.link:
            if step.position:
                raise Mistake(
                    "RN001", step.span, "a shift has a position or a link, not both", help="write `q[k]`"
                )
            position = _link(elaborator, step.link, power, scope, free_links)
        moves.append(Move(position, power, span))
    return shift_of(moves, path.span, context)


def _link(elaborator: Elaborator, node: syntax.Node, power: int, scope: Scope, free: bool) -> int | Link:
    context = elaborator.context
    if isinstance(node, syntax.Name):
        symbol = context.symbols.get(node.text)
        if free and not (symbol and symbol.kind == "const"):
            return Link(node.text, "children" if power < 0 else "parents", 0)
        if not is_known(node.text, scope, context):
            help = f"a link belongs to a reduction: `sum({node.text} in children: ...)`"
            raise Mistake("RN002", node.span, f"unknown link `{node.text}`", "not declared", help=help)
    value = elaborator.value(node, scope)
    if isinstance(value.expr, e.LinkPosition):
        return value.expr.link
    if not isinstance(value.expr, e.Constant | Invalid):
        raise value.misfit("the link of a reduction, or a constant")
    return constant_integer(value, "the position of a child")
