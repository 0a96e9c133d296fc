"""Equations, priors and penalties: each checked against what it defines."""

from recnet_dsl.diagnostics.report import Mistake, Reported
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.distributions import Fitter
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.operators import define
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import SCALAR, Invalid, Value, as_real, describe, shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation
from recnet_dsl.network.types import Categorical, Real
from recnet_dsl.parsing import syntax


def check_equation(
    elaborator: Elaborator, statement: syntax.Equation, name: syntax.Name, scope: Scope
) -> Equation:
    """The equation or the prior of `name`. Where it has a mistake, its value is `Invalid`."""
    context = elaborator.context
    variable = context.variables.get(name.text)
    want = (
        variable.type
        if variable and isinstance(variable.type, Categorical) and not statement.random
        else None
    )
    # With no type for the target, what may be a label of it must not be reported as an unknown name.
    blind = variable is None and name.text not in context.parameters and not statement.random
    value = elaborator.value(statement.value, Scope(rehearsal=True) if blind else scope, want)
    expr: e.Expr = Invalid((value.expr,), type=SCALAR, span=value.span)
    with context.report.attempt():
        symbol = context.symbol(name)
        if symbol.is_variable:
            expr = _variable(symbol, name, statement.random, value, context)
        elif symbol.kind == "param" and statement.random:
            expr = _prior(symbol, value, context)
        else:
            help = (
                "its start goes in its declaration, and `~` gives it a prior"
                if symbol.kind == "param"
                else None
            )
            message = f"`{name.text}` is {symbol.noun}, and has its value from its declaration"
            raise Mistake("RN003", name.span, message, "defined again here", help=help, notes=[symbol.note])
    return Equation(name.text, expr, statement.span)


def _variable(symbol: Symbol, name: syntax.Name, random: bool, value: Value, context: Context) -> e.Expr:
    variable = context.variable(symbol.name)
    notes = ((symbol.span, describe(variable.type)),)
    help: str | None
    if variable.role == "input" and not random:
        message = f"the input `{name.text}` comes from the data, so no equation can define it"
        help = f"to compute it, declare `{name.text}` as a `state`"
        raise Mistake("RN101", name.span, message, help=help, notes=[symbol.note])
    if random and variable.role != "output" and not isinstance(variable.type, Categorical):
        message = f"only a categorical {variable.role} can be random, and `{name.text}` is {notes[0][1]}"
        help = f"define it with `=`, or make `{name.text}` an `output`" if variable.role == "state" else None
        raise Mistake("RN108", name.span, message, help=help, notes=[symbol.note])
    if variable.per_link:
        raise Mistake(
            "RN004", name.span, "a `per link` input cannot have a distribution", notes=[symbol.note]
        )
    if random:
        return Fitter(context, symbol, variable.type).fit(value)
    return define(value, variable.type, symbol.name, notes)


def _prior(symbol: Symbol, value: Value, context: Context) -> e.Expr:
    if symbol.name not in context.parameters:
        raise Reported
    prior = Fitter(context, symbol, Real(context.parameters[symbol.name].shape)).fit(value)
    while isinstance(prior, e.If) and isinstance(prior.condition, e.Constant):
        prior = prior.then if prior.condition.value else prior.otherwise
    for expr in e.walk(prior):
        if isinstance(expr, e.Read | e.LinkRead | e.Fact | e.Reduce | e.Dropout):
            message = (
                f"the prior of `{symbol.name}` belongs to no node, so it reads only parameters and constants"
            )
            raise Mistake("RN004", expr.span, message, "differs from node to node")
    return prior


def check_penalty(elaborator: Elaborator, statement: syntax.Penalty) -> Equation:
    value = elaborator.value(statement.value, Scope())
    expr: e.Expr = Invalid((value.expr,), type=SCALAR, span=value.span)
    with elaborator.context.report.attempt():
        if shape_of(as_real(value)):
            raise value.misfit("a scalar as a `penalty`", "add its entries up with `sum(...)`")
        expr = as_real(value)
    return Equation("penalty", expr, statement.span)
