"""The declarations of parameters and of frontiers."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

from recnet_dsl.declarations import Frontier, Initial, Parameter, Variable
from recnet_dsl.diagnostics.report import Mistake
from recnet_dsl.elaboration.axes import as_shape
from recnet_dsl.elaboration.calls import bind
from recnet_dsl.elaboration.declare import PARAMETER_FORMS, check_axes, unknown_type
from recnet_dsl.elaboration.distributions import check_sum
from recnet_dsl.elaboration.elaborate import Elaborator
from recnet_dsl.elaboration.functions import CONSTANTS
from recnet_dsl.elaboration.labels import as_label, open_label
from recnet_dsl.elaboration.modifiers import check_modifiers
from recnet_dsl.elaboration.operators import define
from recnet_dsl.elaboration.scope import Scope
from recnet_dsl.elaboration.values import (
    Value,
    constant_integer,
    constant_number,
    describe_size,
    shape_of,
)
from recnet_dsl.network.expressions import Constant
from recnet_dsl.network.folding import Entries, entries
from recnet_dsl.parsing import syntax
from recnet_dsl.span import Span
from recnet_dsl.types import NODES, Categorical, Integer, Open, Real, Shape

_DRAWS = {"uniform": ("a", "b"), "normal": ("m", "s")}
_NO_SPREAD = "the entries of an `ordered` parameter increase, so they cannot all start at one number"


def declare_parameters(elaborator: Elaborator, statement: syntax.Param) -> None:
    context, node = elaborator.context, statement.type
    kind: Any = node.name.text
    if kind not in PARAMETER_FORMS or node.bracket not in ("", "["):
        raise unknown_type(node, PARAMETER_FORMS, "a parameter", context)
    shape, axes = check_axes(elaborator, node.items)
    if kind == "simplex" and not shape:
        raise Mistake(
            "RN004", node.span, "a `simplex` needs an axis to sum to 1 along", help="write `simplex[n]`"
        )
    if kind == "ordered" and not shape:
        message = "an `ordered` needs an axis to increase along"
        raise Mistake("RN004", node.span, message, help="write `ordered[n]`")
    if kind in ("covariance", "generator") and (len(shape) < 2 or shape[-1] != shape[-2]):
        message = f"the last two axes of a `{kind}` must be of one size"
        found = f"[{', '.join(map(describe_size, shape))}]"
        raise Mistake("RN004", node.span, message, found, help=f"write {PARAMETER_FORMS[kind]}")
    initial = Initial()
    if statement.initial:
        with context.report.attempt():
            initial = _initial(elaborator, syntax.ungrouped(statement.initial), kind, shape)
    modifiers = check_modifiers(statement.modifiers, "param", context)
    per_node, attribute = (
        "per node" in modifiers,
        modifiers["from"].attribute if "from" in modifiers else None,
    )
    if per_node:
        shape, axes = (Open(NODES), *shape), ("plain", *axes)
    elif attribute is not None:
        message = "only a parameter `per node` can start from an attribute"
        help = "write `per node` before `from`, or give a start with `=`"
        context.report.add(Mistake("RN001", modifiers["from"].span, message, help=help))
    for name in statement.names:
        if context.owns(statement, name):
            context.parameters[name.text] = Parameter(
                name.text, kind, shape, initial, statement.fixed, per_node=per_node, attribute=attribute
            )
            context.axes[name.text] = axes


def _initial(elaborator: Elaborator, node: syntax.Node, kind: str, shape: Shape) -> Initial:
    scope = Scope(constant="the start of a parameter")
    if isinstance(node, syntax.Call) and node.function.text not in elaborator.context.symbols:
        name = node.function.text
        if name in _DRAWS:
            return _draw(elaborator, node, kind, scope)
        if name.lower() in _DRAWS:
            message = f"a parameter starts from `{name.lower()}(...)`, not `{name}(...)`"
            raise Mistake(
                "RN004", node.function.span, message, help="a prior is a statement: `W ~ Normal(0, 1)`"
            )
    value = elaborator.value(node, scope)
    numbers = _entries(value, shape, "to start this parameter")
    if kind == "probability":
        _require_start(kind, node.span, min(numbers), min(numbers) >= 0)
        _require_start(kind, node.span, max(numbers), max(numbers) <= 1)
    elif kind == "ordered" and not shape_of(value.expr):
        _require(shape[-1] == 1, node.span, _NO_SPREAD)
    elif kind == "positive" or (kind != "real" and not shape_of(value.expr)):
        _require_start(kind, node.span, min(numbers), min(numbers) > 0)
    elif kind != "real":
        numbers = _checked_rows(numbers, node, kind, shape)
    return Initial("constant", numbers)


def _checked_rows(numbers: Entries, node: syntax.Node, kind: str, shape: Shape) -> Entries:
    """The start of a parameter whose constraint ties the entries of a row, or of a matrix, together."""
    size = shape[-1]
    assert isinstance(size, int)
    rows = [numbers[i : i + size] for i in range(0, len(numbers), size)]
    spans = _row_spans(node, len(shape), len(rows))
    if kind == "simplex":
        _require(min(numbers) >= 0, node.span, f"a probability cannot be {min(numbers):g}")
        for row, span in zip(rows, spans, strict=True):
            check_sum(row, span)
    elif kind == "ordered":
        for row, span in zip(rows, spans, strict=True):
            for low, high in pairwise(row):
                _require(low < high, span, f"an `ordered` start must increase, but {high:g} follows {low:g}")
    elif kind == "generator":
        rows = [
            _with_diagonal(row, i % size, span) for i, (row, span) in enumerate(zip(rows, spans, strict=True))
        ]
    else:
        sound = _are_covariances(numbers, size)
        _require(sound, node.span, "a covariance must be symmetric and positive definite")
    return tuple(number for row in rows for number in row)


def _with_diagonal(row: Entries, place: int, span: Span) -> Entries:
    """A generator's row, with the entry at `place` set so that it sums to 0."""
    rates = row[:place] + row[place + 1 :]
    least, total = min(rates, default=0.0), sum(rates)
    _require(least >= 0, span, f"a rate off the diagonal of a `generator` cannot be {least:g}")
    _require(math.isfinite(total), span, "the sum of these rates is too large for a number")
    return (*row[:place], 0.0 - total, *row[place + 1 :])


def _draw(elaborator: Elaborator, node: syntax.Call, kind: str, scope: Scope) -> Initial:
    name = node.function.text
    nodes = [part.value if isinstance(part, syntax.Keyword) else part for part in node.arguments]
    values = bind(node, [elaborator.value(part, scope) for part in nodes], _DRAWS[name])
    first, second = (float(constant_number(value, f"an argument of `{name}`")) for value in values)
    signed = kind in ("real", "ordered")
    if name == "normal":
        _require(second >= 0, values[1].span, f"a deviation cannot be {second:g}")
        inside = signed or (first > 0 and (first < 1 or kind != "probability"))
        _require_start(kind, node.span, first, inside or second > 0)
        _require(kind != "ordered" or second > 0, node.span, _NO_SPREAD)
        return Initial("normal", (first, second))
    _require(first <= second, node.span, f"`uniform` takes its lower bound first, but {first:g} > {second:g}")
    _require(math.isfinite(second - first), node.span, "this range is too large for a number")
    _require_start(kind, values[0].span, first, signed or (first >= 0 and second > 0))
    _require_start(kind, values[1].span, second, kind != "probability" or second <= 1)
    _require(kind != "ordered" or first < second, node.span, _NO_SPREAD)
    return Initial("uniform", (first, second))


def _require_start(kind: str, span: Span, number: float, allowed: bool) -> None:
    _require(allowed, span, f"a `{kind}` parameter cannot start at {number:g}")


def _require(holds: bool, span: Span, message: str) -> None:
    if not holds:
        raise Mistake("RN004", span, message)


def _entries(value: Value, shape: Shape, why: str) -> tuple[float, ...]:
    numbers = entries(as_shape(value, shape, why))
    if numbers is None and shape_of(value.expr) and (opens := [s for s in shape if isinstance(s, Open)]):
        message = f"expected one number {why}, since the size of `{opens[0].alphabet}` comes from the data"
        raise Mistake("RN004", value.span, message)
    if numbers is None:
        raise Mistake("RN004", value.span, f"expected a finite number, or a list of them, {why}")
    return numbers


def _row_spans(node: syntax.Node, rank: int, count: int) -> list[Span]:
    rows = [node]
    for _ in range(rank - 1):
        rows = [item for row in rows if isinstance(row, syntax.Vector) for item in row.items]
    return [row.span for row in rows] if len(rows) == count else [node.span] * count


def _are_covariances(numbers: Entries, size: int) -> bool:
    """Whether each matrix of this size is symmetric and has a Cholesky factor."""
    import numpy as np  # Most models need no such check, and NumPy takes longer to load than they to parse.

    matrices = np.reshape(numbers, (-1, size, size))
    with np.errstate(all="ignore"):
        try:
            factors = np.linalg.cholesky(matrices)
        except np.linalg.LinAlgError:
            return False
        return np.allclose(matrices, matrices.swapaxes(1, 2), 1e-9, 0) and bool(np.isfinite(factors).all())


def declare_frontier(elaborator: Elaborator, statement: syntax.Frontier, name: syntax.Name) -> None:
    context = elaborator.context
    symbol = context.symbol(name)
    if symbol.kind != "state":
        help = "beyond the frontier, an input reads as an absent one" if symbol.kind == "input" else None
        message = f"only a state has a frontier, and `{name.text}` is {symbol.noun}"
        raise Mistake("RN004", name.span, message, help=help, notes=[symbol.note])
    variable = context.variable(name.text)
    if variable.per_structure:
        message = f"`{name.text}` is per structure, so no shift reads it and it has no frontier"
        raise Mistake("RN111", name.span, message, help="remove this statement", notes=[symbol.note])
    if variable.per_link:
        message = f"`{name.text}` is per link, and a link has both its ends, so it has no frontier"
        help = "remove this statement; `start` gives its value before the first round"
        raise Mistake("RN004", name.span, message, help=help, notes=[symbol.note])
    # Should the value have a mistake, the state still has a frontier, and reading it is no further one.
    context.variables[name.text] = replace(variable, frontier=Frontier("constant"))
    frontier = _frontier(elaborator, statement, variable)
    context.variables[name.text] = replace(variable, frontier=frontier)
    if frontier.kind in ("learned", "per position"):
        type = variable.type
        if isinstance(type, Integer):
            raise Mistake(
                "RN004", statement.value.span, f"the frontier of the count `{name.text}` cannot be learned"
            )
        shape = type.shape if isinstance(type, Real) else (type.size,)
        if frontier.kind == "per position":
            shape = (
                context.outdegree(statement.value.span.through(statement.span), "a frontier per position"),
                *shape,
            )
        kind: Any = "real" if isinstance(type, Real) else "simplex"
        parameter = Parameter(f"{name.text}.frontier", kind, shape, use="frontier")
        context.parameters[parameter.name] = parameter


def _frontier(elaborator: Elaborator, statement: syntax.Frontier, variable: Variable) -> Frontier:
    node, type, context = syntax.ungrouped(statement.value), variable.type, elaborator.context
    label = as_label(node)
    code = elaborator.labels.find(label.text, type) if label and isinstance(type, Categorical) else None
    learned = isinstance(node, syntax.Name) and node.text == "learned"
    if statement.per_position:
        if not learned:
            raise Mistake(
                "RN001",
                node.span,
                "only a learned frontier is `per position`",
                help="write `learned per position`",
            )
        return Frontier("per position")
    if code is not None:
        return Frontier("constant", (code,))
    constant = context.symbols.get("learned")
    if learned and not (constant and constant.kind == "const"):
        return Frontier("learned")
    if isinstance(node, syntax.Nil) and isinstance(type, Categorical):
        return Frontier()
    if label and isinstance(type, Categorical) and isinstance(type.size, Open):
        return Frontier("constant", label=open_label(label, type.size, assigned=True))
    if isinstance(node, syntax.Name) and node.text not in CONSTANTS:
        context.symbol(node, ["learned", *((isinstance(type, Categorical) and type.labels) or ())])
    want = type if isinstance(type, Categorical) else None
    value = elaborator.value(node, Scope(constant="a frontier"), want)
    if isinstance(type, Real):
        return Frontier("constant", _entries(value, type.shape, f"as the frontier of `{variable.name}`"))
    if isinstance(type, Integer):
        return Frontier("constant", (constant_integer(value, "the frontier of a count"),))
    expr = define(value, type, variable.name)
    if not isinstance(expr, Constant):
        raise Mistake("RN004", node.span, f"the frontier of `{variable.name}` must be one of its values")
    return Frontier("constant", (expr.value,))
