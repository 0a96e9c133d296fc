"""Distributions: the logarithm of their density at a value, and their mean.

To add one: a class here, an entry in `FAMILIES`, and its rules in the front end.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from recnet.compiler.ir.reals import from_whole
from recnet.compiler.ir.statements import Kernel
from recnet.compiler.ir.terms import Axis, EntryNumber, Turn, Whole
from recnet.compiler.ir.wholes import calc, part_of, product
from recnet.compiler.lowering import arrays
from recnet.compiler.lowering.arguments import check_probs, is_param, probe_of, refuse
from recnet.compiler.lowering.context import Context, Value
from recnet.compiler.lowering.control import choose, spread
from recnet.compiler.lowering.expressions import Lowering, shape_of
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.lowering.reads import number
from recnet_dsl import expressions as e
from recnet_dsl.types import Categorical, Random, Real
from recnet_dsl.values import unnamed

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True, slots=True)
class Category:
    """An observed categorical: its code, and where that stands for "one of these", 1 at each of them."""

    code: Whole
    members: Value


@dataclass(frozen=True, slots=True)
class NonZero(Value):
    """A simplex, whose prior covers only the entries that are not zero."""


Observed = Value | Category


def log_density(lowering: Lowering, expr: e.Expr, value: Observed, context: Context) -> Value:
    """The scalar log density of `value` under the distribution `expr`."""
    if isinstance(expr := unnamed(expr), e.If):
        yes, no = (partial(log_density, lowering, branch, value) for branch in (expr.then, expr.otherwise))
        return _real(choose(context, lowering.condition(expr, context), yes, no, 1))
    return family_of(lowering, expr, context).log_density(value)


def mean(lowering: Lowering, expr: e.Expr, size: Whole, context: Context) -> Value:
    """The mean of the distribution `expr`, or the probability of each value of a categorical."""
    if isinstance(expr := unnamed(expr), e.If):
        yes, no = (partial(mean, lowering, branch, size) for branch in (expr.then, expr.otherwise))
        return _real(choose(context, lowering.condition(expr, context), yes, no, size))
    value = family_of(lowering, expr, context).mean()
    return value if value.size == size else spread(context, value, size)


def _real(value: Value | Whole | Observed) -> Value:
    assert isinstance(value, Value)
    return value


def family_of(lowering: Lowering, expr: e.Expr, context: Context) -> "Family":
    assert isinstance(expr, e.Distribution | e.Switch) and isinstance(expr.type, Random)
    if isinstance(expr, e.Switch) or isinstance(expr.type.over, Categorical):
        return _Categorical(lowering, expr, context)
    return FAMILIES[expr.family](lowering, expr, context)


class Family(ABC):
    """One use of a distribution, with its arguments lowered and checked."""

    def __init__(self, lowering: Lowering, expr: e.Distribution | e.Switch, context: Context) -> None:
        self.lowering, self.expr, self.context = lowering, expr, context
        self.apply = context.apply
        self.sources = expr.args if isinstance(expr, e.Distribution) else ()
        self.logits = isinstance(expr, e.Distribution) and expr.logits
        if self.sources and not self.logits and (logits := self._logits_under(unnamed(self.sources[0]))):
            self.sources, self.logits = (logits,), True
        values = [lowering.real(source, context) for source in self.sources]
        self.args = [context.stored(value, "logits" * self.logits) for value in values]
        self.probes = [number(0) if self.logits else probe_of(lowering, context, value) for value in values]
        self.check()

    def _logits_under(self, argument: e.Expr) -> e.Expr | None:
        if isinstance(self.expr, e.Distribution) and self.expr.family == "Bernoulli":
            return argument.args[0] if isinstance(argument, e.Apply) and argument.op == "sigmoid" else None
        return argument.value if isinstance(argument, e.Softmax) and isinstance(self, _Categorical) else None

    def refuse(self, wrong: Value, reason: str) -> None:
        refuse(self.lowering, self.context, wrong, reason, self.expr)

    def total(self, terms: Value, value: Value) -> Value:
        """The sum of the log densities of the entries of `value`."""
        for probe in self.probes:
            terms = self.apply("add", terms, probe)
        if isinstance(value, NonZero):
            terms = self.apply("where", value, terms, 0)
        return self.context.fold(
            "sum", terms if terms.size == value.size else spread(self.context, terms, value.size)
        )

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def log_density(self, value: Observed) -> Value: ...

    def mean(self) -> Value:
        return self.args[0]


class _Bernoulli(Family):
    def check(self) -> None:
        if not self.logits:
            outside = self.apply("add", self.apply("lt", self.args[0], 0), self.apply("gt", self.args[0], 1))
            self.refuse(outside, "a probability is not between 0 and 1")

    def log_density(self, value: Observed) -> Value:
        apply, p, y = self.apply, self.args[0], _real(value)
        if self.logits:
            return self.total(apply("neg", apply("softplus", apply("where", y, apply("neg", p), p))), y)
        return self.total(apply("log", apply("where", y, p, apply("sub", 1, p))), y)

    def mean(self) -> Value:
        return self.apply("sigmoid", self.args[0]) if self.logits else self.args[0]


class _Categorical(_Bernoulli):
    """`Categorical`, and the other ways to give the probabilities of a categorical's values."""

    def check(self) -> None:
        context = self.context
        if isinstance(self.expr, e.Switch):
            mixture = Mixture(self.lowering, self.expr, context)
            self.args = [context.stored(mixture.mix(mixture.probs))]
        elif self.expr.family == "Bernoulli":
            super().check()
            first = number(0) if self.logits else self.apply("sub", 1, self.args[0])
            pair = self.apply("where", Value(EntryNumber(), 2), self.args[0], first)
            self.args = [self.apply("mul", pair, self.apply("add", 1, self.probes[0]))]
        elif not self.logits:
            check_probs(self.lowering, context, self.sources[0], self.args[0], self.expr)

    def log_density(self, value: Observed) -> Value:
        assert isinstance(value, Category)
        context, scores = self.context, self.context.stored(self.args[0])
        # Where the code is that of a set, this is zero until the branch adds to it.
        picked = context.new(context.here, "picked")
        context.assign(context.here, picked, arrays.view(context, scores, value.code, 1, value.code))
        several = context.branch(calc("lt", value.code, 0), "one_of")
        if self.logits:
            members = several.apply("max", several.apply("where", value.members, scores, -math.inf), -1e30)
            several.assign(several.here, picked, arrays.log_sum_exp(several, members), "add")
            return self.apply("neg", arrays.log_sum_exp(context, scores, arrays.loaded(picked)))
        several.assign(
            several.here, picked, several.fold("sum", several.apply("mul", value.members, scores)), "add"
        )
        return self.apply("log", arrays.loaded(picked))

    def mean(self) -> Value:
        return arrays.softmax(self.context, self.args[0]) if self.logits else self.args[0]


class _Normal(Family):
    def check(self) -> None:
        if not is_param(self.lowering, self.context, self.sources[1], "positive"):
            self.refuse(self.apply("le", self.args[1], 0), "a standard deviation is not positive")

    def log_density(self, value: Observed) -> Value:
        apply, (mean, sd), y = self.apply, self.args, _real(value)
        squares = apply("square", apply("div", apply("sub", y, mean), sd))
        self.probes[0] = apply("mul", self.probes[0], apply("pow", sd, -2))
        return self.total(
            apply("sub", apply("mul", squares, -0.5), apply("add", apply("log", sd), _LOG_ROOT_TWO_PI)), y
        )


class MultivariateNormal(Family):
    def check(self) -> None:
        context, covariance = self.context, self.context.store(self.args[1])
        self.order = self.lowering.slots.size(shape_of(self.sources[1])[-1])
        site = context.site(covariance)
        whitened = context.new(site, "whitened", calc("add", covariance.size, 2))
        context.emit(Kernel(site, "whiten", whitened, (covariance,), self.order, line=context.sheet.line))
        self.whitening = arrays.loaded(part_of(whitened, 0, covariance.size))
        self.log_determinant = arrays.loaded(part_of(whitened, covariance.size, 1))
        unsound = arrays.loaded(part_of(whitened, calc("add", covariance.size, 1), 1))
        self.refuse(unsound, "a covariance is not positive definite")

    def log_density(self, value: Observed) -> Value:
        rows = calc("floordiv", _real(value).size, self.order) if _real(value).size != self.order else 1
        offsets = self.apply("sub", _real(value), self.args[0])
        total = self.context.fold(
            "sum", arrays.by_rows(self.context, offsets, rows, self.order, 1, self._of_offset)
        )
        for probe in self.probes:
            total = self.apply("add", total, self.context.fold("sum", probe))
        return total

    def _of_offset(self, context: Context, offset: Value) -> Value:
        standard = arrays.contract(context, self.whitening, offset, self.order)
        squares = context.fold("sum", context.apply("square", standard))
        constant = context.apply("mul", Value(from_whole(self.order), 1), _LOG_ROOT_TWO_PI)
        return context.apply(
            "add", context.apply("mul", squares, -0.5), context.apply("sub", self.log_determinant, constant)
        )


class _Poisson(Family):
    def check(self) -> None:
        self.refuse(self.apply("lt", self.args[0], 0), "a rate is negative")

    def log_density(self, value: Observed) -> Value:
        apply, rate, y = self.apply, self.args[0], _real(value)
        terms = apply("sub", apply("where", y, apply("mul", y, apply("log", rate)), 0), rate)
        return self.total(apply("sub", terms, apply("lgamma", apply("add", y, 1))), y)


class _Exponential(Family):
    def check(self) -> None:
        self.refuse(self.apply("le", self.args[0], 0), "a rate is not positive")

    def log_density(self, value: Observed) -> Value:
        apply, rate, y = self.apply, self.args[0], _real(value)
        terms = apply("sub", apply("log", rate), apply("mul", rate, y))
        return self.total(apply("where", apply("lt", y, 0), -math.inf, terms), y)

    def mean(self) -> Value:
        return self.apply("div", 1, self.args[0])


class _Dirichlet(Family):
    """Over the entries of each row that are not zero."""

    def check(self) -> None:
        """The front end has seen that the argument is at least 1."""

    def log_density(self, value: Observed) -> Value:
        assert isinstance(self.expr.type, Random) and isinstance(self.expr.type.over, Real)
        *rows, width = map(self.lowering.slots.size, self.expr.type.over.shape)
        outer, axis, alpha = self.context, Axis("i", product(*rows)), self.args[0]
        table = Value(_real(value).term, _real(value).size)
        if axis.count == 1:
            return self._of_row(outer, table, alpha)
        inner, start = outer.under(axis), calc("mul", Turn(axis), width)
        if len(shape_of(self.sources[0])) > 1:
            alpha = arrays.view(inner, alpha, start, width)
        row = arrays.view(inner, outer.stored(table), start, width)
        return outer.fold("sum", arrays.tabulate(outer, inner, self._of_row(inner, row, alpha)))

    def _of_row(self, context: Context, row: Value, alpha: Value) -> Value:
        apply = context.apply
        live = apply("gt", row, 0)
        terms = apply("sub", apply("mul", apply("sub", alpha, 1), apply("log", row)), apply("lgamma", alpha))
        strength = context.fold("sum", apply("mul", live, alpha))
        return apply("add", context.fold("sum", apply("where", live, terms, 0)), apply("lgamma", strength))


FAMILIES: dict[str, type[Family]] = {
    "Bernoulli": _Bernoulli,
    "Normal": _Normal,
    "MultivariateNormal": MultivariateNormal,
    "Poisson": _Poisson,
    "Exponential": _Exponential,
    "Dirichlet": _Dirichlet,
}
