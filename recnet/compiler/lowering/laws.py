"""This module turns the expression of a distribution into its law in `recnet.compiler.distributions`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from recnet.compiler.distributions import LAWS
from recnet.compiler.distributions.categorical import Categorical
from recnet.compiler.distributions.declared import Declared
from recnet.compiler.distributions.law import Law, Source
from recnet.compiler.ir.indices import calc
from recnet.compiler.ir.reals import ZERO
from recnet.compiler.ir.terms import Bounds, FromIndex, IndexExpr
from recnet.compiler.lowering.arguments import accumulator_of, kind_of, side_by_side
from recnet.compiler.lowering.control import choose
from recnet.compiler.lowering.expressions import Lowering
from recnet.compiler.lowering.mixtures import Mixture
from recnet.compiler.tensors.context import Context, Value
from recnet.compiler.tensors.tensor import Tensor
from recnet_dsl import types
from recnet_dsl.elaboration.values import unnamed
from recnet_dsl.network import expressions as e

Leaf = e.Distribution | e.Switch
"""A distribution with no `if` in it."""


def _choice(expr: e.Expr) -> tuple[e.If, e.Expr, e.Expr] | None:
    """A distribution's outermost `if` and its two branches. An `if` in an inner distribution is moved out."""
    if isinstance(expr := unnamed(expr), e.If):
        return expr, expr.then, expr.otherwise
    if (inner := inner_of(expr)) and (found := _choice(inner)):
        assert isinstance(expr, e.Distribution)
        then, otherwise = (replace(expr, args=(*expr.args[:-1], branch)) for branch in found[1:])
        return found[0], then, otherwise
    return None


def inner_of(expr: e.Expr) -> e.Expr | None:
    """The distribution that is the last argument of another."""
    last = expr.args[-1] if isinstance(expr, e.Distribution) and expr.args else None
    return last if last and isinstance(last.type, types.Random) else None


def _leaf(expr: e.Expr) -> Leaf:
    expr = unnamed(expr)
    assert isinstance(expr, Leaf)
    return expr


def leaves(expr: e.Expr, choices: tuple[e.If, ...] = ()) -> Iterator[tuple[Leaf, tuple[e.If, ...]]]:
    """The branches of a distribution, each with the choices on the way to it."""
    if found := _choice(expr):
        for branch in found[1:]:
            yield from leaves(branch, (*choices, found[0]))
    else:
        yield _leaf(expr), choices


def branches(
    lowering: Lowering, expr: e.Expr, context: Context, wanted: Callable[[e.Expr], bool] = lambda _: True
) -> Iterator[tuple[Context, Leaf]]:
    """The `wanted` branches of a distribution, each with the rows that take it."""
    if not (found := _choice(expr)):
        yield context, _leaf(expr)
        return
    condition = lowering.condition(found[0], context)
    for holds, branch in (condition, found[1]), (calc("not", condition), found[2]):
        if holds != 0 and wanted(branch):
            yield from branches(lowering, branch, context.branch(holds), wanted)


def by_branch(
    lowering: Lowering,
    expr: e.Expr,
    context: Context,
    at_leaf: Callable[[Leaf, Context, bool], Value | IndexExpr],
    size: IndexExpr,
    bounds: Bounds | None = None,
) -> Value | IndexExpr:
    """The result of `at_leaf` for the branch taken. `at_leaf` is told whether a hidden variable chose it."""

    def visit(expr: e.Expr, context: Context, hidden: bool) -> Value | IndexExpr:
        if not (found := _choice(expr)):
            with context.builder.blaming(unnamed(expr).span.line):
                return at_leaf(_leaf(expr), context, hidden)
        choice, then, otherwise = found
        hidden = hidden or lowering.analysis.supposed[choice.condition]
        return choose(
            context,
            lowering.condition(choice, context),
            lambda inner: visit(then, inner, hidden),
            lambda inner: visit(otherwise, inner, hidden),
            size,
            bounds,
        )

    return visit(expr, context, False)


def over(expr: e.Expr) -> types.VariableType:
    """The type of a distribution's values."""
    assert isinstance(expr.type, types.Random)
    return expr.type.over


def class_of(leaf: Leaf) -> type[Law]:
    if isinstance(leaf, e.Switch):
        return Categorical
    return Declared if leaf.density else LAWS[leaf.family]


def is_declared(leaf: Leaf) -> bool:
    """Whether `leaf` is a declared distribution, or is built on one."""
    return class_of(leaf) is Declared or bool((inner := inner_of(leaf)) and is_declared(_leaf(inner)))


def logits_of(leaf: e.Distribution) -> e.Expr | None:
    """The logits of a distribution, whether it is given them or their sigmoid or softmax."""
    if not (law := class_of(leaf)).link:
        return None
    if leaf.logits:
        return leaf.args[law.linked]
    given = unnamed(leaf.args[law.linked])
    is_linked = e.calls(given, law.link) or (isinstance(given, e.Apply) and given.op == law.link)
    return given.operands()[0] if is_linked else None


def law_of(
    lowering: Lowering,
    leaf: Leaf,
    context: Context,
    *,
    counting: bool = False,
    each: Context | None = None,
    singular: bool = False,
) -> Law:
    """The law of one branch, with its arguments lowered and checked.

    If `counting`, its density adds to EM's expected counts. `each` has an axis for the values of a hidden
    state: an argument that reads the state is then a vector of them.
    """
    if isinstance(leaf, e.Switch):
        mixture = Mixture(lowering, leaf, context)
        probs = context.stored(mixture.mix(mixture.probs))
        return Categorical(Tensor(context, probs, (probs.size,)))
    if leaf.density:
        density = lowering.tensor(leaf.density, context).stored("density")
        return Declared(density, leaf.name, discrete=not isinstance(over(leaf), types.Real))
    kind, logits = class_of(leaf), logits_of(leaf)
    arguments: list[Tensor | Law] = []
    sources = []
    for position, expr in enumerate(leaf.args):
        if isinstance(expr.type, types.Random):
            arguments.append(law_of(lowering, _leaf(expr), context, counting=counting, each=each))
            continue
        is_logit = logits is not None and position == kind.linked
        counted = counting and position in kind.counted and not is_logit
        argument, source = _argument(
            lowering, logits if logits and is_logit else expr, context, each, counted
        )
        arguments.append(argument)
        sources.append(source)
    law = kind(*arguments, sources=tuple(sources), logits=logits is not None, singular=singular)
    with context.builder.blaming(leaf.span.line):
        law.check()
    return Categorical.of(law) if isinstance(over(leaf), types.Categorical) else law


def _argument(
    lowering: Lowering, expr: e.Expr, context: Context, each: Context | None, counted: bool
) -> tuple[Tensor, Source]:
    hidden = lowering.analysis.hidden[expr]
    inner = each if each and hidden else context

    def placed(value: Tensor) -> Tensor:
        if inner is not context:
            return side_by_side(context, value)
        value = value.reshaped() if each else value
        # An integer stays one, so that a distribution can keep all its digits.
        return value if isinstance(value.value.term, FromIndex) and value.size == 1 else value.stored()

    value = lowering.tensor(expr, inner)
    zeros = accumulator_of(lowering, inner, value.value) if counted else None
    accumulator = placed(Tensor(inner, zeros, value.shape)) if zeros and zeros.term != ZERO else None
    return placed(value), Source(
        kind_of(lowering, inner, expr), lowering.analysis.supposed[expr], accumulator
    )
