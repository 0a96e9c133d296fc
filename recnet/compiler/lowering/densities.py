"""The log density and the mean of a distribution's expression, through its `if`s.

The formulas are in `recnet.compiler.distributions`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recnet.compiler.distributions.categorical import Categorical, Category, log_sum_over
from recnet.compiler.distributions.law import Entrywise, Numeric, Outcome
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.reals import ONE, ZERO, from_index
from recnet.compiler.ir.terms import IndexExpr, Truth
from recnet.compiler.lowering.control import choose, spread
from recnet.compiler.lowering.expressions import RULES, Lowering
from recnet.compiler.lowering.laws import (
    Leaf,
    branches,
    by_branch,
    class_of,
    is_declared,
    law_of,
    leaves,
    logits_of,
    over,
)
from recnet.compiler.lowering.reads import number
from recnet.compiler.tensors import arrays
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor, stacked
from recnet_dsl import types
from recnet_dsl.declarations import Variable
from recnet_dsl.network import expressions as e

__all__ = [
    "Category",
    "Datum",
    "Observed",
    "Sparse",
    "at_zeros",
    "by_completeness",
    "can_tabulate",
    "can_vanish",
    "factored",
    "gives_probabilities",
    "log_density",
    "mean",
    "tabulated",
]


@dataclass(frozen=True, slots=True)
class Datum(Value):
    """The data's value of a real or count output. An absent entry of an array is NaN."""

    variable: Variable
    gaps: bool | None = None
    """Whether some entry is absent, at rows where that is known."""


@dataclass(frozen=True, slots=True)
class Sparse(Value):
    """A simplex or a generator, whose prior covers only the entries above zero."""


Observed = Value | Category


def log_density(lowering: Lowering, expr: e.Expr, value: Observed, context: Context) -> Value:
    """The scalar log density of `value` under the distribution `expr`."""

    def at_leaf(leaf: Leaf, inner: Context, excused: bool) -> Value:
        if isinstance(value, Category) and is_declared(leaf):
            return _declared_probability(lowering, leaf, value, inner)
        law = law_of(lowering, leaf, inner, counting=isinstance(value, Datum | Category))
        if isinstance(value, Category):
            assert isinstance(law, Categorical)
            return law.log_probability(value).value
        assert isinstance(law, Numeric)
        return law.total(_outcome(lowering, leaf, value, inner, excused)).value

    return _real(by_branch(lowering, expr, context, at_leaf, 1))


def mean(
    lowering: Lowering, expr: e.Expr, size: IndexExpr, context: Context, given: Observed | None = None
) -> Value:
    """The mean of the distribution `expr`, or the probability of each value of a categorical.

    The absent entries of the data `given` are conditioned on its others. An output that uses a declared
    distribution has no mean, and gets zeros.
    """
    network = lowering.network
    if any(v.declared and network.equations[v.name].value is expr for v in network.variables.values()):
        return Value(ZERO, size)

    def at_leaf(leaf: Leaf, inner: Context, _: bool) -> Value:
        is_categorical = isinstance(over(leaf), types.Categorical)
        if is_declared(leaf):
            # Beside a `Switch`, a factor holds probabilities and not their logs.
            return (
                _by_value(lowering, leaf, size, inner).map("exp").value
                if is_categorical
                else Value(ZERO, size)
            )
        law = law_of(lowering, leaf, inner, counting=is_categorical)
        if isinstance(law, Numeric) and isinstance(given, Datum):
            value = law.mean_given(_outcome(lowering, leaf, given, inner, excused=True)).value
        else:
            value = law.mean().value
        return value if value.size == size else spread(inner, value, size)

    return _real(by_branch(lowering, expr, context, at_leaf, size))


def gives_probabilities(expr: e.Expr) -> bool:
    """Whether each branch of a distribution is given as the probabilities of a categorical's values."""
    return all(
        isinstance(leaf, e.Switch) or (class_of(leaf) is Categorical and not leaf.logits)
        for leaf, _ in leaves(expr)
    )


def can_vanish(expr: e.Expr) -> bool:
    """Whether the density can be zero, and yet have a derivative that is not."""

    def vanishes(leaf: Leaf) -> bool:
        if isinstance(leaf, e.Switch):
            return True
        inner = [arg for arg in leaf.args if isinstance(arg.type, types.Random)]
        return (class_of(leaf).vanishes and not logits_of(leaf)) or any(map(can_vanish, inner))

    return any(vanishes(leaf) for leaf, _ in leaves(expr))


def at_zeros(
    lowering: Lowering, expr: e.Expr, value: Observed, logs: Value, context: Context
) -> Iterator[tuple[Context, Value, Value]]:
    """The rows where the log density `logs` is -inf, and so has no derivative.

    The rows come with a zero and a log, such that `zero * exp(log)` has the derivative of the density.
    """
    if not can_vanish(expr):
        return
    is_zero = context.store(context.apply("eq", logs, -math.inf), "is_zero")
    for inner, leaf in branches(lowering, expr, context.branch(Truth(is_zero), "zero"), can_vanish):
        law = law_of(lowering, leaf, inner)
        if isinstance(value, Category):
            assert isinstance(law, Categorical)
            yield inner, law.picked(value).value, number(0)
        else:
            assert isinstance(law, Numeric)
            zero, rest = law.total_at_zero(_outcome(lowering, leaf, value, inner, excused=True))
            yield inner, zero.value, rest.value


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


def by_completeness(
    expr: e.Expr, value: Observed, present: IndexExpr, context: Context
) -> Iterator[tuple[Context, Observed]]:
    """The rows where `value` is `present`, split by completeness if absent entries need their own formula.

    The split is worth a branch where the density is then taken for each value of a hidden state.
    """
    is_joint = any(not issubclass(class_of(leaf), Entrywise) for leaf, _ in leaves(expr))
    if not (isinstance(value, Datum) and value.size != 1 and is_joint):
        yield context.branch(present, "observed"), value
        return
    gaps = Truth(context.store(context.fold("sum", context.apply("ne", value, value)), "gaps"))
    yield context.branch(calc("and", present, calc("not", gaps)), "complete"), replace(value, gaps=False)
    yield context.branch(calc("and", present, gaps), "gaps"), replace(value, gaps=True)


def can_tabulate(lowering: Lowering, expr: e.Expr, value: Observed) -> bool:
    """Whether `value` is one number, and hidden variables reach only the arguments of entrywise families."""
    return (
        isinstance(value, Value)
        and value.size == 1
        and all(
            issubclass(class_of(leaf), Entrywise)
            and not is_declared(leaf)
            and not any(lowering.analysis.hidden[choice.condition] for choice in choices)
            for leaf, choices in leaves(expr)
        )
    )


def tabulated(
    lowering: Lowering, leaf: Leaf, value: Observed, context: Context, each: Context
) -> tuple[Value | None, Value]:
    """The result of `factored` at each value of a hidden state, for which `each` has an axis.

    The arguments are tabulated, which is mostly work done once, and the density is taken on their vectors.
    A factor that is all ones is given as None.
    """
    law = law_of(lowering, leaf, context, counting=True, each=each)
    assert isinstance(law, Entrywise) and isinstance(value, Value)
    outcome = _outcome(lowering, leaf, value, context, excused=False)
    outcome = replace(outcome, value=outcome.value.reshaped())
    with context.builder.blaming(leaf.span.line):
        if not can_vanish(leaf):
            return None, law.terms(outcome).value
        factor, logs = law.factored(outcome)
    return factor.value, logs.value


def _outcome(lowering: Lowering, leaf: Leaf, value: Value, context: Context, excused: bool) -> Outcome:
    type = over(leaf)
    shape = tuple(map(lowering.slots.size, type.shape)) if isinstance(type, types.Real) else ()
    y = Tensor(context, Value(value.term, value.size), shape)
    if not isinstance(value, Datum):
        return Outcome(y, y > 0 if isinstance(value, Sparse) else y.constant(1))
    support = value.variable.support if isinstance(type, types.Real) else "count"
    covered = y.constant(1) if y.size == 1 or value.gaps is False else y.map("eq", y)
    return Outcome(y, covered, support, value.variable.name, bool(value.gaps), excused)


def _declared_probability(lowering: Lowering, leaf: Leaf, value: Category, context: Context) -> Value:
    """A declared log density at a categorical's value; for "one of these", summed over its members."""
    assert isinstance(leaf, e.Distribution) and leaf.density
    density = leaf.density

    def of_set(inner: Context) -> Value:
        logs = _by_value(lowering, leaf, value.members.size, inner)
        return log_sum_over(Tensor(inner, value.members, logs.shape), logs).value

    return _real(
        choose(context, calc("lt", value.code, 0), of_set, lambda inner: lowering.real(density, inner), 1)
    )


def _by_value(lowering: Lowering, leaf: Leaf, size: IndexExpr, context: Context) -> Tensor:
    """A declared log density at each value of its categorical output."""
    assert isinstance(leaf, e.Distribution) and leaf.density
    density = leaf.density

    def at(inner: Context, code: IndexExpr) -> Tensor:
        # What the contexts further out have lowered may have read the data's own value.
        supposing = replace(inner, outer=None, lowered={})
        supposing.lowered.update((part, code) for part in e.walk(density) if isinstance(part, e.Observed))
        return Tensor(inner, lowering.real(density, supposing))

    return stacked(context, size, at)


def _expression(lowering: Lowering, expr: e.LogDensity, context: Context) -> Value:
    """`log_density(distribution, value)`, which is -inf at a value outside the support."""
    size, type = lowering.slots.size_of(expr.type), expr.value.type

    def at_leaf(leaf: Leaf, inner: Context, _: bool) -> Value:
        if isinstance(type, types.Categorical) and isinstance(leaf, e.Distribution) and leaf.density:
            return lowering.real(leaf.density, inner)
        law, value = law_of(lowering, leaf, inner), lowering.lower(expr.value, inner)
        if isinstance(type, types.Categorical):
            assert isinstance(law, Categorical) and not isinstance(value, Value)
            return law.log_probability(Category(value, Value(ONE, law.probs.size))).value
        numbers = inner.stored(value) if isinstance(value, Value) else Value(from_index(value), 1)
        outcome = _outcome(lowering, leaf, numbers, inner, excused=True)
        assert isinstance(law, Numeric)
        return (law.terms(outcome) if size != 1 and isinstance(law, Entrywise) else law.total(outcome)).value

    return _real(by_branch(lowering, expr.distribution, context, at_leaf, size))


RULES[e.LogDensity] = _expression


def _real(value: Value | IndexExpr) -> Value:
    assert isinstance(value, Value)
    return value
