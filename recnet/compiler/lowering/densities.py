"""Distributions: the logarithm of their density at a value, and their mean.

To add one: a class here, an entry in `FAMILIES`, and its rules in the front end.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from recnet.compiler.ir.indices import calc, product
from recnet.compiler.ir.reals import ZERO, from_index
from recnet.compiler.ir.terms import Axis, EntryNumber, FromIndex, IndexExpr, LoopIndex, Truth
from recnet.compiler.lowering.arguments import accumulator_of, check_probs, is_param
from recnet.compiler.lowering.control import choose, spread
from recnet.compiler.lowering.expressions import Lowering, shape_of
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.lowering.reads import number
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.matrices import whiten
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e
from recnet_dsl.network.types import Categorical, Random, Real

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True, slots=True)
class Category:
    """An observed categorical: its code, and where that stands for "one of these", 1 at each of them."""

    code: IndexExpr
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


def mean(lowering: Lowering, expr: e.Expr, size: IndexExpr, context: Context) -> Value:
    """The mean of the distribution `expr`, or the probability of each value of a categorical."""
    if isinstance(expr := unnamed(expr), e.If):
        yes, no = (partial(mean, lowering, branch, size) for branch in (expr.then, expr.otherwise))
        return _real(choose(context, lowering.condition(expr, context), yes, no, size))
    value = family_of(lowering, expr, context).mean()
    return value if value.size == size else spread(context, value, size)


def can_vanish(expr: e.Expr) -> bool:
    """Whether the density can be zero, and yet have a derivative that is not."""
    if isinstance(expr := unnamed(expr), e.If):
        return can_vanish(expr.then) or can_vanish(expr.otherwise)
    if not isinstance(expr, e.Distribution):
        return True
    return expr.family in ("Categorical", "Bernoulli", "Poisson") and not _logits_of(expr)


def at_zeros(
    lowering: Lowering, expr: e.Expr, value: Observed, logs: Value, context: Context
) -> Iterator[tuple[Context, Value, Value]]:
    """The rows where the log density `logs` is -inf, which has no derivative; with `Family.at_zero` there."""

    def leaves(expr: e.Expr, context: Context) -> Iterator[tuple[Context, Value, Value]]:
        if not isinstance(expr := unnamed(expr), e.If):
            yield context, *family_of(lowering, expr, context).at_zero(value)
            return
        condition = lowering.condition(expr, context)
        for holds, branch in (condition, expr.then), (calc("not", condition), expr.otherwise):
            if holds != 0 and can_vanish(branch):
                yield from leaves(branch, context.branch(holds))

    if can_vanish(expr):
        is_zero = context.store(context.apply("eq", logs, -math.inf), "is_zero")
        yield from leaves(expr, context.branch(Truth(is_zero), "zero"))


def factored(lowering: Lowering, expr: e.Expr, value: Observed, context: Context) -> tuple[Value, Value]:
    """The density as `factor * exp(logs)`, whose derivative is right even at zero. The factor is 0 or 1."""
    logs = log_density(lowering, expr, value, context)
    if not can_vanish(expr):
        return number(1), logs
    logs = context.stored(logs)
    positive = context.apply("ne", logs, -math.inf)
    factor, finite = context.new(context.here, "factor"), context.new(context.here, "finite")
    context.assign(context.here, factor, positive)
    context.assign(context.here, finite, context.apply("where", positive, logs, 0))
    for inner, zero, rest in at_zeros(lowering, expr, value, logs, context):
        inner.assign(inner.here, factor, zero, "add")
        inner.assign(inner.here, finite, rest, "add")
    return arrays.loaded(factor), arrays.loaded(finite)


def _logits_of(expr: e.Distribution) -> e.Expr | None:
    """The logits of a distribution, whether it is given them or their sigmoid or softmax."""
    argument = unnamed(expr.args[0])
    if expr.logits:
        return expr.args[0]
    if expr.family == "Bernoulli" and isinstance(argument, e.Apply) and argument.op == "sigmoid":
        return argument.args[0]
    return argument.operands()[0] if expr.family == "Categorical" and e.calls(argument, "softmax") else None


def _real(value: Value | IndexExpr | Observed) -> Value:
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
        self.logits = False
        if isinstance(expr, e.Distribution) and (logits := _logits_of(expr)):
            self.sources, self.logits = (logits,), True
        values = [lowering.real(source, context) for source in self.sources]
        self.args = [context.stored(value, "logits" * self.logits) for value in values]
        self.accumulators = [
            number(0) if self.logits else accumulator_of(lowering, context, value) for value in values
        ]
        self.check()

    def refuse(self, wrong: Value, reason: str) -> None:
        self.context.refuse(wrong, reason, self.expr.span.line)

    def total(self, terms: Value, value: Value) -> Value:
        """The sum of the log densities of the entries of `value`."""
        for accumulator in self.accumulators:
            terms = self.apply("add", terms, accumulator)
        if isinstance(value, NonZero):
            terms = self.apply("where", value, terms, 0)
        return self.context.fold(
            "sum", terms if terms.size == value.size else spread(self.context, terms, value.size)
        )

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def log_density(self, value: Observed) -> Value: ...

    def at_zero(self, value: Observed) -> tuple[Value, Value]:
        """Where the density is zero: a zero and a log, such that `zero * exp(log)` has its derivative."""
        return number(0), number(0)

    def product_at_zero(self, factors: Value, logs: Value) -> tuple[Value, Value]:
        """`at_zero` for independent entries: those where `factors` is zero, and the `logs` of the others."""
        apply, fold = self.apply, self.context.fold
        alone = apply("eq", fold("sum", apply("eq", factors, 0)), 1)
        zero = apply("where", alone, fold("sum", apply("where", factors, 0, factors)), 0)
        return zero, fold("sum", apply("stop_gradient", logs))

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
        return self.total(
            apply("add", apply("log", self._chances(y)), apply("where", y, 0, self._lost(p))), y
        )

    def at_zero(self, value: Observed) -> tuple[Value, Value]:
        chances = self.context.stored(self._chances(_real(value)))
        return self.product_at_zero(chances, self.apply("log", self.apply("where", chances, chances, 1)))

    def _chances(self, y: Value) -> Value:
        return self.apply("where", y, self.args[0], self.apply("sub", 1, self.args[0]))

    def _lost(self, p: Value) -> Value:
        """What rounding takes from 1 - p, and so from its logarithm. For a small p that is much of it."""
        apply = self.apply
        return apply("stop_gradient", apply("sub", apply("sub", 1, apply("sub", 1, p)), p))

    def mean(self) -> Value:
        return self.apply("sigmoid", self.args[0]) if self.logits else self.args[0]


class _Categorical(_Bernoulli):
    """`Categorical`, and the other ways to give the probabilities of a categorical's values."""

    def check(self) -> None:
        context, self._lost_by_first = self.context, number(0)
        if isinstance(self.expr, e.Switch):
            mixture = Mixture(self.lowering, self.expr, context)
            self.args = [context.stored(mixture.mix(mixture.probs))]
        elif self.expr.family == "Bernoulli":
            super().check()
            first = number(0) if self.logits else self.apply("sub", 1, self.args[0])
            self._lost_by_first = number(0) if self.logits else self._lost(self.args[0])
            pair = self.apply("where", Value(EntryNumber(), 2), self.args[0], first)
            self.args = [self.apply("mul", pair, self.apply("add", 1, self.accumulators[0]))]
        elif not self.logits:
            check_probs(self.lowering, context, self.sources[0], self.args[0], self.expr)

    def log_density(self, value: Observed) -> Value:
        assert isinstance(value, Category)
        apply, picked = self.apply, self._picked(value)
        if self.logits:
            return apply("neg", arrays.log_sum_exp(self.context, self.context.stored(self.args[0]), picked))
        if self._lost_by_first.term == ZERO:
            return apply("log", picked)
        is_first = Value(from_index(calc("eq", value.code, 0)), 1)
        return apply("add", apply("log", picked), apply("mul", is_first, self._lost_by_first))

    def at_zero(self, value: Observed) -> tuple[Value, Value]:
        assert isinstance(value, Category)
        return self._picked(value), number(0)

    def _picked(self, value: Category) -> Value:
        """The probability or the logit of what is observed."""
        context, scores = self.context, self.context.stored(self.args[0])
        # Where the code is that of a set, this is zero until the branch adds to it.
        picked = context.new(context.here, "picked")
        context.assign(context.here, picked, arrays.view(context, scores, value.code, 1, value.code))
        several = context.branch(calc("lt", value.code, 0), "one_of")
        if self.logits:
            members = several.apply("max", several.apply("where", value.members, scores, -math.inf), -1e30)
            several.assign(several.here, picked, arrays.log_sum_exp(several, members), "add")
        else:
            total = several.fold("sum", several.apply("mul", value.members, scores))
            several.assign(several.here, picked, total, "add")
        return arrays.loaded(picked)

    def mean(self) -> Value:
        return arrays.softmax(self.context, self.args[0]) if self.logits else self.args[0]


class _Normal(Family):
    def check(self) -> None:
        if not is_param(self.lowering, self.context, self.sources[1], "positive"):
            self.refuse(self.apply("le", self.args[1], 0), "a standard deviation is not positive")

    def log_density(self, value: Observed) -> Value:
        apply, (mean, sd), y = self.apply, self.args, _real(value)
        squares = apply("square", apply("div", apply("sub", y, mean), sd))
        self.accumulators[0] = apply("scale", self.accumulators[0], apply("pow", sd, -2))
        return self.total(
            apply("sub", apply("mul", squares, -0.5), apply("add", apply("log", sd), _LOG_ROOT_TWO_PI)), y
        )


class MultivariateNormal(Family):
    def check(self) -> None:
        self.order = self.lowering.slots.size(shape_of(self.sources[1])[-1])
        with self.context.builder.blaming(self.expr.span.line):
            whitening, log_determinant = whiten(Tensor(self.context, self.args[1], (self.order, self.order)))
        self.whitening, self.log_determinant = whitening.value, log_determinant.value

    def log_density(self, value: Observed) -> Value:
        rows = calc("floordiv", _real(value).size, self.order) if _real(value).size != self.order else 1
        offsets = self.apply("sub", _real(value), self.args[0])
        total = self.context.fold(
            "sum", arrays.by_rows(self.context, offsets, rows, self.order, 1, self._of_offset)
        )
        for accumulator in self.accumulators:
            total = self.apply("add", total, self.context.fold("sum", accumulator))
        return total

    def _of_offset(self, context: Context, offset: Value) -> Value:
        standard = arrays.contract(context, self.whitening, offset, self.order)
        squares = context.fold("sum", context.apply("square", standard))
        constant = context.apply("mul", Value(from_index(self.order), 1), _LOG_ROOT_TWO_PI)
        return context.apply(
            "add", context.apply("mul", squares, -0.5), context.apply("sub", self.log_determinant, constant)
        )


class Poisson(Family):
    def check(self) -> None:
        self.refuse(self.apply("lt", self.args[0], 0), "a rate is negative")

    def log_density(self, value: Observed) -> Value:
        return self.total(self._logs(self.context, _real(value), self.args[0]), _real(value))

    def at_zero(self, value: Observed) -> tuple[Value, Value]:
        return self.product_at_zero(*self._factored(self.context, _real(value), self.args[0]))

    def side_by_side(self, outer: Context, y: Value) -> tuple[Value, Value]:
        """`factored` for one count, at each turn of the axes that `outer` lacks. The rates fill a vector."""
        rates, accumulator = arrays.tabulate(outer, self.context, self.args[0]), self.accumulators[0]
        factors, logs = self._factored(outer, y, rates)
        if accumulator.term != ZERO:
            logs = outer.apply("add", logs, arrays.tabulate(outer, self.context, accumulator))
        return factors, logs

    def _factored(self, context: Context, y: Value, rate: Value) -> tuple[Value, Value]:
        apply = context.apply
        impossible = apply("where", y, apply("eq", rate, 0), 0)
        factors = apply("where", impossible, apply("where", apply("eq", y, 1), rate, 0), 1)
        return factors, apply("where", impossible, 0, self._logs(context, y, rate))

    @staticmethod
    def _logs(context: Context, y: Value, rate: Value) -> Value:
        """The terms of the usual formula are far larger than their sum, and these two are not."""
        apply, high, low = context.apply, y, number(0)
        if isinstance(y.term, FromIndex):
            # A float32 holds each of these two parts of a count exactly, where it would round their sum.
            rest = calc("mod", y.term.value, 2**24)
            high, low = (Value(from_index(part), 1) for part in (calc("sub", y.term.value, rest), rest))
        deviance = apply(
            "deviance", y, rate, apply("stop_gradient", apply("add", apply("sub", high, rate), low))
        )
        return apply("neg", apply("add", deviance, apply("stirling", y)))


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
        inner, start = outer.under(axis), calc("mul", LoopIndex(axis), width)
        if len(shape_of(self.sources[0])) > 1:
            alpha = arrays.view(inner, alpha, start, width)
        row = arrays.view(inner, outer.stored(table), start, width)
        return outer.fold("sum", arrays.tabulate(outer, inner, self._of_row(inner, row, alpha)))

    def _of_row(self, context: Context, row: Value, alpha: Value) -> Value:
        """The terms of the usual formula are far larger than their sum, so it gives only the gradient."""
        apply, live = context.apply, context.apply("gt", row, 0)

        def total(terms: Value) -> Value:
            return context.fold("sum", apply("where", live, terms, 0))

        def remainder(x: Value) -> Value:
            """log Gamma(x) - (x log x - x)."""
            return apply("sub", apply("stirling", x), apply("log", x))

        logs, strength = context.stored(apply("log", row)), total(alpha)
        expected = apply("mul", strength, row)
        deviance = apply("deviance", alpha, expected, apply("sub", alpha, expected))
        terms = total(apply("stop_gradient", apply("add", apply("add", deviance, logs), remainder(alpha))))
        # Adding 16 drops what rounding alone has put between a row's sum and 1.
        surplus = apply("sub", apply("add", context.fold("sum", row), 16), 17)
        density = apply("add", apply("sub", remainder(strength), terms), apply("mul", strength, surplus))
        usual = total(apply("mul", apply("sub", alpha, 1), logs))
        return apply(
            "add", apply("stop_gradient", density), apply("sub", usual, apply("stop_gradient", usual))
        )


FAMILIES: dict[str, type[Family]] = {
    "Bernoulli": _Bernoulli,
    "Normal": _Normal,
    "MultivariateNormal": MultivariateNormal,
    "Poisson": Poisson,
    "Exponential": _Exponential,
    "Dirichlet": _Dirichlet,
}
