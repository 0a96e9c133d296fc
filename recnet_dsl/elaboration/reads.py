"""Names in expressions, and the shifts that stand before them."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

from recnet_dsl.declarations import SHAPE
from recnet_dsl.diagnostics.report import Mistake, Reported
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.distributions import DISTRIBUTIONS
from recnet_dsl.elaboration.functions import CONSTANTS, FUNCTIONS
from recnet_dsl.elaboration.operators import number
from recnet_dsl.elaboration.other_nodes import node_link
from recnet_dsl.elaboration.paths import SEVERAL_PARENTS, Move, shift_of
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import BOOLEAN, INTEGER, Bag, Invalid, constant_integer
from recnet_dsl.network import expressions as e
from recnet_dsl.network.shifts import NEUTRAL, Link, Shift
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Open, Real

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator

ROUND_AND_DEGREE = ("round", "degree")
FACTS = ("leaf", "supersource", "outdegree", "indegree", "depth", "height", "position", *ROUND_AND_DEGREE)
BUILTINS = (*FUNCTIONS, *DISTRIBUTIONS, "log_density", "len")
"""All that a model can call without declaring it."""


def is_known(name: str, scope: Scope, context: Context) -> bool:
    return name in scope.names or name in context.symbols or name in context.doubtful or name in FACTS


def read_name(elaborator: Elaborator, node: syntax.Name, scope: Scope, want: Categorical | None) -> e.Expr:
    context, name = elaborator.context, node.text
    if name in scope.names:
        return scope.names[name]
    # The source is given whole, so its shape is a matter of fact.
    symbol = None if context.in_source and name in SHAPE else context.symbols.get(name)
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
        return _fact(node, scope, context)
    if name in CONSTANTS:
        return number(CONSTANTS[name], node.span)
    if name in BUILTINS and not elaborator.labels.types_with([name]):
        raise _function_as_value(node, "a distribution" if name in DISTRIBUTIONS else "a function", "RN002")
    mistake = context.unknown(node, chain(scope.names, FACTS, (want and want.labels) or ()))
    if not context.report.crowded and elaborator.labels.types_with([name]):
        mistake.help = f"`{name}` is a label: it stands in a `match`, opposite `==`, or defines its variable"
    elif name == "last" and context.generates:
        mistake.help = "`last` is known only where the target draws it, with `last ~ ...`"
    elif want and isinstance(want.size, Open) and not mistake.help:
        mistake.help = f'for a value of `{want.size.alphabet}`, write `"{name}"`'
    raise mistake


def _fact(node: syntax.Name, scope: Scope, context: Context) -> e.Expr:
    name: Any = node.text
    scope.require_variable(node.span, "`round`" if name == "round" else f"the structural fact `{name}`")
    kind, problem = context.structures and context.structures.kind, None
    if context.in_target:
        pass  # It is a tree, and what is known of it has rules of its own.
    elif name == "position" and (kind := context.known_class().kind) in SEVERAL_PARENTS:
        problem = f"a node's place under its parent, but a node of {SEVERAL_PARENTS[kind]} may have several"
        help = "in `sum(k in parents: ...)`, `k` is its place under each"
    elif name in ("depth", "height") and kind == "graphs":
        problem = "the length of a longest path, which a graph with a cycle does not have"
        help = "use `degree`, count steps in a state with rounds, or declare the model `over dags`"
    if problem:
        notes = [(context.header["kind"], "the class is set here")]
        raise Mistake("RN004", node.span, f"`{name}` is {problem}", help=help, notes=notes)
    return e.Fact(name, type=BOOLEAN if name in ("leaf", "supersource") else INTEGER, span=node.span)


def _function_as_value(node: syntax.Name, noun: str, code: str = "RN004") -> Mistake:
    return Mistake(
        code, node.span, f"`{node.text}` is {noun}, not a value", help=f"call it: `{node.text}(...)`"
    )


def _read(symbol: Symbol, shift: Shift, span: Span, context: Context) -> e.Expr:
    variable = context.variable(symbol.name)
    if variable.per_link and variable.role == "state":
        name = symbol.name
        message = f"`{name}` has a value at each end of each link, so a read must name the link"
        help = (
            f"under `sum(k in neighbors: ...)`, read `{name}[k]` at this end or `q[k] {name}[k]` at the other"
        )
        raise Mistake("RN004", span, message, "which link?", help=help, notes=[symbol.note])
    if variable.per_link:
        message = (
            f"`{symbol.name}` has a value per link, so it is read as `{symbol.name}[k]`, without a shift"
        )
        help = f"read it in a reduction: `sum(k in {context.usual_range}: ... {symbol.name}[k])`"
        raise Mistake("RN004", span, message, help=help, notes=[symbol.note])
    if variable.per_structure and shift.steps:
        raise shifted_per_structure(symbol, span)
    return _value_of(e.Read(symbol.name, shift, type=variable.type, span=span), context)


def _value_of(read: e.Read | e.LinkRead, context: Context) -> e.Expr:
    return Bag(read, type=read.type, span=read.span) if context.variables[read.variable].many else read


def shifted_per_structure(symbol: Symbol, span: Span) -> Mistake:
    message = f"`{symbol.name}` is per structure, so it cannot be shifted"
    help = "it is the same at every node: drop the shift"
    return Mistake("RN111", span, message, help=help, notes=[symbol.note])


def read_link(elaborator: Elaborator, node: syntax.Index, scope: Scope) -> e.Expr | None:
    """The `e[k]` or `q[k] m[k]` that `node` starts with, if that variable is `per link`."""
    context, array, path = elaborator.context, node.array, None
    if isinstance(array, syntax.Shifted):
        path, array = array.path, array.name
    if not isinstance(array, syntax.Name) or array.text in scope.names:
        return None
    variable = context.variables.get(array.text)
    if not (variable and variable.per_link) or isinstance(node.subscripts[0], syntax.Slice):
        return None
    if path and variable.role == "input":
        return None
    context.used.add(variable.name)
    link = elaborator.value(node.subscripts[0], scope)
    if node_link(link.expr):
        usual = "neighbors" if variable.role == "state" else context.usual_range
        message = f"`{variable.name}` has a value per link, but {link.text} is a node"
        help = f"let a state add it up over the links of each node: `sum(k in {usual}: {variable.name}[k])`"
        raise Mistake("RN004", link.span, message, help=help)
    if not isinstance(link.expr, e.LinkPosition):
        raise link.misfit(f"the link of a reduction, since `{variable.name}` has a value per link")
    steps, along = check_path(elaborator, path, scope, variable.name).steps if path else (), link.expr.link
    if path and steps not in ((), (along.step,)):
        read = f"{variable.name}[{along.name}]"
        message = f"`{read}` is on the link `{along.name}`, so only the shift along that link can read it"
        help = f"its value at the other end is `{along.step.spelled()} {read}`"
        raise Mistake("RN105", path.span, message, "leaves the link", help=help)
    return _value_of(
        e.LinkRead(variable.name, along, bool(steps), type=variable.type, span=node.span), context
    )


def read_shifted(
    elaborator: Elaborator, node: syntax.Shifted, scope: Scope, want: Categorical | None
) -> e.Expr:
    context, name = elaborator.context, node.name.text
    shift = None
    with context.report.attempt():
        shift = check_path(elaborator, node.path, scope, name)
    symbol = None if name in scope.names else context.symbols.get(name)
    if symbol is None and name not in scope.names and name not in FACTS:
        context.symbol(node.name)
    if symbol is None or not symbol.is_variable:
        bound = scope.names.get(name)
        local = "a link" if isinstance(bound, e.LinkPosition) else "the argument of a `fn`"
        local = "the member of a bag" if isinstance(bound, e.Member) else local
        noun = symbol.noun if symbol else local if name in scope.names else "a structural fact"
        shared = symbol and symbol.kind in ("param", "const")
        if name in context.parameters and context.parameters[name].per_node:
            shared = False
        help = "compute it as a `state`, and shift that"
        if shared or (name == "round" and not symbol and name not in scope.names):
            help = "it is the same at every node: drop the shift"
        elif not symbol and name not in scope.names:
            path = context.report.text_at(node.path.span) or "q[k]"
            help = f"declare `state d : count` with `d = {name}`, and read `{path} d`"
        raise Mistake(
            "RN004",
            node.name.span,
            f"only a declared variable can be shifted, and `{name}` is {noun}",
            "no variable",
            help=help,
            notes=[symbol.note] if symbol else [],
        )
    context.used.add(name)
    scope.require_variable(node.span, f"{symbol.noun} such as `{name}`")
    if shift is None:
        raise Reported
    return _read(symbol, shift, node.span, context)


def check_path(
    elaborator: Elaborator, path: syntax.Path, scope: Scope, shifted: str, free_links: bool = False
) -> Shift:
    """The shift that `path` spells before the variable `shifted`.

    In an `edge`, `free_links` lets `q[k]` stand without a reduction.
    """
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
            if step.position or step.word:
                raise Mistake(
                    "RN001", step.span, "a shift has a position or a link, not both", help="write `q[k]`"
                )
            position = _link(elaborator, step.link, power, scope, free_links)
        moves.append(Move(position, power, span, step.word))
    variable = context.variables.get(shifted)
    return shift_of(moves, path.span, context, variable.side == "target" if variable else context.in_target)


def _link(elaborator: Elaborator, node: syntax.Node, power: int, scope: Scope, free: bool) -> int | Link:
    context = elaborator.context
    if isinstance(node, syntax.Name):
        symbol = context.symbols.get(node.text)
        if free and not (symbol and symbol.kind == "const"):
            return Link(node.text, "children" if power < 0 else "parents", 0)
        if not is_known(node.text, scope, context):
            help = f"a link belongs to a reduction: `sum({node.text} in {context.usual_range}: ...)`"
            raise Mistake("RN002", node.span, f"unknown link `{node.text}`", "not declared", help=help)
    value = elaborator.value(node, scope)
    if isinstance(value.expr, e.LinkPosition):
        return value.expr.link
    if not isinstance(value.expr, e.Constant | Invalid):
        raise value.misfit("the link of a reduction, or a constant")
    return constant_integer(value, "the position of a child")
