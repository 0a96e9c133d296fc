"""Equations, priors and penalties: each checked against what it defines."""

from functools import partial

from recnet_dsl.declarations import Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.distributions import NORMALS, Fitter, Target, Unexpanded, name_of
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.operators import define
from recnet_dsl.elaboration.priors import check_prior
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.sides import as_certain
from recnet_dsl.elaboration.values import SCALAR, Invalid, Value, as_real, describe, shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.network import Equation
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Random, Real


def check_equation(
    elaborator: Elaborator, statement: syntax.Equation | syntax.Start, target: syntax.Target, scope: Scope
) -> Equation:
    """The equation, the start or the prior of `target`. Where it has a mistake, its value is `Invalid`."""
    context, name = elaborator.context, target.name
    variable, random = (
        context.variables.get(name.text),
        isinstance(statement, syntax.Equation) and statement.random,
    )
    if mistake := _misnamed_link(target, context):
        context.report.add(mistake)
        return Equation(name.text, Invalid(type=SCALAR, span=statement.value.span), statement.span)
    want = variable.type if variable and isinstance(variable.type, Categorical) and not random else None
    # With no type for the target, what may be a label of it must not be reported as an unknown name.
    if variable is None and name.text not in context.parameters and not random:
        scope = Scope(rehearsal=True)
    link = None
    if target.subscripts and isinstance(written := target.subscripts[0], syntax.Name):
        link, scope = elaborator.link_scope(written, scope)
    context.in_source = variable is not None and variable.side == "source"
    value = elaborator.value(statement.value, scope, want)
    context.in_source = False
    expr: e.Expr = Invalid((value.expr,), type=SCALAR, span=value.span)
    with context.report.attempt():
        symbol = context.symbol(name)
        if symbol.is_variable:
            expr = _variable(elaborator, symbol, name, random, value)
        elif symbol.kind == "param" and random:
            expr = check_prior(elaborator, symbol, value)
        else:
            help = (
                "its start goes in its declaration, and `~` gives it a prior"
                if symbol.kind == "param"
                else None
            )
            message = f"`{name.text}` is {symbol.noun}, and has its value from its declaration"
            raise Mistake("RN003", name.span, message, "defined again here", help=help, notes=[symbol.note])
    return Equation(name.text, expr, statement.span, link)


def _misnamed_link(target: syntax.Target, context: Context) -> Mistake | None:
    """The mistake, unless a state per link has its link after it, and anything else has nothing."""
    name, subscripts = target.name.text, target.subscripts
    variable = context.variables.get(name)
    if variable is None and name not in context.parameters:
        return None
    notes = [context.symbols[name].note] if name in context.symbols else []
    if variable and variable.per_link and variable.role == "state":
        if len(subscripts) == 1 and isinstance(subscripts[0], syntax.Name):
            return None
        message = f"`{name}` is per link, so its definition must name the link"
        help = f"write `{name}[k] = ...`, in which `q[k] x` is `x` at the other end"
        return Mistake("RN004", target.span, message, help=help, notes=notes)
    if not subscripts or (variable and variable.per_link):
        return None
    message = f"a definition gives all of `{name}`, and takes no index: only a state `per link` names a link"
    help = f"write `{name} = ...`; `[a, b]` and `concat` put a vector together"
    return Mistake("RN001", target.span, message, help=help, notes=notes)


def _variable(
    elaborator: Elaborator, symbol: Symbol, name: syntax.Name, random: bool, value: Value
) -> e.Expr:
    variable = elaborator.context.variable(symbol.name)
    notes = ((symbol.span, describe(variable.type)),)
    if variable.role == "input" and not random:
        message = f"the input `{name.text}` comes from the data, so no equation can define it"
        help = f"to compute it, declare `{name.text}` as a `state`"
        raise Mistake("RN101", name.span, message, help=help, notes=[symbol.note])
    if random and variable.role != "output":
        _require_hideable(variable, symbol, name.span)
    if variable.per_link and variable.role == "input":
        raise Mistake(
            "RN004", name.span, "a `per link` input cannot have a distribution", notes=[symbol.note]
        )
    if variable.of_shape and not random:
        if not isinstance(variable.type, Categorical):
            message = "an `outdegree` that is computed needs a bound"
            help = "declare one, as in `generates trees(outdegree = 2)`"
            raise Mistake("RN004", name.span, message, help=help)
        return as_certain(define(value, variable.type, symbol.name, notes))
    if not random:
        return define(value, variable.type, symbol.name, notes)
    if not isinstance(value.type, Random):
        raise value.misfit("a distribution after `~`", f"write `{symbol.name} = ...` for a value")
    observed = e.Observed(symbol.name, type=variable.type, span=name.span)
    target = Target(f"`{symbol.name}`", observed, notes, partial(_admit, variable, symbol))
    return Fitter(elaborator, target).fit(value.expr)


def can_be_gaussian(variable: Variable) -> bool:
    """Whether it is a state, and a real scalar or a vector of a fixed size."""
    type = variable.type
    fits = (
        isinstance(type, Real) and len(type.shape) < 2 and all(isinstance(size, int) for size in type.shape)
    )
    return fits and variable.role == "state" and not always_computed(variable)


def always_computed(variable: Variable) -> str | None:
    """A phrase for what `variable` is, if it is a state that can be neither random nor hidden."""
    if variable.rounds:
        return "a state with rounds"
    return "a state per link" if variable.per_link and variable.role == "state" else None


def _require_hideable(variable: Variable, symbol: Symbol, span: Span) -> None:
    name, type = variable.name, variable.type
    if what := "a bag" if variable.many else always_computed(variable):
        help = (
            "remove this statement"
            if variable.many
            else "define it with `=`: only a computed value can be passed round a cycle"
        )
        raise Mistake(
            "RN108", span, f"`{name}` is {what}, so it cannot be random", help=help, notes=[symbol.note]
        )
    if isinstance(type, Categorical) or can_be_gaussian(variable):
        return
    if variable.role == "input":
        message = f"only a categorical input can be random, and `{name}` is {describe(type)}"
        help = f"for a real with gaps, declare a `state` with `from {variable.attribute}`"
    elif not isinstance(type, Real):
        message = f"only a categorical or a real state can be random, and `{name}` is a count"
        help = f"define it with `=`, or make `{name}` an `output`"
    else:
        message = (
            f"a Gaussian state is a scalar or a vector of a fixed size, and `{name}` is {describe(type)}"
        )
        help = "declare a vector, and `reshape` it where it is read" if len(type.shape) > 1 else ""
    raise Mistake("RN108", span, message, help=help or None, notes=[symbol.note])


def _admit(variable: Variable, symbol: Symbol, law: e.Expr) -> None:
    if variable.gaussian and not (isinstance(law, e.Distribution) and law.family in NORMALS):
        message = (
            f"the real state `{symbol.name}` can be `Normal` or `MultivariateNormal`, not `{name_of(law)}`"
        )
        help = (
            f"no other real can be summed out exactly; if the data holds `{symbol.name}`, make it an `output`"
        )
        raise Mistake("RN108", law.span, message, help=help, notes=[symbol.note])
    if isinstance(law, Unexpanded) and variable.role != "output":
        message = (
            f"`{name_of(law)}` is a declared distribution, which only an output or a parameter can have, "
            f"and `{symbol.name}` is {symbol.noun}"
        )
        help = "a hidden variable needs probabilities that sum to 1: write `Categorical(logits = ...)`"
        raise Mistake("RN108", law.span, message, help=help, notes=[symbol.note])


def check_penalty(elaborator: Elaborator, statement: syntax.Penalty) -> Equation:
    value = elaborator.value(statement.value, Scope())
    expr: e.Expr = Invalid((value.expr,), type=SCALAR, span=value.span)
    with elaborator.context.report.attempt():
        if shape_of(as_real(value)):
            raise value.misfit("a scalar as a `penalty`", "add its entries up with `sum(...)`")
        expr = as_real(value)
    return Equation("penalty", expr, statement.span)
