"""Distributions. One is checked in two steps: its arguments where it is written, its fit where it is used."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.context import Context, Symbol
from recnet_dsl.elaboration.values import SCALAR, Value, as_real, as_shape, describe, shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.declarations import Parameter
from recnet_dsl.network.folding import entries
from recnet_dsl.network.types import Categorical, Integer, Random, Real, Shape, VariableType
from recnet_dsl.span import Span

TOLERANCE = 1e-5
"""How far from 1 the sum of probabilities may be."""
UNFITTED = Random(SCALAR)
"""The type of a distribution whose variable is not yet known."""

PARAMETERS = {
    "Categorical": ("probs",),
    "Bernoulli": ("probs",),
    "Normal": ("mean", "sd"),
    "MultivariateNormal": ("mean", "covariance"),
    "Poisson": ("rate",),
    "Exponential": ("rate",),
    "Dirichlet": ("alpha",),
}
FAMILIES = {family: family for family in PARAMETERS}
_OVER = {
    "Categorical": "a categorical",
    "Switch": "a categorical",
    "Bernoulli": "a categorical of two values, or a real of 0s and 1s",
    "Normal": "a real",
    "MultivariateNormal": "a real vector",
    "Poisson": "a count",
    "Exponential": "a real",
    "Dirichlet": "a `simplex` parameter",
}
_RANGES: dict[tuple[str, str], tuple[Callable[[float], bool], str]] = {
    ("Categorical", "probs"): (lambda x: 0 <= x <= 1 + TOLERANCE, "between 0 and 1"),
    ("Bernoulli", "probs"): (lambda x: 0 <= x <= 1, "between 0 and 1"),
    ("Normal", "sd"): (lambda x: x > 0, "positive"),
    ("Poisson", "rate"): (lambda x: x >= 0, "0 or more"),
    ("Exponential", "rate"): (lambda x: x > 0, "positive"),
    ("Dirichlet", "alpha"): (lambda x: x >= 1, "at least 1"),
}


def distribution(family: str, values: list[Value], logits: bool, span: Span, live: bool) -> e.Expr:
    """A distribution, with the arguments that are constants checked now and not at every node."""
    args = [as_real(value) for value in values]
    for name, value, arg in zip(PARAMETERS[family], values, args, strict=True):
        if logits or not live or (family, name) not in _RANGES:
            continue
        numbers, (allows, words) = entries(arg), _RANGES[family, name]
        if numbers is None and family == "Dirichlet":
            raise Mistake("RN004", value.span, "the argument of `Dirichlet` must be constant", "not constant")
        if wrong := [number for number in numbers or () if not allows(number)]:
            raise Mistake(
                "RN004", value.span, f"the `{name}` of `{family}` must be {words}, not {wrong[0]:g}"
            )
        if numbers and family == "Categorical" and len(shape_of(arg)) == 1:
            check_sum(numbers, value.span)
    return e.Distribution(family, tuple(args), logits, type=UNFITTED, span=span)


def check_sum(numbers: tuple[float, ...], span: Span) -> None:
    if abs((total := math.fsum(numbers)) - 1) > TOLERANCE:
        raise Mistake("RN004", span, f"probabilities must sum to 1, but these sum to {total:g}")


class Fitter:
    """Gives the distributions in an expression the type of the variable or parameter that they are for."""

    def __init__(self, context: Context, target: Symbol, type: VariableType) -> None:
        self._context, self._target, self._type = context, target, type
        self._notes = ((target.span, describe(type)),)
        self._done: dict[e.Expr, e.Expr] = {}

    def fit(self, value: Value) -> e.Expr:
        if not isinstance(value.type, Random):
            help = f"write `{self._target.name} = ...` for a value" if self._target.is_variable else None
            raise value.misfit("a distribution after `~`", help)
        return self._fit(value.expr)

    def _fit(self, expr: e.Expr) -> e.Expr:
        if expr not in self._done:
            if isinstance(expr, e.If):
                expr_fitted: e.Expr = replace(
                    expr, then=self._fit(expr.then), otherwise=self._fit(expr.otherwise)
                )
            else:
                expr_fitted = expr
                with self._context.report.attempt():
                    self._check(expr)
            self._done[expr] = replace(expr_fitted, type=Random(self._type))
        return self._done[expr]

    def _check(self, expr: e.Expr) -> None:
        assert isinstance(expr, e.Distribution | e.Switch)
        type, name = self._type, self._target.name
        family = expr.family if isinstance(expr, e.Distribution) else "Switch"
        args = expr.args if isinstance(expr, e.Distribution) else (expr.probs,)
        parameter = self._context.parameters.get(name)
        if parameter:
            _check_prior(family, parameter, expr.span, self._target)
        shape = type.shape if isinstance(type, Real) else ()
        if family in ("Categorical", "Switch") and isinstance(type, Categorical):
            self._exactly(args[0], (type.size,), f"with an entry for each value of `{name}`")
        elif family == "MultivariateNormal" and len(shape) == 1:
            self._exactly(args[0], shape, f"as the mean of `{name}`")
            self._exactly(args[1], shape * 2, f"as the covariance of `{name}`")
        elif family == "Dirichlet" and parameter:
            whole = len(shape_of(args[0])) > 1
            why = f"for `{name}`" if whole else f"along the last axis of `{name}`"
            as_shape(self._value(args[0]), shape if whole else shape[-1:], why, self._notes)
        elif _entry_by_entry(family, type):
            for arg in args:
                as_shape(self._value(arg), shape, f"for `{name}`", self._notes)
        else:
            message = f"`{family}` is for {_OVER[family]}, but `{name}` is {describe(type)}"
            raise Mistake("RN004", expr.span, message, notes=self._notes)

    def _exactly(self, arg: e.Expr, shape: Shape, why: str) -> None:
        if shape_of(arg) != shape:
            raise self._value(arg).misfit(f"{describe(Real(shape))} {why}", notes=self._notes)

    def _value(self, expr: e.Expr) -> Value:
        return Value(expr, expr.span, self._context)


def _entry_by_entry(family: str, type: VariableType) -> bool:
    if isinstance(type, Real):
        return family in ("Normal", "Bernoulli", "Poisson", "Exponential")
    return family == "Poisson" if isinstance(type, Integer) else family == "Bernoulli" and type.size == 2


def _check_prior(family: str, parameter: Parameter, span: Span, symbol: Symbol) -> None:
    allowed = {
        "real": ("Normal", "MultivariateNormal"),
        "positive": ("Normal", "MultivariateNormal", "Exponential"),
        "simplex": ("Dirichlet", "Normal", "MultivariateNormal", "Exponential"),
        "covariance": ("Normal",),
    }[parameter.kind]
    if family not in allowed:
        message = f"`{family}` cannot be the prior of the `{parameter.kind}` parameter `{parameter.name}`"
        raise Mistake("RN004", span, message, help=f"use `{allowed[0]}`", notes=[symbol.note])


def support(value: e.Expr) -> Literal["any", "binary", "nonnegative", "count"]:
    """The narrowest set that holds the values of each distribution in `value`."""
    families = {expr.family for expr in e.walk(value) if isinstance(expr, e.Distribution)}
    if not families or not families <= {"Bernoulli", "Poisson", "Exponential"}:
        return "any"
    return "nonnegative" if "Exponential" in families else "count" if "Poisson" in families else "binary"
