"""The expression `log_density(DISTRIBUTION, value)`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.axes import array_call, axes_of, common_shape, filled
from recnet_dsl.elaboration.distributions import Fitter, Target, Unexpanded, branches, family_of, name_of
from recnet_dsl.elaboration.operators import choose
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    INTEGER,
    SCALAR,
    Value,
    as_code,
    as_real,
    convert,
    describe,
    is_whole,
    shape_of,
)
from recnet_dsl.network import expressions as e
from recnet_dsl.span import Span
from recnet_dsl.types import Boolean, Categorical, Random, Real, Shape

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator

PARAMETERS = ("distribution", "value")


def log_density(elaborator: Elaborator, law: Value, value: Value, span: Span, scope: Scope) -> e.Expr:
    """The sum over the entries of `value`, which keeps any axes that the arguments have beyond those.

    In the body of a `distribution` the terms of its own value are not summed, so that absent entries can be
    left out.
    """
    if not isinstance(law.type, Random):
        raise law.misfit("a distribution", "write it as in `log_density(Normal(0, 1), x)`")
    if isinstance(value.type, Random):
        raise value.misfit("a value")
    if scope.density_of and scope.density_of not in e.walk(value.expr):
        scope = replace(scope, density_of=None)
    done: dict[e.Expr, Value] = {}

    def of(part: e.Expr) -> Value:
        if part not in done:
            if isinstance(part, e.If):
                expr = choose(law.holding(part.condition), of(part.then), of(part.otherwise), span)
            elif isinstance(part, Unexpanded):
                expr = _declared(elaborator, part, value, span, scope)
            else:
                expr = _builtin(elaborator, part, value, span, scope)
            done[part] = Value(expr, part.span, law.context)
        return done[part]

    return of(law.expr).expr


def _declared(elaborator: Elaborator, law: Unexpanded, value: Value, span: Span, scope: Scope) -> e.Expr:
    body = elaborator.density(law, value.expr)
    terms, shape = as_real(body), shape_of(value.expr)
    if shape_of(terms) and not _ends_with(shape_of(terms), shape):
        message = (
            f"`{name_of(law)}` must give a scalar or {describe(value.type)} for {value.text}, "
            f"but gives {describe(terms.type)}"
        )
        raise Mistake("RN004", law.span, message, notes=[body.note, value.note])
    return terms if scope.density_of or not shape_of(terms) else _summed(terms, value, span)


def _builtin(elaborator: Elaborator, law: e.Expr, value: Value, span: Span, scope: Scope) -> e.Expr:
    _admit(law)
    family, shape = family_of(law), shape_of(value.expr)
    entrywise = family is None or family.entrywise
    subject = _subject(law, value)
    terms = _shape_of_terms(law, shape) if entrywise and not isinstance(subject.type, Categorical) else shape
    if terms != shape:
        subject = filled(as_real(value.holding(subject)), terms, value.context)
    fitted = Fitter(elaborator, Target(value.text, subject, (value.note,), _admit)).fit(law)
    if not entrywise or (terms == shape and not scope.density_of):
        return e.LogDensity(fitted, subject, type=SCALAR, span=span)
    each = e.LogDensity(fitted, subject, type=Real(terms), span=span)
    return each if scope.density_of else _summed(each, value, span)


def _admit(law: e.Expr) -> None:
    if not isinstance(law, Unexpanded) and (name := name_of(law)) in ("Switch", "Dirichlet"):
        help = "write its density out, with `log`, `lgamma` and `sum`"
        raise Mistake("RN004", law.span, f"`{name}` stands only after `~`, not in `log_density`", help=help)


def _subject(law: e.Expr, value: Value) -> e.Expr:
    """`value`, as the type that `law` is over. If it has no such type, the fit will say so."""
    type, families = value.type, [family for branch in branches(law) if (family := family_of(branch))]
    supports = {family.support for family in families}
    if supports == {"category"}:
        sizes = shape_of(law.operands()[0])
        if isinstance(type, Categorical | Real):
            return value.expr
        return as_code(value, Categorical(sizes[-1] if sizes else 2))
    if supports == {"binary"} and isinstance(type, Categorical) and type.size == 2:
        return convert(convert(value.expr, INTEGER), SCALAR)
    if not is_whole(type):
        return value.expr
    counts = supports <= {"count"} and not isinstance(type, Boolean)
    return convert(value.expr, INTEGER) if counts else as_real(value)


def _shape_of_terms(law: e.Expr, shape: Shape) -> Shape:
    """The value's `shape`, under any leading axes that the arguments of `law` add."""
    shapes = [
        shape_of(arg) for branch in branches(law) if isinstance(branch, e.Distribution) for arg in branch.args
    ]
    common = common_shape(shape, *shapes)
    if common is None and not shape:
        # The fit then names two arguments' shapes, and not that of the value, which fits any.
        return next(filter(None, shapes))
    return common if common is not None and _ends_with(common, shape) else shape


def _ends_with(shape: Shape, end: Shape) -> bool:
    return len(shape) >= len(end) and shape[len(shape) - len(end) :] == end


def _summed(terms: e.Expr, value: Value, span: Span) -> e.Expr:
    """`terms`, summed over the trailing axes that `value` has."""
    context, count = value.context, len(shape_of(value.expr))
    if count and count == len(shape_of(terms)):
        return array_call("sum", [terms], (), span, context)
    for _ in range(count):
        *kept, _ = axes_of(terms, context)
        terms = array_call("sum", [terms], tuple(kept), span, context, len(kept))
    return terms
