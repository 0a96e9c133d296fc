"""Distributions. One is checked in two steps: its arguments where it is written, its fit where it is used."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from recnet_dsl.diagnostics.report import Mistake, Note, Reported
from recnet_dsl.elaboration.axes import as_shape
from recnet_dsl.elaboration.calls import Builtin, Invocation
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import SCALAR, Value, as_real, describe, shape_of
from recnet_dsl.network import expressions as e
from recnet_dsl.network.families import FAMILIES, Argument, Family, Range
from recnet_dsl.network.folding import entries
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import Categorical, Integer, Random, Real, Shape, VariableType

if TYPE_CHECKING:
    from recnet_dsl.elaboration.elaborate import Elaborator

TOLERANCE = 1e-5
"""How far from 1 the sum of probabilities may be."""
UNFITTED = Random(SCALAR)
"""The type of a distribution whose variable is not yet known."""
NORMALS = ("Normal", "MultivariateNormal")
"""The distributions of Gaussian states, and of the outputs that read them."""

_RANGES: dict[Range, tuple[Callable[[float], bool], str]] = {
    "positive": (lambda x: x > 0, "positive"),
    "nonnegative": (lambda x: x >= 0, "0 or more"),
    "probability": (lambda x: 0 <= x <= 1, "between 0 and 1"),
    "count": (lambda x: x >= 0 and x % 1 == 0, "a whole number, 0 or more"),
    "at least 1": (lambda x: x >= 1, "at least 1"),
}


@dataclass(frozen=True, eq=False)
class Unexpanded(e.Expr):
    """A call of a `distribution` of the model's own. Its body is checked once the value's type is known."""

    declaration: syntax.Distribution
    args: tuple[e.Expr, ...]
    scope: Scope


def _distribution(call: Invocation, *, logits: bool = False) -> e.Expr:
    """A built-in distribution, with the arguments that are constants checked now and not at every node."""
    family, args = FAMILIES[call.name], [as_real(value) for value in call.values]
    for argument, value in zip(family.arguments, call.values, strict=True):
        if argument.name == "sd" and any(variable.gaussian for variable in call.context.variables.values()):
            # Whether this one may be 0 is known only with the variable that it serves.
            argument = replace(argument, range="nonnegative")
        if call.live and not (logits and argument.name == "probs"):
            _check_constants(call.name, argument, value)
    return e.Distribution(call.name, tuple(args), logits, type=UNFITTED, span=call.span)


def _check_constants(family: str, argument: Argument, value: Value) -> None:
    if argument.range not in _RANGES:
        return
    numbers, (allows, words) = entries(as_real(value)), _RANGES[argument.range]
    if numbers is None and family == "Dirichlet":
        raise Mistake("RN004", value.span, "the argument of `Dirichlet` must be constant", "not constant")
    sums_to_one = family == "Categorical"
    for number in numbers or ():
        if not allows(number) and not (sums_to_one and 1 < number <= 1 + TOLERANCE):
            message = f"the `{argument.name}` of `{family}` must be {words}, not {number:g}"
            raise Mistake("RN004", value.span, message)
    if numbers and sums_to_one and len(shape_of(value.expr)) == 1:
        check_sum(numbers, value.span)


def check_sum(numbers: tuple[float, ...], span: Span) -> None:
    if abs((total := math.fsum(numbers)) - 1) > TOLERANCE:
        raise Mistake("RN004", span, f"probabilities must sum to 1, but these sum to {total:g}")


def _zero_inflated(call: Invocation) -> e.Expr:
    share, other = call.values
    probability = as_real(share)
    if call.live:
        _check_constants(call.name, Argument("p", "probability", "probability"), share)
    if not isinstance(other.type, Random):
        raise other.misfit("a distribution", "write it as in `ZeroInflated(p, Poisson(rate))`")
    return e.Distribution(call.name, (probability, other.expr), type=UNFITTED, span=call.span)


def _builtin(family: Family) -> Builtin:
    names = tuple(argument.name for argument in family.arguments)
    if names[-1] != "probs":
        return Builtin(names, _distribution)
    by_logits = Builtin((*names[:-1], "logits"), lambda call: _distribution(call, logits=True))
    return Builtin(names, _distribution, with_logits=by_logits)


DISTRIBUTIONS = {name: _builtin(family) for name, family in FAMILIES.items()} | {
    "ZeroInflated": Builtin(("p", "distribution"), _zero_inflated)
}


@dataclass(frozen=True, slots=True)
class Target:
    """The subject of a distribution: a variable, a parameter, or the value in a `log_density`."""

    text: str
    """The words that name the target in a message."""
    value: e.Expr
    """The expression that stands for the target in the body of a declared distribution."""
    notes: tuple[Note, ...]
    admit: Callable[[e.Expr], None]
    """A check that raises a `Mistake` for a distribution that this kind of target cannot have."""


class Fitter:
    """The fitter gives each distribution the type of its target, and expands the declared ones."""

    def __init__(self, elaborator: Elaborator, target: Target) -> None:
        type = target.value.type
        assert isinstance(type, Real | Integer | Categorical)
        self._elaborator, self._context, self._target = elaborator, elaborator.context, target
        self._type, self._shape = type, shape_of(target.value)
        self._done: dict[e.Expr, e.Expr] = {}
        self._complete = True

    def fit(self, law: e.Expr) -> e.Expr:
        """The Random `law`, as one over the target. Each branch with a mistake is reported."""
        fitted = self._fit(law)
        if not self._complete:
            raise Reported
        return fitted

    def _fit(self, law: e.Expr) -> e.Expr:
        if law not in self._done:
            fitted = law
            if isinstance(law, e.If):
                fitted = replace(law, then=self._fit(law.then), otherwise=self._fit(law.otherwise))
            else:
                with self._context.report.attempt():
                    self._target.admit(law)
                    fitted = self._branch(law)
                self._complete &= not isinstance(fitted, Unexpanded)
            self._done[law] = replace(fitted, type=Random(self._type))
        return self._done[law]

    def _branch(self, law: e.Expr) -> e.Expr:
        if isinstance(law, Unexpanded):
            return self._declared(law)
        assert isinstance(law, e.Distribution | e.Switch)
        type, shape, text, name = self._type, self._shape, self._target.text, name_of(law)
        args = law.args if isinstance(law, e.Distribution) else (law.probs,)
        if name in ("Categorical", "Switch") and isinstance(type, Categorical):
            self._exactly(args[0], (type.size,), f"with an entry for each value of {text}")
        elif name == "MultivariateNormal" and len(shape) == 1:
            self._exactly(args[0], shape, f"as the mean of {text}")
            self._exactly(args[1], shape * 2, f"as the covariance of {text}")
        elif name == "Dirichlet" and isinstance(self._target.value, e.Param):
            if len(shape_of(args[0])) > 1:
                self._exactly(args[0], shape, f"for {text}")
            elif shape_of(args[0]):
                self._exactly(args[0], shape[-1:], f"along the last axis of {text}")
        elif isinstance(law, e.Distribution) and name == "ZeroInflated" and not isinstance(type, Categorical):
            return replace(law, args=(self._entrywise(args[0]), self._inflated(args[1])))
        elif isinstance(law, e.Distribution) and name in FAMILIES and _is_entrywise(FAMILIES[name], type):
            return replace(law, args=tuple([self._entrywise(arg) for arg in args]))
        else:
            message = f"`{name}` is for {_purpose(name)}, but {text} is {describe(type)}"
            raise Mistake("RN004", law.span, message, notes=self._target.notes)
        return law

    def _declared(self, law: Unexpanded) -> e.Expr:
        body, name = self._elaborator.density(law, self._target.value), name_of(law)
        density = as_real(body)
        if shape_of(density) not in ((), self._shape):
            wanted = f"a scalar or {describe(self._type)}" if self._shape else "a scalar"
            message = (
                f"`{name}` must give {wanted} for {self._target.text}, which is {describe(self._type)}, "
                f"but gives {describe(density.type)}"
            )
            help = "add the terms up with `sum`, or mix them with `logsumexp`"
            raise Mistake("RN004", law.span, message, help=help, notes=[body.note, *self._target.notes])
        return e.Distribution("declared", (), name=name, density=density, type=UNFITTED, span=law.span)

    def _inflated(self, law: e.Expr) -> e.Expr:
        fitted = self._fit(law)
        for branch in branches(fitted):
            if not isinstance(branch, e.Distribution) or not self._shape:
                continue
            if branch.family == "MultivariateNormal" or (branch.density and not shape_of(branch.density)):
                message = (
                    f"`ZeroInflated` works entry by entry, but `{name_of(branch)}` "
                    f"has one density for all of {self._target.text}"
                )
                self._context.report.add(Mistake("RN004", branch.span, message, notes=self._target.notes))
        return fitted

    def _entrywise(self, arg: e.Expr) -> e.Expr:
        return as_shape(self._value(arg), self._shape, f"for {self._target.text}", self._target.notes)

    def _exactly(self, arg: e.Expr, shape: Shape, why: str) -> None:
        if shape_of(arg) != shape:
            raise self._value(arg).misfit(f"{describe(Real(shape))} {why}", notes=self._target.notes)

    def _value(self, expr: e.Expr) -> Value:
        return Value(expr, expr.span, self._context)


def name_of(law: e.Expr) -> str:
    """The name that the model calls a distribution by."""
    if isinstance(law, e.Distribution):
        return law.name or law.family
    return law.declaration.name.text if isinstance(law, Unexpanded) else "Switch"


def family_of(law: e.Expr) -> Family | None:
    """The row of a distribution in `FAMILIES`, if it has one."""
    return FAMILIES.get(law.family) if isinstance(law, e.Distribution) else None


def is_inflated(law: e.Expr) -> bool:
    return isinstance(law, e.Distribution) and law.family == "ZeroInflated"


def _is_entrywise(family: Family, type: VariableType) -> bool:
    if isinstance(type, Real):
        return family.entrywise
    if isinstance(type, Integer):
        return family.support == "count"
    return family.support == "binary" and type.size == 2


def _purpose(name: str) -> str:
    """What a built-in distribution can be the distribution of."""
    if name not in FAMILIES:
        return "a categorical" if name == "Switch" else "a count or a real"
    return {
        "category": "a categorical",
        "binary": "a categorical of two values, or a real of 0s and 1s",
        "count": "a count",
        "simplex": "a `simplex` parameter",
    }.get(FAMILIES[name].support, "a real" if FAMILIES[name].entrywise else "a real vector")


def branches(law: e.Expr) -> Iterator[e.Expr]:
    """Each distribution that a value of `law` may be drawn from, through `if` and `ZeroInflated`."""
    pending, seen = [law], set()
    while pending:
        if (law := pending.pop()) in seen:
            continue
        seen.add(law)
        if isinstance(law, e.If):
            pending += [law.otherwise, law.then]
        else:
            yield law
            pending += law.operands()[1:] if is_inflated(law) else ()


_Support = Literal["any", "binary", "nonnegative", "positive", "unit interval", "count"]
_SUPPORTS: dict[_Support, set[str]] = {
    "binary": {"binary", "zero"},
    "count": {"binary", "count", "zero"},
    "unit interval": {"unit interval"},
    "positive": {"unit interval", "positive"},
    "nonnegative": {"binary", "count", "unit interval", "positive", "nonnegative", "zero"},
}
"""The supports that each one holds, narrowest first."""


def support(law: e.Expr) -> _Support:
    """The narrowest set that holds every value of `law`."""
    found = {
        family.support if (family := family_of(branch)) else "zero" if is_inflated(branch) else "any"
        for branch in branches(law)
    }
    return next((name for name, held in _SUPPORTS.items() if found <= held), "any")


def declared_name(law: e.Expr) -> str | None:
    """The name of the first distribution of the model's own among the branches of `law`."""
    names = (branch.name for branch in branches(law) if isinstance(branch, e.Distribution))
    return next(filter(None, names), None)
