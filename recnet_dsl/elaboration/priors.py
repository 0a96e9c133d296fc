"""Priors: which distributions a parameter may have, and whether its start has any density under them."""

import math
from dataclasses import replace
from functools import partial

from recnet_dsl.declarations import Initial, Parameter
from recnet_dsl.diagnostics.report import Mistake, Reported
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.distributions import Fitter, Target, Unexpanded, family_of, name_of
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.values import Value, describe
from recnet_dsl.network import expressions as e
from recnet_dsl.types import Random, Real

_BOUNDS = {"nonnegative": math.inf, "positive": math.inf, "unit interval": 1.0}
"""The upper end of each support that starts at 0."""
_LARGEST = {"positive": math.inf, "generator": math.inf, "probability": 1.0, "simplex": 1.0}
"""The upper end of each kind whose free entries are never negative."""
_INSIDE_EVERY_SUPPORT = Initial("uniform", (0.25, 0.75))


def check_prior(elaborator: Elaborator, symbol: Symbol, value: Value) -> e.Expr:
    """The prior of the parameter `symbol`."""
    context = elaborator.context
    if symbol.name not in context.parameters:
        raise Reported
    if not isinstance(value.type, Random):
        raise value.misfit("a distribution after `~`")
    subject = e.Param(symbol.name, type=Real(context.parameters[symbol.name].shape), span=symbol.span)
    notes = ((symbol.span, describe(subject.type)),)
    target = Target(f"`{symbol.name}`", subject, notes, partial(_admit, symbol, context))
    prior = Fitter(elaborator, target).fit(value.expr)
    while isinstance(prior, e.If) and isinstance(prior.condition, e.Constant):
        prior = prior.then if prior.condition.value else prior.otherwise
    for expr in e.walk(prior):
        if isinstance(expr, e.Fact) and expr.name == "node":
            message = f"the prior of `{symbol.name}` cannot read a parameter per node"
            help = "a `penalty` can, since it is computed at each node"
            raise Mistake("RN004", expr.span, message, "differs from node to node", help=help)
        if isinstance(expr, e.Read | e.LinkRead | e.Fact | e.Reduce | e.Dropout):
            message = (
                f"the prior of `{symbol.name}` belongs to no node, so it reads only parameters and constants"
            )
            raise Mistake("RN004", expr.span, message, "differs from node to node")
    return prior


def _admit(symbol: Symbol, context: Context, law: e.Expr) -> None:
    if isinstance(law, Unexpanded):
        return
    parameter, family = context.parameters[symbol.name], family_of(law)
    kind = parameter.kind
    if family is None or family.discrete or (family.support == "simplex" and kind != "simplex"):
        help = f"use a distribution of reals, such as `{'Dirichlet' if kind == 'simplex' else 'Normal'}`"
    elif family.support not in _BOUNDS or _LARGEST.get(kind, math.nan) <= _BOUNDS[family.support]:
        return
    elif kind == "covariance":
        help = "the entries of a covariance may be negative: use `Normal`, or declare a `distribution`"
    elif _starts_below(parameter, _BOUNDS[family.support]):
        return
    elif kind != "real" and parameter.initial.kind == "default":
        context.parameters[symbol.name] = replace(parameter, initial=_INSIDE_EVERY_SUPPORT)
        return
    else:
        bounded = family.support == "unit interval"
        where, better = ("between 0 and 1", "probability") if bounded else ("above 0", "positive")
        help = f"its density is {where} only: declare `{symbol.name}` as `{better}`, or start it there"
    message = f"`{name_of(law)}` cannot be the prior of the `{kind}` parameter `{symbol.name}`"
    raise Mistake("RN004", law.span, message, help=help, notes=[symbol.note])


def _starts_below(parameter: Parameter, bound: float) -> bool:
    """Whether every free entry surely starts between 0 and `bound`."""
    kind, values = parameter.initial.kind, parameter.initial.values
    if kind == "uniform":
        return values[0] >= 0 and 0 < values[1] <= bound
    free = [value for value in values if value > 0 or parameter.kind != "generator"]
    return kind == "constant" and all(0 < value < bound for value in free)
